"""The M-step for Φ, and the regularizers of Φ and Θ."""

from collections.abc import Callable, Sequence

import numpy as np

from hartm_spark.em.kernel import TINY
from hartm_spark.settings import Strength, Training
from hartm_spark.text.pipeline import Modality

PhiRegularizer = Callable[[np.ndarray, np.ndarray, Strength, float], np.ndarray | float]
"""Given one modality's Φ, its n_t, a strength and κ_m: r_wt = φ_wt ∂R/∂φ_wt, on the scale of the raw n_wt."""

_BACKGROUND_SHARE = 0.1  # of a mean document, promised to the background topics


def smoothing(phi: np.ndarray, n_t: np.ndarray, strength: Strength, kappa: float) -> float:
    """-R_2: r_wt = τ / |W^m|. A share of 1 adds as much as the mean topic holds."""
    return strength.coefficient(kappa * float(n_t.mean())) / kappa / len(phi)


def sparsing(phi: np.ndarray, n_t: np.ndarray, strength: Strength, kappa: float) -> float:
    """R_2, equation (4)."""
    return -smoothing(phi, n_t, strength, kappa)


def decorrelation(phi: np.ndarray, n_t: np.ndarray, strength: Strength, kappa: float) -> np.ndarray:
    """r_wt = -τ φ_wt Σ_{s≠t} φ_ws. A share takes that part of each topic's count, and at most half of a word's."""
    others = phi.sum(1, keepdims=True) - phi
    if strength.tau is None:
        overlaps = np.maximum(column_sums(others * phi), 1e-12)
        others *= (-strength.share * n_t / overlaps).astype(np.float32)
        np.maximum(others, (-0.5 * n_t).astype(np.float32), out=others)
    else:
        others *= np.float32(-strength.tau / kappa)
    others *= phi
    return others


PHI_REGULARIZERS: dict[str, PhiRegularizer] = {
    "phi_smoothing": smoothing,
    "phi_sparsing": sparsing,
    "decorrelation": decorrelation,
}


def update_phi(
    counts: np.ndarray, phi: np.ndarray, modalities: Sequence[Modality], settings: Training, done: int
) -> np.ndarray:
    """φ_wt = norm over w in W^m of (n_wt + r_wt), computed in place in `counts`.

    Background topics, the last columns, are smoothed but neither sparsed nor decorrelated.
    """
    subjects = counts.shape[1] - settings.background_topics
    for modality in modalities:
        n_wt, old = counts[modality.rows], phi[modality.rows]
        n_t, strongest = column_sums(n_wt), None
        for name, regularizer in PHI_REGULARIZERS.items():
            strength = getattr(settings, name)
            if strength.active(done):
                topics = slice(None if regularizer is smoothing else subjects)
                if regularizer is not smoothing and strongest is None:
                    strongest = n_wt.argmax(0)
                n_wt[:, topics] += regularizer(old[:, topics], n_t[topics], strength, modality.coefficient or 1.0)
        if strongest is not None:  # However strong the sparsing, a topic keeps its most frequent token.
            np.maximum(n_wt, 0, out=n_wt)
            emptied = np.flatnonzero(column_sums(n_wt) == 0)
            n_wt[strongest[emptied], emptied] = 1
        normalize(n_wt)
    return counts


def theta_prior(settings: Training, topics: int, mean_length: float, done: int) -> np.ndarray:
    """r_td = ±τ / |T| (R_1, equation (4)). A share of 1 is as heavy as the mean document."""
    signed = ((settings.theta_smoothing, 1), (settings.theta_sparsing, -1))
    tau = sum(sign * strength.coefficient(mean_length) for strength, sign in signed if strength.active(done))
    background = [_BACKGROUND_SHARE * mean_length / max(settings.background_topics, 1)] * settings.background_topics
    return np.array([tau / topics] * topics + background, np.float32)


def normalize(matrix: np.ndarray) -> np.ndarray:
    """Make each column of a non-negative matrix sum to 1, in place. An empty column becomes uniform."""
    sums = column_sums(matrix)
    empty = sums < 1e-30
    matrix[:, empty], sums[empty] = 1, len(matrix)
    matrix *= (1 / sums).astype(matrix.dtype)
    matrix *= matrix >= TINY
    return matrix


def column_sums(matrix: np.ndarray) -> np.ndarray:
    """Float64 sums of short float32 runs: as accurate as a float64 sum needs to be here, and faster."""
    whole = len(matrix) // 64 * 64
    runs = matrix[:whole].reshape(-1, 64, matrix.shape[1]).sum(1)
    return runs.sum(0, dtype=np.float64) + matrix[whole:].sum(0, dtype=np.float64)
