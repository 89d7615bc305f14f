"""A server for the tests to talk to."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hartm_spark.serve.server import address_of, listen, web_server
from hartm_spark.serve.site import open_site


@contextmanager
def running(
    model: str | os.PathLike[str], table: str | os.PathLike[str] | None = None, index_folder: Path | None = None
) -> Iterator[str]:
    """Serve from a thread, on a free port of loopback. Gives the page's address."""
    with listen("127.0.0.1", 0) as listener:
        site = open_site(os.fspath(model), os.fspath(table) if table else None, index_folder)
        server = web_server(site, listener)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        address = address_of(listener)
        thread.start()
        try:
            yield address
        finally:
            server.should_exit = True
            thread.join()
