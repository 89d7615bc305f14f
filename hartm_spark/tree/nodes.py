"""Topics as nodes whose edges can be changed. Shares move with the edges, and Ψ is worked out again from them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar

import numpy as np

from hartm_spark.model.hierarchy import LevelState
from hartm_spark.tree.edges import edges_of, joint_shares

LEAST_SHARE = 1e-12  # Shares are divided by, so none is zero.
_LEAST_KEPT = 0.01  # Of its share, a parent keeps this much whatever is moved out of it, and so stays a topic.


@dataclass(eq=False, kw_only=True)
class Node:
    share: float
    joint: dict[Self, float] = field(default_factory=dict)  # p(t, a) for each topic a above, edge or not
    edges: list[Self] = field(default_factory=list)  # its parents
    fixed: bool = False  # whether a user chose those parents

    @property
    def main_parent(self) -> Self:
        """As `main_parents` chooses: p(t, a) is in proportion to p(a|t)."""
        return max(self.edges, key=self.joint.__getitem__)

    def set_parents(self, parents: dict[Self, float]) -> None:
        """Fix it under these parents, given with p(a|t). Its share of the collection goes with it."""
        self.withdraw_share()
        self._add_to_ancestors(parents, self.share)
        self.joint = {parent: max(chance * self.share, LEAST_SHARE) for parent, chance in parents.items()}
        self.edges = list(parents)
        self.fixed = True

    def withdraw_share(self) -> None:
        """Take its share out of its ancestors'. Otherwise its siblings would seem to have grown by it."""
        self._add_to_ancestors(self._parent_probabilities(), -self.share)

    def restore_parents(self, parents: Sequence[Self]) -> None:
        """Fix it under these again, in the proportions that training found. Each gets at least a little."""
        joint = np.array([self.joint.get(parent, 0) + 0.01 * self.share for parent in parents])
        self.set_parents(dict(zip(parents, (joint / joint.sum()).tolist(), strict=True)))

    def keep_main_parent_only(self) -> None:
        main = self.main_parent
        self.edges = [parent for parent in self.edges if parent is main]
        self.joint = dict.fromkeys(self.edges, self.share)

    def drop_parents(self, gone: Sequence[Self]) -> None:
        """Its other parents, if it has any, take what it had from these."""
        chances = self._parent_probabilities()
        freed = self.share * sum(chances[parent] for parent in self.edges if parent in gone)
        self.joint = {parent: share for parent, share in self.joint.items() if parent not in gone}
        self.edges = [parent for parent in self.edges if parent not in gone]
        if freed:
            chances = self._parent_probabilities()
            self._add_to_ancestors(chances, freed)
            self.joint |= {parent: self.joint[parent] + chance * freed for parent, chance in chances.items()}

    def absorb(self, other: Self, below: Iterable[Self]) -> None:
        """Take another topic's share, parents and children. `below` has the topics of the next level."""
        self.share += other.share
        self.fixed |= other.fixed
        self.edges += [parent for parent in other.edges if parent not in self.edges]
        for parent, share in other.joint.items():
            self.joint[parent] = self.joint.get(parent, 0) + share
        for child in below:
            if other in child.joint:
                child.joint[self] = child.joint.get(self, 0) + child.joint.pop(other)
            child.edges = list(dict.fromkeys(self if parent is other else parent for parent in child.edges))

    def _parent_probabilities(self) -> dict[Self, float]:
        """p(a|t) over its edges."""
        total = sum(self.joint[parent] for parent in self.edges)
        return {parent: self.joint[parent] / total for parent in self.edges}

    def _add_to_ancestors(self, parents: dict[Self, float], amount: float) -> None:
        for parent, chance in parents.items():
            share = max(parent.share + amount * chance, _LEAST_KEPT * parent.share)
            parent._add_to_ancestors(parent._parent_probabilities(), share - parent.share)
            parent.joint = {above: joint * share / parent.share for above, joint in parent.joint.items()}
            parent.share = share


_Node = TypeVar("_Node", bound=Node)


def link(children: Sequence[_Node], parents: Sequence[_Node], level: LevelState, above: LevelState) -> None:
    """Give a level's nodes its edges to the nodes above. Both are in the order of their level's topics."""
    for child, psi, joint, edges in zip(children, level.psi, joint_shares(level, above), edges_of(level), strict=False):
        tied = np.flatnonzero((psi > 0) | edges).tolist()
        child.joint = {parents[a]: max(float(joint[a]), LEAST_SHARE) for a in tied}
        child.edges = [parents[a] for a in np.flatnonzero(edges).tolist()]


def psi_of(children: Sequence[_Node], parents: Sequence[_Node]) -> tuple[np.ndarray, float]:
    """Ψ (children x parents), and the threshold that cuts exactly the nodes' edges out of it."""
    columns = {parent: column for column, parent in enumerate(parents)}
    psi = np.zeros((len(children), len(parents)))
    edges = np.zeros(psi.shape, bool)
    for row, child in enumerate(children):
        psi[row, [columns[parent] for parent in child.joint]] = list(child.joint.values())
        edges[row, [columns[parent] for parent in child.edges]] = True
    while True:
        psi /= psi.sum(0)
        threshold = float(psi[edges].min())
        stray = (psi >= threshold) & ~edges
        if not stray.any():
            return psi, threshold
        psi[stray] = 0
