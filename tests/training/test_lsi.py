import json

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse as sp

import hartm_spark
from tests.cli.helpers import documents
from tests.planted import plant

PLANTED = plant((3, 3), documents=500)
TF = PLANTED.counts.toarray().astype(float)
RAW = {"model": "lsi", "local_weight": "frequency", "global_weight": "none", "repeat_limit": 0}


def test_singular_values_and_projections_match_scipy():
    model, (u, values, _) = hartm_spark.fit(PLANTED.counts, 40, **RAW), scipy.linalg.svd(TF)
    np.testing.assert_allclose(model.singular_values, values[:40], rtol=1e-3)
    np.testing.assert_allclose(np.abs(model.transform(PLANTED.counts)[:, :3]), np.abs(u[:, :3] * values[:3]), atol=0.01)


def test_a_matrix_of_low_rank_gives_fewer_components():
    model = hartm_spark.fit(sp.csr_array(TF[[0, 1, 1, 0]]), 10, **RAW)
    np.testing.assert_allclose(model.singular_values, 2**0.5 * scipy.linalg.svdvals(TF[:2]), rtol=1e-4)


def test_the_commands_that_apply_work_and_the_others_say_why_not(hartm, tmp_path):
    source, folder, rows = PLANTED.write(tmp_path / "in.jsonl"), tmp_path / "model", list(PLANTED.rows())
    printed = hartm("train", source, "--out", folder, "--levels", 9, "--set=model=lsi", "--set=partitions=3").out
    assert printed == hartm("show", folder).out
    model = hartm_spark.load(folder)
    assert np.array_equal(model.components(), hartm_spark.fit(rows, 9, model="lsi").components())

    (tmp_path / "new.csv").write_text(f"id,text\na,{rows[0]['text']}\nb,unheard\n")
    hartm("transform", folder, tmp_path / "new.csv", "--out", tmp_path / "table")
    known, unknown = documents(tmp_path / "table")
    assert (
        known["vector"]
        == model.transform([rows[0]["text"]])[0].tolist()
        == documents(folder / "documents")[0]["vector"]
    )
    assert (unknown["status"], unknown["vector"]) == ("no_known_words", [])

    for query in (("--document", "d0"), ("--text", rows[0]["text"])):
        near = json.loads(hartm("similar", folder, *query, "--json").out)
        assert [PLANTED.labels[int(one["id"][1:])] for one in near] == [PLANTED.labels[0]] * 10
    word = PLANTED.tokens[50 + PLANTED.leaves[50:75, 0].argmax()]
    assert {one["word"] for one in json.loads(hartm("similar", folder, "--word", word, "--json").out)} < set(
        PLANTED.tokens[50:75]
    )

    for command in (("report",), ("export", "--format=svg"), ("evaluate", source), ("rename", "L1T1", "x")):
        assert "is an LSI model" in hartm(command[0], folder, *command[1:], code=2).err
    assert "--topic needs a topic model" in hartm("show", folder, "--topic", "L1T1", code=2).err


SMALL = np.array([[4, 1, 0, 2], [1, 0, 0, 3], [0, 5, 2, 1], [2, 0, 0, 1], [0, 0, 1, 1]], float)
P = SMALL / SMALL.sum(0)
LOCAL = {
    "frequency": SMALL,
    "binary": SMALL > 0,
    "sqrt": np.sqrt(SMALL),
    "log": np.log(SMALL + 1),
    "max": (SMALL > 0) * (SMALL / (2 * SMALL.max(1, keepdims=True)) + 0.5),
}
GLOBAL = {
    "none": 1,
    "l2": (SMALL**2).sum(0) ** -0.5,
    "gfidf": SMALL.sum(0) / (SMALL > 0).sum(0),
    "idf": np.log2(5 / (1 + (SMALL > 0).sum(0))),
    "entropy": 1 + (P * np.log(P + (P == 0))).sum(0) / np.log(5),
}


@pytest.mark.parametrize("local", LOCAL)
@pytest.mark.parametrize("overall", GLOBAL)
def test_term_weights_follow_their_formulas(local, overall, tmp_path):
    weights, wanted = {"local_weight": local, "global_weight": overall}, LOCAL[local] * GLOBAL[overall]
    hartm_spark.fit(sp.csr_array(SMALL), 4, model="lsi", **weights).save(tmp_path / "model")
    model = hartm_spark.load(tmp_path / "model")
    np.testing.assert_allclose(model.transform(sp.csr_array(SMALL)) @ model.components().T, wanted, atol=1e-4)
    n_w = np.maximum(wanted, 0).sum(0)  # idf is negative for the last word, which then counts as zero.
    phi = hartm_spark.fit(sp.csr_array(SMALL), 1, model="plsa", **weights).levels[0].phi()
    np.testing.assert_allclose(phi[:, 0], n_w / n_w.sum(), atol=1e-4)
