"""Write joined rows a part at a time, as CSV, a workbook, Parquet or JSON Lines."""

import datetime
import logging
import math
from collections.abc import Callable, Iterable
from decimal import Decimal
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hartm_spark.inputs.formats.json_rows import Fraction
from hartm_spark.inputs.own_rows import Cells
from hartm_spark.views.joined.cells import as_array, exact_float, json_of, text_of, values_of
from hartm_spark.views.joined.columns import OwnColumns
from hartm_spark.views.spreadsheets import Sheet, csv_chunks, without_formulas, write_workbook

log = logging.getLogger(__name__)

_EXCEL_DIGITS = 15


class Part(NamedTuple):
    """Some rows."""

    own: list[Cells]  # for each of `OwnColumns`
    added: pa.Table


class Joined(NamedTuple):
    own: OwnColumns
    added: pa.Schema
    parts: Iterable[Part]

    @property
    def header(self) -> list[str]:
        return [*(text_of(name) or "" for name in self.own.names), *self.added.names]


def _csv(joined: Joined, file: BinaryIO) -> None:
    changed = 0

    def table(part: Part) -> pa.Table:
        nonlocal changed
        texts = [as_array(cells, pa.string()) for cells in part.own]
        safe = list(map(without_formulas, texts))
        changed += sum(unequal.true_count for unequal in map(pc.not_equal, texts, safe))
        return pa.table([*safe, *part.added.columns], joined.header)

    file.writelines(csv_chunks(Sheet("", joined.header, map(table, joined.parts))))
    if changed:
        log.info(
            "Cells that got an apostrophe, lest a spreadsheet compute them: %s. The other kinds of file need none",
            f"{changed:,}",
        )


def _workbook(joined: Joined, file: BinaryIO) -> None:
    def columns(part: Part) -> list[list[Any]]:
        return [*(list(map(_for_excel, values_of(cells))) for cells in part.own), *map(values_of, part.added.columns)]

    write_workbook([Sheet("documents", joined.header, map(columns, joined.parts), len(joined.own.contents))], file)


def _for_excel(cell: Any) -> Any:
    """Text, for whatever Excel has no type for or would round."""
    if isinstance(cell, Fraction | Decimal):
        number = exact_float(cell)
        is_exact = number is not None and float(f"{number:.{_EXCEL_DIGITS}g}") == number
        return number if is_exact else text_of(cell)
    if isinstance(cell, int):
        return cell if abs(cell) < 10**_EXCEL_DIGITS else text_of(cell)
    if isinstance(cell, float):
        return cell if math.isfinite(cell) else None if math.isnan(cell) else text_of(cell)
    if isinstance(cell, datetime.datetime | datetime.time):
        is_exact = not (cell.tzinfo or cell.microsecond % 1000 or getattr(cell, "nanosecond", 0))
        return cell if is_exact else text_of(cell)
    return cell if isinstance(cell, datetime.date) else text_of(cell)


def _parquet(joined: Joined, file: BinaryIO) -> None:
    types = [contents.type for contents in joined.own.contents.values()]
    notes = next(iter(joined.own.pandas_notes)) if len(joined.own.pandas_notes) == 1 else None
    own = map(pa.field, map(text_of, joined.own.distinct_names), types)
    schema = pa.schema([*own, *joined.added], notes and {b"pandas": notes})
    with pq.ParquetWriter(file, schema) as writer:
        for part in joined.parts:
            writer.write_table(pa.table([*map(as_array, part.own, types), *part.added.columns], schema=schema))


def _json_lines(joined: Joined, file: BinaryIO) -> None:
    names = [*joined.own.distinct_names, *joined.added.names]
    for part in joined.parts:
        for row in zip(*map(values_of, [*part.own, *part.added.columns]), strict=True):
            file.write(f"{json_of(dict(zip(names, row, strict=True)))}\n".encode(errors="backslashreplace"))


WRITERS: dict[str, Callable[[Joined, BinaryIO], None]] = {
    "csv": _csv, "xlsx": _workbook, "parquet": _parquet, "jsonl": _json_lines,
}  # fmt: skip
"""By the ending of a file's name."""
