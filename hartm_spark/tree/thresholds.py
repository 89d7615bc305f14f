"""A level's edges at other thresholds than its own, for a reader who wants to see more of them or fewer.

A higher threshold only leaves edges out. The others keep their figures, and every topic keeps the model's main parent.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.model.hierarchy import LevelState
from hartm_spark.tree.edges import edges_of, joint_shares, main_parents

# A lower threshold brings in only these ties. Without limits a page would hold all of Ψ.
_LEAST_PSI = 0.001
_MOST_PARENTS = 6
_STEPS = 60  # twenty to each power of ten from _LEAST_PSI to 1


class Cut(NamedTuple):
    """The ties at one threshold. Each array has the shape of `Ties.parents`, and is zero where a tie is no edge."""

    edges: np.ndarray
    is_main: np.ndarray
    of_parent: np.ndarray  # how much of the parent lies in the child
    of_child: np.ndarray  # how much of the child lies in the parent


@dataclass(frozen=True)
class Ties:
    """The pairs of a child and a parent that some threshold makes an edge."""

    level: LevelState
    above: LevelState
    parents: np.ndarray  # (children, the most ties of any): columns of Ψ. A row's ties come first, in rising order.
    up_to: np.ndarray  # the highest threshold at which each is an edge; -inf for the filling after a row's ties
    overlaps: np.ndarray  # the share of the whole text that lies in both
    is_main: np.ndarray

    @classmethod
    def of(cls, level: LevelState, above: LevelState) -> Self:
        overlaps = _overlaps(level, above)
        ranks = (-overlaps).argsort(1, kind="stable").argsort(1)
        own = edges_of(level)
        is_main = np.arange(own.shape[1]) == main_parents(own, level.parents)[:, None]
        up_to = np.where((level.psi >= _LEAST_PSI) & (ranks < _MOST_PARENTS), level.psi, -np.inf)
        up_to[own] = np.maximum(level.psi[own], level.edge_threshold)
        up_to[_never_cut(is_main, level.psi)] = np.inf
        no_tie = up_to == -np.inf
        parents = no_tie.argsort(1, kind="stable")[:, : (~no_tie).sum(1).max()]
        of_ties = (np.take_along_axis(one, parents, 1) for one in (up_to, overlaps, is_main))
        return cls(level, above, parents, *of_ties)

    @property
    def thresholds(self) -> list[float]:
        """In rising order: even steps in the logarithm, and the level's own."""
        own = self.level.edge_threshold
        steps = np.geomspace(np.clip(own, 1e-6, _LEAST_PSI), 1, _STEPS + 1)
        return sorted({own, *(float(f"{step:.3g}") for step in steps)})

    def cuts(self) -> Iterator[Cut]:
        """One for each of the `thresholds`."""
        child_shares = self.level.shares[:, None]
        parent_shares = self.above.shares[self.parents]
        for threshold in self.thresholds:
            edges = self.up_to >= threshold
            overlaps = self.overlaps * edges
            # The level's own edges can fill a topic, so all shrink to make room for weaker ones.
            parent_loads = np.bincount(self.parents.ravel(), overlaps.ravel())[self.parents] / parent_shares
            child_loads = overlaps.sum(1, keepdims=True) / child_shares
            overlaps /= np.maximum(np.maximum(parent_loads, child_loads), 1)
            yield Cut(edges, self.is_main, overlaps / parent_shares, overlaps / child_shares)


def _never_cut(is_main: np.ndarray, psi: np.ndarray) -> np.ndarray:
    """Children x parents: the main edges, and the strongest edge of a parent that is no topic's main one."""
    kept = is_main.copy()
    childless = np.flatnonzero(~is_main.any(0))
    kept[psi[:, childless].argmax(0), childless] = True
    return kept


def _overlaps(level: LevelState, above: LevelState) -> np.ndarray:
    """Children x parents. Where the levels do not agree, children's parts are scaled down to fit their parents."""
    if level.agrees:
        return joint_shares(level, above)
    parts = level.parents * level.shares[:, None]
    return parts * np.minimum(1, above.shares / np.maximum(parts.sum(0), 1e-30))
