"""Sum a step over an RDD of batches, in a tree of depth two: the tasks, then a reducer for each block of the matrix.

So the driver receives one matrix, however many tasks there are. The blocks hold whole numbers, and the order in
which they arrive does not matter.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np
from pyspark import RDD
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sparse_sums import Cells, side_by_side, summed
from hartm_spark.corpus.sums import Fingerprint, Statistics, Step, fold, is_sparse
from hartm_spark.em.steps import EStep
from hartm_spark.engines.spark.sharing import Shared, broadcast
from hartm_spark.engines.spark.transport import by_number, fetch, result_budget
from hartm_spark.engines.spark.workers import settle
from hartm_spark.runtime import cores, in_threads

_BLOCK_BYTES = 8 * 2**20
_SPARSE_CELL_BYTES = 8
_MOST_FILLED = 0.7  # of a sparse matrix, about
_BLOCK, _PART, _TOTALS = range(3)


class SentWork(NamedTuple):
    """`SideWork` that has been broadcast."""

    shared: Shared
    parts: int


class _Piece(NamedTuple):
    kind: int
    number: int
    value: Any  # a block of the matrix, a part of the side work, or a task's fingerprint and its totals


@dataclass(frozen=True)
class _RowBlocks:
    """A dense matrix in blocks of `size` rows. A block is the numbers of its rows that are not zero, and those rows."""

    shape: tuple[int, int]
    size: int

    @property
    def count(self) -> int:
        return math.ceil(self.shape[0] / self.size)

    def cut(self, matrix: np.ndarray, number: int, kind: type) -> Any:
        values: np.ndarray = matrix[number * self.size :][: self.size].astype(kind, copy=False)
        touched = values.any(1)
        return (slice(len(values)), values) if touched.all() else (np.flatnonzero(touched), values[touched])

    def add(self, blocks: list[Any], kind: type) -> Any:
        sums = np.zeros((self.size, self.shape[1]))
        for rows, values in blocks:
            sums[rows] += values
        return self.cut(sums, 0, kind)

    def join(self, blocks: Iterable[tuple[int, Any]]) -> np.ndarray:
        matrix = np.zeros(self.shape, np.float32)
        for number, (rows, values) in blocks:
            matrix[number * self.size :][rows] = values
        return matrix


@dataclass(frozen=True)
class _ColumnBlocks:
    """A sparse matrix in blocks of `size` columns."""

    shape: tuple[int, int]
    size: int

    @property
    def count(self) -> int:
        return math.ceil(self.shape[1] / self.size)

    def cut(self, matrix: Cells, number: int, kind: type) -> Cells:
        return matrix.columns(number * self.size, min((number + 1) * self.size, self.shape[1])).astype(kind)

    def add(self, blocks: list[Cells], kind: type) -> Cells:
        return summed(blocks, self.shape[0], kind, threads=1)

    def join(self, blocks: Iterable[tuple[int, Cells]]) -> Cells:
        by_place = dict(blocks)
        return side_by_side([by_place[number] for number in range(self.count)])


_Blocks = _RowBlocks | _ColumnBlocks


def summed_in_a_tree(
    rdd: RDD, entries: float, step: Step, side: SentWork | None, threads: int
) -> tuple[Statistics, Fingerprint]:
    """Also returns which documents the tasks saw. `entries` is about how many the batches have."""
    budget = result_budget(rdd.context)
    tasks = rdd.getNumPartitions()
    words, topics = step.shape
    size = side_size = 4.0 * words * topics
    if is_sparse(step):  # Its sum has up to a cell for each entry, and its side work a number for each of Φ's.
        size = _SPARSE_CELL_BYTES * min(_MOST_FILLED * words * topics, entries + words)
        side_size = 4 * (cast(EStep, step).inference.cells or 0)
    share = min(_BLOCK_BYTES, budget // 4, size // tasks + 2**16) / max(size, 1)
    blocks: _Blocks = _RowBlocks(step.shape, max(1, min(int(share * words), words)))
    if is_sparse(step):
        blocks = _ColumnBlocks(step.shape, max(1, int(share * topics)))
    size += side_size if side else 0

    with broadcast(rdd.context, step) as shared:
        local = rdd.mapPartitionsWithIndex(partial(_local_pieces, shared, side, blocks, threads, tasks))
        pieces: Iterable[_Piece]
        if tasks == 1 and size <= budget:
            pieces = local.collect()
        elif 2 * size * tasks <= min(budget, _BLOCK_BYTES):  # A shuffle would cost more than it saves.
            pieces = _added(blocks, local.collect())
        else:
            reducers = min(max(blocks.count, side.parts if side else 0), max(tasks, math.ceil(2 * size / budget)))
            shuffled = by_number(local.map(lambda piece: (piece.number % reducers, piece)), reducers).values()
            pieces = fetch(shuffled.mapPartitions(partial(_added, blocks)), size / reducers + _BLOCK_BYTES)
        return _collected(blocks, pieces, side.parts if side else 0)


def _local_pieces(
    shared: Shared,
    side: SentWork | None,
    blocks: _Blocks,
    threads: int,
    tasks: int,
    task: int,
    batches: Iterable[Batch],
) -> Iterator[_Piece]:
    """One task's sums, as float64 only while more remains to be added, and its share of the side work."""
    threads = min(threads, cores())
    seen: list[Fingerprint] = []

    def noted(batch: Batch) -> Batch:
        seen.append(Fingerprint.of(batch.keys))
        return batch

    sums = fold(shared.value, map(noted, batches), threads)
    yield _Piece(_TOTALS, task, (sum(seen, Fingerprint()), sums.totals))
    for number in range(blocks.count):
        yield _Piece(_BLOCK, number, blocks.cut(sums.matrix, number, np.float32 if tasks == 1 else np.float64))
    del sums
    if side and (numbers := range(task, side.parts, tasks)):
        with threadpool_limits(1):  # BLAS rounds differently on different numbers of threads.
            parts = in_threads(partial(side.shared.value.part, shared.value), numbers, threads)
        yield from (_Piece(_PART, number, part) for number, part in zip(numbers, parts, strict=True))
    shared.release()  # An idle worker would hold Φ until its next task.
    settle()


def _added(blocks: _Blocks, pieces: Iterable[_Piece]) -> Iterator[_Piece]:
    """Add up the tasks' copies of each block. The other pieces pass through."""
    copies = defaultdict(list)
    for piece in pieces:
        if piece.kind != _BLOCK:
            yield piece
            continue
        copies[piece.number].append(piece.value)
        if len(copies[piece.number]) == 4:
            copies[piece.number] = [blocks.add(copies[piece.number], np.float64)]
    for number, values in copies.items():
        yield _Piece(_BLOCK, number, blocks.add(values, np.float32))


def _collected(blocks: _Blocks, pieces: Iterable[_Piece], parts: int) -> tuple[Statistics, Fingerprint]:
    sums = Statistics(None)
    seen = []
    found = {}

    def only_blocks() -> Iterator[tuple[int, Any]]:
        for kind, number, value in pieces:
            if kind == _BLOCK:
                yield number, value
            elif kind == _PART:
                found[number] = value
            else:
                seen.append(value[0])
                sums.add_totals(value[1])

    sums.matrix = blocks.join(only_blocks())
    sums.parts = [found[number] for number in range(parts)]
    return sums, sum(seen, Fingerprint())
