"""What a task does with the pieces of a cut file. Each is numbered from its own start, and ends by telling its size."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from hartm_spark.engines.spark.reading.scanning import Piece, piece_of
from hartm_spark.inputs import files
from hartm_spark.inputs.formats.spreadsheets.pieces import Boundary, Seam, TablePiece
from hartm_spark.inputs.numbering import LineCounter
from hartm_spark.inputs.opening.streams import errors_at
from hartm_spark.inputs.records import Extent, Parsed, PieceKey, Record, Source, chunks, limited_lines, within_limit
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings

_ENCODER_RECORDS = 500  # Encoding is slow, so even a small file is dealt out to all cores, in chunks of this size.

Item = tuple[PieceKey, list[Record] | Parsed]


class Ending(NamedTuple):
    """How a piece of CSV has ended, with all that is needed to read it again."""

    source: Source
    end: int | None
    seam: Seam | None  # None if it could not be read


def chunked(records: Iterator[Record], settings: Settings) -> Iterator[Any]:
    """Chunks of records, and then the failure that has stopped them, if any."""
    return files.until_failure(chunks(records, _ENCODER_RECORDS) if settings.runs_encoder else chunks(records))


def read_pieces(settings: Settings, pieces: Iterator[Piece]) -> Iterator[Item]:
    for piece in pieces:
        is_table = READERS[piece.source.format].delimited
        yield from read_table(piece, settings) if is_table else _read_lines(piece, settings)


def parse_pieces(settings: Settings, items: Iterable[Item]) -> Iterator[Parsed]:
    """A fault stops only its own piece's parsing: it may come of a wrong guess, and its number needs the others."""
    stopped: set[PieceKey] = set()
    for key, item in items:
        if isinstance(item, Parsed):
            yield replace(item, piece=key)
        elif key not in stopped:
            chunk = next(files.parsed(READERS[item[0].source.format].parse, settings, [item]))
            if files.ends_the_run(chunk, settings):
                stopped.add(key)
            yield replace(chunk, piece=key)


def read_table(piece: Piece, settings: Settings, entry: Boundary | None = None, attempt: int = 0) -> Iterator[Item]:
    source = piece.source
    key = PieceKey(source.path, piece.start, attempt)

    def lines(start: int | None, end: int | None) -> Iterator[str]:
        if start is not None:
            yield from limited_lines(opened.enter_context(piece_of(source, start, end).open()), settings)

    def records() -> Iterator[Record]:
        with errors_at(source.path):
            yield from within_limit(table.records(source, settings, entry))

    table = TablePiece(lines(0, None) if piece.start else None, lines(piece.start, piece.end), lines(piece.end, None))
    with ExitStack() as opened:
        for chunk in chunked(records(), settings):
            if isinstance(chunk, Parsed):  # One reader of the whole file will show whether the fault is real.
                yield key, Parsed(extent=Extent(), ending=Ending(source, piece.end, None))
                return
            yield key, chunk
    yield key, Parsed(extent=table.extent, ending=Ending(source, piece.end, table.seam))


def _read_lines(piece: Piece, settings: Settings) -> Iterator[Item]:
    key = PieceKey(piece.source.path, piece.start)
    counter = LineCounter(piece.open)
    for chunk in chunked(READERS[piece.source.format].read(counter.open, piece.source, settings), settings):
        yield key, chunk
    yield key, Parsed(extent=Extent(counter.lines, counter.lines))
