"""Find a document, and the documents nearest to it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents import labelling as documents
from hartm_spark.analysis.documents.fields import listed_columns
from hartm_spark.analysis.queries import OK, UNCLEAR, DocumentTable, TopicAxis, through
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs import objects as in_memory
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.settings import parse_settings

_MOST_WITH_ONE_ID = 100  # They are brought to the driver.
DISTANCE = "\0distance"  # No kept column has this name.


class NoKnownWordsError(InputError):
    """A text has no word that the model knows."""


def find_document(table: DocumentTable, document_id: str) -> pa.Table:
    """The rows with this id: one, unless the input repeated it."""
    rows = table.ask(_WithId(document_id), table.columns)
    if not rows:
        raise InputError(f"the documents table has no document {document_id!r}")
    return rows


def label_text(model: Hierarchy | Lsi, text: str, modality: str | None = None) -> pa.Table:
    """The row that a documents table would hold for a document with only this text, in one modality."""
    name = model.pipeline.modality(modality).name
    own = {} if name == model.pipeline.main.name else {name: model.reading.get("modalities", {}).get(name, {})}
    keys = ("tokenizer", "segmenter", "segmenters", "language", "embedding_model")
    spelling = {key: value for key, value in model.reading.items() if key in keys}
    settings = parse_settings(spelling, {"text_column": [model.pipeline.main.name], "modalities": own})
    labeller = documents.labeller(model, pa.schema([]))
    for batch in in_memory.from_documents([{model.pipeline.main.name: "", name: text}], settings):
        if (row := labeller.label(batch))["status"][0].as_py() in (OK, UNCLEAR):
            return row
    raise NoKnownWordsError(Message("the model knows none of the words in ", Option("text")))


def nearest(
    model: Hierarchy | Lsi, table: DocumentTable, row: pa.Table, count: int, within: str | None, without: str | None
) -> pa.Table:
    """The rows nearest to a row, nearest first, with one more column, DISTANCE.

    `within` is a topic that their paths must go through, and `without` an id to leave out.
    """
    query = _Nearest(_measure(model, row), count, within, without)
    found = table.ask(query, listed_columns(table.columns))
    return query.part(row[:0]) if found is None else found


def _measure(model: Hierarchy | Lsi, row: pa.Table) -> Callable[[pa.Table], np.ndarray]:
    """The function that gives other rows' distances from this one."""
    if isinstance(model, Lsi):
        return partial(_by_cosine, _vectors(row, len(model.singular_values))[0])
    axis = TopicAxis.of(model)
    return partial(_by_hellinger, axis, axis.mixtures(row).toarray()[0])


def _by_hellinger(axis: TopicAxis, mixture: np.ndarray, rows: pa.Table) -> np.ndarray:
    return distances(axis.mixtures(rows), mixture, axis.levels)


def _by_cosine(vector: np.ndarray, rows: pa.Table) -> np.ndarray:
    return np.maximum(1 - _vectors(rows, len(vector)) @ vector, 0)


def _vectors(rows: pa.Table, size: int) -> np.ndarray:
    values = rows["vector"].combine_chunks().flatten().to_numpy()
    if len(values) != size * len(rows):
        raise InputError(
            f"the documents table's vectors are not of this model's size, {size}", cure="use hartm transform"
        )
    return unit_rows(values.reshape(-1, size).astype(np.float64))


def distances(mixtures: Any, others: np.ndarray, levels: int) -> np.ndarray:
    """Hellinger distance, with the levels weighing the same: H² = 1 - mean over levels of Σ_t √(θ_td θ_td')."""
    return np.sqrt(np.maximum(1 - mixtures.sqrt() @ np.sqrt(others) / levels, 0))


@dataclass(frozen=True)
class _WithId:
    id: str

    def part(self, rows: pa.Table) -> pa.Table:
        return rows.filter(pc.field("id") == self.id)[:_MOST_WITH_ONE_ID]

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        return pa.concat_tables([one, other])[:_MOST_WITH_ONE_ID] if other else one


@dataclass(frozen=True)
class _Nearest:
    measure: Callable[[pa.Table], np.ndarray]
    count: int
    within: str | None
    without: str | None

    def part(self, rows: pa.Table) -> pa.Table:
        rows = rows.filter(pc.field("status").isin([OK, UNCLEAR]))
        if self.without is not None:
            rows = rows.filter(pc.field("id") != self.without)
        if self.within is not None:
            rows = through(rows, self.within)
        found = self.measure(rows).round(6)
        return self._best(rows.append_column(DISTANCE, pa.array(found, pa.float64())))

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        return self._best(pa.concat_tables([one, other]))

    def _best(self, rows: pa.Table) -> pa.Table:
        return rows.take(pc.sort_indices(rows, [(DISTANCE, "ascending"), ("id", "ascending")])[: self.count])
