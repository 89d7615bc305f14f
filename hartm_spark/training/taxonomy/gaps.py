"""Find the subjects that a taxonomy lacks.

Being far from every example says little: with few examples, most documents of a category are. So the sample is
clustered without regard to the seeds. A cluster within a category then has its part of that category's votes, and a
subject outside the taxonomy has only strays.
"""

from collections.abc import Iterable

import numpy as np
import scipy.sparse as sp

_CLUSTERINGS = 6  # One alone may cut a subject badly.
_FINEST = 1.75  # clusters for each topic
_MOST_TOPICS = 20  # or two for each category. Finer clusters expect too few votes to miss any.
_PRIOR_VOTES = 0.5  # so that a cluster which expects next to no votes is not blamed for having none


def cluster_counts(categories: int, topics: int) -> list[int]:
    """The sizes of the clusterings to judge by."""
    finest = _FINEST * min(topics, max(_MOST_TOPICS, 2 * categories))
    return np.rint(np.geomspace(categories + 1, finest, _CLUSTERINGS)).astype(int).tolist()


def vote_ratios(
    clusterings: Iterable[np.ndarray], graph: sp.csr_array, cast: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """(documents,): the votes in its clusters, over those that they would have if they lay within the categories.

    `cast` is (documents, categories). `nearest`, of the same shape, has a 1 for the category that each document would
    get if there were no free topics.
    """
    return np.exp(np.mean([np.log(_ratios(labels, graph, cast * nearest, nearest)) for labels in clusterings], axis=0))


def _ratios(labels: np.ndarray, graph: sp.csr_array, cast: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    members = np.eye(labels.max() + 1)[labels]
    members *= graph @ members  # A stray's neighbours are elsewhere, so it counts less.
    votes, sizes = members.T @ cast, members.T @ nearest  # (clusters, categories)
    # A category's usual rate is that of the other votes around each of its own, which a large gap does not dilute.
    pairs = votes**2 - (members**2).T @ cast**2
    usual = (pairs / np.maximum(sizes, 1)).sum(0) / np.maximum(votes.sum(0), 1e-9)
    usual = np.maximum(usual, votes.sum(0) / np.maximum(sizes.sum(0), 1e-9))
    return ((votes.sum(1) + _PRIOR_VOTES) / (sizes @ usual + _PRIOR_VOTES))[labels]
