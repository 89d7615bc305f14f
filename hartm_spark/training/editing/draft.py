"""A hierarchy taken apart into one node per topic, so that it can be changed and put together again."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.training.editing.column_views import Column, floor_of, joined
from hartm_spark.tree.agreeing_levels import with_agreeing_shares
from hartm_spark.tree.nodes import LEAST_SHARE, Node, link, psi_of

_ROLES = ("subject", "hidden", "background")  # in the order of a level's columns


@dataclass(eq=False)
class TopicNode(Node):
    """One topic, with its columns of the level's arrays."""

    topic: Topic
    phi: Column
    n_wt: Column
    prior: float
    vector: np.ndarray | None = None  # its row of `VectorModality.sums`, in a model trained with embeddings

    @property
    def id(self) -> str:
        return self.topic.id

    @property
    def depth(self) -> int:
        return self.topic.level - 1


class Draft:
    """The nodes of a hierarchy. The hierarchy itself is never changed."""

    def __init__(self, model: Hierarchy) -> None:
        self.model = model
        self.levels = [list(_nodes(level)) for level in model.levels]
        self.last_numbers = model.last_numbers()
        for depth in range(1, len(self.levels)):
            link(self.levels[depth], self.levels[depth - 1], model.levels[depth], model.levels[depth - 1])

    def subjects(self, depth: int) -> list[TopicNode]:
        """A level's visible topics. There are none below the last level."""
        nodes = self.levels[depth] if depth < len(self.levels) else []
        return [node for node in nodes if node.topic.role == "subject"]

    def by_id(self) -> dict[str, TopicNode]:
        return {node.id: node for nodes in self.levels for node in nodes}

    def children(self, parent: TopicNode) -> list[TopicNode]:
        return [node for node in self.subjects(parent.depth + 1) if parent in node.edges]

    def childless(self) -> list[TopicNode]:
        """The topics above the last level that have nothing under them."""
        found = []
        for depth in range(len(self.levels) - 1):
            parents = {parent for node in self.subjects(depth + 1) for parent in node.edges}
            found += [node for node in self.subjects(depth) if node not in parents]
        return found

    def likeness(self, one: TopicNode, other: TopicNode) -> float:
        """The Bhattacharyya coefficient of two topics' words."""
        rows = self.model.pipeline.main.rows
        ours, theirs = (
            node.phi.own[rows] + floor_of(self.model.levels[node.depth].inference.phi)[rows] for node in (one, other)
        )
        return float(np.sqrt(ours * theirs).sum(dtype=np.float64))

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
            psi, threshold = psi_of(subjects, self.subjects(depth - 1))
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


def _nodes(level: LevelState) -> Iterator[TopicNode]:
    inference = level.inference
    for column, topic in enumerate(level.topics):
        yield TopicNode(
            topic,
            phi=Column(inference.phi, column),
            n_wt=Column(level.n_wt, column),
            prior=float(inference.prior[column]),
            share=max(topic.share, LEAST_SHARE),
            vector=inference.vectors.sums[column] if inference.vectors else None,
            fixed=bool(topic.binding.parents),
        )


def _topic(node: TopicNode, share: float) -> Topic:
    parents = tuple(parent.id for parent in node.edges) if node.fixed else ()
    return replace(node.topic, share=share, binding=replace(node.topic.binding, parents=parents))
