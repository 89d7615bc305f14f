"""Add a level under a trained model, or train its last level again. The levels above do not change."""

from dataclasses import replace

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.collection import Collection
from hartm_spark.em.init.start import Starter
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import Settings
from hartm_spark.training.levels import new_level, prepare_problem
from hartm_spark.training.progress import Progress
from hartm_spark.training.seeds import seed_distributions


def kept_levels(old: Hierarchy, topics: int, replace_last: bool) -> int:
    old.check_trainable()
    kept = len(old.levels) - replace_last
    if kept and topics <= (above := len(old.levels[kept - 1].psi)):
        raise InputError(f"--topics {topics}: the new level needs more topics than the {above} above it")
    return kept


def add_level(old: Hierarchy, kept: int, collection: Collection, settings: Settings, progress: Progress) -> Hierarchy:
    """`settings` has one level, the new one, which goes under the first `kept`. The vocabulary is the model's."""
    changed = settings.model_fields_set & {"model", "local_weight", "global_weight", "repeat_limit"}
    if changed:
        raise InputError(f"setting {min(changed)}: a new level takes it from the model")
    pipeline, plan, levels = old.pipeline, settings.resolve(settings.levels[0]), old.levels[:kept]
    problem = prepare_problem(collection, pipeline, settings, [*(len(level.psi) for level in levels), plan.topics])
    above = None
    if levels:  # The parents weigh as much against these documents as they would against their own.
        size = (problem.n_w + problem.held_out_n_w).sum(dtype=np.float64) / levels[-1].n_wt.sum(dtype=np.float64)
        above = replace(levels[-1], n_wt=levels[-1].n_wt * np.float32(size))
    with threadpool_limits(1):
        starter, seeds = Starter(problem, plan.topics, settings.seed), seed_distributions(collection, pipeline, plan)
        level = new_level(starter, plan, above, seeds, (kept + 1, kept + 1), progress)

    numbers = old.last_numbers()
    ids = (f"L{kept + 1}T{[*numbers, 0][kept] + column + 1}" for column in range(len(level.psi)))
    topics = [replace(topic, id=name) for topic, name in zip(level.subjects, ids, strict=True)]
    level = replace(level, topics=topics + level.topics[len(topics) :])
    plans = [*old.record.settings["levels"][:kept], plan.model_dump(mode="json")]
    record = old.record.changed(
        settings=old.record.settings | {"model": "hartm", "levels": plans},
        sizing=None,
        update=None,
        last_topic_numbers=numbers,
    )
    return replace(old, levels=[*levels, level], record=record, kind="hartm")
