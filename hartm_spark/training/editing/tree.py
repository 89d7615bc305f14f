"""A hierarchy taken apart into one node per topic, so that it can be changed and put together again."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.training.agreement import with_agreeing_shares
from hartm_spark.training.editing.columns import Column, floor_of, joined

_ROLES = ("subject", "hidden", "background")  # in the order of a level's columns
_LEAST_MASS = 1e-12
_LEAST_KEPT = 0.01  # of its share, a parent keeps this much whatever is moved out of it


@dataclass(eq=False)
class Node:
    """One topic, with its columns of the level's arrays."""

    topic: Topic
    phi: Column
    n_wt: Column
    prior: float
    share: float
    vector: np.ndarray | None = None  # its row of `VectorModality.sums`, in a model trained with embeddings
    mass: dict["Node", float] = field(default_factory=dict)  # p(t, a) for each topic a above, edge or not
    edges: list["Node"] = field(default_factory=list)  # its parents
    fixed: bool = False  # whether a user chose those parents

    @property
    def id(self) -> str:
        return self.topic.id

    @property
    def depth(self) -> int:
        return self.topic.level - 1

    @property
    def main_parent(self) -> "Node":
        return max(self.edges, key=self.mass.__getitem__)

    def parent_probabilities(self) -> dict["Node", float]:
        """p(a|t) over its edges."""
        total = sum(self.mass[parent] for parent in self.edges)
        return {parent: self.mass[parent] / total for parent in self.edges}


class Tree:
    """The nodes of a hierarchy. The hierarchy itself is never changed."""

    def __init__(self, model: Hierarchy) -> None:
        self.model = model
        self.levels = [list(_nodes(level)) for level in model.levels]
        self.last_numbers = model.last_numbers()
        for above, nodes, level in zip(self.levels, self.levels[1:], model.levels[1:], strict=False):
            for node, psi, parents, edges in zip(nodes, level.psi, level.parents, level.edges, strict=False):
                for column in np.flatnonzero((psi > 0) | edges):
                    exact = level.agrees and edges[column]
                    mass = parents[column] * node.share if exact else psi[column] * above[column].share
                    node.mass[above[column]] = max(float(mass), _LEAST_MASS)
                node.edges = [above[column] for column in np.flatnonzero(edges)]

    def subjects(self, depth: int) -> list[Node]:
        """A level's visible topics. There are none below the last level."""
        nodes = self.levels[depth] if depth < len(self.levels) else []
        return [node for node in nodes if node.topic.role == "subject"]

    def by_id(self) -> dict[str, Node]:
        return {node.id: node for nodes in self.levels for node in nodes}

    def children(self, parent: Node) -> list[Node]:
        return [node for node in self.subjects(parent.depth + 1) if parent in node.edges]

    def childless(self) -> list[Node]:
        """The topics above the last level that have nothing under them."""
        found = []
        for depth in range(len(self.levels) - 1):
            parents = {parent for node in self.subjects(depth + 1) for parent in node.edges}
            found += [node for node in self.subjects(depth) if node not in parents]
        return found

    def likeness(self, one: Node, other: Node) -> float:
        """The Bhattacharyya coefficient of two topics' words."""
        rows = self.model.pipeline.main.rows
        ours, theirs = (
            node.phi.own[rows] + floor_of(self.model.levels[node.depth].inference.phi)[rows] for node in (one, other)
        )
        return float(np.sqrt(ours * theirs).sum(dtype=np.float64))

    def set_parents(self, node: Node, parents: dict[Node, float]) -> None:
        """Fix a topic under these parents, given with p(a|t). Its share of the collection goes with it."""
        if node.edges:
            self._add_share(node.parent_probabilities(), -node.share)
        self._add_share(parents, node.share)
        node.mass = {parent: max(chance * node.share, _LEAST_MASS) for parent, chance in parents.items()}
        node.edges = list(parents)
        node.fixed = True

    def new_id(self, depth: int) -> str:
        self.last_numbers[depth] += 1
        return f"L{depth + 1}T{self.last_numbers[depth]}"

    def hierarchy(self) -> Hierarchy:
        """Put the nodes together. Every topic must have a parent and, above the last level, a child."""
        levels: list[LevelState] = []
        for depth in range(len(self.levels)):
            level = self._level(depth, levels[-1] if levels else None)
            levels.append(with_agreeing_shares(level, levels[-1]) if level.agrees else level)
        record = self.model.record.changed(last_topic_numbers=list(self.last_numbers))
        return replace(self.model, levels=levels, record=record)

    def _add_share(self, parents: dict[Node, float], amount: float) -> None:
        for parent, chance in parents.items():
            share = max(parent.share + amount * chance, _LEAST_KEPT * parent.share)
            if parent.edges:
                self._add_share(parent.parent_probabilities(), share - parent.share)
            parent.mass = {above: mass * share / parent.share for above, mass in parent.mass.items()}
            parent.share = share

    def _level(self, depth: int, above: LevelState | None) -> LevelState:
        old = self.model.levels[depth]
        nodes = sorted(self.levels[depth], key=lambda node: _ROLES.index(node.topic.role))
        subjects = self.subjects(depth)
        shares = np.array([node.share for node in subjects])
        shares /= shares.sum()
        topics = [_topic(node, share) for node, share in zip(subjects, shares.tolist(), strict=True)]
        topics += [node.topic for node in nodes[len(subjects) :]]

        if above is None:
            psi = shares[:, None]
            parents = np.ones_like(psi)
            threshold = float(shares.min())
        else:
            psi, threshold = _psi(subjects, self.subjects(depth - 1))
            parents = parent_probabilities(psi, np.array([topic.share for topic in above.subjects]))
        level = replace(old, topics=topics, psi=psi, parents=parents, edge_threshold=threshold)
        if [node.id for node in nodes] == [topic.id for topic in old.topics]:
            return level  # Whatever changes a topic's words also changes the level's ids.
        vectors = old.inference.vectors
        inference = replace(
            old.inference,
            vectors=vectors and replace(vectors, sums=np.array([node.vector for node in nodes], np.float32)),
            phi=joined([node.phi for node in nodes], old.inference.phi),
            prior=np.array([node.prior for node in nodes], np.float32),
        )
        n_wt = joined([node.n_wt for node in nodes], old.n_wt)
        if isinstance(n_wt, SparseMatrix):  # Each word keeps its total count.
            n_wt = replace(n_wt, floor=n_wt.floor * np.float32(len(old.topics) / len(nodes)))
        return replace(level, inference=inference, n_wt=n_wt)


def _nodes(level: LevelState) -> Iterator[Node]:
    inference = level.inference
    for column, topic in enumerate(level.topics):
        yield Node(
            topic,
            phi=Column(inference.phi, column),
            n_wt=Column(level.n_wt, column),
            prior=float(inference.prior[column]),
            share=max(topic.share, _LEAST_MASS),
            vector=inference.vectors.sums[column] if inference.vectors else None,
            fixed=bool(topic.binding.parents),
        )


def _topic(node: Node, share: float) -> Topic:
    parents = tuple(parent.id for parent in node.edges) if node.fixed else ()
    return replace(node.topic, share=share, binding=replace(node.topic.binding, parents=parents))


def _psi(children: list[Node], parents: list[Node]) -> tuple[np.ndarray, float]:
    """Ψ (children x parents), and the threshold that cuts exactly the nodes' edges out of it."""
    columns = {parent: column for column, parent in enumerate(parents)}
    psi = np.zeros((len(children), len(parents)))
    edges = np.zeros(psi.shape, bool)
    for row, child in enumerate(children):
        psi[row, [columns[parent] for parent in child.mass]] = list(child.mass.values())
        edges[row, [columns[parent] for parent in child.edges]] = True
    while True:
        psi /= psi.sum(0)
        threshold = float(psi[edges].min())
        stray = (psi >= threshold) & ~edges
        if not stray.any():
            return psi, threshold
        psi[stray] = 0
