"""The workflows that make a model from documents: train, update and add-level.

Each writes a model folder at `out`. With no `out`, the model and its documents table stay in memory.
"""

import logging
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import pyarrow as pa

from hartm_spark.analysis.changes import list_changes
from hartm_spark.analysis.diagnosis import diagnose
from hartm_spark.analysis.documents.labelling import Labeller
from hartm_spark.analysis.naming import with_names
from hartm_spark.corpus.advice import long_documents, unspaced_scripts
from hartm_spark.corpus.passages import cut, with_own_snippets
from hartm_spark.corpus.vocabulary import fit_pipeline, in_column_order
from hartm_spark.engines.base import Documents, Engine
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.inputs.objects import CountMatrix
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.model.record import UpdateRecord
from hartm_spark.storage.checkpoints import StoredCheckpoints
from hartm_spark.storage.model_folder import DOCUMENTS, PASSAGES, REJECTS
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.training import deepening, hierarchy, lsi, updating
from hartm_spark.training.levels import Checkpoints
from hartm_spark.training.privacy import made_private
from hartm_spark.training.progress import Progress
from hartm_spark.workflows.documents import known_tokens
from hartm_spark.workflows.models import OpenModel, in_folder, model_output, write_with_report
from hartm_spark.workflows.request import Reading, Request, reading
from hartm_spark.workflows.summary import Summary, level_scores

log = logging.getLogger(__name__)

Learn = Callable[["TrainingInput", Progress, Checkpoints], Hierarchy | Lsi]
_LASTING_KEYS = ("weight_column", "keep_columns", "seed", "holdout")  # Later versions of a model keep them.


@dataclass(frozen=True)
class Target:
    """Where a new model goes, and who watches it being trained."""

    out: str | None = None
    overwrite: bool = False
    progress: Progress = field(default_factory=Progress)
    label: bool = True  # whether a model that stays in memory gets a documents table


@dataclass(frozen=True)
class TrainingInput(Reading):
    """With `passage_length`, its `documents` are the passages."""

    whole: Documents

    @classmethod
    def of(cls, read: Reading) -> Self:
        documents = read.documents
        if length := read.settings.passage_length:
            documents = documents.mapped(partial(cut, length=length))
            log.info("Cut the documents into %s passages", f"{documents.census.documents:,}")
        return cls(documents, read.settings, read.engine, read.documents)

    @property
    def passages(self) -> Documents | None:
        return None if self.documents is self.whole else self.documents


def train(request: Request, target: Target) -> OpenModel:
    def learn(read: TrainingInput, progress: Progress, checkpoints: Checkpoints) -> Hierarchy | Lsi:
        documents = read.documents
        settings = read.settings
        pipeline = fit_pipeline(documents, settings, read.whole)
        if isinstance(request.documents, CountMatrix):
            pipeline = in_column_order(pipeline, request.documents.tokens, settings)
        if settings.model == "lsi":
            return lsi.train(documents, settings, progress, pipeline)
        return described(hierarchy.train(documents, settings, progress, pipeline, checkpoints))

    return build("train", request, target, None, learn)


def update(source: OpenModel, request: Request, limits: updating.UpdateLimits, target: Target) -> OpenModel:
    """Train on from a model, which is only read."""
    stored = source.model.with_topics("update")
    stored.check_trainable()

    def learn(read: TrainingInput, progress: Progress, checkpoints: Checkpoints) -> Hierarchy:
        is_repeat = read.whole.survey.fingerprint in stored.record.learnt
        old = next_version(stored, read.private, relabelled=not is_repeat)
        if is_repeat:
            updating.level_plans(old, read.settings)  # Settings that an update refuses are refused here too.
            log.warning("The model has learnt these very documents already, so they are labelled but not counted again")
            nothing = UpdateRecord(fade=0, new_topics=0, words={"added": 0, "dropped": 0})
            return replace(old, record=old.record.changed(update=nothing))
        new = described(updating.update(old, read.documents, read.settings, limits, progress, checkpoints, read.whole))
        assert new.record.update
        changes = new.record.update.changed(changes=list(list_changes(old, new)))
        return replace(new, record=new.record.changed(update=changes))

    return build("update", request, target, source, learn)


def add_level(source: OpenModel, request: Request, replace_last: bool, target: Target) -> OpenModel:
    """The request's settings have one level, the new one."""
    stored = source.model.with_topics("add-level")
    kept = deepening.kept_levels(stored, request.settings.resolve(request.settings.levels[0]), replace_last)

    def learn(read: Reading, progress: Progress, _: Checkpoints) -> Hierarchy:
        old = next_version(stored, read.private)
        known_tokens(old, read.documents)
        return described(deepening.add_level(old, kept, read.documents, read.settings, progress))

    return build("add-level", request, target, source, learn)


def next_version(model: Hierarchy, private: bool, relabelled: bool = True) -> Hierarchy:
    """What an update, an edit or a new level starts from. `relabelled` is whether it will label anew."""
    versions = list(dict.fromkeys([*model.record.earlier_versions, model.version]))
    model = replace(model, record=model.record.changed(earlier_versions=versions))
    if relabelled:  # The new table comes from the edited topics themselves.
        model = replace(model, unedited_levels=[], steps=())
    return with_names(made_private(model)) if private else model


def described(model: Hierarchy) -> Hierarchy:
    """A newly trained model with its topics' names, and with more warnings after those of its training."""
    model = with_names(model)
    spoken = tuple(model.record.settings.get("language") or ())
    return replace(
        model, record=model.record.changed(warnings=[*model.record.warnings, *map(str, diagnose(model, spoken))])
    )


def build(
    command: str, request: Request, target: Target, source: OpenModel | None, learn: Learn, counted: bool = True
) -> OpenModel:
    """Read, learn, label and write. Until the model is learnt only checkpoints are written.

    `counted` says whether the documents enter the model's counts.
    """
    output = None if target.out is None else model_output(request, target.out, target.overwrite, source)
    old = source.model if source else None
    if old:
        stored = old.record.settings
        request = replace(request, defaults={key: stored[key] for key in _LASTING_KEYS if key in stored})
    with Summary(command, request.inputs) as summary, reading(request, old, output, command) as read:
        summary.done("read")
        progress = _NamedPasses(read.engine, target.progress)
        learnt_from = TrainingInput.of(read)
        if output is None:
            return _in_memory(
                _recorded(learn(learnt_from, progress, Checkpoints()), read, counted), learnt_from, target.label
            )
        checkpoints = StoredCheckpoints(output.folder)
        try:
            model = _recorded(learn(learnt_from, progress, checkpoints), read, counted)
        finally:
            checkpoints.clear(only_if_empty=True)
        summary.done("train")
        with output.staged() as (staging, local):
            log.info("Labelling the documents")
            read.documents.write_table(read.labeller(model), staging / DOCUMENTS)
            if passages := learnt_from.passages:
                passages.write_table(_passage_labeller(read, model, passages), staging / PASSAGES)
            summary.done("label")
            read.write_rejects(local / REJECTS)
            write_with_report(model, staging, local, request, output.folder.name)
            scores = level_scores(model, checkpoints.resumed)
            summary.write(local, read.engine, read=model.record.read.model_dump(), levels=scores)
    checkpoints.clear()
    log.info("Wrote the model to %s", output.folder)
    return in_folder(model, output.folder, request)


def _recorded(model: Hierarchy | Lsi, read: Reading, counted: bool) -> Hierarchy | Lsi:
    """Log the model's warnings, and note in it what was read."""
    advice = [
        *unspaced_scripts(read.documents.census, read.settings),
        *long_documents(read.documents.census, read.settings),
    ]
    record = model.record.changed(warnings=list(dict.fromkeys([*advice, *model.record.warnings])))
    for warning in record.warnings:
        log.warning(warning)
    if title := read.settings.report_title:  # An update keeps the old settings, but may give a new title.
        record = record.changed(settings=record.settings | {"report_title": title})
    learnt = list(dict.fromkeys([*record.learnt, read.documents.survey.fingerprint])) if counted else record.learnt
    return replace(model, record=record.changed(read=record.read.changed(**read.counts()), learnt=learnt))


def _in_memory(model: Hierarchy | Lsi, read: TrainingInput, label: bool) -> OpenModel:
    if not label:
        return OpenModel(model)
    rows = pa.concat_tables(read.whole.stream(read.labeller(model, read.whole).label))
    opened = OpenModel(model, table=MemoryTable(rows), rejects=list(read.whole.rejects()))
    if not read.passages:
        return opened
    rows = pa.concat_tables(read.passages.stream(_passage_labeller(read, model, read.passages).label))
    return replace(opened, passage_table=MemoryTable(rows))


def _passage_labeller(read: Reading, model: Hierarchy | Lsi, passages: Documents) -> Labeller:
    plain = read.labeller(model, passages)
    return plain._replace(label=partial(_label_passages, label=plain.label))


def _label_passages(batch: TokenBatch, label: Callable[[TokenBatch], pa.Table]) -> pa.Table:
    return label(with_own_snippets(batch))


class _NamedPasses(Progress):
    """Puts the level and the pass into the names of the engine's jobs, and tells another Progress."""

    def __init__(self, engine: Engine, shown: Progress) -> None:
        self._engine = engine
        self._shown = shown
        self._name = ExitStack()

    def level_started(self, number: int, levels: int, topics: int, passes: int) -> None:
        self._level = number
        self._pass = 0
        self._next_pass()
        self._shown.level_started(number, levels, topics, passes)

    def pass_done(self, record: dict[str, Any]) -> None:
        self._next_pass()
        self._shown.pass_done(record)

    def level_done(self) -> None:
        self._name.close()
        self._shown.level_done()

    def _next_pass(self) -> None:
        self._pass += 1
        self._name.close()
        self._name.enter_context(self._engine.phase(f"level {self._level}, pass {self._pass}"))
