"""Paths, shares and edges tell one story."""

import numpy as np
import pytest

import hartm_spark
from hartm_spark.corpus.csr import Csr
from hartm_spark.tree.agreeing_mixtures import agreeing_mixtures
from hartm_spark.tree.flat import FlatTree
from hartm_spark.tree.mixtures import Mixtures
from tests.planted import plant

EDGES = np.array([[1, 0], [1, 0], [1, 1], [0, 1]], bool)  # The third child has both parents.
SHARES = [np.float32([0.625, 0.375]), np.float32([0.25, 0.25, 0.25, 0.25])]
TREE = FlatTree.of(SHARES, [EDGES], [EDGES / EDGES.sum(1, keepdims=True)])


def agreed(top, below):
    own = Mixtures.of([np.float32([top])], Csr.of(np.float32([below])))
    return [one[0] for one in agreeing_mixtures(own, TREE).by_level(TREE.level_starts)]


@pytest.mark.parametrize(
    ("top", "below"), [([0.7, 0.3], [0.5, 0.2, 0, 0.3]), ([0, 1], [0, 0, 1, 0]), (SHARES[0], SHARES[1])]
)
def test_mixtures_that_agree_stay_as_they_are(top, below):
    assert np.concatenate(agreed(top, below)) == pytest.approx([*top, *below], abs=0.003)


def test_levels_that_contradict_each_other_meet_halfway():
    top, below = agreed([0.97, 0.03], [0.02, 0.01, 0, 0.97])
    assert top == pytest.approx([0.5, 0.5], abs=0.01)
    assert below == pytest.approx([0.33, 0.17, 0, 0.5], abs=0.01)


@pytest.mark.parametrize("purity", [0.55, 0.85, 1.0])
def test_a_child_of_two_parents_gets_two_edges_and_the_others_one(purity):
    planted = plant((3, 3), documents=2000, shared=True, purity=purity)
    model = hartm_spark.fit(planted.counts, [3, 10])
    found = model.label()
    edges = model.table("edges").groupby("child")["parent"].agg(set)
    tops = {found["topic_1"][(planted.tops == top) & (planted.labels != 9)].mode()[0] for top in (0, 1)}
    shared = found["topic_2"][planted.labels == 9].mode()[0]
    assert edges[shared] == tops
    assert set(edges.drop(shared).map(len)) == {1}


@pytest.mark.parametrize("change", ["none", "update", "hide", "merge"])
def test_shares_and_paths_add_up_in_a_tree_that_does_not_fit_the_data(change):
    counts = plant((5, 2), documents=1500, length=15, purity=0.6).counts
    model = hartm_spark.fit(counts[:1200], [2, 4, 13], passes=4)
    model = {
        "none": lambda: model,
        "update": lambda: model.update(model_columns(model, counts[1200:]), passes=2),
        "hide": lambda: model.edit(hide=[model.table("edges").query("parent.duplicated()")["child"].iloc[-1]]),
        "merge": lambda: model.edit(merge=[["L3T1", "L3T13"]]),
    }[change]()
    share, edges = model.table("topics").set_index("topic")["share"], model.table("edges")
    flow = edges["parent_given_child"] * share[edges["child"]].to_numpy()
    assert np.allclose(flow, edges["child_given_parent"] * share[edges["parent"]].to_numpy())
    for end in ("parent", "child"):
        total = flow.groupby(edges[end]).sum()
        assert np.allclose(total, share[total.index])

    found = model.label(model_columns(model, counts))
    for number, theta in enumerate(model.transform(model_columns(model, counts)), 1):
        assert (found[f"probability_{number}"][theta.max(1) > 0.9] > 0.9).all()


def model_columns(model, counts):
    return counts[:, [int(token) for token in model.tokens()]]


def test_an_update_puts_a_new_subtopic_under_its_branch_and_a_new_subject_beside_it():
    rows = list(plant((4, 3), documents=1600).rows())

    def about(*leaves):
        return [row for row in rows if int(row["label"].split()[1]) in leaves]

    old = hartm_spark.fit(about(0, 1, 2, 3, 4, 5, 6, 7), [3, 8])
    sibling = old.label(about(7))["topic_1"].mode()[0]
    grown = old.update(about(8), input_weights=[3])  # heavy enough for the top level
    assert [len(level.topic_ids) for level in grown.levels] == [3, 9]
    assert set(grown.table("edges").query("child == 'L2T9'")["parent"]) == {sibling}
    assert len(old.update(about(9, 10, 11)).levels[0].topic_ids) == 4
