"""From the paths that a command is given to models, documents tables and files to write."""

import os
import tempfile
import uuid
from pathlib import Path, PurePosixPath

from hartm_spark.analysis.queries import DocumentTable, LocalTable
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage import outputs as folders
from hartm_spark.views.report import REPORT
from hartm_spark.views.report import report as report_page

_LOCAL_TABLE_BYTES = 128 * 2**20  # This process reads a smaller table in less time than Spark takes to start.
TOPIC_COLUMNS, VECTOR_COLUMNS = ("id", "status", "path", "topics"), ("id", "status", "vector")


def locate(path: str, master: str | None = None) -> tuple[folders.FileSystem, str]:
    """A path on the local disk needs no JVM. Under spark-submit, a path without a scheme is Hadoop's to resolve."""
    local = folders.local_path(path)
    if local and not _submitted() and (os.path.exists(local) or not master):
        return folders.LOCAL, os.path.realpath(local)
    from hartm_spark.engines.spark import hadoop, session

    return hadoop.locate(session.session(master), path)


def open_model(path: str, master: str | None = None) -> Hierarchy:
    return folders.open_model(*locate(path, master))


def open_any_kind(path: str, master: str | None = None) -> Hierarchy | Lsi:
    return folders.open_any_kind(*locate(path, master))


def add_report(model: Hierarchy, documents_uri: str, local: Path) -> None:
    """Add what people browse to a model folder that is being written."""
    (local / REPORT).write_bytes(report_page(model, _open_table(*locate(documents_uri), None)))


def _submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def find_documents(
    model: str, table: str | None, master: str | None, needed: tuple[str, ...] = TOPIC_COLUMNS
) -> DocumentTable | None:
    """The table that the user names, or else the model's own if it has one."""
    files, path = locate(table or model, master)
    path = folders.current(files, path)
    if files.exists(f"{path}/{storage.MANIFEST}"):
        path = f"{path}/{storage.DOCUMENTS}"
    if files.exists(path):
        return _open_table(files, path, master, needed)
    if table:
        raise InputError(f"--table {table} is not found")
    return None


def needed_documents(
    model: str, table: str | None, master: str | None, needed: tuple[str, ...] = TOPIC_COLUMNS
) -> DocumentTable:
    if documents := find_documents(model, table, master, needed):
        return documents
    raise InputError(f"{model} has no documents table; make one with hartm transform, and name it with --table")


def _open_table(
    files: folders.FileSystem, path: str, master: str | None, needed: tuple[str, ...] = TOPIC_COLUMNS
) -> DocumentTable:
    parts = {file: size for file, size in files.files(path) if PurePosixPath(file).match("[!._]*.parquet")}
    if not parts:
        raise InputError(f"{path} is not a documents table: it has no Parquet files")
    table: DocumentTable
    if files is folders.LOCAL and not master and not _submitted() and sum(parts.values()) <= _LOCAL_TABLE_BYTES:
        table = LocalTable(sorted(parts))
    else:
        from hartm_spark.engines.spark import session, tables

        table = tables.SparkTable(session.session(master), files.uri(path))
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(f"{path} is not a documents table: it has no column {listing(missing)}")
    return table


def writable(out: str, model: str, master: str | None = None) -> tuple[folders.FileSystem, str]:
    """Where a file may be written: not over a folder, and not over a part of the model."""
    files, path = locate(out, master)
    if files.children(path) is not None:
        raise InputError(f"--out {out} is a folder; name a file")
    inside = path.removeprefix(f"{locate(model, master)[1]}/")
    own = inside.partition("/")[0] in (storage.MANIFEST, storage.DOCUMENTS, "parameters") or inside.endswith(".parquet")
    if own and inside != path:
        raise InputError(f"--out {out} would change the model's own files; choose another")
    return files, path


def write_file(data: bytes, files: folders.FileSystem, path: str) -> None:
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
