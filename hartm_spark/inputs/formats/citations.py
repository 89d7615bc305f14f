"""Bibliographic exports in which a tag starts each field: Web of Science, PubMed and RIS.

A document's text is its title and abstract. Every tag is also a column under its own name.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Reader, Record, Source, lines
from hartm_spark.inputs.rows import parse_titled_rows
from hartm_spark.settings import Settings


@dataclass(frozen=True)
class _Style:
    name: str
    field: re.Pattern[str]  # a line that starts a field: its tag, then its value
    first: str  # the tag that opens a record
    last: str | None  # the tag that closes one
    tags: dict[str, str]  # for each of our columns, the tags that may hold it, the best first
    line_per_item: tuple[str, ...] = ()  # the tags whose further lines are further items


_STYLES = {
    "wos": _Style(
        "Web of Science",
        re.compile(r"([A-Z][A-Z0-9])(?: (.*))?"),
        first="PT",
        last="ER",
        tags={"id": "UT", "title": "TI", "abstract": "AB", "year": "PY EA", "journal": "SO", "doi": "DI"}
        | {"authors": "AU AF", "keywords": "DE", "subjects": "WC SC"},
        line_per_item=("AU", "AF", "BA", "BE", "CR", "C1"),
    ),
    "pubmed": _Style(
        "PubMed",
        re.compile(r"([A-Z][A-Z0-9]{1,3}) {0,3}-(?: (.*))?"),
        first="PMID",
        last=None,
        tags={"id": "PMID", "title": "TI BTI", "abstract": "AB OAB", "year": "DP", "journal": "JT TA", "doi": "AID LID"}
        | {"authors": "FAU AU", "keywords": "OT MH", "subjects": "MH"},
    ),
    "ris": _Style(
        "RIS",
        re.compile(r"([A-Z][A-Z0-9]) {1,2}-(?: (.*))?"),
        first="TY",
        last="ER",
        tags={"id": "ID AN DO", "title": "TI T1", "abstract": "AB N2", "year": "PY Y1 DA", "journal": "JF JO T2"}
        | {"doi": "DO", "authors": "AU A1", "keywords": "KW"},
        line_per_item=("KW",),
    ),
}
_LISTS = ("authors", "keywords", "subjects")
_FILE_TAGS = ("FN", "VR", "EF")  # Web of Science's first and last lines


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    style = _STYLES[source.format]
    found = lines(stream, source, settings)
    if (first := next(found, None)) is None:
        return
    if source.format == "wos" and first.text.startswith("PT\t"):
        yield from _tab_delimited(first.text.split("\t"), found, style)
        return
    number = 0
    for number, entry in enumerate(_entries(chain([first], found), style), 1):
        text = "\n".join(line.text for line in entry)
        yield Record(source, number, text, _read_entry(entry, style), entry[0].number)
    if not number and not first.text.startswith(_FILE_TAGS):
        raise InputError(f"it is not a {style.name} export: no line starts with {style.first}")


WEB_OF_SCIENCE = Reader(
    records, parse_titled_rows, names=r".*\.(ciw|isi)", signature=r"FN .*\nVR |PT [A-Z]\s*\n[A-Z]{2} |PT\tAU\t"
)
PUBMED = Reader(records, parse_titled_rows, names=r".*\.(nbib|medline)", signature=r"PMID- ?\d")
RIS = Reader(
    records, parse_titled_rows, names=r".*\.ris", signature=r"(?:.*\n){0,6}TY  - [A-Za-z]+\s*\n[A-Z][A-Z0-9]  - "
)


def _entries(found: Iterable[Record], style: _Style) -> Iterator[list[Record]]:
    """The lines of each record. Between records, only a line with a tag matters: it starts a damaged record."""
    entry: list[Record] = []
    size = 0
    for line in found:
        field = style.field.fullmatch(line.text)
        tag = field[1] if field else None
        if tag == style.first and entry:
            yield entry
            entry, size = [], 0
        if not entry and (tag is None or tag in _FILE_TAGS):
            continue
        if size <= MAX_RECORD:
            entry.append(line)
            size += len(line.text) + 1
        if tag is not None and tag == style.last:
            yield entry
            entry, size = [], 0
    if entry:
        yield entry


def _read_entry(entry: list[Record], style: _Style) -> dict[str, Any] | BadRecord:
    parts: dict[str, list[list[str]]] = {}  # for each tag, the lines of each of its values
    tag = ""
    for line in entry:
        if field := style.field.fullmatch(line.text):
            tag = field[1]
            parts.setdefault(tag, []).append([field[2] or ""])
        elif tag in style.line_per_item:
            parts[tag].append([line.text])
        else:
            parts[tag][-1].append(line.text)
    for needed in (style.first, style.last):
        if needed is not None and needed not in parts:
            return BadRecord(f"it is cut short: it has no {needed} line")
    return _row({tag: [" ".join(map(str.strip, value)) for value in values] for tag, values in parts.items()}, style)


def _tab_delimited(tags: list[str], found: Iterable[Record], style: _Style) -> Iterator[Record]:
    """Web of Science's other export, which has a column per tag and no quoting."""
    tags = [tag for tag in tags if tag]
    for number, line in enumerate((line for line in found if not line.text.startswith("PT\t")), 1):
        cells = line.text.split("\t")
        value: Any = BadRecord(f"it has {len(cells)} cells, but the header has {len(tags)}")
        if len(cells) >= len(tags) and not any(cells[len(tags) :]):
            value = _row({tag: [cell] for tag, cell in zip(tags, cells, strict=False) if cell}, style)
        yield Record(line.source, number, line.text, value, line.number)


def _row(fields: dict[str, list[str]], style: _Style) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for column, tags in style.tags.items():
        values = next((fields[tag] for tag in tags.split() if any(fields.get(tag, ()))), [])
        if column in _LISTS:
            # A star marks a PubMed heading as a main one.
            row[column] = [item.strip().replace("*", "") for value in values for item in value.split(";")]
        elif column == "doi":
            row[column] = next((value.split()[0] for value in values if value.startswith("10.")), None)
        else:
            row[column] = "\n".join(values) or None
    year = re.search(r"\d{4}", row["year"] or "")
    row["year"] = year[0] if year else None
    row["text"] = ".\n".join(filter(None, [row["title"], row["abstract"]]))
    return row | {tag: values[0] if len(values) == 1 else values for tag, values in fields.items()}
