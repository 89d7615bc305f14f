"""The engine seam: every workflow gives the same files and the same answers in memory and on Spark."""

import json

import pyarrow.parquet as pq
import pytest

import hartm_spark
from hartm_spark import InputError
from hartm_spark.engines import choice
from hartm_spark.engines.choice import Cluster
from tests.cli.helpers import documents, manifest
from tests.workflows.helpers import planted_rows, summary, write_rows

ROWS = [row | {"day": f"2024-0{number % 9 + 1}-01"} for number, row in enumerate(planted_rows()[:400])]
FLAGS = ("--modality", "tags=0.1", "--date-column", "day", "--set", "keep_columns=label")
ENGINES = ("memory", "spark")


@pytest.fixture
def source(tmp_path):
    return write_rows(tmp_path / "in.jsonl", [*ROWS[:300], {"id": "empty", "text": ""}])


@pytest.fixture
def model(hartm, source, tmp_path):
    hartm("train", source, "--out", tmp_path / "model", "--levels", "3,9", "--passes", 2, *FLAGS)
    return tmp_path / "model"


@pytest.fixture
def written(hartm, spark, tmp_path):
    """Run a command that writes a folder on each engine, and give the two folders."""

    def run(*command):
        for engine in ENGINES:
            said = hartm(*command, "--out", tmp_path / engine, "--engine", engine).err
            assert ("Engine: memory" in said) == (engine == "memory")
        return [tmp_path / engine for engine in ENGINES]

    return run


def names_in(folder):
    return {file.name for file in folder.iterdir() if not file.name.endswith(".crc")}


def assert_same_folders(ours, sparks):
    assert manifest(ours)["checksums"] == manifest(sparks)["checksums"]
    assert documents(ours / "documents") == documents(sparks / "documents")
    assert pq.read_table(ours / "documents").schema.types == pq.read_table(sparks / "documents").schema.types
    assert names_in(ours) == names_in(sparks)
    assert summary(ours).keys() == summary(sparks).keys()
    assert summary(ours)["spark"].keys() == summary(sparks)["spark"].keys()
    assert summary(ours)["read"] == summary(sparks)["read"]


@pytest.mark.parametrize(
    ("kind", "levels"), [("hartm", "3,9"), ("plsa", "4"), ("lda", "4"), ("pachinko", "2,4"), ("lsi", "4")]
)
def test_train(written, source, kind, levels):
    assert_same_folders(*written("train", source, "--levels", levels, "--passes", 2, "--set", f"model={kind}", *FLAGS))


def test_update(written, model, tmp_path):
    source = write_rows(tmp_path / "new.jsonl", [*ROWS[280:], *ROWS[290:310], ROWS[1] | {"id": "d0"}])
    folders = written("update", model, source, "--passes", 1)
    assert_same_folders(*folders)
    assert len(documents(folders[1] / "documents")) == len(ROWS) + 1
    assert len(hartm_spark.load(folders[1]).table("documents")) == len(ROWS) + 1


def test_update_with_examples(hartm, written, tmp_path):
    rows = [row | {"kind": "" if number % 4 else str(number % 3)} for number, row in enumerate(ROWS[:200])]
    old, new = write_rows(tmp_path / "old.jsonl", rows[:150]), write_rows(tmp_path / "new.jsonl", rows[140:])
    hartm("train", old, "--out", tmp_path / "model", "--levels", 3, "--passes", 1, "--set", "seed_column=kind")
    folders = written("update", tmp_path / "model", new, "--passes", 1)
    assert_same_folders(*folders)
    found = hartm_spark.load(folders[1]).label(ROWS[:200:4])["name_1"]
    assert found.tolist() == [row["kind"] for row in rows[::4]]


@pytest.mark.parametrize("edits", [("--merge", "L2T1,L2T2"), ("INPUT", "--split", "L2T1=2")], ids=["merge", "split"])
def test_edit(hartm, spark, model, source, tmp_path, edits):
    for engine in ENGINES:
        words = (source if word == "INPUT" else word for word in edits)
        hartm("edit", model, *words, "--out", tmp_path / engine, "--engine", engine)
    assert_same_folders(*(tmp_path / engine for engine in ENGINES))


def test_a_folder_of_csv_files_has_the_lines_of_the_one_file(hartm, engine, model, tmp_path):
    hartm("export", model, "--out", tmp_path / "one.csv")
    export = ("export", model, "--out", f"{tmp_path}/parts/", "--engine", engine)
    hartm(*export)
    assert "--overwrite" in hartm(*export, code=2).err
    hartm(*export, "--overwrite")
    header, *lines = (tmp_path / "one.csv").read_bytes().splitlines()
    parts = [file.read_bytes().splitlines() for file in tmp_path.glob("parts/part-*.csv")]
    assert {part[0] for part in parts} == {header}
    assert sorted(line for part in parts for line in part[1:]) == sorted(lines)
    (tmp_path / "parts/part-00000.csv").write_text("mine")
    assert "has changed since hartm wrote it" in hartm(*export, "--overwrite", code=2).err


def test_add_level(written, model, source):
    assert_same_folders(*written("add-level", model, source, "--topics", 12, "--passes", 1))


def test_transform(written, model, source):
    ours, sparks = written("transform", model, source, "--predict", "tags")
    assert documents(ours) == documents(sparks)
    assert len(documents(ours)) == 301


def test_each_engine_reads_the_corpus_that_the_other_prepared(hartm, written, model, source, tmp_path):
    for corpus, engine in zip(written("prepare", source, *FLAGS), reversed(ENGINES), strict=True):
        hartm("transform", model, corpus, "--out", tmp_path / "table", "--overwrite", "--engine", engine)
        assert documents(tmp_path / "table") == documents(model / "documents")


def test_convert(written, source):
    ours, sparks = (
        sorted((one / "corpus.vw").read_text().splitlines()) for one in written("convert", source, "--to=vw")
    )
    assert ours == sparks
    assert len(ours) == 301


@pytest.mark.parametrize(
    "command",
    [
        ("evaluate", "MODEL", "INPUT", "--label-column", "label", "--json"),
        ("show", "MODEL", "--topic", "L2T1", "--json"),
        ("show", "MODEL", "--document", "d7", "--json"),
        ("similar", "MODEL", "--document", "d7", "--json"),
    ],
    ids=lambda command: "-".join(command[:3]),
)
def test_answers(hartm, spark, model, source, command):
    command = [{"MODEL": model, "INPUT": source}.get(word, word) for word in command]
    printed = (hartm(*command, "--engine", engine).out for engine in ENGINES)
    ours, sparks = (json.loads(text, parse_float=lambda number: f"{float(number):.6g}") for text in printed)
    assert ours == sparks


def test_tune(hartm, spark, source):
    command = ("tune", source, "--levels", 3, "--trials", 2, "--set", "passes=1")
    ours, sparks = (hartm(*command, "--engine", engine).out.replace(engine, "") for engine in ENGINES)
    assert ours == sparks


@pytest.mark.parametrize("kind", ["lda", "pachinko", "lsi"])
def test_tune_refuses_a_model_without_regularizers_before_it_reads(hartm, kind):
    assert f"model={kind} has none" in hartm("tune", "absent.jsonl", "--set", f"model={kind}", code=2).err


def test_auto_is_memory_for_small_local_work(hartm, model):
    assert summary(model)["engine"] == "memory"
    with pytest.raises(InputError, match="master is given"):
        choice.choose_engine("memory", Cluster("yarn"))


def test_auto_is_classic_spark_for_a_master_spark_submit_or_a_large_input(spark, monkeypatch):
    assert choice.choose_engine("auto", Cluster("local[2]"))[0].name == "spark"
    assert choice.choose_engine("auto", Cluster(), size=choice.machine_memory() // 2)[0].name == "spark"
    monkeypatch.setenv("PYSPARK_GATEWAY_PORT", "1")
    assert choice.choose_engine("auto", Cluster())[0].name == "spark"


def test_skipped_records_are_written_when_documents_are_cut_into_passages(written, tmp_path):
    source = write_rows(tmp_path / "in.jsonl", ROWS[:40])
    source.write_text(source.read_text() + "{broken\n")
    settings = ("--set", "passage_length=20", "--set", "bad_records=skip")
    for folder in written("train", source, "--levels", 2, "--passes", 1, *settings):
        (reject,) = map(json.loads, (folder / "rejects.jsonl").read_text().splitlines())
        assert (reject["number"], reject["record"]) == (41, "{broken")
