"""What a user has made is neither lost nor mixed up with another model's."""

import csv
import io
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hartm_spark
from hartm_spark.paths import Location, on_local_disk
from hartm_spark.storage import scratch
from hartm_spark.views.report import title_of
from hartm_spark.workflows.models import open_model
from hartm_spark.workflows.names import renamed, store_names
from tests.workflows.helpers import planted_rows, write_rows

RELEASED = Path(__file__).parents[1] / "storage"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """Two models with the same topic ids."""
    folder = tmp_path_factory.mktemp("trained")
    write_rows(folder / "input.jsonl", planted_rows()[:300])
    for name, documents in {"model": folder / "input.jsonl", "other": planted_rows()[600:900]}.items():
        hartm_spark.fit(documents, [3, 9], passes=3).save(folder / name)
    return folder


@pytest.fixture
def model(trained, tmp_path):
    return shutil.copytree(trained / "model", tmp_path / "model")


def names(folder):
    return {
        topic: name
        for one in hartm_spark.load(folder).levels
        for topic, name in zip(one.topic_ids, one.names, strict=True)
    }


def edit_sheet(file, changes, column="name", dropped=()):
    rows = list(csv.DictReader(io.StringIO(file.read_text("utf-8-sig"))))
    with file.open("w", newline="") as stream:
        writer = csv.DictWriter(
            stream, [key for key in rows[0] | {column: ""} if key not in dropped], extrasaction="ignore"
        )
        writer.writeheader()
        writer.writerows(row | {column: changes[row["topic"]]} if row["topic"] in changes else row for row in rows)


def test_a_table_goes_only_with_the_model_that_labelled_it(hartm, trained, model, tmp_path):
    table = tmp_path / "table"
    hartm("transform", model, trained / "input.jsonl", "--out", table)
    hartm("rename", model, "L1T1", "Mine")
    hartm_spark.load(model).save(tmp_path / "copy")
    assert "Mine" in hartm("export", tmp_path / "copy", "--table", table, "--format", "documents-csv").out

    hartm("update", model, write_rows(tmp_path / "more.jsonl", planted_rows()[300:400]), "--out", tmp_path / "updated")
    commands = [
        ("export", "--format", "documents-csv"),
        ("report",),
        ("show", "--topic", "L1T1"),
        ("serve", "--port", 0),
    ]
    for command, *more in commands:
        for wrong in (table, model, model / "documents"):
            assert "another model" in hartm(command, trained / "other", "--table", wrong, *more, code=2).err
    assert "another version" in hartm("report", tmp_path / "updated", "--table", table, code=2).err


def test_a_released_table_is_known_by_the_model_that_holds_it(hartm, tmp_path):
    model, other = RELEASED / "format-2/model", RELEASED / "format-1/model"
    hartm("show", model, "--table", model, "--topic", "L1T1")
    assert "another model" in hartm("show", model, "--table", other, "--topic", "L1T1", code=2).err
    table = shutil.copytree(model / "documents", tmp_path / "table")
    assert "does not say which model" in hartm("show", model, "--table", table, "--topic", "L1T1", code=2).err


@pytest.mark.parametrize("released", [False, True])
def test_a_copied_part_is_not_read_and_a_missing_one_is_named(hartm, model, tmp_path, engine, released):
    model = shutil.copytree(RELEASED / "format-2/model", tmp_path / "old") if released else model
    export = ("export", model, "--format", "documents-csv")
    rows = sorted(hartm(*export).out.splitlines())
    part = next(model.glob("documents/part-*"))
    (model / "documents/backup").mkdir()
    for name in (f"{part.stem} copy.parquet", f"backup/{part.name}", *["part-00007.snappy.parquet"] * (not released)):
        shutil.copy(part, model / "documents" / name)
    hartm_spark.load(model).save(tmp_path / "saved")
    hartm("edit", model, "--merge", "L2T1,L2T2", "--out", tmp_path / "edited", "--engine", engine)
    assert sorted(hartm(*export, "--engine", engine).out.splitlines()) == rows
    assert {len(hartm_spark.load(tmp_path / name).label()) for name in ("saved", "edited")} == {len(rows) - 1}
    if not released:
        part.unlink()
        assert part.name in hartm(*export, code=2).err


@pytest.mark.parametrize("name", ["documents.csv", "topics.csv", "edges.csv", "tree.json", "tree.dot", "page.html"])
def test_an_export_that_someone_has_edited_is_not_replaced(hartm, model, tmp_path, name):
    out = tmp_path / name
    command = ("report" if name.endswith("html") else "export", model, "--out", out)
    hartm(*command)
    hartm("rename", model, "L1T1", "First")
    hartm(*command)
    assert "First" in out.read_text()
    edited = out.read_bytes().replace(b"First", b"Fixed")
    out.write_bytes(edited)
    assert "has changed since hartm wrote it" in hartm(*command, code=2).err
    assert out.read_bytes() == edited


def test_renames_at_once_are_all_kept(model):
    opened = [open_model(str(model)) for _ in range(4)]
    wanted = {f"L2T{number}": f"Name {number}" for number in range(1, 5)}
    in_python = hartm_spark.load(model).rename({"L1T1": "Saved"})
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda one, pair: store_names(renamed(one, dict([pair]))), opened, wanted.items()))
    in_python.save(model, overwrite=True)
    assert names(model).items() >= (wanted | {"L1T1": "Saved"}).items()

    with pytest.raises(hartm_spark.InputError, match="another run has just renamed L2T1 to 'Name 1'"):
        store_names(renamed(opened[0], {"L2T1": "Late"}))
    store_names(renamed(opened[0], {"L2T1": "Generated", "L2T9": "Generated too"}, "llm"))
    assert (names(model)["L2T1"], names(model)["L2T9"]) == ("Name 1", "Generated too")


def test_where_there_are_no_locks_the_second_rename_is_refused(model, monkeypatch):
    monkeypatch.setattr(Location, "is_local", False)
    folder = on_local_disk(model)
    with (
        scratch.exclusively(folder),
        pytest.raises(hartm_spark.InputError, match="another run"),
        scratch.exclusively(folder),
    ):
        pass
    assert os.listdir(model.parent) == ["model"]


def test_an_old_sheet_brings_no_old_name_back(hartm, model, tmp_path):
    sheet = tmp_path / "topics.csv"
    hartm("export", model, "--out", sheet)
    hartm("rename", model, "L1T1", "Newer")
    for name in ("Draft", "Final"):
        edit_sheet(sheet, {"L1T2": name})
        hartm("rename", model, "--file", sheet)
        assert (names(model)["L1T1"], names(model)["L1T2"]) == ("Newer", name)
    hartm("rename", model, "L1T2", "Newest")
    assert "renamed to 'Newest' since" in hartm("rename", model, "--file", sheet, code=2).err


def test_a_sheet_goes_with_its_model_and_later_versions(hartm, trained, model, tmp_path):
    sheet = tmp_path / "topics.csv"
    hartm("export", model, "--out", sheet)
    edit_sheet(sheet, {"L1T2": "Mine"})
    other = shutil.copytree(trained / "other", tmp_path / "other")
    assert "another model" in hartm("rename", other, "--file", sheet, code=2).err
    hartm("edit", model, "--merge", "L2T1,L2T2", "--out", tmp_path / "edited")
    hartm("rename", tmp_path / "edited", "--file", sheet)
    assert names(tmp_path / "edited")["L1T2"] == "Mine"
    assert (
        "another training" in hartm("edit", other, "--edits", tmp_path / "edited", "--out", tmp_path / "x", code=2).err
    )
    edit_sheet(sheet, {}, dropped=("model", "exported_name"))
    assert "another model" in hartm("rename", other, "--file", sheet, code=2).err


def test_a_sheet_whose_edits_are_in_the_model_may_be_exported_again(hartm, model, tmp_path):
    sheet = tmp_path / "topics.csv"
    for column, code in {"name": 0, "notes": 2}.items():
        hartm("export", model, "--out", sheet)
        edit_sheet(sheet, {"L1T2": "Mine"}, column)
        hartm("rename", model, "--file", sheet)
        hartm("export", model, "--out", sheet, code=code)


def test_a_rename_keeps_the_reports_title(hartm, model, tmp_path):
    title = 'Tickets "2026" </script>'
    hartm("report", model, "--title", title)
    hartm("rename", model, "L1T1", "Mine")
    hartm_spark.load(model).save(tmp_path / "copy")
    assert [title_of((folder / "report.html").read_bytes()) for folder in (model, tmp_path / "copy")] == [title] * 2


def test_the_next_run_clears_what_a_killed_one_left_but_not_a_running_ones(model, tmp_path):
    out = tmp_path / "new/out"
    killed = (
        "import os, sys; from hartm_spark import paths; from hartm_spark.storage import scratch\n"
        "with scratch.partial_folder(paths.on_local_disk(sys.argv[1])) as folder:\n"
        "    scratch.touch(folder / 'half'); os._exit(9)"
    )
    with scratch.partial_folder(on_local_disk(out)) as running:
        scratch.touch(running / "half")
        subprocess.run([sys.executable, "-c", killed, out], check=False)
        assert len(os.listdir(out.parent)) == 2
        hartm_spark.load(model).save(out)
        assert sorted(os.listdir(out.parent)) == [running.name, "out"]


EDITS = [{"merge": [["L1T1", "L1T2"]]}, {"merge": [["L2T1", "L2T8"]]}, {"hide": ["L2T4"]}, {"move": {"L2T2": "L1T3"}}]


def test_after_edits_without_input_the_table_and_the_model_agree(trained, model, tmp_path):
    edited = hartm_spark.load(model)
    for number, edit in enumerate(EDITS):
        edited.edit(**edit).save(tmp_path / str(number))
        store_names(renamed(open_model(str(tmp_path / str(number))), {"L2T9": f"Name {number}"}))
        edited = hartm_spark.load(tmp_path / str(number))
        assert edited.label().equals(edited.label(trained / "input.jsonl"))
        leaves = edited.transform(trained / "input.jsonl")[-1]
        assert np.allclose(leaves.sum(1), 1, atol=1e-5)
        chosen = [edited.levels[-1].topic_ids.index(topic) for topic in edited.label()["topic_2"]]
        assert np.mean(np.isclose(leaves[np.arange(300), chosen], edited.label()["probability_2"], atol=0.03)) == 1
    edited.report(tmp_path / "3/report.html")
    store_names(renamed(open_model(str(tmp_path / "3")), {"L2T9": "Moved"}))
    hartm_spark.load(tmp_path / "3").save(tmp_path / "3", overwrite=True)
    assert hartm_spark.load(tmp_path / "3")._hierarchy.version == edited._hierarchy.version
    assert edited.update(trained / "input.jsonl").label().equals(edited.label())
    updated = edited.update(planted_rows()[300:400])
    assert updated.label()[:100].drop(columns="id").equals(updated.label(planted_rows()[300:400]).drop(columns="id"))


def test_an_update_keeps_the_theta_tie_and_the_parents_of_topics_that_it_does_not_see():
    rows = planted_rows()
    model = hartm_spark.fit(rows[:600], [3, {"topics": 9, "interlevel": "theta"}])
    news = [row for row in rows[600:] if row["label"] == "leaf 0"]
    updated = model.update(news)
    assert np.allclose(updated.levels[1].psi, model.levels[1].psi, atol=0.25)
    assert np.array_equal(updated.levels[1].psi.argmax(1), model.levels[1].psi.argmax(1))
    assert not np.array_equal(updated.levels[1].psi, model.update(news, interlevel="phi").levels[1].psi)


def test_pythons_errors_quote_a_users_text_as_it_is(tmp_path):
    cell = "git --out --set foo file:///x, probably --text-column y"
    file = tmp_path / "commands.csv"
    for contents in (f'text\nfine\n"{cell}",extra\n', f'"{cell}",id\na,b\n'):
        file.write_text(contents)
        with pytest.raises(hartm_spark.InputError) as raised:
            hartm_spark.fit(file, 1, text_column="text")
        assert cell in str(raised.value)
    with pytest.raises(
        hartm_spark.InputError, match=r"'git --out --set foo'.*; to set such records aside, bad_records"
    ):
        hartm_spark.fit([{"text": "tea", "day": "git --out --set foo"}], 1, date_column="day")
