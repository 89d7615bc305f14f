"""The topics that rose, fell or peaked, and those that set a group apart.

Each function gives pairs of a column of the sums and a finding. `topics` has the topic that each column stands for.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from hartm_spark.analysis.comparison.adjusting import Adjustment
from hartm_spark.analysis.comparison.grouping import ByPeriod, ByValue
from hartm_spark.analysis.comparison.peaks import Found, Scan
from hartm_spark.analysis.comparison.result import Distinction, Finding, Peak, Trend
from hartm_spark.analysis.comparison.statistics import Moments, group_test
from hartm_spark.analysis.comparison.timeline import Calendar, Series
from hartm_spark.analysis.comparison.trends import Change, lasting_change
from hartm_spark.model.hierarchy import Topic

_SLOPES = 0.25  # of a long peak's length. So much on each side stays out of a trend too.
_MOST_SPIKES = 0.2  # of the dates. Where more have some topic's spike, spikes are what is usual.
_MOST_DOUBTED = 5  # long peaks of a level


def over_time(
    topics: list[Topic], grouping: ByPeriod, cells: Moments, adjustment: Adjustment | None, false_alarms: float
) -> list[tuple[int, Finding]]:
    """`false_alarms` is one topic's. Half of it goes to peaks, and half to trends."""
    filled = np.flatnonzero(cells.documents)
    if len(filled) < 2:
        return []
    calendar = Calendar(grouping.firsts[filled], grouping.lasts[filled])
    documents = cells.documents[filled]
    limit = false_alarms / 2
    scan = Scan(calendar, documents, limit)
    found: list[tuple[int, Finding]] = []
    contrasts = []  # for each finding, its column and the weights by cell that test it

    def add(column: int, finding: Finding, weights: np.ndarray) -> None:
        found.append((column, finding))
        if adjustment:
            contrasts.append((column, np.bincount(filled, weights, len(cells.documents))))

    all_series = [Series(documents, *own) for own in zip(cells.sums[filled].T, cells.squares[filled].T, strict=True)]
    # `replace` drops the running sums that a scan leaves in a series.
    unusual = [scan.peaks_and_dips(replace(series)) for series in all_series]
    peaks: dict[int, list[Found]] = defaultdict(list)
    for topic, own in zip(topics, unusual, strict=True):
        peaks[topic.level] += [one for one in own if not one.is_dip]
    crowded_out = {level: _crowded_out(own, scan, len(filled)) for level, own in peaks.items()}
    for column, (topic, series) in enumerate(zip(topics, all_series, strict=True)):
        spikes, doubted = crowded_out[topic.level]
        usual = ~spikes
        for one in unusual[column]:
            slopes = 0 if scan.is_brief(one) else round(_SLOPES * (one.cells.stop - one.cells.start))
            usual[max(one.cells.start - slopes, 0) : one.cells.stop + slopes] = False
            if not one.is_dip:
                add(column, _peak(topic, series, calendar, one), _against_sides(documents, one))
        if change := lasting_change(series.only(usual), calendar, limit, doubted):
            add(column, _trend(topic, calendar, change), change.weights)
    if not adjustment:
        return found
    return [
        (column, replace(one, p_value=max(one.p_value, p_value)))
        for (column, one), p_value in zip(found, adjustment.p_values(cells, contrasts), strict=True)
        if p_value < (scan.limit if isinstance(one, Peak) else limit)
    ]


def among_groups(
    topics: list[Topic], grouping: ByValue, groups: Moments, whole: Moments, robust: np.ndarray, false_alarms: float
) -> list[tuple[int, Finding]]:
    """`robust` is groups x columns: p-values that allow for the controls, or zeros."""
    others = (whole.documents - groups.documents)[:, None]
    share, rest = groups.means, np.clip((whole.sums - groups.sums) / np.maximum(others, 1), 0, 1)
    p_values = np.maximum(group_test(groups, whole), robust)
    passed = (p_values < false_alarms / len(grouping.names)) & (share > rest) & (others > 0)
    found: list[tuple[int, Finding]] = []
    for group, column in np.argwhere(passed).tolist():
        topic, name = topics[column], grouping.names[group]
        evidence = {"topic": topic.id, "filter": [f"{grouping.column.name}:{name}"]}
        inside, outside, p_value = (float(one[group, column]) for one in (share, rest, p_values))
        found.append((column, Distinction(name, topic.id, topic.name, topic.level, inside, outside, p_value, evidence)))
    return found


def second_opinions(found: Sequence[Finding], others: Iterable[Finding]) -> list[float | None]:
    """For each finding, the p-value of the same one among the others, or None."""
    by_claim = defaultdict(list)
    for other in others:
        by_claim[other.claim].append(other)
    return [
        min((other.p_value for other in by_claim[one.claim] if _at_same_time(one, other)), default=None)
        for one in found
    ]


def _crowded_out(peaks: list[Found], scan: Scan, cells: int) -> tuple[np.ndarray, list[slice]]:
    """A level's peaks lower its other topics, each perhaps too little for a dip, and that is no trend of theirs.

    This gives (cells,), those with a brief peak, which no trend counts; and the strongest long peaks.
    """
    spikes = np.zeros(cells, bool)
    for one in peaks:
        spikes[one.cells] |= scan.is_brief(one)
    long_ones = sorted((one for one in peaks if not scan.is_brief(one)), key=lambda one: -one.strength)
    return spikes & (spikes.mean() <= _MOST_SPIKES), [one.cells for one in long_ones[:_MOST_DOUBTED]]


def _at_same_time(one: Finding, other: Finding) -> bool:
    if isinstance(one, Peak) and isinstance(other, Peak):
        return one.first <= other.last and other.first <= one.last
    return True


def _trend(topic: Topic, calendar: Calendar, change: Change) -> Trend:
    start, end = change.start, change.end
    first, last = calendar.days(change.middle, len(calendar)) if end > start else calendar.days(0, change.middle)
    evidence = {"topic": topic.id, "from": first, "to": last}
    return Trend(topic.id, topic.name, topic.level, start, end, end - start, change.p_value, evidence)


def _peak(topic: Topic, series: Series, calendar: Calendar, found: Found) -> Peak:
    inside = np.zeros(len(calendar), bool)
    inside[found.cells] = True
    first, last = calendar.days(found.cells.start, found.cells.stop)
    figures = series.mean(inside), series.mean(~inside), int(series.documents[inside].sum()), found.p_value
    return Peak(
        topic.id, topic.name, topic.level, first, last, *figures, {"topic": topic.id, "from": first, "to": last}
    )


def _against_sides(documents: np.ndarray, found: Found) -> np.ndarray:
    """(cells,): weights that give a peak's mean less that of its two sides."""
    around = slice(int(found.stretch.before), int(found.stretch.after))
    inside = documents[found.cells].sum()
    weights = np.zeros(len(documents))
    weights[around] = -1 / (documents[around].sum() - inside)
    weights[found.cells] = 1 / inside
    return weights
