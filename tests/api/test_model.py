"""A whole job from Python."""

import json
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import hartm_spark
from hartm_spark import InputError
from tests.cli.helpers import write
from tests.workflows.helpers import assert_same_model, planted_rows, write_rows

ROWS = planted_rows()[:300]
TEXTS = [row["text"] for row in ROWS]


@pytest.fixture(scope="module")
def model():
    return hartm_spark.fit(ROWS, [3, 9], passes=2, keep_columns=["label"])


@pytest.mark.parametrize(
    "kind",
    [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, pa.RecordBatch.from_pylist, iter, "path", "paths"],
    ids=["pandas", "polars", "arrow", "arrow batch", "iterator", "path", "paths"],
)
def test_every_kind_of_table_gives_one_model(model, tmp_path, kind):
    if kind == "paths":
        documents = [write_rows(tmp_path / "a.jsonl", ROWS[:100]), write_rows(tmp_path / "b.jsonl", ROWS[100:])]
    else:
        documents = write_rows(tmp_path / "a.jsonl", ROWS) if kind == "path" else kind(ROWS)
    other = hartm_spark.fit(documents, [3, 9], passes=2)
    assert_same_model(other._hierarchy, model._hierarchy)
    assert other.label().equals(model.label())


@pytest.mark.parametrize("kind", [pd.Series, pl.Series, pa.array, np.array, lambda texts: pa.chunked_array([texts])])
def test_a_column_is_a_list_of_texts(model, kind):
    assert np.array_equal(model.transform(kind(TEXTS[:5]))[1], model.transform(TEXTS[:5])[1])


def test_label_names_each_documents_path_in_order(model, tmp_path):
    rows = [*ROWS[:20], {"id": "none", "text": ""}, {"id": "odd", "text": "unheard"}]
    found = model.label(rows)
    by_level = [f"{key}_{n}" for n in (1, 2) for key in ("topic", "name", "probability")]
    assert list(found) == ["id", "status", *by_level, "fit"]
    assert found["id"].tolist() == [row["id"] for row in rows]
    assert found["status"].tolist()[-3:] == ["ok", "empty", "no_known_words"]
    assert found.iloc[20:, 2:].isna().all(axis=None)
    for number, (level, theta) in enumerate(zip(model.levels, model.transform(rows[:20]), strict=True), 1):
        columns = [level.topic_ids.index(topic) for topic in found[f"topic_{number}"][:20]]
        assert found[f"name_{number}"][:20].tolist() == [level.names[column] for column in columns]
        assert np.allclose(found[f"probability_{number}"][:20], theta[np.arange(20), columns])
    assert model.label(write_rows(tmp_path / "in.jsonl", rows)).equals(found)
    assert np.array_equal(model.transform(tmp_path / "in.jsonl")[1], model.transform(rows)[1])


def test_the_documents_table_is_there_after_fit_and_after_save(model, tmp_path):
    table = model.table("documents")
    assert table[["id", "label"]].to_dict("records") == [{"id": row["id"], "label": row["label"]} for row in ROWS]
    model.save(tmp_path / "model")
    assert hartm_spark.load(tmp_path / "model").label().equals(model.label())


def test_python_answers_as_the_commands_do(hartm, model, tmp_path):
    model.save(folder := tmp_path / "model")
    source = write_rows(tmp_path / "in.jsonl", ROWS[:50])
    printed = json.loads(hartm("evaluate", folder, source, "--label-column", "label", "--json").out)
    assert model.evaluate(ROWS[:50], label_column="label") == printed
    printed = json.loads(hartm("similar", folder, "--document", "d3", "--top", 4, "--json").out)
    found = model.similar(document="d3", top=4)
    assert found[["id", "distance"]].to_dict("records") == [
        {key: one[key] for key in ("id", "distance")} for one in printed
    ]
    assert set(model.similar(TEXTS[3], top=3)["label"]) == {ROWS[3]["label"]}
    hartm_spark.load(folder).report(tmp_path / "ours.html")
    hartm("report", folder, "--out", tmp_path / "theirs.html")
    assert (tmp_path / "ours.html").read_bytes() == (tmp_path / "theirs.html").read_bytes()


def test_rename_gives_a_new_model_whose_names_last(model):
    renamed = model.rename({"l1t2": " Gun control "})
    assert renamed.levels[0].names[1] == "Gun control" != model.levels[0].names[1]
    assert set(renamed.label().query("topic_1 == 'L1T2'")["name_1"]) == {"Gun control"}
    assert renamed.update(planted_rows()[300:350], passes=1).levels[0].names[1] == "Gun control"
    with pytest.raises(InputError, match="no topic 'L1T9'"):
        model.rename({"L1T9": "x"})


def test_broken_rows_and_input_weights_are_obeyed(tmp_path):
    rows = [{"text": "oak elm", "w": 1}, {"text": "oak ash", "w": "heavy"}]
    with pytest.raises(InputError, match=r"record 2.*aside, bad_records='skip'"):
        hartm_spark.fit(rows, 1, weight_column="w")
    model = hartm_spark.fit(rows, 1, weight_column="w", bad_records="skip", input_weights=[4])
    assert model.table("documents")["document_weight"].tolist() == [4]
    model.save(tmp_path / "model")
    assert "heavy" in (tmp_path / "model/rejects.jsonl").read_text()
    with pytest.raises(InputError, match="2 weights, but there are 1 inputs"):
        hartm_spark.fit(rows, 1, input_weights=[1, 2])


@pytest.mark.parametrize(
    ("call", "said"),
    [
        (lambda model, _: hartm_spark.fit([{"body": "oak"}]), "^the documents: no column .* text_column='body'$"),
        (lambda model, _: hartm_spark.fit([{"full text": "oak"}]), "text_column='full text'$"),
        (lambda model, _: model.similar(["oak"]), "one string"),
        (lambda model, _: model.rename("L1T1"), "map topic ids"),
        (lambda model, _: hartm_spark.fit(["oak"], language="xx"), "language='xx'"),
        (
            lambda model, folder: hartm_spark.fit(write(folder / "a.csv", "text\nдуб".encode("cp1251"))),
            "encoding='cp1251'",
        ),
        (lambda model, folder: model.save(write(folder / "a/b", "").parent), "another path"),
        (lambda model, _: model.similar(), "either text or document"),
        (lambda model, _: model.similar("unheard"), "words in text"),
        (lambda model, _: model.update(TEXTS, fade=2), "fade must"),
        (lambda model, _: hartm_spark.fit("articles.csv"), "in a Path"),
    ],
)
def test_errors_name_arguments_not_flags(model, tmp_path, call, said):
    with pytest.raises(InputError, match=said) as caught:
        call(model, tmp_path)
    assert "--" not in str(caught.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    "call",
    [
        lambda model, folder: hartm_spark.load(folder),
        lambda model, folder: hartm_spark.fit(folder / "absent.csv"),
        lambda model, folder: hartm_spark.fit(write(folder / "empty/_SUCCESS", "").parent),
        lambda model, folder: hartm_spark.fit(write(folder / "a.jsonl", "{broken")),
        lambda model, folder: model.save(write(folder / "a/b", "").parent),
        lambda model, folder: model.report(folder),
        lambda model, folder: (
            model.save(folder / "m") or hartm_spark.load(folder / "m").report(folder / "m/model.json")
        ),
    ],
    ids=["load", "absent", "empty", "broken", "save", "report", "report into the model"],
)
def test_errors_show_paths_not_urls(model, tmp_path, call):
    with pytest.raises(InputError) as caught:
        call(model, tmp_path)
    assert str(tmp_path) in str(caught.value)
    assert "file:/" not in str(caught.value)


@pytest.mark.parametrize("watched", [True, False])
def test_only_a_terminal_gets_a_progress_bar(capsys, monkeypatch, watched):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: watched)
    hartm_spark.fit(TEXTS, 3, passes=2)
    assert ("2/2 passes" in capsys.readouterr().err) == watched


def test_titles_can_be_shown_without_being_counted():
    model = hartm_spark.fit([{"title": "Gazette", "text": "oak"}], 1, title_column="title", count_titles=False)
    assert (model.tokens(), model.table("documents")["title"].tolist()) == (["oak"], ["Gazette"])


def test_labels_line_up_with_a_filtered_or_shuffled_frame():
    frame = pd.DataFrame(ROWS).sample(120, random_state=0)
    model = hartm_spark.fit(frame, 3, passes=2)
    for one in (model, model.rename({"L1T1": "x"}), model.edit(hide=["L1T1"])):
        assert frame.assign(found=one.label()["id"]).eval("found == id").all()
    assert model.table("documents").index.equals(frame.index)
    assert model.label(frame["text"][5:9]).index.equals(frame.index[5:9])
    assert model.update(frame[20:], passes=1).label().index[:100].tolist() == frame.index[20:].tolist()
    by_id = model.label(frame.set_index("id", drop=False))
    assert by_id.index.tolist() == frame.merge(by_id, on="id")["id"].tolist()


def test_labels_say_when_they_cannot_line_up(caplog):
    frame = pd.DataFrame({"text": ["oak", "elm"], "w": ["heavy", 1]}, index=[7, 9])
    found = hartm_spark.fit(frame, 1, weight_column="w", bad_records="skip").label()
    assert found["id"].tolist() == ["document:2"]
    assert "match them by id" in caplog.text


def test_file_names_given_as_strings_are_refused(model, tmp_path):
    assert len(model.label(["oak.", "x." * 5000, "nul\0."])) == 3
    with pytest.raises(hartm_spark.InputError, match="in a Path"):
        model.label([str(write_rows(tmp_path / "a.jsonl", ROWS[:2]))])


def test_a_model_without_documents_advises_python():
    bare = hartm_spark.TopicHierarchy(2, passes=1).fit(TEXTS[:30]).model_
    for call in (lambda: bare.similar(TEXTS[0]), bare.compare):
        with pytest.raises(InputError, match="`fit` makes one"):
            call()


def test_tune_takes_the_flag_that_its_error_advises(hartm, tmp_path):
    source = write(tmp_path / "in.csv", pd.DataFrame({"abstract": TEXTS[:60]}).to_csv(index=False))
    tune = ("tune", source, "--levels", 2, "--trials", 1, "--set", "passes=2")
    assert "--text-column abstract" in hartm(*tune, code=2).err
    assert hartm(*tune, "--text-column", "abstract").out == hartm(*tune, "--set", "text_column=abstract").out != ""


def test_a_dense_matrix_is_counts_too():
    counts = np.array([[3, 1, 0, 0], [2, 2, 0, 0], [0, 0, 4, 1], [0, 0, 1, 3]])
    model = hartm_spark.fit(counts, 2, tokens=["oak", "elm", "cod", "eel"])
    assert model.table("vocabulary")["count"].tolist() == [5, 3, 5, 4]
    assert model.transform(counts)[0].argmax(1).tolist() in ([0, 0, 1, 1], [1, 1, 0, 0])


def test_the_cure_that_transform_names_can_be_followed(tmp_path):
    texts = ["дуб вяз", "чай кофе"] * 3
    rows = [{"body": text} for text in texts]
    (tmp_path / "in.csv").write_bytes("\n".join(["body", *texts]).encode("cp1251"))
    for kind in ("hartm", "lsi"):
        model = hartm_spark.fit(texts, 2, model=kind, min_df=1)
        with pytest.raises(hartm_spark.InputError, match="text_column='body'"):
            model.transform(rows)
        wanted = model.transform(texts)
        assert np.array_equal(model.transform(rows, text_column="body"), wanted)
        assert np.array_equal(model.transform(tmp_path / "in.csv", text_column="body", encoding="cp1251"), wanted)
