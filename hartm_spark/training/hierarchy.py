"""Train a hierarchy from the top down."""

from dataclasses import replace

from threadpoolctl import threadpool_limits

from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.vocabulary import fit_pipeline
from hartm_spark.corpus.weighting import with_term_weights
from hartm_spark.em.init.start import Starter
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.record import ReadCounts, TrainingRecord
from hartm_spark.settings import Settings
from hartm_spark.training import classics, sizing
from hartm_spark.training.checkpoints import Checkpoints
from hartm_spark.training.editing.decisions import with_decisions
from hartm_spark.training.levels import Learnt, accept, count_documents, new_level
from hartm_spark.training.plan import Plan
from hartm_spark.training.planning import VARIATIONAL, plan_new_levels
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.categories import Category, categories_by_level, with_labels_as_seeds, with_room
from hartm_spark.training.taxonomy.checks import unfilled_seeds
from hartm_spark.training.taxonomy.spare import may_have_spare_topics, without_spare_topics
from hartm_spark.training.taxonomy.teaching import with_classifier
from hartm_spark.tree.agreeing_levels import with_agreement


def train(
    collection: Collection,
    settings: Settings,
    progress: Progress,
    pipeline: Pipeline | None = None,
    checkpoints: Checkpoints | None = None,
) -> Learnt:
    """Count, plan, learn and record. Without a `pipeline`, the vocabulary is chosen from the collection."""
    settings = with_labels_as_seeds(collection, settings)
    pipeline = with_term_weights(collection, pipeline or fit_pipeline(collection, settings), settings)
    read = ReadCounts(**what_was_read(collection.census, pipeline))
    problem = count_documents(collection, pipeline, settings)
    most_topics = max((level.topics for level in settings.levels), default=sizing.MOST_TOPICS)
    starter = Starter(problem, most_topics, settings.seed)

    # BLAS rounds differently on different numbers of threads, and a clustering magnifies the last bit.
    with threadpool_limits(1):
        evidence = None
        if not settings.levels:
            collection.check_memory(MemoryEstimate(len(pipeline), [most_topics]))  # for the trials
            sizes, evidence = sizing.choose_levels(starter, pipeline)
            settings = with_room(settings, classics.sizes_for(settings.model, sizes))
        chosen = evidence is not None
        plan = plan_new_levels(starter, pipeline, settings, sizes_chosen=chosen)
        categories = categories_by_level(collection, pipeline, settings)
        if chosen and may_have_spare_topics(settings, categories[0]):
            collection.check_memory(plan.memory)  # Looking for gaps takes the start's.
            settings = without_spare_topics(settings, starter, categories[0])
            plan = plan_new_levels(starter, pipeline, settings, sizes_chosen=chosen)
        accept(plan, collection)

        checkpoints = checkpoints or Checkpoints()
        examples = [category.examples.keys for level in categories for category in level]
        checkpoints.begin(problem, pipeline, plan, [settings.model, most_topics], examples)
        if settings.model in VARIATIONAL:
            levels = classics.bayesian_levels(starter, pipeline, plan, progress, checkpoints)
        else:
            levels = _levels(starter, pipeline, plan, categories, progress, checkpoints)
        for depth, seeded in enumerate(categories):
            levels[depth] = with_classifier(
                levels[: depth + 1], seeded, starter, collection, pipeline, settings.seed_column
            )

    language = pipeline.spoken.languages or settings.language or ()
    used = settings.model_copy(update={"levels": plan.asked, "language": language, "holdout": plan.layout.holdout})
    record = TrainingRecord(settings=used.model_dump(mode="json"), read=read, sizing=evidence)
    model = with_decisions(Hierarchy(pipeline, levels, settings.reading(), record, settings.model), plan.shapes)
    if model.kind == "hartm":
        model = with_agreement(model, plan.shapes)
    record = model.record.changed(warnings=list(unfilled_seeds(model, categories, starter)))
    return Learnt(replace(model, record=record), plan)


def _levels(
    starter: Starter,
    pipeline: Pipeline,
    plan: Plan,
    categories: list[list[Category]],
    progress: Progress,
    checkpoints: Checkpoints,
) -> list[LevelState]:
    levels: list[LevelState] = []
    for (number, level_plan), seeded in zip(plan.numbered(), categories, strict=True):
        level = checkpoints.finished(number)
        if level is None:
            above = levels[-1] if levels else None
            with progress.level(number, plan.depth, level_plan.topics, level_plan.passes):
                level = new_level(starter, pipeline, level_plan, above, seeded, progress, checkpoints.snapshots(number))
            checkpoints.keep(number, level)
        levels.append(level)
    return levels
