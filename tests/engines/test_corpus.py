import os

import numpy as np
import pytest

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.steps import WordTotals
from hartm_spark.errors import InputError
from tests.engines.helpers import on_spark
from tests.planted import plant

COUNTS = plant(documents=2000).counts
BATCH = Batch.of(COUNTS, np.random.default_rng(0).integers(2**63, size=2000).astype(np.uint64))
STEP = WordTotals(COUNTS.shape[1] + 500, 1.0)  # The last words are in no document.


@pytest.fixture
def corpus_of(spark):
    made = []

    def make(layout, partitions):
        lopsided = spark.sparkContext.parallelize([[BATCH], [], []], 3).flatMap(list)
        made.append(on_spark(lopsided, layout, BATCH, partitions))
        return made[-1]

    yield make
    for corpus in made:
        corpus.batches.host.close()


@pytest.mark.parametrize("partitions", [1, 5])
def test_a_sum_too_large_for_one_job_comes_back_by_blocks(corpus_of, monkeypatch, partitions):
    monkeypatch.setattr("hartm_spark.engines.spark.transport.result_budget", lambda context: 4000)
    layout = Layout(1, 0.2, 2)
    corpus, memory = corpus_of(layout, partitions), MemoryCorpus([BATCH], layout)
    for minibatch in (None, 1):
        found, expected = corpus.run(STEP, minibatch), memory.run(STEP, minibatch)
        assert np.array_equal(found.matrix, expected.matrix)
        assert found.totals["training"].tolist() == expected.totals["training"].tolist()
    assert np.array_equal(corpus.sample(0.01).keys, memory.sample(0.01).keys)


def test_tasks_are_balanced_whatever_the_input_partitions(corpus_of):
    sizes = (
        corpus_of(Layout(), 4).batches.rdd.mapPartitions(lambda batches: [sum(len(b.words) for b in batches)]).collect()
    )
    assert sum(sizes) == len(BATCH.words)
    assert max(sizes) < 1.2 * min(sizes)


def test_a_documents_partition_does_not_depend_on_the_order_of_arrival(spark):
    def partitions(pieces):
        batches = spark.sparkContext.parallelize([BATCH.take(piece) for piece in pieces], 2)
        corpus = on_spark(batches, Layout(1, 0.2, 2), BATCH, 2)
        keys = corpus.batches.rdd.map(lambda batch: batch.keys.tolist()).flatMap(list).glom().collect()
        corpus.batches.host.close()
        return [sorted(one) for one in keys]

    shuffled = np.random.default_rng(1).permutation(2000)
    assert partitions(np.array_split(np.arange(2000), 3)) == partitions(np.array_split(shuffled, 7))


@pytest.mark.parametrize(
    ("documents", "minibatch", "complaint"),
    [(range(1990), None, "saw 1,990 documents, not the 2,000"), ([1, *range(1, 2000)], 1, "saw other documents")],
)
def test_a_pass_stops_if_it_sees_other_documents_than_were_read(spark, documents, minibatch, complaint):
    source = spark.sparkContext.parallelize([BATCH.take(np.array(documents))], 1)
    layout = Layout(minibatches=1 if minibatch is None else 2)
    corpus = on_spark(source, layout, BATCH, 1)
    with pytest.raises(InputError, match=complaint):
        corpus.run(STEP, minibatch)
    corpus.batches.host.close()


def test_passes_leave_no_files_and_no_lineage_behind(corpus_of, spark):
    corpus = corpus_of(Layout(), 1)
    corpus.run(STEP)
    before = os.listdir(spark.sparkContext._temp_dir), corpus.batches.rdd.toDebugString()
    for _ in range(5):
        corpus.run(STEP)
    assert (os.listdir(spark.sparkContext._temp_dir), corpus.batches.rdd.toDebugString()) == before


def test_documents_that_would_crowd_the_heap_are_cached_on_disk(corpus_of, monkeypatch):
    assert not corpus_of(Layout(), 2).batches.rdd.getStorageLevel().useMemory  # A local JVM caches none.
    monkeypatch.setattr("hartm_spark.engines.spark.transport._is_local", lambda context: False)
    corpora = []
    for heap in (2**31, 2**30 + 10 * len(BATCH.words), 2**30):
        monkeypatch.setattr("hartm_spark.engines.spark.transport.executor_heap", lambda context, heap=heap: heap)
        corpora.append(corpus_of(Layout(), 2))
    assert [corpus.batches.rdd.getStorageLevel().useMemory for corpus in corpora] == [True, False, False]
    assert np.array_equal(corpora[0].run(STEP).matrix, corpora[1].run(STEP).matrix)
