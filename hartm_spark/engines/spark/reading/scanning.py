"""Bring the bytes of files to Python on the executors, in pieces of even size.

Spark's text readers replace invalid bytes in silence, so only Python decodes. It opens a file where the task
runs. One that only Hadoop can open comes through Spark, as lines of raw bytes or whole.
"""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cache, partial
from itertools import groupby
from typing import Any, BinaryIO, NamedTuple, Self
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.uris import literal, plain_uri
from hartm_spark.errors import InputError
from hartm_spark.inputs.files import open_source
from hartm_spark.inputs.opening.archives import Archive
from hartm_spark.inputs.opening.compression import check_unpacked_size, compression_of, decompressed
from hartm_spark.inputs.opening.streams import Blocks, stream_of
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings
from hartm_spark.stores import open_file

_PIECE_BYTES = (8 * 2**20, 128 * 2**20)  # the least that is worth a task, and the most, as in Spark
_FILE_COST = 20_000  # bytes that take as long to read as a file takes to open
_EXPANSION = 3  # of compressed text
_LARGEST_WHOLE = 64 * 2**20  # bytes of a gzip or bzip2 file; Hadoop streams a larger one
_STATEFUL = ("iso2022", "utf-7", "hz")  # encodings in which a byte's meaning may depend on earlier lines


class Piece(NamedTuple):
    """The lines of a file that start at or after `start`, and before the next piece."""

    source: Source
    start: int
    open: Callable[[], BinaryIO]
    end: int | None = None  # where the next starts, if there is one and Python opens the file


Work = Callable[[Iterator[Piece]], Iterable[Any]]


def piece_of(source: Source, start: int, end: int | None) -> Piece:
    """Of a file that Python opens."""
    return Piece(source, start, partial(_open, source, start, end), end)


def is_unpacked_in_python(source: Source) -> bool:
    """Python knows the compressions that Hadoop does not, and names a file's damage."""
    compression = compression_of(source.path)
    streams = compression in ("gz", "bz2") and source.size > _LARGEST_WHOLE
    return bool(source.archive or (compression and not streams))


def is_skipped_by_spark(source: Source) -> bool:
    return source.file.rpartition("/")[2].startswith(("_", "."))


class Scan:
    """Files of one format: all local or all not, all compressed or all not, and alike in `is_unpacked_in_python`."""

    def __init__(self, host: SparkHost, sources: list[Source], settings: Settings, cores: int) -> None:
        self._host, self._sources, self._cores = host, sources, cores
        reader = READERS[sources[0].format]
        total = sum(map(_weight, sources))
        newline_is_a_byte = "\n".encode(settings.encoding.removesuffix("-sig")) == b"\n"
        self._plain_lines = newline_is_a_byte and not reader.binary and not is_unpacked_in_python(sources[0])
        self._target = int(np.clip(total / cores / np.ceil(total / cores / _PIECE_BYTES[1]) + 1, *_PIECE_BYTES))
        self._needs_spark = host.has_hadoop and not sources[0].is_local
        # A piece of CSV needs the header and the lines below its end, which Hadoop's splits do not give.
        has_pieces = reader.by_line or (reader.delimited and not self._needs_spark)
        is_stateful = codecs.lookup(settings.encoding).name.startswith(_STATEFUL)
        self._may_cut = has_pieces and self._plain_lines and not is_stateful

    @property
    def is_cut(self) -> bool:
        return any(self._pieces(source) > 1 for source in self._sources)

    @property
    def partitions(self) -> int:
        return int(np.ceil(sum(map(_weight, self._sources)) / self._target))

    @property
    def lopsided(self) -> bool:
        largest = max(_weight(source) / self._pieces(source) for source in self._sources)
        share = sum(map(_weight, self._sources)) / self._cores
        return largest > 2 * self._target or (largest > _PIECE_BYTES[0] and largest > 1.5 * share)

    def parts(self) -> list[Self]:
        """A scan of the files that are read whole and one of those that are cut, where there are any."""
        whole, cut = copy(self), copy(self)
        whole._sources = [source for source in self._sources if self._pieces(source) == 1]
        cut._sources = [source for source in self._sources if self._pieces(source) > 1]
        return [scan for scan in (whole, cut) if scan._sources]

    def uncut(self) -> Self:
        scan = copy(self)
        scan._may_cut = False
        return scan

    def run(self, work: Work) -> Bag[Any]:
        return self._through_spark(work) if self._needs_spark else self._in_python(work)

    def _pieces(self, source: Source) -> int:
        cuttable = self._may_cut and not compression_of(source.path)
        return max(1, round(source.size / self._target)) if cuttable else 1

    def _in_python(self, work: Work) -> Bag[Any]:
        pieces = []
        for source in self._sources:
            count = self._pieces(source)
            bounds = [source.size * i // count for i in range(count)]
            for start, end in zip(bounds, [*bounds[1:], None], strict=True):
                pieces.append((_weight(source) / count, piece_of(source, start, end)))
        tasks: list[list[Piece]] = [[] for _ in range(min(self.partitions, len(pieces)))]
        loads = np.zeros(len(tasks))
        for weight, piece in sorted(pieces, key=lambda pair: -pair[0]):
            tasks[loads.argmin()].append(piece)
            loads[loads.argmin()] += weight
        return self._host.bag(tasks).map(lambda _, pieces: work(pieces))

    def _through_spark(self, work: Work) -> Bag[Any]:
        sources: dict[str, list[Source]] = {}  # by file: an archive has several
        for source in self._sources:
            if is_skipped_by_spark(source):
                raise InputError(
                    "Spark skips files whose names start with _ or a dot", place=source.file, cure="rename it"
                )
            sources.setdefault(plain_uri(source.file), []).append(source)
        spark = own_session(self._host.spark)
        paths = [literal(inside[0].file) for inside in sources.values()]
        whole = not self._plain_lines
        spark.conf.set("spark.sql.files.maxPartitionBytes", self._target if self.is_cut else 2**40)
        spark.conf.set("spark.sql.files.minPartitionNum", 1)
        spark.conf.set("spark.sql.files.openCostInBytes", _FILE_COST if self.is_cut else 2**40 // self._per_task())
        spark.conf.set("spark.sql.execution.arrow.maxRecordsPerBatch", 1 if whole else 2000)
        frame = spark.read.format("binaryFile").load(paths) if whole else spark.read.text(paths, lineSep="\n")
        data = F.col("content" if whole else "value").cast("binary")
        frame = frame.select("_metadata.file_path", "_metadata.file_block_start", data)

        def pieces(batches: Iterator[pa.RecordBatch]) -> Iterator[Piece]:
            for (path, start), runs in groupby(_runs(batches), key=lambda run: run[0]):
                inside = sources[plain_uri(unquote(path))]
                if whole:
                    yield from _whole_pieces(inside, next(runs)[1][0])
                else:
                    yield Piece(inside[0], start, partial(_rejoined, inside[0], (run[1] for run in runs)))

        return self._host.rows(frame, lambda batches: work(pieces(batches)))

    def _per_task(self) -> int:
        return max(1, len({source.file for source in self._sources}) // self.partitions)


def own_session(spark: SparkSession) -> SparkSession:
    """A session whose SQL settings can be changed without touching the user's."""
    own = spark.newSession()
    for lenient in ("ignoreCorruptFiles", "ignoreMissingFiles"):
        own.conf.set(f"spark.sql.files.{lenient}", "false")
    return own


def _weight(source: Source) -> int:
    is_packed = compression_of(source.path) or source.format == "parquet"
    return _FILE_COST + source.size * (_EXPANSION if is_packed else 1)


def _open(source: Source, start: int, end: int | None) -> BinaryIO:
    if start == 0 and end is None:
        return open_source(source)
    return stream_of(_span(source.path, start, end))


def _whole_pieces(sources: list[Source], data: bytes) -> Iterator[Piece]:
    """The piece of a file whose bytes are `data`, or those of the members of such an archive."""
    archive = cache(lambda: Archive(sources[0].file, data))

    def open_whole(source: Source) -> BinaryIO:
        packed = archive().open(source.member) if source.archive else io.BytesIO(data)
        return decompressed(packed, source.path)

    return (Piece(source, 0, partial(open_whole, source)) for source in sources)


def _span(path: str, start: int, end: int | None) -> Blocks:
    with open_file(path) as file:
        if start:
            file.seek(start - 1)
            file.readline()
        while end is None or file.tell() < end:
            if not (block := file.read(2**16 if end is None else min(2**20, end - file.tell()))):
                return
            yield block if file.tell() != end or block.endswith(b"\n") else block + file.readline()


def _runs(batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[tuple[str, int], list[bytes]]]:
    """Consecutive rows of one piece."""
    for paths, starts, data in (batch.columns for batch in batches if len(batch)):
        changes = pc.or_(pc.not_equal(paths[1:], paths[:-1]), pc.not_equal(starts[1:], starts[:-1]))
        firsts = [0, *(np.flatnonzero(changes.to_numpy(zero_copy_only=False)) + 1).tolist()]
        for first, last in zip(firsts, [*firsts[1:], len(data)], strict=True):
            yield (paths[first].as_py(), starts[first].as_py()), data[first:last].to_pylist()


def _rejoined(source: Source, runs: Iterator[list[bytes]]) -> BinaryIO:
    def blocks() -> Blocks:
        size = 0
        for lines in runs:
            block = b"\n".join(lines) + b"\n"
            size += len(block)
            check_unpacked_size(size, source.size)  # Hadoop unpacks with no limit.
            yield block

    return stream_of(blocks())
