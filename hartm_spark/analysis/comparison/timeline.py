"""One topic's sums by date, and how long a stretch of dates must be to count as lasting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hartm_spark.analysis.comparison.statistics import shuffle_test

_BRIEF_PART = 0.05  # of the dates that have documents
_BRIEF_DAYS = 90
_MANY_DATES = 10  # Among so many, one date is brief even if it stands for a year.
_FEW_DAYS = 4  # Among so many, one day is.


@dataclass(frozen=True)
class Calendar:
    """The cells that have documents, in order. A stretch is the cells from `start` up to, but without, `stop`."""

    firsts: np.ndarray  # (cells,) of datetime64[D]
    lasts: np.ndarray

    def __len__(self) -> int:
        return len(self.firsts)

    @cached_property
    def most_brief(self) -> int:
        """How many cells a brief stretch may have. With only a few dates, such as years, each one lasts."""
        is_daily = len(self) >= _FEW_DAYS and np.median(np.diff(self.firsts).astype(int)) == 1
        return max(int(_BRIEF_PART * len(self)), int(is_daily or len(self) >= _MANY_DATES))

    def is_brief(self, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
        days = (self.lasts[stop - 1] - self.firsts[start]).astype(int) + 1
        return (stop - start <= self.most_brief) & ((days <= _BRIEF_DAYS) | (stop - start == 1))

    def days(self, start: int, stop: int) -> tuple[str, str]:
        return str(self.firsts[start]), str(self.lasts[stop - 1])


@dataclass(frozen=True)
class Series:
    """Each is (cells,)."""

    documents: np.ndarray
    sums: np.ndarray  # Σ_d θ_td
    squares: np.ndarray  # Σ_d θ_td²

    def only(self, kept: np.ndarray) -> Self:
        return type(self)(self.documents * kept, self.sums * kept, self.squares * kept)

    def others(self) -> Self:
        """That of 1 - θ_td, whose peaks are the topic's dips."""
        return type(self)(self.documents, self.documents - self.sums, self.documents - 2 * self.sums + self.squares)

    def mean(self, kept: np.ndarray) -> float:
        return float(np.clip(kept @ self.sums / (kept @ self.documents), 0, 1))

    def standard_error(self, kept: np.ndarray) -> float:
        documents = kept @ self.documents
        return float(np.sqrt(max(kept @ self.squares / documents - self.mean(kept) ** 2, 0) / documents))

    @cached_property
    def running(self) -> np.ndarray:
        """3 x (cells + 1): the documents, sums and squares before each cell."""
        return np.pad(np.cumsum([self.documents, self.sums, self.squares], 1), [(0, 0), (1, 0)])


def stretch_test(totals: np.ndarray, statistic: np.ndarray, scatter: np.ndarray, largest: np.ndarray) -> np.ndarray:
    """The p-value of Σ_d a_d θ_td, against shuffling the documents of a stretch.

    Args:
        totals: (3, ...), the stretch's documents, sums and squares.
        statistic: that sum. The weights a_d sum to 0.
        scatter: Σ_d a_d².
        largest: max |a_d|.
    """
    documents, sums, squares = totals
    mean = sums / documents
    variance = np.maximum(squares - sums * mean, 1e-9 * documents) / np.maximum(documents - 1, 1)
    return shuffle_test(statistic, scatter * variance, largest * np.maximum(mean, 1 - mean))
