"""The guards, the index and the command. Every server here listens on loopback."""

import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pyarrow.parquet as pq
import pytest
import requests

from hartm_spark.errors import InputError
from hartm_spark.serve import indexing, server
from hartm_spark.serve.guards import Guard
from hartm_spark.serve.selection import Selection
from tests.serve.conftest import Client
from tests.serve.helpers import open_site
from tests.views import handmade

KEPT_MODEL = Path(__file__).parents[1] / "storage/format-1/model"


def contents(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def folder(tmp_path):
    return handmade.write(tmp_path / "model")


@pytest.mark.parametrize(
    ("host", "code"),
    [("localhost:1", 200), ("[::1]:1", 200), ("site.test", 421), ("localhost.site.test", 421), ("[", 421)],
)
def test_only_known_host_names_are_answered(api, host, code):
    assert requests.get(api.url, headers={"Host": host}).status_code == code


def test_a_shared_server_answers_to_addresses_and_allowed_names(caplog):
    guard = Guard(None, ["Topics.test"], any_address=True)
    assert [guard.allows(host) for host in ("192.0.2.1:80", "topics.test:80", "other.test")] == [True, True, False]
    assert not Guard(None, [], any_address=False).allows("192.0.2.1")


def test_listening_beyond_loopback_is_warned_of(monkeypatch):
    monkeypatch.setattr(server, "log", Mock())
    server.listen("127.0.0.1", 0).close()
    assert not server.log.warning.called
    monkeypatch.setattr(server.socket, "create_server", lambda address, **_: Mock(getsockname=lambda: address))
    server.listen("0.0.0.0", 8000)  # No socket is opened.
    assert "no password" in server.log.warning.call_args.args[0]


def test_nothing_but_the_page_and_the_api_is_served_and_nothing_is_changed(api):
    for path in ("model.json", "report.html", "documents/part-0.parquet", "api/%2e%2e/model.json", "docs"):
        assert requests.get(api.url + path).status_code == 404
    for method in ("POST", "PUT", "DELETE"):
        assert requests.request(method, f"{api.url}api/document?key=0").status_code == 405
    headers = requests.get(f"{api.url}api/topics", headers={"Origin": "http://site.test"}).headers
    assert (headers["X-Content-Type-Options"], headers.get("Access-Control-Allow-Origin")) == ("nosniff", None)


def test_a_link_may_add_arguments_to_the_pages_address(api):
    assert requests.get(api.url, {"source": "mail"}).status_code == 200


def test_a_body_that_is_not_json_is_told_so(api):
    for body, kind in [('{"text": "tea"}', "application/x-www-form-urlencoded"), ("tea", "application/json")]:
        answer = requests.post(f"{api.url}api/label", body, headers={"Content-Type": kind})
        assert "Content-Type: application/json" in answer.json()["error"]


def test_requests_are_limited_in_size(api):
    label = f"{api.url}api/label"
    assert requests.post(label, json={"text": "tea " * 249_000}).json()["path"] == ["L1T1", "L2T1"]
    assert requests.post(label, json={"text": "tea " * 251_000}).status_code == 413
    assert requests.post(label, data=iter([b"{}"])).status_code == 411
    assert requests.post(label, data=b"\xff{", headers={"Content-Type": "application/json"}).status_code == 400
    assert "limit" in api.get("search", 414, q="tea" * 3000)["error"]


def test_the_index_is_built_once_and_again_only_for_a_new_table(folder, tmp_path, hartm):
    index = tmp_path / "index"
    before = contents(folder)
    open_site(str(folder), None, index)
    built = contents(index)
    open_site(str(folder), None, index)
    assert (contents(folder), contents(index)) == (before, built)
    assert next(index.iterdir()).stat().st_mode & 0o077 == 0

    hartm("rename", folder, "L2T2", "Black gold")
    renamed = open_site(str(folder), None, index)
    assert b"Black gold" in renamed.page
    assert {file.suffix for file, found in contents(index).items() if built.get(file) != found} == {".html"}

    (folder / "documents/part-2.parquet").unlink()
    with pytest.raises(InputError, match="restart"):
        renamed.explorer.compare("date", None, None)
    assert open_site(str(folder), None, index).explorer.collection["documents"] == 16
    assert len(list(index.iterdir())) == 1


def test_an_interrupted_build_leaves_nothing(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(indexing, "_insert", Mock(side_effect=KeyboardInterrupt))
    with pytest.raises(KeyboardInterrupt):
        open_site(str(folder), None, tmp_path / "index")
    assert list((tmp_path / "index").iterdir()) == []


@pytest.mark.parametrize(("keep_text", "kept", "found"), [(True, "snippets", 5), (False, "none", 4)])
def test_the_server_says_how_much_text_was_kept(folder, tmp_path, keep_text, kept, found):
    rows = handmade.labelled(handmade.hierarchy(), handmade.rows(), keep_text=keep_text)
    table = handmade.write_table(rows, tmp_path / "table", model=handmade.hierarchy())
    explorer = open_site(str(folder), str(table), tmp_path / "index").explorer
    assert explorer.collection["text"] == kept
    assert explorer.document(None, "bus-1")["text_kind"] == kept.removesuffix("s")
    assert explorer.documents(Selection(query="bus"), 0, 10)["total"] == found


def test_a_table_with_no_rows_is_served(folder, tmp_path):
    rows = handmade.labelled(handmade.hierarchy(), handmade.rows())[:0]
    for part in (folder / "documents").iterdir():
        pq.write_table(rows, part)
    explorer = open_site(str(folder), None, tmp_path / "index").explorer
    assert explorer.search(Selection(query="tea"), 0, 10)["total"] == explorer.collection["documents"] == 0


def test_what_cannot_be_served_is_refused(hartm, folder, tmp_path):
    def refusal(*more):
        return hartm("serve", folder, "--port", 0, "--index", tmp_path / "index", *more, code=2).err

    with server.listen("127.0.0.1", 0) as busy:
        assert "choose another --host or --port" in refusal("--port", busy.getsockname()[1])
    assert "inside the model" in refusal("--index", folder / "index")
    (tmp_path / "file").touch()
    assert "cannot write the index" in refusal("--index", tmp_path / "file")
    (folder / "documents/part-1.parquet").write_bytes(b"PAR1")
    assert "part-1.parquet: the file is cut short" in refusal()
    shutil.rmtree(folder / "documents")
    assert "has no documents table" in refusal()


def test_the_command_serves_a_model_of_the_first_release(tmp_path):
    command = [sys.executable, "-c", "from hartm_spark.cli.app import main; main()", "serve", KEPT_MODEL]
    with subprocess.Popen([*command, "--port", "0", "--index", tmp_path], stdout=subprocess.PIPE, text=True) as process:
        try:
            api = Client(re.search(r"http://127\.0\.0\.1:\d+/", process.stdout.readline())[0])
            topic = api.get("topics")["topics"][-1]
            listed = api.get("documents", topic=topic["topic"])
            assert listed["total"] == topic["documents"] > 0
            document = api.get("document", key=listed["documents"][0]["key"])
            assert any(topics and topic["topic"] in topics for _, topics in document["spans"])
            assert topic["topic"] in [one["topic"] for one in api.get("search", q=topic["words"][0])["topics"]]
            assert topic["name"].split(",")[0] in requests.get(api.url).text
        finally:
            process.send_signal(signal.SIGINT)
    assert process.returncode in (0, 130)
