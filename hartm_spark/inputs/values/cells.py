"""What one cell of a row may hold: a string, a list of tags, paragraphs or a weight."""

import codecs
import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from hartm_spark.inputs.columns import Gathered
from hartm_spark.inputs.records import BadRecord
from hartm_spark.settings import MAX_WEIGHT

MISSING = {"", "na", "n/a", "nan", "nat", "null", "none", "-", "<na>", "\\n", "#n/a", "#value!", "#div/0!", "#ref!"}

# A list as Python, NumPy, PostgreSQL, Spark or R prints it. One group holds what is between the brackets.
_PRINTED_LIST = re.compile(
    r"""\[(.*)\] | \{(.*)\} | (?:c|WrappedArray|ArraySeq)\((.*)\) | \((['"].*)\)
    | array\(\[(.*)\](?:,\s*dtype=[^()\[\]]{1,20})?\)""",
    re.DOTALL | re.VERBOSE,
)
_QUOTED = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_ITEM = re.compile(
    rf"""(?: (?:np\.str_\(|[ub])? (?P<quoted>{_QUOTED}) \)? (?=[\s,]|$)
    | (?P<bare> \.\.\.(?=\s) | [^,\[\]{{}}"]++(?=,|$) ) ) [\s,]*+""",
    re.DOTALL | re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(x[0-9a-f]{2}|u[0-9a-f]{4}|U000[0-9a-f]{5}|[nrt])|\\(.)", re.DOTALL)
_NO_ITEM = {"NULL", "null", "None", "nan", "NA", "<NA>"}
# MongoDB exports an id, a date or a long number as an object with one of these keys.
_MONGO_TYPES = {"$oid", "$uuid", "$date", "$numberLong", "$numberInt", "$numberDouble", "$numberDecimal"}
_SENTENCE_END = (".", "!", "?", "…", ".”", '."')


class Name(str):
    """One tag, whatever commas and bars it holds."""


def as_string(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise BadRecord("a binary cell is not UTF-8 text") from None
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if _is_mongo_value(value):
        return as_string(*value.values())
    return json.dumps(value, ensure_ascii=False, default=str) if isinstance(value, list | dict | bool) else str(value)


def _is_mongo_value(value: Any) -> bool:
    if not isinstance(value, dict) or len(value) != 1:
        return False
    [(key, inner)] = value.items()
    return key in _MONGO_TYPES and isinstance(inner, str | int)


def as_tokens(value: Any, separator: str | None, column: str) -> list[str]:
    """The items of a list, of a cell that spells a list, or of a delimited cell."""
    if isinstance(value, str) and not isinstance(value, Name):
        printed = _printed_list(value.strip()) if separator is None else None
        value = _split(value, separator) if printed is None else printed
    items = value if isinstance(value, list | tuple) else [value]
    for item in items:
        if isinstance(item, dict | list) and not _is_mongo_value(item):
            example = f"; name a field, as in {column}.{next(iter(item))}" if item and isinstance(item, dict) else ""
            raise BadRecord(f"{column} holds nested values, where text or a list of tokens is expected{example}")
    return [token for item in items if (token := (as_string(item) or "").strip())]


def are_paragraphs(cells: Iterable[Any]) -> bool:
    """Whether a column's lists hold running text, not ready tokens: whether most of their words are in sentences."""
    balance = 0
    for cell in cells:
        # The fields of a list of objects, such as comments.body, are seldom ready phrases.
        enough = 2 if isinstance(cell, Gathered) else 5
        for item in cell[:100]:
            if isinstance(item, str):
                words = len(item.split())
                is_sentence = words >= enough or (words > 1 and item.rstrip().endswith(_SENTENCE_END))
                is_unspaced_sentence = len(item) > 4 and any(mark in item for mark in "。，！？")
                balance += words if is_sentence or is_unspaced_sentence else -words
    return balance > 0


def _split(cell: str, separator: str | None) -> list[str]:
    """Without a separator, split at ; and |, or at commas if there are neither."""
    if separator is not None:
        return [cell] if separator in ("none", "") else cell.split(separator)
    return re.split("[;|]" if ";" in cell or "|" in cell else ",", cell)


def _printed_list(cell: str) -> list[Any] | None:
    """The items of a cell that spells a list, or None for any other cell."""
    if cell in ("set()", "()", "character(0)"):
        return []
    if not (brackets := _PRINTED_LIST.fullmatch(cell)):
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(parsed := json.loads(cell), list):
            return parsed
    inside = brackets[brackets.lastindex or 0].strip()
    if inside.startswith(("[", "{")):
        return [[]]  # nested lists, which the caller refuses
    if cell.startswith("[") and re.fullmatch(r"[-\d.\s]+", inside):  # NumPy puts only spaces between numbers.
        return _complete(inside.split())
    items, position = [], 0
    while position < len(inside):
        if not (item := _ITEM.match(inside, position)):
            return None
        position = item.end()
        if item["quoted"]:
            items.append(_ESCAPE.sub(_unescaped, item["quoted"][1:-1]))
        elif item["bare"].strip() not in _NO_ITEM:
            items += _complete([item["bare"].strip()])
    return items


def _complete(items: list[str]) -> list[str]:
    if "..." in items:
        raise BadRecord("a list was cut short with ... when it was printed")
    return items


def _unescaped(escape: re.Match[str]) -> str:
    return escape[2] or codecs.decode(escape[0], "unicode_escape")


def as_weight(value: Any) -> float | None:
    """A comma is read as a decimal point. A number such as 1,500, where it could separate thousands, is refused."""
    if (text := (as_string(value) or "").strip()).lower() in MISSING:
        return None
    with suppress(ValueError):
        weight = float(text if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else text.replace(",", "."))
        if 0 <= weight <= MAX_WEIGHT:
            return weight
    raise BadRecord(f"the weight {text!r} is not a number from 0 to {MAX_WEIGHT:,.0f}, with a point for decimals")
