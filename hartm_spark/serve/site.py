"""Open a model for serving: first a draft, which reads no document, and from that the site, with its index."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import platformdirs
import pyarrow as pa

from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.engines.base import StoredTable
from hartm_spark.engines.tables import LocalTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.paths import LOCAL, Location, current
from hartm_spark.serve.explorer import Explorer
from hartm_spark.serve.index import Index
from hartm_spark.serve.indexing import build_index, index_name, make_room, scratch_place
from hartm_spark.serve.pages import Pages
from hartm_spark.serve.progress import Progress, counted_batches
from hartm_spark.serve.space import TableSize, check_space, table_size
from hartm_spark.serve.tree import Tree
from hartm_spark.storage.documents import table_parts
from hartm_spark.storage.model_copy import linked
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, TOPICS
from hartm_spark.storage.root import POINTER, Root, is_root, read_current
from hartm_spark.storage.scratch import partial_folder
from hartm_spark.views.page.catalogue import extent
from hartm_spark.workflows.models import OpenModel, as_allowed, in_folder, open_model
from hartm_spark.workflows.request import Request

log = logging.getLogger(__name__)

Successor = Callable[[], "Site | None"]
"""Of a root: the site of its current version, if that is another."""


@dataclass(frozen=True)
class Site:
    explorer: Explorer
    page: bytes
    successor: Successor | None = None


@dataclass(frozen=True)
class Draft:
    """What can be served before a document is read, and the slow step to the rest."""

    tree: Tree
    page: Callable[[], bytes]
    documents: int | None  # None for a remote table, which takes a job to count
    finish: Callable[[Progress], Site]
    successor: Successor | None = None


def open_draft(model_path: str, table_path: str | None, index_folder: Path | None, title: str | None = None) -> Draft:
    """A root is followed, unless a table is given: that belongs to one version."""
    if not index_folder:
        log.info("To keep the index for the next start, name a folder with %s", Option("index"))
    place = Request().locate(table_path or model_path).resolved()
    # However large a local table is, this process streams it: a server should not hold a JVM.
    request = Request(layers=[{"engine": "memory" if place.is_local else "auto"}])
    if not table_path and is_root(place):
        return _current_draft(Root(place), request, index_folder, title or place.name)
    opened = open_model(model_path, request)
    opened.model.with_topics("serve")
    table = opened.with_table(table_path).needed_documents()
    folder = current(place) / DOCUMENTS if (current(place) / MANIFEST).exists() else current(place)
    return _draft(opened, table, folder, None, index_folder, title)


def _current_draft(root: Root, request: Request, index_folder: Path | None, title: str) -> Draft:
    while True:
        state = _state(root)
        with _unless_superseded(root, state):
            opened = in_folder(*read_current(root.folder), request)
            opened.model.with_topics("serve")
            draft = _draft(opened, opened.needed_documents(), opened.source() / DOCUMENTS, root, index_folder, title)
            break

    def finish(progress: Progress) -> Site:
        with _unless_superseded(root, state):
            return replace(draft.finish(progress), successor=successor)
        return _current_draft(root, request, index_folder, title).finish(progress)

    def successor() -> Site | None:
        return None if _state(root) == state else _current_draft(root, request, index_folder, title).finish(Progress())

    return replace(draft, finish=finish, successor=successor)


@contextmanager
def _unless_superseded(root: Root, state: tuple[str, datetime | None]) -> Iterator[None]:
    """An error counts only in the current version. Another may have been pruned while it was being opened."""
    try:
        yield
    except (InputError, OSError):
        if _state(root) == state:
            raise


def _state(root: Root) -> tuple[str, datetime | None]:
    """What changes when another version is published, or a topic is renamed."""
    pointer = root.pointer()
    if not pointer:
        raise InputError(f"{root.folder} has no {POINTER} any more")
    topics = current(root.current_model(pointer)) / TOPICS
    with suppress(OSError):
        return pointer.model, topics.fs.modified(topics.path)
    return pointer.model, None


def _held(folder: Location) -> StoredTable:
    """A table that outlasts its folder: its files are linked or copied to this machine, mapped, and deleted again."""
    parts = []
    with partial_folder(_cache() / "table") as outer, tempfile.TemporaryDirectory(dir=outer.path) as private:
        for number, path in enumerate(table_parts(folder)):
            local = os.path.join(private, str(number))
            if not (folder.is_local and linked(path, local)):
                folder.fs.get_file(path, local)
            with pa.memory_map(local) as file:
                parts.append(file.read_buffer())
    return LocalTable(parts)


def _draft(
    opened: OpenModel,
    table: StoredTable,
    folder: Location,
    root: Root | None,
    index_folder: Path | None,
    title: str | None,
) -> Draft:
    """`folder` is the table's. A root's versions take turns in one index folder. All quick refusals come here."""
    model = opened.model.with_topics("serve")
    tree = Tree(model)
    pages = Pages.of(model, title, opened.source())
    version = _version(folder)
    size = table_size(table_parts(folder), table.columns) if folder.is_local else None
    parent = Location(LOCAL, os.path.abspath(index_folder)) if index_folder else _cache()
    if opened.source().holds(parent) or folder.holds(parent):
        cure = Message("choose another ", Option("index"))
        raise InputError("the index would lie inside the model or the table", place=parent, cure=cure)
    wanted = Path(parent.path, index_name(model, str(root.folder if root else folder), version))
    if not (index_folder and wanted.exists()):
        make_room(wanted, size)

    def is_current() -> bool:
        return bool(root) or (folder.exists() and _version(folder) == version)

    def batches(rows: StoredTable, progress: Progress) -> Iterator[pa.Table]:
        yield from counted_batches(rows, progress)
        if not is_current():  # The index would be of two tables.
            raise InputError("the documents table has changed since the server started", cure="restart it")

    def finish(progress: Progress) -> Site:
        rows = as_allowed(_held(folder), model) if root else table
        tree.warm_up()
        with _index_place(wanted, is_kept=bool(index_folder)) as built:
            if not built.exists():
                progress.done, progress.total = 0, size.rows if size else _counted(rows, folder, built.parent)
                build_index(model, batches(rows, progress), built)
            index = Index(built, TopicAxis.of(model))
            progress.done = progress.total = index.size
            page = pages.whole(rows, built)
        return Site(Explorer(tree, rows, index, is_current), page)

    return Draft(tree, pages.first, size.rows if size else None, finish)


def _counted(table: StoredTable, folder: Location, parent: Path) -> int:
    """The rows of a remote table. Only now can the disk be checked, and only by its files' compressed size."""
    size = TableSize(extent(table).documents, sum(table_parts(folder).values()))
    check_space(parent, size)
    return size.rows


@contextmanager
def _index_place(wanted: Path, is_kept: bool) -> Iterator[Path]:
    """The index holds the texts, so it outlasts the server only in a folder that the user has chosen.

    Otherwise it is deleted once it is open, and the system frees it when this process ends, however that happens.
    """
    if is_kept:
        yield wanted
        return
    with partial_folder(scratch_place(wanted.parent)) as passing:
        yield Path(passing.path, wanted.name)


def _cache() -> Location:
    return Location(LOCAL, str(platformdirs.user_cache_path("hartm-spark")))


def _version(folder: Location) -> list[tuple[str, int, int]]:
    """What changes when a table is written again. Spark, which writes the remote ones, never repeats a name."""
    parts = table_parts(folder)
    return [(path, size, os.stat(path).st_mtime_ns if folder.is_local else 0) for path, size in parts.items()]
