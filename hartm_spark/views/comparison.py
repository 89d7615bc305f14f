"""A comparison in the terminal."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np
from rich.console import RenderableType
from rich.text import Text

from hartm_spark.analysis.comparison.result import MOST_NAMED, Comparison, Distinction, Trend
from hartm_spark.errors import listing
from hartm_spark.views.tree import printable

_BARS = "▁▂▃▄▅▆▇█"
_MOST_BARS = 60
_MOST_TRENDS = 10  # of each level
_MOST_GROUPS = 30
_DISTINCTIONS_PER_GROUP = 3  # of each level


def comparison_lines(found: Comparison) -> Iterator[RenderableType]:
    yield from _by_date(found) if found.kind == "date" else _by_group(found)
    if found.ungrouped:
        yield Text(f"\n{found.ungrouped:,} documents have no {printable(found.by)}.", "dim")
    if found.note:
        yield Text(f"\n{found.note}", "dim")


def _by_date(found: Comparison) -> Iterator[Text]:
    span = f"in periods that start from {found.groups[0]} to {found.groups[-1]}"
    yield Text(f"{sum(found.documents):,} documents by {found.unit}, {span}", "bold")
    if not found.rising and not found.falling:
        yield Text("\nNo topic rose or fell by more than chance would explain.")
    for title, trends in (("Rose", found.rising), ("Fell", found.falling)):
        if trends:
            yield Text.assemble((f"\n{title}", "bold"), (" (share in the earlier half → in the later half)", "dim"))
        for level in sorted({trend.level for trend in trends}):
            yield from (_trend_line(found, one) for one in [t for t in trends if t.level == level][:_MOST_TRENDS])
    yield Text("\nFor every topic's share in every period, with intervals, add --json or --out FILE.csv.", "dim")


def _trend_line(found: Comparison, trend: Trend) -> Text:
    at = [topic.id for topic in found.topics].index(trend.topic)
    figures = f"  {trend.start:5.1%} → {trend.end:5.1%}  "
    line = Text.assemble(figures, (_sparkline(found.share[at], found.counted[at]), "blue"), "  ", _name(trend))
    if parts := found.splits.get(trend.topic):
        how = "part of the fall went to" if trend.change < 0 else "the rise may be that of a part which is now"
        line.append(f"  ({how} the new {listing(parts, MOST_NAMED)})", "dim")
    return line


def _sparkline(shares: np.ndarray, documents: np.ndarray) -> str:
    """A bar for each period, or for several where they are many. A period with no figure is a gap."""
    bins = np.arange(len(shares)) // -(-len(shares) // _MOST_BARS)
    sizes = np.bincount(bins, documents)
    means = np.bincount(bins, np.nan_to_num(shares) * documents) / np.maximum(sizes, 1)
    heights = np.rint(means / max(means.max(), 1e-12) * (len(_BARS) - 1)).astype(int)
    return "".join(_BARS[height] if size else " " for height, size in zip(heights, sizes, strict=True))


def _by_group(found: Comparison) -> Iterator[Text]:
    count = len(found.groups) + found.other_groups
    yield Text(f"Topics that set each {printable(found.by)} apart ({count:,} in all)", "bold")
    columns = {group: at for at, group in enumerate(found.groups)}
    rows = {topic.id: at for at, topic in enumerate(found.topics)}
    by_group = {group: list(own) for group, own in groupby(found.distinctive, lambda one: one.group)}
    if not by_group:
        yield Text("\nNo group differs from the rest by more than chance would explain.")
    for group in list(by_group)[:_MOST_GROUPS]:
        yield Text.assemble(
            (f"\n{printable(group)}", "bold"), (f"  {found.documents[columns[group]]:,} documents", "dim")
        )
        for _, of_level in groupby(by_group[group], lambda one: one.level):
            for one in list(of_level)[:_DISTINCTIONS_PER_GROUP]:
                cell = rows[one.topic], columns[group]
                interval = f"({found.low[cell]:.1%} to {found.high[cell]:.1%})"
                yield Text.assemble(
                    f"  {one.share:6.1%} ", (f"{interval:17}", "dim"), f" {one.rest:5.1%} elsewhere  ", _name(one)
                )
    if by_group and (plain := len(found.groups) - len(by_group)):
        subject = "1 group differs" if plain == 1 else f"{plain:,} groups differ"
        yield Text(f"\n{subject} from the rest by no more than chance would explain.", "dim")
    yield Text("\nFor every topic's share in every group, with intervals, add --json or --out FILE.csv.", "dim")


def _name(found: Trend | Distinction) -> Text:
    return Text.assemble((found.topic, "cyan"), " ", printable(found.name))
