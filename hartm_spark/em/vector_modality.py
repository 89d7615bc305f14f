"""A document's vector as one more modality: a von Mises-Fisher likelihood, p(x|t) ∝ exp(κ μ_t·x).

The vector x_d counts as a few tokens of its document. The E-step gives it p(t|d,x) = norm_t(θ_td p(x_d|t)), as for
any token. The M-step points μ_t along Σ_d p(t|d,x) x_d, which is summed over batches as n_wt is.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.em.kernels.base import Evidence
from hartm_spark.em.kernels.products import RightFactor
from hartm_spark.errors import InputError
from hartm_spark.vectors import LENGTH, quantized

TOKENS = 8.0
"""How many tokens a vector counts as. It decides a title, and barely moves an article."""
_CONCENTRATION = 15.0  # κ, for topics that point in unrelated directions
_LEAST_SPREAD = 0.01  # keeps κ finite when all topics point one way
_LEAST_EXPONENT = -25.0  # keeps the kernel's products clear of slow denormal numbers
_SEARCHED_AT_ONCE = 256  # documents, among all the topics of a sparse level


@dataclass(frozen=True)
class VectorModality:
    """Where each topic of one level lies among the documents' vectors."""

    sums: np.ndarray  # (topics, dimensions): Σ_d weight_d p(t|d,x) x_d for unit x_d; merged topics add theirs
    concentration: float  # κ
    tokens: float = TOKENS

    @classmethod
    def of(cls, sums: np.ndarray, tokens: float = TOKENS) -> Self:
        """The M-step. Some encoders put all texts in one narrow cone; κ grows as the topics crowd together."""
        total = float(np.linalg.norm(sums, axis=1).sum(dtype=np.float64))
        crowding = float(np.linalg.norm(sums.sum(0, dtype=np.float64))) / total if total else 0.0
        return cls(sums.astype(np.float32), _CONCENTRATION / max(1 - crowding**2, _LEAST_SPREAD), tokens)

    @property
    def dimensions(self) -> int:
        return self.sums.shape[1]

    def take(self, topics: np.ndarray) -> Self:
        return replace(self, sums=self.sums[topics])

    def cosines(self, vectors: np.ndarray, lists: np.ndarray | None = None) -> np.ndarray:
        """μ_t·x_d for a batch's `vectors`: (documents, topics), or for the topics of `lists`, (documents, slots).

        Whole numbers make it the same in any batch.
        """
        if vectors.shape[1] != self.dimensions:
            raise InputError(
                f"the documents' vectors have {vectors.shape[1]} numbers, but the model's have {self.dimensions}; "
                "use the encoder that it was trained with"
            )
        vectors = vectors.astype(np.float32)
        if lists is None:
            dots = vectors @ self._directions.T
        else:
            dots = np.column_stack([np.einsum("di,di->d", vectors, self._directions[topics]) for topics in lists.T])
        return dots * np.float32(LENGTH**-2)

    def likelihoods(self, vectors: np.ndarray, lists: np.ndarray | None = None) -> np.ndarray:
        """p(x_d|t), in the shape of `cosines`, scaled to a largest value of 1 in each document."""
        exponents = self.cosines(vectors, lists)
        exponents -= exponents.max(1, keepdims=True)
        exponents *= np.float32(self.concentration)
        np.maximum(exponents, np.float32(_LEAST_EXPONENT), out=exponents)
        return np.exp(exponents, out=exponents)

    def evidence(self, vectors: np.ndarray, sparse: bool = False, of_words: bool = False) -> Evidence:
        """A document without a vector gets no token. `of_words` says that the vectors came from `WordDirections`."""
        counts = np.where(vectors.any(1), np.float32(self.tokens), np.float32(0))
        if sparse:
            return _EvidenceOnDemand(np.zeros((0, 0), np.float32), counts, self, vectors, of_words)
        return Evidence(self.likelihoods(vectors), counts)

    @cached_property
    def _directions(self) -> np.ndarray:
        return quantized(self.sums).astype(np.float32)


@dataclass(frozen=True)
class _EvidenceOnDemand(Evidence):
    """For a sparse level. It has no `rows`, which would cost more than the words do."""

    modality: VectorModality
    vectors: np.ndarray
    of_words: bool

    def among(self, documents: slice, lists: np.ndarray) -> np.ndarray:
        return self.modality.likelihoods(self.vectors[documents], lists)

    def nearest(self, documents: slice, count: int) -> np.ndarray:
        vectors = self.vectors[documents]
        if self.of_words:  # The words vote themselves.
            return np.zeros((len(vectors), 0), np.intp)
        found = np.empty((len(vectors), count), np.intp)
        for first in range(0, len(vectors), _SEARCHED_AT_ONCE):
            cosines = self.modality.cosines(vectors[first : first + _SEARCHED_AT_ONCE])
            for best in found[first : first + _SEARCHED_AT_ONCE].T:
                best[:] = cosines.argmax(1)
                cosines[np.arange(len(best)), best] = -np.inf
        return found


def vector_sums(batch: Batch, theta: np.ndarray | sp.csr_array, evidence: Evidence | None, scale: float) -> np.ndarray:
    """Σ_d weight_d p(t|d,x) x_d, (topics, dimensions), as whole numbers of 1 / (`scale` * LENGTH).

    `theta` is (documents, topics). Without evidence there are no directions yet, and the words alone decide.
    """
    assert batch.vectors is not None
    if not isinstance(theta, np.ndarray):
        return _sparse_vector_sums(batch, theta, evidence, scale)
    shares = theta * (np.diff(batch.indptr) > 0)[:, None] if evidence is None else theta * evidence.rows
    units = batch.weights.astype(np.float64) * scale / np.maximum(shares.sum(1), np.float32(1e-37))
    return np.rint(shares * units[:, None]).T @ batch.vectors.astype(np.float64)


def _sparse_vector_sums(batch: Batch, theta: sp.csr_array, evidence: Evidence | None, scale: float) -> np.ndarray:
    assert batch.vectors is not None
    shares = theta.tocoo()
    if evidence is not None:  # Without it, only documents that have words have a mixture.
        slots = np.arange(theta.nnz) - theta.indptr[shares.row]
        lists = np.zeros((len(batch), slots.max(initial=0) + 1), np.intp)
        lists[shares.row] = theta.indices[theta.indptr[shares.row], None]  # Spare slots repeat the first.
        lists[shares.row, slots] = shares.col
        shares.data = shares.data * evidence.among(slice(None), lists)[shares.row, slots]
    sums = np.bincount(shares.row, shares.data, len(batch))
    units = batch.weights.astype(np.float64) * scale / np.maximum(sums, 1e-37)
    shares.data = np.rint(shares.data * units[shares.row])
    return shares.T @ batch.vectors.astype(np.float64)


@dataclass(frozen=True)
class WordDirections:
    """They give documents vectors when no encoder does. Most words have none, and share a row of zeros."""

    rows: np.ndarray  # (words,), int32: each one's row of the table
    table: np.ndarray  # (rows, dimensions)

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"rows": self.rows, "table": self.table}

    @cached_property
    def _factor(self) -> RightFactor:
        return RightFactor(self.table)

    def of_documents(self, batch: Batch) -> np.ndarray:
        """The batch's vectors: the sum over each document's words."""
        weights = np.log(np.add(batch.counts, 1, dtype=np.float32))  # np.log1p is five times slower.
        arrays = weights, self.rows.take(batch.words), batch.indptr.astype(np.int32)
        return quantized(self._factor.product(sp.csr_array(arrays, (len(batch), len(self.table))), threads=1))
