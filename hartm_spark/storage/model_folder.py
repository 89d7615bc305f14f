"""The model folder. docs/formats.md describes it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.corpus.boilerplate import Boilerplate
from hartm_spark.corpus.census import TALLY
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.corpus.spoken import Spoken
from hartm_spark.em.matrices import Matrix, SparseMatrix, dense, sparse
from hartm_spark.em.steps import Inference
from hartm_spark.em.variational import SuperTopics, Variational
from hartm_spark.em.vector_modality import VectorModality
from hartm_spark.errors import InputError, damaged
from hartm_spark.model import memory
from hartm_spark.model.edits import Binding
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.model.lsi import Lsi
from hartm_spark.model.record import TrainingRecord
from hartm_spark.paths import Location, current
from hartm_spark.runtime import in_threads
from hartm_spark.storage.arrays import Load, plain_arrays, read_array, read_sparse
from hartm_spark.storage.classifiers import classifier_arrays, classifier_entry, read_classifier
from hartm_spark.storage.encoder_copy import read_encoder, write_encoder
from hartm_spark.storage.outputs import FolderKind
from hartm_spark.storage.receipts import sha256
from hartm_spark.storage.schema import (
    ModelManifest,
    StoredLevel,
    StoredPipeline,
    StoredTopic,
    StoredUnedited,
    read_manifest,
    validated,
    write_json,
)
from hartm_spark.storage.unedited import read_steps, step_arrays, unedited_entry, unedited_topics
from hartm_spark.text import tokenizer
from hartm_spark.tree.tables import edges_table, topics_table

FORMAT_VERSION = 3
MANIFEST = "model.json"
TOPICS = "topics.parquet"
DOCUMENTS = "documents"
PASSAGES = "passages"
REJECTS = "rejects.jsonl"
MODEL_FOLDER = FolderKind(
    MANIFEST,
    ("format_version", "kind", "checksums"),
    r"topics\.parquet|report\.html|_run\.json|rejects\.jsonl"
    r"|(documents|passages|metadata)/(part-\d+\S*|_SUCCESS|_documents\.json)",
    ("parameters", DOCUMENTS, PASSAGES, "metadata"),
)
_SHEETS = b"hartm.sheets"
_PIPELINE = "parameters/pipeline.json"
_MEMORY = "parameters/{}.parquet"


def write_model(model: Hierarchy | Lsi, folder: Path) -> None:
    """All but the documents table and the report."""
    pipeline = model.pipeline
    (folder / "parameters").mkdir()
    stored = {key: getattr(pipeline, key) for key in StoredPipeline.model_fields}
    write_json(
        stored | {"boilerplate": asdict(pipeline.boilerplate), "spoken": asdict(pipeline.spoken)}, folder / _PIPELINE
    )
    vocabulary = pipeline.vocabulary.set_column(1, "token", pipeline.vocabulary["token"].cast(pa.string()))
    pq.write_table(vocabulary, folder / "vocabulary.parquet")
    if pipeline.global_weights is not None:
        _write_arrays({"global_weights": pipeline.global_weights}, folder)
    levels = _write_levels(model, folder)
    for name, table in model.memory.items() if isinstance(model, Hierarchy) else ():
        pq.write_table(table, folder / _MEMORY.format(name))
    unedited = {"unedited": _write_unedited(model, folder)} if isinstance(model, Hierarchy) and model.steps else {}
    reading = write_encoder(model.reading, folder)
    files = [*sorted(folder.glob("parameters/*")), folder / "vocabulary.parquet", *folder.glob("edges.parquet")]
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": model.kind,
        **model.record.model_dump(mode="json", exclude=None if model.record.update else {"update"}),
        "reading": reading,
        "modalities": [asdict(modality) for modality in pipeline.modalities],
        "levels": levels,
        **unedited,
        "checksums": _checksums(folder, [file.relative_to(folder).as_posix() for file in files]),
    }
    write_json(manifest, folder / MANIFEST)


def write_topics(model: Hierarchy, file: Path, sheets: Mapping[str, str] | None = None) -> None:
    """Renaming replaces this one file, so it carries checksums of its own and has none in the manifest.

    `sheets` has, by topic id, a digest of the path of the spreadsheet that gave the topic its name.
    """
    table = topics_table(model).replace_schema_metadata({_SHEETS: json.dumps(sheets)} if sheets else None)
    pq.write_table(table, file, write_page_checksum=True)


def read_topics(folder: Location) -> tuple[dict[str, Topic], dict[str, str]]:
    """The topics as the folder has them now, by id, and the `sheets` that were written with them."""
    data = pa.py_buffer((folder / TOPICS).read_bytes())
    topics = _read_topics(pa.BufferReader(data), folder / TOPICS)
    return topics, json.loads((pq.read_schema(pa.BufferReader(data)).metadata or {}).get(_SHEETS, "{}"))


def read_model(folder: Location) -> Hierarchy | Lsi:
    if not (current(folder) / MANIFEST).exists():
        reason = f"it has no {MANIFEST}" if folder.exists() else "no such folder"
        raise InputError(f"{folder} is not a model: {reason}")
    with current(folder).downloaded(without=DOCUMENTS) as local:
        manifest = read_manifest(ModelManifest, (local / MANIFEST).read_bytes(), folder / MANIFEST, FORMAT_VERSION)
        if manifest.kind not in ("hartm", "plsa", "lda", "pachinko", "lsi"):
            raise InputError(f"{folder} is a model of kind {manifest.kind}, which needs a newer hartm-spark")
        for name in manifest.checksums:
            if not (local / name).is_file():
                raise InputError(f"{folder / name} is missing")
        for name, checksum in _checksums(local, list(manifest.checksums)).items():
            if checksum != manifest.checksums[name]:
                raise damaged(folder / name, "its checksum is wrong")
        try:
            return _read_checked(local, manifest, folder)
        except InputError:
            raise
        except (KeyError, ValueError, OSError, pa.ArrowException) as error:
            raise InputError(f"{folder} is damaged: its files do not fit together ({error})") from None


def release() -> str | None:
    """This package's version. It is unknown when the source is on the path without being installed."""
    return next((found.version for found in metadata.distributions(name="hartm-spark")), None)


def level_arrays(level: LevelState) -> dict[str, np.ndarray]:
    """Φ decides the form of both matrices."""
    phi = level.inference.phi
    n_wt = sparse(level.n_wt) if isinstance(phi, SparseMatrix) else dense(level.n_wt)
    arrays = plain_arrays({"phi": phi, "prior": level.inference.prior, "n_wt": n_wt})
    if level.inference.vectors:
        arrays["vector_sums"] = level.inference.vectors.sums
    return arrays | {"psi": level.psi, "parents": level.parents} | classifier_arrays(level.classifier)


def level_manifest(level: LevelState) -> dict[str, Any]:
    entry = {
        "topic_ids": [topic.id for topic in level.subjects],
        "background_ids": [topic.id for topic in level.topics[len(level.psi) :]],
        "bindings": {topic.id: asdict(topic.binding) for topic in level.topics if topic.binding != Binding()},
        "edge_threshold": level.edge_threshold,
        "agrees": level.agrees,
        "document_passes": level.inference.passes,
        "document_tolerance": level.inference.tolerance,
        "history": level.history,
    }
    if isinstance(level.inference.phi, SparseMatrix):
        entry["sparse"] = True
    if vectors := level.inference.vectors:
        entry["vectors"] = {"concentration": vectors.concentration, "tokens": vectors.tokens}
    return entry | classifier_entry(level.classifier)


def level_from(
    entry: StoredLevel,
    load: Load,
    topics: dict[str, Topic],
    pipeline: Pipeline,
    parents: int | None,
    counts: bool = True,
) -> LevelState:
    """The reverse of `level_manifest` and `level_arrays`. `parents` is the size of the level above.

    Without `counts`, Φ stands in for n_wt.
    """
    ids = entry.topic_ids + entry.background_ids
    own = [replace(topics[name], binding=entry.bindings.get(name, Binding())) for name in ids]
    by_word = (len(pipeline), len(own))
    by_parent = (len(entry.topic_ids), parents)
    array = partial(read_array, load)

    def matrix(name: str) -> Matrix:
        return read_sparse(load, name, by_word) if entry.sparse else array(name, by_word)

    prior = array("prior", (len(own),))
    inference = Inference(matrix("phi"), pipeline.kappa, prior, entry.document_passes, entry.document_tolerance)
    if entry.vectors:
        vectors = VectorModality(array("vector_sums", (len(own), None)), **dict(entry.vectors))
        inference = replace(inference, vectors=vectors)
    psi, parent_shares = array("psi", by_parent), array("parents", by_parent)
    n_wt = matrix("n_wt") if counts else inference.phi
    level = LevelState(own, inference, n_wt, psi, parent_shares, entry.edge_threshold, entry.history, entry.agrees)
    return replace(level, classifier=read_classifier(entry.classifier, load, own, pipeline))


def _write_levels(model: Hierarchy | Lsi, folder: Path) -> list[dict[str, Any]]:
    """Write the files that depend on the model's kind, and return the manifest's `levels`."""
    if isinstance(model, Lsi):
        _write_arrays({"components": model.components, "singular_values": model.singular_values}, folder)
        return [{"history": model.history}]
    for number, level in enumerate(model.levels, 1):
        _write_arrays({f"level-{number}-{name}": array for name, array in level_arrays(level).items()}, folder)
    if isinstance(lowest := model.levels[-1].inference, Variational):
        _write_arrays({"alpha": lowest.alpha, "root": lowest.root}, folder)
    pq.write_table(edges_table(model), folder / "edges.parquet")
    write_topics(model, folder / TOPICS)
    return [level_manifest(level) for level in model.levels]


def _write_unedited(model: Hierarchy, folder: Path) -> dict[str, Any]:
    """Labelling needs no n_wt."""
    for number, level in enumerate(model.unedited_levels, 1):
        arrays = {name: array for name, array in level_arrays(level).items() if not name.startswith("n_wt")}
        _write_arrays({f"unedited-level-{number}-{name}": array for name, array in arrays.items()}, folder)
    _write_arrays(step_arrays(model.steps), folder)
    levels = [level_manifest(level) | unedited_entry(level) for level in model.unedited_levels]
    return {"levels": levels, "steps": len(model.steps)}


def _write_arrays(arrays: dict[str, np.ndarray], folder: Path) -> None:
    for name, array in arrays.items():
        np.save(folder / f"parameters/{name}.npy", array, allow_pickle=False)


def _read_checked(folder: Path, manifest: ModelManifest, shown: Location) -> Hierarchy | Lsi:
    pipeline = _read_pipeline(folder, manifest, shown)
    record = TrainingRecord(**{key: getattr(manifest, key) for key in TrainingRecord.model_fields})
    array = partial(read_array, partial(_load, folder, ""))
    if manifest.kind == "lsi":
        values = array("singular_values", (None,))
        components = array("components", (len(pipeline), len(values)))
        return Lsi(pipeline, components, values, manifest.levels[0].history, manifest.reading, record)
    topics = _read_topics(folder / TOPICS, shown / TOPICS)
    levels: list[LevelState] = []
    for number, entry in enumerate(manifest.levels, 1):
        parents = len(levels[-1].psi) if levels else 1
        try:
            levels.append(level_from(entry, partial(_load, folder, f"level-{number}-"), topics, pipeline, parents))
        except ValueError as error:
            raise ValueError(f"level {number}: {error}") from None
    if manifest.kind in ("lda", "pachinko"):
        if any(entry.sparse for entry in manifest.levels):
            raise ValueError(f"a model of kind {manifest.kind} cannot have a sparse level")
        alpha = array("alpha", (len(levels[0].psi) if len(levels) > 1 else 1, len(levels[-1].topics)))
        lowest = Variational(**vars(levels[-1].inference), alpha=alpha, root=array("root", (len(alpha),)))
        upper = [replace(top, inference=SuperTopics(**vars(top.inference), below=lowest)) for top in levels[:-1]]
        levels = [*upper, replace(levels[-1], inference=lowest)]
    reading = read_encoder(manifest.reading, lambda name: (folder / name).read_bytes(), shown)
    model = Hierarchy(pipeline, levels, reading, record, manifest.kind, memory=_read_memory(folder, manifest))
    return _with_unedited(model, manifest.unedited, folder) if manifest.unedited else model


def _read_memory(folder: Path, manifest: ModelManifest) -> dict[str, pa.Table]:
    return {
        name: pq.ParquetFile(folder / _MEMORY.format(name)).read().cast(schema)
        for name, schema in memory.SCHEMAS.items()
        if _MEMORY.format(name) in manifest.checksums
    }


def _with_unedited(model: Hierarchy, stored: StoredUnedited, folder: Path) -> Hierarchy:
    levels: list[LevelState] = []
    for number, entry in enumerate(stored.levels, 1):
        load = partial(_load, folder, f"unedited-level-{number}-")
        parents = len(levels[-1].psi) if levels else 1
        levels.append(level_from(entry, load, unedited_topics(entry, number), model.pipeline, parents, counts=False))
    steps = read_steps(partial(_load, folder, ""), stored.steps, levels, model.levels)
    return replace(model, unedited_levels=levels, steps=steps)


def _read_pipeline(folder: Path, manifest: ModelManifest, shown: Location) -> Pipeline:
    stored = validated(StoredPipeline, json.loads((folder / _PIPELINE).read_bytes()), shown / _PIPELINE)
    if stored.tokenizer > tokenizer.VERSION:
        raise InputError(f"the model uses tokeniser {stored.tokenizer}, which needs a newer hartm-spark")
    vocabulary = pq.ParquetFile(folder / "vocabulary.parquet").read().cast(TALLY)
    if len(vocabulary) != manifest.modalities[-1].stop:
        raise ValueError(f"the vocabulary has {len(vocabulary):,} rows")
    fields: dict[str, Any] = dict(stored) | {"boilerplate": Boilerplate(**dict(stored.boilerplate))}
    fields["spoken"] = Spoken(**dict(stored.spoken))
    weights = None
    if "parameters/global_weights.npy" in manifest.checksums:
        weights = read_array(partial(_load, folder, ""), "global_weights", (len(vocabulary),))
    return Pipeline(
        vocabulary,
        tuple(Modality(**dict(modality)) for modality in manifest.modalities),
        **fields,
        global_weights=weights,
    )


def _read_topics(file: Path | pa.NativeFile, shown: Location) -> dict[str, Topic]:
    try:
        table = pq.ParquetFile(file, page_checksum_verification=True).read()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{shown} is missing, cut short or damaged: {error}") from None
    rows = (validated(StoredTopic, row | {"top_tokens": dict(row["top_tokens"])}, shown) for row in table.to_pylist())
    return {
        row.topic: Topic(
            row.topic,
            row.level,
            row.role,
            row.name,
            row.share,
            row.top_tokens,
            row.name_source,
            stability=row.stability,
        )
        for row in rows
    }


def _load(folder: Path, prefix: str, name: str) -> np.ndarray:
    return np.load(folder / f"parameters/{prefix}{name}.npy", allow_pickle=False)


def _checksums(folder: Path, names: list[str]) -> dict[str, str]:
    """Several at a time, since a large level has gigabytes."""
    return dict(zip(names, in_threads(sha256, [folder / name for name in names], 4), strict=True))
