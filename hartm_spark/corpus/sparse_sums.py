"""Sum matrices of (words, topics) that are mostly zeros. Whole numbers add exactly, so their order cannot matter."""

import itertools
import threading
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.runtime import in_threads, jit

_LEAST_WAITING = 40_000_000  # terms that are collected before they are added up
_RANGE_CELLS = 1_000_000  # about so many terms are added by one call


class Cells(NamedTuple):
    """The arrays of a CSC matrix. Within a column, rows may repeat and come in any order."""

    starts: np.ndarray  # (columns + 1,), int64
    rows: np.ndarray  # (cells,), int32
    values: np.ndarray  # (cells,)

    def trimmed(self) -> Self:
        """Without the unused end of its arrays."""
        return type(self)(self.starts, self.rows[: self.starts[-1]], self.values[: self.starts[-1]])

    def astype(self, kind: type) -> Self:
        return self._replace(values=self.values.astype(kind, copy=False))

    def columns(self, first: int, last: int) -> Self:
        cells = slice(self.starts[first], self.starts[last])
        return type(self)(self.starts[first : last + 1] - cells.start, self.rows[cells], self.values[cells])

    def matrix(self, height: int) -> sp.csc_array:
        starts = self.starts.astype(np.int32) if self.starts[-1] < 2**31 else self.starts  # SciPy would widen the rows.
        return sp.csc_array((self.values, self.rows, starts), shape=(height, len(starts) - 1))


class SparseSums:
    """One sum for all threads, like `SharedMatrix`. Terms wait until there are enough to pay for a sweep of the sum."""

    def __init__(self, shape: tuple[int, int], threads: int) -> None:
        self._height = shape[0]
        self._threads = threads
        self._lock = threading.Lock()
        self._waiting: list[Cells] = []
        self.values = Cells(np.zeros(shape[1] + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))

    def add(self, whole_numbers: Cells) -> None:
        with self._lock:
            self._waiting.append(whole_numbers)
            if sum(len(cells.rows) for cells in self._waiting) > max(_LEAST_WAITING, 2 * len(self.values.rows)):
                self.finish()

    def finish(self) -> None:
        self.values = summed([self.values, *self._waiting], self._height, np.float64, self._threads)
        self._waiting = []


def summed(terms: Sequence[Cells], height: int, kind: type, threads: int | None = None) -> Cells:
    """The cells of the sum that are above zero, once each and in ascending rows. They are added in float64."""
    sizes = np.sum([cells.starts for cells in terms], axis=0)
    bounds = np.unique([0, *np.searchsorted(sizes, range(_RANGE_CELLS, sizes[-1], _RANGE_CELLS)), len(sizes) - 1])

    def add(span: tuple[int, int]) -> Cells:
        first, last = span
        size = sizes[last] - sizes[first]
        together = Cells(sizes[first : last + 1] - sizes[first], np.empty(size, np.int32), np.empty(size))
        ends = together.starts[:-1].copy()
        for cells in terms:
            append_columns(cells.columns(first, last), ends, together)
        _add_repeats(together, np.zeros(height), np.zeros(height // 64 + 1, np.uint64))
        starts, rows, values = together.trimmed()
        return Cells(starts, rows.copy(), values.astype(kind))

    return side_by_side(in_threads(add, list(itertools.pairwise(bounds)), threads))


def side_by_side(parts: Sequence[Cells]) -> Cells:
    lengths = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    rows = np.concatenate([part.rows for part in parts])
    return Cells(np.cumsum(lengths), rows, np.concatenate([part.values for part in parts]))


@jit
def append_columns(cells: Cells, ends: np.ndarray, target: Cells) -> None:
    """Copy each column to its place `ends[column]` in `target`, and move that place on."""
    for column in range(len(ends)):
        shift = ends[column] - cells.starts[column]
        for cell in range(cells.starts[column], cells.starts[column + 1]):
            target.rows[np.uint64(shift + cell)] = cells.rows[np.uint64(cell)]
            target.values[np.uint64(shift + cell)] = cells.values[np.uint64(cell)]
        ends[column] = shift + cells.starts[column + 1]


@jit
def _add_repeats(cells: Cells, sums: np.ndarray, marks: np.ndarray) -> None:
    """In place. `sums` has a zero for each row, and `marks` a zero bit; both are left so."""
    one = np.uint64(1)
    filled = np.uint64(0)
    for column in range(len(cells.starts) - 1):
        for cell in range(cells.starts[column], cells.starts[column + 1]):
            row = np.uint64(cells.rows[np.uint64(cell)])
            sums[row] += cells.values[np.uint64(cell)]
            marks[row >> np.uint64(6)] |= one << (row & np.uint64(63))
        cells.starts[column] = filled
        for group in range(len(marks)):
            left = marks[group]
            marks[group] = 0
            while left:
                row = np.uint64(64 * group) + trailing_zeros(left)
                left &= left - one
                cells.rows[filled] = row
                cells.values[filled] = sums[row]
                filled += np.uint64(sums[row] > 0)
                sums[row] = 0
    cells.starts[-1] = filled
