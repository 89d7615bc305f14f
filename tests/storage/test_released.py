"""What a release stored must open, and answer alike, for ever.

scripts/make-kept-*.py made format 1 with 3375e02, format 2 with f7c05cd, and the model of format 3 with version 0.3.0.
"""

import json
from pathlib import Path

import numpy as np
import pytest

import hartm_spark
from tests.cli.helpers import documents, vocabulary
from tests.workflows.helpers import opened, write_rows

CORPORA = ["format-1", "format-2"]
MODELS = [*CORPORA, "format-3"]


@pytest.fixture(params=CORPORA)
def kept(request):
    return Path(__file__).with_name(request.param)


@pytest.fixture
def answers(kept):
    return json.loads((kept / "answers.json").read_text())


@pytest.mark.parametrize("kept", MODELS, indirect=True)
def test_a_kept_model_gives_the_answers_that_it_gave_when_it_was_made(kept, answers):
    assert json.loads((kept / "model/model.json").read_text())["format_version"] == int(kept.name[-1])
    model = hartm_spark.load(kept / "model")
    assert model.modalities == ["text", "tags"]
    for level, theta, then in zip(model.levels, model.transform(answers["documents"]), answers["levels"], strict=True):
        assert (level.topic_ids, level.names) == (then["topic_ids"], then["names"])
        assert [model.tokens()[word] for word in level.phi().argmax(0)] == then["top_words"]
        assert level.psi.tolist() == then["psi"]
        assert np.allclose(theta, then["theta"], atol=1e-5)


@pytest.mark.parametrize("kept", MODELS, indirect=True)
def test_a_kept_model_can_be_updated(kept, answers, hartm, tmp_path):
    source = write_rows(tmp_path / "new.jsonl", answers["documents"])
    assert "No topic appeared" in hartm("update", kept / "model", source, "--out", tmp_path / "new", "--fade", 0).out
    assert [topic.id for topic in opened(tmp_path / "new").levels[1].subjects] == answers["levels"][1]["topic_ids"]


def test_a_kept_corpus_opens_whole(kept, hartm, engine, tmp_path):
    hartm("train", kept / "corpus", "--out", tmp_path / "model", "--levels", 2, "--engine", engine)
    rows = [json.loads(line) for line in (kept / "corpus.jsonl").read_text().splitlines()]
    found = {row["id"]: row["snippet"] for row in documents(tmp_path / "model/documents")}
    assert found == {row["id"]: row["text"] for row in rows}
    counts = vocabulary(tmp_path / "model")
    assert counts["tags", "apple"] == 10
    assert counts["text", "plum"] == sum(row["text"].split().count("plum") for row in rows)


def test_pipelines_that_were_saved_open_and_answer_alike(kept, spark):
    from pyspark.ml import Pipeline, PipelineModel

    assert Pipeline.load(str(kept / "pipeline")).getStages()[1].getLevels() == [2]
    rows = PipelineModel.load(str(kept / "pipeline-model")).transform(spark.read.json(str(kept / "corpus.jsonl")))
    then = json.loads((kept / "pipeline-answers.json").read_text())
    found = {row.id: row.topicDistribution.toArray() for row in rows.collect()}
    assert np.allclose([found[name] for name in then], list(then.values()), atol=1e-5)


def test_a_kept_private_corpus_gets_its_old_answers_from_a_kept_edited_model():
    """scripts/make-kept-private.py made them, with version 0.4.0."""
    kept = Path(__file__).with_name("private-3")
    answers = json.loads((kept / "answers.json").read_text())
    model = hartm_spark.load(kept / "model")
    assert model._hierarchy.version == answers["version"]
    assert len(model.label()) == 40
    for theta, then in zip(model.transform(kept / "corpus"), answers["theta"], strict=True):
        assert np.allclose(theta, then, atol=1e-5)
