"""Rows that Spark decodes: those of a table or a DataFrame, and those of large Parquet files."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark import RDD
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hartm_spark.engines.spark.hadoop import literal, plain_uri
from hartm_spark.engines.spark.reading.scanning import from_frame, is_skipped_by_spark, own_session
from hartm_spark.engines.spark.session import Slots
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.columns import SAMPLE_ROWS, top_column
from hartm_spark.inputs.formats.columnar import BATCH_ROWS, chosen_columns
from hartm_spark.inputs.formats.parquet import Layout, open_parquet
from hartm_spark.inputs.records import DerivedId, Parsed, Record, Source, chunks
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.runtime import in_threads
from hartm_spark.settings import Settings

_FILE = "_hartm_file"
_ROW = "_hartm_row"
_LARGE_PARQUET = 32 * 2**20  # bytes. Spark cuts such a file up and skips its unused columns, which pays for its footer.
_FOOTER_THREADS = 16  # They wait for the file system.
_PARQUET_OPTIONS = {
    "spark.sql.execution.arrow.maxRecordsPerBatch": str(BATCH_ROWS),
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.caseSensitive": "true",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.parquet.mergeSchema": "false",
    # Spark 3.5 stops at a time before 1900, unless Spark wrote it.
    "spark.sql.parquet.int96RebaseModeInRead": "CORRECTED",
    "spark.sql.parquet.datetimeRebaseModeInRead": "CORRECTED",
}


def table_chunks(frame: DataFrame, source: Source, settings: Settings) -> RDD:
    """Rows have no fixed position, so without an id column a row's id is the SHA-256 of its text."""

    def sample() -> list[dict[str, Any]]:
        return [row.asDict(recursive=True) for row in frame.take(SAMPLE_ROWS)]

    selected = frame.select(*map(quoted, chosen_columns(frame.columns, source, settings, sample)))
    has_ids = bool(top_column(settings.id_column or "id", selected.columns))
    if not has_ids:
        texts = [
            quoted(column).cast("string")
            for name in (*settings.text_column, *settings.other_texts)
            if (column := top_column(name, frame.columns))
        ]
        selected = selected.withColumn("id", F.sha2(F.concat_ws("\n", *texts), 256))

    def records(batch: pa.RecordBatch) -> Iterator[Record]:
        for row in _rows(batch, source):
            if not has_ids:
                row["id"] = DerivedId(row["id"])
            yield Record(source, 0, "", row)

    return _parsed(selected, records, set(frame.columns), settings)


def parquet_chunks(spark: SparkSession, sources: list[Source], settings: Settings) -> tuple[list[RDD], list[Source]]:
    """The chunks of the large files that Spark reads as Arrow would, and the files that are left to Arrow.

    Only files of one schema are read together. Merging schemas would fill a missing column with nulls, and fail on
    a column whose type differs.
    """
    large = [source for source in sources if source.size > _LARGE_PARQUET and not is_skipped_by_spark(source)]
    alike: dict[tuple[Any, ...], list[Layout]] = defaultdict(list)
    for stored, layout in filter(None, in_threads(partial(_footer, spark), large, _FOOTER_THREADS)):
        alike[stored, tuple(layout.schema)].append(layout)
    parts = []
    done: set[Source] = set()
    for layouts in alike.values():
        if part := _alike_files(spark, layouts, settings):
            parts.append(part)
            done.update(layout.source for layout in layouts)
    return parts, [source for source in sources if source not in done]


def _footer(spark: SparkSession, source: Source) -> tuple[tuple[pa.Field, ...], Layout] | None:
    """A file's stored fields and its layout. None for a file that Arrow must read, or name the fault of."""
    context = spark.sparkContext
    try:
        path = context._jvm.org.apache.hadoop.fs.Path(source.uri)  # type: ignore[union-attr]
        stream = path.getFileSystem(context._jsc.hadoopConfiguration()).open(path)
        try:
            stream.seek(source.size - 8)
            length = 8 + int.from_bytes(stream.readNBytes(4), "little")
            stream.seek(source.size - length)
            file = open_parquet(io.BytesIO(stream.readNBytes(length)))
        finally:
            stream.close()
        if file.metadata.row_group(0).column(0).compression == "BROTLI":  # Spark comes without that codec.
            return None
        return tuple(file.schema_arrow), Layout(file, source)
    except (Py4JJavaError, PySparkException, OSError, ValueError, IndexError, pa.ArrowException):
        return None


def _alike_files(spark: SparkSession, layouts: list[Layout], settings: Settings) -> RDD | None:
    """None if they lack the text column, or have a type that Spark does not know."""
    spark = own_session(spark)
    for option, value in _PARQUET_OPTIONS.items():
        spark.conf.set(option, value)
    first = layouts[0]
    try:
        columns = first.chosen_columns(settings, list)
        frame = spark.read.parquet(*(literal(layout.source.uri) for layout in layouts))
        frame = frame.select(
            *map(quoted, columns), F.col("_metadata.file_path").alias(_FILE), F.col("_metadata.row_index").alias(_ROW)
        )
    except (Py4JJavaError, PySparkException, InputError):
        return None
    if not all(_is_ordinary(first.schema.field(name).type) for name in columns):
        return None
    for layout in layouts:
        layout.schema = first.schema  # Pickled once, however many files there are.
    by_path = {plain_uri(layout.source.uri): layout for layout in layouts}

    def records(batch: pa.RecordBatch) -> Iterator[Record]:
        rows = _rows(first.converted(batch.select(columns)), first.source)
        for path, index, row in zip(batch[_FILE].to_pylist(), batch[_ROW].to_pylist(), rows, strict=True):
            yield by_path[plain_uri(unquote(path))].record(index + 1, row)

    return _parsed(frame, records, set(), settings)


def _is_ordinary(kind: pa.DataType) -> bool:
    """Whether Arrow can cast what Spark gives for this type back to it."""
    if kind.num_fields:
        return all(_is_ordinary(kind.field(place).type) for place in range(kind.num_fields))
    return bool(re.match(r"(large_)?(string|binary)$|u?int|float|double|bool|decimal128|date32|timestamp", str(kind)))


def quoted(name: str) -> Column:
    return F.col(f"`{name.replace('`', '``')}`")


def _rows(batch: pa.RecordBatch, source: Source) -> list[dict[str, Any]]:
    try:
        return batch.to_pylist()
    except UnicodeDecodeError:
        raise InputError("it holds a string that is not UTF-8", place=source.path) from None
    except (OverflowError, ValueError) as error:
        raise InputError(f"cannot read it: {error}", place=source.path) from None


def _parsed(
    frame: DataFrame, records: Callable[[pa.RecordBatch], Iterator[Record]], unread: set[str], settings: Settings
) -> RDD:
    """`unread` are more columns, for the message about a name that is missing."""
    names = frame.columns
    if settings.embedding_model:  # Encoding is slow, so even a table of one partition is shared among all cores.
        frame = frame.repartition(Slots.of(frame.sparkSession.sparkContext).total)

    def parse(batches: Iterator[pa.RecordBatch]) -> Iterator[Parsed]:
        found = chain.from_iterable(records(batch.rename_columns(names)) for batch in batches)
        for parsed in files.parsed(parse_rows, settings, chunks(found)):
            parsed.columns = {path: seen | unread for path, seen in parsed.columns.items()}
            yield parsed

    # mapInArrow cannot take a name with a dot in it.
    return from_frame(frame.toDF(*(f"c{number}" for number in range(len(names)))), parse)
