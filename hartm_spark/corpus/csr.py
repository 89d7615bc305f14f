"""The arrays of a sparse matrix, as compiled code takes them. SciPy's class is too slow to make for one text."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import row_sums, writable


class Csr(NamedTuple):
    """Compressed sparse rows. Within a row, indices may repeat and come in any order.

    A row is a document, of words or of topics. For Φ and n_wt it is a topic, so they are held transposed.
    """

    starts: np.ndarray  # (rows + 1,), int64
    indices: np.ndarray  # (cells,), int32
    values: np.ndarray  # (cells,)

    @classmethod
    def of(cls, matrix: sp.csr_array | np.ndarray) -> Self:
        if isinstance(matrix, np.ndarray):
            cells = np.flatnonzero(matrix != 0)
            width = matrix.shape[1]
            parts = cells.searchsorted(width * np.arange(len(matrix) + 1)), cells % width, matrix.take(cells)
        else:
            parts = matrix.indptr, matrix.indices, matrix.data
        return cls(*parts).widened()

    @property
    def lengths(self) -> np.ndarray:
        return self.starts[1:] - self.starts[:-1]

    def widened(self) -> Self:
        """In the types that the kernels are compiled for."""
        starts = writable(self.starts, np.int64)
        return type(self)(starts, writable(self.indices, np.int32), writable(self.values, np.float32))

    def astype(self, kind: type) -> Self:
        return self._replace(values=self.values.astype(kind, copy=False))

    def trimmed(self) -> Self:
        """Without the unused end of its arrays."""
        return type(self)(self.starts, self.indices[: self.starts[-1]], self.values[: self.starts[-1]])

    def span(self, first: int, last: int) -> Self:
        """Consecutive rows, which share these arrays."""
        cells = slice(self.starts[first], self.starts[last])
        return type(self)(self.starts[first : last + 1] - cells.start, self.indices[cells], self.values[cells])

    def only(self, cells: np.ndarray) -> Self:
        """Only the cells in a mask."""
        kept = cells.nonzero()[0]
        return type(self)(kept.searchsorted(self.starts), self.indices[kept], self.values[kept])

    def replaced(self, rows: np.ndarray, row: np.ndarray) -> Self:
        """With the dense `row`, (width,), in place of the rows in a mask."""
        lengths = np.where(rows, len(row), self.lengths)
        is_new = rows.repeat(lengths)
        stays = ~rows.repeat(self.lengths)
        indices = np.empty(len(is_new), np.int32)
        indices[is_new] = np.tile(np.arange(len(row)), rows.sum())
        indices[~is_new] = self.indices[stays]
        values = row[indices].astype(np.float32)
        values[~is_new] = self.values[stays]
        return type(self)(np.concatenate([[0], np.cumsum(lengths)]), indices, values)

    def normalised(self) -> Self:
        """Each row sums to 1."""
        return self._replace(values=self.values / row_sums(self.values, self.starts).repeat(self.lengths))

    def dense(self, width: int) -> np.ndarray:
        matrix = np.zeros((len(self.starts) - 1, width), np.float32)
        matrix[np.arange(len(matrix)).repeat(self.lengths), self.indices] = self.values
        return matrix

    def sparse(self, width: int) -> sp.csr_array:
        """A copy, (rows, width)."""
        return sp.csr_array((self.values, self.indices, self.starts), (len(self.starts) - 1, width), copy=True)

    def transposed(self, width: int) -> sp.csc_array:
        """(width, rows), which shares these arrays."""
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts  # SciPy would widen indices.
        return sp.csc_array((self.values, self.indices, starts), shape=(width, len(starts) - 1))
