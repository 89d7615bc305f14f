"""The summary that each run leaves in its output folder, for scripts and monitoring."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark import SparkContext

from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage.model_folder import release, write_json
from hartm_spark.training.progress import Progress

SUMMARY = "_run.json"  # Readers of Parquet skip names with an underscore.


class Summary(logging.Handler):
    """Times a run's phases, and collects the warnings that it logs."""

    def __init__(self, command: str, inputs: list[str], context: SparkContext) -> None:
        super().__init__(logging.WARNING)
        self._context, self._started = context, datetime.now(UTC)
        self._first = self._lap = time.perf_counter()
        self._about = {"command": command, "inputs": inputs, "version": release()}
        self._seconds: dict[str, float] = {}
        self._warnings: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())

    def done(self, phase: str) -> None:
        """A phase began when the one before it ended."""
        before, self._lap = self._lap, time.perf_counter()
        self._seconds[phase] = round(self._lap - before, 3)

    def write(self, folder: Path, **found: Any) -> None:
        self.done("write")
        context, slots = self._context, Slots.of(self._context)
        spark = {"version": context.version, "master": context.master, "application": context.applicationId}
        run = {
            "started": self._started.isoformat(timespec="seconds"),
            "spark": spark | {"executors": slots.executors, "cores": slots.total},
            "seconds": self._seconds | {"total": round(self._lap - self._first, 3)},
        }
        write_json(self._about | run | found | {"warnings": self._warnings}, folder / SUMMARY)


@contextmanager
def summarised(command: str, inputs: list[str], context: SparkContext) -> Iterator[Summary]:
    summary, package = Summary(command, inputs, context), logging.getLogger("hartm_spark")
    package.addHandler(summary)
    try:
        with named(context, command):
            yield summary
    finally:
        package.removeHandler(summary)


def level_scores(model: Hierarchy | Lsi, resumed: list[int]) -> list[dict[str, Any]]:
    if isinstance(model, Lsi):
        return [{"level": 1, "components": len(model.singular_values), "passes": len(model.history)}]
    return [
        {
            "level": number,
            "topics": len(level.psi),
            "resumed": number in resumed,
            "passes": len(level.history),
            "seconds": round(sum(record["seconds"] for record in level.history), 3),
            "perplexity": level.history[-1]["perplexity"],
            "held_out_perplexity": level.history[-1]["held_out_perplexity"],
        }
        for number, level in enumerate(model.levels, 1)
    ]


class NamedPasses(Progress):
    """Puts the level and the pass into the names of Spark's jobs, and tells another Progress."""

    def __init__(self, context: SparkContext, shown: Progress) -> None:
        self._context, self._shown, self._name = context, shown, ExitStack()

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self._level, self._pass = number, 0
        self._next_pass()
        self._shown.level_started(number, levels, topics, passes)

    def pass_done(self, record: dict[str, Any]) -> None:
        self._next_pass()
        self._shown.pass_done(record)

    def level_done(self) -> None:
        self._name.close()
        self._shown.level_done()

    def _next_pass(self) -> None:
        self._pass += 1
        self._name.close()
        self._name.enter_context(named(self._context, f"level {self._level}, pass {self._pass}"))
