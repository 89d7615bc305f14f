"""One topic, one document or a list of documents: as records for scripts, and those records in the terminal."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.text import Text

from hartm_spark.analysis.documents.fields import TAGS, WHOLE_TEXT
from hartm_spark.analysis.documents.fit import UNCLEAR_BELOW
from hartm_spark.analysis.queries import UNCLEAR
from hartm_spark.analysis.typical import Members
from hartm_spark.model.hierarchy import Topic
from hartm_spark.tree.edges import Edge
from hartm_spark.views import stability
from hartm_spark.views.graph import Graph
from hartm_spark.views.tree import heading, printable

_TOKENS = 12
_TOPICS_PER_LEVEL = 4
_LAID_OUT = {"id", "status", "path", "topics", "title", "date", "snippet", TAGS, WHOLE_TEXT}


def topic_record(graph: Graph, topic: Topic, members: Members | None) -> dict[str, Any]:
    def linked(other: str, edge: Edge) -> dict[str, Any]:
        strengths = {"child_given_parent": edge.child_given_parent, "parent_given_child": edge.parent_given_child}
        return {"topic": other, "name": graph.topics[other].name, **strengths}

    return graph.record(topic) | {
        "parents": [linked(edge.parent, edge) for edge in graph.parents[topic.id]],
        "children": [linked(edge.child, edge) for edge in graph.children[topic.id]],
        "document_count": members.count if members else None,
        "documents": [document_record(graph, row) for row in members.typical] if members else [],
    }


def document_record(graph: Graph, row: dict[str, Any]) -> dict[str, Any]:
    """A row of the documents table, with the topics' names."""
    return row | {"topics": [entry | {"name": graph.topics[entry["topic"]].name} for entry in row["topics"]]}


def topic_lines(graph: Graph, record: dict[str, Any]) -> Iterator[RenderableType]:
    count = "" if record["document_count"] is None else f", {record['document_count']:,} documents"
    yield heading(graph.topics[record["topic"]]).append(f" ({record['share']:.1%} of the text{count})", "dim")
    if sentence := stability.sentence(graph.topics[record["topic"]]):
        yield _indented(Text(sentence))
    for name, tokens in record["top_tokens"].items():
        yield _indented(_labelled(name, ", ".join(tokens[:_TOKENS])))
    for key, strength in (("parents", "parent_given_child"), ("children", "child_given_parent")):
        if record[key]:
            yield Text(f"\n{key.capitalize()}", "bold")
            yield from (_indented(_weighted(graph, one["topic"], one[strength])) for one in record[key])
    if record["documents"]:
        yield Text("\nTypical documents", "bold")
    for document in record["documents"]:
        yield from _listed(f"{document['probability']:4.0%}", document)


def document_lines(graph: Graph, record: dict[str, Any]) -> Iterator[RenderableType]:
    yield _title(record)
    for line in (record.get(WHOLE_TEXT) or record.get("snippet") or "").splitlines():
        yield _indented(Text(printable(line.expandtabs())))
    for modality, tags in groupby(record.get(TAGS) or (), lambda tag: tag["modality"]):
        yield _indented(_labelled(modality, ", ".join(tag["token"] for tag in tags)))
    for name, value in record.items():
        if name not in _LAID_OUT and value is not None:
            yield _indented(_labelled(name, f"{value:.3f}" if isinstance(value, float) else str(value)))
    if not record["path"]:
        yield Text(f"\nIt has no topics: {printable(record['status'])}")
        return
    if record["status"] == UNCLEAR:
        why = "its own topic is hidden" if (record.get("fit") or 0) >= UNCLEAR_BELOW else "no topic of the tree fits it"
        yield Text(f"\nIt is unclear: {why}. It is in no topic's count, and these are only the nearest.", "yellow")
    yield Text("\nPath", "bold")
    probability = {entry["topic"]: entry["probability"] for entry in record["topics"]}
    yield from (_indented(_weighted(graph, topic_id, probability[topic_id])) for topic_id in record["path"])
    others = [entry for entry in record["topics"] if entry["topic"] not in record["path"]]
    if others:
        yield Text("\nOther topics", "bold")
    for level in range(1, len(record["path"]) + 1):
        for entry in [entry for entry in others if entry["level"] == level][:_TOPICS_PER_LEVEL]:
            yield _indented(_weighted(graph, entry["topic"], entry["probability"]))


def neighbour_lines(graph: Graph | None, records: list[dict[str, Any]]) -> Iterator[RenderableType]:
    for record in records:
        mark = " (unclear)" if record["status"] == UNCLEAR else ""
        topic = [heading(graph.topics[record["path"][-1]]).append(mark, "dim")] if graph else []
        yield from _listed(f"{record['distance']:.3f}", record, *topic)


def _listed(figure: str, document: dict[str, Any], *more: Text) -> Iterator[RenderableType]:
    yield _indented(Text.assemble((figure, "dim"), " ", _title(document)))
    snippet = [Text(printable(document["snippet"]))] if document.get("snippet") else []
    yield from (_indented(line, len(figure) + 3) for line in (*more, *snippet))


def _title(document: dict[str, Any]) -> Text:
    parts = ((document.get(key), style) for key, style in (("id", "magenta"), ("title", "bold"), ("date", "dim")))
    return Text("  ").join(Text(printable(text), style) for text, style in parts if text)


def _weighted(graph: Graph, topic_id: str, probability: float) -> Text:
    return Text.assemble((f"{probability:4.0%} ", "dim"), heading(graph.topics[topic_id]))


def _labelled(label: str, text: str) -> Text:
    return Text.assemble((f"{printable(label)}: ", "green"), printable(text))


def _indented(line: Text, by: int = 2) -> Padding:
    return Padding.indent(line, by)
