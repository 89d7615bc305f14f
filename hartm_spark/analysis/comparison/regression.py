"""Least squares over a documents table, from sums. One pass fits, and another measures how sure the fit is.

Z is documents x terms and Y documents x targets. Every estimate is Σ_d a_d y_d, for some weights a.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp

from hartm_spark.analysis.comparison.columns import MOST_TALLIED
from hartm_spark.analysis.comparison.controls import Clusters
from hartm_spark.analysis.comparison.sample import Sample
from hartm_spark.analysis.comparison.sandwich import ClusterSums, DocumentSums
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.errors import InputError, Message, Option

_NO_VARIANCE = 1e-10  # of a direction among terms of length 1
_ROWS = 1000  # that are made dense at a time
_CLUSTER_SUMS = 8_000_000  # clusters x estimates. Past that, clusters are pooled,
_FEWEST_POOLS = 50  # but into no fewer than these,
_MOST_ESTIMATES = 500_000  # so this many make 200 MB.


class Design(Protocol):
    def matrices(self, rows: pa.Table) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
        """Z, Y, and rows x cells of zeros and ones."""


@dataclass(frozen=True)
class Products:
    gram: sp.csr_array  # terms x terms: ZᵀZ
    cross: np.ndarray  # terms x targets: ZᵀY
    squares: np.ndarray  # (targets,): Σ_d y_d²
    by_cell: sp.csr_array  # cells x terms: the sums of Z

    def __add__(self, other: Self) -> Self:
        return type(self)(*(getattr(self, one.name) + getattr(other, one.name) for one in fields(self)))


def products(table: DocumentTable, sample: Sample, design: Design) -> Products:
    return sample.ask(table, _Multiplying(design))


def invert(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A generalised inverse of ZᵀZ, and terms x directions in which the data cannot tell coefficients apart."""
    lengths = np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1))
    values, vectors = np.linalg.eigh(gram / np.outer(lengths, lengths))
    vectors /= lengths[:, None]
    known = values > _NO_VARIANCE
    return vectors[:, known] / values[known] @ vectors[:, known].T, vectors[:, ~known]


@dataclass(frozen=True)
class Estimates:
    """The weights of estimate k are Z @ by_term[:, k]. It is made for every target."""

    by_term: np.ndarray  # terms x estimates
    coefficients: np.ndarray  # terms x targets

    @property
    def shape(self) -> tuple[int, int]:
        return self.by_term.shape[1], self.coefficients.shape[1]

    def weights_and_residuals(
        self, terms: sp.csr_array, targets: sp.csr_array, cells: sp.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        """Rows x estimates, and rows x targets."""
        return terms @ self.by_term, targets.toarray() - terms @ self.coefficients

    def products(self, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """Of `shape`, summed over the rows."""
        return weights.T @ residuals

    @property
    def target_shape(self) -> tuple[int, int]:
        """That of a figure for each column of the residuals. It broadcasts to `shape`."""
        return 1, self.shape[1]


@dataclass(frozen=True)
class CellEstimates(Estimates):
    """Each is made for one target, and has a weight and a fitted value for each cell as well."""

    targets: np.ndarray  # (estimates,)
    by_cell: np.ndarray  # cells x estimates
    fitted: np.ndarray  # cells x estimates

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.targets), 1

    def weights_and_residuals(
        self, terms: sp.csr_array, targets: sp.csr_array, cells: sp.csr_array
    ) -> tuple[np.ndarray, np.ndarray]:
        weights, residuals = super().weights_and_residuals(terms, targets, cells)
        return weights + cells @ self.by_cell, residuals[:, self.targets] - cells @ self.fitted

    def products(self, weights: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        return (weights * residuals).sum(0)[:, None]

    @property
    def target_shape(self) -> tuple[int, int]:
        return self.shape


def residual_sums(
    table: DocumentTable, sample: Sample, design: Design, inverse: np.ndarray, estimates: Estimates
) -> DocumentSums | ClusterSums:
    clusters = sample.controls.clusters
    if not clusters:
        return sample.ask(table, _ByDocument(design, inverse, estimates))
    count = int(np.prod(estimates.shape))
    if count > _MOST_ESTIMATES:
        raise InputError(
            f"these topics and groups make {count:,} estimates, and the limit with clusters is {_MOST_ESTIMATES:,}",
            cure=Message("choose a ", Option("level"), " of fewer topics, or fewer groups"),
        )
    pools = min(len(clusters.names), MOST_TALLIED, max(_CLUSTER_SUMS // count, _FEWEST_POOLS))
    return sample.ask(table, _ByCluster(design, inverse, estimates, clusters, pools))


@dataclass(frozen=True)
class _Multiplying:
    design: Design

    def part(self, rows: pa.Table) -> Products:
        terms, targets, cells = self.design.matrices(rows)
        squares = np.bincount(targets.indices, targets.data**2, targets.shape[1])
        return Products(terms.T @ terms, (terms.T @ targets).toarray(), squares, cells.T @ terms)

    def merge(self, one: Products, other: Products) -> Products:
        return one + other


@dataclass(frozen=True)
class _ByDocument:
    design: Design
    inverse: np.ndarray
    estimates: Estimates

    def part(self, rows: pa.Table) -> DocumentSums:
        sums = DocumentSums.zeros(self.estimates.shape)
        for terms, weights, residuals in _pieces(self.design, self.estimates, rows, np.arange(len(rows))):
            leverages = terms.multiply(terms @ self.inverse).sum(axis=1)
            squared = weights**2
            inflated = squared / np.maximum(1 - leverages, 1e-6)[:, None]
            sums.weights += [squared.sum(0), (squared**2).sum(0), inflated.sum(0)]
            sums.residuals += [self.estimates.products(inflated, residuals**power) for power in (1, 2)]
            sums.squares += (residuals**2).sum(0).reshape(self.estimates.target_shape)
            sums.freedom += len(weights) - leverages.sum()
            sums.largest = np.maximum(sums.largest, np.abs(weights).max(0))
        return sums

    def merge(self, one: DocumentSums, other: DocumentSums) -> DocumentSums:
        return one.merge(other)


@dataclass(frozen=True)
class _ByCluster:
    design: Design
    inverse: np.ndarray
    estimates: Estimates
    clusters: Clusters
    pools: int

    def part(self, rows: pa.Table) -> ClusterSums:
        estimates = self.estimates
        sums = ClusterSums.zeros(self.pools, estimates.shape, estimates.target_shape, len(self.inverse))
        clusters = self.clusters.numbers(rows, self.pools)
        order = np.argsort(clusters, kind="stable")
        for piece, (terms, weights, residuals) in enumerate(_pieces(self.design, estimates, rows, order)):
            own = clusters[order[piece * _ROWS : (piece + 1) * _ROWS]]
            present, starts = np.unique(own, return_index=True)
            for cluster, (start, stop) in zip(present, pairwise([*starts, len(own)]), strict=True):
                sums.scores[cluster] += estimates.products(weights[start:stop], residuals[start:stop])
            sums.documents[present] += np.diff([*starts, len(own)])
            sums.weights[present] += np.add.reduceat(weights, starts)
            sums.squared_weights[present] += np.add.reduceat(weights**2, starts)
            sums.residuals[present] += np.add.reduceat(residuals, starts).reshape(-1, *estimates.target_shape)
            sums.terms[present] += np.add.reduceat(terms.toarray(), starts)
            sums.centring += estimates.products(weights**2, residuals)
            sums.squares += (residuals**2).sum(0).reshape(estimates.target_shape)
            sums.largest = np.maximum(sums.largest, np.abs(weights).max(0))
        return sums

    def merge(self, one: ClusterSums, other: ClusterSums) -> ClusterSums:
        return one.merge(other)


def _pieces(
    design: Design, estimates: Estimates, rows: pa.Table, order: np.ndarray
) -> Iterator[tuple[sp.csr_array, np.ndarray, np.ndarray]]:
    """Z, the weights and the residuals, for `_ROWS` rows at a time."""
    matrices = design.matrices(rows)
    for start in range(0, len(order), _ROWS):
        terms, targets, cells = (matrix[order[start : start + _ROWS]] for matrix in matrices)
        yield terms, *estimates.weights_and_residuals(terms, targets, cells)
