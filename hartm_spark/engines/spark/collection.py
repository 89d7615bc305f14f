"""Tokenised documents, cached on the executors."""

import logging
import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import reduce
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD, StorageLevel

from hartm_spark.corpus.budget import Need
from hartm_spark.corpus.census import Census, partly_summed, summed
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus, Layout
from hartm_spark.engines.spark.corpus import RddCorpus
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.engines.spark.transport import by_number, fetch, size_setting
from hartm_spark.engines.spark.workers import settle
from hartm_spark.errors import InputError, listing
from hartm_spark.readers.records import Parsed, Reject
from hartm_spark.readers.rows import check_columns
from hartm_spark.runtime import machine_memory
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import WEIGHT, TokenBatch, string_hashes

log = logging.getLogger(__name__)

_SHARD_ROWS = 4_000_000
_ROW_BYTES = 60


@dataclass
class _Survey:
    """What one scan of the input found."""

    census: Census = field(default_factory=Census)
    spellings: int = 0  # distinct tokens, summed over batches
    columns: dict[str, set[str]] = field(default_factory=dict)
    rejected: int = 0
    first_reject: Reject | None = None
    failure: str | None = None

    @classmethod
    def of(cls, parsed: Parsed) -> Self:
        census = Census.of(parsed.batch) if parsed.batch else Census()
        spellings = sum(len(one.tokens) for one in parsed.batch.fields.values()) if parsed.batch else 0
        first = min(parsed.rejects, default=None)
        first = first and Reject(first.file, first.number, first.place, first.reason, first.record[:200])
        return cls(census, spellings, parsed.columns, len(parsed.rejects), first, parsed.failure)

    def merge(self, other: Self) -> Self:
        self.census.merge(other.census)
        self.spellings += other.spellings
        for file, columns in other.columns.items():
            self.columns[file] = self.columns.get(file, set()) | columns
        self.rejected += other.rejected
        self.first_reject = min(filter(None, [self.first_reject, other.first_reject]), default=None)
        self.failure = min(filter(None, [self.failure, other.failure]), default=None)
        return self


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
                self._survey = survey = reduce(_Survey.merge, surveys, _Survey())
            self._check(survey)
            self.push(undo.pop_all())
        self.census, self.rejected = survey.census, survey.rejected
        self.batches: RDD = self._parsed.flatMap(_batch)
        log.info("Read %s documents, %s of them empty", f"{self.census.documents:,}", f"{self.census.empty:,}")
        if self.rejected:
            log.warning("Skipped %s broken records. The first: %s", f"{self.rejected:,}", survey.first_reject)
        self.repeated_ids = self._repeated_ids()
        return self

    def merged(self, tasks: int) -> RDD:
        """The batches in fewer partitions, without a shuffle."""
        return self._parsed.coalesce(tasks).flatMap(_batch)

    def rejects(self) -> Iterator[Reject]:
        return self._parsed.flatMap(lambda parsed: parsed.rejects).toLocalIterator()

    def tally(
        self, count: Callable[[TokenBatch], Iterable[pa.Table]], select: Callable[[pa.Table], pa.Table]
    ) -> pa.Table:
        """Tokens are sharded by hash, so that no process holds all the distinct ones."""
        rows = self._survey.spellings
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

    def check_memory(self, need: Need) -> None:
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

    def _check(self, survey: _Survey) -> None:
        if survey.failure:
            raise InputError(survey.failure)
        if survey.first_reject and self._settings.bad_records == "stop":
            raise InputError(f"{survey.first_reject} (to set such records aside, --set bad_records=skip)")
        check_columns(survey.columns, self._settings, self._optional)
        if self._settings.weight_column and survey.census.documents and WEIGHT not in survey.census.columns.names:
            raise InputError("weight_column: this input has no columns; weigh whole inputs with input_weights")
        if not survey.census.documents:
            broken = (
                f", and {survey.rejected:,} broken records, such as {survey.first_reject}" if survey.rejected else ""
            )
            raise InputError(f"the collection is empty: the input holds no documents{broken}")

    def _repeated_ids(self) -> int:
        """How many ids belong to more than one document. All such documents are kept."""
        shards = math.ceil(self.census.documents / _SHARD_ROWS)

        def local(batches: Iterable[TokenBatch]) -> Iterator[tuple[int, pa.Array]]:
            for ids in (batch.columns["id"].combine_chunks() for batch in batches):
                shard = string_hashes(ids) % np.uint64(shards) if shards > 1 else np.zeros(len(ids))
                yield from ((number, ids.filter(shard == number)) for number in range(shards))

        def repeated(arrays: Iterable[pa.Array]) -> list[tuple[int, list[str]]]:
            ids, counts = pc.value_counts(pa.chunked_array(list(arrays), pa.string()).cast(pa.large_string())).flatten()
            twice = ids.filter(pc.greater(counts, 1))
            return [(len(twice), twice.sort()[:5].to_pylist())]

        with named(self.context, "check ids"):
            found = by_number(self.batches.mapPartitions(local), shards).values().mapPartitions(repeated).collect()
        if total := sum(count for count, _ in found):
            examples = listing(sorted(name for _, names in found for name in names), 5)
            log.warning("%s ids are repeated (%s). Every document is kept.", f"{total:,}", examples)
        return total


def _surveyed(chunks: Iterable[Parsed]) -> list[_Survey]:
    survey = reduce(_Survey.merge, map(_Survey.of, chunks), _Survey())
    settle()
    return [survey]


def _batch(parsed: Parsed) -> list[TokenBatch]:
    return [parsed.batch] if parsed.batch else []
