"""Progress and warnings on standard error: bars on a terminal, plain lines elsewhere."""

import logging
import sys
import time
from typing import Any

from rich import progress
from rich.console import Console
from rich.text import Text

from hartm_spark.training.progress import Progress
from hartm_spark.views.tree import printable

log = logging.getLogger(__name__)
console = Console(stderr=True, highlight=False, soft_wrap=True)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warning = record.levelno >= logging.WARNING
        line = "Warning: " * warning + printable(record.getMessage())
        if console.is_terminal:
            console.print(Text(line, "yellow" if warning else ""))
        else:
            print(time.strftime("%H:%M:%S"), line, file=sys.stderr, flush=True)


def show_log() -> None:
    package = logging.getLogger("hartm_spark")
    package.handlers, package.propagate = [_Handler()], False
    package.setLevel(logging.INFO)


def training_progress() -> "_Lines":
    return _Bars() if console.is_terminal else _Lines()


class _Lines(Progress):
    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self.title, self.done, self.passes = f"Level {number} of {levels}, {topics} topics", 0, passes

    def pass_done(self, record: dict[str, Any]) -> None:
        self.done += 1
        self.show(_scores(record), record["seconds"])

    def show(self, scores: str, seconds: float) -> None:
        log.info("%s, pass %d of at most %d: %s (%.1f s)", self.title, self.done, self.passes, scores, seconds)


class _Bars(_Lines):
    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        super().level_started(number, levels, topics, passes)
        columns = "{task.description}", progress.BarColumn(20), progress.MofNCompleteColumn(), "{task.fields[scores]}"
        left = progress.TimeRemainingColumn(elapsed_when_finished=True)
        self.bar = progress.Progress(*columns, left, "{task.fields[left]}", console=console, speed_estimate_period=3600)
        self.task = self.bar.add_task(self.title, total=passes, scores="starting", left="left at most")
        self.bar.start()

    def show(self, scores: str, seconds: float) -> None:
        self.bar.update(self.task, completed=self.done, scores=scores)

    def level_done(self) -> None:
        self.bar.update(self.task, total=self.done, left="")
        self.bar.stop()


def _scores(record: dict[str, Any]) -> str:
    if "change" in record:
        return f"singular values moved {record['change']:.3%}"
    scores = {"perplexity": record["perplexity"], "held out": record["held_out_perplexity"]}
    return ", ".join(f"{name} {value:.{0 if value >= 100 else 2}f}" for name, value in scores.items() if value)
