"""With keep_text=false, no file gives away a document's text, title or tags."""

import json
import random
import shutil
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import hartm_spark
from hartm_spark.paths import on_local_disk
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch
from tests.cli.helpers import documents, vocabulary
from tests.serve.helpers import open_site
from tests.workflows.helpers import planted_rows, write_rows

SECRET = "quokkafluff"
NOTICE = "Reproduction of this record without written consent is strictly forbidden"
COLUMNS = ("--title-column", "title", "--modality", "tags", "--set", "bad_records=skip")
PRIVATE = ("--set", "keep_text=false")
QUICK = ("--passes", 2)


def named_after_the_secret(model):
    """As if hartm had put the word in the last topic's name, which it does for a topic of few documents."""
    opened = model._opened
    last = opened.model.subjects[-1]

    def renamed(level):
        return replace(level, topics=[replace(one, name=SECRET) if one is last else one for one in level.topics])

    return hartm_spark.Model(replace(opened, model=opened.model.with_levels(renamed)))


def collection(path, first=0):
    """One document, which is there twice, has the word everywhere that it can stand. So has a broken record."""
    rows = [row | {"title": "Plain", "text": f"{row['text']}. {NOTICE}"} for row in planted_rows()[first : first + 90]]
    text = f"{f'{SECRET} 4929175523 Lane, ' * 12}{rows[0]['text']} {SECRET}"
    rows += [{"id": name, "title": f"{SECRET} title", "text": text, "tags": [f"{SECRET} tag", name]} for name in "st"]
    write_rows(path, rows)
    path.write_text(path.read_text() + f'{{"id": "u", "text": "{SECRET} is cut off\n')
    return path


def readable(file):
    """All that can be read from a file, unpacked."""
    if file.suffix == ".parquet":
        return str(pq.read_table(file).to_pylist())
    if file.suffix == ".xlsx":
        return str([zipfile.ZipFile(file).read(name) for name in zipfile.ZipFile(file).namelist()])
    if file.name == "_corpus.json":
        batches = map(TokenBatch.from_bytes, Prepared.at(on_local_disk(file.parent), 1).batches())
        parts = [
            [one.columns.to_pylist(), [field.tokens.to_pylist() for field in one.fields.values()]] for one in batches
        ]
        return file.read_text() + str(parts)
    return file.read_bytes().decode(errors="replace")


def leaks(folder):
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert files
    secrets = (SECRET, "4929175523", "without written consent")
    return [str(file) for file in files if any(secret in readable(file).lower() for secret in secrets)]


@pytest.fixture
def work(tmp_path, monkeypatch):
    """A folder for all that is written, the user's cache included."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "work/cache"))
    return tmp_path / "work"


@pytest.fixture
def source(tmp_path):
    return collection(tmp_path / "first.jsonl")


@pytest.mark.parametrize(("seed", "more"), [(0, ()), (1, ("--set", "passage_length=20")), (2, ("--min-df", 1))])
def test_no_sequence_of_commands_writes_a_word_of_one_document(hartm, source, work, tmp_path, seed, more):
    later = collection(tmp_path / "later.jsonl", 90)
    hartm("prepare", source, "--out", work / "corpus", *COLUMNS, *PRIVATE)
    hartm("prepare", later, "--out", tmp_path / "open-corpus", *COLUMNS)
    hartm("train", work / "corpus", "--out", work / "0", "--levels", "2,5", *QUICK, *more)
    skip = ("--set", "bad_records=skip")
    steps = [
        ("update", later, *skip, *QUICK),
        ("update", tmp_path / "open-corpus", *QUICK),
        ("edit", "--merge", "L2T1,L2T2"),
        ("edit", source, "--split", "L2T5=2", *skip),
    ]
    random.Random(seed).shuffle(steps)
    for number, (command, *arguments) in enumerate([*steps, ("add-level", source, "--topics", 12, *skip, *QUICK)]):
        hartm(command, work / str(number), *arguments, "--out", work / str(number + 1))
    model = work / "5"
    hartm("transform", model, later, "--out", work / "table", *skip, "--set", "keep_columns=text,label")
    hartm("transform", model, tmp_path / "open-corpus", "--out", work / "table-2")
    for name in ("documents.csv", "all.xlsx", "topics.json"):
        hartm("export", model, "--table", work / "table", "--out", work / name)
    open_site(str(model), str(work / "table-2"), work / "index")
    assert leaks(work) == []
    assert {"label"} == {"label", "text"} & documents(work / "table")[0].keys()
    assert json.loads((work / "table/_rejects.jsonl").read_text())["place"] == "line 93"


def test_a_private_model_is_trained_from_an_open_corpus(hartm, source, work, tmp_path, engine):
    hartm("prepare", source, "--out", tmp_path / "corpus", *COLUMNS, "--set", "keep_text=full")
    assert leaks(tmp_path / "corpus")
    hartm("train", tmp_path / "corpus", "--out", work / "model", "--levels", 2, *QUICK, *PRIVATE, "--engine", engine)
    hartm("prepare", tmp_path / "corpus", "--out", work / "corpus", *PRIVATE, "--engine", engine)
    assert leaks(work) == []


@pytest.mark.parametrize("command", ["update", "edit", "edit with input", "edit alone"])
def test_an_open_model_can_be_made_private(hartm, work, tmp_path, command):
    rows = [*planted_rows()[:40], {"id": "s", "text": f"{SECRET}, " * 30 + "4929175523", "title": SECRET}]
    source = write_rows(tmp_path / "first.jsonl", rows)
    named_after_the_secret(hartm_spark.fit(source, 4, title_column="title", min_df=1)).save(tmp_path / "open")
    assert SECRET in " ".join(hartm_spark.load(tmp_path / "open").levels[0].names)
    arguments = {"update": [source], "edit": ["--merge", "L1T1,L1T2"], "edit with input": [source, "--hide", "L1T1"]}
    arguments["edit alone"] = []
    hartm(command.split()[0], tmp_path / "open", *arguments[command], "--out", work / "1", *PRIVATE)
    hartm("update", work / "1", write_rows(tmp_path / "later.jsonl", rows[20:]), "--out", work / "2")
    assert leaks(work) == []
    assert all(hartm_spark.load(work / "2").levels[0].names)


def test_a_private_model_refuses_to_keep_text_again(hartm, source, work):
    hartm("train", source, "--out", work / "model", "--levels", 2, *QUICK, *COLUMNS, *PRIVATE)
    for command in ("update", "transform"):
        arguments = (command, work / "model", source, "--out", work / "new", "--set", "keep_text=full")
        assert "made with keep_text=false" in hartm(*arguments, code=2).err


def test_an_export_does_not_move_into_a_private_model(hartm, source, work):
    train = ("train", source, "--out", work / "model", "--levels", 2, *QUICK, *COLUMNS, "--overwrite")
    hartm(*train)
    hartm("export", work / "model", "--out", work / "model/documents.csv")
    assert "holds documents.csv, which may have its texts" in hartm(*train, *PRIVATE, code=2).err


def test_a_form_of_a_word_that_one_document_has_is_not_stored(work):
    texts = ["кошка ловит мышь", "кошка спит", "кошками мышь", "мышь спит"]
    for keep_text in (True, False):
        hartm_spark.fit(texts, 1, language="ru", lemmatize=True, keep_text=keep_text).save(work / str(keep_text))
        assert ("кошками" in (work / str(keep_text) / "parameters/pipeline.json").read_text()) == keep_text


def test_a_private_corpus_gives_a_model_the_words_that_it_knows(hartm, tmp_path):
    """In a few documents most words are in one only, and so are hashed."""
    rows = planted_rows()
    hartm_spark.fit(rows[:300], [2, 4], passes=2).save(tmp_path / "model")
    few = write_rows(tmp_path / "few.jsonl", rows[300:303])
    hartm("prepare", few, "--out", tmp_path / "corpus", *PRIVATE)
    model = hartm_spark.load(tmp_path / "model")
    for hashed, plain in zip(model.transform(tmp_path / "corpus"), model.transform(few), strict=True):
        assert np.array_equal(hashed, plain)
    hartm("train", tmp_path / "corpus", few, "--out", tmp_path / "both", "--levels", 1)
    assert all(token.isalpha() for _, token in vocabulary(tmp_path / "both"))


def test_a_released_private_model_stops_showing_the_snippets_that_it_kept(hartm, work, tmp_path):
    old = shutil.copytree(Path(__file__).parents[1] / "storage/format-2/model", tmp_path / "old")
    manifest = json.loads((old / "model.json").read_text())
    manifest["reading"]["keep_text"] = False
    (old / "model.json").write_text(json.dumps(manifest))
    assert "snippet" in documents(old / "documents")[0]
    assert "snippet" not in hartm_spark.load(old).table("documents")
    hartm("edit", old, "--merge", "L2T1,L2T2", "--out", work / "new")
    assert "snippet" not in documents(work / "new/documents")[0]


def test_the_server_leaves_no_copy_of_the_texts(hartm, source, work, tmp_path):
    hartm("train", source, "--out", tmp_path / "model", "--levels", 2, *QUICK, *COLUMNS, "--set", "keep_text=full")
    site = open_site(str(tmp_path / "model"), None, None)
    assert [file for file in work.rglob("*") if file.is_file()] == []
    assert SECRET in site.explorer.document(None, "s")["snippet"]
