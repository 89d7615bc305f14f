"""Carry a documents table over a merge, a move or a hiding, without reading the documents again."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.documents.labelling import topic_columns
from hartm_spark.analysis.documents.paths import choose
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.following import follow_fixed_parents
from hartm_spark.model.hierarchy import LIKELY, Hierarchy, LevelState
from hartm_spark.model.mixtures import Mixtures, Rows
from hartm_spark.model.tree import Tree

_CELLS = 4_000_000  # documents x topics at a time


@dataclass(frozen=True)
class Relabelling:
    """One edit, as a function of a table's rows. It holds no Φ, so it is cheap to send to the executors."""

    old_axis: TopicAxis
    ids: pa.Array  # after the edit, as are the next two
    tree: Tree
    parents: list[np.ndarray]  # for each level, p(a|t)
    targets: list[sp.csr_array]  # for each level, old topics x new topics: where an old topic's probability goes
    newly_fixed: list[np.ndarray]  # for each level, which topics have just been given their parents

    @classmethod
    def between(cls, old: Hierarchy, new: Hierarchy) -> Self:
        """`new` is `old` after one edit that splits nothing."""
        merged: dict[str, str] = {}
        for first, *others in new.record.edits[-1].merge:
            merged = {gone: first if kept in others else kept for gone, kept in merged.items()}
            merged |= dict.fromkeys(others, first)
        old_parents = {topic.id: topic.binding.parents for level in old.levels for topic in level.subjects}
        fixed = [
            np.array([topic.binding.parents != old_parents[topic.id] for topic in level.subjects])
            for level in new.levels
        ]
        targets = [_targets(before, after, merged) for before, after in zip(old.levels, new.levels, strict=True)]
        parents = [level.parents for level in new.levels]
        return cls(TopicAxis.of(old), new.subject_ids, new.tree, parents, targets, fixed)

    def __call__(self, rows: pa.Table) -> pa.Table:
        """The same rows, with new `path` and `topics`."""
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
        mixtures = []
        for depth, targets in enumerate(self.targets):
            before = stored[:, np.flatnonzero(self.old_axis.depths == depth)]
            after = sp.csr_array(before @ targets)
            # The table leaves out small probabilities, so a document keeps its sum and is not scaled to 1.
            hid_some = before @ (targets.sum(1) < 1) > 0
            scales = np.divide(before.sum(1), after.sum(1), out=np.ones(len(lists), np.float32), where=hid_some)
            after.data *= scales.repeat(np.diff(after.indptr))
            mixtures.append(after.toarray() if depth < len(self.targets) - 1 else after)
        *upper, leaves = follow_fixed_parents(mixtures, self.parents, self.newly_fixed)
        known = lists.value_lengths().fill_null(0).to_numpy() > 0
        choice = choose(Mixtures.of(upper, Rows.of(leaves)), self.tree, known)
        return topic_columns(self.ids, self.tree, choice, known)


def _targets(before: LevelState, after: LevelState, merged: dict[str, str]) -> sp.csr_array:
    columns = {topic.id: column for column, topic in enumerate(after.topics)}
    found = np.array([columns[merged.get(topic.id, topic.id)] for topic in before.subjects])
    hidden = found >= len(after.psi)
    found[hidden] = after.heirs[found[hidden] - len(after.psi)]
    weights = np.where(hidden, LIKELY, 1).astype(np.float32)
    return sp.csr_array((weights, (np.arange(len(found)), found)), shape=(len(found), len(after.psi)))
