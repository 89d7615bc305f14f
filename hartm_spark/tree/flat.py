"""A hierarchy's subject topics and edges as flat arrays, for compiled code to walk."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.model.edits import Step
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.edges import edges_of


class FlatTree(NamedTuple):
    """Topics are numbered through all levels from the top down. The "upper" ones are those above the lowest level."""

    level_starts: np.ndarray  # (levels + 1,): the number of each level's first topic
    shares: np.ndarray  # (topics,)
    # The edges, by child and then by parent.
    edge_starts: np.ndarray  # (topics + 1,)
    parents: np.ndarray  # (edges,)
    weights: np.ndarray  # (edges,): p(parent | child)
    portions: np.ndarray  # (edges,): the part of a leaf's share that lies under this parent; 0 for an upper child
    # The leaves of each upper topic.
    leaf_starts: np.ndarray  # (upper + 1,)
    leaves: np.ndarray  # by falling share
    first_leaves: np.ndarray  # (upper,): the leaf with the lowest number
    resting: np.ndarray  # (upper,): the sum of its leaves' portions
    # Those of them that have another parent too.
    shared_starts: np.ndarray  # (upper + 1,)
    shared: np.ndarray

    @classmethod
    def of(cls, shares: Sequence[np.ndarray], edges: Sequence[np.ndarray], parents: Sequence[np.ndarray]) -> Self:
        """`shares` has an array for each level. The others have one, children x parents, for each but the top.

        Shares are rounded to float32, as an edit's step stores them.
        """
        level_starts = np.cumsum([0, *map(len, shares)])
        upper, topics = level_starts[-2:]
        share = np.concatenate(shares).astype(np.float32).astype(np.float64)
        child = parent = np.zeros(0, np.int64)
        weight = np.zeros(0)
        for depth, (linked, probabilities) in enumerate(zip(edges, parents, strict=True)):
            rows, columns = np.nonzero(linked)
            child = np.concatenate([child, rows + level_starts[depth + 1]])
            parent = np.concatenate([parent, columns + level_starts[depth]])
            weight = np.concatenate([weight, np.maximum(probabilities[rows, columns], 1e-6)])
        edge_starts = child.searchsorted(np.arange(topics + 1))
        to_leaf = child >= upper
        portions = to_leaf * share[child] * weight / np.bincount(child, weight)[child]

        by_parent = np.lexsort((-share[child], parent))
        by_parent = by_parent[to_leaf[by_parent]]
        shared = by_parent[np.diff(edge_starts)[child[by_parent]] > 1]
        first_leaves = np.full(upper, topics)
        np.minimum.at(first_leaves, parent[by_parent], child[by_parent])
        return cls(
            level_starts,
            share,
            edge_starts,
            parent,
            weight,
            portions,
            parent[by_parent].searchsorted(np.arange(upper + 1)),
            child[by_parent],
            first_leaves,
            np.bincount(parent, portions, upper).astype(np.float64),
            parent[shared].searchsorted(np.arange(upper + 1)),
            child[shared],
        )


@cached_on_argument
def flat_tree(model: Hierarchy) -> FlatTree:
    below = model.levels[1:]
    return FlatTree.of([one.shares for one in model.levels], [*map(edges_of, below)], [one.parents for one in below])


@cached_on_argument
def tree_after(step: Step) -> FlatTree:
    below = step.levels[1:]
    return FlatTree.of(
        [one.shares for one in step.levels], [one.edges for one in below], [one.parents for one in below]
    )
