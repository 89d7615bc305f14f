"""Merge, hide and divide the nodes of a tree. The callers check that an operation makes sense."""

from dataclasses import replace

import numpy as np

from hartm_spark.em.regularizers.terms import normalize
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
    for node in nodes:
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


def divide(
    draft: Draft, node: TopicNode, part_given_word: np.ndarray, vectors: np.ndarray | None = None
) -> list[TopicNode]:
    """Replace a topic by new ones under the same parents, and deal its children out among them.

    `part_given_word`: words x parts, each row summing to 1. So the parts' counts add up to the topic's.
    `vectors`: parts x dimensions, if the parts were fitted to documents with embeddings.
    """
    modalities = draft.model.pipeline.modalities
    phi = node.phi.own[:, None] * part_given_word
    floor = floor_of(draft.model.levels[node.depth].inference.phi)
    main = modalities[0].rows
    sizes = phi[main].sum(0, dtype=np.float64) + floor[main] @ part_given_word[main]
    sizes /= sizes.sum()
    for modality in modalities:
        normalize(phi[modality.rows])
        phi[modality.rows] *= max(1 - floor[modality.rows].sum(), 0)
    parts = []
    for column in np.argsort(-sizes, kind="stable"):
        size = max(float(sizes[column]), 1e-9)
        binding = replace(node.topic.binding, parents=(), seed=(), seed_words=())
        part = TopicNode(
            Topic(draft.new_id(node.depth), node.topic.level, "subject", "", 0.0, {}, binding=binding),
            phi=Column(phi, column),
            n_wt=Column.of(node.n_wt.own * part_given_word[:, column]),
            prior=node.prior * size,
            share=node.share * size,
            vector=None if node.vector is None else _part_vector(node.vector, size, vectors, column),
            joint={parent: share * size for parent, share in node.joint.items()},
            edges=list(node.edges),
            fixed=node.fixed,
        )
        parts.append(part)
    _deal_children(draft, node, parts)
    level = draft.levels[node.depth]
    place = level.index(node)
    level[place : place + 1] = parts
    return parts


def _part_vector(whole: np.ndarray, size: float, vectors: np.ndarray | None, column: int) -> np.ndarray:
    """A part's share of the topic's summed vectors, in the part's own direction if that is known."""
    if vectors is None or not vectors.any():
        return whole * size
    return vectors[column] * (np.linalg.norm(whole) / np.linalg.norm(vectors.sum(0)))


def _deal_children(draft: Draft, node: TopicNode, parts: list[TopicNode]) -> None:
    """Each child goes to the part that is most like it, except that every part gets one."""
    children = draft.children(node)
    homes = {}
    if children:
        likeness = np.array([[draft.likeness(child, part) for part in parts] for child in children])
        best = likeness.argmax(1)
        from scipy.optimize import linear_sum_assignment  # Slow to import, and every training run loads this module.

        rows, columns = linear_sum_assignment(likeness.max(1, keepdims=True) - likeness)
        best[rows] = columns
        homes = {child: parts[column] for child, column in zip(children, best, strict=True)}
    for child in draft.subjects(node.depth + 1):
        share = child.joint.pop(node, 0.0)
        if child in homes:
            child.joint[homes[child]] = share
            child.edges[child.edges.index(node)] = homes[child]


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
