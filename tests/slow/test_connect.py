"""Spark Connect, from the thin client, on a real server."""

import signal
import sys

import pytest

import hartm_spark
from tests.slow.connect import free_port, running_server
from tests.slow.processes import BIN, ROOT, run, started
from tests.workflows.helpers import assert_same_model, opened, planted_rows, summary, write_rows

pytestmark = pytest.mark.xdist_group("connect")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with running_server(tmp_path_factory.mktemp("connect")) as running:
        yield running


def test_the_engines_shared_suite_passes(server, tmp_path):
    """With SPARK_REMOTE set, the tests' `spark` is a session of that server."""
    names = (
        "workflows/test_engines",
        "engines/test_seam",
        "slow/test_catalogue",
        "engines/test_growth",
        "engines/test_pieces",
    )
    tests = [ROOT / f"tests/{name}.py" for name in (*names, "ml/test_stages", "slow/on_connect")]
    options = ["-m", "spark", "-k", "not classic", "-p", "no:cacheprovider", "--basetemp", tmp_path / "inner"]
    run(
        [sys.executable, "-m", "pytest", "--tb=short", *options, *tests],
        tmp_path / "log",
        server.client(SPARK_REMOTE=server.url),
    )


def test_a_stopped_run_clears_its_scratch_folder_and_the_next_run_a_killed_ones(server, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", planted_rows())
    scratch = tmp_path / "scratch"
    command = [BIN / "hartm", "train", source, "--levels", 3, "--passes", 2, "--out", tmp_path / "model"]
    command += ["--remote", server.url, "--scratch", scratch]
    for stop, code in ((signal.SIGTERM, 143), (signal.SIGKILL, -9)):
        with started(command, tmp_path / "log", server.client()) as training:
            training.says("Read ")
            training.process.send_signal(stop)
            training.finish(code)
        assert bool(list(scratch.iterdir())) == (stop == signal.SIGKILL)

    run(command, tmp_path / "log", server.client())
    assert not list(scratch.iterdir())
    assert_same_model(opened(tmp_path / "model"), hartm_spark.fit(planted_rows(), 3, passes=2)._hierarchy)
    assert summary(tmp_path / "model")["engine"] == "connect"
    assert summary(tmp_path / "model")["spark"]["executors"] == 2


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sc://127.0.0.1:{port}/;user_id=SECRET", "Connection refused"),
        ("sc://127.0.0.1:port/;user_id=SECRET", "cannot connect to sc://127.0.0.1:port: "),
        ("local[2]", "the thin client cannot"),
        ("http://127.0.0.1:{port}", "is not a Spark Connect URL"),
    ],
)
def test_a_bad_url_gets_one_line_without_its_parameters(server, tmp_path, url, cause):
    source = write_rows(tmp_path / "in.jsonl", planted_rows()[:20])
    command = [BIN / "hartm", "train", source, "--out", tmp_path / "model", "--remote", url.format(port=free_port())]
    (line,) = run(command, tmp_path / "log", server.client(), code=2).splitlines()
    assert cause in line
    assert "SECRET" not in line
    assert "restarted" not in line


def test_a_url_that_did_not_answer_can_be_corrected_in_the_same_process(server, tmp_path):
    program = f"""
import pytest
from hartm_spark.engines.spark.connect.session import session
from hartm_spark.errors import InputError

pytest.raises(InputError, session, "sc://127.0.0.1:{free_port()}")
assert session("{server.url}").range(3).count() == 3
"""
    (tmp_path / "twice.py").write_text(program)
    run([sys.executable, "twice.py"], tmp_path / "log", server.client())


def test_the_thin_client_without_a_server_asks_for_one(server, tmp_path):
    command = [BIN / "hartm", "train", "--query", "SELECT 1", "--out", tmp_path / "model"]
    (line,) = run(command, tmp_path / "log", server.client(), code=2).splitlines()
    assert line.endswith("name a server in SPARK_REMOTE")
