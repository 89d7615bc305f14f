"""Dates, printed lists and paragraphs."""

import datetime
import json

import numpy as np
import pytest

from hartm_spark import InputError
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.cells import as_tokens
from hartm_spark.inputs.values.dates import as_date
from tests.inputs.helpers import parse, words


@pytest.mark.parametrize(
    ("value", "spelling", "date"),
    [
        ("202311091845", None, "2023-11-09"),
        ("20231109184501", None, "2023-11-09"),
        ("20231109184501123", None, "2023-11-09"),
        ("20231109.0", None, "2023-11-09"),
        ("2018.0", None, "2018-01-01"),
        (2018.0, None, "2018-01-01"),
        ("2018.0", "%Y", "2018-01-01"),
        ("1699555500.25", None, "2023-11-09"),
        ("1699555500000000", None, "2023-11-09"),
        ("946684800000", None, "2000-01-01"),
        ("-315619200000", None, "1960-01-01"),
        ("Mon, 5 Apr 93 10:00:00 GMT", None, "1993-04-05"),
        ("Tue, 9 Mar 65", None, "1965-03-09"),
        ("09-Mar-61", "%d-%b-%y", "1961-03-09"),
        ("23-11-09", "%y-%m-%d", "2023-11-09"),
        ("2023110918", "%Y%m%d%H", "2023-11-09"),
        ("2023110918", "%s", "2034-02-09"),
    ],
)
def test_a_date_that_is_certain_is_read(value, spelling, date):
    assert as_date(value, spelling) == datetime.date.fromisoformat(date)


@pytest.mark.parametrize("value", ["２０２４０３０５", "٢٠٢٤٠٣٠٥", "２０２４０３０５１２３０"])
def test_a_date_without_separators_is_read_in_any_digits(value):
    assert as_date(value, None) == datetime.date(2024, 3, 5)


@pytest.mark.parametrize(
    "value", ["09-Mar-61", "23-11-09", "13.11.23", "11/13/23", "Mar-61", "2023110918", "2311091845"]
)
def test_a_date_that_is_not_certain_asks_for_its_format(value):
    with pytest.raises(InputError, match="date_format="):
        as_date(value, None)


@pytest.mark.parametrize("value", ["2018.5", "13112023", "45000.5", "9" * 200])
def test_another_number_is_no_date(value):
    with pytest.raises(BadRecord, match="not a date"):
        as_date(value, None)


TAGS = ["red wine", "it's", "a, b", *(f"tag number {n}" for n in range(9))]


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        (str(np.array(TAGS)), TAGS),
        (repr(np.array(TAGS, object)), TAGS),
        (str(list(np.array(TAGS))), TAGS),
        (str(tuple(TAGS)), TAGS),
        (str(np.array([3, 140])), ["3", "140"]),
        (str(["a\xa0b", None, "é\\"]), ["a\xa0b", "é\\"]),
        ('{"red wine",it\'s,NULL,"say \\"a, b\\""}', ["red wine", "it's", 'say "a, b"']),
        ("{oak}", ["oak"]),
        ("{'oak', 'elm'}", ["oak", "elm"]),
        ("[red wine, oak]", ["red wine", "oak"]),
        ('c("red wine", "oak")', ["red wine", "oak"]),
        ("{}", []),
        ("[]", []),
        ("[draft] oak; (new)", ["[draft] oak", "(new)"]),
        ("[a];[b]", ["[a]", "[b]"]),
    ],
)
def test_a_printed_list_gives_its_items(cell, tags):
    assert as_tokens(cell, None, "tags") == tags


@pytest.mark.parametrize(
    "cell", [str(np.array(["oak"] * 2000)), str(np.arange(2000)), "[{'name': 'oak'}]", "{{a},{b}}"]
)
def test_a_list_that_is_cut_short_or_nested_is_refused(cell):
    with pytest.raises(BadRecord, match=r"cut short|nested"):
        as_tokens(cell, None, "tags")


def jsonl(*texts):
    return "\n".join(json.dumps({"title": "Ash", "text": text}) for text in texts)


def test_short_and_empty_lists_among_paragraphs_are_text_too():
    data = jsonl(["The oak fell in May.", None, "Elms grew"], ["Old Fir"], [], "yew")
    found = [tokens for _, tokens in words(parse(data, "jsonl", text_column="title,text").batch)]
    assert {"oak", "elms", "ash"} < set(found[0])
    assert found[1:] == [["ash", "fir", "old"], ["ash"], ["ash", "yew"]]


def test_one_long_phrase_among_tokens_leaves_them_tokens():
    tokens = ["Acme Inc.", "New York", "board of trade and industry", "elm", "fir", "oak", "red wine", "yew", "yule"]
    assert words(parse(jsonl(tokens), "jsonl").batch)[0][1] == tokens
