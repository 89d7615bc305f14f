"""The compiled core of the tokeniser: one sweep over UTF-8 bytes that finds the words."""

import sys
import unicodedata
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.codes import code_length
from hartm_spark.text.interning import numbered
from hartm_spark.text.raw_bytes import after_plain_letters, byte_at
from hartm_spark.text.spelling import HYPHEN, INVISIBLE, POSSESSIVE, SLASH, SPACE
from hartm_spark.text.stand_ins import OPENERS, stand_in_end
from hartm_spark.text.tokens import string_buffers

PUNCTUATION = 4
"""The separator before a word that cannot continue a phrase. The others are in spelling.py."""

# The roles of characters. A mark is _INSIDE: it continues a word, but cannot start one.
_BREAK, _WORD, _GAP, _APOSTROPHE, _INSIDE, _EMOJI, _FLAG, _DASH = range(8)
_PLUS, _SHARP, _AMPERSAND, _DOT, _MINUS, _SLASH, _NEWLINE, _LOWER_S = b"+#&.-/\ns"


class Scan(NamedTuple):
    spellings: pa.Array  # the distinct words, as written
    offsets: np.ndarray  # (texts + 1,) where each text's words start
    ids: np.ndarray  # (words,) each word's place in `spellings`
    separators: np.ndarray  # (words,) what stands before each word


def scan(texts: pa.Array, version: int) -> Scan:
    """From version 2, "C++", "R&D", "U.S.", "X-ray" and emoji are words too.

    From version 3, so is "F-16"; mentions and notes of redaction are not.
    """
    data, bounds = string_buffers(texts)
    most = (bounds[-1] - bounds[0]) // 2 + len(bounds)
    offsets = np.zeros(len(bounds), np.int64)
    firsts = np.empty(most, np.int64)
    lengths = np.empty(most, np.int32)
    separators = np.empty(most, np.uint8)
    # They are made here, since each type of array adds to the compiling.
    _scan(data, bounds, _roles(version > 1), version, (offsets, firsts, lengths, separators))
    words = slice(offsets[-1])
    spellings, ids = numbered(data, firsts[words], lengths[words])
    return Scan(spellings, offsets, ids, separators[words])


@cache
def _roles(terms: bool) -> np.ndarray:
    """The role of every code point. Planes above the third hold no letters."""
    by_category = {"L": _WORD, "N": _WORD, "M": _INSIDE, "Z": _GAP}
    table = np.zeros(sys.maxunicode + 1, np.uint8)
    classes = "".join(map(unicodedata.category, map(chr, range(0x20000))))[::2]  # "Lu" gives "L".
    by_letter = np.array([by_category.get(chr(code), _BREAK) for code in range(128)])
    table[:0x20000] = by_letter[np.frombuffer(classes.encode(), np.uint8)]
    table[0x20000:0x40000] = _WORD
    special = [("\t\n\r-‐‑\u200b", _GAP), ("'’ʼ", _APOSTROPHE), (INVISIBLE, _INSIDE)]
    if terms:
        table[0x1F300:0x1F650] = table[0x1F680:0x1F700] = table[0x1F90C:0x1FA00] = table[0x1FA70:0x1FB00] = _EMOJI
        table[0x1F3FB:0x1F400] = _GAP  # Skin tones do not make another word.
        table[0x1F1E6:0x1F200] = _FLAG
        special += [("☀☔☕☹☺⚠⚡⚽⚾⛔✅✈✊✋✌✨❄❌❤⭐", _EMOJI), ("-‐‑–", _DASH)]
    for characters, role in special:
        table[[ord(character) for character in characters]] = role
    return table


@inlined
def _role(data: np.ndarray, at: int, roles: np.ndarray) -> tuple[np.int64, int]:
    """The role of the character that starts at a byte, and its width in bytes."""
    first = byte_at(data, at)
    if first < 0x80:
        return byte_at(roles, first), 1
    width = 2 if first < 0xE0 else 3 if first < 0xF0 else 4
    code = first & (0x7F >> width)
    for i in range(1, width):
        code = (code << 6) | (byte_at(data, at + i) & 0x3F)
    return byte_at(roles, code), width


@jit
def _scan(
    data: np.ndarray, bounds: np.ndarray, roles: np.ndarray, version: int, results: tuple[np.ndarray, ...]
) -> None:
    """Text d is ``data[bounds[d]:bounds[d + 1]]``. Fills the `results`: the texts' offsets, and three for each word."""
    offsets, firsts, lengths, separators = results
    terms = version > 1
    words = 0
    for d in range(len(bounds) - 1):
        at = bounds[d]
        end = bounds[d + 1]
        separator = PUNCTUATION
        last_start = last_end = last_newline = -1
        while at < end:
            role, width = _role(data, at, roles)
            if role == _GAP:
                if separator in (HYPHEN, SLASH):
                    separator = PUNCTUATION
                if terms and byte_at(data, at) == _NEWLINE:
                    separator = PUNCTUATION if last_newline >= last_end else separator  # a blank line
                    last_newline = at
                at += width
                continue
            if role != _WORD and role != _EMOJI and role != _FLAG:
                separator = _separator(data, at, end, roles, role, width) if terms and at == last_end else PUNCTUATION
                stop = at
                if version > 2 and byte_at(data, at) in OPENERS:
                    stop, with_last = stand_in_end(data, at, end, (bounds[d], last_start, last_end))
                    words -= with_last
                if stop > at:
                    separator = PUNCTUATION
                    last_end = -1
                at = max(stop, at + width + (separator == POSSESSIVE))
                continue

            length = _word_end(data, at, end, roles) - at
            if terms and (role != _WORD or (at + length < end and byte_at(data, at + length) > 0x20)):
                code = code_length(data, at, length, end) if version > 2 else 0
                length = code or max(length, _term_length(data, at, length, end, roles, separator == HYPHEN))
            firsts[np.uint64(words)] = at
            lengths[np.uint64(words)] = length
            separators[np.uint64(words)] = separator if role == _WORD else PUNCTUATION
            separator = SPACE if role == _WORD else PUNCTUATION
            last_start = at
            at = last_end = at + length
            words += 1
        offsets[d + 1] = words


@inlined
def _separator(data: np.ndarray, at: int, end: int, roles: np.ndarray, role: int, width: int) -> int:
    """What the character directly after a word makes of the gap to the next one."""
    if role == _DASH:
        return HYPHEN
    if byte_at(data, at) == _SLASH:
        return SLASH
    after = at + width
    if role == _APOSTROPHE and after + 1 < end and byte_at(data, after) == _LOWER_S:
        return POSSESSIVE if _role(data, after + 1, roles)[0] == _GAP else PUNCTUATION
    return PUNCTUATION


@inlined
def _letters_end(data: np.ndarray, at: int, end: int, roles: np.ndarray, most: int) -> tuple[int, int]:
    """Where the word that starts at a byte ends, and how many characters it has. One that starts with a digit has 0."""
    count = 0
    while at < end and count < most:
        role, width = _role(data, at, roles)
        if not ((role == _WORD and (count or byte_at(data, at) > 0x39)) or (role == _INSIDE and count)):
            break
        at += width
        count += 1
    return at, count


@inlined
def _term_length(data: np.ndarray, start: int, length: int, end: int, roles: np.ndarray, hyphenated: bool) -> int:
    """The length in bytes of an emoji, or of a term that goes on past the `length` of its first letters."""
    role, width = _role(data, start, roles)
    at = start + length
    if role == _FLAG and start + width < end and _role(data, start + width, roles)[0] == _FLAG:
        return 2 * width
    if role != _WORD:
        return width
    sign = byte_at(data, at)
    if byte_at(data, start) <= 0x39 or sign > _DOT:
        return length
    single = length == width
    if sign == _PLUS and at + 1 < end and byte_at(data, at + 1) == _PLUS:  # C++
        return length if _letters_end(data, at + 2, end, roles, 1)[1] else length + 2
    if sign == _SHARP and single:  # C#
        return length if _letters_end(data, at + 1, end, roles, 1)[1] else length + 1
    if sign == _AMPERSAND and length <= 2:  # R&D, AT&T
        stop, count = _letters_end(data, at + 1, end, roles, 3)
        return stop - start if 0 < count <= 2 else length
    if sign == _MINUS and length == 1 and not hyphenated:  # X-ray, but not the end of "rent-a-car"
        stop, count = _letters_end(data, at + 1, end, roles, 64)
        return stop - start if 2 < count < 64 and byte_at(data, at + 1) < 0x80 else length
    if single and width <= 2:  # U.S.
        while at < end and byte_at(data, at) == _DOT:
            stop, count = _letters_end(data, at + 1, end, roles, 2)
            if count != 1:
                return length if at == start + length else at + 1 - start
            at = stop
    return at - start


@inlined
def _word_end(data: np.ndarray, start: int, end: int, roles: np.ndarray) -> int:
    at = min(after_plain_letters(data, start), end)
    while at < end:
        role, width = _role(data, at, roles)
        # An apostrophe splits "l'eau" and "it's", but is a letter between Cyrillic ones: "м'ясо".
        if role == _APOSTROPHE and at + width < end and 0xD0 <= data[at + width] <= 0xD2:
            role = _INSIDE if data[at - 1] >= 0x80 else _BREAK
        if role != _WORD and role != _INSIDE:
            break
        at += width
    return at
