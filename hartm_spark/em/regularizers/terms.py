"""The M-step for Φ, and how a regularizer's strength turns into r_wt or r_td."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from hartm_spark.corpus.modalities import Modality
from hartm_spark.em.kernels.base import TINY
from hartm_spark.runtime import in_row_blocks

Formula = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Given one modality's Φ and its n_wt, κ included: φ_wt ∂R/∂φ_wt."""

_BACKGROUND_SHARE = 0.1  # of a mean document, promised to the background topics


class Strength(Protocol):
    def active(self, done: int) -> bool:
        """Whether the regularizer acts once `done` passes are over."""

    def coefficient(self, mass: float) -> float:
        """τ, given the mass that a share of 1 stands for."""


class Rule(Strength, Protocol):
    """One regularizer of a level. docs/regularizers.md explains the fields."""

    share: float
    tau: float | None
    keep: int | None

    @property
    def kind(self) -> str: ...

    @property
    def topics(self) -> Mapping[int, float]: ...

    @property
    def of_theta(self) -> bool: ...


@dataclass(frozen=True)
class PhiTerm:
    """One regularizer on one modality."""

    rule: Rule
    modality: Modality
    columns: slice | np.ndarray
    emphasis: np.ndarray | None = None  # a factor for each of the columns
    prior: np.ndarray | None = None  # over the words, for smoothing and sparsing; uniform if None
    formula: Formula | None = None

    def __call__(self, phi: np.ndarray, n_wt: np.ndarray, n_t: np.ndarray) -> np.ndarray | float:
        """r_wt of equation (3), for its columns. Like `n_wt`, the result lacks the factor κ_m.

        `phi` and `n_wt` are (the modality's words, topics), and `n_t` is (topics,).
        """
        rule = self.rule
        kappa = self.modality.coefficient or 1.0
        n_t = n_t[self.columns]
        r_wt: np.ndarray | float
        if self.formula:
            r_wt = self.formula(phi[:, self.columns], np.float32(kappa) * n_wt[:, self.columns])
            whole = max(float(np.abs(r_wt).sum(dtype=np.float64)), 1e-30)
            r_wt = r_wt * (rule.coefficient(kappa * float(n_t.sum()) / whole) / kappa)
        elif rule.kind == "decorrelation":
            r_wt = _decorrelation(phi[:, self.columns], n_t, rule, kappa)
        else:  # R_2, equation (4). A share of 1 is as much as the mean topic holds.
            tau = rule.coefficient(kappa * float(n_t.mean())) / kappa * (1 if rule.kind == "phi_smoothing" else -1)
            r_wt = tau / len(phi) if self.prior is None else tau * self.prior[:, None]
        return r_wt if self.emphasis is None else r_wt * self.emphasis


def update_phi(
    counts: np.ndarray, phi: np.ndarray, modalities: Sequence[Modality], terms: Sequence[PhiTerm], done: int
) -> np.ndarray:
    """The M-step of equation (3): φ_wt = norm over w in W^m of (n_wt + r_wt).

    Args:
        counts: n_wt, (words, topics). It is overwritten with the new Φ, and returned.
        phi: the old Φ, of the same shape.
        done: the passes so far, which decide whether a regularizer has started.
    """
    for modality in modalities:
        n_wt = counts[modality.rows]
        old = phi[modality.rows]
        n_t = column_sums(n_wt)
        mine = [term for term in terms if term.modality == modality and term.rule.active(done)]
        _add_terms(n_wt, [(term.columns, term(old, n_wt, n_t)) for term in mine if not term.rule.keep])
        for term in (term for term in mine if term.rule.keep):  # Last, so that no other term undoes its zeros.
            n_wt[:, term.columns] *= _cut_factors(n_wt[:, term.columns], term)
        if any(term.rule.kind != "phi_smoothing" for term in mine):
            emptied = np.flatnonzero(_cut_at_zero(n_wt) == 0)  # However strong the sparsing, a topic keeps a token.
            n_wt[old[:, emptied].argmax(0), emptied] = 1
        normalize(n_wt)
    return counts


def _add_terms(n_wt: np.ndarray, terms: list[tuple[slice | np.ndarray, np.ndarray | float]]) -> None:
    """Add each r_wt to its columns, in place."""

    def add(rows: slice) -> None:
        for columns, r_wt in terms:
            n_wt[rows, columns] += r_wt[rows] if isinstance(r_wt, np.ndarray) and r_wt.ndim == 2 else r_wt

    in_row_blocks(add, len(n_wt))


def _cut_at_zero(n_wt: np.ndarray) -> np.ndarray:
    """In place. Returns the columns' new sums."""
    return _column_sums(lambda rows: np.maximum(n_wt[rows], 0, out=n_wt[rows]), n_wt.shape)


def _decorrelation(phi: np.ndarray, n_t: np.ndarray, rule: Rule, kappa: float) -> np.ndarray:
    """r_wt = -τ φ_wt Σ_{s≠t} φ_ws. A share takes that part of each topic's count, and at most half of a word's."""
    r_wt = np.empty_like(phi)

    def overlap(rows: slice) -> np.ndarray:
        return np.subtract(phi[rows].sum(1, keepdims=True), phi[rows], out=r_wt[rows]) * phi[rows]

    overlaps = np.maximum(_column_sums(overlap, phi.shape), 1e-12)
    slopes = np.float32(-rule.share * n_t / overlaps if rule.tau is None else -rule.tau / kappa)
    limits = np.float32(-0.5 * n_t if rule.tau is None else -np.inf)

    def finish(rows: slice) -> None:
        others = r_wt[rows]
        others *= slopes
        np.maximum(others, limits, out=others)
        others *= phi[rows]

    in_row_blocks(finish, len(phi))
    return r_wt


def _cut_factors(n_wt: np.ndarray, term: PhiTerm) -> np.ndarray:
    """Specified sparsity: r_wt = -τ n_wt for all but a topic's `keep` largest counts."""
    cut = min(term.rule.coefficient(1.0), 1.0) * (1 if term.emphasis is None else term.emphasis)
    factors = np.full(n_wt.shape, np.maximum(1 - cut, 0), np.float32)
    np.put_along_axis(factors, np.argsort(-n_wt, axis=0, kind="stable")[: term.rule.keep], 1, axis=0)
    return factors


def theta_prior(rules: Sequence[Rule], topics: int, background: int, mean_length: float, done: int) -> np.ndarray:
    """r_td = ±τ α_t, (topics + background,): R_1, equation (4).

    α sums to 1, and a share of 1 weighs as the mean document.
    """
    prior = np.zeros(topics + background)
    prior[topics:] = _BACKGROUND_SHARE * mean_length / max(background, 1)
    for rule in rules:
        if (sign := {"theta_smoothing": 1, "theta_sparsing": -1}.get(rule.kind)) and rule.active(done):
            alpha = _topic_weights(rule, topics)
            prior[:topics] += sign * rule.coefficient(mean_length) * alpha / alpha.sum()
    return prior.astype(np.float32)


def theta_gain(rules: Sequence[Rule], topics: int, n_t: np.ndarray, done: int) -> np.ndarray:
    """Topic selection, R = -Σ_t ln p(t): r_td = -τ n_td / n_t, as a factor on n_td, (topics + background,).

    A share of 1 removes every topic that is smaller than the mean.
    """
    gain = np.ones(len(n_t))
    n_t = n_t[:topics]
    for rule in rules:
        if rule.kind == "topic_selection" and rule.active(done):
            tau = rule.coefficient(n_t.mean()) * _topic_weights(rule, topics)
            gain[:topics] -= tau / np.maximum(n_t, 1e-30)
    gain[n_t.argmax()] = max(gain[n_t.argmax()], 1e-3)  # One topic always stays.
    return np.maximum(gain, 0)


def _topic_weights(rule: Rule, topics: int) -> np.ndarray:
    return np.array([rule.topics.get(number + 1, 0) for number in range(topics)]) if rule.topics else np.ones(topics)


def normalize(matrix: np.ndarray) -> np.ndarray:
    """Make each column of a non-negative matrix sum to 1, in place. An empty column becomes uniform."""
    sums = column_sums(matrix)
    empty = sums < 1e-30
    matrix[:, empty] = 1
    sums[empty] = len(matrix)
    factors = (1 / sums).astype(matrix.dtype)

    def scale(rows: slice) -> None:
        block = matrix[rows]
        block *= factors
        block *= block >= TINY

    in_row_blocks(scale, len(matrix))
    return matrix


def column_sums(matrix: np.ndarray) -> np.ndarray:
    """Each column's sum, in float64."""
    return _column_sums(matrix.__getitem__, matrix.shape)


def _column_sums(block: Callable[[slice], np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """Of a matrix that is made in blocks. Runs of 64 rows are summed in its own type first, which is faster."""

    def sums(rows: slice) -> np.ndarray:
        values = block(rows)
        whole = len(values) // 64 * 64
        runs = values[:whole].reshape(whole // 64, 64, shape[1]).sum(1)
        return runs.sum(0, dtype=np.float64) + values[whole:].sum(0, dtype=np.float64)

    return sum(in_row_blocks(sums, shape[0]), np.zeros(shape[1]))
