"""Arrow files, and what Parquet shares with them. A saved Hugging Face dataset is a folder of Arrow files."""

import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from typing import Any, BinaryIO

import pyarrow as pa

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import (
    SAMPLE_ROWS,
    leaves,
    likeliest_text,
    missing_text_column,
    top_column,
    wanted_columns,
)
from hartm_spark.inputs.records import Reader, Record, Source
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.settings import Settings

BATCH_ROWS = 2000  # made Python objects at a time
_ARROW_FILE = b"ARROW1"


def chosen_columns(
    present: Sequence[str], source: Source, settings: Settings, first_rows: Callable[[], Sequence[Mapping[str, Any]]]
) -> list[str]:
    """The columns of a table that need reading. `first_rows` gives whole rows, to suggest a text column from."""
    if not any(top_column(name, [*present, *source.cells]) for name in (*settings.text_column, *settings.other_texts)):
        rows = first_rows()
        names = dict.fromkeys(chain(present, source.cells, (name for row in rows for name, _ in leaves(row))))
        raise missing_text_column(source.path, settings, names, likeliest_text(rows))
    found = (top_column(name, present) for name in ("id", *wanted_columns(settings)))
    return [name for name in dict.fromkeys(found) if name]


def arrow_records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    with damage_named("Arrow"):
        schema, batches = _open_arrow(stream)
        columns = chosen_columns(schema.names, source, settings, lambda: sample(batches))
        chosen = (batch.select(columns) for batch in batches)
        yield from _records(chosen, schema.names, source, _class_names(schema))


def own_batches(stream: BinaryIO, source: Source) -> Iterator[pa.RecordBatch]:
    with damage_named("Arrow"):
        for batch in _open_arrow(stream)[1]:
            yield from (batch.slice(start, BATCH_ROWS) for start in range(0, len(batch), BATCH_ROWS))


ARROW = Reader(arrow_records, parse_rows, names=r".*\.(arrow|feather)", binary=True, own_batches=own_batches)


def _open_arrow(stream: BinaryIO) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """Arrow's stream format, or its file format, which is also called Feather."""
    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    if buffered.peek(len(_ARROW_FILE)).startswith(_ARROW_FILE):
        reader = pa.ipc.open_file(seekable(buffered))
        batches: Iterable[pa.RecordBatch] = map(reader.get_batch, range(reader.num_record_batches))
    else:
        batches = reader = pa.ipc.open_stream(buffered)
    return reader.schema, map(_validated, batches)


def _records(
    batches: Iterable[pa.RecordBatch], names: list[str], source: Source, class_names: dict[str, dict[int, str]]
) -> Iterator[Record]:
    # The columns that are not read keep their names, for the message about a name that is missing.
    shared = dict.fromkeys(names) | dict(source.cells)
    slices = (batch.slice(start, BATCH_ROWS) for batch in batches for start in range(0, len(batch), BATCH_ROWS))
    for number, row in enumerate(chain.from_iterable(part.to_pylist() for part in slices), 1):
        for column in class_names.keys() & row.keys():
            label = class_names[column].get
            row[column] = list(map(label, row[column])) if isinstance(row[column], list) else label(row[column])
        yield Record(source, number, "", shared | row)


def _class_names(schema: pa.Schema) -> dict[str, dict[int, str]]:
    """Hugging Face stores a class label as a number, and the names of the numbers in the schema."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(item, dict) and item.get("_type") == "ClassLabel":
                found[column] = dict(enumerate(item["names"]))
    return found


def _validated(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Arrow trusts a file's offsets, and a damaged one would crash the process."""
    batch.validate(full=True)
    return batch


def sample(batches: Iterable[pa.RecordBatch]) -> list[dict[str, Any]]:
    return [row for batch in islice(batches, 1) for row in batch.slice(0, SAMPLE_ROWS).to_pylist()]


def seekable(stream: BinaryIO) -> BinaryIO:
    return stream if stream.seekable() else io.BytesIO(stream.read())


@contextmanager
def damage_named(format: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError:
        raise InputError("it holds a string that is not UTF-8") from None
    except (OSError, ValueError, OverflowError, MemoryError, pa.ArrowException) as error:
        raise InputError(f"it is damaged, or is not {format}: {error}") from None
