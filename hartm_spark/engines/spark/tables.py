"""A stored documents table, read by the executors."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from hartm_spark.analysis.queries import BATCH_ROWS, Answer, Query, fold, merged
from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.cluster.checks import check_executors_write
from hartm_spark.engines.spark.hadoop import literal
from hartm_spark.engines.spark.outputs import check_rows, write_frame
from hartm_spark.engines.spark.rdd import RddBag, SparkHost
from hartm_spark.engines.spark.reading.scanning import from_frame, own_session
from hartm_spark.engines.tables import LocalTable, Piece, pieces_of
from hartm_spark.errors import InputError, damaged
from hartm_spark.paths import Location

_UNREADABLE = re.compile(r"CANNOT_READ_FILE_FOOTER|FAILED_READ_FILE|is not a Parquet file|ChecksumException")


class SparkTable:
    def __init__(self, spark: SparkSession, folder: Location, files: Sequence[str]) -> None:
        spark = own_session(spark)
        self._uri = folder.uri
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", BATCH_ROWS)
        spark.conf.set("spark.sql.parquet.datetimeRebaseModeInRead", "CORRECTED")
        spark.conf.set("spark.sql.caseSensitive", "true")
        with self._reading():
            self._frame = spark.read.parquet(*(literal(replace(folder, path=file).uri) for file in files))
        self.schema = to_arrow_schema(self._frame.schema)
        self.columns = self._frame.columns

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        context = self._frame.sparkSession.sparkContext
        frame = self._only(columns).coalesce(max(context.defaultParallelism, 2))

        def folded(batches: Iterator[pa.RecordBatch]) -> Iterator[Answer | InputError | None]:
            try:
                yield fold(query, batches)
            except InputError as error:  # as a task of an `RddBag` would
                yield error

        with self._reading():
            return _merged(query, RddBag(SparkHost(context), from_frame(frame, folded)))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        with self._reading():
            for batch in from_frame(self._only(columns), lambda batches: batches).toLocalIterator():
                yield batch.select(list(columns))

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        def changed(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                table = change(pa.table(batch).rename_columns(names))
                written.add(len(table))
                yield from table.to_batches()

        context = self._frame.sparkSession.sparkContext
        check_executors_write(context, folder)
        written = context.accumulator(0)
        names = self.columns
        schema = change(self.schema.empty_table()).schema
        plain = self._frame.toDF(*(f"c{number}" for number in range(len(names))))  # mapInArrow trips on a dot.
        with self._reading():
            write_frame(plain.mapInArrow(changed, from_arrow_schema(schema)), folder)
            check_rows(plain.sparkSession, folder, written.value)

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


class SharedDiskTable(LocalTable):
    """Files that the driver and the executors can all open. Arrow reads their lists faster than Spark does."""

    def __init__(self, spark: SparkSession, folder: Location, files: Sequence[str]) -> None:
        super().__init__(files)
        self._spark = spark
        self._folder = folder

    def ask(self, query: Query[Answer], columns: Sequence[str]) -> Answer | None:
        context = self._spark.sparkContext
        tasks = min(max(context.defaultParallelism, 2), max(len(self._pieces), 1))
        pieces: Bag[Piece] = RddBag(SparkHost(context), context.parallelize(self._pieces, tasks))
        return _merged(query, pieces.map(lambda _, some: [merged(query, (one.ask(query, columns) for one in some))]))

    def write(self, change: Callable[[pa.Table], pa.Table], folder: Location) -> None:
        SparkTable(self._spark, self._folder, self._files).write(change, folder)

    @cached_property
    def _pieces(self) -> list[Piece]:
        return [Piece(piece.file, piece.groups) for piece in pieces_of(self._files)]  # Footers are too large to send.


def _merged(query: Query[Answer], answers: Bag[Answer | None]) -> Answer | None:
    """Each core has folded its share of the rows. One task merges their answers, and only that reaches the driver."""
    together = answers.map(lambda _, some: ((0, answer) for answer in some if answer is not None)).shuffle(1)
    with answers.host.phase("read the documents table"):
        (answer,) = together.map(lambda _, some: [merged(query, some)]).collect()
    return answer
