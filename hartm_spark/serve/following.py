"""Serve whichever version a root's pointer names. The old one answers until the new one is ready."""

import logging
import time
from collections.abc import Callable

from starlette.types import Receive, Scope, Send

from hartm_spark.serve.routes import create_app
from hartm_spark.serve.site import Site

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0  # seconds; a look reads the pointer, and the date of one file
_LONGEST_PAUSE = 60  # seconds between tries at a version that cannot be opened


class Following:
    """An ASGI application. A request stays with the version that it began with."""

    def __init__(self, site: Site) -> None:
        self._show(site)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def follow(self, has_ended: Callable[[], bool]) -> None:
        """For a thread of its own."""
        pause = _LOOK_EVERY
        while not has_ended():
            try:
                if site := self._successor():
                    self._show(site)
                    log.info("Now serving the current version")
                pause = _LOOK_EVERY
            except Exception as error:  # Whatever is wrong with the new version, the old one is still good.
                log.warning("The current version cannot be opened, so the one before is still served: %s", error)
                pause = min(2 * pause, _LONGEST_PAUSE)
            time.sleep(pause)

    def _show(self, site: Site) -> None:
        self._app = create_app(site.explorer, site.page)
        self._successor = site.successor or (lambda: None)
