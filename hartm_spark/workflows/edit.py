"""The workflow that corrects a model's tree, and the files of edits and of names that a user gives."""

import logging
from collections.abc import Sequence
from dataclasses import replace

from hartm_spark.analysis.documents.carrying import Carrying
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.occurrences import Evidence
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.calibration import Calibration
from hartm_spark.model.edits import Edit, Step
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import Location
from hartm_spark.storage.model_folder import MANIFEST
from hartm_spark.training.editing.apply import Edited, apply_edit, check_edits
from hartm_spark.training.editing.edit_file import parse_edits
from hartm_spark.training.editing.renaming import Renaming
from hartm_spark.workflows.documents import known_tokens
from hartm_spark.workflows.models import OpenModel, model_output
from hartm_spark.workflows.request import Request, is_private
from hartm_spark.workflows.rewriting import logged_estimates, rewritten
from hartm_spark.workflows.summary import Summary
from hartm_spark.workflows.train import diagnosis, next_version
from hartm_spark.workflows.training_run import Target, logged, training_run

log = logging.getLogger(__name__)

_MUCH_SMALLER = 0.75  # times a parent's share before a child left


def edit(source: OpenModel, request: Request, edits: Sequence[Edit | Renaming], target: Target) -> OpenModel:
    """Make a new model by applying the edits in turn. The source is only read.

    The new documents table has the source's rows. Those whose documents are among the inputs are labelled afresh.
    """
    old = source.model.with_topics("edit")
    edits = [step for step in edits if step]
    has_documents = bool(request.inputs) or request.documents is not None
    check_edits(old, edits, has_documents, made_private=not request.settings.keep_text)
    if not has_documents:
        return _without_input(source, request, edits, target)
    with training_run("edit", request, target, source) as run:
        known_tokens(old, run.documents)
        old = next_version(old, run.read.private)
        model, changes = _edited(old, edits, run.documents)
        split = {topic_id.upper() for step in edits if isinstance(step, Edit) for topic_id in step.split}
        retired = [topic.name for topic in old.subjects if topic.id in split]
        model = with_names(model, Evidence(model, run.read.documents), retired)
        carry = Carrying.of(old, changes, model)
        return logged_estimates(old, run.finish(model, warnings=diagnosis(model), counted=False, carry=carry))


def read_edits(file: Location, source: OpenModel) -> list[Edit | Renaming]:
    """One edit or a list of them from a YAML file, or the edits that a model or its model.json records."""
    if (file / MANIFEST).exists():
        file /= MANIFEST
    model = source.model.with_topics("edit")
    return parse_edits(contents_of(file, Option("edits")), str(file), model, is_record=file.name == MANIFEST)


def contents_of(file: Location, option: Option) -> bytes:
    if not file.exists():
        raise InputError(Message(option, f" {file} is not found"))
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(Message("cannot read ", option, f" {file}: {error.strerror or error}")) from None


def _without_input(source: OpenModel, request: Request, edits: Sequence[Edit | Renaming], target: Target) -> OpenModel:
    output = None if target.out is None else model_output(request, target.out, target.overwrite, source)
    private = is_private(request.settings, source.model.reading)
    if output and private:
        output.check_private()
    with Summary("edit", ()) as summary:
        old = next_version(source.model.with_topics("edit"), private, relabelled=False)
        model, changes = _edited(old, edits)
        model = with_names(model)
        if steps := [change for change in changes if isinstance(change, Step)]:
            model = replace(model, unedited_levels=old.unedited.levels, steps=(*old.steps, *steps))
        warnings = logged([*model.record.warnings, *diagnosis(model)])
        model = replace(model, record=model.record.changed(warnings=warnings))
        summary.done("edit")
        carry = Carrying.of(old, changes, model)
        return rewritten(source, model, carry, source.all_rejects(), request, output, summary)


def _edited(model: Hierarchy, edits: Sequence[Edit | Renaming], documents: Documents | None = None) -> Edited:
    # Even an older model calls a hidden topic's documents unclear from now on.
    if any(isinstance(step, Edit) and step.hide for step in edits):
        model = replace(model, record=model.record.changed(calibration=model.record.calibration or Calibration()))
    changes = []
    for step in edits:
        before = model
        model, more = apply_edit(model, step, documents)
        changes += more
        if isinstance(step, Edit) and (step.move or step.hide):
            _warn_of_old_names(before, model)
    return Edited(model, changes)


def _warn_of_old_names(before: Hierarchy, after: Hierarchy) -> None:
    """A parent keeps its words and its name when a child leaves, though they may have been that child's."""
    shares = {topic.id: topic.share for topic in before.subjects}
    for topic in after.subjects:
        has_old_name = topic.named_by == "words" and topic.name  # A merged topic has none yet.
        if has_old_name and topic.share < _MUCH_SMALLER * shares.get(topic.id, 0):
            lost = f"{1 - topic.share / shares[topic.id]:.0%}"
            log.warning(
                "%s (%s) has lost %s of its text. Rename it if its name no longer fits.", topic.id, topic.name, lost
            )
