import signal
from dataclasses import dataclass

import pytest

from hartm_spark.cli.app import main


@pytest.fixture(scope="session")
def spark():
    """One local session for the whole run. The commands join it."""
    from hartm_spark.engines.spark.session import session

    return session("local[2]")


@dataclass
class Result:
    code: int
    out: str
    err: str


@pytest.fixture
def hartm(spark, capsys):
    """Run a command in this process, which saves starting a JVM for each."""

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
