"""What the executors write: the documents table and a prepared corpus's batches."""

import shutil
import uuid
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import RDD, StorageLevel
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.hadoop import literal
from hartm_spark.engines.spark.rdd import plain_rdd
from hartm_spark.engines.spark.reading.scanning import own_session
from hartm_spark.engines.spark.session import session
from hartm_spark.paths import Location
from hartm_spark.text.tokens import TokenBatch

_FILE_ROWS = 1_000_000  # One task labels an executor's share, and readers need smaller files to work side by side.


def write_table(parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
    if folder.is_local:
        _write_with_arrow(parts, schema, folder)
        return
    with plain_rdd(parts) as rdd:
        _write_with_spark(rdd, schema, folder)


def _write_with_arrow(parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
    """For a disk that the executors can open themselves, which spares Spark turning every list into rows.

    Spark may run a task twice. It returns one attempt's result, and only that attempt's files enter the table.
    """
    scratch = Path(folder.path, "_temporary")
    scratch.mkdir(parents=True)
    files = list(parts.map(lambda _, tables: _write_files(scratch, schema, tables)).collect())
    for number, (name, _) in enumerate(files):
        if (scratch / name).exists():  # If not, the count below says why.
            (scratch / name).rename(Path(folder.path, f"part-{number:05}.snappy.parquet"))
    shutil.rmtree(scratch, ignore_errors=True)
    check_rows(session(), folder, sum(rows for _, rows in files))
    Path(folder.path, "_SUCCESS").touch()


def _write_files(scratch: Path, schema: pa.Schema, tables: Iterator[pa.Table]) -> Iterator[tuple[str, int]]:
    """Yields each file's name and its number of rows."""
    if not scratch.is_dir():  # Making it would bring back the folder of a run that has failed and cleared up.
        yield "unwritten", sum(map(len, tables))
        return
    for first in tables:
        name = uuid.uuid4().hex
        rows = 0
        with pq.ParquetWriter(scratch / name, schema, write_page_checksum=True) as writer:
            for table in chain([first], tables):
                writer.write_table(table)
                rows += len(table)
                if rows >= _FILE_ROWS:
                    break
        yield name, rows


def _write_with_spark(parts: RDD, schema: pa.Schema, folder: Location) -> None:
    users = session()
    spark = own_session(users)
    spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 4)
    # Spark counts each task of a job's last stage once, however often it runs.
    written = parts.context.accumulator(0)

    def packed(tables: Iterable[pa.Table]) -> Iterator[tuple[bytes]]:
        for table in tables:
            written.add(len(table))
            yield from ((batch.serialize().to_pybytes(),) for batch in table.to_batches())

    def unpacked(rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for blob in (blob for batch in rows for blob in batch.column(0)):
            yield pa.ipc.read_record_batch(blob.as_buffer(), schema)

    frame = spark.createDataFrame(parts.mapPartitions(packed), "labels binary", verifySchema=False)
    users.createDataFrame([], "unused int")  # That call makes a session the active one, so give the user's back.
    write_frame(frame.mapInArrow(unpacked, from_arrow_schema(schema)), folder)
    check_rows(spark, folder, written.value)


def write_frame(frame: DataFrame, folder: Location) -> None:
    """The frame must belong to a session from `own_session`."""
    frame.sparkSession.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    frame.sparkSession.conf.set("spark.sql.files.maxRecordsPerFile", _FILE_ROWS)
    frame.write.mode("append").parquet(folder.uri)


def check_rows(spark: SparkSession, folder: Location, written: int) -> None:
    """Count the rows that have arrived in a table's folder."""
    if folder.is_local:  # The driver counts: an executor would find the rows on its own disk.
        found = sum(pq.read_metadata(part).num_rows for part in Path(folder.path).glob("part-*.parquet"))
    else:
        found = spark.read.schema("id string").parquet(literal(folder.uri)).count()
    _check_count(folder, "rows", found, written)


def _check_count(folder: Location, what: str, found: int, written: int) -> None:
    if found != written:
        raise OSError(
            f"{folder} holds {found:,} {what}, but the executors wrote {written:,}; "
            "write to a file system that the driver and all executors share"
        )


def write_batches(batches: Bag[TokenBatch], folder: Location) -> None:
    with plain_rdd(batches.each(lambda batch: (len(batch), bytearray(batch.to_bytes())))) as blobs:
        # Spark peeks at the first record before it writes, which would end a Python worker in mid-task.
        try:
            blobs.persist(StorageLevel.DISK_ONLY)._jrdd.count()
            blobs.saveAsSequenceFile(folder.uri)
        finally:
            blobs.unpersist()
    parts = [name for name in folder.children() or () if name.startswith("part-")]
    _check_count(folder, "files", len(parts), blobs.getNumPartitions())
