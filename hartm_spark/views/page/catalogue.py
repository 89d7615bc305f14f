"""What the page knows of the documents: their number and dates, and a line for each if they are few enough."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.fields import WHOLE_TEXT, Field, fields_of, tells_nothing
from hartm_spark.analysis.map.places import Places
from hartm_spark.analysis.queries import OK, UNCLEAR, DocumentTable, as_records
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY
from hartm_spark.views import listing

MOST_DOCUMENTS = 25_000
_TITLE = 400  # characters
_TOPICS_PER_LEVEL = 3


@dataclass(frozen=True)
class Extent:
    documents: int = 0
    labelled: int = 0  # with topics
    unclear: int = 0  # of those
    dates: tuple[date, ...] = ()  # the first and the last, if there are any


def extent(table: DocumentTable) -> Extent:
    return table.ask(_Extent(), [name for name in ("status", "date") if name in table.columns]) or Extent()


def catalogue(
    model: Hierarchy, table: DocumentTable | None, documents: int, places: dict[str, int], earlier_versions: list[str]
) -> dict[str, Any]:
    """The page's `catalogue`, which is None without a table or with too large a one, and its `listing`.

    The catalogue has a `_Line` for each document, in the order of ids, so that its place is the server's `key`.
    The listing has what else assets/catalogue.js needs to answer as the server would.
    """
    if not table or not 0 < documents <= MOST_DOCUMENTS:
        return {"catalogue": None, "listing": _listing(model, [], has_kept_columns=False)}
    fields = [field for field in fields_of(model, table.schema) if not tells_nothing(model, field)]
    tags = [field for field in fields if field.kind == "tag" and model.reading.get("keep_text", True)]
    on_map = Places.of(model)
    versions = {version: place for place, version in enumerate(earlier_versions)}
    query = _AllRows(on_map, np.array([places[topic] for topic in on_map.axis.ids]), versions, tags)
    columns = {"id", "status", "title", "date", "snippet", LABELLED_BY, COPY_OF, "path", "topics"}
    columns.update(field.column for field in tags)
    rows = table.ask(query, [name for name in table.columns if name in columns]) or []
    rows.sort(key=lambda row: (row.id_order, row.line))
    # Each value is written once, the commonest first, and lines have its place.
    counts = [Counter(value for row in rows for value in row.line.tags[at]) for at in range(len(tags))]
    values = [sorted(count, key=lambda value: (-count[value], value)) for count in counts]
    numbers = [{value: place for place, value in enumerate(own)} for own in values]
    lines = [
        row.line._replace(
            tags=[[number[value] for value in own] for number, own in zip(numbers, row.line.tags, strict=True)]
        )
        for row in rows
    ]
    has_kept_columns = any(field.kind == "column" for field in fields)
    more = {
        "tags": [(field.name, own) for field, own in zip(tags, values, strict=True)],
        "byTitle": sorted(range(len(rows)), key=lambda key: rows[key].title_order),
        "lacksWholeTexts": WHOLE_TEXT in table.columns,
        "cutsTitles": any(row.has_cut_title for row in rows),
    }
    return {"catalogue": lines, "listing": _listing(model, tags, has_kept_columns) | more}


def _listing(model: Hierarchy, tags: list[Field], has_kept_columns: bool) -> dict[str, Any]:
    refusals = listing.refusals(model, [field.name for field in tags], has_kept_columns)
    return {"statuses": listing.STATUSES, "refusals": refusals, "runningText": model.pipeline.running_text}


def typical_document(row: dict[str, Any]) -> dict[str, Any]:
    return shown_document(row) | {"probability": round(row["probability"], 3)}


def shown_document(row: dict[str, Any]) -> dict[str, Any]:
    """A row of the documents table, with only its likeliest topics and those of its path."""
    likeliest = []
    for level, on_path in enumerate(row["path"], 1):
        entries = enumerate(entry for entry in row["topics"] if entry["level"] == level)
        likeliest += [entry for rank, entry in entries if rank < _TOPICS_PER_LEVEL or entry["topic"] == on_path]
    shown = {
        "id": row["id"],
        "mark": mark_of(row, [(entry["topic"], entry["probability"]) for entry in row["topics"]]),
        "title": _cut(row.get("title"), _TITLE),
        "date": row.get("date"),
        "snippet": row.get("snippet"),
        "labelled_by": row.get(LABELLED_BY),
        "path": row["path"],
        "topics": [{"topic": entry["topic"], "probability": round(entry["probability"], 3)} for entry in likeliest],
    }
    return {key: value for key, value in shown.items() if value not in (None, "")}


def mark_of(row: dict[str, Any], topics: list[tuple[str, float]]) -> str:
    """Tells a row from others with its id. `document_key` would not do: the rows of older releases have none."""
    seen = [row.get(name) or "" for name in ("title", "date", "snippet")]
    return hashlib.blake2s(repr([seen, sorted(topics)]).encode(), digest_size=5).hexdigest()


def _cut(text: str | None, length: int) -> str:
    text = text or ""
    return text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + "…"


class _Extent:
    def part(self, rows: pa.Table) -> Extent:
        ok, unclear = (pc.sum(pc.equal(rows["status"], status), min_count=0).as_py() for status in (OK, UNCLEAR))
        ends = pc.min_max(rows["date"]).as_py().values() if "date" in rows.column_names else ()
        return Extent(len(rows), ok + unclear, unclear, tuple(filter(None, ends)))

    def merge(self, one: Extent, other: Extent) -> Extent:
        dates = one.dates + other.dates
        ends = (min(dates), max(dates)) if dates else ()
        return Extent(one.documents + other.documents, one.labelled + other.labelled, one.unclear + other.unclear, ends)


class _Line(NamedTuple):
    """A document, as the page gets it."""

    id: str
    title: str
    date: str
    snippet: str
    places: list[int]  # of its path's topics, in the page's list of topics
    percentages: list[float]  # of those topics
    earlier_version: int  # the place of the one that labelled it, or -1
    status: int  # a place in STATUSES
    fullness: int
    on_map: list[int]  # x, y and its lot
    tags: list[list[Any]]  # its values of each field


class _Row(NamedTuple):
    line: _Line
    id_order: tuple[str, str, int]  # serve/indexing.py has the same two orders.
    title_order: tuple[bool, str]
    has_cut_title: bool


@dataclass(frozen=True)
class _AllRows:
    on_map: Places
    places: np.ndarray  # in the page's list of topics, for each position on the axis
    earlier_versions: dict[str, int]  # with their places
    tags: list[Field]

    def part(self, rows: pa.Table) -> list[_Row]:
        records = as_records(rows.drop_columns(["path", "topics", *{field.column for field in self.tags}]))
        paths, probabilities = self.on_map.axis.paths(rows)
        percentages = listing.basis_points(probabilities) / 100
        statuses = listing.statuses(rows).tolist()
        fullness = listing.fullness_percent(rows).tolist()
        ties = listing.tie_breakers(rows, self.on_map.axis, self.tags).tolist()
        on_map = self.on_map.of_rows(rows).tolist()
        tags = self._tags(rows)
        found = []
        for at, record in enumerate(records):
            name, title, day, snippet = (record.get(column) or "" for column in ("id", "title", "date", "snippet"))
            on_path = paths[at] >= 0
            topics = self.places[paths[at, on_path]].tolist(), percentages[at, on_path].tolist()
            earlier = self.earlier_versions.get(record.get(LABELLED_BY, ""), -1)
            line = _Line(
                name,
                _cut(title, _TITLE),
                day,
                snippet,
                *topics,
                earlier,
                statuses[at],
                fullness[at],
                on_map[at],
                tags[at],
            )
            orders = (listing.sort_key(name), name, ties[at]), (not title, listing.sort_key(title))
            found.append(_Row(line, *orders, has_cut_title=len(title) > _TITLE))
        return found

    def merge(self, one: list[_Row], other: list[_Row]) -> list[_Row]:
        return one + other

    def _tags(self, rows: pa.Table) -> list[list[list[str]]]:
        """For each row and field, the values."""
        tags: list[list[list[str]]] = [[[] for _ in self.tags] for _ in range(len(rows))]
        for at, field in enumerate(self.tags):
            numbers, values = field.values(rows)
            for number, value in zip(numbers.tolist(), values.to_pylist(), strict=True):
                tags[number][at].append(value)
        return tags
