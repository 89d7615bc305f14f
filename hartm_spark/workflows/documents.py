"""The workflows that read documents and learn nothing from them: prepare, transform and label."""

import logging
import re
from contextlib import ExitStack
from dataclasses import replace

import pyarrow as pa

from hartm_spark.analysis.coverage import coverage
from hartm_spark.analysis.documents.fields import revealing_columns
from hartm_spark.analysis.documents.named import named_paths_and_fit
from hartm_spark.corpus.privacy import rare_word_hasher
from hartm_spark.corpus.vocabulary import modality_names
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage import prepared
from hartm_spark.storage.documents import TABLE_FOLDER, write_table_manifest
from hartm_spark.storage.model_folder import REJECTS
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.views.documents import for_catalogue
from hartm_spark.workflows.request import Reading, Request, reading
from hartm_spark.workflows.summary import Summary
from hartm_spark.workflows.training_run import logged_unclear

log = logging.getLogger(__name__)


def prepare(request: Request, out: str, overwrite: bool) -> None:
    """Tokenise the inputs once, into a folder that every other workflow takes as input."""
    output = request.output(out, prepared.CORPUS_FOLDER, overwrite)
    with (
        Summary("prepare", request.inputs) as summary,
        reading(request, output=output, name="prepare") as read,
        output.staged() as (staging, local),
    ):
        summary.done("read")
        modality_names(read.documents.census, read.settings)  # Refuses a modality that the input lacks.
        tokens = read.documents.census.named(read.settings.text_column[0])
        for name, count in tokens.items():
            log.info("%s: %s tokens kept, 0 dropped", name, f"{count:,.0f}")
        counts = read.counts() | {"tokens": tokens}
        stored = _without_private_words(read) if read.private else read.documents
        stored.write_batches(staging / prepared.BATCHES)
        prepared.write_manifest(staging, read.settings, counts, local)
        read.write_rejects(local / REJECTS)
        summary.write(local, read.engine, read=counts)
    log.info("Wrote the corpus to %s", out)


def _without_private_words(read: Reading) -> Documents:
    hash_rare_words = rare_word_hasher(read.documents)
    settings = read.settings

    def change(batch: TokenBatch) -> TokenBatch:
        hidden = revealing_columns(batch.columns.column_names, settings)
        return replace(hash_rare_words(batch), columns=batch.columns.drop_columns(hidden))

    return read.documents.mapped(change)


def transform(
    model: Hierarchy | Lsi, request: Request, out: str | None, overwrite: bool, predict: str | None = None,
    out_table: str | None = None,
) -> None:  # fmt: skip
    """Label new documents: into a folder, as a documents table, and by name into a table of Spark's catalogue.

    `predict` is a modality to guess from the others.
    """
    if predict is not None:
        model.with_topics(Option("predict")).pipeline.modality(predict)
    _check_targets(request, out, out_table)
    output = request.output(out, TABLE_FOLDER, overwrite) if out else None
    table = None
    if out_table:
        model.with_topics(Option("out_table"))
        request = replace(request, why_spark=Message(Option("out_table"), " is given"))
        table = request.engine().catalogue_table(out_table, overwrite)
    with (
        Summary("transform", request.inputs) as summary,
        reading(request, model, output, "transform") as read,
        ExitStack() as outputs,  # They appear once the scan is known to have seen every document.
    ):
        counts = read.counts() | {"modalities": known_tokens(model, read.documents)}
        read = read.with_copies(model.pipeline)
        summary.done("read")
        labeller = read.labeller(model, predict=predict)
        staging, local = outputs.enter_context(output.staged()) if output else (None, None)
        write = outputs.enter_context(table.staged(model.version, read.documents.census.documents)) if table else None
        with read.documents.labelled(labeller) as parts:
            parts = parts.keep() if staging and write else parts
            if staging:
                read.engine.write_table(parts, labeller.schema, staging)
            if write:
                named = for_catalogue(model.with_topics(Option("out_table")), labeller.schema)
                write(parts.each(named), named(labeller.schema.empty_table()).schema)
        if staging and local:
            unclear = logged_unclear(read.engine.open_table(staging))
            summary.done("label")
            read.write_rejects(local / "_rejects.jsonl")
            write_table_manifest(staging, model.version, local / TABLE_FOLDER.marker, read=counts)
            summary.write(local, read.engine, read=counts, unclear=unclear)
    if out:
        log.info("Wrote the documents table to %s", out)
    if out_table:
        log.info("Wrote %s documents to the table %s", f"{counts['documents']:,}", out_table)


def _check_targets(request: Request, out: str | None, out_table: str | None) -> None:
    if not (out or out_table):
        raise InputError(Message("name a folder with ", Option("out"), ", or a table with ", Option("out_table")))
    if not out and request.settings.bad_records == "skip":
        cause = Message("the records that ", Option("bad_records", "skip"), " sets aside need a folder")
        raise InputError(cause, cure=Message("give ", Option("out"), " too"))
    if out and not out_table and re.fullmatch(r"\w+\.\w+", out) and request.reads_catalogue:
        log.warning("%s is a folder; %s names a table", Option("out", out), Option("out_table"))


def label(model: Hierarchy, request: Request) -> pa.Table:
    """Each document's path, by name, and its fit. The memory engine keeps the documents' order."""
    with reading(request, model, name="label") as read:
        parts = read.documents.stream(read.labeller(model).label)
        return pa.concat_tables(named_paths_and_fit(model, rows) for rows in parts)


def known_tokens(model: Hierarchy | Lsi, documents: Documents) -> dict[str, dict[str, float]]:
    """Say how much of each modality the model knows."""
    pipeline = model.pipeline
    counts = {name: tokens.known for name, tokens in coverage(model, documents).items()}
    found = {}
    for name, total in documents.census.named(pipeline.main.name).items():
        kept = counts.get(name, 0.0)
        found[name] = {"kept": kept, "dropped": max(total - kept, 0.0)}
        log.info("%s: %s tokens kept, %s dropped", name, *(f"{count:,.0f}" for count in found[name].values()))
    if not any(counts.values()):
        log.warning("The model knows none of these tokens. Its modalities: %s", ", ".join(pipeline.rows))
    return found
