"""The workflows that make a model from documents: train, update and add-level. Each reads, learns and finishes."""

import logging
from dataclasses import replace

from hartm_spark.analysis.changes import with_changes
from hartm_spark.analysis.diagnosis import diagnose
from hartm_spark.analysis.documents.carrying import Carrying
from hartm_spark.analysis.language_topics import language_warnings
from hartm_spark.analysis.map.layout import layout_of
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.occurrences import Evidence
from hartm_spark.corpus.advice import too_many_topics
from hartm_spark.corpus.copies.counts import with_copies_discounted
from hartm_spark.corpus.rare_words import RareWords
from hartm_spark.corpus.vocabulary import fit_vocabulary, in_column_order
from hartm_spark.errors import NothingToLearnError, Words
from hartm_spark.inputs.objects import CountMatrix
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import UpdateRecord
from hartm_spark.training import deepening, hierarchy, lsi, updating
from hartm_spark.training.growth import with_rare_words
from hartm_spark.training.privacy import made_private
from hartm_spark.tree.dealing import dealing_of_level, dealing_of_update
from hartm_spark.workflows.deployment.gate import unknown_share
from hartm_spark.workflows.deployment.lineage import repeats
from hartm_spark.workflows.documents import known_tokens
from hartm_spark.workflows.history import History
from hartm_spark.workflows.models import OpenModel
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.rewriting import logged_estimates
from hartm_spark.workflows.training_run import Target, TrainingRun, training_run

log = logging.getLogger(__name__)


def train(request: Request, target: Target) -> OpenModel:
    with training_run("train", request, target) as run:
        settings = run.read.settings
        pipeline, seen = fit_vocabulary(run.documents, settings, run.read.documents)
        if isinstance(request.documents, CountMatrix):
            pipeline = in_column_order(pipeline, request.documents.tokens, settings)
        run = run.with_copies(pipeline)
        pipeline = with_copies_discounted(pipeline, run.documents)
        if settings.model == "lsi":
            return run.finish(lsi.train(run.documents, settings, run.progress, pipeline))
        model, plan = hierarchy.train(run.documents, settings, run.progress, pipeline, run.checkpoints)
        rare = RareWords().plus(seen, pipeline.caseless, pipeline.vocabulary)
        model = with_rare_words(model, rare)
        model = with_names(model, Evidence(model, run.read.documents))
        warnings = [*too_many_topics(run.documents.census, plan.levels[-1].topics), *diagnosis(model)]
        return run.finish(model, plan, [*warnings, *language_warnings(model, run.read.documents)])


def update(source: OpenModel, request: Request, limits: updating.UpdateLimits, target: Target) -> OpenModel:
    """Train on from a model, which is only read."""
    stored = source.model.with_topics("update")
    stored.check_trainable()
    with training_run("update", request, target, source) as run:
        assert run.history
        counts = run.history.matched.counts
        if len(run.history.matched.sieve.new):
            try:
                return _learn_new(run, run.history, next_version(stored, run.read.private), limits)
            except NothingToLearnError:
                if not counts.again:  # Among known documents, a few empty new ones are no mistake.
                    raise
        old = next_version(stored, run.read.private, relabelled=False)
        updating.asked_levels(old, run.read.settings)  # Settings that an update refuses are refused here too.
        log.info("The model has learnt all that it can from these documents already, so its topics stay as they are")
        nothing = UpdateRecord(documents=counts, fade=0, new_topics=0, words={"added": 0, "dropped": 0})
        return run.finish(replace(old, record=old.record.changed(update=nothing)))


def _learn_new(run: TrainingRun, history: History, old: Hierarchy, limits: updating.UpdateLimits) -> OpenModel:
    whole = history.only_new(run.read.documents)
    documents = whole if run.documents is run.read.documents else history.only_new(run.documents)
    model, plan = updating.update(
        old, documents, run.read.settings, limits, run.progress, run.checkpoints, whole,
        remaining=history.matched.remaining, in_use=lambda: history.topics_in_use,
    )  # fmt: skip
    model = replace(model, record=model.record.changed(documents=old.record.counted + whole.census.documents))
    if "embedding_model" in old.reading and (encoder := run.read.settings.embedding_model):  # It may have new words.
        model = replace(model, reading=old.reading | {"embedding_model": encoder})
    unseen = max(history.matched.counts.total - run.read.documents.census.documents, 0)
    born = {topic.id for topic in model.subjects} - {topic.id for topic in old.subjects}
    model = with_changes(old, model, Evidence(model, run.read.documents, unseen, born))
    assert model.record.update
    changes = model.record.update.changed(documents=history.matched.counts, unknown_share=unknown_share(old, whole))
    record = model.record.changed(update=changes.changed(with_stop_words=False))
    gone = {topic.id for topic in old.subjects} - {topic.id for topic in model.subjects}
    carry = None
    if gone and gone & history.topics_in_use:
        carry = Carrying.of(old, [dealing_of_update(old, model)], model)
    warnings = diagnosis(model)
    if model.pipeline.spoken != old.pipeline.spoken:  # Of a known language, a batch may well have one subject.
        warnings += language_warnings(model, whole)
    return run.finish(replace(model, record=record), plan, warnings, carry=carry)


def add_level(source: OpenModel, request: Request, replace_last: bool, target: Target) -> OpenModel:
    """The request's settings have one level, the new one."""
    stored = source.model.with_topics("add-level")
    kept = deepening.kept_levels(stored, request.settings.resolve(request.settings.levels[0]), replace_last)
    with training_run("add-level", request, target, source) as run:
        old = next_version(stored, run.read.private)
        known_tokens(old, run.documents)
        model, plan = deepening.add_level(old, kept, run.documents, run.read.settings, run.progress)
        model = with_names(model, Evidence(model, run.read.documents))
        carry = Carrying.of(old, [dealing_of_level(old, model)], model)
        return logged_estimates(old, run.finish(model, plan, diagnosis(model), counted=False, carry=carry))


def next_version(model: Hierarchy, private: bool, relabelled: bool = True) -> Hierarchy:
    """What an update, an edit or a new level starts from. `relabelled` is whether it will label anew."""
    versions = list(dict.fromkeys([*model.record.earlier_versions, model.version]))
    record = model.record.with_update_past().changed(documents=model.record.counted, repeats=repeats(model))
    model = replace(model, record=record.changed(earlier_versions=versions, map=layout_of(model).divisions))
    if relabelled:  # The new table comes from the edited topics themselves.
        model = replace(model, unedited_levels=[], steps=())
    return with_names(made_private(model)) if private else model


def diagnosis(model: Hierarchy) -> list[Words]:
    """Warnings about a model whose topics have their names."""
    return list(diagnose(model, tuple(model.record.settings.get("language") or ())))
