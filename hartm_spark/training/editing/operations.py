"""Merge and hide the nodes of a tree. The callers check that an operation makes sense."""

from dataclasses import replace

import numpy as np

from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.model.hierarchy import Topic
from hartm_spark.training.editing.column_views import Column, floor_of
from hartm_spark.training.editing.draft import Draft, TopicNode

KEPT_NAMES = ("user", "seed")  # A name from these outlasts a merge.


def merge(draft: Draft, nodes: list[TopicNode]) -> None:
    """Add the other topics into the first, which takes their parents and children."""
    first, *others = nodes
    first.topic = _merged_topic(nodes)
    first.phi = Column.of(_merged_phi(draft, nodes))
    for other in others:
        first.n_wt = Column.of(first.n_wt.own + other.n_wt.own)
        if first.vector is not None:
            first.vector = first.vector + other.vector
        first.prior += other.prior
        first.absorb(other, draft.subjects(first.depth + 1))
        draft.levels[first.depth].remove(other)


def hide(draft: Draft, nodes: list[TopicNode]) -> list[TopicNode]:
    """Take topics out of the tree. Returns the children that lost every parent, and got the most similar topic."""
    rows = draft.model.pipeline.main.rows
    depths = {node.depth for node in nodes}
    tokens = {depth: topic_sums(draft.model.levels[depth].n_wt, rows).sum() for depth in depths}
    for node in sorted(nodes, key=lambda node: -node.depth):  # A hidden parent then withdraws only what it has left.
        node.withdraw_share()
        # Like a background topic's, its share is of all the level's tokens.
        share = float(_tokens(draft, node, rows) / tokens[node.depth])
        node.topic = replace(node.topic, role="hidden", share=share, binding=replace(node.topic.binding, parents=()))
    orphans = []
    for depth in range(1, len(draft.levels)):
        for child in draft.subjects(depth):
            child.drop_parents(nodes)
            if not child.edges:
                likeness = {parent: draft.likeness(parent, child) for parent in draft.subjects(depth - 1)}
                child.set_parents({max(likeness, key=likeness.__getitem__): 1.0})
                orphans.append(child)
    return orphans


def _merged_phi(draft: Draft, nodes: list[TopicNode]) -> np.ndarray:
    """The topics' words, mixed by their counts. Mixing Φ, and not n_wt, keeps what the regularizers did."""
    phi = np.zeros(len(draft.model.pipeline), np.float32)
    for modality in draft.model.pipeline.modalities:
        rows = modality.rows
        counts = np.array([_tokens(draft, node, rows) for node in nodes]) + 1e-12
        for node, weight in zip(nodes, counts / counts.sum(), strict=True):
            phi[rows] += np.float32(weight) * node.phi.own[rows]
    return phi


def _tokens(draft: Draft, node: TopicNode, rows: slice) -> float:
    n_wt = draft.model.levels[node.depth].n_wt
    return node.n_wt.own[rows].sum(dtype=np.float64) + floor_of(n_wt)[rows].sum(dtype=np.float64)


def _merged_topic(nodes: list[TopicNode]) -> Topic:
    """The first topic's id, and the first name that a person chose. Other names are made again from the words."""
    topics = [node.topic for node in nodes]
    smallest = min(node.share * node.topic.binding.smallest_part for node in nodes) / sum(node.share for node in nodes)
    binding = replace(
        topics[0].binding,
        smallest_part=smallest,
        categories=tuple(sorted({number for topic in topics for number in topic.binding.categories})),
        covered=all(topic.binding.covered for topic in topics),
        seed=next((topic.binding.seed for topic in topics if topic.binding.seed), ()),
        seed_words=tuple(dict.fromkeys(word for topic in topics for word in topic.binding.seed_words)),
    )
    merged = replace(topics[0], top={}, binding=binding, stability=None)  # No start has found the union.
    for topic in topics:
        if topic.named_by in KEPT_NAMES:
            return replace(merged, name=topic.name, named_by=topic.named_by)
    return replace(merged, name="", named_by="words")
