"""Documents' mixtures after a merge, a move or a hiding, without their words.

An edit that reads no documents does this to the stored table. The edited model must then label a document as its
table does, so it infers with the topics from before the edit, and takes the same steps.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import row_sums
from hartm_spark.corpus.csr import Csr
from hartm_spark.model.edits import LevelStep, Step
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.edges import edges_of
from hartm_spark.tree.fixed_parents import under_fixed_parents
from hartm_spark.tree.hidden import visible_targets
from hartm_spark.tree.mixtures import LIKELY, Mixtures


def step_between(old: Hierarchy, new: Hierarchy, merges: Sequence[Sequence[str]]) -> Step:
    """`new` is `old` after the merges, moves and hidings of one edit."""
    merged: dict[str, str] = {}
    for first, *others in merges:
        merged = {gone: first if kept in others else kept for gone, kept in merged.items()}
        merged |= dict.fromkeys(others, first)
    return Step([_level_step(before, after, merged) for before, after in zip(old.levels, new.levels, strict=True)])


def listed_after(step: Step, listed: sp.sparray) -> Mixtures:
    """For the probabilities that a documents table lists, (documents, old topics of all levels)."""
    listed = sp.csc_array(listed)
    mixtures = []
    first = 0
    for level in step.levels:
        before = listed[:, first : first + len(level.targets)]
        first += len(level.targets)
        cells = np.arange(len(level.targets)), level.targets
        after = sp.csr_array(before @ sp.csr_array((level.weights, cells), (len(level.targets), len(level.shares))))
        # The table leaves out small probabilities, so a document keeps its sum and is not scaled to 1.
        hid_some = before @ (level.weights < 1) > 0
        scales = np.divide(before.sum(1), after.sum(1), out=np.ones(len(hid_some), np.float32), where=hid_some)
        after.data *= scales.repeat(np.diff(after.indptr))
        mixtures.append(after if level is step.levels[-1] else after.toarray())
    parents = [level.parents for level in step.levels]
    *upper, leaves = under_fixed_parents(mixtures, parents, [level.newly_fixed for level in step.levels])
    return Mixtures.of(upper, Csr.of(leaves))


def mixtures_after(steps: Sequence[Step], mixtures: Mixtures) -> Mixtures:
    """For mixtures that still have the small probabilities that a table leaves out."""
    for step in steps:
        sizes = [len(level.targets) for level in step.levels]
        upper = np.split(mixtures.upper, np.cumsum(sizes[:-1]), axis=1)[:-1]
        thetas = map(_as_listed_if_hidden, [*map(Csr.of, upper), mixtures.leaves], step.levels)
        side_by_side = sp.hstack([theta.sparse(size) for theta, size in zip(thetas, sizes, strict=True)])
        mixtures = listed_after(step, side_by_side)
    return mixtures


def _level_step(before: LevelState, after: LevelState, merged: dict[str, str]) -> LevelStep:
    columns = {topic.id: column for column, topic in enumerate(after.topics)}
    became = [columns[merged.get(topic.id, topic.id)] for topic in before.subjects]
    targets, weights = visible_targets(after)
    old_parents = {topic.id: topic.binding.parents for topic in before.subjects}
    newly_fixed = np.array([topic.binding.parents != old_parents[topic.id] for topic in after.subjects])
    shares = after.shares.astype(np.float32)
    return LevelStep(targets[became], weights[became], newly_fixed, shares, edges_of(after), after.parents)


def _as_listed_if_hidden(theta: Csr, level: LevelStep) -> Csr:
    """Hiding a document's main topic would magnify its smallest probabilities, which the table does not have."""
    if (level.weights == 1).all():
        return theta
    hidden = row_sums(theta.values * (level.weights[theta.indices] < 1), theta.starts) > 0.5
    kept = (theta.values >= LIKELY) | (level.weights[theta.indices] < 1) | ~hidden.repeat(theta.lengths)
    return theta.only(kept).normalised()
