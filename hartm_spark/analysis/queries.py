"""Questions put to a stored documents table. An answer's size never depends on the number of documents."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy

OK = "ok"
"""The status of the documents that count: in topics' sizes, in findings and as examples."""
UNCLEAR = "unclear"
"""The status of a document that has topics, none of which fits it."""
BATCH_ROWS = 20_000
Answer = TypeVar("Answer")


class Query(Protocol[Answer]):
    """The answer must not depend on how the rows are cut into parts, or on the order in which those are merged.

    Several threads may call `part` at once.
    """

    def part(self, rows: pa.Table) -> Answer: ...

    def merge(self, one: Answer, other: Answer) -> Answer: ...


class TakesCodedIds:
    """Marks a query that takes the ids in `path` and `topics` as dictionary arrays, as well as in strings.

    A Parquet file holds them so, and spelling them out takes as long as the rest of reading.
    """


@runtime_checkable
class WantsKeys(Protocol):
    """A query that looks for a few rows by `document_key`. A table need not show it the others."""

    @property
    def document_keys(self) -> pa.Array: ...


class DocumentTable(Protocol):
    schema: pa.Schema
    columns: list[str]

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        """Show the query these columns of every row. None if there are no rows."""

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        """These columns of every row, brought to this process a batch at a time."""


def fold(query: Query[Answer], batches: Iterable[pa.RecordBatch | pa.Table]) -> Answer | None:
    return merged(query, (query.part(pa.table(batch)) for batch in batches if len(batch)))


def merged(query: Query[Answer], answers: Iterable[Answer | None]) -> Answer | None:
    parts = (answer for answer in answers if answer is not None)
    first = next(parts, None)
    return None if first is None else reduce(query.merge, parts, first)


def all_rows(table: DocumentTable) -> pa.Table:
    """The whole table, in this process."""
    return pa.Table.from_batches(list(table.batches(table.columns)))


def are_ok(rows: pa.Table) -> np.ndarray:
    """(rows,): which have the status OK."""
    return pc.equal(rows["status"], OK).fill_null(False).to_numpy()


def count_unclear(table: DocumentTable) -> int:
    return table.ask(_Unclear(), ["status"]) or 0


def count_rows(table: DocumentTable) -> int:
    return table.ask(_Rows(), ["status"]) or 0


class _Rows:
    def part(self, rows: pa.Table) -> int:
        return len(rows)

    def merge(self, one: int, other: int) -> int:
        return one + other


class _Unclear(_Rows):
    def part(self, rows: pa.Table) -> int:
        return pc.sum(pc.equal(rows["status"], UNCLEAR), min_count=0).as_py()


def through(rows: pa.Table, topic_id: str) -> pa.Table:
    """The rows whose path goes through a topic."""
    paths = rows["path"].combine_chunks()
    return rows.take(pc.list_parent_indices(paths).filter(pc.equal(paths.flatten(), topic_id)))


def as_records(rows: pa.Table) -> list[dict[str, Any]]:
    """Rows as JSON would hold them."""
    if "date" in rows.column_names:
        rows = rows.set_column(rows.column_names.index("date"), "date", rows["date"].cast(pa.string()))
    return rows.to_pylist()


@dataclass(frozen=True)
class TopicAxis:
    """The subject topics of all levels, side by side."""

    ids: list[str]
    depths: np.ndarray

    @classmethod
    def of(cls, model: Hierarchy) -> Self:
        sizes = [len(level.psi) for level in model.levels]
        return cls([topic.id for topic in model.subjects], np.repeat(np.arange(len(sizes)), sizes))

    @property
    def levels(self) -> int:
        return int(self.depths[-1]) + 1

    def positions(self, ids: pa.Array) -> np.ndarray:
        if isinstance(ids, pa.DictionaryArray):
            known = pc.index_in(ids.dictionary, pa.array(self.ids, ids.type.value_type))
            if known.null_count or ids.null_count:  # A dictionary may have ids that none of these rows uses.
                return self.positions(ids.dictionary_decode())
            return known.to_numpy().take(ids.indices.to_numpy())
        found = pc.index_in(ids, pa.array(self.ids, ids.type))
        if found.null_count:
            raise InputError(
                f"the documents table has topic {ids.filter(found.is_null())[0]}, which the model has not",
                cure="relabel the documents with hartm transform",
            )
        return found.to_numpy()

    def paths(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """Both (documents, levels): the positions on each path, and their probabilities. Without a path, -1 and 0."""
        paths = rows["path"].combine_chunks()
        steps = self.positions(paths.flatten())
        on_path = np.full((len(rows), self.levels), -1)
        on_path[pc.list_parent_indices(paths).to_numpy(), self.depths[steps]] = steps

        lists = rows["topics"].combine_chunks()
        entries = lists.flatten()
        row = pc.list_parent_indices(lists).to_numpy()
        topic = self.positions(entries.field("topic"))
        chosen = on_path[row, self.depths[topic]] == topic
        probabilities = np.zeros(on_path.shape, np.float32)
        probabilities[row[chosen], self.depths[topic[chosen]]] = entries.field("probability").to_numpy()[chosen]
        return on_path, probabilities

    def mixtures(self, rows: pa.Table) -> sp.csr_array:
        """Documents x topics. The table leaves out small probabilities, so each level is scaled back to sum to 1."""
        lists = rows["topics"].combine_chunks()
        entries, lengths = lists.flatten(), lists.value_lengths().fill_null(0).to_numpy()
        columns = self.positions(entries.field("topic"))
        values = entries.field("probability").to_numpy().astype(np.float64)
        groups = np.repeat(np.arange(len(rows)) * self.levels, lengths)
        groups += self.depths.take(columns)
        values /= np.maximum(np.bincount(groups, values), 1e-30).take(groups)
        indptr = np.concatenate([[0], np.cumsum(lengths)])
        return sp.csr_array((values, columns.copy(), indptr), shape=(len(rows), len(self.ids)))
