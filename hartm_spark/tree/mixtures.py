"""Documents' mixtures of topics, in a form whose size does not grow with the number of leaves."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.batch import writable
from hartm_spark.corpus.csr import Csr

LIKELY = 0.01
"""Smaller probabilities are left out of the documents table."""


class Mixtures(NamedTuple):
    """p(t|d) on every level. The levels above the lowest are small, so they are dense."""

    upper: np.ndarray  # (documents, topics of those levels side by side), float32
    leaves: Csr

    @classmethod
    def of(cls, upper: Sequence[np.ndarray], leaves: Csr) -> Self:
        none = np.zeros((len(leaves.starts) - 1, 0), np.float32)
        return cls(writable(np.concatenate([none, *upper], axis=1), np.float32), leaves)

    def by_level(self, level_starts: np.ndarray) -> list[np.ndarray]:
        """Documents x topics for each level. `level_starts` is the tree's."""
        *upper, (first, last) = pairwise(level_starts.tolist())
        return [*(self.upper[:, start:stop].copy() for start, stop in upper), self.leaves.dense(last - first)]
