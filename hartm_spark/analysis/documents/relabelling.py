"""Carry a documents table over a merge, a move or a hiding, without reading the documents again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.documents.labelling import topic_columns
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.following import follow_fixed_parents
from hartm_spark.model.hierarchy import LIKELY, Hierarchy, LevelState

_CELLS = 4_000_000  # documents x topics at a time


@dataclass(frozen=True)
class Relabelling:
    """One edit, as a function of a table's rows. It holds no Φ, so it is cheap to send to the executors."""

    old_axis: TopicAxis
    levels: list[LevelState]  # after the edit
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
        return cls(TopicAxis.of(old), [_without_words(level) for level in new.levels], targets, fixed)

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
            after = (before @ targets).toarray()
            # The table leaves out small probabilities, so a document keeps its sum and is not scaled to 1.
            hid_some = before @ (targets.sum(1) < 1) > 0
            after[hid_some] *= (before.sum(1)[hid_some] / after[hid_some].sum(1))[:, None]
            mixtures.append(after)
        mixtures = follow_fixed_parents(mixtures, [level.parents for level in self.levels], self.newly_fixed)
        return topic_columns(self.levels, mixtures, lists.value_lengths().fill_null(0).to_numpy() > 0)


def _targets(before: LevelState, after: LevelState, merged: dict[str, str]) -> sp.csr_array:
    columns = {topic.id: column for column, topic in enumerate(after.topics)}
    found = np.array([columns[merged.get(topic.id, topic.id)] for topic in before.subjects])
    hidden = found >= len(after.psi)
    found[hidden] = after.heirs[found[hidden] - len(after.psi)]
    weights = np.where(hidden, LIKELY, 1).astype(np.float32)
    return sp.csr_array((weights, (np.arange(len(found)), found)), shape=(len(found), len(after.psi)))


def _without_words(level: LevelState) -> LevelState:
    inference = replace(level.inference, phi=level.inference.phi[:0], kappa=level.inference.kappa[:0])
    return replace(level, inference=inference, n_wt=level.n_wt[:0], history=[])
