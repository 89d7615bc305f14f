"""The clusters on which several independent attempts agree, and how often each of them was found."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.clustering import cluster_sums, fine_clusters, membership, merged, nearest, refine
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.init.evenness import best_evenness

LEAST_VOTERS = 3
_LEAST_PER_CLUSTER = 40  # points that an attempt sees, if there are so many
_ROUNDS = 12  # of k-means
_VOTING_ROUNDS = 8
_CORES_PER_CLUSTER = 4

Finish = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From some rows of the points and their labels, to a label for every point."""


class Clusters(NamedTuple):
    labels: np.ndarray  # (points,)
    attempts: np.ndarray  # (attempts, points): the labels that each attempt gave


def agreed_clusters(
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    streams: list[np.random.Generator],
    by_words: np.ndarray,
    finish: Finish | None = None,
) -> Clusters:
    """Each of the `streams` clusters its own half of the points, and the attempts then vote.

    Args:
        points: (points, dimensions), of unit length.
        by_words: the same documents without their embeddings, to judge how uneven the clusters are.
        finish: takes the place of k-means' last step.
    """
    size = min(len(points), max(len(points) // 2, _LEAST_PER_CLUSTER * count))
    halves = [np.sort(stream.choice(len(points), size, replace=False)) for stream in streams]
    fine = [fine_clusters(points[rows], weights[rows], count, one) for rows, one in zip(halves, streams, strict=True)]
    evenness = best_evenness(points, by_words, halves, fine, count)

    def attempt(rows: np.ndarray, sums: np.ndarray) -> np.ndarray:
        half = points[rows]
        labels, _ = refine(half, weights[rows], unit_rows(merged(sums, count, evenness)), _ROUNDS)
        if finish:
            return finish(rows, labels)
        return nearest(points, unit_rows(cluster_sums(half, weights[rows], labels, count)))

    attempts = np.array([attempt(rows, sums) for rows, sums in zip(halves, fine, strict=True)])
    labels = _consensus(attempts, weights, count, evenness)
    if finish:
        return Clusters(finish(np.arange(len(points)), labels), attempts)
    centres = unit_rows(cluster_sums(points, weights, labels, count))
    return Clusters(refine(points, weights, centres, _ROUNDS)[0], attempts)


def first_attempt(find: Callable[[np.random.Generator], np.ndarray], streams: list[np.random.Generator]) -> Clusters:
    """Where a vote would cost too much: the first attempt stands, and the second, if any, only checks it."""
    attempts = np.array([find(stream) for stream in streams[:2]])
    return Clusters(attempts[0], attempts[1:])


def stability(labels: np.ndarray, attempts: np.ndarray, count: int) -> np.ndarray:
    """(count,): the mean, over `attempts`, (attempts, points), of each cluster's `best_overlaps`."""
    return np.mean([best_overlaps(labels, attempt, count) for attempt in attempts], axis=0)


def best_overlaps(labels: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """(count,): for each cluster of `labels`, its largest Jaccard index with a cluster of `others`."""
    both = sp.coo_array((np.ones(len(labels)), (labels, others)))
    both.sum_duplicates()
    either = np.bincount(labels)[both.row] + np.bincount(others)[both.col] - both.data
    best = np.zeros(count)
    np.maximum.at(best, both.row, both.data / either)
    return best


def _consensus(attempts: np.ndarray, weights: np.ndarray, count: int, evenness: float) -> np.ndarray:
    """Cluster the points by their votes. The largest groups that no attempt parted are the first centres."""
    votes = _votes(attempts, count)
    _, firsts, groups = np.unique(attempts.T, axis=0, return_index=True, return_inverse=True)
    largest = np.argsort(-np.bincount(groups.ravel(), weights), kind="stable")[: _CORES_PER_CLUSTER * count]
    cores = votes[firsts[largest]]
    labels = nearest(votes, cores.toarray())
    sums = merged((membership(labels, weights, len(largest)) @ votes).toarray(), count, evenness)
    for _ in range(_VOTING_ROUNDS):
        labels = nearest(votes, unit_rows(sums))
        sums = (membership(labels, weights, count) @ votes).toarray()
    return labels


def _votes(attempts: np.ndarray, count: int) -> sp.csr_array:
    """(points, attempts * count): 1 for the point's cluster in each attempt."""
    tries, points = attempts.shape
    columns = (attempts.T + count * np.arange(tries)).ravel()
    starts = tries * np.arange(points + 1)
    return sp.csr_array((np.ones(attempts.size, np.float32), columns, starts), (points, tries * count))
