"""The weak topics of a model, the worst first, each with its reasons and the edits that cure them."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from hartm_spark.analysis.typical import Members
from hartm_spark.model.hierarchy import Hierarchy, LevelState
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
    cure: str
    command: str | None
    other: str | None = None  # the second topic that the reason or the cure names


def weak_topics(
    model: Hierarchy, graph: Graph, likeness: list[Likeness], members: dict[str, Members]
) -> list[dict[str, Any]]:
    """Ordered by each topic's worst weakness."""
    found = list(_of_edges(graph))
    for level, alike in zip(model.levels, likeness, strict=True):
        found += _of_words(level, alike)
        found += _of_size(level, alike, members)
        found += _of_stability(level, alike)
    if model.kind in ("lda", "pachinko"):
        cure = f"A model of kind {model.kind} cannot be edited, so train again with other numbers of topics."
        found = [replace(weakness, cure=cure, command=None) for weakness in found]
    by_topic: dict[str, list[dict[str, Any]]] = {}
    for weakness in sorted(found, key=lambda weakness: -weakness.severity):
        shown = {key: getattr(weakness, key) for key in ("kind", "reason", "cure", "command", "other")}
        by_topic.setdefault(weakness.topic, []).append(shown)
    return [{"topic": topic, "weaknesses": weaknesses} for topic, weaknesses in by_topic.items()]


def _of_words(level: LevelState, alike: Likeness) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        for nearest, distance in alike.nearest(column, 1):
            copy = level.topics[nearest]
            is_smaller = (topic.share, nearest) < (copy.share, column)
            if distance < _DUPLICATE and is_smaller:
                reason = f"Its words are nearly those of {copy.id} (distance {distance:.2f})."
                command = _edit("--merge", f"{copy.id},{topic.id}")
                severity = 7 - distance / _DUPLICATE
                yield Weakness(topic.id, "Near-duplicate", severity, reason, "Merge the two.", command, copy.id)
        distance = float(alike.to_collection[column])
        if len(level.subjects) > 2 and distance < _VAGUE:
            reason = f"Its words are close to those of the whole collection (distance {distance:.2f})."
            cure = "Hide it, and its documents go to their next best topics."
            yield Weakness(topic.id, "Vague", 6 - distance / _VAGUE, reason, cure, _edit("--hide", topic.id))


def _of_size(level: LevelState, alike: Likeness, members: dict[str, Members]) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        size = topic.share * len(level.subjects)
        if size > _OVERSIZED:
            reason = f"It holds {topic.share:.0%} of the text, {size:.0f} times its level's mean."
            command = _edit("--split", f"{topic.id}=3")
            yield Weakness(topic.id, "Oversized", 3 - _OVERSIZED / size, reason, "Split it.", command)
        for nearest, _ in alike.nearest(column, 1):
            neighbour = level.topics[nearest].id
            cure = f"Merge it into {neighbour}, whose words are nearest."
            command = _edit("--merge", f"{neighbour},{topic.id}")
            if members and not members[topic.id].count:
                reason = "No document's path goes through it."
                yield Weakness(topic.id, "No documents", 4, reason, cure, command, neighbour)
            elif size < _TINY:
                reason = f"It holds {topic.share:.2%} of the text, under a tenth of its level's mean."
                yield Weakness(topic.id, "Tiny", 4 - size / _TINY, reason, cure, command, neighbour)


def _of_stability(level: LevelState, alike: Likeness) -> Iterator[Weakness]:
    for column, topic in enumerate(level.subjects):
        if not stability.is_unstable(topic):
            continue
        for nearest, _ in alike.nearest(column, 1):
            neighbour = level.topics[nearest].id
            reason = f"Another training may well not find it (stability {topic.stability:.2f})."
            cure = f"Present it with care, or merge it into {neighbour}, whose words are nearest."
            command = _edit("--merge", f"{neighbour},{topic.id}")
            yield Weakness(topic.id, "Unstable", 5 - (topic.stability or 0), reason, cure, command, neighbour)


def _of_edges(graph: Graph) -> Iterator[Weakness]:
    for topic, above in graph.parents.items():
        if len(below := graph.children[topic]) == 1:
            child = below[0].child
            reason = f"{child} is its only subtopic, so going down tells little more."
            yield Weakness(topic, "One subtopic", 1, reason, f"Split {child}.", _edit("--split", f"{child}=2"), child)
        if not above:
            continue
        likeliest = above[0]
        weakest = above[-1]
        cure = f"Put it under {likeliest.parent} alone, or under a topic that suits it better."
        command = _edit("--move", f"{topic}={likeliest.parent}")
        if likeliest.parent_given_child < _CLEAR_PARENT:
            severity = 2 - likeliest.parent_given_child / _CLEAR_PARENT
            reason = "No parent accounts for half of it."
            yield Weakness(topic, "No clear parent", severity, reason, cure, command, likeliest.parent)
        elif weakest.parent_given_child < _WEAK_EDGE:
            severity = 1 - weakest.parent_given_child / _WEAK_EDGE
            reason = f"It also lies under {weakest.parent}, which accounts for under a tenth of it."
            yield Weakness(topic, "Weak edge", severity, reason, cure, command, weakest.parent)


def _edit(flag: str, value: str) -> str:
    """A command to paste into a shell. Only a split has to read the documents again."""
    inputs = ["INPUT"] if flag == "--split" else []
    return shlex.join(["hartm", "edit", "MODEL", *inputs, flag, value, "--out", "MODEL2"])
