"""Tables with no header, and the advice that they get."""

import random

import pytest

from hartm_spark import InputError
from tests.inputs.helpers import parse
from tests.inputs.test_tables import saved, workbook


def snippets(data, format, column):
    parsed = parse(data, format, header=False, text_column=column)
    assert not parsed.rejects
    return parsed.batch.columns["snippet"].to_pylist()


@pytest.mark.parametrize(
    ("data", "column", "expected"),
    [
        ("a;'oak; elm'\nb;ash\nc;'fir; yew'\n", "2", ["oak; elm", "ash", "fir; yew"]),
        ("a;oak, elm\nb;ash, fir\n", "2", ["oak, elm", "ash, fir"]),
        ("a\toak,elm\nb\tash,fir\n", "2", ["oak,elm", "ash,fir"]),
        ("1,'Tis oak\n2,the oaks'\n3,elm\n", "2", ["'Tis oak", "the oaks'", "elm"]),
        ('\n"oak\nelm",1\n\nash,2\n', "1", ["oak elm", "ash"]),
        ('oak\n"elm, ash"\nfir; yew\n', "1", ["oak", "elm, ash", "fir; yew"]),
        ("sep=;\na;oak,elm\n", "2", ["oak,elm"]),
        ("1,2\n3,oak\n", "2", ["2", "oak"]),
    ],
)
def test_the_first_row_is_a_document(data, column, expected):
    assert snippets(data, "csv", column) == expected


def test_any_table_gives_its_column():
    chance = random.Random(0)
    for _ in range(100):
        mark, width = chance.choice(",;\t|"), chance.randint(1, 4)
        cells = ["oak", "old, tall elm", "it's ash; fir", "7", 'a "yew"']
        table = [chance.choices(cells, k=width) for _ in range(chance.randint(3, 6))]
        lines = [mark.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in table]
        column = chance.randrange(width)
        assert snippets("\n".join(lines), "csv", str(column + 1)) == [row[column] for row in table]


def test_a_workbook_with_no_header():
    data = saved(workbook(notes=[["see the next sheet"]], trees=[[1, "old oak"], [2, "tall elm"], [3, "ash"]]))
    assert snippets(data, "excel", "2") == ["old oak", "tall elm", "ash"]
    with pytest.raises(InputError, match="header=False and text_column='2'"):
        parse(data, "excel")
    with pytest.raises(InputError, match="found 1, 2; name one, probably text_column='2'"):
        parse(data, "excel", header=False)


def test_a_row_with_more_cells_is_broken():
    [reject] = parse("a,oak\nb,elm, ash\nc,fir\n", "csv", header=False, text_column="2").rejects
    assert (reject.place, reject.reason) == ("line 2", "it has 3 cells, but most rows have 2")


@pytest.mark.parametrize(
    ("data", "settings"),
    [
        ("tree,old oak\ntree,tall elm\n", {}),
        ("1,old oak\n2,tall elm\n", {}),
        ("a,The text is about an oak.\nb,An elm fell.\n", {}),
        ("2,old oak\n1,tall elm\n2,ash\n", {"text_column": "2"}),
    ],
)
def test_a_cell_of_data_is_never_suggested_as_a_name(data, settings):
    with pytest.raises(InputError, match="header=False and text_column='2'") as raised:
        parse(data, "csv", **settings)
    assert "oak" not in str(raised.value.cure)


@pytest.mark.parametrize("data", ["id,Why is the oak so old?\n1,It grew.\n", "kind,body\ntree,old oak\ntree,elm\n"])
def test_a_table_with_a_header_is_not_told_that_it_has_none(data):
    with pytest.raises(InputError, match="probably") as raised:
        parse(data, "csv")
    assert "header" not in str(raised.value)


def test_the_numbers_that_pandas_writes_are_a_header():
    assert parse("0,1\n5,oak\n", "csv", text_column="1").batch.columns["snippet"].to_pylist() == ["oak"]
