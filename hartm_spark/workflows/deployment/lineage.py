"""How a model is related to the published one, and so what replacing that one would lose."""

from dataclasses import replace
from enum import Enum, auto

from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage.root import Receipt

_CHOSEN = ("user", "llm")  # who gives a name by renaming


class Relation(Enum):
    LATER = auto()  # it was made from the published one, and has all that that one has
    EARLIER = auto()  # the published one was made from it
    DIVERGED = auto()  # both were made from a third
    UNRELATED = auto()  # it was trained afresh


def versions(model: Hierarchy | Lsi) -> list[str]:
    """From the first training to the model itself."""
    return [*model.record.earlier_versions, model.version]


def repeats(model: Hierarchy | Lsi) -> int:
    """How many runs on the way to it changed the table and kept the version, as relabelling and forgetting may."""
    return model.record.repeats + (model.version in model.record.earlier_versions)


def relation(model: Hierarchy | Lsi, published: Hierarchy | Lsi) -> Relation:
    if _continues(model, published):
        return Relation.LATER
    # An update that kept its version has that twice in its list, so it is not taken for the model it was made from.
    if _continues(published, model) and versions(model) == versions(published)[: len(versions(model))]:
        return Relation.EARLIER
    return Relation.UNRELATED if set(versions(model)).isdisjoint(versions(published)) else Relation.DIVERGED


def _continues(model: Hierarchy | Lsi, base: Hierarchy | Lsi) -> bool:
    """Whether it has all that `base` has. Versions alone cannot tell, since a table may change under one."""
    ours, theirs = model.record, base.record
    if model.version == base.version and model.version in ours.earlier_versions and repeats(model) == repeats(base):
        return ours == theirs  # Neither was made from the other, but one may be a copy.
    has_versions = base.version in versions(model) and repeats(model) >= repeats(base)
    has_inputs = set(ours.learnt) >= set(theirs.learnt) and set(ours.deleted) >= set(theirs.deleted)
    is_as_private = base.reading.get("keep_text", True) or not model.reading.get("keep_text", True)
    return has_versions and has_inputs and is_as_private


def chosen_names(model: Hierarchy | Lsi) -> dict[str, str]:
    topics = model.topics if isinstance(model, Hierarchy) else []
    return {topic.id: topic.name for topic in topics if topic.named_by in _CHOSEN}


def with_later_names(model: Hierarchy, current: dict[str, Topic], receipt: Receipt) -> Hierarchy:
    """The model with the names that the current one's topics have been given since it came. Its own new names stay."""

    def merged(topic: Topic) -> Topic:
        theirs, came_with = current.get(topic.id), receipt.names.get(topic.id)
        if not theirs or theirs.named_by not in _CHOSEN or theirs.name == came_with:
            return topic
        if topic.named_by in _CHOSEN and topic.name not in (came_with, receipt.published_names.get(topic.id)):
            return topic
        return replace(topic, name=theirs.name, named_by=theirs.named_by)

    return replace(model, levels=[replace(level, topics=[*map(merged, level.topics)]) for level in model.levels])
