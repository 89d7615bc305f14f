"""Put documents into cells, which are summed, and cells into the groups that are shown.

A value of a field is both a cell and a group. A period is a group, and each of its dates is a cell.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.analysis.comparison import periods
from hartm_spark.analysis.comparison.columns import DATE, Column, are_numbers, as_number
from hartm_spark.analysis.comparison.controls import Categories

_MOST_SUMS = 2_000_000  # cells x topics. Past that, neighbouring dates share a cell.


@dataclass(frozen=True)
class ByValue(Categories):
    ordered: bool

    @classmethod
    def of(cls, column: Column, counts: Counter, most: int) -> Self:
        """The commonest values come first, unless they are numbers."""
        names = sorted(counts, key=lambda value: (-counts[value], value))[:most]
        if ordered := are_numbers(counts):
            names = [names[at] for at in np.argsort([as_number(name) for name in names], kind="stable")]
        return cls(column, names, ordered)

    def cells(self, rows: pa.Table) -> sp.csr_array:
        """Rows x cells, of zeros and ones."""
        return self.terms(rows)

    @property
    def groups(self) -> sp.csr_array:
        """Groups x cells, of zeros and ones."""
        return one_hot(np.arange(len(self.names)), len(self.names))


@dataclass(frozen=True)
class ByPeriod:
    unit: str
    starts: np.ndarray  # (groups,) of datetime64[D]: each period's first day
    firsts: np.ndarray  # (cells,): the first date in each cell
    lasts: np.ndarray

    @classmethod
    def of(cls, counts: Counter, unit: str | None, topics: int) -> Self:
        days = sorted(counts)
        dates = np.array(days, "datetime64[D]")
        documents = np.array([counts[day] for day in days])
        unit = unit or periods.choose_unit(dates, documents)
        starts = periods.period_starts(dates, documents, unit)
        opens_cell = np.diff(np.searchsorted(starts, dates, "right"), prepend=0) > 0
        opens_cell[:: -(-len(dates) * topics // _MOST_SUMS)] = True
        return cls(unit, starts, dates[opens_cell], dates[np.roll(opens_cell, -1)])

    @property
    def names(self) -> list[str]:
        return self.starts.astype(str).tolist()

    def cells(self, rows: pa.Table) -> sp.csr_array:
        days = rows[DATE].cast(pa.int32()).to_numpy()
        return one_hot(np.searchsorted(self.firsts.astype(np.int64), days, "right") - 1, len(self.firsts))

    @property
    def groups(self) -> sp.csr_array:
        return one_hot(np.searchsorted(self.starts, self.firsts, "right") - 1, len(self.starts)).T.tocsr()


Grouping = ByValue | ByPeriod


def one_hot(places: np.ndarray, width: int) -> sp.csr_array:
    return sp.csr_array((np.ones(len(places)), places, np.arange(len(places) + 1)), (len(places), width))
