"""Replace a node of a tree by its parts, which share out its words and its children."""

from dataclasses import replace

import numpy as np

from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.model.hierarchy import Topic
from hartm_spark.training.editing.column_views import Column, floor_of
from hartm_spark.training.editing.draft import Draft, TopicNode

Family = list[TopicNode]  # the children of one part


def divide(
    draft: Draft, node: TopicNode, part_given_word: np.ndarray, vectors: np.ndarray | None = None
) -> list[TopicNode]:
    """Replace a topic by new ones under the same parents, the largest first.

    `part_given_word`: words x parts, each row summing to 1. So the parts' counts add up to the topic's.
    `vectors`: parts x dimensions, if the parts were fitted to documents with embeddings.

    Above the last level these only group the children. A part's share and words are then those of its children.
    """
    phi, sizes = _divided_words(draft, node, part_given_word)
    families = _families(draft, node, phi)
    if any(families):
        sizes = np.array([_share_in(node, family) for family in families])
        sizes /= sizes.sum()
        words = np.column_stack([_words_of(draft, node, family) for family in families])
        words += 1e-12 * sizes  # for a word that no child has
        part_given_word = (words / words.sum(1, keepdims=True)).astype(np.float32)
        phi = _divided_words(draft, node, part_given_word)[0]
        for column, family in enumerate(families):
            phi[:, column] = _with_moved_words(draft, node, family, phi[:, column])
        vectors = _vectors_of(node, families)
    _leave_room_for_floor(draft, node, phi)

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
        for child in families[column]:
            child.joint[part] = child.joint[node]
            child.edges[child.edges.index(node)] = part
    for child in draft.subjects(node.depth + 1):
        child.joint.pop(node, None)
    level = draft.levels[node.depth]
    place = level.index(node)
    level[place : place + 1] = parts
    return parts


def _divided_words(draft: Draft, node: TopicNode, part_given_word: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The parts' Φ (words x parts), and their sizes (parts,), which sum to 1."""
    modalities = draft.model.pipeline.modalities
    phi = node.phi.own[:, None] * part_given_word
    floor = floor_of(draft.model.levels[node.depth].inference.phi)
    main = modalities[0].rows
    sizes = phi[main].sum(0, dtype=np.float64) + floor[main] @ part_given_word[main]
    for modality in modalities:
        normalize(phi[modality.rows])
    return phi, sizes / sizes.sum()


def _leave_room_for_floor(draft: Draft, node: TopicNode, phi: np.ndarray) -> None:
    floor = floor_of(draft.model.levels[node.depth].inference.phi)
    for modality in draft.model.pipeline.modalities:
        phi[modality.rows] *= max(1 - floor[modality.rows].sum(), 0)


def _families(draft: Draft, node: TopicNode, phi: np.ndarray) -> list[Family]:
    """Each child goes to the part that is most like it, except that every part gets one."""
    families: list[Family] = [[] for _ in range(phi.shape[1])]
    if children := draft.children(node):
        from scipy.optimize import linear_sum_assignment  # Slow to import, and every training run loads this module.

        parts = [replace(node, phi=Column(phi, column)) for column in range(len(families))]
        likeness = np.array([[draft.likeness(child, part) for part in parts] for child in children])
        best = likeness.argmax(1)
        rows, columns = linear_sum_assignment(likeness.max(1, keepdims=True) - likeness)
        best[rows] = columns
        for child, column in zip(children, best, strict=True):
            families[column].append(child)
    return families


def _share_in(node: TopicNode, children: Family) -> float:
    return sum(child.joint[node] for child in children)


def _words_of(draft: Draft, node: TopicNode, children: Family) -> np.ndarray:
    """(words,): Σ p(w|t) p(t, a) over these children t of the topic a."""
    words = _share_in(node, children) * floor_of(draft.model.levels[node.depth + 1].inference.phi).astype(np.float64)
    for child in children:
        words += child.joint[node] * child.phi.own
    return words


def _with_moved_words(draft: Draft, node: TopicNode, family: Family, own: np.ndarray) -> np.ndarray:
    """(words,): a part's Φ. A child that was moved in brought no words to the topic, so its part takes them now."""
    moved = [child for child in family if child.fixed]
    whole = _share_in(node, family)
    return own * max(1 - _share_in(node, moved) / whole, 0) + _words_of(draft, node, moved) / whole


def _vectors_of(node: TopicNode, families: list[Family]) -> np.ndarray | None:
    """Parts x dimensions, in a model trained with embeddings."""
    if node.vector is None:
        return None
    vectors = np.zeros((len(families), len(node.vector)), np.float32)
    for column, family in enumerate(families):
        for child in family:
            if child.vector is not None:
                vectors[column] += child.vector * (child.joint[node] / child.share)
    return vectors


def _part_vector(whole: np.ndarray, size: float, vectors: np.ndarray | None, column: int) -> np.ndarray:
    """A part's share of the topic's summed vectors, in the part's own direction if that is known."""
    if vectors is None or not vectors.any():
        return whole * size
    return vectors[column] * (np.linalg.norm(whole) / np.linalg.norm(vectors.sum(0)))
