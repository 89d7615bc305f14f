"""Documents' mixtures of topics, in a form whose size does not grow with the number of leaves."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import row_sums, writable

LIKELY = 0.01
"""Smaller probabilities are left out of the documents table."""


class Rows(NamedTuple):
    """A CSR matrix of documents x topics, in no order within a row. SciPy's own is too slow to make for one text."""

    starts: np.ndarray  # (documents + 1,), int64
    topics: np.ndarray  # (entries,), int32
    values: np.ndarray  # (entries,), float32

    @classmethod
    def of(cls, matrix: sp.csr_array | np.ndarray) -> Self:
        if isinstance(matrix, np.ndarray):
            cells = np.flatnonzero(matrix != 0)
            width = matrix.shape[1]
            parts = cells.searchsorted(width * np.arange(len(matrix) + 1)), cells % width, matrix.take(cells)
        else:
            parts = matrix.indptr, matrix.indices, matrix.data
        return cls(writable(parts[0], np.int64), writable(parts[1], np.int32), writable(parts[2], np.float32))

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def only(self, entries: np.ndarray) -> Self:
        """Only the entries in a mask."""
        kept = entries.nonzero()[0]
        return type(self)(kept.searchsorted(self.starts), self.topics[kept], self.values[kept])

    def replaced(self, documents: np.ndarray, mixture: np.ndarray) -> Self:
        """With `mixture`, (topics,), for the documents in a mask."""
        lengths = np.where(documents, len(mixture), self.lengths)
        is_new = documents.repeat(lengths)
        stays = ~documents.repeat(self.lengths)
        topics = np.empty(len(is_new), np.int32)
        topics[is_new] = np.tile(np.arange(len(mixture)), documents.sum())
        topics[~is_new] = self.topics[stays]
        values = mixture[topics].astype(np.float32)
        values[~is_new] = self.values[stays]
        return type(self)(np.concatenate([[0], np.cumsum(lengths)]), topics, values)

    def normalised(self) -> Self:
        return type(self)(
            self.starts, self.topics, self.values / row_sums(self.values, self.starts).repeat(self.lengths)
        )

    def dense(self, width: int) -> np.ndarray:
        matrix = np.zeros((len(self.starts) - 1, width), np.float32)
        matrix[np.arange(len(matrix)).repeat(self.lengths), self.topics] = self.values
        return matrix

    def sparse(self, width: int) -> sp.csr_array:
        return sp.csr_array((self.values, self.topics, self.starts), (len(self.starts) - 1, width), copy=True)


class Mixtures(NamedTuple):
    """p(t|d) on every level. The levels above the lowest are small, so they are dense."""

    upper: np.ndarray  # (documents, topics of those levels side by side), float32
    leaves: Rows

    @classmethod
    def of(cls, upper: Sequence[np.ndarray], leaves: Rows) -> Self:
        none = np.zeros((len(leaves.starts) - 1, 0), np.float32)
        return cls(writable(np.concatenate([none, *upper], axis=1), np.float32), leaves)

    def by_level(self, level_starts: np.ndarray) -> list[np.ndarray]:
        """Documents x topics for each level. `level_starts` is the tree's."""
        *upper, (first, last) = pairwise(level_starts.tolist())
        return [*(self.upper[:, start:stop].copy() for start, stop in upper), self.leaves.dense(last - first)]
