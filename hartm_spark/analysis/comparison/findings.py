"""The topics that rose or fell, and those that set a group apart."""

from itertools import groupby

import numpy as np

from hartm_spark.analysis.comparison.eras import Eras, Sums
from hartm_spark.analysis.comparison.result import Distinction, Trend
from hartm_spark.analysis.comparison.statistics import Moments, group_test, trend_test
from hartm_spark.model.hierarchy import Topic

FALSE_ALARMS = 0.01
"""The chance that a comparison of shuffled documents reports anything at all. It is divided among the tests."""
_DISTINCTIONS_PER_LEVEL = 5


def trends(topics: list[Topic], eras: Eras, sums: Sums) -> list[Trend]:
    """The topics whose change passes the test, the largest change first."""
    start, end, p_values = eras.by_column(_change, sums)
    change = end - start
    p_values = eras.confirmed(change, p_values)
    found = []
    for at in sorted(np.flatnonzero(p_values < FALSE_ALARMS / len(topics)), key=lambda at: -abs(change[at])):
        figures = map(float, (start[at], end[at], change[at], p_values[at]))
        found.append(Trend(topics[at].id, topics[at].name, topics[at].level, *figures))
    return found


def distinctions(topics: list[Topic], names: list[str], eras: Eras, sums: Sums) -> list[Distinction]:
    """For each group and level, the topics that most exceed their share outside the group."""
    share, rest, p_values = eras.by_column(_contrast, sums)
    excess = share - rest
    p_values = eras.confirmed(excess, p_values)
    passed = (p_values < FALSE_ALARMS / p_values.size) & (excess[:, : len(topics)] > 0)
    found = []
    for group, name in enumerate(names):
        for level, columns in groupby(np.flatnonzero(passed[group]), key=lambda at: topics[at].level):
            for at in sorted(columns, key=lambda at: -excess[group, at])[:_DISTINCTIONS_PER_LEVEL]:
                figures = map(float, (share[group, at], rest[group, at], p_values[group, at]))
                found.append(Distinction(name, topics[at].id, topics[at].name, level, *figures))
    return found


def that_hold(
    changes: list[Trend], contrasts: list[Distinction], topics: list[Topic], names: list[str], eras: Eras, sums: Sums
) -> tuple[list[Trend], list[Distinction]]:
    """Those of the findings that other `sums` give too."""
    if changes:
        directions = {(one.topic, one.change > 0) for one in trends(topics, eras, sums)}
        changes = [one for one in changes if (one.topic, one.change > 0) in directions]
    if contrasts:
        pairs = {(one.group, one.topic) for one in distinctions(topics, names, eras, sums)}
        contrasts = [one for one in contrasts if (one.group, one.topic) in pairs]
    return changes, contrasts


def _change(periods: Moments, whole: Moments) -> np.ndarray:
    """3 x topics: the shares in the earlier and the later half, and the p-value of a trend in that direction."""
    if np.count_nonzero(periods.documents) < 2:
        return np.full((3, periods.sums.shape[1]), np.nan)
    direction, p_values = trend_test(periods, whole)
    # The halves meet at the end of whichever period is nearest to the middle document.
    so_far = np.cumsum(periods.documents)
    last_early = np.abs(so_far - so_far[-1] / 2).argmin()
    start = periods.sums[: last_early + 1].sum(0) / so_far[last_early]
    end = periods.sums[last_early + 1 :].sum(0) / (so_far[-1] - so_far[last_early])
    return np.array([start, end, np.where(direction * (end - start) > 0, p_values, 1)])


def _contrast(groups: Moments, whole: Moments) -> np.ndarray:
    """3 x groups x topics: the shares inside and outside each group, and the p-value of their difference."""
    rest = np.maximum(whole.sums - groups.sums, 0) / np.maximum(whole.documents - groups.documents, 1)[:, None]
    return np.array([groups.means, rest, group_test(groups, whole)])
