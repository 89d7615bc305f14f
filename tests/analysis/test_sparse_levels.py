"""A sparse level is named, scored, shown and edited as the dense level with the same cells is."""

from dataclasses import replace

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis import nearest_topics
from hartm_spark.analysis.changes import list_changes
from hartm_spark.analysis.diagnosis import diagnose
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.scores import structure_scores
from hartm_spark.em.matrices import ALL, SparseMatrix, dense
from hartm_spark.em.plan import Shape
from hartm_spark.em.topic_sums import normalized
from hartm_spark.em.topic_words import HEAD, each_head
from hartm_spark.model.edits import Edit
from hartm_spark.training.editing.apply import apply_edit
from hartm_spark.training.editing.dividing import divide
from hartm_spark.training.editing.draft import Draft
from hartm_spark.training.growth import Grown
from hartm_spark.tree.agreeing_levels import with_agreement
from hartm_spark.tree.edges import edges_of
from hartm_spark.tree.hidden import visible_targets
from hartm_spark.views.exports import for_pyldavis
from hartm_spark.views.page.contents import contents
from tests.sparse_models import dense_model, sparse_model, with_matrices
from tests.workflows.helpers import as_model, planted_rows


@pytest.fixture(scope="module")
def both():
    model = hartm_spark.fit(planted_rows()[:400], [3, 12], passes=5, modalities={"tags": {}}, background_topics=1)
    sparse = sparse_model(model._hierarchy)
    return sparse, dense_model(sparse)


def unnamed(model):
    levels = [
        replace(level, topics=[replace(topic, name="", top={}) for topic in level.topics]) for level in model.levels
    ]
    return replace(model, levels=levels)


@pytest.mark.parametrize("rows", [slice(0, 1500), slice(1500, 1600)])
def test_a_head_holds_the_likeliest_words_even_those_that_have_only_the_floor(rows):
    random = np.random.default_rng(1)
    own = random.integers(1, 9, (1600, 5)) * (random.random((1600, 5)) < [0, 0.1, 0.4, 0.8, 1])
    phi = SparseMatrix.of(own, random.integers(0, 6, 1600))
    for (words, values), column in zip(each_head(phi, rows), dense(phi).T, strict=True):
        assert words.tolist() == sorted(rows.start + np.argsort(-column[rows], kind="stable")[:HEAD])
        assert np.array_equal(values, column[words])


def test_names_scores_and_edges_are_the_same(both):
    sparse, plain = (with_names(with_agreement(unnamed(one), [None, Shape()])) for one in both)
    for ours, theirs in zip(sparse.levels, plain.levels, strict=True):
        assert ours.topics == theirs.topics
        assert np.array_equal(edges_of(ours), edges_of(theirs))
    for ours, theirs in zip(structure_scores(sparse), structure_scores(plain), strict=True):
        assert ours == pytest.approx(theirs, abs=1e-3)


def test_the_page_and_the_exports_are_the_same(both):
    ours, theirs = (contents(one, None) for one in both)
    assert ours["weakTopics"] == theirs["weakTopics"]
    for one, other in zip(ours["topics"], theirs["topics"], strict=True):
        assert one | {"related": None} == other | {"related": None}
        assert [far for _, far in one["related"]] == pytest.approx([far for _, far in other["related"]], abs=2e-3)
    for one, other in zip(ours["index"]["topics"], theirs["index"]["topics"], strict=True):
        assert min(one[1::2]) == min(other[1::2])
        assert set(zip(one[::2], one[1::2], strict=True)) <= set(zip(other[::2], other[1::2], strict=True))
    assert for_pyldavis(both[0], 2) == for_pyldavis(both[1], 2)
    ours, theirs = (as_model(one).levels[1] for one in both)
    assert np.array_equal(ours.phi("tags"), theirs.phi("tags"))
    assert np.array_equal(ours.background(), theirs.background())


def test_twins_and_drift_are_found(both):
    def first_twice(matrix):
        return matrix.take(np.array([0, 1, 0, *range(3, matrix.shape[1])]), 1)

    sparse, plain = (with_matrices(one, first_twice, first_twice) for one in both)
    assert list(diagnose(sparse, ())) == list(diagnose(plain, ()))
    assert any("L2T3 = L2T1" in str(warning) for warning in diagnose(sparse, ()))
    changes = list(list_changes(both[0], sparse))
    assert changes == list(list_changes(both[1], plain))
    assert changes[0]["topic"] == "L1T3"


def test_sketches_find_the_nearest_topics_among_many(monkeypatch):
    monkeypatch.setattr(nearest_topics, "_CELL_VISITS", 0)
    random = np.random.default_rng(1)
    families = random.random((5000, 40)) < 0.03
    own = random.random((5000, 300)) * (families[:, np.arange(300) % 40] | (random.random((5000, 300)) < 0.05))
    phi = normalized(SparseMatrix.of(own, np.full(5000, 1e-5)), [ALL])
    overlaps = np.sqrt(dense(phi)).T @ np.sqrt(dense(phi)) - np.eye(300)
    found = nearest_topics.nearest_topics(phi, ALL, 300)
    assert found.topics.shape == (300, 16)
    assert np.allclose(found.overlaps[:, :5], -np.sort(-overlaps, axis=1)[:, :5], atol=1e-5)


def test_edits_keep_a_level_sparse_and_its_other_topics_as_they_were(both):
    edit = Edit(merge=(("L2T1", "L2T2"),), hide=("L2T6", "L1T3"), move={"L2T3": "L1T2"})
    sparse, plain = (apply_edit(one, edit).model for one in both)
    for ours, theirs in zip(sparse.levels, plain.levels, strict=True):
        assert isinstance(ours.inference.phi, SparseMatrix)
        assert isinstance(ours.n_wt, SparseMatrix)
        assert np.allclose(dense(ours.inference.phi), theirs.inference.phi, atol=1e-4)
        assert np.allclose(dense(ours.n_wt).sum(1), theirs.n_wt.sum(1), rtol=1e-4)
        assert np.array_equal(visible_targets(ours)[0], visible_targets(theirs)[0])
        assert np.array_equal(edges_of(ours), edges_of(theirs))
    assert np.array_equal(dense(sparse.levels[1].inference.phi)[:, 1], both[1].levels[1].inference.phi[:, 2])


def test_the_parts_of_a_sparse_topic_are_distributions_with_no_more_cells(both):
    tree = Draft(both[0])
    before = both[0].levels[1].inference.phi.own
    divide(tree, tree.by_id()["L2T1"], np.random.default_rng(1).dirichlet([1, 1], before.shape[0]).astype(np.float32))
    phi = tree.hierarchy().levels[1].inference.phi
    assert phi.own.nnz == before.nnz + before.indptr[1]
    for modality in both[0].pipeline.modalities:
        assert np.allclose(dense(phi)[modality.rows].sum(0), 1, atol=1e-5)


def test_a_sparse_matrix_follows_its_words_into_a_new_vocabulary(both):
    phi = both[0].levels[1].inference.phi
    grown = Grown(both[0].pipeline, np.array([1, 2, 5, -1, -1, *range(9, len(phi)), -1]))
    before = dense(phi)
    assert np.array_equal(dense(grown.carried_matrix(phi)), grown.carried(before))
    assert np.array_equal(dense(phi), before)
