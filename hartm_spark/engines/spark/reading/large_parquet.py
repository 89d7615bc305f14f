"""Large Parquet files, which a classic Spark cuts up and decodes."""

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.frames import parsed_rows, plain_rows
from hartm_spark.engines.spark.reading.scanning import is_skipped_by_spark, own_session
from hartm_spark.engines.spark.sql import quoted
from hartm_spark.engines.spark.uris import literal, plain_uri
from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.columnar import BATCH_ROWS
from hartm_spark.inputs.formats.parquet import Layout, open_parquet
from hartm_spark.inputs.records import Parsed, Record, Source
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


def parquet_chunks(
    host: SparkHost, sources: list[Source], settings: Settings
) -> tuple[list[Bag[Parsed]], list[Source]]:
    """The chunks of the large files that Spark reads as Arrow would, and the files that are left to Arrow.

    Only files of one schema are read together. Merging schemas would fill a missing column with nulls, and fail on
    a column whose type differs.
    """
    large = [source for source in sources if source.size > _LARGE_PARQUET and not is_skipped_by_spark(source)]
    alike: dict[tuple[Any, ...], list[Layout]] = defaultdict(list)
    for stored, layout in filter(None, in_threads(partial(_footer, host.spark), large, _FOOTER_THREADS)):
        alike[stored, tuple(layout.schema)].append(layout)
    parts = []
    done: set[Source] = set()
    for layouts in alike.values():
        if part := _alike_files(host, layouts, settings):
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


def _alike_files(host: SparkHost, layouts: list[Layout], settings: Settings) -> Bag[Parsed] | None:
    """None if they lack the text column, or have a type that Spark does not know."""
    spark = own_session(host.spark)
    for option, value in _PARQUET_OPTIONS.items():
        spark.conf.set(option, value)
    first = layouts[0]
    try:
        columns = first.chosen_columns(settings, list)
        frame = spark.read.parquet(*(literal(layout.source.uri) for layout in layouts))
        places = f"_metadata.file_path AS {_FILE}", f"_metadata.row_index AS {_ROW}"
        frame = frame.selectExpr(*map(quoted, columns), *places)
    except (Py4JJavaError, PySparkException, InputError):
        return None
    if not all(_is_ordinary(first.schema.field(name).type) for name in columns):
        return None
    for layout in layouts:
        layout.schema = first.schema  # Pickled once, however many files there are.
    by_path = {plain_uri(layout.source.uri): layout for layout in layouts}

    def records(batch: pa.RecordBatch) -> Iterator[Record]:
        rows = plain_rows(first.converted(batch.select(columns)), first.source)
        for path, index, row in zip(batch[_FILE].to_pylist(), batch[_ROW].to_pylist(), rows, strict=True):
            yield by_path[plain_uri(unquote(path))].record(index + 1, row)

    return parsed_rows(host, frame, records, set(), settings)


def _is_ordinary(kind: pa.DataType) -> bool:
    """Whether Arrow can cast what Spark gives for this type back to it."""
    if kind.num_fields:
        return all(_is_ordinary(kind.field(place).type) for place in range(kind.num_fields))
    return bool(re.match(r"(large_)?(string|binary)$|u?int|float|double|bool|decimal128|date32|timestamp", str(kind)))
