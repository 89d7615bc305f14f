"""Sort the documents again by their own words. Smoothed vectors find the subjects, but blur their borders.

A document is always left out of its own cluster's words. Else its rare words would keep it wherever it is.
`words` is the sample's tf-idf throughout: (documents, features), with rows of unit length.
"""

from functools import partial

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import row_sums
from hartm_spark.em.init.clustering import cluster_sums, membership
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.kernels.products import RightFactor, add_sparse_by_label, csr_arrays, sparse_product
from hartm_spark.runtime import in_threads

_BLOCK = 1024  # documents that a thread takes at a time
_COSINE_ROUNDS = 8
_MOST_COSINE_SHARE = 0.85  # The rest places a title whose words are all rare.
_HALF_SHARE_TOKENS = 1000  # in a cluster. With fewer, most of its subject's words have not turned up yet.
_LEAST_COSINE_SHARE = 0.2  # Less moves too few documents to be worth the time.
_BAYES_ROUNDS = 3
_BAYES_SMOOTHING = 1.5  # times a mean cluster's weight, spread as the sample's words are


def cosine_share(tokens_per_cluster: float) -> float:
    """How much a title's own words should count beside its smoothed vector, from 0 to 1."""
    share = _MOST_COSINE_SHARE / (1 + (_HALF_SHARE_TOKENS / max(tokens_per_cluster, 1)) ** 2)
    return share if share > _LEAST_COSINE_SHARE else 0.0


def by_cosine(
    words: sp.csr_array,
    points: np.ndarray,
    weights: np.ndarray,
    count: int,
    share: float,
    rows: np.ndarray,
    labels: np.ndarray,
) -> np.ndarray:
    """For titles, where one word decides. The documents of `rows` have `labels`; returns a label for every one."""
    some_words, some_points = words[rows], points[rows]
    squares = (np.diff(some_words.indptr) > 0).astype(np.float32)
    for _ in range(_COSINE_ROUNDS):
        sums = _word_sums(some_words, labels, count)
        centres = unit_rows(cluster_sums(some_points, weights[rows], labels, count))
        sum_squares = np.einsum("fc,fc->c", sums, sums)
        lengths = np.sqrt(np.maximum(sum_squares, 1e-9))
        dots = sparse_product(some_words, sums)
        own = np.arange(len(rows)), labels
        cosines = dots / lengths
        cosines[own] = (dots[own] - squares) / np.sqrt(np.maximum(sum_squares[labels] - 2 * dots[own] + squares, 1e-2))
        labels = (share * cosines + (1 - share) * (some_points @ centres.T)).argmax(1)
    found = (share * sparse_product(words, sums / lengths) + (1 - share) * (points @ centres.T)).argmax(1)
    found[rows] = labels
    return found


def by_bayes(words: sp.csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    """For longer texts, where many words add up: naive Bayes, trained on the `labels`, gives new ones."""
    prior = _prior(_word_sums(words, labels, count))
    firsts = range(0, len(labels), _BLOCK)
    blocks = [words[first : first + _BLOCK] for first in firsts]
    for _ in range(_BAYES_ROUNDS):
        sums = _word_sums(words, labels, count)
        weights = RightFactor(_log_weights(sums, prior))
        choose = partial(_likeliest, sums, sums.sum(0), prior, weights)
        labels = np.concatenate(in_threads(choose, list(zip(blocks, np.split(labels, firsts[1:]), strict=True))))
    return labels


def _likeliest(
    sums: np.ndarray,
    totals: np.ndarray,
    prior: np.ndarray,
    weights: RightFactor,
    block: tuple[sp.csr_array, np.ndarray],
) -> np.ndarray:
    """New labels for some documents, which come with their old ones. `totals` is (count,), the columns of `sums`."""
    words, labels = block
    scores = weights.product(words, threads=1)
    cells = words.indices * len(totals) + labels.repeat(np.diff(words.indptr))
    others = np.maximum(sums.take(cells) - words.data, 0)
    gains = row_sums(words.data * np.log1p(others / prior.take(words.indices)), words.indptr)
    lengths = row_sums(words.data, words.indptr)
    rest = np.maximum(totals[labels] - lengths, 0) + prior.sum()
    scores[np.arange(len(labels)), labels] = gains - lengths * np.log(rest)
    return scores.argmax(1)


def bayes_profiles(words: sp.csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    """(features, count): how much each word speaks for each cluster, or against it."""
    sums = _word_sums(words, labels, count)
    weights = _log_weights(sums, _prior(sums))
    return weights - weights.mean(1, keepdims=True)


def cosine_profiles(words: sp.csr_array, labels: np.ndarray, count: int) -> sp.csr_array:
    """(features, count): each cluster's summed words, of unit length."""
    sums = membership(labels, np.ones(len(labels)), count) @ words
    lengths = np.sqrt(sums.power(2) @ np.ones(words.shape[1], np.float32))
    sums.data /= lengths.repeat(np.diff(sums.indptr))
    return sums.T.tocsr()


def _word_sums(words: sp.csr_array, labels: np.ndarray, count: int) -> np.ndarray:
    """(features, count)."""
    sums = np.zeros((words.shape[1], count), np.float32)
    add_sparse_by_label(*csr_arrays(words), labels.astype(np.intp), sums)
    return sums


def _prior(sums: np.ndarray) -> np.ndarray:
    """(features,): the weight that every cluster has of each word beforehand."""
    return (sums.mean(1) + np.float32(1e-8)) * np.float32(_BAYES_SMOOTHING)


def _log_weights(sums: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """(features, count): log p(word | cluster), less a constant for each word."""
    return np.log1p(sums / prior[:, None]) - np.log(sums.sum(0) + prior.sum())
