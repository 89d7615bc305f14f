"""OpenAlex gives an abstract as an inverted index: each word, with the places where it stands."""

import ast
import json
from contextlib import suppress
from typing import Any

from hartm_spark.inputs.records import MAX_RECORD, BadRecord, too_long

MAX_PRINTED = 1_000_000  # characters of an index that is given as text

_BROKEN = "its inverted index is not an object of words and their places"


def text_of_index(cell: Any) -> str | None:
    """`cell` is an object, Arrow's list of pairs, or an object printed as JSON or by Python. Other text stays."""
    if isinstance(cell, str) and cell.lstrip().startswith("{"):
        cell = _parsed(cell.strip())
    if cell is None or isinstance(cell, str):
        return None if cell == "null" else cell
    if cell != cell:  # pandas' NaN
        return None
    try:
        index = dict(cell)
        if isinstance(index.get("InvertedIndex"), dict):  # as in older snapshots
            index = index["InvertedIndex"]
        # A struct has the words of all rows, with no places for those of the others.
        words = sorted((float(at), word) for word, places in index.items() if places is not None for at in places)
        if sum(len(word) + 1 for _, word in words) > MAX_RECORD:
            raise too_long()
        return " ".join(word for _, word in words)
    except (TypeError, ValueError, OverflowError):
        raise BadRecord(_BROKEN) from None


def _parsed(text: str) -> Any:
    if len(text) > MAX_PRINTED:
        raise BadRecord(f"its inverted index is over the limit of {MAX_PRINTED:,} characters")
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(text)
    raise BadRecord(_BROKEN)
