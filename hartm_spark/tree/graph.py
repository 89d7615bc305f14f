"""The topics and their edges by id, to be walked up and down."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from hartm_spark.model.hierarchy import Topic
from hartm_spark.tree.edges import Edge


@dataclass(frozen=True)
class TopicGraph:
    topics: dict[str, Topic]  # by id, from the top level down
    edges: list[Edge]  # in the order of `each_edge`

    @cached_property
    def parents(self) -> dict[str, list[Edge]]:
        """The edges above each topic, by falling p(parent|child), so the main parent's is first."""
        found: dict[str, list[Edge]] = {key: [] for key in self.topics}
        for edge in sorted(self.edges, key=lambda edge: -edge.parent_given_child):
            found[edge.child].append(edge)
        return found

    @cached_property
    def children(self) -> dict[str, list[Edge]]:
        """The edges below each topic, those of which it is the main parent first."""
        found: dict[str, list[Edge]] = {key: [] for key in self.topics}
        for edge in sorted(self.edges, key=lambda edge: not self.is_main(edge)):
            found[edge.parent].append(edge)
        return found

    @property
    def roots(self) -> list[Topic]:
        return [topic for topic in self.topics.values() if topic.role == "subject" and not self.parents[topic.id]]

    def is_main(self, edge: Edge) -> bool:
        return self.parents[edge.child][0] is edge

    def branch(self, top: str) -> Self:
        """One topic and all below it."""
        inside = {top}
        for edge in self.edges:
            if edge.parent in inside:
                inside.add(edge.child)
        topics = {key: topic for key, topic in self.topics.items() if key in inside}
        return replace(self, topics=topics, edges=[edge for edge in self.edges if edge.parent in inside])
