"""A bag on Spark Connect. Its maps are composed in Python, and run by one `mapInArrow` for each stage.

What is kept or collected goes into parcels, which tasks and the client read directly. Only a shuffle passes through
the JVM.
"""

import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import DataFrame

from hartm_spark.corpus.bag import Bag, T, Task, U
from hartm_spark.engines.spark.connect.parcels import Parcel, packed, unpacked
from hartm_spark.engines.spark.host import raising, run_task
from hartm_spark.errors import InputError

if TYPE_CHECKING:
    from hartm_spark.engines.spark.connect.host import ConnectHost

# A partition's items, from its number and from those that a shuffle has brought to it.
Items = Callable[[int, Iterator[Any]], Iterable[Any]]
# The rows that a stage makes of a partition's number and items.
Sink = Callable[[int, Iterable[Any]], Iterable[pa.RecordBatch]]

_RETURNED_BYTES = 2**20  # by all of a job's tasks together. Larger results are quicker through the scratch folder.
RESULTS = "partition int, result binary"
_MOVED = "slot int, partition int, item binary"
_SPARK_SEED = 42  # of the hash by which `repartition` places a row


class ConnectBag(Bag[T]):
    """`moved` is the shuffle that its items come from, if they come from one."""

    host: "ConnectHost"

    def __init__(self, host: "ConnectHost", partitions: int, items: Items, moved: DataFrame | None = None) -> None:
        self.host = host
        self.partitions = partitions
        self._items = items
        self._moved = moved

    @staticmethod
    def of(host: "ConnectHost", parcels: Sequence[Parcel]) -> "ConnectBag[Any]":
        return _KeptBag(host, len(parcels), lambda number, _: unpacked(parcels[number]))

    @staticmethod
    def joined(groups: Sequence[Sequence[tuple["ConnectBag[T]", int]]]) -> "ConnectBag[T]":
        """A partition for each group of other bags' partitions. None of the bags may be `moved`."""
        parts = [[(bag._items, number) for bag, number in group] for group in groups]

        def items(partition: int, _: Iterator[Any]) -> Iterator[Any]:
            return chain.from_iterable(some(number, iter(())) for some, number in parts[partition])

        return ConnectBag(groups[0][0][0].host, len(parts), items)

    def map(self, work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int = 1) -> Bag[U]:
        return ConnectBag(self.host, self.partitions, partial(_mapped, self._items, work, threads), self._moved)

    def shuffle(self: "ConnectBag[tuple[int, U]]", partitions: int, spread: int = 1) -> Bag[U]:
        rows = self.stage(partial(_moved_rows, _slots(partitions)), _MOVED)
        moved = rows.repartition(partitions, "slot").sortWithinPartitions("partition").drop("slot")
        return ConnectBag(self.host, partitions, lambda _, arrived: arrived, moved)

    def keep(self, size: float = math.inf) -> "ConnectBag[T]":
        return ConnectBag.of(self.host, self._parcels(0))

    def only(self, partitions: range) -> Bag[T]:
        return ConnectBag.joined([[(self, number)] for number in partitions])

    def collect(self, partition_bytes: float = 0) -> Iterator[T]:
        for parcel in self._parcels(_RETURNED_BYTES / self.partitions):
            yield from unpacked(parcel)
            self.host.discard(parcel)

    def coalesce(self, partitions: int) -> Bag[T]:
        if partitions >= self.partitions:
            return self
        parts = self.parts()
        return ConnectBag.joined([parts[first::partitions] for first in range(partitions)])

    def parts(self) -> list[tuple["ConnectBag[T]", int]]:
        """Its partitions, as `joined` takes them."""
        bag = self if self._moved is None else self.keep()
        return [(bag, number) for number in range(self.partitions)]

    def stage(self, sink: Sink, schema: Any) -> DataFrame:
        items = self._items
        frame = self.host.spark.range(0, self.partitions, 1, self.partitions) if self._moved is None else self._moved

        def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for partition, rows in groupby(_rows(batches), itemgetter(0)):
                arrived = (pickle.loads(item) for _, item in rows if item is not None)
                yield from sink(partition, items(partition, arrived))

        return frame.mapInArrow(run, schema)

    def _parcels(self, most_bytes: float) -> list[Parcel]:
        return returned_parcels(self.stage(partial(result_row, self.host.scratch, most_bytes), RESULTS))


class _KeptBag(ConnectBag[T]):
    def keep(self, size: float = math.inf) -> ConnectBag[T]:
        return self


def result_row(folder: str | None, most_bytes: float, partition: int, items: Iterable[Any]) -> list[pa.RecordBatch]:
    """One row of `RESULTS`, with the partition's parcel or its InputError."""
    result: Parcel | InputError
    try:
        result = packed(raising(items), folder, most_bytes)
    except InputError as error:
        result = error
    return [pa.record_batch({"partition": pa.array([partition], pa.int32()), "result": [pickle.dumps(result)]})]


def returned_parcels(results: DataFrame) -> list[Parcel]:
    """Run the job of a frame of `RESULTS`."""
    rows = results.toArrow().sort_by("partition")
    return list(raising(map(pickle.loads, rows["result"].to_pylist())))


def _mapped(items: Items, work: Any, threads: int, partition: int, arrived: Iterator[Any]) -> Iterator[Any]:
    return run_task(work, threads, partition, items(partition, arrived))


def _rows(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.Buffer | None]]:
    """A partition's number with each of its pickled items. A range has only the numbers."""
    for batch in batches:
        for at, partition in enumerate(batch[0].to_pylist()):
            has_item = batch.num_columns > 1 and batch[1][at].is_valid
            yield partition, batch[1][at].as_buffer() if has_item else None


def _moved_rows(slots: list[int], partition: int, pairs: Iterable[Any]) -> Iterator[pa.RecordBatch]:
    def rows(numbers: Sequence[int], items: Sequence[bytes | None]) -> pa.RecordBatch:
        columns = pa.array([slots[number] for number in numbers], pa.int32()), pa.array(numbers, pa.int32())
        return pa.record_batch([*columns, pa.array(items, pa.binary())], ["slot", "partition", "item"])

    if partition == 0:  # A row without an item, so that a partition that gets nothing has its task too.
        yield rows(range(len(slots)), [None] * len(slots))
    for pair in pairs:
        number, value = (0, pair) if isinstance(pair, InputError) else pair
        yield rows([number], [cloudpickle.dumps(value, 5)])
        del pair, value


@cache
def _slots(partitions: int) -> list[int]:
    """For each partition, a number that Spark's hash sends there. Only the tasks' balance depends on this."""
    from sklearn.utils import murmurhash3_32  # Slow to import, and no task needs it.

    slots = np.arange(partitions, dtype=np.int32)
    tried = np.arange(32 * partitions, dtype=np.int32)
    slots[murmurhash3_32(tried, _SPARK_SEED) % partitions] = tried
    return slots.tolist()
