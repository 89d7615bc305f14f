"""Folders that the executors write, a few files each."""

import os
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import BinaryIO, NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from hartm_spark.corpus.bag import Bag, T, Task
from hartm_spark.engines.base import Text
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.uris import literal
from hartm_spark.paths import Location
from hartm_spark.storage.documents import write_parquet
from hartm_spark.storage.scratch import touch
from hartm_spark.stores import open_file

_FILE_ROWS = 1_000_000  # One task labels an executor's share, and readers need smaller files to work side by side.

# It writes one file from as many of the items as it likes, and gives their number of rows.
Write = Callable[[Iterator[T], BinaryIO], int]


class _File(NamedTuple):
    name: str
    rows: int
    size: int


def write_table(parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
    host = cast(SparkHost, parts.host)
    if host.opens(folder):  # This spares Spark turning every list into rows.
        parts = parts.map(lambda _, tables: filter(len, tables))
        if not write_files(parts, partial(_write_parquet, schema), ".snappy.parquet", folder):
            write_parquet((), schema, folder)
        return
    written = host.spark.sparkContext.accumulator(0)  # Spark counts each task of a job's last stage once.

    def counted(table: pa.Table) -> pa.Table:
        written.add(len(table))
        return table

    with host.frame(parts.each(counted), schema) as frame:
        write_frame(frame, folder)
    check_rows(frame.sparkSession, folder, written.value)


def write_text(parts: Bag[pa.Table], text: Text, folder: Location) -> None:
    """Files that each start with the header."""
    host = cast(SparkHost, parts.host)
    if host.opens(folder):
        write_files(parts, partial(_write_text, text), text.ending, folder)
        return
    schema = pa.schema({"value": pa.string()})

    def as_rows(_: Task, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        for chunk in text.chunks(tables):  # Spark ends each row with a line break of its own.
            yield pa.table([[chunk.removesuffix(b"\n").decode()]], schema=schema)

    with host.frame(parts.map(as_rows), schema) as frame:
        frame.write.options(maxRecordsPerFile=0, compression="none").mode("append").text(folder.uri)
    for number, name in enumerate(sorted(name for name in folder.children() or () if name.startswith("part-"))):
        (folder / name).rename(folder / f"part-{number:05}{text.ending}")


def write_files(items: Bag[T], write: Write[T], ending: str, folder: Location) -> int:
    """For a folder that the executors' Python can open. Gives the number of files.

    Spark may run a task twice. It returns one attempt's result, and only that attempt's files enter the folder.
    """
    scratch = folder / "_temporary"
    scratch.make_folder()
    files = list(items.map(partial(_written, write, scratch.path)).collect())
    sizes = scratch.files()
    whole = [file for file in files if sizes.get((scratch / file.name).path) == file.size]
    check_count(folder, "rows", sum(file.rows for file in whole), sum(file.rows for file in files))
    for number, file in enumerate(whole):
        (scratch / file.name).rename(folder / f"part-{number:05}{ending}")
    scratch.delete()
    touch(folder / "_SUCCESS")
    return len(whole)


def _written(write: Write[T], scratch: str, _: Task, items: Iterator[T]) -> Iterator[_File]:
    for first in items:
        name = uuid.uuid4().hex
        try:
            stream = open_file(f"{scratch}/{name}", "wb")
        except FileNotFoundError:  # Making it would bring back the folder of a run that has failed and cleared up.
            stream = open_file(os.devnull, "wb")
        with stream:
            rows = write(chain([first], items), stream)
            size = stream.tell()
        yield _File(name, rows, size)


def _write_parquet(schema: pa.Schema, tables: Iterator[pa.Table], stream: BinaryIO) -> int:
    rows: list[int] = []
    with pq.ParquetWriter(stream, schema, write_page_checksum=True) as writer:
        for table in _one_file(tables, rows):
            writer.write_table(table)
    return sum(rows)


def _write_text(text: Text, tables: Iterator[pa.Table], stream: BinaryIO) -> int:
    rows: list[int] = []
    for chunk in text.chunks(_one_file(tables, rows)):
        stream.write(chunk)
    return sum(rows)


def _one_file(tables: Iterator[pa.Table], rows: list[int]) -> Iterator[pa.Table]:
    """As many as fill a file. Each one's length is appended to `rows`."""
    total = 0
    for table in tables:
        rows.append(len(table))
        yield table
        if (total := total + len(table)) >= _FILE_ROWS:
            return


def write_frame(frame: DataFrame, folder: Location) -> None:
    """The frame must belong to a session from `own_session`."""
    frame.sparkSession.conf.set("spark.sql.parquet.datetimeRebaseModeInWrite", "CORRECTED")
    frame.sparkSession.conf.set("spark.sql.files.maxRecordsPerFile", _FILE_ROWS)
    frame.write.mode("append").parquet(folder.uri)


def check_rows(spark: SparkSession, folder: Location, written: int) -> None:
    """Count the rows that Spark's own writer has put into a folder."""
    check_count(folder, "rows", spark.read.schema("id string").parquet(literal(folder.uri)).count(), written)


def check_count(folder: object, what: str, found: int, written: int) -> None:
    if found != written:
        raise OSError(
            f"{folder} holds {found:,} {what}, but the executors wrote {written:,}; "
            "write to a file system that the driver and all executors share"
        )
