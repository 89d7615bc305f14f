"""Turn documents' tokens into a matrix of counts, with each document's words in ascending order."""

import operator
from functools import reduce
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.corpus.batch import writable
from hartm_spark.runtime import jit
from hartm_spark.text.tokens import Field


class Uses(NamedTuple):
    """Some tokens of every document, in the types that the kernel is compiled for."""

    offsets: np.ndarray  # (documents + 1,)
    ids: np.ndarray  # (entries,): places in `columns`
    columns: np.ndarray  # each distinct token's column, or -1 if it has none
    counts: np.ndarray  # (entries,), or empty if each counts once

    @classmethod
    def of(cls, offsets: np.ndarray, ids: np.ndarray, columns: np.ndarray, counts: np.ndarray | None = None) -> Self:
        counts = writable(np.zeros(0) if counts is None else counts, np.float32)
        return cls(writable(offsets, np.int64), writable(ids, np.int32), writable(columns, np.int32), counts)

    @classmethod
    def in_field(cls, field: Field, columns: np.ndarray) -> Self:
        return cls.of(field.offsets, field.ids, columns, field.counts)


def summed(parts: list[Uses], shape: tuple[int, int]) -> sp.csr_array:
    """(documents, columns). Two parts at a time, such as words and phrases, take one sweep."""
    nothing = Uses.of(np.zeros(shape[0] + 1), np.zeros(0), np.zeros(0))
    parts = parts + [nothing] * (len(parts) % 2 if parts else 2)
    return reduce(operator.add, (_matrix(pair, shape) for pair in zip(parts[::2], parts[1::2], strict=True)))


def _matrix(pair: tuple[Uses, Uses], shape: tuple[int, int]) -> sp.csr_array:
    room = len(pair[0].ids) + len(pair[1].ids) + 1
    indptr = np.zeros(shape[0] + 1, np.int32)
    words = np.empty(room, np.int32)
    counts = np.empty(room, np.float32)
    seen = np.zeros(shape[1] // 64 + 1, np.uint64)
    groups = np.zeros(len(seen) // 64 + 1, np.uint64)
    _sort(pair, np.zeros(shape[1], np.float32), seen, groups, indptr, words, counts)
    return sp.csr_array((counts[: indptr[-1]], words[: indptr[-1]], indptr), shape=shape)


@jit
def _sort(
    pair: tuple[Uses, Uses],
    sums: np.ndarray,
    seen: np.ndarray,
    groups: np.ndarray,
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fills the last three. A document's words set bits in `seen`, which are then read in order.

    `groups` has a bit for each number in `seen` that is not zero. `sums` has a zero for each word.
    """
    one = np.uint64(1)
    six = np.uint64(6)
    low = np.uint64(63)
    end = np.uint64(0)
    for d in range(len(indptr) - 1):
        # The known tokens are listed first, with no branch: half of all tokens are stop words, in no order.
        last = end
        for offsets, ids, columns, given in pair:
            for i in range(np.uint64(offsets[d]), np.uint64(offsets[d + 1])):
                column = columns[np.uint32(ids[i])]
                words[last] = column
                counts[last] = given[i] if len(given) else 1
                last += np.uint64(column >= 0)
        for i in range(end, last):
            word = np.uint64(words[i])
            sums[word] += counts[i]
            seen[word >> six] |= one << (word & low)
            groups[word >> six >> six] |= one << (word >> six & low)
        for group in range(len(groups)):
            cells = groups[group]
            groups[group] = 0
            while cells:
                cell = np.uint64(group) << six | trailing_zeros(cells)
                word = cell << six | trailing_zeros(seen[cell])
                seen[cell] &= seen[cell] - one
                cells &= cells - np.uint64(seen[cell] == 0)
                words[end] = word
                counts[end] = sums[word]
                sums[word] = 0
                end += one
        indptr[d + 1] = end
