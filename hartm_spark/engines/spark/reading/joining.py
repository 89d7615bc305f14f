"""Make the kept chunks of cut files what one reader of each file would have made.

Their numbers are shifted whenever they are used, so nothing is kept twice. What a wrong guess has spoilt is left
out, and read again.
"""

import logging
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import cast

from hartm_spark.corpus.bag import Bag, Sent, Task
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.pieces import parse_pieces, read_table
from hartm_spark.engines.spark.reading.scanning import Piece, Scan, piece_of
from hartm_spark.engines.spark.reading.sources import weighted, whole_chunks
from hartm_spark.errors import listing
from hartm_spark.inputs import files
from hartm_spark.inputs.formats.spreadsheets.pieces import Boundary, are_judged_alike, wrong_entries
from hartm_spark.inputs.numbering import renumbered
from hartm_spark.inputs.records import Extent, Parsed, PieceKey, Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

_ATTEMPTS = 3  # at a piece of CSV, before its file is left to one reader

_File = list[tuple[PieceKey, Parsed]]  # the last chunk of each piece's latest reading, in order


def joined(chunks: Bag[Parsed], ends: list[Parsed], settings: Settings) -> Bag[Parsed]:
    """`chunks` are kept, and `ends` are those of them that end a piece or hold its failure."""
    host = cast(SparkHost, chunks.host)
    bags = [chunks]
    for attempt in range(1, _ATTEMPTS):
        if wrong := [[piece] for file in _by_file(ends) for piece in _wrong_pieces(file)]:
            bags.append(host.bag(wrong).map(partial(_read_again, settings, attempt)).keep())
            ends = [*ends, *bags[-1].map(_ends).collect()]
    failed = {end.piece for end in ends if end.failure}
    above: dict[PieceKey, Extent] = {}
    unsound = []
    for file in _by_file(ends):
        if _is_sound(file):
            above |= _extents_above(file, failed)
        else:
            unsound.append(file[0][1].ending.source)
    bags += _read_whole(host, unsound, settings)
    sent = host.enter_context(host.send(above))
    return (host.union(bags) if len(bags) > 1 else chunks).map(partial(_renumbered, sent))


def _by_file(ends: list[Parsed]) -> Iterator[_File]:
    keyed = sorted(((end.piece, end) for end in ends if end.piece and end.extent), key=lambda pair: pair[0])
    for _, readings in groupby(keyed, key=lambda pair: pair[0].path):
        yield list({key.start: (key, end) for key, end in readings}.values())


def _wrong_pieces(file: _File) -> list[tuple[Piece, Boundary]]:
    endings = [end.ending for _, end in file]
    if not all(ending and ending.seam for ending in endings):
        return []
    wrong = wrong_entries([ending.seam for ending in endings])
    return [(piece_of(endings[at].source, file[at][0].start, endings[at].end), entry) for at, entry in wrong.items()]


def _is_sound(file: _File) -> bool:
    seams = [end.ending.seam for _, end in file if end.ending]
    return not seams or (all(seams) and not wrong_entries(seams) and are_judged_alike(seams))


def _extents_above(file: _File, failed: set[PieceKey | None]) -> dict[PieceKey, Extent]:
    """For each piece down to the first that has failed, where one reader would stop."""
    above, total = {}, Extent()
    for key, end in file:
        above[key] = total
        if key in failed or end.extent is None:
            break
        total = Extent(total.lines + end.extent.lines, total.records + end.extent.records)
    return above


def _read_again(
    settings: Settings, attempt: int, _: Task, pieces: Iterator[tuple[Piece, Boundary]]
) -> Iterator[Parsed]:
    for piece, entry in pieces:
        for chunk in parse_pieces(settings, read_table(piece, settings, entry, attempt)):
            yield files.weighted(chunk, piece.source.weight)


def _read_whole(host: SparkHost, sources: list[Source], settings: Settings) -> Iterator[Bag[Parsed]]:
    def kind(source: Source) -> tuple[str, float]:
        return source.format, source.weight

    if sources:
        names = listing((source.name for source in sources), 5)
        log.info("Reading %s again in one task, since its pieces cannot be read apart", names)
    for (format, weight), alike in groupby(sorted(sources, key=kind), key=kind):
        cores = host.slots().total
        scan = Scan(host, list(alike), settings, cores).uncut()
        yield weighted(whole_chunks(scan, READERS[format], settings, cores), weight).keep()


def _ends(_: Task, chunks: Iterator[Parsed]) -> Iterator[Parsed]:
    return (chunk for chunk in chunks if chunk.extent or chunk.failure)


def _renumbered(sent: Sent, _: Task, chunks: Iterator[Parsed]) -> Iterator[Parsed]:
    above = sent.value
    for chunk in chunks:
        if chunk.piece is None:
            yield chunk
        elif chunk.piece in above and not chunk.extent:
            yield renumbered(chunk, above[chunk.piece])
