"""The workflows that read documents and learn nothing from them: prepare, transform and label."""

import logging
from dataclasses import replace

import pyarrow as pa

from hartm_spark.analysis.documents.fields import revealing_columns
from hartm_spark.analysis.documents.named import named_paths_and_fit
from hartm_spark.corpus.privacy import rare_word_hasher
from hartm_spark.corpus.vocabulary import modality_names
from hartm_spark.engines.base import Documents
from hartm_spark.errors import Option
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage import prepared
from hartm_spark.storage.documents import TABLE_FOLDER, write_table_manifest
from hartm_spark.storage.model_folder import REJECTS
from hartm_spark.text.tokens import TokenBatch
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


def transform(model: Hierarchy | Lsi, request: Request, out: str, overwrite: bool, predict: str | None = None) -> None:
    """Write the documents table of new documents. `predict` is a modality to guess from the others."""
    if predict is not None:
        model.with_topics(Option("predict")).pipeline.modality(predict)
    output = request.output(out, TABLE_FOLDER, overwrite)
    with (
        Summary("transform", request.inputs) as summary,
        reading(request, model, output, "transform") as read,
        output.staged() as (staging, local),
    ):
        counts = read.counts() | {"modalities": known_tokens(model, read.documents)}
        summary.done("read")
        read.documents.write_table(read.labeller(model, predict=predict), staging)
        unclear = logged_unclear(read.engine.open_table(staging))
        summary.done("label")
        read.write_rejects(local / "_rejects.jsonl")
        write_table_manifest(staging, model.version, local / TABLE_FOLDER.marker, read=counts)
        summary.write(local, read.engine, read=counts, unclear=unclear)
    log.info("Wrote the documents table to %s", out)


def label(model: Hierarchy, request: Request) -> pa.Table:
    """Each document's path, by name, and its fit. The memory engine keeps the documents' order."""
    with reading(request, model, name="label") as read:
        parts = read.documents.stream(read.labeller(model).label)
        return pa.concat_tables(named_paths_and_fit(model, rows) for rows in parts)


def known_tokens(model: Hierarchy | Lsi, documents: Documents) -> dict[str, dict[str, float]]:
    """Say how much of each modality the model knows."""
    pipeline = model.pipeline
    tally = documents.tally(pipeline.known, pa.Table.combine_chunks)
    counts = dict(zip(tally["modality"].to_pylist(), tally["count"].to_pylist(), strict=True))
    found = {}
    for name, total in documents.census.named(pipeline.main.name).items():
        kept = counts.get(name, 0.0)
        found[name] = {"kept": kept, "dropped": max(total - kept, 0.0)}
        log.info("%s: %s tokens kept, %s dropped", name, *(f"{count:,.0f}" for count in found[name].values()))
    if not any(counts.values()):
        log.warning("The model knows none of these tokens. Its modalities: %s", ", ".join(pipeline.rows))
    return found
