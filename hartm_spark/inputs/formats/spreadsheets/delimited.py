"""CSV and TSV, as spreadsheets and programs write them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, TypeVar

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import has_text
from hartm_spark.inputs.formats.spreadsheets.headers import (
    HEADER_WITHIN,
    Header,
    find_header,
    no_header,
    starts_a_table,
)
from hartm_spark.inputs.formats.spreadsheets.missing import Missing
from hartm_spark.inputs.formats.spreadsheets.totals import Totals
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Reader, Record, Source, limited_lines
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values import escapes
from hartm_spark.settings import Settings

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
# The dialect, missing values and escapes are judged on a sample, which ends at whichever of these comes first.
_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 2_000_000
_SPARK_ESCAPE = re.compile(r'\\(["\\])')
_SPARK_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*+"?', re.DOTALL)
_SPARK_PART = re.compile(r"(^|/)part-\d+-[^/]*c\d{3}\.[^/]*$")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.|"")*+"')
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")  # the last line from psql and sqlcmd
_QUOTING_ADVICE = Message("if quotes here are plain text, ", Option("quoting", False))

_T = TypeVar("_T")
_Row = tuple[int, str, list[str] | BadRecord]  # the line where it starts, its text and its cells


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD)
    lines = limited_lines(stream, settings)
    head = _sample_of(lines, len)
    if not any(map(str.strip, head)):
        return
    start, dialect, header = _find_table(head, source, settings)
    # Someone who has set quoting=true has looked at the file, and means every quote.
    doubt_quotes = "quoting" not in settings.model_fields_set
    if doubt_quotes and dialect["delimiter"] == "\t" and _is_unquoted_dump(head[start:]):
        dialect["quoting"] = csv.QUOTE_NONE
    splitter = _Splitter(chain(head[start:], lines), dialect, header, doubt_quotes, _is_from_spark(source, head))
    totals = Totals(header, settings)
    number = 0
    for line, text, cells in _as_meant(iter(splitter), header, dialect["delimiter"], settings):
        if len(text) < 40 and _ROW_COUNT.fullmatch(text):
            continue
        if isinstance(cells, list) and totals.is_row(cells):
            continue
        value = cells if isinstance(cells, BadRecord) else header.row(cells)
        if value is not None:
            number += 1
            yield Record(source, number, text, value, start + line)


CSV = Reader(records, parse_rows, names=r".*\.csv")
TSV = Reader(records, parse_rows, names=r".*\.(tsv|tab)")


def _as_meant(rows: Iterator[_Row], header: Header, delimiter: str, settings: Settings) -> Iterator[_Row]:
    """The rows below the header, with missing values empty and a dump's escapes decoded."""
    missing = Missing(next(rows)[1], header, delimiter, settings)
    backslashes = escapes.Backslashes(is_likely=delimiter == "\t")
    while block := _sample_of(rows, lambda row: len(row[1])):
        sound = [(text, cells) for _, text, cells in block if isinstance(cells, list)]
        missing.empty(sound)
        for text, _ in sound:
            backslashes.count(text)
        if backslashes.are_escapes:
            for _, cells in sound:
                cells[:] = map(escapes.decoded, cells)
        yield from block


def _is_unquoted_dump(lines: list[str]) -> bool:
    """MySQL and PostgreSQL escape what others quote, so a quote at the start of a cell is part of its text."""
    with_quotes = [cell for line in lines for cell in line.rstrip("\r\n").split("\t") if '"' in cell]
    if 2 * sum(bool(_QUOTED.fullmatch(cell)) for cell in with_quotes) >= len(with_quotes):
        return False
    backslashes = escapes.Backslashes(is_likely=True)
    for line in lines:
        backslashes.count(line.rstrip("\r\n"))
    return backslashes.are_escapes and len({line.count("\t") for line in lines if line.strip()}) == 1


def _is_from_spark(source: Source, head: list[str]) -> bool:
    """Whether the file has Spark's escapes from its start. Spark can also be told to double its quotes."""
    return bool(_SPARK_PART.search(source.path)) and not any(re.search(r'[^,;|\t\\]""', line) for line in head)


def _sample_of(items: Iterator[_T], size_of: Callable[[_T], int]) -> list[_T]:
    """The next lines or rows."""
    sample, size = [], 0
    for item in islice(items, _SAMPLE_LINES):
        sample.append(item)
        size += size_of(item)
        if size > _SAMPLE_CHARACTERS:
            break
    return sample


def _find_table(head: list[str], source: Source, settings: Settings) -> tuple[int, dict[str, Any], Header]:
    """The number of lines above the header, the dialect that splits it, and the header."""
    quoting = csv.QUOTE_MINIMAL if settings.quoting else csv.QUOTE_NONE
    dialects = [{"delimiter": mark, "quoting": quoting, "strict": True} for mark in _DELIMITERS[source.format]]
    samples = [_sample(head, dialect | {"skipinitialspace": True}) for dialect in dialects]
    tables = [[cells if isinstance(cells, list) else [] for _, _, cells in sample] for sample in samples]
    regular = [_regular_rows(table) for table in tables]
    best = tables[regular.index(max(regular))]

    found = []
    for choice, table in enumerate(tables):
        place = find_header(table, settings)
        if place is None:
            continue
        is_first = not any(map(any, table[:place]))
        if len(table[place]) == 1:
            # A table of one column, unless it is a line above a table with another delimiter, or a cell of one.
            others = [row for row in best if len(row) > 1]
            if choice == 0 and not starts_a_table(others) and not any(has_text(settings, row) for row in others[:1]):
                found.append((1, place, choice))
        elif is_first or regular[choice] == max(regular):
            found.append((0, place, choice))
    if not found:
        raise no_header(best, source, settings)
    _, place, choice = min(found)
    line, text, _ = samples[choice][place]
    dialect = dialects[choice] | {"skipinitialspace": f"{dialects[choice]['delimiter']} " in text}
    sample = _sample(head[line - 1 :], dialect)
    table = [cells for _, _, cells in sample if isinstance(cells, list)]
    if _has_row_names(sample):
        table[0] = ["", *table[0]]
    header = Header(table[0], table[1:], source, settings) if table and has_text(settings, table[0]) else None
    if header is None:
        raise no_header(table, source, settings)
    return line - 1, dialect, header


def _has_row_names(sample: list[_Row]) -> bool:
    """R's write.table starts each row with its quoted name, and gives that column no cell in the header."""
    rows = [cells for _, text, cells in sample if isinstance(cells, list) and text.startswith('"')]
    if len(rows) < 2 or len(rows) < len(sample):
        return False
    names, *below = rows
    return all(len(row) == len(names) + 1 for row in below) and any(row[-1].strip() for row in below)


def _sample(head: list[str], dialect: dict[str, Any]) -> list[_Row]:
    rows: list[_Row] = []
    with suppress(InputError):  # With the wrong delimiter, quotes make no sense.
        rows += islice(_Splitter(head, dialect), HEADER_WITHIN + 10)
    return rows


def _regular_rows(table: list[list[str]]) -> int:
    """How many rows have the commonest width, of the widths above one."""
    return max(Counter(len(row) for row in table if len(row) > 1).values(), default=0)


def _without_spark_escapes(line: str, is_inside_quotes: bool) -> str:
    """Spark escapes only between quotes."""
    if "\\" not in line:
        return line
    opening = '"' * is_inside_quotes
    line = _SPARK_QUOTED.sub(lambda quoted: _SPARK_ESCAPE.sub(_standard_escape, quoted[0]), opening + line)
    return line.removeprefix(opening)


def _standard_escape(escape: re.Match[str]) -> str:
    return '""' if escape[1] == '"' else "\\"


class _Splitter:
    """Cuts lines into rows. A broken row costs only its first line: those that its quote swallowed are read again."""

    def __init__(
        self,
        lines: Iterable[str],
        dialect: dict[str, Any],
        header: Header | None = None,
        doubt_quotes: bool = False,
        spark_escapes: bool = False,
    ) -> None:
        self._lines = iter(lines)
        self._dialect = dialect
        self._header = header
        self._doubt_quotes = doubt_quotes
        self._again: list[str] = []  # lines to read again, the next one last
        self._taken: list[str] = []  # the lines of the current row
        self._spark_escapes = spark_escapes  # whether the last quote inside a cell was \" rather than ""
        # Reading again is limited to a multiple of the characters seen, which keeps the time linear.
        self._allowance = 1_000_000
        self._longest = 0  # the most characters that were put back at once
        self._reader = csv.reader(self._feed(), **dialect)

    def __iter__(self) -> Iterator[_Row]:
        line = 1
        width = self._header.width if self._header else None
        taken = self._taken
        while (cells := self._split()) is not None:
            if isinstance(cells, BadRecord) or len(cells) != width or len(taken) > 1:
                cells = self._checked(cells)
            text = "".join(taken)
            self._allowance += 10 * len(text)
            yield line, text.rstrip("\r\n"), cells
            line += len(taken)

    def _feed(self) -> Iterator[str]:
        """Lines for the CSV reader, each noted in `_taken`. `_put_back` starts a new feed."""
        again = (self._again.pop() for _ in range(len(self._again)))
        take = self._taken.append
        spark_escapes = self._spark_escapes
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
            self._spark_escapes = not self._spark_escapes
            self._put_back(keep=0)
            if self._is_sound(cells := self._split()):
                break
        assert cells is not None
        return cells

    def _put_back(self, keep: int) -> None:
        size = sum(map(len, self._taken[keep:]))
        self._longest = max(self._longest, size)
        self._allowance -= size
        if self._allowance + 10 * self._longest < 0:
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
            self._doubt_quotes = False  # The program that wrote this file does quote its line breaks.
        if not self._doubt_quotes or len(shaped) < 2 or not all(shaped):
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
