"""Every decision of one training, as a value. The memory check, the trainer, the log and _run.json all read it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.sums import Layout
from hartm_spark.em.plan import LevelPlan, Shape
from hartm_spark.settings import LevelSettings

_STARTS = {"clusters": "clusters", "groups": "groups", "random": "noise", "model": "the old level"}


@dataclass(frozen=True)
class Plan:
    levels: tuple[LevelPlan, ...]  # those to train, from the top down
    asked: tuple[LevelSettings, ...]  # what each was planned from, for the model's record and the checkpoints
    layout: Layout
    memory: MemoryEstimate
    kept: int = 0  # the levels above those, which stay as they are

    @property
    def depth(self) -> int:
        return self.kept + len(self.levels)

    @property
    def shapes(self) -> list[Shape | None]:
        """Of every level; None for one that is kept."""
        return [*[None] * self.kept, *(level.shape for level in self.levels)]

    def numbered(self) -> Iterator[tuple[int, LevelPlan]]:
        return enumerate(self.levels, self.kept + 1)

    def lines(self) -> Iterator[str]:
        """For the log."""
        for number, level in self.numbered():
            why = level.reasons
            yield f"Plan for level {number}: {level.topics:,} topics, since {why['topics']}"
            yield f"  {_form(level)}, since {why['form']}"
            yield f"  {_algorithm(level)}, since {why['algorithm']}"
            yield f"  from {_STARTS[level.start]}, since {why['start']}"
        driver, task = self.memory.driver / 1e9, self.memory.task / 1e9
        yield f"Memory: about {driver:.1f} GB on the driver and {task:.1f} GB per executor"

    def as_json(self) -> dict[str, Any]:
        """For _run.json."""
        levels = [
            {
                "level": number,
                "topics": level.topics,
                "form": _form(level),
                "algorithm": _algorithm(level),
                "start": level.start,
                "attempts": level.attempts if level.start == "clusters" else None,
                "kernel": level.kernel,
                "passes": level.passes,
                "regularizers": _regularizers(number, level),
                "interlevel": level.interlevel if number > 1 else None,
                "shape": asdict(level.shape),
                "phi_bytes": round(self.memory.phi_bytes[number - 1]),
                "reasons": dict(level.reasons),
            }
            for number, level in self.numbered()
        ]
        return {
            "holdout": self.layout.holdout,
            "minibatches": self.layout.minibatches,
            "driver_bytes": round(self.memory.driver),
            "executor_bytes": round(self.memory.task),
            "levels": levels,
        }


def _regularizers(number: int, level: LevelPlan) -> list[str]:
    sparses_edges = number > 1 and level.hierarchy_sparsing.coefficient(1) > 0
    return [rule.kind for rule in level.rules] + ["hierarchy_sparsing"] * sparses_edges


def _form(level: LevelPlan) -> str:
    return "sparse" if level.sparse else "dense"


def _algorithm(level: LevelPlan) -> str:
    return "online" if level.online else "offline"
