"""Latent semantic indexing: the truncated SVD of the weighted documents x words matrix."""

import logging
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from threadpoolctl import threadpool_limits

from hartm_spark.analysis import labelling as documents
from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.budget import Need
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.corpus.weighting import with_term_weights
from hartm_spark.em import svd
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.errors import InputError
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.training.progress import Progress

log = logging.getLogger(__name__)

_RANK = 100
_COLUMNS = {"id": pa.string(), "status": pa.string(), "vector": pa.list_(pa.float32())}


@dataclass(frozen=True)
class Lsi:
    pipeline: Pipeline
    components: np.ndarray  # words x components, orthonormal
    singular_values: np.ndarray
    history: list[dict[str, Any]]
    reading: dict[str, Any] = field(default_factory=dict)
    notes: dict[str, Any] = field(default_factory=dict)
    kind = "lsi"

    def project(self, batch: Batch) -> np.ndarray:
        return svd.project(batch, self.pipeline.kappa, self.components)

    def similar_words(self, word: str, count: int, modality: str | None = None) -> list[tuple[str, float]]:
        """By the cosine between rows of V Σ, within the word's modality."""
        chosen = self.pipeline.modality(modality)
        if (row := self.pipeline.row_of(word, chosen)) is None:
            raise InputError(f"the model does not know the word {word!r}")
        vectors, own = unit_rows(self.components[chosen.rows] * self.singular_values), row - chosen.start
        cosines, tokens = vectors @ vectors[own], self.pipeline.tokens(chosen)
        nearest = [other for other in np.argsort(-cosines, kind="stable")[: count + 1] if other != own]
        return [(tokens[other].as_py(), float(cosines[other])) for other in nearest[:count]]

    def poles(self, count: int = 10) -> list[dict[str, Any]]:
        """Each component, with the main modality's words at its two ends."""
        tokens, found = self.pipeline.tokens(self.pipeline.main), []
        for number, column in enumerate(self.components[self.pipeline.main.rows].T, 1):
            order = np.argsort(-column, kind="stable")
            ends = {"positive": order[column[order] > 0], "negative": order[column[order] < 0][::-1]}
            words = {name: tokens.take(rows[:count]).to_pylist() for name, rows in ends.items()}
            found.append({"component": number, "singular_value": float(self.singular_values[number - 1]), **words})
        return found


def train(collection: Collection, settings: Settings, progress: Progress, pipeline: Pipeline | None = None) -> Lsi:
    pipeline = with_term_weights(collection, pipeline or fit_pipeline(collection, settings), settings)
    read, history = what_was_read(collection.census, pipeline), []
    rank = settings.levels[0].topics if settings.levels else _RANK
    passes = (settings.resolve(settings.levels[0]) if settings.levels else settings).passes or svd.PASSES
    collection.check_memory(Need(len(pipeline), [2 * svd.basis_width(rank, len(pipeline))]))  # The basis is float64.

    def on_pass(record: dict[str, Any]) -> None:
        history.append(record)
        progress.pass_done(record)

    corpus = collection.encode(pipeline, Layout(settings.seed))
    progress.level_started(1, 1, rank, passes)
    try:
        with threadpool_limits(1):
            components, values = svd.truncated_svd(corpus, pipeline.kappa, rank, passes, settings.seed, on_pass)
    finally:
        progress.level_done()
    if not len(values):
        raise InputError("no document has both a known word and a weight above 0")
    warnings = [f"the documents span only {len(values)} components"] if settings.levels and len(values) < rank else []
    for warning in warnings:
        log.warning(warning)
    resolved = settings.model_dump(mode="json") | dict(
        zip(("local_weight", "global_weight"), settings.term_weights, strict=True)
    )
    notes = {"settings": resolved, "read": read, "sizing": None, "warnings": warnings}
    return Lsi(pipeline, components, values, history, settings.reading(), notes)


def labeller(model: Lsi, carried: pa.Schema) -> documents.Labeller:
    columns = documents.schema(carried, _COLUMNS)
    return documents.Labeller(columns, partial(_label, model, columns))


def _label(model: Lsi, columns: pa.Schema, batch: TokenBatch) -> pa.Table:
    vectors = model.project(model.pipeline.encode(batch))
    known = np.count_nonzero(vectors, 1) > 0
    offsets = np.cumsum([0, *known * vectors.shape[1]], dtype=np.int32)
    return documents.rows_of(
        batch, known, {"vector": pa.ListArray.from_arrays(offsets, vectors[known].ravel())}, columns
    )
