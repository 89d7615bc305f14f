"""Seeds, examples and shape."""

from collections import Counter

import numpy as np
import pytest

import hartm_spark
from hartm_spark.training import sizing
from tests.editing.helpers import PLANTED, ROWS, edges, parents_of, topics
from tests.planted import plant, spelled


def own_words(leaf, count=3, planted=PLANTED):
    """Words that only this leaf has, of middling frequency."""
    others = np.delete(planted.leaves, leaf, axis=1).sum(1)
    only = np.flatnonzero((planted.leaves[:, leaf] > 0) & (others == 0))
    return [spelled(word) for word in only[np.argsort(-planted.leaves[only, leaf])][8 : 8 + count]]


def names(model, level=1, rows=ROWS):
    return model.label(rows)[f"name_{level}"].to_numpy()


def named_edges(model):
    name = topics(model)["name"]
    return {(name[parent], name[child]) for parent, child in edges(model)}


def test_nested_seeds_hold_their_edges_against_the_data_and_through_an_update():
    families = {"Odd": [1, 3, 5, 7], "Even": [0, 2, 4, 6, 8]}  # across the planted branches
    seeds = {top: {"children": {f"leaf {n}": own_words(n) for n in own}} for top, own in families.items()}
    trained = hartm_spark.fit(ROWS, [2, 9], seeds=seeds)
    for model in (trained, trained.update(ROWS[:400], fade=0.9)):
        assert named_edges(model) == {(top, f"leaf {leaf}") for top, own in families.items() for leaf in own}
        assert np.mean(names(model, 2) == [row["label"] for row in ROWS]) > 0.98
        assert np.mean(names(model) == np.where(PLANTED.labels % 2, "Odd", "Even")) > 0.98
        assert set(topics(model)["named_by"]) == {"seed"}


def test_free_topics_take_what_the_taxonomy_lacks():
    seeds = {"First": {"children": {"Zero": own_words(0)}, "words": own_words(1) + own_words(2)}}
    model = hartm_spark.fit(ROWS, [3, 9], seeds=seeds)
    assert np.mean((names(model) == "First") == (PLANTED.tops == 0)) > 0.98
    assert np.mean((names(model, 2) == "Zero") == (PLANTED.labels == 0)) > 0.98
    commonest = [Counter(names(model, 2)[PLANTED.labels == leaf]).most_common(1)[0][0] for leaf in range(9)]
    assert len(set(commonest)) == 9


@pytest.mark.parametrize("branches", [4, 3])
def test_chosen_levels_have_a_free_top_topic_only_for_a_gap(branches, monkeypatch):
    monkeypatch.setattr(sizing, "choose_levels", lambda *_: ([7], {}))
    four = plant((4, 2), documents=1200)
    rows = list(four.rows())
    seeds = {f"top {n}": own_words(2 * n, 3, four) + own_words(2 * n + 1, 3, four) for n in range(branches)}
    model = hartm_spark.fit(rows, seeds=seeds)
    found = [name if name in seeds else "top 3" for name in names(model, rows=rows)]
    assert np.mean(np.array(found) == [f"top {n}" for n in four.tops]) > 0.98
    assert len(topics(model)) in ({4} if branches == 4 else {4, 5})


def test_children_of_different_parents_may_share_a_name():
    seeds = {
        top: {"children": {"Main": own_words(n), "Other": own_words(n + 1)}} for top, n in {"A": 0, "B": 3}.items()
    }
    model = hartm_spark.fit(ROWS, seeds=seeds)  # The levels are chosen so that the seeds fit.
    assert named_edges(model) >= {("A", "Main"), ("A", "Other"), ("B", "Main"), ("B", "Other")}


def test_a_small_category_is_not_swallowed_by_a_large_one():
    flat = plant((6,), documents=2400, length=30)
    sizes = [400, 300, 270, 10, 10, 10]
    chosen = [row for leaf, size in enumerate(sizes) for row in np.flatnonzero(flat.labels == leaf)[:size]]
    rows = np.array(list(flat.rows()))[chosen].tolist()
    model = hartm_spark.fit(rows, 6, seeds={f"leaf {leaf}": own_words(leaf, 4, flat) for leaf in range(6)})
    right = names(model, rows=rows) == [row["label"] for row in rows]
    assert right.mean() > 0.98
    assert right[-30:].mean() > 0.9


def test_a_bare_name_is_its_own_seed_word():
    wanted = [own_words(leaf)[0].title() + ending for leaf, ending in ((0, ""), (4, "s"), (8, " and so on"))]
    found = names(hartm_spark.fit(ROWS, 9, seeds=wanted))
    for leaf, name in zip((0, 4, 8), wanted, strict=True):
        assert np.mean((found == name) == (PLANTED.labels == leaf)) > 0.97


@pytest.mark.parametrize(("name", "word"), [("CPUs", "cpu"), ("Wikis", "wiki"), ("MP3s", "mp3")])
def test_a_bare_plural_finds_its_singular(name, word):
    model = hartm_spark.fit([[word, "oak"], [word, "elm"], ["ash", "fir"], ["ash", "yew"]], 2, seeds=[name], min_df=1)
    assert [topic.binding.seed_words for topic in model._hierarchy.subjects if topic.name == name] == [(word,)]


@pytest.mark.parametrize("phrases", [True, False])
def test_a_seed_may_be_a_phrase_whose_words_are_everywhere(phrases):
    endings = {0: "red giant", 1: "red cross", 2: "giant panda"}
    flat = plant((3,), documents=300)
    rows = [
        row | {"text": f"{row['text']}. {endings[leaf] if number % 3 == 0 else ''}"}
        for number, (row, leaf) in enumerate(zip(flat.rows(), flat.labels, strict=True))
    ]
    model = hartm_spark.fit(rows, 3, seeds={"Stars": ["Red Giant"]}, phrases=phrases)
    assert np.mean((names(model, rows=rows) == "Stars") == (flat.labels == 0)) > 0.97


def test_vocabulary_limits_keep_seed_words():
    rows = [row | {"text": f"{row['text']} everywhere"} for row in ROWS]
    rows[0]["text"] += " rarity"
    seeds = {"Top": {"words": ["everywhere"], "children": {"Below": ["rarity"]}}}
    model = hartm_spark.fit(rows, [2, 3], seeds=seeds, max_df=0.5, min_df=3, max_words=50)
    assert {"everywhere", "rarity"} <= set(model.tokens())
    assert {"everywhere", "rarity"} <= set(model.update(ROWS[:300]).tokens())


@pytest.mark.parametrize("declared", [False, True])
def test_a_partly_filled_column_gives_examples(declared, caplog):
    kinds = np.array(["Alpha", "Beta", "Gamma"])[PLANTED.labels % 3]  # across the planted branches
    rows = [
        row | {"kind": kind if n % 8 == 0 else ""}
        for n, (row, kind) in enumerate(zip(ROWS, kinds.tolist(), strict=True))
    ]
    rows[8]["kind"] = f" {rows[8]['kind'].lower()}"
    rows[1]["kind"] = "Stray" if declared else None
    model = hartm_spark.fit(rows, 3, seed_column="kind", seeds=["Alpha", "Beta", "Gamma"] if declared else [])
    assert sorted(model.levels[0].names) == ["Alpha", "Beta", "Gamma"]
    assert np.mean(names(model) == kinds) > 0.95
    assert ("Stray" in caplog.text) == declared


def test_a_seed_that_finds_nothing_or_drifts_gets_a_warning(caplog):
    wide = plant((3,), documents=600, own_words=400)
    rows = list(wide.rows())
    for row in np.flatnonzero(wide.labels == 2)[:3]:
        rows[row]["text"] += " oven"
    seeds = {
        "Fine": own_words(0, 5, wide),
        "Also fine": own_words(1, 5, wide),
        "Cooking": ["oven"],
        "Absent": ["zebra"],
    }
    hartm_spark.fit(rows, 4, seeds=seeds)
    assert "(Absent) found no documents" in caplog.text
    assert "(Cooking) drifted" in caplog.text
    assert "ine)" not in caplog.text


def test_a_seed_of_every_level_stands_under_its_namesake():
    model = hartm_spark.fit(ROWS, [3, 9], seeds={"Mine": own_words(0) + own_words(1) + own_words(2)})
    children = [child for parent, child in named_edges(model) if parent == "Mine"]
    assert "Mine" in children
    assert len(children) == 3


def test_single_parent_cuts_a_shared_topic_down_to_one_edge():
    rows = list(plant((3, 3), shared=True, purity=0.55).rows())
    free = hartm_spark.fit(rows, [3, 10], edge_threshold=0.02)
    model = hartm_spark.fit(rows, [3, 10], edge_threshold=0.02, single_parent=True)
    assert len(edges(free)) > 10
    assert edges(model) < edges(free)
    for version in (model, model.update(rows[:500])):
        assert [len(parents_of(version, topic)) for topic in version.levels[1].topic_ids] == [1] * 10


def family_sizes(model):
    return sorted(Counter(parent for parent, _ in edges(model)).values())


def test_min_children_holds_for_a_small_branch_and_for_a_new_one():
    wide = plant((3, 5), documents=900)
    rows = np.array(list(wide.rows()))
    old = rows[wide.labels <= 5].tolist()  # The second branch has one leaf.
    assert family_sizes(hartm_spark.fit(old, [2, 6], seeds={}))[0] < 3
    model = hartm_spark.fit(old, [2, 6], min_children=3, single_parent=True)
    assert family_sizes(model) == [3, 3]
    labels = model.label(old)
    assert labels.groupby("topic_2")["probability_1"].mean().min() > 0.8  # Each child is really under its parent.
    grown = model.update([row["text"] for row in rows[wide.labels == 10]] * 4)
    assert len(family_sizes(grown)) == 3
    assert family_sizes(grown)[0] >= 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"levels": [4, 7], "min_children": 2}, "min_children: the 4 topics above a level of 7"),
        ({"levels": [2], "seeds": {"A": {"children": ["b"]}}}, "their children make 2 levels"),
        ({"levels": [3, 4], "seeds": {"A": {"children": ["b", "c", "d"]}}}, "takes 5 topics"),
        ({"levels": [3], "seed_column": "label"}, "its 9 labels do not fit"),
        ({"levels": [3], "seed_column": "kind"}, "no column 'kind'"),
    ],
)
def test_what_cannot_fit_is_refused(settings, message):
    with pytest.raises(hartm_spark.InputError, match=message):
        hartm_spark.fit(ROWS, **settings)
