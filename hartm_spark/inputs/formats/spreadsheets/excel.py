"""Workbooks. Every visible sheet that has the text column is read."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, islice, repeat
from typing import Any, BinaryIO, NamedTuple, TypeVar

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import has_text
from hartm_spark.inputs.formats.spreadsheets.headers import (
    HEADER_WITHIN,
    Header,
    find_header,
    no_header,
    no_such_number,
    numbered_names,
    padded,
)
from hartm_spark.inputs.formats.spreadsheets.totals import Totals
from hartm_spark.inputs.opening.compression import check_unpacked_size
from hartm_spark.inputs.opening.streams import as_input_error
from hartm_spark.inputs.records import BadRecord, OwnRow, Reader, Record, Source
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.inputs.values.cells import as_string
from hartm_spark.settings import Settings

_T = TypeVar("_T")
_UNSAVED = "has no saved value; open the workbook in a spreadsheet, recalculate it and save it"
_MAX_ROWS = 1_048_576  # Excel's own limit
# Strict Open XML differs from the usual kind in these names, as far as cells go.
_STRICT = {
    b"http://purl.oclc.org/ooxml/spreadsheetml/main": b"http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    b"http://purl.oclc.org/ooxml/officeDocument/relationships": (
        b"http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    ),
}
_MAIN = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"


class _Row(NamedTuple):
    texts: list[str]
    values: list[Any]  # with numbers and dates as such


@dataclass
class _Sheet:
    name: str
    rows: Iterator[_Row]
    hidden: set[int] = field(default_factory=set)  # rows, from 1
    unsaved: set[tuple[int, int]] = field(default_factory=set)  # formulas with no value: rows from 1, columns from 0


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    return (record for record, *_ in _table_rows(stream, source, settings) if record)


def own_rows(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[OwnRow]:
    """A note beside the table is in a column without a name."""
    keys_of = lru_cache(lambda header, width: OwnRow.keys(padded(header.as_typed, width)))
    for record, values, header, sheet in _table_rows(stream, source, settings):
        width = max((place + 1 for place, value in enumerate(values) if value not in (None, "")), default=0)
        keys = keys_of(header, max(width, header.width)) if width or record else []
        yield OwnRow(record, dict(zip(keys, chain(values, repeat(None)), strict=False)), sheet)


def _table_rows(
    stream: BinaryIO, source: Source, settings: Settings
) -> Iterator[tuple[Record | None, list[Any], Header, str]]:
    """For each row below a header: its record if it is a document, its values, that header, and its sheet's name."""
    number = 0
    others: list[list[list[str]]] = []  # the first rows of the sheets that have no text column
    has_table = has_unsaved = False
    for sheet in _checked(_open(stream.read())):
        rows = _checked(sheet.rows)
        first_rows = list(islice(rows, HEADER_WITHIN + 10))
        head = [row.texts for row in first_rows]
        if (found := _header_of(head, source, settings)) is None:
            others.append(head)
            has_unsaved |= bool(sheet.unsaved)
            continue
        has_table = True
        above, header = found
        totals = Totals(header, settings)
        for line, (cells, values) in enumerate(chain(first_rows[above:], rows), above + 1):
            # Cells cannot slip in a sheet as they can in CSV, so one beside the table is only a note.
            cells = padded(cells, header.width)
            if totals.is_row(cells):
                yield None, values, header, sheet.name
                continue
            unsaved = [header.names[column] for column in header.used if (line, column) in sheet.unsaved]
            row = BadRecord(f"the formula in its column {unsaved[0]!r} {_UNSAVED}") if unsaved else header.row(cells)
            number += row is not None
            record = None if row is None else Record(source, number, "", row, line, line in sheet.hidden)
            yield record, values, header, sheet.name
    if not has_table and any(any(map(any, head)) for head in others):
        fullest = max(others, key=lambda head: sum(map(any, head)))
        if settings.header:
            raise no_header(fullest, source, settings)
        raise no_such_number(fullest, max(map(len, fullest)), source, settings)
    if not has_table and has_unsaved:
        raise InputError(f"each of its formulas {_UNSAVED}")


EXCEL = Reader(
    records, parse_rows, names=r".*\.(xlsx|xlsm|xls|xlsb|ods)", binary=True, compressed=True, own_rows=own_rows
)


def _header_of(head: list[list[str]], source: Source, settings: Settings) -> tuple[int, Header] | None:
    """The number of rows above a sheet's data, and its header. None if it lacks the text column."""
    width = max(map(len, head), default=0)
    if not settings.header:
        names = numbered_names(width)
        return (0, Header(names, [], source, settings)) if has_text(settings, names) else None
    if (place := find_header(head, settings)) is None:
        return None
    return place + 1, Header(padded(head[place], width), head[place + 1 :], source, settings)


def _checked(items: Iterator[_T]) -> Iterator[_T]:
    with as_input_error("it is not a workbook, or is damaged or has a password"):
        yield from items


def _open(data: bytes) -> Iterator[_Sheet]:
    """The visible sheets."""
    if not data.startswith(b"PK"):
        yield from _other_sheets(data)
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_unpacked_size(sum(part.file_size for part in archive.infolist()), len(data))
    main = next((name for name in archive.namelist() if name.endswith("workbook.xml")), None)
    yield from _xlsx_sheets(data, archive.read(main)) if main else _other_sheets(data)


def _xlsx_sheets(data: bytes, main: bytes) -> Iterator[_Sheet]:
    """openpyxl streams the rows, so one stray cell in a far corner costs no memory. `main` is workbook.xml."""
    import openpyxl

    if any(name in main for name in _STRICT):
        data = _from_strict(data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns about styles and extensions that do not matter here.
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    if not workbook.sheetnames:
        raise ValueError("no sheet is found in it")
    is_uncalculated = bool(re.search(rb"""fullCalcOnLoad=["'](1|true)""", main))
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
            with sheet._get_source() as xml:
                hidden, unsaved = _hidden_and_unsaved(xml, is_uncalculated)
            yield _Sheet(sheet.title, _shown_rows(sheet, unsaved), hidden, unsaved)


def _from_strict(data: bytes) -> bytes:
    """openpyxl finds no sheets under the strict names."""
    usual = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as strict, zipfile.ZipFile(usual, "w") as archive:
        for name in strict.namelist():
            part = strict.read(name)
            for old, new in _STRICT.items():
                part = part.replace(old, new)
            archive.writestr(name, part)
    return usual.getvalue()


def _hidden_and_unsaved(xml: BinaryIO, is_uncalculated: bool) -> tuple[set[int], set[tuple[int, int]]]:
    """Two facts of a sheet that openpyxl does not give while it streams values."""
    from openpyxl.utils import coordinate_to_tuple
    from openpyxl.xml.functions import iterparse

    hidden, unsaved = set(), set()
    line = 0
    for row in (element for _, element in iterparse(xml) if element.tag == f"{_MAIN}row"):
        line = int(float(row.get("r", line + 1)))
        if row.get("hidden") in ("1", "true"):
            hidden.add(line)
        for place, cell in enumerate(row):
            if cell.find(f"{_MAIN}f") is None or cell.get("t") == "inlineStr":
                continue
            value = cell.findtext(f"{_MAIN}v")
            # Only text can be saved empty. XlsxWriter saves 0, and asks for all formulas to be calculated on opening.
            if value is None or (not value and cell.get("t") != "str") or (value == "0" and is_uncalculated):
                unsaved.add((line, coordinate_to_tuple(cell.get("r"))[1] - 1 if cell.get("r") else place))
        row.clear()
    return hidden, unsaved


def _shown_rows(sheet: Any, unsaved: set[tuple[int, int]]) -> Iterator[_Row]:
    for line, row in enumerate(islice(sheet.iter_rows(), _MAX_ROWS), 1):
        texts = ["" if (line, column) in unsaved else _shown(cell) for column, cell in enumerate(row)]
        values = [
            cell.value if cell.data_type == "e" else _typed(cell.value, text)
            for cell, text in zip(row, texts, strict=True)
        ]
        yield _Row(texts, values)


def _other_sheets(data: bytes) -> Iterator[_Sheet]:
    try:
        import python_calamine as calamine
    except ImportError:
        cure = "pip install 'hartm-spark[excel]'"
        raise InputError("only .xlsx is read without the excel extra", cure=cure) from None

    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in workbook.sheets_metadata:
        if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            yield _Sheet(sheet.name, map(_row_of_values, rows))


def _row_of_values(values: list[Any]) -> _Row:
    texts = list(map(_text, values))
    return _Row(texts, list(map(_typed, values, texts)))


def _typed(value: Any, text: str) -> Any:
    """A cell's value, unless its text says more, as that of a number with leading zeros does."""
    if not text or isinstance(value, str) or (type(value) is int and text != str(value)):
        return text or None
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date()
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value


def _shown(cell: Any) -> str:
    """A cell as the sheet shows it, as far as an id or a text depends on that."""
    from openpyxl.utils.escape import unescape

    if cell.value is None or cell.data_type == "e":  # an error such as #N/A
        return ""
    if isinstance(cell.value, str):
        return unescape(cell.value)  # Excel stores a carriage return as _x000D_.
    if isinstance(cell.value, int) and re.fullmatch("0{2,30}", cell.number_format or ""):
        return str(cell.value).zfill(len(cell.number_format))
    return _text(cell.value)


def _text(value: Any) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return as_string(value) or ""
