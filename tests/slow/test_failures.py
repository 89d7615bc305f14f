"""Failures of a real JVM end in one line, with no traceback, and leave nothing behind."""

import signal

from tests.slow.hosts import require_namespaces
from tests.slow.processes import BIN, environment, installed, run, started
from tests.workflows.helpers import planted_rows, write_rows

TRAIN = [BIN / "hartm", "train", "in.jsonl", "--out", "model", "--master", "local[2]", "--levels", 3]


def last_line(said, folder):
    assert "Traceback" not in said
    assert "\tat " not in said
    assert not list(folder.glob("*model*"))
    return said.splitlines()[-1]


def test_ctrl_c_in_a_pass(tmp_path):
    write_rows(tmp_path / "in.jsonl", planted_rows())
    with started([*TRAIN, "--passes", 1000, "--set=tolerance=0"], tmp_path / "log") as driver:
        driver.says("pass 2")
        driver.process.send_signal(signal.SIGINT)
        said = driver.finish(130)
    assert last_line(said, tmp_path).startswith("Error: interrupted; run the same command again")


def test_a_full_scratch_disk(tmp_path):
    require_namespaces()
    write_rows(tmp_path / "in.jsonl", planted_rows())
    (tmp_path / "scratch").mkdir()
    small_disk = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        'mount -t tmpfs -o size=64k none scratch && "$@"',
    ]
    said = run([*small_disk, "sh", *TRAIN], tmp_path / "log", environment(SPARK_LOCAL_DIRS=tmp_path / "scratch"), 1)
    assert last_line(said, tmp_path).startswith("Error: a disk is full; free some space")


def test_a_jvm_out_of_memory(tmp_path):
    """Spark reads a file on a Hadoop file system by lines, and this one line outgrows the heap."""
    (tmp_path / "in.jsonl").write_bytes(b'{"text": "' + b"word " * 60_000_000 + b'"}')
    mount = f"spark.hadoop.fs.viewfs.mounttable.test.link./data={tmp_path.as_uri()}"
    env = environment(PYSPARK_SUBMIT_ARGS=f"--driver-memory 560m --conf {mount} pyspark-shell")
    said = run([*TRAIN[:2], "viewfs://test/data/in.jsonl", *TRAIN[3:]], tmp_path / "log", env, 1)
    (tmp_path / "in.jsonl").unlink()
    assert last_line(said, tmp_path).startswith("Error: Spark's JVM ran out of memory; use spark-submit with a larger")


def test_a_spark_home_of_another_version(tmp_path):
    write_rows(tmp_path / "in.jsonl", planted_rows())
    said = run(TRAIN, tmp_path / "log", environment(SPARK_HOME=installed(".venv-spark3") / "pyspark"), 2)
    assert last_line(said, tmp_path).startswith("Error: SPARK_HOME has Spark 3.5.")
    assert "unset SPARK_HOME, or pip install pyspark==3.5." in said
