"""How uneven the clusters should be. k-means cuts a large subject in parts and lumps small ones together."""

from itertools import product

import numpy as np

from hartm_spark.em.init.clustering import cluster_sums, merged, nearest
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.runtime import in_threads

_CHOICES = (1.0, 0.65, 0.35)  # see `merged`
# A few outliers beside one huge cluster also have a good silhouette. So uneven clusters must gain this much
# for each nat of entropy that their sizes lose.
_ENTROPY_WORTH = 0.42
_MARGIN = 0.02  # for each unit of evenness. In a near tie, even clusters are the safer choice.
_JUDGED_ATTEMPTS = 3
_MOST_COSINES = 4_000_000  # of a judged point with a cluster


def best_evenness(
    points: np.ndarray, by_words: np.ndarray, halves: list[np.ndarray], fine: list[np.ndarray], count: int
) -> float:
    """The evenness at which the attempts' `fine` clusters, each of one of the `halves`, merge best into `count`."""

    def judge(trial: tuple[int, float]) -> float:
        attempt, evenness = trial
        half = halves[attempt]
        rows = half[:: 1 + len(half) * count // _MOST_COSINES]
        labels = nearest(points[rows], unit_rows(merged(fine[attempt], count, evenness)))
        return _worth(by_words[rows], labels, count) + _MARGIN * evenness

    trials = list(product(range(min(_JUDGED_ATTEMPTS, len(halves))), _CHOICES))
    worth = np.reshape(in_threads(judge, trials), (-1, len(_CHOICES))).sum(0)
    return _CHOICES[worth.argmax()]


def _worth(points: np.ndarray, labels: np.ndarray, count: int) -> float:
    shares = np.bincount(labels)[labels] / len(labels)
    separation = -np.log(max(1 - _silhouette(points, labels, count), 1e-3))
    return float(separation - _ENTROPY_WORTH * np.log(shares).mean())


def _silhouette(points: np.ndarray, labels: np.ndarray, count: int) -> float:
    """By cosine distance. A point's mean distance to a cluster follows from the cluster's mean."""
    sizes = np.bincount(labels, minlength=count)
    means = cluster_sums(points, np.ones(len(points)), labels, count) / np.maximum(sizes, 1)[:, None].astype(np.float32)
    distances = 1 - points @ means.T
    own = np.arange(len(points)), labels
    others = sizes[labels] - 1
    within = np.where(others > 0, distances[own] * sizes[labels] / np.maximum(others, 1), 1)
    distances[own] = 2
    between = distances.min(1)
    return float(np.mean((between - within) / np.maximum(np.maximum(between, within), 1e-6)))
