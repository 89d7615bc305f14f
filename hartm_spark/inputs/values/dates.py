"""Read a date where its spelling leaves no doubt, and ask for `date_format` where it does."""

import datetime
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any, NamedTuple

from dateutil import parser

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.cells import MISSING, as_string
from hartm_spark.inputs.values.date_order import ambiguous, ambiguous_order

_UNIX_TIME = "%s"  # the date_format for it; strptime has none
_LONGEST = 100  # characters; no date is longer, and the cache keeps what it is given
_LAST_LIKELY_YEAR = 2037  # A Unix time after it is more probably some other number.
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_NUMBER = re.compile(r"(-?\d+)(?:\.0*)?|(\d{9,10})\.\d+")  # pandas saves a column with gaps as floats
# A weekday or a time of day may stand before it.
_DAY_AND_MONTH = re.compile(r"\s*+(?:[A-Za-z]{3,9},? |\d\d?:[\d:]{2,5},? )?(\d\d?)([-/. ]) ?(\d\d?)\2 ?\d{4}(?!\d)")
_ZERO_DATE = "0000-00-00"  # MySQL's missing date
_TIME_OF_DAY = re.compile(r"(?:,?\s+|T)\d\d?:\d\d.*")
_ZONE_NAME = re.compile(r"(?<=\d{4}) \([^()]*\)$")  # JavaScript ends a date with GMT+0100 (Central European Time)
_SPREADSHEET_DAYS = re.compile(r"[2-5]\d{4}(\.\d+)?")  # counted from 1900
# Unix time comes in seconds, or in milli-, micro- or nanoseconds. The number of digits tells which.
_TICKS_PER_SECOND = {9: 1, 10: 1, 12: 10**3, 13: 10**3, 15: 10**6, 16: 10**6, 17: 10**9, 18: 10**9, 19: 10**9}


class Numbers(NamedTuple):
    """A date that is spelled with its day and month as numbers, in either order, before its year."""

    mark: str
    first: int
    second: int


def numbers_of(value: Any) -> Numbers | None:
    text = as_string(value) if isinstance(value, str | bytes) else None
    found = _DAY_AND_MONTH.match(text) if text else None
    return Numbers(found[2], int(found[1]), int(found[3])) if found else None


def as_date(value: Any, spelling: str | None, day_first: bool = False) -> datetime.date | None:
    """A cell's date, or None for an empty cell. `spelling` is the `date_format` setting.

    With `day_first`, a date that could be read both ways is read so. Otherwise it is refused.
    """
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day) if value == value else None  # NaT equals nothing.
    if isinstance(value, dict) and "$date" in value:  # MongoDB's export: text, or milliseconds
        value = value["$date"]
        if re.fullmatch(r"-?[0-9]{1,14}", milliseconds := as_string(value) or ""):
            with suppress(OverflowError):
                return datetime.date(1970, 1, 1) + datetime.timedelta(milliseconds=int(milliseconds))
    text = (as_string(value) or "").strip()
    if len(text) > _LONGEST:
        raise BadRecord(f"{text[:_LONGEST]!r}... is not a date")
    return _parse(text, spelling, day_first)


@lru_cache(maxsize=100_000)
def _parse(text: str, spelling: str | None, day_first: bool) -> datetime.date | None:
    if text.lower() in MISSING or text.startswith(_ZERO_DATE):
        return None
    number = _NUMBER.fullmatch(text)
    digits = number and (number[1] or number[2])
    try:
        if spelling == _UNIX_TIME:
            return _from_unix_time(digits or "")
        if spelling:
            return _as_spelled(digits if digits and "." not in spelling else text, spelling)
        return _from_digits(digits) if digits else _from_words(_ZONE_NAME.sub("", text), day_first)
    except InputError:
        raise
    except (ValueError, ArithmeticError):
        advice = [f"like {spelling}" if spelling else Message("(see ", Option("date_format"), ")")]
        if _SPREADSHEET_DAYS.fullmatch(text):
            advice.append("; if it is a spreadsheet's day number, format its column as dates and save again")
        raise BadRecord(f"{text!r} is not a date ", *advice) from None


def _as_spelled(text: str, spelling: str) -> datetime.date:
    try:
        date = datetime.datetime.strptime(text, spelling).date()
    except ValueError:  # The time of day is dropped anyway, so the pattern need not spell it.
        date = datetime.datetime.strptime(_TIME_OF_DAY.sub("", text), spelling).date()
    # strptime reads the year 65 as 2065, but documents are not written in the future.
    if "%y" in spelling and date.year > datetime.date.today().year + 1:
        return date.replace(year=date.year - 100)
    return date


def _from_digits(digits: str) -> datetime.date:
    """A year, a date written without separators, or Unix time."""
    if len(digits) == 4:
        return datetime.date(int(digits), 1, 1)
    compact = _compact(digits)
    if compact and len(digits) in (8, 14):
        return compact
    if compact and 1900 <= compact.year < 2100:
        if len(digits) == 10:
            raise ambiguous(digits, "%Y%m%d%H", f"{_UNIX_TIME} for Unix time")
        if len(digits) in (12, 17):
            return compact
    if len(digits.lstrip("-")) not in _TICKS_PER_SECOND:
        raise ValueError
    date = _from_unix_time(digits)
    if date.year > _LAST_LIKELY_YEAR:
        raise ambiguous(digits, "%y%m%d%H%M", f"{_UNIX_TIME} for Unix time")
    return date


def _compact(digits: str) -> datetime.date | None:
    """The date, if the digits spell YYYYMMDD and then as much of HHMMSS as they have."""
    with suppress(ValueError):  # Not fromisoformat, which takes neither full-width nor Arabic digits.
        month, day, *time = (int(digits[at : at + 2]) for at in range(4, min(len(digits), 14), 2))
        hour, minute, second = (*time, 0, 0, 0)[:3]
        return datetime.datetime(int(digits[:4]), month, day, hour, minute, second).date()
    return None


def _from_unix_time(digits: str) -> datetime.date:
    ticks = _TICKS_PER_SECOND.get(len(digits.lstrip("-")), 10**3 if len(digits) > 10 else 1)
    return datetime.date(1970, 1, 1) + datetime.timedelta(days=int(digits) // (86_400 * ticks))


def _from_words(text: str, is_day_first: bool) -> datetime.date:
    if re.fullmatch(r"[-+]?\d*[.,]\d+", text):  # dateutil would drop the fraction
        raise ValueError
    # No real date has the default's year, so it shows that the text had none.
    default = datetime.datetime(4, 1, 1)
    month_first = parser.parse(text, dayfirst=False, ignoretz=True, default=default).date()
    day_first = parser.parse(text, dayfirst=True, ignoretz=True, default=default).date()
    if month_first.year < 10:
        raise ValueError
    if f"{month_first.year:04}" not in re.sub(r"\s[-+]\d{4}\b", "", text):
        return _with_short_year(text, month_first, day_first)
    if month_first == day_first or re.match(r"\d{4}", text):
        return month_first
    if is_day_first or re.match(r"\d\d?\. ?\d\d?\.", text):
        return day_first
    raise ambiguous_order(text)


def _with_short_year(text: str, month_first: datetime.date, day_first: datetime.date) -> datetime.date:
    """Two digits leave open the century, and which number is the year. A weekday, as in old mail, settles both."""
    if text[:3].lower() in _WEEKDAYS and month_first == day_first:
        for year in (month_first.year, month_first.year - 100):
            if _WEEKDAYS[month_first.replace(year=year).weekday()] == text[:3].lower():
                return month_first.replace(year=year)
    mark = next((mark for mark in "-/." if mark in text), " ")
    month = "%b" if re.search(r"[^\W\d]{3}", text) else "%m"
    raise ambiguous(text, *map(mark.join, [("%d", month, "%y"), ("%y", month, "%d"), (month, "%d", "%y")]))
