"""JSON Lines, and the layouts of a whole JSON file: an array, an API's reply, pandas' and jq's output."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, BinaryIO

import msgspec

from hartm_spark.errors import InputError, Message, Option, Words, listing
from hartm_spark.inputs.columns import ABSENT, Gathered, cell_at, find_column
from hartm_spark.inputs.opening.decoding import text_lines
from hartm_spark.inputs.records import BadRecord, DerivedId, Parsed, Reader, Record, Source, line_records, lines
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.settings import Settings


class Fraction(str):
    """A number with a point or an exponent, as it was typed."""


# Fractions stay as typed, since they may be ids. NaN is how pandas spells a missing cell.
_DECODER = json.JSONDecoder(parse_float=Fraction, parse_constant=lambda _: None, strict=False)
_STRICT_DECODER = msgspec.json.Decoder(float_hook=str)  # It is three times as fast.
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1e]*")
_MAX_DEPTH = 4  # of the key that holds the records


def parse(records: list[Record], settings: Settings) -> Parsed:
    return parse_rows(records, settings, row_of)


def own_cells(record: Record, _: Settings) -> dict[str, Any]:
    """`row_of` is quicker, but does not tell a fraction from a string."""
    row = row_of(record)
    return _DECODER.decode(record.text) if record.value is None else row


def json_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """JSON Lines under this name, as Spark writes them, are streamed. Any other layout is read whole."""
    rest = text_lines(stream, settings.encoding)
    head: list[str] = []
    filled: list[str] = []
    while len(filled) < 2 and (line := next(rest, "")):
        head.append(line)
        filled += [line] if line.strip() else []
    if len(filled) == 2 and _is_one_document(filled[0], settings):
        yield from line_records(chain(head, rest), source)
        return
    values = list(_values("".join(chain(head, rest))))
    items = chain.from_iterable(_documents(value, settings, alone=len(values) == 1) for value in values)
    for number, item in enumerate(items, 1):
        yield Record(source, number, "", item) if isinstance(item, dict) else Record(source, number, json.dumps(item))


# WikiExtractor writes JSON Lines under its usual names, and people save any JSON as .jsonl.
JSON_LINES = Reader(
    lines,
    parse,
    names=r".*\.(jsonl|ndjson)",
    signature=r"\{",
    named_as=("wikiextractor",),
    by_line=True,
    own_cells=own_cells,
)
JSON = Reader(
    json_records, parse, names=r".*\.json", signature=r"\[\s*\{|\{\s*\n", named_as=("jsonl",), own_cells=own_cells
)


def _is_one_document(line: str, settings: Settings) -> bool:
    try:
        value = _DECODER.decode(line)
    except (ValueError, RecursionError):
        return False
    return isinstance(value, dict) and _documents(value, settings, alone=False) == [value]


def _values(text: str) -> Iterator[Any]:
    """The JSON values that stand one after another in a text."""
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not valid JSON: {error}") from None
        yield value


def _documents(value: Any, settings: Settings, alone: bool) -> list[Any]:
    """The rows in one top-level value. Only a value that is `alone` in its file may be one of pandas' tables."""
    if alone and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return [{settings.text_column[0]: item} for item in value]
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    text = _text_of(value, settings)
    if alone and isinstance(text, Gathered):  # The path to the text starts above the records, as in data.text.
        steps = settings.text_column[0].split(".")
        for count in range(1, len(steps)):
            path = ".".join(steps[:count])
            if _are_objects(items := cell_at(value, path)):
                return [item | {path: item} for item in items]
    if isinstance(text, str):
        return [value]
    if alone and (table := _pandas_rows(value, settings)):
        return table
    # One of many objects with ids is a document, though it lacks the text: a tweet does not wrap its hashtags.
    if text is not ABSENT or (not alone and find_column(settings.id_column or "id", value)):
        return [value]
    lists = dict(_lists_of_objects(value, "", _MAX_DEPTH))
    with_text = [path for path, rows in lists.items() if any(_text_of(row, settings) is not ABSENT for row in rows)]
    shallowest = [path for path in with_text if path.count(".") == min(other.count(".") for other in with_text)]
    if len(shallowest) > 1:
        cure = Message("choose one, as in ", Option("text_column", f"{shallowest[0]}.{settings.text_column[0]}"))
        raise InputError(f"it has records under {listing(shallowest)}", cure=cure)
    if shallowest:
        rows = lists[shallowest[0]]
        own_words = max((len(cell.split()) for cell in value.values() if isinstance(cell, str)), default=0)
        listed_words = sum(len(str(_text_of(row, settings)).split()) for row in rows)
        return [value] if own_words > 2 * listed_words + 2 else rows
    # No text is found. The longest list is what the message about the missing column should describe.
    return max(lists.values(), key=len) if alone and lists else [value]


def _pandas_rows(value: dict[str, Any], settings: Settings) -> list[dict[str, Any]] | None:
    """The rows of to_json's `split`, `columns` and `index` layouts, and of a dictionary of lists."""
    names, data = value.get("columns"), value.get("data")
    if isinstance(names, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        if any(len(row) != len(names) for row in data):
            raise InputError(f"not every row of its data has {len(names)} cells, as its columns do")
        rows = [dict(zip(map(str, names), row, strict=True)) for row in data]
        index = value.get("index")
        has_index = isinstance(index, list) and len(index) == len(rows)
        return _labelled(list(zip(value["index"], rows, strict=True))) if has_index else rows
    parts = list(value.values())
    if len(parts) > 1 and all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        is_table = not any(map(_are_objects, parts)) or _text_of(value, settings) is not ABSENT
        return [dict(zip(value, row, strict=True)) for row in zip(*parts, strict=True)] if is_table else None
    if not _are_objects(parts):
        return None
    by_row = any(_text_of(part, settings) is not ABSENT for part in parts)
    if (by_row and find_column(settings.text_column[0], value) is None) or all(map(str.isdecimal, value)):
        return _labelled(list(value.items()))
    listed = (row for _, rows in _lists_of_objects(value, "", _MAX_DEPTH) for row in rows)
    if _text_of(value, settings) is ABSENT and any(_text_of(row, settings) is not ABSENT for row in listed):
        return None  # a reply such as {"response": {"docs": [...]}}
    labels = max(parts, key=len).keys()
    if all(part and part.keys() <= labels for part in parts):
        return _labelled([(label, {name: column.get(label) for name, column in value.items()}) for label in labels])
    return None


def _labelled(rows: list[tuple[Any, dict[str, Any]]]) -> list[dict[str, Any]]:
    """Rows without an id column take their label in the index as their id."""
    if all(str(label).isdecimal() for label, _ in rows):  # pandas numbers the rows of any table.
        rows = [(DerivedId(label), row) for label, row in rows]
    return [row if find_column("id", row) else {"id": label} | row for label, row in rows]


def _lists_of_objects(value: dict[str, Any], path: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
    for key, cell in value.items():
        if isinstance(cell, list) and cell and isinstance(cell[0], dict):
            yield path + key, cell
        elif isinstance(cell, dict) and depth > 1:
            yield from _lists_of_objects(cell, f"{path}{key}.", depth - 1)


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and bool(items) and all(isinstance(item, dict) for item in items)


def _text_of(row: Any, settings: Settings) -> Any:
    cells = (cell_at(row, name) for name in (*settings.text_column, *settings.other_texts))
    return next((cell for cell in cells if cell is not ABSENT), ABSENT)


def row_of(record: Record) -> dict[str, Any]:
    try:
        row = decoded(record.text) if record.value is None else record.value
    except (ValueError, RecursionError) as error:
        raise BadRecord(f"broken JSON ({error})", *_layout_hint(record)) from None
    if not isinstance(row, dict):
        raise BadRecord("it is not a JSON object", *_layout_hint(record))
    return row


def decoded(line: str) -> Any:
    try:
        return _STRICT_DECODER.decode(line)
    except (msgspec.MsgspecError, ValueError):  # NaN, a raw tab or half an emoji; or else it is broken.
        return _DECODER.decode(line)


def _layout_hint(record: Record) -> list[Words]:
    is_whole_file = record.source.format == "jsonl" and (record.text.startswith("[") or record.text.strip() == "{")
    return ["; for one array, or objects of several lines, use ", Option("format", "json")] if is_whole_file else []
