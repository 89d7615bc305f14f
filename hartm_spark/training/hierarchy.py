"""Train a hierarchy from the top down."""

from dataclasses import replace
from functools import partial

from threadpoolctl import threadpool_limits

from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.advice import too_many_topics
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import fit_pipeline, spoken_languages
from hartm_spark.corpus.weighting import with_term_weights
from hartm_spark.em.init import sizing
from hartm_spark.em.init.start import Starter
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.record import ReadCounts, TrainingRecord
from hartm_spark.settings import LevelSettings, Settings
from hartm_spark.training import classics
from hartm_spark.training.editing.decisions import with_decisions
from hartm_spark.training.levels import Checkpoints, check_memory, first_cells, new_level, prepare_problem
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.categories import Category, categories_by_level, with_labels_as_seeds, with_room
from hartm_spark.training.taxonomy.checks import unfilled_seeds
from hartm_spark.tree.agreeing_levels import with_agreement


def train(
    collection: Collection,
    settings: Settings,
    progress: Progress,
    pipeline: Pipeline | None = None,
    checkpoints: Checkpoints | None = None,
) -> Hierarchy:
    """The topics have no names yet. Without a `pipeline`, the vocabulary is chosen from the collection."""
    settings = with_labels_as_seeds(collection, settings)
    pipeline = with_term_weights(collection, pipeline or fit_pipeline(collection, settings), settings)
    read = ReadCounts(**what_was_read(collection.census, pipeline))
    sizes, cells = _sizes_and_cells(settings)
    problem = prepare_problem(collection, pipeline, settings, sizes, cells)

    # BLAS rounds differently on different numbers of threads, and a clustering magnifies the last bit.
    with threadpool_limits(1):
        starter = Starter(problem, max(sizes), settings.seed)
        evidence = None
        if not settings.levels:
            sizes, evidence = sizing.choose_levels(starter)
            sizes = sizes if settings.model == "hartm" else classics.sizes_for(settings.model, sizes)
            settings = with_room(settings, sizes)
            # Seeds and min_children can make the levels larger than any that the data would choose.
            check_memory(collection, pipeline, settings, *_sizes_and_cells(settings))
        plans = [settings.resolve(level) for level in settings.levels]
        categories = categories_by_level(collection, pipeline, settings)
        if settings.model in ("lda", "pachinko"):
            levels = classics.bayesian_levels(starter, plans, progress, checkpoints or Checkpoints())
        else:
            levels = _levels(starter, plans, categories, progress, checkpoints or Checkpoints())

    chosen = {
        "levels": tuple(plans),
        "language": spoken_languages(settings, pipeline.running_text),
        "holdout": problem.corpus.layout.holdout,
    }
    resolved = settings.model_copy(update=chosen).model_dump(mode="json")
    record = TrainingRecord(settings=resolved, read=read, sizing=evidence)
    model = with_decisions(Hierarchy(pipeline, levels, settings.reading(), record, settings.model), plans)
    if settings.model == "hartm":
        model = with_agreement(model, plans)
    warnings = [*unfilled_seeds(model, categories, starter), *too_many_topics(collection.census, max(sizes))]
    return replace(model, record=model.record.changed(warnings=warnings))


def _sizes_and_cells(settings: Settings) -> tuple[list[int], list[int | None]]:
    sizes = [level.topics for level in settings.levels] or [sizing.MOST_TOPICS]
    return sizes, [first_cells(settings, settings.resolve(level)) for level in settings.levels]


def _levels(
    starter: Starter,
    plans: list[LevelSettings],
    categories: list[list[Category]],
    progress: Progress,
    checkpoints: Checkpoints,
) -> list[LevelState]:
    examples = [category.examples.keys for level in categories for category in level]
    checkpoints.begin(starter.problem, plans, starter.most_topics, examples)
    levels: list[LevelState] = []
    for number, (plan, seeded) in enumerate(zip(plans, categories, strict=True), 1):
        above = levels[-1] if levels else None
        train_it = partial(new_level, starter, plan, above, seeded, (number, len(plans)), progress)
        levels.append(checkpoints.level(number, train_it))
    return levels
