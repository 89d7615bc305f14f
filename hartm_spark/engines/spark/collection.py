"""Tokenised documents, cached on the executors."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from functools import partial, reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, AccumulatorParam, StorageLevel

from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.census import partly_summed, summed
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus, Fingerprint, Layout
from hartm_spark.corpus.survey import Survey, repeats, warn_of_repeats
from hartm_spark.engines.base import T
from hartm_spark.engines.spark import outputs
from hartm_spark.engines.spark.cluster import checks
from hartm_spark.engines.spark.corpus import RddCorpus
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import Shared, broadcast
from hartm_spark.engines.spark.transport import by_number, fetch
from hartm_spark.engines.spark.workers import settle
from hartm_spark.inputs.records import Parsed, Reject
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import TokenBatch, string_hashes

_SHARD_ROWS = 4_000_000
_ROW_BYTES = 60


class SparkCollection(ExitStack):
    """Reads its input once, on entry, and frees what it cached on exit. `optional` columns may be absent."""

    def __init__(self, parsed: RDD, settings: Settings, optional: Iterable[str] = ()) -> None:
        super().__init__()
        self._parsed = parsed
        self._settings = settings
        self._optional = optional
        self.context = parsed.context
        self._executors = Slots.of(self.context).executors

    def __enter__(self) -> Self:
        checks.warn_of_address_limit(self.context)
        with ExitStack() as undo:
            undo.callback(self._parsed.persist(StorageLevel.DISK_ONLY).unpersist)
            with named(self.context, "read and tokenise"):
                surveys = self._parsed.mapPartitions(_surveyed).collect()
            self.survey = reduce(Survey.merge, surveys, Survey())
            self.survey.check(self._settings, self._optional)
            if to_swap := self.survey.date_orders.to_swap():
                self._parsed = self._parsed.map(partial(Parsed.with_dates_settled, to_swap=to_swap))
            self.push(undo.pop_all())
        self.census = self.survey.census
        self._read = self.survey.contents
        self.batches: RDD = self._parsed.flatMap(_batch)
        self.repeated_ids = self._repeated_ids()
        return self

    def stream(self, work: Callable[[TokenBatch], T]) -> Iterator[T]:
        with broadcast(self.context, work) as shared, self._checked("labelling") as batches:
            yield from batches.mapPartitions(partial(_applied, shared)).toLocalIterator()

    def reduce(self, work: Callable[[TokenBatch], T], merge: Callable[[T, T], T]) -> T:
        with broadcast(self.context, work) as shared, self._checked("a pass") as batches:
            return batches.mapPartitions(partial(_applied, shared)).treeReduce(merge)

    def write_table(self, labeller: Labeller, folder: Location) -> None:
        executors = max(self._executors, Slots.of(self.context).executors)  # A lost one may be on its way back.
        merged = self._parsed.coalesce(executors)
        with self._checked("labelling", merged) as batches:
            outputs.write_table(batches, labeller, folder)

    def write_batches(self, folder: Location) -> None:
        with self._checked("writing the corpus") as batches:
            outputs.write_batches(batches, folder)

    def mapped(self, change: Callable[[TokenBatch], TokenBatch]) -> Self:
        changed = copy(self)  # It shares this one's exit callbacks, so whatever it caches is freed with this one.
        changed._parsed = self.batches.map(lambda batch: Parsed(change(batch)))
        changed.batches = changed._parsed.flatMap(_batch)
        changed.survey = reduce(Survey.merge, changed._parsed.mapPartitions(_surveyed).collect(), Survey())
        changed.census = changed.survey.census
        changed._read = changed.survey.contents
        return changed

    def rejects(self) -> Iterator[Reject]:
        if not self.survey.rejected:
            return iter(())
        return self._parsed.flatMap(lambda parsed: parsed.rejects).toLocalIterator()

    def tally(
        self, count: Callable[[TokenBatch], Iterable[pa.Table]], select: Callable[[pa.Table], pa.Table]
    ) -> pa.Table:
        """Tokens are sharded by hash, so that no process holds all the distinct ones."""
        rows = self.survey.spellings
        shards = math.ceil(rows / _SHARD_ROWS)
        with (
            named(self.context, "count tokens"),
            broadcast(self.context, (count, select)) as shared,
            self._checked("counting tokens") as all_batches,
        ):

            def local(batches: Iterable[TokenBatch]) -> Iterator[tuple[int, pa.Table]]:
                for table in partly_summed(tally for batch in batches for tally in shared.value[0](batch)):
                    shard = string_hashes(table["token"].combine_chunks()) % np.uint64(shards)
                    yield from ((number, table.filter(shard == number)) for number in range(shards))

            def merged(tables: Iterable[pa.Table]) -> list[pa.Table]:
                chosen = shared.value[1](summed(partly_summed(tables)))
                return [chosen.take(np.arange(len(chosen)))]  # A slice would pickle with all of its buffers.

            chosen = by_number(all_batches.mapPartitions(local), shards).values().mapPartitions(merged)
            return select(pa.concat_tables(fetch(chosen, _ROW_BYTES * rows / shards)))

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus:
        shared = self.enter_context(broadcast(self.context, pipeline))  # It stays in the lineage of the cached batches.
        encoded = self.batches.map(lambda batch: shared.value.encode(batch))
        entries = int(pipeline.vocabulary["documents"].to_numpy().sum())
        corpus = RddCorpus(encoded, layout, entries, self._settings.partitions, self._read, self._executors)
        self.callback(corpus.close)
        return corpus

    def check_memory(self, need: MemoryEstimate) -> None:
        checks.check_memory(self.context, need, self._settings.partitions)

    @contextmanager
    def _checked(self, work: str, parsed: RDD | None = None) -> Iterator[RDD]:
        """The batches, for a job that goes through them all. Afterwards they must prove to be those first read."""
        seen = self.context.accumulator({}, _LastByPartition())

        def noted(partition: int, chunks: Iterable[Parsed]) -> Iterator[TokenBatch]:
            total = Fingerprint()
            for batch in (chunk.batch for chunk in chunks if chunk.batch):
                total += Fingerprint.of(batch.keys)
                yield batch
            seen.add({partition: total})

        yield (parsed or self._parsed).mapPartitionsWithIndex(noted)
        sum(seen.value.values(), Fingerprint()).check(self._read, work)

    def _repeated_ids(self) -> int:
        """How many ids belong to more than one document. All such documents are kept."""
        shards = math.ceil(self.census.documents / _SHARD_ROWS)

        def local(batches: Iterable[TokenBatch]) -> Iterator[tuple[int, pa.Array]]:
            for ids in (batch.columns["id"].combine_chunks() for batch in batches):
                shard = string_hashes(ids) % np.uint64(shards) if shards > 1 else np.zeros(len(ids))
                yield from ((number, ids.filter(shard == number)) for number in range(shards))

        with named(self.context, "check ids"):
            sharded = by_number(self.batches.mapPartitions(local), shards).values()
            return warn_of_repeats(sharded.mapPartitions(lambda ids: [repeats(ids)]).collect())


class _LastByPartition(AccumulatorParam):
    """A value for each partition. One that Spark computes twice replaces its value, where a sum would double it."""

    def zero(self, value: dict[int, Fingerprint]) -> dict[int, Fingerprint]:
        return {}

    def addInPlace(self, values: dict[int, Fingerprint], more: dict[int, Fingerprint]) -> dict[int, Fingerprint]:
        values.update(more)
        return values


def _applied(shared: Shared, batches: Iterable[TokenBatch]) -> Iterator[Any]:
    for batch in batches:
        yield shared.value(batch)
    shared.release()


def _surveyed(chunks: Iterable[Parsed]) -> list[Survey]:
    survey = Survey.of(chunks)
    settle()
    return [survey]


def _batch(parsed: Parsed) -> list[TokenBatch]:
    return [parsed.batch] if parsed.batch else []
