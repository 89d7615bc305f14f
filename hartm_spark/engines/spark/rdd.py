"""The engine seam on Spark: a bag is an RDD, and its host a SparkContext."""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any, cast

import pyarrow as pa
from pyspark import RDD, AccumulatorParam, SparkContext, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from hartm_spark.corpus.bag import Bag, Host, Sent, T, Task, Tasks, U
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.engines.spark import transport
from hartm_spark.engines.spark.cluster import checks, executors
from hartm_spark.engines.spark.host import RowWork, Slots, SparkHost, raising, run_task
from hartm_spark.engines.spark.reading.scanning import own_session
from hartm_spark.engines.spark.session import named, session, slots_of
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.errors import InputError
from hartm_spark.paths import Location


class RddHost(SparkHost):
    """`partitions` is the setting: the tasks of a pass, if the user has fixed them."""

    has_hadoop = True

    def __init__(self, context: SparkContext, partitions: int | None = None) -> None:
        super().__init__()
        self._context = context
        self._partitions = partitions
        self._first_executors = slots_of(context).executors

    @property
    def spark(self) -> SparkSession:
        return session()

    def slots(self) -> Slots:
        return slots_of(self._context)

    def check_writes(self, folder: Location) -> None:
        checks.check_executors_write(self._context, folder)

    def check_reads(self, sizes: Mapping[str, int | None]) -> None:
        checks.check_executors_read(self._context, sizes)

    def bag(self, partitions: Sequence[Sequence[T]]) -> Bag[T]:
        return RddBag(self, self._context.parallelize(partitions, len(partitions)).flatMap(lambda items: items))

    def rows(self, frame: DataFrame, work: RowWork[T]) -> Bag[T]:
        def pickled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for item in run_task(lambda _, some: work(some), 1, 0, batches):
                yield pa.record_batch({"item": pa.array([pickle.dumps(item, 5)], pa.binary())})

        return RddBag(self, frame.mapInArrow(pickled, "item binary").rdd.map(lambda row: pickle.loads(row[0])))

    def union(self, bags: Sequence[Bag[T]]) -> Bag[T]:
        return RddBag(self, self._context.union([cast(RddBag[T], bag).rdd for bag in bags]))

    @contextmanager
    def frame(self, parts: Bag[pa.Table], schema: pa.Schema) -> Iterator[DataFrame]:
        users = self.spark
        spark = own_session(users)
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 4)

        def packed(tables: Iterable[pa.Table]) -> Iterator[tuple[bytes]]:
            return ((batch.serialize().to_pybytes(),) for table in tables for batch in table.to_batches())

        def unpacked(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for blob in (blob for batch in rows for blob in batch.column(0)):
                yield pa.ipc.read_record_batch(blob.as_buffer(), schema)

        with plain_rdd(parts) as rdd:
            blobs = spark.createDataFrame(rdd.mapPartitions(packed), "labels binary", verifySchema=False)
            users.createDataFrame([], "unused int")  # That call makes a session the active one: give the user's back.
            yield blobs.mapInArrow(unpacked, from_arrow_schema(schema))

    def send(self, value: Any) -> AbstractContextManager[Sent]:
        return broadcast(self._context, value)

    def result_budget(self) -> float:
        return transport.result_budget(self._context)

    def training_tasks(self, useful: int) -> Tasks:
        executors.await_executors(self._context, self._partitions or useful, self._first_executors)
        return self.slots().for_training(useful, self._partitions)

    def labelling_tasks(self) -> Tasks:
        slots = self.slots()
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
    def __init__(self, host: Host, rdd: RDD) -> None:
        self.host = host
        self.rdd = rdd
        self.partitions = rdd.getNumPartitions()

    def map(self, work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int = 1) -> Bag[U]:
        return RddBag(self.host, self.rdd.mapPartitionsWithIndex(partial(run_task, work, threads)))

    def shuffle(self: "RddBag[tuple[int, U]]", partitions: int, spread: int = 1) -> Bag[U]:
        pairs = self.rdd.map(lambda item: (0, item) if isinstance(item, InputError) else item)
        return RddBag(self.host, executors.spread(transport.by_number(pairs, partitions).values(), spread))

    def keep(self, size: float = math.inf) -> Bag[T]:
        context = self.rdd.context
        fits = size / slots_of(context).executors < transport.cache_budget(context)
        self.rdd.persist(StorageLevel.MEMORY_AND_DISK if fits else StorageLevel.DISK_ONLY)
        self.host.callback(self.rdd.unpersist)
        return self

    def only(self, partitions: range) -> Bag[T]:
        return RddBag(self.host, transport.only_partitions(self.rdd, partitions))

    def collect(self, partition_bytes: float = 0) -> Iterator[T]:
        if partition_bytes == math.inf:
            return raising(transport.fetch_any_size(self.rdd))
        return raising(transport.fetch(self.rdd, partition_bytes) if partition_bytes else self.rdd.collect())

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
