"""The examples among a documents table's rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.cues import marks_of
from hartm_spark.corpus.identity import among, keys_of
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text.tokens import KEY


def row_marks(rows: pa.Table) -> np.ndarray:
    """(rows, 2). Those of a table from before there were keys match nothing."""
    has_keys = KEY in rows.column_names and rows[KEY].type == pa.int64()
    return marks_of(rows["id"], keys_of(rows) if has_keys else np.zeros(len(rows), np.uint64))


def without_examples(model: Hierarchy, table: DocumentTable, takes: Callable[[pa.Table], np.ndarray]) -> Hierarchy:
    """The model with only the examples that still have a row, once those that `takes` chooses are gone.

    So an example whose text an update replaced goes too, though no row shows its hashes any more.
    """
    known = [level.classifier.examples.marks for level in (*model.levels, *model.unedited.levels) if level.classifier]
    if not any(map(len, known)):
        return model
    query = _Remaining(takes, np.unique(np.concatenate(known)))
    remaining = table.ask(query, [name for name in ("id", "date", KEY) if name in table.columns])
    assert remaining is not None

    def without(level: LevelState) -> LevelState:
        if not level.classifier:
            return level
        return replace(level, classifier=replace(level.classifier, examples=level.classifier.examples.only(remaining)))

    return model.with_levels(without)


@dataclass(frozen=True)
class _Remaining:
    """Finds the examples' marks that a row which stays has."""

    takes: Callable[[pa.Table], np.ndarray]
    known: np.ndarray  # ascending marks

    def part(self, rows: pa.Table) -> np.ndarray:
        marks = row_marks(rows)[~self.takes(rows)].ravel()
        return marks[among(marks, self.known)]

    def merge(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return np.concatenate([one, other])
