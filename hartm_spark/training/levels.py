"""The steps that train, update and add-level share: count the documents, accept a plan, and fit a level."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.discovery.common_texts import common_texts
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.init.start import Starter
from hartm_spark.em.iteration import Parent
from hartm_spark.em.level import Trained, train_level
from hartm_spark.em.matrices import part
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.interlevel import ParentTopics
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Snapshots
from hartm_spark.errors import NothingToLearnError
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.runtime import return_freed_memory
from hartm_spark.settings import Settings
from hartm_spark.training.assembly import assemble, without_dead
from hartm_spark.training.plan import Plan
from hartm_spark.training.planning import plan_layout
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.categories import Category
from hartm_spark.training.taxonomy.start import grouped_start

log = logging.getLogger(__name__)


class Learnt(NamedTuple):
    model: Hierarchy  # Its new topics have no names yet.
    plan: Plan


def count_documents(collection: Collection, pipeline: Pipeline, settings: Settings) -> Problem:
    """Encode the documents, for all levels."""
    layout = replace(plan_layout(collection.census.documents, settings), common_texts=common_texts(collection))
    problem = Problem.of(collection.encode(pipeline, layout), pipeline)
    if not problem.documents:  # So few distinct documents that all of them were held out.
        problem = Problem.of(collection.encode(pipeline, replace(layout, holdout=0)), pipeline)
    if not problem.documents:
        raise NothingToLearnError("no document has both a known word and a weight above 0")
    return problem


def accept(plan: Plan, collection: Collection) -> None:
    """Log the plan, and refuse it if it does not fit in memory."""
    for line in plan.lines():
        log.info("%s", line)
    collection.check_memory(plan.memory)


def new_level(
    starter: Starter,
    pipeline: Pipeline,
    plan: LevelPlan,
    above: LevelState | None,
    categories: Sequence[Category],
    progress: Progress,
    snapshots: Snapshots = NO_SNAPSHOTS,
    hidden_parents: int = 0,
) -> LevelState:
    """Train a level from a fresh start. The last `hidden_parents` topics above get one child each."""
    if plan.start == "groups":
        start = grouped_start(starter, plan, list(categories), above, hidden_parents)
    elif above:  # A copy of the parent's inference, so that its padded Φ is freed after use.
        start = starter.start(plan, replace(above.inference), len(above.psi))
    else:
        start = starter.start(plan)
    if plan.sparse and plan.topics >= starter.most_topics:  # No start follows, and its sample may take gigabytes.
        starter.forget()
    trained = train_under(starter.problem, plan, start, above, progress, snapshots)
    del start  # Assembling takes memory too.
    return_freed_memory()
    if plan.drops_dead:
        trained, alive = without_dead(pipeline, plan.topics, trained, spared=range(len(categories)))
        log.info("Topic selection kept %d of %d topics", len(alive), plan.topics)
    return assemble(pipeline, trained, above, plan, [category.binding(pipeline, above) for category in categories])


def train_under(
    problem: Problem, plan: LevelPlan, start: Start, above: LevelState | None, progress: Progress, snapshots: Snapshots
) -> Trained:
    """Run EM, tied to the level above by the parents' words, or by each document's mixture of parents."""
    parent: Parent = pseudodocuments(problem, plan, above) if above else None
    if above and parent and plan.interlevel == "theta":
        parent = ParentTopics(replace(above.inference), parent.p_a, plan.parent_weight * problem.mean_length)
    return train_level(problem, plan, start, parent, progress.pass_done, snapshots)


def pseudodocuments(problem: Problem, plan: LevelPlan, above: LevelState) -> Pseudodocuments:
    """The parent topics, each as a document for the level below to explain."""
    p_a = np.array([topic.share for topic in above.subjects])
    return Pseudodocuments(part(above.n_wt, topics=slice(len(p_a))), problem.words.kappa, p_a, plan.parent_weight)
