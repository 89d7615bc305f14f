"""The weak topics of a model, the worst first, each with its reasons and the edits that cure them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from hartm_spark.analysis.typical import Members
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.training.editing.apply import is_editable
from hartm_spark.views import stability
from hartm_spark.views.graph import Graph
from hartm_spark.views.words import Likeness

# Shares, as multiples of the level's mean share.
_TINY = 0.1
_OVERSIZED = 4
# Hellinger distances between word distributions.
_DUPLICATE = 0.3
_VAGUE = 0.25
# p(parent|child).
_CLEAR_PARENT = 0.5
_WEAK_EDGE = 0.1


@dataclass(frozen=True)
class Weakness:
    topic: str
    kind: str
    severity: float  # a whole number for the kind, plus up to 1 for how bad this case is
    reason: str
    cure: dict[str, Any] | None  # an edit, as assets/draft.js takes it. The page words it, and links to its topics.
    advice: str = ""  # what the edit does not say itself
    other: str | None = None  # the second topic that the reason names


def weak_topics(
    model: Hierarchy, graph: Graph, likeness: list[Likeness], members: dict[str, Members]
) -> list[dict[str, Any]]:
    """Ordered by each topic's worst weakness."""
    found = list(_of_edges(graph))
    for level, alike in zip(model.levels, likeness, strict=True):
        found += _of_words(level, alike)
        found += _of_size(level, alike, members)
        found += _of_stability(level, alike)
    if not is_editable(model):
        advice = f"A model of kind {model.kind} cannot be edited, so train again with other numbers of topics."
        found = [replace(weakness, cure=None, advice=advice) for weakness in found]
    by_topic: dict[str, list[dict[str, Any]]] = {}
    for weakness in sorted(found, key=lambda weakness: -weakness.severity):
        shown = {key: getattr(weakness, key) for key in ("kind", "reason", "cure", "advice", "other")}
        by_topic.setdefault(weakness.topic, []).append(shown)
    return [{"topic": topic, "weaknesses": weaknesses} for topic, weaknesses in by_topic.items()]


def _of_words(level: LevelState, alike: Likeness) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        for nearest, distance in alike.nearest(column, 1):
            copy = level.topics[nearest]
            is_smaller = (topic.share, nearest) < (copy.share, column)
            if distance < _DUPLICATE and is_smaller:
                reason = f"Its words are nearly those of {copy.id} (distance {distance:.2f})."
                severity = 7 - distance / _DUPLICATE
                yield Weakness(topic.id, "Near-duplicate", severity, reason, _merge(topic.id, copy.id), other=copy.id)
        distance = float(alike.to_collection[column])
        if len(level.subjects) > 2 and distance < _VAGUE:
            reason = f"Its words are close to those of the whole collection (distance {distance:.2f})."
            cure = {"kind": "hide", "topic": topic.id, "below": []}
            yield Weakness(topic.id, "Vague", 6 - distance / _VAGUE, reason, cure)


def _of_size(level: LevelState, alike: Likeness, members: dict[str, Members]) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        size = topic.share * len(level.subjects)
        if size > _OVERSIZED:
            reason = f"It holds {topic.share:.0%} of the text, {size:.0f} times its level's mean."
            yield Weakness(topic.id, "Oversized", 3 - _OVERSIZED / size, reason, _split(topic.id, 3))
        for nearest, _ in alike.nearest(column, 1):
            cure = _merge(topic.id, level.topics[nearest].id)
            advice = "Merge it into the topic whose words are nearest."
            if members and not members[topic.id].count:
                reason = "No document's path goes through it."
                yield Weakness(topic.id, "No documents", 4, reason, cure, advice)
            elif size < _TINY:
                reason = f"It holds {topic.share:.2%} of the text, under a tenth of its level's mean."
                yield Weakness(topic.id, "Tiny", 4 - size / _TINY, reason, cure, advice)


def _of_stability(level: LevelState, alike: Likeness) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        if not stability.is_unstable(topic):
            continue
        for nearest, _ in alike.nearest(column, 1):
            reason = f"Another training may well not find it (stability {topic.stability:.2f})."
            cure = _merge(topic.id, level.topics[nearest].id)
            advice = "Present it with care, or merge it into the topic whose words are nearest."
            yield Weakness(topic.id, "Unstable", 5 - (topic.stability or 0), reason, cure, advice)


def _of_edges(graph: Graph) -> Iterator[Weakness]:
    for topic, above in graph.parents.items():
        if len(below := graph.children[topic]) == 1:
            child = below[0].child
            reason = f"{child} is its only subtopic, so going down tells little more."
            yield Weakness(topic, "One subtopic", 1, reason, _split(child, 2), other=child)
        if not above:
            continue
        likeliest = above[0]
        weakest = above[-1]
        cure = {"kind": "move", "topic": topic, "target": likeliest.parent}
        advice = "Put it under its main parent alone, or under a topic that suits it better."
        if likeliest.parent_given_child < _CLEAR_PARENT:
            severity = 2 - likeliest.parent_given_child / _CLEAR_PARENT
            reason = "No parent accounts for half of it."
            yield Weakness(topic, "No clear parent", severity, reason, cure, advice)
        elif weakest.parent_given_child < _WEAK_EDGE:
            severity = 1 - weakest.parent_given_child / _WEAK_EDGE
            reason = f"It also lies under {weakest.parent}, which accounts for under a tenth of it."
            yield Weakness(topic, "Weak edge", severity, reason, cure, advice, weakest.parent)


def _merge(topic: str, into: str) -> dict[str, Any]:
    return {"kind": "merge", "topic": topic, "target": into}


def _split(topic: str, parts: int) -> dict[str, Any]:
    return {"kind": "split", "topic": topic, "parts": parts}
