import numpy as np
import pytest
import scipy.sparse as sp

from hartm_spark.em.init.candidates import (
    CANDIDATES,
    dense_candidates,
    nearest_candidate,
    sparse_candidates,
    sparse_dots,
)
from hartm_spark.em.init.clustering import cluster_sums, membership
from hartm_spark.em.kernels.products import sparse_product

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("columns", [0, 1, 16, 29, 33, 64, 90, 128])
@pytest.mark.parametrize("density", [0, 0.05])
def test_the_sparse_product_is_scipys(columns, density):
    left = sp.csr_array(RANDOM.random((2500, 70), np.float32) * (RANDOM.random((2500, 70)) < density))
    right = RANDOM.random((70, columns), np.float32)
    np.testing.assert_allclose(sparse_product(left, right), left @ right, rtol=1e-6)


def test_a_wide_factor_keeps_four_digits_of_each_column():
    left = sp.csr_array(RANDOM.random((1500, 70), np.float32) * (RANDOM.random((1500, 70)) < 0.1))
    scales = np.logspace(-6, 6, 150, dtype=np.float32)
    right = RANDOM.uniform(-1, 1, (70, 150)).astype(np.float32) * scales
    right[:, 5] = 0
    np.testing.assert_allclose(sparse_product(left, right) / scales, left @ right / scales, atol=2e-4)


def test_candidates_are_the_clusters_with_the_largest_products():
    points = RANDOM.random((2100, 37), np.float32) * (RANDOM.random((2100, 37)) < 0.5)
    centres = RANDOM.random((30, 37), np.float32)
    points[0] = 0
    products = points @ centres.T
    blocks = [sp.csr_array(centres[:20]), sp.csr_array(centres[20:])]
    for found in (
        dense_candidates(points, centres),
        sparse_candidates(sp.csr_array(points), sp.csr_array(centres), np.zeros(37)),
    ):
        assert (found[0] == -1).all()
        largest = -np.sort(-products)[:, :CANDIDATES]
        np.testing.assert_allclose(np.take_along_axis(products, found, 1), largest, rtol=1e-5)
        np.testing.assert_allclose(sparse_dots(sp.csr_array(points), blocks, found), largest, rtol=1e-5)
        nearest = nearest_candidate(points, centres, found[:, ::-1])
        np.testing.assert_allclose(products[np.arange(2100), nearest], largest[:, 0], rtol=1e-5)


def test_candidates_ignore_the_direction_that_is_taken_out():
    clusters = sp.csr_array([[9.0, 0, 1], [0, 1, 0]])
    assert sparse_candidates(sp.csr_array([[5.0, 1, 0]]), clusters, np.array([1.0, 0, 0]))[0, :2].tolist() == [1, -1]


def test_cluster_sums_are_the_membership_matrix_times_the_points():
    points = RANDOM.random((300, 9), np.float32)
    weights = RANDOM.random(300)
    labels = RANDOM.integers(0, 4, 300)
    np.testing.assert_allclose(cluster_sums(points, weights, labels, 5), membership(labels, weights, 5) @ points, 1e-6)
