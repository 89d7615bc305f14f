import json
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.analysis.changes import describe, list_changes
from hartm_spark.inputs import objects as in_memory
from hartm_spark.settings import parse_settings
from hartm_spark.training.growth import on_shared_words
from hartm_spark.tree.edges import edges_of
from tests.views import handmade
from tests.workflows.helpers import as_model, assert_same_model, contents, opened, planted_rows, summary, write_rows

ROWS = planted_rows()
KNOWN = [row for row in ROWS[:900] if row["label"] != "leaf 8"]


def about(*leaves, rows=ROWS):
    return [row for row in rows if int(row["label"].split()[1]) in leaves]


def fitted(rows, levels=(3, 8), **settings):
    return hartm_spark.fit(rows, list(levels), **settings)._hierarchy


def updated(model, rows, settings=None, **pace):
    unaware = replace(model, record=model.record.changed(learnt=[]))  # Some tests learn the same documents again.
    return as_model(unaware).update(rows, **pace, **(settings or {}))._hierarchy


def topic_of(model, rows, depth=-1):
    mixtures = as_model(model).transform(rows)[depth]
    return model.levels[depth].topics[mixtures.mean(0).argmax()].id


def changes(model, kind):
    return [change for change in model.record.update.changes if change["change"] == kind]


@pytest.fixture(scope="module")
def old():
    return fitted(KNOWN)


def test_more_of_the_same_changes_no_topic(old):
    new = updated(old, about(*range(8), rows=ROWS[900:]))
    assert new.record.update.changes == []
    for leaf in range(8):
        assert topic_of(new, about(leaf)) == topic_of(old, about(leaf))


@pytest.mark.parametrize("rows", [ROWS[900:], about(8)], ids=["among others", "alone"])
def test_a_new_subject_becomes_one_new_topic_under_its_family(old, rows):
    new = updated(old, [row | {"text": row["text"] + " zebra" * (row["label"] == "leaf 8")} for row in rows])
    (born,) = changes(new, "appeared")
    assert born["topic"] == topic_of(new, about(8)) == "L2T9"
    assert born["parent"] == topic_of(new, about(6, 7), 0)
    assert topic_of(new, ["zebra"]) == "L2T9"
    for leaf in range(8):
        assert topic_of(new, about(leaf)) == topic_of(old, about(leaf))


def test_a_new_family_gets_a_parent_and_children():
    new = updated(fitted(about(*range(6)), (2, 6)), about(6, 7, 8))
    born = {change["topic"]: change["parent"] for change in changes(new, "appeared")}
    assert born == {"L1T3": None} | {topic_of(new, about(leaf)): "L1T3" for leaf in (6, 7, 8)}
    assert len(born) == 4


def test_without_new_topics_the_nearest_one_drifts(old):
    measured = handmade.with_topics(old, {topic.id: {"stability": 0.9} for topic in old.subjects})
    new = updated(measured, about(8), new_topics=0, fade=0.5)
    assert not changes(new, "appeared")
    drifted = {change["topic"] for change in changes(new, "drifted")}
    assert topic_of(new, about(8)) in drifted
    assert {topic.id for topic in new.subjects if topic.stability != 0.9} == drifted


@pytest.mark.parametrize(("chances", "moves"), [([0.1, 0, 0.9], 1), ([0.45, 0, 0.55], 0)])
def test_a_topic_has_moved_once_another_parent_clearly_leads(old, chances, moves):
    top, lower = old.levels
    moved = replace(lower, parents=np.vstack([chances, lower.parents[1:]]), edge_threshold=0)  # Every tie is an edge.
    new = replace(old, levels=[top, moved])
    found = list_changes(old, new)
    assert list(map(describe, found)) == [f"L2T1 ({lower.topics[0].name}) moved from L1T1 to L1T3"] * moves


@pytest.mark.parametrize("fade", [0, 0.5])
def test_old_counts_fade_by_the_given_share_as_the_collection_doubles(old, fade):
    rows = about(0, rows=ROWS[900:])
    new = updated(old, rows, fade=fade)
    tokens = new.pipeline.count(in_memory.from_documents(rows, parse_settings())[0]).sum()
    doublings = np.log2(1 + tokens / old.pipeline.vocabulary["count"].to_numpy().sum())
    for before, after in zip(old.levels, new.levels, strict=True):
        assert after.n_wt.sum() == pytest.approx((1 - fade) ** doublings * before.n_wt.sum() + tokens, rel=1e-3)


def test_a_subject_that_fades_away_dies_and_its_id_is_never_used_again():
    old = fitted(ROWS[:900], (3, 9))
    last = max(range(9), key=lambda leaf: topic_of(old, about(leaf)))
    assert topic_of(old, about(last)) == "L2T9"
    words = {word for row in about(last) for word in row["text"].split()}
    others = about(*(leaf for leaf in range(9) if leaf // 3 != last // 3))
    without = updated(old, others, fade=0.99999)
    assert "L2T9" in {change["topic"] for change in changes(without, "died")}
    assert [len(level.psi) for level in without.levels] == [2, 6]
    assert all(np.allclose(level.psi.sum(0), 1) and edges_of(level).any(1).all() for level in without.levels)
    again = updated(without, about(last))
    assert topic_of(again, about(last)) == "L2T10"
    assert set(changes(again, "appeared")[-1]["words"]) <= words


def test_tags_and_background_topics_carry_over_even_if_new_documents_lack_tags():
    old = fitted(KNOWN, modalities={"tags": 0.1}, background_topics=1)
    tagged = updated(old, [row | {"tags": ["fresh"]} for row in about(8)])
    assert as_model(tagged).tokens("tags") == [*as_model(old).tokens("tags"), "fresh"]
    new = as_model(updated(tagged, [{"text": row["text"]} for row in ROWS[900:]]))
    assert new.levels[1].background().shape == (len(new.tokens()), 1)
    assert np.allclose(new.levels[1].phi("tags").sum(0), 1, atol=1e-4)


def test_the_vocabulary_stays_within_max_words_by_dropping_the_least_used(old):
    size = len(old.pipeline)
    new = updated(old, about(8), {"max_words": size})
    assert len(new.pipeline) == size
    assert new.record.update.words["added"] == new.record.update.words["dropped"] > 0
    assert topic_of(new, about(8)) == "L2T9"


def test_words_that_were_too_common_do_not_come_back_as_new():
    def signed(rows):
        return [row["text"] + " kind regards from the office desk" for row in rows]

    new = updated(fitted(signed(KNOWN)), signed(KNOWN[:200]))
    assert "regards" not in as_model(new).tokens()
    assert new.record.update.changes == []


def test_for_the_gate_a_version_is_cut_down_to_the_words_that_both_know(old):
    new = updated(old, [row["text"] + " zebra" for row in about(8)])
    shared = as_model(on_shared_words(new, old.pipeline))
    assert shared.tokens() == as_model(old).tokens() != as_model(new).tokens()
    assert np.allclose(shared.levels[1].phi().sum(0), 1, atol=1e-4)
    assert topic_of(shared._hierarchy, about(0)) == topic_of(old, about(0))


def test_one_document_is_enough(old):
    assert updated(old, KNOWN[:1], {"min_df": 5}).record.update.changes == []


@pytest.mark.parametrize(
    ("rows", "settings", "pace", "message"),
    [
        (KNOWN, {}, {"fade": 1}, "fade must"),
        (KNOWN, {}, {"new_topics": -1}, "new_topics must"),
        (KNOWN, {"levels": [3]}, {}, "the model has 2"),
        (["the of and"], {}, {}, "no words"),
    ],
)
def test_bad_input_is_named(old, rows, settings, pace, message):
    with pytest.raises(InputError, match=message):
        updated(old, rows, settings, **pace)


def test_the_command_keeps_users_names_and_leaves_the_old_model_alone(old, hartm, tmp_path):
    top, lower = old.levels
    named = replace(
        old, levels=[top, replace(lower, topics=[replace(lower.topics[0], name="Mine"), *lower.topics[1:]])]
    )
    first, second = tmp_path / "first", tmp_path / "second"
    as_model(named).save(first)
    before, source = contents(first), write_rows(tmp_path / "new.jsonl", ROWS[900:])

    printed = json.loads(hartm("update", first, source, "--out", second, "--json").out)
    assert [(change["change"], change["topic"]) for change in printed] == [("appeared", "L2T9")]
    assert opened(second).record.update.changes == printed
    assert opened(second).levels[1].topics[0].name == "Mine"
    assert_same_model(opened(second), updated(named, ROWS[900:]))
    assert pq.read_table(second / "documents").num_rows == summary(second)["read"]["documents"] == 300

    for out in (first, first / "inside", tmp_path):
        assert "outside it" in hartm("update", first, source, "--out", out, "--overwrite", code=2).err
    assert contents(first) == before


def test_the_same_documents_are_not_counted_twice(hartm, tmp_path):
    first, second = write_rows(tmp_path / "1.jsonl", ROWS[:200]), write_rows(tmp_path / "2.jsonl", ROWS[200:300])
    hartm("train", first, "--out", tmp_path / "a", "--levels", 3, "--passes", 2)
    assert "already" not in hartm("update", tmp_path / "a", second, "--out", tmp_path / "b").err
    for again in (first, write_rows(tmp_path / "shuffled copy.jsonl", ROWS[299:199:-1])):
        assert "already" in hartm("update", tmp_path / "b", again, "--out", tmp_path / "c", "--overwrite").err
        assert_same_model(opened(tmp_path / "c"), opened(tmp_path / "b"))


def test_an_update_keeps_the_models_weights_columns_seed_and_holdout():
    rows = [row | {"weight": 3} for row in ROWS[:400]]
    keys = {"weight_column": "weight", "keep_columns": ["label"], "seed": 7, "holdout": 0.3}
    old = hartm_spark.fit(rows[:200], 3, passes=2, **keys)
    new = old.update(rows[200:300], passes=2)
    assert_same_model(new._hierarchy, old.update(rows[200:300], passes=2, **keys)._hierarchy)
    assert set(new.table("documents")["document_weight"]) == {3}
    assert sorted(new.table("documents")["label"]) == sorted(row["label"] for row in rows[:300])
    assert new._hierarchy.levels[0].history[-1]["held_out_perplexity"]
    assert set(new.update([row["text"] for row in rows[300:]], passes=1).label()["status"]) == {"ok"}
