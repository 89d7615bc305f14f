"""The data that is embedded in the page. assets/model.js reads it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from hartm_spark.analysis.comparison import compare, groupings
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.analysis.scores import structure_scores
from hartm_spark.analysis.typical import Members, members
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.thresholds import Ties
from hartm_spark.views import search, stability
from hartm_spark.views.graph import Graph, is_generated, words_beyond
from hartm_spark.views.page.catalogue import Extent, catalogue, extent, typical_document
from hartm_spark.views.page.editing import editing
from hartm_spark.views.page.history import pasts, updates
from hartm_spark.views.page.map import regions, typical_dots
from hartm_spark.views.page.quality import weak_topics
from hartm_spark.views.page.word_index import word_index
from hartm_spark.views.words import Likeness, rounded, word_lists

TYPICAL = 8
_LEAST_TYPICAL = 3
_ALL_TYPICAL = 7000  # A large model lists fewer documents for each topic.
_DECIMALS = 5  # of an edge's figures, so that those of a thousand children still add up to a whole percent
_MORE_WORDS = 10
_MOST_TAG_SHARES = 30_000  # topics x tags, in one embedded comparison


def contents(
    model: Hierarchy,
    table: DocumentTable | None,
    title: str | None = None,
    name: str | None = None,
    served: bool = False,
) -> dict[str, Any]:
    """A served page asks the server for documents and for comparisons by tag, so it holds neither.

    Served without a table, it is `waiting`: assets/progress.js fills in all that comes from one.
    """
    waiting = served and not table
    graph = Graph.of(model)
    count = int(np.clip(_ALL_TYPICAL // len(graph.topics), _LEAST_TYPICAL, TYPICAL))
    found = members(model, table, count) if table else {}
    size = extent(table) if table else Extent()
    likeness = [Likeness.of(level, model.pipeline) for level in model.levels]
    past = pasts(model)
    topics = [
        topic | past[topic["id"]]
        for level, alike in zip(model.levels, likeness, strict=True)
        for topic in _topics(model, level, graph, alike, found)
    ]
    places = {topic["id"]: place for place, topic in enumerate(topics)}
    earlier = [version for version in model.record.earlier_versions if version != model.version]
    listed = catalogue(model, None if served else table, size.documents, places, earlier)
    has_only_typical = found and not served and not listed["catalogue"]
    return {
        "served": served,
        "title": title or model.record.settings.get("report_title") or name,
        "documents": size.documents if table else None if waiting else model.record.read.documents,
        "labelled": size.labelled if table else None,
        "unclear": size.unclear,
        "dates": [day.isoformat() for day in size.dates],
        "levels": list(_levels(model)),
        "topics": topics,
        "hidden": [(topic.id, topic.name) for topic in graph.topics.values() if topic.role == "hidden"],
        "search": search.RULES,
        "index": word_index(model, places),
        **listed,
        "map": regions(model) | {"typical": typical_dots(model, found) if has_only_typical else []},
        "earlierVersions": earlier,
        "updates": updates(model, table),
        "comparisons": list(_comparisons(model, table, by_tags=not served)) if table else [],
        "stability": stability.summary(model.subjects),
        "warnings": model.record.warnings,
        "editing": editing(model),
        "weakTopics": weak_topics(model, graph, likeness, found),
        **({"waiting": waiting, "version": model.version} if served else {}),
    }


def _topics(
    model: Hierarchy, level: LevelState, graph: Graph, alike: Likeness, found: dict[str, Members]
) -> Iterator[dict[str, Any]]:
    for column, (topic, words) in enumerate(zip(level.topics, word_lists(level, model.pipeline), strict=True)):
        if topic.role == "hidden":
            continue
        own = found.get(topic.id)
        balanced = [words["words"][place][0] for place in words["orders"]["balanced"]]
        label = ", ".join(balanced[:3]) if is_generated(topic) else topic.name  # A generated name has these beside it.
        related = alike.nearest(column) if topic.role == "subject" else []
        yield {
            "id": topic.id,
            "level": topic.level,
            "name": topic.name,
            "generated": is_generated(topic),
            "share": topic.share,
            "stability": stability.sentence(topic),
            "unstable": stability.is_unstable(topic),
            "hue": graph.hues.get(topic.id),
            "background": topic.role != "subject",
            **words,
            "more": words_beyond(label, balanced, _MORE_WORDS),
            "related": [(level.topics[other].id, rounded(distance)) for other, distance in related],
            "count": own.count if own else None,
            "documents": [typical_document(row) for row in own.typical] if own else [],
        }


def _levels(model: Hierarchy) -> Iterator[dict[str, Any]]:
    for above, level, scores in zip([None, *model.levels], model.levels, structure_scores(model), strict=False):
        ties = Ties.of(level, above) if above else None
        yield {
            "threshold": level.edge_threshold,
            "thresholds": ties.thresholds if ties else [level.edge_threshold],
            "edges": list(_edges(ties)) if ties else [],
            "scores": _numbers(scores),
            "history": [_numbers(one_pass) for one_pass in level.history],
        }


def _edges(ties: Ties) -> Iterator[tuple[str, str, list[list[float]]]]:
    """Parent, child, and the edge's states: a threshold's place and the fields of its `Cut`, wherever those change."""
    states: dict[tuple[int, int], list[list[float]]] = defaultdict(list)
    before = np.zeros(1)
    for place, cut in enumerate(ties.cuts()):
        figures = np.dstack(cut).round(_DECIMALS)
        changed = (figures != before).any(2)
        for (child, tie), state in zip(np.argwhere(changed).tolist(), figures[changed].tolist(), strict=True):
            states[child, tie].append([place, *(value if value % 1 else int(value) for value in state)])
        before = figures
    for (child, tie), own in states.items():
        yield ties.above.topics[ties.parents[child, tie]].id, ties.level.topics[child].id, own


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
