"""Accuracy and a confusion table in the terminal: a grid for a few labels, and a line each for more."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hartm_spark.analysis.accuracy import NO_TOPIC
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.tree import printable

_MOST_IN_GRID = 6  # labels; with their names, so many columns still fit a terminal of 80
_MOST_LINES = 30  # about a screen
_MISTAKES = 2  # for each label
_LABEL_WIDTH = 24
_MATCHING = {
    "name": "labels matched with your categories by name",
    "overlap": "by the best one-to-one matching of labels with topics",
    "both": "by name where a label has a category, the rest by the best one-to-one matching",
}


def accuracy_lines(model: Hierarchy, scores: dict[str, Any]) -> Iterator[RenderableType]:
    levels = scores["levels"]
    count = len(levels[0]["labels"])
    yield Text(f"\nAccuracy on {scores['labelled']:,} documents with {count:,} label{'s' * (count != 1)}", "bold")
    for level in levels:
        yield Text.assemble(
            f"  Level {level['level']}: ", (f"{level['accuracy']:5.1%}", "bold"), f"  {_MATCHING[level['matching']]}"
        )
        if note := _ceiling(level, count):
            yield Text(f"{'':18}{note}", "dim")
    if lost := sum(row.get(NO_TOPIC, 0) for row in levels[0]["confusion"].values()):
        yield Text(f"  Documents with no topic count as wrong: {lost:,}")

    # The level that is meant to have the labels: one with their categories, or else with about as many topics.
    shown = min(levels, key=lambda level: (level["matching"] != "name", abs(math.log(level["topics"] / count))))
    yield Text(f"\nConfusion on level {shown['level']}", "bold")
    yield _grid(model, shown) if count <= _MOST_IN_GRID else _list(shown)
    if count > _MOST_LINES:
        yield Text(f"These {_MOST_LINES} of {count:,} labels have the most mistakes. The JSON has all.\n", "dim")


def _ceiling(level: dict[str, Any], labels: int) -> str | None:
    """Why a one-to-one matching must miss."""
    topics = level["topics"]
    if level["matching"] != "overlap" or topics == labels:
        return None
    if topics < labels:
        return f"{labels - topics:,} of the labels can get no topic"
    return f"{topics - labels:,} of the topics can get no label; see label_purity"


def _grid(model: Hierarchy, level: dict[str, Any]) -> Table:
    """A row for each label, and its topic in the same place among the columns. The largest other topics follow."""
    labels, confusion = level["labels"], level["confusion"]
    own = [topic for one in labels.values() for topic in one["topics"] if model.topic(topic).level == level["level"]]
    totals = sum(map(Counter, confusion.values()), Counter[str]())
    unmatched = [topic for topic, _ in totals.most_common() if topic != NO_TOPIC]
    columns = list(dict.fromkeys([*own, *unmatched]))[:_MOST_IN_GRID]
    cells = {label: dict.fromkeys([*columns, "other", NO_TOPIC], 0) for label in labels}
    for label, row in confusion.items():
        for topic, count in row.items():
            cells[label][topic if topic in cells[label] else "other"] += count
    rest = [column for column in ("other", NO_TOPIC) if any(row[column] for row in cells.values())]
    names = "\n".join(f"{topic} {printable(model.topic(topic).name)}" for topic in columns)
    table = _table("right", *columns, *rest, caption=Text(names))
    for label, row in cells.items():
        right = labels[label]["topics"]
        figures = (Text(f"{row[topic]:,}", "bold" if topic in right else "") for topic in (*columns, *rest))
        table.add_row(_label(label), _share_right(labels[label]), *figures)
    return table


def _list(level: dict[str, Any]) -> Table:
    """The labels with the most mistakes first. A topic is called by its label, if it has one."""
    labels = level["labels"]
    label_of = {topic: label for label, one in reversed(labels.items()) for topic in one["topics"]}
    table = _table("docs", "right")
    table.add_column("topic", no_wrap=True)
    table.add_column("the others went mostly to")
    for label in sorted(labels, key=lambda label: labels[label]["right"] - labels[label]["documents"])[:_MOST_LINES]:
        one = labels[label]
        mistakes = [
            Text.assemble(_label(label_of.get(topic, "no topic" if topic == NO_TOPIC else topic)), f" ({count:,})")
            for topic, count in islice(one["mistakes"].items(), _MISTAKES)
        ]
        topics = " ".join(one["topics"]) or "-"
        table.add_row(_label(label), f"{one['documents']:,}", _share_right(one), topics, Text(", ").join(mistakes))
    return table


def _table(*figures: str, caption: Text | None = None) -> Table:
    table = Table("label", box=box.SIMPLE, padding=(0, 1, 0, 0), caption=caption, caption_justify="left")
    for name in figures:
        table.add_column(name, justify="right", no_wrap=True)
    return table


def _share_right(outcome: dict[str, Any]) -> str:
    return f"{outcome['right'] / outcome['documents']:.0%}"


def _label(label: str) -> Text:
    """A long one loses its middle, since paths and codes differ at their ends."""
    text = printable(label)
    half = _LABEL_WIDTH // 2
    return Text(text if len(text) <= _LABEL_WIDTH else f"{text[: half - 1]}…{text[-half:]}")
