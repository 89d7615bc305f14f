"""Compare groups of documents in two passes over the table: one finds the groups, and one sums their mixtures."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.comparison import findings, periods
from hartm_spark.analysis.comparison.eras import Eras, Sums
from hartm_spark.analysis.comparison.result import Comparison
from hartm_spark.analysis.comparison.statistics import Moments, intervals
from hartm_spark.analysis.documents.fields import Field, fields_of, tells_nothing
from hartm_spark.analysis.queries import DocumentTable, TakesCodedIds, TopicAxis, are_ok
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY, are_copies

DATE = "date"
_MOST_VALUES = 2_000_000  # The driver holds a count for each.
_LOG_LIKE = 0.9  # Where such a share of the documents are copies, as in a log, each is an event of its own.


def groupings(model: Hierarchy, table: DocumentTable) -> list[str]:
    """What the table's documents can be compared by."""
    names = [field.name for field in fields_of(model, table.schema) if not tells_nothing(model, field)]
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
    if model.record.births and LABELLED_BY in table.columns:
        columns.append(LABELLED_BY)
    if COPY_OF in table.columns:
        columns.append(COPY_OF)
    counts = table.ask(_ValueCounts(field), columns)
    if counts is None or not counts.values:
        cure = Message("if the input has dates, give ", Option("date_column"), " to see why they were not read")
        raise InputError(f"no document with topics has a value of {by!r}", cure=None if field else cure)
    grouping: _ByPeriod | _ByValue
    if field:
        commonest = sorted(counts.values, key=lambda value: (-counts.values[value], value))
        grouping = _ByValue(field, commonest[:most_groups])
    else:
        dates = np.array(list(counts.values), "datetime64[D]")
        unit = unit or periods.choose_unit(dates, counts.values.total())
        grouping = _ByPeriod(periods.period_starts(dates, unit))
    eras = Eras.of(model, counts.versions)
    sums = table.ask(_GroupSums(TopicAxis.of(model), grouping, eras), [*columns, "topics"])
    assert sums is not None

    topics = model.subjects
    trends = [] if field else findings.trends(topics, eras, sums)
    distinctive = findings.distinctions(topics, grouping.names, eras, sums) if field else []
    with_copies = len(trends) + len(distinctive)
    if with_copies and 0 < counts.copies < _LOG_LIKE * counts.rows:
        # Copies are not so many independent documents, so a finding must hold without them too.
        query = _GroupSums(TopicAxis.of(model), grouping, eras, with_copies=False)
        originals = table.ask(query, [*columns, "topics"])
        assert originals is not None
        trends, distinctive = findings.that_hold(trends, distinctive, topics, grouping.names, eras, originals)
    counted, share, low, high = eras.by_column(_figures, sums)
    shown = [at for at, topic in enumerate(topics) if level in (None, topic.level)]
    return Comparison(
        by=field.name if field else DATE,
        kind=field.kind if field else "date",
        unit=unit,
        groups=grouping.names,
        documents=sums.moments.documents[:-1].astype(int).tolist(),
        other_groups=len(counts.values) - len(grouping.names) if field else 0,
        ungrouped=counts.missing,
        topics=[topics[at] for at in shown],
        overall=eras.by_column(lambda _, whole: whole.means[0], sums)[shown],
        counted=counted.T[shown].astype(int),
        share=share.T[shown],
        low=low.T[shown],
        high=high.T[shown],
        rising=[trend for trend in trends if trend.change > 0 and level in (None, trend.level)],
        falling=[trend for trend in trends if trend.change < 0 and level in (None, trend.level)],
        distinctive=[one for one in distinctive if level in (None, one.level)],
        splits=eras.splits(topics),
        due_to_copies=with_copies - len(trends) - len(distinctive),
    )


def _figures(groups: Moments, _: Moments) -> np.ndarray:
    """4 x groups x topics: the number of documents, the share, and the ends of its interval."""
    return np.array(np.broadcast_arrays(groups.documents[:, None], groups.means, *intervals(groups)))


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


def _taking_part(rows: pa.Table, field: Field | None) -> np.ndarray:
    """Which rows are compared. One with no value of a field is among every group's "other documents"."""
    labelled = are_ok(rows)
    return labelled if field else labelled & rows[DATE].is_valid().to_numpy()


@dataclass
class _Counts:
    values: Counter  # documents by value, or by day since 1970
    missing: int
    versions: set[str | None]  # that labelled the rows which take part
    rows: int  # that take part
    copies: int  # among those


@dataclass(frozen=True)
class _ValueCounts:
    field: Field | None

    def part(self, rows: pa.Table) -> _Counts:
        labelled = int(np.count_nonzero(are_ok(rows)))
        rows = rows.filter(_taking_part(rows, self.field))
        numbers, values = self.field.values(rows) if self.field else (np.arange(len(rows)), rows[DATE].cast(pa.int32()))
        counts = Counter(dict(zip(*(one.to_pylist() for one in pc.value_counts(values).flatten()), strict=True)))
        versions = pc.unique(rows[LABELLED_BY]).to_pylist() if LABELLED_BY in rows.column_names else []
        missing = labelled - int(np.count_nonzero(np.bincount(numbers)))
        return _Counts(counts, missing, set(versions), len(rows), int(are_copies(rows).sum()))

    def merge(self, one: _Counts, other: _Counts) -> _Counts:
        one.values.update(other.values)
        one.missing += other.missing
        one.rows += other.rows
        one.copies += other.copies
        one.versions |= other.versions
        if self.field and len(one.values) > _MOST_VALUES:
            raise InputError(f"{self.field.name!r} has over {_MOST_VALUES:,} values, which is too many to compare")
        return one


@dataclass(frozen=True)
class _ByPeriod:
    starts: np.ndarray

    @property
    def names(self) -> list[str]:
        return self.starts.astype(str).tolist()

    def assign(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The numbers of the rows that take part, and pairs of a row's number and its group's."""
        numbers = np.flatnonzero(_taking_part(rows, None))
        days = rows[DATE].cast(pa.int32()).take(numbers).to_numpy()
        return numbers, numbers, np.searchsorted(self.starts.astype(np.int64), days, "right") - 1


@dataclass(frozen=True)
class _ByValue:
    field: Field
    names: list[str]

    def assign(self, rows: pa.Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        taking_part = _taking_part(rows, self.field)
        numbers, values = self.field.values(rows)
        groups = pc.index_in(values, pa.array(self.names, pa.string())).fill_null(-1).to_numpy()
        kept = (groups >= 0) & taking_part[numbers]
        return np.flatnonzero(taking_part), numbers[kept], groups[kept]


@dataclass(frozen=True)
class _GroupSums(TakesCodedIds):
    axis: TopicAxis
    grouping: _ByPeriod | _ByValue
    eras: Eras
    with_copies: bool = True

    def part(self, rows: pa.Table) -> Sums:
        rows = rows if self.with_copies else rows.filter(~are_copies(rows))
        whole, numbers, groups = self.grouping.assign(rows)
        count = len(self.grouping.names)
        numbers = np.concatenate([numbers, whole])
        groups = np.concatenate([groups, np.full(len(whole), count)])
        membership = sp.csr_array((np.ones(len(groups)), (groups, numbers)), shape=(count + 1, len(rows)))
        return self.eras.sums(membership, self.axis.mixtures(rows), rows)

    def merge(self, one: Sums, other: Sums) -> Sums:
        return one + other
