"""Finished levels, kept beside the output so that a killed run can go on from them."""

import hashlib
import io
import json
import logging
import tempfile
import uuid
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.level import Problem
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import LevelState, Topic
from hartm_spark.storage import model_folder as storage
from hartm_spark.storage.outputs import Output, beside
from hartm_spark.text.tokens import scramble, string_hashes

log = logging.getLogger(__name__)


class Checkpoints:
    """Stands between a run and the training of its levels. This one keeps nothing."""

    def begin(self, problem: Problem, settings: Any, arrays: list[np.ndarray]) -> None:
        """Told of all that decides the levels. `settings` is anything that JSON can hold."""

    def level(self, number: int, train: Callable[[], LevelState]) -> LevelState:
        return train()


class StoredCheckpoints(Checkpoints):
    """One file per level, named by a digest of what decided it. So runs that share the folder never mix levels."""

    def __init__(self, output: Output) -> None:
        self._files, self._folder = output.files, beside(output.path, "checkpoints")
        self.resumed: list[int] = []
        try:  # This also finds an output that cannot be written, before hours of training.
            self._files.make_folder(self._folder)
        except OSError as error:
            raise InputError(f"cannot write {output.path}: {error}") from None

    def begin(self, problem: Problem, settings: Any, arrays: list[np.ndarray]) -> None:
        self._pipeline = pipeline = problem.pipeline
        documents = problem.corpus.run(_DocumentDigest()).totals["digest"] % 2**64
        described = [storage.release(), settings, documents, asdict(problem.corpus.layout)]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        words = string_hashes(pipeline.vocabulary["token"].combine_chunks())
        for array in (words, pipeline.kappa, problem.n_w, problem.held_out_n_w, *arrays):
            digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        self._digest = digest.hexdigest()[:32]
        if stale := [name for name in self._files.children(self._folder) or () if self._digest not in name]:
            log.warning("The input or the settings have changed since the last checkpoint, so training starts afresh")
            for name in stale:
                self._files.delete(f"{self._folder}/{name}")

    def level(self, number: int, train: Callable[[], LevelState]) -> LevelState:
        path = f"{self._folder}/level-{number}-{self._digest}.npz"
        if self._files.exists(path):
            try:
                level = self._read(path)
            except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
                log.warning("Level %d is trained again, since its checkpoint is damaged: %s", number, error)
                self._files.delete(path)
            else:
                log.info("Level %d: resumed from its checkpoint", number)
                self.resumed.append(number)
                return level
        level = train()
        try:
            self._write(level, path)
        except OSError as error:
            log.warning("Level %d has no checkpoint: %s", number, error)
        return level

    def clear(self, only_if_empty: bool = False) -> None:
        with suppress(OSError):
            if not (only_if_empty and self._files.children(self._folder)):
                self._files.delete(self._folder)

    def _write(self, level: LevelState, path: str) -> None:
        entry = storage.level_manifest(level) | {"topics": [asdict(topic) for topic in level.topics]}
        arrays: dict[str, Any] = storage.level_arrays(level)
        partial = f"{path}.{uuid.uuid4().hex[:12]}"
        with tempfile.TemporaryDirectory() as scratch:
            np.savez(Path(scratch, "level.npz"), entry=np.frombuffer(json.dumps(entry).encode(), np.uint8), **arrays)
            self._files.make_folder(self._folder)
            try:
                self._files.upload(Path(scratch, "level.npz"), partial)
                self._files.rename(partial, path)
            finally:
                self._files.delete(partial)

    def _read(self, path: str) -> LevelState:
        with np.load(io.BytesIO(self._files.read(path)), allow_pickle=False) as arrays:
            entry = json.loads(arrays["entry"].tobytes())
            topics = {topic["id"]: Topic(**topic) for topic in entry["topics"]}
            return storage.level_from(entry, arrays.__getitem__, topics, self._pipeline)


class _DocumentDigest:
    """A step that sums the documents' hashes, so that neither their order nor their files' names count."""

    shape = (1, 1)

    def begin(self) -> tuple[int, int]:
        return self.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        return {"digest": int(scramble(batch.keys).sum(dtype=np.uint64))}
