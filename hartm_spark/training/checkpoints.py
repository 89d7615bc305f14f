"""Lets a run skip the levels and passes that an earlier, killed run finished. `storage.checkpoints` keeps them."""

from typing import Any

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.problem import Problem
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Snapshots
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.training.plan import Plan


class Checkpoints:
    """This one keeps nothing."""

    def __init__(self) -> None:
        self.resumed: list[int] = []  # the levels that were not trained from their start

    def begin(self, problem: Problem, pipeline: Pipeline, plan: Plan, more: Any, arrays: list[np.ndarray]) -> None:
        """Told of all that decides the levels. `more` is anything that JSON can hold."""

    def finished(self, number: int) -> LevelState | None:
        """The level, if an earlier run finished it."""
        return None

    def keep(self, number: int, level: LevelState) -> None:
        """Told of each level that this run finishes."""

    def snapshots(self, *numbers: int) -> Snapshots:
        """Where the passes of a level are kept, or of several levels that are trained at once."""
        return NO_SNAPSHOTS

    def clear(self, only_if_empty: bool = False) -> None:
        """They are no longer needed."""
