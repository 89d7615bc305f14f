"""A randomised SVD of the documents x words matrix X, by subspace iteration. Each pass gives XᵀX times a basis."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.linalg

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import Corpus, SharedMatrix
from hartm_spark.em.kernels import kernel_class
from hartm_spark.em.kernels.base import TwoStepKernel
from hartm_spark.em.steps import exact_scale

PASSES = 30  # a bound; the singular values usually settle first
_SETTLED = 5e-5  # the largest relative change of a singular value in the last pass
_RANK_FLOOR = 1e-3  # Smaller singular values, relative to the first, are lost in float32's rounding of their squares.


def basis_width(rank: int, words: int) -> int:
    """How many vectors to iterate. Text has a flat spectrum, and twice the rank lets the last values settle soon."""
    return min(2 * rank + 20, words)


def truncated_svd(
    corpus: Corpus, kappa: np.ndarray, rank: int, passes: int, seed: int, on_pass: Callable[[dict[str, Any]], None]
) -> tuple[np.ndarray, np.ndarray]:
    """The right singular vectors V, (words, rank), and their values, (rank,). A matrix of lower rank gives fewer."""
    scale = exact_scale(corpus.run(_Energy(kappa)).totals["energy"])
    image = np.random.default_rng(seed).standard_normal((len(kappa), basis_width(rank, len(kappa))))
    values = np.zeros(min(rank, len(kappa)))
    for _ in range(passes):
        started = time.perf_counter()
        basis = scipy.linalg.qr(image, mode="economic")[0].astype(np.float32)
        image = corpus.run(_Gram(basis, kappa, scale)).matrix * (kappa[:, None].astype(np.float64) / scale)
        squares, rotation = scipy.linalg.eigh(basis.T @ image)
        before = values
        values = np.sqrt(np.maximum(squares[::-1][:rank], 0))
        rotation = rotation[:, ::-1]
        real = values > _RANK_FLOOR * values[0]
        change = float(np.max(np.abs(values - before)[real] / values[real], initial=0))
        on_pass(
            {
                "seconds": time.perf_counter() - started,
                "perplexity": None,
                "held_out_perplexity": None,
                "change": change,
            }
        )
        image = image @ rotation
        if change < _SETTLED:
            break
    vectors = basis @ rotation[:, : real.sum()]
    signs = np.sign(vectors[np.abs(vectors).argmax(0), np.arange(vectors.shape[1])])
    return (vectors * signs).astype(np.float32), values[real]


def project(batch: Batch, kappa: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """X V, (documents, rank): the batch, weighted by `kappa`, (words,), times `vectors`, (words, rank)."""
    matrix = batch.matrix(len(kappa))
    matrix.data *= kappa[matrix.indices]
    return matrix @ vectors


@dataclass(frozen=True)
class _Energy:
    """Sums x² over all of X, rounded up. It bounds every entry of XᵀX times a unit vector, and so sets the scale."""

    kappa: np.ndarray
    shape = (1, 1)

    def begin(self) -> tuple[int, int]:
        return self.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        squares = batch.weighted().astype(np.float64) * batch.counts * np.maximum(self.kappa[batch.words], 1) ** 2
        return {"energy": np.ceil(np.bincount(batch.rows(), squares)).sum()}


@dataclass(frozen=True)
class _Gram:
    """Sums XᵀX times `basis`, (words, width).

    That is Σ_d n_dw (X basis)_d, which the kernel's exact sum gives with ones for Φ and Z, and X basis for Θ.
    """

    basis: np.ndarray
    kappa: np.ndarray
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.basis.shape

    @cached_property
    def _ones(self) -> TwoStepKernel:
        kernel: Any = kernel_class("dense")
        return kernel(np.broadcast_to(np.float32(1), self.shape), self.kappa)

    def begin(self) -> tuple[int, int]:
        return self._ones.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        rows = np.zeros((len(batch), self._ones.shape[1]), np.float32)
        rows[:, : self.shape[1]] = project(batch, self.kappa, self.basis)
        self._ones.add_counts(batch, rows, np.ones(len(batch.words), np.float32), self.scale, matrix)
        return {}
