"""Φ and n_wt of a level with many topics, where each topic uses a small part of the vocabulary."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import writable
from hartm_spark.corpus.csr import Csr

ALL = slice(None)
_ROW_BLOCK = 4096  # words at a time, so that no whole copy is made
_MOSTLY_ZEROS = 0.15  # A factor with a smaller share of cells above zero is multiplied a column at a time.


@dataclass(frozen=True)
class SparseMatrix:
    """A matrix of (words, topics) whose cell is ``own[w, t] + floor[w]``.

    All topics share the floor. It holds the counts that are too small to keep apart, and in Φ also the smoothing.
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

    def arrays(self) -> Csr:
        """`own`, as compiled functions take it."""
        own = self.own
        return Csr(writable(own.indptr, np.int64), writable(own.indices, np.int32), writable(own.data, np.float32))

    def take(self, topics: np.ndarray, axis: int) -> Self:
        """Only these topics, in this order. `axis` is 1, as for an array."""
        assert axis == 1
        return type(self)(self.own[:, topics], self.floor)

    def own_cells(self, topic: int, rows: slice = ALL) -> tuple[np.ndarray, np.ndarray]:
        """The rows of one topic's own cells within `rows`, counted from the matrix's first, and their `own` values."""
        first, last = self.own.indptr[topic : topic + 2]
        words = self.own.indices[first:last]
        start, stop = words.searchsorted(np.array(rows.indices(len(self))[:2], words.dtype))
        return words[start:stop], self.own.data[first:last][start:stop]

    @cached_property
    def findings(self) -> dict[Any, Any]:
        """Costly results about a finished matrix, kept for the next reader. They are not sent to other processes."""
        return {}

    def __getstate__(self) -> dict[str, Any]:
        return {"own": self.own, "floor": self.floor}


Matrix = np.ndarray | SparseMatrix
"""(words, topics), in either form."""


def dense(matrix: Matrix) -> np.ndarray:
    if isinstance(matrix, np.ndarray):
        return matrix
    cells = matrix.own.toarray(order="C")
    cells += matrix.floor[:, None]
    return cells


def sparse(matrix: Matrix) -> SparseMatrix:
    """An array keeps all of its cells above zero, and gets no floor."""
    return matrix if isinstance(matrix, SparseMatrix) else SparseMatrix.of(matrix)


def part(matrix: Matrix, rows: slice | np.ndarray = ALL, topics: slice | np.ndarray = ALL) -> Matrix:
    """These rows of these topics, in the same form. The whole of a matrix is not copied."""
    if isinstance(matrix, np.ndarray):
        both_listed = isinstance(rows, np.ndarray) and isinstance(topics, np.ndarray)
        return matrix[np.ix_(np.asarray(rows), np.asarray(topics))] if both_listed else matrix[rows, topics]
    own = matrix.own
    if not _is_all(topics, own.shape[1]):
        own = own[:, topics]
    if not _is_all(rows, own.shape[0]):
        own = own[rows]
        own.sort_indices()
    return matrix if own is matrix.own else SparseMatrix(own, matrix.floor[rows])


def column(matrix: Matrix, topic: int) -> np.ndarray:
    """(words,): one topic."""
    if isinstance(matrix, np.ndarray):
        return matrix[:, topic]
    words, own = matrix.own_cells(topic)
    values = matrix.floor.copy()
    values[words] += own
    return values


def cells(matrix: Matrix, words: np.ndarray, topics: np.ndarray) -> np.ndarray:
    """The cell of each pair of a word and a topic. The two arrays have one length."""
    if isinstance(matrix, np.ndarray):
        return matrix[words, topics]
    found = matrix.floor[words]
    order = np.argsort(topics, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(topics[order])) + 1) if len(order) else ():
        own_words, own = matrix.own_cells(topics[places[0]])
        if len(own):
            at = np.minimum(own_words.searchsorted(words[places]), len(own) - 1)
            found[places] += own[at] * (own_words[at] == words[places])
    return found


def each_own(matrix: SparseMatrix, rows: slice = ALL) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """`own_cells` of each topic in turn."""
    return (matrix.own_cells(topic, rows) for topic in range(matrix.shape[1]))


def word_sums(matrix: Matrix, dtype: type[np.floating] = np.float32) -> np.ndarray:
    """(words,): each row's sum."""
    if isinstance(matrix, np.ndarray):
        return matrix.sum(1, dtype=dtype)
    return product(matrix, np.ones((matrix.shape[1], 1), dtype))[:, 0]


def product(matrix: Matrix, right: np.ndarray) -> np.ndarray:
    """`matrix @ right`, (words, columns), in the type of `right`, (topics, columns). Sparse cells add in float32."""
    if isinstance(matrix, np.ndarray):
        if right.dtype == matrix.dtype:
            return matrix @ right
        firsts = range(0, len(matrix), _ROW_BLOCK)  # In blocks, since each is converted first.
        return np.concatenate([matrix[first : first + _ROW_BLOCK] @ right for first in firsts])
    weights = right.astype(np.float32)
    if np.count_nonzero(weights) > _MOSTLY_ZEROS * weights.size:
        result = (matrix.own @ weights).astype(right.dtype, copy=False)
    else:
        result = np.empty((len(matrix), right.shape[1]), right.dtype)
        for place, factors in enumerate(weights.T):
            used = np.flatnonzero(factors)
            result[:, place] = matrix.own[:, used] @ factors[used]
    result += np.outer(matrix.floor, weights.sum(0))
    return result


def scaled(matrix: Matrix, factor: float) -> Matrix:
    if isinstance(matrix, np.ndarray):
        return matrix * np.float32(factor)
    return SparseMatrix.of(matrix.own * np.float32(factor), matrix.floor * np.float32(factor))


def added(matrix: Matrix, more: Matrix) -> Matrix:
    """The sum, in the form of `matrix`."""
    if isinstance(matrix, np.ndarray):
        return matrix + dense(more)
    more = sparse(more)
    return SparseMatrix.of(matrix.own + more.own, matrix.floor + more.floor)


def with_topics_at(matrix: Matrix, place: int, new: np.ndarray) -> Matrix:
    """`new`, (words, topics), put in before the column `place`. In a sparse matrix it lies on top of the floor."""
    if isinstance(matrix, np.ndarray):
        return np.hstack([matrix[:, :place], new, matrix[:, place:]])
    blocks = [matrix.own[:, :place], sp.csc_array(new), matrix.own[:, place:]]
    return SparseMatrix.of(sp.hstack(blocks, format="csc"), matrix.floor)


def _is_all(chosen: slice | np.ndarray, length: int) -> bool:
    return isinstance(chosen, slice) and chosen.indices(length) == (0, length, 1)
