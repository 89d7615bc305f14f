import os

import numpy as np
import pytest

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.steps import WordTotals
from hartm_spark.engines.spark import corpus as module
from hartm_spark.engines.spark.corpus import RddCorpus
from tests.planted import plant

COUNTS = plant(documents=2000).counts
BATCH = Batch.of(COUNTS, np.random.default_rng(0).integers(2**63, size=2000).astype(np.uint64))
STEP = WordTotals(COUNTS.shape[1] + 500, 1.0)  # The last words are in no document.


@pytest.fixture
def corpus_of(spark):
    made = []

    def make(layout, partitions):
        lopsided = spark.sparkContext.parallelize([[BATCH], [], []], 3).flatMap(list)
        made.append(RddCorpus(lopsided, layout, len(BATCH.words), partitions))
        return made[-1]

    yield make
    for corpus in made:
        corpus.close()


@pytest.mark.parametrize("partitions", [1, 5])
def test_a_sum_too_large_for_one_job_comes_back_by_blocks(corpus_of, monkeypatch, partitions):
    for place in (module, "hartm_spark.engines.spark.transport"):
        name = getattr(place, "__name__", place)
        monkeypatch.setattr(f"{name}.result_budget", lambda context: 4000)
    layout = Layout(1, 0.2, 2)
    corpus, memory = corpus_of(layout, partitions), MemoryCorpus([BATCH], layout)
    for minibatch in (None, 1):
        found, expected = corpus.run(STEP, minibatch), memory.run(STEP, minibatch)
        assert np.array_equal(found.matrix, expected.matrix)
        assert found.totals["training"].tolist() == expected.totals["training"].tolist()
    assert np.array_equal(corpus.sample(0.01).keys, memory.sample(0.01).keys)


def test_tasks_are_balanced_whatever_the_input_partitions(corpus_of, monkeypatch):
    monkeypatch.setattr(module, "batch_entries", lambda total, threads: 4000)
    sizes = corpus_of(Layout(), 4)._rdd.mapPartitions(lambda batches: [sum(len(b.words) for b in batches)]).collect()
    assert sum(sizes) == len(BATCH.words)
    assert max(sizes) < 1.1 * min(sizes)


def test_passes_leave_no_files_and_no_lineage_behind(corpus_of, spark):
    corpus = corpus_of(Layout(), 1)
    corpus.run(STEP)
    before = os.listdir(spark.sparkContext._temp_dir), corpus._rdd.toDebugString()
    for _ in range(5):
        corpus.run(STEP)
    assert (os.listdir(spark.sparkContext._temp_dir), corpus._rdd.toDebugString()) == before


def test_documents_that_would_crowd_the_heap_are_cached_on_disk(corpus_of, monkeypatch):
    corpora = []
    for heap in (2**31, 2**30 + 10 * len(BATCH.words), 2**30):
        monkeypatch.setattr("hartm_spark.engines.spark.transport.executor_heap", lambda context, heap=heap: heap)
        corpora.append(corpus_of(Layout(), 2))
    assert [corpus._rdd.getStorageLevel().useMemory for corpus in corpora] == [True, False, False]
    assert np.array_equal(corpora[0].run(STEP).matrix, corpora[1].run(STEP).matrix)
