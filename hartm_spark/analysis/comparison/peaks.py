"""Find the stretches of dates in which a topic came and went.

A stretch is tested against the documents just before it and against those just after, so no steady rise or fall,
however steep, makes one. Near the first or the last date there is little on one side. There a stretch need only
stand out from the other side, but it must be brief.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hartm_spark.analysis.comparison.timeline import Calendar, Series, stretch_test

_LEAST_ODDS = 1.5  # With enough documents any ripple passes a test, so a peak must be high as well.
_SIDE_RATIO = 4  # A side has so many times the stretch's documents,
_SIDE_PART = 0.1  # and at least this part of all,
_SIDE_DOCUMENTS = 300  # and so many, as far as there are any.
_END_PART = 0.1  # of the dates. A side with fewer, or with fewer documents than the next, is too short to ask.
_END_DOCUMENTS = 100
_LASTING_SIDE = 0.25  # of the stretch's dates. A shorter side may be a lull in what lasts,
_WAY_BACK = 0.75  # unless it has gone so far towards the other side's share.
_AS_GOOD = 6  # of z². A narrower stretch that fits worse by less is preferred.
_LEAST_Z = 3  # No test is passed below it, which spares most of the work.


class Stretch(NamedTuple):
    """The edges of three runs of cells: before it, the stretch itself, and after it. They may be arrays."""

    before: np.ndarray
    start: np.ndarray
    stop: np.ndarray
    after: np.ndarray

    def at(self, chosen: np.ndarray | int) -> "Stretch":
        return Stretch(*(edge[chosen] for edge in self))


@dataclass(frozen=True)
class Found:
    stretch: Stretch
    p_value: float
    strength: float  # z², since p-values run down to 0
    is_dip: bool = False

    @property
    def cells(self) -> slice:
        return slice(int(self.stretch.start), int(self.stretch.stop))


class Scan:
    """Stretches of every length, which all topics with the same documents share."""

    def __init__(self, calendar: Calendar, documents: np.ndarray, false_alarms: float) -> None:
        """`false_alarms` is the chance of any peak in one topic's shuffled documents."""
        self._calendar = calendar
        count = len(calendar)
        widths = np.unique(np.rint(2 ** np.arange(0, np.log2(count), 0.5))).astype(int).tolist()
        starts = [np.append(np.arange(0, count - width, max(width // 4, 1)), count - width) for width in widths]
        stops = [own + width for own, width in zip(starts, widths, strict=True)]
        so_far = np.concatenate([[0], np.cumsum(documents)])
        self._stretches = _with_sides(so_far, np.concatenate(starts), np.concatenate(stops))
        self.limit = false_alarms / len(self._stretches.start)

    def peaks_and_dips(self, series: Series) -> list[Found]:
        """A dip is what another topic's peak leaves.

        Ordinary days look like a peak beside a deep dip of many documents, and the other way round. So each must
        also stand without the stronger ones of the other kind.
        """
        sides = {False: series, True: series.others()}
        candidates = [replace(one, is_dip=is_dip) for is_dip, own in sides.items() for one in self._search(own)]
        found: list[Found] = []
        for one in sorted(candidates, key=lambda one: -one.strength):
            kept = np.ones(len(self._calendar), bool)
            for other in found:
                kept[other.cells] &= other.is_dip == one.is_dip
            kept[one.cells] = True
            rest = sides[one.is_dip].only(kept)
            stretch = _with_sides(rest.running[0], one.stretch.start, one.stretch.stop)
            if kept.all() or self._test(rest, stretch)[0] < self.limit:
                found.append(one)
        return found + [spike for one in found if not one.is_dip for spike in self._spikes_within(series, one.stretch)]

    def is_brief(self, found: Found) -> bool:
        return bool(self._calendar.is_brief(found.stretch.start, found.stretch.stop))

    def _search(self, series: Series) -> list[Found]:
        """The peaks. They do not overlap."""
        strengths = _z_squared(series, self._stretches)
        stretches, strengths = self._stretches.at(strengths > _LEAST_Z**2), strengths[strengths > _LEAST_Z**2]
        if not len(strengths):
            return []
        p_values, of_both_sides = self._test(series, stretches)
        waiting = p_values < self.limit
        taken = np.zeros(len(self._calendar), bool)
        found = []
        while waiting.any():
            best = int(np.argmax(np.where(waiting, strengths, -1)))
            waiting[best] = False
            rough = stretches.at(best)
            stretch = _with_sides(series.running[0], *_narrowed(series, rough))
            p_value = self._test(series, stretch)[0]
            is_peak = p_value < self.limit and not taken[stretch.start : stretch.stop].any()
            if not is_peak and of_both_sides[best] < self.limit:
                stretch, p_value, is_peak = rough, of_both_sides[best], True
            overlapping = (stretches.start < stretch.stop) & (stretches.stop > stretch.start)
            if is_peak:
                found.append(Found(stretch, float(p_value), strengths[best]))
                taken[stretch.start : stretch.stop] = True
                waiting &= ~overlapping
            else:  # It was a piece of a step that lasts to the end.
                waiting &= ~overlapping | (of_both_sides < self.limit)
        return found

    def _spikes_within(self, series: Series, peak: Stretch) -> list[Found]:
        """Single dates that stand out from the rest of a long peak."""
        if self._calendar.is_brief(peak.start, peak.stop) or peak.stop - peak.start < 3:
            return []
        starts = np.arange(int(peak.start), int(peak.stop))
        spikes = _with_sides(series.running[0], starts, starts + 1)
        inside = series.running[:, starts + 1] - series.running[:, starts]
        whole = series.running[:, peak.stop] - series.running[:, peak.start]
        p_values = np.maximum(_higher(inside, whole[:, None] - inside), self._test(series, spikes)[0])
        return [Found(spikes.at(at), float(p_values[at]), 0) for at in np.flatnonzero(p_values < self.limit).tolist()]

    def _test(self, series: Series, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
        """The p-values, and what they would be if both sides were always asked."""
        before, start, stop, after = (series.running[:, edge] for edge in stretch)
        came, went = _higher(stop - start, start - before), _higher(stop - start, after - stop)
        count, documents = len(self._calendar), series.running[0, -1]
        is_first = (stretch.start < _END_PART * count) | (start[0] < _END_DOCUMENTS)
        is_last = (count - stretch.stop < _END_PART * count) | (documents - stop[0] < _END_DOCUMENTS)
        is_brief = self._calendar.is_brief(stretch.start, stretch.stop)
        lasts = _ends_in_a_lull(series, stretch, count) | (~is_brief & _is_part_of_a_plateau(series, stretch))
        of_both = np.where(lasts, 1, np.maximum(came, went))
        of_one = np.minimum(np.where(is_first, went, 1), np.where(is_last, came, 1))
        return np.where(is_brief, np.minimum(of_one, of_both), of_both), of_both


def _with_sides(so_far: np.ndarray, start: np.ndarray, stop: np.ndarray) -> Stretch:
    """`so_far` is (cells + 1,): the documents before each cell."""
    wanted = np.maximum(_SIDE_RATIO * (so_far[stop] - so_far[start]), max(_SIDE_PART * so_far[-1], _SIDE_DOCUMENTS))
    before = np.maximum(np.searchsorted(so_far, so_far[start] - wanted, "right") - 1, 0)
    after = np.minimum(np.searchsorted(so_far, so_far[stop] + wanted), len(so_far) - 1)
    return Stretch(before, start, stop, after)


def _ends_in_a_lull(series: Series, stretch: Stretch, cells: int) -> np.ndarray:
    """Whether the stretch reaches nearly to the first or the last date, and the topic is only partly gone there."""
    before, inside, after = _shares(series, stretch)
    enough = _LASTING_SIDE * (stretch.stop - stretch.start)
    at_first = (stretch.start < enough) & (inside - before < _WAY_BACK * (inside - after))
    at_last = (cells - stretch.stop < enough) & (inside - after < _WAY_BACK * (inside - before))
    return at_first | at_last


def _is_part_of_a_plateau(series: Series, stretch: Stretch) -> np.ndarray:
    """Whether the dates right beside the stretch are about as high, and only those further off make a side low."""
    reach = (stretch.stop - stretch.start + 1) // 2
    near = stretch._replace(
        before=np.maximum(stretch.before, stretch.start - reach), after=np.minimum(stretch.after, stretch.stop + reach)
    )
    before, inside, after = _shares(series, near)
    return ~_is_far_above(inside, np.maximum(before, after))


def _shares(series: Series, stretch: Stretch) -> np.ndarray:
    """(3, ...): the topic's share before the stretch, in it, and after it. It is 0 where there is no document."""
    runs = np.diff([series.running[:2, edge] for edge in stretch], axis=0)
    return runs[:, 1] / np.maximum(runs[:, 0], 1)


def _is_far_above(high: np.ndarray, low: np.ndarray) -> np.ndarray:
    return (high > low) & (high * (1 - low) >= _LEAST_ODDS * low * (1 - high))


def _higher(inside: np.ndarray, side: np.ndarray) -> np.ndarray:
    """The one-sided p-value that a stretch is far above a side. Both are (3, ...): documents, sums and squares."""
    both = inside + side
    part = inside[0] / both[0]
    high, low = (np.clip(one[1] / np.maximum(one[0], 1), 0, 1) for one in (inside, side))
    is_high = (side[0] > 0) & _is_far_above(high, low)
    p_values = stretch_test(both, inside[1] - part * both[1], inside[0] * (1 - part), np.maximum(part, 1 - part))
    return np.where(is_high, p_values / 2, 1)


def _z_squared(series: Series, stretch: Stretch) -> np.ndarray:
    """How far a stretch stands above its two sides together; 0 if it lies below."""
    documents, sums, squares = series.running
    size, total = documents[stretch.after] - documents[stretch.before], sums[stretch.after] - sums[stretch.before]
    variance = np.maximum((squares[stretch.after] - squares[stretch.before] - total**2 / size) / size, 1e-9)
    inside = documents[stretch.stop] - documents[stretch.start]
    excess = np.maximum(sums[stretch.stop] - sums[stretch.start] - inside / size * total, 0)
    return excess**2 / np.maximum(inside * (1 - inside / size), 0.1) / variance


def _narrowed(series: Series, rough: Stretch) -> tuple[np.ndarray, np.ndarray]:
    """The start and the stop that fit best between the same outer edges, each moved in turn."""
    for slack in (0, 0, _AS_GOOD):
        starts = np.arange(int(rough.before), int(rough.stop))
        fits = _z_squared(series, rough._replace(start=starts))
        rough = rough._replace(start=starts[fits >= fits.max() - slack][-1])
        stops = np.arange(int(rough.start), int(rough.after)) + 1
        fits = _z_squared(series, rough._replace(stop=stops))
        rough = rough._replace(stop=stops[fits >= fits.max() - slack][0])
    return rough.start, rough.stop
