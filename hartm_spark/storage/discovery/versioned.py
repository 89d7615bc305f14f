"""Delta and Iceberg tables. Their folders keep deleted and replaced rows, and only a log says which files count.

A library reads the log, and the current files are then read as any Parquet is. A table whose files do not tell
the whole story, such as one that marks single rows as deleted, is refused.
"""

import gzip
import importlib
import io
import logging
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from hartm_spark.errors import InputError
from hartm_spark.readers.registry import format_of
from hartm_spark.storage.discovery.listing import File
from hartm_spark.storage.paths import Location

log = logging.getLogger(__name__)

_Current = dict[str, dict[str, Any]]  # the current files by path, each with the columns that only the log holds

_CONNECTORS = {"Delta": "delta-spark", "Iceberg": "iceberg-spark-runtime", "Hudi": "hudi-spark-bundle"}
_ICEBERG_VERSION = r"v?(\d+)(?:-[^/]*)?(?:\.gz)?\.metadata\.json(?:\.gz)?"
_SIGNS = {"Delta": r"/_delta_log/", "Iceberg": rf"/metadata/{_ICEBERG_VERSION}$", "Hudi": r"/\.hoodie/"}
# Delta's features that leave the meaning of a data file as it is.
_HARMLESS_FEATURES = {
    "timestampNtz",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "columnMapping",
    "deletionVectors",
    "variantType",
}


class VersionedTables:
    """Finds the tables among the files of one run, and reads each log once."""

    def __init__(self) -> None:
        self._kinds: dict[str, str | None] = {}
        self._current: dict[str, _Current] = {}

    def current_files(self, top: Location, files: list[File]) -> list[File]:
        """`files`, all that lie below `top`, without those that are in a table but not in its current version."""
        signs = {
            file.path[: sign.start()]: kind
            for kind, pattern in _SIGNS.items()
            for file in files
            if (sign := re.search(pattern, file.path))
        }
        roots = {root: kind for root, kind in signs.items() if len(root) >= len(top.path)}
        if not roots and (signs or any(format_of(file.name) == "parquet" for file in files)):
            roots |= self._above(top)
        for root, kind in roots.items():
            if root not in self._current:
                self._current[root] = _read_log(replace(top, path=root), kind)
                log.info("%s is a table (%s); reading its current version", root, kind)
            current = self._current[root]
            listed = {file.path for file in files}
            expected = () if top.path in listed else (path for path in current if path.startswith(f"{top.path}/"))
            if gone := [path for path in expected if path not in listed]:
                raise InputError(f"the {kind} table {root} is incomplete: {gone[0]} is missing")
            kept = [file for file in files if file.path in current or not file.path.startswith(f"{root}/")]
            files = [replace(file, cells=current[file.path]) if file.path in current else file for file in kept]
        return files

    def holds(self, file: File) -> bool:
        return any(file.path in current for current in self._current.values())

    def _above(self, place: Location) -> dict[str, str]:
        """The table that a partition's folder, or a glob's match, lies in."""
        while place.parent.name and place.parent.path.count("/") > 2 * (not place.is_local):
            place = place.parent
            if place.path not in self._kinds:
                self._kinds[place.path] = None if "=" in place.name else _kind_of(place)
            if kind := self._kinds[place.path]:
                return {place.path: kind}
        return {}


def _kind_of(folder: Location) -> str | None:
    with suppress(OSError):  # A folder above the input may be closed to this user.
        if (folder / "_delta_log").exists():
            return "Delta"
        if (folder / ".hoodie").exists():
            return "Hudi"
        if any(re.fullmatch(_ICEBERG_VERSION, name) for name in (folder / "metadata").children() or ()):
            return "Iceberg"
    return None


class _NeedsConnector(Exception):
    """The message says what the table has that only its Spark connector reads."""


def _read_log(root: Location, kind: str) -> _Current:
    readers: dict[str, Callable[[Location], _Current]] = {"Delta": _delta_files, "Iceberg": _iceberg_files}
    connector = f"read it through Spark's catalog with --format table and the {_CONNECTORS[kind]} connector"
    if kind not in readers:
        raise InputError(f"{root} is a {kind} table, whose files also hold old rows; {connector}")
    try:
        return readers[kind](root)
    except ImportError as error:
        raise InputError(
            f"{root} is a table ({kind}), whose files also hold deleted rows, and {error.name} is not installed "
            f"to read its log: pip install 'hartm-spark[{kind.lower()}]', or {connector}"
        ) from None
    except _NeedsConnector as reason:
        raise InputError(f"the {kind} table {root} {reason}; {connector}") from None
    except Exception as error:  # Each library has errors of its own for a damaged log.
        raise InputError(
            f"cannot read the log of the {kind} table {root}: {error}; if it is sound, {connector}"
        ) from None


def _delta_files(root: Location) -> _Current:
    deltalake = importlib.import_module("deltalake")
    with _log_on_local_disk(root) as local:
        table = deltalake.DeltaTable(local)
        features = set(table.protocol().reader_features or ())
        if unknown := features - _HARMLESS_FEATURES:
            raise _NeedsConnector(f"uses {min(unknown)}")
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise _NeedsConnector("uses column mapping")
        if "deletionVectors" in features and _has_deletion_vectors(table):
            raise _NeedsConnector("has deletion vectors")
        actions = pa.table(table.get_add_actions(flatten=True))
        partitions = {f"partition.{name}": name for name in table.metadata().partition_columns}
    current = {}
    for action in actions.select(["path", *partitions]).to_pylist() if len(actions) else ():
        path = unquote(action["path"])
        if re.match(r"/|\w+:/", path) or ".." in path.split("/"):
            raise _NeedsConnector("has files outside its folder")
        current[(root / path).path] = {name: action[column] for column, name in partitions.items()}
    return current


def _has_deletion_vectors(table: Any) -> bool:
    """Databricks turns the feature on for every new table, though many never use it."""
    try:
        return any(batch.num_rows for batch in table.deletion_vectors())
    except Exception:  # An older library cannot tell, and a copy of the log lacks the vectors' files.
        return True


@contextmanager
def _log_on_local_disk(root: Location) -> Iterator[str]:
    """The library would need credentials of its own for another file system, so it gets a copy of the log."""
    if root.is_local:
        yield root.path
        return
    with tempfile.TemporaryDirectory() as scratch, (root / "_delta_log").downloaded() as copy:
        shutil.copytree(copy, f"{scratch}/_delta_log")
        yield scratch


def _iceberg_files(root: Location) -> _Current:
    metadata_module = importlib.import_module("pyiceberg.table.metadata")
    data = _iceberg_metadata_file(root / "metadata").read_bytes()
    metadata = metadata_module.TableMetadataUtil.parse_raw(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
    if (snapshot := metadata.current_snapshot()) is None:
        return {}

    def inside(written: str) -> Location:
        """The log has whole URLs, and the table may have been copied since."""
        start = _without_scheme(metadata.location).rstrip("/") + "/"
        path = _without_scheme(written)
        if not path.startswith(start) or ".." in path.split("/"):
            raise _NeedsConnector("has files outside its folder")
        return root / path.removeprefix(start)

    def new_input(written: str) -> Any:
        return SimpleNamespace(location=written, open=lambda **_: io.BytesIO(inside(written).read_bytes()))

    files = SimpleNamespace(new_input=new_input)  # as much of pyiceberg's FileIO as reading a manifest takes
    entries = [
        entry.data_file for manifest in snapshot.manifests(files) for entry in manifest.fetch_manifest_entry(files)
    ]
    if any(entry.content != 0 for entry in entries):
        raise _NeedsConnector("has delete files")
    if any(not entry.file_path.endswith(".parquet") for entry in entries):
        raise _NeedsConnector("has files that are not Parquet")
    # Iceberg knows a column by its number, and we read it by its name.
    columns = {(number, schema.find_column_name(number)) for schema in metadata.schemas for number in schema.field_ids}
    if not len(columns) == len({number for number, _ in columns}) == len({name for _, name in columns}):
        raise _NeedsConnector("has renamed or replaced columns")
    return {inside(entry.file_path).path: {} for entry in entries}


def _iceberg_metadata_file(folder: Location) -> Location:
    """The one with the highest number. version-hint.text may lag behind it, and Iceberg too looks further."""
    versions = {
        name: int(found[1]) for name in folder.children() or () if (found := re.fullmatch(_ICEBERG_VERSION, name))
    }
    highest = max(versions.values())
    newest = [name for name, version in versions.items() if version == highest]
    if len(newest) > 1:
        raise _NeedsConnector("has two newest versions, and only its catalog knows which one counts")
    return folder / newest[0]


def _without_scheme(url: str) -> str:
    return re.sub(r"^(\w+:)?/*", "", url)
