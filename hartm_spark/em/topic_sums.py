"""Sum and normalise the topics of a matrix in either form."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.matrices import ALL, Matrix, SparseMatrix, each_own
from hartm_spark.em.regularizers.terms import column_sums, normalize

_LEAST_ROOM = 1e-6  # of a topic, that the floor leaves to its own cells
_STAND_IN_WORDS = 1000  # All of a modality's words, in every topic that lacks it, would make Φ dense.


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

    The floor is shared, so only a topic's own cells are scaled. A topic that has none gets the commonest words.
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
        if empty and len(weights.floor[rows]):
            weights = _with_stand_ins(weights, rows, np.array(empty, np.int32), room)
    return weights


def _with_stand_ins(weights: SparseMatrix, rows: slice, topics: np.ndarray, room: float) -> SparseMatrix:
    """Give each of the topics `room` in the rows with the highest floors, in proportion to those."""
    floors = weights.floor[rows].astype(np.float64) + 1e-20
    highest = np.argsort(-floors, kind="stable")[:_STAND_IN_WORDS]
    words = np.arange(len(weights), dtype=np.int32)[rows][highest]
    values = np.tile(room * floors[highest] / floors[highest].sum(), len(topics)).astype(np.float32)
    stand_ins = sp.csc_array((values, (np.tile(words, len(topics)), np.repeat(topics, len(words)))), weights.shape)
    return SparseMatrix.of(weights.own + stand_ins, weights.floor)
