"""Make a document's mixtures tell one story on all levels.

Each level infers a mixture from its own words, so a document can be 97% one parent and 97% a child of another. Here
the levels' opinions are pooled, and the result flows down the edges: a parent's probability is what its children get.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

_DOUBT = np.float32(1e-3)  # No level is taken to be surer than this that a topic is absent.


class Branches(NamedTuple):
    """The edges between a level and the one above, ordered by child."""

    children: np.ndarray  # (edges,) columns of the lower level
    parents: np.ndarray  # (edges,) columns of the upper level
    weights: np.ndarray  # (edges,) p(parent | child)
    child_starts: np.ndarray  # where each child's edges start
    parent_order: np.ndarray  # (edges,) the edges ordered by parent
    parent_starts: np.ndarray  # where each parent's edges start in that order

    @classmethod
    def of(cls, edges: np.ndarray, parents: np.ndarray) -> Self:
        """Both arrays are children x parents."""
        children, above = np.nonzero(edges)
        weights = np.maximum(parents[children, above], 1e-6).astype(np.float32)
        order = np.argsort(above, kind="stable")
        return cls(children, above, weights, _run_starts(children), order, _run_starts(above[order]))

    def by_child(self, values: np.ndarray) -> np.ndarray:
        """Sum documents x edges into documents x children. Unlike BLAS, this gives the same bits in any batch."""
        return np.add.reduceat(values, self.child_starts, axis=1)

    def by_parent(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values[:, self.parent_order], self.parent_starts, axis=1)


def _run_starts(ordered: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(ordered, prepend=-1))


def agreeing_mixtures(
    mixtures: Sequence[np.ndarray], shares: Sequence[np.ndarray], branches: Sequence[Branches]
) -> list[np.ndarray]:
    """Mixtures that agree already come back almost unchanged.

    `mixtures` (documents x topics) and `shares` (topics,) have an entry per level from the top down, and `branches`
    one for each level but the top.
    """
    own = [theta + _DOUBT * share for theta, share in zip(mixtures, shares, strict=True)]
    pooled = own[-1]
    splits = []  # for each level, documents x edges: p(child | parent, document)
    for theta, share, edges in zip(own[-2::-1], shares[-2::-1], branches[::-1], strict=True):
        # A child with several parents goes to those that this document has.
        pull = edges.weights * (theta / share)[:, edges.parents]
        flow = pull * (pooled / edges.by_child(pull))[:, edges.children]
        from_below = edges.by_parent(flow)
        splits.append(flow / from_below[:, edges.parents])
        pooled = np.sqrt(from_below * theta)
    agreed = [pooled / pooled.sum(1, keepdims=True)]
    for split, edges in zip(splits[::-1], branches, strict=True):
        agreed.append(edges.by_child(agreed[-1][:, edges.parents] * split))
    for theta, before in zip(agreed, mixtures, strict=True):
        theta[(before == 0) & (theta < _DOUBT)] = 0  # Doubt alone does not bring back a topic that was sparsed away.
        theta /= theta.sum(1, keepdims=True)
    return agreed
