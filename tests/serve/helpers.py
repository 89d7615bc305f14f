"""A server for the tests to talk to."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pytest
import requests

from hartm_spark.serve import indexing, progress
from hartm_spark.serve.progress import Progress
from hartm_spark.serve.server import Server, address_of, listen
from hartm_spark.serve.site import open_draft

PATIENCE = 120  # seconds. It only keeps a broken run from hanging.
Folder = str | os.PathLike[str]


@contextmanager
def started(model: Folder, table: Folder | None = None, index_folder: Path | None = None) -> Iterator[str]:
    """Serve from a thread, on a free port of loopback. Gives the page's address."""
    with listen("127.0.0.1", 0) as listener:
        server = Server(open_draft(os.fspath(model), os.fspath(table) if table else None, index_folder), listener)
        thread = threading.Thread(target=server.run, daemon=True)
        address = address_of(listener)
        thread.start()
        try:
            yield address
        finally:
            server.stop()
            thread.join()


@contextmanager
def running(model: Folder, table: Folder | None = None, index_folder: Path | None = None) -> Iterator[str]:
    """The same, once the index is ready."""
    with started(model, table, index_folder) as address:
        answer = requests.get(f"{address}api/collection")
        assert answer.ok, answer.text
        yield address


class Hold:
    """Stops the first build after 5 documents, until it is released."""

    def __init__(self, monkeypatch: pytest.MonkeyPatch) -> None:
        self._reached = threading.Event()
        self._released = threading.Event()
        self._error: Exception | None = None
        insert = indexing._insert

        def held(database, rows, fields, first_key):
            if first_key and not self._reached.is_set():
                self._reached.set()
                assert self._released.wait(PATIENCE)
                if self._error:
                    raise self._error
            insert(database, rows, fields, first_key)

        monkeypatch.setattr(progress, "_ROWS", 5)
        monkeypatch.setattr(indexing, "_insert", held)

    @contextmanager
    def serving(self, model: Folder, index_folder: Path) -> Iterator[str]:
        with started(model, None, index_folder) as address:
            try:
                assert self._reached.wait(PATIENCE)
                yield address
            finally:
                self._released.set()

    def release(self, error: Exception | None = None) -> None:
        """With an error, the build fails by it."""
        self._error = error
        self._released.set()


def open_site(model, table, index):
    """With its index built."""
    return open_draft(model, table, index).finish(Progress())
