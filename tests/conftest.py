import signal
from dataclasses import dataclass

import pytest

from hartm_spark.cli.app import main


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


@pytest.fixture(scope="session")
def spark():
    """One local session for the whole run. The commands join it."""
    from hartm_spark.engines.spark.session import session

    return session("local[2]")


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
