"""Overlapping inputs give one document several times, with the same id and text. Keep one of them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.bag import Bag, Task
from hartm_spark.corpus.identity import Marks
from hartm_spark.numeric import scramble
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import TokenBatch, string_hashes

_COPY = np.dtype([("content", np.uint64), ("day", np.int32), ("cells", np.uint64), ("partition", np.int32)])


@dataclass(frozen=True)
class Doubles:
    """The copy that stays has the latest date. Among equals its cells decide, so that every engine keeps the same."""

    chosen: np.ndarray  # of `_COPY`, in ascending order: one for each document that is there more than once

    @classmethod
    def of(cls, batches: Bag[TokenBatch], documents: int) -> Self:
        found = batches.map(lambda task, some: (_copies(task, batch)[_has_id(batch)] for batch in some))
        copies = np.concatenate(list(found.collect(_COPY.itemsize * documents / batches.partitions)))
        copies = copies[np.lexsort([copies[name] for name in reversed(_COPY.names or ())])]
        _, firsts, counts = np.unique(copies["content"], return_index=True, return_counts=True)
        return cls(copies[(firsts + counts - 1)[counts > 1]])

    def removed(self, task: Task, batches: Iterator[TokenBatch]) -> Iterator[TokenBatch]:
        """One partition's batches, without the other copies."""
        contents = np.ascontiguousarray(self.chosen["content"])
        is_taken = np.zeros(len(contents), bool)
        for batch in batches:
            copies = _copies(task, batch)
            places = places_in(contents, copies["content"])
            stays = places < 0
            fitting = np.flatnonzero((copies == self.chosen[places]) & ~is_taken[places])
            stays[fitting[np.unique(places[fitting], return_index=True)[1]]] = True
            is_taken[places[fitting]] = True
            yield batch.take(stays)


def _has_id(batch: TokenBatch) -> np.ndarray:
    return batch.document_keys & np.uint64(1) > 0


def _copies(task: Task, batch: TokenBatch) -> np.ndarray:
    copies = np.zeros(len(batch), _COPY)
    copies["content"] = Marks.of(batch.columns, batch.document_keys).contents
    copies["partition"] = task.partition
    copies["cells"] = batch.keys
    for name, column in zip(batch.columns.column_names, batch.columns.columns, strict=True):
        if name == "date":
            copies["day"] = column.cast(pa.int32()).fill_null(np.iinfo(np.int32).min).to_numpy()
        elif column.type == pa.string():
            hashes = scramble(string_hashes(column.fill_null("").combine_chunks()))
            copies["cells"] += hashes * column.is_valid().to_numpy()  # A batch may lack a column of nulls.
    return copies
