"""The engine seam on Spark: a bag is an RDD, and its host a SparkContext."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, cast

from pyspark import RDD, AccumulatorParam, SparkContext, StorageLevel

from hartm_spark.corpus.bag import Bag, Host, Sent, T, Task, Tasks, U
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.engines.spark import transport
from hartm_spark.engines.spark.cluster import checks, executors
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.engines.spark.workers import freeze_imports
from hartm_spark.errors import InputError
from hartm_spark.runtime import cores


class SparkHost(Host):
    """`partitions` is the setting: the tasks of a pass, if the user has fixed them."""

    def __init__(self, context: SparkContext, partitions: int | None = None) -> None:
        super().__init__()
        self._context = context
        self._partitions = partitions
        self._first_executors = Slots.of(context).executors

    def send(self, value: Any) -> AbstractContextManager[Sent]:
        return broadcast(self._context, value)

    def result_budget(self) -> float:
        return transport.result_budget(self._context)

    def training_tasks(self, useful: int) -> Tasks:
        executors.await_executors(self._context, self._partitions or useful, self._first_executors)
        slots = Slots.of(self._context)
        tasks = self._partitions or min(slots.executors * slots.cards, useful)
        return Tasks(tasks, max(1, min(slots.cores, slots.total // tasks)))

    def labelling_tasks(self) -> Tasks:
        slots = Slots.of(self._context)
        return Tasks(max(self._first_executors, slots.executors), slots.cores)  # A lost one may be on its way back.

    def check_memory(self, need: MemoryEstimate) -> None:
        checks.check_memory(self._context, need, self._partitions)

    def phase(self, name: str) -> AbstractContextManager[object]:
        return named(self._context, name)

    @contextmanager
    def checked(self, batches: Bag[Any], read: Fingerprint, stage: str) -> Iterator[Bag[Any]]:
        seen = self._context.accumulator({}, _LastByPartition())

        def noted(task: Task, batches: Iterator[Any]) -> Iterator[Any]:
            total = Fingerprint()
            for batch in batches:
                total += Fingerprint.of(batch.keys)
                yield batch
            seen.add({task.partition: total})

        yield batches.map(noted)
        sum(seen.value.values(), Fingerprint()).check(read, stage)


class RddBag(Bag[T]):
    """Spark retries a task that raises, and buries its error in a Java trace. So an InputError travels as an item."""

    def __init__(self, host: Host, rdd: RDD) -> None:
        self.host = host
        self.rdd = rdd
        self.partitions = rdd.getNumPartitions()

    def map(self, work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int = 1) -> Bag[U]:
        return RddBag(self.host, self.rdd.mapPartitionsWithIndex(partial(_task, work, threads)))

    def shuffle(self: "RddBag[tuple[int, U]]", partitions: int, spread: int = 1) -> Bag[U]:
        pairs = self.rdd.map(lambda item: (0, item) if isinstance(item, InputError) else item)
        return RddBag(self.host, executors.spread(transport.by_number(pairs, partitions).values(), spread))

    def keep(self, size: float = math.inf) -> Bag[T]:
        context = self.rdd.context
        fits = size / Slots.of(context).executors < transport.cache_budget(context)
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK if fits else StorageLevel.DISK_ONLY)
        self.host.callback(self.rdd.unpersist)
        return self

    def only(self, partitions: range) -> Bag[T]:
        return RddBag(self.host, transport.only_partitions(self.rdd, partitions))

    def collect(self, partition_bytes: float = 0) -> Iterator[T]:
        if partition_bytes == math.inf:
            return _raising(self.rdd.toLocalIterator())
        return _raising(transport.fetch(self.rdd, partition_bytes) if partition_bytes else self.rdd.collect())

    def coalesce(self, partitions: int) -> Bag[T]:
        return RddBag(self.host, self.rdd.coalesce(partitions))


@contextmanager
def plain_rdd(bag: Bag[Any]) -> Iterator[RDD]:
    """An `RddBag`'s items, for Spark's own writers. A task's InputError is raised on exit."""
    rdd = cast(RddBag[Any], bag).rdd
    errors = rdd.context.accumulator({}, _LastByPartition())

    def without_errors(partition: int, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            if isinstance(item, InputError):
                errors.add({partition: item})
            else:
                yield item

    yield rdd.mapPartitionsWithIndex(without_errors)
    if errors.value:
        raise errors.value[min(errors.value)]


class _LastByPartition(AccumulatorParam):
    """A value for each partition. One that Spark computes twice replaces its value, where a sum would double it."""

    def zero(self, value: dict[int, Any]) -> dict[int, Any]:
        return {}

    def addInPlace(self, values: dict[int, Any], more: dict[int, Any]) -> dict[int, Any]:
        values.update(more)
        return values


def _task(
    work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int, partition: int, items: Iterable[Any]
) -> Iterator[U | InputError]:
    try:
        yield from work(Task(partition, min(threads, cores())), _raising(items))
    except InputError as error:
        yield error
    freeze_imports()


def _raising(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item
        del item  # It may be a task's whole matrix.
