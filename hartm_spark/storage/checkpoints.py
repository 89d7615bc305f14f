"""Finished levels and passes, kept beside the output so that a killed run can go on from them."""

import hashlib
import io
import json
import logging
import time
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import Matrix, SparseMatrix
from hartm_spark.em.problem import Problem
from hartm_spark.em.snapshots import NO_SNAPSHOTS, Expected, Snapshot, Snapshots
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import LevelState, Topic
from hartm_spark.paths import Location
from hartm_spark.storage import model_folder
from hartm_spark.storage.arrays import Load, plain_arrays, read_array, read_sparse
from hartm_spark.storage.outputs import replacing
from hartm_spark.storage.schema import StoredLevel
from hartm_spark.text.tokens import string_hashes
from hartm_spark.training.checkpoints import Checkpoints
from hartm_spark.training.plan import Plan

log = logging.getLogger(__name__)

_LEAST_SECONDS = 30.0  # of training between two snapshots, so that a small job writes none
_WORK_PER_WRITE = 20.0  # Training also runs so many times as long as the last snapshot took to write.
_DAMAGE = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile)


class StoredCheckpoints(Checkpoints):
    """One file per level, named by a digest of what decided it. So runs that share the folder never mix levels."""

    def __init__(self, output: Location) -> None:
        super().__init__()
        self._folder = output.beside("checkpoints")
        self._digest: str | None = None
        try:  # This also finds an output that cannot be written, before hours of training.
            self._folder.make_folder()
        except OSError as error:
            raise InputError(f"cannot write {output}: {error}") from None

    def begin(self, problem: Problem, pipeline: Pipeline, plan: Plan, more: Any, arrays: list[np.ndarray]) -> None:
        if any(rule.python or rule.edges for level in plan.asked for rule in level.regularizers):
            return  # A change in a user's code or graph would go unnoticed, so such a run keeps no checkpoints.
        self._pipeline = pipeline
        asked = [level.model_dump(mode="json") for level in plan.asked]
        kernels = [level.kernel for level in plan.levels]
        described = [model_folder.release(), asked, kernels, asdict(plan.layout), more, problem.digest]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        words = string_hashes(pipeline.vocabulary["token"].combine_chunks())
        for array in (words, pipeline.kappa, problem.n_w, problem.held_out_n_w, *arrays):
            digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        self._digest = digest.hexdigest()[:32]
        stale = [name for name in self._folder.children() or () if self._digest not in name]
        if any(not name.startswith(".") for name in stale):  # A hidden one is left by a kill during a write.
            log.warning("The input or the settings have changed since the last checkpoint, so training starts afresh")
        for name in stale:
            (self._folder / name).delete()

    def finished(self, number: int) -> LevelState | None:
        file = self._file("level", number)
        if self._digest is None or not file.exists():
            return None
        try:
            level = self._read(file)
        except _DAMAGE as error:
            log.warning("Level %d is trained again, since its checkpoint is damaged: %s", number, error)
            return None
        log.info("Level %d: resumed from its checkpoint", number)
        self.resumed.append(number)
        return level

    def keep(self, number: int, level: LevelState) -> None:
        if self._digest is None:
            return
        entry = model_folder.level_manifest(level) | {"topics": [asdict(topic) for topic in level.topics]}
        try:
            _write(entry, model_folder.level_arrays(level), self._file("level", number))
        except InputError as error:
            log.warning("Level %d has no checkpoint: %s", number, error)
        else:
            with suppress(OSError):
                self._file("passes", number).delete()

    def snapshots(self, *numbers: int) -> Snapshots:
        if self._digest is None:
            return NO_SNAPSHOTS
        return _StoredSnapshots(self._file("passes", numbers[0]), numbers[0], lambda: self.resumed.extend(numbers))

    def clear(self, only_if_empty: bool = False) -> None:
        with suppress(OSError):
            if not (only_if_empty and self._folder.children()):
                self._folder.delete()

    def _file(self, kind: str, number: int) -> Location:
        return self._folder / f"{kind}-{number}-{self._digest}.npz"

    def _read(self, file: Location) -> LevelState:
        with np.load(io.BytesIO(file.read_bytes()), allow_pickle=False) as arrays:
            entry = json.loads(arrays["entry"].tobytes())
            topics = {topic["id"]: Topic(**topic) for topic in entry["topics"]}
            stored = StoredLevel.model_validate(entry)
            return model_folder.level_from(stored, arrays.__getitem__, topics, self._pipeline, None)


class _StoredPass(BaseModel, strict=True, extra="forbid"):
    seconds: float
    kernel_seconds: float
    perplexity: float | None
    held_out_perplexity: float | None
    word_prior: float | None = None
    share: float | None = None


class _StoredHistory(BaseModel):
    history: list[_StoredPass] = Field(min_length=1)


class _StoredSnapshots(Snapshots):
    """One file, replaced after a pass if enough work has gone by since it was last written."""

    def __init__(self, file: Location, number: int, on_resume: Callable[[], None]) -> None:
        self._file = file
        self._number = number
        self._on_resume = on_resume
        self._unsaved_seconds = 0.0
        self._write_seconds = 0.0
        self._warned = False

    def latest(self, expected: Expected) -> Snapshot | None:
        if not self._file.exists():
            return None
        try:
            snapshot = self._read(expected)
        except _DAMAGE as error:
            log.warning("Level %d is trained from its start, since its checkpoint is damaged: %s", self._number, error)
            return None
        log.info("Level %d: resumed after pass %d", self._number, len(snapshot.history))
        self._on_resume()
        return snapshot

    def offer(self, snapshot: Snapshot) -> None:
        self._unsaved_seconds += snapshot.history[-1]["seconds"]
        if self._unsaved_seconds < max(_LEAST_SECONDS, _WORK_PER_WRITE * self._write_seconds):
            return
        started = time.perf_counter()
        try:
            _write({"history": snapshot.history}, plain_arrays(snapshot.arrays), self._file)
        except InputError as error:
            if not self._warned:
                log.warning("Pass %d of level %d has no checkpoint: %s", len(snapshot.history), self._number, error)
            self._warned = True
        self._write_seconds = time.perf_counter() - started
        self._unsaved_seconds = 0.0

    def _read(self, expected: Expected) -> Snapshot:
        with np.load(io.BytesIO(self._file.read_bytes()), allow_pickle=False) as stored:
            entry = _StoredHistory.model_validate(json.loads(stored["entry"].tobytes()))
            arrays = {name: _read_carried(stored.__getitem__, name, *wanted) for name, wanted in expected.items()}
        return Snapshot([record.model_dump(exclude_unset=True) for record in entry.history], arrays)


def _read_carried(load: Load, name: str, shape: tuple[int, ...], kind: type[np.generic] | type[SparseMatrix]) -> Matrix:
    if issubclass(kind, SparseMatrix):
        return read_sparse(load, name, shape)
    array = read_array(load, name, shape, kind)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} is not finite")
    return array


def _write(entry: dict[str, Any], arrays: dict[str, Any], file: Location) -> None:
    with replacing(file) as local, local.open("wb") as stream:
        np.savez(stream, entry=np.frombuffer(json.dumps(entry).encode(), np.uint8), **arrays)
