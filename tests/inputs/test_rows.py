"""CSV, TSV and JSON as they are really saved."""

import csv
import datetime
import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hartm_spark import InputError
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.cells import as_weight
from tests.inputs.helpers import bags, parse, words

EXPECTED = [("001", ["grün", "oak"]), ("002", ["elm"])]


@pytest.mark.parametrize(
    "text",
    [
        'id,text\n001,"oak,\ngrün ""oak"" \\"\n002,elm',
        "\ufeffID;Text;Other\r\n001;oak, grün;x\r\n;;\r\n002;elm;y\r\n",
        "Export of 2024, all rows\n\nid,text\n001,oak grün\n\n002,elm\n",
        "sep=;\nid;text\n001;oak grün\n002;elm\n",
        "id\ttext\n001\toak grün\n002\telm\n",
        "id|text\r001|oak grün\r002|elm\r",
        'id, text \n001, "oak, grün"\n002, elm\n',
        "id,text,,\n001,oak grün,,\n002,elm\n",
        "id,text\n001,oak grün\n\ufeffid,text\n002,elm\n",
        '"","id","text"\n"1","001","oak grün"\n"2","002","elm"\n',
    ],
)
def test_csv_dialects_give_the_same_documents(text):
    parsed = parse(text, "csv")
    assert (words(parsed.batch), parsed.rejects) == (EXPECTED, [])


@pytest.mark.parametrize("format", ["csv", "jsonl", "vw", "lines", "text"])
@pytest.mark.parametrize("encoding", ["cp1251", "utf-16", "utf-16-be"])
def test_another_encoding_is_read_when_named_and_refused_when_not(format, encoding):
    text = {"csv": "id,text\r\n1,дуб\r\n", "jsonl": '{"text": "дуб"}\n', "vw": "d oak дуб\n"}.get(format, "an oak, дуб")
    assert "дуб" in words(parse(text.encode(encoding), format, encoding=encoding).batch)[0][1]
    with pytest.raises(InputError, match="encoding='cp1251'"):
        parse(text.encode(encoding), format)


def test_utf_16_is_refused_though_only_a_later_line_shows_it():
    with pytest.raises(InputError, match="zero bytes"):
        parse("старый дуб\nyoung elm\n".encode("utf-16-le"), "lines")


@pytest.mark.parametrize(("row", "reason"), [("2,elm, ash", "3 cells"), ("2", "1 cells"), ('2,"elm" ash', "quoting")])
def test_a_broken_csv_row_is_kept_as_a_reject(row, reason):
    parsed = parse(f'id,text\n1,"oak\noak"\n{row}\n3,fir\n', "csv")
    assert words(parsed.batch) == [("1", ["oak"]), ("3", ["fir"])]
    assert [(reject.place, reject.record) for reject in parsed.rejects] == [("line 4", row)]
    assert reason in str(parsed.rejects[0].reason)


def test_quotes_can_be_plain_text():
    assert words(parse('id\ttext\n1\t"oak\n2\telm"\n', "tsv", quoting=False).batch) == [("1", ["oak"]), ("2", ["elm"])]


def test_a_missing_text_column_lists_the_header():
    with pytest.raises(InputError, match="no column 'text'; found key, body"):
        parse("A title\nkey;body\n1;oak\n", "csv")


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("jsonl", '\ufeff{"id": "001", "text": "oak grün"}\r\n\r\n{"ID": "002", "Text": "elm \\ud83d"}'),
        ("json", '[{"id": "001", "text": "oak gr\\u00fcn"},\n {"id": "002", "text": "elm"}]'),
        ("json", '{"id": "001", "text": "oak\u2028grün"}\n{"id": "002", "text": "elm"}\n'),
    ],
)
def test_json_forms_give_the_same_documents(format, text):
    assert words(parse(text, format).batch) == EXPECTED


@pytest.mark.parametrize("line", ['{"text": "cut o', "[1]", '{"text": {"a": 1}}', '{"text": "a"} x'])
def test_a_broken_json_line_is_kept_as_a_reject(line):
    parsed = parse(f'{{"id": 1, "text": "oak"}}\n{line}\n{{"id": 3, "text": "fir"}}\n', "jsonl")
    assert words(parsed.batch) == [("1", ["oak"]), ("3", ["fir"])]
    assert [(reject.place, reject.record) for reject in parsed.rejects] == [("line 2", line)]


def test_ids_stay_as_typed_and_missing_ones_name_the_line():
    text = '{"id": 12345678901234567890, "text": ""}\n\n{"id": 704.0010, "text": null}\n{"text": NaN}\n'
    assert bags(parse(text, "jsonl").batch) == [("12345678901234567890", {}), ("704.0010", {}), ("in.jsonl:4", {})]


@pytest.mark.parametrize(
    "cell",
    [
        ["red wine", "b"],
        "red wine, b",
        "red wine;b;",
        "red wine|b",
        '["red wine", "b"]',
        "['red wine', 'b']",
        "['red wine' 'b']",
    ],
)
def test_tags_come_as_a_list_or_as_one_cell(cell):
    batch = parse(json.dumps({"text": "", "tags": cell}), "jsonl", modalities={"tags": None}).batch
    assert bags(batch)[0][1] == {("tags", "red wine"): 1, ("tags", "b"): 1}


def test_a_cell_can_be_one_tag():
    batch = parse('{"text": "", "who": "Oak, A."}', "jsonl", modalities={"who": {"separator": "none"}}).batch
    assert words(batch)[0][1] == ["Oak, A."]


def test_text_columns_are_joined_and_token_lists_are_taken_as_they_are():
    joined = parse('{"title": "Oak", "body": "elm"}', "jsonl", text_column="title,body").batch
    assert words(joined)[0][1] == ["elm", "oak"]
    assert words(parse('{"text": ["New York", "a"]}', "jsonl").batch)[0][1] == ["New York", "a"]


def date_of(value, **settings):
    return parse(json.dumps({"text": "", "when": value}), "jsonl", date_column="when", **settings)


@pytest.mark.parametrize(
    "value",
    ["2024-03-05", "2024-03-05T23:10:00-08:00", "2024/03/05", "05.03.2024", "5 March 2024", "Mar 5, 2024", 20240305,
     "Tue, 05 Mar 2024 10:00:00 GMT", 1709640000, 1709640000000],
)  # fmt: skip
def test_dates_in_the_usual_spellings(value):
    assert date_of(value).batch.columns["date"].to_pylist() == [datetime.date(2024, 3, 5)]


def test_an_ambiguous_date_needs_its_format_and_nonsense_is_rejected():
    with pytest.raises(InputError, match=r"line 1: the date '05/03/2024' is ambiguous.*date_format"):
        date_of("05/03/2024")
    assert date_of("05/03/2024", date_format="%d/%m/%Y").batch.columns["date"][0].as_py() == datetime.date(2024, 3, 5)
    for value in ("soon", "March 5", 45000):
        assert "is not a date" in str(date_of(value).rejects[0].reason)


def test_a_record_over_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr("hartm_spark.inputs.records.MAX_RECORD", 30)
    for format, line in [("jsonl", '{"text": "%s"}'), ("vw", "d %s"), ("lines", "%s")]:
        parsed = parse(f"{line % 'oak'}\n{line % ('elm ' * 10)}\n", format)
        assert len(parsed.batch) == 1
        assert "over the limit" in str(parsed.rejects[0].reason)


CELL = st.text("ab é,;\t|\"\n\r\\'", max_size=12)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(CELL, min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_csv_and_json_lines_round_trip_any_cell(cells, delimiter, quoting):
    rows = [{"id": f"0{number}", "text": cell, "note": cell} for number, cell in enumerate(cells)]
    file = io.StringIO(newline="")
    writer = csv.DictWriter(file, list(rows[0]), delimiter=delimiter, quoting=quoting)
    writer.writeheader()
    writer.writerows(rows)
    from_csv = parse(file.getvalue(), "csv", keep_columns="note").batch
    from_json = parse("\n".join(map(json.dumps, rows)), "jsonl", keep_columns="note").batch
    assert from_csv.columns["note"].to_pylist() == from_json.columns["note"].to_pylist() == cells
    assert bags(from_csv) == bags(from_json)


@pytest.mark.parametrize(("cell", "weight"), [("1,5", 1.5), ("0,125", 0.125), (" 2 ", 2), ("N/A", None), (0.5, 0.5)])
def test_a_weight_is_read_as_people_write_it(cell, weight):
    assert as_weight(cell) == weight


def test_a_comma_that_could_part_thousands_is_not_guessed_at():
    with pytest.raises(BadRecord, match="with a point for decimals"):
        as_weight("1,500")
