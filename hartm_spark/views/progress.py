"""Training's progress: bars where a person is watching, and lines of the log elsewhere."""

import logging
import sys
from typing import Any

from hartm_spark.training.progress import Progress

log = logging.getLogger(__name__)

_BAR = "{desc} {bar:20} {n}/{total} passes{postfix} [{elapsed}, at most {remaining} left]"


def watched_progress() -> Progress:
    """A terminal or a notebook gets bars."""
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    return Bars() if in_notebook or (sys.stderr and sys.stderr.isatty()) else Lines()


class Lines(Progress):
    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self._title = _title(number, levels, topics)
        self._done = 0
        self._passes = passes

    def pass_done(self, record: dict[str, Any]) -> None:
        self._done += 1
        place = f"{self._title}, pass {self._done} of at most {self._passes}"
        if record.get("share", 1) < 1:
            place += f", done after {record['share']:.0%} of the documents"
        log.info("%s: %s (%.1f s)", place, _scores(record), record["seconds"])


class Bars(Progress):
    """Plain text bars, which a notebook shows without widgets."""

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        from tqdm import tqdm

        self._bar = tqdm(total=passes, desc=_title(number, levels, topics), bar_format=_BAR)

    def pass_done(self, record: dict[str, Any]) -> None:
        self._bar.set_postfix_str(_scores(record), refresh=False)
        self._bar.update()

    def level_done(self) -> None:
        self._bar.total = self._bar.n
        self._bar.bar_format = _BAR.replace(", at most {remaining} left", "")
        self._bar.close()


def _title(number: int, levels: int, topics: int) -> str:
    return f"Level {number} of {levels}, {topics} topic{'s' * (topics != 1)}"


def _scores(record: dict[str, Any]) -> str:
    if "change" in record:
        return f"singular values moved {record['change']:.3%}"
    scores = {"perplexity": record["perplexity"], "held out": record["held_out_perplexity"]}
    return ", ".join(f"{name} {value:.{0 if value >= 100 else 2}f}" for name, value in scores.items() if value)
