"""Find cells of a sparse Φ in constant time, by a bitmap of each topic's words."""

from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.em.kernels.simd import LANES, count_bits, prefetch
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.runtime import in_ranges, jit

_MANY = 4  # A topic that more documents want is fetched whole, which is quicker than line by line.


class Lookup(NamedTuple):
    """One topic's part fits in the processor's cache, so the documents are served topic by topic."""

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
        values = values if len(values) else np.zeros(1, np.float32)  # An absent word reads the first.
        return cls(bitmap, starts, values, writable(phi.floor, np.float32))

    def copy(self, batch: Batch, topics: np.ndarray, places: np.ndarray, target: np.ndarray) -> None:
        """For some topics of each document, write φ_wt of its words into `target`, from the topic's place on.

        `topics` and `places` are (documents, slots). A negative topic is skipped. The batch must be widened.
        """
        wanted = topics >= 0
        chosen = topics[wanted].astype(np.uint16)  # NumPy sorts these by radix.
        order = np.argsort(chosen, kind="stable")
        pairs = chosen[order], np.nonzero(wanted)[0][order], places[wanted][order]
        _copy(self, batch.indptr, batch.words, pairs, target)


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


@jit
def _copy(
    lookup: Lookup,
    indptr: np.ndarray,
    words: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    target: np.ndarray,
) -> None:
    """`pairs` has a topic, a document and a place in `target`, ordered by topic."""
    topics, documents, places = pairs
    one = np.uint64(1)
    for pair in range(len(topics)):
        topic = topics[pair]
        bitmap = lookup.bitmap[topic]
        start = np.uint64(lookup.starts[topic])
        if (pair == 0 or topics[pair - 1] != topic) and topics[min(pair + _MANY, len(topics) - 1)] == topic:
            for group in range(0, len(bitmap), LANES // 2):
                prefetch(bitmap, group)
            for cell in range(lookup.starts[topic], lookup.starts[topic + 1], LANES):
                prefetch(lookup.values, cell)
        following = min(pair + 1, len(topics) - 1)
        first = indptr[documents[following]]
        for entry in range(first, indptr[documents[following] + 1], LANES):
            prefetch(words, entry)
            prefetch(target, places[following] + entry - first)
        d = documents[pair]
        shift = places[pair] - indptr[d]
        for entry in range(indptr[d], indptr[d + 1]):
            # There is no branch, since no processor could predict which words a topic has.
            word = np.uint64(words[np.uint64(entry)])
            marks = bitmap[word >> np.uint64(5)]
            bit = word & np.uint64(31)
            present = (marks >> bit) & one
            place = start + (marks >> np.uint64(32)) + count_bits(marks & ((one << bit) - one))
            own = lookup.values[place * present] * np.float32(np.int32(present))
            target[np.uint64(shift + entry)] = own + lookup.floor[word]
