"""Intervals and tests for means of θ_td, from sums that the executors can add up."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy.sparse as sp
from scipy.special import ndtr, stdtr, stdtrit, xlog1py

FALSE_ALARMS = 0.01
"""The chance that a comparison of shuffled documents reports anything at all. It is divided among the tests."""
_UNSEEN = 0.1  # of one document wholly in the topic. It keeps the intervals of a topic that never occurs open.
_MOST_FACTOR = 4  # times the usual one, for an adjusted mean
_PRIOR_DOCUMENTS = 2
_PRIOR_FREEDOM = 4  # what the usual variance counts for, in degrees of freedom, beside an estimate's own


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

    def __getitem__(self, groups: slice | np.ndarray) -> Self:
        return type(self)(self.documents[groups], self.sums[groups], self.squares[groups])

    @property
    def sizes(self) -> np.ndarray:
        """Groups x 1: the numbers of documents, with NaN for none, so that an empty group has no figures."""
        return np.where(self.documents > 0, self.documents, np.nan)[:, None]

    @property
    def means(self) -> np.ndarray:
        """Groups x topics."""
        return np.clip(self.sums / self.sizes, 0, 1)

    @property
    def deviations(self) -> np.ndarray:
        """Groups x topics: Σ_d (θ_td - mean)²."""
        return np.maximum(self.squares - self.sums * self.means, 0)

    def pooled(self, groups: sp.csr_array) -> Self:
        """`groups` is new groups x these, of zeros and ones."""
        return type(self)(groups @ self.documents, groups @ self.sums, groups @ self.squares)

    def with_sums(self, sums: np.ndarray) -> Self:
        """Each group moved as a whole, so that it keeps its deviations."""
        squares = self.squares + (sums**2 - self.sums**2) / np.maximum(self.documents, 1)[:, None]
        return type(self)(self.documents, sums, squares)


@dataclass(frozen=True)
class Spread:
    """How unsure some estimates are. The arrays broadcast to their shape."""

    variance: np.ndarray  # from each estimate's own documents
    freedom: np.ndarray  # the degrees of freedom of that variance
    usual: np.ndarray  # the variance if its documents varied as all do
    usual_freedom: float

    def __getitem__(self, estimates: slice) -> Self:
        return type(self)(self.variance[estimates], self.freedom[estimates], self.usual[estimates], self.usual_freedom)

    def plus(self, variance: np.ndarray) -> Self:
        return replace(self, variance=self.variance + variance, usual=self.usual + variance)

    def quantile(self, prior: np.ndarray | float) -> np.ndarray:
        """Student's, for a 95% interval, where the usual variance has the weight of `prior` degrees of freedom."""
        usual = max(self.usual_freedom, 1)
        blended = (self.freedom + prior) ** 2 / (self.freedom + prior**2 / usual)  # Satterthwaite's rule
        # That rule takes the two for independent. With few clusters in all, they come from the same ones.
        return stdtrit(np.maximum(np.minimum(blended, (self.freedom + usual) / 2), 1), 0.975)

    def p_values(self, estimates: np.ndarray) -> np.ndarray:
        """Two-sided, of Student's test against 0."""
        ratio = np.abs(estimates) / np.sqrt(np.maximum(self.variance, 1e-30))
        return np.where(self.freedom > 0.5, 2 * stdtr(np.maximum(self.freedom, 0.5), -ratio), 1)

    def margins(self) -> np.ndarray:
        """Half the widths of 95% intervals. An estimate with few degrees of freedom leans on the usual variance."""
        variance = (self.freedom * self.variance + _PRIOR_FREEDOM * self.usual) / (self.freedom + _PRIOR_FREEDOM)
        return self.quantile(_PRIOR_FREEDOM) * np.sqrt(variance)


def spread_of_means(groups: Moments) -> Spread:
    """Groups x topics, for independent documents."""
    freedom = groups.sizes - 1
    binary = np.nansum(freedom * groups.means * (1 - groups.means), 0)
    dispersion = (np.nansum(groups.deviations, 0) + _UNSEEN) / (binary + _UNSEEN)
    usual = dispersion * _binary_variance(groups) / groups.sizes
    return Spread(groups.deviations / np.maximum(freedom, 1) / groups.sizes, freedom, usual, np.nansum(freedom))


def intervals(groups: Moments, spread: Spread, adjusted: bool = False) -> tuple[np.ndarray, np.ndarray]:
    """The low and high ends, each groups x topics, of a 95% interval around each mean.

    It is Wilson's interval for a proportion, in which the variance is a factor times mean (1 - mean). A thin group
    or a rare topic says little about that factor, so the topic's usual one counts as `_PRIOR_DOCUMENTS` more of it.
    """
    usual_factor = spread.usual / _binary_variance(groups)
    mean = groups.means
    if adjusted:  # Moved close to 0 or 1, a mean keeps its variance. It gets the interval of one that would have that.
        natural = np.sqrt(np.maximum(0.25 - spread.variance / np.maximum(_MOST_FACTOR * usual_factor, 1e-30), 0))
        mean = np.clip(mean, 0.5 - natural, 0.5 + natural)
    binary = mean * (1 - mean)
    factor = (spread.freedom * spread.variance + _PRIOR_DOCUMENTS * usual_factor) / (
        spread.freedom * binary + _PRIOR_DOCUMENTS
    )
    width = spread.quantile(_PRIOR_DOCUMENTS / np.maximum(binary, 1e-6)) ** 2 * factor
    centre = (mean + width / 2) / (1 + width) + groups.means - mean
    margin = np.sqrt(width * binary + width**2 / 4) / (1 + width)
    return np.clip(centre - margin, 0, groups.means), np.clip(centre + margin, groups.means, 1)


def _binary_variance(groups: Moments) -> np.ndarray:
    """(topics,): the variance within groups of zeros and ones that have the same means."""
    return np.maximum(np.nansum(groups.sizes * groups.means * (1 - groups.means), 0) / groups.documents.sum(), 1e-12)


def group_test(groups: Moments, whole: Moments) -> np.ndarray:
    """Groups x topics: the p-value of the difference between a group and all other documents."""
    fraction = groups.documents[:, None] / whole.sizes
    statistic = groups.sums - fraction * whole.sums
    variance = whole.documents * fraction * (1 - fraction) * whole.deviations / max(whole.documents[0] - 1, 1)
    jump = np.maximum(fraction, 1 - fraction) * np.maximum(whole.means, 1 - whole.means)
    return shuffle_test(statistic, variance, jump)


def shuffle_test(statistic: np.ndarray, variance: np.ndarray, jump: np.ndarray) -> np.ndarray:
    """Two-sided p-values of Σ_d a_d y_d, against the same weights a_d dealt to the documents at random.

    The weights sum to 0. `variance` is the statistic's under such dealing, and `jump` the most that one document can
    add. A normal tail would take one document of a rare topic in a thin group for a finding. Bennett's exponent
    allows for such jumps, and tends to z²/2 as the documents grow many.
    """
    variance, jump = np.maximum(variance, 1e-24), np.maximum(jump, 1e-12)
    ratio = jump * np.abs(statistic) / variance
    exponent = variance / jump**2 * (xlog1py(1 + ratio, ratio) - ratio)
    return 2 * ndtr(-np.sqrt(2 * np.maximum(exponent, 0)))
