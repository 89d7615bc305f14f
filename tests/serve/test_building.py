"""The server while its index is being built, and when that fails or is interrupted."""

import signal
import sqlite3
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from unittest.mock import Mock
from urllib.parse import urlsplit

import pytest
import requests

from hartm_spark.engines import tables
from hartm_spark.errors import InputError
from hartm_spark.serve import following, indexing, space
from hartm_spark.serve.progress import Progress
from hartm_spark.serve.site import open_draft
from tests.serve.conftest import Client
from tests.serve.helpers import PATIENCE, Hold, open_site, started
from tests.views import handmade

DOCUMENTS = len(handmade.rows())


@pytest.fixture
def folder(tmp_path):
    return handmade.write(tmp_path / "model")


@pytest.fixture
def index(tmp_path):
    return tmp_path / "index"


@pytest.fixture
def hold(monkeypatch):
    return Hold(monkeypatch)


def sent(url, route):
    """A request whose answer is read later."""
    connection = HTTPConnection(urlsplit(url).netloc, timeout=PATIENCE)
    connection.request("GET", f"/api/{route}")
    return connection


def answer_to(connection):
    with closing(connection):
        response = connection.getresponse()
        return response.status, response.read()


def test_no_row_is_read_for_the_first_page(folder, index, monkeypatch):
    for way in ("batches", "ask"):
        monkeypatch.setattr(tables.LocalTable, way, Mock(side_effect=AssertionError))
    draft = open_draft(str(folder), None, index)
    assert b'"waiting":true' in draft.page()
    assert draft.documents == DOCUMENTS


def test_the_model_is_served_at_once_and_the_rest_waits_for_its_whole_answer(folder, index, hold):
    routes = ["collection", "topics", "documents", "search?q=tea", "documents.csv", "document?key=20", "compare"]
    with hold.serving(folder, index) as url:
        api = Client(url)
        waiting = [(route, sent(url, route)) for route in routes + 50 * ["values?field=tags"]]  # more than its threads
        assert api.get("progress") == {"state": "building", "done": 5, "total": DOCUMENTS, "error": None}
        assert '"waiting":true' in requests.get(url).text
        assert "limit" in api.get("documents", 400, limit=201)["error"]
        tree = api.get("tree")["topics"]
        labelled = requests.post(f"{url}api/label", json={"text": "espresso", "top": 0}).json()
        assert labelled["path"] == ["L1T1", "L2T2"]

        hold.release()
        early = {route: answer_to(connection) for route, connection in waiting}
        assert early == {route: (200, requests.get(f"{url}api/{route}").content) for route in early}
        assert api.get("progress") == {"state": "ready", "done": DOCUMENTS, "total": DOCUMENTS, "error": None}
        assert api.get("page")["documents"] == DOCUMENTS
        assert tree == [{k: v for k, v in one.items() if k != "documents"} for one in api.get("topics")["topics"]]


def test_a_failed_build_is_told_in_one_line_and_the_tree_stays(folder, index, hold, monkeypatch):
    monkeypatch.setattr(following, "log", Mock())
    with hold.serving(folder, index) as url:
        api = Client(url)
        waiting = sent(url, "documents")
        hold.release(sqlite3.OperationalError("database or disk\nis full"))
        assert answer_to(waiting)[0] == 424
        line = api.get("documents.csv", 424)["error"]
        assert line.endswith("database or disk is full; free some space, or choose another folder with --index")
        assert api.get("progress") == {"state": "failed", "done": 5, "total": DOCUMENTS, "error": line}
        assert api.get("tree")["topics"]
        assert list(index.iterdir()) == []
    following.log.error.assert_called_once_with("%s", line)


def test_a_table_that_is_damaged_inside_is_named(folder, index):
    with (folder / "documents/part-1.parquet").open("r+b") as file:
        file.write(bytes(200))
    with started(folder, None, index) as url:
        assert "part-1.parquet: the file is cut short or damaged" in Client(url).get("topics", 424)["error"]


def test_a_table_that_changes_during_the_build_is_not_indexed(folder, index):
    draft = open_draft(str(folder), None, index)
    (folder / "documents/part-1.parquet").touch()
    with pytest.raises(InputError, match="has changed"):
        draft.finish(Progress())
    assert list(index.iterdir()) == []


def test_a_disk_is_refused_if_the_index_cannot_fit_and_warned_of_if_it_may_not(folder, index, monkeypatch):
    disk = Mock(free=10**9)
    monkeypatch.setattr(space.shutil, "disk_usage", lambda _: disk)
    monkeypatch.setattr(space, "log", Mock())
    space.check_space(index, space.TableSize(10**6, 3 * 10**8))
    assert not space.log.warning.called
    space.check_space(index, space.TableSize(10**6, 5 * 10**8))
    assert "needs about 1.2 GB, and 1.0 GB is free" in space.log.warning.call_args.args[2]

    open_site(str(folder), None, index)
    disk.free = 1000
    open_draft(str(folder), None, index)  # It is built already.
    with pytest.raises(InputError, match="the index needs about"):
        open_draft(str(folder), None, index.with_name("other"))


def test_what_a_killed_build_left_is_deleted(folder, index):
    left = index / f".index.partial-{12 * 'a'}-1"
    (left / "half").mkdir(parents=True)
    assert open_site(str(folder), None, index).explorer.size == DOCUMENTS
    assert not left.exists()


def test_ctrl_c_stops_the_command_inside_a_sort_and_leaves_no_index(hartm, folder, index, monkeypatch):
    endless = "WITH RECURSIVE n(x) AS (SELECT press() UNION ALL SELECT x + 1 FROM n) SELECT count(*) FROM n"

    def sort(database, _):
        database.create_function("press", 0, lambda: signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))
        database.execute(endless)

    monkeypatch.setattr(indexing, "_sort", sort)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background ignores it.
    try:
        assert "Error" not in hartm("serve", folder, "--port", 0, "--index", index, code=130).err
    finally:
        signal.signal(signal.SIGINT, handler)
    assert list(index.iterdir()) == []


@pytest.mark.parametrize("error", [None, OSError("No space left on device")])
def test_a_root_is_followed_whether_or_not_its_first_build_ends_well(hartm, folder, index, hold, monkeypatch, error):
    monkeypatch.setattr(following, "_LOOK_EVERY", 0.01)
    root = folder.with_name("root")
    hartm("publish", folder, "--root", root)
    with hold.serving(root, index) as url:
        api = Client(url)
        if error:
            hold.release(error)
            api.get("collection", 424)
        hartm("rename", root, "L1T1", "A new name")
        hold.release()
        deadline = time.monotonic() + PATIENCE
        while api.get("tree")["topics"][0]["name"] != "A new name" or api.get("progress")["state"] != "ready":
            assert time.monotonic() < deadline
        assert api.get("collection")["documents"] == DOCUMENTS
