"""LDA and four-level Pachinko allocation, by variational Bayes with learned priors.

In Pachinko allocation a document draws a mixture of S super-topics, and for each of those a mixture of the K
sub-topics. LDA is the case S = 1. Both run the EM kernel, on exp E[ln θ] and exp E[ln φ] in place of θ and φ.
"""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import digamma

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.modalities import WordRows
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels.base import TINY, ThetaUpdate
from hartm_spark.em.level import converged, pass_record
from hartm_spark.em.matrices import dense
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.terms import column_sums
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Expected, Snapshot, Snapshots
from hartm_spark.em.steps import EStep, Inference, exact_sum

_CELLS = 2_000_000  # documents x super-topics x sub-topics at a time
_LEAST_PRIOR = 1e-3  # The digamma function has a pole at 0.
# The priors are learned, so these only start them. The first two are sums over topics.
_FIRST_TOPIC_PRIOR = 5.0
_FIRST_ROOT_PRIOR = 1.0
_FIRST_WORD_PRIOR = 0.1


@dataclass(frozen=True)
class Variational(Inference):
    """Gives the posterior mean of a document's sub-topics. Its priors are `alpha` and `root`, not `prior`."""

    alpha: np.ndarray  # (S, K): each super-topic's Dirichlet prior over the sub-topics
    root: np.ndarray  # (S,): the Dirichlet prior over the super-topics

    def __call__(self, batch: Batch, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.word_probabilities(batch, self.means(batch)[1])

    def means(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each document's mixture of super-topics, (documents, S), and of sub-topics, (documents, K)."""
        found = [self.means_of(self.posterior(part)[0]) for part in self.parts(batch)]
        empty = np.zeros((0, len(self.root))), np.zeros((0, len(self.prior)))
        supers, subs = (np.vstack(arrays) for arrays in zip(empty, *found, strict=True))
        return supers, subs

    def means_of(self, n_dsk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        supers = _shares(self.root + n_dsk.sum(2))
        return supers, (supers[:, :, None] * _shares(self.alpha + n_dsk)).sum(1)

    def parts(self, batch: Batch) -> Iterator[Batch]:
        """The batch in pieces whose n_dsk stays small."""
        step = max(1, _CELLS // self.alpha.size)
        return (batch.take(np.arange(at, min(at + step, len(batch)))) for at in range(0, len(batch), step))

    def posterior(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The expected token counts n_dsk, (documents, S, K), and the sub-topics' last weights, (documents, K)."""
        lengths = np.bincount(batch.rows(), batch.counts * self.kappa[batch.words], len(batch))[:, None]
        joint = np.tile(_shares(self.root)[:, None] * _shares(self.alpha), (len(batch), 1, 1))
        one_step = ThetaUpdate(np.zeros_like(self.prior), passes=1)
        for _ in range(self.passes):
            sums = np.maximum(joint.sum(1), 1e-300)
            weights = _shares(sums)
            weights[weights < TINY] = 0
            n_dk = self.kernel.infer(batch, weights, one_step)[0][:, : len(self.prior)] * lengths
            n_dsk = joint / sums[:, None] * n_dk[:, None]
            n_ds = n_dsk.sum(2)
            of_super = digamma(self.root + n_ds) - digamma(self.alpha.sum(1) + n_ds)
            logs = of_super[:, :, None] + digamma(self.alpha + n_dsk)
            joint = np.exp(logs - logs.max((1, 2), keepdims=True))
        return n_dsk, weights


@dataclass(frozen=True)
class SuperTopics(Inference):
    """The upper level of Pachinko allocation. Its Φ is each super-topic's mixture of the sub-topics."""

    below: Variational

    def __call__(self, batch: Batch, *_: Any, **__: Any) -> tuple[np.ndarray, np.ndarray]:
        return self.word_probabilities(batch, self.below.means(batch)[0])


@dataclass(frozen=True)
class Posterior:
    inference: Variational  # Its Φ is the posterior mean.
    n_wt: np.ndarray
    n_sk: np.ndarray
    history: list[dict[str, Any]]


def train_variational(
    problem: Problem,
    plan: LevelPlan,
    supers: int,
    start: Callable[[], Start],
    on_pass: Callable[[dict[str, Any]], None],
    snapshots: Snapshots = NO_SNAPSHOTS,
) -> Posterior:
    """Run variational EM. The columns of the start's `psi`, (K, S), begin the super-topics; without it this is LDA.

    `start` is called only if there is no snapshot to go on from, since it clusters a sample.
    """
    words = problem.words
    topics = plan.topics
    history: list[dict[str, Any]] = []
    if snapshot := snapshots.latest(_carried(words, supers, topics)):
        history = snapshot.history
        state = {name: dense(array) for name, array in snapshot.arrays.items()}
        phi, geometric = _word_posterior(words, state["n_wt"], state["etas"])
        del snapshot  # Its n_wt is freed with the first new one.
    else:
        phi, state = _first_state(words, plan, start())
        geometric = phi
    for record in history:
        on_pass(record)
    zeros = np.zeros(topics, np.float32)
    mean = Variational(phi, words.kappa, zeros, plan.document_passes, 0.0, state["alpha"], state["root"])
    while (left := int(state["passes_left"])) > 0:
        started = time.perf_counter()
        step = _Step(
            mean, problem.scale, words.main.stop, problem.unigram, "all" if left == 1 else "training",
            geometric=replace(mean, phi=geometric),
        )  # fmt: skip
        sums = problem.corpus.run(step)
        n_wt = sums.matrix * np.float32(1 / problem.scale)
        totals = sums.totals
        old_etas = zip(words.modalities, state["etas"].tolist(), strict=True)
        etas = np.array([_word_prior(n_wt[modality.rows], eta) for modality, eta in old_etas])
        phi, geometric = _word_posterior(words, n_wt, etas)
        priors = {
            name: np.maximum(totals[name] / np.maximum(totals[f"{name}_norm"], 1e-9), _LEAST_PRIOR)
            for name in ("alpha", "root")
        }
        mean = replace(mean, phi=phi, **priors)
        left -= 1
        if converged(plan, history, totals):
            left = min(left, 1)  # One more pass learns from the held-out documents too.
        history.append(pass_record(started, totals) | {"word_prior": float(etas[0])})
        state = priors | {"n_wt": n_wt, "n_sk": totals["n_sk"], "etas": etas, "passes_left": np.array(left)}
        snapshots.offer(Snapshot(history, state))
        on_pass(history[-1])
    return Posterior(mean, state["n_wt"], state["n_sk"], history)


def _carried(words: WordRows, supers: int, topics: int) -> Expected:
    """The arrays that one pass hands to the next. Φ follows from them."""
    return {
        "n_wt": ((len(words), topics), np.float32),
        "n_sk": ((supers, topics), np.floating),
        "alpha": ((supers, topics), np.floating),
        "root": ((supers,), np.floating),
        "etas": ((len(words.modalities),), np.floating),
        "passes_left": ((), np.integer),
    }


def _first_state(words: WordRows, plan: LevelPlan, start: Start) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The first Φ, and those of the `_carried` arrays that the first pass reads."""
    topics = plan.topics
    alpha = _FIRST_TOPIC_PRIOR * (np.full((1, topics), 1 / topics) if start.psi is None else start.psi.T) + _LEAST_PRIOR
    return dense(start.phi), {
        "alpha": alpha,
        "root": np.full(len(alpha), _FIRST_ROOT_PRIOR / len(alpha)),
        "etas": np.full(len(words.modalities), _FIRST_WORD_PRIOR),
        "passes_left": np.array(plan.passes),
    }


def _word_posterior(words: WordRows, n_wt: np.ndarray, etas: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """E[φ] and exp E[ln φ], each (words, topics). `etas` holds each modality's prior."""
    phi = np.empty_like(n_wt)
    geometric = np.empty_like(n_wt)
    for modality, eta in zip(words.modalities, etas, strict=True):
        dirichlet = n_wt[modality.rows] + np.float32(eta)
        whole = column_sums(dirichlet)
        phi[modality.rows] = dirichlet / whole
        geometric[modality.rows] = np.exp(digamma(dirichlet) - digamma(whole))
    geometric[geometric < TINY] = 0
    return phi, geometric


@dataclass(frozen=True, kw_only=True)
class _Step(EStep):
    geometric: Variational  # Its Φ is exp E[ln φ].

    def _learn(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        """Add to n_wt. The totals hold n_sk, and the numerator and denominator of Minka's update of each prior."""
        model = self.geometric
        totals: dict[str, Any] = {}
        for part in model.parts(batch):
            n_dsk, weights = model.posterior(part)
            model.kernel.add_counts(part, *model.word_probabilities(part, weights), self.scale, matrix)
            terms = {"n_sk": n_dsk}
            for name, prior, counts in (("alpha", model.alpha, n_dsk), ("root", model.root, n_dsk.sum(2))):
                terms[name] = prior * _gain(prior, counts)
                terms[f"{name}_norm"] = _gain(prior.sum(-1, keepdims=True), counts.sum(-1, keepdims=True))
            found = {name: exact_sum((values.T * part.weights).T) for name, values in terms.items()}
            z = self.inference.word_probabilities(part, model.means_of(n_dsk)[1])[1]
            found["training"] = self._likelihood(part, part.weighted(), z)
            totals = {name: totals.get(name, 0) + value for name, value in found.items()}
        return totals


def _word_prior(n_wt: np.ndarray, eta: float) -> float:
    """η, the one Dirichlet prior of all words and topics, after three of Minka's fixed-point steps from `eta`."""
    counts = n_wt[n_wt > 1e-6].astype(np.float64)
    n_t = column_sums(n_wt)
    for _ in range(3 if len(counts) else 0):
        eta = max(eta * _gain(eta, counts).sum() / (len(n_wt) * _gain(len(n_wt) * eta, n_t).sum()), _LEAST_PRIOR)
    return float(eta)


def _gain(prior: Any, counts: np.ndarray) -> np.ndarray:
    return digamma(prior + counts) - digamma(prior)


def _shares(values: np.ndarray) -> np.ndarray:
    return values / values.sum(-1, keepdims=True)
