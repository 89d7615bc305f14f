"""Documents' mixtures after a split or a new level, without their words.

A row cannot tell which of the new topics it is about, so each gets its share of the old topic's probability.
Topics are numbered through all levels, as in `FlatTree`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.csr import Csr
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.edges import edges_of, joint_shares
from hartm_spark.tree.flat import FlatTree, flat_tree
from hartm_spark.tree.mixtures import Mixtures


@dataclass(frozen=True)
class Dealing:
    """One split, or one new level. It holds no Φ, so it is cheap to send to the executors."""

    tree: FlatTree  # afterwards
    by_share: sp.csr_array  # (old topics, topics): how much of each old topic's probability a topic gets
    # A topic above the last level is split by dealing out its children, which a row does tell apart.
    parts: np.ndarray  # (parts,): their numbers; none for a leaf or a new level
    shares: np.ndarray  # (parts,), summing to 1
    by_children: sp.csr_array  # (topics, parts): p(part | child)


def dealing_of_split(old: Hierarchy, new: Hierarchy, topic_id: str, part_ids: Sequence[str]) -> Dealing:
    tree = flat_tree(new)
    parts = np.array([_numbers(new)[part] for part in part_ids])
    shares = tree.shares[parts] / tree.shares[parts].sum()
    by_share = _unchanged(old, new)
    by_share[_numbers(old)[topic_id], parts] = shares
    depth = new.find(part_ids[0])[0]
    if depth + 1 == len(new.levels):
        return _by_share_alone(tree, by_share)
    below = new.levels[depth + 1]
    children = slice(*tree.level_starts[depth + 1 : depth + 3])
    by_children = np.zeros((len(tree.shares), len(parts)))
    by_children[children] = (below.parents * edges_of(below))[:, parts - tree.level_starts[depth]]
    return Dealing(tree, by_share.tocsr(), parts, shares, sp.csr_array(by_children))


def dealing_of_level(old: Hierarchy, new: Hierarchy) -> Dealing:
    """`new` has a new last level, under that of `old` or in its place."""
    tree = flat_tree(new)
    level = new.levels[-1]
    if len(new.levels) == 1:  # The only parent is the root, which has all that the old topics had.
        joint = np.tile(level.shares[:, None], len(old.subjects))
    else:
        joint = joint_shares(level, new.levels[-2]) * edges_of(level)
    children, parents = np.nonzero(joint)
    first_parent = tree.level_starts[-3] if len(new.levels) > 1 else 0
    by_share = _unchanged(old, new)
    by_share[first_parent + parents, tree.level_starts[-2] + children] = (joint / joint.sum(0))[children, parents]
    return _by_share_alone(tree, by_share)


def dealing_of_update(old: Hierarchy, new: Hierarchy) -> Dealing:
    """For an update that has split a topic to fill a family, or hidden one whose children have all moved away."""
    after = _numbers(new)
    tree = flat_tree(new)
    by_share = _unchanged(old, new)
    for topic_id, number in _numbers(old).items():
        if topic_id not in after:
            depth, column = old.find(topic_id)
            weights = _successors(old, new, depth, column)
            by_share[number, tree.level_starts[depth] + np.arange(len(weights))] = weights / weights.sum()
    return _by_share_alone(tree, by_share)


def _successors(old: Hierarchy, new: Hierarchy, depth: int, column: int) -> np.ndarray:
    """(new topics of the level,): its children's present parents, or else the level's new topics, or else all."""
    level = new.levels[depth]
    if depth + 1 < len(new.levels):
        before, below = old.levels[depth + 1], new.levels[depth + 1]
        had = dict(zip((topic.id for topic in before.subjects), before.psi[:, column], strict=True))
        weights = np.array([had.get(topic.id, 0) for topic in below.subjects]) @ (below.parents * edges_of(below))
        if weights.any():
            return weights
    is_new = np.isin([topic.id for topic in level.subjects], list(_numbers(old)), invert=True)
    return level.shares * is_new if is_new.any() else level.shares


def listed_dealt(dealing: Dealing, listed: sp.sparray) -> Mixtures:
    """For the probabilities that a documents table lists, (documents, old topics)."""
    dealt = sp.csr_array(listed) @ dealing.by_share
    first_leaf = dealing.tree.level_starts[-2]
    upper = dealt[:, :first_leaf].toarray()
    whole = upper[:, dealing.parts].sum(1, keepdims=True)
    told = (dealt @ dealing.by_children).toarray()
    told *= np.minimum(whole / np.maximum(told.sum(1, keepdims=True), 1e-30), 1)
    untold = np.maximum(whole - told.sum(1, keepdims=True), 0)  # of the children that the table leaves out
    upper[:, dealing.parts] = told + untold * dealing.shares
    return Mixtures.of([upper], Csr.of(dealt[:, first_leaf:].astype(np.float32)))


def _by_share_alone(tree: FlatTree, by_share: sp.lil_array) -> Dealing:
    return Dealing(tree, by_share.tocsr(), np.zeros(0, int), np.zeros(0), sp.csr_array((len(tree.shares), 0)))


def _unchanged(old: Hierarchy, new: Hierarchy) -> sp.lil_array:
    """(old topics, topics): each topic that both have keeps its probability."""
    before, after = _numbers(old), _numbers(new)
    kept = sp.lil_array((len(before), len(after)))
    for topic_id in before.keys() & after.keys():
        kept[before[topic_id], after[topic_id]] = 1
    return kept


def _numbers(model: Hierarchy) -> dict[str, int]:
    return {topic.id: number for number, topic in enumerate(model.subjects)}
