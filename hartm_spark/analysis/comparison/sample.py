"""Which rows of the documents table take part in a comparison, and how many."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.comparison.columns import Column, no_values, value_counts
from hartm_spark.analysis.comparison.controls import Controls
from hartm_spark.analysis.comparison.eras import Eras
from hartm_spark.analysis.queries import Answer, DocumentTable, Query, TakesCodedIds, are_ok
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY, are_copies

_MOST_VALUES = 2_000_000  # The driver holds a count for each.
_LOG_LIKE = 0.9  # Where such a share of the documents are copies, as in a log, each is an event of its own.


class Studied(Protocol):
    """The column of the groups, or the outcome."""

    def is_given(self, rows: pa.Table) -> np.ndarray: ...


@dataclass
class Census:
    values: Counter  # documents by value, or by day since 1970, if they were asked for
    missing: int  # documents with no value of the studied column
    left_out: int  # documents with one, that lack a value of a control
    versions: set[str | None]  # that labelled the rows which take part
    rows: int  # that take part
    copies: int  # among those

    @property
    def has_copies(self) -> bool:
        """Copies are not so many independent documents, so a finding must then hold without them too."""
        return 0 < self.copies < _LOG_LIKE * self.rows


@dataclass(frozen=True)
class Sample:
    """The rows with topics, a value of the studied column and a value of every control."""

    studied: Studied
    controls: Controls
    eras: Eras
    columns: list[str]  # that are read, beside the topics
    era: int = 0  # Older rows stay out.
    with_copies: bool = True

    def ask(self, table: DocumentTable, query: Query[Answer]) -> Answer:
        """The query sees only these rows, so a part may have none."""
        answer: Answer | None = table.ask(_Within(self, query), [*self.columns, "topics"])
        assert answer is not None  # The census found rows.
        return answer

    def among(self, rows: pa.Table) -> pa.Table:
        kept = are_ok(rows) & self.studied.is_given(rows) & self.controls.are_given(rows)
        if self.era:
            kept &= self.eras.of_rows(rows) >= self.era
        if not self.with_copies:
            kept &= ~are_copies(rows)
        return rows if kept.all() else rows.filter(kept)


def shown_places(model: Hierarchy, level: int | None) -> np.ndarray:
    """Those of a level's topics among the model's subjects. None means all levels."""
    if level is not None and not 1 <= level <= len(model.levels):
        raise InputError(f"no level {level}; the model has levels 1 to {len(model.levels)}")
    return np.flatnonzero([level in (None, topic.level) for topic in model.subjects])


def take_sample(
    model: Hierarchy, table: DocumentTable, column: Column, controls: Controls, outcome: Studied | None = None
) -> tuple[Sample, Census]:
    """The column's values are counted, unless it is read as an `outcome`."""
    columns = list(dict.fromkeys(["status", *(one.stored_as for one in (column, *controls.columns))]))
    if model.record.births and LABELLED_BY in table.columns:
        columns.append(LABELLED_BY)
    if COPY_OF in table.columns:
        columns.append(COPY_OF)
    studied = outcome or column
    census = table.ask(_Counting(studied, controls, None if outcome else column), columns)
    if census and census.left_out and not census.rows:
        names = dict.fromkeys(repr(one.name) for one in (column, *controls.columns))
        raise InputError(f"no document with topics has a value in each of {listing(names)}")
    if not census or not census.rows:
        raise no_values(column)
    return Sample(studied, controls, Eras.of(model, census.versions), columns), census


@dataclass(frozen=True)
class _Within(TakesCodedIds):
    sample: Sample
    query: Query

    def part(self, rows: pa.Table) -> Any:
        return self.query.part(self.sample.among(rows))

    def merge(self, one: Any, other: Any) -> Any:
        return self.query.merge(one, other)


@dataclass(frozen=True)
class _Counting:
    studied: Studied
    controls: Controls
    counted: Column | None

    def part(self, rows: pa.Table) -> Census:
        labelled = are_ok(rows)
        given = labelled & self.studied.is_given(rows)
        rows = rows.filter(given & self.controls.are_given(rows))
        values = value_counts(self.counted.values(rows)[1]) if self.counted else Counter()
        versions = pc.unique(rows[LABELLED_BY]).to_pylist() if LABELLED_BY in rows.column_names else []
        missing, left_out = int(labelled.sum() - given.sum()), int(given.sum()) - len(rows)
        return Census(values, missing, left_out, set(versions), len(rows), int(are_copies(rows).sum()))

    def merge(self, one: Census, other: Census) -> Census:
        one.values.update(other.values)
        one.missing += other.missing
        one.left_out += other.left_out
        one.rows += other.rows
        one.copies += other.copies
        one.versions |= other.versions
        if self.counted and self.counted.field and len(one.values) > _MOST_VALUES:
            raise InputError(f"{self.counted.name!r} has over {_MOST_VALUES:,} values, which is too many to compare")
        return one
