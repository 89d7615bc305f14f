"""Add a level under a trained model, or train its last level again. The levels above do not change."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.collection import Collection
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import scaled
from hartm_spark.em.problem import Problem
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.settings import LevelSettings, Settings
from hartm_spark.training.editing import decisions
from hartm_spark.training.editing.births import births_after_level
from hartm_spark.training.levels import Learnt, accept, count_documents, new_level
from hartm_spark.training.plan import Plan
from hartm_spark.training.planning import plan_new_levels
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.categories import categories_by_level, with_labels_as_seeds
from hartm_spark.training.taxonomy.checks import unfilled_seeds
from hartm_spark.training.taxonomy.teaching import with_classifier
from hartm_spark.tree.agreeing_levels import with_agreement


def kept_levels(old: Hierarchy, level: LevelSettings, replace_last: bool) -> int:
    """How many levels stay above the new one. Refuses a level that cannot go under them."""
    old.check_trainable()
    topics = level.topics
    kept = len(old.levels) - replace_last
    if kept and topics <= (above := len(old.levels[kept - 1].psi)):
        raise InputError(
            Message(Option("topics", topics), f": the new level needs more topics than the {above} above it")
        )
    if kept and topics < above * level.min_children:
        raise InputError(
            f"setting min_children: the {above} topics above need {level.min_children} or more children each, "
            f"which takes {above * level.min_children} topics, not {topics}"
        )
    return kept


def add_level(old: Hierarchy, kept: int, collection: Collection, settings: Settings, progress: Progress) -> Learnt:
    """`settings` has one level, the new one, which goes under the first `kept`. The vocabulary is the model's."""
    if changed := settings.model_fields_set & {"model", "local_weight", "global_weight", "repeat_limit"}:
        raise InputError(Message("setting ", Option(min(changed)), ": a new level takes it from the model"))
    settings = with_labels_as_seeds(collection, settings)
    levels = decisions.revealed(old).levels[:kept]
    # A hidden topic gets a child of its own, which is hidden too. Otherwise its words would come back below it.
    hidden_parents = len(old.levels[kept - 1].hidden) if kept else 0
    problem = count_documents(collection, old.pipeline, settings)
    starter = Starter(problem, settings.levels[0].topics + hidden_parents, settings.seed)

    plan = plan_new_levels(starter, old.pipeline, settings, levels, hidden_parents)
    accept(plan, collection)

    (own,) = plan.levels
    above = _weighed(levels[-1], problem) if levels else None
    categories = categories_by_level(collection, old.pipeline, settings)[0]
    with threadpool_limits(1), progress.level(plan.depth, plan.depth, own.topics, own.passes):
        level = new_level(starter, old.pipeline, own, above, categories, progress, hidden_parents=hidden_parents)
        level = with_classifier([*levels, level], categories, starter, collection, old.pipeline, settings.seed_column)

    model = _joined(old, levels, level, plan, hidden_parents)
    asked = [*old.record.settings["levels"][:kept], plan.asked[0].model_dump(mode="json")]
    record = old.record.changed(
        settings=old.record.settings | {"model": "hartm", "levels": asked},
        sizing=None,
        update=None,
        births=births_after_level(model),
        last_topic_numbers=old.last_numbers(),
        warnings=list(unfilled_seeds(model, [*[[]] * kept, categories], starter)),
    )
    return Learnt(replace(model, record=record, kind="hartm"), plan)


def _weighed(above: LevelState, problem: Problem) -> LevelState:
    """The parents weigh as much against these documents as they would against their own."""
    size = (problem.n_w + problem.held_out_n_w).sum(dtype=np.float64) / topic_sums(above.n_wt).sum()
    return replace(above, n_wt=scaled(above.n_wt, size))


def _joined(old: Hierarchy, levels: list[LevelState], level: LevelState, plan: Plan, hidden_parents: int) -> Hierarchy:
    """The new level under the kept `levels`, with fresh ids, and with the user's edits in force again."""
    kept = plan.kept
    level = _numbered_from(level, [*old.last_numbers(), 0][kept] + 1)
    under_hidden = np.flatnonzero(level.psi[:, level.psi.shape[1] - hidden_parents :].any(1))
    hidden = decisions.hidden_ids(old) | {level.topics[column].id for column in under_hidden}
    model = decisions.with_decisions(replace(old, levels=[*levels, level]), plan.shapes, hidden)
    # The shares above change only if they counted a move on the level that is now replaced.
    if not any(topic.binding.parents for replaced in old.levels[kept:] for topic in replaced.subjects):
        model = replace(model, levels=[*old.levels[:kept], model.levels[-1]])
    return with_agreement(model, plan.shapes)


def _numbered_from(level: LevelState, first: int) -> LevelState:
    topics = [replace(topic, id=f"L{topic.level}T{number}") for number, topic in enumerate(level.subjects, first)]
    return replace(level, topics=topics + level.topics[len(topics) :])
