"""A Spark Connect session and its scratch folder, as the host of bags."""

import math
import os
import socket
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from hartm_spark.corpus.bag import Bag, Sent, T, Tasks
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.engines.spark.cluster import disks
from hartm_spark.engines.spark.connect.bag import RESULTS, ConnectBag, result_row, returned_parcels
from hartm_spark.engines.spark.connect.parcels import Parcel, SentParcel, packed, unpacked
from hartm_spark.engines.spark.connect.session import option_set
from hartm_spark.engines.spark.host import RowWork, Slots, SparkHost, run_task
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.paths import Location
from hartm_spark.runtime import cores, in_threads, machine_memory
from hartm_spark.storage.model_folder import release
from hartm_spark.storage.scratch import partial_folder, partial_name, touch

_FOLDER = "hartm-scratch"
_PLAN_BYTES = 2**18  # of values that travel inside a query. Larger ones go through the scratch folder.
_WRITING_THREADS = 16  # They wait for the file system.
_MOST_CORES = 100_000
# With this, a job fails if a lost shuffle is computed again in other bytes. But equal values need not pickle alike.
_COMPARES_RETRIES = "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch"
_SHARED = "use a folder that is mounted at the same path here and on every executor, or an object store"
_SCRATCH = Message("name a folder that this machine and every executor can write to, with ", Option("scratch"))


class Worker(NamedTuple):
    """What a task finds where it runs."""

    executor: tuple[str, str | None]
    cores: int
    memory: int
    release: str | None

    @classmethod
    def here(cls) -> "Worker":
        executor = socket.gethostname(), os.environ.get("SPARK_LOCAL_DIRS")  # Each has folders of its own.
        return cls(executor, cores(), machine_memory(), release())


class ConnectHost(SparkHost):
    """Until `open_scratch`, all values travel in queries and their results, so they must be small."""

    has_hadoop = False

    def __init__(self, spark: SparkSession, partitions: int | None = None) -> None:
        super().__init__()
        self._spark = spark
        self._partitions = partitions
        self._folder: Location | None = None
        self._workers: list[Worker] = []

    @property
    def spark(self) -> SparkSession:
        return self._spark

    @property
    def scratch(self) -> str | None:
        return self._folder.path if self._folder else None

    def open_scratch(self, parent: Location) -> None:
        """Make a hidden folder in `parent`, until the host exits."""
        self.slots()  # It checks the executors' release.
        self.enter_context(option_set(self.spark, _COMPARES_RETRIES, "false"))
        try:
            if not parent.is_local:  # A store has no folders, so only a file shows that it can be written to.
                touch(probe := partial_name(parent / _FOLDER))
                probe.delete()
            folder = self.enter_context(partial_folder(parent / _FOLDER))
        except (OSError, InputError) as error:
            cause = error.__context__ if isinstance(error, InputError) else error
            reason = getattr(cause, "strerror", None) or cause
            raise InputError(f"cannot write to the scratch folder {parent}: {reason}", cure=_SCRATCH) from None
        self._folder = folder / "parcels"
        self._folder.make_folder()
        if folder.is_local:
            _forbid_listing(self._folder)
            self.callback(_close, self._folder)
        disks.check_writes(self._ask_workers, self._folder, f"the scratch folder {parent}", _SCRATCH)

    def discard(self, parcel: Parcel) -> None:
        if self._folder and isinstance(parcel, str):
            replace(self._folder, path=parcel).delete()

    def slots(self) -> Slots:
        """A client cannot ask for them, so it sees where the tasks of a small job run."""
        self._workers = self._workers or self._ask_workers(Worker.here)
        if other := {worker.release for worker in self._workers} - {release()}:
            cause = f"the executors have hartm-spark {other.pop()}, and this machine has {release()}"
            raise InputError(cause, cure="install the same release on both")
        tasks = len(self._workers)
        seen = len({worker.executor for worker in self._workers})
        each = max(1, min(tasks // seen, *(worker.cores for worker in self._workers)))
        return Slots(max(seen, tasks // each), each, local=False)  # On a busy cluster, a few may have run them all.

    def check_writes(self, folder: Location) -> None:
        with disks.probe_beside(folder) as probe:
            if probe:
                disks.check_writes(self._ask_workers, probe, str(folder), _SHARED)

    def check_reads(self, sizes: Mapping[str, int | None]) -> None:
        if local := disks.local_sizes(sizes):
            with self.send(local) as sent:
                disks.check_reads(self._ask_workers, lambda: sent.value, _SHARED)

    def bag(self, partitions: Sequence[Sequence[T]]) -> Bag[T]:
        pack = partial(packed, folder=self.scratch, most_bytes=_PLAN_BYTES / len(partitions))
        return ConnectBag.of(self, in_threads(pack, partitions, _WRITING_THREADS))

    def rows(self, frame: DataFrame, work: RowWork[T]) -> Bag[T]:
        """They are stored at once, which alone tells how many partitions the frame has."""
        return ConnectBag.of(self, _each_partition(frame, work, self.scratch) or [packed((), None, 0)])

    def union(self, bags: Sequence[Bag[T]]) -> Bag[T]:
        return ConnectBag.joined([[part] for bag in bags for part in cast(ConnectBag[T], bag).parts()])

    @contextmanager
    def frame(self, parts: Bag[pa.Table], schema: pa.Schema) -> Iterator[DataFrame]:
        def batches(_: int, tables: Iterable[pa.Table]) -> Iterator[pa.RecordBatch]:
            return (batch for table in tables for batch in table.to_batches())

        kept = cast(ConnectBag[pa.Table], parts).keep()  # A frame has no way to carry an InputError.
        yield kept.stage(batches, from_arrow_schema(schema))

    @contextmanager
    def send(self, value: Any) -> Iterator[Sent]:
        parcel = packed([value], self.scratch, _PLAN_BYTES)
        try:
            yield SentParcel(parcel)
        finally:
            self.discard(parcel)

    def result_budget(self) -> float:
        return 2**40  # Large results are files, which Spark's limits do not touch.

    def training_tasks(self, useful: int) -> Tasks:
        self._workers = []  # The cluster may have grown during the reading.
        return self.slots().for_training(useful, self._partitions)

    def labelling_tasks(self) -> Tasks:
        slots = self.slots()
        return Tasks(slots.executors, slots.cores)

    def check_memory(self, need: MemoryEstimate) -> None:
        slots = self.slots()
        tasks = min(slots.cores, math.ceil((self._partitions or 1) / slots.executors))
        smallest = min(worker.memory for worker in self._workers)
        need.check("on this machine", need.driver, machine_memory(), "a larger machine for the client")
        need.check("for the executor's Python", tasks * need.task, smallest, "larger executors")

    def _ask_workers(self, ask: Callable[[], T]) -> list[T]:
        """The answers of a task for each core, which is how Spark cuts a range."""
        parcels = _each_partition(self.spark.range(_MOST_CORES), lambda _: [ask()], None)
        return [answer for parcel in parcels for answer in unpacked(parcel)]


def _each_partition(frame: DataFrame, work: RowWork[Any], folder: str | None) -> list[Parcel]:
    def run(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        partition = cast(TaskContext, TaskContext.get()).partitionId()
        yield from result_row(folder, 0, partition, run_task(lambda _, some: work(some), 1, partition, batches))
        for _ in batches:  # Spark ends a worker that leaves some unread.
            pass

    return returned_parcels(frame.mapInArrow(run, RESULTS))


def _forbid_listing(folder: Location) -> None:
    """Executors may run as another user, so others can open its files. But those have random names, and hold texts."""
    with suppress(OSError):  # A mounted store has rights of its own.
        os.chmod(folder.path, os.stat(folder.path).st_mode & ~(stat.S_IRGRP | stat.S_IROTH))


def _close(folder: Location) -> None:
    """A task that outlives a failed job must not add a file while the rest is deleted."""
    with suppress(OSError):
        folder.rename(folder.parent / "closed")
