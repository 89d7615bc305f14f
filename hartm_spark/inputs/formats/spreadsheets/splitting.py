"""Cut the lines of a CSV or TSV file into rows, whatever is wrong with their quotes."""

import csv
import math
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, NamedTuple

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.formats.spreadsheets.headers import Header
from hartm_spark.inputs.records import BadRecord

_SPARK_ESCAPE = re.compile(r'\\(["\\])')
_SPARK_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_QUOTING_ADVICE = Message("if quotes here are plain text, ", Option("quoting", False))
ALLOWANCE = 1_000_000  # characters that may be read again before any have been seen

Row = tuple[int, str, list[str] | BadRecord]  # the line where it starts, its text and its cells


class Quotes(NamedTuple):
    """How a splitter takes quotes. Any row may change that for the rows below it."""

    doubted: bool = False  # whether a quote that swallows rows is a stray one
    as_spark: bool = False  # whether the last quote inside a cell was \" rather than ""


def _without_spark_escapes(line: str, is_inside_quotes: bool) -> str:
    """Spark escapes only between quotes."""
    if "\\" not in line:
        return line
    opening = '"' * is_inside_quotes
    line = _SPARK_QUOTED.sub(lambda quoted: _SPARK_ESCAPE.sub(_standard_escape, quoted[0]), opening + line)
    return line.removeprefix(opening)


def _standard_escape(escape: re.Match[str]) -> str:
    return '""' if escape[1] == '"' else "\\"


class Splitter:
    """Cuts lines into rows. A broken row costs only its first line: those that its quote swallowed are read again."""

    def __init__(
        self, lines: Iterable[str], dialect: dict[str, Any], header: Header | None, quotes: Quotes, line: int = 0
    ) -> None:
        self.line = line  # the lines above the next row
        self.quotes = quotes
        self._lines = iter(lines)
        self._dialect = dialect
        self._header = header
        self._width = header.width if header else None
        self._again: list[str] = []  # lines to read again, the next one last
        self._taken: list[str] = []  # the lines of the current row
        # Reading again is limited to a multiple of the characters seen, which keeps the time linear.
        self.allowance = ALLOWANCE
        self.least_spare = math.inf  # how near that limit has come
        self._longest = 0  # the most characters that were put back at once
        self._reader = csv.reader(self._feed(), **dialect)

    def __iter__(self) -> Iterator[Row]:
        return self

    def __next__(self) -> Row:
        taken = self._taken
        if (cells := self._split()) is None:
            raise StopIteration
        if isinstance(cells, BadRecord) or len(cells) != self._width or len(taken) > 1:
            cells = self._checked(cells)
        text = "".join(taken)
        self.allowance += 10 * len(text)
        first = self.line + 1
        self.line += len(taken)
        return first, text.rstrip("\r\n"), cells

    def _feed(self) -> Iterator[str]:
        """Lines for the CSV reader, each noted in `_taken`. `_put_back` starts a new feed."""
        again = (self._again.pop() for _ in range(len(self._again)))
        take = self._taken.append
        spark_escapes = self.quotes.as_spark
        for line in chain(again, self._lines):
            take(line)
            yield _without_spark_escapes(line, len(self._taken) > 1) if spark_escapes else line

    def _split(self) -> list[str] | BadRecord | None:
        """The next row's cells, or None at the end."""
        self._taken.clear()
        try:
            return next(self._reader, None)
        except csv.Error as error:
            return BadRecord(f"broken quoting ({error}; ", _QUOTING_ADVICE, ")")

    def _checked(self, cells: list[str] | BadRecord) -> list[str] | BadRecord:
        """A second look at a row that is broken, has several lines or has an odd width."""
        if not self._is_sound(cells) and any('\\"' in text for text in self._taken):
            cells = self._with_other_escapes()
        if len(self._taken) > 1 and isinstance(cells, list) and self._swallowed_rows(cells):
            advice = Message(_QUOTING_ADVICE, "; if they are one cell, ", Option("quoting", True))
            swallowed = len(self._taken) - 1
            cells = BadRecord(f"a quote here swallows {swallowed} more lines that look like rows (", advice, ")")
        if isinstance(cells, BadRecord):
            self._put_back(keep=1)
        return cells

    def _is_sound(self, cells: list[str] | BadRecord | None) -> bool:
        return isinstance(cells, list) and (self._header is None or self._header.fits(cells))

    def _with_other_escapes(self) -> list[str] | BadRecord:
        """Read the row again with Spark's escapes, or without them. Whichever way works is kept for the next rows."""
        cells = None
        for _ in range(2):
            self.quotes = self.quotes._replace(as_spark=not self.quotes.as_spark)
            self._put_back(keep=0)
            if self._is_sound(cells := self._split()):
                break
        assert cells is not None
        return cells

    def _put_back(self, keep: int) -> None:
        size = sum(map(len, self._taken[keep:]))
        self._longest = max(self._longest, size)
        self.allowance -= size
        self.least_spare = min(self.least_spare, self.allowance + 10 * self._longest)
        if self.least_spare < 0:
            raise InputError("too many of its quotes are never closed", cure=_QUOTING_ADVICE)
        self._again += reversed(self._taken[keep:])
        del self._taken[keep:]
        self._reader = csv.reader(self._feed(), **self._dialect)

    def _swallowed_rows(self, cells: list[str]) -> bool:
        """Whether the lines of the current row would be rows of the table, if quotes were plain text."""
        if self._header is None or self._header.width == 1:
            return False
        delimiter = self._dialect["delimiter"]
        shaped = [line.count(delimiter) == self._header.width - 1 for line in self._taken if line.strip()]
        if not self._header.fits(cells):
            return 2 * sum(shaped[1:]) >= len(shaped)
        if delimiter == "\t" and any(line.strip() and "\t" not in line for line in self._taken):
            self.quotes = self.quotes._replace(doubted=False)  # This file's writer does quote its line breaks.
        if not self.quotes.doubted or len(shaped) < 2 or not all(shaped):
            return False
        return _are_alike([line.rstrip("\r\n").split(delimiter) for line in self._taken if line.strip()], delimiter)


def _are_alike(rows: list[list[str]], delimiter: str) -> bool:
    """Prose has commas and tabs too, so rows need a column outside the quote that looks the same in each."""
    if delimiter == "\t" and all(sum(map(bool, row)) > 2 for row in rows):
        return True
    keys = [row[-1 if rows[0][0].startswith('"') else 0] for row in rows]
    if not all(map(str.strip, keys)) or any('"' in key for key in keys):
        return False
    if len({(key.isdecimal(), " " in key) for key in keys}) > 1:
        return False
    if delimiter == "\t":
        return True
    if len(keys) == 2:
        return keys[0].isdecimal() and len(keys[0] + keys[1]) < 40 and int(keys[1]) == int(keys[0]) + 1
    return " " not in keys[0] and (len(keys) > 3 or all(re.search("[0-9]", key) for key in keys))
