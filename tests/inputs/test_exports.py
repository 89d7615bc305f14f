"""JSON layouts, bibliographies, MALLET, WikiExtractor and Vowpal Wabbit's own lines."""

# ruff: noqa: E501

import json

import pandas as pd
import pytest

from hartm_spark import InputError
from hartm_spark.inputs.columns import check_columns
from hartm_spark.settings import parse_settings
from tests.inputs.helpers import bags, parse, words

ROWS = [{"id": 1, "text": "oak"}, {"id": 2, "text": "elm"}]
TREES = [("1", ["oak"]), ("2", ["elm"])]
LAYOUTS = ("columns", "index", "split", "table", "records")


@pytest.mark.parametrize(
    "text",
    [
        *(pd.DataFrame(ROWS).to_json(orient=layout) for layout in LAYOUTS),
        *(pd.DataFrame(ROWS).set_index("id").to_json(orient=layout, indent=2) for layout in LAYOUTS[:4]),
        json.dumps(pd.DataFrame(ROWS).to_dict("list")),
        json.dumps({"errors": [{"code": 1}] * 3, "reply": {"hits": ROWS}}),
        json.dumps({"data": ROWS, "includes": {"quoted": [{"id": 9, "text": "fir"}]}}),
        "\n".join(json.dumps({"page": page, "data": [row]}) for page, row in enumerate(ROWS)),
        "\ufeff" + "\r\n".join(json.dumps(row, indent=2) for row in ROWS),
        "".join(map(json.dumps, ROWS)),
        "\n".join(json.dumps([row]) for row in ROWS),
    ],
)
def test_json_layouts_give_the_same_documents(text):
    parsed = parse(text, "json")
    assert (words(parsed.batch), parsed.rejects) == (TREES, [])


def test_records_under_two_keys_need_a_choice():
    text = json.dumps({"train": ROWS, "test": ROWS[:1]})
    with pytest.raises(InputError, match=r"train, test.*text_column='train\.text'"):
        parse(text, "json")
    assert words(parse(text, "json", text_column="train.text").batch) == TREES


@pytest.mark.parametrize("post", [{"id": 1, "body": "an oak"}, {"body": "an old oak fell in the night"}])
def test_a_post_without_the_text_column_is_not_a_wrapper_of_its_hashtags(post):
    parsed = parse(f"{json.dumps(post | {'hashtags': [{'text': 'tree'}]})}\n" * 2, "json")
    with pytest.raises(InputError, match="text_column='body'"):
        check_columns(parsed.columns, parse_settings({}), suggested=parsed.suggested)


NESTED = [
    {"meta": {"key": "a"}, "replies": [{"Body": "old oak"}, {"Body": "elm"}], "x.y": [{"t": ["p q", "r"]}, {"t": []}]},
    {"meta": {"key": "b"}, "replies": [], "x.y": None},
]


def test_a_dotted_path_goes_through_objects_and_lists():
    settings = {"id_column": "meta.key", "text_column": "replies.body", "modalities": {"x.y.t": None}}
    parsed = parse("\n".join(map(json.dumps, NESTED)), "jsonl", **settings)
    check_columns(parsed.columns, parse_settings(settings))
    assert words(parsed.batch) == [("a", ["elm", "oak", "old", "p q", "r"]), ("b", [])]


@pytest.mark.parametrize("settings", [{}, {"text_column": "replies.bdoy"}])
def test_a_missing_column_lists_the_nested_names_and_suggests_one(settings):
    parsed = parse(json.dumps({"posts": NESTED}), "json", **settings)
    with pytest.raises(InputError, match=r"meta\.key.*text_column='replies\.Body'$"):
        check_columns(parsed.columns, parse_settings(settings), suggested=parsed.suggested)


CITATIONS = {
    "wos": "FN Export\nVR 1.0\nPT J\nAU Roe, A\n   Poe, B\nTI Old\n   oak\nDE red\n   wine; tea\nAB Elm.\nPY 2018\nUT 7\nER\n\nEF",
    "pubmed": "\nPMID- 7\nDP  - 2018 Mar-Apr\nTI  - Old\n      oak\nAB  - Elm.\nFAU - Roe, A\nFAU - Poe, B\nMH  - *red wine\nMH  - tea",
    "ris": "Provider: A\n\nTY  - JOUR\nID  - 7\nT1  - Old oak\nAU  - Roe, A\nAU  - Poe, B\nN2  - Elm.\nKW  - red wine\ntea\nPY  - 2018///\nER  -",
    "wos as a table": "PT\tAU\tTI\tDE\tAB\tPY\tUT\nJ\tRoe, A; Poe, B\tOld oak\tred wine; tea\t\"Elm.\t2018\t7\t",
}  # fmt: skip


@pytest.mark.parametrize("name", CITATIONS)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_citation_gives_its_title_abstract_and_columns(name, end):
    text = f"\ufeff{CITATIONS[name]}\n".replace("\n", end) * 2
    parsed = parse(text, name.split()[0], modalities={"keywords": None, "authors": None}, date_column="year")
    expected = {("text", "old"), ("text", "oak"), ("text", "elm"), ("keywords", "red wine"), ("keywords", "tea")}
    expected |= {("authors", "Roe, A"), ("authors", "Poe, B")}
    assert (bags(parsed.batch), parsed.rejects) == ([("7", dict.fromkeys(expected, 1))] * 2, [])
    row = parsed.batch.columns.to_pylist()[0]
    assert (row["title"], row["date"].year) == ("Old oak", 2018)


@pytest.mark.parametrize(
    ("format", "text"),
    [
        ("ris", "TY  - JOUR\nTI  - oak\nER  - \nTY  - JOUR\nTI  - el"),
        ("wos", "PT J\nTI el\nPT J\nTI oak\nER"),
        ("wikiextractor", '<doc id="1" title="A">\noak\n</doc>\n<doc id="2" title="B">\nel'),
    ],
)
def test_a_record_that_is_cut_short_is_a_reject(format, text):
    parsed = parse(text, format)
    assert [found for _, found in words(parsed.batch)] == [["oak"]]
    assert ["cut short" in str(reject.reason) for reject in parsed.rejects] == [True]


def test_a_wikipedia_title_may_hold_quotes():
    batch = parse('<doc id="4" url="u" title="A "b" &amp; c">\r\noak\r\n</doc>\r\n', "wikiextractor").batch
    assert (words(batch), batch.columns["title"].to_pylist()) == ([("4", ["oak"])], ['A "b" & c'])


@pytest.mark.parametrize(
    "text", ["1\tbig tree\toak\n2\t\telm", "1 tree oak\r\n2  tree elm\r\n", "1,tree,oak\n2, tree, elm"]
)
def test_a_mallet_label_is_not_a_word(text):
    assert words(parse(text, "mallet").batch) == TREES


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ("1 0.5 'p|m oak:2\n-1 'q |m oak oak", ["p", "q"]),
        ("1 p|m oak:2\n0 3 q|m oak:2", ["p", "q"]),
        ("p|m oak:2\nq|m oak|m oak", ["p", "q"]),
        ("7|m oak:2\n8|m oak:2", ["7", "8"]),
        ("1:0.5 2:1 'p|m:2 oak\n'q|m:0.5 oak:4", ["p", "q"]),
        ("1 |m oak:2\n-1 |m oak:2", ["in.vw:1", "in.vw:2"]),
        ("3|m oak:2\n3|m oak:2", ["in.vw:1", "in.vw:2"]),
        ("1 2.0 |m oak:2\n0 |m oak:2", ["in.vw:1", "in.vw:2"]),
        ("0704.0001 |m oak:2\n808 |m oak:2", ["0704.0001", "808"]),
        ("gi|7 |m oak:2\ngi|8 |m oak:2", ["gi|7", "gi|8"]),
    ],
)
def test_labels_and_importances_are_neither_ids_nor_words(text, ids):
    assert bags(parse(text, "vw").batch) == [(name, {("m", "oak"): 2}) for name in ids]
