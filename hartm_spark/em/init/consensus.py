"""The clusters on which several independent attempts agree, and how often each of them was found."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.clustering import cluster_sums, fine_clusters, merged, nearest, refine
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.init.evenness import best_evenness
from hartm_spark.runtime import in_threads

LEAST_VOTERS = 3
_LEAST_PER_CLUSTER = 40  # points that an attempt sees, if there are so many
_MOST_PER_CLUSTER = 250  # With more, its centres would be no better.
_ENOUGH = 3000  # points, however few the clusters are
_MOST_SHARE = 0.8  # of the points
_FINE_ROUNDS = 4  # of k-means. An attempt may be rough, since the vote evens out its errors.
_ROUNDS = 6
_LAST_ROUNDS = 12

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
    size = _seen_by_one(len(points), count)
    halves = [np.sort(stream.choice(len(points), size, replace=False)) for stream in streams]

    def parts(number: int) -> np.ndarray:
        return fine_clusters(points[halves[number]], weights[halves[number]], count, streams[number], _FINE_ROUNDS)

    fine = in_threads(parts, range(len(streams)))
    evenness = best_evenness(points, by_words, halves, fine, count)

    def attempt(number: int) -> np.ndarray:
        rows = halves[number]
        half = points[rows]
        labels, _ = refine(half, weights[rows], unit_rows(merged(fine[number], count, evenness)), _ROUNDS)
        if finish:
            return finish(rows, labels)
        return nearest(points, unit_rows(cluster_sums(half, weights[rows], labels, count)))

    attempts = np.array(in_threads(attempt, range(len(streams))))
    labels = _consensus(points, weights, attempts, count, evenness)
    if finish:
        return Clusters(finish(np.arange(len(points)), labels), attempts)
    centres = unit_rows(cluster_sums(points, weights, labels, count))
    return Clusters(refine(points, weights, centres, _LAST_ROUNDS)[0], attempts)


def first_attempt(
    ways: Sequence[Callable[[np.random.Generator], np.ndarray]],
    streams: list[np.random.Generator],
    score: Callable[[np.ndarray], float] = lambda labels: 0,
) -> Clusters:
    """Where a vote would cost too much: the first attempt stands, and the second, if any, only checks it.

    Of several ways to find labels, both take that whose first attempt has the highest `score`.
    """
    firsts = [find(streams[0]) for find in ways]
    best = int(np.argmax([score(labels) for labels in firsts])) if len(ways) > 1 else 0
    attempts = np.array([firsts[best], *map(ways[best], streams[1:2])])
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


def _seen_by_one(points: int, count: int) -> int:
    """How many points an attempt sees: about half, and never all, or the attempts would agree for that reason alone."""
    wanted = np.clip(points // 2, _LEAST_PER_CLUSTER * count, max(_MOST_PER_CLUSTER * count, _ENOUGH))
    return min(int(wanted), math.ceil(_MOST_SHARE * points))


def _consensus(
    points: np.ndarray, weights: np.ndarray, attempts: np.ndarray, count: int, evenness: float
) -> np.ndarray:
    """Merge all attempts' clusters into `count`. One that many found is heavy and stays; an accident joins another."""
    pooled = np.vstack([cluster_sums(points, weights, labels, count) for labels in attempts])
    return nearest(points, unit_rows(merged(pooled, count, evenness)))
