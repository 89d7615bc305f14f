"""Products of a sparse matrix and a dense one, for the seeded start and for short documents' vectors.

Every sum runs in the order of the sparse matrix's entries, so no result depends on the number of threads.
"""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.kernels.simd import LANES, aligned, load, plus, prefetch, splat, store, times
from hartm_spark.runtime import in_threads, jit

_ROWS = 1024  # that a thread takes at a time
_AHEAD = 12  # entries between asking for a row and reading it


class RightFactor:
    """A dense matrix, copied once into the layout that the products read."""

    def __init__(self, matrix: np.ndarray) -> None:
        self.rows, self._columns = matrix.shape
        self._width = -(-self._columns // LANES) * LANES
        self._padded = aligned(self.rows * self._width)
        self._padded.reshape(self.rows, self._width)[:, : self._columns] = matrix

    def product(self, left: sp.csr_array, threads: int | None = None) -> np.ndarray:
        """``left @ matrix`` in float32; on all cores by default."""
        result = np.empty((left.shape[0], self._columns), np.float32)
        indptr = np.asarray(left.indptr, np.int64)
        indices = np.asarray(left.indices, np.int32)
        data = np.asarray(left.data, np.float32)

        def block(first: int) -> None:
            rows = result[first : first + _ROWS]
            sums = aligned(len(rows) * self._width)
            _add_rows(indptr[first : first + _ROWS + 1], indices, data, self._padded, self._width, sums)
            rows[:] = sums.reshape(len(rows), self._width)[:, : self._columns]

        in_threads(block, range(0, len(result), _ROWS), threads)
        return result


def sparse_product(left: sp.csr_array, right: np.ndarray) -> np.ndarray:
    """``left @ right`` in float32, on all cores."""
    return RightFactor(right).product(left)


@jit
def _add_rows(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, right: np.ndarray, width: int, sums: np.ndarray
) -> None:
    """sums += (some CSR rows) @ right. Both dense matrices are flattened, with rows of `width` columns."""
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            value = splat(data[np.uint64(entry)])
            source = np.intp(indices[np.uint64(entry)]) * width
            soon = np.intp(indices[np.uint64(min(entry + _AHEAD, len(indices) - 1))]) * width
            for column in range(0, width, LANES):
                prefetch(right, soon + column)
                at = row * width + column
                store(sums, at, plus(load(sums, at), times(value, load(right, source + column))))


@jit
def add_by_label(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """``sums[labels[i]] += weights[i] * points[i]``. `points` and `sums` have a column per dimension."""
    for i in range(len(points)):
        label = np.uint64(labels[i])
        weight = weights[i]
        for column in range(points.shape[1]):
            sums[label, column] += weight * points[i, column]
