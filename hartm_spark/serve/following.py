"""What is served now: a draft until its index is built, and then whichever version a root's pointer names."""

import logging
import threading
from typing import Any

from hartm_spark.errors import InputError, Message, spelled
from hartm_spark.serve.progress import Progress
from hartm_spark.serve.site import Draft, Site

log = logging.getLogger(__name__)

_LOOK_EVERY = 1.0  # seconds; a look reads the pointer, and the date of one file
_LONGEST_PAUSE = 60  # seconds between tries at a version that cannot be opened


class Following:
    """Requests read `tree`, `page`, `site` and `failure`. An old version answers until the new one is ready."""

    def __init__(self, draft: Draft) -> None:
        self.tree = draft.tree
        self.page = draft.page()
        self.site: Site | None = None
        self.failure: str | None = None  # why there is no site to wait for, in one line
        self._draft: Draft | None = draft
        self._successor = draft.successor
        self._progress = Progress(total=draft.documents)
        self._stopped = threading.Event()

    def progress(self) -> dict[str, Any]:
        if site := self.site:
            return {"state": "ready", "done": site.explorer.size, "total": site.explorer.size, "error": None}
        state = "failed" if self.failure else "building"
        return {"state": state, "done": self._progress.done, "total": self._progress.total, "error": self.failure}

    def run(self) -> None:
        """Build the index, and follow the root if there is one, until `stop`."""
        self._finish_draft()
        pause = _LOOK_EVERY
        while not self._stopped.wait(pause):
            try:
                if self._successor and (site := self._successor()):
                    self._show(site)
                    log.info("Now serving the current version")
                pause = _LOOK_EVERY
            except Exception as error:  # Whatever is wrong with the new version, the old one is still good.
                log.warning("The current version cannot be opened, so the one before is still served: %s", error)
                pause = min(2 * pause, _LONGEST_PAUSE)

    def stop(self) -> None:
        self.failure = self.failure or "The server has stopped before its index was ready"
        self._stopped.set()

    def _finish_draft(self) -> None:
        draft, self._draft = self._draft, None  # Its model must not stay in memory when another version follows.
        assert draft
        try:
            self._show(draft.finish(self._progress))
            log.info("The index is ready")
        except Exception as error:  # The tree is still worth serving, and a root's next version may be sound.
            reason = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            words = spelled(Message("The index could not be built: ", reason), lambda option: f"--{option.name}")
            self.failure = " ".join(words.split())
            log.error("%s", self.failure)

    def _show(self, site: Site) -> None:
        self.tree, self.page, self._successor = site.explorer.tree, site.page, site.successor
        self.site = site  # last, so that whoever is told "ready" gets the whole page
