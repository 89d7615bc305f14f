"""Every use of a model works on one whose last level was trained sparse, and leaves that level sparse."""

import json

import numpy as np
import pytest
import requests

import hartm_spark
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.training import planning
from hartm_spark.training.growth import on_shared_words
from hartm_spark.tree.edges import edges_of
from tests.cli.helpers import manifest
from tests.planted import plant
from tests.serve.helpers import running
from tests.workflows.helpers import as_model, nonsense, opened, write_rows

ROWS = list(plant(documents=600).rows())


@pytest.fixture(scope="module", autouse=True)
def sparse_from_six_topics():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planning, "SPARSE_FROM", 6)
        yield


@pytest.fixture(scope="module")
def folder(sparse_from_six_topics, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sparse") / "model"
    hartm_spark.fit(ROWS, [3, 9], modalities={"tags": {}}, keep_columns=["label"]).save(folder)
    return folder


@pytest.fixture
def model(folder):
    return hartm_spark.load(folder)


def forms(hierarchy):
    for level in hierarchy.levels:
        assert isinstance(level.n_wt, SparseMatrix) == isinstance(level.inference.phi, SparseMatrix)
    return ["sparse" if isinstance(level.n_wt, SparseMatrix) else "dense" for level in hierarchy.levels]


def test_it_is_stored_sparse_and_scores_as_the_planted_subjects(folder, model):
    assert manifest(folder)["format_version"] == 3
    assert forms(opened(folder)) == ["dense", "sparse"]
    assert np.allclose(model.levels[1].phi().sum(0), 1, atol=1e-4)
    assert np.allclose(model.predict(ROWS[:5], "tags").sum(1), 1, atol=1e-3)
    assert model.evaluate(ROWS, "label")["levels"][1]["nmi"] > 0.9


def test_the_commands_that_read_it_answer(hartm, folder, model, tmp_path):
    assert "L2T9" in hartm("show", folder).out
    hartm("report", folder, "--out", tmp_path / "page.html")
    assert model.levels[1].names[8] in (tmp_path / "page.html").read_text()
    hartm("export", folder, "--format", "pyldavis", "--level", 2, "--out", tmp_path / "vis.json")
    exported = json.loads((tmp_path / "vis.json").read_text())["topic_term_dists"]
    assert np.allclose(exported, model.levels[1].phi().T, rtol=1e-4)
    nearest = json.loads(hartm("similar", folder, "--text", ROWS[0]["text"], "--json").out)
    assert {ROWS[int(found["id"][1:])]["label"] for found in nearest} == {ROWS[0]["label"]}
    assert "leaf 8" in hartm("compare", folder, "--by", "label").out


def test_the_server_finds_and_colours_its_topics(folder, model, tmp_path):
    word = model.levels[1].names[4].split(", ")[0]
    with running(folder, index_folder=tmp_path) as url:
        found = requests.get(f"{url}api/search", {"q": word}).json()
        document = requests.get(f"{url}api/document", {"id": "d0"}).json()
    assert "L2T5" in [topic["topic"] for topic in found["topics"]]
    assert document["path"][1] in json.dumps(document["spans"])


def test_an_edit_leaves_the_other_topics_their_documents(model):
    edited = model.edit(ROWS, merge=[["L2T1", "L2T2"]], hide=["L2T5"], move={"L2T3": "L1T2"}, split={"L2T9": 2})
    assert forms(edited._hierarchy) == ["dense", "sparse"]
    assert np.allclose(edited.levels[1].phi().sum(0), 1, atol=1e-4)
    before, after = (np.array(one.levels[1].topic_ids)[one.transform(ROWS)[1].argmax(1)] for one in (model, edited))
    untouched = np.isin(before, ["L2T3", "L2T4", "L2T6", "L2T7", "L2T8"])
    assert np.array_equal(before[untouched], after[untouched])
    assert set(after[before == "L2T2"]) == {"L2T1"}
    assert set(after[before == "L2T9"]) == {"L2T10", "L2T11"}


def test_a_level_goes_under_it(hartm, folder, tmp_path):
    hartm("add-level", folder, write_rows(tmp_path / "in.jsonl", ROWS), "--topics", 14, "--out", tmp_path / "new")
    deeper = opened(tmp_path / "new")
    assert forms(deeper) == ["dense", "sparse", "sparse"]
    assert edges_of(deeper.levels[2]).any(0).all()
    assert forms(hartm_spark.load(tmp_path / "new").update(nonsense(150))._hierarchy) == forms(deeper)


def test_an_update_keeps_its_topics_and_learns_a_new_subject(hartm, folder, model, tmp_path):
    source = write_rows(tmp_path / "new.jsonl", ROWS[:200] + nonsense(100))
    hartm("update", folder, source, "--out", tmp_path / "new")
    new = hartm_spark.load(tmp_path / "new")
    assert forms(new._hierarchy) == ["dense", "sparse"]
    assert new.levels[1].names[:9] == model.levels[1].names
    assert new.levels[1].names[9].startswith("xx")
    assert np.array_equal(*(one.transform(ROWS)[1].argmax(1) for one in (model, new)))
    assert {change["change"] for change in manifest(tmp_path / "new")["update"]["changes"]} == {"appeared"}
    shared = as_model(on_shared_words(new._hierarchy, model._hierarchy.pipeline))
    assert shared.tokens() == model.tokens()
    assert np.allclose(shared.levels[1].phi().sum(0), 1, atol=1e-4)


def test_an_update_that_needs_the_dense_form_gets_it(model):
    new = model.update([row | {"id": f"new {row['id']}"} for row in ROWS[:200]], document_tolerance=0)
    assert forms(new._hierarchy) == ["dense", "dense"]
    assert np.array_equal(*(one.transform(ROWS)[1].argmax(1) for one in (model, new)))


def test_a_pyspark_stage_describes_and_applies_it(spark, folder, model):
    stage = hartm_spark.HARTMModel.load(str(folder))
    last = stage.describeTopics(1).collect()[-1]
    assert last.termWeights == [model.levels[1].phi()[:, -1].max()]
    found = stage.transform(spark.createDataFrame([(ROWS[0]["text"],)], ["text"])).first().topicDistribution
    assert np.allclose(found.toArray(), model.transform([ROWS[0]["text"]])[1][0], atol=1e-5)
