"""The topics' shares over time."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.model.hierarchy import Hierarchy

MOST_PERIODS = 60
_LEAST_DOCUMENTS = 30  # in the mean period, unless that would leave only a few periods
_FEW_PERIODS = 12
_MONDAY = 4  # The first one of 1970, in days.
_UNITS = {  # A NumPy unit, how many of them make a period, and where one such period starts.
    "day": ("D", 1, 0), "week": ("D", 7, _MONDAY), "month": ("M", 1, 0), "quarter": ("M", 3, 0), "year": ("Y", 1, 0),
    **{f"{years} years": ("Y", years, -1970) for years in (2, 5, 10, 25, 50, 100, 500)},
}  # fmt: skip


@dataclass(frozen=True)
class Timeline:
    unit: str
    starts: list[str]  # of the periods that have documents
    documents: list[int]
    shares: dict[str, np.ndarray]  # by topic id: the mean p(t|d) of each period's documents


def timeline(model: Hierarchy, table: DocumentTable) -> Timeline | None:
    """None unless the documents have at least two dates."""
    days = table.ask(_Days(), ["status", "date"]) if "date" in table.columns else None
    if not days or len(days) < 2:
        return None
    dates, counts = np.array(list(days), "datetime64[D]"), np.array(list(days.values()))
    unit, axis = _choose_unit(dates, counts.sum()), TopicAxis.of(model)
    starts, period = np.unique(_floor(dates, unit), return_inverse=True)
    documents, sums = np.bincount(period, counts), table.ask(_Sums(axis, starts), ["status", "date", "topics"])
    assert sums is not None
    shares = dict(zip(axis.ids, sums / documents, strict=True))
    return Timeline(unit, starts.astype(str).tolist(), documents.astype(int).tolist(), shares)


def _choose_unit(dates: np.ndarray, documents: int) -> str:
    most = np.clip(documents // _LEAST_DOCUMENTS, _FEW_PERIODS, MOST_PERIODS)
    # Dates that are all a first of January are years, not days.
    finest = next((unit for unit in ("year", "month") if (_floor(dates, unit) == dates).all()), "day")
    units = list(_UNITS)[list(_UNITS).index(finest) :]
    return next((unit for unit in units if len(np.unique(_floor(dates, unit))) <= most), units[-1])


def _floor(dates: np.ndarray, unit: str) -> np.ndarray:
    code, size, origin = _UNITS[unit]
    numbers = dates.astype(f"datetime64[{code}]").astype(np.int64)
    return (numbers - (numbers - origin) % size).astype(f"datetime64[{code}]").astype("datetime64[D]")


def _dated(rows: pa.Table) -> tuple[pa.Table, np.ndarray]:
    rows = rows.filter((pc.field("status") == "ok") & pc.field("date").is_valid())
    return rows, rows["date"].cast(pa.int32()).to_numpy()


class _Days:
    def part(self, rows: pa.Table) -> Counter[int]:
        return Counter(_dated(rows)[1].tolist())

    def merge(self, one: Counter[int], other: Counter[int]) -> Counter[int]:
        one.update(other)
        return one


@dataclass(frozen=True)
class _Sums:
    """Topics x periods."""

    axis: TopicAxis
    starts: np.ndarray

    def part(self, rows: pa.Table) -> np.ndarray:
        rows, days = _dated(rows)
        period = np.searchsorted(self.starts.astype(np.int64), days, "right") - 1
        member = sp.csr_array((np.ones(len(rows)), period, np.arange(len(rows) + 1)), (len(rows), len(self.starts)))
        return (self.axis.mixtures(rows).T @ member).toarray()

    def merge(self, one: np.ndarray, other: np.ndarray) -> np.ndarray:
        return one + other
