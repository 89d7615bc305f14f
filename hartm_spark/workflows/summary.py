"""The summary that each run leaves in its output folder, for scripts and monitoring."""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

from hartm_spark.engines.base import Engine
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage.model_folder import release
from hartm_spark.storage.schema import write_json

SUMMARY = "_run.json"  # Readers of Parquet skip names with an underscore.


class Summary(logging.Handler):
    """While it is entered, it times a run's phases and collects the warnings that the run logs."""

    def __init__(self, command: str, inputs: Sequence[str]) -> None:
        super().__init__(logging.WARNING)
        started = datetime.now(UTC).isoformat(timespec="seconds")
        self._about = {"command": command, "inputs": list(inputs), "version": release(), "started": started}
        self._first = self._lap = time.perf_counter()
        self._seconds: dict[str, float] = {}
        self._warnings: list[str] = []

    def __enter__(self) -> Self:
        logging.getLogger("hartm_spark").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("hartm_spark").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        self._warnings.append(record.getMessage())
        # Python prints warnings by itself only while there is no handler, and this one must not silence them.
        if logging.lastResort and _handlers(record.name) == [self]:
            logging.lastResort.handle(record)

    def done(self, phase: str) -> None:
        """A phase began when the one before it ended."""
        now = time.perf_counter()
        self._seconds[phase] = round(now - self._lap, 3)
        self._lap = now

    def write(self, folder: Path, engine: Engine, **found: Any) -> None:
        self.done("write")
        seconds = self._seconds | {"total": round(self._lap - self._first, 3)}
        run = {"engine": engine.name, "spark": engine.describe(), "seconds": seconds}
        write_json(self._about | run | found | {"warnings": self._warnings}, folder / SUMMARY)


def _handlers(name: str) -> list[logging.Handler]:
    """The handlers that a logger's records reach."""
    logger = logging.getLogger(name)
    above = _handlers(logger.parent.name) if logger.parent and logger.propagate else []
    return [*logger.handlers, *above]


def level_scores(model: Hierarchy | Lsi, resumed: list[int]) -> list[dict[str, Any]]:
    if isinstance(model, Lsi):
        return [{"level": 1, "components": len(model.singular_values), "passes": len(model.history)}]
    scores = []
    for number, level in enumerate(model.levels, 1):
        last = level.history[-1] if level.history else {}  # An imported level has no history.
        scores.append(
            {
                "level": number,
                "topics": len(level.psi),
                "resumed": number in resumed,
                "passes": len(level.history),
                "seconds": round(sum(record["seconds"] for record in level.history), 3),
                "perplexity": last.get("perplexity"),
                "held_out_perplexity": last.get("held_out_perplexity"),
            }
        )
    return scores
