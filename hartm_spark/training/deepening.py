"""Add a level under a trained model, or train its last level again. The levels above do not change."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.collection import Collection
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import scaled
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.settings import LevelSettings, Settings
from hartm_spark.training.editing import decisions
from hartm_spark.training.levels import first_cells, new_level, prepare_problem
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.categories import categories_by_level, with_labels_as_seeds
from hartm_spark.training.taxonomy.checks import unfilled_seeds
from hartm_spark.tree.agreeing_levels import with_agreement


def kept_levels(old: Hierarchy, plan: LevelSettings, replace_last: bool) -> int:
    """How many levels stay above the new one. Refuses a level that cannot go under them."""
    old.check_trainable()
    topics = plan.topics
    kept = len(old.levels) - replace_last
    if kept and topics <= (above := len(old.levels[kept - 1].psi)):
        raise InputError(f"--topics {topics}: the new level needs more topics than the {above} above it")
    if kept and topics < above * plan.min_children:
        raise InputError(
            f"setting min_children: the {above} topics above need {plan.min_children} or more children each, "
            f"which takes {above * plan.min_children} topics, not {topics}"
        )
    return kept


def add_level(old: Hierarchy, kept: int, collection: Collection, settings: Settings, progress: Progress) -> Hierarchy:
    """`settings` has one level, the new one, which goes under the first `kept`. The vocabulary is the model's."""
    changed = settings.model_fields_set & {"model", "local_weight", "global_weight", "repeat_limit"}
    if changed:
        raise InputError(f"setting {min(changed)}: a new level takes it from the model")
    settings = with_labels_as_seeds(collection, settings)
    plan = settings.resolve(settings.levels[0])
    levels = decisions.revealed(old).levels[:kept]
    # A hidden topic gets a child of its own, which is hidden too. Otherwise its words would come back below it.
    hidden_parents = len(old.levels[kept - 1].hidden) if kept else 0
    wider = plan.model_copy(update={"topics": plan.topics + hidden_parents})
    sizes = [*(len(level.psi) for level in levels), wider.topics]
    cells = [*(level.inference.cells for level in levels), None if hidden_parents else first_cells(settings, wider)]
    problem = prepare_problem(collection, old.pipeline, settings, sizes, cells)
    above = None
    if levels:  # The parents weigh as much against these documents as they would against their own.
        size = (problem.n_w + problem.held_out_n_w).sum(dtype=np.float64) / topic_sums(levels[-1].n_wt).sum()
        above = replace(levels[-1], n_wt=scaled(levels[-1].n_wt, size))
    categories = categories_by_level(collection, old.pipeline, settings)[0]
    with threadpool_limits(1):
        starter = Starter(problem, wider.topics, settings.seed)
        place = kept + 1, kept + 1
        level = new_level(starter, wider, above, categories, place, progress, hidden_parents=hidden_parents)

    numbers = old.last_numbers()
    level = _numbered_from(level, [*numbers, 0][kept] + 1)
    under_hidden = np.flatnonzero(level.psi[:, level.psi.shape[1] - hidden_parents :].any(1))
    hidden = decisions.hidden_ids(old) | {level.topics[column].id for column in under_hidden}
    model = decisions.with_decisions(replace(old, levels=[*levels, level]), [*[None] * kept, plan], hidden)
    # The shares above change only if they counted a move on the level that is now replaced.
    if not any(topic.binding.parents for replaced in old.levels[kept:] for topic in replaced.subjects):
        model = replace(model, levels=[*old.levels[:kept], model.levels[-1]])
    model = with_agreement(model, [*[None] * kept, plan])
    plans = [*old.record.settings["levels"][:kept], plan.model_dump(mode="json")]
    record = old.record.changed(
        settings=old.record.settings | {"model": "hartm", "levels": plans},
        sizing=None,
        update=None,
        last_topic_numbers=numbers,
        warnings=list(unfilled_seeds(model, [*[[]] * kept, categories], starter)),
    )
    return replace(model, record=record, kind="hartm")


def _numbered_from(level: LevelState, first: int) -> LevelState:
    topics = [replace(topic, id=f"L{topic.level}T{number}") for number, topic in enumerate(level.subjects, first)]
    return replace(level, topics=topics + level.topics[len(topics) :])
