"""Spherical k-means on the documents' words themselves, for thousands of clusters.

An LSI needs a dimension for each topic, so its cost grows with the square of their number. Here a document is compared
only with a few candidates: the clusters whose strongest words it uses most.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.candidates import sparse_candidates, sparse_dots
from hartm_spark.em.init.clustering import membership
from hartm_spark.em.init.embedding import document_frequencies, weigh_rows
from hartm_spark.runtime import in_threads

_SCHEDULE = (4, 3, 2, 1.5, 1.2, 1, 1)  # the clusters in each round, as a multiple of those wanted
_KEY_WORDS = 30  # of a cluster, by which documents find it
_COMMON_SHARE = 0.4  # A word in more of the documents is no key word: it would lead everywhere.
_NEVER_COMMON = 100  # documents
_NEARLY_EMPTY = 0.1  # of the mean cluster's size
_TOO_LARGE = 2  # times that size
_LEAST_DIVIDED = 50  # documents
_BLOCK = 256  # clusters that a thread takes at a time


@dataclass(frozen=True)
class _Points:
    """Documents without the direction that they all share, which would draw them to the largest clusters.

    The dot product of two is ``words[a] @ words[b] - shared[a] * shared[b]``.
    """

    words: sp.csr_array  # (documents, features)
    direction: np.ndarray  # (features,), of unit length
    shared: np.ndarray  # (documents,): `words @ direction`
    weights: np.ndarray  # (documents,)
    telling: np.ndarray  # (features,): whether each may be a key word


def cluster_by_words(words: sp.csr_array, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A label below `count` for each document. Few or alike documents may leave labels unused.

    Args:
        words: (documents, features), tf-idf.
        weights: (documents,), at least 1. The heavier documents are also likelier to found a cluster.
    """
    words = _flattened(words)
    labels = _k_means(words, weights, count, random)
    _divide_largest(words, weights, labels, count, random)
    return labels


def _divide_largest(
    words: sp.csr_array, weights: np.ndarray, labels: np.ndarray, count: int, random: np.random.Generator
) -> None:
    """Give the labels of nearly empty clusters to parts of the largest, in place. Their few documents join those.

    Where many topics share a broad subject, one cluster takes them all. On its own, that subject is the direction
    that all share, and is taken out.
    """
    sizes = np.bincount(labels, minlength=count)
    mean = len(labels) / count
    free = np.flatnonzero(sizes <= _NEARLY_EMPTY * mean)
    for large in np.argsort(-sizes, kind="stable"):
        if sizes[large] < max(_TOO_LARGE * mean, _LEAST_DIVIDED) or not len(free):
            return
        more, free = np.split(free, [round(sizes[large] / max(mean, 1)) - 1])
        rows = np.flatnonzero(labels == large)
        labels[rows] = np.append(large, more)[_k_means(words[rows], weights[rows], len(more) + 1, random)]


def _k_means(words: sp.csr_array, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Start from several times too many clusters, so that every group has one, and drop those that are missed least."""
    points = _points(words, weights)
    sizes = [min(len(weights), round(multiple * count)) for multiple in _SCHEDULE]
    labels = np.full(len(weights), -1)
    labels[random.choice(len(weights), sizes[0], False, weights**4 / (weights**4).sum())] = np.arange(sizes[0])
    for size, next_size in pairwise([*sizes, sizes[-1]]):
        candidates, scores = _compared(points, labels, size)
        kept = _most_missed(candidates, scores, weights, size, next_size)
        labels = _best_among(candidates, kept)
    lost = np.flatnonzero(labels < 0)
    labels[lost] = random.integers(count, size=len(lost))
    return labels


def _points(words: sp.csr_array, weights: np.ndarray) -> _Points:
    total = np.ones(len(weights), np.float32) @ words
    direction = total / max(np.linalg.norm(total), np.float32(1e-30))
    telling = document_frequencies(words) <= max(_COMMON_SHARE * len(weights), _NEVER_COMMON)
    return _Points(words, direction, words @ direction, weights.astype(np.float32), telling)


def _flattened(words: sp.csr_array) -> sp.csr_array:
    """Divide by the root of the idf. Among thousands of clusters, one rare word in common is mostly chance."""
    idf = np.log((words.shape[0] + 1) / np.maximum(document_frequencies(words), 1)).astype(np.float32)
    flat = sp.csr_array((words.data.copy(), words.indices, words.indptr), words.shape)
    weigh_rows(flat, 1 / np.sqrt(idf))
    return flat


def _compared(points: _Points, labels: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each document's candidates and its scores with them, (documents, candidates), the best first.

    A label of -1 means no cluster, and scores -inf.
    """
    weights = points.weights * (labels >= 0)
    members = membership(np.maximum(labels, 0), weights, count)
    members.eliminate_zeros()
    blocks = in_threads(lambda first: members[first : first + _BLOCK] @ points.words, range(0, count, _BLOCK))
    keys = sp.vstack(in_threads(lambda sums: _key_words(sums, points), blocks), format="csr")
    candidates = sparse_candidates(points.words, keys, points.direction)
    candidates[candidates == labels[:, None]] = -1
    candidates = np.hstack([labels[:, None], candidates])

    shared = (members @ points.shared)[candidates]
    dots = sparse_dots(points.words, blocks, candidates) - points.shared[:, None] * shared
    squares = np.concatenate(in_threads(_squared_lengths, blocks))[candidates] - shared**2
    # A document is left out of its own cluster. Among so many dimensions, its likeness to itself would hold it there.
    own_squares = (np.diff(points.words.indptr) > 0) - points.shared**2
    squares[:, 0] += weights**2 * own_squares - 2 * weights * dots[:, 0]
    dots[:, 0] -= weights * own_squares
    scores = dots / np.sqrt(np.maximum(squares, 1e-2))  # What a lone document leaves is rounding error.
    scores[candidates < 0] = -np.inf
    order = np.argsort(-scores, axis=1, kind="stable")
    return np.take_along_axis(candidates, order, 1), np.take_along_axis(scores, order, 1)


def _squared_lengths(sums: sp.csr_array) -> np.ndarray:
    # `sums.power(2)` would first sort each row.
    return sp.csr_array((sums.data**2, sums.indices, sums.indptr), sums.shape) @ np.ones(sums.shape[1], np.float32)


def _key_words(sums: sp.csr_array, points: _Points) -> sp.csr_array:
    """The words that each row of `sums`, (clusters, features), has most in excess, scaled to unit length."""
    expected = np.repeat(sums @ points.direction, np.diff(sums.indptr)) * points.direction[sums.indices]
    values = np.maximum(sums.data - expected, 0) * points.telling[sums.indices]
    for first, stop in pairwise(sums.indptr):
        row = values[first:stop]
        if len(row) > _KEY_WORDS:
            row[np.argpartition(row, -_KEY_WORDS)[:-_KEY_WORDS]] = 0
        row /= max(np.sqrt(row @ row), 1e-30)
    kept = np.flatnonzero(values)
    return sp.csr_array((values[kept], sums.indices[kept], np.searchsorted(kept, sums.indptr)), sums.shape)


def _most_missed(candidates: np.ndarray, scores: np.ndarray, weights: np.ndarray, count: int, keep: int) -> np.ndarray:
    """(count,): which clusters to keep. The others' documents lose least by moving to their second choice."""
    kept = np.ones(count, bool)
    if keep == count:
        return kept
    placed = candidates[:, 0] >= 0
    first, second = candidates[placed, :2].T
    margins = np.maximum(scores[placed, 0], 0) - np.maximum(scores[placed, 1], 0)
    losses = np.bincount(first, weights[placed] * margins, count)
    moves = sp.csr_array((weights[placed] * (second >= 0), (first, np.maximum(second, 0))), shape=(count, count))
    heirs = moves.argmax(1)
    # Two halves of one group are both missed little, so the heir of a dropped cluster goes to the end of the line.
    spared = np.zeros(count, bool)
    dropped = np.zeros(count, bool)
    for one in np.argsort(losses, kind="stable"):
        if not spared[one]:
            dropped[one] = True
            spared[heirs[one]] |= not dropped[heirs[one]]
    kept[np.lexsort((losses, spared))[: count - keep]] = False
    return kept


def _best_among(candidates: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Each document's first candidate that is kept, numbered among those kept; -1 if it has none."""
    numbers = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)[candidates]
    return numbers[np.arange(len(numbers)), (numbers >= 0).argmax(1)]
