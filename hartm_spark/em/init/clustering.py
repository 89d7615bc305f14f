"""Spherical k-means that depends little on its seed."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.candidates import dense_candidates, nearest_candidate
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.kernels.merging import merge_cheapest
from hartm_spark.em.kernels.products import add_by_label
from hartm_spark.runtime import in_threads

_BLOCK = 2048  # points; fixed, so that products do not depend on the number of threads
_FEW = 100  # With more clusters than this, one misplaced centre matters too little to pay for restarts.
_LARGE_CENTRES = 40_000  # clusters x dimensions. From here on, most rounds compare a point with its candidates alone.
_SEARCH_EVERY = 5  # rounds


def cluster(points: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """A label below `count` for each unit vector. Few or alike points may leave labels unused.

    Plain k-means keeps the accidents of its start: two centres in one group, none in another. Starting from
    several times too many clusters and merging them by Ward's criterion reaches every group first.
    """
    best, best_fit = np.zeros(len(points), np.intp), -np.inf
    for _ in range(3 if count < _FEW else 1):
        centres = unit_rows(merged(fine_clusters(points, weights, count, random), count))
        labels, fit = refine(points, weights, centres, 20)
        if fit > best_fit:
            best, best_fit = labels, fit
    return best


def fine_clusters(
    points: np.ndarray, weights: np.ndarray, count: int, random: np.random.Generator, rounds: int = 6
) -> np.ndarray:
    """(clusters, dimensions): the weighted sums of several times `count` small clusters."""
    fine = min(len(points), max(4 * count, 48) if count < 2 * _FEW else 2 * count)
    seeds = points[random.choice(len(points), fine, False, weights / weights.sum())]
    labels, _ = refine(points, weights, seeds, rounds, first_search=1)
    return cluster_sums(points, weights, labels, fine)[np.bincount(labels, minlength=fine) > 0]


def refine(
    points: np.ndarray, weights: np.ndarray, centres: np.ndarray, rounds: int, first_search: int = 0
) -> tuple[np.ndarray, float]:
    """Lloyd's iterations. Returns the labels, and the weighted sum of cosines to the centres.

    Before the round `first_search`, the centres move too far for candidates to last.
    """
    labels = np.full(len(points), -1)
    for number in range(rounds):
        before = labels
        if centres.size < _LARGE_CENTRES or number < first_search:
            labels = nearest(points, centres)
        elif (number - first_search) % _SEARCH_EVERY == 0:
            candidates = dense_candidates(points, centres)
            labels = np.maximum(candidates[:, 0], 0)
        else:
            labels = nearest_candidate(points, centres, candidates)
        sums = cluster_sums(points, weights, labels, len(centres))
        centres = unit_rows(sums)
        if np.mean(labels != before) < 0.002:
            break
    return labels, float(np.linalg.norm(sums, axis=1).sum())


def membership(labels: np.ndarray, weights: np.ndarray, count: int) -> sp.csr_array:
    """(count, points): each point's weight, in the row of its label."""
    # With 64-bit indices here, every product would first widen those of its other factor.
    cells = labels.astype(np.int32), np.arange(len(labels), dtype=np.int32)
    return sp.csr_array((weights.astype(np.float32), cells), shape=(count, len(labels)))


def cluster_sums(points: np.ndarray, weights: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """(count, dimensions): the weighted sum of each cluster's points."""
    sums = np.zeros((count, points.shape[1]), np.float32)
    add_by_label(np.ascontiguousarray(points, np.float32), weights.astype(np.float32), labels.astype(np.intp), sums)
    return sums


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """The centre with the largest cosine, for each point."""
    blocks = (points[first : first + _BLOCK] for first in range(0, len(points), _BLOCK))
    return np.concatenate(in_threads(lambda block: (block @ centres.T).argmax(1), blocks))


def merged(sums: np.ndarray, count: int, evenness: float = 1.0) -> np.ndarray:
    """Join, again and again, the two clusters whose union loses the least of the summed cosines.

    That loss grows with the clusters' sizes, which keeps the result even. An `evenness` below 1 takes part of the
    growth out, so that the parts of one large subject join before two small subjects do.
    """
    sums = sums.astype(np.float64)
    sizes = np.maximum(np.linalg.norm(sums, axis=1), 1e-6)
    alive = np.ones(len(sums), bool)
    costs = np.full((len(sums), len(sums)), np.inf)
    merge_cheapest(sums, sums @ sums.T, sizes, float(evenness), count, costs, np.zeros(len(sums), np.intp), alive)
    return sums[alive].astype(np.float32)
