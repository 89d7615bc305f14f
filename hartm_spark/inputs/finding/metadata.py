"""Join a folder's metadata.csv to the files that are each a document, by file name."""

import logging
import posixpath
import re
import unicodedata
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.columns import MissingColumnError
from hartm_spark.inputs.finding.listing import File
from hartm_spark.inputs.opening.compression import uncompressed
from hartm_spark.inputs.registry import format_of, is_one_document
from hartm_spark.inputs.side_tables import for_each_row
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

_NAME = re.compile(r"metadata\.(csv|tsv|jsonl|xlsx)", re.IGNORECASE)
# The header is the row with one of these. The column that names the files is then found by its values.
_USUAL_KEYS = ("file_name", "filename", "file name", "file", "path", "file_path", "name", "id", "doc_id", "document")


def with_metadata(files: list[File], settings: Settings) -> list[File]:
    """Each table that describes text files is taken out, and its rows become their `cells`."""
    if settings.format and not is_one_document(settings.format):
        return files
    tables = [file for file in files if _NAME.fullmatch(file.name)]
    by_path = {file.path: file for file in files}
    for table in tables:
        folder = posixpath.dirname(table.path) + "/"
        below = [path for path, file in by_path.items() if path.startswith(folder) and not _NAME.fullmatch(file.name)]
        texts = [path for path in below if is_one_document(settings.format or format_of(path))]
        found = _rows(table, settings) if texts else None
        if found == []:
            log.warning("%s has no rows, so the text files beside it are read without it", table.path)
            del by_path[table.path]
            continue
        rows = _rows_by_file(table, found or [], texts, folder) if texts else {}
        if rows or settings.format:
            del by_path[table.path]
        for path, row in rows.items():
            by_path[path] = replace(by_path[path], cells={**by_path[path].cells, **row})
    return list(by_path.values())


def _rows_by_file(table: File, rows: list[dict[str, Any]], texts: list[str], folder: str) -> dict[str, dict[str, Any]]:
    """Empty if no column names any of the texts: the table then holds documents of its own."""
    paths = _spellings(texts, folder)
    matches = Counter(column for row in rows for column, cell in row.items() if _path(cell, paths))
    if not matches:
        log.warning("No column of %s names the text files beside it, so it is not joined to them", table.path)
        return {}
    [(key, _)] = matches.most_common(1)
    joined: dict[str, dict[str, Any]] = {}
    unmatched = []
    for row in rows:
        if (path := _path(row.get(key), paths)) is None:
            unmatched.append(row.get(key))
        elif joined.setdefault(path, row) != row:
            raise InputError(f"it has two different rows for {row[key]}", place=table.path)
    if unmatched:
        log.warning("%d rows of %s name no file: %s", len(unmatched), table.path, listing(unmatched, 5))
    if without := [path.removeprefix(folder) for path in texts if path not in joined]:
        log.warning("%d files have no row in %s: %s", len(without), table.path, listing(without, 5))
    return joined


def _rows(table: File, settings: Settings) -> list[dict[str, Any]] | None:
    """None if no header is found."""
    format = format_of(table.name) or "csv"
    first_cell = re.split(r"[,;\t\r\n]", table.start(settings.encoding))[0].strip('" ')
    for keys in (_USUAL_KEYS, (first_cell,)):
        looking = settings.model_copy(update={"text_column": keys, "modalities": {}, "header": True})
        rows: list[dict[str, Any]] = []
        with suppress(MissingColumnError):
            for_each_row(table.path, format, table.open, looking, rows.append)
            return rows
    return None


def _spellings(texts: list[str], folder: str) -> dict[str, str]:
    """The ways to name a file, with or without its folders and its suffix. One that fits two files is left out."""
    found: dict[str, list[str]] = {}
    for path in texts:
        relative = _folded(uncompressed(path.removeprefix(folder)))
        forms = (relative, posixpath.basename(relative))
        for spelling in {*forms, *(posixpath.splitext(form)[0] for form in forms)}:
            found.setdefault(spelling, []).append(path)
    unique = {spelling: paths[0] for spelling, paths in found.items() if len(paths) == 1}
    return unique | {_folded(path.removeprefix(folder)): path for path in texts}


def _path(cell: Any, paths: dict[str, str]) -> str | None:
    """The file that a cell names. The cell may start with folders above the table's own."""
    if not isinstance(cell, str | int) or len(str(cell)) > 1000:
        return None
    parts = _folded(str(cell)).split("/")
    tails = ("/".join(parts[start:]) for start in range(len(parts) if "." in parts[-1] else 1))
    return next((paths[tail] for tail in tails if tail in paths), None)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").casefold()
