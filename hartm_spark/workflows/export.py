"""The workflow that writes a model, or its documents, in other programs' formats."""

import csv
import io
import logging
import re
from typing import BinaryIO

import pyarrow as pa

from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.storage.outputs import replacing
from hartm_spark.storage.paths import Location
from hartm_spark.views import documents, exports, spreadsheets
from hartm_spark.views.graph import Graph, subject
from hartm_spark.workflows.browse import writable
from hartm_spark.workflows.models import OpenModel

log = logging.getLogger(__name__)

# Each format, with how its files start when hartm has written them. No other file is ever replaced.
_SIGNATURES = {
    "documents-csv": rb"\xef\xbb\xbfid,status,topic_1,name_1,",
    "xlsx": rb"PK\x03\x04",
    "svg": rb"<\?xml.*<!-- Title: topics ",
    "dot": rb"(strict )?digraph topics ",
    "graphml": rb"<\?xml.*<graphml.*attr\.name=\"role\"",
    "json": rb'\{\s*"topics": \[\s*\{\s*"topic": "L',
    "topics-csv": rb"\xef\xbb\xbftopic,level,",
    "edges-csv": rb"\xef\xbb\xbfparent,",
    "pyldavis": rb'\{"doc_topic_dists": ',
}
_ENDINGS = {
    ".svg": "svg", ".dot": "dot", ".gv": "dot", ".graphml": "graphml", ".json": "json", ".xlsx": "xlsx",
    "topics.csv": "topics-csv", "edges.csv": "edges-csv", ".csv": "documents-csv",
}  # fmt: skip
_PATH_COLUMN = re.compile(r"(topic|name|probability)_\d+")
_HEADER_BYTES = 65_536


def export(opened: OpenModel, out: str | BinaryIO, format: str | None, branch: str | None, level: int | None) -> None:
    """Write to a path, whole or not at all, or to an open stream. With no `format`, the path's ending names it."""
    name = out.lower() if isinstance(out, str) else ""
    format = format or next((found for end, found in _ENDINGS.items() if name.endswith(end)), None)
    if format not in _SIGNATURES:
        fault = f"no format {format!r}" if format else "choose a --format"
        raise InputError(f"{fault}; there are {listing(_SIGNATURES)}")
    if (branch if format == "pyldavis" else level) is not None:
        raise InputError("--level goes with --format pyldavis, and --branch with the other formats")
    if not isinstance(out, str):
        _write(opened, out, format, branch, level)
        return
    file = writable(opened, out, _SIGNATURES[format])
    # Every workbook starts alike, so the one that is there is asked who saved it.
    has_workbook = format == "xlsx" and file.exists() and any(file.files().values())
    if has_workbook and not spreadsheets.is_untouched_workbook(file.read_bytes()):
        raise InputError(f"{file} was last saved by another program, so it is not replaced; choose another --out")
    if format == "documents-csv":
        _refuse_losing_columns(file, _documents(opened, opened.model.with_topics("export"), None).header)
    with replacing(file) as local, local.open("wb") as stream:
        _write(opened, stream, format, branch, level)
    log.info("Wrote %s", out)


def _refuse_losing_columns(file: Location, header: list[str]) -> None:
    """People add their own columns to an export, and it still starts as hartm's do."""
    if not file.exists() or not any(file.files().values()):
        return
    start = file.read_bytes(_HEADER_BYTES).decode("utf-8-sig", "replace")
    ours = set(map(spreadsheets.as_text, header))
    there = next(csv.reader(io.StringIO(start, newline="")), [])
    if lost := [name for name in there if name not in ours and not _PATH_COLUMN.fullmatch(name)]:
        raise InputError(
            f"{file} has columns that this export lacks ({listing(lost)}), so it is not replaced; choose another --out"
        )


def _write(opened: OpenModel, stream: BinaryIO, format: str, branch: str | None, level: int | None) -> None:
    model = opened.model.with_topics("export")
    match format:
        case "pyldavis":
            stream.write(exports.for_pyldavis(model, len(model.levels) if level is None else level))
        case "documents-csv":
            stream.writelines(spreadsheets.csv_chunks(_documents(opened, model, branch)))
        case "xlsx":
            sheets = exports.graph_sheets(Graph.of(model, branch))
            if opened.documents():
                sheets.append(_documents(opened, model, branch))
            else:
                log.warning("The workbook has no documents; make a table with hartm transform, and add --table")
            spreadsheets.write_workbook(sheets, stream)
        case _:
            stream.write(exports.GRAPH_FORMATS[format](Graph.of(model, branch)))


def _documents(opened: OpenModel, model: Hierarchy, branch: str | None) -> spreadsheets.Sheet:
    table = opened.needed_documents()
    carried = documents.carried_columns(table.schema)
    batches = map(pa.table, table.batches([*documents.LABELS.names, *carried]))
    if branch is None:
        return documents.documents_sheet(model, carried, batches)
    top = subject(model, branch).id
    return documents.documents_sheet(model, carried, (documents.through(rows, top) for rows in batches))
