"""Whether a topic rose or fell for good."""

from dataclasses import dataclass

import numpy as np

from hartm_spark.analysis.comparison.timeline import Calendar, Series, stretch_test

_END_PART = 0.1  # of the documents. The first and the last such part
_LEAST_KEPT = 0.5  # must each show so much of the change.
_STILL_SURE = 0.05  # the p-value with a doubted stretch left out


@dataclass(frozen=True)
class Change:
    start: float  # the mean share in the earlier half of the documents
    end: float
    middle: int  # the first cell of the later half
    weights: np.ndarray  # (cells,): those of the test
    p_value: float


def lasting_change(series: Series, calendar: Calendar, limit: float, doubted: list[slice]) -> Change | None:
    """The change, if its p-value is under the limit and it lasts. The series is without its peaks and dips.

    It must still show when any one of the `doubted` stretches is left out.
    """
    if np.count_nonzero(series.documents) < 2:
        return None
    ranks, direction, p_value = _trend_test(series)
    if p_value >= limit:
        return None
    # The halves meet at the end of whichever date is nearest to the middle document.
    so_far = np.cumsum(series.documents) / series.documents.sum()
    middle = int(np.abs(so_far - 0.5).argmin()) + 1
    is_late = np.arange(len(so_far)) >= middle
    start, end = series.mean(~is_late), series.mean(is_late)
    # What is left of a peak, on its two sides, may still go with the dates. But it is gone at both ends.
    is_head, is_tail = so_far - series.documents / series.documents.sum() < _END_PART, so_far > 1 - _END_PART
    head, tail = series.mean(is_head), series.mean(is_tail)
    change = direction * (end - start)
    if change <= 0 or min(direction * (tail - start), direction * (end - head)) < _LEAST_KEPT * change:
        return None
    if direction * (tail - head) < np.hypot(series.standard_error(is_head), series.standard_error(is_tail)):
        return None
    doubted = [_best_dates(series, calendar, direction * ranks), *doubted]
    if not all(_holds_without(series, cells, direction) for cells in doubted):
        return None
    return Change(start, end, middle, ranks, p_value)


def _trend_test(series: Series) -> tuple[np.ndarray, float, float]:
    """The rank of each cell's documents, the sign of its covariance with θ_td, and the p-value of that."""
    documents = series.documents
    ranks = ((np.cumsum(documents) - documents / 2) / documents.sum() - 0.5) * (documents > 0)  # Their mean is 0.
    statistic = ranks @ series.sums
    totals = np.array([documents.sum(), series.sums.sum(), series.squares.sum()])
    return ranks, np.sign(statistic), float(stretch_test(totals, statistic, documents @ ranks**2, np.abs(ranks).max()))


def _best_dates(series: Series, calendar: Calendar, ranks: np.ndarray) -> slice:
    """The few that speak most for the change. A day of many documents may be too low for a peak, yet make a trend."""
    width = max(calendar.most_brief // 3, min(calendar.most_brief, 1))
    if not width:
        return slice(0)
    support = ranks * (series.sums - series.documents * series.sums.sum() / series.documents.sum())
    best = np.convolve(support, np.ones(width), "valid").argmax()
    return slice(best, best + width)


def _holds_without(series: Series, cells: slice, direction: float) -> bool:
    kept = np.ones(len(series.documents), bool)
    kept[cells] = False
    rest = series.only(kept)
    if np.count_nonzero(rest.documents) < 2:
        return False
    _, still, p_value = _trend_test(rest)
    return p_value < _STILL_SURE and still == direction
