"""The corpus as a cached RDD of batches, with one task per executor."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial

from pyspark import RDD, StorageLevel

from hartm_spark.corpus.batch import Batch, evened
from hartm_spark.corpus.sums import Fingerprint, Layout, SideWork, Statistics, Step, batch_entries, by_content
from hartm_spark.engines.spark.aggregation import SentWork, summed_in_a_tree
from hartm_spark.engines.spark.cluster.executors import await_executors, spread
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.engines.spark.transport import by_number, cache_budget, fetch, only_partitions, result_budget

_LEAST_TASK_ENTRIES = 100_000
_SHUFFLED_ENTRIES = 2_000_000  # Batches are joined to this size first, or each partition's piece would be tiny.
_ENTRY_BYTES = 5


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

    @contextmanager
    def sent(self, work: SideWork) -> Iterator[SentWork]:
        with broadcast(self._context, work) as shared:
            yield SentWork(shared, work.parts)

    def run(self, step: Step, minibatch: int | None = None, side: SentWork | None = None) -> Statistics:
        expected = self._expected(minibatch)
        entries = self._entries / (1 if minibatch is None else self.layout.minibatches)
        with named(self._context, type(step).__name__):
            sums, seen = summed_in_a_tree(self._part(minibatch), entries, step, side, self._threads)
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


def _numbered(layout: Layout, tasks: int, batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
    """Pieces of the batches, each with the number of its partition."""
    for batch in evened(batches, _SHUFFLED_ENTRIES) if tasks > 1 else batches:
        for minibatch, part in layout.split(batch):
            for task, piece in by_content(part, tasks):
                yield minibatch * tasks + task, piece


def _fingerprint(batches: Iterable[Batch]) -> list[Fingerprint]:
    return [sum((Fingerprint.of(batch.keys) for batch in batches), Fingerprint())]
