"""What a collection holds, counted as it is read, and the tallies from which a vocabulary is chosen."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import pyarrow as pa

from hartm_spark import vectors
from hartm_spark.text.segmenters import unspaced_characters
from hartm_spark.text.tokens import COPY_WEIGHT, TokenBatch

TALLY = pa.schema({"modality": pa.string(), "token": pa.large_string(), "count": pa.float64(), "documents": pa.int64()})
MUCH_COPIED = 1 / 3  # The weight of each of ten copies is just under this.
_MERGE_ROWS = 2_000_000  # that wait to be summed, which bounds a task's memory


@dataclass
class Census:
    """Counts that add up over batches. `entries` is the number of stored tokens, whatever their counts."""

    documents: int = 0
    empty: int = 0
    entries: int = 0
    tokens: Counter[str] = field(default_factory=Counter)  # by field
    texts: set[str] = field(default_factory=set)  # the fields that hold running text
    columns: pa.Schema = field(default_factory=lambda: pa.schema({"id": pa.string()}))
    unspaced: Counter[str] = field(default_factory=Counter)  # by script, the characters that were not cut into words
    vectors: int = 0  # documents that have tokens and an embedding
    much_copied: bool = False  # whether copies have been marked, and some document has many

    @classmethod
    def of(cls, batch: TokenBatch) -> Self:
        fields = batch.fields.values()
        lengths = batch.lengths()
        embedded = 0
        if vectors.COLUMN in batch.columns.column_names:
            embedded = int((batch.columns[vectors.COLUMN].is_valid().to_numpy() & (lengths > 0)).sum())
        return cls(
            len(batch),
            int((lengths == 0).sum()),
            int(lengths.sum()),
            Counter({name: float(one.weights().sum(dtype=np.float64)) for name, one in batch.fields.items()}),
            {name for name, one in batch.fields.items() if one.joined is not None and len(one.ids)},
            pa.schema(column for column in batch.columns.schema if column.name not in (vectors.COLUMN, COPY_WEIGHT)),
            sum((unspaced_characters(one) for one in fields if one.joined is not None), Counter()),
            embedded,
            bool((batch.factors(COPY_WEIGHT) < MUCH_COPIED).any()),
        )

    def named(self, main: str) -> Counter[str]:
        """The tokens by modality, given the name of the main one."""
        return sum((Counter({name or main: count}) for name, count in self.tokens.items()), Counter())

    def merge(self, other: Self) -> Self:
        self.documents += other.documents
        self.empty += other.empty
        self.entries += other.entries
        self.vectors += other.vectors
        self.much_copied |= other.much_copied
        self.tokens.update(other.tokens)
        self.texts |= other.texts
        self.unspaced.update(other.unspaced)
        self.columns = pa.unify_schemas([self.columns, other.columns])
        return self


class Tallies(Protocol):
    """Tokenised documents, wherever they are held."""

    census: Census

    def tally(
        self, count: Callable[[TokenBatch], Iterable[pa.Table]], select: Callable[[pa.Table], pa.Table]
    ) -> pa.Table:
        """Sum each batch's tallies by token. `select` sees disjoint shards of them, then unions of its results."""

    def for_sample(self, share: float) -> "Tallies":
        """The same, but it may lack the long documents whose `pool.draws` are not below the share."""


def everything(tally: pa.Table) -> pa.Table:
    """The `select` that keeps all rows."""
    return tally


def by_frequency(tally: pa.Table) -> pa.Table:
    return tally.sort_by([("documents", "descending"), ("token", "ascending")])


def tally_of(modality: str, frequencies: pa.Table) -> pa.Table:
    """A table of `token`, `count` and `documents`, as rows of a tally."""
    return frequencies.add_column(0, "modality", pa.repeat(modality, len(frequencies))).cast(TALLY)


def summed(tallies: Iterable[pa.Table], threads: bool = False) -> pa.Table:
    """One row per modality and token. With `threads`, their order varies."""
    rows = pa.concat_tables([TALLY.empty_table(), *tallies])
    rows = rows.set_column(1, "token", rows["token"].cast(pa.string()))  # Arrow groups these four times as fast.
    sums = rows.group_by(["modality", "token"], use_threads=threads).aggregate([("count", "sum"), ("documents", "sum")])
    return sums.select(["modality", "token", "count_sum", "documents_sum"]).rename_columns(TALLY.names).cast(TALLY)


def partly_summed(tallies: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Sum as far as bounded memory allows: a token may come out more than once."""
    waiting: list[pa.Table] = []
    for tally in tallies:
        waiting.append(tally)
        if sum(map(len, waiting)) > _MERGE_ROWS:
            waiting = [summed(waiting)]
            if len(waiting[0]) > _MERGE_ROWS // 2:
                yield waiting.pop()
    yield summed(waiting)
