"""Sum matrices of (words, topics) that are mostly zeros. Whole numbers add exactly, so their order cannot matter.

Each is a `Csr` of its transpose: `starts` has the columns, and `indices` the rows.
"""

import itertools
import threading
from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.corpus.csr import Csr
from hartm_spark.runtime import in_threads, jit

_LEAST_WAITING = 40_000_000  # terms that are collected before they are added up
_RANGE_CELLS = 1_000_000  # about so many terms are added by one call


class SparseSums:
    """One sum for all threads, like `SharedMatrix`. Terms wait until there are enough to pay for a sweep of the sum."""

    def __init__(self, shape: tuple[int, int], threads: int) -> None:
        self._height = shape[0]
        self._threads = threads
        self._lock = threading.Lock()
        self._waiting: list[Csr] = []
        self.values = Csr(np.zeros(shape[1] + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))

    def add(self, whole_numbers: Csr) -> None:
        with self._lock:
            self._waiting.append(whole_numbers)
            if sum(len(cells.indices) for cells in self._waiting) > max(_LEAST_WAITING, 2 * len(self.values.indices)):
                self.finish()

    def finish(self) -> None:
        self.values = summed([self.values, *self._waiting], self._height, np.float64, self._threads)
        self._waiting = []


def summed(terms: Sequence[Csr], height: int, kind: type, threads: int | None = None) -> Csr:
    """The cells of the sum that are above zero, once each and in ascending rows. They are added in float64."""
    sizes = np.sum([cells.starts for cells in terms], axis=0)
    bounds = np.unique([0, *np.searchsorted(sizes, range(_RANGE_CELLS, sizes[-1], _RANGE_CELLS)), len(sizes) - 1])

    def add(span: tuple[int, int]) -> Csr:
        first, last = span
        size = sizes[last] - sizes[first]
        together = Csr(sizes[first : last + 1] - sizes[first], np.empty(size, np.int32), np.empty(size))
        ends = together.starts[:-1].copy()
        for cells in terms:
            append_columns(cells.span(first, last), ends, together)
        _add_repeats(together, np.zeros(height), np.zeros(height // 64 + 1, np.uint64))
        starts, rows, values = together.trimmed()
        return Csr(starts, rows.copy(), values.astype(kind))

    return side_by_side(in_threads(add, list(itertools.pairwise(bounds)), threads))


def side_by_side(parts: Sequence[Csr]) -> Csr:
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    rows = np.concatenate([part.indices for part in parts])
    return Csr(np.cumsum(lengths), rows, np.concatenate([part.values for part in parts]))


@jit
def append_columns(cells: Csr, ends: np.ndarray, target: Csr) -> None:
    """Copy each column to its place `ends[column]` in `target`, and move that place on."""
    for column in range(len(ends)):
        shift = ends[column] - cells.starts[column]
        for cell in range(cells.starts[column], cells.starts[column + 1]):
            target.indices[np.uint64(shift + cell)] = cells.indices[np.uint64(cell)]
            target.values[np.uint64(shift + cell)] = cells.values[np.uint64(cell)]
        ends[column] = shift + cells.starts[column + 1]


@jit
def _add_repeats(cells: Csr, sums: np.ndarray, marks: np.ndarray) -> None:
    """In place. `sums` has a zero for each row, and `marks` a zero bit; both are left so."""
    one = np.uint64(1)
    filled = np.uint64(0)
    for column in range(len(cells.starts) - 1):
        for cell in range(cells.starts[column], cells.starts[column + 1]):
            row = np.uint64(cells.indices[np.uint64(cell)])
            sums[row] += cells.values[np.uint64(cell)]
            marks[row >> np.uint64(6)] |= one << (row & np.uint64(63))
        cells.starts[column] = filled
        for group in range(len(marks)):
            left = marks[group]
            marks[group] = 0
            while left:
                row = np.uint64(64 * group) + trailing_zeros(left)
                left &= left - one
                cells.indices[filled] = row
                cells.values[filled] = sums[row]
                filled += np.uint64(sums[row] > 0)
                sums[row] = 0
    cells.starts[-1] = filled
