"""The server's side of search. tests/views/browser/test_searching.py has what both pages must answer alike."""

import random
import sqlite3

import pytest

from hartm_spark.serve.excerpts import excerpt
from hartm_spark.serve.full_text import FTS_TOKENIZER, searchable
from hartm_spark.text.grammar import other_numbers
from hartm_spark.views.search import QueryReader, key_of
from tests.serve.conftest import LONG_TEXT

terms_of = QueryReader({}).terms


@pytest.mark.parametrize(
    "pair",
    [
        *("new news", "good goods", "politic politics", "economic economics", "mar mars", "doe does", "len lens"),
        *("dos doses", "cas cases", "war wares", "prix prices", "raman ramen", "oman omen", "specie species"),
    ],
)
def test_a_word_that_only_looks_like_a_plural_is_none(pair):
    one, other = pair.split()
    assert (other in other_numbers(one), one in other_numbers(other)) == (False, False)


@pytest.mark.parametrize(
    "pair",
    ["galaxy galaxies", "box boxes", "virus viruses", "lens lenses", "topic topics", "index indices", "gpu gpus"],
)
def test_a_true_plural_is_found_both_ways(pair):
    one, other = pair.split()
    assert (other in other_numbers(one), one in other_numbers(other)) == (True, True)


def test_a_word_matches_the_forms_of_its_lemma_unless_it_is_quoted():
    terms = QueryReader({"поезда": "поезд", "поезду": "поезд", "news": "new", "newer": "new"}).terms
    assert [term.keys for term in terms('Поезду "поезда" new news')] == [
        ("поезду", "поезд", "поезда"),
        ("поезда",),
        ("new", "newer"),
        ("news",),
    ]


def test_sqlite_finds_the_words_that_the_rules_do():
    draw = random.Random(0)
    texts = ["".join(draw.choices("aCnNtT19 .'+#_-\t" + "é’電\ue000" * (at % 2), k=12)) for at in range(2000)]
    database = sqlite3.connect(":memory:")
    database.execute(f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{FTS_TOKENIZER}')")
    database.execute("CREATE VIRTUAL TABLE words USING fts5vocab(texts, instance)")
    database.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(map(searchable, texts)))
    found = [[] for _ in texts]
    for at, word in database.execute("SELECT doc, term FROM words ORDER BY doc, offset"):
        found[at].append(word.translate(str.maketrans("\ue000\ue001\ue002\ue003", "+#.'")))
    database.close()
    assert found == [key_of(text).split() for text in texts]


def test_an_excerpt_shows_the_match_wherever_it_lies():
    for before in range(0, 6000, 97):
        text = ("zebrafish crossings. " * 300)[:before] + " Zebra\ncrossing, " + "zebrafish. " * 300
        shown = excerpt(text, " ".join(text[:280].split()), terms_of('"zebra crossing"'))
        assert "Zebra crossing" in shown
        assert len(shown) <= 280
    assert "電車" in excerpt("東京" * 3000 + "電車" + "東京" * 3000, "東京", terms_of("電車"))


def test_a_listed_snippet_shows_the_match(api):
    def snippet(route, query):
        (found,) = api.get(route, q=query)["documents"]
        return found["snippet"]

    assert snippet("search", "cafe") == snippet("documents", "wait") == LONG_TEXT[:280].strip()
    for route in ("search", "documents"):
        assert snippet(route, "came").startswith("…")
        assert snippet(route, "came").endswith("At last the Trains and the bus drivers came.")
    assert snippet("search", "came cafe").startswith("The café's kettle was on.")
    assert "drivers came" in snippet("search", "came cafe")


def test_the_answer_names_the_other_forms_that_were_found(api):
    found = api.get("search", q='buses "tea" -drivers')
    assert (found["terms"], found["forms"]) == (["buses", "bus", "tea"], {"buses": ["bus"], "drivers": ["driver"]})


@pytest.mark.parametrize(
    ("query", "topics"),
    [("espre", []), ('"espressos"', []), ("espresso -tea", ["L2T2"]), ("espresso", ["L2T2", "L1T1"])],
)
def test_topics_follow_quotes_and_minus(api, query, topics):
    assert [one["topic"] for one in api.get("search", q=query)["topics"]] == topics


def test_fields_and_values_are_known_in_any_letter_case(api):
    assert api.ids(filter="SHELF:Shelf 3") == api.ids(filter="shelf:shelf 3") != []
    assert api.get("values", field="Tags", q="cit")["values"] == [{"value": "city", "documents": 5}]


def test_a_key_is_the_place_in_the_order_of_ids(api):
    listed = api.get("documents", limit=200)["documents"]
    assert [one["key"] for one in listed] == list(range(len(listed)))
    assert [api.get("document", key=one["key"])["title"] for one in listed] == [one["title"] for one in listed]
