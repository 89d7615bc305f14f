"""Which topics a row gets from `export --join`."""

import json
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import hartm_spark
from tests.tiny_encoder import write_encoder
from tests.workflows.helpers import write_rows

SUBJECTS = ["tea leaves kettle pot brew", "bus route driver stop fare", "piano violin concert chord tune"]
LABELS = ["status", "topic_1", "topic_2"]


def documents(count=60, seed=0):
    """`n` tells the rows apart, and the model does not read it."""
    random = np.random.default_rng(seed)
    texts = (
        " ".join(random.choice(SUBJECTS[n % 3].split(), 12)) + f" {SUBJECTS[(n + 1) % 3][:3]}" for n in range(count)
    )
    return [{"n": 100 * seed + n, "text": text, "tag": f"tag{n % 3}"} for n, text in enumerate(texts)]


@pytest.fixture
def trained(hartm, tmp_path):
    def train(rows, *arguments):
        source = write_rows(tmp_path / "first.jsonl", rows)
        hartm("train", source, "--out", tmp_path / "model", "--levels", "2,3", "--set", "keep_columns=n", *arguments)
        return tmp_path / "model"

    return train


@pytest.fixture
def joined(hartm, tmp_path):
    def join(model, rows, *arguments, name="moved.jsonl"):
        source = write_rows(tmp_path / name, rows)
        said = hartm("export", model, "--join", source, "--out", tmp_path / "out.jsonl", *arguments).err
        return [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()], said

    return join


def check_each_has_its_own(found, model, rows):
    """As the model labels each row by itself."""
    own = hartm_spark.load(model).label(rows).replace({np.nan: None}).to_dict("records")
    assert [[row[name] for name in LABELS] for row in found] == [[row[name] for name in LABELS] for row in own]
    assert [row["probability_2"] or 0 for row in found] == pytest.approx([row["probability_2"] or 0 for row in own])


@pytest.mark.parametrize(
    ("ids", "arguments"),
    [
        (None, []),
        (1000, ["--modality", "tag"]),
        (7, []),
        (None, ["--set", "keep_text=false"]),
        (None, ["--set", "passage_length=20"]),
    ],
    ids=["no ids", "ids", "repeated ids", "private", "passages"],
)
def test_rows_keep_their_topics_in_a_file_that_was_renamed_sorted_and_added_to(trained, joined, ids, arguments):
    old = [*documents(), {"n": 90, "text": ""}, {"n": 91, "text": "zebra"}, {"n": 92, "text": SUBJECTS[0] * 20}]
    new = documents(6, seed=1)
    rows = [row | ({"id": str(at % ids)} if ids else {}) for at, row in enumerate([*old, *new])]
    model = trained(rows[: len(old)], *arguments)
    rows = [rows[at] for at in np.random.default_rng(0).permutation(len(rows))]
    found, said = joined(model, rows)
    assert [{name: row[name] for name in given} for row, given in zip(found, rows, strict=True)] == rows
    check_each_has_its_own(found, model, rows)
    assert "Of 69 rows, 63 have their topics from the documents table" in said
    assert "labelled now: 6" in said
    if not ids and "keep_text=false" not in arguments:  # Without snippets, the order of the words is not known.
        stored = {int(row["n"]): row["id"] for row in pq.read_table(model / "documents").to_pylist()}
        assert [row["id"] for row in found] == [stored.get(row["n"]) for row in rows]


@pytest.mark.parametrize("private", [False, True])
def test_equal_texts_with_other_tags_do_not_change_places(trained, joined, private):
    twins = [{"n": 70 + n, "text": "tea bus piano", "tag": f"tag{n}"} for n in range(3)]
    model = trained([*twins[:2], *documents()], "--modality", "tag=2", "--set", f"keep_text={not private}")
    rows = [twins[1], twins[0], twins[2], *documents()]
    found, _ = joined(model, rows, name="first.jsonl")
    assert len({row["topic_2"] for row in found[:3]}) == 3
    check_each_has_its_own(found, model, rows)


def test_a_row_that_is_labelled_now_is_read_by_the_models_encoder(trained, joined, tmp_path):
    vectors = {word: np.eye(3)[at] for at, words in enumerate(SUBJECTS) for word in words.split()}
    encoder = write_encoder(tmp_path / "encoder", vectors)
    model = trained(documents(), "--set", f"embedding_model={encoder}")
    rows = [*documents(6, seed=1), *documents()]
    found, said = joined(model, rows)
    check_each_has_its_own(found, model, rows)
    assert "labelled now: 6" in said


def test_an_id_whose_text_has_changed_is_labelled_again(trained, joined):
    rows = [row | {"id": str(row["n"])} for row in documents()]
    model = trained(rows)
    rows = [row | {"text": other["text"]} for row, other in pairwise(rows)]
    check_each_has_its_own(joined(model, rows)[0], model, rows)


def test_copies_name_their_original_and_old_rows_keep_their_version(hartm, trained, joined, tmp_path):
    first = [*documents(), documents()[0] | {"n": 99}]
    later = [row | {"text": row["text"] + " pot"} for row in documents(30, seed=2)]
    source = write_rows(tmp_path / "later.jsonl", later)
    hartm("update", trained(first), source, "--out", tmp_path / "updated", "--set", "keep_columns=n")
    found, _ = joined(tmp_path / "updated", [*later, *first])
    stored = {int(row["n"]): row for row in pq.read_table(tmp_path / "updated/documents").to_pylist()}
    for name in ("id", "labelled_by", "copy_of"):
        assert [row[name] for row in found] == [stored[row["n"]][name] for row in found]
    assert len({row["labelled_by"] for row in found}) == 2
    assert sum(row["copy_of"] is not None for row in found) >= 1


def test_dates_in_either_order_are_known_again(trained, joined):
    rows = [row | {"day": f"3/{n % 28 + 1}/2024"} for n, row in enumerate(documents())]
    assert "60 have their topics" in joined(trained(rows, "--date-column", "day"), rows[::-1])[1]


def test_a_table_from_transform_serves_too(hartm, folder, joined, tmp_path, engine):
    rows = [{"body": "bus route"}, {"body": "coffee beans"}]
    reading = ("--text-column", "body", "--engine", engine)
    hartm("transform", folder, write_rows(tmp_path / "new.jsonl", rows), "--out", tmp_path / "table", *reading)
    found, said = joined(folder, rows, "--table", tmp_path / "table", *reading)
    assert [(row["id"], row["name_2"]) for row in found] == [("new.jsonl:1", "buses"), ("new.jsonl:2", "coffee")]
    assert "2 have their topics from the documents table" in said


@pytest.mark.parametrize("release", ["format-1", "format-3"])
def test_a_model_without_keys_labels_every_row(joined, release):
    kept = Path(__file__).parents[1] / "storage" / release
    rows = json.loads((kept / "answers.json").read_text())["documents"]
    check_each_has_its_own(joined(kept / "model", rows)[0], kept / "model", rows)


def test_a_branch_keeps_its_rows_and_a_depth_its_levels(folder, joined):
    shutil.rmtree(folder / "documents")
    rows = [{"text": "bus route"}, {"text": "coffee"}, {"text": ""}, {"text": "train rail"}]
    found, _ = joined(folder, rows, "--branch", "l1t2", "--depth", 1)
    assert [(row["text"], row["name_1"]) for row in found] == [("bus route", "transport"), ("train rail", "transport")]
    assert "topic_2" not in found[0]


def test_neither_the_input_nor_another_file_of_the_users_is_replaced(hartm, folder, tmp_path):
    (tmp_path / "in").mkdir()
    source = write_rows(tmp_path / "in/rows.jsonl", [{"text": "tea"}])
    other = write_rows(tmp_path / "mine.jsonl", [{"text": "bus"}])
    (tmp_path / "link.jsonl").symlink_to(source)
    ours = tmp_path / "ours.jsonl"
    for _ in range(2):
        hartm("export", folder, "--join", source, "--out", ours)
    before = [file.read_bytes() for file in (source, other, ours)]
    for given, out in [
        (source, source),
        (source, tmp_path / "link.jsonl"),
        (ours, ours),
        (source.parent, source.with_name("new.csv")),
    ]:
        assert "is the input" in hartm("export", folder, "--join", given, "--out", out, code=2).err
    assert "is not replaced" in hartm("export", folder, "--join", source, "--out", other, code=2).err
    assert [file.read_bytes() for file in (source, other, ours)] == before


def test_what_cannot_be_joined_is_named_and_nothing_is_written(hartm, folder, tmp_path, monkeypatch):
    def refusal(source, out="out.csv"):
        said = hartm("export", folder, "--join", source, "--out", tmp_path / out, code=2).err
        assert not (tmp_path / out).exists()
        return said

    (tmp_path / "bags.vw").write_text("a |text tea:2\n")
    assert "not rows and columns" in refusal(tmp_path / "bags.vw")
    assert "--text-column body" in refusal(write_rows(tmp_path / "a.jsonl", [{"body": "tea leaves"}]))
    long = write_rows(tmp_path / "b.jsonl", [{"text": "tea"}, {"text": "tea " * 9000}])
    assert "line 2: its cell in 'text' is longer" in refusal(long, "out.xlsx")
    hartm("prepare", long, "--out", tmp_path / "corpus")
    assert "a prepared corpus has no rows" in refusal(tmp_path / "corpus")
    monkeypatch.setattr("hartm_spark.workflows.join.machine_memory", lambda: 8000)
    assert "the table has 23 documents" in refusal(long)
