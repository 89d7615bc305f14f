"""Whether 03/04/2024 is in March or in April. Any row of its table may settle that, so it waits until all are read.

Until then such a date is held day first.
"""

import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, Self

import pyarrow as pa

from hartm_spark.errors import InputError, Message, Option

Column = tuple[str, str]  # the table, and the mark between the numbers of its dates


class Doubt(NamedTuple):
    """A date that could be read both ways. They sort in the order of the input."""

    file: str
    number: int
    place: str
    text: str


@dataclass
class DateOrders:
    """What the dates of some rows show."""

    day_first: set[Column] = field(default_factory=set)
    month_first: set[Column] = field(default_factory=set)
    doubts: dict[Column, Doubt] = field(default_factory=dict)  # the first of each column

    def merge(self, other: Self) -> None:
        self.day_first |= other.day_first
        self.month_first |= other.month_first
        for column, doubt in other.doubts.items():
            self.doubts[column] = min(doubt, self.doubts.get(column, doubt))

    def to_swap(self) -> set[Column]:
        """The columns whose doubtful dates are month first. Refuses one that shows neither order, or both."""
        for column, doubt in sorted(self.doubts.items()):
            shown = (column in self.day_first) + (column in self.month_first)
            if shown == 2 or (shown == 0 and column[1] != "."):  # With dots the day comes first, unless a row says no.
                raise ambiguous_order(doubt.text, column[1]).at(doubt.place)
        return self.doubts.keys() & self.month_first


def ambiguous_order(text: str, mark: str = "/") -> InputError:
    return ambiguous(text, f"%d{mark}%m{mark}%Y", f"%m{mark}%d{mark}%Y")


def ambiguous(text: str, pattern: str, *others: str) -> InputError:
    cure = Message("say which with ", Option("date_format", pattern), *(f" or {other}" for other in others))
    return InputError(f"the date {text!r} is ambiguous", cure=cure)


@lru_cache(maxsize=64)
def table_of(path: str, format: str) -> str:
    """The parts that a job wrote are one table. Any other file may come from another country than its neighbour."""
    folder, name = posixpath.split(path)
    is_part = format in ("parquet", "arrow") or name.startswith("part-")
    return re.sub(r"(/[^/=]*=[^/]*)+$", "", folder) if is_part else path


def swapped(columns: pa.Table, rows: list[int]) -> pa.Table:
    """With the day and the month changed over in some rows."""
    dates = columns["date"].to_pylist()
    for row in rows:
        dates[row] = dates[row].replace(month=dates[row].day, day=dates[row].month)
    return columns.set_column(columns.column_names.index("date"), "date", pa.array(dates, pa.date32()))
