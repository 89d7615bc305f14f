"""What tokeniser 3 makes of damaged text, codes, mentions and redactions."""

import pytest

import hartm_spark
from hartm_spark.text.spelling import as_written
from hartm_spark.text.tokenizer import Tokenizer


def words(text, version=3):
    tokenizer = Tokenizer(version)
    field = tokenizer([text])
    tokens = field.tokens.take(field.ids)
    return " ".join(tokens.filter(tokenizer.are_words(tokens)).to_pylist())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Oven&amp;nbsp;steam &amp;#x200B; rye &amp;amp; caf&amp;amp;eacute;", "oven steam rye café"),
        ("&lt;p class=&quot;a b&quot;&gt;R&amp;amp;D&lt;/p&gt;", "r&d"),
        ("cafÃ© donâ€™t MÃ¼ller cosÃ¬ bello", "café don müller così bello"),
        ("РџСЂРёРІРµС‚ РјРёСЂ", "привет мир"),
        ("ÐŸÑ€Ð¸Ð²ÐµÑ‚", "привет"),
        ("caf√© don‚Äôt", "café don"),
        ("govern¬\nment har¬ bour groß¬\r\nartig PAR¬\nLIAMENT", "government harbour großartig parliament"),
        ("On XX/XX/XXXX XXXX1234 XXX-XX-1234 paid {$100.00} ███ Exxon", "on paid exxon"),
        ("Ask [REDACTED], [name redacted], [PHONE NUMBER] or [**Hospital 1**]", "ask or"),
        ("RT @rail_help: .@jane.bsky.social <@U123|bob> /u/some-one u/other_one late.@Zoë", "late"),
        ("ORA-00942, F-16's covid-19 GPT\u20114o GPT-3.5.", "ora-00942 f-16 covid-19 gpt-4o gpt-3.5"),
        ("CVE-2021-44228 0x80070005 E11000 Ту-154 F-16-based", "cve-2021-44228 0x80070005 e11000 ту-154 f-16 based"),
    ],
)
def test_words_of_version_3(text, expected):
    assert words(text) == expected
    assert words(text, version=2) != expected


@pytest.mark.parametrize(
    "text",
    [
        "SÃO PAULO, le café’s «été» Größe Рим",
        "<p>Centre a &lt;div&gt;box&lt;/div&gt;</p>",
        "p ∧ ¬q and A¬B",
        "@Override @param size @app.route('/') root@host meet @ noon",
        "#late_again #ClimateChange 5 u/ml menu/items home/u/files/old",
        "[name of the rose] (first) [1] the redacted report [redacted](page)",
        "chapter-3 10-20 Jan-2020 mid-1990s top-10 2-in-1 n-1 log-2024-07-01 Excel-2003 linux-2.6.32 9am-5pm",
    ],
)
def test_text_that_only_looks_like_those_is_read_as_before(text):
    assert words(text) == words(text, version=2)


@pytest.mark.parametrize("text", ["ORA-00942", "F-16 pilots", "GPT-3.5", "CVE-2021-44228", "Ту-154"])
def test_a_code_keeps_its_capitals(text):
    assert as_written(Tokenizer().terms([text])[0].split(), Tokenizer()([text]).shapes.tolist()) == text


def test_a_code_may_be_a_stop_word_a_seed_and_a_name():
    texts = ["ORA-00942, ORA-01017", "F-16, ORA-01017"] * 6
    model = hartm_spark.fit(texts, 2, stop_words=["ORA-01017"], seeds={"Jets": ["f-16"]}, min_df=1, max_df=1.0)
    assert sorted(model.tokens()) == ["f-16", "ora-00942"]
    assert sorted(model.table("topics")["name"]) == ["Jets", "ORA-00942"]
