"""Files of any format as a bag of parsed chunks."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.scanning import Piece, Scan, is_unpacked_in_python
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.opening.compression import compression_of
from hartm_spark.inputs.records import Parsed, Record, Source, chunks
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings

_ENCODER_RECORDS = 500  # Encoding is slow, so even a small file is dealt out to all cores, in chunks of this size.


def file_chunks(host: SparkHost, sources: list[Source], settings: Settings) -> list[Bag[Parsed]]:
    def kind(source: Source) -> tuple[str, bool, bool, float, bool]:
        is_compressed = bool(compression_of(source.path))
        return source.format, is_unpacked_in_python(source), is_compressed, source.weight, source.is_local

    parts = []
    for (format, is_unpacked, is_compressed, weight, _), group in groupby(sorted(sources, key=kind), key=kind):
        read: list[Bag[Parsed]] = []
        alike = list(group)
        if format == "parquet" and host.has_hadoop and not (is_unpacked or is_compressed):
            from hartm_spark.engines.spark.reading.large_parquet import parquet_chunks  # It needs the JVM's library.

            read, alike = parquet_chunks(host, alike, settings)
        if alike:
            read.append(_files(host, alike, settings))
        parts += [weighted(part, weight) for part in read]
    return parts


def weighted(chunks: Bag[Parsed], weight: float) -> Bag[Parsed]:
    return chunks if weight == 1 else chunks.each(partial(files.weighted, weight=weight))


def _files(host: SparkHost, sources: list[Source], settings: Settings) -> Bag[Parsed]:
    cores, reader = host.slots().total, READERS[sources[0].format]
    scan = Scan(host, sources, settings, cores)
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
        return dealt(scan.run(cut), max(scan.partitions, cores)).map(lambda _, some: parse(some))
    return scan.run(lambda pieces: parse(cut(pieces)))


def dealt(items: Bag[Any], partitions: int) -> Bag[Any]:
    """Deal items out one at a time.

    Only for items that come in a fixed order, such as the lines of a file. A shuffle's output does not: when Spark
    computes it again, dealing by position loses some items and doubles others.
    """
    numbered = items.map(lambda task, some: ((at % partitions, one) for at, one in enumerate(some, task.partition)))
    return numbered.shuffle(partitions)


def _count_lines(pieces: Iterator[Piece]) -> Iterator[tuple[str, int, int]]:
    for piece in pieces:
        try:
            with piece.open() as stream:
                lines = sum(block.count(b"\n") for block in iter(partial(stream.read, 2**20), b""))
        except (OSError, InputError):
            lines = 0  # Reading it for its records will meet the same fault, and name it.
        yield piece.source.path, piece.start, lines
