"""What sorting into a user's categories reads of a document beside its counts: its stop words, and which one it is."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.numeric import scramble
from hartm_spark.text.tokens import TokenBatch, string_hashes, text_keys


@dataclass(frozen=True)
class CuedBatch(Batch):
    """A batch to label. It can be cut, but not joined."""

    stop_counts: sp.csr_array = field(kw_only=True, default=None)  # (documents, the pipeline's stop words)
    marks: np.ndarray = field(kw_only=True, default=None)  # type: ignore[arg-type]  # from `marks_of`

    @classmethod
    def encode(cls, pipeline: Pipeline, tokens: TokenBatch) -> Self:
        marks = marks_of(tokens.columns["id"], tokens.document_keys)
        return cls(**vars(pipeline.encode(tokens)), stop_counts=_stop_counts(pipeline, tokens), marks=marks)

    def _part(self, indptr: np.ndarray, entries: Any, documents: Any, held_out: bool) -> Self:
        part = super()._part(indptr, entries, documents, held_out)
        return replace(part, stop_counts=self.stop_counts[documents], marks=self.marks[documents])


def marks_of(ids: pa.ChunkedArray, document_keys: np.ndarray) -> np.ndarray:
    """(documents, 2): a hash of each document's id and text, and one of its text alone, which is 0 for no text."""
    texts = text_keys(document_keys)
    return np.column_stack([scramble(string_hashes(ids.combine_chunks()) + texts), texts])


def with_stop_words(pipeline: Pipeline, batch: Batch) -> Batch:
    """A plain batch in which the stop words are numbered after the rows of Φ."""
    counts = batch.matrix(len(pipeline))
    if isinstance(batch, CuedBatch):
        counts = sp.hstack([counts, batch.stop_counts], format="csr")
    return Batch.of(counts, batch.keys, batch.weights, batch.vectors)


def _stop_counts(pipeline: Pipeline, tokens: TokenBatch) -> sp.csr_array:
    shape = len(tokens), len(pipeline.stop_words)
    text = tokens.named(pipeline.main.name).fields.get(pipeline.main.name)
    if text is None:
        return sp.csr_array(shape, dtype=np.float32)
    columns = pc.index_in(text.tokens, pa.array(pipeline.stop_words, text.tokens.type)).fill_null(-1).to_numpy()
    columns = columns.take(text.ids)
    found = columns >= 0
    return sp.csr_array((text.weights()[found], (text.rows()[found], columns[found])), shape)
