"""Weak topics and edges, for the report's quality view."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hartm_spark.analysis.typical import Members
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.graph import Graph
from hartm_spark.views.words import Likeness

_TINY = 0.1  # of the level's mean share
_TWINS, _VAGUE = 0.3, 0.25  # Hellinger distances
_LOOSE, _FAINT = 0.5, 0.1  # p(parent|child)

_KINDS = {
    "tiny": ("Tiny topics", "Each has under a tenth of its level's mean share. Fewer topics would do."),
    "twins": ("Near-duplicates", "Their words are nearly the same. Ask for fewer topics, or set decorrelation."),
    "vague": ("Vague topics", "Their words are close to the whole collection's. Try stop_words or background_topics."),
    "unused": ("Topics without documents", "No document's path goes through them."),
    "loose": ("Topics without a clear parent", "No parent accounts for half of them. Try a larger parent_weight."),
    "faint": ("Weak edges", "The parent accounts for under a tenth of the child. Try a larger hierarchy_sparsing."),
    "single": ("Topics with one subtopic", "Going down tells little more. Ask for more topics on the level below."),
}

Finding = tuple[str, list[str], str]  # the kind, the topics, and the figure behind it


def findings(
    model: Hierarchy, graph: Graph, likeness: list[Likeness], members: dict[str, Members]
) -> list[dict[str, Any]]:
    """The kinds of weakness that the model has, each with its cases."""
    cases: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _KINDS}
    for kind, topics, figure in (*_topics(model, likeness, members), *_edges(graph)):
        cases[kind].append({"topics": topics, "figure": figure})
    return [
        {"title": title, "advice": advice, "cases": cases[kind]}
        for kind, (title, advice) in _KINDS.items()
        if cases[kind]
    ]


def _topics(model: Hierarchy, likeness: list[Likeness], members: dict[str, Members]) -> Iterator[Finding]:
    for level, alike in zip(model.levels, likeness, strict=True):
        for column, topic in enumerate(level.subjects):
            if topic.share * len(level.subjects) < _TINY:
                yield "tiny", [topic.id], f"{topic.share:.2%} of the text"
            if column and (distance := alike.between[column, :column].min()) < _TWINS:
                twin = level.topics[int(np.argmin(alike.between[column, :column]))]
                yield "twins", [twin.id, topic.id], f"distance {distance:.2f}"
            if len(level.subjects) > 2 and alike.to_collection[column] < _VAGUE:
                yield "vague", [topic.id], f"distance {alike.to_collection[column]:.2f}"
            if members and not members[topic.id].count:
                yield "unused", [topic.id], ""


def _edges(graph: Graph) -> Iterator[Finding]:
    for topic_id, above in graph.parents.items():
        if above and above[0].parent_given_child < _LOOSE:
            yield "loose", [topic_id], f"at most {above[0].parent_given_child:.0%} from one parent"
        for edge in above:
            if edge.parent_given_child < _FAINT:
                yield "faint", [edge.parent, edge.child], f"{edge.parent_given_child:.1%}"
        if len(below := graph.children[topic_id]) == 1:
            yield "single", [topic_id, below[0].child], ""
