"""Levels with many topics: the short lists, and EM in sparse form against the dense one."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

import hartm_spark
from hartm_spark.corpus import sparse_sums
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.budget import MemoryEstimate, expected_cells
from hartm_spark.corpus.collection import MemoryCollection
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.sparse_sums import SparseSums
from hartm_spark.corpus.sums import Corpus, Layout, MemoryCorpus
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.em import sparse_form
from hartm_spark.em.init.start import Starter
from hartm_spark.em.kernels import sparse as sparse_kernel
from hartm_spark.em.kernels.sparse import SHORT_LIST
from hartm_spark.em.level import train_level
from hartm_spark.em.matrices import SparseMatrix, dense, word_sums
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers import pseudodocuments
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.steps import Inference
from hartm_spark.em.topic_sums import normalized, topic_sums
from hartm_spark.em.vector_modality import VectorModality, vector_sums
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import LevelSettings, parse_settings
from hartm_spark.vectors import quantized
from tests.em.planned import planned
from tests.engines.helpers import on_spark
from tests.planted import plant

WORDS, TOPICS, PARENTS = 3000, 300, 6


@pytest.fixture(scope="module")
def known():
    """A true Φ, documents of two topics each, and those topics."""
    random = np.random.default_rng(0)
    weights = random.gamma(0.02, size=(WORDS, TOPICS))
    weights[weights < 1e-3] = 0
    phi = SparseMatrix.of(0.99 * weights / weights.sum(0), np.full(WORDS, 0.01 / WORDS))
    pairs = np.array([random.choice(TOPICS, 2, replace=False) for _ in range(200)])
    chances = dense(phi).astype(float)[:, pairs] @ [0.8, 0.2]
    n_dw = np.array([random.multinomial(150, p / p.sum()) for p in chances.T])
    infer = Inference(phi, np.ones(WORDS, np.float32), np.zeros(TOPICS, np.float32), 10, 0.01)
    return infer, Batch.of(sp.csr_array(n_dw.astype(np.float32)), np.arange(200, dtype=np.uint64)), pairs


def test_a_short_list_finds_both_topics_of_a_document_wherever_they_are(known):
    infer, batch, pairs = known
    theta = infer(batch)[0]
    assert np.count_nonzero(theta, axis=1).max() <= SHORT_LIST
    assert np.array_equal(np.argsort(-theta, axis=1)[:, :2], pairs)
    full = replace(infer, phi=dense(infer.phi))(batch)[0][:, :TOPICS]
    assert np.abs(theta - full).sum(1).mean() < 0.05


def test_the_groups_that_a_batch_is_cut_into_change_nothing(known, monkeypatch):
    infer, batch, _ = known
    theta, z = infer(batch)
    monkeypatch.setattr(sparse_kernel, "_RUN_CELLS", 500)  # less than one document needs
    found, found_z = infer(batch)
    assert np.array_equal(found, theta)
    assert np.array_equal(found_z, z)


def test_a_document_of_words_that_no_topic_owns_still_gets_a_mixture():
    own = sp.csc_array((np.full(40, 0.9), (np.zeros(40, int), np.arange(40))), shape=(2, 40))
    infer = Inference(SparseMatrix.of(own, np.array([0, 0.1])), np.ones(2, np.float32), np.zeros(40), 10, 0.01)
    theta, z = infer(Batch.of(sp.csr_array(np.array([[0, 3], [0, 0]], np.float32)), np.zeros(2, np.uint64)))
    assert theta.sum(1) == pytest.approx([1, 0])
    assert z == pytest.approx([0.1])


def test_a_vector_brings_its_topics_onto_the_list_and_counts_as_on_a_dense_level(known):
    infer, batch, pairs = known
    directions = np.random.default_rng(1).normal(size=(TOPICS, 64))
    infer = replace(infer, vectors=VectorModality.of(directions))
    wanted = (pairs[:, 0] + 150) % TOPICS  # The words say nothing of it.
    vectors = quantized(directions[wanted].astype(np.float32))
    vectors[1] = 0
    counts = batch.matrix(WORDS).tolil()
    counts[0] = 0
    batch = Batch.of(counts.tocsr(), batch.keys, vectors=vectors)
    theta = infer.sparse_theta(batch)[0]
    found = theta.toarray()
    assert found[0].argmax() == wanted[0]
    assert found[1, wanted[1]] == 0
    expected = replace(infer, phi=dense(infer.phi))(batch)[0][:, :TOPICS]
    assert np.abs(found - expected).sum(1).mean() < 0.05
    assert (found[np.arange(200), wanted] > 0.03).mean() > 0.95
    sums = vector_sums(batch, theta, infer.evidence(batch), 2.0**20)
    expected_sums = vector_sums(batch, found, infer.vectors.evidence(vectors), 2.0**20)
    np.testing.assert_allclose(sums, expected_sums, atol=1e-4 * np.abs(expected_sums).max())


def test_phi_of_one_topic_a_document_is_read_exactly(known):
    infer, batch, pairs = known
    expected = dense(infer.phi)[batch.words, pairs[batch.rows(), 0]]
    assert np.array_equal(infer.of_topics(batch, pairs[:, :1])[0], expected)


def test_evaluation_scores_with_all_topics_as_on_a_dense_level(known):
    infer, batch, _ = known
    unigram = np.full(WORDS, 1 / WORDS, np.float32)
    expected = replace(infer, phi=dense(infer.phi)).complete(batch, unigram)[1]
    np.testing.assert_allclose(infer.complete(batch, unigram)[1], expected, rtol=1e-3)


def test_a_level_with_a_topic_for_every_few_documents_is_warned_of(caplog):
    hartm_spark.fit(plant(documents=300).counts, [200], passes=1)
    assert "200 topics for 300 documents will describe single documents" in caplog.text
    assert "Ask for about 15 in levels" in caplog.text


def test_topics_that_have_lost_all_their_words_do_not_make_phi_dense():
    own = sp.csc_array(([1.0], ([7], [0])), shape=(50_000, 100))
    phi = normalized(SparseMatrix.of(own, np.linspace(0, 1e-6, 50_000)), [slice(None)])
    assert phi.own.nnz <= 100 * 1000
    np.testing.assert_allclose(topic_sums(phi), 1, rtol=1e-5)


def test_sparse_sums_are_exact_however_often_they_are_added_up(monkeypatch):
    monkeypatch.setattr(sparse_sums, "_LEAST_WAITING", 50)
    monkeypatch.setattr(sparse_sums, "_RANGE_CELLS", 20)
    random = np.random.default_rng(0)
    sums = SparseSums((130, 9), threads=3)
    expected = np.zeros((130, 9))
    for _ in range(30):
        columns = np.sort(random.integers(1, 8, 40))
        rows = random.choice([0, 63, 64, 129, *range(10)], 40).astype(np.int32)
        values = random.integers(0, 2**40, 40).astype(np.float32)
        np.add.at(expected, (rows, columns), values)
        sums.add(Csr(np.searchsorted(columns, np.arange(10)), rows, values))
    sums.finish()
    assert sums.values.transposed(130).has_canonical_format
    assert np.array_equal(sums.values.transposed(130).toarray(), expected)


@pytest.fixture(scope="module")
def collection():
    settings = parse_settings({"modalities": {"tags": 0.2}, "phrases": False})
    batches = from_documents(plant((PARENTS, 4), documents=1200, length=60, own_words=15).rows(), settings)
    pipeline = fit_pipeline(MemoryCollection(batches), settings)
    return pipeline, Batch.join([pipeline.encode(batch) for batch in batches])


@pytest.fixture(scope="module")
def starting(collection):
    """The parents as pseudodocuments, and a sparse start of their children."""
    pipeline, batch = collection
    problem = Problem.of(MemoryCorpus([batch], Layout()), pipeline)
    starter = Starter(problem, 4 * PARENTS, 1)
    top = planned(problem, LevelSettings(topics=PARENTS, passes=3))
    above = train_level(problem, top, starter.start(top))
    parent = Pseudodocuments(above.n_wt, pipeline.kappa, np.full(PARENTS, 1 / PARENTS), 0.5)
    return parent, starter.start(planned(problem, LevelSettings(topics=4 * PARENTS), True), above.inference, PARENTS)


def trained(corpus, pipeline, parent, start, **settings):
    plan = LevelSettings(topics=4 * PARENTS, **{"passes": 3, "tolerance": 0} | settings)
    problem = Problem.of(corpus, pipeline)
    return train_level(problem, planned(problem, plan, isinstance(start.phi, SparseMatrix)), start, parent)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"decorrelation": {"tau": 30.0}},
        {"phi_smoothing": {"share": 0}, "phi_sparsing": {"share": 0.05}},
        {"regularizers": [{"kind": "topic_selection", "share": 0.2}]},
    ],
)
@pytest.mark.parametrize("minibatches", [1, 4])
def test_the_sparse_form_learns_what_the_dense_one_does(collection, starting, settings, minibatches):
    pipeline, batch = collection
    parent, start = starting
    corpus = MemoryCorpus([batch], Layout(1, 0.1, minibatches))
    found = trained(corpus, pipeline, parent, start, **settings)
    expected = trained(corpus, pipeline, parent, replace(start, phi=dense(start.phi)), **settings)
    phi = found.inference.phi
    assert phi.own.nnz < 0.5 * np.prod(phi.shape)
    assert phi.own.has_canonical_format
    assert phi.own.data.min() > 0
    for modality in pipeline.modalities:
        np.testing.assert_allclose(dense(phi)[modality.rows].sum(0), 1, rtol=1e-5)
    main = pipeline.main.rows
    assert np.abs(dense(phi) - expected.inference.phi)[main].sum(0).mean() < 0.1
    assert np.abs(found.psi - expected.psi).sum(0).mean() < 0.05
    np.testing.assert_allclose(
        word_sums(found.n_wt), batch.matrix(len(pipeline)).sum(0), rtol=1e-4
    )  # No token is lost.


def test_sparse_pseudodocuments_match_the_dense_ones(starting, monkeypatch):
    monkeypatch.setattr(pseudodocuments, "_BLOCK", 100)
    monkeypatch.setattr(pseudodocuments, "_LEAST_TIE", 0)
    parent, start = starting
    expected = parent.expect(dense(start.phi), start.psi)
    for given in (parent, replace(parent, n_wa=SparseMatrix.of(parent.n_wa))):
        np.testing.assert_allclose(given.expect(start.phi, start.psi), expected, rtol=1e-3)
    assert expected.sum() == pytest.approx(parent.mass, rel=1e-4)  # Each is counted once.


@pytest.mark.parametrize(("partitions", "minibatches", "budget"), [(1, 1, None), (3, 2, None), (2, 1, 20_000)])
def test_spark_matches_memory_to_the_last_bit(
    collection, starting, spark, monkeypatch, partitions, minibatches, budget
):
    if budget:
        monkeypatch.setattr("hartm_spark.engines.spark.transport.result_budget", lambda context: budget)
    pipeline, batch = collection
    layout = Layout(1, 0.1, minibatches)
    pieces = spark.sparkContext.parallelize(list(batch.cut(5000)), 3)
    corpus = on_spark(pieces, layout, batch, partitions)
    found = trained(corpus, pipeline, *starting, passes=2)
    corpus.batches.host.close()
    expected = trained(MemoryCorpus([batch], layout, threads=5), pipeline, *starting, passes=2)
    assert np.array_equal(dense(found.inference.phi), dense(expected.inference.phi))
    assert np.array_equal(dense(found.n_wt), dense(expected.n_wt))
    assert np.array_equal(found.psi, expected.psi)


def test_the_pseudodocuments_are_broadcast_once_and_each_block_is_done_by_one_task(spark, monkeypatch):
    random = np.random.default_rng(0)
    words = 5 * pseudodocuments._BLOCK + 7
    rows = [{"text": " ".join(f"w{word}x" for word in random.choice(words, 300))} for _ in range(400)]
    settings = parse_settings({"phrases": False, "min_df": 1})
    batches = from_documents(rows, settings)
    pipeline = fit_pipeline(MemoryCollection(batches), settings)
    batch = Batch.join([pipeline.encode(one) for one in batches])
    parent = Pseudodocuments(random.random((len(pipeline), 2), np.float32), pipeline.kappa, np.full(2, 0.5), 1.0)
    phi = random.random((len(pipeline), 4 * PARENTS), np.float32)
    start = Start(phi / phi.sum(0), np.full((4 * PARENTS, 2), 0.25 / PARENTS))
    assert parent.parts > 4
    expected = trained(MemoryCorpus([batch], Layout()), pipeline, parent, start)

    sent = []
    send = Corpus.sent
    monkeypatch.setattr(Corpus, "sent", lambda corpus, work: sent.append(work) or send(corpus, work))
    monkeypatch.setattr(Pseudodocuments, "_block", None)  # Only the tasks' processes still have it.
    corpus = on_spark(spark.sparkContext.parallelize([batch]), Layout(), batch, 4)
    found = trained(corpus, pipeline, parent, start)
    corpus.batches.host.close()
    assert len(sent) == 1
    assert np.array_equal(found.inference.phi, expected.inference.phi)
    assert np.array_equal(found.psi, expected.psi)


def test_ten_thousand_sparse_topics_fit_where_dense_ones_do_not():
    documents = 10_000_000 / np.arange(30, 100_030)
    cells = expected_cells(documents, 10_000)
    sparse = MemoryEstimate(100_000, [50, 10_000], cells=[None, cells])
    assert sparse.driver + sparse.task < 16e9 < MemoryEstimate(100_000, [50, 10_000]).driver


def test_a_word_keeps_its_largest_cells_and_loses_no_token(collection, starting, monkeypatch):
    monkeypatch.setattr(sparse_form, "MOST_CELLS_OF_WORD", 3)
    monkeypatch.setattr(sparse_form, "_TRANSPOSED_CELLS", 500)
    pipeline, batch = collection
    problem = Problem.of(MemoryCorpus([batch], Layout()), pipeline)
    full = (1 + np.random.default_rng(0).random((len(pipeline), 10))).astype(np.float32)
    form = sparse_form.SparseForm(problem, planned(problem, LevelSettings(topics=10), True), None)
    found = form.with_totals(SparseMatrix.of(full), 1000 * full.sum(1), None)
    largest = full >= np.sort(full)[:, [-3]]
    np.testing.assert_allclose(found.own.toarray(), 1000 * full * largest, rtol=1e-5)
    np.testing.assert_allclose(dense(found).sum(1), 1000 * full.sum(1), rtol=1e-5)
