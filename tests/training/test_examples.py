"""Examples keep their categories, and teach a classifier the other documents'."""

import json

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import hartm_spark
from hartm_spark.model.classifier import ExampleIndex
from hartm_spark.training.taxonomy import examples
from hartm_spark.training.taxonomy.svm import Svm
from hartm_spark.workflows import train
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.training_run import Target
from tests.editing.helpers import PLANTED, ROWS, edges, topics
from tests.planted import plant

NAMES = np.array(["Ash", "Birch", "Cedar"])
TRUE = NAMES[PLANTED.tops]
# Every fifth document is an example, and every sixth of those has a category that its words speak against.
GIVEN = np.where(np.arange(len(ROWS)) % 30 == 0, NAMES[(PLANTED.tops + 1) % 3], TRUE)
IS_EXAMPLE = np.arange(len(ROWS)) % 5 == 0
LABELLED = [row | {"kind": kind} for row, kind in zip(ROWS, np.where(IS_EXAMPLE, GIVEN, "").tolist(), strict=True)]


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(LABELLED, [3, 9], seed_column="kind")


def table(model):
    return model.label().set_index("id").loc[[row["id"] for row in ROWS]]


def id_of(model, name):
    return next(topic for topic, own in topics(model)["name"].items() if own == name)


def children(model, name):
    return sorted(child for parent, child in edges(model) if parent == id_of(model, name))


def assert_kept(model, given=GIVEN):
    """In the table, and when the same documents are labelled again without the column."""
    for found in (table(model), model.label(ROWS)):
        assert found["name_1"][IS_EXAMPLE].tolist() == given[IS_EXAMPLE].tolist()
        assert found["probability_1"][IS_EXAMPLE].min() > 0.99
        assert set(found["status"][IS_EXAMPLE]) == {"ok"}
    leading = np.array(model.levels[0].names)[model.transform(ROWS)[0].argmax(1)]
    assert (leading == given)[IS_EXAMPLE].all()


def with_level(model, documents, level, **settings):
    request = Request(documents=documents, layers=[{"levels": [level]}, settings])
    return hartm_spark.Model(train.add_level(model._opened, request, True, Target()))


def test_examples_keep_their_categories_and_the_others_find_theirs(model):
    assert_kept(model)
    assert (table(model)["name_1"] == TRUE)[~IS_EXAMPLE].mean() > 0.98


def test_a_category_has_what_its_subtopics_have():
    model = hartm_spark.fit(LABELLED, [3, 9], seed_column="kind", single_parent=True)
    top, below = model.transform(ROWS)
    links = np.array([[(a, t) in edges(model) for a in model.levels[0].topic_ids] for t in model.levels[1].topic_ids])
    np.testing.assert_allclose(below @ links, top, atol=1e-3)


def test_probabilities_allow_for_the_labels_noise(model):
    clean = [row | {"kind": row["kind"] and kind} for row, kind in zip(LABELLED, TRUE.tolist(), strict=True)]
    assert table(hartm_spark.fit(clean, 3, seed_column="kind"))["probability_1"][~IS_EXAMPLE].mean() > 0.97
    assert table(model)["probability_1"][~IS_EXAMPLE].mean() == pytest.approx(5 / 6, abs=0.08)


def test_the_order_of_rows_and_batches_does_not_matter(model):
    other = hartm_spark.fit(LABELLED[::-1], [3, 9], seed_column="kind")
    for ours, theirs, alone in zip(
        model.transform(ROWS), other.transform(ROWS), model.transform(ROWS[7:8]), strict=True
    ):
        np.testing.assert_array_equal(ours, theirs)
        np.testing.assert_array_equal(ours[7:8], alone)


def test_examples_beyond_those_that_teach_are_kept_too(monkeypatch):
    monkeypatch.setattr(examples, "_MOST_EXAMPLES", 60)
    model = hartm_spark.fit(LABELLED, seed_column="kind")
    assert sorted(model.levels[0].names) == NAMES.tolist()  # Without `levels`, no free topic stands beside them.
    assert_kept(model)


def test_examples_by_id_are_kept_even_if_empty_or_copies_of_each_other():
    rows = [*ROWS, {"id": "copy", "text": ROWS[0]["text"]}, {"id": "blank", "text": ""}, {"id": "void", "text": ""}]
    seeds = {"One": {"documents": ["d0", "blank"]}, "Two": {"documents": ["copy"]}}
    found = hartm_spark.fit(rows, 3, seeds=seeds).label().set_index("id")
    assert found.loc[["d0", "blank", "copy"], "name_1"].tolist() == ["One", "One", "Two"]
    assert found.loc["void", "status"] == "empty"


def test_a_text_whose_copies_disagree_gets_their_commonest_category():
    index = ExampleIndex.of(np.array([[1, 9], [2, 9], [3, 9]], np.uint64), np.array([0, 1, 1]))
    assert index.find(np.array([[1, 9], [4, 9], [4, 8], [5, 0]], np.uint64)).tolist() == [0, 1, -1, -1]


def test_stop_words_may_decide():
    openings = np.array(["why is", "how do"])[np.arange(len(ROWS)) % 2]
    rows = [
        {"text": f"{opening} {' '.join(row['text'].split()[:5])}", "kind": opening if number < 200 else ""}
        for number, (row, opening) in enumerate(zip(ROWS, openings.tolist(), strict=True))
    ]
    model = hartm_spark.fit(rows[:300], 2, seed_column="kind")
    assert "why" not in model.tokens()
    assert (model.label(rows[300:])["name_1"] == openings[300:]).mean() > 0.9


def test_free_topics_get_what_has_no_examples(caplog):
    rows = [
        row | {"kind": kind if n % 5 == 0 else ""}
        for n, (row, kind) in enumerate(zip(ROWS, TRUE.tolist(), strict=True))
    ]
    partial = [row | {"kind": row["kind"].replace("Cedar", "")} for row in rows]
    found = table(hartm_spark.fit(partial, 3, seed_column="kind"))["name_1"]
    assert (found.where(found.isin(NAMES), "Cedar") == TRUE).mean() > 0.98
    assert (table(hartm_spark.fit(rows, 6, seed_column="kind"))["name_1"] == TRUE).mean() > 0.9
    assert "the categories cover these free topics too" in caplog.text


def few_examples(names):
    """Ten of each of these categories."""
    chosen = {row for name in names for row in np.flatnonzero(name == TRUE)[:10]}
    return [row | {"kind": str(TRUE[n]) if n in chosen else ""} for n, row in enumerate(ROWS)]


def test_spare_topics_take_nothing_from_categories_with_few_examples():
    model = hartm_spark.fit(few_examples(NAMES), 6, seed_column="kind")
    assert (table(model)["name_1"] == TRUE).mean() > 0.98
    assert len(topics(model)) == 6


def test_a_few_examples_show_a_gap_and_free_topics_keep_to_it():
    model = hartm_spark.fit(few_examples(NAMES[:2]), 5, seed_column="kind")
    found = table(model)["name_1"]
    assert len(topics(model)) == 5
    assert (found.where(found.isin(NAMES), "Cedar") == TRUE).mean() > 0.98


def test_a_replaced_top_level_s_spare_topics_take_nothing():
    model = with_level(hartm_spark.fit(ROWS, 2), few_examples(NAMES), 6, seed_column="kind")
    assert (table(model)["name_1"] == TRUE).mean() > 0.98


def test_a_label_that_the_texts_seldom_use_is_no_drift(caplog):
    wide = plant((3,), documents=600, own_words=400)
    rows = [row | {"kind": str(NAMES[leaf])} for row, leaf in zip(wide.rows(), wide.labels, strict=True)]
    for row in np.flatnonzero(wide.labels == 2)[:3]:
        rows[row]["text"] += " cedar"
    model = hartm_spark.fit(rows, 3, seed_column="kind")
    assert [topic.binding.seed_words for topic in model._opened.model.topics] == [(), (), ("cedar",)]
    assert "drifted" not in caplog.text


@pytest.mark.parametrize("documents", [None, ROWS], ids=["from the table", "with documents"])
def test_edits_leave_examples_in_their_categories(model, documents):
    hidden, moved = children(model, "Ash")[0], children(model, "Birch")[0]
    edited = model.edit(documents, hide=[hidden], move={moved: id_of(model, "Cedar")})
    assert_kept(edited)
    follow = (table(model)["topic_2"] == moved) & ~IS_EXAMPLE
    assert (table(edited)["name_1"][follow] == "Cedar").mean() > 0.9
    merged = edited.edit(documents, merge=[[id_of(model, "Ash"), id_of(model, "Birch")]])
    assert_kept(merged.update([f"{row['text']} again" for row in ROWS[:60]]), np.where(GIVEN == "Birch", "Ash", GIVEN))


def test_a_split_category_keeps_its_documents_and_a_hidden_one_has_none(model):
    ash, cedar = id_of(model, "Ash"), id_of(model, "Cedar")
    edited = model.edit(ROWS, split={ash: 2}, hide=[cedar])
    parts = set(edited.levels[0].topic_ids) - set(model.levels[0].topic_ids)
    found = table(edited)["topic_1"]
    assert set(found[table(model)["topic_1"] == ash]) == parts
    assert cedar not in set(found)


def test_an_update_keeps_old_examples_and_learns_from_new_ones(model):
    fresh = [
        {
            "id": f"n{n}",
            "text": " ".join(f"{word}{letter}" for letter in "abcdefg"[n % 3 :][:5]),
            "kind": kind if n < 12 else "",
        }
        for n, (word, kind) in enumerate([("acorn", "Ash"), ("bark", "Birch")] * 20)
    ]
    fresh = [row | {"text": f"{row['text']} {ROWS[n]['text'].split()[0]}"} for n, row in enumerate(fresh)]
    updated = model.update([*fresh, *ROWS[:100]], new_topics=0)  # The old ones come without their labels.
    assert_kept(updated)
    assert updated.label(fresh)["name_1"].tolist() == ["Ash", "Birch"] * 20
    assert (updated.label(ROWS)["name_1"] == TRUE)[~IS_EXAMPLE].mean() > 0.97


def test_an_update_may_bring_nothing_but_corrected_labels(model):
    updated = model.update(
        [row | {"kind": row["kind"] and kind} for row, kind in zip(LABELLED, TRUE.tolist(), strict=True)]
    )
    assert_kept(updated, TRUE)
    assert updated._hierarchy.version != model._hierarchy.version


def test_a_new_level_keeps_the_examples_above_it_and_its_own(model):
    assert_kept(with_level(model, ROWS[:300], 6))
    rows = [
        row | {"leaf": row["label"] if is_example else ""} for row, is_example in zip(ROWS, IS_EXAMPLE, strict=True)
    ]
    deeper = with_level(model, rows, 9, seed_column="leaf")
    assert_kept(deeper)
    assert table(deeper)["name_2"][IS_EXAMPLE].tolist() == [row["leaf"] for row in rows if row["leaf"]]


def test_a_stored_model_gives_the_same_answers_and_a_damaged_one_is_refused(model, tmp_path):
    edited = model.edit(hide=children(model, "Ash")[:1])
    edited.save(tmp_path / "model")
    np.testing.assert_array_equal(hartm_spark.load(tmp_path / "model").transform(ROWS)[1], edited.transform(ROWS)[1])
    file = tmp_path / "model/model.json"
    manifest = json.loads(file.read_text())
    manifest["levels"][0]["bindings"]["L1T1"]["categories"] = [3]
    file.write_text(json.dumps(manifest))
    with pytest.raises(hartm_spark.InputError, match="a category that the classifier lacks"):
        hartm_spark.load(tmp_path / "model")


def test_a_private_model_has_no_weight_for_one_documents_word_and_forgets_an_example():
    rows = [LABELLED[0] | {"text": f"{ROWS[0]['text']} secret"}, *LABELLED[1:]]
    model = hartm_spark.fit(rows, 3, seed_column="kind", min_df=1)
    private = model.edit(keep_text=False)
    sizes = [len(one._hierarchy.levels[0].classifier.weights) - len(one.tokens()) for one in (model, private)]
    assert "secret" in set(model.tokens()) - set(private.tokens())
    assert sizes[0] == sizes[1]
    assert private.label(rows[:1])["name_1"][0] == GIVEN[0]
    assert private.forget("d0").label(rows[:1])["name_1"][0] == TRUE[0]


def test_forgetting_a_copy_keeps_the_example_and_a_replaced_text_leaves_no_hash(model):
    text = ROWS[0]["text"]
    updated = model.update([{"id": "copy", "text": text}, {"id": "d30", "text": ROWS[1]["text"]}], passes=1)
    texts = [text, ROWS[30]["text"]]
    assert updated.label(texts)["name_1"].tolist() == [GIVEN[0], GIVEN[30]]
    assert updated.forget(["copy", "d30"]).label(texts)["name_1"].tolist() == [GIVEN[0], TRUE[30]]


def test_seed_words_do_not_even_out_unequal_categories():
    wide = plant((2, 4), documents=1200, length=12, purity=0.7)
    small = np.flatnonzero(wide.labels == 3)[:25]  # It shares half of its words with a part of the large one.
    rows = np.array(list(wide.rows()))[np.concatenate([small, np.flatnonzero(wide.labels != 3)])].tolist()
    tokens = np.array(wide.tokens)
    own = [tokens[np.argmax(wide.leaves[:, leaf] * (np.count_nonzero(wide.leaves, axis=1) == 1))] for leaf in range(8)]
    seeds = {"Small": [own.pop(3)], "Large": own}
    found = hartm_spark.fit(rows, 2, seeds=seeds).label()["name_1"] == "Small"
    assert found[:25].mean() > 0.6
    assert found[25:].mean() < 0.03


def test_the_svm_agrees_with_liblinear():
    rows = PLANTED.counts[:200].astype(np.float32) / 15
    found = Svm.over(rows, [f" {n}" for n in range(rows.shape[1])]).fit(
        PLANTED.labels[:200], np.ones(200), np.zeros((200, 9))
    )
    reference = LinearSVC(fit_intercept=False).fit(rows.toarray(), PLANTED.labels[:200]).coef_.T
    assert np.linalg.norm(found - reference) < 0.1 * np.linalg.norm(reference)
