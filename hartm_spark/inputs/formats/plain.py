"""Plain text: a document per file, a document per line, or MALLET's ``id label text`` per line."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO

from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.opening.decoding import whole_text
from hartm_spark.inputs.records import MAX_RECORD, BadRecord, Parsed, Reader, Record, Source, lines
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values.escapes import decoded_line
from hartm_spark.settings import Settings

_MALLET_GAP = re.compile(r"[\s,]+")


def whole_file(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    yield Record(source, 0, whole_text(stream, settings.encoding, MAX_RECORD + 2))  # over the limit, even after a BOM


def parse(records: list[Record], settings: Settings) -> Parsed:
    return parse_rows(records, settings, partial(row_of, settings=settings))


def row_of(record: Record, settings: Settings) -> dict[str, Any]:
    """A file's row in its folder's metadata.csv gives its other columns. They replace the record's own."""
    cells = record.source.cells
    if record.value:
        cells = {**{name: cell for name, cell in record.value.items() if not find_column(name, cells)}, **cells}
    free = (name for name in settings.text_column if not find_column(name, cells))
    text = decoded_line(record.text) if record.source.format == "lines" else record.text
    return {**cells, next(free, settings.text_column[0]): text}


def _mallet_row(record: Record) -> dict[str, str]:
    """Between tabs, an id or a label may hold spaces."""
    fields = record.text.split("\t", 2)
    if len(fields) < 3:
        fields = _MALLET_GAP.split(record.text.strip(), 2)
    if len(fields) < 2:
        raise BadRecord("it needs an id, a label and a text")
    return {"id": fields[0].strip(), "label": fields[1].strip(), "text": "".join(fields[2:])}


TEXT = Reader(whole_file, parse, names=r".*\.txt", one_document=True, own_cells=row_of)
LINES = Reader(lines, parse, by_line=True, own_cells=row_of)
MALLET = Reader(
    lines, partial(parse_rows, row_of=_mallet_row), by_line=True, own_cells=lambda record, _: _mallet_row(record)
)
