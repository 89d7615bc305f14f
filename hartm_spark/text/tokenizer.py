"""Split running text into lower-case words.

Stored models and corpora name this tokeniser by VERSION and must keep getting its answers.
A change in behaviour is a new version beside this one.
"""

import importlib
import sys
import unicodedata
from collections.abc import Callable
from functools import cache
from types import ModuleType

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.compiled import jit
from hartm_spark.errors import InputError
from hartm_spark.text.markup import without_markup
from hartm_spark.text.tokens import Field, string_buffers

VERSION = 1

_BREAK, _WORD, _GAP, _APOSTROPHE, _INSIDE = range(5)
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufe0e\ufe0f"  # soft hyphen, joiners, variation selectors
_RESPELL = str.maketrans("’ʼё", "''е", _INVISIBLE)


def tokenize(texts: list[str], segmenter: str | None = None) -> Field:
    """Words are runs of letters, marks and digits, in NFKC. HTML, URLs, addresses and attachments are left out."""
    clean = without_markup(pa.array(texts, pa.large_string()))
    if segmenter:
        cut = _segmenter(segmenter)
        clean = pa.array([" ".join(cut(text)) for text in clean.to_pylist()], pa.large_string())
    offsets, ids, joined, letters, starts = _scan(*string_buffers(clean), _classes())
    spellings = pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(letters))
    foreign = pc.invert(pc.string_is_ascii(spellings))
    normal = pa.array([normalize(word) for word in spellings.filter(foreign).to_pylist()], pa.large_string())
    return Field.of(pc.replace_with_mask(spellings, foreign, normal), offsets, ids, joined=joined)


def normalize(word: str) -> str:
    lower = unicodedata.normalize("NFKC", word).replace("İ", "i").lower()
    return unicodedata.normalize("NFC", lower.translate(_RESPELL))


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that one of this package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"this needs {module}: install hartm-spark with its [{extra}] extra") from None


@cache
def _segmenter(language: str) -> Callable[[str], list[str]]:
    if language == "zh":
        return optional("rjieba", "segmenters").cut
    return optional("janome.tokenizer", "segmenters").Tokenizer(wakati=True).tokenize


@cache
def _classes() -> np.ndarray:
    """The role of every code point. Planes above the third hold no letters."""
    roles = {"L": _WORD, "N": _WORD, "M": _INSIDE, "Z": _GAP}
    table = np.zeros(sys.maxunicode + 1, np.uint8)
    table[:0x20000] = [roles.get(unicodedata.category(chr(code))[0], _BREAK) for code in range(0x20000)]
    table[0x20000:0x40000] = _WORD
    for characters, role in [("\t\n\r-‐‑\u200b", _GAP), ("'’ʼ", _APOSTROPHE), (_INVISIBLE, _INSIDE)]:
        table[[ord(character) for character in characters]] = role
    return table


@jit
def _character(data: np.ndarray, at: int) -> tuple[np.int64, int]:
    """The code point that starts at a byte, and its width."""
    first = np.int64(data[at])
    if first < 0x80:
        return first, 1
    width = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & (0x7F >> width)
    for i in range(1, width):
        code = (code << 6) | (np.int64(data[at + i]) & 0x3F)
    return code, width


@jit
def _scan(data: np.ndarray, bounds: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find the words and number their distinct spellings, ASCII letters in lower case, in one sweep.

    Returns each text's offset, each word's number and `joined` flag, and the spellings as Arrow buffers.
    """
    size = bounds[-1] - bounds[0]
    most = size // 2 + len(bounds)
    offsets = np.zeros(len(bounds), np.int64)
    ids, joined = np.empty(most, np.int32), np.empty(most, np.bool_)
    letters, starts = np.empty(size + 1, np.uint8), np.zeros(most + 1, np.int64)
    hashes = np.empty(most, np.uint64)
    slots = np.full(1 << 16, -1, np.int32)
    words = distinct = 0
    for d in range(len(bounds) - 1):
        at, end = bounds[d], bounds[d + 1]
        adjacent = False
        while at < end:
            code, width = (np.int64(data[at]), 1) if data[at] < 0x80 else _character(data, at)
            if classes[code] != _WORD:
                adjacent &= classes[code] == _GAP
                at += width
                continue
            # Spell the word behind the last distinct one, where it stays if it is new.
            first = last = starts[distinct]
            value = np.uint64(0)
            while at < end:
                byte = data[at]
                if byte < 0x80 and classes[byte] == _WORD:
                    letters[last] = byte | 0x20  # Digits have this bit already.
                    value = value * np.uint64(131) + np.uint64(byte | 0x20)
                    at, last = at + 1, last + 1
                    continue
                if byte < 0x80 and byte != 0x27:
                    break
                code, width = _character(data, at)
                role = classes[code]
                # An apostrophe splits "l'eau" and "it's", but is a letter between Cyrillic ones: "м'ясо".
                if role == _APOSTROPHE and at + width < end and 0xD0 <= data[at + width] <= 0xD2:
                    role = _INSIDE if letters[last - 1] >= 0x80 else _BREAK
                if role != _WORD and role != _INSIDE:
                    break
                for _ in range(width):
                    letters[last] = data[at]
                    value = value * np.uint64(131) + np.uint64(data[at])
                    at, last = at + 1, last + 1
            value *= np.uint64(0x9E3779B97F4A7C15)
            slot = np.int64(value >> np.uint64(33)) & (len(slots) - 1)
            found = slots[slot]
            while found >= 0:
                if hashes[found] == value and starts[found + 1] - starts[found] == last - first:
                    same = 0
                    while same < last - first and letters[starts[found] + same] == letters[first + same]:
                        same += 1
                    if same == last - first:
                        break
                slot = (slot + 1) & (len(slots) - 1)
                found = slots[slot]
            if found < 0:
                found = slots[slot] = distinct
                hashes[distinct] = value
                distinct += 1
                starts[distinct] = last
                if 4 * distinct > len(slots):
                    slots = _rehash(hashes[:distinct], 4 * len(slots))
            ids[words], joined[words] = found, adjacent
            words += 1
            adjacent = True
        offsets[d + 1] = words
    return offsets, ids[:words], joined[:words].copy(), letters[: starts[distinct]], starts[: distinct + 1]


@jit
def _rehash(hashes: np.ndarray, size: int) -> np.ndarray:
    slots = np.full(size, -1, np.int32)
    for number in range(len(hashes)):
        slot = np.int64(hashes[number] >> np.uint64(33)) & (size - 1)
        while slots[slot] >= 0:
            slot = (slot + 1) & (size - 1)
        slots[slot] = number
    return slots
