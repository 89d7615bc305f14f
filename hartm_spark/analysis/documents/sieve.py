"""Which documents of a run are counted and get a row, and which rows of the old table stay."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.identity import Marks, among
from hartm_spark.text.tokens import KEY, UNCOUNTED, TokenBatch


@dataclass(frozen=True)
class Unkeyed:
    """How rows without a key are matched. See `Marks.by_snippet`."""

    has_snippets: bool  # on both sides
    is_repeat: bool

    def marks(self, columns: pa.Table, has_id: np.ndarray | bool = True, side: int = 0) -> Marks:
        names = ["id", "date", "snippet"] if self.has_snippets else ["id", "date"]
        usable = columns.select([name for name in names if name in columns.column_names])
        return Marks.by_snippet(usable, has_id, self.is_repeat, side)


@dataclass(frozen=True)
class Sieve:
    """It travels to the executors. Its arrays are sorted, and their size follows the run's documents alone."""

    new: np.ndarray  # `Marks.copies` of the documents to count
    unwritten: np.ndarray  # `Marks.copies` of the documents that get no row
    dropped: np.ndarray  # `Marks.contents` of the old rows that go
    dropped_ids: np.ndarray  # `Marks.ids` of those among them that have no key
    unkeyed: Unkeyed | None  # None if every row has a key
    first_day: date | None  # Rows from before it go too.
    counts_new: bool = True  # An edit or a new level does not, and leaves that to a later update.

    def only_new(self, batch: TokenBatch) -> TokenBatch:
        return batch.take(among(Marks.of(batch.columns, batch.document_keys).copies, self.new))

    def is_new(self, rows: pa.Table) -> np.ndarray:
        return among(Marks.of_rows(rows).copies, self.new)

    def written(self, rows: pa.Table) -> pa.Table:
        """Of the rows that this run has labelled, those that enter the table."""
        if not self.counts_new:
            keys = rows[KEY].to_numpy() | UNCOUNTED * self.is_new(rows)
            rows = rows.set_column(rows.column_names.index(KEY), KEY, [keys])
        return rows.filter(~among(Marks.of_rows(rows).copies, self.unwritten)) if len(self.unwritten) else rows

    def stays(self, rows: pa.Table, of_passages: bool = False) -> np.ndarray:
        """(rows,): which of the old table's rows, or of its passages', stay. It needs the `columns`."""
        goes = are_before(rows, self.first_day)
        if KEY in rows.column_names:
            goes |= among(Marks.of_rows(rows).contents, self.dropped)
        if self.unkeyed and len(self.dropped_ids):
            marks = self.unkeyed.marks(rows)
            # A passage has a snippet of its own.
            found = among(marks.ids, self.dropped_ids) if of_passages else among(marks.contents, self.dropped)
            goes |= found & lack_keys(rows)
        return ~goes

    def columns(self, table: Iterable[str]) -> list[str]:
        return needed_columns(table, bool(len(self.dropped_ids)))

    @property
    def drops_rows(self) -> bool:
        return bool(len(self.dropped) or self.first_day)


def needed_columns(columns: Iterable[str], with_snippets: bool) -> list[str]:
    return [name for name in columns if name in ("id", "date", KEY) or (with_snippets and name == "snippet")]


def lack_keys(rows: pa.Table) -> np.ndarray:
    return rows[KEY].is_null().to_numpy() if KEY in rows.column_names else np.ones(len(rows), bool)


def days_of(columns: pa.Table) -> np.ndarray:
    dates = columns["date"] if "date" in columns.column_names else pa.nulls(len(columns), pa.date32())
    return dates.to_numpy(zero_copy_only=False).astype("datetime64[D]")


def are_before(rows: pa.Table, day: date | None) -> np.ndarray:
    return days_of(rows) < np.datetime64(day, "D")
