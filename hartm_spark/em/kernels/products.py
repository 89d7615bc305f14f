"""Products of a sparse matrix and a dense one, for the seeded start and for short documents' vectors.

Every sum runs in the order of the sparse matrix's entries, so no result depends on the number of threads.
"""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.kernels.simd import LANES, aligned, load_as_floats, plus, prefetch, splat, store, times
from hartm_spark.runtime import in_threads, jit

_PANEL = 4 * LANES  # columns of the dense matrix whose sums are held in registers
_ROWS = 1024  # of the sparse matrix, that a thread takes at a time
_AHEAD = 16  # entries between asking for a row and reading it
_ROUNDED_FROM = 2 * _PANEL + 1  # columns


class RightFactor:
    """A dense matrix, copied once into the layout that the products read.

    With `rounded`, each column is kept as 16-bit multiples of its own unit. The products wait on memory, so that
    makes them faster.
    """

    def __init__(self, matrix: np.ndarray, rounded: bool = False, threads: int | None = 1) -> None:
        self.rows, self._columns = matrix.shape
        matrix = np.ascontiguousarray(matrix, np.float32)
        self._panels = in_threads(
            lambda first: _Panel(matrix, first, rounded), range(0, self._columns, _PANEL), threads
        )

    def product(self, left: sp.csr_array, threads: int | None = None) -> np.ndarray:
        """``left @ matrix`` in float32; on all cores by default."""
        result = np.empty((left.shape[0], self._columns), np.float32)
        indptr, indices, data = csr_arrays(left)

        def block(place: tuple[int, int]) -> None:
            number, first = place
            panel = self._panels[number]
            cells = result[first : first + _ROWS, number * _PANEL : (number + 1) * _PANEL]
            sums = np.empty((len(cells), _PANEL), np.float32)
            _times_panel(indptr[first : first + _ROWS + 1], indices, data, panel.cells, panel.width, sums.ravel())
            np.multiply(sums[:, : cells.shape[1]], panel.units, out=cells)

        # Panel by panel, so that the threads share one in the cache.
        places = [(number, first) for number in range(len(self._panels)) for first in range(0, len(result), _ROWS)]
        in_threads(block, places, threads)
        return result


class _Panel:
    """Up to _PANEL columns, as flattened rows of `width` cells. A column's values are its cells times its unit."""

    def __init__(self, matrix: np.ndarray, first: int, rounded: bool) -> None:
        columns = matrix[:, first : first + _PANEL]
        rows, count = columns.shape
        self.width = _PANEL if count > _PANEL // 2 else _PANEL // 2
        self.units = np.ones(count, np.float32)
        if rounded:
            self.cells = aligned(rows * self.width // 2).view(np.int16)
            _round_columns(matrix, first, self.units, self.cells.reshape(rows, self.width))
        else:
            self.cells = aligned(rows * self.width)
            self.cells.reshape(rows, self.width)[:, :count] = columns


def sparse_product(left: sp.csr_array, right: np.ndarray) -> np.ndarray:
    """``left @ right`` in float32, on all cores. A wide `right` is rounded, to about four digits."""
    return RightFactor(right, rounded=right.shape[1] >= _ROUNDED_FROM, threads=None).product(left)


def csr_arrays(matrix: sp.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """indptr, indices and data, in the types that the products are compiled for."""
    indptr = np.asarray(matrix.indptr, np.int64)
    return indptr, np.asarray(matrix.indices, np.int32), np.asarray(matrix.data, np.float32)


@jit
def _round_columns(matrix: np.ndarray, first: int, units: np.ndarray, cells: np.ndarray) -> None:
    """Choose the `units` of the columns from `first` on, and write them to `cells` as multiples of those."""
    for column in range(len(units)):
        units[column] = 1e-30
    for row in range(len(matrix)):
        values = matrix[row, first:]
        for column in range(len(units)):
            units[column] = max(units[column], abs(values[column]) * np.float32(1 / 32_000))
    for row in range(len(matrix)):
        values = matrix[row, first:]
        for column in range(len(units)):
            cells[row, column] = np.int32(np.rint(values[column] / units[column]))


@jit
def _times_panel(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, panel: np.ndarray, width: int, sums: np.ndarray
) -> None:
    """sums = (some CSR rows) @ panel. Both dense matrices are flattened, and `sums` has _PANEL columns."""
    for row in range(len(indptr) - 1):
        a = b = c = d = splat(np.float32(0))
        for entry in range(indptr[row], indptr[row + 1]):
            value = splat(data[np.uint64(entry)])
            source = np.intp(indices[np.uint64(entry)]) * width
            soon = np.intp(indices[np.uint64(min(entry + _AHEAD, len(indices) - 1))]) * width
            for line in range(0, _PANEL, 64 // panel.itemsize):
                prefetch(panel, soon + line)
            a = plus(a, times(value, load_as_floats(panel, source)))
            b = plus(b, times(value, load_as_floats(panel, source + LANES)))
            if width == _PANEL:
                c = plus(c, times(value, load_as_floats(panel, source + 2 * LANES)))
                d = plus(d, times(value, load_as_floats(panel, source + 3 * LANES)))
        store(sums, row * _PANEL, a)
        store(sums, row * _PANEL + LANES, b)
        store(sums, row * _PANEL + 2 * LANES, c)
        store(sums, row * _PANEL + 3 * LANES, d)


@jit
def add_by_label(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    """``sums[labels[i]] += weights[i] * points[i]``. `points` and `sums` have a column per dimension."""
    for i in range(len(points)):
        label = np.uint64(labels[i])
        weight = weights[i]
        for column in range(points.shape[1]):
            sums[label, column] += weight * points[i, column]


@jit
def add_sparse_by_label(
    indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, labels: np.ndarray, sums: np.ndarray
) -> None:
    """Add each CSR row to the column of `sums`, (the rows' columns, labels), that its label names."""
    for row in range(len(labels)):
        label = np.uint64(labels[row])
        for entry in range(indptr[row], indptr[row + 1]):
            sums[np.uint64(indices[np.uint64(entry)]), label] += data[np.uint64(entry)]
