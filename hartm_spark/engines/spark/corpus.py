"""The corpus as a cached RDD of batches: one task per executor, and a sum by vocabulary block."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any

import numpy as np
from pyspark import RDD, StorageLevel

from hartm_spark.corpus.batch import Batch, evened
from hartm_spark.corpus.sums import Fingerprint, Layout, Statistics, Step, batch_entries, by_content, fold
from hartm_spark.engines.spark.cluster.executors import await_executors, spread
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import Shared, broadcast
from hartm_spark.engines.spark.transport import by_number, cache_budget, fetch, only_partitions, result_budget
from hartm_spark.engines.spark.workers import settle
from hartm_spark.runtime import cores

_BLOCK_BYTES = 8 * 2**20
_LEAST_TASK_ENTRIES = 100_000
_SHUFFLED_ENTRIES = 2_000_000  # Batches are joined to this size first, or each partition's piece would be tiny.
_ENTRY_BYTES = 5
_TOTALS = -1

_Block = tuple[int, Any, Any]
"""A block's number, its rows of the matrix and their values; or `_TOTALS`, a task's fingerprint and its totals."""


class RddCorpus:
    """Minibatch m lies in partitions ``m * tasks`` to ``(m + 1) * tasks - 1``.

    `entries` is the number of non-zero counts in the batches. Every pass is checked against `read`.
    `executors` is how many there were when the documents were read.
    """

    def __init__(
        self, batches: RDD, layout: Layout, entries: int, partitions: int | None, read: Fingerprint, executors: int = 1
    ) -> None:
        self.layout = layout
        self._entries = entries
        self._context = batches.context
        self._read = read

        minibatch_entries = entries / layout.minibatches
        useful_tasks = partitions or max(1, int(minibatch_entries / _LEAST_TASK_ENTRIES))
        await_executors(self._context, useful_tasks, executors)
        slots = Slots.of(self._context)
        self._tasks = partitions or min(slots.executors * slots.cards, useful_tasks)
        self._threads = max(1, min(slots.cores, slots.total // self._tasks))

        numbered = batches.mapPartitions(partial(_numbered, layout, self._tasks))
        grouped = spread(by_number(numbered, self._tasks * layout.minibatches).values(), self._tasks)
        size = batch_entries(minibatch_entries / self._tasks, self._threads)
        self._rdd = grouped.mapPartitions(partial(evened, entries=size))
        fits = _ENTRY_BYTES * entries / slots.executors < cache_budget(self._context)
        self._rdd.persist(StorageLevel.MEMORY_AND_DISK if fits else StorageLevel.DISK_ONLY)

    def run(self, step: Step, minibatch: int | None = None) -> Statistics:
        expected = self._expected(minibatch)
        sums = Statistics(np.zeros(step.shape, np.float32))
        seen = Fingerprint()
        with named(self._context, type(step).__name__), broadcast(self._context, step) as shared:
            for block, where, values in self._summed_blocks(self._part(minibatch), shared, step.shape):
                if block == _TOTALS:
                    seen += where
                    sums.add_totals(values)
                else:
                    sums.matrix[where] = values
        seen.check(expected, "a pass")
        return sums

    def sample(self, share: float) -> Batch | None:
        layout = self.layout
        size = 8 * min(share, 1) * self._entries
        with named(self._context, "sample"):
            picked = self._rdd.mapPartitions(lambda batches: filter(None, [layout.sampled(batches, share)]))
            if size > result_budget(self._context):
                parts = math.ceil(4 * size / result_budget(self._context))
                picked = by_number(picked.flatMap(partial(by_content, partitions=parts)), parts).values()
            return layout.sampled(fetch(picked, size / picked.getNumPartitions()), 1)

    def close(self) -> None:
        self._rdd.unpersist()

    def _expected(self, minibatch: int | None) -> Fingerprint:
        if self.layout.minibatches == 1:
            return self._read
        # Also for a whole pass: this job caches each partition on its own executor, which a coalesced one would not.
        minibatches = self._minibatch_fingerprints
        return self._read if minibatch is None else minibatches[minibatch]

    @cached_property
    def _minibatch_fingerprints(self) -> list[Fingerprint]:
        with named(self._context, "cache the minibatches"):
            found = self._rdd.mapPartitions(_fingerprint).collect()
        sum(found, Fingerprint()).check(self._read, "a pass")
        return [sum(found[first : first + self._tasks], Fingerprint()) for first in range(0, len(found), self._tasks)]

    def _part(self, minibatch: int | None) -> RDD:
        if self.layout.minibatches == 1:
            return self._rdd
        if minibatch is None:
            return self._rdd.coalesce(self._tasks)
        return only_partitions(self._rdd, range(minibatch * self._tasks, (minibatch + 1) * self._tasks))

    def _summed_blocks(self, rdd: RDD, shared: Shared, shape: tuple[int, int]) -> Iterable[_Block]:
        """A tree of depth two: tasks, then a reducer for each block of rows, so the driver receives one matrix."""
        size = 4 * shape[0] * shape[1]
        budget = result_budget(self._context)
        tasks = rdd.getNumPartitions()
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


def _numbered(layout: Layout, tasks: int, batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Pieces of the batches, each with the number of its partition."""
    for batch in evened(batches, _SHUFFLED_ENTRIES) if tasks > 1 else batches:
        for minibatch, part in layout.split(batch):
            for task, piece in by_content(part, tasks):
                yield minibatch * tasks + task, piece


def _fingerprint(batches: Iterable[Batch]) -> list[Fingerprint]:
    return [sum((Fingerprint.of(batch.keys) for batch in batches), Fingerprint())]


def _local_blocks(shared: Shared, threads: int, rows: int, alone: bool, batches: Iterable[Batch]) -> Iterator[_Block]:
    """One task's sums. Only the rows that it touched travel, and as float64 only while more remains to be added."""
    seen: list[Fingerprint] = []

    def noted(batch: Batch) -> Batch:
        seen.append(Fingerprint.of(batch.keys))
        return batch

    sums = fold(shared.value, map(noted, batches), min(threads, cores()))
    shared.release()  # An idle worker would hold Φ until its next task.
    settle()
    yield _TOTALS, sum(seen, Fingerprint()), sums.totals
    for block, first in enumerate(range(0, len(sums.matrix), rows)):
        values = sums.matrix[first : first + rows]
        values = values.astype(np.float32) if alone else values
        if (touched := values.any(1)).all():
            yield block, slice(first, first + len(values)), values
        elif touched.any():
            yield block, first + np.flatnonzero(touched), values[touched]


def _add_blocks(rows: int, width: int, blocks: Iterable[_Block]) -> Iterator[_Block]:
    """Add up the tasks' copies of each block. They hold whole numbers, so the order of arrival does not matter."""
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
