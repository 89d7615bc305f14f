"""Documents that fit no topic, and probabilities that a few words cannot support."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import requests

import hartm_spark
from hartm_spark.analysis.documents.judging import judged
from hartm_spark.inputs.objects import from_documents
from hartm_spark.settings import parse_settings
from tests.planted import plant, spelled
from tests.serve.conftest import Client
from tests.serve.helpers import running
from tests.sparse_models import sparse_model

# Each subject has rare words, so the training documents fit better than later ones.
ROWS = list(plant(shape=(4, 2), documents=1000, length=30, own_words=150).rows())
OWN = [row["text"] for row in ROWS if row["tags"] != ["top 3"]]
SEEN, UNSEEN = OWN[:400], OWN[400:]
FOREIGN = [row["text"] for row in ROWS if row["tags"] == ["top 3"]]  # They share only the common words.
STRAYS = [" ".join([*SEEN[n].split()[:4], *(spelled(5000 + 30 * n + at) for at in range(26))]) for n in range(5)]


@pytest.fixture(scope="module")
def model():
    rows = [{"text": text, "shelf": f"shelf {number % 2}"} for number, text in enumerate(SEEN + STRAYS)]
    return hartm_spark.fit(rows, [3, 6], keep_columns="shelf")


@pytest.fixture(scope="module")
def folder(model, tmp_path_factory):
    model.save(folder := tmp_path_factory.mktemp("unclear") / "model")
    return folder


def unclear(model, texts=None):
    return (model.label(texts)["status"] == "unclear").to_numpy()


def pieces(hierarchy, texts):
    (batch,) = from_documents(texts, parse_settings(hierarchy.reading))
    return list(judged(hierarchy, batch, hierarchy.pipeline.encode(batch)))


def with_calibration(hierarchy, calibration):
    return replace(hierarchy, record=hierarchy.record.changed(calibration=calibration))


def test_foreign_documents_are_unclear_and_keep_their_nearest_topics(model, folder):
    assert np.flatnonzero(unclear(model)).tolist() == [400, 401, 402, 403, 404]
    assert unclear(model, UNSEEN).mean() < 0.05
    found = hartm_spark.load(folder).label(FOREIGN).dropna(subset="topic_1")
    assert len(found) > 200
    assert (found["status"] == "unclear").mean() > 0.95
    assert found["probability_1"].quantile(0.9) < 0.7
    for table in (found, model.label(), model.table("documents")):
        assert ((table["fit"] < 0.025) == (table["status"] == "unclear")).all()


def test_a_sparse_level_judges_as_a_dense_one(model):
    (dense,), (sparse,) = (pieces(one, UNSEEN + STRAYS) for one in (model._hierarchy, sparse_model(model._hierarchy)))
    assert sparse.unclear[-5:].all()
    assert (dense.unclear == sparse.unclear).mean() > 0.97


def test_the_order_of_the_documents_changes_no_bound():
    one, other = (hartm_spark.fit(texts, 3, passes=2)._hierarchy for texts in (SEEN[:100], SEEN[99::-1]))
    assert one.record.calibration.words
    assert one.record.calibration == other.record.calibration


def test_a_clean_or_a_tiny_collection_has_no_unclear_document():
    clean = [row["text"] for row in plant(documents=500).rows()]
    assert not unclear(hartm_spark.fit(clean[:300], 3), clean).any()
    assert not unclear(hartm_spark.fit(SEEN[:20], 2), OWN).any()


def test_a_model_from_before_there_was_a_calibration_gives_its_old_answers(model):
    (old,) = pieces(with_calibration(model._hierarchy, None), STRAYS)
    assert not old.unclear.any()
    assert not old.doubts.any()
    assert ((old.fits > 0) & (old.fits < 4 / 30)).all()  # The share of its words that belong to its topics.


def test_such_a_model_takes_no_bound_from_a_part_of_its_documents(model):
    old = type(model)(replace(model._opened, model=with_calibration(model._hierarchy, None)), None)
    assert not unclear(old.update(FOREIGN[:100]), UNSEEN + STRAYS).any()
    assert unclear(old.edit(SEEN + STRAYS, merge=[model.levels[1].topic_ids[:2]]), STRAYS).all()


def test_doubt_keeps_paths_and_likeliest_topics_and_the_levels_add_up(model):
    hierarchy = model._hierarchy
    wary = with_calibration(hierarchy, hierarchy.record.calibration.model_copy(update={"prior_words": 2}))
    texts = [" ".join(text.split()[:3]) for text in UNSEEN] + STRAYS
    plain = with_calibration(hierarchy, None)
    (before,), (after,) = pieces(plain, texts), pieces(wary, texts)
    np.testing.assert_array_equal(after.choice.paths, before.choice.paths)
    (old_top, old_leaves), (top, leaves) = before.mixtures(plain), after.mixtures(wary)
    assert np.median(old_top.max(1)) > 0.95
    assert np.quantile(top.max(1), 0.9) < 0.8
    np.testing.assert_array_equal(top.argmax(1), old_top.argmax(1))
    np.testing.assert_array_equal(leaves.argmax(1), old_leaves.argmax(1))
    np.testing.assert_allclose(leaves @ hierarchy.levels[1].parents, top, atol=0.01)
    whole = np.hstack([top, leaves])[after.known]
    np.testing.assert_allclose(after.choice.listed.dense(9)[after.known], whole * (whole >= 0.01), atol=1e-5)


def test_a_few_words_are_less_sure_where_halves_of_documents_disagree():
    short = [row["text"] for row in plant(length=4).rows()]
    found = hartm_spark.fit(short, 9)
    assert found.label()["probability_1"].max() < 0.97
    assert found.label([" ".join(found.table("topics")["top_words"][0])])["probability_1"][0] > 0.97


@pytest.mark.parametrize("given", [None, SEEN[:200]], ids=["alone", "with some documents"])
def test_the_documents_of_a_hidden_topic_are_unclear(model, given):
    before, later = model.label(), model.label(UNSEEN)
    leaf = before["topic_2"].mode()[0]
    edited = model.edit(given, hide=leaf)
    table = edited.table("documents").set_index("snippet").loc[model.table("documents")["snippet"]]
    expected = (before["topic_2"] == leaf) | (before["status"] == "unclear")
    assert ((table["status"] == "unclear").to_numpy() == expected).mean() > 0.98
    theirs = edited.label(UNSEEN)[later["topic_2"] == leaf]
    assert (theirs["status"] == "unclear").mean() > 0.95
    assert theirs["probability_2"].median() < 0.7


def test_a_subject_that_an_update_learns_is_no_longer_unclear(model):
    updated = model.update(FOREIGN[:150])
    assert updated.levels[0].topic_ids != model.levels[0].topic_ids
    assert unclear(updated, FOREIGN[:150]).mean() < 0.03
    assert unclear(updated, UNSEEN).mean() < 0.05
    few = model.update(UNSEEN[:5])
    assert few._hierarchy.record.calibration == model._hierarchy.record.calibration


def test_a_document_with_only_a_vector_is_judged_by_it():
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 16))
    rows = [row | {"vector": centres[int(row["tags"][0][-1])] + random.normal(0, 0.3, 16)} for row in ROWS[:200]]
    found = hartm_spark.fit(rows, 4, embedding_column="vector")
    assert unclear(found, [row | {"text": ""} for row in rows]).mean() < 0.03
    assert unclear(found, [row | {"text": "unheard words"} for row in rows]).mean() < 0.25
    assert unclear(found, [{"text": "unheard words", "vector": random.normal(size=16)} for _ in range(50)]).mean() > 0.9


def test_unclear_documents_are_counted_apart_by_the_commands(hartm, model, folder, tmp_path):
    assert model.compare(by="shelf", level=1).groupby("topic")["documents"].sum().tolist() == [400] * 3
    shown = [json.loads(hartm("show", folder, "--topic", one, "--json").out) for one in model.levels[0].topic_ids]
    assert sum(topic["document_count"] for topic in shown) == 400
    stray = model.label()["id"].iloc[-1]
    assert "It is unclear" in hartm("show", folder, "--document", stray).out
    assert "It is unclear" in hartm("similar", folder, "--document", stray).err

    (tmp_path / "new.txt").write_text("\n".join(SEEN[:3] + STRAYS[:2]))
    printed = hartm("transform", folder, tmp_path / "new.txt", "--format", "lines", "--out", tmp_path / "table").err
    assert "Unclear documents" in printed
    assert json.loads((tmp_path / "table/_run.json").read_text())["unclear"] == 2
    hartm("export", folder, "--out", tmp_path / "documents.csv")
    exported = pd.read_csv(tmp_path / "documents.csv").query("status == 'unclear'")
    assert (len(exported), exported["topic_2"].notna().all(), (exported["fit"] < 0.025).all()) == (5, True, True)


def test_the_server_counts_them_apart_and_finds_them(folder, tmp_path):
    with running(folder, index_folder=tmp_path) as url:
        api = Client(url)
        assert [api.get("collection")[key] for key in ("documents", "labelled", "unclear")] == [405, 405, 5]
        tops = [topic for topic in api.get("topics")["topics"] if topic["level"] == 1]
        assert [api.get("documents", topic=top["topic"])["total"] for top in tops] == [one["documents"] for one in tops]
        assert sum(top["documents"] for top in tops) == 400
        assert sum(len(api.ids(topic=top["topic"], status="unclear")) for top in tops) == 5
        (found,) = api.get("search", q=spelled(5000))["documents"]
        assert (found["status"], len(found["path"]), found["fit"] < 0.025) == ("unclear", 2, True)
        pasted = requests.post(f"{url}api/label", json={"text": STRAYS[0]}).json()
        assert (pasted["status"], pasted["path"], pasted["fit"]) == ("unclear", found["path"], found["fit"])
