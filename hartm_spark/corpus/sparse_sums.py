"""Sum matrices of (words, topics) that are mostly zeros. Whole numbers add exactly, so their order cannot matter.

Each is a `Csr` of its transpose: `starts` has the columns, and `indices` the rows.
"""

import itertools
import threading
from collections.abc import Sequence

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.corpus.csr import Csr
from hartm_spark.runtime import in_threads, jit, return_freed_memory

_LEAST_WAITING = 20_000_000  # terms that are collected before they are added up
_BLOCKS = 32  # of columns
_RETURNED_CELLS = 10_000_000  # that are copied between two returns of memory to the system
_RANGE_CELLS = 1_000_000  # about so many terms are added by one call


class SparseSums:
    """One sum for all threads, like `SharedMatrix`. Terms wait until there are enough to pay for a sweep of the sum.

    The sum is held in blocks of columns, which are replaced one at a time, so that it is never there twice.
    """

    def __init__(self, shape: tuple[int, int], threads: int) -> None:
        self._height, width = shape
        self._threads = threads
        self._lock = threading.Lock()
        self._waiting: list[Csr] = []
        self._spans = list(itertools.pairwise(np.unique(np.linspace(0, width, _BLOCKS + 1).astype(int)).tolist()))
        self._blocks = [_empty(last - first) for first, last in self._spans]
        self.values = _empty(width)  # once it is finished

    def add(self, whole_numbers: Csr) -> None:
        with self._lock:
            self._waiting.append(whole_numbers)
            if _cells(self._waiting) > max(_LEAST_WAITING, _cells(self._blocks) // 2):
                self._add_waiting()

    def finish(self) -> None:
        self._add_waiting()
        self.values = side_by_side(self._blocks)

    def _add_waiting(self) -> None:
        def add(number: int) -> None:
            terms = [self._blocks[number], *(cells.span(*self._spans[number]) for cells in self._waiting)]
            self._blocks[number] = summed(terms, self._height, np.float64, threads=1)

        in_threads(add, range(len(self._blocks)), self._threads)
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


def side_by_side(parts: list[Csr]) -> Csr:
    """It empties `parts`, and frees each once it is copied."""
    starts = np.cumsum(np.concatenate([[0], *(np.diff(part.starts) for part in parts)]))
    end = starts[-1]
    joined = Csr(starts, np.empty(end, parts[0].indices.dtype), np.empty(end, parts[0].values.dtype))
    while parts:
        _, rows, values = parts.pop()
        joined.indices[end - len(rows) : end] = rows
        joined.values[end - len(rows) : end] = values
        if end // _RETURNED_CELLS > (end - len(rows)) // _RETURNED_CELLS:
            return_freed_memory()
        end -= len(rows)
    return joined


def _empty(width: int) -> Csr:
    return Csr(np.zeros(width + 1, np.int64), np.zeros(0, np.int32), np.zeros(0))


def _cells(matrices: list[Csr]) -> int:
    return sum(len(cells.indices) for cells in matrices)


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
