"""Whether 03/04/2024 is in March or in April. Any row of its table may settle that, so it waits until all are read.

Until then such a date is held day first.
"""

import posixpath
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

import pyarrow as pa

from hartm_spark.errors import InputError

Column = tuple[str, str]  # the table, and the mark between the numbers of its dates


@dataclass
class DateOrders:
    """What the dates of some rows show."""

    day_first: set[Column] = field(default_factory=set)
    month_first: set[Column] = field(default_factory=set)
    doubts: dict[Column, tuple[str, int, str]] = field(default_factory=dict)  # the first: file, number and message

    def merge(self, other: Self) -> None:
        self.day_first |= other.day_first
        self.month_first |= other.month_first
        for column, doubt in other.doubts.items():
            self.doubts[column] = min(doubt, self.doubts.get(column, doubt))

    def to_swap(self) -> set[Column]:
        """The columns whose doubtful dates are month first. Refuses one that shows neither order, or both."""
        for column, (_, _, message) in sorted(self.doubts.items()):
            shown = (column in self.day_first) + (column in self.month_first)
            if shown == 2 or (shown == 0 and column[1] != "."):  # With dots the day comes first, unless a row says no.
                raise InputError(message)
        return self.doubts.keys() & self.month_first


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
