"""Open a local file, and parse chunks of its records. Both engines read through these."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.errors import InputError
from hartm_spark.readers.records import Parsed, Record, Source, chunks, guarded
from hartm_spark.readers.registry import READERS, compression_of
from hartm_spark.readers.rows import find_column, has_text, missing_text_column, parse_rows, wanted_columns
from hartm_spark.settings import Settings

Parse = Callable[[list[Record], Settings], Parsed]

_PARQUET_ROWS = 2000
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def local_chunks(sources: list[Source], settings: Settings) -> tuple[Iterator[list[Record]], Parse]:
    """The records of local files of one format, in chunks, and the function that parses a chunk."""
    if sources[0].format == "parquet":
        return chunks(record for source in sources for record in _parquet_records(source, settings)), parse_rows
    reader = READERS[sources[0].format]
    files = (guarded(reader, partial(open_local, source.path), source, settings) for source in sources)
    return chunks(record for file in files for record in file), reader.parse


def open_local(path: str) -> BinaryIO:
    return io.BufferedReader(pa.input_stream(pa.OSFile(path), compression_of(path)), 2**20)


def until_failure(items: Iterator[Any]) -> Iterator[Any]:
    """Spark retries a task that raises and buries the error in a Java trace, so bad input travels as a result."""
    try:
        yield from items
    except InputError as error:
        yield Parsed(failure=str(error))


def parsed(parse: Parse, settings: Settings, items: Iterable[Any]) -> Iterator[Parsed]:
    """Parse each chunk, up to the first fault that ends the run."""
    for one in until_failure(item if isinstance(item, Parsed) else parse(item, settings) for item in items):
        yield one
        if ends_the_run(one, settings):
            return


def weighted(chunk: Parsed, weight: float) -> Parsed:
    return replace(chunk, batch=chunk.batch.times(weight)) if chunk.batch and weight != 1 else chunk


def ends_the_run(chunk: Parsed, settings: Settings) -> bool:
    return bool(chunk.failure or (chunk.rejects and settings.bad_records == "stop"))


def chosen_columns(present: list[str], source: Source, settings: Settings) -> list[str]:
    """The columns of a table that need reading."""
    if not has_text(settings, present):
        raise InputError(missing_text_column(source.path, settings, present))
    found = (find_column(name, present) for name in ("id", *wanted_columns(settings)))
    return [name for name in dict.fromkeys(found) if name]


def _parquet_records(source: Source, settings: Settings) -> Iterator[Record]:
    # As in Spark, a folder such as year=2024 gives a column too.
    pairs = (folder.partition("=") for folder in source.path.split("/")[:-1] if "=" in folder)
    partition = {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, _, value in pairs}
    try:
        with pq.ParquetFile(pa.OSFile(source.path)) as file:
            names = file.schema_arrow.names
            columns = [name for name in chosen_columns([*names, *partition], source, settings) if name in names]
            unread = dict.fromkeys(names)  # Their names are listed when a setting names a column that is missing.
            rows = (row for batch in file.iter_batches(_PARQUET_ROWS, columns=columns) for row in batch.to_pylist())
            for number, row in enumerate(rows, 1):
                yield Record(source, number, "", unread | partition | row)
    except UnicodeDecodeError:
        raise InputError(f"{source.path} holds a string that is not UTF-8") from None
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"cannot read {source.path} as Parquet: {error}") from None
