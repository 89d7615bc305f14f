"""A documents table that this process reads: Parquet files that Python can open, or rows in memory."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hartm_spark.analysis.queries import BATCH_ROWS, Answer, Query, TakesCodedIds, WantsKeys, fold, merged
from hartm_spark.engines.base import StoredTable, Text
from hartm_spark.errors import damaged
from hartm_spark.paths import Location
from hartm_spark.runtime import cores, in_order
from hartm_spark.storage.documents import write_parquet
from hartm_spark.storage.outputs import replacing
from hartm_spark.stores import open_file
from hartm_spark.text.tokens import KEY

_MOST_THREADS = 4  # Each holds a batch of rows and a few answers.
_STREAMED = {"pre_buffer": False, "buffer_size": 1 << 20}  # Otherwise Arrow holds whole columns of the file.


class MemoryTable:
    def __init__(self, rows: pa.Table) -> None:
        self._rows = rows
        self.schema = rows.schema
        self.columns: list[str] = rows.column_names

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return iter(self._rows.select(list(columns)).to_batches(BATCH_ROWS))

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        return fold(query, self.batches(columns))

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        parts = (change(pa.table(batch)) for batch in self.batches(self.columns))
        write_parquet(parts, change(self._rows[:0]).schema, folder)

    def write_text(self, columns: Sequence[str], text: Text, folder: Location) -> None:
        with replacing(folder / f"part-00000{text.ending}") as local, local.open("wb") as stream:
            stream.writelines(text.chunks(map(pa.table, self.batches(columns))))


class LocalTable(MemoryTable):
    """Only a few batches of rows are in memory at a time."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        with reading(files[0]):
            super().__init__(_opened(files[0]).schema_arrow.empty_table())

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for file in self._files:
            yield from file_batches(file, columns)

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        threads = min(cores(), _MOST_THREADS)
        return merged(query, in_order(lambda piece: piece.ask(query, columns), pieces_of(self._files), threads))


class WithoutColumns:
    """A table that shows, and writes, all but some of its columns."""

    def __init__(self, table: StoredTable, hidden: Sequence[str]) -> None:
        self._table = table
        self._hidden = list(hidden)
        self.schema = pa.schema(field for field in table.schema if field.name not in hidden)
        self.columns: list[str] = self.schema.names

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        return self._table.batches(columns)

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        return self._table.ask(query, columns)

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        hidden = self._hidden
        self._table.write(lambda rows: change(rows.drop_columns(hidden)), folder)

    def write_text(self, columns: Sequence[str], text: Text, folder: Location) -> None:
        self._table.write_text(columns, text, folder)


class Piece(NamedTuple):
    """One row group of a Parquet file, or several that together are no more than a batch."""

    file: str
    groups: range
    metadata: pq.FileMetaData | None = None  # the file's, to spare reading its footer for each piece

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        if isinstance(query, WantsKeys) and not self._has_any(query.document_keys):
            return None
        return fold(query, self._batches(columns, isinstance(query, TakesCodedIds)))

    def _has_any(self, keys: pa.Array) -> bool:
        return any(pc.any(pc.is_in(rows[KEY], keys)).as_py() for rows in self._batches([KEY], coded=False))

    def _batches(self, columns: Sequence[str], coded: bool) -> Iterator[pa.RecordBatch | pa.Table]:
        with reading(self.file):
            metadata = self.metadata or _opened(self.file).metadata
            opened = _opened(self.file, metadata, _id_leaves(metadata.schema) if coded else None)
            if len(self.groups) == 1:
                yield from opened.iter_batches(BATCH_ROWS, self.groups, list(columns), use_threads=False)
            else:  # Each group has its own dictionary, and Arrow cannot read several into one array of lists.
                yield pa.concat_tables(opened.read_row_group(one, columns, use_threads=False) for one in self.groups)


def pieces_of(files: Sequence[str]) -> Iterator[Piece]:
    for file in files:
        with reading(file):
            metadata = _opened(file).metadata
        first = rows = 0
        for group in range(metadata.num_row_groups):
            size = metadata.row_group(group).num_rows
            if rows and rows + size > BATCH_ROWS:
                yield Piece(file, range(first, group), metadata)
                first, rows = group, 0
            rows += size
        if rows:
            yield Piece(file, range(first, metadata.num_row_groups), metadata)


def file_batches(file: str, columns: Sequence[str], groups: Sequence[int] | None = None) -> Iterator[pa.RecordBatch]:
    """The rows of a Parquet file, or of some of its row groups."""
    with reading(file):
        yield from _opened(file).iter_batches(BATCH_ROWS, groups, list(columns))


def _opened(file: str, metadata: pq.FileMetaData | None = None, coded: list[str] | None = None) -> pq.ParquetFile:
    is_url = isinstance(file, str) and not file.startswith("/")  # A server gives buffers in place of paths.
    source = open_file(file) if is_url else file
    return pq.ParquetFile(
        source, metadata=metadata, read_dictionary=coded, page_checksum_verification=True, **_STREAMED
    )


def _id_leaves(schema: pq.ParquetSchema) -> list[str]:
    """Parquet's names for the ids in `path` and `topics`. Writers differ in what they call a list's items."""
    return [leaf.path for leaf in schema if re.fullmatch(r"path\.list\.\w+|topics\.list\.\w+\.topic", leaf.path)]


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise damaged(file, error) from None
