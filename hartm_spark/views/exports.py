"""The hierarchy in other programs' formats."""

import csv
import io
import json
import textwrap
from collections.abc import Callable, Iterable
from dataclasses import astuple, fields
from typing import Any

import pyarrow as pa

from hartm_spark.em.matrices import part
from hartm_spark.em.topic_words import each_column
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.edges import Edge
from hartm_spark.views.graph import Graph, colour, graphviz_literal
from hartm_spark.views.spreadsheets import Sheet, as_text
from hartm_spark.views.stability import is_unstable
from hartm_spark.views.tree import printable

_LABEL_WIDTH = 48
_ABOUT_THE_NAME = ("named_by", "exported_name", "model")  # `rename --file` reads the last two.


def as_json(graph: Graph) -> bytes:
    return json.dumps(graph.as_json(), ensure_ascii=False, indent=1).encode() + b"\n"


def as_dot(graph: Graph) -> bytes:
    return _drawing(graph).to_string().encode()


def as_graph_svg(graph: Graph) -> bytes:
    return _drawing(graph).draw(format="svg", prog="dot")


def as_graphml(graph: Graph) -> bytes:
    import networkx

    found = networkx.DiGraph()
    for topic in graph.topics.values():
        tops = {printable(key): printable(value) for key, value in _top_tokens(graph, topic.top).items()}
        name = printable(topic.name)
        found.add_node(topic.id, label=f"{topic.id} {name}", name=name, level=topic.level, role=topic.role)
        found.nodes[topic.id].update(share=topic.share, **tops)
        found.nodes[topic.id].update({} if topic.stability is None else {"stability": topic.stability})
    for edge in graph.edges:
        strengths = {"child_given_parent": edge.child_given_parent, "parent_given_child": edge.parent_given_child}
        found.add_edge(edge.parent, edge.child, **strengths)
    file = io.BytesIO()
    networkx.write_graphml(found, file, named_key_ids=False)
    return file.getvalue()


def topics_csv(graph: Graph) -> bytes:
    return _csv(_topic_rows(graph))


def differs_in_names_alone(sheet: bytes, encoding: str, graph: Graph) -> bool:
    """Whether a file is `topics_csv` with other names. A spreadsheet rounds the shares, so those may differ too."""

    def cells(text: str) -> set[tuple[tuple[str, str], ...]]:
        skipped = ("name", "share", "stability", *_ABOUT_THE_NAME)
        rows = csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline=""))
        return {tuple((key, str(cell)) for key, cell in row.items() if key not in skipped) for row in rows}

    try:
        return cells(sheet.decode(encoding)) <= cells(topics_csv(graph).decode())
    except (UnicodeError, csv.Error):  # A workbook.
        return False


def edges_csv(graph: Graph) -> bytes:
    return _csv(_edge_rows(graph))


def graph_sheets(graph: Graph) -> list[Sheet]:
    """The two CSV exports, as sheets of a workbook."""
    sheets = []
    for name, (header, *rows) in {"topics": _topic_rows(graph), "edges": _edge_rows(graph)}.items():
        batches = [pa.table([list(cells) for cells in zip(*rows, strict=True)], header)] if rows else []
        sheets.append(Sheet(name, header, batches))
    return sheets


def for_pyldavis(model: Hierarchy, number: int) -> bytes:
    """The arguments of `pyLDAvis.prepare`. It uses Θ only for the topics' sizes, so the collection is one document."""
    if not 1 <= number <= len(model.levels):
        raise InputError(f"no level {number}; the model has levels 1 to {len(model.levels)}")
    level = model.levels[number - 1]
    pipeline = model.pipeline
    counts = pipeline.vocabulary["count"].to_numpy()[pipeline.main.rows]
    arguments = {
        "doc_topic_dists": [[topic.share for topic in level.subjects]],
        "doc_lengths": [float(counts.sum())],
        "vocab": pipeline.tokens(pipeline.main).to_pylist(),
        "term_frequency": counts.tolist(),
        "sort_topics": False,
    }
    # Φ is written one topic at a time, with six digits, since it may hold a hundred million numbers.
    columns = each_column(part(level.inference.phi, pipeline.main.rows, slice(len(level.psi))))
    rows = ",\n".join("[" + ",".join(map("{:.6g}".format, column.tolist())) + "]" for column in columns)
    return f'{json.dumps(arguments)[:-1]}, "topic_term_dists": [\n{rows}]}}\n'.encode()


GRAPH_FORMATS: dict[str, Callable[[Graph], bytes]] = {
    "graph-svg": as_graph_svg, "dot": as_dot, "graphml": as_graphml, "json": as_json, "topics-csv": topics_csv,
    "edges-csv": edges_csv,
}  # fmt: skip


def _topic_rows(graph: Graph) -> list[list[Any]]:
    """The header, then a row for each topic."""
    header = ["topic", "level", "role", "name", "share", "parents", *_top_columns(graph), *_ABOUT_THE_NAME, "stability"]
    rows: list[list[Any]] = [header]
    for topic in graph.topics.values():
        parents = " ".join(edge.parent for edge in graph.parents[topic.id])
        tops = _top_tokens(graph, topic.top).values()
        about = [topic.named_by, topic.name, graph.version, topic.stability]
        rows.append([topic.id, topic.level, topic.role, topic.name, topic.share, parents, *tops, *about])
    return rows


def _edge_rows(graph: Graph) -> list[list[Any]]:
    """The header, then a row for each edge."""
    header = [*(field.name for field in fields(Edge)), "parent_name", "child_name"]
    rows = ([*astuple(edge), graph.topics[edge.parent].name, graph.topics[edge.child].name] for edge in graph.edges)
    return [header, *rows]


def _top_columns(graph: Graph) -> list[str]:
    return ["top_words", *(f"top_tokens_{name}" for name in graph.modalities[1:])]


def _top_tokens(graph: Graph, top: dict[str, list[str]]) -> dict[str, str]:
    return dict(zip(_top_columns(graph), (", ".join(top[name]) for name in graph.modalities), strict=True))


def _csv(rows: Iterable[list[Any]]) -> bytes:
    """With the byte order mark that Excel needs to read UTF-8, and an apostrophe before whatever it would compute."""
    text = io.StringIO()
    csv.writer(text).writerows([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _drawing(graph: Graph) -> Any:
    """Levels run from left to right. An edge is as thick as p(parent|child), and solid from the likeliest parent."""
    import pygraphviz

    drawing = pygraphviz.AGraph(name="topics", directed=True, rankdir="LR", ranksep=1.1, nodesep=0.12, pad=0.2)
    drawing.node_attr.update(shape="box", style="rounded,filled", fontname="Helvetica", fontsize=11, margin="0.16,0.07")
    drawing.edge_attr.update(arrowhead="none", tailport="e", headport="w")
    for topic in reversed(graph.topics.values()):  # Graphviz stacks the branches from the bottom up.
        if (hue := graph.hues.get(topic.id)) is None:
            continue
        lines = [*textwrap.wrap(printable(topic.name), _LABEL_WIDTH), f"{topic.id} · {topic.share:.1%}"]
        lines[-1] += " · unstable" * is_unstable(topic)
        lines[-1] += "".join(
            f" · {printable(token)}" for name in graph.modalities[1:2] for token in topic.top[name][:1]
        )
        tops = "\n".join(printable(f"{name}: {', '.join(topic.top[name][:10])}") for name in graph.modalities)
        tooltip = graphviz_literal(tops.replace("\\", "\\\\"))  # Its backslashes are read twice.
        drawing.add_node(
            topic.id, label="".join(f"{graphviz_literal(line)}\\l" for line in lines), tooltip=tooltip, width=3.6,
            color=colour(hue, 0.55), fillcolor=colour(hue, 0.93 if graph.parents[topic.id] else 0.84),
        )  # fmt: skip
    for edge in graph.edges:
        main = graph.is_main(edge)
        drawing.add_edge(
            edge.parent, edge.child, color=colour(graph.hues[edge.parent], 0.55), weight=20 if main else 1,
            penwidth=f"{0.6 + 2 * edge.parent_given_child:.2f}", style="solid" if main else "dashed",
            tooltip=f"p(child|parent) = {edge.child_given_parent:.3f}, p(parent|child) = {edge.parent_given_child:.3f}",
        )  # fmt: skip
    return drawing
