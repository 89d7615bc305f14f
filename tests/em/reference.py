"""The paper's equations, dense and in float64, with no care for speed."""

import numpy as np


def norm(values, axis):
    values = np.maximum(values, 0)
    return values / values.sum(axis, keepdims=True)


def e_step(n_dw, phi, kappa, prior, passes, theta=None, evidence=None):
    """Equation (3), with κ_m in n_td. Returns Θ (documents x topics), n_wt free of κ, and p(w|d).

    `evidence` is one more token of each document: its rows of Φ (documents x topics), and its counts.
    """
    topics = phi.shape[1]
    theta = np.full((len(n_dw), topics), 1 / topics) if theta is None else theta.copy()
    for _ in range(passes):
        n_td = np.einsum("dw,dwt->dt", n_dw * kappa, norm(phi[None] * theta[:, None] + 1e-300, 2))
        if evidence is not None:
            n_td += evidence.counts[:, None] * norm(evidence.rows * theta + 1e-300, 1)
        for d in np.flatnonzero(n_td.any(1)):
            sparse = np.maximum(n_td[d] + prior, 0)
            theta[d] = sparse / sparse.sum() if sparse.any() else np.eye(topics)[n_td[d].argmax()]
    return theta, np.einsum("dw,dwt->wt", n_dw, norm(phi[None] * theta[:, None] + 1e-300, 2)), theta @ phi.T


def train_level(n_dw, phi, modalities, kappa, passes, tau, parent=None):
    """`tau` holds the paper's coefficients; `parent` is (n_wa, p(a), λ). Returns Φ, Ψ and the documents' n_wt."""
    topics = phi.shape[1]
    psi = None if parent is None else np.full((topics, len(parent[1])), 1 / topics)
    for _ in range(passes):
        _, n_wt, _ = e_step(n_dw, phi, kappa, (tau["theta_smoothing"] - tau["theta_sparsing"]) / topics, 10)
        counts = kappa[:, None] * n_wt
        if parent is not None:
            n_wa, p_a, weight = parent
            n_wta = weight * (kappa[:, None] * n_wa)[:, None, :] * norm(phi[:, :, None] * psi[None] + 1e-300, 1)
            counts = counts + n_wta.sum(2)
            psi = norm(n_wta.sum(0) - tau["hierarchy_sparsing"] * (1 / len(p_a) - norm(psi * p_a, 1)), 0)
        counts = counts - tau["decorrelation"] * phi * (phi.sum(1, keepdims=True) - phi)
        shift = tau["phi_smoothing"] - tau["phi_sparsing"]
        phi = np.vstack([norm(counts[rows] + shift / len(counts[rows]), 0) for rows in modalities])
    return phi, psi, n_wt
