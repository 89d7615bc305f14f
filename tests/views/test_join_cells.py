"""What `export --join` makes of the user's own cells."""

import csv
import datetime
import gzip
import json
from decimal import Decimal

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

ADDED = ["status", "topic_1", "name_1", "probability_1", "topic_2", "name_2", "probability_2", "labelled_by", "fit"]


@pytest.fixture
def join(hartm, folder, tmp_path):
    def run(ending, *sources, more=()):
        out = tmp_path / f"out.{ending}"
        hartm("export", folder, *(part for source in sources for part in ("--join", source)), "--out", out, *more)
        return out

    return run


@pytest.fixture
def written(tmp_path):
    def write(name, text):
        file = tmp_path / name
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return file

    return write


def csv_rows(file):
    with file.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def sheet_rows(file):
    return [list(row) for row in openpyxl.load_workbook(file).active.values]


def json_rows(file):
    return [json.loads(line, parse_float=Decimal) for line in file.read_text().splitlines()]


@pytest.mark.parametrize(("name", "mark"), [("a.csv", ","), ("a.csv.gz", ";"), ("a.tsv", "\t")])
def test_the_cells_of_a_csv_file_stay_as_typed(join, written, name, mark, monkeypatch):
    monkeypatch.setattr("hartm_spark.inputs.own_rows._CHUNK_ROWS", 2)
    rows = [
        ["id", "text", "zip", "zip", "", "Status"],
        ["007", "bus route\r\ndriver", "00501", "NULL", "12345678901234567890", "open"],
        ["007", "", "1", "NA", "-1.50e-3", ""],
        ["x", "coffee beans", "2", "3", "03/04/2024", "поезд 🚆"],
    ]
    lines = (mark.join(f'"{cell}"' if "\n" in cell else cell for cell in row) for row in rows)
    source = written(name, "A title\n\n" + "\n".join(lines) + "\n")
    found = csv_rows(join("csv", source))
    assert [row[:6] for row in found] == rows
    assert found[0][6:] == ["hartm_status", *ADDED[1:]]
    assert [(row[6], row[11]) for row in found[1:]] == [("ok", "buses"), ("empty", ""), ("ok", "coffee")]
    assert [[cell or "" for cell in row[:6]] for row in sheet_rows(join("xlsx", source))[2:]] == rows[2:]
    for table in (pq.read_table(join("parquet", source)).to_pylist(), json_rows(join("jsonl", source))):
        assert list(table[0])[:6] == ["id", "text", "zip", "zip.1", "", "Status"]
        assert [list(row.values())[:6] for row in table] == rows[1:]


def test_rows_that_are_broken_or_no_documents_stay_in_their_places(join, written):
    lines = [
        "id,text,date,n",
        "1,bus,2001,2",
        "2,tea,2001,3,4",
        ",,,",
        "",
        "3,tea,never,4",
        "4,coffee,2001,5",
        "Total,,,11",
    ]
    found = pd.read_csv(join("csv", written("a.csv", "\n".join(lines))), dtype=str, keep_default_na=False)
    assert found[["id", "status", "name_2", "broken_record"]].values.tolist() == [
        ["1", "ok", "buses", ""], ["2", "rejected", "", "2,tea,2001,3,4"], ["", "skipped", "", ""],
        ["3", "rejected", "", ""], ["4", "ok", "coffee", ""], ["Total", "skipped", "", ""],
    ]  # fmt: skip
    found = json_rows(join("jsonl", written("a.jsonl", '{"text": "bus\n{"text": "coffee"}\n')))
    assert [(row.get("broken_record"), row["name_2"]) for row in found] == [('{"text": "bus', None), (None, "coffee")]
    assert csv_rows(join("csv", written("b.jsonl", 'x\n{"text": "tea"}\n')))[0][:2] == ["text", "broken_record"]


def test_formulas_stay_text(join, written):
    source = written("a.csv", "text,=A1\nbus,=1+1\n")
    assert [row[1] for row in csv_rows(join("csv", source))] == ["'=A1", "'=1+1"]
    cells = openpyxl.load_workbook(join("xlsx", source)).active["B"]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=A1", "s"), ("=1+1", "s")]


@pytest.mark.parametrize("layout", ["a.jsonl", "a.json"])
def test_json_keeps_its_numbers_and_nesting(join, written, layout, monkeypatch):
    monkeypatch.setattr("hartm_spark.inputs.own_rows._CHUNK_ROWS", 1)
    lines = [
        '{"text": "bus", "n": 1, "x": 1.50, "big": 9007199254740993, "o": {"a": [1, 2.5], "b": {}}, "s": "1.5", "m":1}',
        r'{"text": "tea \ud83d", "n": 2.5, "x": 0.12345678901234567890, "o": {"c": null}, "m": [true], "late": false}',
    ]
    source = written(layout, "\n".join(lines) if layout == "a.jsonl" else f"[{', '.join(lines)}]")
    for row, line in zip(json_rows(join("jsonl", source)), lines, strict=True):
        assert {name: row[name] for name in row if name not in ("id", *ADDED)} == json.loads(line, parse_float=Decimal)
    assert pq.read_table(join("parquet", source)).select(["n", "x", "big", "o", "m", "late"]).to_pydict() == {
        "n": [1, 2.5], "x": ["1.50", "0.12345678901234567890"], "big": [9007199254740993, None],
        "o": [{"a": [1, 2.5], "b": "{}", "c": None}, {"a": None, "b": None, "c": None}],
        "m": ["1", "[true]"], "late": [None, False],
    }  # fmt: skip
    nested = '{"a": [1, 2.5], "b": {}}'
    assert csv_rows(join("csv", source))[1][:6] == ["bus", "1", "1.50", "9007199254740993", nested, "1.5"]
    assert sheet_rows(join("xlsx", source))[1][:6] == ["bus", 1, 1.5, "9007199254740993", nested, "1.5"]


@pytest.mark.parametrize("write", [pq.write_table, pyarrow.feather.write_feather], ids=["parquet", "arrow"])
def test_stored_types_stay(join, tmp_path, write):
    table = pa.table(
        {
            "text": pa.array(["bus", None], pa.large_string()),
            "small": pa.array([1, None], pa.int8()),
            "huge": pa.array([2**64 - 1, 0], pa.uint64()),
            "price": pa.array([Decimal("1.50"), None], pa.decimal128(9, 2)),
            "ratio": pa.array([0.3, float("inf")], pa.float32()),
            "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Paris")),
            "blob": [b"\xff\x00", None],
            "kind": pa.array(["a", "b"]).dictionary_encode(),
            "nested": [[{"a": 1}], []],
            "nothing": pa.nulls(2),
            "far": pa.array([3_000_000, 0], pa.date32()),
        }
    )
    source = tmp_path / ("a.parquet" if write is pq.write_table else "a.arrow")
    write(table, source)
    found = pq.read_table(join("parquet", source))
    assert found.select(table.column_names).equals(table)
    assert found["name_2"].to_pylist() == ["buses", None]
    at = "2023-11-14 23:13:20.123456789+01:00"
    assert csv_rows(join("csv", source))[1][1:9] == ["1", str(2**64 - 1), "1.50", "0.3", at, "/wA=", "a", '[{"a": 1}]']
    assert sheet_rows(join("xlsx", source))[1][1:6] == [1, str(2**64 - 1), 1.5, 0.3, at]
    assert json_rows(join("jsonl", source))[0]["nested"] == [{"a": 1}]


def test_a_pandas_index_and_partition_folders_stay(join, tmp_path):
    frame = pd.DataFrame(
        {"text": ["bus", "coffee"], "n": pd.array([1, None], "Int64")}, pd.Index(["a", "b"], name="key")
    )
    (tmp_path / "in/year=2024").mkdir(parents=True)
    frame.to_parquet(tmp_path / "in/year=2024/part.parquet")
    found = pd.read_parquet(join("parquet", tmp_path / "in"))
    pd.testing.assert_frame_equal(found[["text", "n"]], frame)
    assert found["year"].tolist() == ["2024", "2024"]


def test_a_workbooks_cells_keep_their_types(join, tmp_path):
    moment, day = datetime.datetime(2024, 3, 4, 5, 6, 7), datetime.datetime(2024, 3, 4)
    rows = [
        ["text", "n", "when", "yes", "zip"],
        ["bus", 0.123456, moment, True, 501, None, "a note"],
        [],
        ["tea", 7, day],
    ]
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.active["E2"].number_format = "00000"
    book.active["A9"].number_format = "0"
    book.create_sheet("more").append(["n", "text"])
    book["more"].append([8, "coffee"])
    book.save(tmp_path / "a.xlsx")
    header, *found = sheet_rows(join("xlsx", tmp_path / "a.xlsx"))
    assert [row[:7] for row in found] == [
        ["bus", 0.123456, moment, True, "00501", None, "a note"], [None] * 7, ["tea", 7, day, *[None] * 4],
        ["coffee", 8, *[None] * 5],
    ]  # fmt: skip
    assert [row[header.index("status")] for row in found] == ["ok", "skipped", "ok", "ok"]
    assert found[-1][header.index("source")] == "a.xlsx, more"
    assert pq.read_table(join("parquet", tmp_path / "a.xlsx"))["when"].to_pylist() == [moment, None, day, None]


def test_several_files_come_in_the_order_given_with_all_their_columns(join, written):
    sources = written("z.csv", "text,a\nbus,1\n"), written("in/b.jsonl", '{"b": 2, "text": "coffee"}\n').parent
    found = pq.read_table(join("parquet", *sources)).select(["a", "b", "name_2", "source"]).to_pylist()
    assert [list(row.values()) for row in found] == [["1", None, "buses", "z.csv"], [None, 2, "coffee", "in/b.jsonl"]]


def test_texts_without_columns_become_a_table(join, written):
    written("in/b.txt", "coffee beans")
    found = json_rows(join("jsonl", written("in/a.txt", "bus\nroute").parent))
    assert [(row["source"], row["text"], row["name_2"]) for row in found] == [
        ("a.txt", "bus\nroute", "buses"), ("b.txt", "coffee beans", "coffee"),
    ]  # fmt: skip


def test_a_file_is_read_as_training_read_it(hartm, tmp_path):
    source, text = tmp_path / "a.csv", "1;поезд вагон рельсы\n2;чай чайник чашка\n" * 3
    source.write_bytes(text.encode("cp1251"))
    reading = ("--encoding", "cp1251", "--set", "header=false", "--text-column", "2")
    hartm("train", source, "--out", tmp_path / "own", "--levels", 2, *reading)
    for encoding in ("cp1251", "utf-8"):
        source.write_bytes(text.encode(encoding))
        assert "6 have their" in hartm("export", tmp_path / "own", "--join", source, "--out", tmp_path / "out.csv").err
        assert [row[:2] for row in csv_rows(tmp_path / "out.csv")[:2]] == [["1", "2"], ["1", "поезд вагон рельсы"]]
