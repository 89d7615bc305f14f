"""What `device=cuda` refuses. tests/slow/test_gpu.py runs it."""

import sys
from types import SimpleNamespace

import pytest
from pyspark import TaskContext
from pyspark.resource import ResourceInformation

import hartm_spark
from hartm_spark.em.kernels import cards
from hartm_spark.engines.spark.workers import use_assigned_card
from tests.workflows.helpers import write_rows

TEXTS = ["green tea", "black hole"]


@pytest.mark.parametrize(("model", "levels"), [("lda", 2), ("pachinko", [2, 3]), ("lsi", 2)])
def test_the_classics_are_refused_by_name(model, levels):
    with pytest.raises(hartm_spark.InputError, match=f"device=cuda does not apply to model={model}"):
        hartm_spark.fit(TEXTS, levels, model=model, device="cuda")


def test_the_cure_is_spelled_as_it_is_typed(hartm, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", [{"text": text} for text in TEXTS])
    refused = hartm("train", source, "--set", "model=lda", "--set", "device=cuda", "--out", tmp_path / "model", code=2)
    assert refused.err.endswith("; use --set device=cpu\n")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "hartm_spark.em.kernels.cuda", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(hartm_spark.InputError, match="device=cuda needs the gpu extra"):
        hartm_spark.fit(TEXTS, 2, device="cuda")


@pytest.mark.parametrize(("given", "card"), [({}, "0"), ({"gpu": ResourceInformation("gpu", ["3"])}, "3")])
def test_a_task_takes_the_card_that_spark_assigned(given, card, monkeypatch):
    monkeypatch.setattr(cards, "_assigned", "0")
    monkeypatch.setattr(TaskContext, "get", lambda: SimpleNamespace(resources=lambda: given))
    use_assigned_card()
    assert cards.assigned() == card
