"""Online training of a large collection stops when the held-out documents stop gaining."""

import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import train_level
from hartm_spark.em.matrices import word_sums
from hartm_spark.em.problem import Problem
from hartm_spark.em.steps import perplexity
from hartm_spark.inputs.objects import from_matrix
from hartm_spark.settings import LevelSettings, parse_settings
from hartm_spark.training import planning
from tests.em.planned import planned
from tests.engines.helpers import on_spark
from tests.planted import plant, spelled

TOPICS, DOCUMENTS, RARE = 10, 6000, 30


@pytest.fixture(autouse=True)
def small_is_large(monkeypatch):
    monkeypatch.setattr(planning, "_ONLINE_FROM", 1000)
    monkeypatch.setattr(planning, "_FIRST_MINIBATCH", 200)
    monkeypatch.setattr(planning, "_FIRST_PER_TOPIC", 1)


@pytest.fixture(scope="module")
def counts():
    """Nine subjects, and in the last rows a rare one that has words of its own."""
    rare = np.random.default_rng(0).multinomial(60, np.full(20, 0.05), RARE)
    return sp.csr_array(sp.block_diag([plant(documents=DOCUMENTS - RARE).counts, rare]), dtype=np.float32)


@pytest.fixture(scope="module")
def encoded(counts):
    batches = from_matrix(counts, [spelled(word) for word in range(counts.shape[1])])
    pipeline = fit_pipeline(MemoryCollection(batches), parse_settings({}))
    return pipeline, Batch.join([pipeline.encode(batch) for batch in batches])


def layout():
    return planning.plan_layout(DOCUMENTS, parse_settings({"levels": [TOPICS]}))


def trained(corpus, pipeline, sparse=False, **settings):
    problem = Problem.of(corpus, pipeline)
    plan = planned(problem, LevelSettings(topics=TOPICS, **settings), sparse)
    return train_level(problem, plan, Starter(problem, TOPICS, 1).start(plan))


@pytest.mark.parametrize("documents", [3200, 40_000, 131_000_000])
def test_the_first_minibatch_and_their_number_do_not_grow_with_the_collection(documents):
    found = planning.plan_layout(documents, parse_settings({"levels": [5]}))
    assert found.minibatches == 16
    assert found.shares[0] * documents == pytest.approx(200, rel=0.02)
    assert found.shares.sum() == pytest.approx(1)


def test_every_document_is_in_one_minibatch_of_about_its_share(encoded):
    _, batch = encoded
    sizes = {number: len(part) for number, part in Layout(1, 0, 3, growth=2).split(batch)}
    assert sum(sizes.values()) == DOCUMENTS
    assert [sizes[number] / DOCUMENTS for number in range(3)] == pytest.approx([1 / 7, 2 / 7, 4 / 7], abs=0.02)


def test_it_stops_early_and_keeps_the_rare_topic_and_every_token(counts):
    model = hartm_spark.fit(counts, TOPICS)
    (level,) = model._opened.model.levels
    (only,) = level.history
    assert only["share"] < 0.5
    assert word_sums(level.n_wt).sum() == pytest.approx(counts.sum(), rel=1e-4)
    topics = model.transform(counts)[0].argmax(1)
    assert np.array_equal(np.flatnonzero(topics == topics[-1]), np.arange(DOCUMENTS - RARE, DOCUMENTS))
    assert level.shares[topics[-1]] == pytest.approx(RARE / DOCUMENTS, rel=0.05)


def test_stopping_early_costs_under_a_hundredth_of_the_perplexity(encoded):
    pipeline, batch = encoded
    early, whole = (trained(MemoryCorpus([batch], layout()), pipeline, tolerance=one) for one in (0.002, 0))
    assert [record["share"] for record in whole.history] == [1, 1]
    assert early.history[-1]["held_out_perplexity"] < 1.01 * whole.history[-1]["held_out_perplexity"]


def test_it_waits_for_a_regularizer_that_starts_late(encoded):
    pipeline, batch = encoded
    found = trained(MemoryCorpus([batch], layout()), pipeline, phi_sparsing={"share": 0.01, "after": 1})
    assert found.history[0]["share"] == 1
    assert len(found.history) == 2


def test_hierarchy_sparsing_acts_from_the_first_update_unless_the_user_says_when(encoded):
    pipeline, batch = encoded
    problem = Problem.of(MemoryCorpus([batch], layout()), pipeline)
    assert planned(problem, LevelSettings(topics=TOPICS)).hierarchy_sparsing.active(0)
    late = planned(problem, LevelSettings(topics=TOPICS, hierarchy_sparsing={"share": 0.1, "after": 1}))
    assert (late.hierarchy_sparsing.active(0), late.least_passes) == (False, 1)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_logged_figure_is_exact_and_that_of_the_finished_model(encoded, sparse):
    pipeline, batch = encoded
    corpus = MemoryCorpus([batch], layout())
    problem = Problem.of(corpus, pipeline)
    plan = planned(problem, LevelSettings(topics=40, init="seeded"), sparse)
    found = train_level(problem, plan, Starter(problem, 40, 1).start(plan))
    (held_out,) = (part for _, part in layout().split(batch) if part.held_out)
    hidden, p = found.inference.complete(held_out, problem.unigram)
    expected = perplexity(np.array([hidden @ np.log(p), hidden.sum()]))
    assert found.history[-1]["held_out_perplexity"] == pytest.approx(expected, rel=1e-4)


def test_spark_stops_at_the_same_update_with_the_same_model(encoded, spark):
    pipeline, batch = encoded
    pieces = spark.sparkContext.parallelize(list(batch.cut(50_000))[::-1], 2)
    found = trained(on_spark(pieces, layout(), batch, 2), pipeline)
    expected = trained(MemoryCorpus([batch], layout()), pipeline)
    assert found.history[-1]["share"] == expected.history[-1]["share"] < 1
    assert np.array_equal(found.inference.phi, expected.inference.phi)
