"""Real processes. Each is ended, with its children, by the test that started it."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

BIN, ROOT = Path(sys.executable).parent, Path(__file__).resolve().parents[2]
PATIENCE = 900  # seconds; it only keeps a broken run from hanging
# A JVM that does little work is quicker without its optimising compiler and its check of Spark's jars.
SHORT_LIVED = "-XX:TieredStopAtLevel=1 -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"


def environment(**more):
    ours = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYSPARK_PYTHON": sys.executable}
    loopback = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_LOCAL_HOSTNAME": "127.0.0.1"}
    ours["SPARK_SUBMIT_OPTS"] = ours["SPARK_LAUNCHER_OPTS"] = SHORT_LIVED
    foreign = ("SPARK", "AIRFLOW", "HARTM", "HADOOP", "AWS")
    inherited = {key: value for key, value in os.environ.items() if not key.startswith(foreign)}
    merged = inherited | ours | loopback | more
    return {key: str(value) for key, value in merged.items() if value is not None}


def installed(folder):
    if not (ROOT / folder / "installed").exists():
        pytest.fail(f"{folder} is missing; `make test-all` installs it")
    return ROOT / folder


class Process:
    def __init__(self, command, log, env):
        self.log = log
        with log.open("wb") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": subprocess.STDOUT}
            self.process = psutil.Popen(list(map(str, command)), env=env, cwd=log.parent, **streams)

    @property
    def output(self):
        return self.log.read_text(errors="replace")

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (found := condition()):
            assert self.process.poll() is None, self.output[-6000:]
            assert time.monotonic() < deadline, self.output[-6000:]
            time.sleep(0.05)
        return found

    def says(self, text):
        self.until(lambda: text in self.output)

    def finish(self, code=0):
        assert self.process.wait(PATIENCE) == code, self.output[-6000:]
        return self.output


def kill(process):
    with suppress(psutil.NoSuchProcess):
        for member in [process, *process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                member.kill()


@contextmanager
def started(command, log, env=None):
    one = Process(command, log, env or environment())
    try:
        yield one
    finally:
        kill(one.process)
        one.process.wait()


def run(command, log, env=None, code=0):
    with started(command, log, env) as one:
        return one.finish(code)
