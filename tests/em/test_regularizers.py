import numpy as np
import pytest

import hartm_spark
from hartm_spark.em.regularizers.interlevel import parent_probabilities, update_psi
from hartm_spark.tree.edges import edges_of
from tests.planted import hellinger, plant

PLANTED = plant((3, 3), documents=400)


def fit(levels=(3, 9), counts=PLANTED.counts, **settings):
    return hartm_spark.fit(counts, levels, passes=6, tolerance=0, **settings)


def test_hierarchy_sparsing_is_the_gradient_of_r5():
    random = np.random.default_rng(0)
    psi, p_a = random.dirichlet(np.ones(5), 3).T, random.dirichlet(np.ones(3))

    def r5(psi):
        return np.log(parent_probabilities(psi, p_a)).sum() / 3

    steps = 1e-7 * np.eye(15).reshape(15, 5, 3)
    gradient = np.array([(r5(psi + step) - r5(psi - step)) / 2e-7 for step in steps]).reshape(5, 3)
    expected = 10 - 2 * psi * gradient
    np.testing.assert_allclose(update_psi(np.full((5, 3), 10.0), psi, p_a, 2), expected / expected.sum(0), rtol=1e-6)


def overlap(model):
    phi = model.levels[-1].phi()
    return np.triu(phi.T @ phi, 1).sum()


def zeros(array):
    return np.mean(array < 1e-9)


@pytest.mark.parametrize(
    ("setting", "rises"),
    [
        ("phi_sparsing", lambda model: zeros(model.levels[-1].phi())),
        ("phi_smoothing", lambda model: model.levels[-1].phi().min()),
        ("theta_sparsing", lambda model: zeros(model.transform(PLANTED.counts)[-1])),
        ("theta_smoothing", lambda model: model.transform(PLANTED.counts)[-1].min()),
        ("decorrelation", lambda model: -overlap(model)),
        ("hierarchy_sparsing", lambda model: zeros(model.levels[-1].psi)),
    ],
)
def test_each_regularizer_moves_its_own_target(setting, rises):
    plain = {"document_tolerance": 0, "init": "random"}
    assert rises(fit(**plain, **{setting: 0.3})) > rises(fit(**plain, **{setting: 0}))


@pytest.mark.parametrize("setting", ["theta_sparsing", "phi_sparsing", "hierarchy_sparsing", "decorrelation"])
def test_very_strong_sparsing_leaves_a_sound_connected_model(setting):
    model = fit(**{setting: 1e6})
    for level, theta, state in zip(model.levels, model.transform(PLANTED.counts), model._hierarchy.levels, strict=True):
        for sums in (level.phi().sum(0), level.psi.sum(0), level.parents.sum(1), theta.sum(1)):
            np.testing.assert_allclose(sums, 1, rtol=1e-4)
        assert edges_of(state).any(0).all()
        assert edges_of(state).any(1).all()


def test_a_regularizer_waits_for_its_pass():
    late, never = fit(phi_sparsing={"share": 0.5, "after": 6}), fit()
    assert np.array_equal(late.levels[1].phi(), never.levels[1].phi())
    assert zeros(fit(phi_sparsing={"share": 0.5, "after": 5}).levels[1].phi()) > 0.5


def test_shares_mean_the_same_on_a_collection_ten_times_the_size():
    shares = {"phi_sparsing": 0.05, "theta_smoothing": 0.1, "decorrelation": 0.1, "hierarchy_sparsing": 0.1}
    shares |= {"init": "random", "holdout": 0, "document_tolerance": 0}
    small, large = fit(**shares), fit(counts=PLANTED.counts[np.tile(np.arange(400), 10)], **shares)
    assert hellinger(small.levels[1].phi(), large.levels[1].phi()).max() < 0.001
    np.testing.assert_allclose(small.levels[1].psi, large.levels[1].psi, atol=0.001)
