"""How much of a model's counts an update keeps. That follows the amount of new text, never the number of updates."""

import math
from collections.abc import Callable, Container

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import Matrix, SparseMatrix
from hartm_spark.training.assembly import DEAD

InUse = Callable[[], Container[str]]
"""Gives the ids of the topics that rows of the documents table name. It scans the table."""

_FLOOR = 2.5 * DEAD  # of a level's mean topic. With fewer counts, a few stray documents would give a topic their words.


def kept_share(old: Pipeline, new: Pipeline, fade: float) -> float:
    """The old counts lose `fade` each time the collection doubles. `new` counts the new documents alone."""
    before, added = (one.vocabulary["count"].to_numpy()[one.main.rows].sum() for one in (old, new))
    return (1 - fade) ** math.log2(1 + added / max(before, 1))


def floor(n_t: np.ndarray, keep: float, new_tokens: float) -> float:
    """The tokens at which a topic that is still needed stops fading. One above it cannot die in this update.

    `n_t` has the old tokens of a level's topics.
    """
    return _FLOOR * (keep * float(n_t.sum()) + new_tokens) / len(n_t)


def faded(n_wt: Matrix, keep: float, by_topic: np.ndarray) -> Matrix:
    """`n_wt` times `keep`, but its first topics times `by_topic`."""
    factors = np.full(n_wt.shape[1], keep, np.float32)
    factors[: len(by_topic)] = by_topic
    if isinstance(n_wt, np.ndarray):
        return n_wt * factors
    own = n_wt.own.copy()
    own.data *= np.repeat(factors, np.diff(own.indptr))
    return SparseMatrix.of(own, n_wt.floor * np.float32(keep))
