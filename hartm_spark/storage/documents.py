"""The documents table on disk, and the file of skipped records beside it."""

import json
import logging
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.errors import InputError, damaged, listing
from hartm_spark.inputs.records import Reject
from hartm_spark.paths import Location
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.schema import TableManifest, validated, write_json

log = logging.getLogger(__name__)

TABLE_MANIFEST = "_documents.json"  # Readers of Parquet skip the names that start with an underscore.
TABLE_FOLDER = FolderKind(TABLE_MANIFEST, ("read",), r"_run\.json|_rejects\.jsonl|_SUCCESS|part-\d+\S*\.parquet")
_FILE_ROWS = 100_000  # An update writes a file again if one of its rows changes.
_PART = re.compile(r"part-\d+(-[0-9a-f-]{36}[.-]c\d+)?(\.(snappy|gz|zstd|lz4|lz4raw|lz4hadoop|br|lzo))?\.parquet")


def table_manifest(folder: Location) -> TableManifest:
    file = folder / TABLE_MANIFEST
    try:
        return validated(TableManifest, json.loads(file.read_bytes()) if file.exists() else {}, file)
    except (json.JSONDecodeError, UnicodeError) as error:
        raise damaged(file, error) from None


def write_table_manifest(folder: Location, model_version: str, file: Path, **more: Any) -> None:
    """For the table that has just been written into `folder`."""
    write_json(more | {"model": model_version, "files": _parquet_files(folder)}, file)


def table_parts(folder: Location) -> dict[str, int]:
    """The sizes of a table's own files, by path. A copy that someone has put beside them is not among them."""
    found = _parquet_files(folder)
    listed = table_manifest(folder).files
    if listed is None:
        listed = {name: size for name, size in found.items() if _PART.fullmatch(name)}
    if not listed:
        raise InputError(f"{folder} is not a documents table: it has no Parquet files that hartm wrote")
    for name, size in listed.items():
        if found.get(name) != size:
            raise damaged(folder / name, f"it is missing, or its size is not the one in {TABLE_MANIFEST}")
    return {(folder / name).path: size for name, size in sorted(listed.items())}


def warn_of_strays(folder: Location) -> None:
    parts = {PurePosixPath(path).name for path in table_parts(folder)}
    if strays := sorted(_parquet_files(folder).keys() - parts):
        log.warning("%s also holds %s, which hartm did not write and does not read", folder, listing(strays))


def _parquet_files(folder: Location) -> dict[str, int]:
    """The sizes of those that lie in the folder itself, by name."""
    paths = {PurePosixPath(path): size for path, size in sorted(folder.files().items())}
    top = PurePosixPath(folder.path)
    return {path.name: size for path, size in paths.items() if path.parent == top and path.match("[!._]*.parquet")}


def write_parquet(parts: Iterable[pa.Table], schema: pa.Schema, folder: Location) -> None:
    """Write a table from this process, under the names that Spark would give its files."""
    folder.make_folder()
    with tempfile.TemporaryDirectory(dir=folder.path if folder.is_local else None) as scratch:
        for number, some in enumerate(_by_file(parts)):
            with pq.ParquetWriter(Path(scratch, f"part-{number:05}.snappy.parquet"), schema) as writer:
                for part in some:
                    writer.write_table(part)
        Path(scratch, "_SUCCESS").touch()
        for file in sorted(Path(scratch).iterdir(), reverse=True):
            (folder / file.name).move_here(file)


def _by_file(parts: Iterable[pa.Table]) -> Iterator[Iterator[pa.Table]]:
    """Each file's parts. A table without rows has one file too."""
    waiting = filter(len, parts)

    def enough(first: pa.Table) -> Iterator[pa.Table]:
        rows = 0
        for part in chain([first], waiting):
            yield part
            if (rows := rows + len(part)) >= _FILE_ROWS:
                return

    first = next(waiting, None)
    yield iter(()) if first is None else enough(first)
    yield from map(enough, waiting)


def write_rejects(rejects: Iterable[Reject], file: Path, private: bool) -> None:
    """If there are none, no file is left. A `private` one says only where they are, since a reason may quote a cell."""
    keys = ("file", "number", "place") if private else tuple(Reject.__dataclass_fields__)
    with file.open("w", encoding="utf-8", errors="backslashreplace") as stream:
        for reject in rejects:
            line = json.dumps({key: getattr(reject, key) for key in keys}, ensure_ascii=False, default=str)
            stream.write(line + "\n")
    if not file.stat().st_size:
        file.unlink()


def read_rejects(file: Location) -> Iterator[Reject]:
    for line in file.read_bytes().splitlines() if file.exists() else ():
        try:
            yield Reject(**({"reason": "", "record": ""} | json.loads(line)))
        except (ValueError, TypeError) as error:
            raise damaged(file, error) from None
