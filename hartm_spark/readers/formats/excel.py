"""Workbooks. Every visible sheet that has the text column is read."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.readers.compression import check_unpacked_size
from hartm_spark.readers.headers import HEADER_WITHIN, Header, find_header, no_header
from hartm_spark.readers.records import Record, Source
from hartm_spark.readers.values.cells import as_string
from hartm_spark.settings import Settings

_Sheets = Iterator[Iterator[list[str]]]
_MAX_ROWS = 1_048_576  # Excel's own limit


def records(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    number = 0
    others: list[list[list[str]]] = []  # the first rows of the sheets that have no text column
    has_table = False
    for rows in _sheets(stream.read()):
        head = list(islice(rows, HEADER_WITHIN + 10))
        if (place := find_header(head, settings)) is None:
            others.append(head)
            continue
        has_table = True
        header = Header(_padded(head[place], max(map(len, head))), head[place + 1 :], source, settings)
        for line, cells in enumerate(chain(head[place + 1 :], rows), place + 2):
            # Cells cannot slip in a sheet as they can in CSV, so one beside the table is only a note.
            if (row := header.row(_padded(cells, header.width))) is not None:
                number += 1
                yield Record(source, number, "", row, line)
    if not has_table and any(any(map(any, head)) for head in others):
        raise no_header(max(others, key=lambda head: sum(map(any, head))), source, settings)


def _sheets(data: bytes) -> _Sheets:
    """The rows of each visible sheet. The libraries raise errors of many types on a damaged file."""

    def checked(items: Iterator[Any]) -> Iterator[Any]:
        try:
            yield from items
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"it is not a workbook, or is damaged or has a password: {error}") from None

    return map(checked, checked(_open(data)))


def _open(data: bytes) -> _Sheets:
    if not data.startswith(b"PK"):
        yield from _other_sheets(data)
        return
    archive = zipfile.ZipFile(io.BytesIO(data))
    check_unpacked_size(sum(part.file_size for part in archive.infolist()), len(data))
    is_xlsx = any(name.endswith("workbook.xml") for name in archive.namelist())
    yield from _xlsx_sheets(data) if is_xlsx else _other_sheets(data)


def _xlsx_sheets(data: bytes) -> _Sheets:
    """openpyxl streams the rows, so one stray cell in a far corner costs no memory."""
    import openpyxl

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It warns about styles and extensions that do not matter here.
        workbook = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs store a wrong size, which would cut the table short.
            yield ([_shown(cell) for cell in row] for row in islice(sheet.iter_rows(), _MAX_ROWS))


def _other_sheets(data: bytes) -> _Sheets:
    try:
        import python_calamine as calamine
    except ImportError:
        raise InputError("only .xlsx is read without the excel extra: pip install 'hartm-spark[excel]'") from None

    workbook = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
    for sheet in workbook.sheets_metadata:
        if sheet.visible == calamine.SheetVisibleEnum.Visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet:
            rows = workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            yield ([_text(value) for value in row] for row in rows)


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


def _padded(cells: Iterable[str], width: int) -> list[str]:
    return list(islice(chain(cells, [""] * width), width))
