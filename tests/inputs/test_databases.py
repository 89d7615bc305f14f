"""What databases, trackers, survey tools, R and pandas put in their exports."""

import datetime
import io
import json

import pandas as pd
import pytest

import hartm_spark
from hartm_spark.inputs.objects import from_documents
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.dates import as_date
from hartm_spark.settings import parse_settings
from tests.engines.test_sources import read_all
from tests.inputs.helpers import parse, words

TREES = [("1", ["oak"]), ("2", ["elm"])]
TAGS = {"tags": {}}


def days(parsed):
    return [day and day.isoformat() for day in parsed.batch.columns["date"].to_pylist()]


@pytest.mark.parametrize("null", ["NULL", "\\N"])
def test_a_null_is_neither_a_word_nor_a_tag(null):
    parsed = parse(f"id\ttext\ttags\n1\toak\t{null}\n2\t{null}\tNA\n{null}\telm\t\n", "tsv", modalities=TAGS)
    assert words(parsed.batch) == [("1", ["oak"]), ("2", ["NA"]), (null, ["elm"])]


@pytest.mark.parametrize(
    "text",
    [
        "id,text\n1,oak\n2,elm\n\n(2 rows affected)\n",
        "text|id\noak|1\nelm|2\n(2 rows)\n",
        '"id","text"\n"7",1,"oak"\n"9",2,"elm"\n',
        '"id","text"\n"1","oak",\n"2","elm",\n',
        "id,text,Pick,\n,Open-Ended Response,Red,Blue\n1,oak,Red,\n2,elm,,Blue\n",
        "Respondent ID,id,text\n,,Response\n11,1,oak\n12,2,elm\n",
    ],
)
def test_what_an_export_adds_around_its_table_is_no_document(text):
    parsed = parse(text, "csv")
    assert (words(parsed.batch), parsed.rejects) == (TREES, [])


def test_tags_may_be_spread_over_columns_of_one_name():
    parsed = parse("id,text,Tags,Tags\n1,oak,old,very tall\n2,elm,young,\n", "csv", modalities=TAGS)
    assert words(parsed.batch) == [("1", ["oak", "old", "very tall"]), ("2", ["elm", "young"])]


@pytest.mark.parametrize(
    ("value", "spelling", "day"),
    [
        ("03/02/2024 1:01:02 PM", "%m/%d/%Y", "2024-03-02"),
        ("03/02/24, 13:01", "%d/%m/%y", "2024-02-03"),
        ("Fri Mar 15 2024 00:10:00 GMT+0100 (Central European Standard Time)", None, "2024-03-15"),
        ("0000-00-00 00:00:00", None, None),
    ],
)
def test_exported_dates(value, spelling, day):
    assert as_date(value, spelling) == (day and datetime.date.fromisoformat(day))


def test_a_spreadsheets_day_number_is_named():
    with pytest.raises(BadRecord, match="format its column as dates"):
        as_date("45366", None)


def test_mongodb_values_are_unwrapped():
    rows = [
        {"id": {"$oid": "65f4"}, "text": "oak", "at": {"$date": "2024-03-15T10:00:00Z"}, "tags": [{"$oid": "aa"}]},
        {"id": {"$numberLong": "2"}, "text": "elm", "at": {"$date": {"$numberLong": "-864000000"}}},
    ]
    parsed = parse("\n".join(map(json.dumps, rows)), "json", date_column="at", modalities=TAGS)
    assert words(parsed.batch) == [("65f4", ["aa", "oak"]), ("2", ["elm"])]
    assert days(parsed) == ["2024-03-15", "1969-12-22"]


@pytest.mark.parametrize("column", ["_source.text", "hits.hits._source.text"])
def test_a_path_from_the_top_of_a_reply_keeps_its_records_apart(column):
    hits = [{"id": name, "_source": {"text": text}} for name, [text] in TREES]
    assert words(parse(json.dumps({"hits": {"hits": hits}}), "json", text_column=column).batch) == TREES


def test_an_array_of_texts():
    assert words(parse('["oak", "elm"]', "json").batch) == [("in.json:1", ["oak"]), ("in.json:2", ["elm"])]


def test_a_zoned_parquet_timestamp_gives_its_day_in_utc():
    file = io.BytesIO()
    pd.DataFrame({"text": ["oak"], "at": [pd.Timestamp("2024-03-15 23:30", tz="America/New_York")]}).to_parquet(file)
    assert days(parse(file.getvalue(), "parquet", date_column="at")) == ["2024-03-16"]


def test_a_named_index_is_a_column():
    frame = pd.DataFrame({"id": [1, 2], "text": ["oak", "elm"]}).set_index("id")
    [batch] = from_documents(frame, parse_settings({}))
    assert words(batch) == TREES


@pytest.mark.parametrize("table", ["", "file_name,tags\n"])
def test_an_empty_metadata_table_leaves_the_texts(tmp_path, caplog, table):
    (tmp_path / "a.txt").write_text("old oak")
    (tmp_path / "metadata.csv").write_text(table)
    model = hartm_spark.fit(tmp_path, levels=[1], min_df=1, max_df=1.0, passes=1)
    assert model.label()["id"].tolist() == ["a.txt"]
    assert "has no rows" in caplog.text


def test_a_survey_without_the_text_column_suggests_its_question():
    with pytest.raises(hartm_spark.InputError, match="text_column='Opinion'"):
        parse("id,Opinion,Pick,\n,Open-Ended Response,Red,Blue\n1,old oak,Red,\n2,young elm,,Blue\n", "csv")


def kept(text, format="csv", *columns, **settings):
    parsed = parse(text, format, keep_columns=columns or "text", **settings)
    assert parsed.rejects == []
    rows = [[row[name] for name in columns or ["text"]] for row in parsed.batch.columns.to_pylist()]
    return rows if columns else [text for [text] in rows]


@pytest.mark.parametrize(
    ("format", "rows", "texts"),
    [
        ("tsv", ["oak\\nelm", "\\N"], ["oak\nelm", ""]),
        ("tsv", ['"Oak" it is\\r\\n\\tC:\\\\new', "\\\\N"], ['"Oak" it is\r\n\tC:\\new', "\\N"]),
        ("tsv", ["oak"] * 1500 + ["Q:\\nWhy?"], ["oak"] * 1500 + ["Q:\nWhy?"]),
        ("csv", ["\\N", "oak\\nelm"], ["", "oak\nelm"]),
        ("csv", ["An oak.\\nelm too", "ash\\nfir"], ["An oak.\nelm too", "ash\nfir"]),
    ],
)
def test_the_escapes_of_a_dump_are_decoded(format, rows, texts):
    mark = "," if format == "csv" else "\t"
    assert kept(f"id{mark}text\n" + "".join(f"{n}{mark}{row}\n" for n, row in enumerate(rows)), format) == texts


@pytest.mark.parametrize("mark", ",\t")
@pytest.mark.parametrize(
    "texts",
    [
        ["see C:\\new\\table.txt", "or .\\notes"],
        ["the $\\nu$ mass", "\\textit{so} \\theta"],
        ["CORP\\nancy", "CORP\\bob"],
        ["CORP\\nancy or CORP\\tom", "share \\\\nas01\\reports"],
        ["print \\n here", "a\\\\b"],
        ["say a\\nB", '"two\nlines"'],
    ],
)
def test_other_backslashes_stay(mark, texts):
    data = f"id{mark}text\n" + "".join(f"{n}{mark}{text}\n" for n, text in enumerate(texts))
    assert kept(data) == [text.strip('"') for text in texts]


def test_a_dump_of_one_column_is_decoded_line_by_line():
    found = words(parse("Oak.\\nElm\nC:\\new docs\\notes\n", "lines").batch)
    assert [tokens for _, tokens in found] == [["elm", "oak"], ["c", "docs", "new", "notes"]]


def test_spark_doubles_backslashes_only_between_quotes(tmp_path):
    def snippets(batch):
        return [(row["id"], row["snippet"]) for row in batch.columns.to_pylist()]

    path = tmp_path / "part-00000-0a1b-c000.csv"
    path.write_text('id,text\n1,"oak, C:\\\\old"\n2,"\\"elm\\""\n3,\\\\fir\n')
    assert [text for _, text in read_all(path, view=snippets)] == ["oak, C:\\old", '"elm"', "\\\\fir"]


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('"","id","text","tags"\n"1",1,NA,"NA"\n"2",2,"NA",NA\n', [["", "NA"], ["NA", ""]]),  # write.csv
        ('"text";"tags";"n"\n"a;NA;b";NA;1,5\nNA;"EU";2\n', [["a;NA;b", ""], ["", "EU"]]),  # write.csv2
        ("text,tags,n\noak,NA,1\nelm,tree,NA\n", [["oak", ""], ["elm", "tree"]]),  # readr
        ("text,tags\nold oak,NA\nNA,tree\n", [["old oak", ""], ["", "tree"]]),
        ("text,tags\nold oak,NA\nred elm,Latin America\n", [["old oak", "NA"], ["red elm", "Latin America"]]),
        ("text,tags\nold oak,NA\nNA,EU\n", [["old oak", "NA"], ["", "EU"]]),
        ("text,tags,n\noak,NA,1\nelm,EMEA,NA\nash,LatAm,2\n", [["oak", "NA"], ["elm", "EMEA"], ["ash", "LatAm"]]),
        ('"text","tags"\noak,NA\nelm,EU\n', [["oak", "NA"], ["elm", "EU"]]),
    ],
)
def test_na_is_empty_where_it_means_no_value(text, rows):
    assert kept(text, "csv", "text", "tags") == rows


@pytest.mark.parametrize(
    ("header", "rows", "totals"),
    [
        ("id,text,n", "1,oak,2\n2,elm,4", "Total,,6"),
        ("id,text,n", "1,oak,2\n2,elm,4", ',Grand total:,"$1,006.00"'),
        ("id,text,n", "1,oak,2\n2,elm,4", "Итого,2"),
        (",id,text", "0,1,oak\n1,2,elm", "Total,3,"),
        ("text,n", "oak,2.5\nelm,4", "TOTAL,6.5"),
        ("kind,text,n", "a,oak,2\na Total,,2\nb,elm,4", "b Total,,4"),
    ],
)
def test_a_row_of_totals_is_no_document(header, rows, totals):
    assert kept(f"{header}\n{rows}\n{totals}\n") == ["oak", "elm"]


@pytest.mark.parametrize(
    "text",
    [
        "id,text,n\n1,oak,2\n2,elm,4\n3,Total,6",
        "id,text,n\n1,oak,2\n2,elm,4\n,Total waste of money,6",
        "text,n\noak,2\nelm,4\nTotal,5",
        "text\noak\nelm\nTotal",
        "firm,text,n\nShell,oak,2\nEsso,elm,4\nTotal,fir,6",
        "firm,id,text\nShell,1,oak\nEsso,2,elm\nTotal,7,",
    ],
)
def test_a_document_may_say_total(text):
    assert len(kept(text)) == 3
