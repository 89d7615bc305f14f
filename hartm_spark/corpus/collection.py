"""Tokenised documents on any engine: count their tokens, encode them, or apply a function to each batch."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import copy
from dataclasses import replace
from functools import cached_property, partial, reduce
from typing import Any, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.bag import FEW_PARTITIONS, Bag, MemoryBag, Sent, T, Task
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.census import MUCH_COPIED, TALLY, Tallies, partly_summed, summed
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.copies.search import find_copies
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.pool import in_pool, pool_share
from hartm_spark.corpus.sums import Corpus, Layout
from hartm_spark.corpus.survey import Survey
from hartm_spark.inputs.records import Parsed
from hartm_spark.text.tokens import COPY_OF, TokenBatch, string_hashes

_SHARD_ROWS = 4_000_000  # tokens or ids that one task sums, so that no process holds all the distinct ones
EXAMPLES = 5  # of repeated ids, in a warning

Count = Callable[[TokenBatch], Iterable[pa.Table]]
Select = Callable[[pa.Table], pa.Table]


class Collection(Tallies, Protocol):
    """Tokenised documents as training sees them."""

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus: ...

    def check_memory(self, need: MemoryEstimate) -> None: ...

    def gather(self, work: Callable[[TokenBatch], T], document_bytes: int) -> list[T]: ...


class ParsedCollection:
    """Parsed chunks in any engine's bag. A function that is passed in is pickled once for each executor."""

    def __init__(self, chunks: Bag[Parsed], survey: Survey) -> None:
        self.chunks = chunks
        self.survey = survey
        self.census = survey.census
        self._host = chunks.host

    @property
    def batches(self) -> Bag[TokenBatch]:
        return self.chunks.map(_batches)

    def tally(self, count: Count, select: Select) -> pa.Table:
        with (
            self._host.phase("count tokens"),
            self._host.send((count, select)) as sent,
            self._checked(self.batches, "counting tokens") as batches,
        ):
            tallies = batches.each(lambda batch: pa.concat_tables([TALLY.empty_table(), *sent.value[0](batch)]))
            if self._host.in_process:
                return select(summed(tallies.collect(), threads=True))
            shards = self._shards(self.survey.spellings)
            chosen = tallies.map(partial(_sharded_tallies, shards)).shuffle(shards).map(partial(_selected, sent))
            while chosen.partitions > FEW_PARTITIONS:  # Each shard may choose as much as the whole will keep.
                chosen = chosen.narrowed().map(partial(_selected_again, sent))
            return select(pa.concat_tables(chosen.collect(math.inf if shards > 1 else 0)))

    def for_sample(self, share: float) -> "ParsedCollection":
        return self._pool if share <= pool_share(self.census) < 1 else self

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus:
        sent = self._host.enter_context(self._host.send(pipeline))  # A lost partition is encoded again with it.
        entries = int(pipeline.vocabulary["documents"].to_numpy().sum())
        return Corpus(self.batches.each(lambda batch: sent.value.encode(batch)), layout, entries, self.survey.contents)

    def check_memory(self, need: MemoryEstimate) -> None:
        self._host.check_memory(need)

    def stream(self, work: Callable[[TokenBatch], T]) -> Iterator[T]:
        """Each batch's result, brought to this process a few at a time."""
        with self._applied(work, "labelling", self.chunks) as results:
            yield from results.collect(math.inf)

    def gather(self, work: Callable[[TokenBatch], T], document_bytes: int) -> list[T]:
        """Every batch's result, where that takes only a few bytes for each document."""
        with self._applied(work, "matching", self.chunks) as results:
            return list(results.collect(document_bytes * self.census.documents / self.chunks.partitions))

    def reduce(self, work: Callable[[TokenBatch], T], merge: Callable[[T, T], T]) -> T:
        """The batches' results, merged in no set order."""
        with self._applied(work, "a pass", self.chunks) as results:
            return results.reduce(merge)

    def find_repeated_ids(self) -> tuple[int, list[str]]:
        """How many ids belong to more than one document, and the first few."""
        shards = self._shards(self.census.documents)
        with self._host.phase("check ids"):
            ids = self.batches.map(partial(_sharded_ids, shards)).shuffle(shards)
            found = list(ids.map(_repeated_ids).collect())
        return sum(count for count, _ in found), sorted(name for _, names in found for name in names)

    def find_copies(self, pipeline: Pipeline, with_singles: bool = False) -> Copies:
        """The pipeline says which words count. See copies/search.py."""
        with (
            self._host.phase("find copies"),
            self._host.send(pipeline) as sent,
            self._checked(self.batches, "finding copies") as batches,
        ):
            return find_copies(batches, sent, self.census.documents, with_singles)

    def with_copies(self, copies: Copies) -> Self:
        """The same documents, each with its `copy_of` and its weight among its copies. It takes no scan."""
        sent = self._host.enter_context(self._host.send(copies))  # A lost partition is marked again with it.
        return self._marked(sent, bool((copies.weights < MUCH_COPIED).any()))

    def _marked(self, copies: Sent, much_copied: bool) -> Self:
        marked = copy(self)
        chunks = self.batches.each(lambda batch: Parsed(copies.value.marked(batch)))
        marked.chunks = chunks.keep() if self._host.in_process else chunks
        columns = self.census.columns.append(pa.field(COPY_OF, pa.string()))
        marked.census = replace(self.census, columns=columns, much_copied=much_copied)
        marked.survey = replace(self.survey, census=marked.census)
        if "_pool" in vars(self):
            vars(marked)["_pool"] = self._pool._marked(copies, much_copied)
        return marked

    @contextmanager
    def _applied(
        self, work: Callable[[TokenBatch], T], stage: str, chunks: Bag[Parsed], threads: int = 1
    ) -> Iterator[Bag[T]]:
        """The results of work that may hold a model, for one scan."""
        with self._host.send(work) as sent, self._checked(chunks.map(_batches), stage) as batches:
            yield batches.each(lambda batch: sent.value(batch), threads).map(partial(_then_released, sent))

    @cached_property
    def _pool(self) -> "ParsedCollection":
        share = pool_share(self.census)
        chunks = self.batches.each(lambda batch: Parsed(in_pool(share, batch))).keep()
        return _Pool(chunks, replace(self.survey, spellings=math.ceil(self.survey.spellings * math.sqrt(share))))

    def _checked(self, batches: Bag[TokenBatch], stage: str) -> AbstractContextManager[Bag[TokenBatch]]:
        return self._host.checked(batches, self.survey.contents, stage)

    def _shards(self, rows: int) -> int:
        return 1 if self._host.in_process else max(1, math.ceil(rows / _SHARD_ROWS))


class _Pool(ParsedCollection):
    """Some documents of a collection, with the census of all."""

    def _checked(self, batches: Bag[TokenBatch], stage: str) -> AbstractContextManager[Bag[TokenBatch]]:
        """If the input changes, the scans of all documents show it."""
        return nullcontext(batches)


class MemoryCollection(ParsedCollection):
    """Batches that this process holds."""

    def __init__(self, batches: list[TokenBatch]) -> None:
        chunks = [Parsed(batch) for batch in batches]
        super().__init__(MemoryBag.of(chunks), Survey.of(chunks))


def surveyed(chunks: Bag[Parsed]) -> Survey:
    surveys = chunks.each(Survey.of_chunk).map(lambda _, some: [reduce(Survey.merge, some, Survey())])
    return reduce(Survey.merge, surveys.collect(), Survey())


def _batches(_: Task, chunks: Iterator[Parsed]) -> Iterator[TokenBatch]:
    return (chunk.batch for chunk in chunks if chunk.batch)


def _then_released(sent: Sent, _: Task, results: Iterator[T]) -> Iterator[T]:
    yield from results
    sent.release()  # An idle worker would go on holding the model.


def _sharded_tallies(shards: int, _: Task, tallies: Iterator[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
    for tally in partly_summed(tallies):
        yield from _by_hash(tally, tally["token"].combine_chunks(), shards)


def _sharded_ids(shards: int, _: Task, batches: Iterator[TokenBatch]) -> Iterator[tuple[int, pa.Array]]:
    for ids in (batch.columns["id"].combine_chunks() for batch in batches):
        yield from _by_hash(ids, ids, shards)


def _repeated_ids(_: Task, ids: Iterator[pa.Array]) -> Iterator[tuple[int, list[str]]]:
    """How many of a shard's ids occur more than once, and the first few of them."""
    values, counts = pc.value_counts(pa.chunked_array(list(ids), pa.string()).cast(pa.large_string())).flatten()
    twice = values.filter(pc.greater(counts, 1))
    yield len(twice), twice.sort()[:EXAMPLES].to_pylist()


def _by_hash(rows: Any, keys: pa.Array, shards: int) -> Iterator[tuple[int, Any]]:
    """A table or an array, by shard."""
    if shards == 1:
        return iter([(0, rows)])
    shard = string_hashes(keys) % np.uint64(shards)
    order = np.argsort(shard, kind="stable")
    places = np.split(order, np.searchsorted(shard[order], np.arange(1, shards, dtype=np.uint64)))
    return ((number, rows.take(some)) for number, some in enumerate(places) if len(some))


def _selected(sent: Sent, _: Task, tallies: Iterator[pa.Table]) -> list[pa.Table]:
    return [_compact(sent.value[1](summed(partly_summed(tallies))))]


def _selected_again(sent: Sent, _: Task, chosen: Iterator[pa.Table]) -> list[pa.Table]:
    return [_compact(sent.value[1](pa.concat_tables(chosen)))]


def _compact(rows: pa.Table) -> pa.Table:
    return rows.take(np.arange(len(rows)))  # A slice would pickle with all of its buffers.
