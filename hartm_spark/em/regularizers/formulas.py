"""The term φ_wt ∂R/∂φ_wt that equation (3) adds to n_wt, for the regularizers of Φ that come from BigARTM.

Each function takes one modality's `phi` and `n_wt`, both (words, topics), and returns that shape. Each R is maximised,
with n_wt and n_t held fixed. Matrices over pairs of words are (words, words).
"""

import numpy as np
import scipy.sparse as sp

_PAIR_CELLS = 4_000_000  # pairs x topics at a time


def labels(phi: np.ndarray, n_wt: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """R = Σ_w wanted_w ln Σ_t φ_wt n_t: the model's p(w) approaches `wanted`, (words,)."""
    joint = phi * n_wt.sum(0)
    return wanted[:, None] * joint / np.maximum(joint.sum(1, keepdims=True), 1e-30)


def coherence(phi: np.ndarray, n_wt: np.ndarray, given: sp.csr_array) -> np.ndarray:
    """R = Σ_t Σ_w (Σ_u p(w|u) n_ut) ln φ_wt: a topic gains the words that occur with its own."""
    return given @ n_wt


def biterms(phi: np.ndarray, n_wt: np.ndarray, pairs: sp.csr_array) -> np.ndarray:
    """R = ½ Σ_wu c_wu ln Σ_t n_t φ_wt φ_ut, for a symmetric c: one topic explains both words of a pair."""
    joint = phi * n_wt.sum(0)
    cells = pairs.tocoo(copy=True)
    step = _PAIR_CELLS // phi.shape[1] + 1
    for span in (slice(first, first + step) for first in range(0, cells.nnz, step)):
        cells.data[span] /= np.maximum(np.einsum("it,it->i", joint[cells.row[span]], phi[cells.col[span]]), 1e-24)
    return joint * (cells.tocsr() @ phi)


def time_smoothness(phi: np.ndarray, n_wt: np.ndarray, order: np.ndarray) -> np.ndarray:
    """R = -Σ_t Σ_i |φ_it - φ_{i-1,t}|, over the tokens in `order`."""
    rises = np.sign(np.diff(phi[order], axis=0))
    slope = np.empty_like(phi)
    slope[order] = np.diff(rises, axis=0, prepend=0, append=0)
    return phi * slope


def graph(phi: np.ndarray, n_wt: np.ndarray, edges: sp.csr_array) -> np.ndarray:
    """NetPLSA: R = -¼ Σ_uv e_uv Σ_t (p(t|u) - p(t|v))², for a symmetric e, where p(t|u) = φ_ut n_t / n_u."""
    p_tu = phi * n_wt.sum(0) / np.maximum(n_wt.sum(1, keepdims=True), 1e-6)
    seen = sp.diags_array((n_wt.sum(1) > 1e-6).astype(phi.dtype))  # A token with no documents has no p(t|u).
    edges = seen @ edges @ seen
    return p_tu * (edges @ p_tu - edges.sum(1)[:, None] * p_tu)
