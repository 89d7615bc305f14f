"""Cut a span of dates into days, weeks, months, quarters or years."""

from typing import NamedTuple

import numpy as np

from hartm_spark.errors import InputError, listing

THIN = 20  # A period of fewer documents is off a chart's line, and does not set its scale.
_STRAYS = 0.025  # the share of the documents, at each end, that has no say in the period's length
_MOST_MAIN = 60  # periods between those
_FEWEST_MAIN = 3
_MOST_FILLED = 200  # periods with documents, the strays' included
_AS_BROKEN = 0.05  # Charts whose shares of thin periods differ by less are equally good.
_LEAST_GAP = 0.1  # of the periods. A chart shades so long a hole.
_MOST_GAPS = 2
_MOST_PERIODS = 2000  # with the empty ones


class _Unit(NamedTuple):
    code: str  # of a NumPy datetime64 type
    size: int  # how many of those make a period
    origin: int  # where one period starts, counted from the start of 1970


UNITS = {
    "day": _Unit("D", 1, 0),
    "week": _Unit("D", 7, 4),  # Weeks start on Monday.
    "month": _Unit("M", 1, 0),
    "quarter": _Unit("M", 3, 0),
    "year": _Unit("Y", 1, 0),
    **{f"{years} years": _Unit("Y", years, -1970) for years in (2, 5, 10, 25, 50, 100, 500)},
}


def choose_unit(dates: np.ndarray, documents: np.ndarray) -> str:
    """The shortest period that gives an unbroken line where most documents lie, or else the least broken one.

    `dates` are the distinct ones in order, as datetime64[D], and `documents` their counts.
    """
    main = _main_dates(dates, documents)
    # Dates that are all a first of January were given as years, not days.
    shortest = next((unit for unit in ("year", "month") if (_start_of(main, unit) == main).all()), "day")
    units = [
        unit
        for unit in list(UNITS)[list(UNITS).index(shortest) :]
        if len(_span(main, unit)) <= _MOST_MAIN and len(np.unique(_start_of(dates, unit))) <= _MOST_FILLED
    ]
    broken = {}
    for unit in units:
        starts = _span(main, unit)
        if len(starts) >= _FEWEST_MAIN:
            inner = starts[1:-1]  # The first and the last may have only begun, and break no line.
            begun = _start_of(dates, unit)
            so_far = np.concatenate([[0], np.cumsum(documents)])
            sizes = so_far[np.searchsorted(begun, inner, "right")] - so_far[np.searchsorted(begun, inner)]
            sizes = _without_gaps(sizes)
            broken[unit] = np.mean(sizes < THIN) + np.mean(sizes == 0)
    if not broken:
        return units[0] if units else list(UNITS)[-1]
    least = min(broken.values())
    return next(unit for unit, share in broken.items() if share <= (least and least + _AS_BROKEN))


def period_starts(dates: np.ndarray, documents: np.ndarray, unit: str) -> np.ndarray:
    """The first day of every period from the earliest date to the latest.

    Empty periods are among them, unless stray dates would make them too many.
    """
    if unit not in UNITS:
        raise InputError(f"no period {unit!r}; there are {listing(UNITS)}")
    starts = _span(dates, unit)
    if len(starts) > _MOST_PERIODS:
        starts = np.union1d(_span(_main_dates(dates, documents), unit), _start_of(dates, unit))
    if len(starts) > _MOST_PERIODS:
        raise InputError(
            f"{dates.min()} to {dates.max()} makes {len(starts):,} periods of a {unit}, "
            f"and the limit is {_MOST_PERIODS:,}",
            cure="choose a longer period",
        )
    return starts


def last_days(starts: np.ndarray, unit: str) -> np.ndarray:
    code, size, _ = UNITS[unit]
    following = (starts.astype(f"datetime64[{code}]") + size).astype("datetime64[D]")
    return np.minimum(following - 1, np.datetime64("9999-12-31"))


def _without_gaps(sizes: np.ndarray) -> np.ndarray:
    """The periods' numbers of documents, less a long hole or two. A longer period would only hide those."""
    edges = np.flatnonzero(np.diff(sizes == 0, prepend=False, append=False)).reshape(-1, 2)
    gaps = [range(start, stop) for start, stop in edges if stop - start >= max(_LEAST_GAP * len(sizes), 2)]
    rest = np.delete(sizes, [at for gap in gaps for at in gap])
    return rest if len(gaps) <= _MOST_GAPS and len(rest) >= len(sizes) / 2 else sizes


def _main_dates(dates: np.ndarray, documents: np.ndarray) -> np.ndarray:
    """Without the strays. A burst counts as a busy day, or all other dates could pass for strays."""
    weights = np.minimum(documents, np.quantile(documents, 0.95, method="nearest"))
    first, last = np.searchsorted(np.cumsum(weights) / weights.sum(), [_STRAYS, 1 - _STRAYS])
    return dates[first : last + 1]


def _span(dates: np.ndarray, unit: str) -> np.ndarray:
    code, size, _ = UNITS[unit]
    first, last = _start_of(np.array([dates.min(), dates.max()]), unit).astype(f"datetime64[{code}]")
    return np.arange(first, last + 1, size).astype("datetime64[D]")


def _start_of(dates: np.ndarray, unit: str) -> np.ndarray:
    code, size, origin = UNITS[unit]
    numbers = dates.astype(f"datetime64[{code}]").astype(np.int64)
    return (numbers - (numbers - origin) % size).astype(f"datetime64[{code}]").astype("datetime64[D]")
