"""The model folder, on a local disk. docs/formats.md describes it."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.em.steps import Inference
from hartm_spark.em.variational import SuperTopics, Variational
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.model.lsi import Lsi
from hartm_spark.text import tokenizer

FORMAT_VERSION = 1
MANIFEST = "model.json"
TOPICS = "topics.parquet"
DOCUMENTS = "documents"
_WORDS = pa.list_(pa.string())
_TOPICS = pa.schema(
    {
        "topic": pa.string(), "level": pa.int32(), "role": pa.string(), "name": pa.string(), "share": pa.float64(),
        "top_words": _WORDS, "top_tokens": pa.map_(pa.string(), _WORDS),
    }
)  # fmt: skip
_EDGES = pa.schema(
    {
        "parent": pa.string(),
        "child": pa.string(),
        "child_given_parent": pa.float64(),
        "parent_given_child": pa.float64(),
    }
)
_PIPELINE_KEYS = ("tokenizer", "segmenter", "running_text", "phrases", "repeat_limit", "local_weight", "global_weight")
_WORD_LISTS = ("stop_words", "weak_words")


def write_model(model: Hierarchy | Lsi, folder: Path) -> None:
    pipeline = model.pipeline
    (folder / "parameters").mkdir()
    words = {key: getattr(pipeline, key) for key in (*_PIPELINE_KEYS, *_WORD_LISTS, "lemmas")}
    write_json(words, folder / "parameters/pipeline.json")
    vocabulary = pipeline.vocabulary.set_column(1, "token", pipeline.vocabulary["token"].cast(pa.string()))
    pq.write_table(vocabulary, folder / "vocabulary.parquet")
    arrays = {} if pipeline.global_weights is None else {"global_weights": pipeline.global_weights}
    if isinstance(model, Lsi):
        arrays |= {"components": model.components, "singular_values": model.singular_values}
        levels = [{"history": model.history}]
    else:
        for number, level in enumerate(model.levels, 1):
            arrays |= {f"level-{number}-{name}": array for name, array in level_arrays(level).items()}
        if isinstance(lowest := model.levels[-1].inference, Variational):
            arrays |= {"alpha": lowest.alpha, "root": lowest.root}
        levels = [level_manifest(level) for level in model.levels]
        pq.write_table(edges_table(model), folder / "edges.parquet")
        write_topics(model, folder / TOPICS)
    for name, array in arrays.items():
        np.save(folder / f"parameters/{name}.npy", array, allow_pickle=False)
    files = [*sorted(folder.glob("parameters/*")), folder / "vocabulary.parquet", *folder.glob("edges.parquet")]
    manifest = {
        "format_version": FORMAT_VERSION,
        "kind": model.kind,
        **model.notes,
        "reading": model.reading,
        "modalities": [asdict(modality) for modality in pipeline.modalities],
        "levels": levels,
        "checksums": {file.relative_to(folder).as_posix(): _sha256(file) for file in files},
    }
    write_json(manifest, folder / MANIFEST)


def write_topics(model: Hierarchy, file: Path) -> None:
    """Renaming replaces this one file, so it carries checksums of its own and has none in the manifest."""
    pq.write_table(topics_table(model), file, write_page_checksum=True)


def topics_table(model: Hierarchy) -> pa.Table:
    rows = [
        (topic.id, topic.level, topic.role, topic.name, topic.share, topic.top[model.pipeline.main.name], topic.top)
        for level in model.levels
        for topic in level.topics
    ]
    return pa.Table.from_pylist([dict(zip(_TOPICS.names, row, strict=True)) for row in rows], _TOPICS)


def edges_table(model: Hierarchy) -> pa.Table:
    rows = [
        (above.topics[parent].id, level.topics[child].id, level.psi[child, parent], level.parents[child, parent])
        for above, level in zip(model.levels, model.levels[1:], strict=False)
        for parent, child in np.argwhere(level.edges.T)
    ]
    return pa.Table.from_pylist([dict(zip(_EDGES.names, row, strict=True)) for row in rows], _EDGES)


def read_model(folder: Path, shown: str) -> Hierarchy | Lsi:
    """`shown` is the model's path as the user knows it."""
    manifest = read_manifest((folder / MANIFEST).read_bytes(), f"{shown}/{MANIFEST}", FORMAT_VERSION)
    try:
        if manifest["kind"] not in ("hartm", "plsa", "lda", "pachinko", "lsi"):
            raise InputError(f"{shown} is a model of kind {manifest['kind']}, which needs a newer hartm-spark")
        for name, checksum in manifest["checksums"].items():
            if not (folder / name).is_file():
                raise InputError(f"{shown}/{name} is missing")
            if _sha256(folder / name) != checksum:
                raise InputError(f"{shown}/{name} is cut short or damaged: its checksum is wrong")
        pipeline, kind, array = _read_pipeline(folder, manifest), manifest["kind"], partial(_read_array, folder, "")
        notes = {key: manifest[key] for key in ("settings", "read", "sizing", "warnings")}
        notes |= {key: manifest[key] for key in ("update", "last_topic_numbers") if key in manifest}
        if kind == "lsi":
            history = manifest["levels"][0]["history"]
            return Lsi(pipeline, array("components"), array("singular_values"), history, manifest["reading"], notes)
        topics = _read_topics(folder, shown)
        levels = [
            level_from(entry, partial(_read_array, folder, f"level-{number}-"), topics, pipeline)
            for number, entry in enumerate(manifest["levels"], 1)
        ]
        if kind in ("lda", "pachinko"):
            lowest = Variational(**vars(levels[-1].inference), alpha=array("alpha"), root=array("root"))
            upper = [replace(top, inference=SuperTopics(**vars(top.inference), below=lowest)) for top in levels[:-1]]
            levels = [*upper, replace(levels[-1], inference=lowest)]
        return Hierarchy(pipeline, levels, manifest["reading"], notes, kind)
    except KeyError as error:
        raise InputError(f"{shown}/{MANIFEST} is damaged: {error} is not found") from None


def read_manifest(data: bytes, shown: str, newest: int) -> dict[str, Any]:
    try:
        manifest = json.loads(data)
        version = int(manifest["format_version"])
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{shown} is cut short or damaged: {error}") from None
    if version > newest:
        raise InputError(f"{shown} has format version {version}; this hartm-spark reads up to {newest}, so upgrade it")
    return manifest


def write_json(value: Any, file: Path) -> None:
    file.write_text(json.dumps(value, ensure_ascii=False, indent=1, allow_nan=False), encoding="utf-8")


def release() -> str | None:
    """This package's version. It is unknown when the source is on the path without being installed."""
    return next((found.version for found in metadata.distributions(name="hartm-spark")), None)


def level_arrays(level: LevelState) -> dict[str, np.ndarray]:
    arrays = {"phi": level.inference.phi, "prior": level.inference.prior, "n_wt": level.n_wt}
    return arrays | {"psi": level.psi, "parents": level.parents}


def level_from(
    entry: dict[str, Any], array: Callable[[str], np.ndarray], topics: dict[str, Topic], pipeline: Pipeline
) -> LevelState:
    """The reverse of `level_manifest` and `level_arrays`."""
    inference = Inference(
        array("phi"), pipeline.kappa, array("prior"), entry["document_passes"], entry["document_tolerance"]
    )
    own = [topics[name] for name in entry["topic_ids"] + entry["background_ids"]]
    return LevelState(
        own, inference, array("n_wt"), array("psi"), array("parents"), entry["edge_threshold"], entry["history"]
    )


def level_manifest(level: LevelState) -> dict[str, Any]:
    return {
        "topic_ids": [topic.id for topic in level.subjects],
        "background_ids": [topic.id for topic in level.topics[len(level.psi) :]],
        "edge_threshold": level.edge_threshold,
        "document_passes": level.inference.passes,
        "document_tolerance": level.inference.tolerance,
        "history": level.history,
    }


def _read_pipeline(folder: Path, manifest: dict[str, Any]) -> Pipeline:
    stored = json.loads((folder / "parameters/pipeline.json").read_bytes())
    if stored["tokenizer"] > tokenizer.VERSION:
        raise InputError(f"the model uses tokeniser {stored['tokenizer']}, which needs a newer hartm-spark")
    vocabulary = pq.ParquetFile(folder / "vocabulary.parquet").read()
    weighted = "parameters/global_weights.npy" in manifest["checksums"]
    return Pipeline(
        vocabulary.set_column(1, "token", vocabulary["token"].cast(pa.large_string())),
        tuple(Modality(**modality) for modality in manifest["modalities"]),
        **(stored | {key: tuple(stored[key]) for key in _WORD_LISTS}),
        global_weights=_read_array(folder, "", "global_weights") if weighted else None,
    )


def _read_topics(folder: Path, shown: str) -> dict[str, Topic]:
    try:
        rows = pq.ParquetFile(folder / TOPICS, page_checksum_verification=True).read().to_pylist()
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{shown}/{TOPICS} is missing, cut short or damaged: {error}") from None
    topics = (Topic(r["topic"], r["level"], r["role"], r["name"], r["share"], dict(r["top_tokens"])) for r in rows)
    return {topic.id: topic for topic in topics}


def _read_array(folder: Path, prefix: str, name: str) -> np.ndarray:
    return np.load(folder / f"parameters/{prefix}{name}.npy", allow_pickle=False)


def _sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
