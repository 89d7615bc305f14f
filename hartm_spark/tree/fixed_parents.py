"""Move documents with a topic whose parent a user has chosen.

Each level infers a document's mixture from its own words. After a move, the old parent still has the words of the
moved topic, so its documents would stay behind. Their probability is therefore handed to the new parent.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp


def under_fixed_parents(
    mixtures: Sequence[np.ndarray], parents: Sequence[np.ndarray], fixed: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Give each fixed topic's probability to its ancestors.

    Each argument has an entry per level, from the top down.
    `mixtures`: documents x topics, p(t|d). `parents`: topics x parents, p(a|t). `fixed`: a mask over the topics.
    The lowest level's mixtures may be a SciPy array, and come back as they are.
    """
    moved = list(mixtures)
    received: np.ndarray | None = None
    for depth in range(len(moved) - 1, 0, -1):
        if received is None and not fixed[depth].any():
            continue
        theta = moved[depth]
        bound = theta * fixed[depth] if received is None else np.where(fixed[depth], theta, received)
        received = _to_parents(bound, parents[depth])
        # A parent gives up only what its other children do not account for.
        surplus = np.maximum(moved[depth - 1] - _to_parents(theta - bound, parents[depth]), 0)
        taken = received.sum(1, keepdims=True) / np.maximum(surplus.sum(1, keepdims=True), np.float32(1e-30))
        moved[depth - 1] = np.maximum(moved[depth - 1] - surplus * np.minimum(taken, 1), 0) + received
    return moved


def _to_parents(theta: np.ndarray, parents: np.ndarray) -> np.ndarray:
    """Σ_t θ_td p(a|t). Unlike BLAS, a sparse product gives a document the same bits in any batch."""
    return sp.csr_array(theta) @ parents.astype(np.float32)
