"""Find the header among the first rows of a CSV file or a sheet, and pair each later row with it."""

import re
from collections.abc import Sequence
from typing import Any

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.columns import (
    MissingColumnError,
    find_column,
    has_text,
    is_usual_text_name,
    likeliest_text,
    missing_text_column,
    wanted_columns,
)
from hartm_spark.inputs.records import BadRecord, Source
from hartm_spark.settings import Settings

HEADER_WITHIN = 100  # rows; titles and notes may stand above it

Rows = Sequence[list[str]]

_NUMBER = re.compile(r"\s*[-+]?\d[-\d.,:/ TZ]*")  # or a date
_YEAR = re.compile(r"(19|20)\d\d")  # which may name a column of numbers
_WORDS_OF_A_NAME = 3
# Below its header, a Qualtrics export has a row of questions, which starts with these, and then a row of import ids.
_SURVEY_LABELS = {"ResponseId": "Response ID", "StartDate": "Start Date", "V1": "ResponseID"}
_SURVEY_IMPORT_ID = re.compile(r"""\{["']ImportId["']:""")
# Below its header, a SurveyMonkey export has a row of the answers' kinds and choices.
_SURVEY_RESPONDENT = {"Respondent ID", "RespondentID", "respondent_id"}


def find_header(rows: Rows, settings: Settings) -> int | None:
    """The place of the row that names the text column and is neither a title above the table nor a row of data."""
    places = [place for place, row in enumerate(rows) if _filled(row)]
    table = [rows[place] for place in places]
    for at, row in enumerate(table):
        if not has_text(settings, row):
            continue
        above, below = table[:at], table[at + 1 :]
        set_apart = at > 0 and places[at - 1] < places[at] - 1 and places[at + 1 : at + 2] == [places[at] + 1]
        if _only_holds_the_number(row, below, settings):
            continue
        if not _is_title(row, below, settings) and not _is_data(row, above, below, set_apart, settings):
            return places[at]
    return None


def no_header(rows: Rows, source: Source, settings: Settings) -> InputError:
    """The error for a table without the text column. It lists what the header seems to be."""
    table = [row for row in rows if _filled(row)]
    usual = sorted(map(_extent, table))[len(table) // 2] if table else 0
    at = next((at for at, row in enumerate(table) if _extent(row) >= usual and 2 * _filled(row) > usual), 0)
    if at and _is_answer_kinds(table[at - 1], table[at]):  # That row may be wider than the header above it.
        at -= 1
    names = [name.strip() for name in table[at]] if table else []
    below = table[at + 1 :]
    data = below[len(_survey_rows(names, below)) :]
    likeliest = likeliest_text([dict(zip(names, row, strict=False)) for row in data])
    error = missing_text_column(source.path, settings, filter(None, names), likeliest)
    if not names or len(data) < len(below) or _names_over_numbers(names, below):
        return error
    number = likeliest_text([dict(zip(numbered_names(len(row)), row, strict=True)) for row in table]) or "1"
    no_names = Message(Option("header", False), " and ", Option("text_column", number))
    if _is_like_the_rest(names, below):
        cause = f"no column {settings.text_column[0]!r}, and its first row looks like data"
        return MissingColumnError(cause, place=source.path, cure=Message("if it has no header, give ", no_names))
    if _is_sentence(likeliest or max(names, key=len), below, int(number) - 1):  # It may be a document, or a question.
        error.cure = Message("if it has no header, give ", no_names, "; otherwise name one of those columns")
    elif not any(map(is_usual_text_name, names)):
        error.cure = Message(error.cure or "", "; or, if it has no header, give ", no_names)
    return error


def numbered_names(width: int) -> list[str]:
    """The columns of a table with no header."""
    return [str(place + 1) for place in range(width)]


def no_such_number(rows: Rows, width: int, source: Source, settings: Settings) -> InputError:
    """The error for a table with no header, if the text column is none of its numbers."""
    names = numbered_names(width)
    likeliest = likeliest_text([dict(zip(names, row, strict=False)) for row in rows])
    return missing_text_column(source.path, settings, names, likeliest)


def _is_like_the_rest(row: list[str], below: Rows) -> bool:
    """Whether a row shows itself to be data: by a value that its column repeats, or by a number above numbers."""
    row = _stripped(row)
    if _names_over_numbers(row, below) or all(cell.isdecimal() for cell in row if cell):  # pandas numbers its columns.
        return False
    others = [_stripped(other) for other in below if _stripped(other) != row]
    for place, cell in enumerate(row):
        column = [other[place] for other in others if place < len(other) and other[place]]
        is_number = _NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell)
        if cell in column or (is_number and column and all(map(_NUMBER.fullmatch, column))):
            return True
    return False


def _is_sentence(cell: str, below: Rows, place: int) -> bool:
    """Whether a cell is too long for a name, and is not a question above its answers."""
    column = [row[place].strip() for row in below if place < len(row)]
    if cell.endswith(("?", "？", ":")) and 2 * sum(other.endswith(cell[-1]) for other in column) < len(column):
        return False
    return len(cell.split()) > _WORDS_OF_A_NAME or cell.endswith(("!", "。")) or (" " in cell and cell.endswith("."))


def starts_a_table(rows: Rows) -> bool:
    """Whether the first row has several names, and numbers under one of them."""
    return bool(rows) and _filled(rows[0]) > 1 and _names_over_numbers(rows[0], rows[1:]) > 0


class Header:
    """A table's column names, and how its rows must look."""

    def __init__(self, cells: list[str], below: Rows, source: Source, settings: Settings) -> None:
        self.as_typed = cells
        self.names = [name.strip() for name in cells]
        used = [name for wanted in ("id", *wanted_columns(settings)) if (name := find_column(wanted, self.names))]
        # Jira gives each of an issue's labels a column of its own, all with one name.
        tags = {find_column(name, self.names) for name in settings.modalities if name not in settings.text_column}
        self._spread: dict[str, list[int]] = {}
        for name in used:
            places = [place for place, other in enumerate(self.names) if other == name]
            if len(places) > 1 and name not in tags:
                raise InputError(f"it has two columns named {name!r}", place=source.path)
            if len(places) > 1:
                self._spread[name] = places
        self.width = len(self.names)
        self.used = [place for place, name in enumerate(self.names) if name in used]
        id_column = find_column(settings.id_column or "id", self.names)
        self.id_place = None if id_column is None else self.names.index(id_column)
        self._needed = 1 + max(map(self.names.index, used))
        # Files that were joined end to end repeat these rows.
        self._heading = [self.names, *(_stripped(padded(row, self.width)) for row in _survey_rows(self.names, below))]
        if not settings.header:
            self._heading = []
        self._model = "the header has" if settings.header else "most rows have"
        self._last_used = {"", *(row[self._needed - 1] for row in self._heading)}

    def fits(self, cells: Sequence[Any]) -> bool:
        """Spreadsheets may pad a row with empty cells, or leave out those at its end."""
        return len(cells) == self.width or (len(cells) >= self._needed and not any(cells[self.width :]))

    def row(self, cells: list[str]) -> dict[str, Any] | BadRecord | None:
        """The cells by name. None for a row that is no document: an empty one, or part of the heading."""
        if len(cells) != self.width:
            if any(map(str.strip, cells)) and not self.fits(cells):
                return BadRecord(f"it has {len(cells)} cells, but {self._model} {self.width}")
            cells = padded(cells, self.width)
        # One cell tells nearly every row from a blank one and from the heading.
        if cells[self._needed - 1].strip() in self._last_used:
            stripped = _stripped(cells)
            if not any(stripped) or stripped in self._heading:
                return None
        row: dict[str, Any] = dict(zip(self.names, cells))  # noqa: B905
        for name, places in self._spread.items():
            row[name] = [cells[place] for place in places]
        return row


def padded(cells: list[str], width: int) -> list[str]:
    return (cells + [""] * width)[:width]


def _only_holds_the_number(row: list[str], below: Rows, settings: Settings) -> bool:
    """Whether the text column was given by its number, and a row of data happens to hold that number."""
    if not all(name.isdecimal() for name in settings.text_column):
        return False
    places = [place for place, cell in enumerate(row) if has_text(settings, [cell])]
    column = [other[place] for other in below for place in places if place < len(other) and other[place].strip()]
    return all(map(_NUMBER.fullmatch, column))


def _is_title(row: list[str], below: Rows, settings: Settings) -> bool:
    if not below:
        return False
    following = below[0]
    if has_text(settings, following) and _evidence(following, below[1:], settings) > _evidence(row, below, settings):
        return True
    wider = [other for other in below if _extent(other) > _extent(row)]
    if 2 * len(wider) <= len(below):
        return False
    # Most rows below are wider. That alone may only mean that the header's last columns have no names.
    is_padded_line = _extent(row) == 1 < len(row)
    return is_padded_line or starts_a_table(wider) or (len(row) < len(wider[0]) and has_text(settings, wider[0]))


def _is_data(row: list[str], above: Rows, below: Rows, set_apart: bool, settings: Settings) -> bool:
    """A row is data if a row above it could be its header, unless it shows itself to be one."""
    possible = [other for other in above if _extent(other) >= _extent(row) and 2 * _filled(other) >= _filled(row)]
    if _extent(row) == 1:  # In a table of one column, only the spaces tell a title from a header.
        possible = [other for other in above if " " not in other[0].strip()] or list(above[3:])
    if not possible:
        return False
    evidence = _evidence(row, below, settings)
    return evidence < 0 or (evidence == 0 and not set_apart)


def _evidence(row: list[str], below: Rows, settings: Settings) -> int:
    """Above 0 for a row that looks like a header, and below 0 for one that looks like data."""
    named = sum(find_column(name, row) is not None for name in {"id", *wanted_columns(settings)})
    numbers = sum(bool(_NUMBER.fullmatch(cell)) for cell in row)
    return named - 1 + _names_over_numbers(row, below) - numbers


def _names_over_numbers(row: list[str], below: Rows) -> int:
    """How many cells of the row are words with nothing but numbers below them."""
    count = 0
    for place, cell in enumerate(row):
        column = [other[place] for other in below if place < len(other) and other[place].strip()]
        if column and cell.strip() and not _NUMBER.fullmatch(cell):
            count += all(map(_NUMBER.fullmatch, column))
    return count


def _survey_rows(names: list[str], below: Rows) -> Rows:
    """The rows of a survey's heading that follow its names. People often delete one of Qualtrics' two."""
    first = [row for row in below if _filled(row)][:2]
    if first and _is_answer_kinds(names, _stripped(first[0])):
        return first[:1]
    for count, row in enumerate(first, 1):
        if all(_SURVEY_IMPORT_ID.match(cell) for cell in row if cell):
            return first[:count]
    pairs = zip(names, first[0] if first else [], strict=False)
    return first[:1] if any(_SURVEY_LABELS.get(name) == cell for name, cell in pairs) else []


def _is_answer_kinds(names: list[str], row: list[str]) -> bool:
    has_no_respondent = names[0] in _SURVEY_RESPONDENT and not row[0]
    return "Open-Ended Response" in row or (has_no_respondent and "Response" in row)


def _stripped(row: list[str]) -> list[str]:
    return [cell.strip() for cell in row]


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _extent(row: list[str]) -> int:
    """The number of cells up to the last one that is not empty."""
    return next((count for count in range(len(row), 0, -1) if row[count - 1].strip()), 0)
