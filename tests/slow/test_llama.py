"""`hartm rename --llm` against llama.cpp on loopback, running SmolLM2-135M-Instruct."""

import socket
from contextlib import suppress

import pyarrow.parquet as pq
import pytest
import requests

from tests.slow.processes import BIN, environment, installed, run, started
from tests.views import handmade

KEY = "made-up-for-this-test"


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    folder = installed(".venv-llama")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}"

    def ready():
        with suppress(requests.ConnectionError):
            return requests.get(f"{url}/health").ok

    flags = ["--host", "127.0.0.1", "--port", port, "--api-key", KEY, "--ctx-size", 2048, "--parallel", 1, "-t", 1]
    command = [folder / "bin/llama-server", "--model", folder / "model.gguf", *flags]
    with started(command, tmp_path_factory.mktemp("llama") / "log") as server:
        server.until(ready)
        yield url


def rename(folder, url, key, *more, code=0):
    command = [BIN / "hartm", "rename", folder, "--llm", url, "--llm-model", "smollm2", *more]
    return run(command, folder.parent / "log", environment(HARTM_LLM_API_KEY=key), code)


def generated(folder):
    rows = pq.read_table(folder / "topics.parquet").to_pylist()
    return [row for row in rows if row["named_by"] == "llm"]


def test_a_real_server_labels_the_topics(llama, tmp_path):
    folder = handmade.write(tmp_path / "model")
    rename(folder, llama, KEY, "--llm-timeout", 600)
    # A model this small gives some nonsense, and those topics keep their names.
    on_subject = [row for row in generated(folder) if any(word in row["name"].lower() for word in row["top_words"])]
    assert len(on_subject) >= 2, generated(folder)


def test_a_wrong_key_or_no_time_to_answer_changes_nothing(llama, tmp_path):
    folder = handmade.write(tmp_path / "model")
    assert "put a valid key" in rename(folder, llama, "wrong", code=2)
    assert "gave no answer" in rename(folder, llama, KEY, "--llm-timeout", 0.001, code=1)
    assert generated(folder) == []
