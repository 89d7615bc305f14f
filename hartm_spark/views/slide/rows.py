"""What a slide could say of a tree, from all of it down to a few top topics."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hartm_spark.model.hierarchy import Topic
from hartm_spark.views.graph import Graph, level_range
from hartm_spark.views.stability import is_unstable
from hartm_spark.views.tree import printable

MOST_ROWS = 140  # No slide holds more, so no longer outline is tried.
_FEWEST_SUBTOPICS = 2  # A level with room for fewer under each topic is left out.
_LONGEST_NAME = 200  # characters
_MOST_SHARED_IDS = 6
_JOINERS = "\u200c\u200d"  # Persian and emoji need these, though they are not printable.


@dataclass(frozen=True)
class Row:
    """A line of the outline. A `shared` one points to topics that stand in full under a likelier parent."""

    kind: Literal["topic", "shared", "more", "continued"]
    indent: int
    hue: int
    text: str
    id: str = ""
    lead: str = ""  # what stands before the text, such as a share
    unstable: bool = False
    bold: bool = False
    dashed: bool = False  # whether it has a likelier parent than the one that it stands under


class Outline(NamedTuple):
    rows: list[Row]  # each topic, and then all below it
    left_out: str  # a sentence, or nothing


def outlines(graph: Graph) -> Iterator[Outline]:
    """The fullest first. The lowest level loses its smallest topics, then goes, and so on up."""
    levels = sorted({graph.topics[key].level for key in graph.hues})
    for lowest in reversed(levels):
        if sum(graph.topics[key].level < lowest for key in graph.hues) > MOST_ROWS:
            continue
        fewest = _FEWEST_SUBTOPICS if lowest > levels[0] else 1
        families = [
            _own_children(graph, graph.topics[key]) for key in graph.hues if graph.topics[key].level == lowest - 1
        ]
        widest = min(max(map(len, families), default=len(graph.roots)), MOST_ROWS)
        for most in range(widest, min(fewest, widest) - 1, -1):
            for names_shared in (True, False):
                rows = list(_Cut(graph, lowest, most, names_shared).rows(graph.roots, 0))
                if len(rows) <= MOST_ROWS:
                    yield Outline(rows, _left_out(graph, rows, lowest, levels[-1]))


@dataclass(frozen=True)
class _Cut:
    graph: Graph
    lowest: int  # level
    most: int  # topics of that level under one parent
    names_shared: bool  # or else a parent's shared subtopics have one row, of ids

    def rows(self, siblings: list[Topic], indent: int) -> Iterator[Row]:
        by_size = sorted(siblings, key=lambda topic: -topic.share)
        shown = by_size[: self.most] if siblings and siblings[0].level == self.lowest else by_size
        for topic in sorted(shown, key=lambda topic: topic.id in self.graph.homes):
            yield self._topic_row(topic, indent)
            if topic.level < self.lowest:
                yield from self.rows(_own_children(self.graph, topic), indent + 1)
                yield from self._shared_rows(topic, indent + 1)
        if rest := by_size[len(shown) :]:
            text = f"{len(rest):,} smaller topic" + "s" * (len(rest) > 1)
            yield Row(
                "more", indent, self.graph.hues[rest[0].id], text, lead=_percentage(sum(topic.share for topic in rest))
            )

    def _topic_row(self, topic: Topic, indent: int) -> Row:
        home = self.graph.homes.get(topic.id)
        text = f"{_name(topic)} (also under {home})" if home else _name(topic)
        return Row(
            "topic", indent, self.graph.hues[topic.id], text, topic.id, _percentage(topic.share), is_unstable(topic),
            bold=indent == 0 or topic.level < self.lowest, dashed=bool(home),
        )  # fmt: skip

    def _shared_rows(self, parent: Topic, indent: int) -> Iterator[Row]:
        graph, hue = self.graph, self.graph.hues[parent.id]
        shared = [graph.topics[edge.child] for edge in graph.children[parent.id] if not graph.is_main(edge)]
        if self.names_shared:
            yield from (Row("shared", indent, hue, _name(topic), topic.id, "also", dashed=True) for topic in shared)
        elif shared:
            ids = ", ".join(topic.id for topic in shared[:_MOST_SHARED_IDS])
            more = len(shared) - _MOST_SHARED_IDS
            yield Row("shared", indent, hue, ids + f" and {more:,} more" * (more > 0), lead="also", dashed=True)


def _own_children(graph: Graph, topic: Topic) -> list[Topic]:
    return [graph.topics[edge.child] for edge in graph.children[topic.id] if graph.is_main(edge)]


def _percentage(share: float) -> str:
    return "<0.1%" if 0 < share < 0.0005 else f"{share:.1%}"


def _name(topic: Topic) -> str:
    name = re.sub(f"[^{_JOINERS}]+", lambda part: printable(part[0]), " ".join(topic.name.split()))
    return name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…"


def _left_out(graph: Graph, rows: list[Row], lowest: int, last: int) -> str:
    missing = graph.hues.keys() - {row.id for row in rows if row.kind == "topic"}
    below = sum(graph.topics[key].level > lowest for key in missing)
    parts = [f"{len(missing) - below:,} of the topics of level {lowest}"] if len(missing) > below else []
    parts += [f"{level_range(lowest + 1, last)} ({below:,} topics)"] if below else []
    return f"No room for {' and '.join(parts)}." if parts else ""
