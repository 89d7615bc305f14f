"""report.html: the hierarchy browser, as one file that needs no network. The page itself is in assets/."""

import base64
import hashlib
import json
from collections.abc import Iterator
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.analysis.scores import structure_scores
from hartm_spark.analysis.timeline import timeline
from hartm_spark.analysis.typical import members
from hartm_spark.model.hierarchy import Hierarchy, cut_edges
from hartm_spark.views.graph import Graph
from hartm_spark.views.quality import findings
from hartm_spark.views.words import Likeness, rounded, word_lists

REPORT = "report.html"
TYPICAL = 8
_ALL_TYPICAL, _LEAST_TYPICAL = 7000, 3  # A large model lists fewer documents for each topic.
_RELATED, _TOPICS_PER_LEVEL, _TITLE = 5, 3, 200
_LEAST_PSI, _MOST_PARENTS = 0.001, 6  # of the edges that a lower threshold can bring in
_SCRIPTS = ("model.js", "elements.js", "charts.js", "topic.js", "pages.js", "outline.js", "app.js")


def report(model: Hierarchy, table: DocumentTable | None) -> bytes:
    from plotly.offline import get_plotlyjs

    assets = files("hartm_spark.views") / "assets"
    style, page, *parts = ((assets / name).read_text("utf-8") for name in ("report.css", "page.html", *_SCRIPTS))
    script, library = '(() => {\n"use strict";\n' + "\n".join(parts) + "})();", get_plotlyjs()
    # With no "<" in it, nothing in the data can end its element or open a comment.
    data = json.dumps(contents(model, table), ensure_ascii=False, separators=(",", ":"), allow_nan=False)
    allowed = " ".join(map(_digest, (script, library)))
    filled = {"style": style, "script": script, "library": library, "data": data.replace("<", "\\u003c")}
    return Template(page).substitute(filled, allowed=allowed).encode(errors="replace")


def contents(model: Hierarchy, table: DocumentTable | None) -> dict[str, Any]:
    """All that the page knows. Its size depends on the topics, and not on the documents."""
    graph = Graph.of(model)
    count = int(np.clip(_ALL_TYPICAL // len(graph.topics), _LEAST_TYPICAL, TYPICAL))
    found, dates = (members(model, table, count), timeline(model, table)) if table else ({}, None)
    likeness = [Likeness.of(level, model.pipeline) for level in model.levels]
    topics = []
    for level, alike in zip(model.levels, likeness, strict=True):
        for column, (topic, words) in enumerate(zip(level.topics, word_lists(level, model.pipeline), strict=True)):
            own = found.get(topic.id)
            related = alike.nearest(column, _RELATED) if topic.role == "subject" else []
            topics.append(
                {
                    "id": topic.id, "level": topic.level, "name": topic.name, "share": topic.share,
                    "hue": graph.hues.get(topic.id), "background": topic.role != "subject", **words,
                    "related": [(level.topics[other].id, rounded(distance)) for other, distance in related],
                    "count": own.count if own else None, "documents": list(map(_document, own.typical)) if own else [],
                    "trend": list(map(rounded, dates.shares.get(topic.id, ()))) if dates else [],
                }
            )  # fmt: skip
    levels = [
        {"threshold": level.edge_threshold, "scores": _numbers(scores), "history": list(map(_numbers, level.history))}
        for level, scores in zip(model.levels, structure_scores(model), strict=True)
    ]
    return {
        "documents": model.notes.get("read", {}).get("documents"),
        "labelled": sum(found[topic.id].count for topic in graph.roots) if found else None,
        "levels": levels,
        "topics": topics,
        "edges": list(_edges(model)),
        "leastPsi": _LEAST_PSI,
        "periods": {"unit": dates.unit, "starts": dates.starts, "documents": dates.documents} if dates else None,
        "warnings": model.notes.get("warnings", []),
        "findings": findings(model, graph, likeness, found),
    }


def _edges(model: Hierarchy) -> Iterator[tuple[str, str, float, float, bool]]:
    """Parent, child, p(child|parent), p(parent|child), and whether the edge stays at any threshold."""
    for above, level in zip(model.levels, model.levels[1:], strict=False):
        fixed, ranks = cut_edges(level.psi, np.inf), (-level.parents).argsort(1, kind="stable").argsort(1)
        for child, parent in np.argwhere(level.edges | fixed | ((level.psi >= _LEAST_PSI) & (ranks < _MOST_PARENTS))):
            strengths = float(level.psi[child, parent]), float(level.parents[child, parent])
            yield above.topics[parent].id, level.topics[child].id, *strengths, bool(fixed[child, parent])


def _document(row: dict[str, Any]) -> dict[str, Any]:
    likeliest = []
    for level, on_path in enumerate(row["path"], 1):
        entries = enumerate(entry for entry in row["topics"] if entry["level"] == level)
        likeliest += [entry for rank, entry in entries if rank < _TOPICS_PER_LEVEL or entry["topic"] == on_path]
    title = row.get("title") or ""
    shown = {
        "id": row["id"], "title": title if len(title) <= _TITLE else f"{title[:_TITLE]}…", "date": row.get("date"),
        "snippet": row.get("snippet"), "probability": rounded(row["probability"]), "path": row["path"],
        "topics": [(entry["topic"], round(entry["probability"], 3)) for entry in likeliest],
    }  # fmt: skip
    return {key: value for key, value in shown.items() if value not in (None, "")}


def _numbers(record: dict[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in record.items() if isinstance(value, float | int) and np.isfinite(value)}


def _digest(script: str) -> str:
    """How the page's content security policy names a script that may run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"
