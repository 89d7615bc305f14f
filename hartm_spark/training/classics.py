"""LDA and Pachinko allocation as levels of a hierarchy."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import Trained
from hartm_spark.em.matrices import dense
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Start
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import Inference
from hartm_spark.em.variational import SuperTopics, train_variational
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.training.assembly import assemble
from hartm_spark.training.checkpoints import Checkpoints
from hartm_spark.training.plan import Plan
from hartm_spark.training.progress import Progress


def sizes_for(kind: str, chosen: list[int]) -> list[int]:
    """The levels that were chosen for a hierarchy, cut down to the one or two that a classic model has."""
    if kind == "hartm":
        return chosen
    if kind != "pachinko":
        return chosen[-1:]
    return [chosen[0] if len(chosen) > 1 else math.isqrt(chosen[0]), max(chosen[-1], 2)]


def bayesian_levels(
    starter: Starter, pipeline: Pipeline, whole: Plan, progress: Progress, checkpoints: Checkpoints
) -> list[LevelState]:
    """Both levels of Pachinko allocation are trained at once, by the settings of the lower."""
    plans = whole.levels
    plan = plans[-1]
    snapshots = checkpoints.snapshots(*range(1, len(plans) + 1))
    super_topics = plans[0].topics if len(plans) > 1 else 1
    start = partial(_start, starter, plans)
    with progress.level(1, 1, plan.topics, plan.passes):
        found = train_variational(starter.problem, plan, super_topics, start, progress.pass_done, snapshots)

    supers = np.argsort(-found.n_sk.sum(1), kind="stable")
    subs = np.lexsort((-found.n_sk.sum(0), found.n_sk[supers].argmax(0)))
    n_ks, n_wt, model = found.n_sk[supers][:, subs].T + 1e-9, found.n_wt.take(subs, 1), found.inference
    model = replace(model, phi=model.phi.take(subs, 1), alpha=model.alpha[supers][:, subs], root=model.root[supers])
    if len(plans) == 1:
        return [assemble(pipeline, Trained(model, n_wt, None, found.history), None, plan)]
    psi, zeros = normalize(n_ks.copy()), np.zeros(len(supers), np.float32)
    upper = SuperTopics(dense(model.phi) @ psi.astype(np.float32), model.kappa, zeros, model.passes, 0.0, model)
    n_wa = n_wt @ (n_ks / n_ks.sum(1, keepdims=True)).astype(np.float32)
    top = assemble(pipeline, Trained(upper, n_wa, None, found.history), None, plans[0])
    return [top, assemble(pipeline, Trained(model, n_wt, psi, found.history), top, plan)]


def _start(starter: Starter, plans: Sequence[LevelPlan]) -> Start:
    """Super-topics that start alike stay alike, so each starts with sub-topics of its own."""
    plan = plans[-1]
    if len(plans) == 1:
        return starter.start(plan)
    phi = starter.start(plans[0]).phi
    supers = plans[0].topics
    parent = Inference(phi, starter.problem.words.kappa, np.zeros(supers, np.float32), plan.document_passes, 0.0)
    start = starter.start(plan, parent, supers)
    if plan.start == "random":
        return replace(start, psi=np.random.default_rng(starter.seed).dirichlet(np.ones(plan.topics), supers).T)
    return start
