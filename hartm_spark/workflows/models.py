"""A model together with its documents table, wherever they are: opened, saved and renamed."""

import json
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from hartm_spark.engines.base import StoredTable
from hartm_spark.engines.choice import choose_engine
from hartm_spark.errors import InputError, listing
from hartm_spark.model.edits import NamedBy
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.readers.records import Reject
from hartm_spark.storage import model_folder
from hartm_spark.storage.documents import table_parts, write_rejects
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, MODEL_FOLDER, PASSAGES, REJECTS, TOPICS
from hartm_spark.storage.outputs import Output, current, replacing, starts_as
from hartm_spark.storage.paths import Location
from hartm_spark.views.report import REPORT, report
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.summary import SUMMARY

log = logging.getLogger(__name__)

REPORT_START = rb"<!doctype html>.*Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'"
"""How a report starts when hartm has written it."""


@dataclass(frozen=True)
class OpenModel:
    """A model, and where its documents table is: in a folder, in memory, or nowhere."""

    model: Hierarchy | Lsi
    folder: Location | None = None
    table: StoredTable | None = None  # takes the place of the folder's
    rejects: list[Reject] = field(default_factory=list)  # of a model that has no folder yet
    request: Request = field(default_factory=Request)  # says which engine reads the table
    checksums: Any = None  # the folder's, when it was opened
    passage_table: StoredTable | None = None  # of a model that has no folder yet

    def documents(self) -> StoredTable | None:
        if self.table or not self.folder:
            return self.table
        folder = self.source()
        return _open_table(self.model, folder / DOCUMENTS, self.request) if (folder / DOCUMENTS).exists() else None

    def passages(self) -> StoredTable | None:
        """The table of passages, if the model was trained with `passage_length`."""
        if self.passage_table or not self.folder:
            return self.passage_table
        folder = self.source() / PASSAGES
        return _open_table(self.model, folder, self.request) if folder.exists() else None

    def needed_documents(self) -> StoredTable:
        if table := self.documents():
            return table
        raise InputError(
            f"{self.folder or 'this model'} has no documents table; "
            "make one with hartm transform, and name it with --table"
        )

    def with_table(self, path: str | None) -> "OpenModel":
        """The model with other documents: a table from `transform`, or another model's folder."""
        if path is None:
            return self
        folder = current(self.request.locate(path))
        folder = folder / DOCUMENTS if (folder / MANIFEST).exists() else folder
        if not folder.exists():
            raise InputError(f"--table {path} is not found")
        return replace(self, table=_open_table(self.model, folder, self.request))

    def is_stale(self) -> bool:
        """Whether the folder that the model came from now holds another model, or none."""
        return self.folder is not None and _checksums(current(self.folder)) != self.checksums

    def source(self) -> Location:
        """The folder that the model came from, if it still holds this model."""
        assert self.folder
        if self.is_stale():
            raise InputError(f"{self.folder} has been replaced or removed since the model was loaded; load it again")
        return current(self.folder)


def open_model(path: str, request: Request | None = None) -> OpenModel:
    request = request or Request()
    folder = request.locate(path).resolved()
    return in_folder(model_folder.read_model(folder), folder, request)


def in_folder(model: Hierarchy | Lsi, folder: Location, request: Request) -> OpenModel:
    return OpenModel(model, folder, request=replace(request, documents=None), checksums=_checksums(current(folder)))


def write_with_report(model: Hierarchy | Lsi, staging: Location, local: Path, request: Request, name: str) -> None:
    """Complete a model folder, in `Output.staged`, whose documents table has been written. `name` is its final one."""
    model_folder.write_model(model, local)
    if isinstance(model, Hierarchy):
        (local / REPORT).write_bytes(report(model, _open_table(model, staging / DOCUMENTS, request), name=name))


def save(opened: OpenModel, output: Output) -> None:
    """Write the model with all that it has: its documents, and the other files of the folder that it came from."""
    if opened.is_stale():
        log.warning("%s has been replaced or removed, so the model is saved without its documents", opened.folder)
        opened = replace(opened, folder=None)
    table = opened.documents()
    with output.staged() as (staging, local):
        model_folder.write_model(opened.model, local)
        write_rejects(opened.rejects, local / REJECTS)
        if table:
            table.write(lambda rows: rows, staging / DOCUMENTS)
        if passages := opened.passages():
            passages.write(lambda rows: rows, staging / PASSAGES)
        if opened.folder:
            _copy_extras(opened.source(), local)
            if (opened.source() / REPORT).exists():  # It is made again, since the names may have changed.
                page = report(opened.model.with_topics("a report"), table, name=output.folder.name)
                (local / REPORT).write_bytes(page)


def _copy_extras(source: Location, local: Path) -> None:
    params = [f"metadata/{name}" for name in (source / "metadata").children() or ()]  # of a pyspark.ml stage
    for name in (REJECTS, SUMMARY, *params):
        if (source / name).exists():
            (local / name).parent.mkdir(exist_ok=True)
            (local / name).write_bytes((source / name).read_bytes())


def renamed(opened: OpenModel, names: Mapping[str, str], named_by: NamedBy = "user") -> OpenModel:
    """The model with these names, by topic id. Nothing is written."""
    model = opened.model.with_topics("rename")
    topics = [list(level.topics) for level in model.levels]
    for topic_id, name in names.items():
        depth, column = model.find(topic_id)
        if not isinstance(name, str) or not name.strip():
            raise InputError(f"the new name of {topic_id} is empty, or is not text")
        topics[depth][column] = replace(topics[depth][column], name=name.strip(), named_by=named_by)
    levels = [replace(level, topics=own) for level, own in zip(model.levels, topics, strict=True)]
    return replace(opened, model=replace(model, levels=levels))


def store_names(opened: OpenModel) -> None:
    """Write the names into the model's own folder, and into its report if it has one that hartm wrote."""
    model, folder = opened.model.with_topics("rename"), opened.source()
    has_report = (folder / REPORT).exists() and starts_as(folder / REPORT, REPORT_START)
    page = report(model, opened.documents(), name=folder.name) if has_report else None
    with replacing(folder / TOPICS) as file:
        model_folder.write_topics(model, file)
    if page:
        with replacing(folder / REPORT) as file:
            file.write_bytes(page)


def model_output(request: Request, out: str, overwrite: bool, source: OpenModel | None = None) -> Output:
    """Where a new model goes. The one that it is made from is never changed."""
    folder = request.locate(out)
    if source and source.folder and (source.folder.holds(folder) or folder.holds(source.folder)):
        raise InputError(f"--out {out} would change the model that it is made from; choose a folder outside it")
    return request.output(out, MODEL_FOLDER, overwrite)


def _open_table(model: Hierarchy | Lsi, folder: Location, request: Request) -> StoredTable:
    parts = table_parts(folder)
    names = [PurePosixPath(path).name for path in parts]
    others = [name for name in names if not re.match(r"part-\d", name)]
    if 0 < len(others) < len(names):
        log.warning("%s also holds %s, whose rows are read as documents too", folder, listing(others))
    engine, _ = choose_engine(request.settings.engine, request.master, sum(parts.values()), [folder])
    table = engine.open_table(folder)
    needed = ("id", "status", "vector") if model.kind == "lsi" else ("id", "status", "path", "topics")
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(f"{folder} is not a documents table: it has no column {listing(missing)}")
    return table


def _checksums(folder: Location) -> Any:
    return json.loads((folder / MANIFEST).read_bytes()).get("checksums") if (folder / MANIFEST).exists() else None
