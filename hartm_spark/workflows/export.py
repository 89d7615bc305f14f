"""The workflow that writes a model, or its documents, in other programs' formats."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import BinaryIO

import pyarrow as pa

from hartm_spark.analysis.queries import through
from hartm_spark.engines.base import StoredTable, Text
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.storage.outputs import ANOTHER_OUT, FolderKind, Output
from hartm_spark.storage.receipts import replacing_own
from hartm_spark.storage.schema import write_json
from hartm_spark.views import documents, exports, spreadsheets
from hartm_spark.views.graph import Graph, lowest_level, subject
from hartm_spark.views.slide import layout, png, svg
from hartm_spark.workflows.browse import writable
from hartm_spark.workflows.models import OpenModel

log = logging.getLogger(__name__)

_FORMATS = ("documents-csv", "xlsx", "svg", "png", *exports.GRAPH_FORMATS, "pyldavis")
_CSV_PART = r"part-\d+\.csv"
_CSV_FOLDER = FolderKind("_export.json", ("model", "parts"), f"_SUCCESS|{_CSV_PART}")
_ENDINGS = {
    ".svg": "svg", ".dot": "dot", ".gv": "dot", ".graphml": "graphml", ".json": "json", ".xlsx": "xlsx",
    "topics.csv": "topics-csv", "edges.csv": "edges-csv", ".csv": "documents-csv",
    ".png": "png", "/": "documents-csv",
}  # fmt: skip


def export(
    opened: OpenModel,
    out: str | BinaryIO,
    format: str | None,
    branch: str | None,
    level: int | None,
    overwrite: bool = False,
    depth: int | None = None,
) -> None:
    """Write to a path, whole or not at all, or to an open stream. With no `format`, the path's ending names it.

    A path that ends with a slash is a folder of CSV files. Only that needs `overwrite`: a file has a receipt.
    """
    name = out.lower() if isinstance(out, str) else ""
    format = format or next((found for end, found in _ENDINGS.items() if name.endswith(end)), None)
    if format not in _FORMATS:
        fault = f"no format {format!r}" if format else Message("choose a ", Option("format"))
        raise InputError(fault, cure=f"there are {listing(_FORMATS)}. A folder of CSV files ends with a slash")
    if (branch if format == "pyldavis" else level) is not None:
        for_level = Message(Option("level"), " goes with ", Option("format", "pyldavis"))
        raise InputError(Message(for_level, ", and ", Option("branch"), " with the other formats"))
    if format == "pyldavis" and depth is not None:
        raise InputError(Message(Option("depth"), " does not go with pyldavis"), cure=Message("use ", Option("level")))
    graph = Graph.of(opened.model.with_topics("export"), branch, depth)
    if graph.left_out:
        log.info("%s", graph.left_out)
    if not isinstance(out, str):
        _write(opened, out, format, graph, branch, depth, level)
        return
    if out.endswith("/") and format == "documents-csv":
        _write_csv_folder(opened, out, branch, depth, overwrite)
    else:
        with replacing_own(writable(opened, out)) as local, local.open("wb") as stream:
            _write(opened, stream, format, graph, branch, depth, level)
    log.info("Wrote %s", out)


def _write(
    opened: OpenModel,
    stream: BinaryIO,
    format: str,
    graph: Graph,
    branch: str | None,
    depth: int | None,
    level: int | None,
) -> None:
    model = opened.model.with_topics("export")
    match format:
        case "pyldavis":
            stream.write(exports.for_pyldavis(model, len(model.levels) if level is None else level))
        case "documents-csv":
            stream.writelines(spreadsheets.csv_chunks(_documents(opened, model, branch, depth)))
        case "xlsx":
            sheets = exports.graph_sheets(graph)
            if opened.documents():
                sheets.append(_documents(opened, model, branch, depth))
            else:
                log.warning(
                    "The workbook has no documents; make a table with hartm transform, and add %s", Option("table")
                )
            spreadsheets.write_workbook(sheets, stream)
        case "svg" | "png":
            slide = layout.slide(graph, png.character_width if format == "png" else layout.arial_width)
            stream.write(png.as_png(slide) if format == "png" else svg.as_svg(slide))
            if slide.left_out:
                log.warning("%s", slide.left_out)
        case _:
            stream.write(exports.GRAPH_FORMATS[format](graph))


def _write_csv_folder(opened: OpenModel, out: str, branch: str | None, depth: int | None, overwrite: bool) -> None:
    """On Spark the executors write it, so no row passes through the driver."""
    table = opened.needed_documents()
    columns, sheet = _named(table, opened.model.with_topics("export"), branch, depth)
    text = Text(".csv", lambda batches: spreadsheets.csv_chunks(sheet(batches)))
    output = Output(writable(opened, out).resolved(), _CSV_FOLDER, overwrite)
    output.check()
    earlier = _CSV_FOLDER.manifest(output.folder)
    if earlier and earlier["parts"] != _stamps(output.folder):
        raise InputError(f"{output.folder} has changed since hartm wrote it, so it is not replaced", cure=ANOTHER_OUT)
    with output.staged() as (staging, local):
        table.write_text(columns, text, staging)
        write_json({"model": opened.model.version, "parts": _stamps(staging)}, local / _CSV_FOLDER.marker)


def _stamps(folder: Location) -> dict[str, str]:
    """Each part's size and time. Checksums would bring all its rows to the driver."""
    names = {path.rpartition("/")[2]: size for path, size in folder.files().items()}
    parts = filter(re.compile(_CSV_PART).fullmatch, set(folder.children() or ()))
    return {name: f"{names[name]} {folder.fs.modified((folder / name).path).isoformat()}" for name in sorted(parts)}


def _documents(opened: OpenModel, model: Hierarchy, branch: str | None, depth: int | None) -> spreadsheets.Sheet:
    table = opened.needed_documents()
    columns, sheet = _named(table, model, branch, depth)
    return sheet(map(pa.table, table.batches(columns)))


def _named(
    table: StoredTable, model: Hierarchy, branch: str | None, depth: int | None
) -> tuple[list[str], Callable[[Iterable[pa.Table]], spreadsheets.Sheet]]:
    """The columns to read, and what makes a sheet of them."""
    carried = documents.carried_columns(table.schema)
    named = documents.NamedRows(model, carried, levels=lowest_level(model, branch, depth))
    top = None if branch is None else subject(model, branch).id

    def sheet(batches: Iterable[pa.Table]) -> spreadsheets.Sheet:
        return named.sheet(through(rows, top) if top else rows for rows in batches)

    return [*documents.LABELS.names, *carried], sheet
