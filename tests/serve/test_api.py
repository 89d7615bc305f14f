import csv
import io
import json

import pytest
import requests

from hartm_spark.serve import selection
from hartm_spark.text.grammar import other_numbers, stem
from tests.serve.conftest import LONG_TEXT
from tests.views.handmade import MARKUP_ID, MARKUP_TEXT

TEA = [f"tea-{n}" for n in (1, 2, 3, 4)]
BUS = [f"bus-{n}" for n in (1, 2, 3, 4)]
TRAIN = [f"train-{n}" for n in (1, 2, 3, 4)]


def test_the_collection_describes_itself(api):
    found = api.get("collection")
    assert (found["documents"], found["labelled"], found["text"], found["titles"]) == (26, 24, "full", True)
    assert found["dates"] == {"first": "1850-06-01", "last": "2002-01-01"}
    assert [(one["name"], one["kind"]) for one in found["fields"]] == [("shelf", "column"), ("tags", "tag")]
    assert found["compare_by"] == ["date", "shelf", "tags"]
    assert api.get("values", field="tags", q="CIT")["values"] == [{"value": "city", "documents": 5}]


def test_each_topics_pages_hold_all_its_documents_once(api):
    for topic in api.get("topics")["topics"]:
        pages = [api.get("documents", topic=topic["topic"], offset=at, limit=5) for at in range(0, 25, 5)]
        documents = [document for page in pages for document in page["documents"]]
        assert len({document["key"] for document in documents}) == len(documents) == topic["documents"] > 0
        assert all(topic["topic"] in document["path"] for document in documents)
        assert {page["total"] for page in pages} == {topic["documents"]}
        assert topic["stability"] is None


def test_documents_can_be_sorted(api):
    assert api.ids(topic="l2t4", filter="shelf:shelf 3") == BUS[::-1]  # The fullest text is the most typical.
    assert api.ids(sort="oldest")[:2] == ["twin", "buffet-1"]
    assert api.ids(sort="newest")[:8] == BUS + TRAIN
    assert api.ids(sort="newest")[-2:] == api.ids(sort="oldest")[-2:] == ["long", "twin"]  # They have no date.
    assert api.ids(sort="title")[:3] == [MARKUP_ID, "long", "twin"]
    assert api.ids(sort="title")[-2:] == ["007", "blank"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"from": "2002-01-01"}, BUS + TRAIN),
        ({"to": "2000-12-31"}, ["twin"]),
        ({"filter": "tags:city"}, [*BUS, "long"]),
        ({"filter": ["shelf:shelf 0", "shelf:shelf 3"]}, BUS + TEA),
        ({"filter": ["tags:city", "shelf:=1+1"]}, ["long"]),
        ({"filter": "tags:@rail", "from": "2002-01-01", "to": "2002-01-01", "topic": "L1T2", "q": "rail"}, TRAIN),
        ({"filter": "shelf:' OR 1=1 --"}, []),
        ({"status": "empty"}, ["blank"]),
    ],
)
def test_filters_combine(api, arguments, expected):
    assert api.ids(sort="id", **arguments) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("drivers came", ["long"]),  # past the snippet
        ("TRAIN driver", ["long"]),
        ('"the bus drivers"', ["long"]),
        ('"the bus driver"', []),
        ("drivers -route", ["long"]),
        ("waiting", []),
        ("“came driver”", []),
        ("cafe", ["long"]),
        ("wait", ["long"]),  # in the title
        ("ett", []),
        ("unhea*", ["twin"]),
        ("идет", ["twin"]),
        ("電車", ["twin"]),
        ("007", ["007"]),
        (MARKUP_ID, [MARKUP_ID]),
        ('kettle NOT "', []),
        ("id:* (^) NEAR(", []),
        ("\0 ?", []),
    ],
)
def test_search_finds_whole_words_in_any_form_and_takes_nothing_for_an_operator(api, query, expected):
    assert [document["id"] for document in api.get("search", q=query)["documents"]] == expected


@pytest.mark.parametrize("pair", ["matrix matrices", "woman women", "child children", "class classes", "hero heroes"])
def test_what_a_search_takes_for_one_word_a_name_does_too(pair):
    one, other = pair.split()
    assert (other in other_numbers(one), one in other_numbers(other), stem(one)) == (True, True, stem(other))


@pytest.mark.parametrize("most_scored", [50_000, 0])
def test_a_title_outranks_a_text_and_an_id_outranks_both(api, monkeypatch, most_scored):
    monkeypatch.setattr(selection, "_MOST_SCORED", most_scored)
    found = api.ids(q="bus")
    assert (set(found[:4]), set(found[4:])) == (set(BUS), {"007", "long"})
    assert api.ids(q="bus-3")[0] == "bus-3"


@pytest.mark.parametrize(("query", "best"), [("espressos", "L2T2"), ("buses", "L2T4"), ("transport", "L1T2")])
def test_search_lists_the_matching_topics_best_first(api, query, best):
    assert api.get("search", q=query)["topics"][0]["topic"] == best


def test_a_document_has_its_whole_text_coloured_by_topic(api):
    found = api.get("document", id="long")
    assert ("".join(text for text, _ in found["spans"]), found["text_kind"]) == (LONG_TEXT, "full")
    assert {text: topics for text, topics in found["spans"] if topics} == {
        "kettle": ["L1T1", "L2T1"],
        "bus": ["L1T2", "L2T4"],
    }
    assert (found["tags"], found["columns"]) == ({"tags": ["city", "@rail"]}, {"shelf": "=1+1"})
    assert "".join(text for text, _ in api.get("document", id=MARKUP_ID)["spans"]) == MARKUP_TEXT


def test_a_document_and_its_neighbours_are_those_of_the_commands(api, hartm, served_model):
    folder, table = served_model
    found = api.get("document", id="007")
    shown = json.loads(hartm("show", folder, "--table", table, "--document", "007", "--json").out)
    assert found["path"] == shown["path"]
    assert [one["probability"] for one in found["topics"]] == [round(one["probability"], 4) for one in shown["topics"]]
    similar = json.loads(hartm("similar", folder, "--table", table, "--document", "007", "--json").out)
    assert [one["distance"] for one in found["similar"]] == pytest.approx(
        [one["distance"] for one in similar], abs=1e-3
    )
    assert {one["id"] for one in found["similar"][:4]} == {one["id"] for one in similar[:4]}


def test_documents_that_share_an_id_or_have_no_topics_each_have_a_page(api):
    twins = [api.get("document", key=one["key"]) for one in api.get("documents", q="twin", sort="title")["documents"]]
    assert [(one["status"], one["namesakes"]) for one in twins] == [("no_known_words", 1), ("ok", 1)]
    blank = api.get("document", id="blank")
    assert (blank["text_kind"], blank["spans"], blank["topics"], blank["similar"]) == ("none", [], [], [])


def test_a_pasted_text_gets_topics_and_neighbours(api):
    def label(text):
        return requests.post(f"{api.url}api/label", json={"text": text, "top": 4}).json()

    found = label("An espresso of good beans \ud83d")
    assert found["path"] == ["L1T1", "L2T2"]
    assert [one["id"] for one in found["similar"]] == [f"coffee-{n}" for n in (1, 2, 3, 4)]
    assert [label(text)["status"] for text in ("zebra", " ")] == ["no_known_words", "empty"]


def test_the_download_is_the_selection_with_the_columns_of_the_export(api, hartm, served_model):
    def read(text):
        return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))

    response = requests.get(f"{api.url}api/documents.csv", {"sort": "newest", "filter": "tags:city"})
    rows = read(response.content.decode())
    assert [row["id"] for row in rows] == [*BUS, "long"]
    assert rows[-1]["shelf"] == "'=1+1"
    everything = read(requests.get(f"{api.url}api/documents.csv").content.decode())
    exported = read(hartm("export", served_model[0], "--table", served_model[1], "--format", "documents-csv").out)
    assert {row["id"]: row.pop("snippet") for row in everything}[BUS[0]] == api.get("document", id=BUS[0])["snippet"]
    assert sorted(list(row.items()) for row in everything) == sorted(list(row.items()) for row in exported)


def test_a_comparison_is_the_commands(api, hartm, served_model):
    printed = hartm("compare", served_model[0], "--table", served_model[1], "--by", "tags", "--level", 2, "--json")
    assert api.get("compare", by="tags", level=2) == json.loads(printed.out)


@pytest.mark.parametrize(
    ("route", "arguments", "code", "message"),
    [
        ("documents", {"topic": "L9T9"}, 400, "no topic 'L9T9'"),
        ("documents", {"limit": 201}, 400, "limit"),
        ("documents", {"from": "yesterday"}, 400, "from"),
        ("documents", {"from": "1900"}, 400, "from: '1900' is not a date such as 2024-01-31"),
        ("search", {"to": "0"}, 400, "to: '0' is not a date"),
        ("documents", {"topics": "L1T1"}, 400, "no argument 'topics'"),
        ("documents.csv", {"tags": "city"}, 400, "no argument 'tags'"),
        ("compare", {"period": "year"}, 400, "takes by, level, unit"),
        ("documents", {"sort": "size"}, 400, "sort"),
        ("documents", {"status": "fine"}, 400, "no status"),
        ("documents.csv", {"filter": "colour:red"}, 400, "the fields are shelf, tags"),
        ("search", {"q": " ".join(map(str, range(65)))}, 400, "up to 64 words"),
        ("values", {"field": "colour"}, 400, "no field"),
        ("compare", {"by": "colour"}, 400, "no 'colour'"),
        ("document", {}, 400, "a key or an id"),
        ("document", {"id": "nobody"}, 404, "no document 'nobody'"),
        ("document", {"key": -1}, 404, "no document -1"),
        ("document", {"key": 10**30}, 404, "no document"),
    ],
)
def test_a_bad_request_gets_its_reason(api, route, arguments, code, message):
    assert message in api.get(route, code, **arguments)["error"]
