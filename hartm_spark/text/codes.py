"""Codes that are one word: "ORA-00942", "F-16", "GPT-3.5", "CVE-2021-44228". This is part of tokeniser 3."""

import numpy as np

from hartm_spark.runtime import inlined
from hartm_spark.text.prefixes import prefix_at, prefix_table
from hartm_spark.text.raw_bytes import byte_at, bytes_at, is_alphanumeric, is_digit, is_letter

# Before a number, these make a date, a range or an ordinary phrase.
_NO_CODES = prefix_table(
    {
        1: "jan|feb|mar|apr|may|jun|jul|aug|sep|sept|oct|nov|dec|january|february|march|april|june|july|august"
        "|september|october|november|december|mon|tue|wed|thu|fri|sat|sun|noon|mid|pre|post|early|late|circa|year"
        "|week|day|top|under|over|sub|age|ages|aged|page|pages|pp|fig|table|step|part|size|rs"
        "|to|in|on|of|by|for|and|or|the|at|from|than|non"
    }
)
_SHORT_HEAD = 5  # letters; a longer head must be in capitals
_LONGEST_HEAD = 12
_LONGEST_PART = 12  # bytes
_MOST_PARTS = 3
_CENTURIES = (int.from_bytes(b"19", "little"), int.from_bytes(b"20", "little"))
_DOT, _MINUS = b".-"


@inlined
def code_length(data: np.ndarray, start: int, length: int, end: int) -> int:
    """The length in bytes of the code whose first word has that `length`, or 0."""
    head_end = start + length
    at = _after_hyphen(data, head_end, end)
    if at == head_end or not _is_head(data, start, head_end):
        return 0
    stop = _part_end(data, at, end)
    if length == 1 and stop == at + 1 and byte_at(data, start) >= 0x61:  # n-1
        return 0
    if byte_at(data, head_end - 1) >= 0x61 and _is_lone_year(data, at, stop, end):  # Excel-2003
        return 0
    if _is_decimal(data, stop, end):
        stop = _part_end(data, stop + 1, end)
    for _ in range(_MOST_PARTS):
        following = _after_hyphen(data, stop, end)
        if following == stop:
            is_whole = stop == end or not (is_alphanumeric(data, stop) or _is_decimal(data, stop, end))
            return stop - start if is_whole and not _is_date(data, at, stop) else 0
        stop = _part_end(data, following, end)
    return 0


@inlined
def _after_hyphen(data: np.ndarray, at: int, end: int) -> int:
    """Where the digit is that follows a hyphen at a byte. Else that byte."""
    if at + 1 < end and byte_at(data, at) == _MINUS:
        return at + 1 if is_digit(data, at + 1) else at
    is_hyphen = at + 3 < end and np.int64(bytes_at(data, at, 3)) in (0x9080E2, 0x9180E2)  # U+2010, U+2011
    return at + 3 if is_hyphen and is_digit(data, at + 3) else at


@inlined
def _is_head(data: np.ndarray, start: int, end: int) -> bool:
    """Latin or Cyrillic letters, as in "Ту-154"."""
    letters = 0
    has_small = False
    at = start
    while at < end and letters <= _LONGEST_HEAD:
        is_cyrillic = byte_at(data, at) in (0xD0, 0xD1)
        if not (is_cyrillic or is_letter(data[np.uint64(at)])):
            return False
        has_small |= byte_at(data, at) >= 0x61
        letters += 1
        at += 1 + is_cyrillic
    return letters <= (_SHORT_HEAD if has_small else _LONGEST_HEAD) and not prefix_at(_NO_CODES, data, start, end)[0]


@inlined
def _part_end(data: np.ndarray, start: int, end: int) -> int:
    at = start
    while at < min(end, start + _LONGEST_PART) and is_alphanumeric(data, at):
        at += 1
    return at


@inlined
def _is_decimal(data: np.ndarray, at: int, end: int) -> bool:
    return at + 1 < end and byte_at(data, at) == _DOT and is_digit(data, at + 1)


@inlined
def _is_lone_year(data: np.ndarray, start: int, stop: int, end: int) -> bool:
    is_year = stop - start == 4 and np.int64(bytes_at(data, start, 2)) in _CENTURIES
    return is_year and _after_hyphen(data, stop, end) == stop


@inlined
def _is_date(data: np.ndarray, start: int, end: int) -> bool:
    """As in "log-2024-07-01"."""
    return end - start == 10 and byte_at(data, start + 4) == byte_at(data, start + 7) == _MINUS
