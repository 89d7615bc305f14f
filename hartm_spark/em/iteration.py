"""One iteration of EM, as functions from a state to the next: `e_step`, `with_counts` and `m_step`."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from hartm_spark import vectors
from hartm_spark.em.dense_form import DenseForm
from hartm_spark.em.matrices import Matrix
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.interlevel import ParentTopics, parent_probabilities, update_parents, update_psi
from hartm_spark.em.regularizers.pseudodocuments import Block, Pseudodocuments
from hartm_spark.em.regularizers.terms import theta_gain, theta_prior
from hartm_spark.em.sparse_form import SparseForm
from hartm_spark.em.steps import EStep, Inference
from hartm_spark.em.vector_modality import VectorModality

Parent = Pseudodocuments | ParentTopics | None
NO_COUNTS = np.empty((0, 0), np.float32)


@dataclass(frozen=True)
class Level:
    """What stays the same while a level is trained."""

    problem: Problem
    plan: LevelPlan
    start: Start
    form: Any  # a DenseForm or a SparseForm
    parent: Parent
    sent: Any  # the parent as the corpus has sent it to the tasks, if it is pseudodocuments

    @classmethod
    def of(cls, problem: Problem, plan: LevelPlan, start: Start, parent: Parent, sent: Any) -> Self:
        if isinstance(parent, ParentTopics):
            parent = replace(parent, inference=replace(parent.inference, kernel_name=plan.kernel))
        form = SparseForm if plan.sparse else DenseForm
        return cls(problem, plan, start, form(problem, plan, start.guidance), parent, sent)


@dataclass(frozen=True)
class State:
    phi: Matrix  # (words, topics)
    n_wt: Matrix  # (words, topics): the running counts
    psi: np.ndarray | None  # (subject topics, parents)
    vector_sums: np.ndarray | None  # (topics, dimensions): the running sums of the vector modality
    p_at: np.ndarray | None = None  # (parents, topics): under R_4, the Φ of the parents' modality
    n_at: np.ndarray | None = None  # its running counts
    gain: np.ndarray | None = None  # (topics,): topic selection's factor on n_td


@dataclass(frozen=True)
class Counts:
    """What an E-step found. The sums are those of `State`, or 0 where it has none."""

    n_wt: Matrix
    n_at: Any
    vector_sums: Any
    totals: dict[str, Any]  # likelihoods and seconds
    parent_parts: list[Block]  # the pseudodocuments' counts


def first_state(level: Level) -> State:
    start = level.start
    state = State(start.phi, NO_COUNTS, start.psi, start.vector_sums)
    if not isinstance(level.parent, ParentTopics) or start.psi is None:
        return state
    p_a = level.parent.p_a
    background = np.tile(p_a, (level.plan.background_topics, 1))
    p_at = np.vstack([parent_probabilities(start.psi, p_a), background]).T
    return replace(state, p_at=p_at, n_at=np.zeros_like(p_at))


def with_vector_sums(level: Level, state: State) -> State:
    """Find the topics' first directions, by an E-step in which only the words count."""
    words_only = replace(level, start=replace(level.start, vector_guidance=None))
    found = e_step(words_only, state, 0, "all", None, with_parents=False).vector_sums
    return replace(state, vector_sums=np.zeros((state.phi.shape[1], level.problem.dimensions)) + found)


def inference_of(level: Level, state: State, done: int) -> Inference:
    """The state's Φ, with the regularizers of Θ that are active after `done` passes."""
    plan = level.plan
    problem = level.problem
    prior = theta_prior(plan.rules, plan.topics, plan.background_topics, problem.mean_length, done)
    sums = [part for part in (state.vector_sums, level.start.vector_guidance) if part is not None]
    directions = VectorModality.of(sum(sums[1:], sums[0]), level.start.vector_tokens) if sums else None
    stop = plan.document_passes, plan.document_tolerance
    return Inference(state.phi, problem.words.kappa, prior, *stop, vectors=directions)


def e_step(
    level: Level,
    state: State,
    done: int,
    learn_from: Literal["training", "held_out", "all"],
    minibatch: int | None,
    with_parents: bool = True,
) -> Counts:
    """Count over one minibatch, or over all if it is None. `with_parents` counts the pseudodocuments too."""
    problem = level.problem
    parent = level.parent
    inference = replace(inference_of(level, state, done), kernel_name=level.plan.kernel)
    step = EStep(inference, problem.scale, problem.words.main.stop, problem.unigram, learn_from, state.gain)
    step = replace(step, vector_scale=problem.vector_scale, word_vectors=level.start.word_vectors)
    step = replace(step, scores=with_parents and not level.plan.online)
    side = None
    if isinstance(parent, ParentTopics) and state.p_at is not None:
        unigram = np.concatenate([problem.unigram, np.ones(len(parent.p_a), np.float32)])
        step = replace(step, inference=parent.extended(inference, state.p_at), unigram=unigram, extend=parent.extend)
    elif isinstance(parent, Pseudodocuments) and state.psi is not None and with_parents:
        step = replace(step, psi=parent.ties(state.phi, state.psi))
        side = level.sent

    sums = problem.corpus.run(step, minibatch, side)

    n_wt = level.form.counts(sums.matrix, problem.scale)
    n_at: Any = 0.0
    if isinstance(parent, ParentTopics):  # The parents' rows follow the words'.
        n_at = np.zeros_like(state.p_at)
        n_at += parent.weight * n_wt[len(state.phi) :]
        n_wt = n_wt[: len(state.phi)]
    vector_sums = 0.0
    if "vector_sums" in sums.totals:
        vector_sums = sums.totals.pop("vector_sums") / (problem.vector_scale * vectors.LENGTH)
    return Counts(n_wt, n_at, vector_sums, sums.totals, sums.parts)


def with_held_out(level: Level, state: State, done: int, counts: Counts) -> Counts:
    """Add the held-out documents, once they are no longer needed to tell when to stop."""
    if not level.problem.held_out:
        return counts
    more = e_step(level, state, done, "held_out", 0, with_parents=False)
    n_wt = level.form.add(counts.n_wt, more.n_wt)
    return replace(counts, n_wt=n_wt, n_at=counts.n_at + more.n_at, vector_sums=counts.vector_sums + more.vector_sums)


def with_counts(state: State, counts: Counts) -> State:
    """Offline EM: the counts of all documents replace the old ones."""
    n_at = None if state.n_at is None else counts.n_at
    vector_sums = None if state.vector_sums is None else np.zeros(state.vector_sums.shape) + counts.vector_sums
    return replace(state, n_wt=counts.n_wt, n_at=n_at, vector_sums=vector_sums)


def stepped(level: Level, state: State, counts: Counts, rho: float, share: float) -> State:
    """Stepwise EM: n ← (1 - ρ) n + ρ n̂, where n̂ is the counts of a `share` of the documents, scaled to all.

    The running n_wt supplies only p(t|w). Each row is scaled to the word's known total, which removes the noise of
    rare words and lets the regularizers and pseudodocuments weigh as they do offline.
    """

    def step(running: np.ndarray | None, new: Any) -> np.ndarray | None:
        return None if running is None else (1 - rho) * running + rho / share * new

    n_wt = level.form.add(counts.n_wt, state.n_wt, rho / (1 - rho) / share)
    n_wt = level.form.with_totals(n_wt, level.problem.n_w, state.phi)
    vector_sums = step(state.vector_sums, counts.vector_sums)
    return replace(state, n_wt=n_wt, n_at=step(state.n_at, counts.n_at), vector_sums=vector_sums)


def m_step(level: Level, state: State, done: int, parent_parts: list[Block]) -> State:
    """Ψ of equation (5) if there is a parent level, and then Φ of equation (3). It empties `parent_parts`."""
    plan = level.plan
    state = _with_new_psi(level, state, done, parent_parts)
    if plan.selects_topics:
        state = replace(state, gain=theta_gain(plan.rules, plan.topics, level.form.topic_sizes(state.n_wt), done + 1))
    return replace(state, phi=level.form.next_phi(state.n_wt, state.phi, parent_parts, done))


def _with_new_psi(level: Level, state: State, done: int, parent_parts: list[Block]) -> State:
    parent = level.parent
    if parent is None or state.psi is None:
        return state
    topics = level.plan.topics

    def sparsing(mass: float) -> float:
        strength = level.plan.hierarchy_sparsing
        return strength.coefficient(mass / topics) if strength.active(done) else 0.0

    if isinstance(parent, Pseudodocuments):
        n_ta = parent.n_ta(state.phi, state.psi, parent_parts)
        return replace(state, psi=update_psi(n_ta, state.psi, parent.p_a, sparsing(parent.mass)))
    assert state.n_at is not None
    n_at = state.n_at if level.start.parent_guidance is None else state.n_at + level.start.parent_guidance
    p_at = update_parents(n_at, sparsing(n_at.sum()))
    n_ta = (p_at * n_at.sum(0)).T[:topics]  # Bayes' rule
    return replace(state, p_at=p_at, psi=update_psi(n_ta, state.psi, parent.p_a, 0.0))
