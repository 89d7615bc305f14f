"""Predict one modality from the others, such as the tags of a new text."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Modality
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.tree.inference import own_mixtures

COLUMN = pa.list_(pa.struct({"token": pa.string(), "probability": pa.float32()}))
_SHOWN = 5  # tokens for each document
_CELLS = 4_000_000  # documents x tokens at a time


def predict(model: Hierarchy, batch: Batch, modality: Modality) -> tuple[np.ndarray, np.ndarray]:
    """p(w|d) by the lowest level, with the document's own tokens of that modality hidden; and whether it had others."""
    level, shown = model.levels[-1], (batch.words < modality.start) | (batch.words >= modality.stop)
    indptr = np.concatenate([[0], np.cumsum(shown)])[batch.indptr]
    others = replace(batch, indptr=indptr, words=batch.words[shown], counts=batch.counts[shown])
    theta, known = own_mixtures(level, others)
    phi = level.inference.phi
    count = len(level.psi)
    if isinstance(phi, SparseMatrix):
        return (theta.sparse(count) @ phi.own[modality.rows, :count].T).toarray() + phi.floor[modality.rows], known
    return theta.dense(count) @ phi[modality.rows, :count].T, known


def likeliest(model: Hierarchy, batch: Batch, modality: Modality) -> pa.ChunkedArray:
    """A column of the documents table. A document with nothing to go by gets an empty list."""
    tokens, parts = model.pipeline.tokens(modality).cast(pa.string()), []
    step, count = max(1, _CELLS // max(len(tokens), len(model.levels[-1].psi))), min(_SHOWN, len(tokens))
    for first in range(0, len(batch), step):
        p, known = predict(model, batch.take(np.arange(first, min(first + step, len(batch)))), modality)
        top = np.argpartition(-p[known], count - 1, axis=1)[:, :count]
        values = np.take_along_axis(p[known], top, 1)
        order = np.lexsort((top, -values))
        top, values = (np.take_along_axis(array, order, 1).ravel() for array in (top, values))
        entries = pa.StructArray.from_arrays([tokens.take(top), values], fields=list(COLUMN.value_type))
        parts.append(pa.ListArray.from_arrays(np.cumsum([0, *known * count], dtype=np.int32), entries))
    return pa.chunked_array(parts, COLUMN)
