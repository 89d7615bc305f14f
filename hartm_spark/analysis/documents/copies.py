"""The `copy_of` column of a documents table, and what later versions of a model do with it."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.sieve import Sieve
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.identity import keys_of
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import COPY_OF, KEY, text_keys


def without_originals(rows: pa.Table, ids: pa.Array) -> pa.Table:
    """No row names a document with one of these ids any more."""
    if COPY_OF not in rows.column_names:
        return rows
    kept = pc.if_else(pc.is_in(rows[COPY_OF], ids), None, rows[COPY_OF])
    return rows.set_column(rows.column_names.index(COPY_OF), COPY_OF, kept)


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
