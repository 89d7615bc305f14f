"""Place an outline on a slide: a card for each top topic, in columns, in the largest type that fits.

Lengths are points, from the top left corner, except that a text's width is in ems.
"""

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import NamedTuple

from hartm_spark.views.graph import Graph, colour
from hartm_spark.views.slide.rows import Outline, Row, outlines

WIDTH, HEIGHT = 960, 540  # 13.33 by 7.5 inches
SMALLEST_TYPE = 11
_SIZES = (24, 20, 18, 16, 15, 14, 13, 12, SMALLEST_TYPE)
_MARGIN, _GUTTER = 18, 14
_MOST_COLUMNS = 4
_INK, _GREY = "#1a1a1a", "#595959"
# In ems:
_LINE, _ROW_GAP, _CARD_GAP, _PADDING, _INDENT = 1.18, 0.14, 0.55, 0.35, 1.1
_NARROWEST_NAME = 9
_BOLD = 1.15  # how much wider it is, at most
_UNSTABLE = "†"
_HOW_TO_SEE = "See more with --branch TOPIC, less with --depth N, or all with --format graph-svg or dot."

Measure = Callable[[str], float]


class Label(NamedTuple):
    x: float
    y: float  # the middle of its line
    text: str
    size: float
    colour: str
    bold: bool = False
    to_the_left: bool = False  # whether it ends at x
    topic: str = ""  # of which it is a part


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str


class Elbow(NamedTuple):
    """A line down from (x, top), and then along to (right, y)."""

    x: float
    top: float
    right: float
    y: float
    colour: str
    dashed: bool


class Slide(NamedTuple):
    shapes: list[Box | Elbow | Label]  # from the back to the front
    left_out: str  # what there was no room for, and how to see it


def arial_width(character: str) -> float:
    """No less than its width in Arial, or in the font that a viewer takes for a script that Arial lacks."""
    if unicodedata.combining(character):
        return 0
    if unicodedata.east_asian_width(character) in "WF":
        return 1.0 if character.isalpha() or ord(character) < 0x10000 else 1.3
    for characters, width in (("ijl'|", 0.26), (" .,:;!/\\[]ftI", 0.28), ("r()-", 0.34), ("cksvxyzJ", 0.5)):
        if character in characters:
            return width
    if character in "mwMW%@жмфшщыюЖМФШЩЫЮæœÆŒ":
        return 0.89 if character.islower() or character in "M%" else 1.02
    if ord(character) < 0x530:  # Latin, Greek and Cyrillic
        return (
            0.78
            if character.isupper() or character == "&"
            else 0.56
            if character.isascii() and character.isalnum()
            else 0.62
        )
    return 0.8 if character.isalpha() else 1.0


def slide(graph: Graph, character_width: Measure = arial_width) -> Slide:
    width = cache(lambda text: sum(map(character_width, text)))
    for outline in outlines(graph):
        notes = _notes(outline, graph.left_out, width)
        top_of_notes = HEIGHT - _MARGIN - len(notes) * _LINE * SMALLEST_TYPE
        if placed := _best_fit(outline.rows, top_of_notes - 6 - _MARGIN, width):
            grid, columns = placed
            shapes = [shape for at, rows in enumerate(columns) for shape in grid.shapes(at, rows)]
            for at, note in enumerate(notes):
                shapes.append(
                    Label(_MARGIN, top_of_notes + (at + 0.5) * _LINE * SMALLEST_TYPE, note, SMALLEST_TYPE, _GREY)
                )
            return Slide(shapes, outline.left_out and f"{outline.left_out} {_HOW_TO_SEE}")
    raise AssertionError("one topic always fits")


def _notes(outline: Outline, cut_by_depth: str, width: Measure) -> list[str]:
    """The lines at the foot."""
    key = ["Percentages are shares of the whole collection."]
    if any(row.unstable for row in outline.rows):
        key.append(f"{_UNSTABLE} unstable: another training may well not find it.")
    if any(row.dashed for row in outline.rows):
        key.append("Dashed: shared with a likelier parent.")
    missing = [cut_by_depth, outline.left_out, _HOW_TO_SEE if outline.left_out else ""]
    room = (WIDTH - 2 * _MARGIN) / SMALLEST_TYPE
    return [line for notes in (key, missing) for line in _wrapped(" ".join(filter(None, notes)), room, width)]


def _wrapped(text: str, room: float, width: Measure) -> list[str]:
    """Lines break at spaces, and inside a word only if it is longer than a line."""
    lines = [""]
    for word in text.split():
        if lines[-1] and width(word) <= room < width(f"{lines[-1]} {word}"):
            lines.append("")
        for character in f" {word}" if lines[-1] else word:
            if width(lines[-1] + character) > room and unicodedata.category(character)[0] != "M":
                lines.append("")
            lines[-1] += character
    return [line.strip() for line in lines if line.strip()]


@dataclass(frozen=True)
class _Grid:
    size: float  # of the type
    columns: int
    width: Measure
    gap: float = _ROW_GAP  # between rows, in ems

    @property
    def column_width(self) -> float:
        return (WIDTH - 2 * _MARGIN + _GUTTER) / self.columns - _GUTTER

    def name_start(self, row: Row) -> float:
        """In ems from the column's edge. The share and the mark of an unstable topic stand before it."""
        share = 0 if not row.lead else self._share_width(row) + self.width(f"{_UNSTABLE} ")
        return _PADDING + row.indent * _INDENT + share

    def name_room(self, row: Row) -> float:
        room = self.column_width / self.size - self.name_start(row) - self.width(f" {row.id}") - _PADDING
        return room / _BOLD if row.bold else room

    def lines(self, row: Row) -> list[str]:
        return _wrapped(row.text, self.name_room(row), self.width) or [""]

    def height(self, row: Row) -> float:
        """With the space above it."""
        around = _CARD_GAP + _PADDING if row.indent == 0 else 0
        return (len(self.lines(row)) * _LINE + self.gap + around) * self.size

    def shapes(self, column: int, rows: list[Row]) -> Iterator[Box | Elbow | Label]:
        left = _MARGIN + column * (self.column_width + _GUTTER)
        top = _MARGIN - _CARD_GAP * self.size
        below: dict[int, float] = {}  # by indent: where the line down from the latest row has come to
        for row in rows:
            bottom = top + self.height(row)
            if row.indent == 0:
                top += _CARD_GAP * self.size
                yield Box(left, top, self.column_width, bottom - top, colour(row.hue, 0.87))
            y = (top + bottom - (len(self.lines(row)) - 1) * _LINE * self.size) / 2
            if row.indent:
                x = left + (_PADDING + (row.indent - 0.7) * _INDENT) * self.size
                right = x + 0.55 * _INDENT * self.size
                yield Elbow(x, below[row.indent - 1], right, y, colour(row.hue, 0.42), row.dashed)
                below[row.indent - 1] = y
            below[row.indent] = bottom if row.indent == 0 else y + 0.55 * self.size
            yield from self._labels(row, left, y)
            top = bottom

    def _labels(self, row: Row, left: float, y: float) -> Iterator[Label]:
        is_topic = row.kind == "topic"
        plain = Label(0, y, "", self.size, _INK if is_topic else _GREY, topic=row.id if is_topic else "")
        for at, line in enumerate(self.lines(row)):
            x = left + self.name_start(row) * self.size
            yield plain._replace(x=x, y=y + at * _LINE * self.size, text=line, bold=row.bold)
        if row.lead:
            x = left + (_PADDING + row.indent * _INDENT + self._share_width(row)) * self.size
            yield plain._replace(x=x, text=row.lead, bold=row.bold, to_the_left=True)
            if row.unstable:
                yield plain._replace(x=x + 0.5, text=_UNSTABLE, colour="#a8400a")
        if row.id:
            x = left + self.column_width - _PADDING * self.size
            yield plain._replace(x=x, text=row.id, colour=_GREY, to_the_left=True)

    def _share_width(self, row: Row) -> float:
        widest = max(self.width("00.0%"), self.width(row.lead))
        return widest * 1.05 if row.bold else widest


def _best_fit(rows: list[Row], room: float, width: Measure) -> tuple[_Grid, list[list[Row]]] | None:
    """The grid and its columns. A cut card costs over two sizes of type, and each tenth of names that wrap, one."""
    fits: list[tuple[float, int, _Grid, bool]] = []  # the cost first
    for size, count in product(reversed(_SIZES), range(1, _MOST_COLUMNS + 1)):
        if size > SMALLEST_TYPE and not fits:
            return None
        grid = _Grid(size, count, width)
        if min(map(grid.name_room, rows)) < _NARROWEST_NAME:
            continue
        heights = cache(grid.height)
        for whole in (True, False):
            if (columns := _flow(rows, heights, room, whole)) and len(columns) <= count:
                wrapped = sum(len(grid.lines(row)) > 1 for row in rows) / len(rows)
                fits.append((_SIZES.index(size) + 2.5 * (not whole) + 10 * wrapped, count, grid, whole))
                break
    if not fits:
        return None
    _, _, grid, whole = min(fits, key=lambda fit: fit[:2])
    columns = _evenly(rows, grid, room, whole)
    spare = min((room - sum(map(grid.height, column))) / len(column) for column in columns)
    return replace(grid, gap=grid.gap + min(spare / grid.size, 0.6)), columns


def _evenly(rows: list[Row], grid: _Grid, room: float, whole: bool) -> list[list[Row]]:
    """The shortest columns that hold the rows."""
    heights = cache(grid.height)
    tries = (_flow(rows, heights, room * percent / 100, whole) for percent in range(10, 101, 2))
    return next(columns for columns in tries if columns and len(columns) <= grid.columns)


def _flow(rows: list[Row], height: Callable[[Row], float], room: float, whole: bool) -> list[list[Row]] | None:
    """Fill one column after another. A card that is not kept `whole` goes on below its topics' names."""
    columns: list[list[Row]] = [[]]
    used = 0.0
    above: list[Row] = []  # the topics that the next rows stand under
    for piece in _pieces(rows, whole):
        needed = sum(map(height, piece))
        if used + needed > room:
            columns.append(
                [
                    Row("continued", row.indent, row.hue, f"{row.text} (continued)", row.id)
                    for row in above[: piece[0].indent]
                ]
            )
            used = sum(map(height, columns[-1]))
        if used + needed > room:
            return None
        columns[-1] += piece
        used += needed
        for row in piece:
            above[row.indent :] = [row]
    return columns


def _pieces(rows: list[Row], whole: bool) -> list[list[Row]]:
    """The rows that stay together: a card, or else a topic and its first subtopic."""
    pieces: list[list[Row]] = []
    for row in rows:
        if row.indent and (whole or row.indent > pieces[-1][-1].indent):
            pieces[-1].append(row)
        else:
            pieces.append([row])
    return pieces
