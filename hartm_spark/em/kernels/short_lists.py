"""Find the few topics that a document may have: each of its words adds a score to its own strongest topics."""

import math
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.em.kernels.simd import LANES, aligned, prefetch
from hartm_spark.em.matrices import SparseMatrix, word_sums
from hartm_spark.runtime import in_ranges, inlined, jit

_SHARE = 0.1  # A score is what the word's log likelihood gains if the topic takes about this share of the document.
_LEAST_SCORE = np.float32(1e-6)  # A topic with a score of 0 would stay off the list.
_TOPIC_BITS = 0xFFFF  # enough for the most topics that a level may have
_AHEAD = 8  # entries between asking for a word's row of the table and reading it
_WIDTH = 0.7  # places in a word's row, per root of the number of topics


class StrongestTopics(NamedTuple):
    """Each word's strongest topics. There are more places for more topics, as their square root."""

    table: np.ndarray  # (words, places), uint32: the bits of a float32 score, with the topic in the lower half
    topics: int

    @classmethod
    def of(cls, phi: SparseMatrix) -> Self:
        """Place i goes to the strongest of the topics i, i + places and so on, which needs no sorting."""
        words, topics = phi.shape
        starts, rows, values = phi.arrays()
        places = min(LANES * math.ceil(_WIDTH * math.sqrt(topics) / LANES), topics)
        per_value = np.float32(_SHARE * topics) / np.maximum(word_sums(phi), np.float32(1e-30))
        best = np.empty((places, words), np.uint32)
        score_bits = ~np.uint32(_TOPIC_BITS)

        def fill(first: int, last: int) -> None:
            for place in range(first, last):
                row = best[place]
                row[:] = place  # so that a word which no topic has still names some
                _keep_strongest(starts, rows, values.view(np.uint32), place, places, row)
                scores = np.log1p((row & score_bits).view(np.float32) * per_value) + _LEAST_SCORE
                row[:] = scores.view(np.uint32) & score_bits | row & ~score_bits

        in_ranges(fill, places)
        table = aligned(words * places).view(np.uint32).reshape(words, places)
        table[:] = best.T
        return cls(table, topics)

    def short_lists(self, batch: Batch, nearest: np.ndarray, slots: int) -> np.ndarray:
        """(documents, slots): the topics with the highest sums of scores, or -1 where too few got any.

        The batch is widened. A document's `nearest` topics, or -1, are on its list in any case.
        """
        lists = np.empty((len(batch), slots), np.int32)
        _fill_lists(
            (batch.indptr, batch.words, batch.counts),
            (self.table, self.table.view(np.float32)),
            writable(nearest, np.int32),
            np.empty(self.topics, np.float32),
            np.empty(slots, np.float32),
            lists,
        )
        return lists


@jit
def _keep_strongest(
    starts: np.ndarray, rows: np.ndarray, value_bits: np.ndarray, place: int, places: int, best: np.ndarray
) -> None:
    """Positive floats are ordered as their bits are."""
    for topic in range(place, len(starts) - 1, places):
        for cell in range(starts[topic], starts[topic + 1]):
            word = np.uint64(rows[np.uint64(cell)])
            best[word] = max(best[word], np.uint32(value_bits[np.uint64(cell)] >> 16 << 16 | topic))


@jit
def _fill_lists(
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    strongest: tuple[np.ndarray, np.ndarray],
    nearest: np.ndarray,
    scores: np.ndarray,
    best: np.ndarray,
    lists: np.ndarray,
) -> None:
    """`strongest` is the table as uint32 and as float32. `scores`, (topics,), and `best`, (slots,), are scratch."""
    indptr, words, counts = batch
    table, word_scores = strongest
    places = table.shape[1]
    for d in range(len(indptr) - 1):
        for topic in range(len(scores)):
            scores[topic] = 0
        for slot in range(nearest.shape[1]):
            if nearest[d, slot] >= 0:
                scores[nearest[d, slot]] = np.inf
        for entry in range(indptr[d], indptr[d + 1]):
            soon = np.intp(words[np.uint64(min(entry + _AHEAD, len(words) - 1))])
            for place in range(0, places, LANES):
                prefetch(table, soon * places + place)
            count = counts[np.uint64(entry)]
            word = np.uint64(words[np.uint64(entry)])
            for place in range(places):
                scores[np.uint64(table[word, place] & _TOPIC_BITS)] += count * word_scores[word, place]
        _largest(scores, best, lists, d)


@inlined
def _largest(scores: np.ndarray, best: np.ndarray, lists: np.ndarray, d: int) -> None:
    """An insertion sort of the best scores above zero, into ``lists[d]``. Ties go to the earlier topic."""
    last = len(best) - 1
    for slot in range(len(best)):
        best[slot] = 0
        lists[d, slot] = -1
    least = np.float32(0)
    for topic in range(len(scores)):
        score = scores[topic]
        if score > least:
            slot = last
            while slot > 0 and best[np.uint64(slot - 1)] < score:
                best[np.uint64(slot)] = best[np.uint64(slot - 1)]
                lists[d, np.uint64(slot)] = lists[d, np.uint64(slot - 1)]
                slot -= 1
            best[np.uint64(slot)] = score
            lists[d, np.uint64(slot)] = topic
            least = best[np.uint64(last)]
