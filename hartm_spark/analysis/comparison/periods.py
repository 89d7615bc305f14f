"""Cut a span of dates into days, weeks, months, quarters or years."""

from typing import NamedTuple

import numpy as np

from hartm_spark.errors import InputError, listing

_MOST_FILLED = 60  # periods with documents
_FEWEST_FILLED = 12
_DOCUMENTS_PER_PERIOD = 30  # on average, unless that would leave fewer than _FEWEST_FILLED periods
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


def choose_unit(dates: np.ndarray, documents: int) -> str:
    """The shortest period that holds enough documents to read. `dates` are the distinct ones, as datetime64[D]."""
    most = np.clip(documents // _DOCUMENTS_PER_PERIOD, _FEWEST_FILLED, _MOST_FILLED)
    # Dates that are all a first of January were given as years, not days.
    shortest = next((unit for unit in ("year", "month") if (_start_of(dates, unit) == dates).all()), "day")
    units = list(UNITS)[list(UNITS).index(shortest) :]
    for unit in units:
        if len(np.unique(_start_of(dates, unit))) <= most and len(_span(dates, unit)) <= _MOST_PERIODS:
            return unit
    return units[-1]


def period_starts(dates: np.ndarray, unit: str) -> np.ndarray:
    """The first day of every period from the earliest date to the latest, empty periods included."""
    if unit not in UNITS:
        raise InputError(f"no period {unit!r}; there are {listing(UNITS)}")
    starts = _span(dates, unit)
    if len(starts) > _MOST_PERIODS:
        raise InputError(
            f"{dates.min()} to {dates.max()} makes {len(starts):,} periods of a {unit}, "
            f"and the limit is {_MOST_PERIODS:,}",
            cure="choose a longer period",
        )
    return starts


def _span(dates: np.ndarray, unit: str) -> np.ndarray:
    code, size, _ = UNITS[unit]
    first, last = _start_of(np.array([dates.min(), dates.max()]), unit).astype(f"datetime64[{code}]")
    return np.arange(first, last + 1, size).astype("datetime64[D]")


def _start_of(dates: np.ndarray, unit: str) -> np.ndarray:
    code, size, origin = UNITS[unit]
    numbers = dates.astype(f"datetime64[{code}]").astype(np.int64)
    return (numbers - (numbers - origin) % size).astype(f"datetime64[{code}]").astype("datetime64[D]")
