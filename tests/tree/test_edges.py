"""Edges, their shares and main parents are the same wherever they are shown."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis.changes import list_changes
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.training.editing.draft import Draft
from hartm_spark.tree.agreeing_levels import with_agreeing_shares
from hartm_spark.tree.edges import each_edge, edges_of, main_parents
from hartm_spark.tree.thresholds import Ties
from hartm_spark.views.graph import Graph
from tests.tree import tangled
from tests.views import handmade


def random_model(seed, agrees):
    """The handmade topics with random shares and Ψ, at a threshold that would cut some of them off."""
    rng = np.random.default_rng(seed)
    model = handmade.hierarchy()
    top, level = (with_shares(one, rng.dirichlet(np.ones(len(one.psi)))) for one in model.levels)
    psi = rng.dirichlet(np.ones(5), 2).T
    level = replace(level, psi=psi, parents=parent_probabilities(psi, top.shares), edge_threshold=rng.uniform(0.1, 0.4))
    return replace(model, levels=[top, with_agreeing_shares(level, top) if agrees else level])


def with_shares(level, shares):
    return replace(level, topics=[replace(one, share=share) for one, share in zip(level.topics, shares, strict=True)])


def cuts_of(model):
    """By threshold, each array as children x parents."""
    top, level = model.levels
    ties = Ties.of(level, top)

    def spread(values):
        whole = np.zeros(level.psi.shape, values.dtype)
        np.put_along_axis(whole, ties.parents, values, 1)
        return whole

    return {at: cut._make(map(spread, cut)) for at, cut in zip(ties.thresholds, ties.cuts(), strict=True)}


@pytest.mark.parametrize("agrees", [False, True])
def test_the_main_parent_is_the_likeliest_of_those_with_an_edge(agrees):
    for seed in range(40):
        model = random_model(seed, agrees)
        top, level = model.levels
        edges = edges_of(level)
        mains = [
            max(np.flatnonzero(linked), key=row.__getitem__) for linked, row in zip(edges, level.parents, strict=True)
        ]
        assert main_parents(edges, level.parents).tolist() == mains
        assert cuts_of(model)[level.edge_threshold].is_main.argmax(1).tolist() == mains

        ids = [top.topics[main].id for main in mains]
        assert [Graph.of(model).parents[topic.id][0].parent for topic in level.topics] == ids
        assert [node.main_parent.id for node in Draft(model).subjects(1)] == ids
        others = replace(level, topics=[replace(topic, id=f"old {topic.id}") for topic in level.topics])
        changes = list_changes(replace(model, levels=[top, others]), model)
        assert [change["parent"] for change in changes if change["change"] == "appeared"] == ids


def assert_cuts_keep_the_tree(model):
    top, level = model.levels
    cuts = cuts_of(model)
    own = cuts[level.edge_threshold]
    graph = Graph.of(model)
    mains = [top.topics.index(graph.topics[graph.parents[topic.id][0].parent]) for topic in level.subjects]
    assert np.array_equal(own.edges, edges_of(level))
    for lower, higher in pairwise(cuts.values()):
        assert not (higher.edges & ~lower.edges).any()
    for threshold, cut in cuts.items():
        assert [np.flatnonzero(row).tolist() for row in cut.is_main & cut.edges] == [[main] for main in mains]
        assert cut.edges.any(0).all()
        assert np.allclose(cut.of_parent * top.shares, cut.of_child * level.shares[:, None])
        assert max(*cut.of_parent.sum(0), *cut.of_child.sum(1)) <= 1 + 1e-12
        if threshold > level.edge_threshold:
            assert np.allclose(cut.of_child, own.of_child * cut.edges)
            assert cut.edges[level.psi >= threshold].all()
            needed = cut.is_main | (cut.edges.sum(0) == 1)
            assert (needed | (level.psi >= threshold))[cut.edges].all()


@pytest.mark.parametrize("agrees", [False, True])
def test_every_threshold_keeps_the_main_parents_and_overfills_no_topic(agrees):
    for seed in range(20):
        assert_cuts_keep_the_tree(random_model(seed, agrees))


@pytest.mark.parametrize("kind", ["hartm", "edited", "pachinko"])
def test_so_does_every_threshold_of_a_trained_model(kind):
    if kind == "pachinko":
        trained = hartm_spark.fit(tangled.ROWS, [4, 6], model=kind, passes=2)
    else:
        trained = tangled.model().edit(merge=["L2T1", "L2T6"], hide="L3T1") if kind == "edited" else tangled.model()
    model = trained._hierarchy
    assert any(Ties.of(level, above).parents.shape[1] > 1 for above, level in pairwise(model.levels))
    for above, level in pairwise(model.levels):
        assert_cuts_keep_the_tree(replace(model, levels=[above, level]))


def test_at_its_own_threshold_a_level_that_agrees_has_the_figures_of_the_edges_table():
    for seed in range(10):
        model = random_model(seed, agrees=True)
        cut = cuts_of(model)[model.levels[1].edge_threshold]
        shown = np.column_stack([cut.of_parent.T[cut.edges.T], cut.of_child.T[cut.edges.T]])
        assert np.allclose(shown, [(edge.child_given_parent, edge.parent_given_child) for edge in each_edge(model)])


def test_no_edge_holds_more_than_its_parent_or_its_child():
    model = handmade.hierarchy()
    top, level = model.levels
    level = with_shares(level, [0.05, 0.1, 0.15, 0.4, 0.3])  # ψ says that the first is a quarter of the text.
    ties = Ties.of(level, top)
    held = [*np.bincount(ties.parents.ravel(), ties.overlaps.ravel()), *ties.overlaps.sum(1)]
    for topic, overlap in zip(top.topics + level.topics, held, strict=True):
        assert 0.4 * topic.share < overlap <= topic.share + 1e-12
