"""CSV and TSV, as spreadsheets and programs write them."""

import csv
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.readers.records import MAX_RECORD, BadRecord, Record, Source, decoded
from hartm_spark.readers.rows import find_column, has_text, missing_text_column, wanted_columns
from hartm_spark.settings import Settings

_DELIMITERS = {"csv": ",;\t|", "tsv": "\t"}
_HEADER_WITHIN = 100  # lines


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    csv.field_size_limit(MAX_RECORD)
    text = decoded(stream, settings)
    head = list(islice(text, _HEADER_WITHIN))
    if not "".join(head).strip():
        return
    first, dialect = _find_header(head, source, settings)
    consumed: list[str] = []
    reader = csv.reader(_noted(chain(head[first:], text), consumed), **dialect)
    header = [name.strip() for name in next(reader)]
    used = [find_column(name, header) for name in ("id", *wanted_columns(settings))]
    if twice := [name for name in used if name and header.count(name) > 1]:
        raise InputError(f"{source.path} has two columns named {twice[0]!r}")
    needed = 1 + max(header.index(name) for name in used if name)
    # Spreadsheets may pad every row, the header too, with empty cells.
    width, number = len(header), 0
    while True:
        consumed.clear()
        line = first + reader.line_num + 1
        value: Any
        try:
            cells = next(reader)
            if not "".join(cells).strip() or [cell.strip("\ufeff ") for cell in cells] == header:
                continue
            if len(cells) < needed or any(cells[width:]):
                value = BadRecord(f"it has {len(cells)} cells, but the header has {width}")
            else:
                value = dict(zip(header, chain(cells, [""] * width), strict=False))
        except StopIteration:
            return
        except csv.Error as error:
            value = BadRecord(f"broken quoting ({error}; if quotes here are plain text, --set quoting=false)")
        number += 1
        yield Record(source, number, "".join(consumed).rstrip("\r\n"), value, line)


def _find_header(head: list[str], source: Source, settings: Settings) -> tuple[int, dict[str, Any]]:
    """The first line that holds the text column's name, and the dialect that makes it a cell of its own."""
    quoting = csv.QUOTE_MINIMAL if settings.quoting else csv.QUOTE_NONE
    widest: list[str] = []
    for first, line in enumerate(head):
        dialects: list[dict[str, Any]] = [
            {"delimiter": delimiter, "quoting": quoting, "skipinitialspace": f"{delimiter} " in line}
            for delimiter in _DELIMITERS[source.format]
        ]
        splits = [next(csv.reader([line.rstrip("\r\n")], **dialect), []) for dialect in dialects]
        for dialect, cells in zip(dialects, splits, strict=True):
            if has_text(settings, cells):
                return first, dialect | {"strict": True}
        if len([cell for cell in widest if cell]) < 2:
            widest = max([widest, *splits], key=lambda cells: sum(map(bool, cells)))
    if "\0" in head[0]:
        raise UnicodeError("it is full of zero bytes, as UTF-16 is")
    raise InputError(missing_text_column(source.path, settings, (cell.strip()[:40] for cell in widest if cell)))


def _noted(lines: Iterable[str], consumed: list[str]) -> Iterator[str]:
    for line in lines:
        consumed.append(line)
        yield line
