import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hartm_spark.text.tokenizer import normalize, tokenize


def split(*texts, segmenter=None):
    field = tokenize(list(texts), segmenter)
    tokens = field.tokens.take(field.ids).to_pylist()
    return [tokens[start:stop] for start, stop in zip(field.offsets, field.offsets[1:], strict=False)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Tea, MILK & well-made mp3_files", "tea milk well made mp3 files"),
        ("Köln Ko\u0308ln KÖLN", "köln köln köln"),
        ("Ёлка и ЧАЙ", "елка и чай"),
        ("हिन्दी भाषा", "हिन्दी भाषा"),
        ("مُحَمَّد كتب", "مُحَمَّد كتب"),
        ("ﬁne ＦＵＬＬ soft\u00adware\u00a0next", "fine full software next"),
        ("l'eau it’s м’ясо", "l eau it s м'ясо"),
        ("İstanbul", "istanbul"),
        ("tea🙂cup\x00pot", "tea cup pot"),
        ('<p class="x">caf&eacute;</p><script>var a</script><!-- note --><br/>tea', "café tea"),
        ("see https://example.org/a?b=c or www.example.org, mail a.b@example.org", "see or mail"),
        ("if a <b and c> d, x<y", "if a b and c d x y"),
        ("tea\nM" + "AX'9V=" * 10 + "\n" + "aGVsbG8+" * 8 + "\ncup", "tea cup"),
        ("R&D&copy caf&#233;", "r d copy café"),
        ("\x1b[1;32mtea\x1b[0m cup", "tea cup"),
        ("bus <!-- route", "bus route"),
        ("C:\\cups\\ \\mathbb{R}", "c cups r"),
    ],
)
def test_words(text, expected):
    assert split(text) == [unicodedata.normalize("NFC", expected).split()]


def test_punctuation_and_document_ends_part_words_that_spaces_and_hyphens_join():
    assert tokenize(["a b, c-d\ne", "f"]).joined.tolist() == [False, True, False, True, True, False]


def test_long_words_with_the_same_hash_stay_distinct():
    one, other = "б", "д"
    for _ in range(11):  # These two Thue-Morse words have equal polynomial hashes modulo 2**64, in any odd base.
        one, other = one + other, other + one
    assert split(f"{one} {other} {one}") == [[one, other, one]]


def test_many_distinct_words_stay_distinct():
    words = [f"w{number}x" for number in range(70_000)]
    assert split(" ".join(words * 2)) == [words * 2]


@pytest.mark.parametrize(
    ("language", "text", "word"), [("zh", "我们喜欢自然语言", "喜欢"), ("ja", "東京の大学", "大学")]
)
def test_a_segmenter_finds_words_between_which_there_are_no_spaces(language, text, word):
    assert word in split(text, segmenter=language)[0]


PLAIN = st.characters(
    max_codepoint=0x1FFFF, exclude_categories=["Cs", "Cf"], exclude_characters="<&@:\\'’ʼ\ufe0e\ufe0fwW"
)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.text(PLAIN), min_size=1, max_size=5))
def test_the_scan_matches_a_plain_python_one(texts):
    def plain(text):
        found = [""]
        for character in text:
            kind = unicodedata.category(character)[0]
            found += [found.pop() + character] if kind in "LN" or (kind == "M" and found[-1]) else [""]
        return [normalize(word) for word in found if word]

    assert split(*texts) == [plain(text) for text in texts]


@settings(derandomize=True, deadline=None)
@given(st.text("aeéèñöšйçЙÅ ,"))
def test_composed_and_decomposed_accents_are_the_same_word(text):
    assert split(unicodedata.normalize("NFD", text)) == split(text)
