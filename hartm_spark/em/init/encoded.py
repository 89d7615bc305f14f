"""Prepare the sample's embeddings, those that came from an encoder, for clustering."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.kernels.products import sparse_product
from hartm_spark.runtime import in_threads

NEIGHBOURS = 10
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


def towards_neighbours(units: np.ndarray) -> np.ndarray:
    """Move each of `units`, (documents, dimensions), to the mean of its nearest documents.

    Groups draw together and the gaps between them clear, so that k-means cuts along the gaps.
    """
    present = np.flatnonzero(units.any(1))
    if not NEIGHBOURS < len(present) <= _MOST_DOCUMENTS:
        return units
    points = units[present]

    def nearest(first: int) -> np.ndarray:
        cosines = points[first : first + _BLOCK] @ points.T
        return np.sort(np.argpartition(cosines, -NEIGHBOURS, axis=1)[:, -NEIGHBOURS:], axis=1)

    found = np.vstack(in_threads(nearest, range(0, len(points), _BLOCK))).ravel()
    starts = np.arange(0, len(found) + 1, NEIGHBOURS)
    links = sp.csr_array((np.ones(len(found), np.float32), found, starts), shape=(len(points), len(points)))
    moved = np.zeros_like(units)
    moved[present] = unit_rows(sparse_product(links.maximum(links.T), points))
    return moved
