"""Each helper gives for a sparse matrix what NumPy gives for its cells."""

import pickle

import numpy as np
import pytest

from hartm_spark.em import matrices
from hartm_spark.em.matrices import SparseMatrix, dense
from hartm_spark.em.topic_sums import normalized, summed_rows, topic_sums


@pytest.fixture
def matrix():
    random = np.random.default_rng(1)
    own = random.random((40, 12)) * (random.random((40, 12)) < 0.3)
    own[:, 5] = 0
    return SparseMatrix.of(own, random.random(40) * 0.01)


@pytest.mark.parametrize("rows", [slice(None), slice(7, 30), slice(0), np.array([9, 2, 9, 31])])
@pytest.mark.parametrize("topics", [slice(None), slice(3, None), slice(12, None), np.array([5, 1, 11])])
def test_a_part_has_the_chosen_cells_in_either_form(matrix, rows, topics):
    wanted = dense(matrix)[rows][:, topics]
    found = matrices.part(matrix, rows, topics)
    assert found.own.has_canonical_format
    assert np.array_equal(dense(found), wanted)
    assert np.array_equal(matrices.part(dense(matrix), rows, topics), wanted)


def test_columns_cells_and_sums_include_the_floor(matrix):
    cells = dense(matrix)
    words, topics = np.random.default_rng(2).integers((40, 12), size=(300, 2)).T
    assert np.array_equal(matrices.cells(matrix, words, topics), cells[words, topics])
    assert np.array_equal([matrices.column(matrix, topic) for topic in range(12)], cells.T)
    assert np.allclose(topic_sums(matrix, slice(7, 30)), cells[7:30].sum(0))
    assert np.allclose(summed_rows(matrix, [3, 8]), cells[[3, 8]].sum(0))
    assert np.allclose(matrices.word_sums(matrix), cells.sum(1))


@pytest.mark.parametrize("right", [np.arange(36.0).reshape(12, 3), np.eye(12, 13)])
def test_products_agree(matrix, right):
    assert np.allclose(matrices.product(matrix, right), dense(matrix) @ right)
    assert np.allclose(matrices.product(dense(matrix), right), dense(matrix) @ right)


def test_sums_and_new_topics_stay_sparse(matrix):
    cells = dense(matrix)
    total = matrices.added(matrices.scaled(matrix, 2), cells)
    assert np.allclose(total.own.toarray() + total.floor[:, None], 3 * cells)
    wider = matrices.with_topics_at(matrix, 4, np.ones((40, 1), np.float32))
    assert np.array_equal(dense(wider), np.insert(cells, 4, 1 + wider.floor, axis=1))


def test_normalised_topics_sum_to_one_in_each_modality_even_if_they_were_empty(matrix):
    floor = matrix.floor.copy()
    found = normalized(matrix, [slice(0, 30), slice(30, 40)])
    assert np.array_equal(found.floor, floor)
    assert np.allclose(np.add.reduceat(dense(found), [0, 30]), 1)


def test_findings_are_not_sent_to_other_processes(matrix):
    matrix.findings["costly"] = 1
    copy = pickle.loads(pickle.dumps(matrix))
    assert copy.findings == {}
    assert np.array_equal(dense(copy), dense(matrix))
