"""Delta and Iceberg tables. Their folders keep deleted and replaced rows, and only a log says which files count.

A library reads the log, and the current files are then read as any Parquet is. A table whose files do not tell
the whole story, such as one that marks single rows as deleted, is refused.
"""

import importlib
import logging
import re
import shutil
import tempfile
from collections import ChainMap
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from hartm_spark.errors import InputError, Message
from hartm_spark.inputs.finding import iceberg
from hartm_spark.inputs.finding.listing import File
from hartm_spark.inputs.finding.snapshot import NeedsConnector, Snapshot
from hartm_spark.inputs.formats.parquet import through_connector
from hartm_spark.inputs.registry import format_of
from hartm_spark.paths import Location

log = logging.getLogger(__name__)

# A folder with the signs of two kinds is of the later one: UniForm adds Iceberg's log to Delta's, as a copy that lags.
_SIGNS = {"Iceberg": rf"/metadata/{iceberg.METADATA_FILE}$", "Delta": r"/_delta_log/", "Hudi": r"/\.hoodie/"}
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
        self._current: dict[str, Snapshot] = {}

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
            current, field_names = self._current[root]
            listed = {file.path for file in files}
            expected = () if top.path in listed else (path for path in current if path.startswith(f"{top.path}/"))
            if gone := [path for path in expected if path not in listed]:
                raise InputError(f"the {kind} table is incomplete: {gone[0]} is missing", place=root)
            kept = [file for file in files if file.path in current or not file.path.startswith(f"{root}/")]
            files = [
                replace(file, cells=current[file.path], field_names=field_names) if file.path in current else file
                for file in kept
            ]
        return files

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
        if (folder / ".hoodie").exists():
            return "Hudi"
        if (folder / "_delta_log").exists():
            return "Delta"
        if any(re.fullmatch(iceberg.METADATA_FILE, name) for name in (folder / "metadata").children() or ()):
            return "Iceberg"
    return None


def _read_log(root: Location, kind: str) -> Snapshot:
    readers: dict[str, Callable[[Location], Snapshot]] = {"Delta": _delta_snapshot, "Iceberg": iceberg.current_snapshot}
    connector = through_connector(kind)
    if kind not in readers:
        raise InputError(f"it is a {kind} table, whose files also hold old rows", place=root, cure=connector)
    try:
        return readers[kind](root)
    except ImportError as error:
        cause = f"this {kind} table's files also hold deleted rows, and {error.name} is not installed to read its log"
        cure = Message(f"pip install 'hartm-spark[{kind.lower()}]', or ", connector)
    except NeedsConnector as reason:
        cause, cure = f"the {kind} table {reason}", connector
    except Exception as error:  # Each library has errors of its own for a damaged log.
        cause, cure = f"cannot read the log of the {kind} table: {error}", Message("if it is sound, ", connector)
    raise InputError(cause, place=root, cure=cure)


def _delta_snapshot(root: Location) -> Snapshot:
    deltalake = importlib.import_module("deltalake")
    with _log_on_local_disk(root) as local:
        table = deltalake.DeltaTable(local)
        features = set(table.protocol().reader_features or ())
        if unknown := features - _HARMLESS_FEATURES:
            raise NeedsConnector(f"uses {min(unknown)}")
        if table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
            raise NeedsConnector("uses column mapping")
        if "deletionVectors" in features and _has_deletion_vectors(table):
            raise NeedsConnector("has deletion vectors")
        actions = pa.table(table.get_add_actions(flatten=True))
        partitions = {f"partition.{name}": name for name in table.metadata().partition_columns}
        nulls = dict.fromkeys(field.name for field in table.schema().fields)
    current: dict[str, Any] = {}
    for action in actions.select(["path", *partitions]).to_pylist() if len(actions) else ():
        path = unquote(action["path"])
        if re.match(r"/|\w+:/", path) or ".." in path.split("/"):
            raise NeedsConnector("has files outside its folder")
        current[(root / path).path] = ChainMap({name: action[column] for column, name in partitions.items()}, nulls)
    return Snapshot(current, {})


def _has_deletion_vectors(table: Any) -> bool:
    """Databricks turns the feature on for every new table, though many never use it."""
    try:
        return any(batch.num_rows for batch in table.deletion_vectors())
    except Exception:  # A copy of the log lacks the vectors' files.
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
