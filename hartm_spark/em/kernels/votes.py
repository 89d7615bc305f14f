"""Find the few topics that a document may have, by letting its words vote for their strongest topics."""

import numpy as np

from hartm_spark.em.kernels.simd import prefetch
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.runtime import in_ranges, inlined, jit

_SHARE = 0.1  # A vote is what the word's log likelihood gains if the topic takes about this share of the document.
_LEAST_VOTE = np.float32(1e-6)
_TOPIC_BITS = 0xFFFF
_AHEAD = 6  # entries between asking for a word's ballot and reading it


def ballots(phi: SparseMatrix, mean: np.ndarray, places: int) -> np.ndarray:
    """(words, places): each word's strongest topics, as float32 votes whose low 16 bits are the topic.

    Place i goes to the strongest of the topics i, i + places and so on, which needs no sorting.
    `mean`, (words,), is each word's mean over the topics.
    """
    words, topics = phi.shape
    starts, rows, values = phi.arrays()
    places = min(places, topics)
    best = np.zeros((places, words), np.uint32)
    per_value = np.float32(_SHARE) / np.maximum(mean, np.float32(1e-30))

    def fill(first: int, last: int) -> None:
        for place in range(first, last):
            row = best[place]
            row[:] = place  # so that a word which no topic has still names some
            _keep_strongest(starts, rows, values.view(np.uint32), place, places, row)
            votes = np.log1p((row & ~np.uint32(_TOPIC_BITS)).view(np.float32) * per_value) + _LEAST_VOTE
            row[:] = votes.view(np.uint32) & ~np.uint32(_TOPIC_BITS) | row & np.uint32(_TOPIC_BITS)

    in_ranges(fill, places)
    return np.ascontiguousarray(best.T)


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
def elect(
    indptr: np.ndarray,
    words: np.ndarray,
    weights: np.ndarray,
    table: np.ndarray,
    table_votes: np.ndarray,
    head_start: np.ndarray,
    seated: int,
    seats: int,
    scores: np.ndarray,
    winning: np.ndarray,
    candidates: np.ndarray,
) -> None:
    """Add the topics with the most votes to each document's candidates.

    Args:
        weights: (entries,), how much each entry's ballot counts. Those with none are not read.
        table, table_votes: `ballots`, as uint32 and as float32.
        head_start: (documents, topics), votes from elsewhere; or empty.
        seated, seats: how many candidates a document has already, and how many it gains.
        scores, winning: working arrays of (topics,) and (seats,).
        candidates: (documents, at least seated + seats), changed in place. A seat that no topic wins gets -1.
    """
    places = table.shape[1]
    for d in range(len(indptr) - 1):
        for topic in range(len(scores)):
            scores[topic] = head_start[d, topic] if len(head_start) else 0
        for entry in range(indptr[d], indptr[d + 1]):
            soon = np.uint64(min(entry + _AHEAD, len(words) - 1))
            if weights[soon] > 0:
                for place in range(0, places, 16):
                    prefetch(table, np.intp(words[soon]) * places + place)
            weight = weights[np.uint64(entry)]
            if weight > 0:
                word = np.uint64(words[np.uint64(entry)])
                for place in range(places):
                    scores[np.uint64(table[word, place] & _TOPIC_BITS)] += weight * table_votes[word, place]
        for seat in range(seated):
            if candidates[d, seat] >= 0:
                scores[candidates[d, seat]] = 0
        _largest(scores, winning, candidates, d, seated, seats)


@inlined
def _largest(scores: np.ndarray, winning: np.ndarray, candidates: np.ndarray, d: int, first: int, seats: int) -> None:
    """An insertion sort of the best scores above zero, into ``candidates[d, first:]``. Ties go to the earlier topic."""
    for seat in range(seats):
        winning[seat] = 0
        candidates[d, first + seat] = -1
    least = np.float32(0)
    for topic in range(len(scores)):
        score = scores[topic]
        if score > least:
            seat = seats - 1
            while seat > 0 and winning[np.uint64(seat - 1)] < score:
                winning[np.uint64(seat)] = winning[np.uint64(seat - 1)]
                candidates[d, np.uint64(first + seat)] = candidates[d, np.uint64(first + seat - 1)]
                seat -= 1
            winning[np.uint64(seat)] = score
            candidates[d, np.uint64(first + seat)] = topic
            least = winning[np.uint64(seats - 1)]
