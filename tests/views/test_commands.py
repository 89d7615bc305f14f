import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hartm_spark
from tests.views import handmade
from tests.views.handmade import MARKUP_ID, MARKUP_NAME, MARKUP_TEXT


def test_the_tree_shows_a_shared_topic_under_both_parents(hartm, folder):
    lines = hartm("show", folder).out.splitlines()
    assert [line.split("── ")[1][:4] for line in lines[1:]] == [
        "L1T1", "L2T1", "L2T2", "L2T3", "L1T2", "L2T4", "L2T5", "L2T3",
    ]  # fmt: skip
    assert lines[-1].endswith("L2T3 buffet car (also under L1T1)")
    assert MARKUP_NAME in lines[2]
    assert "<u>pot</u>" in lines[2]


def test_a_branch_holds_only_its_descendants(hartm, folder):
    found = json.loads(hartm("show", folder, "--branch", "l1t2", "--json").out)
    assert [topic["topic"] for topic in found["topics"]] == ["L1T2", "L2T3", "L2T4", "L2T5"]
    assert [edge["child_given_parent"] for edge in found["edges"]] == [0.1, 0.48, 0.4]
    shown = hartm("show", folder, "--branch", "L1T2").out
    assert "coffee (" not in shown
    assert ["L2T3" in line for line in shown.splitlines() if "(also under L1T1)" in line] == [True]


def test_a_depth_counts_levels_from_the_top_of_the_tree_or_of_a_branch(hartm, folder):
    def ids(*arguments):
        return [topic["topic"] for topic in json.loads(hartm("show", folder, "--json", *arguments).out)["topics"]]

    shown = hartm("show", folder, "--depth", 1).out
    assert "L1T2" in shown
    assert "L2T" not in shown
    assert "Not shown: level 2 (5 topics)." in shown
    assert hartm("show", folder, "--depth", 2).out == hartm("show", folder).out
    assert ids("--depth", 1) == ["L1T1", "L1T2"]
    assert ids("--depth", 1, "--branch", "L1T2") == ["L1T2"]
    assert ids("--depth", 1, "--branch", "L2T4") == ["L2T4"]


def test_a_topic_comes_with_its_parents_and_documents(hartm, folder):
    found = json.loads(hartm("show", folder, "--topic", "L2T3", "--top", 2, "--json").out)
    assert [(one["topic"], round(one["parent_given_child"], 2)) for one in found["parents"]] == [
        ("L1T1", 0.67), ("L1T2", 0.33),
    ]  # fmt: skip
    assert (found["document_count"], [one["id"] for one in found["documents"]]) == (4, ["buffet-4", "buffet-3"])
    assert "On buffet 4" in hartm("show", folder, "--topic", "L2T3").out


def test_a_document_shows_as_typed_with_its_path(hartm, folder):
    out = hartm("show", folder, "--document", MARKUP_ID).out
    assert all(text in out for text in (MARKUP_ID, MARKUP_TEXT, "<i>T</i>\\x1b[2J", "L1T1 drinks", MARKUP_NAME))
    found = json.loads(hartm("show", folder, "--document", "bus-1", "--json").out)
    assert (found["path"], found["date"], found["shelf"]) == (["L1T2", "L2T4"], "2002-01-01", "shelf 3")
    assert "no topics: empty" in hartm("show", folder, "--document", "blank").out


def test_similar_ranks_by_hellinger_distance_over_the_levels(hartm, folder):
    text, rows = "coffee beans bus route", [row for row in handmade.rows() if row["text"]]
    model = hartm_spark.load(folder)
    overlaps = [np.sqrt(a * b).sum(1) for a, b in zip(model.transform([text]), model.transform(rows), strict=True)]
    expected = dict(zip((row["id"] for row in rows), np.sqrt(1 - np.mean(overlaps, axis=0)), strict=True))
    found = json.loads(hartm("similar", folder, "--text", text, "--top", 100, "--json").out)
    assert {one["id"]: one["distance"] for one in found} == pytest.approx(expected, abs=0.02)
    assert [one["distance"] for one in found] == sorted(one["distance"] for one in found)
    assert found[0]["id"] == "007"


def test_similar_leaves_out_the_document_itself_and_can_keep_to_a_topic(hartm, folder):
    def ids(*arguments):
        return [one["id"] for one in json.loads(hartm("similar", folder, *arguments, "--json").out)]

    assert ids("--document", "bus-2", "--top", 3) == ["bus-1", "bus-3", "bus-4"]
    assert ids("--document", "bus-2", "--topic", "l2t5") == ["train-1", "train-2", "train-3", "train-4"]
    assert MARKUP_TEXT in hartm("similar", folder, "--text", "tea").out


def test_the_executors_give_the_same_answers(hartm, spark, folder, tmp_path, monkeypatch):
    odd = folder.rename(tmp_path / "a [model] 100%")
    ask = ["similar", odd, "--document", MARKUP_ID, "--json"]
    here = hartm(*ask).out
    hartm("report", odd, "--out", tmp_path / "here.html")
    monkeypatch.setattr("hartm_spark.engines.memory.LocalTable", None)
    assert hartm(*ask, "--master", "local[2]").out == here
    hartm("report", odd, "--out", tmp_path / "there.html", "--engine", "spark")
    assert (tmp_path / "there.html").read_bytes() == (tmp_path / "here.html").read_bytes()


def test_a_foreign_or_damaged_table_is_refused(hartm, folder, hierarchy, tmp_path, engine):
    where = ("--engine", engine)
    rows = handmade.labelled(hierarchy, handmade.rows())
    foreign = json.loads(json.dumps(rows["topics"].to_pylist()).replace("L2T2", "L2T9"))
    rows = rows.set_column(3, "topics", pa.array(foreign, rows["topics"].type))
    table = handmade.write_table(rows, tmp_path / "table", model=hierarchy)
    assert "has topic L2T9" in hartm("similar", folder, "--text", "tea", "--table", table, *where, code=2).err
    (table / "part-0.parquet").write_bytes((table / "part-0.parquet").read_bytes()[:-20])
    assert "damaged" in hartm("similar", folder, "--text", "tea", "--table", table, *where, code=2).err


def test_a_model_on_a_hadoop_file_system_is_read_and_gets_its_report(hartm, spark, folder):
    spark.sparkContext._jsc.hadoopConfiguration().set("fs.viewfs.mounttable.browsing.link./d", folder.parent.as_uri())
    remote = "viewfs://browsing/d/model"
    (folder / "report.html").write_text("old")
    hartm("report", remote)
    assert b"On buffet 4" in (folder / "report.html").read_bytes()
    assert len(hartm_spark.load(remote).table("documents")) == len(handmade.rows())


def test_a_model_without_documents_takes_another_table(hartm, folder, hierarchy, tmp_path):
    table = handmade.write_table(pq.read_table(folder / "documents"), tmp_path / "table", model=hierarchy)
    shutil.rmtree(folder / "documents")
    assert "hartm transform" in hartm("similar", folder, "--text", "tea", code=2).err
    assert "buffet, trolley" in hartm("show", folder, "--topic", "L2T3").out
    assert "bus-1" in hartm("similar", folder, "--text", "bus", "--table", table).out
    hartm("report", folder)
    assert b"buffet car" in (folder / "report.html").read_bytes()
    table = handmade.write_table(pa.table({"id": ["1"]}), tmp_path / "ids", model=hierarchy)
    assert "no column status" in hartm("report", folder, "--table", table, code=2).err


def test_a_background_topic_has_words_but_no_documents(hartm, hierarchy, tmp_path):
    folder = handmade.write(tmp_path / "model", handmade.with_background(hierarchy))
    assert "text: common" in hartm("show", folder, "--topic", "L1B1").out
    assert "background topic" in hartm("similar", folder, "--text", "tea", "--topic", "L1B1", code=2).err
    assert "L1B1" not in hartm("export", folder, "--format", "dot").out
    hartm("report", folder)
    assert b'"id":"L1B1"' in (folder / "report.html").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", "--topic", "L9T1"], "L2T1 to L2T5"),
        (["show", "--document", "7"], "no document '7'"),
        (["show", "--document", "' OR 1=1 --"], "no document"),
        (["show", "--document", "\udcff"], "not valid UTF-8"),
        (["show", "--topic", "L1T1", "--branch", "L1T1"], "choose one of"),
        (["similar"], "either --text or --document"),
        (["similar", "--text", "unheard of"], "knows none of the words"),
        (["similar", "--text", ""], "knows none of the words"),
        (["similar", "--document", "blank"], "its status is empty"),
        (["similar", "--text", "tea", "--table", "MODEL/nothing"], "is not found"),
        (["report", "--out", "MODEL"], "is a folder"),
        (["report", "--out", "MODEL/topics.parquet"], "the model's own files"),
        (["report", "--out", "MODEL/../model/model.json"], "the model's own files"),
        (["export"], "choose a --format"),
        (["export", "--format", "gif"], "no format 'gif'"),
        (["show", "--depth", "0"], "--depth 0 is out of range"),
        (["show", "--depth", "3"], "the model has 2 levels"),
        (["show", "--depth", "2", "--branch", "L2T1"], "the branch of L2T1 has 1 level"),
        (["show", "--depth", "1", "--topic", "L1T1"], "--depth goes with"),
        (["export", "--format", "pyldavis", "--depth", "1"], "use --level"),
        (["export", "--format", "json", "--text-column", "body"], "go with --join"),
        (["export", "--join", "rows.csv"], "needs --out"),
        (["export", "--join", "rows.csv", "--out", "rows.svg"], ".csv, .xlsx, .parquet, .jsonl"),
        (["export", "--format", "pyldavis", "--level", "3"], "levels 1 to 2"),
        (["export", "--format", "svg", "--level", "1"], "--level goes with"),
    ],
)
def test_mistakes_are_named(hartm, folder, arguments, message):
    command, *rest = (argument.replace("MODEL", str(folder)) for argument in arguments)
    assert message in hartm(command, folder, *rest, code=2).err
