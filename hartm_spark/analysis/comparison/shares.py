"""Compare groups of documents. One pass over the table finds the groups, and one sums their mixtures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.analysis.comparison import findings, periods
from hartm_spark.analysis.comparison.adjusting import Adjustment
from hartm_spark.analysis.comparison.columns import DATE, find_column
from hartm_spark.analysis.comparison.controls import Controls
from hartm_spark.analysis.comparison.eras import Eras, Sums
from hartm_spark.analysis.comparison.grouping import ByPeriod, ByValue, Grouping
from hartm_spark.analysis.comparison.result import Comparison, Distinction, Finding, Peak, Trend
from hartm_spark.analysis.comparison.sample import Sample, shown_places, take_sample
from hartm_spark.analysis.comparison.statistics import FALSE_ALARMS, intervals, spread_of_means
from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy


def compare(
    model: Hierarchy,
    table: DocumentTable,
    by: str = DATE,
    level: int | None = None,
    unit: str | None = None,
    most_groups: int = 200,
    adjust: Sequence[str] = (),
    cluster: str | None = None,
) -> Comparison:
    """Each topic's share in each period, or in each of a field's commonest values. `level` None means all levels."""
    shown = shown_places(model, level)
    column = find_column(model, table, by, "to compare by")
    if column.field and unit:
        raise InputError(f"a period goes with dates, not with {column.name!r}")
    controls = Controls.of(model, table, column, adjust, cluster)
    sample, census = take_sample(model, table, column, controls)
    topics = model.subjects
    grouping: Grouping
    if column.field:
        grouping = ByValue.of(column, census.values, most_groups)
    else:
        grouping = ByPeriod.of(census.values, unit, len(topics))

    measured = _measure(model, table, sample, grouping, shown)
    if measured.inseparable.any() and not (measured.documents * ~measured.inseparable).any():
        raise InputError(
            f"{listing(map(repr, controls.adjusted_for))} fully determines {column.name!r}, or nearly, "
            "so nothing is left to compare once it is held fixed"
        )
    found = measured.findings
    if found and census.has_copies:
        originals = _measure(model, table, replace(sample, with_copies=False), grouping, shown)
        opinions = findings.second_opinions(found, originals.findings)
        found = [one for one, p_value in zip(found, opinions, strict=True) if p_value is not None]

    trends = sorted((one for one in found if isinstance(one, Trend)), key=lambda one: -abs(one.change))
    peaks = [one for one in found if isinstance(one, Peak)]
    distinctive = [one for one in found if isinstance(one, Distinction)]
    place_of = {name: place for place, name in enumerate(grouping.names)}
    counted, share, low, high = measured.figures[:, shown]
    dated = grouping if isinstance(grouping, ByPeriod) else None
    return Comparison(
        by=column.name,
        kind=column.field.kind if column.field else "date",
        unit=dated.unit if dated else None,
        groups=grouping.names,
        last_days=periods.last_days(dated.starts, dated.unit).astype(str).tolist() if dated else None,
        last_date=str(dated.lasts[-1]) if dated else None,
        ordered=isinstance(grouping, ByPeriod) or grouping.ordered,
        documents=measured.documents.astype(int).tolist(),
        other_groups=0 if dated else len(census.values) - len(grouping.names),
        ungrouped=census.missing,
        adjust=controls.adjusted_for,
        cluster=controls.clustered_by,
        cluster_count=controls.cluster_count,
        left_out=census.left_out,
        inseparable=[grouping.names[at] for at in np.flatnonzero(measured.inseparable)],
        topics=[topics[at] for at in shown],
        overall=measured.overall[shown],
        counted=np.nan_to_num(counted).astype(int),
        share=share,
        low=low,
        high=high,
        rising=[one for one in trends if one.change > 0],
        falling=[one for one in trends if one.change < 0],
        peaks=sorted(peaks, key=lambda one: (one.rest - one.share) * one.documents**0.5),
        distinctive=sorted(distinctive, key=lambda one: (place_of[one.group], one.level, one.rest - one.share)),
        splits=sample.eras.splits(topics),
        due_to_copies=len(measured.findings) - len(found),
    )


@dataclass
class _Measured:
    documents: np.ndarray  # (groups,)
    inseparable: np.ndarray  # (groups,): whether the held columns fully determine each
    figures: np.ndarray  # 4 x columns x groups: the documents that count, the share, and the ends of its interval
    overall: np.ndarray  # (columns,)
    findings: list[Finding]


def _measure(
    model: Hierarchy, table: DocumentTable, sample: Sample, grouping: Grouping, shown: np.ndarray
) -> _Measured:
    """Era by era, since the topics of each have their own rows."""
    axis, eras, subjects = TopicAxis.of(model), sample.eras, model.subjects
    sums = sample.ask(table, _CellSums(axis, grouping, eras))
    count, width = len(grouping.names), len(eras.firsts)
    documents = grouping.groups @ sums.moments.documents[:-1]
    measured = _Measured(
        documents, np.zeros(count, bool), np.full((4, width, count), np.nan), np.full(width, np.nan), []
    )
    false_alarms = FALSE_ALARMS / len(subjects)
    own: list[Finding] = []
    given_back: list[Finding] = []
    for era, columns, moments in eras.by_era(sums, shown):
        cells, whole = moments[:-1], moments[-1:]
        if not cells.documents.any():
            continue
        adjustment = Adjustment(table, axis, replace(sample, era=era), grouping, columns) if sample.controls else None
        cells = adjustment.adjusted(cells) if adjustment else cells
        groups = cells.pooled(grouping.groups)
        spread, robust = adjustment.spreads() if adjustment else (spread_of_means(groups), np.zeros(groups.sums.shape))
        ends = intervals(groups, spread, adjusted=bool(sample.controls.adjust))
        figures = np.array(np.broadcast_arrays(groups.documents[:, None], groups.means, *ends))
        if adjustment:
            figures[1:, adjustment.inseparable] = np.nan
            robust[adjustment.inseparable] = 1
            if whole.documents[0] == sums.moments.documents[-1]:
                measured.inseparable = adjustment.inseparable
        measured.figures[:, columns] = figures.swapaxes(1, 2)
        measured.overall[columns] = whole.means[0]

        topics = [subjects[at] for at in eras.places[columns]]
        if isinstance(grouping, ByPeriod):
            found = findings.over_time(topics, grouping, cells, adjustment, false_alarms)
        else:
            found = findings.among_groups(topics, grouping, groups, whole, robust, false_alarms)
        for at, one in found:
            (own if columns[at] < eras.topics else given_back).append(one)

    # A finding about a topic that lost a part must also hold with that part given back.
    origins = {subjects[at].id for at in eras.origins}
    for one, p_value in zip(own, findings.second_opinions(own, given_back), strict=True):
        if one.topic not in origins or p_value is not None:
            measured.findings.append(replace(one, p_value=max(one.p_value, p_value or 0)))
    return measured


@dataclass(frozen=True)
class _CellSums:
    axis: TopicAxis
    grouping: Grouping
    eras: Eras

    def part(self, rows: pa.Table) -> Sums:
        everyone = sp.csr_array(np.ones((1, len(rows))))
        membership = sp.csr_array(sp.vstack([self.grouping.cells(rows).T, everyone], format="csr"))
        return self.eras.sums(membership, self.axis.mixtures(rows), rows)

    def merge(self, one: Sums, other: Sums) -> Sums:
        return one + other
