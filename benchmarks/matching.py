"""How well two sortings of the same documents agree."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix


def matched_share(one: Sequence[Any] | np.ndarray, other: np.ndarray) -> float:
    """The share of documents that the best one-to-one matching of the groups gets right."""
    both = contingency_matrix(one, other)
    return float(both[linear_sum_assignment(both, maximize=True)].sum() / both.sum())
