"""Φ and n_wt of a level with many topics, where each topic uses a small part of the vocabulary."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp


@dataclass(frozen=True)
class SparseMatrix:
    """A matrix of (words, topics) whose cell is ``own[w, t] + floor[w]``.

    In Φ the floor is the smoothing, which all topics share. In n_wt it is zero.
    """

    own: sp.csc_array  # float32, above zero, with each topic's words in ascending order
    floor: np.ndarray  # (words,), float32

    @classmethod
    def of(cls, own: sp.sparray | np.ndarray, floor: np.ndarray | None = None) -> Self:
        """In the types that the kernels are compiled for. Arrays that have them already are shared."""
        own = sp.csc_array(own, dtype=np.float32)
        own.sum_duplicates()
        own.eliminate_zeros()
        return cls(own, np.zeros(own.shape[0], np.float32) if floor is None else floor.astype(np.float32, copy=False))

    @property
    def shape(self) -> tuple[int, int]:
        return self.own.shape

    def __len__(self) -> int:
        return self.shape[0]

    def take(self, topics: np.ndarray, axis: int) -> Self:
        """Only these topics, in this order. `axis` is 1, as for an array."""
        assert axis == 1
        return type(self)(self.own[:, topics], self.floor)


Matrix = np.ndarray | SparseMatrix
"""(words, topics), in either form."""


def dense(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix
    cells = matrix.own.toarray(order="C")
    cells += matrix.floor[:, None]
    return cells
