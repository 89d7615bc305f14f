"""Tokenised documents as training sees them, and the in-memory way to hold them."""

from collections.abc import Callable, Iterable
from functools import reduce
from typing import Protocol

import pyarrow as pa

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.census import Census, summed
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus, Layout, MemoryCorpus
from hartm_spark.corpus.vocabulary import Tallies
from hartm_spark.runtime import in_threads, machine_memory
from hartm_spark.text.tokens import TokenBatch


class Collection(Tallies, Protocol):
    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus: ...

    def check_memory(self, need: MemoryEstimate) -> None: ...


class MemoryCollection:
    def __init__(self, batches: list[TokenBatch]) -> None:
        self._batches = batches
        self.census = reduce(Census.merge, map(Census.of, batches), Census())

    def tally(
        self, count: Callable[[TokenBatch], Iterable[pa.Table]], select: Callable[[pa.Table], pa.Table]
    ) -> pa.Table:
        return select(summed(in_threads(lambda batch: pa.concat_tables([summed([]), *count(batch)]), self._batches)))

    def encode(self, pipeline: Pipeline, layout: Layout) -> Corpus:
        return MemoryCorpus(in_threads(pipeline.encode, self._batches), layout)

    def check_memory(self, need: MemoryEstimate) -> None:
        need.check("on this machine", need.driver + need.task, machine_memory(), "a larger machine")
