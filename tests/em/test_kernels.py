"""One suite for every kernel, against the float64 reference.

The cuda kernel takes part where Triton is installed and has a card or its interpreter; tests/slow sets that up.
"""

import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Layout, MemoryCorpus, _tapered
from hartm_spark.em.kernels import KERNELS, kernel_class
from hartm_spark.em.kernels.base import Evidence, ThetaUpdate
from hartm_spark.em.matrices import SparseMatrix, dense
from hartm_spark.em.steps import EStep, Inference, exact_scale
from hartm_spark.errors import InputError
from tests.em import reference

INTERPRETED = bool(os.environ.get("TRITON_INTERPRET"))  # Triton's interpreter takes 0.1 s for a document.
WORDS = 84 if INTERPRETED else 700
MAIN_WORDS = WORDS * 6 // 7


def many(count):
    return max(count // 100, 10) if INTERPRETED else count


def documents(count=10 if INTERPRETED else 24, seed=0):
    """Of every length: empty, one word, around a vector's width, and the whole vocabulary."""
    random = np.random.default_rng(seed)
    n_dw = np.zeros((count, WORDS))
    for row, length in zip(n_dw, [0, 1, 15, 16, 17, WORDS, *random.integers(1, 80, count)], strict=False):
        row[random.choice(WORDS, length, replace=False)] = random.choice([0.5, 1, 1, 2, 40], length)
    return n_dw


def batch_of(n_dw):
    return Batch.of(sp.csr_array(n_dw.astype(np.float32)), np.arange(len(n_dw), dtype=np.uint64))


def in_form(kernel, phi):
    """The same numbers. A sparse Φ has each word's smallest in its floor."""
    return SparseMatrix.of(phi - phi.min(1, keepdims=True), phi.min(1)) if kernel == "sparse" else phi


@pytest.fixture(params=KERNELS)
def kernel(request):
    try:
        kernel_class(request.param)(in_form(request.param, np.ones((1, 1), np.float32)), np.ones(1, np.float32))
    except InputError as error:
        pytest.skip(str(error))
    return request.param


@pytest.fixture
def inference(kernel):
    return partial(random_inference, kernel)


def random_inference(kernel, topics, prior=0.0, passes=10, tolerance=0.0):
    phi = reference.norm(np.random.default_rng(1).gamma(0.3, size=(WORDS, topics)) + 1e-6, 0).astype(np.float32)
    kappa = np.where(np.arange(WORDS) < MAIN_WORDS, 1, 3.5).astype(np.float32)
    return Inference(
        in_form(kernel, phi), kappa, np.full(topics, prior, np.float32), passes, tolerance, kernel_name=kernel
    )


def n_wt_of(infer, batches, threads=1):
    step = EStep(infer, exact_scale(1e5), MAIN_WORDS, np.full(WORDS, 1 / WORDS, np.float32))
    sums = MemoryCorpus(batches, Layout(), threads).run(step).matrix
    return (sums.transposed(WORDS).toarray()[:, :-1] if infer.sparse else sums) / step.scale


def without_short_lists(kernel):
    if kernel == "sparse":
        pytest.skip("with a tolerance it keeps to a short list of topics, which test_sparse.py covers")


@pytest.mark.parametrize("topics", [1, 3, 7, 16, 50, 250])
@pytest.mark.parametrize("prior", [0.0, 0.3])
def test_the_kernel_matches_the_dense_reference(inference, topics, prior):
    n_dw, infer = documents(), inference(topics, prior)
    theta, n_wt, z = reference.e_step(n_dw, dense(infer.phi).astype(float), infer.kappa, prior, 10)
    found, found_z = infer(batch_of(n_dw))
    np.testing.assert_allclose(found[:, :topics], theta, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(found_z, z[n_dw > 0], rtol=1e-4)
    found_n_wt = n_wt_of(infer, [batch_of(n_dw)])
    np.testing.assert_allclose(found_n_wt, n_wt, rtol=1e-4, atol=1e-6)
    assert np.abs(found[:, :topics] - theta).max() < 1e-5
    assert (np.abs(found_n_wt - n_wt).max(1) <= 1e-5 * n_dw.sum(0)).all()


def test_document_weights_scale_n_wt_and_topic_selection_scales_n_td(inference):
    n_dw = documents()
    infer = inference(7, passes=1)
    weights = np.arange(len(n_dw), dtype=np.float32) % 3
    theta = reference.e_step(n_dw, dense(infer.phi).astype(float), infer.kappa, 0, 1)[0]
    n_wt = reference.e_step(n_dw * weights[:, None], dense(infer.phi).astype(float), infer.kappa, 0, 0, theta)[1]
    found = n_wt_of(infer, [replace(batch_of(n_dw), weights=weights)])
    np.testing.assert_allclose(found, n_wt, rtol=1e-5, atol=1e-6)
    gain = np.linspace(0, 1, 7)
    selected = infer(batch_of(n_dw), gain=gain)[0][1:, :7]
    np.testing.assert_allclose(selected, reference.norm(theta * gain, 1)[1:], atol=1e-6)


@pytest.mark.parametrize("count", [0, 2])
def test_a_batch_with_no_words_adds_nothing(inference, count):
    batch = batch_of(np.zeros((count, WORDS)))
    theta, z = inference(4)(batch)
    assert theta[:, :4].tolist() == [[0.25] * 4] * count
    assert len(z) == 0
    assert not n_wt_of(inference(4), [batch]).any()


@pytest.mark.parametrize("prior", [-0.2, -1e6])
def test_theta_sparsing_matches_the_reference_and_leaves_no_empty_mixture(inference, prior):
    n_dw, infer = documents(), inference(7, prior, passes=3)
    theta = infer(batch_of(n_dw))[0][:, :7]
    expected = reference.e_step(n_dw, dense(infer.phi).astype(float), infer.kappa, prior, 3)[0]
    np.testing.assert_allclose(theta, expected, atol=1e-4)
    np.testing.assert_allclose(theta.sum(1), 1, rtol=1e-5)
    assert (theta == 0).any()


@pytest.mark.parametrize("topics", [3, 50])
def test_evidence_counts_as_one_more_token_of_its_document(inference, topics):
    n_dw = documents()
    infer = inference(topics)
    rows = np.random.default_rng(2).random((len(n_dw), topics)) ** 4
    evidence = Evidence(rows, np.where(np.arange(len(n_dw)) % 7 == 6, 0, 8.0))
    theta, _, z = reference.e_step(n_dw, dense(infer.phi).astype(float), infer.kappa, 0, 10, evidence=evidence)
    found, found_z = infer.kernel.infer(batch_of(n_dw), None, ThetaUpdate(infer.prior, 10), evidence)
    found = found.toarray() if infer.sparse else found
    np.testing.assert_allclose(found[:, :topics], theta, rtol=1e-4, atol=1e-7)
    np.testing.assert_allclose(found_z, z[n_dw > 0], rtol=1e-4)
    assert found[0].argmax() == rows[0].argmax()  # It has no words.
    assert np.array_equal(found[6], infer(batch_of(n_dw))[0][6])  # Its evidence has no weight.


@pytest.mark.parametrize("tolerance", [0.0, 0.01])
def test_sums_are_exact_in_any_order_and_on_any_number_of_threads(inference, tolerance):
    n_dw, infer = documents(many(4000)), inference(20, passes=4, tolerance=tolerance)
    shuffled = n_dw[np.random.default_rng(0).permutation(len(n_dw))]
    expected = n_wt_of(infer, [batch_of(n_dw)])
    for threads in (2, 5):
        assert np.array_equal(n_wt_of(infer, batch_of(shuffled).cut(many(7000) + 200), threads), expected)


def test_cutting_the_last_batches_finer_keeps_every_document_once():
    batches = [batch_of(documents(6000, seed)) for seed in range(4)]
    pieces = list(_tapered(batches, 2))
    assert len(pieces[0]) == len(batches[0])
    assert len(pieces[-1].words) < len(batches[-1].words) / 3
    assert (Batch.join(pieces).matrix(WORDS) != Batch.join(batches).matrix(WORDS)).nnz == 0


def test_a_pass_leaves_its_batch_as_it_was(inference):
    batch = batch_of(documents()).widened()
    before = batch.counts.copy()
    n_wt_of(inference(7), [batch])
    assert np.array_equal(batch.counts, before)


def test_a_document_gets_the_same_mixture_alone_or_among_others(inference):
    n_dw, infer = documents(many(1000)), inference(50, tolerance=0.01)
    assert np.array_equal(infer(batch_of(n_dw[[9]]))[0][0], infer(batch_of(n_dw))[0][9])


def test_stopping_early_stays_close_to_the_full_answer_and_keeps_every_token(kernel, inference):
    without_short_lists(kernel)
    full, quick = inference(50, passes=30), inference(50, passes=30, tolerance=0.002)
    random = np.random.default_rng(0)
    mixtures = reference.norm(full.phi.astype(float) @ random.dirichlet(np.full(50, 0.03), many(200)).T, 0)
    n_dw = np.array([random.multinomial(200, p) for p in mixtures.T])
    expected, found = full(batch_of(n_dw))[0], quick(batch_of(n_dw))[0]
    assert np.abs(found - expected).sum(1).mean() < 0.03
    assert (found[:, :50] == 0).mean() > (expected[:, :50] == 0).mean() + 0.3
    np.testing.assert_allclose(n_wt_of(quick, [batch_of(n_dw)]).sum(1), n_dw.sum(0), rtol=1e-4)


def test_every_kernel_stops_and_drops_topics_as_the_dense_one_does(kernel, inference):
    without_short_lists(kernel)
    batch = batch_of(documents())
    expected = random_inference("dense", 20, passes=20, tolerance=0.05)(batch)[0][:, :20]
    found = inference(20, passes=20, tolerance=0.05)(batch)[0][:, :20]
    assert (expected == 0).any()
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_the_likelihood_never_falls_when_theta_is_carried_over(kernel, inference):
    n_dw, phi, theta, scores = documents(many(60)), dense(inference(5).phi), None, []
    batch, ones = batch_of(n_dw), np.ones(WORDS, np.float32)

    class Carried(Inference):
        def __call__(self, batch, **_):
            return super().__call__(batch, theta)

    for _ in range(many(30)):
        infer = Carried(in_form(kernel, phi), ones, np.zeros(5, np.float32), 2, 0.0, kernel_name=kernel)
        n_wt, (found, z) = n_wt_of(infer, [batch]), infer(batch)
        scores.append(float(batch.counts @ np.log(z, dtype=float)))
        phi, theta = reference.norm(n_wt, 0).astype(np.float32), found[:, :5]
    assert (np.diff(scores) > -1e-6 * abs(scores[0])).all()
    assert scores[-1] > scores[0] + 100
