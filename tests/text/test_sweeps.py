"""The compiled sweeps over text give what the plain patterns and a dictionary would."""

import re

import numpy as np
import pyarrow as pa
import pytest

from hartm_spark.text import markup, typesetting
from hartm_spark.text.interning import numbered
from hartm_spark.text.scanner import scan
from hartm_spark.text.sequences import SequenceFinder
from hartm_spark.text.snippets import on_one_line
from hartm_spark.text.tokenizer import Tokenizer


def texts_of(pieces, longest, count=3000):
    random = np.random.default_rng(0)
    return ["".join(random.choice(pieces, length)) for length in random.integers(longest, size=count)]


def test_attachments_are_what_their_pattern_matches():
    texts = texts_of(["M", "M" + "#" * 29, "A" * 31, "b+/9" * 7, "!", "`", "{", " ", "\n", "é"], 12)
    expected = [re.sub(r"M[!-`]{60}|[a-zA-Z0-9+/]{60,}", ".", text) for text in texts]
    assert sum(one != text for one, text in zip(expected, texts, strict=True)) > 100
    assert markup._without_attachments(pa.array(["skipped", *texts], pa.large_string())[1:]).to_pylist() == expected


def test_no_typesetting_escapes_the_sweep_that_marks_it():
    pieces = ["ab", "é", "x", "-", "‐", "\xad", " ", "\t", "\r", "\n", "$", "\\", '"', "{", "}", "o", "\\bf", "\\("]
    texts = pa.array(texts_of([*pieces, "cd-\n", "$x"], 8, 20_000), pa.large_string())
    expected = typesetting._without_typesetting(texts).to_pylist()
    assert sum(one != text for one, text in zip(expected, texts.to_pylist(), strict=True)) > 500
    assert typesetting.without_typesetting(texts).to_pylist() == expected


def test_words_of_any_length_are_found_up_to_the_last_byte():
    texts = texts_of(["a", "Z9", "abcdefghijklmno", "é", "дуб", " ", "/", "@", "[", "`", "{", ":"], 9, 300)
    for some in ([text] for text in texts), [texts]:
        for batch in some:
            found = scan(pa.array(batch, pa.large_string()), version=1)
            assert found.spellings.take(found.ids).to_pylist() == re.findall(r"[^\W_]+", " ".join(batch))


@pytest.mark.parametrize("prefix", ["", "12345678", "x" * 21])
def test_spellings_are_numbered_in_order_while_the_table_grows(prefix):
    words = [f"{prefix}{number}{prefix}" for number in np.random.default_rng(0).integers(4000, size=8000)]
    lengths = np.array([len(word) for word in words], np.int32)
    data = np.frombuffer("".join(words).encode(), np.uint8)
    spellings, ids = numbered(data, np.cumsum(lengths) - lengths, lengths)
    assert spellings.to_pylist() == list(dict.fromkeys(words))
    assert spellings.take(ids).to_pylist() == words


def test_sequences_stay_within_a_text_and_its_punctuation():
    texts = texts_of(["a ", "b ", "c ", "b, "], 7, 500)
    sequences = ["a b", "a b c", "b b", "c a b b"]
    expected = sorted(
        (number, sequence)
        for number, text in enumerate(texts)
        for sequence in sequences
        for _ in re.finditer(f"(?={sequence})", text)
    )
    field = Tokenizer()(texts)
    starts, _, found = SequenceFinder(sequences).find(field)
    assert sorted(zip(field.rows()[starts].tolist(), [sequences[one] for one in found], strict=True)) == expected


def test_a_snippet_has_single_spaces():
    texts = texts_of(["a", "é", "\0", "\x08", "\x0e", "\x1b", "!", *" \t\n\v\r\x1c\x1f\x85\xa0\u2003"], 7)
    assert on_one_line(pa.array(texts)).to_pylist() == [" ".join(text.split()) or None for text in texts]
