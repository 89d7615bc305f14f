"""Read the index that indexing.py builds. Documents go in and out as arrays of rows."""

import json
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.analysis.queries import OK, TopicAxis
from hartm_spark.errors import InputError
from hartm_spark.serve.indexing import ARRAYS, DATABASE
from hartm_spark.views.listing import NO_DATE, STATUSES, basis_points
from hartm_spark.views.search import HEADING_WEIGHT, caseless, value_key

_BM25 = f"bm25(words, {HEADING_WEIGHT}, {HEADING_WEIGHT}, 1)"  # assets/ranking.js has the same formula.
_CONNECTIONS = 8
_MOST_TOKENS = 500  # of the vocabulary, for one search term


class Index:
    """Safe to share among threads: nothing in it changes, and each query has a connection to itself.

    It opens all its files at once, so it goes on working when the folder is deleted.
    """

    def __init__(self, folder: Path, axis: TopicAxis) -> None:
        self._axis = axis
        self._connections: SimpleQueue[sqlite3.Connection] = SimpleQueue()
        try:
            for _ in range(_CONNECTIONS):
                self._connections.put(_connected(folder / DATABASE))
            arrays = {name: _mapped(folder / name, kind) for name, kind in ARRAYS.items()}
            self.size = len(arrays["status"])
            self.path = arrays["path"].reshape(self.size, axis.levels)
            self.path_probability = arrays["path_probability"].reshape(self.size, axis.levels)
            self.place = arrays["place"].reshape(self.size, 3)
            # SciPy would copy the mapped 32-bit indices to match 64-bit offsets.
            offsets = np.concatenate([[0], np.cumsum(arrays["lengths"], dtype=np.int64)])
            offsets = offsets.astype(np.int32) if offsets[-1] < 2**31 else offsets
            self._roots = sp.csr_array((arrays["roots"], arrays["topics"], offsets), (self.size, len(axis.ids)))
            self.has_whole_texts = self._one("SELECT EXISTS (SELECT 1 FROM texts)") == 1
        except (OSError, ValueError, sqlite3.DatabaseError) as error:
            raise InputError(
                f"the index is damaged ({error})", place=folder, cure="delete it, and it is built again"
            ) from None
        self._probabilities = arrays["probabilities"]
        self.status = arrays["status"]
        self.is_ok = self.status == STATUSES.index(OK)
        self.fit = arrays["fit"]
        self.day = arrays["day"]
        self.fullness = arrays["fullness"]
        self.by_id = arrays["by_id"]  # for each key, its row
        self.key_of = np.empty_like(self.by_id)  # for each row, its key
        self.key_of[self.by_id] = np.arange(self.size)
        self.by_title = arrays["by_title"]

    def has_any(self, column: str) -> bool:
        """Whether any document has a "title", or a "snippet"."""
        return self._one(f"SELECT EXISTS (SELECT 1 FROM documents WHERE {column} != '')") == 1

    def with_id(self, document_id: str) -> np.ndarray:
        return self._rows("SELECT group_concat(row) FROM documents WHERE id = ?", document_id)

    def with_value(self, field: str, value: str) -> np.ndarray:
        return self._rows("SELECT group_concat(row) FROM facets WHERE field = ? AND value = ?", field, value)

    def spellings(self, field: str, value: str) -> list[str]:
        """A field's values that are this one in some spelling."""
        key = value_key(value)
        statement = "SELECT value FROM facet_counts WHERE field = ? AND caseless IN (?, ?)"
        return sorted(one for (one,) in self._execute(statement, field, key, f"{key}.0") if value_key(one) == key)

    def has_match(self, query: str) -> bool:
        return self._one("SELECT EXISTS (SELECT 1 FROM words WHERE words MATCH ?)", query) == 1

    def matching(self, query: str) -> np.ndarray:
        return self._rows("SELECT group_concat(rowid) FROM words WHERE words MATCH ?", query)

    def relevance(self, query: str) -> np.ndarray:
        """Documents: the BM25 score, or 0 for no match. It takes a microsecond or two for each match."""
        found = self._execute(f"SELECT rowid, -{_BM25} FROM words WHERE words MATCH ?", query)
        pairs = np.array(found, np.dtype([("row", np.int64), ("score", np.float32)]))
        scores = np.zeros(self.size, np.float32)
        scores[pairs["row"]] = pairs["score"]
        return scores

    def vocabulary_rows(self, query: str) -> list[int]:
        """The rows of Φ whose tokens match."""
        found = self._execute("SELECT rowid FROM vocabulary WHERE vocabulary MATCH ? LIMIT ?", query, _MOST_TOKENS)
        return [row for (row,) in found]

    def values(self, field: str, containing: str, most: int) -> list[dict[str, Any]]:
        """A field's commonest values."""
        found = self._execute(
            "SELECT value, documents FROM facet_counts WHERE field = ? AND instr(caseless, ?) "
            "ORDER BY documents DESC, value LIMIT ?",
            field,
            caseless(containing),
            most,
        )
        return [{"value": value, "documents": count} for value, count in found]

    def distinct_values(self, field: str) -> int:
        return self._one("SELECT count(*) FROM facet_counts WHERE field = ?", field)

    def mixture(self, row: int) -> np.ndarray:
        """Topics: a document's θ on all levels."""
        return self._roots[[row]].toarray()[0].astype(np.float64) ** 2

    def topics_of(self, row: int) -> list[tuple[int, float]]:
        """A document's entries in the table: places on the topic axis, with their probabilities."""
        entries = slice(*self._roots.indptr[row : row + 2])
        return list(zip(self._roots.indices[entries].tolist(), self._probabilities[entries].tolist(), strict=True))

    def closeness(self, mixture: np.ndarray) -> np.ndarray:
        """Documents: 1 - H², where H is the Hellinger distance from a mixture as in analysis/neighbours.py."""
        return self._roots @ (np.sqrt(mixture) / self._axis.levels).astype(np.float32)

    def whole_text(self, row: int, most: int | None = None) -> str | None:
        """All of it, or up to so many characters."""
        found = self._execute("SELECT text FROM texts WHERE row = ?", row)
        return found[0][0][:most] if found else None

    def labelled_by(self, rows: Sequence[int] | np.ndarray) -> list[str | None]:
        found = self._execute(
            "SELECT labelled_by FROM json_each(?) AS wanted JOIN documents ON documents.row = wanted.value "
            "ORDER BY wanted.key",
            json.dumps(np.asarray(rows).tolist()),
        )
        return [version for (version,) in found]

    def records(self, rows: Sequence[int] | np.ndarray, depth: int = -1) -> list[dict[str, Any]]:
        """The documents as the API lists them. `probability` is that of the path's topic at a depth."""
        found = self._execute(
            "SELECT documents.row, documents.id, title, snippet, kept, tags "
            "FROM json_each(?) AS wanted JOIN documents ON documents.row = wanted.value ORDER BY wanted.key",
            json.dumps(np.asarray(rows).tolist()),
        )
        return [self._record(depth, *row) for row in found]

    def _record(self, depth: int, row: int, name: str, title: str, snippet: str, kept: str, tags: str) -> dict:
        path = [self._axis.ids[at] for at in self.path[row].tolist() if at >= 0]
        return {
            "key": int(self.key_of[row]),
            "id": name,
            "title": title,
            "date": None if self.day[row] == NO_DATE else str(np.datetime64(int(self.day[row]), "D")),
            "snippet": snippet,
            "status": STATUSES[self.status[row]],
            "fit": None if np.isnan(self.fit[row]) else round(float(self.fit[row]), 4),
            "path": path,
            "probability": int(basis_points(self.path_probability[row])[depth]) / 10_000 if path else None,
            "columns": json.loads(kept),
            "tags": json.loads(tags),
        }

    def _rows(self, statement: str, *arguments: object) -> np.ndarray:
        """A million rows come several times faster as one string than as a million rows."""
        return np.fromstring(self._one(statement, *arguments) or "", np.int64, sep=",")

    def _one(self, statement: str, *arguments: object) -> Any:
        return self._execute(statement, *arguments)[0][0]

    def _execute(self, statement: str, *arguments: object) -> list[Any]:
        database = self._connections.get()
        try:
            return database.execute(statement, arguments).fetchall()
        finally:
            self._connections.put(database)


def _connected(file: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{file.absolute().as_uri()}?mode=ro&immutable=1", uri=True, check_same_thread=False)


def _mapped(file: Path, kind: type) -> np.ndarray:
    """An empty file cannot be mapped."""
    return np.asarray(np.memmap(file, kind, "r")) if file.stat().st_size else np.zeros(0, kind)
