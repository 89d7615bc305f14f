"""The cells of a CSV file that mean no value: a database's NULL, and R's NA, which is also a region and a country."""

import re
from collections.abc import Sequence

from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.formats.spreadsheets.headers import Header
from hartm_spark.settings import Settings

_NULLS = ("NULL", "\\N")
_NUMBER = re.compile(r"[-+]?\d[-+\d.,:/ TZe]*|TRUE|FALSE|-?Inf|NaN")  # or a date: all that R leaves unquoted
_CODE = re.compile(r"[A-Z][A-Z\d&/;|, -]*")
_QUOTED_ROWS = 20  # that show how a file quotes

Row = tuple[str, list[str]]  # as in the file, and its cells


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

    def empty(self, rows: Sequence[Row]) -> None:
        """Empty such cells, in place."""
        for _, cells in rows:
            if "NULL" in cells or "\\N" in cells:
                cells[:] = ["" if cell in _NULLS and place != self._id else cell for place, cell in enumerate(cells)]
        bare = [(cells, place) for text, cells in rows if "NA" in cells for place in self._bare(text, cells)]
        if not bare:
            return
        self._look(rows, {place for _, place in bare})
        for cells, place in bare:
            if self._quotes_text or (self._has_gaps and place not in self._codes):
                cells[place] = ""

    def _bare(self, text: str, cells: list[str]) -> list[int]:
        """Where a row has NA without quotes. R quotes the text "NA"."""
        fields = self._field.findall(text) if '"NA"' in text else cells
        places = range(min(len(fields), len(cells), self._width))
        return [place for place in places if fields[place] == cells[place] == "NA" and place != self._id]

    def _look(self, rows: Sequence[Row], places: set[int]) -> None:
        """R's write.csv quotes all text. Other writers are known by NA among numbers or among sentences."""
        fields = (field for text, _ in rows[:_QUOTED_ROWS] for field in self._field.findall(text))
        self._quotes_text &= all(field in ("", "NA") or field[0] == '"' or _NUMBER.fullmatch(field) for field in fields)
        for place in () if self._quotes_text else places:
            others = {cells[place] for _, cells in rows if place < len(cells)} - {"", "NA"}
            if others and all(map(_NUMBER.fullmatch, others)):
                self._has_gaps = True
            elif place in self._texts:
                self._has_gaps |= any(" " in cell for cell in others)
            elif 2 * sum(bool(_CODE.fullmatch(cell)) for cell in others) >= len(others) > 0:
                self._codes.add(place)
