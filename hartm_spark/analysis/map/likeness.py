"""A few coordinates for each of some topics, which are near where the topics' words are alike."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.topic_words import each_head, largest
from hartm_spark.model.hierarchy import LevelState

_WORDS = 200  # of each topic
_DIMENSIONS = 32
_ROUNDS = 4


def word_roots(level: LevelState, rows: slice) -> sp.csr_array:
    """(subject topics, tokens): √φ_wt of each topic's likeliest words among `rows`, scaled to a length of 1."""
    words, roots = [], []
    for head, values in each_head(level.inference.phi, rows, len(level.psi)):
        best = largest(values, _WORDS)
        words.append(head[best])
        roots.append(np.sqrt(values[best] / max(values[best].sum(), 1e-30), dtype=np.float64))
    starts = np.cumsum([0, *map(len, words)])
    return sp.csr_array((np.concatenate(roots), np.concatenate(words), starts), (len(words), len(level.inference.phi)))


def coordinates(roots: sp.csr_array) -> np.ndarray:
    """(topics, dimensions): the leading singular vectors, by subspace iteration. Few topics keep exact distances."""
    roots = roots[:, np.unique(roots.indices)]
    basis = np.random.default_rng(0).normal(size=(roots.shape[0], min(roots.shape[0], _DIMENSIONS)))
    for _ in range(_ROUNDS):
        basis = np.linalg.qr(roots @ (roots.T @ basis)).Q
    values, vectors = np.linalg.eigh(basis.T @ (roots @ (roots.T @ basis)))
    return basis @ vectors * np.sqrt(np.maximum(values, 0))


def along_main_axis(points: np.ndarray) -> np.ndarray:
    """(points,): their first principal component, with the sign that puts the first point on the low side."""
    centred = points - points.mean(0)
    scores = np.linalg.svd(centred, full_matrices=False).U[:, 0].round(6)
    return -scores if scores[0] > 0 else scores
