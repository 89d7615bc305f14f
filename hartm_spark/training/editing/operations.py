"""Merge, hide and divide the nodes of a tree. The callers check that an operation makes sense."""

from dataclasses import replace

import numpy as np

from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.model.edits import Binding
from hartm_spark.model.hierarchy import Topic
from hartm_spark.training.editing.columns import Column, floor_of
from hartm_spark.training.editing.tree import Node, Tree


def merge(tree: Tree, nodes: list[Node]) -> None:
    """Add the other topics into the first, which takes their parents and children."""
    first, *others = nodes
    first.topic = _merged_topic(nodes)
    first.phi = Column.of(_merged_phi(tree, nodes))
    for other in others:
        first.n_wt = Column.of(first.n_wt.own + other.n_wt.own)
        if first.vector is not None:
            first.vector = first.vector + other.vector
        first.prior += other.prior
        first.share += other.share
        first.fixed |= other.fixed
        first.edges += [parent for parent in other.edges if parent not in first.edges]
        for parent, mass in other.mass.items():
            first.mass[parent] = first.mass.get(parent, 0) + mass
        for child in tree.subjects(first.depth + 1):
            if other in child.mass:
                child.mass[first] = child.mass.get(first, 0) + child.mass.pop(other)
            child.edges = list(dict.fromkeys(first if parent is other else parent for parent in child.edges))
        tree.levels[first.depth].remove(other)


def hide(tree: Tree, nodes: list[Node]) -> list[Node]:
    """Take topics out of the tree. Returns the children that lost every parent, and now stand under the likest."""
    rows = tree.model.pipeline.main.rows
    depths = {node.depth for node in nodes}
    tokens = {depth: topic_sums(tree.model.levels[depth].n_wt, rows).sum() for depth in depths}
    for node in nodes:
        # Like a background topic's, its share is of all the level's tokens.
        share = float(_tokens(tree, node, rows) / tokens[node.depth])
        node.topic = replace(node.topic, role="hidden", share=share, binding=replace(node.topic.binding, parents=()))
    orphans = []
    for depth in range(1, len(tree.levels)):
        for child in tree.subjects(depth):
            child.mass = {parent: mass for parent, mass in child.mass.items() if parent not in nodes}
            child.edges = [parent for parent in child.edges if parent not in nodes]
            if not child.edges:
                likeness = {parent: tree.likeness(parent, child) for parent in tree.subjects(depth - 1)}
                tree.set_parents(child, {max(likeness, key=likeness.__getitem__): 1.0})
                orphans.append(child)
    return orphans


def divide(tree: Tree, node: Node, part_given_word: np.ndarray, vectors: np.ndarray | None = None) -> list[Node]:
    """Replace a topic by new ones under the same parents, and deal its children out among them.

    `part_given_word`: words x parts, each row summing to 1. So the parts' counts add up to the topic's.
    `vectors`: parts x dimensions, if the parts were fitted to documents with embeddings.
    """
    modalities = tree.model.pipeline.modalities
    phi = node.phi.own[:, None] * part_given_word
    floor = floor_of(tree.model.levels[node.depth].inference.phi)
    main = modalities[0].rows
    sizes = phi[main].sum(0, dtype=np.float64) + floor[main] @ part_given_word[main]
    sizes /= sizes.sum()
    for modality in modalities:
        normalize(phi[modality.rows])
        phi[modality.rows] *= max(1 - floor[modality.rows].sum(), 0)
    parts = []
    for column in np.argsort(-sizes, kind="stable"):
        size = max(float(sizes[column]), 1e-9)
        binding = Binding(smallest_part=node.topic.binding.smallest_part)
        part = Node(
            Topic(tree.new_id(node.depth), node.topic.level, "subject", "", 0.0, {}, binding=binding),
            phi=Column(phi, column),
            n_wt=Column.of(node.n_wt.own * part_given_word[:, column]),
            prior=node.prior * size,
            share=node.share * size,
            vector=None if node.vector is None else _part_vector(node.vector, size, vectors, column),
            mass={parent: mass * size for parent, mass in node.mass.items()},
            edges=list(node.edges),
            fixed=node.fixed,
        )
        parts.append(part)
    _deal_children(tree, node, parts)
    level = tree.levels[node.depth]
    place = level.index(node)
    level[place : place + 1] = parts
    return parts


def _part_vector(whole: np.ndarray, size: float, vectors: np.ndarray | None, column: int) -> np.ndarray:
    """A part's share of the topic's summed vectors, in the part's own direction if that is known."""
    if vectors is None or not vectors.any():
        return whole * size
    return vectors[column] * (np.linalg.norm(whole) / np.linalg.norm(vectors.sum(0)))


def _deal_children(tree: Tree, node: Node, parts: list[Node]) -> None:
    """Each child goes to the part that is most like it, except that every part gets one."""
    children = tree.children(node)
    homes = {}
    if children:
        likeness = np.array([[tree.likeness(child, part) for part in parts] for child in children])
        best = likeness.argmax(1)
        from scipy.optimize import linear_sum_assignment  # Slow to import, and every training run loads this module.

        rows, columns = linear_sum_assignment(likeness.max(1, keepdims=True) - likeness)
        best[rows] = columns
        homes = {child: parts[column] for child, column in zip(children, best, strict=True)}
    for child in tree.subjects(node.depth + 1):
        mass = child.mass.pop(node, 0.0)
        if child in homes:
            child.mass[homes[child]] = mass
            child.edges[child.edges.index(node)] = homes[child]


def _merged_phi(tree: Tree, nodes: list[Node]) -> np.ndarray:
    """The topics' words, mixed by their counts. Mixing Φ, and not n_wt, keeps what the regularizers did."""
    phi = np.zeros(len(tree.model.pipeline), np.float32)
    for modality in tree.model.pipeline.modalities:
        rows = modality.rows
        counts = np.array([_tokens(tree, node, rows) for node in nodes]) + 1e-12
        for node, weight in zip(nodes, counts / counts.sum(), strict=True):
            phi[rows] += np.float32(weight) * node.phi.own[rows]
    return phi


def _tokens(tree: Tree, node: Node, rows: slice) -> float:
    n_wt = tree.model.levels[node.depth].n_wt
    return node.n_wt.own[rows].sum(dtype=np.float64) + floor_of(n_wt)[rows].sum(dtype=np.float64)


def _merged_topic(nodes: list[Node]) -> Topic:
    """The first topic's id, and the first name that a person chose. Other names are made again from the words."""
    topics = [node.topic for node in nodes]
    smallest = min(node.share * node.topic.binding.smallest_part for node in nodes) / sum(node.share for node in nodes)
    binding = replace(
        topics[0].binding,
        smallest_part=smallest,
        seed=next((topic.binding.seed for topic in topics if topic.binding.seed), ()),
        seed_words=tuple(dict.fromkeys(word for topic in topics for word in topic.binding.seed_words)),
    )
    merged = replace(topics[0], top={}, binding=binding)
    for topic in topics:
        if topic.named_by in ("user", "seed"):
            return replace(merged, name=topic.name, named_by=topic.named_by)
    return replace(merged, name="", named_by="words")
