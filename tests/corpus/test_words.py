"""What running text becomes in a vocabulary: terms, phrases, titles and scripts."""

import pytest

import hartm_spark
from tests.planted import plant


def counts(documents, **settings):
    table = hartm_spark.fit(documents, 1, passes=1, **settings).table("vocabulary")
    return dict(zip(table["token"], table["count"], strict=True))


def sprinkled(*phrases):
    """Planted texts, with each phrase in the middle of its share of them."""
    texts = [row["text"].split(" ", 5) for row in plant(documents=300).rows()]
    return [" ".join([*words[:5], f", {phrases[d % len(phrases)]},", words[5]]) for d, words in enumerate(texts)]


def test_terms_with_digits_and_signs_are_words_but_years_are_not():
    found = counts(["5G, 3D, C++ and C# in R&D, e.g. in the U.S. since 1999", "5G 🔥🔥 informa-\ntion; information"])
    expected = {"5g": 2, "3d": 1, "c++": 1, "c#": 1, "r&d": 1, "u.s.": 1, "🔥": 2, "information": 2, "since": 1}
    assert found == expected


def test_the_language_decides_turkish_capitals_also_for_new_documents():
    model = hartm_spark.fit(["ISPANAK ıspanak", "İSTANBUL istanbul"], 2, language="tr")
    assert sorted(model.tokens()) == ["istanbul", "ıspanak"]
    [theta] = model.transform(["ISPANAK", "ıspanak"])
    assert theta[0].tolist() == theta[1].tolist()
    assert theta[0].max() > 0.9


def test_arabic_marks_make_no_new_words():
    assert counts(["كِتَاب جميل", "كتـــاب كتاب"], language="ar")["كتاب"] == 3


@pytest.mark.parametrize(
    ("segmenter", "text", "word", "stop_word"),
    [
        ("zh", "我们的老师喜欢自然语言", "老师", "的"),
        ("ja", "これは東京にある大学です", "大学", "これ"),
        ("th", "แมวและสุนัขกินอาหารในบ้านทุกวัน", "แมว", "และ"),
    ],
)
def test_a_segmenter_is_asked_for_and_brings_its_stop_words(segmenter, text, word, stop_word, caplog):
    found = counts([text], segmenter=segmenter)
    assert word in found
    assert stop_word not in found
    assert "needs a segmenter" not in caplog.text
    counts([text, "tea"], segmenter="ko")
    assert f"segmenter={segmenter!r}" in caplog.text


def test_a_script_without_a_segmenter_is_named_even_if_none_of_it_is_kept(caplog):
    khmer = "ខ្ញុំចូលចិត្តអានសៀវភៅនៅផ្ទះ"
    assert list(counts([khmer, "tea", "tea"], min_df=2)) == ["tea"]
    assert "Khmer" in caplog.text
    with pytest.raises(hartm_spark.InputError, match="Khmer"):
        counts([khmer], min_df=2)


def test_phrases_are_whole_and_their_fragments_are_left_out():
    found = counts(sprinkled("support vector machine", "equation of state", "Hong Kong", *[""] * 7))
    phrases = {token: count for token, count in found.items() if " " in token}
    assert phrases == {"support vector machine": 30, "equation of state": 30, "hong kong": 30}


@pytest.mark.parametrize("lemmatize", [False, True])
def test_a_phrase_outlives_a_word_over_max_df(lemmatize):
    texts = sprinkled("quantum dot", *["quantum"] * 8, "")
    model = hartm_spark.fit(texts, 1, passes=1, max_df=0.8, lemmatize=lemmatize)
    assert {"quantum", "quantum dot"} & set(model.tokens()) == {"quantum dot"}
    table = model.update([f"{text} again" for text in texts[:100]]).table("vocabulary").set_index("token")
    assert table["count"]["quantum dot"] == 40


def test_a_stop_phrase_takes_its_words_only_where_they_stand_together():
    found = counts(sprinkled("Case-Report", "report", *[""] * 8), stop_words=["case report"])
    assert (found.get("case"), found["report"], found.get("case report")) == (None, 30, None)


def test_seeds_outlive_the_limits():
    texts = [*sprinkled(""), "a theory of everything", "Zeno"]
    found = counts(texts, max_words=50, seeds={"physics": ["Theory of Everything", "zeno"]})
    assert (found["theory of everything"], found["zeno"], len(found)) == (1, 1, 50)


def test_a_title_counts_once():
    rows = [
        {"title": "Oak", "text": "elm"},
        {"title": "Oak trees", "text": "Oak trees. They grow"},
        {"title": "Ash", "text": "Ashes"},
        {"title": "Fir", "text": None},
    ]
    expected = {"oak": 2, "elm": 1, "trees": 1, "grow": 1, "ash": 1, "ashes": 1, "fir": 1}
    assert counts(rows, title_column="title") == expected
    assert counts(rows, title_column="title", keep_text=False) == {"oak": 2}  # No other word is in two documents.
    assert counts(rows[:1], title_column="title", text_column="Title,text") == {"oak": 1, "elm": 1}
    assert counts([{"title": "Oak", "text": ["elm"]}, {"title": "Fir"}], title_column="title") == {"elm": 1}
