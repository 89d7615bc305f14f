"""The examples among a documents table's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.cues import marks_of
from hartm_spark.corpus.identity import keys_of
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text.tokens import KEY


def row_marks(rows: pa.Table) -> np.ndarray:
    """(rows, 2). Those of a table from before there were keys match nothing."""
    has_keys = KEY in rows.column_names and rows[KEY].type == pa.int64()
    return marks_of(rows["id"], keys_of(rows) if has_keys else np.zeros(len(rows), np.uint64))


def without_examples(model: Hierarchy, table: DocumentTable, takes: Callable[[pa.Table], np.ndarray]) -> Hierarchy:
    """The model without the hashes of the rows that `takes` chooses."""
    if not any(level.classifier and level.classifier.roll for level in model.levels):
        return model
    marks = table.ask(_Marks(takes), [name for name in ("id", "date", KEY) if name in table.columns])

    def without(level: LevelState) -> LevelState:
        if not level.classifier or marks is None:
            return level
        return replace(level, classifier=replace(level.classifier, roll=level.classifier.roll.without(marks)))

    return model.with_levels(without)


@dataclass(frozen=True)
class _Marks:
    takes: Callable[[pa.Table], np.ndarray]

    def part(self, rows: pa.Table) -> np.ndarray:
        return row_marks(rows.filter(self.takes(rows)))

    def merge(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.concatenate([one, other])
