"""A stand-in for a sentence encoder: a text's vector is a sum over its words. It is a thousand times as fast."""

import io
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import TokenBatch, string_hashes
from hartm_spark.vectors import MAX_DIMENSIONS


class Words(NamedTuple):
    """The distinct words of each document's running texts. Stop words are among them, since an encoder reads those."""

    present: sp.csr_array  # (documents, words): 1 over the root of the document's words, so a row has length 1
    hashes: np.ndarray  # (words,), ascending

    @classmethod
    def of(cls, documents: np.ndarray, words: np.ndarray, hashes: np.ndarray, count: int) -> Self:
        """From each token's document, of `count`, and its place in `hashes`. Tokens and hashes may repeat."""
        distinct, places = np.unique(hashes, return_inverse=True)
        present = sp.csr_array((np.ones(len(words), np.float32), (documents, places[words])), (count, len(distinct)))
        lengths = np.diff(present.indptr)
        present.data = np.repeat(np.maximum(lengths, 1) ** -0.5, lengths).astype(np.float32)
        return cls(present, distinct)

    @classmethod
    def in_batch(cls, batch: TokenBatch) -> Self:
        parts = [(np.zeros(0, np.int32), np.zeros(0, np.int64), np.zeros(0, np.uint64))]
        for text in (field for field in batch.fields.values() if field.joined is not None):
            before = sum(len(hashes) for _, _, hashes in parts)
            parts.append((text.rows(), text.ids.astype(np.int64) + before, string_hashes(text.tokens)))
        documents, words, hashes = map(np.concatenate, zip(*parts, strict=True))
        return cls.of(documents, words, hashes, len(batch))


@dataclass(frozen=True)
class WordVectors:
    hashes: np.ndarray  # (words,), ascending
    vectors: np.ndarray  # (words, dimensions)
    mean: np.ndarray  # (dimensions,): what every text has

    def __call__(self, words: Words) -> np.ndarray:
        """(documents, dimensions), the same in any batch. A text that has none of the words gets zeros."""
        sums, has_any = self.sums(words)
        return sums * has_any[:, None]

    def sums(self, words: Words) -> tuple[np.ndarray, np.ndarray]:
        """Each document's words added to the mean, and whether it has any of them."""
        rows = places_in(self.hashes, words.hashes)
        known = words.present[:, np.flatnonzero(rows >= 0)].sorted_indices()
        return known @ self.vectors[rows[rows >= 0]] + self.mean, np.diff(known.indptr) > 0

    def to_bytes(self) -> bytes:
        """A NumPy file of records, with the mean first."""
        records = np.zeros(len(self.hashes) + 1, _record(len(self.mean)))
        records["hash"][1:] = self.hashes
        records["vector"] = np.vstack([self.mean, self.vectors])
        file = io.BytesIO()
        np.save(file, records, allow_pickle=False)
        return file.getvalue()


@lru_cache(maxsize=1)
def load_word_vectors(data: bytes) -> WordVectors:
    """One copy for each process. Raises ValueError if the bytes are not from `to_bytes`."""
    records = np.lib.format.read_array(io.BytesIO(data), allow_pickle=False)
    dimensions = (records.dtype.itemsize - 8) // 2
    if not (1 < dimensions <= MAX_DIMENSIONS and records.dtype == _record(dimensions) and records.ndim == 1):
        raise ValueError("it does not hold words' vectors")
    vectors = records["vector"].astype(np.float32)
    if not (len(vectors) and np.isfinite(vectors).all()):
        raise ValueError("its vectors are missing or not finite")
    return WordVectors(records["hash"][1:].copy(), vectors[1:], vectors[0])


def _record(dimensions: int) -> np.dtype:
    return np.dtype([("hash", "<u8"), ("vector", "<f2", dimensions)])
