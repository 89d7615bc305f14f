"""Find cells of a sparse Φ in constant time, by a bitmap of each topic's words."""

from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.batch import writable
from hartm_spark.em.kernels.simd import count_bits
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.runtime import in_ranges, inlined, jit


class Lookup(NamedTuple):
    """One topic's part fits in the processor's cache, so callers go through their documents topic by topic."""

    # (topics, words / 32). The low half says which of 32 words the topic has, the high half how many it has before.
    bitmap: np.ndarray
    starts: np.ndarray  # (topics + 1,): where each topic's values start
    values: np.ndarray  # (cells,)
    floor: np.ndarray  # (words,)

    @classmethod
    def of(cls, phi: SparseMatrix) -> Self:
        words, topics = phi.shape
        starts, rows, values = phi.arrays()
        bitmap = np.zeros((topics, words // 32 + 1), np.uint64)
        in_ranges(lambda first, last: _mark(starts, rows, first, last, bitmap), topics)
        values = values if len(values) else np.zeros(1, np.float32)  # `own_cell` reads the first for an absent word.
        return cls(bitmap, starts, values, writable(phi.floor, np.float32))


@jit
def _mark(starts: np.ndarray, rows: np.ndarray, first: int, last: int, bitmap: np.ndarray) -> None:
    for topic in range(first, last):
        marks = bitmap[topic]
        for cell in range(starts[topic], starts[topic + 1]):
            word = np.uint64(rows[np.uint64(cell)])
            marks[word >> np.uint64(5)] |= np.uint64(1) << (word & np.uint64(31))
        before = np.uint64(0)
        for group in range(len(marks)):
            count = count_bits(marks[group])
            marks[group] |= before << np.uint64(32)
            before += count


@inlined
def own_cell(lookup: Lookup, topic: int, word: int) -> np.float32:
    """φ_wt without the floor. It has no branch, since no processor could predict which words a topic has."""
    one = np.uint64(1)
    marks = lookup.bitmap[np.uint64(topic), np.uint64(word) >> np.uint64(5)]
    bit = np.uint64(word) & np.uint64(31)
    present = (marks >> bit) & one
    place = (
        np.uint64(lookup.starts[np.uint64(topic)]) + (marks >> np.uint64(32)) + count_bits(marks & ((one << bit) - one))
    )
    return lookup.values[place * present] * np.float32(np.int32(present))


def by_topic(topics: np.ndarray, count: int) -> np.ndarray:
    """The places in `topics` that are not negative, ordered by topic. There are `count` topics."""
    order = np.argsort(topics.astype(np.int16 if count < 2**15 else np.int32), kind="stable")  # a radix sort
    return order[np.count_nonzero(topics < 0) :]
