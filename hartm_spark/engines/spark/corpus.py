"""The corpus as a cached RDD of batches: one task per executor, and a sum by vocabulary block."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

import numpy as np
from pyspark import RDD, StorageLevel

from hartm_spark.corpus.batch import Batch, evened
from hartm_spark.corpus.sums import Layout, Statistics, Step, batch_entries, fold
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import Shared, broadcast
from hartm_spark.engines.spark.transport import by_number, cache_budget, dealt, fetch, only_partitions, result_budget
from hartm_spark.engines.spark.workers import settle
from hartm_spark.runtime import cores

_BLOCK_BYTES = 8 * 2**20
_LEAST_TASK_ENTRIES = 100_000
_ENTRY_BYTES = 5
_TOTALS = -1  # the block that carries a task's totals


class RddCorpus:
    """Minibatch m lies in partitions ``m * tasks`` to ``(m + 1) * tasks - 1``, which are of even size."""

    def __init__(self, batches: RDD, layout: Layout, entries: int, partitions: int | None) -> None:
        self.layout, self._entries, self._context = layout, entries, batches.context
        slots, each = Slots.of(self._context), entries / layout.minibatches
        self._tasks = partitions or max(1, min(slots.executors, int(each / _LEAST_TASK_ENTRIES)))
        self._threads = max(1, min(slots.cores, slots.total // self._tasks))
        size = batch_entries(each / self._tasks, self._threads)
        numbered = batches.mapPartitionsWithIndex(partial(_deal, layout, self._tasks, size // 4))
        grouped = by_number(numbered, self._tasks * layout.minibatches).values()
        self._rdd = grouped.mapPartitions(partial(evened, entries=size))
        fits = _ENTRY_BYTES * entries / slots.executors < cache_budget(self._context)
        self._rdd.persist(StorageLevel.MEMORY_AND_DISK if fits else StorageLevel.DISK_ONLY)

    def run(self, step: Step, minibatch: int | None = None) -> Statistics:
        sums = Statistics(np.zeros(step.shape, np.float32))
        with named(self._context, type(step).__name__), broadcast(self._context, step) as shared:
            for block, rows, values in self._summed_blocks(self._part(minibatch), shared, step.shape):
                if block == _TOTALS:
                    sums.add_totals(values)
                else:
                    sums.matrix[rows] = values
        return sums

    def sample(self, share: float) -> Batch | None:
        layout, size = self.layout, 8 * min(share, 1) * self._entries
        with named(self._context, "sample"):
            picked = self._rdd.mapPartitions(lambda batches: filter(None, [layout.sampled(batches, share)]))
            if size > result_budget(self._context):
                parts = math.ceil(4 * size / result_budget(self._context))
                pieces = picked.flatMap(lambda batch: batch.cut(len(batch.words) // parts + 1))
                picked = dealt(pieces, parts)
            return layout.sampled(fetch(picked, size / picked.getNumPartitions()), 1)

    def close(self) -> None:
        self._rdd.unpersist()

    def _part(self, minibatch: int | None) -> RDD:
        if self.layout.minibatches == 1:
            return self._rdd
        if minibatch is None:
            return self._rdd.coalesce(self._tasks)
        return only_partitions(self._rdd, range(minibatch * self._tasks, (minibatch + 1) * self._tasks))

    def _summed_blocks(self, rdd: RDD, shared: Shared, shape: tuple[int, int]) -> Iterable[tuple[int, Any, Any]]:
        """A tree of depth two: tasks, then a reducer for each block, so the driver receives one matrix."""
        size, budget, tasks = 4 * shape[0] * shape[1], result_budget(self._context), rdd.getNumPartitions()
        rows = max(1, min(_BLOCK_BYTES, budget // 4, size // tasks + 2**16) // (4 * max(shape[1], 1)))
        blocks = rdd.mapPartitions(partial(_local_blocks, shared, self._threads, rows, tasks == 1))
        if tasks == 1 and size <= budget:
            return blocks.collect()
        if 2 * size * tasks <= min(budget, _BLOCK_BYTES):  # A shuffle would cost more than it saves.
            return _add_blocks(rows, shape[1], blocks.collect())
        count = math.ceil(shape[0] / rows)
        reducers = min(count, max(tasks, math.ceil(2 * size / budget)))
        shuffled = by_number(blocks.map(lambda block: (block[0] % reducers, block)), reducers).values()
        reduced = shuffled.mapPartitions(partial(_add_blocks, rows, shape[1]))
        return fetch(reduced, math.ceil(count / reducers) * rows * shape[1] * 4)


def _deal(
    layout: Layout, tasks: int, entries: int, index: int, batches: Iterable[Batch]
) -> Iterator[tuple[int, Batch]]:
    """Give each small piece to the task that has had the least of its minibatch."""
    loads = np.zeros((layout.minibatches, tasks))
    for batch in batches:
        for minibatch, part in layout.split(batch):
            for piece in part.cut(entries) if tasks > 1 else [part]:
                turn = int(loads[minibatch].argmin())
                loads[minibatch, turn] += len(piece.words) + len(piece)
                yield minibatch * tasks + (turn + index) % tasks, piece


def _local_blocks(
    shared: Shared, threads: int, rows: int, alone: bool, batches: Iterable[Batch]
) -> Iterator[tuple[int, Any, Any]]:
    """One task's sums. Only the rows that it touched travel, and as float64 only while more remains to be added."""
    sums = fold(shared.value, batches, min(threads, cores()))
    shared.release()  # An idle worker would hold Φ until its next task.
    settle()
    yield _TOTALS, None, sums.totals
    for block, first in enumerate(range(0, len(sums.matrix), rows)):
        values = sums.matrix[first : first + rows]
        values = values.astype(np.float32) if alone else values
        if (touched := values.any(1)).all():
            yield block, slice(first, first + len(values)), values
        elif touched.any():
            yield block, first + np.flatnonzero(touched), values[touched]


def _add_blocks(rows: int, width: int, blocks: Iterable[tuple[int, Any, Any]]) -> Iterator[tuple[int, Any, Any]]:
    """The values are whole numbers, so their order of arrival does not matter."""
    sums: dict[int, np.ndarray] = {}
    for block, where, values in blocks:
        if block == _TOTALS:
            yield block, where, values
            continue
        if block not in sums:
            sums[block] = np.zeros((rows, width))
        sums[block][slice(len(values)) if isinstance(where, slice) else where - block * rows] += values
    for block, values in sums.items():
        touched = np.flatnonzero(values.any(1))
        yield block, block * rows + touched, values[touched].astype(np.float32)
