"""Read a piece of a CSV or TSV file by itself, and check afterwards that one reader would have read it the same.

A piece may start inside a quoted cell. But a broken row costs only one line, so a splitter soon finds the true rows.
Neighbours therefore meet a little below the cut: one reads on to there, and the other drops its rows up to there.
What NA, backslashes and totals mean, each piece takes from the file's first rows.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

from hartm_spark.errors import InputError
from hartm_spark.inputs.formats.spreadsheets.delimited import Table, next_block, sample_of, sound_rows
from hartm_spark.inputs.formats.spreadsheets.missing import Missing, Seen
from hartm_spark.inputs.formats.spreadsheets.splitting import ALLOWANCE, Quotes, Row, Splitter
from hartm_spark.inputs.records import Extent, Record, Source
from hartm_spark.inputs.values.escapes import Backslashes, Drift
from hartm_spark.settings import Settings

_OVERLAP = 100_000  # characters below a cut, or a sample's lines if they are fewer
_FIRST_CHARACTERS = 1_000_000  # after which the first rows end with their block, though totals would sum more


class Boundary(NamedTuple):
    """A place between two rows."""

    lines: int  # below a cut
    quotes: Quotes


@dataclass
class Seam:
    """What a piece has assumed and seen."""

    entry: Boundary | None  # None in the first piece
    exit: Boundary
    missing: Missing  # as the first rows left it
    seen: Seen
    backslashes: Backslashes  # likewise
    drift: Drift
    guessed_totals: bool
    gained: int  # by the splitter's allowance
    needed: float  # the allowance at its entry without which the splitter would have given up


class TablePiece:
    """`own` has its lines, and `below` all that follow. `top` has the file's, unless this is the first piece."""

    extent: Extent  # These two are known once all the records have been taken.
    seam: Seam

    def __init__(self, top: Iterator[str] | None, own: Iterator[str], below: Iterator[str]) -> None:
        self._top = top
        self._lines = self._counted(own, below)
        self._own = 0
        self._stop = math.inf  # the line that it reads on to

    def records(self, source: Source, settings: Settings, entry: Boundary | None) -> Iterator[Record]:
        """Numbered from the piece's start. Without `entry`, it guesses where its first row is."""
        table = Table.of(self._top or self._lines, source, settings)
        if table is None:
            raise InputError("its first lines are blank")
        if self._top is None:
            yield from _first_records(table)
            splitter = table.splitter
        else:
            for _ in _first_records(table):
                pass
            entry = entry or self._guess(table)
            for _ in islice(self._lines, entry.lines):  # At once, since they may reach beyond the stop.
                pass
            splitter = Splitter(self._lines, table.dialect, table.header, entry.quotes, entry.lines)
            table.number, table.totals.has_summed = 0, False
        knows_totals = self._top is None or table.totals.is_full
        seen, drift = Seen(), Drift(table.backslashes)
        rows = self._rows(splitter)
        while block := next_block(rows):
            sound = sound_rows(block)
            table.missing.note(sound, seen)
            for text, _ in sound:
                drift.note(text)
            yield from table.records(block)
        self.extent = Extent(self._own, table.number)
        self.seam = Seam(
            entry,
            Boundary(splitter.line - self._own, splitter.quotes),
            table.missing,
            seen,
            table.backslashes,
            drift,
            guessed_totals=table.totals.has_summed and not knows_totals,
            gained=splitter.allowance - ALLOWANCE,
            needed=ALLOWANCE - splitter.least_spare,
        )

    def _counted(self, own: Iterator[str], below: Iterator[str]) -> Iterator[str]:
        for line in own:
            self._own += 1
            yield line
        overlap = sample_of(below, len, _OVERLAP)
        self._stop = self._own + len(overlap)
        yield from chain(overlap, below)

    def _guess(self, table: Table) -> Boundary:
        """The first boundary below the overlap, if a row starts at the cut. The lines are left to be read again."""
        taken = sample_of(self._lines, len, _OVERLAP)
        overlap = taken.copy()

        def more() -> Iterator[str]:
            for line in self._lines:
                taken.append(line)
                yield line

        splitter = Splitter(chain(overlap, more()), table.dialect, table.header, table.splitter.quotes)
        while splitter.line < len(overlap):
            next(splitter)
        self._lines = chain(taken, self._lines)
        return Boundary(splitter.line, splitter.quotes)

    def _rows(self, splitter: Splitter) -> Iterator[Row]:
        while splitter.line < self._stop and (row := next(splitter, None)):
            yield row


def _first_records(table: Table) -> Iterator[Record]:
    """Those of the first blocks, which are judged as one reader judges them."""
    size = 0
    while not table.totals.is_full and size < _FIRST_CHARACTERS and (block := next_block(table.splitter)):
        size += sum(len(text) + 1 for _, text, _ in block)
        table.judge(block)
        yield from table.records(block)


def wrong_entries(seams: Sequence[Seam]) -> dict[int, Boundary]:
    """The pieces of a file that do not start where the one above ends, with where to start instead."""
    wrong = {}
    above = seams[0].exit
    for place, seam in enumerate(seams[1:], 1):
        if seam.entry != above:
            wrong[place] = above
        # If a piece has left the quotes as it found them, it would probably leave the right ones too.
        is_passed_on = seam.entry != above and seam.entry and seam.entry.quotes == seam.exit.quotes
        above = seam.exit._replace(quotes=above.quotes) if is_passed_on else seam.exit
    return wrong


def are_judged_alike(seams: Sequence[Seam]) -> bool:
    """Whether pieces that meet have given their rows the meaning that one reader would. In doubt, they have not."""
    allowance = ALLOWANCE
    for seam in seams:
        if seam.guessed_totals or allowance < seam.needed:
            return False
        allowance += seam.gained
    keeps_missing = seams[0].missing.holds_for([seam.seen for seam in seams])
    return keeps_missing and seams[0].backslashes.hold_for([seam.drift for seam in seams])
