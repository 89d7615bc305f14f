"""The plan is the one place where a level's form is decided, and the user is told why."""

import json
import logging
from typing import get_args

import numpy as np
import pytest

import hartm_spark
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.settings.training import Kind
from hartm_spark.training import newcomers, planning, regularizers
from hartm_spark.training.growth import Grown
from tests.planted import plant, spelled
from tests.workflows.helpers import summary, write_rows

ROWS = list(plant(documents=300).rows())
LATER_ROWS = list(plant(documents=100, seed=1).rows())
SEEDS = {"Mine": {"words": [spelled(30), spelled(31)]}}


@pytest.fixture(autouse=True)
def sparse_from_four_topics(monkeypatch):
    monkeypatch.setattr(planning, "SPARSE_FROM", 4)


@pytest.fixture
def checked(monkeypatch):
    """The estimates that the memory check was given."""
    found = []
    monkeypatch.setattr(MemoryEstimate, "check", lambda need, *_: found.append(need))
    return found


def assert_forms(model, need, sparse):
    assert [cells is not None for cells in need.cells] == sparse
    assert [level.inference.sparse for level in model._hierarchy.levels] == sparse


def rule(kind, **more):
    return {"regularizers": [{"kind": kind, "share": 0.01} | more]}


# The settings, whether each of two levels is then sparse, and the reason that the log gives for the dense ones.
EITHER_WAY = [
    ({}, [True, True], "it has 4 topics or more"),
    ({"theta_sparsing": 0.01, "phi_sparsing": 0.01}, [True, True], "it has 4 topics or more"),
    (rule("topic_selection"), [True, True], "it has 4 topics or more"),
    ({"document_tolerance": 0}, [False, False], "document_tolerance=0"),
    ({"interlevel": "theta"}, [False, False], "interlevel=theta"),
    ({"theta_smoothing": 0.1}, [False, False], "theta_smoothing has no sparse form"),
    (rule("coherence"), [False, False], "coherence has no sparse form"),
    (rule("biterms"), [False, False], "biterms has no sparse form"),
    (rule("labels"), [False, False], "labels has no sparse form"),
    (rule("specified_sparsity", keep=50), [False, False], "specified_sparsity has no sparse form"),
    (rule("phi_smoothing", words=[spelled(1)]), [False, False], "for chosen topics, words or modalities"),
    (rule("phi_smoothing", topics=[1]), [False, False], "for chosen topics, words or modalities"),
    (rule("decorrelation", modalities=["text"]), [False, False], "for chosen topics, words or modalities"),
]
FROM_THE_START = [
    ({"levels": [3, 9]}, [False, True], "it has fewer than 4 topics"),
    ({"init": "random"}, [False, False], "init=random"),
    ({"background_topics": 1}, [False, False], "background_topics=1"),
    ({"min_children": 2}, [True, False], "min_children=2"),
    ({"seeds": SEEDS}, [False, False], "it has seeds"),
    ({"levels": [{"topics": 4, "seeds": SEEDS}, 9]}, [False, True], "it has seeds"),
    ({"levels": [4, {"topics": 9, "seeds": SEEDS}]}, [True, False], "it has seeds"),
    ({"levels": [9, 12], "seed_column": "label"}, [False, True], "it has seeds"),
    ({"model": "plsa", "levels": [9]}, [True], "it has 4 topics or more"),
    ({"model": "lda", "levels": [9]}, [False], "model=lda"),
    ({"model": "pachinko"}, [False, False], "model=pachinko"),
]


@pytest.mark.parametrize(("settings", "sparse", "reason"), EITHER_WAY + FROM_THE_START)
def test_the_memory_check_and_the_trainer_agree(checked, caplog, monkeypatch, settings, sparse, reason):
    monkeypatch.setattr(logging.getLogger("hartm_spark"), "propagate", True)
    with caplog.at_level(logging.INFO, "hartm_spark"):
        model = hartm_spark.fit(ROWS, **{"levels": [4, 9], "passes": 1} | settings)
    (need,) = checked
    assert_forms(model, need, sparse)
    assert any(reason in line for line in caplog.messages if line.startswith(("  dense, since", "  sparse, since")))


@pytest.mark.parametrize(("settings", "sparse", "_"), EITHER_WAY)
def test_they_agree_in_an_update_that_brings_the_setting(checked, settings, sparse, _):
    model = hartm_spark.fit(ROWS, [4, 9], passes=1).update(LATER_ROWS, **settings)
    assert_forms(model, checked[-1], sparse)


@pytest.mark.parametrize(("settings", "sparse", "_"), FROM_THE_START[:-2])
def test_they_agree_in_an_update_of_a_model_that_had_the_setting(checked, settings, sparse, _):
    model = hartm_spark.fit(ROWS, **{"levels": [4, 9], "passes": 1} | settings).update(LATER_ROWS)
    assert_forms(model, checked[-1], sparse)


def test_they_agree_when_new_topics_carry_a_level_over_the_limit(checked, monkeypatch):
    model = hartm_spark.fit(ROWS, [9], passes=1)
    monkeypatch.setattr(planning, "SPARSE_FROM", 10)
    updated = model.update(
        [" ".join(map(spelled, row)) for row in np.random.default_rng(0).integers(9000, 9040, (300, 30))]
    )
    assert len(updated.levels[0].topic_ids) >= 10
    assert_forms(updated, checked[-1], [False])


def test_a_level_on_a_graphics_card_is_planned_dense(checked, monkeypatch):
    monkeypatch.setattr("hartm_spark.em.kernels.cards.check_available", lambda: None)
    monkeypatch.setitem(planning.KERNEL_OF_DEVICE, "cuda", "dense")
    assert_forms(hartm_spark.fit(ROWS, [4, 9], passes=1, device="cuda"), checked[-1], [False, False])


@pytest.mark.parametrize(
    ("hidden", "form", "reason"),
    [([], "sparse", "it has 4 topics or more"), (["L1T1"], "dense", "a topic above is hidden")],
)
def test_a_new_level_has_its_plan_in_the_summary(hartm, checked, tmp_path, hidden, form, reason):
    model = hartm_spark.fit(ROWS, [3], passes=1)
    (model.edit(hide=hidden) if hidden else model).save(tmp_path / "old")
    data = write_rows(tmp_path / "in.jsonl", ROWS)
    hartm("add-level", tmp_path / "old", data, "--topics", 9, "--passes", 1, "--out", tmp_path / "new")
    plan = summary(tmp_path / "new")["plan"]
    (level,) = plan["levels"]
    assert (level["level"], level["topics"], level["passes"]) == (2, 9 + len(hidden), 1)
    assert (level["form"], level["reasons"]["form"]) == (form, reason)
    assert plan["driver_bytes"] == round(checked[-1].driver)
    assert_forms(hartm_spark.load(tmp_path / "new"), checked[-1], [False, form == "sparse"])
    assert json.loads((tmp_path / "new/model.json").read_text())["levels"][1].get("sparse", False) == (form == "sparse")


@pytest.mark.parametrize(
    ("settings", "algorithm", "reason"),
    [
        ([], "offline", "there are fewer than 300,000 documents"),
        (["--set", "algorithm=online"], "online", "algorithm=online"),
    ],
)
def test_the_summary_says_how_each_level_was_trained(hartm, tmp_path, settings, algorithm, reason):
    hartm("train", write_rows(tmp_path / "in.jsonl", ROWS), "--levels", "3,9", "--out", tmp_path / "model", *settings)
    levels = summary(tmp_path / "model")["plan"]["levels"]
    assert [(level["form"], level["kernel"]) for level in levels] == [("dense", "dense"), ("sparse", "sparse")]
    assert [(level["algorithm"], level["reasons"]["algorithm"]) for level in levels] == [(algorithm, reason)] * 2
    assert levels[0]["regularizers"] == ["phi_smoothing", "decorrelation"]
    assert levels[1]["regularizers"] == ["phi_smoothing", "decorrelation", "hierarchy_sparsing"]
    assert (levels[1]["interlevel"], levels[1]["shape"]["single_parent"]) == ("phi", False)


def test_every_kind_of_regularizer_has_its_arithmetic():
    of_theta = {"theta_smoothing", "theta_sparsing", "topic_selection"}
    assert set(get_args(Kind)) == {*regularizers.FORMULAS, *regularizers._WITHOUT_FORMULA, *of_theta}


def test_an_update_holds_no_copy_of_phi_while_it_looks_for_new_subjects(monkeypatch):
    model = hartm_spark.fit(ROWS, [3], passes=1)
    copied = []
    copies_at_the_search = []
    carry = Grown.carried_matrix
    search = newcomers.new_subjects
    monkeypatch.setattr(Grown, "carried_matrix", lambda grown, matrix: copied.append(matrix) or carry(grown, matrix))
    monkeypatch.setattr(newcomers, "new_subjects", lambda *given: copies_at_the_search.extend(copied) or search(*given))
    model.update(LATER_ROWS)
    assert list(map(id, copies_at_the_search)) == [id(model._hierarchy.levels[0].n_wt)]
