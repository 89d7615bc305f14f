"""Leave out the files that a stream or a job wrote and never committed, and those that a later job replaced.

A Spark stream lists its files in `_spark_metadata`. Databricks puts a job's number in the names of its files, and
marks the job in each folder with `_started_N` and then `_committed_N`.
"""

import json
import logging
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import BinaryIO
from urllib.parse import unquote

from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.finding.listing import File
from hartm_spark.inputs.opening.streams import as_input_error, errors_at

log = logging.getLogger(__name__)

_JOB = re.compile(r"-tid-(\d+)-")
_BATCH = re.compile(r"(\d+)(\.compact)?")


def committed(files: list[File], top: str) -> list[File]:
    """Those of one input's files that Spark would read. `top` is the input's path, or its glob."""
    folders: dict[str, list[File]] = defaultdict(list)
    kept = set()
    for file in files:
        if file.field_names is None:
            folders[posixpath.dirname(file.path)].append(file)
        else:  # Its table's log has chosen it.
            kept.add(file.path)
    # Only a folder that holds Spark's parts is worth a look for a log, in it or above its partitions.
    roots = {
        root: inside[0]
        for folder, inside in folders.items()
        if any(file.name.startswith("part-") for file in inside)
        for root in _with_those_above(folder)
    }
    streams = {root: found for root, near in roots.items() if (found := _stream_files(root, near, top)) is not None}
    for folder, inside in folders.items():
        stream = next((streams[root] for root in _with_those_above(folder) if root in streams), None)
        kept |= _job_files(folder, inside) if stream is None else {file.path for file in inside} & stream
    for root, paths in streams.items():
        if gone := sorted(path for path in paths - kept if path.startswith(f"{top}/")):
            raise InputError(f"the stream's output is incomplete: {gone[0]} is missing", place=root)
    if others := [file.name for file in files if file.path not in kept]:
        log.warning("Not read, since they were never committed or have been replaced: %s", listing(others, 5))
    return [file for file in files if file.path in kept]


def _with_those_above(folder: str) -> Iterator[str]:
    """A folder, and for a partition such as year=2024 those above it up to the table's own."""
    yield folder
    while "=" in posixpath.basename(folder):
        folder = posixpath.dirname(folder)
        yield folder


def _stream_files(root: str, near: File, top: str) -> set[str] | None:
    """The paths that a stream has committed. None if the folder is no stream's."""
    try:
        entries = _children(f"{root}/_spark_metadata", near)
    except OSError:
        if not top.startswith(f"{root}/"):
            raise
        return None  # A folder above the input may be closed to this user.
    if entries is None:
        return None
    batches = {int(found[1]): file for name, file in entries.items() if (found := _BATCH.fullmatch(name))}
    # A compacted batch lists all the earlier files that still count.
    first = max((number for number, file in batches.items() if file.name.endswith(".compact")), default=0)
    paths = set()
    for number in range(first, max(batches, default=-1) + 1):
        if number not in batches:
            raise InputError(f"the stream's log is incomplete: batch {number} is missing", place=root)
        with _opened_log(batches[number]) as lines:
            if (version := lines.readline().strip()) != b"v1":
                raise ValueError(f"it starts with {version[:20]!r}")
            for entry in map(json.loads, lines):
                paths.add(_moved_to(root, unquote(entry["path"])))
    return paths


def _moved_to(root: str, written: str) -> str:
    """The log has whole URLs, and the folder may have been copied since."""
    folders = list(_with_those_above(posixpath.dirname(written)))
    namesakes = (folder for folder in folders if posixpath.basename(folder) == posixpath.basename(root))
    old_root = next(namesakes, folders[-1])
    return root + written.removeprefix(old_root)


def _job_files(folder: str, files: list[File]) -> set[str]:
    """The paths that count in one folder. Markers are cleared away in time, so a job without any is committed."""
    jobs = {file.name: found[1] for file in files if (found := _JOB.search(file.name))}
    markers = (_children(folder, files[0]) if jobs else None) or {}
    added = {name.removeprefix("_started_"): set[str]() for name in markers if name.startswith("_started_")}
    removed: set[str] = set()
    for name, marker in markers.items():
        if name.startswith("_committed_"):
            with _opened_log(marker) as stream:
                if data := stream.read():  # An empty marker is still being written.
                    changes = json.loads(data)
                    added[name.removeprefix("_committed_")] = set(changes["added"])
                    removed.update(changes["removed"])
    uncommitted = {name for name, job in jobs.items() if job in added and name not in added[job]}
    return {file.path for file in files if file.name not in uncommitted and file.name not in removed}


def _children(folder: str, near: File) -> dict[str, File] | None:
    """A folder's files by name, on the file system or in the archive of `near`. None if there is no such folder."""
    if near.archive:
        inside = folder.removeprefix(near.place.path).lstrip("/")
        members = [name for name in near.archive.sizes() if name.rpartition("/")[0] == inside]
        return {posixpath.basename(name): replace(near, member=name) for name in members} or None
    place = replace(near.place, path=folder)
    names = place.children()
    return None if names is None else {name: File(place / name, 0) for name in names}


@contextmanager
def _opened_log(file: File) -> Iterator[BinaryIO]:
    with errors_at(file.path), as_input_error("cannot read this list of committed files"), file.open() as stream:
        yield stream
