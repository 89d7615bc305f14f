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
from hartm_spark.serve.site import Site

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


def web_server(site: Site, listener: socket.socket, hosts: Iterable[str] = ()) -> uvicorn.Server:
    """Start it with ``run([listener])``. `hosts` are the names, besides localhost, that it answers to."""
    names = [*hosts, listener.getsockname()[0]]
    following = Following(site)
    app = Guard(following, names, any_address=not _is_private(listener))
    config = uvicorn.Config(
        app, lifespan="off", ws="none", log_level="warning", server_header=False, timeout_graceful_shutdown=2
    )
    server = uvicorn.Server(config)
    if site.successor:
        threading.Thread(target=following.follow, args=(lambda: server.should_exit,), daemon=True).start()
    return server


def _is_private(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback
