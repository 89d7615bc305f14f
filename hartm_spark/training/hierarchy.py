"""Train a hierarchy from the top down."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from hartm_spark.analysis.diagnosis import diagnose, unsegmented
from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.budget import Need
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.corpus.sums import Layout
from hartm_spark.corpus.vocabulary import fit_pipeline, spoken_languages
from hartm_spark.corpus.weighting import with_term_weights
from hartm_spark.em.init import sizing
from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import Parent, Problem, Start, Trained, most_passes, train_level
from hartm_spark.em.regularizers.interlevel import ParentTopics, Pseudodocuments
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.settings import LevelSettings, Settings, parse_settings
from hartm_spark.storage.checkpoints import Checkpoints
from hartm_spark.training import classics
from hartm_spark.training.assembly import assemble, without_dead
from hartm_spark.training.progress import Progress
from hartm_spark.training.seeds import seed_distributions

log = logging.getLogger(__name__)

_HOLDOUT_SHARE, _HOLDOUT_DOCUMENTS, _HOLDOUT_FROM = 0.05, 5000, 500
_ONLINE_FROM = 300_000
_MINIBATCH_DOCUMENTS, _MINIBATCHES = 100_000, (8, 32)


def train(
    collection: Collection,
    settings: Settings,
    progress: Progress,
    pipeline: Pipeline | None = None,
    checkpoints: Checkpoints | None = None,
) -> Hierarchy:
    if settings.model == "lsi":
        raise InputError("model=lsi gives no topics; it goes with hartm train and hartm_spark.fit only")
    pipeline = with_term_weights(collection, pipeline or fit_pipeline(collection, settings), settings)
    checkpoints = checkpoints or Checkpoints()
    read = what_was_read(collection.census, pipeline)
    sizes = [level.topics for level in settings.levels] or [sizing.MOST_TOPICS]
    problem = pose(collection, pipeline, settings, sizes)

    # BLAS rounds differently on different numbers of threads, and a clustering magnifies the last bit.
    with threadpool_limits(1):
        starter, evidence = Starter(problem, max(sizes), settings.seed), None
        if not settings.levels:
            sizes, evidence = sizing.choose_levels(starter)
            sizes = sizes if settings.model == "hartm" else classics.sizes_for(settings.model, sizes)
            settings = parse_settings(settings.model_dump(exclude_unset=True), {"levels": sizes})
        plans = [settings.resolve(level) for level in settings.levels]
        if settings.model in ("lda", "pachinko"):
            levels = classics.bayesian_levels(starter, plans, progress)
        else:
            levels = _levels(collection, starter, plans, progress, checkpoints)

    model = Hierarchy(pipeline, levels, settings.reading(), kind=settings.model)
    spoken = spoken_languages(settings, pipeline.running_text)
    warnings, holdout = warn_about(model, spoken), problem.corpus.layout.holdout
    resolved = settings.model_copy(update={"levels": tuple(plans), "language": spoken, "holdout": holdout})
    notes = {"settings": resolved.model_dump(mode="json"), "read": read, "sizing": evidence, "warnings": warnings}
    return replace(model, notes=notes)


def _levels(
    collection: Collection, starter: Starter, plans: list[LevelSettings], progress: Progress, checkpoints: Checkpoints
) -> list[LevelState]:
    problem, pipeline = starter.problem, starter.problem.pipeline
    seeds = [seed_distributions(collection, pipeline, plan) for plan in plans]
    described = [[plan.model_dump(mode="json") for plan in plans], starter.most_topics, pipeline.weak_words]
    if any(rule.python or rule.edges for plan in plans for rule in plan.regularizers):
        checkpoints = Checkpoints()  # A change in a user's code or graph would go unnoticed.
    checkpoints.begin(problem, described, seeds)
    levels: list[LevelState] = []
    for number, (plan, seeded) in enumerate(zip(plans, seeds, strict=True), 1):
        above, place = levels[-1] if levels else None, (number, len(plans))
        levels.append(checkpoints.level(number, partial(next_level, starter, plan, above, seeded, place, progress)))
    return levels


def pose(collection: Collection, pipeline: Pipeline, settings: Settings, sizes: list[int]) -> Problem:
    """Check that levels of these sizes fit in memory, and encode the documents."""
    need = Need(len(pipeline), sizes)
    collection.check_memory(need)
    log.info("Memory: about %.1f GB on the driver and %.1f GB per executor", need.driver / 1e9, need.task / 1e9)
    layout = _layout(collection.census.documents, settings)
    problem = Problem.of(collection.encode(pipeline, layout), pipeline)
    if not problem.documents:  # So few distinct documents that all of them were held out.
        problem = Problem.of(collection.encode(pipeline, replace(layout, holdout=0)), pipeline)
    if not problem.documents:
        raise InputError("no document has both a known word and a weight above 0")
    return problem


def pseudodocuments(problem: Problem, plan: LevelSettings, above: LevelState | None) -> Pseudodocuments | None:
    if above is None:
        return None
    p_a = np.array([topic.share for topic in above.subjects])
    return Pseudodocuments(above.n_wt[:, : len(p_a)], problem.pipeline.kappa, p_a, plan.parent_weight)


def _tie(problem: Problem, plan: LevelSettings, above: LevelState | None) -> Parent:
    parent = pseudodocuments(problem, plan, above)
    if above and parent and plan.interlevel == "theta":
        return ParentTopics(replace(above.inference), parent.p_a, plan.parent_weight * problem.mean_length)
    return parent


def run_level(
    problem: Problem,
    plan: LevelSettings,
    start: Callable[[], Start],
    parent: Parent,
    place: tuple[int, int],
    progress: Progress,
) -> Trained:
    """`place` is the level's number, and how many levels there are."""
    progress.level_started(*place, plan.topics, most_passes(plan, problem.corpus.layout.minibatches))
    try:
        return train_level(problem, plan, start(), parent, progress.pass_done)
    finally:
        progress.level_done()


def warn_about(model: Hierarchy, spoken: tuple[str, ...]) -> list[str]:
    warnings = [*unsegmented(model.pipeline), *diagnose(model, spoken)]
    for warning in warnings:
        log.warning(warning)
    return warnings


def next_level(
    starter: Starter,
    plan: LevelSettings,
    above: LevelState | None,
    seeds: np.ndarray,
    place: tuple[int, int],
    progress: Progress,
) -> LevelState:
    def start() -> Start:
        # A copy of the parent's inference, so that its padded Φ is freed after use.
        parent, parents = (replace(above.inference), len(above.psi)) if above else (None, 0)
        return starter.start(plan, parent, parents, seeds)

    problem = starter.problem
    trained = run_level(problem, plan, start, _tie(problem, plan, above), place, progress)
    if any(rule.kind == "topic_selection" for rule in plan.regularizers):
        asked, (plan, trained, _) = plan.topics, without_dead(problem, plan, trained)
        log.info("Topic selection kept %d of %d topics", plan.topics, asked)
    return assemble(problem, plan, trained, above)


def _layout(documents: int, settings: Settings) -> Layout:
    holdout = settings.holdout
    if holdout is None:
        holdout = min(_HOLDOUT_SHARE, _HOLDOUT_DOCUMENTS / documents) if documents >= _HOLDOUT_FROM else 0.0
    algorithms = {settings.resolve(level).algorithm for level in settings.levels} or {settings.algorithm}
    online = "online" in algorithms or ("auto" in algorithms and documents >= _ONLINE_FROM)
    minibatches = int(np.clip(documents // _MINIBATCH_DOCUMENTS, *_MINIBATCHES)) if online else 1
    return Layout(settings.seed, holdout, min(minibatches, max(1, documents // 100)))
