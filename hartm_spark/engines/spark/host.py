"""What both kinds of Spark give, the classic and Connect. Inputs and tables are read and written against this."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from hartm_spark.corpus.bag import Bag, Host, T, Task, Tasks, U
from hartm_spark.engines.spark.workers import freeze_imports
from hartm_spark.errors import InputError
from hartm_spark.paths import Location
from hartm_spark.runtime import cores, return_freed_memory

_LONG_TASK = 1.0  # seconds

RowWork = Callable[[Iterator[pa.RecordBatch]], Iterable[T]]


@dataclass(frozen=True)
class Slots:
    """How to use the cluster: one task per executor, or per graphics card, with a thread for each of its cores."""

    executors: int
    cores: int  # of each executor
    local: bool
    cards: int = 1  # of each executor, if Spark gives its tasks graphics cards

    @property
    def total(self) -> int:
        return self.executors * self.cores

    def for_training(self, useful: int, partitions: int | None) -> Tasks:
        """`partitions` is the setting: the tasks of a pass, if the user has fixed them."""
        tasks = partitions or min(self.executors * self.cards, useful)
        return Tasks(tasks, max(1, min(self.cores, self.total // tasks)))


class SparkHost(Host):
    has_hadoop: bool  # Without it, Python opens a URL itself.

    @property
    @abstractmethod
    def spark(self) -> SparkSession: ...

    @abstractmethod
    def slots(self) -> Slots: ...

    def opens(self, place: Location) -> bool:
        """Whether the executors' Python opens this path itself."""
        return place.is_local or not self.has_hadoop

    @abstractmethod
    def check_writes(self, folder: Location) -> None:
        """Refuse an output that the executors cannot write to."""

    @abstractmethod
    def check_reads(self, sizes: Mapping[str, int | None]) -> None:
        """Refuse local inputs, given with their sizes if known, that an executor lacks or has in another version."""

    @abstractmethod
    def bag(self, partitions: Sequence[Sequence[T]]) -> Bag[T]:
        """Items that the driver holds, such as the names of files."""

    @abstractmethod
    def rows(self, frame: DataFrame, work: RowWork[T]) -> Bag[T]:
        """What `work` makes of the Arrow batches of each of the frame's partitions."""

    @abstractmethod
    def union(self, bags: Sequence[Bag[T]]) -> Bag[T]:
        """The bags' partitions, one after another."""

    @abstractmethod
    def frame(self, parts: Bag[pa.Table], schema: pa.Schema) -> AbstractContextManager[DataFrame]:
        """The tables as a frame to write. A task's InputError is raised by the time of the exit."""


def run_task(
    work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int, partition: int, items: Iterable[Any]
) -> Iterator[U | InputError]:
    """Spark retries a task that raises, and buries its error in a Java trace. So an InputError travels as an item."""
    started = time.monotonic()
    try:
        yield from work(Task(partition, min(threads, cores())), raising(items))
    except InputError as error:
        yield error
    freeze_imports()
    if time.monotonic() - started > _LONG_TASK:  # After a short one, taking the memory again would cost too much.
        return_freed_memory()


def raising(items: Iterable[Any]) -> Iterator[Any]:
    for item in items:
        if isinstance(item, InputError):
            raise item
        yield item
        del item  # It may be a task's whole matrix.
