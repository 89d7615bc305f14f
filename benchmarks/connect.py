"""A pass on Spark Connect beside one on RDDs, at 50 topics and at 2,000, on the same executors.

python -m benchmarks.connect DATA
"""

import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pyspark

from benchmarks.common import HARTM, Run, arguments, table, train

MASTERS = ("local[2]", "local-cluster[2,1,4096]")
SETTINGS = ("tolerance=0", "algorithm=offline")  # So every run makes the same whole passes.
PASSES = 8


def main() -> None:
    args = arguments(__doc__).parse_args()
    corpus, out = args.work.resolve() / "connect-corpus", args.work.resolve() / "connect-model"
    subprocess.run([HARTM, "prepare", args.data, "--out", corpus, "--overwrite"], check=True)

    def run(topics: int, *where: object) -> Run:
        return train([corpus], out, "--levels", topics, "--passes", PASSES, *where, settings=SETTINGS)

    rows = []
    for master in MASTERS:
        on_rdds = {topics: run(topics, "--master", master) for topics in (50, 2000)}
        with server(master, args.work) as url:
            run(2, "--remote", url)  # A server lives long, so its JVM is warm.
            for topics, classic in on_rdds.items():
                connect = run(topics, "--remote", url)
                if connect.manifest["checksums"] != classic.manifest["checksums"]:
                    sys.exit("The engines gave different models.")
                ours, theirs = (statistics.median(one.passes(0)[1:]) for one in (connect, classic))
                rows.append((master, topics, theirs, ours, ours / theirs, classic.seconds, connect.seconds))
    table(("Master", "Topics", "RDD pass, s", "Connect pass, s", "Ratio", "RDD job, s", "Connect job, s"), *rows)


@contextmanager
def server(master: str, work: Path, *settings: str) -> Iterator[str]:
    """The URL of a Spark Connect server on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    settings += ("spark.connect.grpc.binding.address=127.0.0.1", f"spark.connect.grpc.binding.port={port}")
    command = [str(HARTM.with_name("spark-submit")), f"--master={master}", "--driver-memory=4g"]
    command += [f"--conf={setting}" for setting in (*settings, "spark.ui.enabled=false")]
    command += ["--class=org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    home = {"SPARK_HOME": pyspark.__path__[0], "SPARK_SCALA_VERSION": "2.13", "SPARK_LOCAL_IP": "127.0.0.1"}
    log = work / "server.log"
    with log.open("wb") as file:
        env = os.environ | home | {"PYSPARK_PYTHON": sys.executable}
        process = psutil.Popen(command, env=env, cwd=work, stdout=file, stderr=file)
    try:
        while "Spark Connect server started" not in log.read_text(errors="replace"):
            if process.poll() is not None:
                sys.exit(f"The server did not start; see {log}")
            time.sleep(0.5)
        yield f"sc://127.0.0.1:{port}"
    finally:
        members = [process, *process.children(recursive=True)]
        process.terminate()
        for member in psutil.wait_procs(members, 20)[1]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


if __name__ == "__main__":
    main()
