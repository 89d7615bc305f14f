"""Turn documents' tokens into a matrix of counts, with each document's words in ascending order."""

import operator
from functools import reduce

import numpy as np
import scipy.sparse as sp
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.corpus.csr import Csr
from hartm_spark.runtime import jit


def summed(parts: list[Csr], shape: tuple[int, int]) -> sp.csr_array:
    """Each part has some tokens of every document, as rows of Φ, or -1 for a token that has none."""
    if not parts:
        return sp.csr_array(shape, dtype=np.float32)
    if shape[0] > 1:
        return reduce(operator.add, (_matrix(part, shape) for part in parts))
    # One document, as when texts are labelled one at a time: each SciPy call would take longer than all of this.
    words = np.concatenate([part.indices for part in parts])
    counts = np.concatenate([part.values for part in parts])
    return _matrix(Csr(np.array([0, len(words)]), words, counts), shape)


def _matrix(entries: Csr, shape: tuple[int, int]) -> sp.csr_array:
    indptr = np.zeros(shape[0] + 1, np.int32)
    words = np.empty(len(entries.indices), np.int32)
    counts = np.empty(len(entries.indices), np.float32)
    seen = np.zeros(shape[1] // 64 + 1, np.uint64)
    groups = np.zeros(len(seen) // 64 + 1, np.uint64)
    _sort(*entries.widened(), np.empty(shape[1], np.float32), seen, groups, indptr, words, counts)
    return sp.csr_array((counts[: indptr[-1]], words[: indptr[-1]], indptr), shape=shape)


@jit
def _sort(
    offsets: np.ndarray,
    given_words: np.ndarray,
    given_counts: np.ndarray,
    sums: np.ndarray,
    seen: np.ndarray,
    groups: np.ndarray,
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Fills the last three. A document's words set bits in `seen`, which are then read in order.

    `groups` has a bit for each number in `seen` that is not zero. `sums` has a place for each word.
    """
    one = np.uint64(1)
    six = np.uint64(6)
    low = np.uint64(63)
    end = np.uint64(0)
    for d in range(len(offsets) - 1):
        for i in range(np.uint64(offsets[d]), np.uint64(offsets[d + 1])):
            if given_words[i] >= 0:
                word = np.uint64(given_words[i])
                cell = word >> six
                bit = one << (word & low)
                sums[word] = sums[word] + given_counts[i] if seen[cell] & bit else given_counts[i]
                seen[cell] |= bit
                groups[cell >> six] |= one << (cell & low)
        for group in range(len(groups)):
            cells = groups[group]
            groups[group] = 0
            while cells:
                cell = np.uint64(group) << six | trailing_zeros(cells)
                cells &= cells - one
                bits = seen[cell]
                seen[cell] = 0
                while bits:
                    word = cell << six | trailing_zeros(bits)
                    bits &= bits - one
                    words[end] = word
                    counts[end] = sums[word]
                    end += one
        indptr[d + 1] = end
