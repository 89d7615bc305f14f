"""Scans that need only a sample read the pool, and find there what they would in the whole collection."""

import numpy as np
import pytest

import hartm_spark
from hartm_spark.analysis import labelled_sample
from hartm_spark.corpus import collection, pool
from hartm_spark.corpus.discovery import phrases, sample, usage
from tests.planted import plant
from tests.workflows.helpers import write_rows

FOOTER = "This message was sent from the offices of the regional water board, and may be confidential"
ROWS = [
    {"id": row["id"], "text": f"{row['text']}. {'Black Hole. ' * (number % 3 == 0)}{FOOTER * (number % 2)}"}
    for number, row in enumerate(plant(shape=(2, 2), documents=1000, length=130).rows())
] + [{"id": f"short {number}", "text": "printer jammed"} for number in range(30)]


@pytest.fixture
def pooled(monkeypatch):
    """A list of the scans that have read the pool, which has a fifth of the documents."""
    monkeypatch.setattr(pool, "DOCUMENTS", 200)
    monkeypatch.setattr(pool, "TOKENS", 0)
    monkeypatch.setattr(phrases, "_SAMPLE_DOCUMENTS", 200)
    monkeypatch.setattr(sample, "_SAMPLE_DOCUMENTS", (200, 200))
    monkeypatch.setattr(usage, "_SAMPLE_WORDS", (20_000, 20_000))
    monkeypatch.setattr(labelled_sample, "_LABELLED_TOKENS", 20_000)
    monkeypatch.setattr(labelled_sample, "_PER_LEAF", (5, 1000))
    stages, checked = [], collection._Pool._checked
    monkeypatch.setattr(collection._Pool, "_checked", lambda *given: stages.append(given[2]) or checked(*given))
    return stages


def found_by(model):
    hierarchy = model._opened.model
    pipeline = hierarchy.pipeline
    return model.tokens(), pipeline.forms, pipeline.boilerplate, hierarchy.topics, hierarchy.record.calibration


def test_the_pool_changes_no_result(pooled, monkeypatch):
    model = hartm_spark.fit(ROWS, [2, 5], passes=2)
    assert len(pooled) == 7
    assert model._opened.model.pipeline.forms["black hole"] == "Black Hole"
    assert "confidential" not in model.tokens()
    monkeypatch.setattr(collection.ParsedCollection, "for_sample", lambda self, share: self)
    whole = hartm_spark.fit(ROWS, [2, 5], passes=2)
    assert len(pooled) == 7
    assert found_by(model) == found_by(whole)
    assert np.array_equal(model.levels[1].phi(), whole.levels[1].phi())


def test_spark_has_the_same_pool(pooled, spark, hartm, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", ROWS[::-1])
    hartm("train", source, "--out", tmp_path / "model", "--levels", "2,5", "--passes", 2, "--engine", "spark")
    assert len(pooled) == 7
    assert found_by(hartm_spark.load(tmp_path / "model")) == found_by(hartm_spark.fit(ROWS, [2, 5], passes=2))
