"""The data that is embedded in the page. assets/model.js reads it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hartm_spark.analysis.comparison import compare, groupings
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.analysis.scores import structure_scores
from hartm_spark.analysis.typical import Members, members
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState, cut_edges
from hartm_spark.views.graph import Graph, is_generated
from hartm_spark.views.page.catalogue import Extent, catalogue, extent, typical_document
from hartm_spark.views.page.quality import weak_topics
from hartm_spark.views.page.word_index import word_index
from hartm_spark.views.words import Likeness, rounded, word_lists

TYPICAL = 8
_LEAST_TYPICAL = 3
_ALL_TYPICAL = 7000  # A large model lists fewer documents for each topic.
# The weakest edges that the page's slider can bring in.
_LEAST_PSI = 0.001
_MOST_PARENTS = 6
_MOST_TAG_SHARES = 30_000  # topics x tags, in one embedded comparison


def contents(
    model: Hierarchy,
    table: DocumentTable | None,
    title: str | None = None,
    name: str | None = None,
    served: bool = False,
) -> dict[str, Any]:
    """A served page asks the server for documents and for comparisons by tag, so it holds neither."""
    graph = Graph.of(model)
    count = int(np.clip(_ALL_TYPICAL // len(graph.topics), _LEAST_TYPICAL, TYPICAL))
    found = members(model, table, count) if table else {}
    size = extent(table) if table else Extent()
    likeness = [Likeness.of(level, model.pipeline) for level in model.levels]
    topics = [
        topic
        for level, alike in zip(model.levels, likeness, strict=True)
        for topic in _topics(model, level, graph, alike, found)
    ]
    places = {topic["id"]: place for place, topic in enumerate(topics)}
    return {
        "served": served,
        "title": title or model.record.settings.get("report_title") or name,
        "documents": size.documents if table else model.record.read.documents,
        "labelled": size.labelled if table else None,
        "dates": [day.isoformat() for day in size.dates],
        "levels": list(_levels(model)),
        "topics": topics,
        "hidden": [(topic.id, topic.name) for topic in graph.topics.values() if topic.role == "hidden"],
        "edges": list(_edges(model)),
        "leastPsi": _LEAST_PSI,
        "index": word_index(model, places),
        "catalogue": catalogue(table, size.documents, places) if table and not served else None,
        "comparisons": list(_comparisons(model, table, by_tags=not served)) if table else [],
        "warnings": model.record.warnings,
        "weakTopics": weak_topics(model, graph, likeness, found),
    }


def _topics(
    model: Hierarchy, level: LevelState, graph: Graph, alike: Likeness, found: dict[str, Members]
) -> Iterator[dict[str, Any]]:
    for column, (topic, words) in enumerate(zip(level.topics, word_lists(level, model.pipeline), strict=True)):
        if topic.role == "hidden":
            continue
        own = found.get(topic.id)
        related = alike.nearest(column) if topic.role == "subject" else []
        yield {
            "id": topic.id,
            "level": topic.level,
            "name": topic.name,
            "generated": is_generated(topic),
            "share": topic.share,
            "hue": graph.hues.get(topic.id),
            "background": topic.role != "subject",
            **words,
            "related": [(level.topics[other].id, rounded(distance)) for other, distance in related],
            "count": own.count if own else None,
            "documents": [typical_document(row) for row in own.typical] if own else [],
        }


def _levels(model: Hierarchy) -> Iterator[dict[str, Any]]:
    for level, scores in zip(model.levels, structure_scores(model), strict=True):
        history = [_numbers(one_pass) for one_pass in level.history]
        yield {"threshold": level.edge_threshold, "scores": _numbers(scores), "history": history}


def _edges(model: Hierarchy) -> Iterator[tuple[str, str, float, float, bool]]:
    """Parent, child, p(child|parent), the share of the text that lies in both, and whether no threshold cuts it."""
    for above, level in zip(model.levels, model.levels[1:], strict=False):
        fixed = cut_edges(level.psi, np.inf)
        overlaps = _overlaps(above, level)
        ranks = (-overlaps).argsort(1, kind="stable").argsort(1)
        within_reach = (level.psi >= _LEAST_PSI) & (ranks < _MOST_PARENTS)
        for child, parent in np.argwhere(level.edges | fixed | within_reach):
            at = child, parent
            yield above.topics[parent].id, level.topics[child].id, float(level.psi[at]), overlaps[at], bool(fixed[at])


def _overlaps(above: LevelState, level: LevelState) -> np.ndarray:
    """Children x parents: the share of the whole text that lies in both.

    A child is divided by p(parent|child), and scaled down where the parts would overfill a parent.

    In a level that agrees with the one above, the edges hold the whole of every topic and p(parent|child) is zero off
    them. A weaker tie then gets p(child|parent) p(parent), and the page makes room for it when the slider brings it in.
    """
    parts = level.parents.astype(np.float64) * np.array([[topic.share] for topic in level.subjects])
    room = np.array([topic.share for topic in above.subjects])
    parts *= np.minimum(1, room / np.maximum(parts.sum(0), 1e-30))
    return np.where(level.edges, parts, level.psi * room) if level.agrees else parts


def _comparisons(model: Hierarchy, table: DocumentTable, by_tags: bool) -> Iterator[dict[str, Any]]:
    """By date and by tags. Kept columns may be confidential, and never enter the file."""
    tags = [modality.name for modality in model.pipeline.modalities[1:]] if by_tags else []
    for by in groupings(model, table):
        if by != "date" and by not in tags:
            continue
        try:
            comparison = compare(model, table, by).as_json()
        except InputError:  # There is nothing to compare, as when all documents have one date.
            continue
        shares = len(comparison["topics"]) * len(comparison["groups"])
        if by == "date" or (comparison["kind"] == "tag" and shares <= _MOST_TAG_SHARES):
            yield _shortened(comparison)


def _shortened(value: Any) -> Any:
    """The same JSON value with three significant digits."""
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return rounded(value) if isinstance(value, float) else value


def _numbers(record: dict[str, Any]) -> dict[str, float]:
    return {key: float(value) for key, value in record.items() if isinstance(value, float | int) and np.isfinite(value)}
