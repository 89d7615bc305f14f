"""Compare groups of documents in two passes over the table: one finds the groups, and one sums their mixtures."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.comparison import findings, periods
from hartm_spark.analysis.comparison.result import Comparison
from hartm_spark.analysis.comparison.statistics import Moments, intervals
from hartm_spark.analysis.documents.fields import Field, fields_of
from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.hierarchy import Hierarchy

DATE = "date"
_MOST_VALUES = 2_000_000  # The driver holds a count for each.


def groupings(model: Hierarchy, table: DocumentTable) -> list[str]:
    """What the table's documents can be compared by."""
    names = [field.name for field in fields_of(model, table.schema)]
    return [DATE, *names] if DATE in table.columns else names


def compare(
    model: Hierarchy,
    table: DocumentTable,
    by: str = DATE,
    level: int | None = None,
    unit: str | None = None,
    most_groups: int = 200,
) -> Comparison:
    """Each topic's share in each period, or in each of a field's commonest values. `level` None means all levels."""
    if level is not None and not 1 <= level <= len(model.levels):
        raise InputError(f"no level {level}; the model has levels 1 to {len(model.levels)}")
    field = _find_field(model, table, by)
    if field and unit:
        raise InputError(f"a period goes with dates, not with {field.name!r}")
    columns = ["status", field.column if field else DATE]
    counts = table.ask(_ValueCounts(field), columns)
    if counts is None or not counts.values:
        raise InputError(f"no document with topics has a value of {by!r}")
    grouping: _ByPeriod | _ByValue
    if field:
        commonest = sorted(counts.values, key=lambda value: (-counts.values[value], value))
        grouping = _ByValue(field, commonest[:most_groups])
    else:
        dates = np.array(list(counts.values), "datetime64[D]")
        unit = unit or periods.choose_unit(dates, counts.values.total())
        grouping = _ByPeriod(periods.period_starts(dates, unit))
    moments = table.ask(_GroupMoments(TopicAxis.of(model), grouping), [*columns, "topics"])
    assert moments is not None
    groups = moments[:-1]
    whole = moments[-1:]

    topics = [topic for one in model.levels for topic in one.subjects]
    trends = [] if field else findings.trends(topics, groups, whole)
    distinctive = findings.distinctions(topics, grouping.names, groups, whole) if field else []
    low, high = intervals(groups)
    shown = [at for at, topic in enumerate(topics) if level in (None, topic.level)]
    return Comparison(
        by=field.name if field else DATE,
        kind=field.kind if field else "date",
        unit=unit,
        groups=grouping.names,
        documents=groups.documents.astype(int).tolist(),
        other_groups=len(counts.values) - len(grouping.names) if field else 0,
        ungrouped=counts.missing,
        topics=[topics[at] for at in shown],
        overall=whole.means[0, shown],
        share=groups.means.T[shown],
        low=low.T[shown],
        high=high.T[shown],
        rising=[trend for trend in trends if trend.change > 0 and level in (None, trend.level)],
        falling=[trend for trend in trends if trend.change < 0 and level in (None, trend.level)],
        distinctive=[one for one in distinctive if level in (None, one.level)],
    )


def _find_field(model: Hierarchy, table: DocumentTable, by: str) -> Field | None:
    """None stands for the date. The input's own name for a column serves too."""
    if DATE in table.columns and by == DATE:
        return None
    fields = {field.name: field for field in fields_of(model, table.schema)}
    if field := fields.get(by) or fields.get(f"input_{by}"):
        return field
    if DATE in table.columns and by == model.reading.get("date_column"):
        return None
    setting = "date_column" if by == DATE else "keep_columns"
    raise InputError(
        f"the documents table has no {by!r} to compare by; it has {listing(groupings(model, table))}",
        cure=Message("train or transform with the ", Option(setting), " setting to add it"),
    )


def _labelled(rows: pa.Table) -> pa.Table:
    return rows.filter(pc.field("status") == "ok")


@dataclass
class _Counts:
    values: Counter  # documents by value, or by day since 1970
    missing: int


@dataclass(frozen=True)
class _ValueCounts:
    field: Field | None

    def part(self, rows: pa.Table) -> _Counts:
        rows = _labelled(rows)
        if self.field:
            numbers, values = self.field.values(rows)
            return _Counts(Counter(values.to_pylist()), len(rows) - len(np.unique(numbers)))
        days = rows[DATE].cast(pa.int32())
        return _Counts(Counter(days.drop_null().to_numpy().tolist()), days.null_count)

    def merge(self, one: _Counts, other: _Counts) -> _Counts:
        one.values.update(other.values)
        one.missing += other.missing
        if self.field and len(one.values) > _MOST_VALUES:
            raise InputError(f"{self.field.name!r} has over {_MOST_VALUES:,} values, which is too many to compare")
        return one


@dataclass(frozen=True)
class _ByPeriod:
    starts: np.ndarray

    @property
    def names(self) -> list[str]:
        return self.starts.astype(str).tolist()

    def assign(self, rows: pa.Table) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """The rows that take part, and pairs of a row's number and its group's."""
        rows = rows.filter(pc.field(DATE).is_valid())
        days = rows[DATE].cast(pa.int32()).to_numpy()
        return rows, np.arange(len(rows)), np.searchsorted(self.starts.astype(np.int64), days, "right") - 1


@dataclass(frozen=True)
class _ByValue:
    field: Field
    names: list[str]

    def assign(self, rows: pa.Table) -> tuple[pa.Table, np.ndarray, np.ndarray]:
        """All rows take part: one with no value is among every group's "other documents"."""
        numbers, values = self.field.values(rows)
        groups = pc.index_in(values, pa.array(self.names, pa.string())).fill_null(-1).to_numpy()
        return rows, numbers[groups >= 0], groups[groups >= 0]


@dataclass(frozen=True)
class _GroupMoments:
    """The moments of each group, and then those of all documents as one more group."""

    axis: TopicAxis
    grouping: _ByPeriod | _ByValue

    def part(self, rows: pa.Table) -> Moments:
        rows, numbers, groups = self.grouping.assign(_labelled(rows))
        count = len(self.grouping.names)
        numbers = np.concatenate([numbers, np.arange(len(rows))])
        groups = np.concatenate([groups, np.full(len(rows), count)])
        membership = sp.csr_array((np.ones(len(groups)), (groups, numbers)), shape=(count + 1, len(rows)))
        return Moments.of(membership, self.axis.mixtures(rows))

    def merge(self, one: Moments, other: Moments) -> Moments:
        return one + other
