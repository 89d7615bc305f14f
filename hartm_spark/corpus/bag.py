"""The engine seam: a bag of items in partitions, and the host that runs its tasks.

Counting, encoding, a pass and labelling are written against these two. The memory engine's pair is here too.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext
from dataclasses import dataclass
from functools import partial, reduce
from itertools import chain
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.runtime import cores, in_order, machine_memory

T = TypeVar("T")
U = TypeVar("U")
FEW_PARTITIONS = 4  # Merging so few is not worth a shuffle.


class Task(NamedTuple):
    partition: int
    threads: int  # that it may use


class Tasks(NamedTuple):
    """How to run work that holds a model: few tasks with many threads each, so that the model has few copies."""

    partitions: int
    threads: int


class Sent(Protocol):
    """A value that has been sent to the tasks. The functions that need it hold this handle."""

    @property
    def value(self) -> Any: ...

    def release(self) -> None:
        """A task has done with the value, and its process may free it."""


class Host(ExitStack, ABC):
    """Where the tasks over one input run. On exit it frees whatever its bags have kept."""

    in_process = False  # whether the tasks share the caller's memory, so that nothing need be cut up for travel

    @abstractmethod
    def send(self, value: Any) -> AbstractContextManager[Sent]:
        """For a large value, such as Φ, which no function should hold."""

    @abstractmethod
    def result_budget(self) -> float:
        """The bytes that may be collected at once."""

    @abstractmethod
    def training_tasks(self, useful: int) -> Tasks:
        """For passes over documents that can keep `useful` tasks busy."""

    @abstractmethod
    def labelling_tasks(self) -> Tasks: ...

    def check_memory(self, need: MemoryEstimate) -> None:
        """Refuse a model that would not fit."""
        need.check("on this machine", need.driver + need.task, machine_memory(), "a larger machine")

    def phase(self, name: str) -> AbstractContextManager[object]:
        """Name the work that is done inside, for whoever monitors the engine."""
        return nullcontext()

    def checked(self, batches: "Bag[T]", read: Fingerprint, stage: str) -> AbstractContextManager["Bag[T]"]:
        """The batches, for one scan. A host that may read its input again must then check that it saw `read`."""
        return nullcontext(batches)


class Bag(ABC, Generic[T]):
    """Items in numbered partitions. An engine may compute a partition again, with its items in another order.

    Functions and items may be pickled. An InputError that a task raises comes out of `collect` as it was raised.
    """

    host: Host
    partitions: int

    @abstractmethod
    def map(self, work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int = 1) -> "Bag[U]":
        """What `work` makes of each partition, lazily. A task asks for `threads`, and is told how many it has."""

    @abstractmethod
    def shuffle(self: "Bag[tuple[int, U]]", partitions: int, spread: int = 1) -> "Bag[U]":
        """Move each value to the partition that it numbers. Each run of `spread` should lie on as many workers."""

    @abstractmethod
    def keep(self, size: float = math.inf) -> "Bag[T]":
        """The same items, computed once and stored until the host exits. `size` is about their bytes."""

    @abstractmethod
    def only(self, partitions: range) -> "Bag[T]":
        """Some partitions of a bag that is kept."""

    @abstractmethod
    def collect(self, partition_bytes: float = 0) -> Iterator[T]:
        """Bring the items here, as many partitions at a time as the host's budget allows.

        With `partition_bytes` 0 they are all small, and with infinity their sizes are not known.
        """

    def coalesce(self, partitions: int) -> "Bag[T]":
        """The same items in at most so many partitions, if the engine can join partitions cheaply."""
        return self

    def each(self, work: Callable[[T], U], threads: int = 1) -> "Bag[U]":
        """Each item's result, in the items' order."""
        return self.map(lambda task, items: in_order(work, items, task.threads), threads)

    def reduce(self, merge: Callable[[T, T], T]) -> T:
        """Merge the items. Many partitions are merged in a tree, so that few results come here."""
        merged = self.map(partial(_merged, merge))
        while merged.partitions > FEW_PARTITIONS:
            merged = merged.narrowed().map(partial(_merged, merge))
        return reduce(merge, merged.collect())

    def narrowed(self) -> "Bag[T]":
        """One step up a tree: the same items, shuffled into the square root of their partitions."""
        groups = math.isqrt(self.partitions)
        numbered = self.map(lambda task, items: ((task.partition % groups, item) for item in items))
        return cast("Bag[T]", numbered.shuffle(groups))


def _merged(merge: Callable[[T, T], T], _: Task, items: Iterator[T]) -> Iterator[T]:
    for first in items:
        yield reduce(merge, items, first)


@dataclass(frozen=True)
class _Here:
    value: Any

    def release(self) -> None:
        pass


class MemoryHost(Host):
    """This process. It runs one task at a time, on all its threads."""

    in_process = True

    def __init__(self, threads: int | None = None) -> None:
        super().__init__()
        self.threads = threads or cores()

    def send(self, value: Any) -> AbstractContextManager[Sent]:
        return nullcontext(_Here(value))

    def result_budget(self) -> float:
        return math.inf

    def training_tasks(self, useful: int) -> Tasks:
        return Tasks(1, self.threads)

    def labelling_tasks(self) -> Tasks:
        return Tasks(1, self.threads)


class MemoryBag(Bag[T]):
    """It keeps the items' order. Each of `parts` is a function that gives a partition's items."""

    host: MemoryHost

    def __init__(self, host: MemoryHost, parts: Sequence[Callable[[], Iterable[T]]]) -> None:
        self.host = host
        self.partitions = len(parts)
        self._parts = parts

    @staticmethod
    def of(items: list[U], threads: int | None = None) -> "MemoryBag[U]":
        return MemoryBag(MemoryHost(threads), [items.copy])

    def map(self, work: Callable[[Task, Iterator[T]], Iterable[U]], threads: int = 1) -> Bag[U]:
        def run(number: int) -> Iterable[U]:
            return work(Task(number, self.host.threads), iter(self._parts[number]()))

        return MemoryBag(self.host, [partial(run, number) for number in range(self.partitions)])

    def shuffle(self: "MemoryBag[tuple[int, U]]", partitions: int, spread: int = 1) -> Bag[U]:
        parts: list[list[U]] = [[] for _ in range(partitions)]
        for number, value in self.collect():
            parts[number].append(value)
        return MemoryBag(self.host, [part.copy for part in parts])

    def keep(self, size: float = math.inf) -> Bag[T]:
        return MemoryBag(self.host, [list(part()).copy for part in self._parts])

    def only(self, partitions: range) -> Bag[T]:
        return MemoryBag(self.host, [self._parts[number] for number in partitions])

    def collect(self, partition_bytes: float = 0) -> Iterator[T]:
        return chain.from_iterable(part() for part in self._parts)

    def coalesce(self, partitions: int) -> Bag[T]:
        return MemoryBag(self.host, [self.collect])
