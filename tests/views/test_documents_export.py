import csv
import datetime
import io

import openpyxl
import pandas as pd
import pytest

import hartm_spark
from hartm_spark.views import spreadsheets
from tests.views import handmade

HEADER = ["id", "status", "topic_1", "name_1", "probability_1", "topic_2", "name_2", "probability_2"]
AWKWARD = ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "a;=1", "007", "1e5", "-0.5", "TRUE", 'a,"b"\nc', "поезд 🚆"]
AWKWARD += ["<r><t>x</t></r>", "<r>&</r>", "{=1}", "http://site.test/"]


def read_csv(file):
    return list(csv.DictReader(io.StringIO(file.read_bytes().decode("utf-8-sig"), newline="")))


def read_sheets(file):
    return {sheet.title: list(sheet.iter_rows()) for sheet in openpyxl.load_workbook(file)}


@pytest.fixture
def table_of(tmp_path):
    def write(rows, **settings):
        model = handmade.hierarchy()
        return handmade.write_table(handmade.labelled(model, rows, **settings), tmp_path / "table", model=model)

    return write


def test_documents_csv_is_what_label_gives_and_then_the_carried_columns(hartm, folder, tmp_path):
    hartm("rename", folder, "L2T1", "Tea")
    hartm("export", folder, "--out", tmp_path / "documents.csv")
    found = pd.read_csv(tmp_path / "documents.csv", dtype={"id": str}).set_index("id", drop=False)
    assert list(found) == [*HEADER, "title", "date", "shelf", "labelled_by", "fit"]
    assert set(found["labelled_by"]) == {handmade.hierarchy().version}
    labels = hartm_spark.load(folder).label().set_index("id", drop=False)
    pd.testing.assert_frame_equal(found[[*HEADER, "fit"]], labels.fillna(float("nan")), check_dtype=False, atol=1e-6)
    shown = found.loc["tea-2", ["name_1", "name_2", "title", "date", "shelf"]]
    assert shown.tolist() == ["drinks", "Tea", "On tea 2", "2001-01-01", "shelf 0"]


def test_the_workbook_has_topics_edges_and_documents(hartm, folder, tmp_path):
    hartm("export", folder, "--out", tmp_path / "all.xlsx")
    sheets = pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, engine="openpyxl", dtype={"id": str})
    assert {name: len(sheet) for name, sheet in sheets.items()} == {"topics": 7, "edges": 6, "documents": 23}
    assert sheets["topics"]["name"][2] == handmade.MARKUP_NAME
    assert sheets["topics"]["share"][0] == 0.5
    row = sheets["documents"].set_index("id").loc["bus-1"]
    assert (row["name_2"], row["probability_2"], row["date"]) == (
        "buses",
        pytest.approx(1),
        datetime.datetime(2002, 1, 1),
    )


def test_cells_stay_text(hartm, folder, tmp_path, table_of):
    table = table_of([{"id": cell, "title": cell, "shelf": cell, "text": "tea", "date": "1790"} for cell in AWKWARD])
    hartm("export", folder, "--table", table, "--out", tmp_path / "all.xlsx")
    for row, cell in zip(read_sheets(tmp_path / "all.xlsx")["documents"][1:], AWKWARD, strict=True):
        assert [(row[at].value, row[at].data_type) for at in (0, 8, 10)] == [(cell, "s")] * 3
        assert row[9].value == "1790-01-01"  # Excel has no such date.

    hartm("export", folder, "--table", table, "--out", tmp_path / "documents.csv")
    expected = ["'=1+1", "'+A1", "'-A1", "'@SUM(A1)", "' =1", "a;'=1", *AWKWARD[6:]]
    rows = read_csv(tmp_path / "documents.csv")
    assert [(row["id"], row["title"], row["shelf"]) for row in rows] == [(cell,) * 3 for cell in expected]


def test_what_is_too_long_for_excel_is_continued_or_cut(hartm, folder, tmp_path, table_of, monkeypatch):
    monkeypatch.setattr(spreadsheets, "SHEET_ROWS", 10)
    table = table_of([{"id": str(number), "text": "tea", "title": "x" * 2000 * number} for number in range(20)])
    assert "3 longer cells were cut" in hartm("export", folder, "--table", table, "--out", tmp_path / "all.xlsx").err
    sheets = read_sheets(tmp_path / "all.xlsx")
    assert list(sheets) == ["topics", "edges", "documents", "documents 2"]
    assert [row[0].value for row in sheets["documents 2"]] == ["id", *map(str, range(10, 20))]


def test_kept_columns_keep_their_values_whatever_their_names(hartm, folder, tmp_path, table_of):
    kept = {"name_1": "a", "=b": "b", "whole_text": "c"}
    table = table_of([{"text": "tea"} | kept], keep_columns=list(kept), keep_text="full")
    hartm("export", folder, "--table", table, "--out", tmp_path / "documents.csv")
    (row,) = read_csv(tmp_path / "documents.csv")
    assert [row[name] for name in ("name_1", "input_name_1", "'=b", "input_whole_text")] == ["drinks", "a", "b", "c"]
    assert "whole_text" not in row
    assert 0 <= float(row["fit"]) <= 1


def test_an_older_tables_kept_column_named_fit_is_exported(hartm, folder, tmp_path):
    rows = handmade.labelled(handmade.hierarchy(), [{"text": "tea"}]).drop_columns("fit")
    table = handmade.write_table(rows.append_column("fit", [["snug"]]), tmp_path / "table", model=handmade.hierarchy())
    hartm("export", folder, "--table", table, "--out", tmp_path / "documents.csv")
    assert read_csv(tmp_path / "documents.csv")[0]["fit"] == "snug"


def test_a_branch_has_only_its_documents(hartm, folder, tmp_path):
    hartm("export", folder, "--branch", "l2t4", "--out", tmp_path / "documents.csv")
    assert sorted(row["id"] for row in read_csv(tmp_path / "documents.csv")) == ["bus-1", "bus-2", "bus-3", "bus-4"]


def test_a_depth_drops_the_lower_levels_columns(hartm, folder, tmp_path):
    for out in (tmp_path / "documents.csv", f"{tmp_path}/parts/", tmp_path / "all.xlsx"):
        hartm("export", folder, "--depth", 1, "--out", out)
    sheets = pd.read_excel(tmp_path / "all.xlsx", sheet_name=None, engine="openpyxl")
    for found in (
        *map(pd.read_csv, [tmp_path / "documents.csv", tmp_path / "parts/part-00000.csv"]),
        sheets["documents"],
    ):
        assert (list(found)[:6], len(found)) == ([*HEADER[:5], "title"], 23)
    assert sheets["topics"]["topic"].tolist() == ["L1T1", "L1T2"]


@pytest.mark.parametrize("name", ["documents.csv", "all.xlsx"])
def test_only_an_earlier_export_is_replaced(hartm, folder, tmp_path, name):
    out = tmp_path / name
    hartm("export", folder, "--out", out)
    hartm("export", folder, "--out", out)
    own = pd.DataFrame({"id": [1], "status": ["new"], "text": ["tea"]})
    own.to_csv(out, index=False) if name.endswith("csv") else own.to_excel(out, engine="xlsxwriter")
    before = out.read_bytes()
    assert "is not replaced" in hartm("export", folder, "--out", out, code=2).err
    assert out.read_bytes() == before


@pytest.mark.parametrize(
    ("cell", "written"),
    [
        ("Steps:\n\n- open it\r\n- pay, then wait\n-- \nAnn\n=====", None),
        ("- open it", "'- open it"),
        ("a\n- SUM(A1)\n- cmd|x\n=1+1\n- 2+3\n- b;=c", "a\n'- SUM(A1)\n'- cmd|x\n'=1+1\n'- 2+3\n'- b;'=c"),
    ],
)
def test_lists_and_rules_inside_a_text_stay_as_typed(cell, written):
    assert spreadsheets.as_text(cell) == (written or cell)
