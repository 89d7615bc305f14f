"""Every way in, read as a user's files would be."""

import bz2
import gzip
import json
from copy import copy
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.ml.linalg import Vectors

from hartm_spark import InputError
from hartm_spark.engines.spark.reading import scanning
from hartm_spark.workflows.request import Request, reading
from tests.cli.helpers import ONE_TOPIC, documents, vocabulary, write
from tests.inputs.helpers import bags, words

SHARED = Path(__file__).parents[3] / "shared"


def read_all(*inputs, view=words, **settings):
    with reading(Request([str(path) for path in inputs], [settings])) as read:
        return sorted((pair for batch in read.documents.stream(copy) for pair in view(batch)), key=lambda p: p[0])


@pytest.fixture
def read(engine):
    return partial(read_all, engine=engine)


@pytest.fixture
def viewfs(spark, tmp_path):
    """`tmp_path` under a name that only Hadoop can open."""
    table = tmp_path.name.lower().replace("_", "")
    spark.sparkContext._jsc.hadoopConfiguration().set(f"fs.viewfs.mounttable.{table}.link./d", tmp_path.as_uri())
    return f"viewfs://{table}/d"


def test_files_folders_and_globs_mix_and_each_file_is_read_once(read, tmp_path):
    write(tmp_path / "a/[x].jsonl", '{"text": "oak"}')
    write(tmp_path / "a/x.jsonl", '{"text": "not me"}')
    write(tmp_path / "b/deep/x.tsv.bz2", bz2.compress(b"text\nelm\n"))
    write(tmp_path / "b/_x.JSON", '[{"text": "ash"}]')
    for junk in ("_SUCCESS", ".x.jsonl", "README.txt", "_temporary/x.jsonl"):
        write(tmp_path / "b" / junk, "junk")
    found = read(tmp_path / "a/[x].jsonl", tmp_path / "b", tmp_path / "b/*/*.bz2")
    assert found == [("a/[x].jsonl:1", ["oak"]), ("b/_x.JSON:1", ["ash"]), ("b/deep/x.tsv.bz2:1", ["elm"])]


def test_plain_text_by_file_or_by_line(read, tmp_path):
    write(tmp_path / "a.txt", "oak\r\n\r\nelm")
    write(tmp_path / "b.txt", "")
    assert read(tmp_path) == [("a.txt", ["elm", "oak"]), ("b.txt", [])]
    assert read(tmp_path / "a.txt", format="lines") == [("a.txt:1", ["oak"]), ("a.txt:3", ["elm"])]


@pytest.mark.parametrize("through", ["disk", "hadoop", "gzip"])
def test_a_large_file_is_shared_out_and_every_line_keeps_its_number(tmp_path, viewfs, monkeypatch, through):
    monkeypatch.setattr(scanning, "_PIECE_BYTES", (5000, 30_000))
    text = "".join(f"{'é ' * (line % 40)}line{line}\r\n" if line % 7 else "\n" for line in range(1, 1001)).encode()
    name = (
        write(tmp_path / "in.gz", gzip.compress(text * 1, 0)).name
        if through == "gzip"
        else write(tmp_path / "in", text).name
    )
    found = read_all(f"{viewfs if through == 'hadoop' else tmp_path}/{name}", format="lines", engine="spark")
    assert sorted((id, tokens[0]) for id, tokens in found) == sorted(
        (f"{name}:{line}", f"line{line}") for line in range(1, 1001) if line % 7
    )


def test_hadoop_paths_carry_any_bytes(tmp_path, viewfs):
    text = 'id,text\r\n007,"дуб,\r\n\r\nвяз"\r\n'
    write(tmp_path / "a b[1].csv.gz", gzip.compress(text.encode("cp1251")))
    write(tmp_path / "wide.csv", text.encode("utf-16-be"))
    assert read_all(f"{viewfs}/a b[1].csv.gz", encoding="cp1251") == [("007", ["вяз", "дуб"])]
    assert read_all(f"{viewfs}/w*", encoding="utf-16-be") == [("007", ["вяз", "дуб"])]
    with pytest.raises(InputError, match="encoding='cp1251'"):
        read_all(f"{viewfs}/a b[1].csv.gz")


def test_a_corpus_and_a_model_go_to_and_from_hadoop_paths(hartm, tmp_path, viewfs):
    pq.write_table(pa.table({"text": ["oak oak", "elm"]}), tmp_path / "in.parquet")
    hartm("prepare", f"{viewfs}/in.parquet", "--out", f"{viewfs}/corpus")
    for flags in ((), ("--overwrite",)):
        hartm("train", f"{viewfs}/corpus", "--out", f"{viewfs}/model", *ONE_TOPIC, *flags)
    assert vocabulary(tmp_path / "model") == {("text", "oak"): 2, ("text", "elm"): 1}
    assert [row["id"] for row in documents(tmp_path / "model/documents")] == ["in.parquet:1", "in.parquet:2"]
    assert "oak" in hartm("show", f"{viewfs}/model").out


def test_parquet_as_pandas_and_spark_write_it(read, tmp_path):
    table = pa.table(
        {
            "ID": [7],
            "Te.xt": pa.array(["oak"]).dictionary_encode(),
            "at": pa.array([1709640000 * 10**9], pa.timestamp("ns")),
        }
    )
    (tmp_path / "kind=tree").mkdir()
    pq.write_table(table, tmp_path / "kind=tree/part.parquet")
    assert read(tmp_path, text_column="te.xt", modalities={"kind": None}) == [("7", ["oak", "tree"])]
    dates = read(
        tmp_path, text_column="te.xt", date_column="at", view=lambda batch: [batch.columns["date"].to_pylist()]
    )
    assert str(dates[0][0]) == "2024-03-05"


def test_a_table_of_count_vectors(spark, tmp_path):
    rows = [("a", Vectors.sparse(3, {2: 4.0})), ("b", Vectors.dense([1.0, 0.0, 0.0]))]
    spark.createDataFrame(rows, ["id", "features"]).createOrReplaceTempView("counted")
    settings = {
        "format": "table",
        "text_column": "features",
        "vocabulary_file": str(write(tmp_path / "v", "oak\nelm\nash\n")),
    }
    assert read_all("counted", view=bags, **settings) == [("a", {("text", "ash"): 4}), ("b", {("text", "oak"): 1})]
    with pytest.raises(InputError, match="no table absent"):
        read_all("absent", format="table")


@pytest.mark.parametrize("to", ["vw", "uci"])
def test_a_converted_corpus_reads_back(hartm, read, tmp_path, to):
    rows = [{"id": "a", "text": "The oak, oak", "tags": ["old tree"]}, {"id": "b", "text": ""}]
    hartm("prepare", write(tmp_path / "in.json", json.dumps(rows)), "--out", tmp_path / "corpus", "--modality", "tags")
    hartm("convert", tmp_path / "corpus", "--to", to, "--out", tmp_path / "out")
    assert [bag for _, bag in read(tmp_path / "out", view=bags)] == [{("text", "oak"): 2, ("tags", "old_tree"): 1}, {}]


@pytest.mark.skipif(not (SHARED / "data").exists(), reason="the real collections are not here")
@pytest.mark.parametrize(
    ("name", "count", "modality", "tokens"),
    [("kos", 3430, None, 467_714), ("postnauka.vw.gz", 1424, "text", 662_075), ("postnauka-batches", 200, None, 27_838),
     ("lenta.vw.gz", 1100, None, None)],
)  # fmt: skip
def test_real_collections_give_their_totals(name, count, modality, tokens):
    with reading(Request([str(SHARED / "data" / name)])) as read:
        census = read.documents.census
    assert census.documents == count
    if tokens:
        assert (census.tokens[modality] if modality else census.tokens.total()) == tokens
    else:
        assert set(census.tokens) == {"text", "ngramms"}
