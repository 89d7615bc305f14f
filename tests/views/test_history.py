"""What the page and the server make of a model that has been updated."""

import json
import re
import shutil
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.engines.tables import MemoryTable
from hartm_spark.model.record import UpdateRecord
from hartm_spark.views.page.history import pasts, updates
from hartm_spark.workflows.train import next_version
from tests.serve.helpers import open_site
from tests.views import handmade, updated


def evidence(rows, topic="L2T2"):
    model, _ = updated.model_and_rows()
    return [(one["id"], one["snippet"]) for one in updates(model, MemoryTable(rows))[0]["evidence"][topic]]


def test_evidence_is_found_by_its_text_and_leaves_with_its_row():
    _, rows = updated.model_and_rows()
    first, *others = evidence(rows)
    assert [snippet[:7] for _, snippet in (first, *others)] == ["In 2003"] * 3
    assert evidence(rows.filter(pc.field("snippet") != first[1])) == others
    renumbered = updated.with_column(rows, "id", [f"again.txt:{at}" for at in range(len(rows))])
    assert [snippet for _, snippet in evidence(renumbered)] == [snippet for _, snippet in (first, *others)]
    assert evidence(pa.concat_tables([renumbered, rows])) == [first, *others]
    assert evidence(rows.drop_columns("document_key")) == []


def test_a_name_is_flagged_until_it_is_changed_or_fits_again():
    def flagged(model):
        return [topic for topic, past in pasts(model).items() if "drift" in past]

    model, _ = updated.model_and_rows()
    assert flagged(model) == ["L2T1"]  # Only the update before flagged L2T2.
    retry = model.record.with_update_past().changed(update=UpdateRecord(fade=0, new_topics=0, words={}))
    assert flagged(replace(model, record=retry)) == ["L2T1"]
    renamed = model.with_levels(lambda level: replace(level, topics=[replace(one, name="New") for one in level.topics]))
    assert flagged(renamed) == []


def test_a_kept_index_follows_a_deletion_and_a_relabelling(tmp_path):
    folder = updated.write(tmp_path / "model")
    model, rows = updated.model_and_rows()
    gone = evidence(rows)[0][1]

    def served(table):
        shutil.rmtree(folder / "documents")
        handmade.write_table(table, folder / "documents")
        site = open_site(str(folder), None, tmp_path / "index")
        return site.explorer.document(0, None)["labelled_by"], gone.encode() in site.page

    assert served(rows) == ("m-first", True)
    relabelled = updated.with_column(rows, "labelled_by", [model.version] * len(rows))
    assert served(relabelled.filter(pc.field("snippet") != gone)) == (model.version, False)
    assert not any(gone.encode() in file.read_bytes() for file in (tmp_path / "index").rglob("*") if file.is_file())


def test_updates_outlast_other_versions(hartm, tmp_path):
    def written(year, counts):
        (tmp_path / f"{year}.jsonl").write_text("\n".join(map(json.dumps, updated.batch(year, counts))))
        return tmp_path / f"{year}.jsonl"

    def shown(name):
        page = (tmp_path / name / "report.html").read_text("utf-8")
        return json.loads(re.search('type="application/json">(.*?)</script>', page)[1])["updates"]

    hartm("train", written(2001, [20] * 5), "--date-column", "date", "--levels", 5, "--out", tmp_path / "a")
    printed = hartm("update", tmp_path / "a", written(2002, [3, 3, 3, 3, 60]), "--out", tmp_path / "b").out
    assert printed.startswith("Documents: 72 added (2002-01-01); 172 in all")
    hartm("update", tmp_path / "b", tmp_path / "2001.jsonl", "--out", tmp_path / "c")
    repeat, first = shown("c")
    assert (repeat["number"], repeat["documents"]["again"], repeat["changes"], [first]) == (2, 100, [], shown("b"))
    grown = next(change["topic"] for change in first["changes"] if change["change"] == "grew")
    assert [(one["date"], "rail" in one["snippet"]) for one in first["evidence"][grown]] == [("2002-01-01", True)] * 3

    hartm("edit", tmp_path / "c", "--merge", "L1T1,L1T2", "--out", tmp_path / "d")
    hartm("add-level", tmp_path / "d", *tmp_path.glob("*.jsonl"), "--topics", 6, "--out", tmp_path / "e")
    hartm("rename", tmp_path / "e", "L1T1", "Mine")
    assert [(one["number"], one["changes"]) for one in shown("e")] == [(2, []), (1, first["changes"])]

    gone, *kept = first["evidence"][grown]
    hartm("forget", tmp_path / "c", gone["id"], "--out", tmp_path / "f")
    assert shown("f")[1]["evidence"][grown] == kept
    assert [f'"{gone["id"]}"' in (tmp_path / name / "model.json").read_text("utf-8") for name in "cf"] == [True, False]


def test_a_private_model_remembers_no_word_that_it_has_dropped():
    model, _ = updated.model_and_rows()
    model = next_version(model, private=True)
    remembered = json.dumps([update.model_dump(mode="json") for update in model.record.updates.values()])
    assert list(model.record.updates) == [1, 2]
    assert [word for word in ("bus", "buffet car", "cocoa", "diner", "ferries") if word in remembered] == [
        "bus",
        "buffet car",
    ]
