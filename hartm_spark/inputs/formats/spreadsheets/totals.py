"""Tell a row of totals from a document that merely says "Total"."""

import math
import re
from contextlib import suppress

from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.formats.spreadsheets.headers import Header
from hartm_spark.settings import Settings

_LABEL = re.compile(
    r"\W*(?:(?:grand |sub-? ?)?tota(?:l|ls|le|al)|total g[eé]n[eé]ral|sum|(?:gesamt|zwischen)?summe|gesamt(?:ergebnis)?"
    r"|(?:общий )?итог[ои]?|всего|合計|合计|总计|総計)\W*\d*\W*",
    re.IGNORECASE,
)
_GROUP_LABEL = re.compile(r".+ Total")  # as Excel names a subtotal
_LONGEST_LABEL = 60  # characters; a longer cell is a document's text
_AMOUNT = re.compile(r"\W{0,4}(\d[\d.,'\s]*+)\W{0,3}")
_SUMMED_ROWS = 1000  # Only so many are kept. Below them, a total need only reach their sum.


class Totals:
    """Is shown each row of one table, in order."""

    def __init__(self, header: Header, settings: Settings) -> None:
        texts = (find_column(name, header.names) for name in (*settings.text_column, *settings.other_texts))
        self._texts = [header.names.index(name) for name in texts if name is not None]
        self._id = header.id_place
        self._above: list[dict[int, float | None]] = []  # the first rows' numbers
        self.has_summed = False  # whether the rows above have decided about any row

    @property
    def is_full(self) -> bool:
        """Whether no further row can change a verdict."""
        return len(self._above) == _SUMMED_ROWS

    def is_row(self, cells: list[str]) -> bool:
        """Whether the row is a label, then only numbers, and something shows that it is no document."""
        first = next((place for place, cell in enumerate(cells) if cell), None)
        if first is None:
            return False
        if self._is_label(cells[first], first) and self._is_no_document(cells, first):
            return True
        if not self.is_full:
            self._above.append({place: _number(cell) for place, cell in enumerate(cells) if _AMOUNT.fullmatch(cell)})
        return False

    def _is_label(self, cell: str, place: int) -> bool:
        if len(cell) > _LONGEST_LABEL:
            return False
        return bool(_LABEL.fullmatch(cell) or (place not in self._texts and _GROUP_LABEL.fullmatch(cell)))

    def _is_no_document(self, cells: list[str], label: int) -> bool:
        others = {place: cell for place, cell in enumerate(cells) if place != label and cell.strip(" -")}
        if not all(map(_AMOUNT.fullmatch, others.values())):
            return False
        if label in self._texts:
            lacks_id = self._id not in (None, label, *others) and bool(others)
        elif self._id is None:
            lacks_id = not others.keys() & self._texts
        else:
            lacks_id = self._id not in others
        return lacks_id or any(self._is_sum(place, _number(cell)) for place, cell in others.items())

    def _is_sum(self, place: int, number: float | None) -> bool:
        self.has_summed = True
        parts = [part for row in self._above if (part := row.get(place))]
        if number is None or len(parts) < 2:
            return False
        if self.is_full:
            return number >= sum(parts)
        return math.isclose(number, sum(parts), abs_tol=0.01)


def _number(cell: str) -> float | None:
    """A mark before three digits is taken to part thousands, and any other for a decimal point."""
    digits = re.sub(r"[^\d.,-]|[.,](?=\d{3}(?!\d))", "", cell)
    with suppress(ValueError):
        return float(digits.replace(",", "."))
    return None
