"""A model's scores in the terminal."""

from collections.abc import Iterator
from typing import Any

from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from hartm_spark.views.tree import printable

_WEAKEST = 5


def score_lines(scores: dict[str, Any]) -> Iterator[RenderableType]:
    levels = scores["levels"]
    table = Table("", box=box.SIMPLE)
    for level in levels:
        table.add_column(f"Level {level['level']}", justify="right")
    table.add_row("topics", *(str(level["topics"]) for level in levels))
    for name in levels[0]["perplexity"]:
        table.add_row(Text(f"perplexity: {printable(name)}"), *(_number(level["perplexity"][name]) for level in levels))
    for key in (key for key, value in levels[-1].items() if isinstance(value, float)):
        table.add_row(key, *(_number(level.get(key)) for level in levels))
    yield table
    for name, counts in scores["tokens"].items():
        yield Text(f"{printable(name)}: {counts['known']:,.0f} tokens scored, {counts['unknown']:,.0f} unknown")
    edges = sorted((edge for level in levels for edge in level.get("edges", ())), key=lambda edge: edge["npmi"])
    if weakest := [f"{edge['parent']} > {edge['child']} ({edge['npmi']:.2f})" for edge in edges[:_WEAKEST]]:
        yield Text(f"Least coherent edges: {', '.join(weakest)}")


def _number(value: float | None) -> str:
    if value is None:
        return ""
    if abs(value) >= 1000:
        return f"{value:,.0f}"
    return f"{value:.5g}" if value > 1 else f"{value:.3f}"
