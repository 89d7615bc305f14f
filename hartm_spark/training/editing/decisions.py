"""Keep a user's edits and required shape through further training.

Training sees every topic as an ordinary one, free to go under any parent. Otherwise a hidden or moved topic's words,
which its parent still has, would seep into its former siblings. The user's decisions are applied again afterwards.
"""

import logging
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hartm_spark.corpus.collection import Collection
from hartm_spark.em.plan import Shape
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.errors import InputError, Option
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.training.editing import operations
from hartm_spark.training.editing.draft import Draft, TopicNode
from hartm_spark.training.editing.splitting import split_topic
from hartm_spark.tree.edges import edges_of

log = logging.getLogger(__name__)


def revealed(model: Hierarchy) -> Hierarchy:
    """The model as training must see it: hidden topics are subjects, and each share is that of the topic's words."""
    if not any(topic.binding.parents or topic.role == "hidden" for topic in model.topics):
        return model
    levels: list[LevelState] = []
    for level in model.levels:
        count = len(level.psi) + len(level.hidden)
        n_t = topic_sums(level.n_wt, model.pipeline.main.rows)[:count] + 1e-12
        shares = n_t / n_t.sum()
        topics = [
            replace(topic, role="subject", share=share)
            for topic, share in zip(level.topics, shares.tolist(), strict=False)
        ]
        p_a = np.array([topic.share for topic in levels[-1].subjects] if levels else [1.0])
        psi = np.full((count, len(p_a)), 1 / count)
        psi[: len(level.psi), : level.psi.shape[1]] = level.psi
        psi = normalize(psi)
        parents = parent_probabilities(psi, p_a)
        levels.append(replace(level, topics=topics + level.topics[count:], psi=psi, parents=parents))
    return replace(model, levels=levels)


def with_decisions(
    model: Hierarchy,
    shapes: Sequence[Shape | None],
    hidden: Container[str] = (),
    families: Mapping[str, int] | None = None,
) -> Hierarchy:
    """Put topics under their fixed parents, hide the `hidden` ones, and give each level its shape.

    A level whose shape is None stays as it is. `families` has the number of children that each topic had before an
    update, which is the most that it may take back from other parents.
    """
    fixed = any(topic.binding.parents for topic in model.subjects)
    if not (fixed or hidden or any(shape and (shape.single_parent or shape.min_children > 1) for shape in shapes[1:])):
        return model
    draft = Draft(model)
    nodes = draft.by_id()
    for node in nodes.values():
        if parents := [nodes[parent] for parent in node.topic.binding.parents if parent in nodes]:
            node.restore_parents(parents)
    operations.hide(draft, [node for node in nodes.values() if node.id in hidden])

    for depth in range(len(draft.levels) - 1, 0, -1):
        shape = shapes[depth]
        if shape and shape.single_parent:
            for node in draft.subjects(depth):
                node.keep_main_parent_only()
        least = dict.fromkeys(draft.subjects(depth - 1), shape.min_children if shape else 1)
        if families is not None:
            least = {parent: min(count, families.get(parent.id, 1)) for parent, count in least.items()}
        for parent in least:
            _fill_family(draft, parent, least)
        if empty := [parent for parent in least if not draft.children(parent)]:
            log.warning("No topic could go under %s, so it is hidden", ", ".join(node.id for node in empty))
            operations.hide(draft, empty)
    return draft.hierarchy()


def hidden_ids(model: Hierarchy) -> set[str]:
    return {topic.id for level in model.levels for topic in level.hidden}


def with_enough_children(
    model: Hierarchy, old: Hierarchy, shapes: Sequence[Shape | None], collection: Collection
) -> Hierarchy:
    """Split the largest child of each topic that an update has added, if the topic has fewer than `min_children`."""
    known = family_sizes(old)
    for topic_id, children in reversed(family_sizes(model).items()):
        depth, column = model.find(topic_id)
        lacking = (shapes[depth + 1] or Shape()).min_children - children
        if lacking > 0 and topic_id not in known:
            below = model.levels[depth + 1]
            largest = below.topics[below.psi[:, column].argmax()].id
            try:
                model = split_topic(model, largest, lacking + 1, collection)[0]
            except InputError as error:
                log.warning("The new topic %s has fewer subtopics than %s: %s", topic_id, Option("min_children"), error)
    return model


def family_sizes(model: Hierarchy) -> dict[str, int]:
    """The number of children of each topic above the last level."""
    return {
        topic.id: children
        for above, level in zip(model.levels, model.levels[1:], strict=False)
        for topic, children in zip(above.subjects, edges_of(level).sum(0).tolist(), strict=True)
    }


def _fill_family(draft: Draft, parent: TopicNode, least: dict[TopicNode, int]) -> None:
    """Give a parent that lacks children the likeliest of those that other parents can spare."""
    while len(draft.children(parent)) < least[parent]:
        spare = {other for other in least if len(draft.children(other)) > least[other]}
        free = [node for node in draft.subjects(parent.depth + 1) if not node.fixed and spare.issuperset(node.edges)]
        if not free:
            return
        max(free, key=lambda node: draft.likeness(node, parent)).set_parents({parent: 1.0})
