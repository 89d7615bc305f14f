"""Whether a table's index will fit on a disk, judged by the footers of the table's files."""

import logging
import shutil
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from hartm_spark.engines.tables import reading
from hartm_spark.errors import InputError, Message, Option

log = logging.getLogger(__name__)

ANOTHER_FOLDER = Message("free some space, or choose another folder with ", Option("index"))
# The index holds the table's cells, and about as much again for search. Each row adds arrays and keys, in bytes:
_LEAST_PER_ROW = 100
_USUAL_PER_ROW = 250


@dataclass(frozen=True)
class TableSize:
    rows: int
    uncompressed: int  # bytes


def table_size(files: Iterable[str], columns: Collection[str]) -> TableSize:
    """Of these columns of local Parquet files."""
    rows = uncompressed = 0
    for file in files:
        with reading(file):
            footer = pq.read_metadata(file)
        rows += footer.num_rows
        leaves = [at for at, leaf in enumerate(footer.schema) if leaf.path.partition(".")[0] in columns]
        for group in map(footer.row_group, range(footer.num_row_groups)):
            uncompressed += sum(group.column(at).total_uncompressed_size for at in leaves)
    return TableSize(rows, uncompressed)


def check_space(folder: Path, size: TableSize) -> None:
    """The estimate is rough, so only an index that cannot fit is refused. One that may not is warned of."""
    free = shutil.disk_usage(folder).free
    usual = 2 * size.uncompressed + _USUAL_PER_ROW * size.rows
    shortage = f"the index needs about {_spelled(usual)}, and {_spelled(free)} is free"
    if free < size.uncompressed + _LEAST_PER_ROW * size.rows:
        raise InputError(shortage, place=folder, cure=ANOTHER_FOLDER)
    if free < usual:
        log.warning("%s: %s; %s", folder, shortage, ANOTHER_FOLDER)


def _spelled(size: int) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"
