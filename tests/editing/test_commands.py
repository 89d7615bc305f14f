"""hartm edit and hartm rename, on model folders."""

import csv
import json
from pathlib import Path
from statistics import mode

import numpy as np
import openpyxl
import pandas as pd
import pytest

import hartm_spark
from tests.editing.helpers import PLANTED, ROWS, assert_sound, branches, edges, leaves, parents_of, paths, topics

IDS = [row["id"] for row in ROWS]


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "old")
    model.report(tmp_path / "old/report.html")
    return tmp_path / "old"


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize("engine", ["memory", "spark"])
def test_both_engines_give_the_edited_tree_and_leave_the_old_model_alone(
    hartm, model, folder, tmp_path, engine, request
):
    if engine == "spark":
        request.getfixturevalue("spark")
    leaf, top = leaves(model), branches(model)
    before = contents(folder)
    flags = ("--merge", f"{leaf[0]},{leaf[1]}", "--hide", leaf[4], "--move", f"{leaf[6]}={top[1]}")
    shown = hartm("edit", folder, *flags, "--out", tmp_path / "edited", "--engine", engine).out
    assert leaf[0] in shown
    assert leaf[1] not in shown
    assert leaf[4] not in shown
    edited = hartm_spark.load(tmp_path / "edited")
    expected = model.edit(merge=[leaf[:2]], hide=[leaf[4]], move={leaf[6]: top[1]})
    assert_sound(edited, IDS)
    assert parents_of(edited, leaf[6]) == {top[1]}
    np.testing.assert_array_equal(paths(edited), paths(expected))
    assert (tmp_path / "edited/report.html").read_bytes() != (folder / "report.html").read_bytes()
    assert contents(folder) == before

    source = PLANTED.write(tmp_path / "rows.jsonl", range(300))
    hartm(
        "edit", tmp_path / "edited", source, "--split", f"{leaf[0]}=2", "--out", tmp_path / "split", "--engine", engine
    )
    split = hartm_spark.load(tmp_path / "split")
    expected = expected.edit(ROWS[:300], split={leaf[0]: 2})
    assert_sound(split, IDS)
    commonest = (mode(paths(split)[:300, 1][PLANTED.labels[:300] == planted]) for planted in (0, 1))
    assert sorted(commonest) == ["L2T10", "L2T11"]
    np.testing.assert_array_equal(split.levels[1].phi(), expected.levels[1].phi())
    np.testing.assert_array_equal(paths(split), paths(expected))
    for name in ("edited", "split"):
        assert json.loads((tmp_path / name / "_run.json").read_text())["engine"] == engine


def test_a_file_of_edits_and_a_models_own_record_replay(hartm, model, folder, tmp_path):
    leaf, top = leaves(model), branches(model)
    steps = f"- merge: [[{leaf[0]}, {leaf[1]}]]\n  split: {{{leaf[0]}: 2}}\n- move: {{L2T11: {top[2]}}}\n"
    (tmp_path / "edits.yaml").write_text(steps, encoding="utf-8-sig")
    source = PLANTED.write(tmp_path / "rows.jsonl")
    hartm("edit", folder, source, "--edits", tmp_path / "edits.yaml", "--hide", leaf[5], "--out", tmp_path / "one")
    hartm("edit", folder, source, "--edits", tmp_path / "one", "--out", tmp_path / "two")
    unedited = hartm("edit", folder, "--edits", folder / "model.json", "--out", tmp_path / "none", code=2)
    assert "records no edits" in unedited.err
    one, two = hartm_spark.load(tmp_path / "one"), hartm_spark.load(tmp_path / "two")
    assert parents_of(one, "L2T11") == {top[2]}
    assert topics(one)["role"][leaf[5]] == "hidden"
    assert edges(two) == edges(one)
    np.testing.assert_array_equal(paths(two), paths(one))


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ((), "nothing to edit"),
        (("--split", "L2T1"), "--split takes a pair such as L2T4=3"),
        (("--split", "L2T1=many"), "split L2T1 = 'MANY'"),
        (("--move", "L2T1=L1T2", "--move", "l2t1=L1T3"), "names L2T1 twice"),
        (("--merge", "L2T1", "--merge", "L2T2"), "cannot merge L2T1"),
        (("missing.jsonl", "--split", "L2T77=2"), "no topic 'L2T77'"),
        (("--edits", "missing.yaml"), "is not found"),
        (("--edits", "."), "cannot read --edits"),
        (("--hide", "L2T1", "L2T4"), "L2T4 was taken for an input file"),
        (("--merge", "L2T1,", "L2T4"), "L2T4 was taken for an input file"),
    ],
)
def test_a_bad_command_writes_nothing(hartm, folder, flags, message):
    assert message in hartm("edit", folder, *flags, "--out", folder.with_name("new"), code=2).err
    assert [path.name for path in folder.parent.iterdir()] == ["old"]


def test_a_model_of_the_first_release_can_be_edited(hartm, tmp_path):
    source = Path(__file__).parents[1] / "storage/format-1/model"
    old = hartm_spark.load(source)
    first, second = old.levels[1].topic_ids[:2]
    hartm("edit", source, "--merge", f"{first},{second}", "--out", tmp_path / "new")
    new = hartm_spark.load(tmp_path / "new")
    assert new.levels[1].topic_ids == [topic for topic in old.levels[1].topic_ids if topic != second]
    assert list(new.table("documents")["id"]) == list(old.table("documents")["id"])
    assert second not in {topic for path in new.table("documents")["path"] for topic in path}


def test_the_old_model_is_never_the_output(hartm, folder):
    assert "would change" in hartm("edit", folder, "--hide", "L2T1", "--out", folder, "--overwrite", code=2).err


@pytest.mark.parametrize("delimiter", [",", ";"])
def test_an_edited_export_renames_what_was_changed_and_the_report_follows(hartm, folder, tmp_path, delimiter):
    hartm("rename", folder, "L1T2", "=risky")
    hartm("export", folder, "--out", tmp_path / "topics.csv")
    sheet = pd.read_csv(tmp_path / "topics.csv", encoding="utf-8-sig").set_index("topic")
    sheet.loc[["L1T1", "L2T3", "L2T4"], "name"] = ['Guns; "butter", Ёлки', " Padded ", ""]
    sheet.to_csv(tmp_path / "names.csv", sep=delimiter, quoting=csv.QUOTE_MINIMAL, lineterminator="\r\n")
    before, page = topics(hartm_spark.load(folder)), (folder / "report.html").read_bytes()
    assert "2 topics" in hartm("rename", folder, "--file", tmp_path / "names.csv").err
    after = topics(hartm_spark.load(folder))
    assert dict(after["name"]) == dict(before["name"]) | {"L1T1": 'Guns; "butter", Ёлки', "L2T3": "Padded"}
    assert set(after.index[after["named_by"] == "user"]) == {"L1T1", "L1T2", "L2T3"}
    assert (folder / "report.html").read_bytes() != page


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("topic,name\nL1T1,Fine\nL9T9,Lost\n", "no topic 'L9T9'"),
        ("topic,name\nL1T1,One\nl1t1,Other\n", "another name"),
        ("topic,title\nL1T1,One\n", "no column 'name'"),
        ("id,name\nL1T1,One\n", "no column 'topic'"),
        ("topic,name\n", "gives no topic a name"),
    ],
)
def test_a_bad_file_of_names_changes_nothing(hartm, folder, tmp_path, text, message):
    before = contents(folder)
    (tmp_path / "names.csv").write_text(text)
    assert message in hartm("rename", folder, "--file", tmp_path / "names.csv", code=2).err
    assert contents(folder) == before


def test_an_edited_workbook_renames_and_shows_the_old_names(hartm, folder, tmp_path):
    hartm("rename", folder, "L1T2", "'=as typed")
    sheet = tmp_path / "topics.xlsx"
    hartm("export", folder, "--out", sheet)
    assert "Nothing to rename" in hartm("rename", folder, "--file", sheet).err
    before = topics(hartm_spark.load(folder))["name"]
    workbook = openpyxl.load_workbook(sheet)
    header, first, *_ = workbook["topics"].rows
    first[[cell.value for cell in header].index("name")].value = 1984
    workbook.save(sheet)
    assert hartm("rename", folder, "--file", sheet).out == f"L1T1 1984  (was: {before['L1T1']})\n"
    assert dict(topics(hartm_spark.load(folder))["name"]) == dict(before) | {"L1T1": "1984"}


def test_names_in_another_encoding_need_the_flag_that_the_error_names(hartm, folder, tmp_path):
    sheet = tmp_path / "names.csv"
    sheet.write_text("topic;name\nL1T1;Médecine\n", encoding="cp1252")
    assert "--encoding cp1252" in hartm("rename", folder, "--file", sheet, code=2).err
    hartm("rename", folder, "--file", sheet, "--encoding", "cp1252")
    assert topics(hartm_spark.load(folder))["name"]["L1T1"] == "Médecine"
    sheet.write_text("topic;name\nL1T1;Me\u0301decine\n", encoding="utf-8")
    assert "Nothing to rename" in hartm("rename", folder, "--file", sheet).err


@pytest.mark.parametrize(
    ("topic", "message"),
    [("l2t3", "merged it into L2T2"), ("L2T1", "an earlier edit split it"), ("L2T99", "L2T2 to L2T11")],
)
def test_an_id_that_an_edit_removed_is_explained(model, topic, message):
    edited = model.edit(ROWS, merge=[["L2T2", "L2T3"]], split={"L2T1": 2})
    with pytest.raises(hartm_spark.InputError, match=message):
        edited.edit(hide=[topic])


def test_seeds_nested_without_children_are_explained():
    with pytest.raises(hartm_spark.InputError, match="put Hockey under children"):
        hartm_spark.fit(ROWS, [3, 9], seeds={"Sport": {"Hockey": ["puck"]}})


def test_the_passages_follow_an_edit():
    old = hartm_spark.fit(ROWS, [3, 9], passage_length=20)
    new = old.edit(merge=[["L2T1", "L2T2"]])
    before, after = (np.array(one.table("passages")["path"].str[-1]) for one in (old, new))
    assert len(after) == len(before) > len(ROWS)
    assert "L2T2" not in after
    assert np.mean(after[before == "L2T2"] == "L2T1") > 0.95
