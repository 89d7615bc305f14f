"""A documents table that this process reads: Parquet files on the local disk, or rows in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.analysis.queries import BATCH_ROWS, Answer, Query, fold
from hartm_spark.engines.base import StoredTable
from hartm_spark.errors import damaged
from hartm_spark.paths import Location
from hartm_spark.storage.documents import write_parquet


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


class LocalTable(MemoryTable):
    """Only a batch of rows is in memory at a time."""

    def __init__(self, files: Sequence[str]) -> None:
        self._files = files
        with reading(files[0]):
            super().__init__(pq.ParquetFile(files[0]).schema_arrow.empty_table())

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        for file in self._files:
            yield from file_batches(file, columns)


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


def file_batches(file: str, columns: Sequence[str], groups: Sequence[int] | None = None) -> Iterator[pa.RecordBatch]:
    """The rows of a Parquet file, or of some of its row groups."""
    with reading(file):
        opened = pq.ParquetFile(file, page_checksum_verification=True)
        yield from opened.iter_batches(BATCH_ROWS, groups, list(columns))


@contextmanager
def reading(file: str) -> Iterator[None]:
    try:
        yield
    except (OSError, pa.ArrowException) as error:
        raise damaged(file, error) from None
