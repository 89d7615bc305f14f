"""Smooth documents' vectors through their words. The LSI vector of a ten-word document is mostly noise."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.kernels.products import sparse_product

_MOST_ROUNDS = 6  # Many more would leave only the few broadest subjects.
_ONE_ROUND_TOKENS = 40  # Documents of this length need one round, and those of half of it two.
_HALF_TRUSTED_TOKENS = 20  # about a sentence: a title is mostly smoothed, and an abstract hardly


def smoothed(
    features: sp.csr_array, vectors: np.ndarray, rounds: int, by_word: sp.csr_array | None = None
) -> np.ndarray:
    """In each round a word moves to the mean of its documents, and then a document to the mean of its words.

    Args:
        features: (documents, words), the weight of each word in each document.
        vectors: (documents, dimensions), of unit length.
        by_word: `features` transposed, if that is at hand.

    Returns:
        The documents' new unit vectors.
    """
    by_word = features.T.tocsr() if by_word is None else by_word
    for _ in range(rounds):
        # Without centring, all vectors would drift towards what the documents have in common.
        words = sparse_product(by_word, vectors - vectors.mean(0, dtype=np.float64).astype(np.float32))
        vectors = sparse_product(features, unit_rows(words, out=words))
        unit_rows(vectors, out=vectors)
    return vectors


def rounds_for(lengths: np.ndarray) -> int:
    """How many rounds suit documents of these lengths, in tokens. The shorter they are, the more."""
    typical = max(float(np.median(lengths)), 1.0)
    return min(max(round(_ONE_ROUND_TOKENS / typical), 1), _MOST_ROUNDS)


def are_titles(lengths: np.ndarray) -> bool:
    """Whether the typical document, by its length in tokens, is shorter than a sentence."""
    return bool(np.median(lengths) < _HALF_TRUSTED_TOKENS)


def trust(lengths: np.ndarray) -> np.ndarray:
    """How far each document's own vector can be trusted, from 0 to 1, given its length in tokens."""
    squares = lengths.astype(np.float32) ** 2
    return squares / (squares + np.float32(_HALF_TRUSTED_TOKENS**2))
