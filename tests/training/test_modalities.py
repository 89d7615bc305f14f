"""Prediction across modalities, several languages, and the weights of documents."""

import json

import numpy as np
import pytest

import hartm_spark
from hartm_spark import InputError
from tests.cli.helpers import ONE_TOPIC, documents, write
from tests.planted import plant
from tests.workflows.helpers import write_rows

PLANTED = plant((3, 3), documents=400)
ROWS = [row | {"text_de": f"Und die {row['text'].replace('zq', 'Ü')}."} for row in PLANTED.rows()]


def test_tags_are_predicted_from_the_text_and_never_from_themselves(hartm, tmp_path):
    model = hartm_spark.fit(ROWS[:300], [3, 9], modalities={"tags": {}})
    misled = [row | {"tags": ["top 0"]} for row in ROWS[300:]]
    p = model.predict(misled, "tags")
    assert np.array_equal(p, model.predict([row["text"] for row in misled], "tags"))
    assert [[model.tokens("tags")[best]] for best in p.argmax(1)] == [row["tags"] for row in ROWS[300:]]

    model.save(tmp_path / "model")
    source = write_rows(tmp_path / "new.jsonl", [misled[0], {"id": "x", "text": "unheard", "tags": ["top 1"]}])
    hartm("transform", tmp_path / "model", source, "--predict", "tags", "--out", tmp_path / "table")
    known, unknown = documents(tmp_path / "table")
    assert [one["probability"] for one in known["predicted"]] == pytest.approx(sorted(p[0], reverse=True))
    assert ([known["predicted"][0]["token"]], unknown["predicted"]) == (ROWS[300]["tags"], [])
    refusal = hartm("transform", tmp_path / "model", source, "--predict", "tag", "--out", tmp_path / "other", code=2)
    assert "no modality 'tag'" in refusal.err


def test_a_german_query_finds_english_documents(hartm, tmp_path):
    folder, table = tmp_path / "model", tmp_path / "english"
    source = write_rows(tmp_path / "both.jsonl", ROWS[:300])
    hartm("train", source, "--out", folder, "--levels", 9, "--set=modalities.text_de.language=de")
    assert all(token.startswith("ü") for token in hartm_spark.load(folder).tokens("text_de"))
    english = write_rows(tmp_path / "en.jsonl", [{"id": row["id"], "text": row["text"]} for row in ROWS[301:]])
    hartm("transform", folder, english, "--out", table)
    query = ("--text", ROWS[300]["text_de"], "--modality", "text_de", "--table", table, "--top", 3, "--json")
    assert [PLANTED.labels[int(one["id"][1:])] for one in json.loads(hartm("similar", folder, *query).out)] == [
        PLANTED.labels[300]
    ] * 3
    hartm(
        "transform",
        folder,
        write(tmp_path / "de.csv", f"id,text_de\na,{ROWS[0]['text_de']}\n"),
        "--out",
        tmp_path / "de",
    )
    assert documents(tmp_path / "de")[0]["path"] == documents(folder / "documents")[0]["path"]


@pytest.mark.parametrize("kind", ["plsa", "lda", "lsi"])
def test_a_weight_of_three_is_three_copies(kind):
    rows = [row | {"text": row["text"].split()} for row in ROWS]  # Copies of running text would weigh less.
    settings = {"model": kind, "init": "random", "passes": 4, "holdout": 0, "phrases": False, "min_df": 1, "max_df": 1}
    settings |= {"global_weight": "none"}
    weighted = hartm_spark.fit(
        [row | {"w": 3 if number < 50 else ""} for number, row in enumerate(rows)], 3, weight_column="w", **settings
    )
    copied = hartm_spark.fit(rows + rows[:50] * 2, 3, **settings)
    if kind == "lsi":
        np.testing.assert_allclose(weighted.singular_values, copied.singular_values, rtol=1e-4)
        return
    totals = [dict(zip(one.tokens(), one._hierarchy.levels[0].n_wt.sum(1), strict=True)) for one in (weighted, copied)]
    assert totals[0] == pytest.approx(totals[1], rel=1e-4)


def test_inputs_and_columns_weigh_together(hartm, tmp_path):
    inputs = write(tmp_path / "a.csv", "text,w\noak,2\nelm,0\n"), write(tmp_path / "b.vw", "d |text ash\n")
    flags = ("--set=model=plsa", "--set=weight_column=w", *ONE_TOPIC, "--out", tmp_path / "model")
    hartm("train", *inputs, "--set=input_weights=1.5,1", *flags)
    model = hartm_spark.load(tmp_path / "model")
    assert dict(zip(model.tokens(), model.levels[0].phi()[:, 0], strict=True)) == {"oak": 0.75, "ash": 0.25, "elm": 0}
    assert (
        "1 weights, but there are 2 inputs"
        in hartm("train", *inputs, "--set=input_weights=2", *flags, "--overwrite", code=2).err
    )


@pytest.mark.parametrize(("weight", "message"), [(-1, "the weight '-1' is not a number"), (0, "a weight above 0")])
def test_impossible_weights_are_refused(weight, message):
    with pytest.raises(InputError, match=message):
        hartm_spark.fit([{"text": "oak elm", "w": weight}], 1, weight_column="w")


def test_an_update_keeps_the_term_weights_of_old_words(hartm, tmp_path):
    hartm_spark.fit(ROWS[:300], 3, global_weight="idf").save(tmp_path / "old")
    new = [row | {"text": row["text"] + " novel" * (number < 24)} for number, row in enumerate(ROWS[300:])]
    hartm("update", tmp_path / "old", write_rows(tmp_path / "new.jsonl", new), "--out", tmp_path / "new")
    before, after = (hartm_spark.load(tmp_path / name)._hierarchy.pipeline for name in ("old", "new"))
    assert np.array_equal(after.global_weights[: len(before)], before.global_weights)
    assert after.global_weights[after.rows["text"]["novel"]] == 2
