"""Carry a documents table's rows through edits or a new level, without reading the documents again."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.documents.examples import row_marks
from hartm_spark.analysis.documents.labelling import topic_columns
from hartm_spark.analysis.queries import UNCLEAR, DocumentTable, TopicAxis
from hartm_spark.corpus.csr import Csr
from hartm_spark.model.edits import Step
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import LABELLED_BY
from hartm_spark.tree.dealing import Dealing
from hartm_spark.tree.flat import tree_after
from hartm_spark.tree.paths import Choice, choice_after, choice_dealt
from hartm_spark.tree.sorting import Sorting, sorting_of

_CELLS = 4_000_000  # documents x topics at a time


@dataclass(frozen=True)
class Carrying:
    """Changes to the tree, as a function of a table's rows."""

    old_axis: TopicAxis
    changes: Sequence[Step | Dealing]
    ids: pa.Array  # after the last change
    doubts_hidden: bool  # whether the documents of a topic that is hidden become unclear
    sorting: Sorting | None  # after the last change

    @classmethod
    def of(cls, old: Hierarchy, changes: Sequence[Step | Dealing], new: Hierarchy) -> Self:
        return cls(TopicAxis.of(old), changes, new.subject_ids, bool(new.record.calibration), sorting_of(new))

    def __call__(self, rows: pa.Table) -> pa.Table:
        """The same rows, with new `status`, `path` and `topics`."""
        if not self.changes:
            return rows
        step = max(1, _CELLS // max(len(self.old_axis.ids), len(self.ids)))
        pieces = [self._columns(rows[first : first + step]) for first in range(0, len(rows), step)]
        for name, chunks in zip(("status", "path", "topics"), zip(*pieces, strict=True), strict=False):
            field = rows.field(name)
            rows = rows.set_column(rows.column_names.index(name), field, pa.chunked_array(chunks).cast(field.type))
        return rows

    def _columns(self, rows: pa.Table) -> tuple[pa.Array, pa.Array, pa.Array]:
        status = rows["status"].combine_chunks()
        choice = self._stored(rows)
        known = choice.listed.lengths > 0
        topics = len(self.old_axis.ids)
        for change in self.changes:
            if isinstance(change, Dealing):
                tree = change.tree
                choice = choice_dealt(change, choice.listed.sparse(topics), choice.paths, known)
            else:
                tree = tree_after(change)
                choice, hidden, _ = choice_after(change, choice, known, self.doubts_hidden)
                status = pc.if_else(hidden, UNCLEAR, status)
            topics = len(tree.shares)
        if self.sorting and any(isinstance(change, Step) for change in self.changes):
            marks = row_marks(rows)
            choice = self.sorting.kept_choice(choice, marks)
            status = pc.if_else(self.sorting.are_examples(marks), rows["status"].combine_chunks(), status)
        return status, *topic_columns(self.ids, tree, choice, known)

    def _stored(self, rows: pa.Table) -> Choice:
        """A row without topics gets the first topic for a path, which is never shown."""
        lists = rows["topics"].combine_chunks()
        entries = lists.flatten()
        cells = pc.list_parent_indices(lists).to_numpy(), self.old_axis.positions(entries.field("topic"))
        listed = sp.csr_array((entries.field("probability").to_numpy(), cells), (len(lists), len(self.old_axis.ids)))
        return Choice(np.maximum(self.old_axis.paths(rows)[0], 0), Csr.of(listed))


def count_estimated(table: DocumentTable, old: Hierarchy, new: Hierarchy) -> int:
    """How many rows of the new model's table have a new topic that was dealt to them, and not found in their words."""
    added = new.subject_ids.filter(pc.invert(pc.is_in(new.subject_ids, old.subject_ids)))
    if not len(added):
        return 0
    return table.ask(_Estimated(added, new.version), ["topics", LABELLED_BY]) or 0


@dataclass(frozen=True)
class _Estimated:
    added: pa.Array
    version: str

    def part(self, rows: pa.Table) -> int:
        lists = rows.filter(pc.field(LABELLED_BY) != self.version)["topics"].combine_chunks()
        is_added = pc.is_in(lists.flatten().field("topic"), self.added)
        return len(pc.list_parent_indices(lists).filter(is_added).unique())

    def merge(self, one: int, other: int) -> int:
        return one + other
