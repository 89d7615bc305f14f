"""A documents table that a run's rows and an old table make together."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import PurePosixPath
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.analysis.documents.labelling import HISTORY, Labeller
from hartm_spark.analysis.documents.sieve import Sieve
from hartm_spark.analysis.queries import all_rows
from hartm_spark.engines.base import Documents, Engine, StoredTable
from hartm_spark.engines.tables import file_batches
from hartm_spark.paths import Location
from hartm_spark.storage.documents import table_parts
from hartm_spark.text.tokens import KEY, LABELLED_BY, TokenBatch

Carry = Callable[[pa.Table], pa.Table]
_SMALL_FILE = 2_000_000  # bytes
_MOST_SMALL_FILES = 8  # More are joined, or years of daily updates would leave a thousand.


@dataclass(frozen=True)
class _OldRows:
    """The rows that stay, with the new table's columns."""

    sieve: Sieve
    of_passages: bool
    schema: pa.Schema
    renamed: dict[str, str]
    version: str  # for a table that does not say which version labelled it
    carry: Carry | None

    def __call__(self, rows: pa.Table) -> pa.Table:
        rows = rows.rename_columns([self.renamed.get(name, name) for name in rows.column_names])
        if LABELLED_BY not in rows.column_names:
            rows = rows.append_column(LABELLED_BY, pa.repeat(self.version, len(rows)))
        rows = rows.filter(self.sieve.stays(rows, self.of_passages))
        return _with_columns(self.carry(rows) if self.carry else rows, self.schema)

    def stays(self, file: str) -> tuple[bool, bool]:
        """Whether any of a file's rows stay, and whether all do."""
        if not self.sieve.drops_rows:
            return True, True
        batches = file_batches(file, self.sieve.columns(self.schema.names))
        masks = (self.sieve.stays(pa.table(batch), self.of_passages) for batch in batches)
        found = [(mask.any(), mask.all()) for mask in masks]
        return any(some for some, _ in found), all(every for _, every in found)


@dataclass(frozen=True)
class JoinedTable:
    """A run's rows, followed by the old ones that stay."""

    labeller: Labeller
    old: StoredTable | None = None
    folder: Location | None = None  # the old table's, unless it is in memory
    change: _OldRows | None = None

    @classmethod
    def of(
        cls,
        plain: Labeller,
        old: StoredTable | None,
        folder: Location | None,
        sieve: Sieve,
        of_passages: bool,
        version: str,
        carry: Carry | None,
    ) -> Self:
        """The table has the columns of both sides. `version` is the old model's."""
        renamed = _clashing(old.schema, plain.schema) if old else {}
        theirs = [field.with_name(renamed.get(field.name, field.name)) for field in old.schema] if old else []
        ours = [field for field in plain.schema if field.name not in HISTORY.names]
        # The old order stays, so that the old files can.
        fields = {field.name: field for field in (*theirs, *ours) if field.name not in HISTORY.names}
        schema = pa.schema([*fields.values(), *HISTORY])
        labeller = Labeller(schema, partial(_new_rows, plain.label, sieve, schema))
        return cls(labeller, old, folder, _OldRows(sieve, of_passages, schema, renamed, version, carry))

    def old_rows(self) -> list[pa.Table]:
        return [self.change(all_rows(self.old))] if self.old and self.change else []

    def write(self, documents: Documents, engine: Engine, target: Location) -> None:
        """A file whose rows all stay as they are is only copied, so an update's time hardly follows the history."""
        documents.write_table(self.labeller, target)
        if not (self.old and self.change):
            return
        numbers = count(len(target.children() or ()))
        names = (target / f"part-{number:05}.snappy.parquet" for number in numbers)
        rewritten: StoredTable | None = self.old
        if self.folder and self._is_as_stored(self.folder, target):
            whole, touched = _sorted_files(table_parts(self.folder), self.change)
            for file in whole:  # Not linked: shredding an earlier version must not reach this one.
                shutil.copyfile(file, next(names).path)
            rewritten = engine.open_table(self.folder, touched) if touched else None
        if rewritten:
            scratch = target / "_rewritten"
            rewritten.write(self.change, scratch)
            for file in table_parts(scratch):
                (scratch / PurePosixPath(file).name).rename(next(names))
            scratch.delete()

    def _is_as_stored(self, folder: Location, target: Location) -> bool:
        """Whether the old files can be copied here, and need no change but to lose rows."""
        assert self.change
        if self.change.carry or self.change.renamed or not (folder.is_local and target.is_local):
            return False
        return pq.read_schema(next(iter(table_parts(folder)))).names == self.labeller.schema.names


def _sorted_files(sizes: dict[str, int], change: _OldRows) -> tuple[list[str], list[str]]:
    """The files to copy, and those to write again. One that loses all its rows is in neither list."""
    staying = {file: change.stays(file) for file in sizes}
    whole = [file for file, (some, every) in staying.items() if some and every]
    if sum(sizes[file] < _SMALL_FILE for file in whole) > _MOST_SMALL_FILES:
        whole = [file for file in whole if sizes[file] >= _SMALL_FILE]
    return whole, [file for file, (some, _) in staying.items() if some and file not in whole]


def _clashing(old: pa.Schema, new: pa.Schema) -> dict[str, str]:
    """New names for a user's kept columns whose names a later release has taken."""
    has_history = KEY in old.names and old.field(KEY).type == pa.int64()
    kept = [field.name for field in old if field.type == pa.string() and field.name in new.names]
    taken = (name for name in kept if new.field(name).type != pa.string() or (name == LABELLED_BY and not has_history))
    return {name: f"input_{name}" for name in taken}


def _new_rows(label: Callable[[TokenBatch], pa.Table], sieve: Sieve, schema: pa.Schema, batch: TokenBatch) -> pa.Table:
    return _with_columns(sieve.written(label(batch)), schema)


def _with_columns(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """A column that the rows lack is null."""
    columns = (rows[one.name] if one.name in rows.column_names else pa.nulls(len(rows), one.type) for one in schema)
    return pa.table(list(columns), schema.names).cast(schema)
