"""The topics of a sparse level whose words are most alike, without comparing every pair in full.

The overlap of two topics is Σ_w √(φ_wt φ_ws). With √φ_wt = √floor_w + r_wt, only Σ_w r_wt r_ws is costly. It is
estimated for all pairs from a short sketch of each topic, and then summed exactly for each topic's best candidates.
"""

from typing import NamedTuple

import numpy as np

from hartm_spark.em.matrices import SparseMatrix, word_sums
from hartm_spark.em.topic_words import each_root, largest
from hartm_spark.runtime import in_ranges, jit

_SKETCH = 1024  # numbers for each topic
_UNPOOLED = 256  # The most used words each have one of those to themselves.
_LEAST_CANDIDATES = 16
_CELL_VISITS = 500_000_000  # A level with few cells gets more candidates, up to all of its topics.
_TOPIC_BLOCK = 512


class Nearest(NamedTuple):
    """Both arrays are (topics, candidates), with the largest overlap first."""

    topics: np.ndarray
    overlaps: np.ndarray


def nearest_topics(phi: SparseMatrix, rows: slice, count: int) -> Nearest:
    """Among the first `count` topics, by their words in `rows`. The overlaps are exact, but a topic may be missed."""
    key = "nearest", rows.indices(len(phi)), count
    if key not in phi.findings:
        phi.findings[key] = _search(phi, rows, count)
    return phi.findings[key]


def _search(phi: SparseMatrix, rows: slice, count: int) -> Nearest:
    places, signs = _pools(phi, rows)
    floor_roots = np.sqrt(phi.floor)
    sketches = np.empty((count, _SKETCH), np.float32)
    with_floor = np.empty(count, np.float32)  # Σ_w r_wt √floor_w
    roots = np.zeros(phi.own.indptr[count], np.float32)  # r_wt in the order of Φ's cells; 0 outside `rows`
    for topic, (words, own_roots) in zip(range(count), each_root(phi, rows), strict=False):
        sketches[topic] = np.bincount(places.take(words), signs.take(words) * own_roots, _SKETCH)
        with_floor[topic] = own_roots @ floor_roots.take(words)
        first = phi.own.indptr[topic] + len(phi.own_cells(topic, slice(rows.start or 0))[0])
        roots[first : first + len(words)] = own_roots

    each = min(max(_LEAST_CANDIDATES, _CELL_VISITS // max(len(roots), 1)), count - 1)
    candidates = _candidates(sketches, with_floor, each)

    def exact(first: int, last: int) -> np.ndarray:
        return _dot_products(phi.own.indptr, phi.own.indices, roots, len(phi), first, candidates[first:last])

    overlaps = np.concatenate(in_ranges(exact, count))
    overlaps += with_floor[:, None] + with_floor[candidates] + phi.floor[rows].sum(dtype=np.float64)
    order = np.argsort(-overlaps, axis=1, kind="stable")
    return Nearest(np.take_along_axis(candidates, order, 1), np.take_along_axis(overlaps, order, 1))


def _pools(phi: SparseMatrix, rows: slice) -> tuple[np.ndarray, np.ndarray]:
    """Each word's place in a sketch, and its sign. Random signs make the words that share a place cancel on average."""
    random = np.random.default_rng(0)
    places = random.integers(_UNPOOLED, _SKETCH, len(phi))
    most_used = np.arange(len(phi))[rows][largest(word_sums(phi)[rows], _UNPOOLED)]
    places[most_used] = np.arange(len(most_used))
    return places, random.choice(np.array([-1, 1], np.float32), len(phi))


def _candidates(sketches: np.ndarray, with_floor: np.ndarray, each: int) -> np.ndarray:
    """(topics, each): the other topics with the largest estimated overlaps, in ascending order."""
    found = np.empty((len(sketches), each), np.intp)
    for first in range(0, len(sketches), _TOPIC_BLOCK):
        estimates = sketches[first : first + _TOPIC_BLOCK] @ sketches.T + with_floor
        for topic, row in enumerate(estimates, first):
            row[topic] = -np.inf
            found[topic] = np.sort(largest(row, each))
    return found


@jit
def _dot_products(
    starts: np.ndarray, words: np.ndarray, values: np.ndarray, word_count: int, first: int, candidates: np.ndarray
) -> np.ndarray:
    """(topics, candidates): the dot products of a CSC matrix's columns, from `first` on, with their candidates'."""
    products = np.zeros(candidates.shape)
    spread = np.zeros(word_count, np.float32)
    for topic in range(first, first + len(candidates)):
        for cell in range(starts[topic], starts[topic + 1]):
            spread[words[cell]] = values[cell]
        for place in range(candidates.shape[1]):
            other = candidates[topic - first, place]
            total = 0.0
            for cell in range(starts[other], starts[other + 1]):
                at = np.uint64(cell)  # An unsigned index needs no check for its sign.
                total += spread[np.uint32(words[at])] * values[at]
            products[topic - first, place] = total
        for cell in range(starts[topic], starts[topic + 1]):
            spread[words[cell]] = 0
    return products
