"""Prepare the sample's embeddings, those that came from an encoder, for clustering."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.runtime import in_threads

NEIGHBOURS = 6  # few enough to lie within one topic
_MOST_DOCUMENTS = 25_000  # The search compares every pair.
_BLOCK = 512  # documents; fixed, so that products do not depend on the number of threads


def spread(vectors: np.ndarray) -> np.ndarray:
    """Embeddings as unit vectors. If an encoder keeps all texts in a narrow cone, the cone is widened.

    What they share is shortened to half the length of what tells them apart, about as in an encoder with no cone.
    """
    present = vectors.any(1)
    units = unit_rows(vectors.astype(np.float32))
    mean = units.sum(0, dtype=np.float64) / max(int(present.sum()), 1)
    shared = float(np.linalg.norm(mean))
    excess = shared - 0.5 * np.sqrt(max(1 - shared**2, 0.0))
    if excess > 0:
        units[present] = unit_rows(units[present] - (mean * excess / shared).astype(np.float32))
    return units


def neighbour_links(points: np.ndarray) -> sp.csr_array:
    """(documents, documents): 1 where either of two `points`, (documents, dimensions), is among the other's nearest.

    Averaging over these links draws groups together and clears the gaps between them, where k-means then cuts.
    """
    if not NEIGHBOURS < len(points) <= _MOST_DOCUMENTS:
        return sp.eye_array(len(points), dtype=np.float32, format="csr")

    def nearest(first: int) -> np.ndarray:
        cosines = points[first : first + _BLOCK] @ points.T
        return np.sort(np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:], axis=1)

    found = np.vstack(in_threads(nearest, range(0, len(points), _BLOCK))).ravel()
    starts = np.arange(0, len(found) + 1, NEIGHBOURS)
    links = sp.csr_array((np.ones(len(found), np.float32), found, starts), shape=(len(points), len(points)))
    return links.maximum(links.T)
