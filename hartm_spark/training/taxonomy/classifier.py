"""Sort a sample of documents into a user's categories, from a few words or examples of each.

Most documents of a category hold none of its seed words, and some that hold one belong elsewhere. So the evidence is
first spread between similar documents, and a naive Bayes classifier then learns each category's other words from it.
"""

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from hartm_spark.em.init.embedding import sparse_product
from hartm_spark.runtime import in_threads

_NEIGHBOURS = 15  # few enough to lie within one small category
_BLOCK = 256  # Fixed, so that the products do not depend on the number of threads.
_FROM_NEIGHBOURS = 0.8  # the share of a document's evidence that is its neighbours'
_SPREADING_ROUNDS = 15  # What is left to spread shrinks to 0.8 of itself in each, so to 4% in all.
_FULL_EVIDENCE = 4.0  # about one use of a rare seed word
_FOLDS = 8  # A document is judged by the other folds, or it would confirm its own label.
_ROUNDS = 4  # of self-training. In each, a small group takes a little more of a large one's documents.
_COMMON_SHARE = 0.3  # of a group's word distribution is the collection's
_WORD_WEIGHT = 1.0  # of a document's words, against the evidence that was spread to it
_SIZE_WEIGHT = 0.75  # of a group's size. With none, groups drift to one size; with all, small ones vanish.
_LEAST_PRIOR = 0.02  # so that strong words can overrule the neighbours
_MOST_EXAMPLE_WEIGHT = 10  # One example must not be its whole category.


def votes(scores: np.ndarray) -> np.ndarray:
    """Documents x categories. Each document has at most one vote: less for weak evidence, and shared if it is mixed."""
    squares = scores**2
    strength = 1 - np.exp(-scores.max(1, keepdims=True, initial=0) / _FULL_EVIDENCE)
    return squares / np.maximum(squares.sum(1, keepdims=True), 1e-9) * strength


def neighbour_graph(points: np.ndarray) -> sp.csr_array:
    """Documents x documents, each row summing to 1 over the document's nearest. `points` are unit vectors."""
    size = len(points)
    count = max(1, min(_NEIGHBOURS, size // 10))

    def nearest(first: int) -> tuple[np.ndarray, np.ndarray]:
        cosines = points[first : first + _BLOCK] @ points.T
        np.fill_diagonal(cosines[:, first:], 0)
        columns = np.argpartition(cosines, -count, axis=1)[:, -count:].copy()
        return columns, np.maximum(np.take_along_axis(cosines, columns, 1), 0) ** 2

    columns, weights = map(np.vstack, zip(*in_threads(nearest, range(0, size, _BLOCK)), strict=True))
    graph = sp.csr_array((weights.ravel(), columns.ravel(), np.arange(size + 1) * count), shape=(size, size))
    graph = graph + graph.T
    return sp.csr_array(sp.diags_array(1 / np.maximum(graph.sum(1), np.float32(1e-9))) @ graph)


def spread(graph: sp.csr_array, cast: np.ndarray) -> np.ndarray:
    """Label spreading: each document's votes, mixed with those of the documents around it."""
    cast = cast.astype(np.float32)
    support = cast
    for _ in range(_SPREADING_ROUNDS):
        support = (1 - _FROM_NEIGHBOURS) * cast + _FROM_NEIGHBOURS * sparse_product(graph, support)
    return support


def coverage(cast: np.ndarray, support: np.ndarray) -> np.ndarray:
    """For each document, its support for its best category, as a share of what that category's own documents get."""
    weights = cast * support
    usual = (weights * support).sum(0) / np.maximum(weights.sum(0), 1e-30)
    return (support / np.maximum(usual, 1e-30)).max(1, initial=0)


def self_train(features: sp.csr_array, support: np.ndarray, known: np.ndarray, by_size: bool = True) -> np.ndarray:
    """Documents x groups: how likely each group is. All zeros if no group has any support.

    `features`: documents x words, tf-idf. `support`: documents x groups. `known`: an example's group, or else -1.
    `by_size` makes a large group the likelier answer.
    """
    if not support.any():
        return support
    prior = support / np.maximum(support.sum(1, keepdims=True), 1e-30)
    log_prior = np.where(support.any(0), np.log(prior + _LEAST_PRIOR), -np.inf).astype(np.float32)
    membership = prior**3 / np.maximum((prior**3).sum(1, keepdims=True), 1e-30)
    examples = np.flatnonzero(known >= 0)
    weight = min(len(known) / max(len(examples), 1), _MOST_EXAMPLE_WEIGHT)  # A few examples outweigh many guesses.
    folds = [features[fold::_FOLDS] for fold in range(_FOLDS)]
    for _ in range(_ROUNDS):
        membership[examples] = 0
        membership[examples, known[examples]] = weight
        log_sizes = np.log(np.minimum(membership, 1).mean(0) + np.float32(1e-9))
        scores = _WORD_WEIGHT * _log_likelihoods(folds, membership) + by_size * _SIZE_WEIGHT * log_sizes + log_prior
        membership = softmax(scores, axis=1)
    membership[examples] = known[examples, None] == np.arange(support.shape[1])
    return membership


def _log_likelihoods(folds: list[sp.csr_array], membership: np.ndarray) -> np.ndarray:
    """Documents x groups. A fold is scored by the other folds, or every document would confirm its own group."""

    def counts_of(fold: int) -> np.ndarray:
        return folds[fold].T @ membership[fold::_FOLDS]

    total = sum(counts_of(fold) for fold in range(_FOLDS))
    common = np.sum([fold.sum(0) for fold in folds], axis=0)
    common = np.maximum(common / max(common.sum(), 1e-30), 1e-30).astype(np.float32)
    scores = np.empty_like(membership)
    for fold, rows in enumerate(folds):
        counts = np.maximum(total - counts_of(fold), 0)
        lift = counts / np.maximum(counts.sum(0), 1e-9) / common[:, None]
        scores[fold::_FOLDS] = sparse_product(rows, np.log((1 - _COMMON_SHARE) * lift + _COMMON_SHARE))
    return scores
