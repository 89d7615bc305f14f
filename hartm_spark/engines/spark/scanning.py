"""Bring the bytes of text files to Python on the executors, in pieces of even size.

Spark's text readers replace invalid bytes in silence, so only Python decodes. A local file is opened where the
task runs; any other comes through Spark as lines of raw bytes.
"""

import io
import pickle
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hartm_spark.engines.spark.hadoop import literal, plain_uri
from hartm_spark.errors import InputError
from hartm_spark.readers.files import open_local
from hartm_spark.readers.records import Source
from hartm_spark.readers.registry import READERS, compression_of
from hartm_spark.settings import Settings
from hartm_spark.storage.inputs import is_local

_PIECE_BYTES = (8 * 2**20, 128 * 2**20)
_FILE_COST = 20_000  # bytes that take as long to read as a file takes to open
_EXPANSION = 3  # of compressed text


class Piece(NamedTuple):
    """The lines of a file that start at or after `start`, and before the next piece."""

    source: Source
    start: int
    open: Callable[[], BinaryIO]


Work = Callable[[Iterator[Piece]], Iterable[Any]]


class Scan:
    """Files of one format, all local or all not."""

    def __init__(self, spark: SparkSession, sources: list[Source], settings: Settings, cores: int) -> None:
        self._spark, self._sources = spark, sources
        reader, total = READERS[sources[0].format], sum(map(_weight, sources))
        self._plain_lines = "\n".encode(settings.encoding.removesuffix("-sig")) == b"\n" and not reader.binary
        self._target = int(np.clip(total / cores / np.ceil(total / cores / _PIECE_BYTES[1]) + 1, *_PIECE_BYTES))
        self._by_line = reader.by_line and self._plain_lines
        self.is_cut = any(self._pieces(source) > 1 for source in sources)
        largest = max(_weight(source) / self._pieces(source) for source in sources)
        self.lopsided = largest > 2 * self._target or (largest > _PIECE_BYTES[0] and largest > 1.5 * total / cores)
        self.partitions = int(np.ceil(total / self._target))

    def run(self, work: Work) -> RDD:
        return self._local(work) if is_local(self._sources[0]) else self._through_spark(work)

    def _pieces(self, source: Source) -> int:
        cuttable = self._by_line and not compression_of(source.path)
        return max(1, round(source.size / self._target)) if cuttable else 1

    def _local(self, work: Work) -> RDD:
        pieces = []
        for source in self._sources:
            count = self._pieces(source)
            bounds = [source.size * i // count for i in range(count)]
            for start, end in zip(bounds, [*bounds[1:], None], strict=True):
                pieces.append((_weight(source) / count, Piece(source, start, partial(_open, source.path, start, end))))
        tasks: list[list[Piece]] = [[] for _ in range(min(self.partitions, len(pieces)))]
        loads = np.zeros(len(tasks))
        for weight, piece in sorted(pieces, key=lambda pair: -pair[0]):
            tasks[loads.argmin()].append(piece)
            loads[loads.argmin()] += weight
        return self._spark.sparkContext.parallelize(tasks, len(tasks)).flatMap(lambda task: work(iter(task)))

    def _through_spark(self, work: Work) -> RDD:
        if hidden := [one.path for one in self._sources if one.path.rpartition("/")[2].startswith(("_", "."))]:
            raise InputError(f"Spark skips files whose names start with _ or a dot; rename {hidden[0]}")
        spark, sources = own_session(self._spark), {plain_uri(source.path): source for source in self._sources}
        paths, whole = [literal(source.path) for source in self._sources], not self._plain_lines
        spark.conf.set("spark.sql.files.maxPartitionBytes", self._target if self.is_cut else 2**40)
        spark.conf.set("spark.sql.files.minPartitionNum", 1)
        spark.conf.set("spark.sql.files.openCostInBytes", _FILE_COST if self.is_cut else 2**40 // self._per_task())
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 1 if whole else 2000)
        frame = spark.read.format("binaryFile").load(paths) if whole else spark.read.text(paths, lineSep="\n")
        data = F.col("content" if whole else "value").cast("binary")
        frame = frame.select("_metadata.file_path", "_metadata.file_block_start", data)

        def pieces(batches: Iterator[pa.RecordBatch]) -> Iterator[Piece]:
            for (path, start), runs in groupby(_runs(batches), key=lambda run: run[0]):
                source = sources[plain_uri(unquote(path))]
                yield Piece(source, start, partial(_rejoined, (run[1] for run in runs), source if whole else None))

        return from_frame(frame, lambda batches: work(pieces(batches)))

    def _per_task(self) -> int:
        return max(1, len(self._sources) // self.partitions)


def own_session(spark: SparkSession) -> SparkSession:
    """A session whose SQL settings can be changed without touching the user's."""
    own = spark.newSession()
    for lenient in ("ignoreCorruptFiles", "ignoreMissingFiles"):
        own.conf.set(f"spark.sql.files.{lenient}", "false")
    return own


def from_frame(frame: DataFrame, work: Callable[[Iterator[pa.RecordBatch]], Iterable[Any]]) -> RDD:
    """An RDD of whatever `work` makes of each partition's Arrow batches."""

    def pickled(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for item in work(iter(batches)):
            yield pa.record_batch({"item": pa.array([pickle.dumps(item, 5)], pa.binary())})

    return frame.mapInArrow(pickled, "item binary").rdd.map(lambda row: pickle.loads(row[0]))


def _weight(source: Source) -> int:
    return _FILE_COST + source.size * (_EXPANSION if compression_of(source.path) else 1)


def _open(path: str, start: int, end: int | None) -> BinaryIO:
    if compression_of(path):
        return open_local(path)
    return io.BufferedReader(_Stream(_span(path, start, end)), 2**20)


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    with stream:
        yield from iter(partial(stream.read, 2**20), b"")


def _span(path: str, start: int, end: int | None) -> Iterator[bytes]:
    with open(path, "rb") as file:
        if start:
            file.seek(start - 1)
            file.readline()
        while end is None or file.tell() < end:
            if not (block := file.read(2**20 if end is None else min(2**20, end - file.tell()))):
                return
            yield block if file.tell() != end or block.endswith(b"\n") else block + file.readline()


def _runs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int], list[bytes]]]:
    """Consecutive rows of one piece."""
    for paths, starts, data in (batch.columns for batch in batches if len(batch)):
        changes = pc.or_(pc.not_equal(paths[1:], paths[:-1]), pc.not_equal(starts[1:], starts[:-1]))
        firsts = [0, *(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1).tolist()]
        for first, last in zip(firsts, [*firsts[1:], len(data)], strict=True):
            yield (paths[first].as_py(), starts[first].as_py()), data[first:last].to_pylist()


def _rejoined(runs: Iterator[list[bytes]], whole: Source | None) -> BinaryIO:
    if whole:
        return io.BufferedReader(
            _Stream(_blocks(pa.input_stream(pa.py_buffer(next(runs)[0]), compression_of(whole.path))))
        )
    return io.BufferedReader(_Stream(b"\n".join(lines) + b"\n" for lines in runs))


class _Stream(io.RawIOBase):
    """Blocks of bytes as a file."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._rest = blocks, memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
