"""What every view draws from: the graph of topics, with their hues, words and records."""

from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, Self

from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.text.grammar import stems_of
from hartm_spark.tree.edges import each_edge
from hartm_spark.tree.graph import TopicGraph

_HUES = (212, 28, 145, 348, 268, 48, 184, 312, 92, 8, 236, 165)


@dataclass(frozen=True)
class Graph(TopicGraph):
    modalities: list[str]  # the main one first
    version: str  # the model's

    @classmethod
    def of(cls, model: Hierarchy, branch: str | None = None) -> Self:
        """The whole hierarchy, or one topic and all below it."""
        topics = {topic.id: topic for topic in model.topics}
        modalities = [modality.name for modality in model.pipeline.modalities]
        whole = cls(topics, list(each_edge(model)), modalities, model.version)
        return whole if branch is None else whole.branch(subject(model, branch).id)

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
