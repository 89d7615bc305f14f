"""Files of any format as a bag of parsed chunks. Those of a cut file are not final until `joining` has seen them."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.pieces import chunked, parse_pieces, read_pieces
from hartm_spark.engines.spark.reading.scanning import Piece, Scan, Work, is_unpacked_in_python
from hartm_spark.inputs import files
from hartm_spark.inputs.opening.compression import compression_of
from hartm_spark.inputs.records import Parsed, Reader, Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings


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
            read += _files(host, alike, settings)
        parts += [weighted(part, weight) for part in read]
    return parts


def weighted(chunks: Bag[Parsed], weight: float) -> Bag[Parsed]:
    return chunks if weight == 1 else chunks.each(partial(files.weighted, weight=weight))


def whole_chunks(scan: Scan, reader: Reader, settings: Settings, cores: int) -> Bag[Parsed]:
    """Of files that are not cut. Small ones share a chunk."""

    def cut(pieces: Iterator[Piece]) -> Iterator[Any]:
        return chunked((one for piece in pieces for one in reader.read(piece.open, piece.source, settings)), settings)

    return _parsed(scan, cut, partial(files.parsed, reader.parse, settings), settings, cores)


def _files(host: SparkHost, sources: list[Source], settings: Settings) -> Iterator[Bag[Parsed]]:
    cores, reader = host.slots().total, READERS[sources[0].format]
    for scan in Scan(host, sources, settings, cores).parts():
        if scan.is_cut:
            yield _parsed(scan, partial(read_pieces, settings), partial(parse_pieces, settings), settings, cores)
        else:
            yield whole_chunks(scan, reader, settings, cores)


def _parsed(
    scan: Scan, cut: Work, parse: Callable[[Iterable[Any]], Iterator[Parsed]], settings: Settings, cores: int
) -> Bag[Parsed]:
    if scan.lopsided or settings.runs_encoder:  # One task can only read a large gzip, but all can tokenise it.
        return dealt(scan.run(cut), max(scan.partitions, cores)).map(lambda _, some: parse(some))
    return scan.run(lambda pieces: parse(cut(pieces)))


def dealt(items: Bag[Any], partitions: int) -> Bag[Any]:
    """Deal items out one at a time.

    Only for items that come in a fixed order, such as the lines of a file. A shuffle's output does not: when Spark
    computes it again, dealing by position loses some items and doubles others.
    """
    numbered = items.map(lambda task, some: ((at % partitions, one) for at, one in enumerate(some, task.partition)))
    return numbered.shuffle(partitions)
