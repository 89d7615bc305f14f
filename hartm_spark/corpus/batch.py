"""Documents as rows of word numbers: what the kernel reads."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.numeric import compact, scramble, spans
from hartm_spark.runtime import jit
from hartm_spark.vectors import common_dimensions, vector_hashes

_MOST_DOCUMENTS = 16_384  # keeps a batch's Θ small when documents are short


@dataclass(frozen=True)
class Batch:
    """A CSR matrix of n_dw, with the words of each document in ascending order."""

    indptr: np.ndarray  # (documents + 1,): where each document's entries start
    words: np.ndarray  # (entries,): rows of Φ
    counts: np.ndarray  # (entries,)
    keys: np.ndarray  # (documents,): a hash of each document's tokens
    weights: np.ndarray  # (documents,): they scale a document's part in n_wt, and leave its mixture alone
    held_out: bool = False
    vectors: np.ndarray | None = None  # (documents, dimensions), from `quantized`; zeros where a document has none
    are_copies: np.ndarray | None = None  # (documents,): which repeat another document; None if none does

    @classmethod
    def of(
        cls,
        matrix: sp.csr_array,
        keys: np.ndarray,
        weights: np.ndarray | None = None,
        vectors: np.ndarray | None = None,
    ) -> Self:
        words = matrix.indices.astype(np.uint16 if matrix.shape[1] <= 2**16 else np.int32, copy=False)
        weights = np.ones(len(keys), np.float32) if weights is None else weights
        return cls(matrix.indptr.astype(np.int64), words, compact(matrix.data), keys, weights, vectors=vectors)

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        lengths = np.concatenate([[0], *(np.diff(batch.indptr) for batch in batches)])
        names = ("words", "counts", "keys", "weights")
        words, counts, keys, weights = (np.concatenate([getattr(batch, name) for batch in batches]) for name in names)
        joined = cls(np.cumsum(lengths), words, counts, keys, weights, batches[0].held_out, _joined_vectors(batches))
        return joined.marking(~np.concatenate([batch.are_originals() for batch in batches]))

    def marking(self, are_copies: np.ndarray) -> Self:
        return replace(self, are_copies=are_copies if are_copies.any() else None)

    def are_originals(self) -> np.ndarray:
        return np.ones(len(self), bool) if self.are_copies is None else ~self.are_copies

    def __len__(self) -> int:
        return len(self.keys)

    def matrix(self, width: int) -> sp.csr_array:
        arrays = (self.counts.astype(np.float32), self.words.astype(np.int32), self.indptr.astype(np.int32))
        return sp.csr_array(arrays, shape=(len(self), width))

    def widened(self) -> Self:
        """In the types that the kernels are compiled for. Arrays that have them already are shared."""
        words = writable(self.words, np.int32)
        counts = writable(self.counts, np.float32)
        return self if words is self.words and counts is self.counts else replace(self, words=words, counts=counts)

    def weighted(self) -> np.ndarray:
        """Each entry's count, times its document's weight. It may be the batch's own array."""
        counts = writable(self.counts, np.float32)
        return counts if (self.weights == 1).all() else counts * np.repeat(self.weights, np.diff(self.indptr))

    def content_hashes(self) -> np.ndarray:
        """(documents,): a hash of each document's words, counts and vector."""
        wide = self.widened()
        hashes = np.zeros(len(self), np.uint64)
        _add_hashes(writable(self.indptr, np.int64), wide.words, wide.counts.view(np.uint32), hashes)
        return hashes if self.vectors is None else hashes + vector_hashes(self.vectors)

    def rows(self) -> np.ndarray:
        """The document of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.indptr))

    def take(self, documents: np.ndarray, held_out: bool = False) -> Self:
        starts, stops = self.indptr[:-1][documents], self.indptr[1:][documents]
        indptr = np.concatenate([[0], np.cumsum(stops - starts)])
        return self._part(indptr, lambda values: spans(values, starts, stops), documents, held_out)

    def cut(self, entries: int) -> Iterator[Self]:
        """Consecutive pieces, each with about `entries` entries."""
        first = 0
        while first < len(self):
            last = int(np.searchsorted(self.indptr, self.indptr[first] + entries))
            last = min(max(last, first + 1), first + _MOST_DOCUMENTS, len(self))
            yield self.span(slice(first, last))
            first = last

    def span(self, documents: slice) -> Self:
        """Consecutive documents, which share this batch's arrays."""
        first, last, _ = documents.indices(len(self))
        entries = slice(self.indptr[first], self.indptr[last])
        return self._part(self.indptr[first : last + 1] - entries.start, itemgetter(entries), documents, self.held_out)

    def _part(self, indptr: np.ndarray, entries: Any, documents: Any, held_out: bool) -> Self:
        """`entries` picks those of the `documents` from an array."""
        return type(self)(
            indptr,
            entries(self.words),
            entries(self.counts),
            self.keys[documents],
            self.weights[documents],
            held_out,
            None if self.vectors is None else self.vectors[documents],
            None if self.are_copies is None else self.are_copies[documents],
        )


@jit
def _add_hashes(indptr: np.ndarray, words: np.ndarray, count_bits: np.ndarray, hashes: np.ndarray) -> None:
    for d in range(len(hashes)):
        for i in range(indptr[d], indptr[d + 1]):
            hashes[d] += scramble(np.uint64(words[i]) << np.uint64(32) | np.uint64(count_bits[i]))


def _joined_vectors(batches: Sequence[Batch]) -> np.ndarray | None:
    sizes = [batch.vectors.shape[1] for batch in batches if batch.vectors is not None]
    if not sizes:
        return None
    dimensions = common_dimensions(sizes)
    parts = [np.zeros((len(one), dimensions), np.int16) if one.vectors is None else one.vectors for one in batches]
    return np.concatenate(parts)


def writable(array: np.ndarray, kind: type) -> np.ndarray:
    """A contiguous, writable array of this type, copied only if need be. numba compiles anew for any other."""
    array = np.ascontiguousarray(array, kind)
    return array if array.flags.writeable else array.copy()


def row_sums(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The sum of each ``values[starts[d]:starts[d + 1]]``, with the same bits in any batch."""
    filled = starts[1:] > starts[:-1]
    sums = np.zeros(len(filled), values.dtype)
    sums[filled] = np.add.reduceat(values, starts[:-1][filled])
    return sums


def evened(batches: Iterable[Batch], entries: int) -> Iterator[Batch]:
    """Regroup the documents into batches of about `entries` entries. Held-out documents get batches of their own."""
    waiting: dict[bool, list[Batch]] = {False: [], True: []}
    for batch in batches:
        group = waiting[batch.held_out]
        group.append(batch)
        if sum(len(member.words) for member in group) >= entries:
            *full, rest = Batch.join(group).cut(entries)
            yield from full
            group[:] = [rest]
    for group in waiting.values():
        if group:
            yield from Batch.join(group).cut(entries)
