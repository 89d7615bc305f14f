"""Tokenised documents, cached on the executors."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
from pyspark import RDD, StorageLevel

from hartm_spark.analysis.labelling import Labeller
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.census import partly_summed, summed
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus, Layout
from hartm_spark.corpus.survey import Survey, repeats, warn_of_repeats
from hartm_spark.engines.base import T
from hartm_spark.engines.spark import outputs
from hartm_spark.engines.spark.corpus import RddCorpus
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.engines.spark.transport import by_number, fetch, size_setting
from hartm_spark.engines.spark.workers import settle
from hartm_spark.readers.records import Parsed, Reject
from hartm_spark.runtime import machine_memory
from hartm_spark.settings import Settings
from hartm_spark.storage.paths import Location
from hartm_spark.text.tokens import TokenBatch, string_hashes

log = logging.getLogger(__name__)

_SHARD_ROWS = 4_000_000
_ROW_BYTES = 60


class SparkCollection(ExitStack):
    """Reads its input once, on entry, and frees what it cached on exit. `optional` columns may be absent."""

    def __init__(self, parsed: RDD, settings: Settings, optional: Iterable[str] = ()) -> None:
        super().__init__()
        self._parsed, self._settings, self._optional = parsed, settings, optional
        self.context = parsed.context

    def __enter__(self) -> Self:
        with ExitStack() as undo:
            undo.callback(self._parsed.persist(StorageLevel.DISK_ONLY).unpersist)
            with named(self.context, "read and tokenise"):
                surveys = self._parsed.mapPartitions(_surveyed).collect()
            self.survey = reduce(Survey.merge, surveys, Survey())
            self.survey.check(self._settings, self._optional)
            self.push(undo.pop_all())
        self.census = self.survey.census
        self.batches: RDD = self._parsed.flatMap(_batch)
        self.repeated_ids = self._repeated_ids()
        return self

    def stream(self, work: Callable[[TokenBatch], T]) -> Iterator[T]:
        with broadcast(self.context, work) as shared:
            yield from self.batches.map(lambda batch: shared.value(batch)).toLocalIterator()

    def reduce(self, work: Callable[[TokenBatch], T], merge: Callable[[T, T], T]) -> T:
        with broadcast(self.context, work) as shared:
            return self.batches.map(lambda batch: shared.value(batch)).treeReduce(merge)

    def write_table(self, labeller: Labeller, folder: Location) -> None:
        merged = self._parsed.coalesce(Slots.of(self.context).executors).flatMap(_batch)
        outputs.write_table(merged, labeller, folder)

    def write_batches(self, folder: Location) -> None:
        outputs.write_batches(self.batches, folder)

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
        with named(self.context, "count tokens"), broadcast(self.context, (count, select)) as shared:

            def local(batches: Iterable[TokenBatch]) -> Iterator[tuple[int, pa.Table]]:
                for table in partly_summed(tally for batch in batches for tally in shared.value[0](batch)):
                    shard = string_hashes(table["token"].combine_chunks()) % np.uint64(shards)
                    yield from ((number, table.filter(shard == number)) for number in range(shards))

            def merged(tables: Iterable[pa.Table]) -> list[pa.Table]:
                chosen = shared.value[1](summed(partly_summed(tables)))
                return [chosen.take(np.arange(len(chosen)))]  # A slice would pickle with all of its buffers.

            chosen = by_number(self.batches.mapPartitions(local), shards).values().mapPartitions(merged)
            return select(pa.concat_tables(fetch(chosen, _ROW_BYTES * rows / shards)))

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus:
        shared = self.enter_context(broadcast(self.context, pipeline))  # It stays in the lineage of the cached batches.
        encoded = self.batches.map(lambda batch: shared.value.encode(batch))
        entries = int(pipeline.vocabulary["documents"].to_numpy().sum())
        corpus = RddCorpus(encoded, layout, entries, self._settings.partitions)
        self.callback(corpus.close)
        return corpus

    def check_memory(self, need: MemoryEstimate) -> None:
        conf = self.context.getConf()
        if Slots.of(self.context).local:
            heap = self.context._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]
            need.check("on this machine", need.driver + need.task, machine_memory() - heap, "a cluster")
            return
        need.check("on the driver", need.driver, machine_memory(), "a larger driver")
        advice = f"--conf spark.executor.pyspark.memory={math.ceil(need.task / 2**30)}g"
        keys = [key for key in ("spark.executor.pyspark.memory", "spark.executor.memoryOverhead") if conf.contains(key)]
        if keys:
            allowed = sum(self.context._jsc.sc().conf().getSizeAsMb(key) for key in keys) * 2**20
            need.check("for each executor's Python", need.task, allowed, advice)
        elif str(self.context.master).startswith(("yarn", "k8s")):
            if need.task > 0.1 * size_setting(self.context, "spark.executor.memory", "1g"):
                log.warning("The executors' containers may be too small for Python; add %s", advice)
        else:
            machine = self.context.parallelize([0], 1).map(lambda _: machine_memory()).collect()[0]
            need.check("on each executor's machine", need.task, machine, "larger machines")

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


def _surveyed(chunks: Iterable[Parsed]) -> list[Survey]:
    survey = Survey.of(chunks)
    settle()
    return [survey]


def _batch(parsed: Parsed) -> list[TokenBatch]:
    return [parsed.batch] if parsed.batch else []
