"""Shares with other columns held fixed, or with clusters: each topic is regressed on the groups and those columns.

A group's adjusted share is what the fit gives it with the whole sample's mix of the held columns.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import scipy.linalg
import scipy.sparse as sp

from hartm_spark.analysis.comparison.controls import BrokenLine
from hartm_spark.analysis.comparison.grouping import Grouping
from hartm_spark.analysis.comparison.regression import CellEstimates, Estimates, invert, products, residual_sums
from hartm_spark.analysis.comparison.sample import Sample
from hartm_spark.analysis.comparison.sandwich import ClusterSums
from hartm_spark.analysis.comparison.statistics import Moments, Spread
from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.errors import InputError

_CONTRASTS_PER_PASS = 500
_MOST_INFLATION = 10  # of the variance of most documents' groups, by a broken line


@dataclass(frozen=True)
class _Design:
    """The terms are the groups, the constant and the held columns. The targets are some columns of the eras."""

    axis: TopicAxis
    sample: Sample
    grouping: Grouping
    columns: np.ndarray

    def matrices(self, rows: pa.Table) -> tuple[sp.csr_array, sp.csr_array, sp.csr_array]:
        cells = self.grouping.cells(rows)
        terms = sp.hstack([cells @ self.grouping.groups.T, self.sample.controls.terms(rows)], format="csr")
        return sp.csr_array(terms), self.sample.eras.columns(self.axis.mixtures(rows))[:, self.columns], cells


class Adjustment:
    def __init__(
        self, table: DocumentTable, axis: TopicAxis, sample: Sample, grouping: Grouping, columns: np.ndarray
    ) -> None:
        self._table, self._sample = table, sample
        self._design = _Design(axis, sample, grouping, columns)
        sums = products(table, sample, self._design)
        self._gram = gram = sums.gram.toarray()
        self._by_cell = sums.by_cell
        count = len(grouping.names)
        self._sizes = sizes = gram.diagonal()[:count]
        self._total = gram[count, count]
        self._mean = gram[count] / self._total  # (terms,)
        self._is_held = np.arange(len(gram)) > count
        self._overlap = bool((gram[:count, :count] - np.diag(sizes)).any())  # as tags do

        # Groups x terms: how each group differs from the mean document, in all but the held columns.
        self._offsets = (gram[:count] / np.maximum(sizes, 1)[:, None] - self._mean) * ~self._is_held
        self._offsets[sizes == 0] = 0
        self._inverse, unknown = invert(gram)
        self._held_inverse = scipy.linalg.block_diag(np.zeros((count, count)), invert(gram[count:, count:])[0])
        # Where the data cannot tell the groups from a held column, the column gets the credit.
        weighted = np.sqrt(sizes)[:, None] * self._offsets
        to_groups = unknown @ _pseudoinverse(weighted @ unknown) @ weighted
        self._solver = self._inverse - to_groups @ self._inverse
        self._coefficients = self._solver @ sums.cross
        self._held = self._coefficients * self._is_held[:, None]
        self._differences = self._solver.T @ self._offsets.T  # terms x groups, as `Estimates.by_term`

    @property
    def inseparable(self) -> np.ndarray:
        """(groups,): those that the held columns fully determine, so that they have nothing to be compared with."""
        scatter = (self._differences * (self._gram @ self._differences)).sum(0)
        compared = (self._sizes > 0) & (self._sizes < self._total)
        # A broken line cannot quite follow groups that are ranges of its number, as presidents are of the date.
        # What it leaves of them would give shares far from any that were seen.
        is_inflated = scatter * self._sizes > _MOST_INFLATION * (1 - self._sizes / self._total)
        has_line = any(isinstance(one, BrokenLine) and not one.is_exact for one in self._sample.controls.adjust)
        if has_line and self._sizes @ is_inflated > self._sizes.sum() / 2:
            return compared
        return compared & (scatter * self._total < 1e-9)

    def adjusted(self, cells: Moments) -> Moments:
        held = self._by_cell @ self._held - np.outer(cells.documents, self._mean @ self._held)
        return cells.with_sums(cells.sums - held)

    def spreads(self) -> tuple[Spread, np.ndarray]:
        """Each groups x columns: the spread of the shares, and the p-values of their differences from elsewhere."""
        count = len(self._sizes)
        shares = (self._differences + (self._solver.T @ self._mean)[:, None]) * (self._sizes > 0)
        coefficients, inverse = self._coefficients, self._inverse
        if self._overlap:  # A tag's documents differ in their other tags too, and that is part of their spread.
            coefficients, inverse = self._held.copy(), self._held_inverse
            coefficients[count] = self._mean @ (self._coefficients - self._held)
        estimates = Estimates(np.hstack([shares, self._differences]), coefficients)
        sums = residual_sums(self._table, self._sample, self._design, inverse, estimates)
        if isinstance(sums, ClusterSums) and sums.are_groups(count):
            raise InputError(
                f"each group has one value of {self._sample.controls.clustered_by!r}, so clusters cannot vary in it",
                cure="choose smaller clusters, or larger groups or periods",
            )
        both = sums.spread(inverse, centred=self._overlap)
        # The mix of the held columns is itself that of a sample.
        centred = self._held.copy()
        centred[count] = -self._mean @ self._held
        of_mix = sums.variance_of_total(self._gram, centred) / self._total**2
        return both[:count].plus(of_mix), both[count:].p_values(self._offsets @ self._coefficients)

    def p_values(self, cells: Moments, contrasts: list[tuple[int, np.ndarray]]) -> list[float]:
        """For each pair of a column and weights by cell, which sum to 0 over the documents. `cells` are adjusted."""
        found = []
        for start in range(0, len(contrasts), _CONTRASTS_PER_PASS):
            columns, weights = map(np.array, zip(*contrasts[start : start + _CONTRASTS_PER_PASS], strict=True))
            weights, sums = weights.T, cells.sums[:, columns]
            statistics = (weights * sums).sum(0)
            used = weights != 0
            fitted = (used * sums).sum(0) / (cells.documents @ used) + self._mean @ self._held[:, columns]
            fitted = fitted + weights * statistics / (cells.documents @ weights**2)
            by_term = -self._solver.T @ (self._by_cell.T @ weights * self._is_held[:, None])
            estimates = CellEstimates(by_term, self._held, columns, weights, fitted)
            spread = residual_sums(self._table, self._sample, self._design, self._held_inverse, estimates)
            found += spread.spread(self._held_inverse).p_values(statistics[:, None])[:, 0].tolist()
        return found


def _pseudoinverse(matrix: np.ndarray) -> np.ndarray:
    """Its entries are of the order of 1, or else rounding errors, which NumPy's relative cut-off would keep."""
    return scipy.linalg.pinv(matrix, atol=1e-7, rtol=0)
