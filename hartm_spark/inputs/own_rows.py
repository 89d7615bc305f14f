"""An input's rows with all their cells as the user has them, where the readers keep only what a model needs."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import ABSENT
from hartm_spark.inputs.files import open_source
from hartm_spark.inputs.opening.streams import errors_at
from hartm_spark.inputs.records import BadRecord, ColumnKey, OwnRow, Record, Source, size_of, within_limit
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings

Cells: TypeAlias = list[Any] | pa.Array
"""A column of some rows. In a list, ABSENT stands where a row has no such column."""

_CHUNK_ROWS = 10_000
_CHUNK_CHARACTERS = 4_000_000


class Chunk(NamedTuple):
    """Some rows of one format. Each list has a place for each of them."""

    records: list[Record | None]  # None for a row that is no document, such as one of totals
    columns: dict[ColumnKey, Cells]
    origins: list[str]  # the file, and the sheet of a workbook
    pandas_notes: bytes | None = None  # by which pandas restores a Parquet file's index and types


def check_has_rows(sources: list[Source]) -> None:
    for source in sources:
        if not READERS[source.format].has_rows:
            cure = Message("export without ", Option("join"), " for each document's id and topics")
            raise InputError("it holds counts of words, not rows and columns", place=source.path, cure=cure)


def own_chunks(sources: list[Source], settings: Settings) -> Iterator[Chunk]:
    """In the order of the input."""
    for format, alike in groupby(sources, lambda source: source.format):
        if READERS[format].own_batches:
            for source in alike:
                yield from _typed_chunks(source, settings)
        else:
            yield from map(_chunk, _runs((source, row) for source in alike for row in _rows(source, settings)))


def _rows(source: Source, settings: Settings) -> Iterator[OwnRow]:
    reader = READERS[source.format]
    if not reader.own_rows:
        for record in reader.read(partial(open_source, source), source, settings):
            try:
                if isinstance(record.value, BadRecord):
                    raise record.value
                yield OwnRow(record, reader.own_cells(record, settings))
            except BadRecord:
                yield OwnRow.broken(record, {})
        return
    with errors_at(source.path), open_source(source) as stream:
        for row in _without_last_blanks(reader.own_rows(stream, source, settings)):
            yield row._replace(record=next(within_limit([row.record]))) if row.record else row


def _without_last_blanks(rows: Iterable[OwnRow]) -> Iterator[OwnRow]:
    """A row without cells is a row only between others. A sheet may have a million below its table."""
    for sheet, of_sheet in groupby(rows, lambda row: row.sheet):
        blanks = 0
        for row in of_sheet:
            if row.cells:
                yield from [OwnRow(None, {}, sheet)] * blanks
                yield row
            blanks = 0 if row.cells else blanks + 1


def _runs(rows: Iterable[tuple[Source, OwnRow]]) -> Iterator[list[tuple[Source, OwnRow]]]:
    run: list[tuple[Source, OwnRow]] = []
    size = 0
    for source, row in rows:
        run.append((source, row))
        size += (row.record and len(row.record.text)) or size_of(row.cells)
        if size >= _CHUNK_CHARACTERS or len(run) >= _CHUNK_ROWS:
            yield run
            run, size = [], 0
    if run:
        yield run


def _chunk(run: list[tuple[Source, OwnRow]]) -> Chunk:
    rows = [row for _, row in run]
    keys = dict.fromkeys(key for row in rows for key in row.cells)
    columns: dict[ColumnKey, Cells] = {key: [row.cells.get(key, ABSENT) for row in rows] for key in keys}
    origins = [f"{source.name}, {row.sheet}" if row.sheet else source.name for source, row in run]
    return Chunk([row.record for row in rows], columns, origins)


def _typed_chunks(source: Source, settings: Settings) -> Iterator[Chunk]:
    """The file is read twice, side by side: for its records, and for all its columns in their own types."""
    reader = READERS[source.format]
    assert reader.own_batches
    records = reader.read(partial(open_source, source), source, settings)
    with errors_at(source.path), open_source(source) as stream:
        for batch in reader.own_batches(stream, source):
            columns: dict[ColumnKey, Cells] = dict(zip(OwnRow.keys(batch.schema.names), batch.columns, strict=True))
            notes = (batch.schema.metadata or {}).get(b"pandas")
            yield Chunk([next(records) for _ in range(len(batch))], columns, [source.name] * len(batch), notes)
