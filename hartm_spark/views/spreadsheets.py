"""Write tables as CSV or as an Excel workbook, a batch at a time, so that no cell of text becomes a formula."""

import csv
import datetime
import io
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

log = logging.getLogger(__name__)

# A formula starts a cell, and where the list separator is a semicolon, so does whatever follows one.
# Within a text, a rule of signs and a list's item that calls nothing are left as they were typed.
_PROSE = r"\s*(?:[-+=]{2}[-+= ]*|-+ +[^\W\d][^(|!;\t\r\n]*)(?:[\r\n]|\Z)"
_FORMULA = re.compile(rf"(^|[;\t\r\n](?!{_PROSE}))(?=[\s\"]*[=+\-@＝＋－＠])")
_MAYBE_FORMULA = r"(^|[;\t\r\n])[\s\pZ\pC\"]*[=+\-@＝＋－＠]"  # The same for Arrow, which cannot look ahead.
_NEGATIVE_NUMBER = r"^-[.,]?\d+([.,]\d+)*([eE][-+]?\d+)?$"
SHEET_ROWS = 1_048_575  # below the header
CELL_CHARACTERS = 32_767
_FIRST_EXCEL_DATE = datetime.date(1900, 3, 1)  # It has no earlier years, and counts a 29 February 1900.
_AUTHOR = "hartm-spark"
_WIDTHS = 9, 50  # the least and the most, in characters


class Sheet(NamedTuple):
    name: str
    header: list[str]
    batches: Iterable[pa.Table | list[list[Any]]]  # A workbook also takes columns of Python's values.
    own_columns: int = 0  # how many of the first are the user's, whose numbers are shown in full


def as_text(cell: str) -> str:
    """An apostrophe goes before whatever a spreadsheet would compute."""
    return _FORMULA.sub(r"\1'", cell)


def csv_chunks(sheet: Sheet) -> Iterator[bytes]:
    header = io.StringIO()
    csv.writer(header, lineterminator="\n").writerow(map(as_text, sheet.header))
    yield header.getvalue().encode("utf-8-sig")  # Without the byte order mark, Excel does not read UTF-8.
    for batch in sheet.batches:
        if isinstance(batch, pa.Table) and len(batch):
            yield _csv_lines([column.combine_chunks() for column in batch.columns])


def _csv_lines(columns: list[pa.Array]) -> bytes:
    sink = pa.BufferOutputStream()
    table = pa.table([without_formulas(column) for column in columns], names=list(map(str, range(len(columns)))))
    pyarrow.csv.write_csv(table, sink, pyarrow.csv.WriteOptions(include_header=False))
    return sink.getvalue().to_pybytes()


def without_formulas(cells: pa.Array) -> pa.Array:
    """A plain negative number computes nothing, so a kept column of scores stays readable as numbers."""
    if cells.type not in (pa.string(), pa.large_string()):
        return cells
    suspect = pc.and_not(
        pc.match_substring_regex(cells, _MAYBE_FORMULA), pc.match_substring_regex(cells, _NEGATIVE_NUMBER)
    ).fill_null(False)
    safe = pa.array([as_text(cell) for cell in cells.filter(suspect).to_pylist()], cells.type)
    return pc.replace_with_mask(cells, suspect, safe)


def write_workbook(sheets: Iterable[Sheet], file: BinaryIO) -> None:
    """A table too long for one sheet goes on in "NAME 2", and so on."""
    import xlsxwriter

    with tempfile.TemporaryDirectory() as scratch:
        book = xlsxwriter.Workbook(file, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch})
        book.set_properties({"author": _AUTHOR})
        writer = _WorkbookWriter(book)
        for sheet in sheets:
            writer.add(sheet)
        book.close()
    if writer.cut_cells:
        log.warning(
            "Excel holds %s characters a cell; %d longer cells were cut", f"{CELL_CHARACTERS:,}", writer.cut_cells
        )


class _WorkbookWriter:
    def __init__(self, book: Any) -> None:
        self._book = book
        self._bold = book.add_format({"bold": True})
        self._text = book.add_format({"num_format": "@"})  # It stays text when someone edits it, too.
        self._date = book.add_format({"num_format": "yyyy-mm-dd"})
        self._moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
        self._time = book.add_format({"num_format": "hh:mm:ss"})
        self._whole = book.add_format({"num_format": "0"})  # Otherwise a long number shows as 1.2E+11.
        self._fraction = book.add_format({"num_format": "0.000"})
        self.cut_cells = 0

    def add(self, sheet: Sheet) -> None:
        page = self._new_page(sheet.name, sheet.header)
        pages = 1
        row = 0
        for batch in sheet.batches:
            columns = batch if isinstance(batch, list) else [plain_values(column) for column in batch.columns]
            for cells in zip(*columns, strict=True):
                if row == SHEET_ROWS:
                    page.autofilter(0, 0, row, len(sheet.header) - 1)
                    pages += 1
                    page = self._new_page(f"{sheet.name} {pages}", sheet.header)
                    row = 0
                if row == 0:
                    _set_widths(page, sheet.header, columns)
                row += 1
                for column, cell in enumerate(cells):
                    self._write(page, row, column, cell, column < sheet.own_columns)
        page.autofilter(0, 0, row, len(sheet.header) - 1)

    def _new_page(self, name: str, header: list[str]) -> Any:
        page = self._book.add_worksheet(name)
        page.freeze_panes(1, 0)
        for column, title in enumerate(header):
            self._write_text(page, 0, column, title, self._bold)
        return page

    def _write(self, page: Any, row: int, column: int, cell: Any, is_own: bool) -> None:
        if isinstance(cell, bool):
            page.write_boolean(row, column, cell)
        elif isinstance(cell, int):
            page.write_number(row, column, cell, self._whole)
        elif isinstance(cell, float):
            page.write_number(row, column, cell, None if is_own else self._fraction)
        elif isinstance(cell, datetime.time):
            page.write_datetime(row, column, cell, self._time)
        elif isinstance(cell, datetime.date) and cell.toordinal() >= _FIRST_EXCEL_DATE.toordinal():
            page.write_datetime(row, column, cell, self._moment if isinstance(cell, datetime.datetime) else self._date)
        elif cell:
            self._write_text(page, row, column, str(cell), self._text)

    def _write_text(self, page: Any, row: int, column: int, text: str, style: Any) -> None:
        self.cut_cells += len(text) > CELL_CHARACTERS
        text = text[:CELL_CHARACTERS]
        if text.startswith("<r>"):  # XlsxWriter would take it for XML of its own, and copy it into the file as it is.
            page.write_rich_string(row, column, text[0], text[1], text[2:], style)
        else:
            page.write_string(row, column, text, style)


def plain_values(column: pa.ChunkedArray) -> list[Any]:
    """A float32 of 0.3 becomes 0.3, not 0.30000001192."""
    return (column.cast(pa.string()).cast(pa.float64()) if column.type == pa.float32() else column).to_pylist()


def _set_widths(page: Any, header: list[str], columns: list[list[Any]]) -> None:
    for at, (title, cells) in enumerate(zip(header, columns, strict=True)):
        longest = max(len(str(cell)) for cell in [title, *cells[:200]] if not isinstance(cell, float))
        page.set_column(at, at, min(max(longest + 3, _WIDTHS[0]), _WIDTHS[1]))
