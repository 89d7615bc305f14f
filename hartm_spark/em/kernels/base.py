"""What every kernel does: the E-step of equation (3) for one batch of documents, given Φ."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix

TINY = 1e-16
"""Smaller φ and θ become zero, which keeps their products clear of slow denormal numbers."""
LEAST_Z = 1e-24
"""A token with a smaller p(w|d) is skipped."""
RULED_OUT_TOKENS = 0.25
"""With a tolerance, a document may drop a shrinking topic once the topic holds fewer tokens than this."""


@dataclass(frozen=True)
class ThetaUpdate:
    """How a document's mixture is iterated: θ_td = norm_t(gain_t n_td + prior_t), from equation (3).

    If sparsing leaves a document no topic, it goes wholly to the topic with the largest n_td.
    """

    prior: np.ndarray  # (topics,): r_td of the smoothing and sparsing of Θ
    passes: int  # the most iterations for one document; 0 leaves Θ at its start
    tolerance: float = 0.0  # a document stops once θ moves less than this, summed over topics; 0 never stops early
    gain: np.ndarray | None = None  # (topics,): the factors of topic selection; ones if None


@dataclass(frozen=True)
class Evidence:
    """One more token in each document, with a row of Φ of its own. It adds to n_td, and is not in Z or n_wt."""

    rows: np.ndarray  # (documents, topics), which may be padded: its likelihood under each topic, from 0 to 1
    counts: np.ndarray  # (documents,): how many tokens it weighs; 0 leaves the document as it is

    def among(self, documents: slice, lists: np.ndarray) -> np.ndarray:
        """For the sparse kernel: `rows` for some topics of each of these documents, (documents, slots)."""
        return np.take_along_axis(self.rows[documents], lists, 1)

    def nearest(self, documents: slice, count: int) -> np.ndarray:
        """For the sparse kernel: (documents, up to `count`), the topics that it wants on their short lists."""
        return np.argsort(-self.rows[documents], axis=1, kind="stable")[:, :count]


class Kernel(Protocol):
    """Holds one Φ in the layout that it computes with. Several threads call it at once.

    A document's results must not depend on the other documents of its batch.
    """

    shape: tuple[int, int]
    """Words, and topics with any padding: the shape of the n_wt that it adds into."""

    def __init__(self, phi: Any, kappa: np.ndarray) -> None:
        """`phi` is (words, topics). `kappa` is (words,): the weight κ_m of each word's modality."""

    def load(self, batch: Batch) -> Batch:
        """The same batch, converted once for several calls. The other methods also take one that is not loaded."""

    def infer(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None = None
    ) -> tuple[Any, np.ndarray]:
        """Fit each document's mixture, with n_td = Σ_w κ_m n_dw p(t|d,w).

        Args:
            start: (documents, topics), the first Θ; uniform if None.

        Returns:
            Θ, (documents, padded topics), and Z_dw = p(w|d) for each of the batch's entries. Both are float32.
        """

    def learn(
        self, batch: Batch, update: ThetaUpdate, evidence: Evidence | None, scale: float, n_wt: Any
    ) -> tuple[Any, np.ndarray]:
        """`infer` from a uniform start, and add Σ_d weight_d n_dw φ_wt θ_td / Z_dw to `n_wt`.

        Each term is rounded to a whole number of units of 1 / `scale`. Whole numbers add exactly, so the sum does
        not depend on the order of the documents, on their partitions or on the number of threads.
        """


class TwoStepKernel(Kernel):
    """A kernel with a dense Φ, which can also count for a Θ that comes from elsewhere."""

    @abstractmethod
    def add_counts(self, batch: Batch, theta: np.ndarray, z: np.ndarray, scale: float, n_wt: SharedMatrix) -> None:
        """The second step of `learn`, with `theta` and `z` as `infer` returns them."""

    def learn(
        self, batch: Batch, update: ThetaUpdate, evidence: Evidence | None, scale: float, n_wt: SharedMatrix
    ) -> tuple[np.ndarray, np.ndarray]:
        theta, z = self.infer(batch, None, update, evidence)
        self.add_counts(batch, theta, z, scale, n_wt)
        return theta, z
