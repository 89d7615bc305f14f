"""The workflow that corrects a model's tree, and the files of edits and of names that a user gives."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace

from hartm_spark.analysis.documents.relabelling import Relabelling
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.queries import all_rows
from hartm_spark.engines.choice import choose_engine
from hartm_spark.engines.tables import MemoryTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.edits import Edit
from hartm_spark.paths import Location
from hartm_spark.settings import parse_yaml
from hartm_spark.storage.documents import write_rejects
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, PASSAGES, REJECTS
from hartm_spark.training.editing.apply import apply_edit, check_edits
from hartm_spark.tree.edit_steps import step_between
from hartm_spark.workflows.documents import known_tokens
from hartm_spark.workflows.models import OpenModel, as_allowed, in_folder, model_output, write_with_report
from hartm_spark.workflows.request import Request, is_private
from hartm_spark.workflows.summary import Summary, level_scores
from hartm_spark.workflows.train import diagnosis, next_version
from hartm_spark.workflows.training_run import Target, logged, training_run

log = logging.getLogger(__name__)


def edit(source: OpenModel, request: Request, edits: Sequence[Edit], target: Target) -> OpenModel:
    """Make a new model by applying the edits in turn. The source is only read.

    With inputs, the new documents table has their documents. Without, it has those of the source's table.
    """
    old = source.model.with_topics("edit")
    edits = [step for step in edits if step]
    has_documents = bool(request.inputs) or request.documents is not None
    check_edits(old, edits, has_documents, made_private=not request.settings.keep_text)
    if not has_documents:
        return _without_input(source, request, edits, target)
    with training_run("edit", request, target, source) as run:
        known_tokens(old, run.documents)
        given = run.read.documents.census.documents
        if given < (before := old.record.read.documents or 0):
            log.warning(
                "The new documents table has the %s documents given, not the model's %s", f"{given:,}", f"{before:,}"
            )
        model = next_version(old, run.read.private)
        for step in edits:
            model = apply_edit(model, step, run.documents)
        model = with_names(model)
        return run.finish(model, warnings=diagnosis(model), counted=False)


def read_edits(file: Location, source: OpenModel) -> list[Edit]:
    """One edit or a list of them from a YAML file, or the edits that a model or its model.json records."""
    if (file / MANIFEST).exists():
        file /= MANIFEST
    found = parse_yaml(contents_of(file, Option("edits")), str(file))
    if isinstance(found, Mapping) and ("edits" in found or file.name == MANIFEST):
        theirs = found.get("earlier_versions")
        if theirs and {source.model.version, *source.model.record.earlier_versions}.isdisjoint(theirs):
            raise InputError(
                "the edits come from another training, in which the same ids mean other topics", place=file
            )
        found = found.get("edits")
        if not found:
            raise InputError("it records no edits", place=file)
    if not isinstance(found, list):
        return [Edit.parse(found or {}, str(file))]
    return [Edit.parse(step, f"{file}, step {number}") for number, step in enumerate(found, 1)]


def contents_of(file: Location, option: Option) -> bytes:
    if not file.exists():
        raise InputError(Message(option, f" {file} is not found"))
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(Message("cannot read ", option, f" {file}: {error.strerror or error}")) from None


def _without_input(source: OpenModel, request: Request, edits: Sequence[Edit], target: Target) -> OpenModel:
    output = None if target.out is None else model_output(request, target.out, target.overwrite, source)
    private = is_private(request.settings, source.model.reading)
    if output and private:
        output.check_private()
    with Summary("edit", ()) as summary:
        old = model = next_version(source.model.with_topics("edit"), private, relabelled=False)
        for step in edits:
            edited = apply_edit(model, step)
            steps = (*model.steps, step_between(model, edited))
            model = replace(edited, unedited_levels=old.unedited.levels, steps=steps)
        model = with_names(model)
        warnings = logged([*model.record.warnings, *diagnosis(model)])
        model = replace(model, record=model.record.changed(warnings=warnings))
        summary.done("edit")
        relabel = Relabelling.between(old, model)
        found = {DOCUMENTS: source.documents(), PASSAGES: source.passages()}
        tables = {name: as_allowed(table, model) for name, table in found.items() if table}
        if output is None:
            changed = {name: MemoryTable(relabel(all_rows(table))) for name, table in tables.items()}
            return OpenModel(
                model, None, changed.get(DOCUMENTS), source.all_rejects(), passage_table=changed.get(PASSAGES)
            )
        with output.staged() as (staging, local):
            for name, table in tables.items():
                table.write(relabel, staging / name)
            write_rejects(source.all_rejects(), local / REJECTS, private)
            summary.done("label")
            write_with_report(model, staging, local, request, output.folder.name)
            engine, _ = choose_engine(request.settings.engine, request.master, 0, [output.folder])
            summary.write(local, engine, read=model.record.read.model_dump(), levels=level_scores(model, []), plan=None)
    log.info("Wrote the model to %s", output.folder)
    return in_folder(model, output.folder, request)
