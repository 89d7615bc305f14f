"""Each edit gives the tree that a person would draw."""

import numpy as np
import pytest

import hartm_spark
from tests.editing.helpers import (
    PLANTED,
    ROWS,
    assert_sound,
    branches,
    edges,
    leaves,
    parents_of,
    paths,
    topic_of,
    topics,
    words,
)
from tests.planted import hellinger, plant

IDS = [row["id"] for row in ROWS]


def assert_others_unchanged(old, new, touched):
    before, after = topics(old), topics(new)
    for topic in set(before.index) - set(touched):
        assert after.loc[topic, "name"] == before.loc[topic, "name"]
        assert list(after.loc[topic, "top_words"]) == list(before.loc[topic, "top_words"])
        np.testing.assert_array_equal(words(new, topic), words(old, topic))


def assert_table_agrees_with_the_model(model):
    labels = model.label(ROWS)
    assert np.mean(labels[["topic_1", "topic_2"]].to_numpy() == paths(model)) > 0.97


def test_merged_leaves_are_one_topic_with_the_documents_and_parents_of_both(model):
    leaf, top = leaves(model), branches(model)
    new = (
        model.rename({leaf[3]: "Mine"})
        .edit(merge=[[leaf[0], leaf[3]]])
        .rename({leaf[1]: topics(model)["name"][leaf[1]]})
    )
    assert_sound(new, IDS)
    assert leaf[3] not in topics(new).index
    assert topics(new)["name"][leaf[0]] == "Mine"
    shares = topics(model)["share"][[leaf[0], leaf[3]]]
    assert topics(new)["share"][leaf[0]] == pytest.approx(shares.sum())
    mixed = np.average([words(model, leaf[0]), words(model, leaf[3])], axis=0, weights=shares)
    np.testing.assert_allclose(words(new, leaf[0]), mixed, atol=1e-6)
    assert parents_of(new, leaf[0]) == {top[0], top[1]}
    np.testing.assert_array_equal(paths(new), np.where(paths(model) == leaf[3], leaf[0], paths(model)))
    assert_others_unchanged(model, new, [leaf[0], leaf[3]])
    assert_table_agrees_with_the_model(new)


def test_merged_branches_pool_their_children(model):
    top = branches(model)
    new = model.edit(merge=[top[2].lower(), top[0]])
    assert edges(new) == {(top[2] if parent == top[0] else parent, child) for parent, child in edges(model)}
    np.testing.assert_array_equal(paths(new), np.where(paths(model) == top[0], top[2], paths(model)))
    assert topics(new)["name"][top[2]] != topics(model)["name"][top[2]] or set(topics(new)["top_words"][top[2]]) & set(
        topics(model)["top_words"][top[0]]
    )


def test_a_split_finds_the_leaves_that_were_merged(model):
    leaf = leaves(model)
    new = model.edit(merge=[leaf[:3]]).edit(ROWS, split={leaf[0]: 3})
    assert_sound(new, IDS)
    assert sorted(leaves(new)[:3]) == ["L2T10", "L2T11", "L2T12"]
    assert leaves(new)[3:] == leaf[3:]
    for part, original in zip(leaves(new)[:3], leaf[:3], strict=True):
        assert parents_of(new, part) == {branches(model)[0]}
        assert hellinger(words(new, part), words(model, original)) < 0.2
    assert np.mean(paths(new)[:, 1] == np.array(leaves(new))[PLANTED.labels]) > 0.98
    assert_others_unchanged(model, new, leaf[:3])


def test_a_split_branch_divides_its_children(model):
    top = branches(model)
    new = model.edit(ROWS, merge=[top[:2]], split={top[0]: 2})
    assert sorted(branches(new)[:2]) == ["L1T4", "L1T5"]
    assert edges(new) == {(branches(new)[number // 3], leaf) for number, leaf in enumerate(leaves(model))}


def assert_leaves_keep_their_proportions(old, new):
    kept = new.levels[-1].topic_ids
    before = topics(old)["share"][kept]
    np.testing.assert_allclose(topics(new)["share"][kept], before / before.sum(), rtol=1e-4)


def test_a_part_has_the_share_and_the_words_of_a_child_that_was_moved_in(model, caplog):
    leaf, top = leaves(model), branches(model)
    new = model.edit(ROWS, move={leaf[0]: top[1]}, split={top[1]: 4})
    assert_sound(new, IDS)
    assert_leaves_keep_their_proportions(model, new)
    assert caplog.text.count("has lost") == 1
    for child in (leaf[0], *leaf[3:6]):
        (part,) = parents_of(new, child)
        assert hellinger(words(new, part), words(model, child)) < 0.25
    np.testing.assert_array_equal(paths(new)[:, 1], paths(model)[:, 1])


def test_hiding_makes_no_topic_grow_more_than_another():
    rows = list(plant((2, 2, 3), documents=360, length=40, own_words=8, shared=True).rows())
    old = hartm_spark.fit(rows, [2, 4, 12])
    leaf, middle = old.levels[2].topic_ids[0], old.levels[1].topic_ids[0]
    shared = old.edit(merge=[[leaf, old.levels[2].topic_ids[-1]]])
    assert len(parents_of(shared, leaf)) > 1
    for hidden in ([leaf], [middle], [middle, leaf], ["L1T1"], [min(parents_of(shared, leaf))]):
        assert_leaves_keep_their_proportions(shared, shared.edit(hide=hidden))


def test_the_documents_of_a_hidden_leaf_go_to_its_siblings(model):
    leaf = leaves(model)
    new = model.edit(hide=[leaf[4]])
    assert_sound(new, IDS)
    assert topics(new)["role"][leaf[4]] == "hidden"
    assert leaf[4] not in new.levels[1].topic_ids
    assert new.levels[1].background().shape[1] == 0
    theirs = paths(model)[:, 1] == leaf[4]
    assert np.isin(paths(new)[theirs, 1], [leaf[3], leaf[5]]).mean() > 0.95
    np.testing.assert_array_equal(paths(new)[~theirs], paths(model)[~theirs])
    np.testing.assert_array_equal(new.label(ROWS)["status"], np.where(theirs, "unclear", "ok"))
    assert_others_unchanged(model, new, [leaf[4]])
    assert_table_agrees_with_the_model(new)


def test_the_children_of_a_hidden_branch_keep_their_documents(model, caplog):
    top = branches(model)
    new = model.edit(hide=top[1])
    assert_sound(new, IDS)
    assert leaves(new) == leaves(model)
    assert f"{leaves(model)[3]} under" in caplog.text
    whole = model.edit(hide=[top[1], *leaves(model)[3:6]])
    assert [len(level.topic_ids) for level in whole.levels] == [2, 6]
    assert_sound(whole, IDS)


def test_a_parent_that_loses_much_is_told_to_check_a_name_that_we_made(model, caplog):
    leaf, top = leaves(model), branches(model)
    model.rename({top[0]: "Mine"}).edit(move={leaf[0]: top[2]})
    assert "has lost" not in caplog.text
    model.edit(move={leaf[0]: top[2]})
    model.edit(hide=leaf[:2])
    assert caplog.text.count("has lost") == 2
    assert caplog.text.count(f"{top[0]} ({topics(model)['name'][top[0]]}) has lost") == 2


def test_a_moved_leaf_takes_its_documents_and_its_share_along(model):
    leaf, top = leaves(model), branches(model)
    new = model.edit(move={leaf[0]: top[2]})
    assert_sound(new, IDS)
    assert edges(new) == edges(model) - {(top[0], leaf[0])} | {(top[2], leaf[0])}
    expected = paths(model)
    expected[expected[:, 1] == leaf[0], 0] = top[2]
    np.testing.assert_array_equal(paths(new), expected)
    share = topics(model)["share"]
    np.testing.assert_allclose(topics(new)["share"][top], share[top] + share[leaf[0]] * np.array([-1, 0, 1]))
    upper = new.transform(ROWS)[0]
    np.testing.assert_allclose(upper.sum(1), 1, rtol=1e-5)
    assert upper[PLANTED.labels == 0, new.levels[0].topic_ids.index(top[2])].mean() > 0.75
    assert_others_unchanged(model, new, [])
    assert_table_agrees_with_the_model(new)
    np.testing.assert_array_equal(paths(new.edit(move={leaf[0]: top[0]})), paths(model))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({}, "nothing to edit"),
        ({"hide": ["L2T99"]}, "no topic 'L2T99'"),
        ({"merge": [["L2T1"]]}, "cannot merge L2T1"),
        ({"merge": [["L2T1", "l2t1"]]}, "two or more different"),
        ({"merge": [["L1T1", "L2T1"]]}, "L1T1 and L2T1: they are on different levels"),
        ({"merge": [["L2T1", "L2T2"]], "hide": ["L2T2"]}, "merges it into L2T1"),
        ({"move": {"L1T1": "L1T2"}}, "L1T1: it is on the top level"),
        ({"move": {"L2T1": "L2T5"}}, "its parent must be on level 1"),
        ({"move": {"L2T1": "L1T3"}, "hide": ["L1T3"]}, "moves a topic under it"),
        ({"hide": ["L1T1", "L1T2", "L1T3"]}, "level 1 would have no topic left"),
        ({"hide": ["L2T1", "L2T2"], "move": {"L2T3": "L1T2"}}, "L1T1 would have no subtopics without L2T3, L2T1"),
        ({"split": {"L2T1": 2}}, "cannot split L2T1 without documents"),
        ({"split": {"L2T1": 1}}, "split L2T1 = 1"),
        ({"split": {"L1T1": 4}, "documents": ROWS}, "L1T1 into 4: each part needs a subtopic"),
        ({"split": {"L2T1": 2}, "hide": ["L2T1"], "documents": ROWS}, "L2T1: it is a hidden topic"),
        ({"split": {"L2T1": 3}, "documents": ROWS[:2]}, "distinct documents given are about it"),
    ],
)
def test_an_impossible_edit_is_refused_by_name(model, edit, message):
    with pytest.raises(hartm_spark.InputError, match=message):
        model.edit(**edit)


def test_a_bayesian_model_is_refused():
    with pytest.raises(hartm_spark.InputError, match="kind lda cannot be edited"):
        hartm_spark.fit(ROWS[:60], 3, model="lda", passes=1).edit(hide=["L1T1"])


def test_background_topics_and_tags_come_through_every_edit():
    old = hartm_spark.fit(ROWS, [3, 9], background_topics=1, modalities={"tags": 0.05})
    new = old.edit(ROWS, merge=[leaves(old)[:2]], hide=[leaves(old)[8]], split={topic_of(old, 2, 0): 2})
    assert_sound(new, IDS)
    np.testing.assert_array_equal(new.levels[1].background(), old.levels[1].background())
    np.testing.assert_allclose(new.levels[1].phi("tags").sum(0), 1, rtol=1e-5)
