"""The variance of estimates Σ_d a_d y_d, from sums of the residuals e_d, for independent documents or clusters.

Both kinds have `spread(inverse, centred)`. `inverse` is that of ZᵀZ. With `centred`, each estimate's residuals are
first taken from their own mean, weighted by a².
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from hartm_spark.analysis.comparison.statistics import Spread

_TINY = 1e-300
_ALONE = 1 - 1e-6  # the leverage of a cluster that has an estimate to itself


@dataclass
class _Sums:
    largest: np.ndarray  # (estimates,): max |a|

    def merge(self, other: Self) -> Self:
        for one in fields(self):
            own = getattr(self, one.name)
            (np.maximum if one.name == "largest" else np.add)(own, getattr(other, one.name), out=own)
        return self


@dataclass
class DocumentSums(_Sums):
    weights: np.ndarray  # 3 x estimates: Σ a², Σ a⁴ and Σ a² / (1 - h), where h is a document's leverage
    residuals: np.ndarray  # 2 x estimates x targets: Σ a² e / (1 - h) and Σ a² e² / (1 - h)
    squares: np.ndarray  # estimates x targets: Σ e²
    freedom: np.ndarray  # one number: Σ (1 - h)

    @classmethod
    def zeros(cls, shape: tuple[int, int]) -> Self:
        return cls(*map(np.zeros, [shape[:1], (3, shape[0]), (2, *shape), shape, ()]))

    def spread(self, inverse: np.ndarray, centred: bool = False) -> Spread:
        """MacKinnon and White's HC2."""
        scatter, fourths, inflated = self.weights[:, :, None]
        variance = self.residuals[1] - centred * self.residuals[0] ** 2 / np.maximum(inflated, _TINY)
        freedom = np.clip(scatter**2 / np.maximum(fourths, _TINY) - 1, 0, max(float(self.freedom), 0))
        usual = scatter * self.squares / max(self.freedom, 1)
        return Spread(np.maximum(variance, 0), np.broadcast_to(freedom, variance.shape), usual, float(self.freedom))

    def variance_of_total(self, gram: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """That of Σ_d z_d · v, for each column v of terms x vectors. Each total is 0 in this sample."""
        return np.maximum((vectors * (gram @ vectors)).sum(0), 0)


@dataclass
class ClusterSums(_Sums):
    documents: np.ndarray  # (clusters,)
    scores: np.ndarray  # clusters x estimates x targets: Σ a e
    weights: np.ndarray  # clusters x estimates: Σ a
    squared_weights: np.ndarray  # clusters x estimates: Σ a²
    residuals: np.ndarray  # Σ e, in a shape that broadcasts to that of `scores`
    terms: np.ndarray  # clusters x terms: Σ z
    centring: np.ndarray  # estimates x targets: Σ a² e over all clusters
    squares: np.ndarray  # estimates x targets: Σ e² over all clusters

    @classmethod
    def zeros(cls, clusters: int, shape: tuple[int, int], target_shape: tuple[int, int], terms: int) -> Self:
        by_cluster = [(clusters, *rest) for rest in [(), shape, shape[:1], shape[:1], target_shape, (terms,)]]
        return cls(*map(np.zeros, [shape[:1], *by_cluster, shape, shape]))

    def spread(self, inverse: np.ndarray, centred: bool = False) -> Spread:
        """A large cluster pulls the fit towards itself, so its score is raised by its leverage, as in CR2."""
        sizes = np.maximum(self.documents, 1)
        leverages = np.minimum(((self.terms @ inverse) * self.terms).sum(1) / sizes, _ALONE)
        within, between = self._components(leverages)
        found = np.zeros((3, *self.centring.shape))
        for at, (weights, squared) in enumerate(zip(self.weights.T, self.squared_weights.T, strict=True)):
            own = squared > 1e-12 * squared.sum()
            if not own.any():
                continue
            scores = self.scores[own, at] - centred * np.outer(weights[own], self.centring[at] / squared.sum())
            parts = np.minimum(squared[own] / squared.sum(), _ALONE)
            # The leverage is that of the cluster's mean, so it bears on weights as far as they are level within it.
            level = np.minimum(weights[own] ** 2 / squared[own] / sizes[own], 1)
            variance = 1 / (1 - parts - level * np.maximum(leverages[own] - parts, 0)) @ scores**2
            expected = np.outer(squared[own], within[at]) + np.outer(weights[own] ** 2, between[at])
            shortfall, freedom = _satterthwaite(parts, expected)
            found[:, at] = variance / shortfall, freedom * (own.sum() > 1), expected.sum(0)
        free = (1 - leverages[self.documents > 0]).sum()  # It is 0 if the clusters are held fixed as well.
        return Spread(found[0], found[1], found[2], float(max(free, found[1].max())))

    def variance_of_total(self, gram: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """As for documents."""
        return ((self.terms @ vectors) ** 2).sum(0)

    def are_groups(self, count: int) -> bool:
        """Whether no group has two clusters, and no cluster two groups. The first terms are so many groups."""
        is_in = self.terms[:, :count] > 0
        return bool(is_in.sum(0).max() <= 1 and is_in.sum(1).max() <= 1)

    def _components(self, leverages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each estimates x targets: the variance of a document within its cluster, and that of a cluster's mean."""
        sizes = self.documents
        of_means = np.tensordot(1 / np.maximum(sizes, 1), self.residuals**2, 1)
        free = (sizes > 0) * (1 - leverages)
        inner_freedom = sizes.sum() - np.count_nonzero(sizes)
        within = (self.squares - of_means) / inner_freedom if inner_freedom else self.squares / free.sum()
        within = np.maximum(within, 1e-30)
        return within, np.maximum(of_means - within * free.sum(), 0) / max(free @ sizes, 1)


def _satterthwaite(parts: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each (targets,): the share of the true variance that the scores show on average, and its degrees of freedom.

    Both are those of a weighted mean of clusters with random effects, as Imbens and Kolesár propose.

    Args:
        parts: (clusters,), each one's part of the weight.
        expected: clusters x targets, what each adds to the variance.
    """
    w, v = parts[:, None], expected / expected.sum(0)
    d = 1 / (1 - w)
    # The scores' covariance is diag(v) + w uᵀ + u wᵀ. These are the traces of d times that, and of its square.
    u = w / 2 - v
    trace = (d * (v + 2 * w * u)).sum(0)
    square = (
        (d**2 * v * (v + 4 * w * u)).sum(0) + 2 * (d * w * u).sum(0) ** 2 + 2 * (d * w**2).sum() * (d * u**2).sum(0)
    )
    return np.maximum(trace, 1e-6), np.clip(trace**2 / np.maximum(square, _TINY), 1, max(len(parts) - 1, 1))
