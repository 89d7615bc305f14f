"""Each kind of input as an RDD of parsed chunks."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession

from hartm_spark.engines.spark.hadoop import literal
from hartm_spark.engines.spark.reading import frames
from hartm_spark.engines.spark.reading.scanning import Piece, Scan, is_unpacked_in_python
from hartm_spark.engines.spark.session import Slots
from hartm_spark.engines.spark.transport import dealt
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.opening.compression import compression_of
from hartm_spark.inputs.records import Parsed, Record, Source, chunks
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings
from hartm_spark.storage.prepared import BATCHES, Prepared
from hartm_spark.text.tokens import TokenBatch

_ENCODER_RECORDS = 500  # Encoding is slow, so even a small file is dealt out to all cores, in chunks of this size.


def parsed_chunks(spark: SparkSession, inputs: Inputs, corpora: list[Prepared], settings: Settings) -> RDD:
    parts = [_weighted(_prepared(spark, corpus), corpus.weight) for corpus in corpora]
    for table in inputs.tables:
        if not spark.catalog.tableExists(table.name):
            raise InputError(f"no table {table.name} in Spark's catalog")
        parts.append(parsed_frame(spark.table(table.name), table, settings))

    def kind(source: Source) -> tuple[str, bool, bool, float, bool]:
        is_compressed = bool(compression_of(source.path))
        return source.format, is_unpacked_in_python(source), is_compressed, source.weight, source.is_local

    for (format, is_unpacked, is_compressed, weight, _), group in groupby(sorted(inputs.sources, key=kind), key=kind):
        read: list[RDD] = []
        sources = list(group)
        if format == "parquet" and not (is_unpacked or is_compressed):
            read, sources = frames.parquet_chunks(spark, sources, settings)
        if sources:
            read.append(_files(spark, sources, settings))
        parts += [_weighted(part, weight) for part in read]
    return parts[0] if len(parts) == 1 else spark.sparkContext.union(parts)


def parsed_frame(frame: DataFrame, source: Source, settings: Settings) -> RDD:
    return _weighted(frames.table_chunks(frame, source, settings), source.weight)


def _weighted(chunks: RDD, weight: float) -> RDD:
    return chunks if weight == 1 else chunks.map(partial(files.weighted, weight=weight))


def _files(spark: SparkSession, sources: list[Source], settings: Settings) -> RDD:
    cores, reader = Slots.of(spark.sparkContext).total, READERS[sources[0].format]
    scan = Scan(spark, sources, settings, cores)
    # Line numbers name records, in ids and in messages, so the pieces of a cut file count their lines first.
    before: dict[tuple[str, int], int] = {}
    counted = sorted(scan.run(_count_lines).collect()) if scan.is_cut else []
    for _, pieces in groupby(counted, key=lambda piece: piece[0]):
        total = 0
        for path, start, lines in pieces:
            before[path, start], total = total, total + lines

    def records(pieces: Iterator[Piece]) -> Iterator[Record]:
        for piece in pieces:
            found = reader.read(piece.open, piece.source, settings)
            if shift := before.get((piece.source.path, piece.start), 0):
                found = (Record(one.source, one.number + shift, one.text, one.value, one.line + shift) for one in found)
            yield from found

    def cut(pieces: Iterator[Piece]) -> Iterator[Any]:
        found = records(pieces)
        return files.until_failure(chunks(found, _ENCODER_RECORDS) if settings.embedding_model else chunks(found))

    parse = partial(files.parsed, reader.parse, settings)
    if scan.lopsided or settings.embedding_model:  # One task can only read a large gzip, but all can tokenise it.
        return dealt(scan.run(cut), max(scan.partitions, cores)).mapPartitions(parse)
    return scan.run(lambda pieces: parse(cut(pieces)))


def _count_lines(pieces: Iterator[Piece]) -> Iterator[tuple[str, int, int]]:
    for piece in pieces:
        try:
            with piece.open() as stream:
                lines = sum(block.count(b"\n") for block in iter(partial(stream.read, 2**20), b""))
        except (OSError, InputError):
            lines = 0  # Reading it for its records will meet the same fault, and name it.
        yield piece.source.path, piece.start, lines


def _prepared(spark: SparkSession, corpus: Prepared) -> RDD:
    # Hadoop takes a comma in a path as the start of another path.
    pattern = literal((corpus.folder / BATCHES).uri).replace(",", "{\\,}") + "/part-*"
    blobs: RDD = spark.sparkContext.sequenceFile(pattern, minSplits=Slots.of(spark.sparkContext).total, batchSize=1)
    return blobs.map(lambda pair: Parsed(TokenBatch.from_bytes(bytes(pair[1]))))
