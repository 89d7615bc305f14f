"""The `copy_of` column of a documents table, and what later versions of a model do with it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.sieve import Sieve
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.identity import keys_of
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import COPY_OF, KEY, text_keys


@dataclass(frozen=True)
class NewOriginals:
    """For each original that leaves a table, the copy that takes its place: the one with the lowest id."""

    gone: pa.Array
    successors: pa.Array

    @classmethod
    def of(
        cls, table: DocumentTable, gone: pa.Array, stays: Callable[[pa.Table], np.ndarray], needs: list[str]
    ) -> Self:
        """`stays` tells the rows that stay by the columns that it `needs`."""
        found = table.ask(_LowestCopies(gone, stays), [*needs, COPY_OF]) if COPY_OF in table.columns else None
        return cls(gone, pa.array([(found or {}).get(name) for name in gone.to_pylist()], pa.string()))

    def __call__(self, rows: pa.Table) -> pa.Table:
        if COPY_OF not in rows.column_names:
            return rows
        places = pc.index_in(rows[COPY_OF], self.gone)
        originals = pc.if_else(places.is_valid(), self.successors.take(places), rows[COPY_OF])
        originals = pc.if_else(pc.equal(originals, rows["id"]), None, originals)
        return rows.set_column(rows.column_names.index(COPY_OF), COPY_OF, originals)


@dataclass(frozen=True)
class _LowestCopies:
    originals: pa.Array
    stays: Callable[[pa.Table], np.ndarray]

    def part(self, rows: pa.Table) -> dict[str, str]:
        rows = rows.filter(pc.is_in(rows[COPY_OF], self.originals))
        rows = rows.filter(self.stays(rows))
        return self._lowest(zip(rows[COPY_OF].to_pylist(), rows["id"].to_pylist(), strict=True))

    def merge(self, one: dict[str, str], other: dict[str, str]) -> dict[str, str]:
        return self._lowest([*one.items(), *other.items()])

    @staticmethod
    def _lowest(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
        return dict(sorted(pairs, key=lambda pair: (len(pair[1]), pair[1]), reverse=True))


def with_earlier_rows(copies: Copies, table: DocumentTable, sieve: Sieve) -> Copies:
    """Join each group to the old rows that stay and have one of its texts. A table has no sketches to compare."""
    if KEY not in table.columns or table.schema.field(KEY).type != pa.int64():
        return copies
    columns = [*sieve.columns(table.columns), *({COPY_OF} & set(table.columns))]
    found = table.ask(_SameTexts(copies, sieve), columns)
    if not found:
        return copies
    earlier = np.bincount(found["group"], found["rows"], len(copies.sizes)).astype(np.int64)
    found = found.sort_by([("group", "ascending"), ("rows", "descending"), ("original", "ascending")])
    firsts = pc.index_in(pa.array(np.arange(len(earlier))), found["group"].combine_chunks())
    originals = pc.coalesce(found["original"].take(firsts).combine_chunks(), copies.originals)
    return replace(copies, originals=originals, earlier=earlier)


@dataclass(frozen=True)
class _SameTexts:
    """Answers with the number of `rows` that each `group` has of each `original`."""

    copies: Copies
    sieve: Sieve

    def part(self, rows: pa.Table) -> pa.Table:
        places = places_in(self.copies.texts, text_keys(keys_of(rows)))
        rows, places = rows.filter(places >= 0), places[places >= 0]
        originals = pc.coalesce(rows[COPY_OF], rows["id"]) if COPY_OF in rows.column_names else rows["id"]
        found = {"group": self.copies.groups[places].astype(np.int64), "original": originals.cast(pa.large_string())}
        return pa.table(found | {"rows": np.ones(len(rows), np.int64)}).filter(self.sieve.stays(rows))

    def merge(self, one: pa.Table, other: pa.Table) -> pa.Table:
        both = pa.concat_tables([one, other]).group_by(["group", "original"], use_threads=False)
        return (
            both.aggregate([("rows", "sum")]).select(["group", "original", "rows_sum"]).rename_columns(one.column_names)
        )
