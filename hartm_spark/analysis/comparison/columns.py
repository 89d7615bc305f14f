"""The date, kept columns and tags of a documents table: finding one by name, and learning what it holds."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.fields import Field, fields_of, tells_nothing
from hartm_spark.analysis.queries import DocumentTable, are_ok
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.inputs import columns as input_columns
from hartm_spark.model.hierarchy import Hierarchy

DATE = "date"
MOST_TALLIED = 2000  # values of one column
_BLANKS = {"", "-", "?", "n/a", "na", "nan", "none", "null", "unknown"}  # as tables spell a missing number


@dataclass(frozen=True)
class Column:
    field: Field | None  # None stands for the date.

    @property
    def name(self) -> str:
        return self.field.name if self.field else DATE

    @property
    def stored_as(self) -> str:
        return self.field.column if self.field else DATE

    def values(self, rows: pa.Table) -> tuple[np.ndarray, pa.Array]:
        """Row numbers in order, and a string or a day since 1970 for each. A row may have none or several."""
        if self.field:
            return self.field.values(rows)
        days = rows[DATE].combine_chunks().cast(pa.int32())
        return np.flatnonzero(days.is_valid().to_numpy(zero_copy_only=False)), days.drop_null()

    def is_given(self, rows: pa.Table) -> np.ndarray:
        """(rows,): which have a value."""
        return np.bincount(self.values(rows)[0], minlength=len(rows)) > 0

    def read(self, rows: pa.Table, convert: Callable[[Any], float]) -> np.ndarray:
        """(rows,): each one's first value, converted; NaN if it has none."""
        numbers, values = self.values(rows)
        coded = values.dictionary_encode()
        converted = np.array([convert(value) for value in coded.dictionary.to_pylist()], float)
        firsts = np.diff(numbers, prepend=-1) > 0
        found = np.full(len(rows), np.nan)
        found[numbers[firsts]] = converted[coded.indices.to_numpy()[firsts]]
        return found


def groupings(model: Hierarchy, table: DocumentTable) -> list[str]:
    """What the table's documents can be compared by."""
    names = [field.name for field in fields_of(model, table.schema) if not tells_nothing(model, field)]
    return [DATE, *names] if DATE in table.columns else names


def find_column(model: Hierarchy, table: DocumentTable, name: str, purpose: str) -> Column:
    """The input's own name for a column serves too, in any letter case. `purpose` is for the error: "to compare by"."""
    if DATE in table.columns and name == DATE:
        return Column(None)
    fields = {field.name: field for field in fields_of(model, table.schema)}
    if found := input_columns.find_column(name, fields) or input_columns.find_column(f"input_{name}", fields):
        return Column(fields[found])
    if DATE in table.columns and input_columns.find_column(name, [DATE, model.reading.get("date_column") or DATE]):
        return Column(None)
    setting = "date_column" if name == DATE else "keep_columns"
    raise InputError(
        f"the documents table has no {name!r} {purpose}; it has {listing(groupings(model, table))}",
        cure=Message("train or transform with the ", Option(setting), " setting to add it"),
    )


def as_number(value: str | int) -> float:
    """NaN for anything but a finite number."""
    try:
        number = float(value)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def is_blank(value: str) -> bool:
    return value.strip().casefold() in _BLANKS


def words_among(values: Iterable[Any]) -> list[str]:
    """The values that are neither numbers nor stand for a missing one."""
    return [value for value in values if math.isnan(as_number(value)) and not is_blank(value)]


def are_numbers(values: Iterable[str]) -> bool:
    given = [value for value in values if not is_blank(value)]
    return bool(given) and not words_among(given)


def hash_of(value: str | int) -> int:
    """The same in every process, unlike Python's own."""
    return zlib.crc32(str(value).encode())


def value_counts(values: pa.Array) -> Counter:
    return Counter(dict(zip(*(one.to_pylist() for one in pc.value_counts(values).flatten()), strict=True)))


@dataclass(frozen=True)
class Tally:
    """What a column holds in the documents that have topics."""

    counts: Counter  # documents by value. Of more than MOST_TALLIED values, one more than that are chosen by hash.
    word: str | None  # the first in the alphabet of the values that are no numbers
    low: float  # the least number
    high: float
    has_lists: bool  # whether some document has several values

    @property
    def is_numeric(self) -> bool:
        return self.word is None and self.low <= self.high and not self.has_lists


def tally(table: DocumentTable, column: Column) -> Tally:
    found = table.ask(_Tallying(column), ["status", column.stored_as])
    if found is None or not found.counts:
        raise no_values(column)
    return found


def no_values(column: Column) -> InputError:
    cure = Message("if the input has dates, give ", Option("date_column"), " to see why they were not read")
    return InputError(f"no document with topics has a value of {column.name!r}", cure=None if column.field else cure)


@dataclass(frozen=True)
class _Tallying:
    column: Column

    def part(self, rows: pa.Table) -> Tally:
        row_numbers, values = self.column.values(rows.filter(are_ok(rows)))
        counts = value_counts(values)
        numbers = [number for number in map(as_number, counts) if not math.isnan(number)]
        ends = min(numbers, default=math.inf), max(numbers, default=-math.inf)
        has_lists = bool((np.diff(row_numbers) == 0).any())
        return Tally(_thinned(counts), min(words_among(counts), default=None), *ends, has_lists)

    def merge(self, one: Tally, other: Tally) -> Tally:
        word = min(filter(None, [one.word, other.word]), default=None)
        ends = min(one.low, other.low), max(one.high, other.high)
        return Tally(_thinned(one.counts + other.counts), word, *ends, one.has_lists or other.has_lists)


def _thinned(counts: Counter) -> Counter:
    """A value that is kept in the end was kept by every part, so its count is whole."""
    kept = heapq.nsmallest(MOST_TALLIED + 1, counts, key=lambda value: (hash_of(value), value))
    return Counter({value: counts[value] for value in kept})
