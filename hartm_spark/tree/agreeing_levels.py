"""Make a new level's edges and shares agree with the level above."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.em.matrices import dense, part
from hartm_spark.em.plan import Shape
from hartm_spark.em.topic_words import HEAD, each_head
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.edges import connecting_threshold, edges_of

_SECOND_PARENT = 0.1  # A parent that accounts for so much of a child's words gets an edge to it.
_PASSES = 20  # of EM, for a child's mixture of parents; it is only compared with _SECOND_PARENT


def with_agreement(model: Hierarchy, shapes: Sequence[Shape | None]) -> Hierarchy:
    """Finish newly trained levels, from the top down. A level whose shape is None is left as it is."""
    levels = model.levels[:1]
    for level, shape in zip(model.levels[1:], shapes[1:], strict=True):
        if shape and shape.finds_second_parents:
            with threadpool_limits(1):
                level = _with_second_parents(level, levels[-1], model.pipeline.main.rows)
        levels.append(with_agreeing_shares(level, levels[-1]) if shape else level)
    return replace(model, levels=levels)


def _with_second_parents(level: LevelState, above: LevelState, main: slice) -> LevelState:
    """Give an edge to each parent that accounts for a good part of a child. `main` is the main modality's rows.

    Ψ alone misses these. It explains a parent by its children, and the parent's other children explain the words
    that it shares with this one. The threshold on ψ_ta also misses them, since it looks only at the parent's side.
    """
    behind_the_main = level.parents.max(1, keepdims=True) / 2
    wanted = np.maximum(level.parents, np.minimum(_parents_by_words(level, above, main), behind_the_main))
    free = np.array([[not topic.binding.parents] for topic in level.subjects])  # A user chose the others' parents.
    added = (wanted >= _SECOND_PARENT) & ~edges_of(level) & free
    if not added.any():
        return level
    parents = np.where(added, wanted, level.parents)
    parents /= parents.sum(1, keepdims=True)
    psi = np.where(added, np.maximum(level.psi, parents * level.shares[:, None] / above.shares), level.psi)
    psi /= psi.sum(0)
    threshold = min(connecting_threshold(psi), float(psi[added | edges_of(level)].min()))
    return replace(level, psi=psi, parents=parents, edge_threshold=threshold)


def with_agreeing_shares(level: LevelState, above: LevelState) -> LevelState:
    """Divide each parent's share among the children that it has edges to, in proportion to their tokens."""
    parents = np.where(edges_of(level), np.maximum(level.parents, 1e-9), 0)
    joint = level.shares[:, None] * parents / parents.sum(1, keepdims=True)
    joint *= above.shares / joint.sum(0)
    shares = joint.sum(1)
    subjects = [replace(topic, share=share) for topic, share in zip(level.subjects, shares.tolist(), strict=True)]
    return replace(level, topics=subjects + level.topics[len(subjects) :], parents=joint / shares[:, None], agrees=True)


def _parents_by_words(level: LevelState, above: LevelState, main: slice) -> np.ndarray:
    """Children x parents: each child's likeliest words, as a document that is a mixture of the parents."""
    parent_phi = dense(part(above.inference.phi, topics=slice(len(above.psi))))
    found = np.full(level.psi.shape, 1 / len(above.psi))
    for mixture, (words, values) in zip(found, each_head(level.inference.phi, main, len(found)), strict=True):
        top = np.sort(np.argpartition(values, -min(HEAD, len(values)))[-HEAD:])
        counts = values[top]
        rows = parent_phi[words[top]].astype(np.float64) + 1e-20
        for _ in range(_PASSES):
            mixture *= (counts / (rows @ mixture)) @ rows
            mixture /= max(mixture.sum(), 1e-300)
    return found
