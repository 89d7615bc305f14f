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
    on_pass: Callable[[dict[str, Any]], None] = lambda record: None,
    snapshots: Snapshots = NO_SNAPSHOTS,
) -> Trained:
    """Run EM until the passes are spent or the held-out documents stop gaining. The last pass learns from them too."""
    with problem.corpus.sent(parent) if isinstance(parent, Pseudodocuments) else nullcontext() as sent:
        level = Level.of(problem, plan, start, parent, sent)
        state, history = _run_passes(level, on_pass, snapshots)
    if not np.isfinite(word_sums(state.phi)).all():
        raise FloatingPointError("Φ is no longer finite")
    inference = inference_of(level, state, len(history) - 1)
    if start.word_vectors is not None:
        inference = replace(inference, vectors=None)
    return Trained(inference, state.n_wt, state.psi, history, start.stability)


def _run_passes(
    level: Level, on_pass: Callable[[dict[str, Any]], None], snapshots: Snapshots
) -> tuple[State, list[dict[str, Any]]]:
    """One variable holds the state throughout, so each old Φ and n_wt is freed as soon as it is replaced."""
    plan = level.plan
    state, history = _resumed(level, snapshots)
    for record in history:
        on_pass(record)
    stop = False
    while not stop:
        started = time.perf_counter()
        done = len(history)
        stop = is_last = done + 1 >= plan.passes
        totals: dict[str, Any] = {}
        if not plan.online:
            state = replace(state, n_wt=NO_COUNTS)
        for minibatch, rho in _updates(level, done):
            counts = e_step(level, state, done, "all" if is_last else "training", minibatch)
            if not is_last and not minibatch and converged(plan, history, counts.totals):
                stop = True
                counts = with_held_out(level, state, done, counts)
            totals = {name: totals.get(name, 0) + counts.totals.get(name, 0) for name in totals | counts.totals}
            state = with_counts(level, state, counts, rho, counts_held_out=stop)
            state = m_step(level, state, done, counts.parent_parts)
            del counts
        history.append(pass_record(started, totals))
        if not stop:  # The caller keeps a finished level.
            snapshots.offer(Snapshot(history, {name: getattr(state, name) for name in _carried(level, state)}))
        on_pass(history[-1])
    return state, history


def _updates(level: Level, done: int) -> list[tuple[int | None, float]]:
    """The minibatch and the step size ρ of each update of a pass. Offline there is one, from all the documents."""
    if not level.plan.online:
        return [(None, 1.0)]
    order = list(range(level.minibatches))
    if level.plan.passes == 1:  # Held-out documents are in minibatch 0. They come last, or they would score the start.
        order.reverse()
    return [(minibatch, 3 / (4 + update)) for update, minibatch in enumerate(order, done * level.minibatches)]


def _resumed(level: Level, snapshots: Snapshots) -> tuple[State, list[dict[str, Any]]]:
    """The state and the history before the first pass, or after the last one that a killed run finished."""
    state = first_state(level)
    if snapshot := snapshots.latest(_carried(level, state)):
        arrays: dict[str, Any] = dict(snapshot.arrays)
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
    if not plan.tolerance or len(history) < plan.least_passes:
        return False
    now, before = perplexity(totals.get("held_out")), history[-1]["held_out_perplexity"]
    if now is None or before is None:
        now, before = perplexity(totals.get("training")), history[-1]["perplexity"]
    return now is None or before is None or now > before * (1 - plan.tolerance)
