"""Open a model for serving: its table, the table's index and the page, the last two built only if need be."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

import platformdirs
import pyarrow as pa
import pyarrow.parquet as pq
from tqdm import tqdm

from hartm_spark.analysis.queries import DocumentTable, TopicAxis
from hartm_spark.engines.base import StoredTable
from hartm_spark.engines.tables import LocalTable
from hartm_spark.errors import InputError, Message, Option, damaged
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import LOCAL, Location, current
from hartm_spark.serve.explorer import Explorer
from hartm_spark.serve.index import Index
from hartm_spark.serve.indexing import digest, ensure_index
from hartm_spark.storage.documents import table_parts
from hartm_spark.storage.model_copy import linked
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, TOPICS
from hartm_spark.storage.outputs import replacing
from hartm_spark.storage.root import POINTER, Root, is_root, read_current
from hartm_spark.storage.scratch import partial_folder
from hartm_spark.views import report
from hartm_spark.workflows.models import OpenModel, as_allowed, in_folder, open_model
from hartm_spark.workflows.request import Request

log = logging.getLogger(__name__)

_ROWS = 2500  # at a time, since each becomes Python objects and may hold a whole text
_CODE = (".py", ".js", ".css", ".html")


@dataclass(frozen=True)
class Site:
    explorer: Explorer
    page: bytes
    successor: Callable[[], "Site | None"] | None = None  # of a root: its current version's, if that is another


def open_site(model_path: str, table_path: str | None, index_folder: Path | None, title: str | None = None) -> Site:
    """A root is followed, unless a table is given: that belongs to one version."""
    if not index_folder:
        log.info("To keep the index for the next start, name a folder with %s", Option("index"))
    place = Request().locate(table_path or model_path).resolved()
    # However large a local table is, this process streams it: a server should not hold a JVM.
    request = Request(layers=[{"engine": "memory" if place.is_local else "auto"}])
    if not table_path and is_root(place):
        return _current_site(Root(place), request, index_folder, title or place.name)
    opened = open_model(model_path, request)
    opened.model.with_topics("serve")
    table = opened.with_table(table_path).needed_documents()
    folder = current(place) / DOCUMENTS if (current(place) / MANIFEST).exists() else current(place)
    return _site(opened, table, folder, None, index_folder, title)


def _current_site(root: Root, request: Request, index_folder: Path | None, title: str) -> Site:
    while True:
        state = _state(root)
        try:
            opened = in_folder(*read_current(root.folder), request)
            opened.model.with_topics("serve")
            opened.needed_documents()
            folder = opened.source() / DOCUMENTS
            site = _site(opened, as_allowed(_held(folder), opened.model), folder, root, index_folder, title)
            break
        except (InputError, OSError):
            if _state(root) == state:  # Otherwise it may have been pruned while it was being opened.
                raise

    def successor() -> Site | None:
        return None if _state(root) == state else _current_site(root, request, index_folder, title)

    return replace(site, successor=successor)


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


def _site(
    opened: OpenModel,
    table: StoredTable,
    folder: Location,
    root: Root | None,
    index_folder: Path | None,
    title: str | None,
) -> Site:
    """`folder` is the table's. A root's versions take turns in one index folder."""
    model = opened.model.with_topics("serve")
    version = _version(folder)
    with _index_place(index_folder) as parent:
        if opened.source().holds(parent) or folder.holds(parent):
            cure = Message("choose another ", Option("index"))
            raise InputError("the index would lie inside the model or the table", place=parent, cure=cure)
        source = str(root.folder if root else folder)
        built = ensure_index(model, Path(parent.path), source, version, lambda: _with_progress(table, folder))
        index = Index(built, TopicAxis.of(model))
        page = _page(model, table, title, opened.source(), built)
    explorer = Explorer(model, table, index, lambda: bool(root) or (folder.exists() and _version(folder) == version))
    with suppress(InputError):  # If new texts cannot be labelled, as when an encoder is missing, that request says so.
        explorer.warm_up()
    return Site(explorer, page)


def _index_place(chosen: Path | None) -> AbstractContextManager[Location]:
    """The index holds the texts, so it outlasts the server only in a folder that the user has chosen.

    Otherwise it is deleted once it is open, and the system frees it when this process ends, however that happens.
    """
    if chosen:
        return nullcontext(Location(LOCAL, os.path.abspath(chosen)))
    return partial_folder(_cache() / "index")


def _cache() -> Location:
    return Location(LOCAL, str(platformdirs.user_cache_path("hartm-spark")))


def _version(folder: Location) -> list[tuple[str, int, int]]:
    """What changes when a table is written again. Spark, which writes the remote ones, never repeats a name."""
    parts = table_parts(folder)
    return [(path, size, os.stat(path).st_mtime_ns if folder.is_local else 0) for path, size in parts.items()]


def _with_progress(table: DocumentTable, folder: Location) -> Iterator[pa.Table]:
    log.info("Building the index")
    total = sum(map(_row_count, table_parts(folder))) if folder.is_local else None
    with tqdm(desc="Indexing", total=total, unit=" documents", unit_scale=True, disable=None) as bar:
        for batch in table.batches(table.columns):
            for start in range(0, len(batch), _ROWS):
                rows = pa.table(batch[start : start + _ROWS])
                yield rows
                bar.update(len(rows))
    log.info("Sorting the index")


def _row_count(path: str) -> int:
    try:
        return pq.read_metadata(path).num_rows
    except (OSError, pa.ArrowException) as error:
        raise damaged(path, error) from None


def _page(model: Hierarchy, table: DocumentTable, title: str | None, source: Location, index: Path) -> bytes:
    """The page takes several passes over the table, so it is kept until the names or this package change."""
    package = Path(__file__).parents[1]
    code = sorted((str(file), file.stat().st_mtime_ns) for file in package.rglob("*") if file.suffix in _CODE)
    topics = [level.topics for level in model.levels]
    file = index / f"page-{digest(title, source.name, topics, (source / MANIFEST).read_bytes(), code)}.html"
    if file.exists():
        return file.read_bytes()
    page = report.served_page(model, table, title, source.name)
    for outdated in index.glob("page-*.html"):
        outdated.unlink(missing_ok=True)
    with replacing(Location(LOCAL, str(file))) as local:
        local.write_bytes(page)
    return page
