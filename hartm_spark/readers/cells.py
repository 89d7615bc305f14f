"""What one cell of a row may hold: an id, tags, a weight or a date."""

import ast
import datetime
import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from dateutil import parser

from hartm_spark.errors import InputError
from hartm_spark.readers.records import BadRecord
from hartm_spark.settings import MAX_WEIGHT

_MISSING = {"", "na", "n/a", "nan", "nat", "null", "none", "-"}


def as_string(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadRecord("a binary cell is not UTF-8 text") from None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict | bool) else str(value)


def as_tokens(value: Any, separator: str | None, column: str) -> list[str]:
    """A list's items; or a cell's, whether it spells a list or is split at ; and | or, failing those, at commas."""
    if isinstance(value, str):
        value = _spelled_list(value) if separator is None and value.startswith("[") else _split(value, separator)
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, dict | list) for item in items):
        raise BadRecord(f"{column} holds nested values, where text or a list of tokens is expected")
    return [token for item in items if (token := (as_string(item) or "").strip())]


def _split(cell: str, separator: str | None) -> list[str]:
    if separator is not None:
        return [cell] if separator == "none" else cell.split(separator)
    return re.split("[;|]" if ";" in cell or "|" in cell else ",", cell)


def _spelled_list(cell: str) -> list[Any]:
    """A list as JSON writes it, or as pandas does."""
    for parse in (json.loads, ast.literal_eval):
        try:
            if isinstance(items := parse(cell.replace("' '", "', '")), list):
                return items
        except (ValueError, SyntaxError, TypeError, RecursionError):
            continue
    return _split(cell, None)


def as_weight(value: Any) -> float | None:
    """A comma is a decimal point, unless it could part thousands."""
    if (text := (as_string(value) or "").strip()).lower() in _MISSING:
        return None
    with suppress(ValueError):
        weight = float(text if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else text.replace(",", "."))
        if 0 <= weight <= MAX_WEIGHT:
            return weight
    raise BadRecord(f"the weight {text!r} is not a number from 0 to {MAX_WEIGHT:,.0f}, with a point for decimals")


def as_date(value: Any, spelling: str | None) -> datetime.date | None:
    if isinstance(value, datetime.date):
        return datetime.date(value.year, value.month, value.day)
    return _parse_date((as_string(value) or "").strip(), spelling)


@lru_cache(maxsize=100_000)
def _parse_date(text: str, spelling: str | None) -> datetime.date | None:
    if text.lower() in _MISSING:
        return None
    try:
        if spelling:
            return datetime.datetime.strptime(text, spelling).date()
        if text.isdecimal() and len(text) in (9, 10, 12, 13):  # Unix time, in seconds or milliseconds
            return datetime.datetime.fromtimestamp(int(text) / (1000 if len(text) > 10 else 1), datetime.UTC).date()
        if re.fullmatch(r"-?\d{17,19}", text):  # in nanoseconds, as pandas writes Parquet
            return datetime.date(1970, 1, 1) + datetime.timedelta(int(text) // (86_400 * 10**9))
        if text.isdecimal() and len(text) not in (4, 8, 14):
            raise ValueError
        # The years of the defaults differ so that a date without a year shows itself.
        month_first, day_first = (
            parser.parse(text, dayfirst=day, ignoretz=True, default=datetime.datetime(4 + 4 * day, 1, 1)).date()
            for day in (False, True)
        )
        if month_first.year < 10:
            raise ValueError
    except (ValueError, OverflowError):
        raise BadRecord(
            f"{text!r} is not a date" + (f" like {spelling}" if spelling else " (see date_format)")
        ) from None
    if month_first == day_first or re.match(r"\d{4}", text):
        return month_first
    if re.match(r"\d\d?\.\d\d?\.", text):
        return day_first
    raise InputError(f"the date {text!r} is ambiguous; say which with --set date_format=%d/%m/%Y or %m/%d/%Y")
