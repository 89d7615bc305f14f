"""From a word as written to its token, and back.

A token is in lower case. How each occurrence was written is kept apart, as a 14-bit *shape*: one bit for each of
the first 12 characters that is a capital, and above them the separator that stood before the word.
"""

import re
import unicodedata
from collections.abc import Sequence
from itertools import groupby
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.tokens import string_buffers

INVISIBLE = "\u00ad\u200c\u200d\u2060\ufe0e\ufe0f"  # soft hyphen, joiners, variation selectors
SPACE, HYPHEN, POSSESSIVE, SLASH = range(4)
CAPITAL_BITS = 12
CAPITALS = (1 << CAPITAL_BITS) - 1
SHAPE_BITS = CAPITAL_BITS + 2

_SEPARATORS = (" ", "-", "'s ", "/")
_RESPELL = str.maketrans("’ʼё", "''е", INVISIBLE)
# Arabic's vowel marks and stretching, Hebrew's points, and the stress mark of Cyrillic, which composes with no vowel.
_OPTIONAL_MARKS = re.compile("[\u0640\u064b-\u0652\u0670\u0591-\u05bd\u05c1\u05c2]|(?<=[а-яіїє])\u0301")
_LONG_WORD = 200  # characters; up to here, Python's quadratic sort of marks does no harm
_WITHOUT_SPACES = re.compile(
    "(?<=[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]) (?=[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff])"
)


def normalize(word: str) -> str:
    """Tokeniser 1's spelling: NFKC, lower case, е for ё, and no invisible characters."""
    lower = _normal_form("NFKC", word).replace("İ", "i").lower()
    return _normal_form("NFC", lower.translate(_RESPELL))


def normalize_2(word: str, dotless_i: bool = False) -> str:
    """Tokeniser 2's spelling: as `normalize`, and without optional vowel marks. In Turkish, I is the capital of ı."""
    if dotless_i:
        word = word.replace("I\u0307", "i").replace("I", "ı")
    token = _OPTIONAL_MARKS.sub("", normalize(word))
    token = token.replace("\u0e4d\u0e32", "\u0e33").replace(
        "\u0ecd\u0eb2", "\u0eb3"
    )  # NFKC splits Thai's and Lao's AM.
    if "." in token and (letters := token.replace(".", "")).isalpha():
        return letters if len(letters) > 2 else token.removesuffix(".") + "."  # "U.S.A." is "USA"; "U.S." is not "us".
    return token


def normalize_3(word: str, dotless_i: bool = False) -> str:
    """Tokeniser 3's spelling: as `normalize_2`, with one hyphen for all codes."""
    return normalize_2(word, dotless_i).replace("\u2010", "-")


def _normal_form(form: Literal["NFC", "NFKC"], word: str) -> str:
    """Python sorts a run of combining marks in quadratic time, so a long word's marks are sorted here first."""
    if len(word) > _LONG_WORD:
        decomposed = "".join(unicodedata.normalize("NFD" if form == "NFC" else "NFKD", letter) for letter in word)
        runs = groupby(decomposed, lambda letter: unicodedata.combining(letter) > 0)
        word = "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
    return unicodedata.normalize(form, word)


def are_special(spellings: pa.Array) -> np.ndarray:
    """Which have a dot, or a character beyond ASCII. Lower case is all that the others need."""
    data, starts = string_buffers(spellings)
    places = np.flatnonzero((data >= 0x80) | (data == ord(".")))
    return np.diff(np.searchsorted(places, starts)) > 0


@jit
def _ascii_capitals(data: np.ndarray, starts: np.ndarray, capitals: np.ndarray) -> None:
    for word in range(len(capitals)):
        bits = 0
        for place in range(min(starts[word + 1] - starts[word], CAPITAL_BITS)):
            bits |= (0x41 <= data[np.uint64(starts[word] + place)] <= 0x5A) << place
        capitals[word] = bits


def capitals_of(spellings: pa.Array, special: np.ndarray) -> np.ndarray:
    """The capital bits of each spelling. `special` is from `are_special`."""
    data, starts = string_buffers(spellings)
    capitals = np.zeros(len(spellings), np.uint16)
    _ascii_capitals(data, starts, capitals)
    if not special.any():
        return capitals

    # Beyond ASCII a byte is not a character, and dots may not stay in the token.
    others = spellings.filter(special)
    has_capitals = pc.not_equal(others, pc.utf8_lower(others))
    capitals[np.flatnonzero(special)[has_capitals.to_numpy(zero_copy_only=False)]] = [
        CAPITALS if word.isupper() else sum(letter.isupper() << at for at, letter in enumerate(word[:CAPITAL_BITS]))
        for word in others.filter(has_capitals).to_pylist()
    ]
    return capitals


def as_written(words: Sequence[str], shapes: Sequence[int], dotless_i: bool = False) -> str:
    """Put tokens back together in the capitals and with the separators of their shapes."""
    parts: list[str] = []
    for word, shape in zip(words, shapes, strict=True):
        if parts:
            parts.append(_SEPARATORS[shape >> CAPITAL_BITS])
        if not shape & CAPITALS:
            parts.append(word)
            continue
        for at, letter in enumerate(word):
            is_capital = shape >> at & 1 if at < CAPITAL_BITS else shape & CAPITALS == CAPITALS
            parts.append(letter if not is_capital else "İ" if dotless_i and letter == "i" else letter.upper())
    return _WITHOUT_SPACES.sub("", "".join(parts))
