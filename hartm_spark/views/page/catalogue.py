"""What the page knows of the documents: their number and dates, and a line for each if they are few enough."""

import hashlib
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import OK, UNCLEAR, DocumentTable, TopicAxis, as_records
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY

MOST_DOCUMENTS = 25_000
_ALL_SNIPPETS = 2_500_000  # characters; in a larger collection each snippet is cut shorter
_TITLE = 200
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
    table: DocumentTable, documents: int, axis: TopicAxis, places: dict[str, int], earlier_versions: list[str]
) -> list[list[Any]] | None:
    """For each document: id, title, date, snippet, then its path's topics (by place) and their percentages.

    If one of the `earlier_versions` labelled it, that one's place follows. An unclear document or a copy has
    that place or -1, and then the sum of 1 for unclear and 2 for a copy.
    """
    if not 0 < documents <= MOST_DOCUMENTS:
        return None
    texts = [
        name for name in ("id", "status", "title", "date", "snippet", LABELLED_BY, COPY_OF) if name in table.columns
    ]
    versions = {version: place for place, version in enumerate(earlier_versions)}
    query = _AllRows(axis, np.array([places[topic] for topic in axis.ids]), _ALL_SNIPPETS // documents, versions)
    rows = table.ask(query, [*texts, "path", "topics"])
    return sorted(rows or [])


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


@dataclass(frozen=True)
class _AllRows:
    axis: TopicAxis
    places: np.ndarray  # in the page's list of topics, for each position on the axis
    snippet_length: int
    earlier_versions: dict[str, int]  # with their places

    def part(self, rows: pa.Table) -> list[list[Any]]:
        texts = as_records(rows.drop_columns(["path", "topics"]))
        paths, probabilities = self.axis.paths(rows)
        places = self.places[paths].tolist()
        percentages = np.rint(100 * probabilities.astype(np.float64)).astype(int).tolist()
        return [
            self._line(text, places[at], percentages[at]) if labelled else self._line(text, [], [])
            for at, (text, labelled) in enumerate(zip(texts, paths[:, 0] >= 0, strict=True))
        ]

    def merge(self, one: list[list[Any]], other: list[list[Any]]) -> list[list[Any]]:
        return one + other

    def _line(self, row: dict[str, Any], places: list[int], percentages: list[int]) -> list[Any]:
        earlier = self.earlier_versions.get(row.get(LABELLED_BY, ""), -1)
        flags = (row["status"] == UNCLEAR) + 2 * bool(row.get(COPY_OF))
        rest = [earlier, flags] if flags else [earlier] * (earlier >= 0)
        return [
            row["id"],
            _cut(row.get("title"), _TITLE),
            row.get("date") or "",
            _cut(row.get("snippet"), self.snippet_length),
            places,
            percentages,
            *rest,
        ]
