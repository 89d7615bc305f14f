"""A cell of any input as text, as JSON or as a value of a Parquet column, with nothing of it lost."""

import base64
import datetime
import json
import math
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import pyarrow as pa

from hartm_spark.inputs.columns import ABSENT
from hartm_spark.inputs.formats.json_rows import Fraction
from hartm_spark.inputs.own_rows import Cells
from hartm_spark.views.spreadsheets import plain_values

_MOST_FIELDS = 200  # An object with more has words or ids for keys, and becomes JSON text.
_MOST_NESTING = 20
_LONG = "long"  # the kind of a whole number that a float would round
_TYPES: list[tuple[set[Any], pa.DataType]] = [  # A column gets the first that holds all its kinds of cell.
    ({bool}, pa.bool_()),
    ({int, _LONG}, pa.int64()),
    ({int, float}, pa.float64()),
    ({datetime.date}, pa.date32()),
    ({datetime.date, datetime.datetime}, pa.timestamp("us")),
    ({datetime.time}, pa.time64("us")),
]


def values_of(cells: Cells) -> list[Any]:
    if isinstance(cells, list):
        return cells
    if pa.types.is_time(cells.type) and cells.type.unit == "ns":  # Python has no such time.
        return cells.cast(pa.string()).to_pylist()
    try:
        return plain_values(cells)
    except (OverflowError, ValueError):  # a year that Python lacks
        return cells.cast(pa.string()).to_pylist()


def is_empty(cell: Any) -> bool:
    return cell is None or cell is ABSENT


def text_of(cell: Any) -> str | None:
    """Half an emoji, which JSON can spell and UTF-8 cannot, stays an escape."""
    if isinstance(cell, str):
        return cell if cell.isascii() else cell.encode(errors="backslashreplace").decode()
    if is_empty(cell):
        return None
    if isinstance(cell, bytes):
        try:
            return cell.decode()
        except UnicodeDecodeError:
            return base64.b64encode(cell).decode()
    if isinstance(cell, Decimal):
        return f"{cell:f}"
    return text_of(json_of(cell)) if isinstance(cell, list | tuple | dict | bool) else str(cell)


def json_of(cell: Any) -> str:
    if isinstance(cell, Fraction | Decimal):
        return str(cell)
    if isinstance(cell, dict):
        pairs = (f"{json_of(str(key))}: {json_of(value)}" for key, value in cell.items() if value is not ABSENT)
        return "{" + ", ".join(pairs) + "}"
    if isinstance(cell, list | tuple):
        return "[" + ", ".join(map(json_of, cell)) + "]"
    if is_empty(cell) or (isinstance(cell, float) and math.isnan(cell)):
        return "null"
    is_plain = isinstance(cell, str | int) or (isinstance(cell, float) and math.isfinite(cell))
    return json.dumps(cell if is_plain else text_of(cell), ensure_ascii=False)


def exact_float(number: Fraction | Decimal) -> float | None:
    """None if a float would have other digits."""
    found = float(number)
    return found if math.isfinite(found) and Decimal(repr(found)) == Decimal(number) else None


@dataclass
class Contents:
    """What a column has been seen to hold, and so the Parquet type that holds all of it."""

    nesting: int = 0
    stored: set[pa.DataType] = field(default_factory=set)  # by the files that have types
    kinds: set[Any] = field(default_factory=set)  # of the other files' cells
    items: "Contents | None" = None  # of its lists
    fields: dict[str, "Contents"] = field(default_factory=dict)  # of its objects

    def add(self, cells: Cells) -> None:
        if not isinstance(cells, list):
            self.stored.add(cells.type)
            return
        self.kinds.update(_kind(cell) for cell in cells if not is_empty(cell))
        if self.nesting > _MOST_NESTING or len(self.fields) > _MOST_FIELDS:
            self.kinds.add(str)
        if self.kinds == {list}:
            self.items = self.items or Contents(self.nesting + 1)
            self.items.add([item for cell in cells if isinstance(cell, list) for item in cell])
        elif self.kinds == {dict}:
            by_key: dict[str, list[Any]] = {}
            for key, value in (pair for cell in cells if isinstance(cell, dict) for pair in cell.items()):
                by_key.setdefault(key, []).append(value)
            for key, values in by_key.items():
                self.fields.setdefault(key, Contents(self.nesting + 1)).add(values)

    @property
    def type(self) -> pa.DataType:
        """Text, if the cells have no type in common."""
        types = self.stored - {pa.null()} | ({self._type_of_cells()} if self.kinds else set())
        types = types or set(self.stored)  # A stored column of nulls stays one.
        if len(types) == 1:
            return types.pop()
        # Only a change of width is sure to keep every value.
        for is_kind, widest in ((pa.types.is_signed_integer, pa.int64()), (pa.types.is_floating, pa.float64())):
            if types and all(map(is_kind, types)):
                return widest
        return pa.string()

    def _type_of_cells(self) -> pa.DataType:
        if self.kinds == {list} and self.items:
            return pa.list_(self.items.type)
        if self.kinds == {dict} and 0 < len(self.fields) <= _MOST_FIELDS:
            return pa.struct({key: contents.type for key, contents in self.fields.items()})
        return next((kind for held, kind in _TYPES if self.kinds <= held), pa.string())


def as_array(cells: Cells, kind: pa.DataType) -> pa.Array:
    """`kind` comes from the column's `Contents`, or is text."""
    if not isinstance(cells, list) and cells.type == kind:
        return cells
    if kind == pa.string():
        return pa.array(map(text_of, values_of(cells)), kind)
    return pa.array([_converted(cell, kind) for cell in values_of(cells)], kind)


def _kind(cell: Any) -> Any:
    if isinstance(cell, Fraction):
        return str if exact_float(cell) is None else float
    if type(cell) is int and abs(cell) > 2**53:
        return _LONG if abs(cell) < 2**63 else str
    return type(cell)


def _converted(cell: Any, kind: pa.DataType) -> Any:
    if is_empty(cell):
        return None
    if pa.types.is_string(kind):
        return text_of(cell)
    if isinstance(cell, list):
        return [_converted(item, kind.value_type) for item in cell]
    if isinstance(cell, dict):
        return {key: _converted(value, kind.field(key).type) for key, value in cell.items()}
    if pa.types.is_timestamp(kind) and type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    return float(cell) if isinstance(cell, Fraction) else cell
