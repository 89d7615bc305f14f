"""What `device=cuda` refuses. tests/slow/test_gpu.py runs it."""

import sys

import pytest

import hartm_spark
from hartm_spark.engines.spark.failures import explain

TEXTS = ["green tea", "black hole"]


@pytest.mark.parametrize(("model", "levels"), [("lda", 2), ("pachinko", [2, 3]), ("lsi", 2)])
def test_the_classics_are_refused_by_name(model, levels):
    with pytest.raises(hartm_spark.InputError, match=f"device=cuda does not apply to model={model}"):
        hartm_spark.fit(TEXTS, levels, model=model, device="cuda")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "hartm_spark.em.kernels.cuda", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(hartm_spark.InputError, match="device=cuda needs the gpu extra"):
        hartm_spark.fit(TEXTS, 2, device="cuda")


def test_an_executors_refusal_reaches_the_user_as_one_line():
    failure = RuntimeError("Job aborted\nhartm_spark.errors.InputError: device=cuda: no card\n\tat org.apache.spark")
    assert explain(failure) == "device=cuda: no card"
