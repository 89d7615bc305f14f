"""The commands from end to end."""

import csv
import gzip
import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from pyspark_test import assert_pyspark_df_equal

import hartm_spark
from tests.cli.helpers import ONE_TOPIC, documents, manifest, vocabulary, write
from tests.planted import plant

PLANTED = plant(documents=600)
ROWS = list(PLANTED.rows())
SPARK = ("--engine", "spark")
FLAGS = ("--levels", "3,9", "--modality", "tags=0.1", "--passes", 2)


@pytest.fixture(scope="module")
def in_memory():
    return hartm_spark.fit(ROWS, [3, 9], modalities={"tags": 0.1}, passes=2)


@pytest.fixture
def saved(in_memory, tmp_path):
    in_memory.save(tmp_path / "saved")
    return tmp_path / "saved"


def assert_same_model(path, expected):
    found = hartm_spark.load(path)
    assert found.tokens() == expected.tokens()
    for level, other in zip(found.levels, expected.levels, strict=True):
        assert (level.topic_ids, level.names) == (other.topic_ids, other.names)
        assert np.array_equal(level.phi(), other.phi())
        assert np.array_equal(level.psi, other.psi)


def test_train_writes_a_whole_model_that_stands_alone(hartm, spark, tmp_path, in_memory):
    source, model = PLANTED.write(tmp_path / "in.jsonl"), tmp_path / "my model [1]"
    result = hartm("train", source, "--out", model, *FLAGS, *SPARK, "--set", "keep_columns=label")
    assert "L2T9" in result.out
    assert "Read 600 documents, 0 of them empty" in result.err
    assert "pass 2 of at most 2: perplexity" in result.err
    assert_same_model(model, in_memory)
    assert manifest(model)["format_version"] == 3
    assert all(record["seconds"] > 0 < record["perplexity"] for record in manifest(model)["levels"][1]["history"])

    edges = {(edge["parent"], edge["child"]) for edge in pq.read_table(model / "edges.parquet").to_pylist()}
    rows, theta = documents(model / "documents"), in_memory.transform(ROWS)[1]
    assert sorted((row["id"], row["label"]) for row in rows) == sorted((row["id"], row["label"]) for row in ROWS)
    for row in rows:
        assert (row["status"], tuple(row["path"]) in edges) == ("ok", True)
        best = next(topic for topic in row["topics"] if topic["level"] == 2)
        mixture = theta[int(row["id"][1:])]
        assert (best["topic"], best["probability"]) == (f"L2T{mixture.argmax() + 1}", pytest.approx(mixture.max()))

    moved = shutil.move(model, tmp_path / "moved")
    hartm("transform", moved, source, "--out", tmp_path / "labels", *SPARK)
    source.unlink()
    assert hartm("show", moved).out == result.out
    tables = [
        spark.read.parquet(str(path)).select("id", "status", "path")
        for path in (moved / "documents", tmp_path / "labels")
    ]
    assert_pyspark_df_equal(*tables, order_by=["id"])
    assert not spark.sparkContext._jsc.getPersistentRDDs()


@pytest.mark.parametrize(("format", "partitions"), [("jsonl.gz", 1), ("csv", 3), ("parquet", 17)])
def test_any_format_order_and_partitioning_give_the_same_model(hartm, engine, tmp_path, in_memory, format, partitions):
    shuffled = [ROWS[row] for row in np.random.default_rng(partitions).permutation(len(ROWS))]
    (tmp_path / "in").mkdir()
    for part in range(3):
        path, rows = tmp_path / f"in/part {part}.{format}", shuffled[part::3]
        if format == "parquet":
            pq.write_table(pa.Table.from_pylist(rows), path)
        elif format == "csv":
            with path.open("w", newline="") as file:
                csv.writer(file).writerows([rows[0], *((row | {"tags": row["tags"][0]}).values() for row in rows)])
        else:
            path.write_bytes(gzip.compress("\n".join(map(json.dumps, rows)).encode()))
    hartm(
        "train",
        tmp_path / "in",
        "--out",
        tmp_path / "model",
        *FLAGS,
        "--engine",
        engine,
        f"--set=partitions={partitions}",
    )
    assert_same_model(tmp_path / "model", in_memory)


def test_online_em_gives_the_same_model_on_spark(hartm, spark, tmp_path):
    keys = ("--set", "algorithm=online", "--set", "partitions=2", "--set", "levels.2.algorithm=offline", "--passes", 1)
    hartm("train", PLANTED.write(tmp_path / "in.jsonl"), "--out", tmp_path / "model", "--levels", "3,9", *keys, *SPARK)
    levels = [3, {"topics": 9, "algorithm": "offline"}]
    assert_same_model(tmp_path / "model", hartm_spark.fit(ROWS, levels, algorithm="online", passes=1))


def test_a_prepared_corpus_keeps_rare_words_and_its_settings(hartm, tmp_path, in_memory):
    corpus, source = tmp_path / "a corpus, {1}", PLANTED.write(tmp_path / "in.jsonl")
    hartm("prepare", source, "--out", corpus, "--modality", "tags=0.1", "--max-words", 5)
    source.unlink()
    hartm("train", corpus, "--out", tmp_path / "model", "--levels", "3,9", "--passes", 2, "--max-words", 100_000)
    assert_same_model(tmp_path / "model", in_memory)
    part = next(corpus.glob("batches/part-*"))
    part.write_bytes(part.read_bytes()[:-5])
    assert part.name in hartm("train", corpus, "--out", tmp_path / "other", code=2).err


def test_every_document_gets_a_row_that_says_why_it_has_no_topics(hartm, tmp_path):
    lines = [
        '{"id": 1, "text": "tall oak", "tags": ["old tree"]}', '{"id": 2, "text": "", "tags": []}', "",
        '{"id": 3, "text": null}', '{"id": 4, "text": "of the", "tags": null}', '{"id": 1, "text": "elm"}',
    ]  # fmt: skip
    source, model = write(tmp_path / "in.jsonl", "\n".join(lines)), tmp_path / "model"
    result = hartm("train", source, "--out", model, "--levels", "4,8", "--modality", "tags", "--set", "partitions=9")
    rows = documents(model / "documents")
    assert [(row["id"], row["status"]) for row in rows] == [
        ("1", "ok"), ("1", "ok"), ("2", "empty"), ("3", "empty"), ("4", "no_known_words"),
    ]  # fmt: skip
    assert (rows[-1]["path"], rows[-1]["topics"]) == ([], [])
    assert vocabulary(model)["tags", "old tree"] == 1
    for said in ("1 ids are repeated (1)", "3 tokens kept, 2 dropped", "2 of them empty", "duplicate topics"):
        assert said in result.err


@pytest.mark.parametrize(
    ("name", "text", "flags", "said"),
    [
        ("absent.jsonl", None, (), ["no such file or folder", "absent.jsonl"]),
        ("in.jsonl", '{"body": "oak"}', (), ["no column 'text'", "body"]),
        ("in.jsonl", '{"text": "oak", "tags": []}', ("--modality", "tgas"), ["'tgas'", "tags, text"]),
        ("in.jsonl", '{"text": "oak"}', ("--id-column", "key"), ["no column 'key'"]),
        ("in.vw", "d |text oak |tag a", ("--modality", "tags"), ["no modality 'tags'", "tag, text"]),
        ("in.jsonl", "", (), ["empty"]),
        ("in.jsonl", '{"text": ""}', (), ["empty"]),
        ("in.jsonl", '{"text": "the"}', (), ["no words are left"]),
        ("in.jsonl", '{"text": "oak"}', ("--set", "pases=2"), ["unknown setting pases"]),
        ("in.jsonl", '{"text": "oak"}', ("--language", "xx"), ["--language xx"]),
        ("in.jsonl", '{"text": "oak"}', ("--config", "absent.yaml"), ["absent.yaml"]),
        ("in.jsonl", '{"text": "oak"}\n{"text": "el', (), ["in.jsonl, line 2", '{"text": "el', "bad_records=skip"]),
        ("in.vw", "p oak\nq elm:-3", (), ["in.vw", "document q", "elm:-3"]),
        ("in.csv", "text\nдуб".encode("cp1251"), (), ["in.csv", "--encoding"]),
        ("in.csv.gz", gzip.compress(b"text\n" + b"oak\n" * 99, mtime=0)[:-12], (), ["cut short", "in.csv.gz"]),
        ("in.parquet", "oak", (), ["in.parquet", "Parquet"]),
        ("in.dat", "oak", (), ["in.dat", "--format"]),
        ("in.txt", "oak", (), ["--format lines"]),
    ],
)
def test_bad_input_exits_2_with_one_message_before_any_training(hartm, engine, tmp_path, name, text, flags, said):
    if text is not None:
        write(tmp_path / name, text)
    result = hartm(
        "train", tmp_path / name, "--out", tmp_path / "model", "--levels", 2, "--engine", engine, *flags, code=2
    )
    message = result.err.splitlines()[-1]
    assert message.startswith("Error: ")
    assert [part for part in said if part not in message] == []
    assert (result.out, "Level" in result.err, "Traceback" in result.err) == ("", False, False)
    assert [path for path in tmp_path.iterdir() if path.is_dir()] == []


def test_skipped_records_are_counted_and_kept(hartm, tmp_path):
    source = write(tmp_path / "in.jsonl", '{"text": "oak"}\n{"text": "el\n{"text": "ash"}\n')
    result = hartm("train", source, "--out", tmp_path / "model", *ONE_TOPIC, "--set", "bad_records=skip")
    assert "Skipped 1 broken records" in result.err
    assert [row["id"] for row in documents(tmp_path / "model/documents")] == ["in.jsonl:1", "in.jsonl:3"]
    assert json.loads((tmp_path / "model/rejects.jsonl").read_text())["record"] == '{"text": "el'
    assert manifest(tmp_path / "model")["read"]["rejected"] == 1


def test_a_model_is_replaced_only_on_request_and_survives_a_failed_run(hartm, tmp_path, saved, in_memory, monkeypatch):
    source = write(tmp_path / "in.jsonl", '{"text": "oak"}')
    assert "--overwrite" in hartm("train", source, "--out", saved, code=2).err
    with monkeypatch.context() as patch:
        patch.setattr("hartm_spark.engines.memory.write_parquet", lambda *_: open("/nonexistent/file"))  # noqa: SIM115
        hartm("train", source, "--out", saved, "--overwrite", *ONE_TOPIC, code=2)
    assert_same_model(saved, in_memory)
    hartm("train", source, "--out", saved, "--overwrite", *ONE_TOPIC)
    assert hartm_spark.load(saved).tokens() == ["oak"]


def test_rename_changes_one_name_and_nothing_else(hartm, saved, in_memory):
    hartm("rename", saved, "L2T4", "[bold]Trees")
    expected = in_memory.levels[1].names
    assert hartm_spark.load(saved).levels[1].names == [*expected[:3], "[bold]Trees", *expected[4:]]
    assert "L2T4 [bold]Trees" in hartm("show", saved).out
    assert "L2T1 to L2T9" in hartm("rename", saved, "L2T10", "x", code=2).err


def test_tune_prints_settings_that_train_accepts(hartm, tmp_path):
    source = PLANTED.write(tmp_path / "in.jsonl")
    flags = ("--set", "passes=2", "--set", "phi_sparsing=0", "--set", "init=random", "--objective", "perplexity")
    result = hartm("tune", source, "--levels", 3, "--trials", 3, *flags)
    trials = [float(line.split("perplexity ")[1].split()[0]) for line in result.err.splitlines() if "Trial" in line]
    best = yaml.safe_load(result.out)
    assert (len(trials), best["phi_sparsing"]) == (3, {"share": 0})
    history = hartm_spark.fit(ROWS, **best)._hierarchy.levels[0].history
    assert history[-1]["held_out_perplexity"] == pytest.approx(min(trials), rel=1e-3)
