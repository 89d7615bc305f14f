"""JSON Lines, and a JSON array of objects."""

import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.readers.records import BadRecord, Parsed, Record, Source, decoded, lines
from hartm_spark.readers.rows import parse_rows
from hartm_spark.settings import Settings

# Fractions stay as typed, since they may be ids. NaN is how pandas spells a missing cell.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)


def parse(records: list[Record], settings: Settings) -> Parsed:
    return parse_rows(records, settings, _row)


def json_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """A .json file is an array, one object, or JSON Lines under another name, as Spark writes them."""
    data = stream.read()
    try:
        value = _DECODER.decode(decoded(io.BytesIO(data), settings).read().strip() or "[]")
    except (json.JSONDecodeError, RecursionError) as error:
        if "Extra data" not in str(error):
            raise InputError(f"{source.path} is not valid JSON: {error}") from None
        for record in lines(io.BytesIO(data), source, settings):
            yield record._replace(line=record.number)
        return
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        yield Record(source, number, "", item) if isinstance(item, dict) else Record(source, number, json.dumps(item))


def _row(record: Record) -> dict[str, Any]:
    hint = "; for a file that is one array, use --format json" * record.text.startswith("[")
    try:
        row = _DECODER.decode(record.text) if record.value is None else record.value
    except (ValueError, RecursionError) as error:
        raise BadRecord(f"broken JSON ({error}){hint}") from None
    if not isinstance(row, dict):
        raise BadRecord(f"it is not a JSON object{hint}")
    return row
