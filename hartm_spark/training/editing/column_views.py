"""One topic's column of Φ or n_wt. It stays inside its level's matrix until an edit changes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.matrices import Matrix, SparseMatrix


@dataclass(frozen=True)
class Column:
    matrix: Matrix
    place: int

    @classmethod
    def of(cls, own: np.ndarray) -> Self:
        return cls(own[:, None], 0)

    @property
    def own(self) -> np.ndarray:
        """(words,): its values, without the floor that the topics of a sparse level share."""
        if isinstance(self.matrix, np.ndarray):
            return self.matrix[:, self.place]
        words, values = self.matrix.own_cells(self.place)
        own = np.zeros(len(self.matrix), np.float32)
        own[words] = values
        return own

    def cells(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows where `own` is above zero, and its values there."""
        if isinstance(self.matrix, SparseMatrix):
            return self.matrix.own_cells(self.place)
        words = np.flatnonzero(self.own).astype(np.int32)
        return words, self.own[words]


def floor_of(matrix: Matrix) -> np.ndarray:
    """(words,): the part that all topics share. A dense matrix has none."""
    return matrix.floor if isinstance(matrix, SparseMatrix) else np.zeros(len(matrix), np.float32)


def joined(columns: Sequence[Column], old: Matrix) -> Matrix:
    """The columns side by side, in the form and with the floor of their level's `old` matrix."""
    if isinstance(old, np.ndarray):
        return np.stack([column.own for column in columns], axis=1)
    words, values = zip(*(column.cells() for column in columns), strict=True)
    starts = np.cumsum([0, *map(len, words)])
    starts = starts.astype(np.int32) if starts[-1] < 2**31 else starts
    own = sp.csc_array((np.concatenate(values), np.concatenate(words), starts), (len(old), len(columns)))
    return SparseMatrix.of(own, old.floor)
