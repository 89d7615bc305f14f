"""The documents table on disk, and the file of skipped records beside it."""

import json
import tempfile
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path, PurePosixPath

import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.errors import InputError
from hartm_spark.readers.records import Reject
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.paths import Location

# Readers of Parquet skip the names that start with an underscore.
TABLE_FOLDER = FolderKind("_documents.json", ("read",), r"_run\.json|_rejects\.jsonl|_SUCCESS|part-\d+\S*\.parquet")


def table_parts(folder: Location) -> dict[str, int]:
    """The sizes of a table's Parquet files, by path."""
    parts = {path: size for path, size in folder.files().items() if PurePosixPath(path).match("[!._]*.parquet")}
    if not parts:
        raise InputError(f"{folder} is not a documents table: it has no Parquet files")
    return dict(sorted(parts.items()))


def write_parquet(parts: Iterable[pa.Table], schema: pa.Schema, folder: Location) -> None:
    """Write a table from this process, under the names that Spark would give its files."""
    folder.make_folder()
    with tempfile.TemporaryDirectory(dir=folder.path if folder.is_local else None) as scratch:
        with pq.ParquetWriter(Path(scratch, "part-00000.snappy.parquet"), schema) as writer:
            for part in parts:
                writer.write_table(part)
        Path(scratch, "_SUCCESS").touch()
        for file in sorted(Path(scratch).iterdir(), reverse=True):
            (folder / file.name).move_here(file)


def write_rejects(rejects: Iterable[Reject], file: Path) -> None:
    """If there are none, no file is left."""
    with file.open("w", encoding="utf-8", errors="backslashreplace") as stream:
        stream.writelines(json.dumps(asdict(reject), ensure_ascii=False) + "\n" for reject in rejects)
    if not file.stat().st_size:
        file.unlink()
