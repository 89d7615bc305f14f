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

from hartm_spark.errors import InputError
from hartm_spark.runtime import inlined, jit
from hartm_spark.text.markup import without_markup
from hartm_spark.text.tokens import Field, string_buffers

VERSION = 1

_BREAK, _WORD, _GAP, _APOSTROPHE, _INSIDE = range(5)
_INVISIBLE = "\u00ad\u200c\u200d\u2060\ufe0e\ufe0f"  # soft hyphen, joiners, variation selectors
_SLOT = np.dtype([("key", np.uint64), ("length", np.int32), ("number", np.int32)], align=True)  # of a hash table
_SHORT = 8  # Up to so many bytes of UTF-8, read as digits in base 255, fit a uint64.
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


@inlined
def _byte(data: np.ndarray, at: int) -> np.int64:
    """An index that cannot be negative spares numba a check."""
    return np.int64(data[np.uint64(at)])


@inlined
def _role(data: np.ndarray, at: int, classes: np.ndarray) -> tuple[np.int64, int]:
    """The role of the character that starts at a byte, and its width."""
    first = _byte(data, at)
    if first < 0x80:
        return _byte(classes, first), 1
    width = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & (0x7F >> width)
    for i in range(1, width):
        code = (code << 6) | (_byte(data, at + i) & 0x3F)
    return _byte(classes, code), width


@jit
def _scan(data: np.ndarray, bounds: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find the words and number their distinct spellings, ASCII letters in lower case, in one sweep.

    Returns each text's offset, each word's number and `joined` flag, and the spellings as Arrow buffers.
    """
    size = bounds[-1] - bounds[0]
    most = size // 2 + len(bounds)
    offsets = np.zeros(len(bounds), np.int64)
    ids, joined = np.empty(most, np.int32), np.empty(most, np.bool_)
    letters, starts = np.empty(size + 1, np.uint8), np.empty(most + 1, np.int64)
    slots = np.zeros(1 << 16, _SLOT)
    words = distinct = starts[0] = 0
    for d in range(len(bounds) - 1):
        at, end = bounds[d], bounds[d + 1]
        adjacent = False
        while at < end:
            role, width = _role(data, at, classes)
            if role != _WORD:
                adjacent &= role == _GAP
                at += width
                continue
            # The word is spelled behind the last distinct one, where it stays if it is new.
            first = starts[np.uint64(distinct)]
            length, key = _spell(data, at, end, classes, letters, first)
            place = _place(slots, key, length, letters, starts, first)
            number = np.int64(slots[place].number)
            if not slots[place].length:
                slots[place].key, slots[place].length, slots[place].number = key, length, distinct
                number, distinct = np.int64(distinct), distinct + 1
                starts[distinct] = first + length
                if 4 * distinct > len(slots):
                    slots = _grown(slots)
            ids[np.uint64(words)], joined[np.uint64(words)] = number, adjacent
            at, words, adjacent = at + length, words + 1, True
        offsets[d + 1] = words
    return offsets, ids[:words], joined[:words].copy(), letters[: starts[distinct]], starts[: distinct + 1]


@inlined
def _spell(
    data: np.ndarray, start: int, end: int, classes: np.ndarray, letters: np.ndarray, first: int
) -> tuple[int, np.uint64]:
    """Copy one word to ``letters[first:]``. Returns its length and a hash, which is unique among short words."""
    at, shift, key = start, first - start, np.uint64(0)
    while at < end:
        byte = _byte(data, at)
        if byte < 0x80 and _byte(classes, byte) == _WORD:
            letters[np.uint64(at + shift)] = byte | 0x20  # Digits have this bit already.
            at, key = at + 1, key * np.uint64(255) + np.uint64(byte | 0x20)
            continue
        if byte < 0x80 and byte != 0x27:
            break
        role, width = _role(data, at, classes)
        # An apostrophe splits "l'eau" and "it's", but is a letter between Cyrillic ones: "м'ясо".
        if role == _APOSTROPHE and at + width < end and 0xD0 <= data[at + width] <= 0xD2:
            role = _INSIDE if data[at - 1] >= 0x80 else _BREAK
        if role != _WORD and role != _INSIDE:
            break
        for _ in range(width):
            letters[np.uint64(at + shift)] = _byte(data, at)
            at, key = at + 1, key * np.uint64(255) + np.uint64(_byte(data, at))
    return at - start, key * np.uint64(0x9E3779B97F4A7C15)


@inlined
def _place(
    slots: np.ndarray, key: np.uint64, length: int, letters: np.ndarray, starts: np.ndarray, first: int
) -> np.uint64:
    """The slot of the word at ``letters[first:]``, or the empty one that it would take."""
    mask = np.uint64(len(slots) - 1)
    place = key >> np.uint64(32) & mask
    while slots[place].length:
        if slots[place].key == key and slots[place].length == length:
            differences, other = 0, starts[slots[place].number] if length > _SHORT else 0
            for i in range(length - _SHORT):  # With these alike, equal hashes mean that the last bytes are too.
                differences |= _byte(letters, other + i) ^ _byte(letters, first + i)
            if not differences:
                break
        place = place + np.uint64(1) & mask
    return place


@jit
def _grown(slots: np.ndarray) -> np.ndarray:
    size = 2 * len(slots)
    grown = np.zeros(size, _SLOT)
    for slot in slots:
        if slot.length:
            place = np.int64(slot.key >> np.uint64(32)) & (size - 1)
            while grown[place].length:
                place = (place + 1) & (size - 1)
            grown[place] = slot
    return grown
