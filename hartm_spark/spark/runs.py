"""The jobs behind the commands: read the inputs, do the work, publish one folder."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hartm_spark.errors import InputError
from hartm_spark.model import training
from hartm_spark.model.folders import LOCAL, Output
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.storage import DOCUMENTS, MANIFEST, write_json, write_model
from hartm_spark.settings import Settings, parse_settings
from hartm_spark.spark import outputs
from hartm_spark.spark.collection import SparkCollection
from hartm_spark.spark.hadoop import locate
from hartm_spark.spark.inputs import CORPUS_MANIFEST, find_inputs
from hartm_spark.spark.session import session
from hartm_spark.spark.sources import parsed_chunks
from hartm_spark.text import tokenizer
from hartm_spark.text.formats.rows import wanted_columns
from hartm_spark.text.languages import check_languages
from hartm_spark.text.vocabulary import modality_names

log = logging.getLogger(__name__)

TABLE_MANIFEST = "_documents.json"

Finish = Callable[[Hierarchy, str, Path], None]
"""Given a model and the URI of its documents table, adds files to the local folder that becomes the model's."""


@dataclass(frozen=True)
class Request:
    """The inputs and settings of a run, as the user gave them."""

    inputs: Sequence[str]
    layers: Sequence[Mapping[str, Any]] = ()  # of settings, each overriding those before it
    master: str | None = None


def train(request: Request, out: str, overwrite: bool, progress: training.Progress, finish: Finish) -> Hierarchy:
    output = output_at(request, out, MANIFEST, overwrite)
    with reading(request, output=output) as (collection, settings), output.staged() as (folder, local):
        model = training.train(collection, settings, progress)
        model = replace(model, notes=model.notes | {"read": model.notes["read"] | outputs.what_was_read(collection)})
        log.info("Labelling the documents")
        outputs.write_documents(model, collection, output.files.uri(f"{folder}/{DOCUMENTS}"))
        outputs.write_rejects(collection, local)
        write_model(model, local)
        finish(model, output.files.uri(f"{folder}/{DOCUMENTS}"), local)
    log.info("Wrote the model to %s", out)
    return model


def prepare(request: Request, out: str, overwrite: bool) -> None:
    output = output_at(request, out, CORPUS_MANIFEST, overwrite)
    with reading(request, output=output) as (collection, settings), output.staged() as (folder, local):
        modality_names(collection.census, settings)
        for name, count in collection.census.named(settings.text_column[0]).items():
            log.info("%s: %s tokens kept, 0 dropped", name, f"{count:,.0f}")
        outputs.write_corpus(collection, settings, output.files, folder, local)
        outputs.write_rejects(collection, local)
    log.info("Wrote the corpus to %s", out)


def transform(model: Hierarchy, request: Request, out: str, overwrite: bool) -> None:
    output = output_at(request, out, TABLE_MANIFEST, overwrite)
    with reading(request, model, output) as (collection, _), output.staged() as (folder, local):
        known = known_tokens(model, collection)
        outputs.write_documents(model, collection, output.files.uri(folder))
        outputs.write_rejects(collection, local, "_rejects.jsonl")  # Readers of Parquet skip names with an underscore.
        write_json({"read": outputs.what_was_read(collection) | {"modalities": known}}, local / TABLE_MANIFEST)
    log.info("Wrote the documents table to %s", out)


def output_at(request: Request, out: str, marker: str, overwrite: bool) -> Output:
    check_languages(parse_settings(*request.layers).language or ())  # Before the seconds that Spark takes to start.
    files, path = locate(session(request.master), out)
    output = Output(files, os.path.realpath(path) if files is LOCAL else path, marker, overwrite)
    output.check()
    return output


@contextmanager
def reading(
    request: Request, model: Hierarchy | None = None, output: Output | None = None
) -> Iterator[tuple[SparkCollection, Settings]]:
    """Read the inputs. Settings start from the model's, if there is one, or else from a prepared corpus's."""
    given, spark = parse_settings(*request.layers), session(request.master)
    inputs = find_inputs(spark, list(request.inputs), given)
    for path in [source.path for source in inputs.sources] + [corpus.path for corpus in inputs.corpora]:
        if output and f"{os.path.realpath(path) if output.files is LOCAL else path}/".startswith(f"{output.path}/"):
            raise InputError(f"the input {path} is inside --out, which would be replaced")
    inherited = [model.reading] if model else [corpus.manifest["reading"] for corpus in inputs.corpora]
    settings = parse_settings(*inherited, *request.layers)
    for corpus in inputs.corpora:
        if corpus.manifest["tokenizer"] > tokenizer.VERSION:
            raise InputError(f"{corpus.path} uses tokeniser {corpus.manifest['tokenizer']}; upgrade hartm-spark")
        if (segmenter := corpus.manifest["reading"].get("segmenter")) != settings.segmenter:
            raise InputError(f"{corpus.path} was prepared with segmenter={segmenter}, not {settings.segmenter}")
    # New documents may lack the tags or dates that the model's had.
    optional = set(wanted_columns(settings)) - set(wanted_columns(given)) if model else set()
    with SparkCollection(parsed_chunks(spark, inputs, settings), settings, optional) as collection:
        yield collection, settings


def known_tokens(model: Hierarchy, collection: SparkCollection) -> dict[str, dict[str, float]]:
    """Say how much of each modality the model knows."""
    pipeline = model.pipeline
    tally = collection.tally(pipeline.known, lambda sums: sums)
    counts = dict(zip(tally["modality"].to_pylist(), tally["count"].to_pylist(), strict=True))
    found = {}
    for name, total in collection.census.named(pipeline.main.name).items():
        found[name] = {"kept": counts.get(name, 0.0), "dropped": max(total - counts.get(name, 0.0), 0.0)}
        log.info("%s: %s tokens kept, %s dropped", name, *(f"{count:,.0f}" for count in found[name].values()))
    if not any(counts.values()):
        log.warning("The model knows none of these tokens. Its modalities: %s", ", ".join(pipeline.rows))
    return found
