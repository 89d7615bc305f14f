"""The training of one level, offline or online."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from hartm_spark.em.corpus import Corpus
from hartm_spark.em.interlevel import Pseudodocuments, update_psi
from hartm_spark.em.regularizers import theta_prior, update_phi
from hartm_spark.em.steps import EStep, Inference, WordTotals, exact_scale, perplexity
from hartm_spark.settings import LevelSettings, Strength
from hartm_spark.text.pipeline import Pipeline

_OFFLINE_PASSES, _ONLINE_PASSES = 40, 2
_PLATEAU_PASSES = 10  # A random start barely moves at first, which is not convergence.


@dataclass(frozen=True)
class Problem:
    """A corpus, and what all levels need to know about it."""

    corpus: Corpus
    pipeline: Pipeline
    scale: float
    n_w: np.ndarray  # of the training documents
    held_out_n_w: np.ndarray
    documents: int  # training documents with a known token
    entries: int
    held_out: int

    @classmethod
    def of(cls, corpus: Corpus, pipeline: Pipeline) -> Self:
        scale = exact_scale(pipeline.vocabulary["count"].to_numpy().max())
        sums = corpus.run(WordTotals(len(pipeline), scale))
        training, held_out = (sums.totals.get(part, (0, 0)) for part in ("training", "held_out"))
        n_w, held_out_n_w = (sums.matrix / np.float32(scale)).T
        return cls(corpus, pipeline, scale, n_w, held_out_n_w, int(training[0]), int(training[1]), int(held_out[0]))

    @cached_property
    def unigram(self) -> np.ndarray:
        """p(w) within each modality."""
        return self.pipeline.within_modalities(self.n_w + self.held_out_n_w)

    @cached_property
    def mean_length(self) -> float:
        return float(self.n_w.astype(np.float64) @ self.pipeline.kappa) / self.documents


@dataclass(frozen=True)
class Start:
    phi: np.ndarray
    psi: np.ndarray | None = None  # None at the top level
    guidance: np.ndarray | None = None  # a user's seeds: counts added to the first topics in every M-step


@dataclass(frozen=True)
class Trained:
    inference: Inference
    n_wt: np.ndarray  # of the documents alone
    psi: np.ndarray | None
    history: list[dict[str, Any]]


def most_passes(settings: LevelSettings, minibatches: int) -> int:
    return settings.passes or (_ONLINE_PASSES if _is_online(settings, minibatches) else _OFFLINE_PASSES)


def train_level(
    problem: Problem,
    settings: LevelSettings,
    start: Start,
    parent: Pseudodocuments | None,
    on_pass: Callable[[dict[str, Any]], None],
) -> Trained:
    """Run EM until the passes are spent or the held-out documents stop gaining. The last pass learns from them too."""
    trainer = _Trainer(problem, settings, start, parent)
    minibatches = problem.corpus.layout.minibatches
    passes = most_passes(settings, minibatches)
    run = trainer.online_pass if _is_online(settings, minibatches) else trainer.offline_pass
    stop = False
    while not stop:
        started = time.perf_counter()
        totals, stop = run(len(trainer.history) + 1 == passes)
        trainer.history.append(
            {
                "seconds": time.perf_counter() - started,
                "kernel_seconds": float(totals["kernel_seconds"]),
                "perplexity": perplexity(totals.get("training")),
                "held_out_perplexity": perplexity(totals.get("held_out")),
            }
        )
        on_pass(trainer.history[-1])
    if not np.isfinite(trainer.phi.sum(1)).all():
        raise FloatingPointError("Φ is no longer finite")
    return Trained(trainer.inference(len(trainer.history) - 1), trainer.n_wt, trainer.psi, trainer.history)


def _is_online(settings: LevelSettings, minibatches: int) -> bool:
    return minibatches > 1 and settings.algorithm != "offline"


class _Trainer:
    def __init__(self, problem: Problem, settings: LevelSettings, start: Start, parent: Pseudodocuments | None) -> None:
        self.problem, self.settings, self.parent, self.guidance = problem, settings, parent, start.guidance
        self.phi, self.psi = start.phi, start.psi
        self.n_wt = np.empty((0, 0), np.float32)
        self.history: list[dict[str, Any]] = []

    def inference(self, done: int) -> Inference:
        settings, problem = self.settings, self.problem
        prior = theta_prior(settings, settings.topics, problem.mean_length, done)
        return Inference(self.phi, problem.pipeline.kappa, prior, settings.document_passes, settings.document_tolerance)

    def offline_pass(self, last: bool) -> tuple[dict[str, Any], bool]:
        self.n_wt = np.empty((0, 0), np.float32)
        self.n_wt, totals = self._expect("all" if last else "training", None)
        stop = last or self._converged(totals)
        if stop and not last and self.problem.held_out:
            self.n_wt += self._expect("held_out", 0)[0]
        self._maximize()
        return totals, stop

    def online_pass(self, last: bool) -> tuple[dict[str, Any], bool]:
        """Stepwise EM: n_wt ← (1 - ρ) n_wt + ρ n̂_wt after each minibatch.

        The running counts supply only p(t|w). Each row is scaled to the word's known total, which removes the
        noise of rare words and lets the regularizers and pseudodocuments weigh as they do offline.
        """
        problem, minibatches, totals, stop = self.problem, self.problem.corpus.layout.minibatches, {}, last
        if not self.history:
            self.n_wt = _with_totals(self.phi.copy(), problem.n_w)
        for minibatch in range(minibatches):
            n_hat, found = self._expect("all" if last else "training", minibatch)
            if minibatch == 0 and not last and self._converged(found, online=True):
                stop = True
                n_hat += self._expect("held_out", 0)[0] if problem.held_out else 0
            totals = {name: totals.get(name, 0) + found.get(name, 0) for name in totals | found}
            rho = 3 / (4 + minibatch + len(self.history) * minibatches)
            n_hat *= np.float32(minibatches * rho / (1 - rho))
            n_hat += self.n_wt
            self.n_wt = _with_totals(n_hat, problem.n_w + problem.held_out_n_w * stop, self.phi)
            self._maximize()
        return totals, stop

    def _expect(self, learn_from: Any, minibatch: int | None) -> tuple[np.ndarray, dict[str, Any]]:
        problem = self.problem
        inference = self.inference(len(self.history))
        step = EStep(inference, problem.scale, problem.pipeline.main.stop, problem.unigram, learn_from)
        sums = problem.corpus.run(step, minibatch)
        sums.matrix *= np.float32(1 / problem.scale)
        return sums.matrix, sums.totals

    def _maximize(self) -> None:
        counts, done, topics = self.n_wt.copy(), len(self.history), self.settings.topics
        if self.parent is not None and self.psi is not None:
            n_ta = self.parent.expect(self.phi[:, :topics], self.psi, counts[:, :topics])
            sparsing = self.settings.hierarchy_sparsing
            tau = sparsing.coefficient(self.parent.mass / topics) if sparsing.active(done) else 0.0
            self.psi = update_psi(n_ta, self.psi, self.parent.p_a, tau)
        if self.guidance is not None:
            counts[:, : self.guidance.shape[1]] += self.guidance
        self.phi = update_phi(counts, self.phi, self.problem.pipeline.modalities, self.settings, done)

    def _converged(self, totals: dict[str, Any], online: bool = False) -> bool:
        """Whether the last update gained less than the tolerance, with every regularizer at work by now."""
        strengths = [value for _, value in self.settings if isinstance(value, Strength) and value.coefficient(1)]
        wait = max(1, _PLATEAU_PASSES * (self.settings.init == "random" and not online), *(s.after for s in strengths))
        if not self.settings.tolerance or len(self.history) < wait:
            return False
        now, before = perplexity(totals.get("held_out")), self.history[-1]["held_out_perplexity"]
        if now is None or before is None:
            now, before = perplexity(totals.get("training")), self.history[-1]["perplexity"]
        return now is None or before is None or now > before * (1 - self.settings.tolerance)


def _with_totals(n_wt: np.ndarray, n_w: np.ndarray, fallback: np.ndarray | None = None) -> np.ndarray:
    """Scale each row, in place, to its word's total. An empty row takes its proportions from the fallback."""
    sums = n_wt.sum(1)
    if fallback is not None:
        empty = np.flatnonzero(sums < 1e-20)
        n_wt[empty], sums[empty] = fallback[empty], fallback[empty].sum(1)
    n_wt *= (n_w / np.maximum(sums, np.float32(1e-20)))[:, None]
    return n_wt
