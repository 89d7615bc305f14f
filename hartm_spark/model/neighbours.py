"""Find a document, and the documents nearest to it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.errors import InputError
from hartm_spark.model import documents, in_memory
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.tables import DocumentTable, TopicAxis, as_records
from hartm_spark.settings import parse_settings

_MOST_NAMESAKES = 100
_DISTANCE = "\0distance"  # No kept column has this name.


def find_document(table: DocumentTable, document_id: str) -> pa.Table:
    """The rows with this id: one, unless the input repeated it."""
    rows = table.ask(_WithId(document_id), table.columns)
    if not rows:
        raise InputError(f"the documents table has no document {document_id!r}")
    return rows


def label_text(model: Hierarchy, text: str) -> pa.Table:
    """The row that a documents table would hold for this text."""
    for batch in in_memory.from_documents([text], parse_settings({"segmenter": model.pipeline.segmenter})):
        row = documents.label(model, batch, documents.schema(pa.schema([])))
        if row["status"][0].as_py() == "ok":
            return row
    raise InputError("the model knows none of the words in --text")


def nearest(
    model: Hierarchy, table: DocumentTable, row: pa.Table, count: int, within: str | None, without: str | None
) -> list[tuple[float, dict[str, Any]]]:
    """The documents nearest to a row, with their distances. `within` is a topic that their paths must go through."""
    axis = TopicAxis.of(model)
    found = table.ask(_Nearest(axis, axis.mixtures(row).toarray()[0], count, within, without), table.columns)
    if found is None:
        return []
    return list(zip(found[_DISTANCE].to_pylist(), as_records(found.drop_columns(_DISTANCE)), strict=True))


def distances(mixtures: Any, others: np.ndarray, levels: int) -> np.ndarray:
    """Hellinger distance, with the levels weighing the same: H² = 1 - mean over levels of Σ_t √(θ_td θ_td')."""
    return np.sqrt(np.maximum(1 - mixtures.sqrt() @ np.sqrt(others) / levels, 0))


@dataclass(frozen=True)
class _WithId:
    id: str

    def part(self, rows: pa.Table) -> pa.Table:
        return rows.filter(pc.field("id") == self.id)[:_MOST_NAMESAKES]

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        return pa.concat_tables([one, other])[:_MOST_NAMESAKES] if other else one


@dataclass(frozen=True)
class _Nearest:
    axis: TopicAxis
    mixture: np.ndarray
    count: int
    within: str | None
    without: str | None

    def part(self, rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.field("status") == "ok")
        if self.without is not None:
            rows = rows.filter(pc.field("id") != self.without)
        if self.within is not None:
            paths = rows["path"].combine_chunks()
            rows = rows.take(pc.list_parent_indices(paths).filter(pc.equal(paths.flatten(), self.within)))
        found = distances(self.axis.mixtures(rows), self.mixture, self.axis.levels).round(6)
        return self._best(rows.append_column(_DISTANCE, pa.array(found, pa.float64())))

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        return self._best(pa.concat_tables([one, other]))

    def _best(self, rows: pa.Table) -> pa.Table:
        return rows.take(pc.sort_indices(rows, [(_DISTANCE, "ascending"), ("id", "ascending")])[: self.count])
