"""The jobs behind the commands: read the inputs, do the work, publish one folder."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from hartm_spark.corpus.vocabulary import modality_names
from hartm_spark.engines.spark import outputs
from hartm_spark.engines.spark.collection import SparkCollection
from hartm_spark.engines.spark.hadoop import locate
from hartm_spark.engines.spark.session import session
from hartm_spark.engines.spark.sources import parsed_chunks
from hartm_spark.errors import InputError
from hartm_spark.model import lsi
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.readers.rows import wanted_columns
from hartm_spark.settings import Settings, parse_settings
from hartm_spark.storage.checkpoints import Checkpoints, StoredCheckpoints
from hartm_spark.storage.inputs import CORPUS_MANIFEST, find_inputs
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, write_json, write_model
from hartm_spark.storage.outputs import LOCAL, FileSystem, Output, open_model
from hartm_spark.text import tokenizer
from hartm_spark.text.languages import check_languages
from hartm_spark.training import deepening, updating
from hartm_spark.training import hierarchy as training
from hartm_spark.workflows.summary import NamedPasses, Summary, level_scores, summarised

log = logging.getLogger(__name__)

TABLE_MANIFEST = "_documents.json"

_Model = TypeVar("_Model", bound=Hierarchy | Lsi)
Finish = Callable[[Hierarchy, str, Path], None]
"""Given a model and the URI of its documents table, adds files to the local folder that becomes the model's."""


@dataclass(frozen=True)
class Request:
    """The inputs and settings of a run, as the user gave them."""

    inputs: Sequence[str]
    layers: Sequence[Mapping[str, Any]] = ()  # of settings, each overriding those before it
    master: str | None = None


def train(request: Request, out: str, overwrite: bool, progress: training.Progress, finish: Finish) -> Hierarchy | Lsi:
    def learn(collection: SparkCollection, settings: Settings, checkpoints: Checkpoints) -> Hierarchy | Lsi:
        passes = NamedPasses(collection.context, progress)
        if settings.model == "lsi":
            return lsi.train(collection, settings, passes)
        return training.train(collection, settings, passes, None, checkpoints)

    return _build("train", request, output_at(request, out, MANIFEST, overwrite), None, learn, finish)


def update(
    source: tuple[FileSystem, str],
    request: Request,
    out: str,
    overwrite: bool,
    pace: updating.Pace,
    progress: training.Progress,
    finish: Finish,
) -> Hierarchy:
    """Train on from the model at `source`, which is only read."""
    old, output = _model_and_successor(source, request, out, overwrite)

    def learn(collection: SparkCollection, settings: Settings, checkpoints: Checkpoints) -> Hierarchy:
        return updating.update(old, collection, settings, pace, NamedPasses(collection.context, progress), checkpoints)

    return _build("update", request, output, old, learn, finish)


def add_level(
    source: tuple[FileSystem, str], request: Request, out: str, overwrite: bool, replace_last: bool,
    progress: training.Progress, finish: Finish,
) -> Hierarchy:  # fmt: skip
    """The request's settings have one level, the new one."""
    old, output = _model_and_successor(source, request, out, overwrite)
    kept = deepening.kept_levels(old, parse_settings(*request.layers).levels[0].topics, replace_last)

    def learn(collection: SparkCollection, settings: Settings, _: Checkpoints) -> Hierarchy:
        known_tokens(old, collection)
        return deepening.add_level(old, kept, collection, settings, NamedPasses(collection.context, progress))

    return _build("add-level", request, output, old, learn, finish)


def prepare(request: Request, out: str, overwrite: bool) -> None:
    output = output_at(request, out, CORPUS_MANIFEST, overwrite)
    with (
        _summarised("prepare", request) as summary,
        reading(request, output=output) as (collection, settings),
        output.staged() as (folder, local),
    ):
        summary.done("read")
        modality_names(collection.census, settings)
        tokens = collection.census.named(settings.text_column[0])
        for name, count in tokens.items():
            log.info("%s: %s tokens kept, 0 dropped", name, f"{count:,.0f}")
        outputs.write_corpus(collection, settings, output.files, folder, local)
        outputs.write_rejects(collection, local)
        summary.write(local, read=outputs.what_was_read(collection) | {"tokens": tokens})
    log.info("Wrote the corpus to %s", out)


def transform(model: Hierarchy | Lsi, request: Request, out: str, overwrite: bool, predict: str | None = None) -> None:
    if predict is not None and isinstance(model, Lsi):
        raise InputError("--predict needs a topic model; LSI gives no probabilities")
    model.pipeline.modality(predict)
    output = output_at(request, out, TABLE_MANIFEST, overwrite)
    with (
        _summarised("transform", request) as summary,
        reading(request, model, output) as (collection, _),
        output.staged() as (folder, local),
    ):
        read = outputs.what_was_read(collection) | {"modalities": known_tokens(model, collection)}
        summary.done("read")
        outputs.write_documents(model, collection, output.files.uri(folder), predict)
        summary.done("label")
        outputs.write_rejects(collection, local, "_rejects.jsonl")  # Readers of Parquet skip names with an underscore.
        write_json({"read": read}, local / TABLE_MANIFEST)
        summary.write(local, read=read)
    log.info("Wrote the documents table to %s", out)


def output_at(request: Request, out: str, marker: str, overwrite: bool) -> Output:
    output = _output(request, out, marker, overwrite)
    output.check()
    return output


@contextmanager
def reading(
    request: Request, model: Hierarchy | Lsi | None = None, output: Output | None = None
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
    optional |= set(settings.text_column) if model and settings.other_texts else set()  # One language is enough.
    with SparkCollection(parsed_chunks(spark, inputs, settings), settings, optional) as collection:
        yield collection, settings


def known_tokens(model: Hierarchy | Lsi, collection: SparkCollection) -> dict[str, dict[str, float]]:
    """Say how much of each modality the model knows."""
    pipeline = model.pipeline
    tally = collection.tally(pipeline.known, pa.Table.combine_chunks)
    counts = dict(zip(tally["modality"].to_pylist(), tally["count"].to_pylist(), strict=True))
    found = {}
    for name, total in collection.census.named(pipeline.main.name).items():
        found[name] = {"kept": counts.get(name, 0.0), "dropped": max(total - counts.get(name, 0.0), 0.0)}
        log.info("%s: %s tokens kept, %s dropped", name, *(f"{count:,.0f}" for count in found[name].values()))
    if not any(counts.values()):
        log.warning("The model knows none of these tokens. Its modalities: %s", ", ".join(pipeline.rows))
    return found


def _model_and_successor(
    source: tuple[FileSystem, str], request: Request, out: str, overwrite: bool
) -> tuple[Hierarchy, Output]:
    old, output = open_model(*source), _output(request, out, MANIFEST, overwrite)
    old.check_trainable()
    shorter, longer = sorted((f"{source[1]}/", f"{output.path}/"), key=len)
    if longer.startswith(shorter):
        raise InputError(f"--out {out} would change the model that it is made from; choose a folder outside it")
    output.check()
    return old, output


def _build(
    command: str,
    request: Request,
    output: Output,
    old: Hierarchy | None,
    learn: Callable[[SparkCollection, Settings, Checkpoints], _Model],
    finish: Finish,
) -> _Model:
    """Until the levels are trained only checkpoints are written, so a killed run leaves nothing else behind."""
    with _summarised(command, request) as summary, reading(request, old, output) as (collection, settings):
        summary.done("read")
        checkpoints = StoredCheckpoints(output)
        try:
            model = learn(collection, settings, checkpoints)
        finally:
            checkpoints.clear(only_if_empty=True)
        read = model.notes["read"] | outputs.what_was_read(collection)
        model = replace(model, notes=model.notes | {"read": read})
        summary.done("train")
        with output.staged() as (folder, local):
            log.info("Labelling the documents")
            outputs.write_documents(model, collection, output.files.uri(f"{folder}/{DOCUMENTS}"))
            summary.done("label")
            outputs.write_rejects(collection, local)
            write_model(model, local)
            if isinstance(model, Hierarchy):
                finish(model, output.files.uri(f"{folder}/{DOCUMENTS}"), local)
            summary.write(local, read=read, levels=level_scores(model, checkpoints.resumed))
    checkpoints.clear()
    log.info("Wrote the model to %s", output.path)
    return model


def _output(request: Request, out: str, marker: str, overwrite: bool) -> Output:
    check_languages(parse_settings(*request.layers).languages)  # Before the seconds that Spark takes to start.
    files, path = locate(session(request.master), out)
    return Output(files, os.path.realpath(path) if files is LOCAL else path, marker, overwrite)


def _summarised(command: str, request: Request) -> AbstractContextManager[Summary]:
    return summarised(command, list(request.inputs), session(request.master).sparkContext)
