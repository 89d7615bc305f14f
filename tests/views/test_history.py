"""What the page and the server make of a model that has been updated."""

import json
import shutil

import pyarrow as pa
import pyarrow.compute as pc

import hartm_spark
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.serve.site import open_site
from hartm_spark.views.page.history import updates
from hartm_spark.workflows.models import open_model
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


def test_updates_outlast_other_versions_but_not_becoming_private(hartm, tmp_path):
    def remembered(name):
        page = (tmp_path / name / "report.html").read_text("utf-8")
        return list(open_model(str(tmp_path / name)).model.record.updates), '"updates":[]' not in page

    texts = [row["text"] for year in (1, 2, 3) for row in updated.batch(year, [3] * 5)]
    model = hartm_spark.fit(texts[:15], [3], passes=2).update(texts[15:30], passes=2).update(texts[30:], passes=2)
    model.save(tmp_path / "updated")
    (tmp_path / "in.csv").write_text("\n".join(map(json.dumps, ["text", *texts])))
    hartm("edit", tmp_path / "updated", "--merge", "L1T1,L1T2", "--out", tmp_path / "edited")
    hartm("add-level", tmp_path / "edited", tmp_path / "in.csv", "--topics", 4, "--out", tmp_path / "deeper")
    hartm("rename", tmp_path / "deeper", "L1T1", "Mine")
    assert remembered("edited") == remembered("deeper") == ([1, 2], True)
    hartm("edit", tmp_path / "deeper", "--set", "keep_text=false", "--out", tmp_path / "private")
    assert remembered("private") == ([], False)
    later = hartm_spark.load(tmp_path / "private").update(["tea bus"], passes=1).update(["bus rail"], passes=1)
    assert list(later._hierarchy.record.updates) == [3, 4]
