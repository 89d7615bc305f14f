"""A comparison in the terminal."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import TypeVar
from urllib.parse import urlencode

import numpy as np
from rich.text import Text

from hartm_spark.analysis.comparison.effects import Effect, Outcome
from hartm_spark.analysis.comparison.periods import THIN
from hartm_spark.analysis.comparison.result import MOST_NAMED, Comparison, Distinction, Finding, Peak, Trend
from hartm_spark.errors import listing
from hartm_spark.views.tree import printable

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 60
_MOST_LISTED = 10  # of each level
_MOST_GROUPS = 30
_DISTINCTIONS_PER_GROUP = 3  # of each level

Listed = TypeVar("Listed", bound=Finding | Effect)


def comparison_lines(found: Comparison | Outcome, in_full: bool = False, is_saved: bool = False) -> Iterator[Text]:
    """`in_full` cuts no list, and gives each finding its address. `is_saved`: the figures have gone to a file."""
    listed: Sequence[Finding | Effect]
    if isinstance(found, Outcome):
        listed = [one for one in found.effects if one.is_finding]
        yield from _of_outcome(found, listed, in_full)
        missing, column, figures = found.missing, found.outcome, "effect"
    else:
        listed = [*found.rising, *found.falling, *found.peaks, *found.distinctive]
        yield from _by_date(found, in_full) if found.kind == "date" else _by_group(found, in_full)
        missing, column = found.ungrouped, found.by
        figures = f"share in every {'period' if found.kind == 'date' else 'group'}"
    where = "see the CSV file" if is_saved else "add --json or --out FILE.csv"
    yield Text(f"\nFor every topic's {figures}, with intervals, {where}.", "dim")
    if listed:
        is_dated = isinstance(found, Outcome) or found.kind == "date"
        page = "report.html or hartm serve" if is_dated else "hartm serve"
        more = "" if in_full else " --all gives every address."
        yield Text(f"To read a finding's documents, add its address to that of {page}.{more}", "dim")
    if missing:
        yield _lacking(missing, column)
    if found.left_out:
        names = " or no ".join(dict.fromkeys(filter(None, [*found.adjust, found.cluster])))
        yield _lacking(found.left_out, names)
    if found.note:
        yield Text(f"\n{printable(found.note)}", "dim")


def _lacking(count: int, names: str) -> Text:
    subject, verb = ("1 document has", "is") if count == 1 else (f"{count:,} documents have", "are")
    return Text(f"\n{subject} no {printable(names)}, and {verb} left out.", "dim")


def _heading(title: str, found: Comparison | Outcome) -> Text:
    held = f", with {listing(found.adjust)} held fixed" if found.adjust else ""
    clustered = f", clustered by {found.cluster}" if found.cluster else ""
    return Text(printable(title + held + clustered), "bold")


def _by_level(found: Sequence[Listed], line: Callable[[Listed], Text], most: int, in_full: bool) -> Iterator[Text]:
    for level in sorted({one.level for one in found}):
        own = [one for one in found if one.level == level]
        for one in own if in_full else own[:most]:
            yield Text.assemble(line(one), (f"  {_address(one)}" if in_full else "", "dim"))
        if not in_full and len(own) > most:
            yield Text(f"  and {len(own) - most:,} more on level {level}; --all lists them", "dim")


def _first_address(found: Sequence[Finding | Effect], in_full: bool) -> Iterator[Text]:
    if not in_full:
        yield Text(f"  The first one's documents: {_address(min(found, key=lambda one: one.level))}", "dim")


def _by_date(found: Comparison, in_full: bool) -> Iterator[Text]:
    span = f"in periods that start from {found.groups[0]} to {found.groups[-1]}"
    yield _heading(f"{sum(found.documents):,} documents by {found.unit}, {span}", found)
    if not found.rising and not found.falling:
        yield Text("\nNo topic rose or fell for good by more than chance would explain.")
    for title, trends in (("Rose", found.rising), ("Fell", found.falling)):
        if trends:
            what = " (share in the earlier half → in the later half, outside its peaks)"
            yield Text.assemble((f"\n{title}", "bold"), (what, "dim"))
            yield from _by_level(trends, lambda one: _trend_line(found, one), _MOST_LISTED, in_full)
            yield from _first_address(trends, in_full)
    if found.peaks:
        yield Text.assemble(("\nPeaked", "bold"), (" (share then, and at all other times)", "dim"))
        yield from _by_level(found.peaks, lambda one: _peak_line(found, one), _MOST_LISTED, in_full)
        yield from _first_address(found.peaks, in_full)


def _trend_line(found: Comparison, trend: Trend) -> Text:
    at = [topic.id for topic in found.topics].index(trend.topic)
    bars = _sparkline(found.share[at], found.counted[at], np.array(found.documents))
    line = Text.assemble(f"  {trend.start:5.1%} → {trend.end:5.1%}  ", (bars, "blue"), "  ", _name(trend))
    if parts := found.splits.get(trend.topic):
        how = "part of the fall went to" if trend.change < 0 else "the rise may be that of a part which is now"
        line.append(f"  ({how} the new {listing(parts, MOST_NAMED)})", "dim")
    return line


def _peak_line(found: Comparison, peak: Peak) -> Text:
    length = len("1999" if _has_only_years(found) else "1999-12-31")
    days = " to ".join(dict.fromkeys([peak.first[:length], peak.last[:length]])).ljust(2 * length + len(" to "))
    line = Text.assemble(f"  {peak.share:6.1%} ", (f"{peak.rest:6.1%}", "dim"), f"  {days}  ", _name(peak))
    if peak.last == found.last_date:
        line.append("  (at the end: too early to say if it lasts)", "dim")
    return line


def _has_only_years(found: Comparison) -> bool:
    """A column of years is stored as the first day of each."""
    days = [found.last_date or "", *(day for peak in found.peaks for day in (peak.first, peak.last))]
    return "year" in (found.unit or "") and all(day.endswith("-01-01") for day in days)


def _sparkline(shares: np.ndarray, counted: np.ndarray, documents: np.ndarray) -> str:
    """A bar for each period, or for several where they are many. A thin one is a dot, and an empty one a gap.

    All are (periods,). `counted` are the documents that count for the topic. Thin ends are left off.
    """
    thin = min(THIN, np.median(documents[documents > 0]))
    first, last = np.flatnonzero(documents >= thin)[[0, -1]]
    shares, counted = shares[first : last + 1], counted[first : last + 1]
    counted = np.where(np.isnan(shares), 0, counted)
    bins = np.arange(len(shares)) // -(-len(shares) // _MOST_BARS)
    sizes = np.bincount(bins, counted)
    means = np.bincount(bins, np.nan_to_num(shares) * counted) / np.maximum(sizes, 1) * (sizes >= thin)
    heights = np.rint(means / max(means.max(), 1e-12) * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[at] if size >= thin else "·" if size else " " for at, size in zip(heights, sizes, strict=True))


def _by_group(found: Comparison, in_full: bool) -> Iterator[Text]:
    yield _heading(f"Topics that set each {found.by} apart ({len(found.groups) + found.other_groups:,} in all)", found)
    columns = {group: at for at, group in enumerate(found.groups)}
    rows = {topic.id: at for at, topic in enumerate(found.topics)}

    def line(one: Distinction) -> Text:
        cell = rows[one.topic], columns[one.group]
        interval = f"({found.low[cell]:.1%} to {found.high[cell]:.1%})"
        return Text.assemble(
            f"  {one.share:6.1%} ", (f"{interval:17}", "dim"), f" {one.rest:5.1%} elsewhere  ", _name(one)
        )

    by_group = {group: list(own) for group, own in groupby(found.distinctive, lambda one: one.group)}
    if not by_group:
        yield Text("\nNo group differs from the rest by more than chance would explain.")
    for group in list(by_group)[: None if in_full else _MOST_GROUPS]:
        size = f"  {found.documents[columns[group]]:,} documents"
        yield Text.assemble((f"\n{printable(group)}", "bold"), (size, "dim"))
        yield from _by_level(by_group[group], line, _DISTINCTIONS_PER_GROUP, in_full)
        yield from _first_address(by_group[group], in_full)
    if not in_full and len(by_group) > _MOST_GROUPS:
        yield Text(f"\nand {len(by_group) - _MOST_GROUPS:,} more with topics of their own; --all lists them", "dim")
    if by_group and (plain := len(found.groups) - len(by_group) - len(found.inseparable)):
        subject = "1 group has" if plain == 1 else f"{plain:,} groups have"
        yield Text(f"\n{subject} no topic that is commoner there than chance would explain.", "dim")


def _of_outcome(found: Outcome, effects: Sequence[Effect], in_full: bool) -> Iterator[Text]:
    overall = f"a mean of {found.mean:,.4g}" if found.yes is None else f"{found.mean:.1%} {found.yes}"
    yield _heading(f"Topics that go with {found.outcome} ({found.documents:,} documents, {overall})", found)
    yield Text(printable(found.meaning), "dim")
    if not effects:
        yield Text("\nNo topic goes with it by more than chance would explain.")
        return
    scale, unit = (1, "") if found.yes is None else (100, " in percentage points")
    largest = scale * max(abs(one.effect) for one in effects)
    form = f"+,.{max(2 - int(np.floor(np.log10(largest))), 0)}f"

    def line(one: Effect) -> Text:
        interval = f"({scale * one.low:{form}} to {scale * one.high:{form}})"
        return Text.assemble(f"  {scale * one.effect:{form}}".rjust(9), (f" {interval:19}", "dim"), " ", _name(one))

    for title, sign in (("Higher", 1), ("Lower", -1)):
        if own := [one for one in effects if one.effect * sign > 0]:
            yield Text.assemble((f"\n{title}", "bold"), (f" (effect{unit}, and its 95% interval)", "dim"))
            yield from _by_level(own, line, _MOST_LISTED, in_full)
            yield from _first_address(own, in_full)


def _name(found: Finding | Effect) -> Text:
    return Text.assemble((found.topic, "cyan"), " ", printable(found.name))


def _address(found: Finding | Effect) -> str:
    return f"#documents?{urlencode(found.evidence, doseq=True)}"
