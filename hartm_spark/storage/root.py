"""A root: a folder of published versions, with a pointer to the current one. docs/publishing.md describes it."""

import json
import re
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from pydantic import BaseModel

from hartm_spark.errors import InputError, damaged
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.paths import Location, current
from hartm_spark.storage.model_folder import MANIFEST, MODEL_FOLDER, read_model
from hartm_spark.storage.outputs import ANOTHER_OUT, replacing
from hartm_spark.storage.schema import validated, write_json

POINTER = "current.json"
RUNS = "runs"
MODEL = "model"  # These three lie in a run's folder.
VERDICT = "assessment/verdict.json"
RECEIPT = "published.json"
DAG_VERSION = r"\d{8}T\d{6}"
COPY_VERSION = DAG_VERSION + r"-[0-9a-f]{8}"  # With its suffix, a copy is never taken for one of the DAG's intervals.


class Pointer(BaseModel):
    version: str
    model: str
    published: dict[str, float | None]  # each version's share of unknown tokens, in the order of being current
    with_stop_words: list[str] | None = None  # the versions whose shares count stop words; in an older pointer, all

    @property
    def old_shares(self) -> list[str]:
        """The versions whose shares an earlier release measured."""
        measured = [version for version, share in self.published.items() if share is not None]
        return measured if self.with_stop_words is None else self.with_stop_words


class Receipt(BaseModel):
    """What a version was when it was published."""

    source: str = ""
    names: dict[str, str] = {}  # by topic id, those from a user or a language model that it came with
    published_names: dict[str, str] = {}  # the same, with those that it took from the version before


@dataclass(frozen=True)
class Root:
    folder: Location

    @property
    def runs(self) -> Location:
        return self.folder / RUNS

    @property
    def staging(self) -> Location:
        """A model is copied into a partial folder beside this."""
        return self.runs / "publishing"

    def pointer(self) -> Pointer | None:
        file = self.folder / POINTER
        return validated(Pointer, _read_json(file), file) if file.exists() else None

    def model(self, version: str) -> Location:
        return self.runs / version / MODEL

    def current_model(self, pointer: Pointer) -> Location:
        """It is looked for in this root, which may have been moved, copied, or mounted somewhere else."""
        found = re.search(rf"/{RUNS}/([^/]+)/{MODEL}/?$", pointer.model)
        return (self.model(found[1]) if found else replace(self.folder, path=pointer.model)).resolved()

    def is_whole(self, version: str) -> bool:
        """False once pruning has begun on it."""
        return MODEL_FOLDER.is_whole(current(self.model(version)))

    def version_at(self, folder: Location) -> str | None:
        """The name of the run whose own model this folder is. Its links have been followed."""
        return folder.parent.name if folder.path == (self.runs.resolved() / folder.parent.name / MODEL).path else None

    def receipt(self, version: str) -> Receipt:
        file = self.runs / version / RECEIPT
        return validated(Receipt, _read_json(file), file) if file.exists() else Receipt()


def new_version() -> str:
    return f"{datetime.now(UTC):%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"


def is_root(folder: Location) -> bool:
    return (folder / POINTER).exists() and not (current(folder) / MANIFEST).exists()


def read_current(folder: Location) -> tuple[Hierarchy | Lsi, Location]:
    """The model in a folder, or a root's current one, and where it is."""
    root = Root(folder)
    while is_root(folder) and (pointer := root.pointer()):
        found = root.current_model(pointer)
        try:
            return read_model(found), found
        except (InputError, OSError):
            if root.pointer() == pointer:  # Otherwise it was pruned while it was being read.
                raise
    return read_model(folder), folder


def refuse_published(folder: Location) -> None:
    """Readers rely on a published version, so no other model takes its place."""
    root = Root(folder.parent.parent.parent)
    version = root.version_at(folder)
    if version and (pointer := root.pointer()) and version in pointer.published:
        raise InputError(f"{folder} has been published, so it is not replaced", cure=ANOTHER_OUT)


def replace_json(file: Location, value: Any) -> None:
    with replacing(file) as local:
        write_json(value, local)


def _read_json(file: Location) -> Any:
    try:
        return json.loads(file.read_bytes())
    except ValueError as error:
        raise damaged(file, error) from None
