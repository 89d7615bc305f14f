"""Finished levels, kept beside the output so that a killed run can go on from them."""

import hashlib
import io
import json
import logging
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.level import Problem
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import LevelState, Topic
from hartm_spark.settings import LevelSettings
from hartm_spark.storage import model_folder
from hartm_spark.storage.outputs import replacing
from hartm_spark.storage.paths import Location
from hartm_spark.storage.schema import StoredLevel
from hartm_spark.text.tokens import scramble, string_hashes
from hartm_spark.text.vectors import vector_hashes
from hartm_spark.training.levels import Checkpoints

log = logging.getLogger(__name__)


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

    def begin(self, problem: Problem, plans: list[LevelSettings], more: Any, arrays: list[np.ndarray]) -> None:
        if any(rule.python or rule.edges for plan in plans for rule in plan.regularizers):
            return  # A change in a user's code or graph would go unnoticed, so such a run keeps no checkpoints.
        self._pipeline = problem.pipeline
        documents = problem.corpus.run(_DocumentDigest()).totals["digest"] % 2**64
        settings = [plan.model_dump(mode="json") for plan in plans]
        described = [model_folder.release(), settings, more, documents, asdict(problem.corpus.layout)]
        digest = hashlib.sha256(json.dumps(described, sort_keys=True).encode())
        words = string_hashes(problem.pipeline.vocabulary["token"].combine_chunks())
        for array in (words, problem.pipeline.kappa, problem.n_w, problem.held_out_n_w, *arrays):
            digest.update(np.ascontiguousarray(array).ravel().view(np.uint8).data)
        self._digest = digest.hexdigest()[:32]
        if stale := [name for name in self._folder.children() or () if self._digest not in name]:
            log.warning("The input or the settings have changed since the last checkpoint, so training starts afresh")
            for name in stale:
                (self._folder / name).delete()

    def level(self, number: int, train: Callable[[], LevelState]) -> LevelState:
        if self._digest is None:
            return train()
        file = self._folder / f"level-{number}-{self._digest}.npz"
        if file.exists():
            try:
                level = self._read(file)
            except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile) as error:
                log.warning("Level %d is trained again, since its checkpoint is damaged: %s", number, error)
            else:
                log.info("Level %d: resumed from its checkpoint", number)
                self.resumed.append(number)
                return level
        level = train()
        try:
            _write(level, file)
        except InputError as error:
            log.warning("Level %d has no checkpoint: %s", number, error)
        return level

    def clear(self, only_if_empty: bool = False) -> None:
        with suppress(OSError):
            if not (only_if_empty and self._folder.children()):
                self._folder.delete()

    def _read(self, file: Location) -> LevelState:
        with np.load(io.BytesIO(file.read_bytes()), allow_pickle=False) as arrays:
            entry = json.loads(arrays["entry"].tobytes())
            topics = {topic["id"]: Topic(**topic) for topic in entry["topics"]}

            def array(name: str, shape: tuple[int | None, ...]) -> np.ndarray:
                return model_folder.checked_array(arrays[name], name, shape)

            return model_folder.level_from(StoredLevel.model_validate(entry), array, topics, self._pipeline, None)


def _write(level: LevelState, file: Location) -> None:
    entry = model_folder.level_manifest(level) | {"topics": [asdict(topic) for topic in level.topics]}
    arrays: dict[str, Any] = model_folder.level_arrays(level)
    with replacing(file) as local, local.open("wb") as stream:
        np.savez(stream, entry=np.frombuffer(json.dumps(entry).encode(), np.uint8), **arrays)


class _DocumentDigest:
    """A step that sums a hash of each document's counts and weight. Neither order nor file names count."""

    shape = (1, 1)

    def begin(self) -> tuple[int, int]:
        return self.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        # The key alone would miss the phrases, which depend on the order of a document's words.
        cells = batch.words.astype(np.uint64) << np.uint64(32) | batch.counts.astype(np.float32).view(np.uint32)
        running = np.concatenate([np.zeros(1, np.uint64), np.cumsum(scramble(cells))])
        hashes = batch.keys + np.diff(running[batch.indptr]) + batch.weights.astype(np.float32).view(np.uint32)
        if batch.vectors is not None:
            hashes += vector_hashes(batch.vectors)
        return {"digest": int(scramble(hashes).sum(dtype=np.uint64))}
