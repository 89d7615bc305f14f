"""What every view draws from: the graph of topics, with their hues, words and records."""

import colorsys
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, Self

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.text.grammar import stems_of
from hartm_spark.tree.edges import each_edge
from hartm_spark.tree.graph import TopicGraph

_HUES = (212, 28, 145, 348, 268, 48, 184, 312, 92, 8, 236, 165)


@dataclass(frozen=True)
class Graph(TopicGraph):
    modalities: list[str]  # the main one first
    version: str  # the model's
    left_out: str = ""  # a sentence about the levels that a depth has cut off
    homes: dict[str, str] = field(default_factory=dict)  # in a branch: the main parents that are outside it, by child

    @classmethod
    def of(cls, model: Hierarchy, branch: str | None = None, depth: int | None = None) -> Self:
        """The whole hierarchy, or one topic and all below it; with a `depth`, only so many levels of that."""
        topics = {topic.id: topic for topic in model.topics}
        modalities = [modality.name for modality in model.pipeline.modalities]
        whole = cls(topics, list(each_edge(model)), modalities, model.version)
        graph = whole if branch is None else whole.branch(subject(model, branch).id)
        mains = (whole.parents[edge.child][0] for edge in graph.edges)
        homes = {edge.child: edge.parent for edge in mains if edge.parent not in graph.topics}
        graph = replace(graph, homes=homes)
        return graph if depth is None else graph._down_to(lowest_level(model, branch, depth))

    def _down_to(self, lowest: int) -> Self:
        below = [topic.level for topic in self.topics.values() if topic.level > lowest and topic.role == "subject"]
        if not below:
            return self
        topics = {key: topic for key, topic in self.topics.items() if topic.level <= lowest}
        edges = [edge for edge in self.edges if edge.child in topics]
        left_out = f"Not shown: {level_range(lowest + 1, max(below))} ({len(below):,} topic{'s' * (len(below) > 1)})."
        return replace(self, topics=topics, edges=edges, left_out=left_out)

    @cached_property
    def hues(self) -> dict[str, int]:
        """Each root has a hue, in degrees, and passes it down the main edges. Background topics have none."""
        hues = {
            topic.id: (_HUES[at % len(_HUES)] + 7 * (at // len(_HUES))) % 360 for at, topic in enumerate(self.roots)
        }
        for key, above in self.parents.items():
            if above:
                hues[key] = hues[above[0].parent]
        return hues

    def more_words(self, topic: Topic, count: int) -> list[str]:
        """Top words that the name does not show."""
        return words_beyond(topic.name, topic.top[self.modalities[0]], count)

    def record(self, topic: Topic) -> dict[str, Any]:
        """The topic's row of topics.parquet."""
        return {
            "topic": topic.id, "level": topic.level, "role": topic.role, "name": topic.name, "share": topic.share,
            "top_words": topic.top[self.modalities[0]], "top_tokens": topic.top, "stability": topic.stability,
        }  # fmt: skip

    def as_json(self) -> dict[str, Any]:
        return {"topics": list(map(self.record, self.topics.values())), "edges": list(map(vars, self.edges))}


def subject(model: Hierarchy, topic_id: str) -> Topic:
    """The topic with this id, which must be in the tree."""
    topic = model.topic(topic_id)
    if topic.role != "subject":
        raise InputError(f"{topic.id} is a {topic.role} topic, which has no subtopics and no documents")
    return topic


def lowest_level(model: Hierarchy, branch: str | None, depth: int | None) -> int:
    """The last level within a depth. In a branch, its top topic's level is the first."""
    if depth is None:
        return len(model.levels)
    top = None if branch is None else subject(model, branch)
    above = top.level - 1 if top else 0
    most = len(model.levels) - above
    if not 1 <= depth <= most:
        whole = f"the branch of {top.id}" if top else "the model"
        cause = Message(Option("depth", depth), f" is out of range: {whole} has {most} level{'s' * (most > 1)}")
        raise InputError(cause, cure=f"give 1 to {most}" if most > 1 else "leave it out")
    return above + depth


def level_range(first: int, last: int) -> str:
    return f"level {first}" if first == last else f"levels {first} to {last}"


def colour(hue: int, lightness: float) -> str:
    return "#" + "".join(f"{round(255 * part):02x}" for part in colorsys.hls_to_rgb(hue / 360, lightness, 0.55))


def graphviz_literal(text: str) -> str:
    """Graphviz expands backslash escapes and HTML entities in labels."""
    return text.replace("\\", "\\\\").replace("&", "&amp;")


def words_beyond(label: str, words: list[str], count: int) -> list[str]:
    """The first words that a label does not show already, in any form."""
    shown = stems_of(label)
    return list(islice((word for word in words if not stems_of(word) <= shown), count))


def is_generated(topic: Topic) -> bool:
    """Whether a language model wrote the name. Such a name can mislead, so views show the topic's words beside it."""
    return topic.named_by == "llm"


def sizes(model: Hierarchy) -> str:
    counts = " > ".join(str(len(level.psi)) for level in model.levels)
    return "1 topic" if counts == "1" else f"{counts} topics"
