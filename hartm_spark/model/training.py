"""Train a hierarchy from the top down."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from hartm_spark.em import sizing
from hartm_spark.em.corpus import Layout
from hartm_spark.em.interlevel import Pseudodocuments
from hartm_spark.em.level import Problem, Start, Trained, most_passes, train_level
from hartm_spark.em.start import Starter
from hartm_spark.model.assembly import assemble
from hartm_spark.model.budget import Need
from hartm_spark.model.checkpoints import Checkpoints
from hartm_spark.model.collection import Collection
from hartm_spark.model.diagnosis import diagnose, unsegmented
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.seeds import seed_distributions
from hartm_spark.settings import LevelSettings, Settings
from hartm_spark.text.census import Census
from hartm_spark.text.pipeline import Pipeline
from hartm_spark.text.vocabulary import fit_pipeline, spoken_languages

log = logging.getLogger(__name__)

_HOLDOUT_SHARE, _HOLDOUT_DOCUMENTS, _HOLDOUT_FROM = 0.05, 5000, 500
_ONLINE_FROM = 300_000
_MINIBATCH_DOCUMENTS, _MINIBATCHES = 100_000, (8, 32)


class Progress:
    """Told of each level and each pass. This one ignores them."""

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        """`passes` is the most that may run."""

    def pass_done(self, record: dict[str, Any]) -> None:
        """`record` is the pass's entry in the level's history."""

    def level_done(self) -> None:
        """No more passes follow for this level."""


def train(
    collection: Collection,
    settings: Settings,
    progress: Progress,
    pipeline: Pipeline | None = None,
    checkpoints: Checkpoints | None = None,
) -> Hierarchy:
    pipeline, checkpoints = pipeline or fit_pipeline(collection, settings), checkpoints or Checkpoints()
    read = what_was_read(collection.census, pipeline)
    sizes = [level.topics for level in settings.levels] or [sizing.MOST_TOPICS]
    problem = pose(collection, pipeline, settings, sizes)

    # BLAS rounds differently on different numbers of threads, and a clustering magnifies the last bit.
    with threadpool_limits(1):
        starter, evidence = Starter(problem, max(sizes), settings.seed), None
        if not settings.levels:
            sizes, evidence = sizing.choose_levels(starter)
            settings = settings.model_copy(update={"levels": tuple(LevelSettings(topics=size) for size in sizes)})
        plans = [settings.resolve(level) for level in settings.levels]
        seeds = [seed_distributions(collection, pipeline, plan) for plan in plans]
        described = [[plan.model_dump(mode="json") for plan in plans], starter.most_topics, pipeline.weak_words]
        checkpoints.begin(problem, described, seeds)
        levels: list[LevelState] = []
        for number, (plan, seeded) in enumerate(zip(plans, seeds, strict=True), 1):
            above, place = levels[-1] if levels else None, (number, len(plans))
            levels.append(checkpoints.level(number, partial(_level, starter, plan, above, seeded, place, progress)))

    model = Hierarchy(pipeline, levels, settings.reading())
    spoken = spoken_languages(settings, pipeline.running_text)
    warnings, holdout = warn_about(model, spoken), problem.corpus.layout.holdout
    resolved = settings.model_copy(update={"levels": tuple(plans), "language": spoken, "holdout": holdout})
    notes = {"settings": resolved.model_dump(mode="json"), "read": read, "sizing": evidence, "warnings": warnings}
    return replace(model, notes=notes)


def pose(collection: Collection, pipeline: Pipeline, settings: Settings, sizes: list[int]) -> Problem:
    """Check that levels of these sizes fit in memory, and encode the documents."""
    need = Need(len(pipeline), sizes)
    collection.check_memory(need)
    log.info("Memory: about %.1f GB on the driver and %.1f GB per executor", need.driver / 1e9, need.task / 1e9)
    layout = _layout(collection.census.documents, settings)
    problem = Problem.of(collection.encode(pipeline, layout), pipeline)
    if not problem.documents:  # So few distinct documents that all of them were held out.
        problem = Problem.of(collection.encode(pipeline, replace(layout, holdout=0)), pipeline)
    return problem


def pseudodocuments(problem: Problem, plan: LevelSettings, above: LevelState | None) -> Pseudodocuments | None:
    if above is None:
        return None
    p_a = np.array([topic.share for topic in above.subjects])
    return Pseudodocuments(above.n_wt[:, : len(p_a)], problem.pipeline.kappa, p_a, plan.parent_weight)


def run_level(
    problem: Problem,
    plan: LevelSettings,
    start: Callable[[], Start],
    parent: Pseudodocuments | None,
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


def _level(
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
    trained = run_level(problem, plan, start, pseudodocuments(problem, plan, above), place, progress)
    return assemble(problem, plan, trained, above)


def _layout(documents: int, settings: Settings) -> Layout:
    holdout = settings.holdout
    if holdout is None:
        holdout = min(_HOLDOUT_SHARE, _HOLDOUT_DOCUMENTS / documents) if documents >= _HOLDOUT_FROM else 0.0
    algorithms = {settings.resolve(level).algorithm for level in settings.levels} or {settings.algorithm}
    online = "online" in algorithms or ("auto" in algorithms and documents >= _ONLINE_FROM)
    minibatches = int(np.clip(documents // _MINIBATCH_DOCUMENTS, *_MINIBATCHES)) if online else 1
    return Layout(settings.seed, holdout, min(minibatches, max(1, documents // 100)))


def what_was_read(census: Census, pipeline: Pipeline) -> dict[str, Any]:
    modalities = {}
    for modality in pipeline.modalities:
        rows = pipeline.vocabulary[modality.rows]
        is_main = modality is pipeline.main
        words = rows.filter(~pc.match_substring(pc.field("token"), " ")) if is_main and pipeline.phrases else rows
        total = census.named(pipeline.main.name)[modality.name]
        kept = pc.sum(words["count"]).as_py() or 0.0
        found = {"words": len(words), "phrases": len(rows) - len(words), "kept": kept, "dropped": max(total - kept, 0)}
        modalities[modality.name] = found
        log.info(
            "%s: %s words%s; %s tokens kept, %s dropped", modality.name, f"{len(words):,}",
            f" and {found['phrases']:,} phrases" * bool(found["phrases"]), f"{kept:,.0f}", f"{found['dropped']:,.0f}",
        )  # fmt: skip
    return {"documents": census.documents, "empty": census.empty, "modalities": modalities}
