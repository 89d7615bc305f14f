"""A stored documents table, read by the executors."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import pairwise

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from hartm_spark.analysis.queries import BATCH_ROWS, Answer, Query, fold, merged
from hartm_spark.corpus.bag import Bag, Task
from hartm_spark.engines.base import Text
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.outputs import check_rows, write_frame, write_table, write_text
from hartm_spark.engines.spark.reading.scanning import own_session
from hartm_spark.engines.spark.uris import literal
from hartm_spark.engines.tables import LocalTable, Piece, file_batches, pieces_of
from hartm_spark.errors import damaged
from hartm_spark.paths import Location

_PARTITION_BYTES = 2**29  # about, once Spark's 128 MiB of Parquet are decoded
_UNREADABLE = re.compile(r"CANNOT_READ_FILE_FOOTER|FAILED_READ_FILE|is not a Parquet file|ChecksumException")


class SharedTable(LocalTable):
    """Files that the driver's and the executors' Python can all open. Arrow reads their lists faster than Spark."""

    def __init__(self, host: SparkHost, files: Sequence[str]) -> None:
        super().__init__(files)
        self._host = host

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        answers = self._pieces().map(lambda _, some: [merged(query, (one.ask(query, columns) for one in some))])
        return _merged(query, answers)

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        self._host.check_writes(folder)
        write_table(self._parts(self.columns).each(change), change(self.schema.empty_table()).schema, folder)

    def write_text(self, columns: Sequence[str], text: Text, folder: Location) -> None:
        self._host.check_writes(folder)
        write_text(self._parts(columns), text, folder)

    def _parts(self, columns: Sequence[str]) -> Bag[pa.Table]:
        def tables(_: Task, pieces: Iterator[Piece]) -> Iterator[pa.Table]:
            return (pa.table(batch) for piece in pieces for batch in file_batches(piece.file, columns, piece.groups))

        return self._pieces().map(tables)

    def _pieces(self) -> Bag[Piece]:
        pieces = self._listed_pieces
        tasks = min(max(self._host.slots().total, 2), max(len(pieces), 1))
        bounds = [len(pieces) * task // tasks for task in range(tasks + 1)]
        return self._host.bag([pieces[first:last] for first, last in pairwise(bounds)])

    @cached_property
    def _listed_pieces(self) -> list[Piece]:
        return [Piece(piece.file, piece.groups) for piece in pieces_of(self._files)]  # Footers are too large to send.


class HadoopTable:
    """Files that only a classic Spark can open."""

    def __init__(self, host: SparkHost, folder: Location, files: Sequence[str]) -> None:
        spark = own_session(host.spark)
        self._host = host
        self._uri = folder.uri
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", BATCH_ROWS)
        spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
        spark.conf.set("spark.sql.caseSensitive", "true")
        with self._reading():
            self._frame = spark.read.parquet(*(literal(replace(folder, path=file).uri) for file in files))
        self.schema = to_arrow_schema(self._frame.schema)
        self.columns = self._frame.columns

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        with self._reading():
            return _merged(query, self._host.rows(self._in_few_tasks(columns), lambda batches: [fold(query, batches)]))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with self._reading():
            for batch in self._host.rows(self._only(columns), lambda batches: batches).collect(_PARTITION_BYTES):
                yield batch.select(list(columns))

    def write_text(self, columns: Sequence[str], text: Text, folder: Location) -> None:
        self._host.check_writes(folder)
        parts = self._host.rows(self._only(columns), lambda batches: map(pa.table, batches))
        with self._reading():
            write_text(parts, text, folder)

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        def changed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                table = change(pa.table(batch).rename_columns(names))
                written.add(len(table))
                yield from table.to_batches()

        context = self._frame.sparkSession.sparkContext
        self._host.check_writes(folder)
        written = context.accumulator(0)
        names = self.columns
        schema = change(self.schema.empty_table()).schema
        plain = self._frame.toDF(*(f"c{number}" for number in range(len(names))))  # mapInArrow trips on a dot.
        with self._reading():
            write_frame(plain.mapInArrow(changed, from_arrow_schema(schema)), folder)
            check_rows(plain.sparkSession, folder, written.value)

    def _in_few_tasks(self, columns: Sequence[str]) -> DataFrame:
        return self._only(columns).coalesce(max(self._host.slots().total, 2))

    def _only(self, columns: Sequence[str]) -> DataFrame:
        return self._frame.drop(*set(self.columns) - set(columns))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if reason := _UNREADABLE.search(str(error)):
                raise damaged(self._uri, f"Spark says {reason[0]}") from None
            raise


def _merged(query: Query[Answer], answers: Bag[Answer | None]) -> Answer | None:
    """Each core has folded its share of the rows. One task merges their answers, and only that reaches the driver."""
    together = answers.map(lambda _, some: ((0, answer) for answer in some if answer is not None)).shuffle(1)
    with answers.host.phase("read the documents table"):
        (answer,) = together.map(lambda _, some: [merged(query, some)]).collect()
    return answer
