"""The cells of a CSV file that mean no value: a database's NULL, and R's NA, which is also a region and a country."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.formats.spreadsheets.headers import Header
from hartm_spark.settings import Settings

_NULLS = ("NULL", "\\N")
_NUMBER = re.compile(r"[-+]?\d[-+\d.,:/ TZe]*|TRUE|FALSE|-?Inf|NaN")  # or a date: all that R leaves unquoted
_CODE = re.compile(r"[A-Z][A-Z\d&/;|, -]*")
_QUOTED_ROWS = 20  # that show how a file quotes

Row = tuple[str, list[str]]  # as in the file, and its cells


@dataclass
class Seen:
    """What some rows hold that could change the meaning of NA. The sets are of columns."""

    bare: set[int] = field(default_factory=set)  # with NA that has no quotes
    numbers: set[int] = field(default_factory=set)
    words: set[int] = field(default_factory=set)  # with anything but numbers
    codes: set[int] = field(default_factory=set)
    unquoted_text: bool = False


class Missing:
    """Is shown the rows of one file, a block at a time. An id stays as it was typed."""

    def __init__(self, first_line: str, header: Header, delimiter: str, settings: Settings) -> None:
        mark = re.escape(delimiter)
        self._field = re.compile(rf'(?:^|{mark}) *+("(?:[^"\\]|\\.|"")*+"|[^{mark}]*+)', re.DOTALL)
        names = header.names
        self._width = header.width
        self._id = header.id_place
        self._texts = {names.index(column) for name in settings.text_column if (column := find_column(name, names))}
        self._quotes_text = all(field.startswith('"') for field in self._field.findall(first_line))
        self._has_gaps = False  # whether NA has stood where it can be nothing else
        self._codes: set[int] = set()  # the columns of values such as EU and APAC

    def judge(self, rows: Sequence[Row]) -> None:
        if places := {place for _, place in self._bare_cells(rows)}:
            self._look(rows, places)

    def empty(self, rows: Sequence[Row]) -> None:
        """Empty such cells, in place."""
        for _, cells in rows:
            if "NULL" in cells or "\\N" in cells:
                cells[:] = ["" if cell in _NULLS and place != self._id else cell for place, cell in enumerate(cells)]
        for cells, place in self._bare_cells(rows):
            if self._quotes_text or (self._has_gaps and place not in self._codes):
                cells[place] = ""

    def note(self, rows: Sequence[Row], seen: Seen) -> None:
        """Add to `seen`, in place, and judge nothing."""
        seen.bare.update(place for _, place in self._bare_cells(rows))
        if self._quotes_text:
            seen.unquoted_text = seen.unquoted_text or not self._quote_text(rows)
            return
        for place in set(range(self._width)) - self._texts - {self._id}:
            others = self._others(rows, place)
            if place not in seen.numbers and any(map(_NUMBER.fullmatch, others)):
                seen.numbers.add(place)
            if place not in seen.words and not all(map(_NUMBER.fullmatch, others)):
                seen.words.add(place)
            if place not in seen.codes and any(map(_CODE.fullmatch, others)):
                seen.codes.add(place)

    def holds_for(self, below: Sequence[Seen]) -> bool:
        """Whether judging the rows below, in any blocks, would leave each of their NAs meaning what it does now."""
        bare = _union(seen.bare for seen in below)
        if self._quotes_text:
            return not (bare and any(seen.unquoted_text for seen in below))
        if self._has_gaps:
            may_be_codes = _union(seen.codes for seen in below) & _union(seen.words for seen in below)
            return bare & may_be_codes <= self._codes
        return bare <= self._codes or not bare & (self._texts | _union(seen.numbers for seen in below))

    def _bare_cells(self, rows: Sequence[Row]) -> list[tuple[list[str], int]]:
        return [(cells, place) for text, cells in rows if "NA" in cells for place in self._bare(text, cells)]

    def _bare(self, text: str, cells: list[str]) -> list[int]:
        """Where a row has NA without quotes. R quotes the text "NA"."""
        fields = self._field.findall(text) if '"NA"' in text else cells
        places = range(min(len(fields), len(cells), self._width))
        return [place for place in places if fields[place] == cells[place] == "NA" and place != self._id]

    def _look(self, rows: Sequence[Row], places: set[int]) -> None:
        """R's write.csv quotes all text. Other writers are known by NA among numbers or among sentences."""
        self._quotes_text &= self._quote_text(rows[:_QUOTED_ROWS])
        for place in () if self._quotes_text else places:
            others = self._others(rows, place)
            if others and all(map(_NUMBER.fullmatch, others)):
                self._has_gaps = True
            elif place in self._texts:
                self._has_gaps |= any(" " in cell for cell in others)
            elif 2 * sum(bool(_CODE.fullmatch(cell)) for cell in others) >= len(others) > 0:
                self._codes.add(place)

    def _quote_text(self, rows: Sequence[Row]) -> bool:
        cells = (cell for text, _ in rows for cell in self._field.findall(text))
        return all(cell in ("", "NA") or cell[0] == '"' or _NUMBER.fullmatch(cell) for cell in cells)

    def _others(self, rows: Sequence[Row], place: int) -> set[str]:
        """The values of a column other than the id."""
        return {cells[place] for _, cells in rows if place < len(cells)} - {"", "NA", *_NULLS}


def _union(sets: Iterable[set[int]]) -> set[int]:
    return set().union(*sets)
