"""The workflow that makes a model without some of its documents."""

import datetime
import logging
from collections.abc import Sequence
from dataclasses import replace

from hartm_spark.analysis.documents.examples import without_examples
from hartm_spark.analysis.documents.removal import Removal, Traces, find_removal, maybe_theirs, traces_in
from hartm_spark.analysis.naming import with_names
from hartm_spark.engines.base import StoredTable
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.values.dates import as_date
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.paths import Location
from hartm_spark.settings import parse_settings
from hartm_spark.storage.outputs import Output
from hartm_spark.training.past_updates import without_lost_words
from hartm_spark.training.privacy import without_single_documents, without_tokens
from hartm_spark.workflows.edit import contents_of
from hartm_spark.workflows.models import OpenModel, model_output
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.rewriting import rewritten
from hartm_spark.workflows.summary import Summary
from hartm_spark.workflows.train import diagnosis, next_version
from hartm_spark.workflows.training_run import Target

log = logging.getLogger(__name__)

_SPELLING = ("tokenizer", "segmenter", "segmenters", "language")  # the settings that cut a text into tokens
_NOTICEABLE_LOSS = 0.05  # of the collection's tokens; the words of single documents are a few percent of a small one


def forget(source: OpenModel, request: Request, ids: Sequence[str], before: object, target: Target) -> OpenModel:
    """Make a new model without the documents that have these ids or are dated `before` a day. The source is only read.

    `before` is a date, its spelling, or None.
    """
    if not ids and before is None:
        raise InputError("nothing to forget", cure=Message("give the documents' ids, or ", Option("before")))
    day = None if before is None else _as_day(before)
    output = None if target.out is None else model_output(request, target.out, target.overwrite, source)
    if output:
        _check_no_own_files(output)
    with Summary("forget", ()) as summary:
        if not (documents := source.documents()):
            raise InputError(f"{source.folder or 'this model'} has no documents table, so it has none to forget")
        removal = find_removal(documents, [*map(_encodable, dict.fromkeys(ids))], day)
        traces = _traces(source, documents, removal)
        _log_rows(traces, day)
        if passages := source.passages():  # The vocabulary's `documents` are then passages.
            traces = _traces(source, passages, removal)
        model = _without_documents(source.model, removal, traces) if traces.taken else source.model
        if isinstance(model, Hierarchy):
            model = without_examples(model, documents, removal.takes)
        _log_words(source.model, model)
        summary.done("forget")
        # A broken record may be a copy of one of these documents.
        rejects = [replace(reject, reason="", record="") for reject in source.all_rejects()]
        return rewritten(source, model, removal, rejects, request, output, summary)


def read_ids(file: Location) -> list[str]:
    """One on each line."""
    try:
        text = contents_of(file, Option("ids")).decode("utf-8-sig")
    except UnicodeError:
        raise InputError("the ids are not in UTF-8", place=file) from None
    if not (ids := [line.removesuffix("\r") for line in text.split("\n") if line.strip()]):
        raise InputError("it has no ids", place=file)
    return ids


def _as_day(given: object) -> datetime.date:
    try:
        if day := as_date(given, None):
            return day
    except (BadRecord, InputError):
        pass
    raise InputError(Message(Option("before", given), " is not a date"), cure="write it as 2020-01-31, or as a year")


def _encodable(document_id: str) -> str:
    """A shell may pass bytes that are not UTF-8. They are then reported as an id that is not found."""
    return document_id.encode(errors="backslashreplace").decode()


def _check_no_own_files(output: Output) -> None:
    """A user's files would move into the new folder."""
    if files := [path for path in output.kind.foreign(output.folder) if not path.rpartition("/")[2].startswith(".")]:
        raise InputError(
            f"{output.folder} holds {listing(files, 5)}, which may have the documents to forget",
            cure=Message("move them out, or choose another ", Option("out")),
        )


def _traces(source: OpenModel, table: StoredTable, removal: Removal) -> Traces:
    model = source.model
    reading = parse_settings({key: model.reading[key] for key in _SPELLING if key in model.reading})
    traces = traces_in(table, removal, model.pipeline, reading)
    if not (traces and traces.kept):
        raise InputError("no document would be left", cure="delete the model instead")
    return traces


def _log_rows(traces: Traces, before: datetime.date | None) -> None:
    log.info("Documents: %s forgotten, %s kept", f"{traces.taken:,}", f"{traces.kept:,}")
    if before and traces.undated:
        log.warning("The documents without a date are kept: %s", f"{traces.undated:,}")


def _without_documents(old: Hierarchy | Lsi, removal: Removal, traces: Traces) -> Hierarchy | Lsi:
    tokens = maybe_theirs(old.pipeline, removal, traces)
    if isinstance(old, Lsi):  # It cannot be updated, so nothing can come back.
        return without_tokens(old, tokens, "forgetting")
    model = without_tokens(next_version(old, private=False, relabelled=False), tokens, "forgetting")
    model = with_names(without_lost_words(without_single_documents(model)))
    deleted = list(dict.fromkeys([*old.record.deleted, *removal.identities()]))
    record = model.record.changed(deleted=deleted, update=None, warnings=[*map(str, diagnosis(model))])
    ids = None if removal.before else set(removal.named["id"].to_pylist())  # The evidence has no dates.
    return replace(model, record=record.without_evidence(ids))


def _log_words(old: Hierarchy | Lsi, new: Hierarchy | Lsi) -> None:
    before, after = (model.pipeline.vocabulary["count"].to_numpy() for model in (old, new))
    lost = 1 - after.sum() / before.sum()
    log.log(
        logging.WARNING if lost > _NOTICEABLE_LOSS else logging.INFO,
        "Dropped the tokens that may have been theirs alone: %s of %s, which were %s of the text",
        f"{len(before) - len(after):,}",
        f"{len(before):,}",
        f"{lost:.1%}",
    )
