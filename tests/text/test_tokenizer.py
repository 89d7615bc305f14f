import unicodedata

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hartm_spark.text import markup, spelling
from hartm_spark.text.spelling import as_written, normalize
from hartm_spark.text.tokenizer import Tokenizer


def split(*texts, version=1, **options):
    field = Tokenizer(version, **options)(texts)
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
def test_words_of_version_1(text, expected):
    assert split(text) == [unicodedata.normalize("NFC", expected).split()]


def test_punctuation_and_document_ends_part_words_that_spaces_and_hyphens_join():
    assert Tokenizer(1)(["a b, c-d\ne", "f"]).joined.tolist() == [False, True, False, True, True, False]


def test_long_words_with_the_same_hash_stay_distinct():
    one, other = "б", "д"
    for _ in range(11):  # These two Thue-Morse words have equal polynomial hashes modulo 2**64, in any odd base.
        one, other = one + other, other + one
    assert split(f"{one} {other} {one}") == [[one, other, one]]


def test_many_distinct_words_stay_distinct():
    words = [f"w{number}x" for number in range(70_000)]
    assert split(" ".join(words * 2)) == [words * 2]


@pytest.mark.parametrize(
    ("language", "text", "word"),
    [("zh", "我们喜欢自然语言", "喜欢"), ("ja", "東京の大学", "大学"), ("th", "ฉันชอบดื่มน้ำทุกวัน", "น้ำ")],
)
def test_a_segmenter_finds_words_between_which_there_are_no_spaces(language, text, word):
    assert {word, "c++"} <= set(split(f"{text}C++", version=2, segmenter=language)[0])
    assert language == "th" or word in split(text, segmenter=language)[0]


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


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("5G, C++ and C#, g++ C++11 a++b F#m", "5g c++ and c# g++ c++ 11 a b f m"),
        ("R&D at AT&T, R&amp;D, tea&milk", "r&d at at&t r&d tea milk"),
        ("U.S. U.S, u.s. U.S.A. Plan B. Next a.bc", "u.s. u.s. u.s. usa plan b next a bc"),
        ("X-ray e-mail rent-a-car x-y", "x-ray e-mail rent a car x y"),
        ("hot🔥🔥 👍🏽 ❤️ 🇫🇷🇩🇪 → ©", "hot 🔥 🔥 👍 ❤ 🇫🇷 🇩🇪"),
        ("informa-\ntion, soft\u00ad\r\nware, ин-\nформация", "information software информация"),
        ("well-\nknown Anglo-\nSaxon pre-\nand post", "well known anglo saxon pre and post"),
        ("tea-\npot, tea and pot; one-\nself oneself", "tea pot tea and pot oneself oneself"),
        (r"Schr\"{o}dinger Schr\"odinger Schr{\"o}dinger Schr{\"{o}}dinger", "schrödinger " * 4),
        (r"Poincar\'e Erd\H{o}s Fran\c{c}ois {\v C}ech Wei{\ss}", "poincaré erdős françois čech weiß"),
        (r"{\rm helium} is {\bf exact} \cite{bohr13} \emph{now}", "helium is exact now"),
        (r"$\alpha \leq \infty$ $K$-theory $\gamma$-rays", "alpha k-theory gamma rays"),
        (r"C:\cups\new said \"open\" it\'s $5 or $6", "c cups new said open it s 5 or 6"),
        ("كِتَاب كتـــاب שָׁלוֹם доро́га", "كتاب كتاب שלום дорога"),
        ("हिन्दी Köln it's Bohr's atom", "हिन्दी köln it bohr atom"),
    ],
)
def test_words_of_version_2(text, expected):
    assert split(text, version=2) == [expected.split()]


def test_only_turkish_has_a_dotless_i():
    assert split("ISPANAK İSTANBUL", version=2, dotless_i=True) == [["ıspanak", "istanbul"]]
    assert split("ISPANAK İSTANBUL", version=2) == [["ispanak", "istanbul"]]


@pytest.mark.parametrize(
    "text",
    ["many-body QCD", "Hong Kong", "iPhone PostgreSQL", "Alzheimer's disease", "AdS/CFT", "U.S. Army", "ДНК Земли"],
)
def test_shapes_give_back_the_text(text):
    assert as_written(split(text, version=2)[0], Tokenizer()([text]).shapes.tolist()) == text


def test_a_blank_line_or_a_dash_ends_a_phrase():
    assert Tokenizer()(["aa\nbb\n\ncc - dd--ee"]).joined.tolist() == [False, True, False, False, False]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text("aZé5 .-+#&'s/\n🔥🇫ـ\\$", max_size=12), min_size=2, max_size=4))
def test_a_documents_tokens_do_not_depend_on_its_neighbours(texts):
    assert split(*texts, version=2) == [split(text, version=2)[0] for text in texts]


PIECES = ["<!--", "-->", "<script>", "<SCRIPT ", "</script>", "<style\n", "</style>", ">", "<b>", "tea", " ", "www.a"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_blocks_of_markup_go_as_one_pattern_would_take_them(text):
    pattern = r"(?is:<script[\s>].*?</script>|<style[\s>].*?</style>|<!--.*?-->)|" + markup._MARKUP
    texts = pa.array([text], pa.large_string())
    assert markup.without_markup(texts) == pc.replace_substring_regex(texts, pattern, ".")


@settings(derandomize=True, deadline=None)
@given(st.text("aİ\u0301\u0323\u0315\u0344\u0f73\u200d\uff9e\u1100\u1161", min_size=20, max_size=40))
def test_a_long_run_of_marks_is_normalised_as_a_short_one(word):
    for form in ("NFC", "NFKC"):
        assert spelling._normal_form(form, word * 11) == unicodedata.normalize(form, word * 11)
