"""Products of a sparse matrix and a dense one, which take most of the seeded start's time.

Every sum runs in the order of the sparse matrix's entries, so no result depends on the number of threads.
"""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.kernels.simd import LANES, aligned, load, plus, prefetch, splat, store, times
from hartm_spark.runtime import in_threads, jit

_ROWS = 1024  # that a thread takes at a time
_AHEAD = 12  # entries between asking for a row and reading it


def sparse_product(left: sp.csr_array, right: np.ndarray) -> np.ndarray:
    """``left @ right`` in float32, on all cores."""
    columns = right.shape[1]
    width = -(-columns // LANES) * LANES
    padded = aligned(len(right) * width)
    padded.reshape(len(right), width)[:, :columns] = right
    result = np.empty((left.shape[0], columns), np.float32)
    indptr = np.asarray(left.indptr, np.int64)
    indices = np.asarray(left.indices, np.int32)
    data = np.asarray(left.data, np.float32)

    def block(first: int) -> None:
        rows = result[first : first + _ROWS]
        sums = aligned(len(rows) * width)
        _add_rows(indptr[first : first + _ROWS + 1], indices, data, padded, width, sums)
        rows[:] = sums.reshape(len(rows), width)[:, :columns]

    in_threads(block, range(0, len(result), _ROWS))
    return result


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
