"""What the page knows of the documents: their number and dates, and a line for each if they are few enough."""

from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import DocumentTable, as_records

MOST_DOCUMENTS = 25_000
_ALL_SNIPPETS = 2_500_000  # characters; in a larger collection each snippet is cut shorter
_TITLE = 200
_TOPICS_PER_LEVEL = 3


@dataclass(frozen=True)
class Extent:
    documents: int = 0
    labelled: int = 0
    dates: tuple[date, ...] = ()  # the first and the last, if there are any


def extent(table: DocumentTable) -> Extent:
    return table.ask(_Extent(), [name for name in ("status", "date") if name in table.columns]) or Extent()


def catalogue(table: DocumentTable, documents: int, places: dict[str, int]) -> list[list[Any]] | None:
    """For each document: id, title, date, snippet, then its path's topics (by place) and their percentages."""
    if not 0 < documents <= MOST_DOCUMENTS:
        return None
    texts = [name for name in ("id", "title", "date", "snippet") if name in table.columns]
    rows = table.ask(_AllRows(places, _ALL_SNIPPETS // documents), [*texts, "path", "topics"])
    return sorted(rows or [])


def typical_document(row: dict[str, Any]) -> dict[str, Any]:
    """A row of the documents table, with only its likeliest topics and those of its path."""
    likeliest = []
    for level, on_path in enumerate(row["path"], 1):
        entries = enumerate(entry for entry in row["topics"] if entry["level"] == level)
        likeliest += [entry for rank, entry in entries if rank < _TOPICS_PER_LEVEL or entry["topic"] == on_path]
    shown = {
        "id": row["id"],
        "title": _cut(row.get("title"), _TITLE),
        "date": row.get("date"),
        "snippet": row.get("snippet"),
        "probability": round(row["probability"], 3),
        "path": row["path"],
        "topics": [{"topic": entry["topic"], "probability": round(entry["probability"], 3)} for entry in likeliest],
    }
    return {key: value for key, value in shown.items() if value not in (None, "")}


def _cut(text: str | None, length: int) -> str:
    text = text or ""
    return text if len(text) <= length else text[:length].rsplit(" ", 1)[0] + "…"


class _Extent:
    def part(self, rows: pa.Table) -> Extent:
        labelled = pc.sum(pc.equal(rows["status"], "ok")).as_py()
        ends = pc.min_max(rows["date"]).as_py().values() if "date" in rows.column_names else ()
        return Extent(len(rows), labelled, tuple(filter(None, ends)))

    def merge(self, one: Extent, other: Extent) -> Extent:
        dates = one.dates + other.dates
        ends = (min(dates), max(dates)) if dates else ()
        return Extent(one.documents + other.documents, one.labelled + other.labelled, ends)


@dataclass(frozen=True)
class _AllRows:
    places: dict[str, int]
    snippet_length: int

    def part(self, rows: pa.Table) -> list[list[Any]]:
        texts = as_records(rows.drop_columns(["path", "topics"]))
        places, percentages = self._paths(rows)
        return [self._line(*parts) for parts in zip(texts, places, percentages, strict=True)]

    def merge(self, one: list[list[Any]], other: list[list[Any]]) -> list[list[Any]]:
        return one + other

    def _paths(self, rows: pa.Table) -> tuple[list[list[int]], list[list[int]]]:
        """Each row's path as places and as percentages. Arrays spare making a dict of every topic of every row."""
        ids = pa.array(list(self.places), pa.string())
        paths = rows["path"].combine_chunks()
        lists = rows["topics"].combine_chunks()
        on_path = pc.index_in(paths.flatten(), ids).to_numpy()
        listed = pc.index_in(lists.flatten().field("topic"), ids).to_numpy()
        # A document and one of its topics make one number.
        wanted = pc.list_parent_indices(paths).to_numpy() * len(ids) + on_path
        present = pc.list_parent_indices(lists).to_numpy() * len(ids) + listed
        probabilities = lists.flatten().field("probability").take(pc.index_in(wanted, pa.array(present))).fill_null(0)
        percentages = np.rint(100 * probabilities.to_numpy().astype(np.float64)).astype(int)
        places = np.array(list(self.places.values()))[on_path]
        offsets = np.concatenate([[0], np.cumsum(paths.value_lengths().fill_null(0))]).astype(np.int32)
        return (
            pa.ListArray.from_arrays(offsets, places).to_pylist(),
            pa.ListArray.from_arrays(offsets, percentages).to_pylist(),
        )

    def _line(self, row: dict[str, Any], places: list[int], percentages: list[int]) -> list[Any]:
        return [
            row["id"],
            _cut(row.get("title"), _TITLE),
            row.get("date") or "",
            _cut(row.get("snippet"), self.snippet_length),
            places,
            percentages,
        ]
