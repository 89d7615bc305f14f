"""Which topics have an edge, which parent is the main one, and how much of the text an edge holds.

Arrays are children x parents, over the subject topics of two adjacent levels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.caching import cached_on_argument


@dataclass(frozen=True)
class Edge:
    parent: str
    child: str
    child_given_parent: float
    parent_given_child: float


def connecting_threshold(psi: np.ndarray) -> float:
    """The largest threshold on ψ_ta that leaves every child a parent and every parent a child."""
    return float(min(psi.max(0).min(), psi.max(1).min()))


def cut_edges(psi: np.ndarray, threshold: float) -> np.ndarray:
    """Where ψ_ta reaches the threshold. A topic that it would cut off keeps its strongest edge."""
    edges = psi >= threshold
    orphans = np.flatnonzero(~edges.any(1))
    childless = np.flatnonzero(~edges.any(0))
    edges[orphans, psi[orphans].argmax(1)] = True
    edges[psi[:, childless].argmax(0), childless] = True
    return edges


@cached_on_argument
def edges_of(level: LevelState) -> np.ndarray:
    """The edges above a level, at its own threshold."""
    return cut_edges(level.psi, level.edge_threshold)


def main_parents(edges: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """(children,): of the parents that each has an edge to, the first with the largest p(a|t)."""
    return np.where(edges, parents, -1).argmax(1)


def joint_shares(level: LevelState, above: LevelState) -> np.ndarray:
    """p(t, a), edge or not: ψ_ta p(a), or p(a|t) p(t) on the edges of a level that agrees with the one above."""
    by_psi = level.psi * above.shares
    return np.where(edges_of(level), level.parents * level.shares[:, None], by_psi) if level.agrees else by_psi


def each_edge(model: Hierarchy) -> Iterator[Edge]:
    """From the top down, by parent and then by child."""
    for above, level in pairwise(model.levels):
        for a, t in np.argwhere(edges_of(level).T):
            parent = above.topics[a]
            child = level.topics[t]
            # Ψ also gives a little to children without an edge, so it does not add up over the edges.
            part = child.share * level.parents[t, a] / parent.share if level.agrees else level.psi[t, a]
            yield Edge(parent.id, child.id, float(part), float(level.parents[t, a]))
