"""Check a user's edits, and apply them to a hierarchy."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hartm_spark.corpus.collection import Collection
from hartm_spark.errors import InputError, listing
from hartm_spark.model.edits import Edit, Step
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.training.editing import operations
from hartm_spark.training.editing.births import births_after_merges, births_after_split
from hartm_spark.training.editing.dividing import divide
from hartm_spark.training.editing.draft import Draft, TopicNode
from hartm_spark.training.editing.renaming import Renaming, with_given_names
from hartm_spark.training.editing.splitting import check_children, split_topic
from hartm_spark.tree.dealing import Dealing, dealing_of_split
from hartm_spark.tree.edit_steps import step_between

log = logging.getLogger(__name__)


class Edited(NamedTuple):
    model: Hierarchy
    changes: list[Step | Dealing]  # what to do, in turn, to a row of the old documents table


def is_editable(model: Hierarchy) -> bool:
    """Whether its topics can be merged, split, hidden and moved. Any model's can be renamed."""
    return model.kind in ("hartm", "plsa")


def check_edits(
    model: Hierarchy, edits: Sequence[Edit | Renaming], has_documents: bool, made_private: bool = False
) -> None:
    """Refuse what cannot be done, before any document is read. A split is rehearsed with equal parts."""
    only_renames = bool(edits) and all(isinstance(edit, Renaming) for edit in edits)
    if not (is_editable(model) or only_renames):
        raise InputError(f"a model of kind {model.kind} cannot be edited, only renamed")
    if not (any(edits) or made_private):
        raise InputError("nothing to edit", cure="give topics to merge, split, hide or move")
    for step, edit in enumerate(edits, 1):
        if isinstance(edit, Renaming):
            model = with_given_names(model, edit.names)
            continue
        draft = Draft(model)
        edit = _rearrange(draft, edit)[0]
        for topic_id, parts in edit.split.items():
            _rehearse_split(draft, draft.by_id()[topic_id], parts)
            if not has_documents:
                raise InputError(f"cannot split {topic_id} without documents", cure="give the model's input again")
        if step < len(edits):
            # With the record, a later step that names a topic which has gone is told where it went.
            model = _with_record(draft.hierarchy(), edits=[*model.record.edits, edit])


def apply_edit(old: Hierarchy, edit: Edit | Renaming, collection: Collection | None = None) -> Edited:
    """The edit must have passed `check_edits`. Merged and new topics have no top words yet, and most have no name."""
    if isinstance(edit, Renaming):
        log.info("Renamed %s", listing(old.topic(topic_id).id for topic_id in edit.names))
        return Edited(_with_record(with_given_names(old, edit.names), update=None, warnings=[]), [])
    draft = Draft(old)
    edit, orphans = _rearrange(draft, edit)
    for first, *others in edit.merge:
        log.info("Merged %s into %s", listing(others), first)
    for topic_id, parent_id in edit.move.items():
        log.info("Moved %s under %s", topic_id, parent_id)
    for topic_id in edit.hide:
        log.info("Hid %s", topic_id)
    if orphans:
        homes = listing(f"{node.id} under {node.main_parent.id}" for node in orphans)
        log.warning("These topics lost their parent and now stand under the most similar one: %s", homes)
    model = _with_record(draft.hierarchy(), births=births_after_merges(old, edit.merge))
    changes: list[Step | Dealing] = []
    if edit.merge or edit.move or edit.hide:
        changes.append(step_between(old, model, edit.merge))
    for topic_id, parts in edit.split.items():
        assert collection is not None
        divided, new_ids = split_topic(model, topic_id, parts, collection)
        log.info("Split %s into %s", topic_id, listing(new_ids))
        changes.append(dealing_of_split(model, divided, topic_id, new_ids))
        model = _with_record(divided, births=births_after_split(model.record, topic_id, new_ids))
    return Edited(_with_record(model, edits=[*model.record.edits, edit], update=None, warnings=[]), changes)


def _with_record(model: Hierarchy, **fields: object) -> Hierarchy:
    return replace(model, record=model.record.changed(**fields))


def _rearrange(draft: Draft, edit: Edit) -> tuple[Edit, list[TopicNode]]:
    """Merge, move and hide. Returns the edit with its ids as the model spells them, and the orphans of the hiding."""
    topics = _Topics(draft)
    groups = []
    for group in edit.merge:
        nodes = topics.find_all(group, "merge")
        _check_merge(nodes, group)
        operations.merge(draft, nodes)
        topics.merged |= dict.fromkeys(nodes[1:], nodes[0])
        groups.append(tuple(node.id for node in nodes))

    moves = {}
    for topic_id, parent_id in edit.move.items():
        node = topics.find(topic_id, "move")
        parent = topics.find(parent_id, f"move {node.id} under")
        if node.depth == 0:
            raise InputError(f"cannot move {node.id}: it is on the top level, which has no parents")
        if parent.depth != node.depth - 1:
            raise InputError(f"cannot move {node.id} under {parent.id}: its parent must be on level {node.depth}")
        node.set_parents({parent: 1.0})
        moves[node.id] = parent.id

    hidden = topics.find_all(edit.hide, "hide")
    for node in hidden:
        if set(draft.subjects(node.depth)) <= set(hidden):
            raise InputError(f"cannot hide {node.id}: level {node.depth + 1} would have no topic left")
        if node.id in moves.values():
            raise InputError(f"cannot hide {node.id}: the same edit moves a topic under it")
    orphans = operations.hide(draft, hidden)
    if childless := draft.childless():
        causes = [
            topic_id for topic_id in (*moves, *(node.id for node in hidden)) if topics.was_under(topic_id, childless)
        ]
        raise InputError(
            f"{listing(node.id for node in childless)} would have no subtopics without {listing(causes)}",
            cure="hide or merge it in the same edit",
        )

    splits = {topics.find(topic_id, "split"): parts for topic_id, parts in edit.split.items()}
    # The lowest first, so that a parent has its children's parts to deal out.
    split = {node.id: splits[node] for node in sorted(splits, key=lambda node: -node.depth)}
    return Edit(merge=tuple(groups), move=moves, hide=tuple(node.id for node in hidden), split=split), orphans


class _Topics:
    """Finds the topics that an edit names, and says why one cannot be used."""

    def __init__(self, draft: Draft) -> None:
        self._model = draft.model
        self._nodes = draft.by_id()
        self._first_parents = {node.id: list(node.edges) for node in self._nodes.values()}
        self.merged: dict[TopicNode, TopicNode] = {}

    def find(self, topic_id: str, verb: str) -> TopicNode:
        node = self._nodes[self._model.topic(topic_id).id]
        if node in self.merged:
            raise InputError(f"cannot {verb} {node.id}: the same edit merges it into {self.merged[node].id}")
        if node.topic.role != "subject":
            raise InputError(f"cannot {verb} {node.id}: it is a {node.topic.role} topic, outside the tree")
        return node

    def find_all(self, topic_ids: Iterable[str], verb: str) -> list[TopicNode]:
        return list(dict.fromkeys(self.find(topic_id, verb) for topic_id in topic_ids))

    def was_under(self, topic_id: str, parents: list[TopicNode]) -> bool:
        return any(self.merged.get(parent, parent) in parents for parent in self._first_parents[topic_id])


def _check_merge(nodes: list[TopicNode], given: Sequence[str]) -> None:
    if len(nodes) < 2:
        raise InputError(f"cannot merge {listing(given)}: a merge takes two or more different topics")
    if elsewhere := [node for node in nodes if node.depth != nodes[0].depth]:
        raise InputError(f"cannot merge {nodes[0].id} and {elsewhere[0].id}: they are on different levels")


def _rehearse_split(draft: Draft, node: TopicNode, count: int) -> None:
    """Every part gets all the children, since it is not known yet how they will be dealt."""
    check_children(draft, node.id, count)
    if count > (words := len(draft.model.pipeline)):
        raise InputError(f"cannot split {node.id} into {count}: the model has only {words} words")
    children = draft.children(node)
    parts = divide(draft, node, np.full((words, count), 1 / count, np.float32))
    for child in children:
        child.edges += [part for part in parts if part not in child.edges]
        child.joint |= dict.fromkeys(parts, child.share / count)
