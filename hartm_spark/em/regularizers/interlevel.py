"""The interlevel regularizers, R_3 on Φ and R_4 on Θ, each with its hierarchy sparsing: section 4.2 of the paper.

The E-step of R_3 is in `pseudodocuments`. Ψ is (topics, parents), and holds ψ_ta = p(t|a).
`p_a` is (parents,): each parent's share of the tokens.
"""

from dataclasses import dataclass, replace

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.em.kernels.base import TINY
from hartm_spark.em.matrices import dense
from hartm_spark.em.steps import Inference

_LEAST_THETA = 1e-4  # Smaller parts would only make every document longer.


@dataclass(frozen=True)
class ParentTopics:
    """R_4: the parent topics are one more modality. Each executor infers their counts, θ_ad, as it needs them."""

    inference: Inference  # the parent level's
    p_a: np.ndarray
    weight: float  # τ, the modality's κ

    def extend(self, batch: Batch) -> Batch:
        """The batch with θ_ad as the counts of one more word per parent topic."""
        theta = self.inference(batch)[0][:, : len(self.p_a)]
        theta[(theta < _LEAST_THETA) | (np.diff(batch.indptr) == 0)[:, None]] = 0
        both = sp.hstack([batch.matrix(len(self.inference.phi)), sp.csr_array(theta)], format="csr")
        return Batch.of(both, batch.keys, batch.weights, batch.vectors)

    def extended(self, child: Inference, p_at: np.ndarray) -> Inference:
        """The child level with `p_at`, (parents, topics), as the last rows of its Φ."""
        kappa = np.concatenate([child.kappa, np.full(len(p_at), self.weight, np.float32)])
        return replace(child, phi=np.vstack([dense(child.phi), p_at.astype(np.float32)]), kappa=kappa)


def update_parents(n_at: np.ndarray, tau: float) -> np.ndarray:
    """p(a|t) = norm_a[n_at - τ / |A|], (parents, topics): equation (4) for R_4. Every child keeps a parent."""
    new = np.maximum(n_at - tau / len(n_at), 0)
    orphans = np.flatnonzero(new.sum(0) == 0)
    new[n_at[:, orphans].argmax(0), orphans] = 1
    return new / new.sum(0)


def update_psi(n_ta: np.ndarray, psi: np.ndarray, p_a: np.ndarray, tau: float) -> np.ndarray:
    """The M-step of Ψ with hierarchy sparsing, R_5: ψ_ta = norm_t[λ n_ta - τ_5 (1/|A| - p(a|t))].

    `n_ta` has Ψ's shape, and includes λ. Every parent keeps a child, and every child a parent.
    """
    new = np.maximum(n_ta - tau * (1 / len(p_a) - parent_probabilities(psi, p_a)), 0)
    childless = np.flatnonzero(new.sum(0) == 0)
    new[n_ta[:, childless].argmax(0), childless] = 1
    new /= new.sum(0)
    new[new < TINY] = 0
    orphans = np.flatnonzero(new.sum(1) == 0)
    new[orphans, psi[orphans].argmax(1)] = TINY
    return new


def parent_probabilities(psi: np.ndarray, p_a: np.ndarray) -> np.ndarray:
    """p(a|t) = norm_a(ψ_ta p(a)), (topics, parents)."""
    joint = psi * np.maximum(p_a, TINY)
    return joint / joint.sum(1, keepdims=True)
