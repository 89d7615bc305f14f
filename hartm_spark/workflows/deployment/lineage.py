"""How a model is related to the published one, and so what replacing that one would lose."""

from dataclasses import replace
from enum import Enum, auto

from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.model.lsi import Lsi

_CHOSEN = ("user", "llm")  # who gives a name by renaming


class Relation(Enum):
    LATER = auto()  # it was made from the published one, and has all that that one has
    EARLIER = auto()  # the published one was made from it
    DIVERGED = auto()  # both were made from a third
    UNRELATED = auto()  # it was trained afresh


def versions(model: Hierarchy | Lsi) -> list[str]:
    """From the first training to the model itself."""
    return [*model.record.earlier_versions, model.version]


def relation(model: Hierarchy | Lsi, published: Hierarchy | Lsi) -> Relation:
    if _continues(model, published):
        return Relation.LATER
    # An update that kept its version has that twice in its list, so it is not taken for the model it was made from.
    if _continues(published, model) and versions(model) == versions(published)[: len(versions(model))]:
        return Relation.EARLIER
    return Relation.UNRELATED if set(versions(model)).isdisjoint(versions(published)) else Relation.DIVERGED


def _continues(model: Hierarchy | Lsi, base: Hierarchy | Lsi) -> bool:
    """An update may change the table and keep the version, so what each has been given is compared too."""
    ours, theirs = model.record, base.record
    has_inputs = set(ours.learnt) >= set(theirs.learnt) and set(ours.deleted) >= set(theirs.deleted)
    is_as_private = base.reading.get("keep_text", True) or not model.reading.get("keep_text", True)
    has_versions = base.version in versions(model) and set(ours.earlier_versions) >= set(theirs.earlier_versions)
    return has_inputs and has_versions and is_as_private


def chosen_names(model: Hierarchy | Lsi) -> dict[str, str]:
    topics = model.topics if isinstance(model, Hierarchy) else []
    return {topic.id: topic.name for topic in topics if topic.named_by in _CHOSEN}


def with_later_names(model: Hierarchy, renamed: dict[str, Topic], as_published: dict[str, str]) -> Hierarchy:
    """The model with the names that were given to the published one while it was being made from that.

    `renamed` has the published topics now, and `as_published` their `chosen_names` then. Its own new names stay.
    """

    def merged(topic: Topic) -> Topic:
        theirs = renamed.get(topic.id)
        if not theirs or theirs.named_by not in _CHOSEN or theirs.name == as_published.get(topic.id):
            return topic
        if topic.named_by in _CHOSEN and topic.name != as_published.get(topic.id):
            return topic
        return replace(topic, name=theirs.name, named_by=theirs.named_by)

    return replace(model, levels=[replace(level, topics=[*map(merged, level.topics)]) for level in model.levels])
