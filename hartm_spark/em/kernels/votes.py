"""Find the few topics that a document may have, by letting its words vote for their strongest topics."""

import math
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.em.kernels.simd import LANES, aligned, prefetch
from hartm_spark.em.matrices import SparseMatrix, word_sums
from hartm_spark.runtime import in_ranges, inlined, jit

_SHARE = 0.1  # A vote is what the word's log likelihood gains if the topic takes about this share of the document.
_LEAST_VOTE = np.float32(1e-6)
_TOPIC_BITS = 0xFFFF
_AHEAD = 8  # entries between asking for a word's ballot and reading it
_WIDTH = 0.7  # places on a ballot, per root of the number of topics


class Ballots(NamedTuple):
    """Each word's strongest topics. There are more places for more topics, as their square root."""

    table: np.ndarray  # (words, places), uint32: the bits of a float32 vote, with the topic in the lower half
    topics: int

    @classmethod
    def of(cls, phi: SparseMatrix) -> Self:
        """Place i goes to the strongest of the topics i, i + places and so on, which needs no sorting."""
        words, topics = phi.shape
        starts, rows, values = phi.arrays()
        places = min(LANES * math.ceil(_WIDTH * math.sqrt(topics) / LANES), topics)
        per_value = np.float32(_SHARE * topics) / np.maximum(word_sums(phi), np.float32(1e-30))
        best = np.empty((places, words), np.uint32)
        vote_bits = ~np.uint32(_TOPIC_BITS)

        def fill(first: int, last: int) -> None:
            for place in range(first, last):
                row = best[place]
                row[:] = place  # so that a word which no topic has still names some
                _keep_strongest(starts, rows, values.view(np.uint32), place, places, row)
                votes = np.log1p((row & vote_bits).view(np.float32) * per_value) + _LEAST_VOTE
                row[:] = votes.view(np.uint32) & vote_bits | row & ~vote_bits

        in_ranges(fill, places)
        table = aligned(words * places).view(np.uint32).reshape(words, places)
        table[:] = best.T
        return cls(table, topics)

    def elect(self, batch: Batch, favourites: np.ndarray, seats: int) -> np.ndarray:
        """(documents, seats): the topics with the most votes, or -1 where too few got any.

        Each token of the widened batch casts its word's ballot. A document's `favourites`, or -1, win in any case.
        """
        lists = np.empty((len(batch), seats), np.int32)
        _elect(
            (batch.indptr, batch.words, batch.counts),
            (self.table, self.table.view(np.float32)),
            writable(favourites, np.int32),
            np.empty(self.topics, np.float32),
            np.empty(seats, np.float32),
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
def _elect(
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    ballots: tuple[np.ndarray, np.ndarray],
    favourites: np.ndarray,
    scores: np.ndarray,
    winning: np.ndarray,
    lists: np.ndarray,
) -> None:
    """`ballots` is the table as uint32 and as float32. `scores`, (topics,), and `winning`, (seats,), are scratch."""
    indptr, words, counts = batch
    table, votes = ballots
    places = table.shape[1]
    for d in range(len(indptr) - 1):
        for topic in range(len(scores)):
            scores[topic] = 0
        for seat in range(favourites.shape[1]):
            if favourites[d, seat] >= 0:
                scores[favourites[d, seat]] = np.inf
        for entry in range(indptr[d], indptr[d + 1]):
            soon = np.intp(words[np.uint64(min(entry + _AHEAD, len(words) - 1))])
            for place in range(0, places, LANES):
                prefetch(table, soon * places + place)
            count = counts[np.uint64(entry)]
            word = np.uint64(words[np.uint64(entry)])
            for place in range(places):
                scores[np.uint64(table[word, place] & _TOPIC_BITS)] += count * votes[word, place]
        _largest(scores, winning, lists, d)


@inlined
def _largest(scores: np.ndarray, winning: np.ndarray, lists: np.ndarray, d: int) -> None:
    """An insertion sort of the best scores above zero, into ``lists[d]``. Ties go to the earlier topic."""
    last = len(winning) - 1
    for seat in range(len(winning)):
        winning[seat] = 0
        lists[d, seat] = -1
    least = np.float32(0)
    for topic in range(len(scores)):
        score = scores[topic]
        if score > least:
            seat = last
            while seat > 0 and winning[np.uint64(seat - 1)] < score:
                winning[np.uint64(seat)] = winning[np.uint64(seat - 1)]
                lists[d, np.uint64(seat)] = lists[d, np.uint64(seat - 1)]
                seat -= 1
            winning[np.uint64(seat)] = score
            lists[d, np.uint64(seat)] = topic
            least = winning[np.uint64(last)]
