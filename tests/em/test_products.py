import numpy as np
import pytest
import scipy.sparse as sp

from hartm_spark.em.init.clustering import cluster_sums, membership
from hartm_spark.em.kernels.products import sparse_product

RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize("columns", [0, 1, 16, 29])
@pytest.mark.parametrize("density", [0, 0.05])
def test_the_sparse_product_is_scipys(columns, density):
    left = sp.csr_array(RANDOM.random((2500, 70), np.float32) * (RANDOM.random((2500, 70)) < density))
    right = RANDOM.random((70, columns), np.float32)
    np.testing.assert_allclose(sparse_product(left, right), left @ right, rtol=1e-6)


def test_cluster_sums_are_the_membership_matrix_times_the_points():
    points = RANDOM.random((300, 9), np.float32)
    weights = RANDOM.random(300)
    labels = RANDOM.integers(0, 4, 300)
    np.testing.assert_allclose(cluster_sums(points, weights, labels, 5), membership(labels, weights, 5) @ points, 1e-6)
