"""Smooth documents' vectors through their words. The LSI vector of a ten-word document is mostly noise."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.kernels.products import sparse_product

_ROUNDS = 4  # Many more would leave only the few broadest subjects.
_HALF_LENGTH = 20.0  # tokens: a document of this length keeps half of its own vector


def smoothed(features: sp.csr_array, vectors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In each round a word moves to the mean of its documents, and then a document to the mean of its words.

    Args:
        features: (documents, words), the weight of each word in each document.
        vectors: (documents, dimensions), of unit length.

    Returns:
        The documents' new unit vectors, and the words' unit vectors that they are the means of.
    """
    by_word = features.T.tocsr()
    for _ in range(_ROUNDS):
        # Without centring, all vectors would drift towards what the documents have in common.
        centred = vectors - vectors.mean(0, dtype=np.float64).astype(np.float32)
        words = unit_rows(sparse_product(by_word, centred))
        vectors = unit_rows(sparse_product(features, words))
    return vectors, words


def own_share(lengths: np.ndarray) -> np.ndarray:
    """How far each document's own vector can be trusted, from 0 to 1, given its length in tokens."""
    squares = lengths.astype(np.float32) ** 2
    return squares / (squares + np.float32(_HALF_LENGTH**2))
