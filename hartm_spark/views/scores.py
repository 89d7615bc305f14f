"""A model's scores in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views import stability
from hartm_spark.views.confusion import accuracy_lines
from hartm_spark.views.tree import printable

_WEAKEST = 5


def score_lines(model: Hierarchy, scores: dict[str, Any]) -> Iterator[RenderableType]:
    levels = scores["levels"]
    statuses = sorted(scores["statuses"].items(), key=lambda status: -status[1])
    yield Text(f"Documents: {', '.join(f'{count:,} {status}' for status, count in statuses)}")
    if scores.get("labelled"):
        yield from accuracy_lines(model, scores)
    elif "labelled" in scores:
        yield Text("No document has a label, so there is no accuracy.")
    table = Table("", box=box.SIMPLE)
    for level in levels:
        table.add_column(f"Level {level['level']}", justify="right")
    table.add_row("topics", *(str(level["topics"]) for level in levels))
    for name in levels[0]["perplexity"]:
        table.add_row(Text(f"perplexity: {printable(name)}"), *(_number(level["perplexity"][name]) for level in levels))
    figures = (key for level in reversed(levels) for key, value in level.items() if isinstance(value, float))
    for key in dict.fromkeys(figures):
        table.add_row(key, *(_number(level.get(key)) for level in levels))
    yield table
    for name, counts in scores["tokens"].items():
        line = f"{printable(name)}: {counts['known']:,.0f} tokens scored, {counts['unknown']:,.0f} unknown"
        yield Text(line + f", {counts['ignored']:,.0f} ignored (stop words and the like)" * bool(counts["ignored"]))
    edges = sorted((edge for level in levels for edge in level.get("edges", ())), key=lambda edge: edge["npmi"])
    if weakest := [f"{edge['parent']} > {edge['child']} ({edge['npmi']:.2f})" for edge in edges[:_WEAKEST]]:
        yield Text(f"Least coherent edges: {', '.join(weakest)}")
    if summary := stability.summary(model.subjects):
        yield Text(summary)
    unstable = sorted(filter(stability.is_unstable, model.subjects), key=lambda topic: topic.stability or 0)
    if weakest := [f"{topic.id} ({topic.stability:.2f})" for topic in unstable[:_WEAKEST]]:
        yield Text(f"Least stable topics: {', '.join(weakest)}")


def _number(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.5g}" if value > 1 else f"{value:.3f}"
