"""The EM loop of one level, offline or online: equation (3), with the interlevel regularizer below the top."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hartm_spark import vectors
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Corpus
from hartm_spark.em import dense_form, sparse_form
from hartm_spark.em.matrices import Matrix, SparseMatrix, word_sums
from hartm_spark.em.regularizers.interlevel import (
    ParentTopics,
    parent_probabilities,
    update_parents,
    update_psi,
)
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.regularizers.terms import theta_gain, theta_prior
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Expected, Snapshot, Snapshots
from hartm_spark.em.steps import VECTORS_OF, EStep, Inference, WordTotals, exact_scale, perplexity
from hartm_spark.em.vector_modality import VectorModality
from hartm_spark.settings import LevelSettings

_OFFLINE_PASSES = 40
ONLINE_UPDATES = 16  # of a level, unless `passes` says otherwise
PLATEAU_PASSES = 10  # A random start barely moves at first, which is not convergence.


@dataclass(frozen=True)
class Problem:
    """A corpus, with the totals that every level needs."""

    corpus: Corpus
    pipeline: Pipeline
    scale: float  # n_wt is summed in whole units of 1 / scale
    n_w: np.ndarray  # (words,): counts in the training documents
    held_out_n_w: np.ndarray  # (words,)
    documents: int  # training documents with a known token
    entries: int  # their pairs of a document and a word
    held_out: int  # held-out documents with a known token
    weight: float = 0.0  # the sum of the training documents' weights
    dimensions: int = 0  # of the vectors that came with the documents; 0 if none did
    vector_scale: float = 0.0  # each document's p(t|d,x) is summed in whole units of 1 / vector_scale
    kernel_name: str = "dense"  # of the passes over the corpus. Work on the driver always uses the dense kernel.

    @classmethod
    def of(cls, corpus: Corpus, pipeline: Pipeline) -> Self:
        """Count the totals in one pass."""
        scale = exact_scale(pipeline.vocabulary["count"].to_numpy().max())
        sums = corpus.run(WordTotals(len(pipeline), scale))
        training, held_out = (sums.totals.get(part, (0, 0, 0)) for part in ("training", "held_out"))
        n_w, held_out_n_w = (sums.matrix / np.float32(scale)).T
        scale = exact_scale(max(float((n_w + held_out_n_w).max()), training[2] + held_out[2]))
        sizes = int(training[0]), int(training[1]), int(held_out[0]), float(training[2])
        embedded = {name: weight for name, weight in sums.totals.items() if name.startswith(VECTORS_OF)}
        dimensions = vectors.common_dimensions(int(name.removeprefix(VECTORS_OF)) for name in embedded)
        vector_scale = exact_scale(vectors.LENGTH * max([training[2] + held_out[2], *embedded.values()]))
        return cls(corpus, pipeline, scale, n_w, held_out_n_w, *sizes, dimensions, vector_scale)

    @cached_property
    def unigram(self) -> np.ndarray:
        """p(w) within each modality."""
        return self.pipeline.within_modalities(self.n_w + self.held_out_n_w)

    @cached_property
    def mean_length(self) -> float:
        """Tokens in the mean training document, each weighted by its κ_m."""
        return float(self.n_w.astype(np.float64) @ self.pipeline.kappa) / self.weight


@dataclass(frozen=True)
class Start:
    """Where EM begins."""

    phi: Matrix  # (words, topics); the level is trained in its form
    psi: np.ndarray | None = None  # (subject topics, parents); None at the top level
    guidance: Matrix | None = None  # (words, seeded topics): counts added to the first topics in every M-step
    # (topics, dimensions): the first `VectorModality.sums`. If None, and the documents have vectors, Φ decides them.
    vector_sums: np.ndarray | None = None
    vector_guidance: np.ndarray | None = None  # (topics, dimensions): added to those sums in every M-step
    # (words, dimensions): they give short documents vectors for this training. The model does not keep them.
    word_vectors: np.ndarray | None = None
    parent_guidance: np.ndarray | None = None  # (parents, topics): added to R_4's n_at in every M-step


@dataclass(frozen=True)
class Trained:
    inference: Inference
    n_wt: Matrix  # (words, topics): of the documents alone, without pseudodocuments or regularizers
    psi: np.ndarray | None  # (subject topics, parents)
    history: list[dict[str, Any]]  # a `pass_record` for each pass


Parent = Pseudodocuments | ParentTopics | None


def most_passes(settings: LevelSettings, minibatches: int) -> int:
    online_passes = 1 if minibatches >= ONLINE_UPDATES else 2
    return settings.passes or (online_passes if _is_online(settings, minibatches) else _OFFLINE_PASSES)


def train_level(
    problem: Problem,
    settings: LevelSettings,
    start: Start,
    parent: Parent,
    on_pass: Callable[[dict[str, Any]], None],
    snapshots: Snapshots = NO_SNAPSHOTS,
) -> Trained:
    """Run EM until the passes are spent or the held-out documents stop gaining. The last pass learns from them too."""
    with problem.corpus.sent(parent) if isinstance(parent, Pseudodocuments) else nullcontext() as sent:
        return _train(_Trainer(problem, settings, start, parent, sent), on_pass, snapshots)


def _train(trainer: "_Trainer", on_pass: Callable[[dict[str, Any]], None], snapshots: Snapshots) -> Trained:
    settings = trainer.settings
    trainer.begin(snapshots.latest(trainer.carried))
    for record in trainer.history:
        on_pass(record)
    minibatches = trainer.problem.corpus.layout.minibatches
    passes = most_passes(settings, minibatches)
    run = trainer.online_pass if _is_online(settings, minibatches) else trainer.offline_pass
    stop = False
    while not stop:
        started = time.perf_counter()
        totals, stop = run(len(trainer.history) + 1 >= passes)
        trainer.history.append(pass_record(started, totals))
        if not stop:  # The caller keeps a finished level.
            snapshots.offer(trainer.snapshot())
        on_pass(trainer.history[-1])
    if not np.isfinite(word_sums(trainer.phi)).all():
        raise FloatingPointError("Φ is no longer finite")
    inference = trainer.inference(len(trainer.history) - 1)
    if trainer.word_vectors is not None:
        inference = replace(inference, vectors=None)
    return Trained(inference, trainer.n_wt, trainer.psi, trainer.history)


def pass_record(started: float, totals: dict[str, Any]) -> dict[str, Any]:
    return {
        "seconds": time.perf_counter() - started,
        "kernel_seconds": float(totals["kernel_seconds"]),
        "perplexity": perplexity(totals.get("training")),
        "held_out_perplexity": perplexity(totals.get("held_out")),
    }


def converged(settings: LevelSettings, history: list[dict[str, Any]], totals: dict[str, Any], wait: int) -> bool:
    """Whether the last update gained less than the tolerance, after `wait` passes at least."""
    if not settings.tolerance or len(history) < wait:
        return False
    now, before = perplexity(totals.get("held_out")), history[-1]["held_out_perplexity"]
    if now is None or before is None:
        now, before = perplexity(totals.get("training")), history[-1]["perplexity"]
    return now is None or before is None or now > before * (1 - settings.tolerance)


def _is_online(settings: LevelSettings, minibatches: int) -> bool:
    return minibatches > 1 and settings.algorithm != "offline"


class _Trainer:
    """The state of EM between passes. A pass returns its totals, and whether training should stop."""

    def __init__(self, problem: Problem, settings: LevelSettings, start: Start, parent: Parent, sent: Any) -> None:
        """`sent` is the parent as the corpus has sent it to the tasks, if it is pseudodocuments."""
        self.problem = problem
        self.settings = settings
        self.parent = parent
        self.sent = sent
        self.parent_parts: list[Any] = []  # the pseudodocuments' E-step, for the next M-step
        self.phi = start.phi
        self.psi = start.psi
        self.n_wt: Matrix = np.empty((0, 0), np.float32)
        self.history: list[dict[str, Any]] = []
        self.form: Any
        if isinstance(start.phi, SparseMatrix):
            self.form = sparse_form.SparseForm(problem.pipeline, settings, start.guidance, problem.n_w, problem.entries)
        else:
            self.form = dense_form.DenseForm(problem.corpus, problem.pipeline, settings, start.guidance)
        self.selects = any(rule.kind == "topic_selection" for rule in settings.rules())
        self.gain: np.ndarray | None = None
        if isinstance(parent, ParentTopics) and start.psi is not None:
            self.parent = replace(parent, inference=replace(parent.inference, kernel_name=problem.kernel_name))
            background = np.tile(parent.p_a, (settings.background_topics, 1))
            self.p_at = np.vstack([parent_probabilities(start.psi, parent.p_a), background]).T
            self.n_at = np.zeros_like(self.p_at)  # (parents, topics): the running counts of R_4
            self.new_n_at = np.zeros_like(self.p_at)  # those since the last M-step
        self.parent_guidance = 0.0 if start.parent_guidance is None else start.parent_guidance
        self.word_vectors = start.word_vectors
        self.vector_guidance = 0.0 if start.vector_guidance is None else start.vector_guidance
        self.vectors: VectorModality | None = None
        self.vector_sums: Any = start.vector_sums  # (topics, dimensions): the running sums, if there are vectors
        self.new_vector_sums: Any = 0.0  # those since the last M-step
        self.has_vector_guidance = start.vector_guidance is not None

    @cached_property
    def carried(self) -> Expected:
        """The attributes that one pass hands to the next. All the others follow from the start and the settings."""
        topics = self.phi.shape[1]
        arrays: dict[str, Any] = {"phi": (self.phi.shape, self.form.kind)}
        if _is_online(self.settings, self.problem.corpus.layout.minibatches):
            arrays["n_wt"] = arrays["phi"]
        if self.psi is not None:
            arrays["psi"] = (self.psi.shape, np.floating)
            if isinstance(self.parent, ParentTopics):
                arrays["p_at"] = arrays["n_at"] = (self.p_at.shape, np.floating)
        if self.selects:
            arrays["gain"] = ((topics,), np.floating)
        if dimensions := self.problem.dimensions if self.vector_sums is None else self.vector_sums.shape[1]:
            arrays["vector_sums"] = ((topics, dimensions), np.floating)
        return arrays

    def begin(self, snapshot: Snapshot | None) -> None:
        """Get ready for the first pass, or for the one after a snapshot."""
        if snapshot:
            self.history = snapshot.history
            for name in self.carried:
                setattr(self, name, snapshot.arrays[name])
        if self.vector_sums is None and self.problem.dimensions:
            self._sum_vectors_by_words()
        if self.vector_sums is not None or self.has_vector_guidance:
            self._update_vectors(0.0, 1)

    def snapshot(self) -> Snapshot:
        return Snapshot(self.history, {name: getattr(self, name) for name in self.carried})

    def inference(self, done: int) -> Inference:
        """The current Φ, with the Θ regularizers that are active after `done` passes."""
        settings = self.settings
        problem = self.problem
        prior = theta_prior(settings, problem.mean_length, done)
        stop = settings.document_passes, settings.document_tolerance
        return Inference(self.phi, problem.pipeline.kappa, prior, *stop, vectors=self.vectors)

    def offline_pass(self, last: bool) -> tuple[dict[str, Any], bool]:
        self.n_wt = np.empty((0, 0), np.float32)  # Free the last pass's counts first.
        self.n_wt, totals = self._expect("all" if last else "training", None, with_parents=True)
        stop = last or self._converged(totals)
        if stop and not last and self.problem.held_out:
            self.n_wt = self.form.add(self.n_wt, self._expect("held_out", 0)[0])
        self._maximize()
        return totals, stop

    def online_pass(self, last: bool) -> tuple[dict[str, Any], bool]:
        """Stepwise EM: n_wt ← (1 - ρ) n_wt + ρ n̂_wt after each minibatch.

        The running counts supply only p(t|w). Each row is scaled to the word's known total, which removes the
        noise of rare words and lets the regularizers and pseudodocuments weigh as they do offline.
        """
        problem = self.problem
        minibatches = problem.corpus.layout.minibatches
        stop = last
        totals: dict[str, Any] = {}
        if not self.history:
            self.n_wt = self.form.first_counts(self.phi, problem.n_w)
        order = list(range(minibatches))
        if last and not self.history:  # The only pass: held-out documents come last, or they would score the start.
            order.reverse()
        for done, minibatch in enumerate(order):
            n_hat, found = self._expect("all" if last else "training", minibatch, with_parents=True)
            if minibatch == 0 and not last and self._converged(found, online=True):
                stop = True
                if problem.held_out:
                    n_hat = self.form.add(n_hat, self._expect("held_out", 0)[0])
            totals = {name: totals.get(name, 0) + found.get(name, 0) for name in totals | found}
            rho = 3 / (4 + done + len(self.history) * minibatches)
            n_hat = self.form.add(n_hat, self.n_wt, minibatches * rho / (1 - rho))
            self.n_wt = self.form.with_totals(n_hat, problem.n_w + problem.held_out_n_w * stop, self.phi)
            self._maximize(rho, minibatches)
        return totals, stop

    def _expect(
        self, learn_from: Any, minibatch: int | None, with_parents: bool = False
    ) -> tuple[Matrix, dict[str, Any]]:
        """The E-step over one minibatch, or all if None. Returns n_wt, (words, topics), and the step's totals."""
        problem = self.problem
        parent = self.parent
        words = len(self.phi)
        inference = replace(self.inference(len(self.history)), kernel_name=problem.kernel_name)
        step = EStep(inference, problem.scale, problem.pipeline.main.stop, problem.unigram, learn_from, self.gain)
        step = replace(step, vector_scale=problem.vector_scale, word_vectors=self.word_vectors)
        if isinstance(parent, ParentTopics):
            unigram = np.concatenate([problem.unigram, np.ones(len(parent.p_a), np.float32)])
            step = replace(step, inference=parent.extended(inference, self.p_at), unigram=unigram, extend=parent.extend)
        if with_parents and isinstance(parent, Pseudodocuments) and self.psi is not None:
            sums = problem.corpus.run(replace(step, psi=parent.ties(self.phi, self.psi)), minibatch, self.sent)
            self.parent_parts = sums.parts
        else:
            sums = problem.corpus.run(step, minibatch)
        n_wt = self.form.counts(sums.matrix, problem.scale)
        if isinstance(parent, ParentTopics):
            self.new_n_at += parent.weight * n_wt[words:]
            n_wt = n_wt[:words]
        if "vector_sums" in sums.totals:
            self.new_vector_sums += sums.totals.pop("vector_sums") / (problem.vector_scale * vectors.LENGTH)
        return n_wt, sums.totals

    def _sum_vectors_by_words(self) -> None:
        """Find the topics' first directions, by an E-step in which only the words count."""
        self._expect("all", None)
        self.vector_sums = np.zeros((self.phi.shape[1], self.problem.dimensions)) + self.new_vector_sums
        if isinstance(self.parent, ParentTopics):
            self.new_n_at[:] = 0

    def _update_vectors(self, rho: float, minibatches: int) -> None:
        """The M-step of the vector modality, with the same step size as that of n_wt."""
        running = 0.0 if self.vector_sums is None else self.vector_sums
        self.vector_sums = (1 - rho) * running + rho * minibatches * self.new_vector_sums
        self.new_vector_sums = 0.0
        self.vectors = VectorModality.of(self.vector_sums + self.vector_guidance)

    def _maximize(self, rho: float = 1.0, minibatches: int = 1) -> None:
        """The M-step: Ψ of equation (5) if there is a parent level, and then Φ of equation (3)."""
        done = len(self.history)
        topics = self.settings.topics
        parent = self.parent

        def sparsing(mass: float) -> float:
            strength = self.settings.hierarchy_sparsing
            return strength.coefficient(mass / topics) if strength.active(done) else 0.0

        if isinstance(parent, Pseudodocuments) and self.psi is not None:
            n_ta = parent.n_ta(self.phi, self.psi, self.parent_parts)
            self.psi = update_psi(n_ta, self.psi, parent.p_a, sparsing(parent.mass))
        elif isinstance(parent, ParentTopics) and self.psi is not None:
            self.n_at = (1 - rho) * self.n_at + rho * minibatches * self.new_n_at
            self.new_n_at = np.zeros_like(self.new_n_at)
            n_at = self.n_at + self.parent_guidance
            self.p_at = update_parents(n_at, sparsing(n_at.sum()))
            self.psi = update_psi((self.p_at * n_at.sum(0)).T[:topics], self.psi, parent.p_a, 0.0)  # Bayes' rule
        if self.vectors:
            self._update_vectors(rho, minibatches)
        if self.selects:
            self.gain = theta_gain(self.settings, self.form.topic_sizes(self.n_wt), done + 1)
        self.phi = self.form.next_phi(self.n_wt, self.phi, self.parent_parts, done)

    def _converged(self, totals: dict[str, Any], online: bool = False) -> bool:
        """Like `converged`, but waits until every regularizer has started, and longer under topic selection."""
        settings = self.settings
        starts = [one.after for one in (*settings.rules(), settings.hierarchy_sparsing) if one.coefficient(1)]
        wait = max(1, PLATEAU_PASSES * (settings.init == "random" and not online), *starts)
        if isinstance(self.phi, SparseMatrix) and not online:  # Short lists flatter the start, which is smooth.
            wait = max(wait, 2)
        return converged(settings, self.history, totals, wait + PLATEAU_PASSES * self.selects)
