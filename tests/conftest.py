import os
import signal
from dataclasses import dataclass
from pathlib import Path

import pytest

from hartm_spark.cli.app import main
from hartm_spark.engines.choice import Cluster, spark_session
from tests.slow.processes import SHORT_LIVED

TESTS = Path(__file__).parent
# For the test processes and all that they start. They share the cores, and work on little data for a short time.
THRIFT = {
    # Idle threads sleep at once, and do not spin. One thread would hide results that depend on the number of threads.
    "OPENBLAS_THREAD_TIMEOUT": "4",
    "SPARK_SUBMIT_OPTS": SHORT_LIVED,
}


def pytest_configure():
    for name, value in THRIFT.items():
        os.environ.setdefault(name, value)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the tests that need a JVM, so that `-m "not spark"` leaves them out and one process runs them all."""
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "spark" in item.fixturenames or parameters.get("engine") == "spark":
            item.add_marker(pytest.mark.spark)
        if item.get_closest_marker("spark"):
            item.add_marker(pytest.mark.xdist_group("spark"))
        elif "cluster" in item.fixturenames:  # Likewise, only one cluster is built.
            item.add_marker(pytest.mark.xdist_group("cluster"))
        elif not item.path.is_relative_to(TESTS / "slow"):  # Those are few and long, so they are dealt out one by one.
            item.add_marker(pytest.mark.xdist_group(_sharing_fixtures(item.path)))


def _sharing_fixtures(file):
    """A name for this file, or for its folder if that has fixtures. One process runs it, so they are made once."""
    has_fixtures = file.parent != TESTS and file.with_name("conftest.py").exists()
    shared = file.parent if has_fixtures else file.with_suffix("")
    return f"{shared.parent.name}.{shared.name}"


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for the whole run, which the commands join: SPARK_REMOTE's, or else a local one.

    Hive takes long to start, so tests/slow has the tests that need it.
    """
    options = f"-Dspark.sql.catalogImplementation=in-memory -Dspark.sql.warehouse.dir={tmp_path_factory.mktemp('db')}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_SUBMIT_OPTS", f"{os.environ['SPARK_SUBMIT_OPTS']} {options}")
        return spark_session(Cluster() if "SPARK_REMOTE" in os.environ else Cluster("local[2]"))


@pytest.fixture(params=["memory", "spark"])
def engine(request):
    """Each engine's name in turn, for `--engine` or `engine=`."""
    if request.param == "spark":
        request.getfixturevalue("spark")
    return request.param


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def hartm(capsys):
    """Run a command in this process. Small inputs get the memory engine, unless the test asks for Spark."""

    def run(*arguments, code=0):
        capsys.readouterr()
        handler = signal.getsignal(signal.SIGTERM)
        try:
            with pytest.raises(SystemExit) as stop:
                main([str(argument) for argument in arguments])
        finally:
            signal.signal(signal.SIGTERM, handler)
        result = Result(stop.value.code or 0, *capsys.readouterr())
        assert result.code == code, result.err
        return result

    return run
