"""Read BigARTM's saved models, hARTM levels and dictionaries. Its pickles are never opened."""

import json
import logging
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.census import TALLY
from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.em.level import Trained
from hartm_spark.em.regularizers.interlevel import update_psi
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.steps import Inference
from hartm_spark.errors import InputError, damaged, listing
from hartm_spark.inputs.documents import composed
from hartm_spark.inputs.formats.protobufs import decode, keys_of
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.record import TrainingRecord
from hartm_spark.settings import LevelSettings, Settings
from hartm_spark.text.tokens import DEFAULT_CLASS
from hartm_spark.training.assembly import assemble

log = logging.getLogger(__name__)

Key = tuple[str, str]  # a modality and a token


@dataclass(frozen=True)
class _Matrix:
    keys: list[Key]
    topics: list[str]
    values: np.ndarray

    def rows(self, keys: list[Key]) -> np.ndarray:
        """Zeros for a key that it lacks."""
        places = {key: row for row, key in enumerate(self.keys)}
        padded = np.vstack([self.values, np.zeros((1, len(self.topics)), np.float32)])
        return padded[[places.get(key, -1) for key in keys]]


def import_model(path: Path, dictionary: Path | None, settings: Settings) -> Hierarchy:
    """`path` is a folder from `dump_artm_model` or `hARTM.save`, or a file from `ARTM.save`."""
    files, saved = _level_files(path), _parameters(path)
    phis = [_read_matrix(phi) for phi, _ in files]
    keys = list(dict.fromkeys(key for phi in phis for key in phi.keys))
    kappas = _coefficients(list(dict.fromkeys(modality for modality, _ in keys)), saved, settings)
    keys = [key for name in kappas for key in keys if key[0] == name]
    kappa = np.array([kappas[modality] or 1 for modality, _ in keys], np.float32)[:, None]
    # BigARTM's counts include κ_m. Without them, all topics are taken to be of one size.
    counts = [
        _read_matrix(n_wt).rows(keys) / kappa if n_wt.is_file() else phi.rows(keys) * len(keys)
        for phi, (_, n_wt) in zip(phis, files, strict=True)
    ]
    if not files[0][1].is_file():
        log.warning("%s has no n_wt, so the topics' sizes are unknown and shown as equal", path)
    n_w = counts[0].sum(1)
    pipeline = _pipeline(keys, kappas, n_w, _read_dictionary(dictionary) if dictionary else {})
    given = "document_passes" in settings.model_fields_set
    passes = settings.document_passes if given else saved.get("num_document_passes") or settings.document_passes

    levels: list[LevelState] = []
    for matrix, n_wt in zip(phis, counts, strict=True):
        phi, above = matrix.rows(keys), levels[-1] if levels else None
        n_wt *= (n_w / np.maximum(n_wt.sum(1), 1e-20))[:, None]  # A child's counts include its pseudodocuments.
        inference = Inference(phi, pipeline.kappa, np.zeros(phi.shape[1], np.float32), passes, 0.0)
        trained = Trained(inference, n_wt, _psi(inference, above) if above else None, [])
        level = assemble(pipeline, trained, above)
        names = [name if not re.fullmatch(r"topic_?\d+", name) else None for name in matrix.topics]
        topics = [replace(topic, name=name or topic.name) for topic, name in zip(level.topics, names, strict=True)]
        levels.append(replace(level, topics=topics))
    if saved.get("regularizers"):
        log.warning("Regularizers are not imported (%s); one on Θ changes inference", listing(saved["regularizers"]))
    plans = tuple(LevelSettings(topics=len(level.psi)) for level in levels)
    kept = {"levels": plans, "document_passes": passes, "document_tolerance": 0.0, "repeat_limit": 0.0}
    resolved = settings.model_copy(update=kept)
    resolved = resolved.model_copy(update={"levels": tuple(map(resolved.resolve, plans))})
    return Hierarchy(pipeline, levels, settings.reading(), TrainingRecord(settings=resolved.model_dump(mode="json")))


def _level_files(path: Path) -> list[tuple[Path, Path]]:
    if path.is_file():
        return [(path, path / "n_wt.bin")]
    if (path / "p_wt.bin").is_file():
        return [(path / "p_wt.bin", path / "n_wt.bin")]
    levels = sorted(path.glob("level*_pwt.model"), key=lambda file: (len(file.name), file.name))
    if not levels:
        raise InputError(f"{path} is not a saved BigARTM model: " + (
            "it has neither p_wt.bin nor level0_pwt.model" if path.exists() else "no such file or folder"
        ))  # fmt: skip
    return [(file, file.with_name(file.name.replace("_pwt", "_nwt"))) for file in levels]


def _parameters(path: Path) -> dict[str, Any]:
    file = path / "parameters.json"
    try:
        return json.loads(file.read_bytes()) if file.is_file() else {}
    except ValueError as error:
        raise damaged(file, error) from None


def _coefficients(found: list[str], saved: dict[str, Any], settings: Settings) -> dict[str, float]:
    """κ_m, the main modality first. hARTM does not save them, so the settings may give them."""
    chosen = "text_column" in settings.model_fields_set
    main = (
        settings.text_column[0] if chosen or "text" in found else DEFAULT_CLASS if DEFAULT_CLASS in found else found[0]
    )
    for name in (main, *settings.modalities):
        if name not in found:
            raise InputError(f"no modality {name!r} in the model; found {listing(found)}")
    kappas = {name: float((saved.get("class_ids") or {}).get(name, 1)) for name in [main, *sorted(found)]}
    return kappas | {name: one.coefficient for name, one in settings.modalities.items() if one.coefficient is not None}


def _pipeline(keys: list[Key], kappas: dict[str, float], n_w: np.ndarray, known: dict[Key, Any]) -> Pipeline:
    modalities, tokens = zip(*keys, strict=True)
    count, documents = np.array([known.get(key, (n, 0)) for key, n in zip(keys, n_w, strict=True)], float).T
    columns = [modalities, composed(pa.array(tokens, pa.large_string())), count, documents.round().astype(np.int64)]
    stops = np.cumsum([modalities.count(name) for name in kappas]).tolist()
    spans = zip(kappas, [0, *stops], stops, kappas.values(), strict=False)
    return Pipeline(pa.table(dict(zip(TALLY.names, columns, strict=True)), TALLY), tuple(Modality(*s) for s in spans))


def _psi(inference: Inference, above: LevelState) -> np.ndarray:
    """BigARTM does not store Ψ; it infers it from uniform, as for any document."""
    p_a = np.array([topic.share for topic in above.subjects])
    parent = Pseudodocuments(above.n_wt, inference.kappa, p_a, 1.0)
    psi = np.full((len(inference.prior), len(p_a)), 1 / len(inference.prior))
    for _ in range(inference.passes):
        psi = update_psi(parent.expect(inference.phi, psi), psi, p_a, 0.0)
    return psi


def _chunks(file: Path, kind: str) -> Iterator[Any]:
    """A zero byte, then messages: a model's each behind its length in digits, a dictionary's behind an int32."""
    data, at = file.read_bytes(), 1
    unreadable = InputError(f"{file} is cut short, or is not a BigARTM {kind}")
    if len(data) < 2 or data[0]:
        raise unreadable
    while at < len(data):
        if kind == "DictionaryData":
            size, at = int.from_bytes(data[at : at + 4], "little"), at + 4
        elif digits := re.match(rb"\d+", data[at : at + 12]):
            size, at = int(digits[0]), at + digits.end()
        else:
            raise unreadable
        if at + size > len(data):
            raise unreadable
        yield decode(kind, data[at : at + size], str(file))
        at += size


def _read_matrix(file: Path) -> _Matrix:
    keys, blocks, topics = [], [], []
    for chunk in _chunks(file, "TopicModel"):
        keys += keys_of(chunk)
        topics = [name.decode() for name in chunk.topic_name]
        block = np.zeros((len(chunk.token), len(topics)), np.float32)
        for row, weights in enumerate(chunk.token_weights):
            if weights.value:
                indices = list(chunk.topic_indices[row].value) if chunk.topic_indices else []
                block[row, indices or slice(None)] = list(weights.value)
        blocks.append(block)
    return _Matrix(keys, topics, np.nan_to_num(np.vstack(blocks)))


def _read_dictionary(file: Path) -> dict[Key, tuple[float, float]]:
    """Each token's tf and df, from `Dictionary.save` or `save_text`."""
    if not file.is_file():
        raise InputError(f"no such file: {file}")
    if file.read_bytes().startswith(b"\0"):
        return {
            key: (tf, df)
            for chunk in _chunks(file, "DictionaryData")
            for key, tf, df in zip(keys_of(chunk), chunk.token_tf, chunk.token_df, strict=False)
        }
    try:
        rows = [line.rsplit(", ", 4) for line in file.read_text(encoding="utf-8-sig").split("\n")[2:] if line]
        return {(modality, token): (float(tf), float(df)) for token, modality, _, tf, df in rows}
    except ValueError as error:
        raise InputError(f"{file} is not a BigARTM dictionary: {error}") from None
