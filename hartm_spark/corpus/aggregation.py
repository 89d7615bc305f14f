"""Sum the tasks' matrices in a tree of depth two: the tasks, then a reducer for each block of the matrix.

So the driver receives one matrix, however many tasks there are. The blocks hold whole numbers, and the order in
which they arrive does not matter.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np

from hartm_spark.corpus import sparse_sums
from hartm_spark.corpus.bag import Bag, Task
from hartm_spark.corpus.csr import Csr

_BLOCK_BYTES = 8 * 2**20  # Spark holds a record whole, and copies it several times.
_WAITING_COPIES = 4  # of a block, before a reducer adds them up: its memory must not grow with the tasks
_SPARSE_CELL_BYTES = 8  # a row's number and a float32
_MOST_FILLED = 0.7  # of a sparse matrix, about


class Extra(NamedTuple):
    """A task's result that is not summed. Their numbers share them out among the reducers."""

    number: int
    value: Any


class _Block(NamedTuple):
    number: int
    value: Any


@dataclass(frozen=True)
class _DenseBlocks:
    """Blocks of `size` rows. A block is the numbers of its rows that are not zero, and those rows."""

    shape: tuple[int, int]
    size: int

    def cut(self, matrix: np.ndarray, kind: type) -> Iterator[Any]:
        for first in range(0, len(matrix), self.size):
            values: np.ndarray = matrix[first : first + self.size].astype(kind, copy=False)
            touched = values.any(1)
            yield (slice(len(values)), values) if touched.all() else (np.flatnonzero(touched), values[touched])

    def add(self, blocks: list[Any], kind: type) -> Any:
        sums = np.zeros((self.size, self.shape[1]))
        for rows, values in blocks:
            sums[rows] += values
        return next(self.cut(sums, kind))

    def join(self, blocks: Iterable[_Block]) -> np.ndarray:
        matrix = np.zeros(self.shape, np.float32)
        for number, (rows, values) in blocks:
            matrix[number * self.size :][rows] = values
        return matrix


@dataclass(frozen=True)
class _SparseBlocks:
    """Blocks of `size` columns."""

    shape: tuple[int, int]
    size: int

    def cut(self, matrix: Csr, kind: type) -> Iterator[Csr]:
        for first in range(0, self.shape[1], self.size):
            yield matrix.span(first, min(first + self.size, self.shape[1])).astype(kind)

    def add(self, blocks: list[Csr], kind: type) -> Csr:
        return sparse_sums.summed(blocks, self.shape[0], kind, threads=1)

    def join(self, blocks: Iterable[_Block]) -> Csr:
        return sparse_sums.side_by_side([block.value for block in sorted(blocks, key=lambda block: block.number)])


_Blocks = _DenseBlocks | _SparseBlocks


def tree_sum(
    results: Bag[Any], shape: tuple[int, int], cells: float | None, extras: int, extra_bytes: float
) -> tuple[Any, list[Extra]]:
    """The float32 sum of the one matrix that each partition has, and the `Extra`s beside them.

    Sparse matrices sum to at most about `cells` cells; for dense ones it is None. `extras` of the extras are large,
    and take `extra_bytes` together.
    """
    found: list[Extra] = []
    if results.host.in_process and results.partitions == 1:
        (matrix,) = map(methodcaller("astype", np.float32), _without_extras(results.collect(), found))
        return matrix, found

    tasks = results.partitions
    budget = results.host.result_budget()
    size = 4.0 * math.prod(shape) if cells is None else _SPARSE_CELL_BYTES * min(_MOST_FILLED * math.prod(shape), cells)
    share = min(_BLOCK_BYTES, budget // 4, size // tasks + 2**16) / max(size, 1)
    length = shape[0 if cells is None else 1]
    blocks = (_DenseBlocks if cells is None else _SparseBlocks)(shape, max(1, min(int(share * length), length)))
    size += extra_bytes

    # Sums travel as float64 only while more remains to be added.
    local = results.map(partial(_cut, blocks, np.float32 if tasks == 1 else np.float64))
    if tasks == 1 and size <= budget:
        pieces = local.collect()
    elif 2 * size * tasks <= min(budget, _BLOCK_BYTES):  # A shuffle would cost more than it saves.
        pieces = _added(blocks, local.collect())
    else:
        reducers = min(max(math.ceil(length / blocks.size), extras), max(tasks, math.ceil(2 * size / budget)))
        shuffled = local.map(lambda _, some: ((piece.number % reducers, piece) for piece in some)).shuffle(reducers)
        pieces = shuffled.map(lambda _, some: _added(blocks, some)).collect(size / reducers + _BLOCK_BYTES)
    return blocks.join(_without_extras(pieces, found)), found


def _cut(blocks: _Blocks, kind: type, _: Task, results: Iterator[Any]) -> Iterator[_Block | Extra]:
    for result in results:
        if isinstance(result, Extra):
            yield result
        else:
            yield from (_Block(*numbered) for numbered in enumerate(blocks.cut(result, kind)))
        del result  # The matrix must be freed before the task goes on to its extras.


def _added(blocks: _Blocks, pieces: Iterable[_Block | Extra]) -> Iterator[_Block | Extra]:
    """Add up the tasks' copies of each block."""
    copies = defaultdict(list)
    for piece in pieces:
        if isinstance(piece, Extra):
            yield piece
            continue
        copies[piece.number].append(piece.value)
        if len(copies[piece.number]) == _WAITING_COPIES:
            copies[piece.number] = [blocks.add(copies[piece.number], np.float64)]
    for number, values in copies.items():
        yield _Block(number, blocks.add(values, np.float32))


def _without_extras(pieces: Iterable[Any], extras: list[Extra]) -> Iterator[Any]:
    """The extras are appended to the list as they go by."""
    for piece in pieces:
        if isinstance(piece, Extra):
            extras.append(piece)
        else:
            yield piece
        del piece  # as in `_cut`
