"""A collection that is hard to search, and the questions that both pages must answer alike."""

import random
from dataclasses import replace
from urllib.parse import quote, urlencode

from tests.views import handmade

TEXTS = {
    "news": "the news of the internet",
    "new": "new internal wares",
    "wars": "Civil wars, and politics",
    "war": "a civil war is politic",
    "cpp": "I write C++ and F#.",
    "sharp": "C# or c++11",
    "c": "plain C, as in a+b",
    "us": "The U.S. won't e-mail us",
    "won": "Don won an email from the US",
    "curly": "They don’t say “never again”",
    "version": "version 3.5 costs 1,000",
    "score": "it ended 3-5, in two Matrices",
    "accent": "A woman's CAFÉ in der Straße, Java™",
    "decomposed": "cafe\u0301 ΟΔΟΣ İstanbul",
    "mine": "мой поезд идёт",
    "ours": "мои поезда",
    "japanese": "東京都の電車が来る",
    "hindi": "किताब ❤️love",
    "news.csv:17": "snake_case",
    "-5": "below zero",
}
LEMMAS = {"поезда": "поезд", "поезду": "поезд"}
QUERIES = {  # with the ids that they find, in any order
    "internet": "news",
    "intern": "",
    "intern*": "news new",
    "news": "news",
    "NEW": "new",
    "politics": "wars",
    "war": "war wars",
    '"war"': "war",
    '"civil war"': "war",
    "“Civil wars”": "wars",
    "„civil wars“": "wars",
    '"civil war': "war wars",
    "wars,civil": "war wars",
    "civil -politics": "war",
    "civil -war": "",
    "civil \u2013politics": "war",
    'civil -"war"': "wars",
    'civil -"civil wars"': "war",
    "civil -pol*": "",
    "civil - war": "war wars",
    "civil --war": "war wars",
    "civil-war": "war wars",
    "C++": "cpp sharp",
    "c#": "sharp",
    "F#": "cpp",
    '"C" plain': "c",
    "write c": "",
    "U.S.": "us",
    "won": "won",
    "won’t": "us",
    "don't": "curly",
    "don": "won",
    "e-mail": "us",
    '"never again"': "curly",
    "3.5": "version",
    "3": "score",
    "3*": "score version",
    "matrix": "score",
    "1,000": "version",
    "women cafe": "accent",
    "café": "accent decomposed",
    "strasse java": "accent",
    "οδός istanbul": "decomposed",
    "мой": "mine",
    "ИДЕТ": "mine",
    "поезду": "mine ours",
    '"поезда"': "ours",
    "電車": "japanese",
    "車電": "",
    "किताब love": "hindi",
    "कि": "",
    "news.csv:17": "news.csv:17",
    "csv": "",
    "snake": "news.csv:17",
    "constructor": "",
    "internet ?": "news",
    "*": "",
    '"': "",
    '""': "",
    "-": "",
    "NEAR( ^ id:x": "",
}
TAGGED = [
    {"id": "t1", "text": "tea kettle", "tags": ["Paris", "Москва", "4"], "date": "2001-01-01"},
    {"id": "t2", "text": "tea leaves", "tags": ["US", "dc:x", "3.0"], "date": "2001-12-31"},
    {"id": "t3", "text": "bus route", "tags": ["us", "Paris"], "date": "2002-01-01"},
    {"id": "t4", "text": "", "title": "Bus driver", "tags": ["Straße"]},
    {"id": "t5", "text": "Tea and coffee", "title": "Tea and coffee", "tags": ["Straße"], "shelf": "Top"},
    {"id": "blank", "text": ""},
]
FILTERS = {  # with the ids that they list, in order
    "filter=tags:Paris": "t1 t3",
    "filter=TAGS:pARIS": "t1 t3",
    "filter=tags:МОСКВА": "t1",
    "filter=tags:STRASSE": "t4 t5",
    "filter=tags:US": "t2",
    "filter=tags:us": "t3",
    "filter=tags:Us": "t2 t3",
    "filter=tags:DC:X": "t2",
    "filter=tags:3": "t2",
    "filter=tags:4.0": "t1",
    "filter=tags:3.0.0": "",
    "filter=tags:Pari": "",
    "filter=tags:": "",
    "filter=tags:paris&filter=Tags:dc:x&sort=newest": "t3 t2 t1",
    "filter=tags:paris&topic=l2t4": "t3",
    "filter=tags:paris&q=-tea": "t3",
    "topic=L1T1&from=2001-01-01&to=2001-12-31&sort=oldest": "t1 t2",
    "from=2002-01-01&to=2001-01-01": "",
    "status=empty": "blank",
    "status=no_known_words&q=civil&sort=id": "war wars",
}
REFUSED = {
    "documents?from=2001": "from: '2001' is not a date such as 2024-01-31",
    "documents?to=2001-02-30": "to: '2001-02-30' is not a date such as 2024-01-31",
    "documents?topic=L9T9": "no topic 'L9T9'; the model has L1T1 to L1T2, L2T1 to L2T5",
    "documents?topic=l1b1": "L1B1 is a background topic, which has no subtopics and no documents",
    "documents?status=fine": "no status 'fine'; there are ok, unclear, empty, no_known_words",
    "documents?sort=size": "no order 'size'; there are typical, relevance, newest, oldest, title, id",
    f"documents?q={'+'.join(map(str, range(65)))}": "a search takes up to 64 words; label a longer text to find "
    "documents like it",
    "document": "give either a key or an id",
    "document?key=1&id=t1": "give either a key or an id",
    "document?key=1e1": "there is no document '1e1'",
    "document?key=-1": "there is no document '-1'",
}
_WORDS = "tea teas Kettle coffee beans bus buses route train rail common Ünï uni x 7 7.5 R&D rock'n'roll isn't"
_ODD_WORDS = "G++ A+ ＦＵＬＬ ﬁle ½ ǅ ｶﾞ 한국어 ไทย ёж co\xadop עִבְרִית"
_PIECES = f"{_WORDS} {_ODD_WORDS}".split()
_SEPARATORS = [" "] * 8 + [", ", "-", ". ", "\xa0", "_", "/", " — ", "\x1c", ""]


def model():
    hierarchy = handmade.hierarchy()
    return replace(hierarchy, pipeline=replace(hierarchy.pipeline, lemmas=LEMMAS))


def rows():
    """The random ones have few ids, so that most are shared."""
    draw = random.Random(0)
    mixed = [
        {"id": f"{draw.choice('rR')}{draw.randrange(12)}", "text": _text(draw, draw.choice([3, 8, 60]))}
        | {"title": _text(draw, draw.randrange(3)), "tags": draw.sample(["city", "City", "@rail"], draw.randrange(3))}
        | {"date": draw.choice([None, "1969-12-31", "1999", "2010-05-05"])}
        for _ in range(70)
    ]
    twins = [{"id": "twin", "text": "rail", "tags": [tag]} for tag in "abcd"]
    return [*({"id": name, "text": text} for name, text in TEXTS.items()), *TAGGED, *mixed, *twins]


def random_addresses(count):
    draw = random.Random(1)
    options = {
        "topic": ["L1T1", "l1t2", "L2T4"],
        "from": ["1970-01-01"],
        "to": ["2001-06-01"],
        "filter": ["tags:city", "Tags:CITY", "tags:@rail"],
        "status": ["ok", "unclear"],
        "sort": ["typical", "relevance", "newest", "oldest", "title", "id"] * 3,
        "page": ["2"],
    }
    for _ in range(count):
        shapes = draw.choices(["{}", "{}", "{}", '"{}"', "-{}", '-"{}"', "{}*", '"{}'], k=draw.choice([0, 1, 1, 2]))
        query = " ".join(shape.format(_text(draw, draw.choice([1, 1, 2]))) for shape in shapes)
        chosen = {name: draw.choice(values) for name, values in options.items() if draw.random() < len(values) / 20}
        yield search_address(query) if query and not chosen else f"documents?{urlencode({'q': query} | chosen)}"


def search_address(query):
    return f"search={quote(query, safe='')}"


def _text(draw, words):
    return "".join(draw.choice(_PIECES) + draw.choice(_SEPARATORS) for _ in range(words)).strip()
