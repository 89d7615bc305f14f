"""What every request must pass, and the headers that every answer gets."""

import ipaddress
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BODY_BYTES = 1_000_000
MOST_QUERY_BYTES = 8000
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",  # The next server on this port may hold another model.
}


class Guard:
    """ASGI middleware.

    Any web page can point a name of its own at 127.0.0.1 and then read what is served there. The name shows in the
    Host header, so only known names are answered. A server that listens beyond loopback answers to any IP address
    too, since an address cannot be pointed elsewhere.
    """

    def __init__(self, app: ASGIApp, hosts: Iterable[str], any_address: bool) -> None:
        self._app = app
        self._hosts = {"localhost", "127.0.0.1", "::1", *(host.lower() for host in hosts)}
        self._any_address = any_address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if refusal := self._refusal(scope):
            status, reason = refusal
            await JSONResponse({"error": reason}, status)(scope, receive, send_with_headers)
        else:
            await self._app(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        if not self.allows(headers.get("host", "")):
            return 421, "this server does not answer to that host name; allow it with --allow-host"
        if len(scope["query_string"]) > MOST_QUERY_BYTES:
            return 414, f"the address is over the limit of {MOST_QUERY_BYTES:,} bytes"
        # The HTTP server holds a body to its stated length, so a body that states none is refused.
        if "transfer-encoding" in headers:
            return 411, "a request with a body needs a Content-Length header"
        if int(headers.get("content-length", 0)) > MOST_BODY_BYTES:
            return 413, f"the request is over the limit of {MOST_BODY_BYTES:,} bytes"
        return None

    def allows(self, host_header: str) -> bool:
        try:
            host = urlsplit(f"//{host_header}").hostname or ""
            return host in self._hosts or (self._any_address and ipaddress.ip_address(host) is not None)
        except ValueError:
            return False
