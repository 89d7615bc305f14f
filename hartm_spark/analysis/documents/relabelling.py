"""Rewrite a documents table after a merge, a move or a hiding, without reading the documents again."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.documents.labelling import topic_columns
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.edits import Step
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.flat import tree_after
from hartm_spark.tree.paths import choice_after

_CELLS = 4_000_000  # documents x topics at a time


@dataclass(frozen=True)
class Relabelling:
    """Edits, as a function of a table's rows."""

    old_axis: TopicAxis
    steps: tuple[Step, ...]
    ids: pa.Array  # after the last step

    @classmethod
    def between(cls, old: Hierarchy, new: Hierarchy) -> Self:
        """`new` is `old` after edits that read no documents."""
        return cls(TopicAxis.of(old), new.steps[len(old.steps) :], new.subject_ids)

    def __call__(self, rows: pa.Table) -> pa.Table:
        """The same rows, with new `path` and `topics`."""
        if not self.steps:
            return rows
        step = max(1, _CELLS // len(self.old_axis.ids))
        pieces = [self._columns(rows["topics"][first : first + step]) for first in range(0, len(rows), step)]
        for name, chunks in zip(("path", "topics"), zip(*pieces, strict=True), strict=False):
            field = rows.field(name)
            rows = rows.set_column(rows.column_names.index(name), field, pa.chunked_array(chunks).cast(field.type))
        return rows

    def _columns(self, topics: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        lists = topics.combine_chunks()
        entries = lists.flatten()
        cells = pc.list_parent_indices(lists).to_numpy(), self.old_axis.positions(entries.field("topic"))
        stored = sp.csc_array((entries.field("probability").to_numpy(), cells), (len(lists), len(self.old_axis.ids)))
        known = lists.value_lengths().fill_null(0).to_numpy() > 0
        return topic_columns(self.ids, tree_after(self.steps[-1]), choice_after(self.steps, stored, known), known)
