"""A pass, on any engine: a corpus sums a step's statistics over its batches."""

import math
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from threadpoolctl import ThreadpoolController

from hartm_spark.corpus.aggregation import Extra, tree_sum
from hartm_spark.corpus.bag import Bag, MemoryBag, Sent, Task
from hartm_spark.corpus.batch import Batch, evened
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.fingerprint import Fingerprint
from hartm_spark.corpus.sparse_sums import SparseSums
from hartm_spark.numeric import is_in, random_by_content
from hartm_spark.runtime import in_threads

_HOLDOUT, _MINIBATCH, _SAMPLE, _PARTITION = range(1, 5)  # Each choice draws its own random number per document.
_LEAST_ENTRIES = 50_000  # of a batch, to spread the cost of visiting n_wt's rows
_MOST_ENTRIES = 2_000_000  # of a batch, since each thread holds one
_BATCHES_PER_THREAD = 3  # so that no thread waits long for the others
_LEAST_TASK_ENTRIES = 100_000  # Fewer do not pay for another copy of Φ.
_ENTRY_BYTES = 5  # as cached: a word's number and a small count

_thread_pools = cache(ThreadpoolController)  # Finding them takes longer than a small minibatch.


@dataclass
class Statistics:
    """Sums over documents: one matrix with a row per word, and small named totals.

    A step adds whole numbers into a float64 matrix. A corpus hands the finished sum back as float32.
    """

    matrix: Any  # an array, or the `Csr` of a sparse step
    totals: dict[str, Any] = field(default_factory=dict)
    parts: list[Any] = field(default_factory=list)  # the results of the `SideWork`, in their order

    def add_totals(self, totals: dict[str, Any]) -> None:
        for name, value in totals.items():
            self.totals[name] = self.totals.get(name, 0) + value


class SharedMatrix:
    """One matrix for all threads. Its rows are dealt into stripes, each under a lock of its own."""

    def __init__(self, shape: tuple[int, int], threads: int) -> None:
        space = np.zeros(shape[0] * shape[1] + 8)
        skip = -space.ctypes.data % 64 // 8  # Rows start on a cache line.
        self.values = space[skip : skip - 8].reshape(shape)
        self._locks = [threading.Lock() for _ in range(1 if threads == 1 else 4 * threads)]
        self._held_elsewhere: list[Callable[[], np.ndarray]] = []

    def add(self, whole_numbers: np.ndarray) -> None:
        def add(stripe: int, stripes: int, values: np.ndarray) -> None:
            values[stripe::stripes] += whole_numbers[stripe::stripes]

        self.update(add)

    def add_at_finish(self, fetch: Callable[[], np.ndarray]) -> None:
        """For sums that are kept elsewhere, such as on a graphics card, until all batches are done."""
        self._held_elsewhere.append(fetch)

    def finish(self) -> None:
        while self._held_elsewhere:
            sums = self._held_elsewhere.pop()()
            self.values[: len(sums)] += sums

    def update(self, add: Callable[[int, int, np.ndarray], None]) -> None:
        """Call ``add(stripe, stripes, values)`` once for every stripe, the free ones first."""
        waiting = list(range(len(self._locks)))
        while waiting:
            stripe = next((stripe for stripe in waiting if not self._locks[stripe].locked()), waiting[-1])
            waiting.remove(stripe)
            with self._locks[stripe]:
                add(stripe, len(self._locks), self.values)


class Step(Protocol):
    """The model's arrays and a function of one batch. It is pickled to the executors.

    A step with a true attribute `sparse` adds into `SparseSums`, and tells in `cells` how many its Φ keeps. Any other
    adds into a `SharedMatrix`.
    """

    @property
    def shape(self) -> tuple[int, int]:
        """The shape of the summed matrix: words x topics for an E-step."""

    def begin(self) -> tuple[int, int]:
        """Get ready to run, once per task. Returns the matrix's working shape, which may be wider."""

    def add(self, batch: Batch, matrix: Any) -> dict[str, Any]:
        """Add the batch into the matrix and return its totals. Several threads call this at once."""


class SideWork(Protocol):
    """Work that needs a step's arrays and none of the documents. The tasks share it out, and each part is done once."""

    @property
    def parts(self) -> int: ...

    def part(self, step: Any, number: int) -> Any:
        """One part's result. All parts together may be about as large as the step's matrix."""


class SentWork(NamedTuple):
    work: Sent
    parts: int


@dataclass(frozen=True)
class Layout:
    """Which documents are held out, and which minibatch each of the others is in."""

    seed: int = 0
    holdout: float = 0.0
    minibatches: int = 1
    # By key, how many documents are each of the commonest texts. A draw by content would take all their copies or
    # none, and so lose a subject by chance. They are always sampled, and never held out.
    common_texts: dict[int, int] = field(default_factory=dict, hash=False)
    growth: float = 1.0  # Each minibatch is so many times as large as the one before.
    samples_copies: bool = False  # Near copies would make a cluster of their own, from which a topic would start.

    @property
    def shares(self) -> np.ndarray:
        """(minibatches,): each one's share of the training documents."""
        sizes = self.growth ** np.arange(self.minibatches)
        return sizes / sizes.sum()

    def split(self, batch: Batch) -> Iterator[tuple[int, Batch]]:
        """The batch by minibatch. Held-out documents are stored in minibatch 0, so that each pass scores them once."""
        if not self.holdout and self.minibatches == 1:
            yield 0, batch
            return
        part = np.cumsum(self.shares[:-1]).searchsorted(random_by_content(batch.keys, self.seed, _MINIBATCH), "right")
        part[(random_by_content(batch.keys, self.seed, _HOLDOUT) < self.holdout) & ~self._are_common(batch)] = -1
        for number in np.unique(part).tolist():
            yield max(number, 0), batch.take(np.flatnonzero(part == number), held_out=number < 0)

    def sampled(self, batches: Iterable[Batch], share: float) -> Batch | None:
        """A share of the training documents, unweighted, without repeats or empty ones, ordered by their content."""
        picked = [_distinct(self._drawn(batch, share)) for batch in batches if not batch.held_out]
        return _distinct(Batch.join(picked)) if any(picked) else None

    def _drawn(self, batch: Batch, share: float) -> Batch:
        drawn = (random_by_content(batch.keys, self.seed, _SAMPLE) < share) | self._are_common(batch)
        drawn &= batch.are_originals() | self.samples_copies
        return batch.take(np.flatnonzero(drawn & (batch.weights > 0)))

    def _are_common(self, batch: Batch) -> np.ndarray:
        return is_in(batch.keys, np.array(list(self.common_texts), np.uint64))


class Corpus:
    """Documents that are kept for many passes, with minibatch m in partitions ``m * tasks`` to ``(m + 1) * tasks - 1``.

    `entries` is about how many non-zero counts the batches have. Every pass is checked against `read`.
    """

    def __init__(self, batches: Bag[Batch], layout: Layout, entries: int, read: Fingerprint) -> None:
        self.layout = layout
        self._host = batches.host
        self._entries = entries
        self._read = read
        minibatch_entries = entries / layout.minibatches
        self._tasks, self._threads = self._host.training_tasks(max(1, int(minibatch_entries / _LEAST_TASK_ENTRIES)))

        if self._tasks > 1:  # Small batches are joined first, or each partition's piece would be tiny.
            batches = batches.map(lambda _, some: evened(some, _MOST_ENTRIES))
        numbered = batches.each(partial(_numbered, layout, self._tasks)).map(lambda _, some: chain.from_iterable(some))
        grouped = numbered.shuffle(self._tasks * layout.minibatches, spread=self._tasks)
        task_entries = None if self._host.in_process else (entries * layout.shares / self._tasks).repeat(self._tasks)
        self.batches = grouped.map(partial(_sized, task_entries, self._threads)).keep(_ENTRY_BYTES * entries)

    @contextmanager
    def sent(self, work: SideWork) -> Iterator[SentWork]:
        """Send the work to the tasks once, for any number of runs. Gives what `run` takes as `side`."""
        with self._host.send(work) as sent:
            yield SentWork(sent, work.parts)

    def run(self, step: Step, minibatch: int | None = None, side: SentWork | None = None) -> Statistics:
        """Sum the step over one minibatch, or over all the documents, and do the side work."""
        expected = self._expected(minibatch)
        batches = self._minibatch(minibatch)
        entries = self._entries * (1 if minibatch is None else self.layout.shares[minibatch])
        # A sparse sum has up to a cell for each entry. The side work has a float32 for each cell of Φ.
        cells = entries + step.shape[0] if _is_sparse(step) else None
        phi_cells = cast(Any, step).cells if _is_sparse(step) else math.prod(step.shape)
        parts, side_bytes = (side.parts, 4 * phi_cells) if side else (0, 0)

        with self._host.phase(type(step).__name__), self._host.send(step) as sent:
            results = batches.map(partial(_task_results, sent, side, batches.partitions), self._threads)
            matrix, extras = tree_sum(results, step.shape, cells, parts, side_bytes)

        sums = Statistics(matrix)
        seen = Fingerprint()
        for _, value in sorted(extras, key=lambda extra: extra.number):
            if isinstance(value, _TaskTotals):
                seen += value.seen
                sums.add_totals(value.totals)
            else:
                sums.parts.append(value)
        seen.check(expected, "a pass")
        return sums

    def sample(self, share: float) -> Batch | None:
        """A share of the training documents, on the driver, as `Layout.sampled` picks them."""
        sample = self._sample(self.batches, share, self._entries, self.layout)
        if sample is None and share >= 1:  # An update may bring nothing but copies.
            return self._sample(self.batches, share, self._entries, replace(self.layout, samples_copies=True))
        return sample

    def held_out(self, share: float) -> Batch | None:
        """The same of the held-out documents."""
        held_out: Bag[Batch] = self._minibatch(0).map(
            lambda _, batches: (replace(batch, held_out=False) for batch in batches if batch.held_out)
        )
        return self._sample(held_out, share, self._entries * self.layout.holdout, self.layout)

    def _sample(self, batches: Bag[Batch], share: float, entries: float, layout: Layout) -> Batch | None:
        size = 8 * min(share, 1) * entries
        with self._host.phase("sample"):
            picked: Bag[Batch] = batches.map(lambda _, some: filter(None, [layout.sampled(some, share)]))
            if size > (budget := self._host.result_budget()):
                parts = math.ceil(4 * size / budget)
                pieces = picked.map(lambda _, some: (piece for batch in some for piece in _by_content(batch, parts)))
                picked = pieces.shuffle(parts)
            return layout.sampled(picked.collect(size / picked.partitions), 1)

    def _minibatch(self, number: int | None) -> Bag[Batch]:
        if self.layout.minibatches == 1:
            return self.batches
        if number is None:
            return self.batches.coalesce(self._tasks)
        return self.batches.only(range(number * self._tasks, (number + 1) * self._tasks))

    def _expected(self, minibatch: int | None) -> Fingerprint:
        if self.layout.minibatches == 1:
            return self._read
        # Also for a whole pass: this job caches each partition on its own executor, which a coalesced one would not.
        minibatches = self._minibatch_fingerprints
        return self._read if minibatch is None else minibatches[minibatch]

    @cached_property
    def _minibatch_fingerprints(self) -> list[Fingerprint]:
        found = [Fingerprint()] * self.layout.minibatches
        with self._host.phase("cache the minibatches"):
            for partition, seen in self.batches.map(lambda task, some: [(task.partition, _seen(some))]).collect():
                found[partition // self._tasks] += seen
        sum(found, Fingerprint()).check(self._read, "a pass")
        return found


class MemoryCorpus(Corpus):
    """Batches that this process holds."""

    def __init__(self, batches: Iterable[Batch], layout: Layout, threads: int | None = None) -> None:
        held = list(batches)
        super().__init__(MemoryBag.of(held, threads), layout, sum(len(batch.words) for batch in held), _seen(held))


def _numbered(layout: Layout, tasks: int, batch: Batch) -> list[tuple[int, Batch]]:
    """Pieces of the batch, each with the number of its partition."""
    parts = layout.split(batch)
    return [(minibatch * tasks + task, piece) for minibatch, part in parts for task, piece in _by_content(part, tasks)]


def _by_content(batch: Batch, partitions: int) -> Iterator[tuple[int, Batch]]:
    """The batch by partition. A document's partition depends on its tokens alone, never on when it arrives."""
    if partitions == 1:
        yield 0, batch
        return
    partition = (random_by_content(batch.keys, 0, _PARTITION) * partitions).astype(int)
    for number in np.unique(partition).tolist():
        yield number, batch.take(np.flatnonzero(partition == number), batch.held_out)


def _sized(expected: np.ndarray | None, threads: int, task: Task, batches: Iterable[Batch]) -> Iterator[Batch]:
    """A partition in batches that suit its threads. `expected` has each one's entries; with None, they are counted."""
    if expected is None:
        batches = list(batches)
    entries = sum(len(batch.words) for batch in batches) if expected is None else expected[task.partition]
    return evened(batches, int(np.clip(entries / (_BATCHES_PER_THREAD * threads), _LEAST_ENTRIES, _MOST_ENTRIES)))


def _seen(batches: Iterable[Batch]) -> Fingerprint:
    return sum((Fingerprint.of(batch.keys) for batch in batches), Fingerprint())


class _TaskTotals(NamedTuple):
    seen: Fingerprint
    totals: dict[str, Any]


def _task_results(step: Sent, side: SentWork | None, tasks: int, task: Task, batches: Iterable[Batch]) -> Iterator[Any]:
    """One task of a pass: its totals, its matrix, and then its share of the side work."""
    sums, seen = _fold(step.value, batches, task.threads)
    yield Extra(task.partition, _TaskTotals(seen, sums.totals))
    yield sums.matrix
    del sums
    if side and (numbers := range(task.partition, side.parts, tasks)):
        with _thread_pools().limit(limits=1):  # BLAS rounds differently on different numbers of threads.
            parts = in_threads(partial(side.work.value.part, step.value), numbers, task.threads)
        yield from map(Extra, numbers, parts)
    step.release()  # An idle worker would hold Φ until its next task.


def _fold(step: Step, batches: Iterable[Batch], threads: int) -> tuple[Statistics, Fingerprint]:
    """Add the step's statistics of all these batches into one matrix."""
    shared = (SparseSums if _is_sparse(step) else SharedMatrix)(step.begin(), threads)
    results = in_threads(lambda batch: (step.add(batch, shared), _seen([batch])), _tapered(batches, threads), threads)
    shared.finish()
    sums = Statistics(shared.values if isinstance(shared.values, Csr) else shared.values[:, : step.shape[1]])
    for totals, _ in results:
        sums.add_totals(totals)
    return sums, sum((seen for _, seen in results), Fingerprint())


def _is_sparse(step: Step) -> bool:
    return getattr(step, "sparse", False)


def _tapered(batches: Iterable[Batch], threads: int) -> Iterator[Batch]:
    """The last batches are cut finer, so that the threads finish together."""
    last: deque[Batch] = deque()
    for batch in batches:
        last.append(batch)
        if len(last) > threads:
            yield last.popleft()
    left = sum(len(batch.words) for batch in last)
    for batch in last:
        # A held-out document is scored with all topics, which on a sparse level takes many times as long.
        size = _LEAST_ENTRIES // 4 if batch.held_out else max(left // (2 * threads), _LEAST_ENTRIES)
        yield from batch.cut(size + 1) if threads > 1 else [batch]
        left -= len(batch.words)


def _distinct(batch: Batch) -> Batch:
    """One copy of each document that has words, with weight 1, in the order of a hash of its counts.

    Documents that differ in unknown words alone, as a form's tickets differ in names, are no copies.
    """
    hashes = batch.content_hashes()
    order = np.lexsort((batch.keys, hashes))
    is_first = np.ones(len(order), bool)
    is_first[1:] = (np.diff(hashes[order]) != 0) | (np.diff(batch.keys[order]) != 0)
    firsts = order[is_first]
    firsts = firsts[np.diff(batch.indptr)[firsts] > 0]
    return replace(batch.take(firsts), weights=np.ones(len(firsts), np.float32))
