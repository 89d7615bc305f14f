"""The EM loop of one level, offline or online: equation (3), with the interlevel regularizer below the top."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hartm_spark.em.iteration import (
    NO_COUNTS,
    Level,
    Parent,
    State,
    e_step,
    first_state,
    inference_of,
    m_step,
    stepped,
    with_counts,
    with_held_out,
    with_vector_sums,
)
from hartm_spark.em.matrices import Matrix, word_sums
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Expected, Snapshot, Snapshots
from hartm_spark.em.steps import Inference, perplexity

_LARGEST_STEP = 0.9  # ρ. Some of the start stays, for the words that the first minibatches lack.
_FIRST_SCORED = 3  # updates. The earlier ones gain much.

OnPass = Callable[[dict[str, Any]], None]


@dataclass(frozen=True)
class Trained:
    inference: Inference
    n_wt: Matrix  # (words, topics): of the documents alone, without pseudodocuments or regularizers
    psi: np.ndarray | None  # (subject topics, parents)
    history: list[dict[str, Any]]  # a `pass_record` for each pass
    stability: np.ndarray | None = None  # (subject topics,): the start's


def train_level(
    problem: Problem,
    plan: LevelPlan,
    start: Start,
    parent: Parent = None,
    on_pass: OnPass = lambda record: None,
    snapshots: Snapshots = NO_SNAPSHOTS,
) -> Trained:
    """Run EM until the passes are spent or the held-out documents stop gaining."""
    with problem.corpus.sent(parent) if isinstance(parent, Pseudodocuments) else nullcontext() as sent:
        level = Level.of(problem, plan, start, parent, sent)
        state, history = (_online if plan.online else _offline)(level, on_pass, snapshots)
    if not np.isfinite(word_sums(state.phi)).all():
        raise FloatingPointError("Φ is no longer finite")
    inference = inference_of(level, state, len(history) - 1)
    if start.word_vectors is not None:
        inference = replace(inference, vectors=None)
    return Trained(inference, state.n_wt, state.psi, history, start.stability)


def _offline(level: Level, on_pass: OnPass, snapshots: Snapshots) -> tuple[State, list[dict[str, Any]]]:
    """One update a pass. The last one learns from the held-out documents too.

    One variable holds the state throughout, so each old Φ and n_wt is freed as soon as it is replaced.
    """
    plan = level.plan
    state, history = _resumed(level, on_pass, snapshots)
    stop = False
    while not stop:
        started = time.perf_counter()
        done = len(history)
        stop = done + 1 >= plan.passes
        state = replace(state, n_wt=NO_COUNTS)
        counts = e_step(level, state, done, "all" if stop else "training", None)
        if not stop and converged(plan, history, counts.totals):
            stop = True
            counts = with_held_out(level, state, done, counts)
        totals = counts.totals
        state = m_step(level, with_counts(state, counts), done, counts.parent_parts)
        del counts
        history.append(pass_record(started, totals))
        _tell(level, state, history, on_pass, NO_SNAPSHOTS if stop else snapshots)
    return state, history


def _online(level: Level, on_pass: OnPass, snapshots: Snapshots) -> tuple[State, list[dict[str, Any]]]:
    """An update for each minibatch, until one gains too little. That may be before all documents have been seen."""
    plan = level.plan
    problem = level.problem
    shares = problem.corpus.layout.shares.tolist()
    state, history = _resumed(level, on_pass, snapshots)
    stop = False
    while not stop:
        started = time.perf_counter()
        done = len(history)
        totals: dict[str, Any] = {}
        scores = [history[-1]["held_out_perplexity"]] if history else []
        for minibatch, share in enumerate(shares):
            counts = e_step(level, state, done, "training", minibatch)
            totals = {name: totals.get(name, 0) + counts.totals.get(name, 0) for name in totals | counts.totals}
            update = done * len(shares) + minibatch
            state = stepped(level, state, counts, min(_LARGEST_STEP, 3 / (update + 1.5)), share)
            state = m_step(level, state, done, counts.parent_parts)
            del counts
            may_stop = plan.stops_early and plan.tolerance and done >= plan.least_passes and update >= _FIRST_SCORED
            if may_stop or minibatch + 1 == len(shares):
                totals["held_out"] = problem.held_out_likelihood(inference_of(level, state, done))
                scores.append(perplexity(totals["held_out"]))
            if stop := bool(may_stop and _has_levelled(scores, plan.tolerance)):
                break
        stop = stop or done + 1 >= plan.passes or converged(plan, history, totals)
        history.append(pass_record(started, totals) | {"share": round(sum(shares[: minibatch + 1]), 6)})
        _tell(level, state, history, on_pass, NO_SNAPSHOTS if stop else snapshots)
    n_wt = level.form.with_totals(state.n_wt, problem.n_w + problem.held_out_n_w, state.phi)
    return replace(state, n_wt=n_wt), history


def _has_levelled(scores: list[float | None], tolerance: float) -> bool:
    """Whether the last two updates gained less than the tolerance on average. One alone may be unlucky."""
    before, now = (scores[-3], scores[-1]) if len(scores) >= 3 else (None, None)
    return bool(before and now and now > before * (1 - tolerance) ** 2)


def _tell(level: Level, state: State, history: list[dict[str, Any]], on_pass: OnPass, snapshots: Snapshots) -> None:
    """A pass is over. The last one needs no snapshot, since the caller keeps a finished level."""
    snapshots.offer(Snapshot(history, {name: getattr(state, name) for name in _carried(level, state)}))
    on_pass(history[-1])


def _resumed(level: Level, on_pass: OnPass, snapshots: Snapshots) -> tuple[State, list[dict[str, Any]]]:
    """The state and the history before the first pass, or after the last one that a killed run finished."""
    state = first_state(level)
    if snapshot := snapshots.latest(_carried(level, state)):
        arrays: dict[str, Any] = dict(snapshot.arrays)
        for record in snapshot.history:
            on_pass(record)
        return replace(state, **arrays), snapshot.history
    if level.plan.online:
        state = replace(state, n_wt=level.form.first_counts(state.phi, level.problem.n_w))
    if state.vector_sums is None and level.problem.dimensions:
        state = with_vector_sums(level, state)
    return state, []


def _carried(level: Level, state: State) -> Expected:
    """The fields of the state that one pass hands to the next."""
    topics = state.phi.shape[1]
    arrays: dict[str, Any] = {"phi": (state.phi.shape, level.form.kind)}
    if level.plan.online:
        arrays["n_wt"] = arrays["phi"]
    if state.psi is not None:
        arrays["psi"] = (state.psi.shape, np.floating)
    if state.p_at is not None:
        arrays["p_at"] = arrays["n_at"] = (state.p_at.shape, np.floating)
    if level.plan.selects_topics:
        arrays["gain"] = ((topics,), np.floating)
    if dimensions := level.problem.dimensions if state.vector_sums is None else state.vector_sums.shape[1]:
        arrays["vector_sums"] = ((topics, dimensions), np.floating)
    return arrays


def pass_record(started: float, totals: dict[str, Any]) -> dict[str, Any]:
    return {
        "seconds": time.perf_counter() - started,
        "kernel_seconds": float(totals["kernel_seconds"]),
        "perplexity": perplexity(totals.get("training")),
        "held_out_perplexity": perplexity(totals.get("held_out")),
    }


def converged(plan: LevelPlan, history: list[dict[str, Any]], totals: dict[str, Any]) -> bool:
    """Whether the last update gained less than the tolerance."""
    if not plan.tolerance or len(history) < max(plan.least_passes, 1):
        return False
    now, before = perplexity(totals.get("held_out")), history[-1]["held_out_perplexity"]
    if now is None or before is None:
        now, before = perplexity(totals.get("training")), history[-1]["perplexity"]
    return now is None or before is None or now > before * (1 - plan.tolerance)
