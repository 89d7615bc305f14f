"""The first Φ of a level: each cluster's words, mixed with the collection's."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.runtime import in_threads

_UNIGRAM_SHARE = 0.2  # of each topic
_STAND_IN_WORDS = 1000  # All of a modality's words, in every cluster that lacks it, would make a sparse Φ dense.
_BLOCK = 32  # clusters that a thread takes at a time


def dense_phi(members: sp.csr_array, counts: sp.csr_array, unigram: np.ndarray, pipeline: Pipeline) -> np.ndarray:
    """(words, topics), from `members`, (topics, documents), and `counts`, (documents, words)."""
    n_tw = sp.vstack(in_threads(lambda block: block @ counts, _blocks(members)), format="csr")
    phi = normalized(n_tw.T.toarray(order="C"), pipeline)
    phi *= np.float32(1 - _UNIGRAM_SHARE)
    phi += np.float32(_UNIGRAM_SHARE) * unigram[:, None]
    return phi


def sparse_phi(members: sp.csr_array, counts: sp.csr_array, unigram: np.ndarray, pipeline: Pipeline) -> SparseMatrix:
    """As `dense_phi`, but a cluster with no token of a modality takes that modality's commonest words."""
    stand_ins = [_commonest(unigram[modality.rows]) for modality in pipeline.modalities]

    def own(block: sp.csr_array) -> sp.csr_array:
        n_tw = block @ counts
        n_tw.sort_indices()
        parts = [n_tw[:, modality.rows] for modality in pipeline.modalities]
        return sp.hstack(list(map(_own_share, parts, stand_ins)), format="csr")

    by_topic = sp.vstack(in_threads(own, _blocks(members)), format="csr")
    return SparseMatrix.of(by_topic.T, np.float32(_UNIGRAM_SHARE) * unigram)


def normalized(phi: np.ndarray, pipeline: Pipeline) -> np.ndarray:
    """Make each topic sum to 1 within each modality, in place."""
    for modality in pipeline.modalities:
        normalize(phi[modality.rows])
    return phi


def _blocks(members: sp.csr_array) -> list[sp.csr_array]:
    return [members[first : first + _BLOCK] for first in range(0, members.shape[0], _BLOCK)]


def _commonest(unigram: np.ndarray) -> sp.csr_array:
    """(1, words): the largest cells of `unigram`."""
    common = unigram.copy()
    common[np.argsort(-common, kind="stable")[_STAND_IN_WORDS:]] = 0
    return sp.csr_array(common[None])


def _own_share(n_tw: sp.csr_array, stand_in: sp.csr_array) -> sp.csr_array:
    """Scale each row of one modality's counts, (topics, words), to what the unigram leaves of a topic."""
    if (empty := np.diff(n_tw.indptr) == 0).any():
        n_tw = n_tw + sp.csr_array(empty[:, None]) @ stand_in
    scales = (1 - _UNIGRAM_SHARE) / np.maximum(n_tw.astype(np.float64).sum(1), 1e-30)
    n_tw.data *= np.repeat(scales.astype(np.float32), np.diff(n_tw.indptr))
    return n_tw
