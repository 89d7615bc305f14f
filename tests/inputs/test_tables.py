"""Headers, quotes and workbooks."""

import datetime
import io
import re
import zipfile

import openpyxl
import pandas as pd
import pytest

from hartm_spark import InputError
from tests.inputs.helpers import parse, words

TREES = [("1", ["oak"]), ("2", ["elm"])]


@pytest.mark.parametrize(
    "text",
    [
        "Text\nid,text\n1,oak\n2,elm\n",
        "text,,\n,,\nid,kind,text\n1,a,oak\n2,b,elm\n",
        "Export,text\nid,text\n1,oak\n2,elm\n",
        "Type;Text\nRows;2\n\nid;kind;text\n1;a;oak\n2;b;elm\n",
        "Sent by,Ann\nid,text\n1,oak\n2,elm\n",
        'The 12" report\n"Trees, 2024\nid,text\n1,oak\n2,elm\n',
        'id,"Kind of\r\ntree",text\r\n1,a,oak\r\n2,b,elm\r\n',
        "id,text,\n1,oak,note\n2,elm,note\n",
        'id,text\nRow,Which tree?\n"{""ImportId"":""a""}","{""ImportId"":""b""}"\n1,oak\n2,elm\n',
        "StartDate,id,text\nStart Date,Row,Which tree?\n2024-01-05,1,oak\n2024-01-06,2,elm\n",
    ],
)
def test_only_the_rows_of_the_table_are_documents(text):
    parsed = parse(text, "csv")
    assert (words(parsed.batch), parsed.rejects) == (TREES, [])


@pytest.mark.parametrize(
    "text",
    [
        "key,sort,body\n1,text,an old oak\n2,film,an elm\n",
        "key,sort,body\nab,film,an old oak\ncd,text,an elm\nef,film,a fir\n",
        "key,sort,body\n1,film,an old oak\n\n2,Text,an elm\n3,film,a fir\n",
        "key,sort,body\n1,film;text;map,an old oak\n2,film;text;map,an elm\n",
        'key,sort,body\n1,film,"an old oak\ntext\nand an elm"\n',
        "Text\nkey;sort;body\n1;film;an old oak\n2;film;an elm\n",
        "Field,text,\nkey,sort,body\n1,film,an old oak\n2,film,an elm\n",
    ],
)
def test_a_cell_that_says_text_is_not_a_header(text):
    with pytest.raises(InputError, match=r"found key, sort, body; .* text_column='body'$"):
        parse(text, "csv")


@pytest.mark.parametrize("title", ["", "My trees\n\n"])
def test_a_table_of_one_column_may_hold_other_delimiters(title):
    batch = parse(f'{title}text\noak; elm\n"fir, ash"\nyew | box\n', "csv").batch
    assert [found for _, found in words(batch)] == [["elm", "oak"], ["ash", "fir"], ["box", "yew"]]


def test_the_suggested_flag_finds_a_name_with_a_comma_and_a_line_break():
    text = 'id,"If so,\nwhy?"\n1,oak\n2,elm\n'
    with pytest.raises(InputError, match=r"text_column='If so why\?'"):
        parse(text, "csv")
    assert words(parse(text, "csv", text_column="If so why?").batch) == TREES


@pytest.mark.parametrize("last", ["", '900,"fir, ash"\n'])
def test_an_unclosed_quote_costs_one_row(last):
    parsed = parse('id,text\n1,"elm\n' + "".join(f"{n},oak\n" for n in range(2, 900)) + last, "csv")
    assert len(parsed.batch) == 898 + bool(last)
    assert [(reject.place, reject.record) for reject in parsed.rejects] == [("line 2", '1,"elm')]


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("tsv", 'id\ttext\nab\t"oak\ncd\telm 6"\nef\tfir\n'),
        ("tsv", 'text\tid\n"oak\tab\nelm 6"\tcd\nfir\tef\n'),
        ("csv", 'id,text\n7,"oak\n8,elm 6"\n9,fir\n'),
        ("csv", 'id,text\nd7,"oak\nd3,elm\nd9,fir 6"\n'),
    ],
)
def test_a_quote_that_swallows_rows_is_refused(format, text):
    parsed = parse(text, format)
    assert ["quoting=False" in str(reject.reason) for reject in parsed.rejects] == [True]
    assert len(parsed.batch) == 2
    assert len(parse(text, format, quoting=False).batch) == 3
    assert parse(text, format, quoting=True).rejects == []


def test_a_quote_that_closes_in_another_column_costs_one_row():
    parsed = parse('id\ttext\tnote\n1\t"oak\ta\n2\telm\tb\n3\tfir\t6"\n', "tsv")
    assert ([name for name, _ in words(parsed.batch)], len(parsed.rejects)) == (["2", "3"], 1)


@pytest.mark.parametrize("rows", ['1\t"oak\nFrom:\tAnn"\n', 'a\t"oak\nelm"\nb\t"oak\nFrom:\tAnn"\n'])
def test_a_quoted_cell_may_hold_tabs(rows):
    assert parse(f"id\ttext\n{rows}", "tsv").rejects == []


@pytest.mark.parametrize("cell", ["Dear all\nThanks, Ann", "It cost\n2,000 pounds", "a\nb\nc"])
def test_a_cell_of_several_lines_is_not_taken_for_rows(cell):
    assert parse(f'id,text\n5,"{cell}"\n', "csv", keep_columns="text").batch.columns["text"].to_pylist() == [cell]


def test_quotes_as_spark_escapes_them():
    text = 'id,text\n1,"a 6\\""\n2,"\\"b\\", c\\\\"\n3,C:\\new\n4,"d\\"\ne"\n5,"f ""g"""\n'
    cells = parse(text, "csv", keep_columns="text").batch.columns["text"].to_pylist()
    assert cells == ['a 6"', '"b", c\\', "C:\\new", 'd"\ne', 'f "g"']


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def test_every_visible_sheet_with_the_text_column_is_read():
    header = [None, "ID", "Text", "When"]
    book = workbook(
        notes=[["About this file"]],
        north=[
            ["Trees"],
            [],
            header,
            [None, 1.0, "oak_x000D_", datetime.datetime(2024, 3, 5, 9)],
            [],
            [None, 2, "#N/A"],
        ],
        south=[header, [None, 7, "elm", 2019]],
        old=[header, [None, 9, "fir"]],
    )
    book["old"].sheet_state = "hidden"
    book["south"]["B2"].number_format = "000"
    book["south"]["XFD5000"] = "a stray note"
    batch = parse(saved(book), "excel", date_column="when").batch
    assert words(batch) == [("1", ["oak"]), ("2", []), ("007", ["elm"])]
    assert batch.columns["date"].to_pylist() == [datetime.date(2024, 3, 5), None, datetime.date(2019, 1, 1)]


def test_a_workbook_without_the_text_column_suggests_one():
    with pytest.raises(InputError, match=r"found key, Answer; .*text_column='Answer'"):
        parse(saved(workbook(one=[["Survey"], ["key", "Answer"], [1, "an oak"], [2, "an elm"]])), "excel")


def test_an_open_document_sheet():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = [("id", "text"), (1, "oak"), (2, "elm")]
    table = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in rows)
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="a">{table}</table:table></office:body>')
    assert words(parse(file.getvalue(), "excel").batch) == TREES


def rewritten(data, *changes):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            part = old.read(name).decode()
            for pattern, replacement in changes:
                part = re.sub(pattern, replacement, part)
            new.writestr(name, part)
    return file.getvalue()


def test_a_strict_workbook_is_read_and_one_of_an_unknown_kind_is_refused():
    book = workbook(one=[["id", "text", "when"], [1, "oak", datetime.date(2024, 3, 5)], [2, "elm"]])
    book.iso_dates = True
    names = r"http://schemas\.openxmlformats\.org/(spreadsheetml|officeDocument)/2006/(main|relationships)"
    batch = parse(
        rewritten(saved(book), (names, r"http://purl.oclc.org/ooxml/\1/\2")), "excel", date_column="when"
    ).batch
    assert (words(batch), batch.columns["date"][0].as_py()) == (TREES, datetime.date(2024, 3, 5))
    with pytest.raises(InputError, match="not a workbook"):
        parse(rewritten(saved(book), (names, r"http://example.org/\1/\2")), "excel")


@pytest.mark.parametrize("library", ["openpyxl", "xlsxwriter"])
def test_a_formula_without_a_saved_value_breaks_its_row_if_its_column_is_read(library):
    rows = [[1, "oak", "=1+1"], [2, '="elm"', 3], ["=4", '="fir"', None], ["Total", "=COUNTA(B2:B4)", "=SUM(C2:C4)"]]
    file = io.BytesIO()
    pd.DataFrame(rows, columns=["id", "text", "unused"]).to_excel(file, index=False, engine=library)
    parsed = parse(file.getvalue(), "excel")
    assert words(parsed.batch) == TREES[:1]
    assert [(one.place, "no saved value" in str(one.reason)) for one in parsed.rejects] == [
        ("line 3", True),
        ("line 4", True),
    ]


def test_a_formula_gives_its_saved_value_even_an_empty_one():
    data = saved(workbook(one=[["id", "text"], [1, '="oak"'], [2, '=""']]))
    parsed = parse(rewritten(data, (r'><f>"(\w*)"</f><v(></v>| ?/>)', r' t="str"><f>"\1"</f><v>\1</v>')), "excel")
    assert (words(parsed.batch), parsed.rejects) == ([("1", ["oak"]), ("2", [])], [])
