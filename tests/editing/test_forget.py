"""hartm forget."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import hartm_spark
from hartm_spark.model.memory import RARE_WORDS
from tests.cli.helpers import documents, manifest, vocabulary
from tests.editing.helpers import ROWS
from tests.workflows.helpers import contents, write_rows
from tests.workflows.test_privacy import SECRET, named_after_the_secret, readable

DATED = [row | {"title": "Plain", "year": 2000 + number % 4} for number, row in enumerate(ROWS[:40])]
COLUMNS = {"title_column": "title", "date_column": "year", "modalities": {"tags": {}}, "min_df": 1, "passes": 2}
KEPT = Path(__file__).parents[1] / "storage"


def secret(name, text=None):
    """Some of its own words lie beyond the snippet."""
    text = text or f"{SECRET.title()} Lane, " * 25 + f"{ROWS[0]['text']} {SECRET}ery"
    return {"id": name, "title": f"{SECRET} title", "text": text, "tags": [f"{SECRET} tag"], "year": 2003}


def leaks(folder):
    return [file.name for file in folder.rglob("*") if file.is_file() and SECRET in readable(file).lower()]


def ids(model):
    return sorted(model.table("documents")["id"])


@pytest.fixture(scope="module")
def dated():
    return hartm_spark.fit([*DATED, secret("s"), {"id": "undated", "text": ROWS[0]["text"]}], [2, 5], **COLUMNS)


def test_no_file_has_a_word_of_a_forgotten_document(hartm, tmp_path, engine):
    source = write_rows(tmp_path / "rows.jsonl", [*DATED, secret("s")])
    source.write_text(source.read_text() + f'{{"id": "u", "text": "{SECRET} is cut off\n')
    old = named_after_the_secret(hartm_spark.fit(source, [2, 5], **COLUMNS, passage_length=30, bad_records="skip"))
    assert SECRET in " ".join(old.table("topics")["name"]).lower()
    old.edit(merge=[["L2T1", "L2T2"]]).save(tmp_path / "old")
    before = contents(tmp_path / "old")
    assert len(leaks(tmp_path / "old")) >= 6

    hartm("forget", tmp_path / "old", "s", "--out", tmp_path / "new", "--engine", engine)
    assert leaks(tmp_path / "new") == []
    assert contents(tmp_path / "old") == before
    assert all(file.stat().st_nlink == 1 for file in (tmp_path / "new").rglob("*") if file.is_file())
    for table in ("documents", "passages"):
        rows = [row for row in documents(tmp_path / "old" / table) if row["id"] != "s"]
        assert sorted(map(str, documents(tmp_path / "new" / table))) == sorted(map(str, rows))
    assert json.loads((tmp_path / "new/rejects.jsonl").read_text())["place"] == "line 42"
    assert all(hartm_spark.load(tmp_path / "new").table("topics")["name"])


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ([secret("s"), secret("t")], {}),
        ([secret("s"), secret("t")], {"model": "lsi"}),
        ([secret("s")], {"model": "pachinko", "levels": [2, 3]}),
        ([secret(name, f"{ROWS[number]['text'][:90]} {SECRET}") for number, name in enumerate("stu")], {}),
    ],
    ids=["copies", "lsi", "pachinko", "different texts"],
)
def test_words_that_only_forgotten_documents_share_go_too(rows, settings, tmp_path):
    old = hartm_spark.fit([*DATED, *rows], **{"levels": 2} | COLUMNS | settings)
    new = old.forget(row["id"] for row in rows)
    new.save(tmp_path / "new")
    assert SECRET in old.tokens()
    assert leaks(tmp_path / "new") == []
    assert len(new.tokens()) > 0.7 * len(old.tokens())
    assert "d1" in set(new.similar(ROWS[1]["text"], top=2)["id"])  # In two dimensions, another is as near.


def test_dates_and_a_file_of_ids_add_up_and_undated_documents_stay(hartm, dated, tmp_path):
    dated.save(tmp_path / "old")
    (tmp_path / "ids.txt").write_text("d2\r\n\r\nd3\r\n", encoding="utf-8-sig")
    flags = ("--ids", tmp_path / "ids.txt", "--before", "2002-01-01", "--out", tmp_path / "new")
    assert "23 forgotten, 19 kept" in hartm("forget", tmp_path / "old", "d6", *flags).err
    kept = {row["id"] for row in DATED if row["year"] >= 2002} - {"d2", "d3", "d6"}
    assert ids(hartm_spark.load(tmp_path / "new")) == sorted({*kept, "s", "undated"})
    assert len(manifest(tmp_path / "new")["deleted"]) == 3 * 2  # by id and by text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "nothing to forget"),
        (("s", "nobody", "d999"), "no document 'nobody', 'd999'"),
        (("--before", "soon"), "--before soon is not a date"),
        (("undated", "--before", "2020"), "no document would be left"),
        (("--ids", "missing.txt"), "is not found"),
    ],
)
def test_a_bad_command_writes_nothing(hartm, dated, tmp_path, arguments, message):
    dated.save(tmp_path / "old")
    assert message in hartm("forget", tmp_path / "old", *arguments, "--out", tmp_path / "new", code=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["old"]


def test_a_forgotten_document_does_not_come_back(dated):
    new = dated.forget("s")
    later = new.update([secret("s"), DATED[0], DATED[1] | {"id": "fresh"}], passes=1)
    assert ids(later) == sorted([*ids(new), "fresh"])
    assert SECRET not in later.tokens()


def test_rare_words_are_not_remembered_of_what_is_forgotten_or_made_private(model):
    kept = [model.edit(hide=["L2T1"]), model.edit(ROWS[:9], hide=["L2T1"])]
    assert all(RARE_WORDS in one._hierarchy.memory for one in kept)
    assert not any(RARE_WORDS in one._hierarchy.memory for one in (model.forget("d0"), model.edit(keep_text=False)))


def test_a_derived_id_of_two_runs_is_told_apart():
    texts = [row["text"] for row in DATED]
    model = hartm_spark.fit(texts[:30], 2, passes=1).update(pd.Series(texts[30:], range(30, 40)), passes=1)
    with pytest.raises(hartm_spark.InputError, match="2 different documents have the id 'document:3'") as refusal:
        model.forget(["document:3"])
    name = re.search(rf"'(document:3@\w+)' \(undated, '{texts[32][:40]}", str(refusal.value))[1]
    new = model.forget(name)
    snippets = new.table("documents")["snippet"]
    assert sorted(snippets) == sorted(text[:280].strip() for text in texts if text != texts[32])
    assert snippets[33] == texts[33][:280].strip()
    assert len(new.update(texts[31:34], passes=1).label()) == 39


def test_an_export_does_not_move_into_the_new_folder(hartm, dated, tmp_path):
    for name in ("old", "new"):
        dated.save(tmp_path / name)
    (tmp_path / "new/documents.csv").write_text(SECRET)
    refused = hartm("forget", tmp_path / "old", "s", "--out", tmp_path / "new", "--overwrite", code=2)
    assert "holds documents.csv" in refused.err


@pytest.mark.parametrize("kept", ["format-1", "private-3"])
def test_a_released_model_forgets(hartm, tmp_path, kept):
    old = KEPT / kept / "model"
    first, *others = documents(old / "documents")
    hartm("forget", old, first["id"], "--out", tmp_path / "new")
    assert documents(tmp_path / "new/documents") == others
    assert vocabulary(tmp_path / "new") == vocabulary(old)
