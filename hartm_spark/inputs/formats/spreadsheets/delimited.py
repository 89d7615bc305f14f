"""CSV and TSV, as spreadsheets and programs write them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any, BinaryIO, Self, TypeVar

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import has_text
from hartm_spark.inputs.formats.spreadsheets.headers import (
    HEADER_WITHIN,
    Header,
    find_header,
    no_header,
    no_such_number,
    numbered_names,
    starts_a_table,
)
from hartm_spark.inputs.formats.spreadsheets.missing import Missing
from hartm_spark.inputs.formats.spreadsheets.splitting import Quotes, Row, Splitter
from hartm_spark.inputs.formats.spreadsheets.totals import Totals
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, OwnRow, Reader, Record, Source, limited_lines
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values import escapes
from hartm_spark.settings import Settings

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t,;"}
# The dialect, missing values and escapes are judged on a sample, which ends at whichever of these comes first.
_SAMPLE_LINES = 1000
_SAMPLE_CHARACTERS = 2_000_000
_SPARK_PART = re.compile(r"(^|/)part-\d+-[^/]*c\d{3}\.[^/]*$")
_QUOTED = re.compile(r'"(?:[^"\\]|\\.|"")*+"')
_OPENING_QUOTE = re.compile(r"""(?:^|[,;|\t]) ?(["'])""", re.MULTILINE)
_DECLARED_DELIMITER = re.compile(r"sep=([,;|\t])")  # a first line for Excel
_ROW_COUNT = re.compile(r"\(\d+ rows?( affected)?\)")  # the last line from psql and sqlcmd

_T = TypeVar("_T")


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    if table := Table.of(limited_lines(stream, settings), source, settings):
        while block := next_block(table.splitter):
            table.judge(block)
            yield from table.records(block)


def own_rows(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[OwnRow]:
    """With NA, NULL and backslashes as they are in the file. An empty line is a row only in a table of one column."""
    if not (table := Table.of(limited_lines(stream, settings), source, settings)):
        return
    keys = OwnRow.keys(table.header.as_typed)
    while block := next_block(table.splitter):
        table.judge(block)
        as_typed = [dict(zip(keys, cells, strict=False)) if isinstance(cells, list) else {} for _, _, cells in block]
        by_line = {record.line: record for record in table.records(block)}
        for (line, text, _), cells in zip(block, as_typed, strict=True):
            record = by_line.get(line)
            if record and isinstance(record.value, BadRecord):
                yield OwnRow.broken(record, cells)
            elif len(keys) == 1 or text.strip(" "):
                yield OwnRow(record, cells)


CSV = Reader(records, parse_rows, names=r".*\.csv", delimited=True, own_rows=own_rows)
TSV = Reader(records, parse_rows, names=r".*\.(tsv|tab)", delimited=True, own_rows=own_rows)


class Table:
    """One file's header, and what its rows have shown so far. `splitter` gives the rows below the header."""

    def __init__(self, head: list[str], rest: Iterator[str], source: Source, settings: Settings) -> None:
        find = _find_table if settings.header else _find_bare_table
        start, self.dialect, self.header = find(head, source, settings)
        delimiter = self.dialect["delimiter"]
        # Someone who has set quoting=true has looked at the file, and means every quote.
        quotes = Quotes("quoting" not in settings.model_fields_set, _is_from_spark(source, head))
        if quotes.doubted and delimiter == "\t" and _is_unquoted_dump(head[start:]):
            self.dialect["quoting"] = csv.QUOTE_NONE
        self.splitter = Splitter(chain(head[start:], rest), self.dialect, self.header, quotes, start)
        names = next(self.splitter)[1] if settings.header else ""
        self.missing = Missing(names, self.header, delimiter, settings)
        self.backslashes = escapes.Backslashes(is_likely=delimiter == "\t")
        self.totals = Totals(self.header, settings)
        self.number = 0  # of the last record
        self._source = source

    @classmethod
    def of(cls, lines: Iterator[str], source: Source, settings: Settings) -> Self | None:
        """None for a blank file."""
        csv.field_size_limit(MAX_RECORD)
        head = sample_of(lines, len)
        return cls(head, lines, source, settings) if any(map(str.strip, head)) else None

    def judge(self, block: list[Row]) -> None:
        """Learn from the next rows what NA and backslashes mean."""
        sound = sound_rows(block)
        self.missing.judge(sound)
        for text, _ in sound:
            self.backslashes.count(text)

    def records(self, block: list[Row]) -> Iterator[Record]:
        """The rows that are documents or broken, with missing values empty and a dump's escapes decoded."""
        sound = sound_rows(block)
        self.missing.empty(sound)
        if self.backslashes.are_escapes:
            for _, cells in sound:
                cells[:] = map(escapes.decoded, cells)
        for line, text, row in block:
            if len(text) < 40 and _ROW_COUNT.fullmatch(text):
                continue
            if isinstance(row, list) and self.totals.is_row(row):
                continue
            value = row if isinstance(row, BadRecord) else self.header.row(row)
            if value is not None:
                self.number += 1
                yield Record(self._source, self.number, text, value, line)


def next_block(rows: Iterator[Row]) -> list[Row]:
    return sample_of(rows, lambda row: len(row[1]))


def sound_rows(block: list[Row]) -> list[tuple[str, list[str]]]:
    return [(text, cells) for _, text, cells in block if isinstance(cells, list)]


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


def sample_of(items: Iterator[_T], size_of: Callable[[_T], int], most: int = _SAMPLE_CHARACTERS) -> list[_T]:
    """The next lines or rows."""
    sample, size = [], 0
    for item in islice(items, _SAMPLE_LINES):
        sample.append(item)
        size += size_of(item)
        if size > most:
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


def _find_bare_table(head: list[str], source: Source, settings: Settings) -> tuple[int, dict[str, Any], Header]:
    """As `_find_table`, for a table with no header. The dialect is the one that gives most rows the same width."""
    quoting = csv.QUOTE_MINIMAL if settings.quoting else csv.QUOTE_NONE
    declared = _DECLARED_DELIMITER.fullmatch(head[0].strip("\r\n"))
    marks = declared[1] if declared else _DELIMITERS[source.format]
    start = 1 if declared else 0
    head = head[start:]
    openings = Counter(_OPENING_QUOTE.findall("".join(head)))
    quotes = "\"'" if openings["'"] > openings['"'] else '"'  # Weka and some survey tools quote with apostrophes.
    dialects = [
        {"delimiter": mark, "quotechar": quote, "quoting": quoting, "strict": True, "skipinitialspace": mark != "\t"}
        for quote in quotes
        for mark in marks
    ]
    dialect = max(dialects, key=lambda dialect: _fit(head, dialect))
    rows = _filled_rows(head, dialect)
    width = _usual_width(rows)
    if 2 * _regular_rows(rows) <= len(rows):  # One column, whose marks are punctuation.
        dialect, width = dialects[0], 1
    if not has_text(settings, numbered_names(width)):
        raise no_such_number(rows, width, source, settings)
    return start, dialect, Header(numbered_names(width), [], source, settings)


def _fit(head: list[str], dialect: dict[str, Any]) -> tuple[int, ...]:
    """Prose may have a comma in every row. But a space follows it, and it is no tab."""
    rows, mark = _filled_rows(head, dialect), dialect["delimiter"]
    tight = sum(line.count(mark) > line.count(f"{mark} ") for line in head[:HEADER_WITHIN])
    return _regular_rows(rows), dialect["quotechar"] == '"', mark == "\t", tight, _usual_width(rows), mark != ","


def _filled_rows(head: list[str], dialect: dict[str, Any]) -> list[list[str]]:
    """A broken row has no cells."""
    return [cells if isinstance(cells, list) else [] for _, text, cells in _sample(head, dialect) if text.strip()]


def _usual_width(rows: list[list[str]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths, key=lambda width: (widths[width], width), default=1)


def _has_row_names(sample: list[Row]) -> bool:
    """R's write.table starts each row with its quoted name, and gives that column no cell in the header."""
    rows = [cells for _, text, cells in sample if isinstance(cells, list) and text.startswith('"')]
    if len(rows) < 2 or len(rows) < len(sample):
        return False
    names, *below = rows
    return all(len(row) == len(names) + 1 for row in below) and any(row[-1].strip() for row in below)


def _sample(head: list[str], dialect: dict[str, Any]) -> list[Row]:
    rows: list[Row] = []
    with suppress(InputError):  # With the wrong delimiter, quotes make no sense.
        rows += islice(Splitter(head, dialect, None, Quotes()), HEADER_WITHIN + 10)
    return rows


def _regular_rows(table: list[list[str]]) -> int:
    """How many rows have the commonest width, of the widths above one."""
    return max(Counter(len(row) for row in table if len(row) > 1).values(), default=0)
