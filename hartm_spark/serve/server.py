"""Listen on a port, and run the web server."""

import ipaddress
import logging
import socket
import threading
from collections.abc import Iterable

import uvicorn

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.serve.following import Following
from hartm_spark.serve.guards import Guard
from hartm_spark.serve.routes import create_app
from hartm_spark.serve.site import Draft

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    """Take the port before any slow work, so that a busy one is reported at once."""
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, UnicodeError) as error:
        cure = Message("choose another ", Option("host"), " or ", Option("port"))
        raise InputError(f"cannot listen on {host}, port {port}: {error}", cure=cure) from None
    if not _is_private(listener):
        log.warning("Listening on %s with no password: anyone who can reach this port can read every document", host)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    if ipaddress.ip_address(host).is_unspecified:
        host = "localhost"
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


class Server:
    def __init__(self, draft: Draft, listener: socket.socket, hosts: Iterable[str] = ()) -> None:
        """`hosts` are the names, besides localhost, that it answers to."""
        self._listener = listener
        self._served = Following(draft)
        names = [*hosts, listener.getsockname()[0]]
        app = Guard(create_app(self._served), names, any_address=not _is_private(listener))
        config = uvicorn.Config(
            app, lifespan="off", ws="none", log_level="warning", server_header=False, timeout_graceful_shutdown=2
        )
        self._web = uvicorn.Server(config)

    def run(self) -> None:
        """Until Ctrl+C or `stop`. Indexes are built in this thread, so that a signal unwinds a build and its files."""
        web = threading.Thread(target=self._answer, daemon=True)
        web.start()
        try:
            self._served.run()
        finally:
            self.stop()
            web.join()

    def stop(self) -> None:
        self._served.stop()
        self._web.should_exit = True

    def _answer(self) -> None:
        try:
            self._web.run([self._listener])
        finally:
            self._served.stop()


def _is_private(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback
