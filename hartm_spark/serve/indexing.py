"""Build the index of a documents table, once, outside the model's folder.

SQLite holds what is looked up: the rows, their words and their fields' values. Flat files of numbers hold what is
scanned, such as the mixtures, which NumPy reads far faster than SQL does. A document's `row` is its place in both.
Its `key`, by which the API and the pages know it, is its place in the order of ids, which a report has too.
"""

import hashlib
import json
import re
import shutil
import sqlite3
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents.fields import WHOLE_TEXT, fields_of, fit_column, kept_columns, tells_nothing
from hartm_spark.analysis.map.places import Places
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.paths import LOCAL, Location
from hartm_spark.serve.full_text import FTS_TOKENIZER, searchable
from hartm_spark.serve.space import ANOTHER_FOLDER, TableSize, check_space
from hartm_spark.storage.scratch import partial_folder, sweep
from hartm_spark.text.tokens import COPY_OF, LABELLED_BY
from hartm_spark.views.listing import column, days, fullness_percent, sort_key, statuses, tie_breakers
from hartm_spark.views.search import DERIVED_ID, caseless

DATABASE = "documents.sqlite"
ARRAYS = {
    "status": np.int8,  # documents: a place in STATUSES
    "fit": np.float32,  # documents: NaN for one that has none
    "day": np.int32,  # documents: days since 1970, or NO_DATE
    "fullness": np.int8,  # documents: from 0 for a copy to 100 for a full snippet
    "path": np.int32,  # documents x levels: places on the topic axis, or -1
    "path_probability": np.float32,  # documents x levels
    "place": np.uint16,  # documents x 3: x, y and a lot, on the map
    "lengths": np.int32,  # documents: how many entries each has in the next three
    "topics": np.int32,  # entries: places on the topic axis
    "probabilities": np.float32,  # entries: θ as the table has it
    "roots": np.float32,  # entries: √θ, after each level is scaled to sum to 1
    "by_id": np.int32,  # the rows in order of id
    "by_title": np.int32,  # the rows in order of title, those without one last
}
_LAYOUT = 7  # Raise it when the files change, and older indexes are rebuilt.
_DERIVED_ID = re.compile(DERIVED_ID)
_SCHEMA = f"""
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
PRAGMA cache_size = -65536;
CREATE TABLE documents (
    row INTEGER PRIMARY KEY, id TEXT, title TEXT, snippet TEXT, kept TEXT, tags TEXT, labelled_by TEXT, tie INTEGER
);
CREATE TABLE texts (row INTEGER PRIMARY KEY, text TEXT);
CREATE TABLE facets (field TEXT, value TEXT, row INTEGER);
CREATE VIRTUAL TABLE words USING fts5(id, title, text, content='', tokenize="{FTS_TOKENIZER}");
CREATE VIRTUAL TABLE vocabulary USING fts5(token, content='', tokenize="{FTS_TOKENIZER}");
INSERT INTO words (words, rank) VALUES ('hashsize', 33554432);
"""
_FINISH = """
CREATE INDEX documents_by_id ON documents (id);
CREATE INDEX facets_by_value ON facets (field, value, row);
CREATE TABLE facet_counts AS
    SELECT field, value, caseless(value) AS caseless, count(*) AS documents FROM facets GROUP BY field, value;
CREATE INDEX facet_counts_by_spelling ON facet_counts (field, caseless);
CREATE INDEX facet_counts_by_size ON facet_counts (field, documents DESC, value);
"""
_BY_ID = "sort_key(id), id, tie"  # views/page/catalogue.py has the same two orders.
_ORDERS = {"by_id": _BY_ID, "by_title": f"coalesce(title, '') = '', sort_key(title), {_BY_ID}"}


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def index_name(model: Hierarchy, source: str, version: object) -> str:
    """For the folder of a table's index. `source` names the table, and `version` changes when its files do.

    Topic names are not in the index, so that renaming topics does not rebuild it.
    """
    return f"index-{digest(source)}-{digest(_LAYOUT, version, model.version)}"


def make_room(folder: Path, size: TableSize | None) -> None:
    """Delete the table's outdated indexes and what killed builds have left, and refuse a disk that will not do."""
    with _writing(folder.parent):
        folder.parent.mkdir(parents=True, exist_ok=True)
        for outdated in set(folder.parent.glob(f"{folder.name.rpartition('-')[0]}-*")) - {folder}:
            shutil.rmtree(outdated, ignore_errors=True)
        sweep(scratch_place(folder.parent))
        tempfile.TemporaryFile(dir=folder.parent).close()
        if size:
            check_space(folder.parent, size)


def scratch_place(parent: Path) -> Location:
    """What the partial folders of the builds in `parent` are named after."""
    return Location(LOCAL, str(parent / "index"))


def build_index(model: Hierarchy, batches: Iterable[pa.Table], folder: Path) -> None:
    """The folder appears whole, or not at all."""
    # A temporary folder is its owner's alone, which the index must be too: it holds the texts.
    with (
        _writing(folder.parent),
        partial_folder(scratch_place(folder.parent)) as outer,
        tempfile.TemporaryDirectory(dir=outer.path) as private,
    ):
        _build(model, batches, Path(private))
        if not folder.exists():  # Another server may have built it meanwhile.
            Path(private).rename(folder)


@contextmanager
def _writing(parent: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise InputError(f"cannot write the index: {error}", place=parent, cure=ANOTHER_FOLDER) from None


def _build(model: Hierarchy, batches: Iterable[pa.Table], folder: Path) -> None:
    places = Places.of(model)
    for name in ARRAYS:
        (folder / name).touch()
    with closing(sqlite3.connect(folder / DATABASE, check_same_thread=False)) as database:
        database.executescript(_SCHEMA)
        tokens = map(searchable, model.pipeline.vocabulary["token"].to_pylist())
        database.executemany("INSERT INTO vocabulary (rowid, token) VALUES (?, ?)", enumerate(tokens))
        first_row = 0
        for rows in batches:
            for name, values in _numbers(places, rows).items():
                _append(folder, name, values)
            _insert(database, rows, model, first_row)
            first_row += len(rows)
        _sort_interruptibly(database, folder)


def _sort_interruptibly(database: sqlite3.Connection, folder: Path) -> None:
    """A sort takes minutes, and the thread that runs it would not see Ctrl+C, or would take it for SQLite's error."""
    stopped = threading.Event()
    database.set_progress_handler(stopped.is_set, 100_000)  # SQLite's steps. A true answer ends the statement.
    with ThreadPoolExecutor(1) as pool:
        try:
            pool.submit(_sort, database, folder).result()
        finally:
            stopped.set()


def _sort(database: sqlite3.Connection, folder: Path) -> None:
    for function in (sort_key, caseless):
        database.create_function(function.__name__, 1, function, deterministic=True)
    database.executescript(_FINISH)
    for name, order in _ORDERS.items():
        rows = database.execute(f"SELECT row FROM documents ORDER BY {order}, row")
        _append(folder, name, np.fromiter((row for (row,) in rows), np.int32))
    database.commit()


def _append(folder: Path, name: str, values: np.ndarray) -> None:
    with (folder / name).open("ab") as file:
        values.astype(ARRAYS[name]).tofile(file)


def _numbers(places: Places, rows: pa.Table) -> dict[str, np.ndarray]:
    """A batch's part of each array."""
    axis = places.axis
    theta = axis.mixtures(rows)
    path, path_probability = axis.paths(rows)
    probabilities = rows["topics"].combine_chunks().flatten().field("probability").to_numpy()
    return {
        "status": statuses(rows),
        "fit": fit_column(rows).to_numpy(),
        "day": days(rows),
        "fullness": fullness_percent(rows),
        "path": path,
        "path_probability": path_probability,
        "place": places.of_rows(rows),
        "lengths": np.diff(theta.indptr),
        "topics": theta.indices,
        "probabilities": probabilities,
        "roots": np.sqrt(theta.data),
    }


def _insert(database: sqlite3.Connection, rows: pa.Table, model: Hierarchy, first_row: int) -> None:
    fields = fields_of(model, rows.schema)
    hidden = [field.name for field in fields if tells_nothing(model, field)]
    places = range(first_row, first_row + len(rows))
    ids, titles, snippets, texts = (column(rows, name).to_pylist() for name in ("id", "title", "snippet", WHOLE_TEXT))
    tags: list[dict[str, list[str]]] = [{} for _ in places]
    for field in fields:
        numbers, values = field.values(rows)
        pairs = list(zip(numbers.tolist(), values.to_pylist(), strict=True))
        facets = ((field.name, value, first_row + number) for number, value in pairs)
        database.executemany("INSERT INTO facets VALUES (?, ?, ?)", facets)
        if field.kind == "tag":
            for number, value in pairs:
                tags[number].setdefault(field.name, []).append(value)
    versions = column(rows, LABELLED_BY).to_pylist()
    ties = tie_breakers(rows, TopicAxis.of(model), fields).tolist()
    kept = _kept_as_json(rows, hidden)
    records = zip(places, ids, titles, snippets, kept, map(_as_json, tags), versions, ties, strict=True)
    database.executemany("INSERT INTO documents VALUES (?, ?, ?, ?, ?, ?, ?, ?)", records)
    database.executemany("INSERT INTO texts VALUES (?, ?)", (one for one in zip(places, texts, strict=True) if one[1]))
    words = (
        (row, "" if _DERIVED_ID.search(name or "") else searchable(name), searchable(title), searchable(text or start))
        for row, name, title, start, text in zip(places, ids, titles, snippets, texts, strict=True)
    )
    database.executemany("INSERT INTO words (rowid, id, title, text) VALUES (?, ?, ?, ?)", words)


def _kept_as_json(rows: pa.Table, hidden: list[str]) -> Iterator[str]:
    kept = {name: column(rows, name).to_pylist() for name in kept_columns(rows.schema) if name not in hidden}
    originals = ({COPY_OF: name} if name else {} for name in column(rows, COPY_OF).to_pylist())
    return (_as_json({name: cells[at] for name, cells in kept.items()} | own) for at, own in enumerate(originals))


_as_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode
