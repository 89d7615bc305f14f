"""Parquet files, with the values that the program which wrote them would read back."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import SAMPLE_ROWS, find_column
from hartm_spark.inputs.formats import columnar
from hartm_spark.inputs.records import Reader, Record, Source
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.settings import Settings

_CONNECTORS = {"Delta": "delta-spark", "Iceberg": "iceberg-spark-runtime", "Hudi": "hudi-spark-bundle"}
_TICKS_A_DAY = {"ms": 86_400 * 10**3, "us": 86_400 * 10**6}
# As days since 1970: 15 October 1582, and the Julian 1 March of the year 0.
_FIRST_GREGORIAN_DAY = -141_427
_FIRST_JULIAN_MARCH = -719_470


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    with columnar.damage_named("Parquet"), open_parquet(columnar.seekable(stream)) as file:
        layout = Layout(file, source)
        first_rows = file.iter_batches(SAMPLE_ROWS, columns=layout.schema.names)
        columns = layout.chosen_columns(settings, lambda: columnar.sample(first_rows))
        julian = _julian_columns(file)
        batches = (_in_gregorian(batch, julian) for batch in file.iter_batches(columnar.BATCH_ROWS, columns=columns))
        rows = (row for batch in batches for row in layout.converted(batch).to_pylist())
        for number, row in enumerate(rows, 1):
            yield layout.record(number, row)


def own_batches(stream: BinaryIO, source: Source) -> Iterator[pa.RecordBatch]:
    """All columns in their stored types, and then those that its folders, its table or pandas' notes give."""
    with columnar.damage_named("Parquet"), open_parquet(columnar.seekable(stream)) as file:
        stored = Layout(file, source).schema.names
        shared = {name: cell for name, cell in source.cells.items() if not find_column(name, stored)}
        indexes, julian = _range_indexes(file), _julian_columns(file)
        first = 0
        for batch in file.iter_batches(columnar.BATCH_ROWS, columns=stored):
            batch = _in_gregorian(batch, julian)
            for name, cell in shared.items():
                batch = batch.append_column(name, pa.repeat(cell, len(batch)))
            for name, index in indexes.items():
                batch = batch.append_column(name, pa.array(index[first : first + len(batch)]))
            first += len(batch)
            yield batch.replace_schema_metadata(None if indexes else file.schema_arrow.metadata)


PARQUET = Reader(records, parse_rows, names=r".*\.(parquet|pq)", binary=True, compressed=True, own_batches=own_batches)


def through_connector(kind: str) -> Message:
    """The cure for a Delta, Iceberg or Hudi table that its Parquet files alone do not give."""
    connector = f" and the {_CONNECTORS[kind]} connector"
    return Message("read the table through Spark's catalog with ", Option("format", "table"), connector)


def open_parquet(stream: BinaryIO) -> pq.ParquetFile:
    """In nanoseconds, which is Arrow's default, Spark's and Hive's timestamps wrap around before 1677."""
    return pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")


class Layout:
    """How one file's stored columns become rows, whether Arrow or Spark decodes them."""

    def __init__(self, file: pq.ParquetFile, source: Source) -> None:
        self.source = source
        self.schema = pa.schema(_as_read([field for field in file.schema_arrow if _is_listed(field, source)], source))
        self._indexes = _range_indexes(file)

    @cached_property
    def _shared(self) -> dict[str, Any]:
        """The columns that are not read keep their names, for the message about a name that is missing."""
        stored = dict.fromkeys(self.schema.names)
        others = (name for name in self.source.cells if name not in stored and not find_column(name, stored))
        return stored | {name: self.source.cells[name] for name in others}

    def chosen_columns(self, settings: Settings, sample: Callable[[], Sequence[Mapping[str, Any]]]) -> list[str]:
        chosen = columnar.chosen_columns([*self.schema.names, *self._indexes], self.source, settings, sample)
        return [name for name in chosen if name not in self._indexes]

    def converted(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        for place, name in enumerate(batch.schema.names):
            batch = batch.set_column(place, name, batch[place].cast(self.schema.field(name).type))
        return batch

    def record(self, number: int, row: dict[str, Any]) -> Record:
        row = self._shared | row
        for name, index in self._indexes.items():
            row[name] = index[number - 1]
        return Record(self.source, number, "", row)


def _is_listed(field: pa.Field, source: Source) -> bool:
    """False for a column that its table no longer has. One with Iceberg's number is left to `_as_read`."""
    if source.field_names is None or (source.field_names and _id(field)):
        return True
    return field.name in source.cells or find_column(field.name, source.cells) is not None


def _as_read(fields: list[pa.Field], source: Source) -> list[pa.Field]:
    """The fields in the types that they are read as, without those that an Iceberg table has dropped."""
    kept = []
    for field in fields:
        if source.field_names and (number := _id(field)):
            if number not in source.field_names:
                continue
            if source.field_names[number] != field.name:
                raise InputError(f"its column {field.name!r} has been renamed", cure=through_connector("Iceberg"))
        kept.append(pa.field(field.name, _type_as_read(field.type, source)))
    return kept


def _type_as_read(kind: pa.DataType, source: Source) -> pa.DataType:
    if pa.types.is_timestamp(kind) and kind.tz:  # Spark does not see the time zone that pandas notes.
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_struct(kind):
        return pa.struct(_as_read(list(kind), source))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return pa.large_list(_type_as_read(kind.value_type, source))
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _id(field: pa.Field) -> int:
    """The number by which Iceberg knows a field, or 0."""
    return max(int((field.metadata or {}).get(b"PARQUET:field_id", 0)), 0)


def _range_indexes(file: pq.ParquetFile) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as a note. One that has a name is a column."""
    found = {}
    with suppress(KeyError, TypeError, ValueError):
        for index in file.schema_arrow.pandas_metadata["index_columns"]:
            if isinstance(index, dict) and index["name"] not in (None, *file.schema_arrow.names):
                found[str(index["name"])] = range(index["start"], index["stop"], index["step"])
    return {name: index for name, index in found.items() if len(index) == file.metadata.num_rows}


def _julian_columns(file: pq.ParquetFile) -> set[str]:
    """The columns in which an old Spark, or one in its legacy mode, counted early days by the Julian calendar."""
    notes = file.metadata.metadata or {}
    if not (version := notes.get(b"org.apache.spark.version")):
        return set()
    julian = set()
    if version < b"3.1" or b"org.apache.spark.legacyINT96" in notes:
        julian |= {column.path for column in file.schema if column.physical_type == "INT96"}
    if version < b"3.0" or b"org.apache.spark.legacyDateTime" in notes:
        for field in file.schema_arrow:
            if pa.types.is_date32(field.type) or (pa.types.is_timestamp(field.type) and field.type.tz):
                julian.add(field.name)
    return julian


def _in_gregorian(batch: pa.RecordBatch, julian: set[str]) -> pa.RecordBatch:
    """Move each early date to the day that is spelled as it was written."""
    for place, field in enumerate(batch.schema):
        if field.name not in julian:
            continue
        is_date = pa.types.is_date32(field.type)
        ticks = 1 if is_date else _TICKS_A_DAY[field.type.unit]
        stored = batch[place].view(pa.int32() if is_date else pa.int64()).fill_null(0).to_numpy()
        days = stored // ticks
        century = (days - _FIRST_JULIAN_MARCH) // 36_525
        ahead = np.where(days < _FIRST_GREGORIAN_DAY, century - century // 4 - 2, 0)
        moved = pa.array(stored - ahead * ticks, mask=batch[place].is_null().to_numpy(zero_copy_only=False))
        batch = batch.set_column(place, field.name, moved.view(field.type))
    return batch
