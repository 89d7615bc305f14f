from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Layout, MemoryCorpus
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.init.smoothing import smoothed
from hartm_spark.em.steps import EStep, Inference
from hartm_spark.em.vector_modality import VectorModality, WordDirections
from hartm_spark.errors import InputError
from hartm_spark.vectors import LENGTH, MAX_DIMENSIONS, quantized

DOCUMENTS, WORDS, TOPICS, DIMENSIONS = 300, 40, 5, 24
SCALE = 2.0**24


@pytest.fixture(scope="module")
def batch():
    """Document 0 has no words, and document 1 no vector."""
    random = np.random.default_rng(0)
    counts = random.poisson(0.2, (DOCUMENTS, WORDS)).astype(np.float32)
    counts[0] = 0
    counts[1, :3] = 1
    vectors = random.normal(size=(DOCUMENTS, DIMENSIONS))
    vectors[1] = 0
    weights = random.uniform(0.5, 2, DOCUMENTS).astype(np.float32)
    return Batch.of(sp.csr_array(counts), np.arange(DOCUMENTS, dtype=np.uint64), weights, quantized(vectors))


@pytest.fixture(scope="module")
def inference():
    random = np.random.default_rng(1)
    phi = random.dirichlet(np.ones(WORDS), TOPICS).T.astype(np.float32)
    vectors = VectorModality.of(random.normal(size=(TOPICS, DIMENSIONS)))
    return Inference(phi, np.ones(WORDS, np.float32), np.zeros(TOPICS, np.float32), 6, 0.0, vectors=vectors)


def summed(inference, batches, threads=1, **options):
    step = EStep(inference, SCALE, WORDS, np.full(WORDS, 1 / WORDS), vector_scale=SCALE, **options)
    return MemoryCorpus(batches, Layout(), threads).run(step)


def test_the_e_step_agrees_with_the_formulas_in_float64(batch, inference):
    counts, x = batch.matrix(WORDS).toarray(), batch.vectors / LENGTH
    modality, phi = inference.vectors, inference.phi.astype(float)
    likelihood = np.exp(modality.concentration * x @ (quantized(modality.sums) / LENGTH).T)
    theta = np.full((DOCUMENTS, TOPICS), 1 / TOPICS)

    def shares(weights):
        return weights / weights.sum(1, keepdims=True)

    for _ in range(inference.passes):
        of_vector = modality.tokens * x.any(1)[:, None] * shares(theta * likelihood)
        theta = shares(theta * (counts / (theta @ phi.T) @ phi) + of_vector)

    assert inference(batch)[0][:, :TOPICS] == pytest.approx(theta, abs=1e-4)
    expected = (batch.weights[:, None] * shares(theta * likelihood)).T @ x
    assert summed(inference, [batch]).totals["vector_sums"] / (SCALE * LENGTH) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("from_words", [False, True])
def test_the_sums_do_not_depend_on_order_or_batches(batch, inference, from_words):
    random = np.random.default_rng(2)
    table = random.normal(size=(WORDS, DIMENSIONS)).astype(np.float32)
    word_vectors = WordDirections(np.arange(WORDS, dtype=np.int32), table) if from_words else None
    whole = summed(inference, [batch], word_vectors=word_vectors)
    pieces = np.split(random.permutation(DOCUMENTS), [1, 3, 20, 150])
    parts = [summed(inference, [batch.take(piece)], word_vectors=word_vectors) for piece in pieces]
    assert np.array_equal(sum(part.totals["vector_sums"] for part in parts), whole.totals["vector_sums"])


def test_the_sample_does_not_depend_on_which_of_two_equal_texts_comes_first(batch):
    twins = Batch.join([batch, replace(batch, vectors=batch.vectors[::-1])])
    samples = [Layout().sampled([twins.take(np.arange(len(twins))[::step])], 1) for step in (1, -1)]
    assert np.array_equal(samples[0].vectors, samples[1].vectors)


def test_a_batch_without_vectors_is_judged_by_its_words(batch, inference):
    plain = replace(batch, vectors=None)
    assert np.array_equal(inference(plain)[0], replace(inference, vectors=None)(batch)[0])
    assert not Batch.join([plain, batch]).vectors[:DOCUMENTS].any()


def test_vectors_of_another_size_are_refused(batch, inference):
    other = replace(batch, vectors=batch.vectors[:, :7])
    with pytest.raises(InputError, match="have 7 numbers, but the model's have 24"):
        inference(other)
    with pytest.raises(InputError, match="7 numbers and others 24"):
        Batch.join([batch, other])


def test_dot_products_are_exact_in_float32_at_the_largest_size():
    worst = (LENGTH + 0.5 * np.sqrt(MAX_DIMENSIONS)) ** 2
    assert worst <= 2**24


def test_smoothing_brings_together_documents_that_share_no_word():
    random = np.random.default_rng(0)
    subjects = np.arange(400) % 2
    words = random.integers(30, size=(400, 3)) + 30 * subjects[:, None]
    features = sp.csr_array((np.ones(1200, np.float32), (np.arange(400).repeat(3), words.ravel())))
    noisy = unit_rows((random.normal(size=(400, 10)) + subjects[:, None] * np.eye(10)[0]).astype(np.float32))

    def lead(vectors):
        cosines = vectors @ vectors.T
        same = subjects[:, None] == subjects
        return cosines[same].mean() - cosines[~same].mean()

    assert lead(noisy) < 0.1
    assert lead(smoothed(features, noisy, 4)) > 1
