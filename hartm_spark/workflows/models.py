"""A model together with its documents table, wherever they are: opened and saved."""

import json
import logging
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from hartm_spark.analysis.documents.fields import revealing_columns
from hartm_spark.engines.base import StoredTable
from hartm_spark.engines.tables import WithoutColumns
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.inputs.records import Reject
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.model.lsi import Lsi
from hartm_spark.paths import Location, current
from hartm_spark.settings import parse_settings
from hartm_spark.storage import model_folder
from hartm_spark.storage.documents import (
    TABLE_MANIFEST,
    read_rejects,
    table_manifest,
    warn_of_strays,
    write_rejects,
    write_table_manifest,
)
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, MODEL_FOLDER, PASSAGES, REJECTS
from hartm_spark.storage.outputs import Output, starts_as
from hartm_spark.storage.root import read_current, refuse_published
from hartm_spark.storage.scratch import exclusively
from hartm_spark.views.report import REPORT, report, title_of
from hartm_spark.workflows.request import Request
from hartm_spark.workflows.summary import SUMMARY

log = logging.getLogger(__name__)

REPORT_START = rb"<!doctype html>.*Content-Security-Policy\" content=\"default-src 'none'; style-src 'unsafe-inline'"
"""How a report starts when hartm has written it."""


class ModelReplacedError(InputError):
    """The folder that a model came from now holds another model, or none."""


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
    given_rows: int | None = None  # how many of `table`'s first rows are its last run's, if older ones follow
    opened_as: Mapping[str, Topic] = field(default_factory=dict)  # the folder's topics by id, before any renaming

    def documents(self) -> StoredTable | None:
        if self.table or not self.folder:
            return self.table
        return table_if_any(self.model, self.source() / DOCUMENTS, self.request)

    def passages(self) -> StoredTable | None:
        """The table of passages, if the model was trained with `passage_length`."""
        if self.passage_table or not self.folder:
            return self.passage_table
        return table_if_any(self.model, self.source() / PASSAGES, self.request)

    def needed_documents(self) -> StoredTable:
        if table := self.documents():
            return table
        cure = Message("make one with hartm transform, and name it with ", Option("table"))
        raise InputError(f"{self.folder or 'this model'} has no documents table", cure=cure)

    def with_table(self, path: str | None) -> "OpenModel":
        """The model with other documents: a table from `transform`, or the folder of a copy of the model."""
        if path is None:
            return self
        folder = current(self.request.locate(path))
        folder = folder / DOCUMENTS if (folder / MANIFEST).exists() else folder
        if not folder.exists():
            raise InputError(Message(Option("table", path), " is not found"), cure="it names a folder that hartm wrote")
        table = _open_table(self.model, folder, self.request)
        if table_manifest(folder).model is None:
            if not (folder.parent / MANIFEST).exists():
                raise InputError(
                    f"{folder} does not say which model labelled it", cure="make it again with hartm transform"
                )
            if model_folder.read_model(folder.parent).version != self.model.version:
                raise _another_models(folder)
        return replace(self, table=table)

    def all_rejects(self) -> list[Reject]:
        return list(read_rejects(self.source() / REJECTS)) if self.folder else self.rejects

    def source(self) -> Location:
        """The folder that the model came from, if it still holds this model. Each call reads its manifest."""
        assert self.folder
        folder = current(self.folder)
        if _checksums(folder) != self.checksums:
            cause = f"{self.folder} has been replaced or removed since the model was loaded"
            raise ModelReplacedError(cause, cure="load it again")
        return folder


def open_model(path: str, request: Request | None = None) -> OpenModel:
    request = request or Request()
    return in_folder(*read_current(request.locate(path).resolved()), request)


def in_folder(model: Hierarchy | Lsi, folder: Location, request: Request) -> OpenModel:
    request = replace(request, documents=None)
    topics = {topic.id: topic for topic in model.topics} if isinstance(model, Hierarchy) else {}
    return OpenModel(model, folder, request=request, checksums=_checksums(current(folder)), opened_as=topics)


def write_with_report(model: Hierarchy | Lsi, staging: Location, local: Path, request: Request, name: str) -> None:
    """Complete a model folder, in `Output.staged`, whose tables have been written. `name` is its final one."""
    _write_with_tables(model, staging, local)
    if isinstance(model, Hierarchy):
        table = table_if_any(model, staging / DOCUMENTS, request)
        (local / REPORT).write_bytes(report(model, table, name=name))


def save(opened: OpenModel, output: Output) -> None:
    """Write the model with all that it has: its documents, and the other files of the folder that it came from."""
    in_place = opened.folder == output.folder
    with exclusively(output.folder) if in_place and output.folder.exists() else nullcontext():
        try:
            source = opened.source() if opened.folder else None
        except ModelReplacedError:
            log.warning("%s has been replaced or removed, so the model is saved without its documents", opened.folder)
            source = None
        if source:
            opened = _with_contents(opened, source)
            if in_place and isinstance(opened.model, Hierarchy):
                opened = replace(opened, model=with_stored_names(opened, model_folder.read_topics(source)[0]))
        _save(opened, source, output)


def _with_contents(opened: OpenModel, source: Location) -> OpenModel:
    """The model with the tables and the skipped records of its folder."""
    return replace(
        opened,
        table=opened.table or table_if_any(opened.model, source / DOCUMENTS, opened.request),
        passage_table=opened.passage_table or table_if_any(opened.model, source / PASSAGES, opened.request),
        rejects=list(read_rejects(source / REJECTS)),
    )


def _save(opened: OpenModel, source: Location | None, output: Output) -> None:
    private = not opened.model.reading.get("keep_text", True)
    if private:
        output.check_private()
    with output.staged() as (staging, local):
        if source:  # Before the tables, which may take long enough for another run to replace the source.
            _copy_extras(source, local)
            if page := report_again(opened, source, output.folder.name):
                (local / REPORT).write_bytes(page)
        for name, table in {DOCUMENTS: opened.table, PASSAGES: opened.passage_table}.items():
            if table:
                table.write(lambda rows: rows, staging / name)
        _write_with_tables(opened.model, staging, local)
        write_rejects(opened.rejects, local / REJECTS, private)


def _write_with_tables(model: Hierarchy | Lsi, staging: Location, local: Path) -> None:
    """Write the model, and say in each table that has been written which model labelled it."""
    model_folder.write_model(model, local)
    for table in (staging / DOCUMENTS, staging / PASSAGES):
        if table.exists():
            write_table_manifest(table, model.version, local / TABLE_MANIFEST)
            (table / TABLE_MANIFEST).move_here(local / TABLE_MANIFEST)


def _copy_extras(source: Location, local: Path) -> None:
    params = [f"metadata/{name}" for name in (source / "metadata").children() or ()]  # of a pyspark.ml stage
    # A user's page in the report's place is kept as it is.
    for name in (SUMMARY, REPORT, *params):
        if (source / name).exists():
            (local / name).parent.mkdir(exist_ok=True)
            (local / name).write_bytes((source / name).read_bytes())


def report_again(opened: OpenModel, source: Location, name: str) -> bytes | None:
    """The report of `source` with the present names, if it has one that hartm wrote. `name` is the new folder's."""
    file = source / REPORT
    if not (file.exists() and starts_as(file, REPORT_START)):
        return None
    title = title_of(file.read_bytes())
    chosen = title if opened.folder and title != opened.folder.name else None
    table = opened.table or table_if_any(opened.model, source / DOCUMENTS, opened.request)
    return report(opened.model.with_topics("a report"), table, chosen, name)


def with_stored_names(opened: OpenModel, stored: Mapping[str, Topic]) -> Hierarchy:
    """The model with the names that others have stored since it was opened, beside its own new ones."""

    def merged(topic: Topic) -> Topic:
        before, theirs = opened.opened_as[topic.id], stored[topic.id]
        is_unchanged = (topic.name, topic.named_by) == (before.name, before.named_by)
        if is_unchanged or (topic.named_by == "llm" and theirs.name != before.name):
            return replace(topic, name=theirs.name, named_by=theirs.named_by)
        if theirs.name not in (before.name, topic.name):
            raise InputError(f"another run has just renamed {topic.id} to {theirs.name!r}, so nothing is renamed")
        return topic

    model = opened.model.with_topics("rename")
    return replace(model, levels=[replace(level, topics=[*map(merged, level.topics)]) for level in model.levels])


def as_allowed(table: StoredTable, model: Hierarchy | Lsi) -> StoredTable:
    """A private model shows no text, even if its table is from before it was private."""
    if model.reading.get("keep_text", True):
        return table
    hidden = revealing_columns(table.columns, parse_settings(model.reading))
    return WithoutColumns(table, hidden) if hidden else table


def model_output(
    request: Request, out: str, overwrite: bool, source: OpenModel | None = None, own: Location | None = None
) -> Output:
    """Where a new model goes. The one that it is made from is never changed. A saved one may go into its `own`."""
    folder = request.locate(out)
    if not own or own.path != folder.resolved().path:
        refuse_published(folder.resolved())
    if source and source.folder and (source.folder.holds(folder) or folder.holds(source.folder)):
        cause = Message(Option("out", out), " would change the model that it is made from")
        raise InputError(cause, cure="choose a folder outside it")
    return request.output(out, MODEL_FOLDER, overwrite)


def table_if_any(model: Hierarchy | Lsi, folder: Location, request: Request) -> StoredTable | None:
    return _open_table(model, folder, request) if folder.exists() else None


def _open_table(model: Hierarchy | Lsi, folder: Location, request: Request) -> StoredTable:
    if table_manifest(folder).model not in (None, model.version):
        raise _another_models(folder)
    warn_of_strays(folder)
    table = request.engine(folder).open_table(folder)
    needed = ("id", "status", "vector") if model.kind == "lsi" else ("id", "status", "path", "topics")
    if missing := [name for name in needed if name not in table.columns]:
        raise InputError(f"{folder} is not a documents table: it has no column {listing(missing)}")
    return as_allowed(table, model)


def _another_models(table: Location) -> InputError:
    return InputError(
        f"{table} was labelled by another model, or another version of this one, whose topics are not these",
        cure="label its documents again with hartm transform",
    )


def _checksums(folder: Location) -> Any:
    return json.loads((folder / MANIFEST).read_bytes()).get("checksums") if (folder / MANIFEST).exists() else None
