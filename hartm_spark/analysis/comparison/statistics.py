"""Intervals and tests for means of θ_td, from sums that the executors can add up."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr, xlog1py

_Z_95 = 1.959964


@dataclass(frozen=True)
class Moments:
    """Sums over the documents of each group."""

    documents: np.ndarray  # groups
    sums: np.ndarray  # groups x topics: Σ_d θ_td
    squares: np.ndarray  # groups x topics: Σ_d θ_td²

    @classmethod
    def of(cls, membership: sp.csr_array, theta: sp.csr_array) -> Self:
        """`membership` is groups x documents, of zeros and ones. `theta` is documents x topics."""
        squared = sp.csr_array((theta.data**2, theta.indices, theta.indptr), theta.shape)  # `power` would sort first.
        return cls(membership.sum(axis=1), (membership @ theta).toarray(), (membership @ squared).toarray())

    def __add__(self, other: Self) -> Self:
        return type(self)(self.documents + other.documents, self.sums + other.sums, self.squares + other.squares)

    def __getitem__(self, groups: slice) -> Self:
        return type(self)(self.documents[groups], self.sums[groups], self.squares[groups])

    @property
    def sizes(self) -> np.ndarray:
        """Groups x 1: the numbers of documents, with NaN for none, so that an empty group has no figures."""
        return np.where(self.documents > 0, self.documents, np.nan)[:, None]

    @property
    def means(self) -> np.ndarray:
        """Groups x topics."""
        return np.minimum(self.sums / self.sizes, 1)

    @property
    def deviations(self) -> np.ndarray:
        """Groups x topics: Σ_d (θ_td - mean)²."""
        return np.maximum(self.squares - self.sums * self.means, 0)


def intervals(groups: Moments) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends, each groups x topics, of a 95% interval around each mean.

    It is Wilson's interval for a proportion. Mixtures vary less than zeros and ones do, so the number of documents
    is raised by the ratio of the two variances. Adding 1 to both sides of the ratio allows for one document that is
    wholly in the topic and was not seen, which keeps the interval wide for thin groups and rare topics.
    """
    mean = groups.means
    dispersion = (groups.deviations + 1) / (groups.sizes * mean * (1 - mean) + 1)
    spread = _Z_95**2 * dispersion / groups.sizes
    centre = (mean + spread / 2) / (1 + spread)
    margin = np.sqrt(spread * mean * (1 - mean) + spread**2 / 4) / (1 + spread)
    return np.clip(centre - margin, 0, mean), np.clip(centre + margin, mean, 1)


def trend_test(periods: Moments, whole: Moments) -> tuple[np.ndarray, np.ndarray]:
    """For each topic, the covariance of θ_td with the rank of the document's period, and its p-value."""
    total = periods.documents.sum()
    ranks = (np.cumsum(periods.documents) - periods.documents / 2) / total - 0.5  # Their mean over documents is 0.
    statistic = ranks @ periods.sums
    largest = np.abs(ranks[periods.documents > 0]).max()
    return statistic, _p_values(statistic, periods.documents @ ranks**2, largest, whole)[0]


def group_test(groups: Moments, whole: Moments) -> np.ndarray:
    """Groups x topics: the p-value of the difference between a group and all other documents."""
    fraction = groups.documents[:, None] / whole.sizes
    statistic = groups.sums - fraction * whole.sums
    scatter = whole.documents * fraction * (1 - fraction)
    return _p_values(statistic, scatter, np.maximum(fraction, 1 - fraction), whole)


def _p_values(statistic: np.ndarray, scatter: np.ndarray, largest: np.ndarray, whole: Moments) -> np.ndarray:
    """Two-sided p-values of Σ_d a_d θ_td, against the same scores a_d dealt to the documents at random.

    The scores sum to 0, `scatter` is Σ_d a_d², and `largest` is max |a_d|. A normal tail would take one document of
    a rare topic in a thin group for a finding. Bennett's exponent allows for such jumps, and tends to z²/2 as the
    documents grow many.
    """
    variance = np.maximum(scatter * whole.deviations / max(whole.documents[0] - 1, 1), 1e-12)
    jump = np.maximum(largest * np.maximum(whole.means, 1 - whole.means), 1e-12)
    ratio = jump * np.abs(statistic) / variance
    exponent = variance / jump**2 * (xlog1py(1 + ratio, ratio) - ratio)
    return 2 * ndtr(-np.sqrt(2 * np.maximum(exponent, 0)))
