"""Sum and normalise the topics of a matrix in either form."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.matrices import ALL, Matrix, SparseMatrix, each_own
from hartm_spark.em.regularizers.terms import column_sums, normalize

_LEAST_ROOM = 1e-6  # of a topic, that the floor leaves to its own cells


def topic_sums(matrix: Matrix, rows: slice = ALL) -> np.ndarray:
    """(topics,), float64: each column's sum over these rows."""
    if isinstance(matrix, np.ndarray):
        return column_sums(matrix[rows])
    own = np.array([values.sum(dtype=np.float64) for _, values in each_own(matrix, rows)])
    return own + matrix.floor[rows].sum(dtype=np.float64)


def summed_rows(matrix: Matrix, rows: list[int]) -> np.ndarray:
    """(topics,): each column's sum over a few distinct rows."""
    if isinstance(matrix, np.ndarray):
        return matrix[rows].sum(0)
    chosen = np.zeros(len(matrix), np.float32)
    chosen[rows] = 1
    return matrix.own.T @ chosen + matrix.floor[rows].sum()


def normalized(weights: Matrix, modalities: Sequence[slice]) -> Matrix:
    """Make each topic sum to 1 over the rows of each modality. `weights` is overwritten.

    The floor is shared, so only a topic's own cells are scaled. A topic that has none gets the same in every row.
    """
    if isinstance(weights, np.ndarray):
        for rows in modalities:
            normalize(weights[rows])
        return weights
    for rows in modalities:
        room = 1 - weights.floor[rows].sum(dtype=np.float64)
        empty = []
        for topic, (_, own) in enumerate(each_own(weights, rows)):
            if len(own):
                own *= max(room, _LEAST_ROOM) / own.sum(dtype=np.float64)
            elif room > _LEAST_ROOM:
                empty.append(topic)
        if empty and len(words := np.arange(len(weights), dtype=np.int32)[rows]):
            places = np.tile(words, len(empty)), np.repeat(np.array(empty, np.int32), len(words))
            even = sp.csc_array((np.full(len(places[0]), room / len(words), np.float32), places), weights.shape)
            weights = SparseMatrix.of(weights.own + even, weights.floor)
    return weights
