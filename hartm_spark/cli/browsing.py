"""The commands that show a model."""

import json
import logging
import os
import sys
import tempfile
import uuid
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from rich.console import Console, RenderableType
from typer import Option

from hartm_spark.cli import options as o
from hartm_spark.errors import InputError, listing
from hartm_spark.model import folders, neighbours, storage, typical
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.tables import DocumentTable, LocalTable, TopicAxis, as_records
from hartm_spark.views import details, exports
from hartm_spark.views.graph import Graph, subject
from hartm_spark.views.report import REPORT, TYPICAL
from hartm_spark.views.report import report as report_page
from hartm_spark.views.tree import tree

log = logging.getLogger(__name__)

_LOCAL_TABLE_BYTES = 128 * 2**20  # This process reads a smaller table in less time than Spark takes to start.
_FORMATS = (*exports.GRAPH_FORMATS, "pyldavis")
_ENDINGS = {
    ".svg": "svg", ".dot": "dot", ".gv": "dot", ".graphml": "graphml", ".json": "json", "topics.csv": "topics-csv",
    "edges.csv": "edges-csv",
}  # fmt: skip

Branch = Annotated[str | None, Option("--branch", metavar="TOPIC", help="Only this topic and those below it.")]
Table = Annotated[str | None, Option("--table", metavar="DIR", help="Documents from hartm transform, not the model's.")]
Top = Annotated[int, Option("--top", metavar="N", min=1, max=10_000, help="How many documents to list.")]


def show(
    model: o.ModelPath,
    branch: Branch = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="One topic, with its documents.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="One document, with its path.")] = None,
    top: Top = TYPICAL,
    table: Table = None,
    as_json: o.AsJson = False,
    master: o.Master = None,
) -> None:
    """Print a model's tree, one branch, one topic or one document."""
    if sum(choice is not None for choice in (branch, topic, document)) > 1:
        raise InputError("choose one of --branch, --topic and --document")
    hierarchy = open_model(model, master)
    graph = Graph.of(hierarchy, branch)
    if topic is not None:
        depth, column = hierarchy.find(topic)
        chosen, documents = hierarchy.levels[depth].topics[column], _documents(model, table, master)
        found = typical.members(hierarchy, documents, top, chosen.id) if documents and chosen.role == "subject" else {}
        record = details.topic_record(graph, chosen, found.get(chosen.id))
        _print(record, details.topic_lines(graph, record), as_json)
    elif document is not None:
        row = _one_document(hierarchy, _needed_documents(model, table, master), document)
        record = details.document_record(graph, as_records(row)[0])
        _print(record, details.document_lines(graph, record), as_json)
    else:
        _print(graph.as_json(), [tree(hierarchy, branch)], as_json)


def similar(
    model: o.ModelPath,
    text: Annotated[str | None, Option("--text", metavar="TEXT", help="Find documents like this text.")] = None,
    document: Annotated[str | None, Option("--document", metavar="ID", help="Find documents like this one.")] = None,
    topic: Annotated[str | None, Option("--topic", metavar="TOPIC", help="Only documents of this topic.")] = None,
    top: Top = 10,
    table: Table = None,
    as_json: o.AsJson = False,
    master: o.Master = None,
) -> None:
    """List the nearest documents, by Hellinger distance between topic mixtures."""
    if (text is None) == (document is None):
        raise InputError("give either --text or --document")
    hierarchy = open_model(model, master)
    within = None if topic is None else subject(hierarchy, topic).id
    graph, documents = Graph.of(hierarchy), _needed_documents(model, table, master)
    if document is None:
        row = neighbours.label_text(hierarchy, _encodable(text or "", "--text"))
    elif (status := (row := _one_document(hierarchy, documents, document))["status"][0].as_py()) != "ok":
        raise InputError(f"document {document!r} has no topics to compare: its status is {status}")
    found = neighbours.nearest(hierarchy, documents, row, top, within, document)
    records = [details.document_record(graph, one) | {"distance": distance} for distance, one in found]
    if not records:
        log.warning("There are no other documents%s", f" in {within}" if within else "")
    _print(records, details.neighbour_lines(graph, records), as_json)


def report(
    model: o.ModelPath,
    out: Annotated[str | None, Option("--out", metavar="FILE", help=f"Default: MODEL/{REPORT}.")] = None,
    table: Table = None,
    master: o.Master = None,
) -> None:
    """Write the hierarchy browser: one HTML file that opens offline."""
    hierarchy = open_model(model, master)
    out = out or f"{folders.current(*locate(model, master))}/{REPORT}"
    target = _target(out, model, master)
    _write(report_page(hierarchy, _documents(model, table, master)), *target)
    log.info("Wrote the report to %s", out)


def export(
    model: o.ModelPath,
    out: Annotated[str | None, Option("--out", metavar="FILE", help="Default: standard output.")] = None,
    format: Annotated[
        str | None, Option("--format", metavar="F", help=f"{', '.join(_FORMATS)}. Default: by the name of --out.")
    ] = None,
    branch: Branch = None,
    level: Annotated[int | None, Option("--level", metavar="N", help="For pyldavis. Default: the lowest.")] = None,
) -> None:
    """Write the topic graph as a picture, a graph file or a spreadsheet, or a level for pyLDAvis."""
    format = format or next((name for end, name in _ENDINGS.items() if (out or "").lower().endswith(end)), None)
    if format not in _FORMATS:
        raise InputError(f"{f'no format {format!r}' if format else 'choose a --format'}; there are {listing(_FORMATS)}")
    if (branch if format == "pyldavis" else level) is not None:
        raise InputError("--level goes with --format pyldavis, and --branch with the other formats")
    hierarchy, target = open_model(model), _target(out, model) if out else None
    if format == "pyldavis":
        data = exports.for_pyldavis(hierarchy, len(hierarchy.levels) if level is None else level)
    else:
        data = exports.GRAPH_FORMATS[format](Graph.of(hierarchy, branch))
    if target:
        _write(data, *target)
        log.info("Wrote %s", out)
    else:
        sys.stdout.buffer.write(data)


def print_tree(model: Hierarchy) -> None:
    _print(None, [tree(model)], as_json=False)


def locate(path: str, master: str | None = None) -> tuple[folders.FileSystem, str]:
    """A path on the local disk needs no JVM. Under spark-submit, a path without a scheme is Hadoop's to resolve."""
    local = folders.local_path(path)
    if local and not _submitted() and (os.path.exists(local) or not master):
        return folders.LOCAL, os.path.realpath(local)
    from hartm_spark.spark import hadoop, session

    return hadoop.locate(session.session(master), path)


def open_model(path: str, master: str | None = None) -> Hierarchy:
    return folders.open_model(*locate(path, master))


def add_report(model: Hierarchy, documents_uri: str, local: Path) -> None:
    """Add what people browse to a model folder that is being written."""
    (local / REPORT).write_bytes(report_page(model, _open_table(*locate(documents_uri), None)))


def _submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _documents(model: str, table: str | None, master: str | None) -> DocumentTable | None:
    """The table that the user names, or else the model's own if it has one."""
    files, path = locate(table or model, master)
    path = folders.current(files, path)
    if files.exists(f"{path}/{storage.MANIFEST}"):
        path = f"{path}/{storage.DOCUMENTS}"
    if files.exists(path):
        return _open_table(files, path, master)
    if table:
        raise InputError(f"--table {table} is not found")
    return None


def _needed_documents(model: str, table: str | None, master: str | None) -> DocumentTable:
    if documents := _documents(model, table, master):
        return documents
    raise InputError(f"{model} has no documents table; make one with hartm transform, and name it with --table")


def _open_table(files: folders.FileSystem, path: str, master: str | None) -> DocumentTable:
    parts = {file: size for file, size in files.files(path) if PurePosixPath(file).match("[!._]*.parquet")}
    if not parts:
        raise InputError(f"{path} is not a documents table: it has no Parquet files")
    table: DocumentTable
    if files is folders.LOCAL and not master and not _submitted() and sum(parts.values()) <= _LOCAL_TABLE_BYTES:
        table = LocalTable(sorted(parts))
    else:
        from hartm_spark.spark import session, tables

        table = tables.SparkTable(session.session(master), files.uri(path))
    if missing := [name for name in ("id", "status", "path", "topics") if name not in table.columns]:
        raise InputError(f"{path} is not a documents table: it has no column {listing(missing)}")
    return table


def _one_document(model: Hierarchy, table: DocumentTable, document_id: str) -> Any:
    rows = neighbours.find_document(table, _encodable(document_id, "--document"))
    if len(rows) > 1:
        log.warning("Several documents have the id %r; this is one of them", document_id)
    TopicAxis.of(model).mixtures(rows)  # Refuses another model's table.
    return rows[:1]


def _encodable(text: str, flag: str) -> str:
    try:
        return text.encode().decode()
    except UnicodeError:
        raise InputError(f"{flag} is not valid UTF-8") from None


def _print(record: Any, lines: Iterable[RenderableType], as_json: bool) -> None:
    """Lines wrap on a terminal, and stay whole in a file or a pipe."""
    if as_json:
        print(json.dumps(record, indent=1))
        return
    console = Console(highlight=False)
    console = console if console.is_terminal else Console(highlight=False, width=10_000)
    for line in lines:
        console.print(line)


def _target(out: str, model: str, master: str | None = None) -> tuple[folders.FileSystem, str]:
    """Where a file may be written: not over a folder, and not over a part of the model."""
    files, path = locate(out, master)
    if files.children(path) is not None:
        raise InputError(f"--out {out} is a folder; name a file")
    inside = path.removeprefix(f"{locate(model, master)[1]}/")
    own = inside.partition("/")[0] in (storage.MANIFEST, storage.DOCUMENTS, "parameters") or inside.endswith(".parquet")
    if own and inside != path:
        raise InputError(f"--out {out} would change the model's own files; choose another")
    return files, path


def _write(data: bytes, files: folders.FileSystem, path: str) -> None:
    """On a local disk, the file is replaced whole or not at all."""
    folder, _, name = path.rpartition("/")
    try:
        files.make_folder(folder or "/")
        if files is not folders.LOCAL:
            with tempfile.TemporaryDirectory() as scratch:
                Path(scratch, "file").write_bytes(data)
                files.delete(path)
                files.upload(Path(scratch, "file"), path)
        elif os.path.exists(path) and not os.path.isfile(path):  # A pipe or a device is written to, never replaced.
            Path(path).write_bytes(data)
        else:
            partial = Path(f"{folder}/.{name[:50]}.partial-{uuid.uuid4().hex[:12]}")
            try:
                partial.write_bytes(data)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


COMMANDS = (show, similar, report, export)
