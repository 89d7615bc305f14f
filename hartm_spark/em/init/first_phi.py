"""The first Φ of a level: each cluster's words, mixed with the collection's."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.modalities import WordRows
from hartm_spark.em import topic_sums
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.runtime import in_threads

_UNIGRAM_SHARE = 0.2  # of each topic
_BLOCK = 32  # clusters that a thread takes at a time


def dense_phi(members: sp.csr_array, counts: sp.csr_array, unigram: np.ndarray, words: WordRows) -> np.ndarray:
    """(words, topics), from `members`, (topics, documents), and `counts`, (documents, words)."""
    phi = normalized(_cluster_counts(members, counts).T.toarray(order="C"), words)
    phi *= np.float32(1 - _UNIGRAM_SHARE)
    phi += np.float32(_UNIGRAM_SHARE) * unigram[:, None]
    return phi


def sparse_phi(members: sp.csr_array, counts: sp.csr_array, unigram: np.ndarray, words: WordRows) -> SparseMatrix:
    """As `dense_phi`. The collection's part is the floor."""
    own = SparseMatrix.of(_cluster_counts(members, counts).T, np.float32(_UNIGRAM_SHARE) * unigram)
    return normalized(own, words)


def normalized(phi: Any, words: WordRows) -> Any:
    """Make each topic of a `Matrix` sum to 1 within each modality. An array is changed in place."""
    return topic_sums.normalized(phi, [modality.rows for modality in words.modalities])


def _cluster_counts(members: sp.csr_array, counts: sp.csr_array) -> sp.csr_array:
    """(topics, words), with each topic's words in ascending order."""

    def block(first: int) -> sp.csr_array:
        n_tw = members[first : first + _BLOCK] @ counts
        n_tw.sort_indices()
        return n_tw

    return sp.vstack(in_threads(block, range(0, members.shape[0], _BLOCK)), format="csr")
