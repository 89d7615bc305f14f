"""The files below a path, with those inside zip archives and without what other programs keep beside their data."""

import io
import logging
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, Protocol, runtime_checkable

from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.opening.archives import Archive, is_archive, local_archive
from hartm_spark.inputs.opening.compression import compression_of, decompressed
from hartm_spark.inputs.opening.decoding import BOM
from hartm_spark.inputs.registry import format_of
from hartm_spark.paths import Location

log = logging.getLogger(__name__)

# Where Hadoop, S3A's magic committer, Hive and Impala keep a job's files until it commits.
_STAGING = re.compile(r"/(_temporary|__magic(_job-[^/]*)?|_(task_)?tmp\.[^/]*|_impala_insert_staging)(?=/|$)")
_BOOKKEEPING_FOLDERS = {"_spark_metadata", "_delta_log", "__MACOSX", "__pycache__"}
_BOOKKEEPING_FILES = {"_rejects.jsonl", "_run.json", "Thumbs.db", "desktop.ini"}
# Beside a Hugging Face dataset. Its cache files hold the same rows again.
_DATASET_FILES = re.compile(r"(dataset_infos?|dataset_dict|state)\.json|cache-.*\.arrow")
_HEAD_BYTES = 2000  # A signature or a header spans only a few lines.
_PACKED_HEAD_BYTES = 2 * 2**20  # bzip2 gives nothing until it has a whole block
_BATCH_BYTES = 8 * 2**20  # of the heads that are fetched together


@runtime_checkable
class Batching(Protocol):
    """A file system on which every call is slow, and that answers for many paths in one."""

    def glob_sizes(self, path: str) -> dict[str, int | None]:
        """A glob's matches, each with its size if it is a plain file."""

    def children_of_each(self, paths: list[str]) -> dict[str, list[str]]:
        """The names in each of these that is a folder."""

    def files_of_each(self, paths: list[str]) -> dict[str, dict[str, int]]:
        """As `Location.files`, for each of these."""

    def heads(self, paths: list[str], most: int) -> list[bytes]:
        """The first bytes of each file; none of one that cannot be read."""


@dataclass(frozen=True)
class _Match(Location):
    """A glob's match that was listed along with all the others. A path that is made from it asks the file system."""

    names: Mapping[str, list[str]] = field(compare=False, repr=False)  # by folder
    sizes: Mapping[str, dict[str, int]] = field(compare=False, repr=False)  # by match

    def children(self) -> list[str] | None:
        return self.names.get(self.path) if self.path in self.sizes else super().children()

    def files(self) -> dict[str, int]:
        return self.sizes[self.path] if self.path in self.sizes else super().files()


@dataclass(frozen=True)
class File:
    place: Location  # for a member of an archive, the archive
    size: int
    archive: Archive | None = None
    member: str = ""
    cells: Mapping[str, Any] = field(default_factory=dict)  # columns that hold for all of its documents
    field_names: Mapping[int, str] | None = None  # as in `Source`; None unless it is in a Delta or Iceberg table
    users: Mapping[str, str] = field(default_factory=dict)  # as in `Source`

    @property
    def path(self) -> str:
        return f"{self.place.path}/{self.member}" if self.archive else self.place.path

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    def open(self, most: int | None = None) -> BinaryIO:
        """Its contents, unpacked. For small files: it loads them whole, or the first `most` bytes."""
        packed = self.archive.open(self.member) if self.archive else io.BytesIO(self.place.read_bytes(most))
        return decompressed(packed, self.path)

    def start(self, encoding: str, head: bytes | None = None) -> str:
        """Its first lines, as far as they can be made out. A fault, UTF-16's zeros too, is the reader's to report.

        `head` is its first bytes as they are stored, if those have been fetched.
        """
        with suppress(OSError, InputError):
            stream = self.open(_head_bytes(self)) if head is None else decompressed(io.BytesIO(head), self.path)
            with stream:
                return stream.read(_HEAD_BYTES).decode(encoding, "ignore").replace("\0", "").lstrip(BOM)
        return ""


def _head_bytes(file: File) -> int:
    return _PACKED_HEAD_BYTES if compression_of(file.path) else _HEAD_BYTES


def starts(files: list[File], encoding: str) -> Iterator[tuple[File, str]]:
    """Each of one input's files with its `start`, in any order."""
    system = files[0].place.fs if files else None
    if not isinstance(system, Batching):
        yield from ((file, file.start(encoding)) for file in files)
        return
    yield from ((file, file.start(encoding)) for file in files if file.archive)
    for most in (_HEAD_BYTES, _PACKED_HEAD_BYTES):
        for batch in _batches([file for file in files if not file.archive and _head_bytes(file) == most], most):
            heads = system.heads([file.path for file in batch], most)
            yield from ((file, file.start(encoding, head)) for file, head in zip(batch, heads, strict=True))


def _batches(files: list[File], most: int) -> Iterator[list[File]]:
    first = total = 0
    for end, file in enumerate(files, 1):
        total += min(file.size, most)
        if total >= _BATCH_BYTES or end == len(files):
            yield files[first:end]
            first, total = end, 0


def files_below(place: Location) -> list[File]:
    """Every file, hidden ones too."""
    return [File(replace(place, path=path), size) for path, size in sorted(place.files().items())]


def glob_matches(pattern: Location) -> list[Location]:
    """A wildcard does not reach into the folders of a job that has not committed."""
    spelled = len(_STAGING.findall(pattern.path))

    def is_reached(path: str) -> bool:
        return len(_STAGING.findall(path)) <= spelled

    system = pattern.fs
    if not isinstance(system, Batching):
        return [match for match in pattern.matches() if is_reached(match.path)]
    found = {path: size for path, size in system.glob_sizes(pattern.path).items() if is_reached(path)}
    others = [path for path, size in found.items() if size is None]
    sizes = {path: {path: size} for path, size in found.items() if size is not None} | system.files_of_each(others)
    names = system.children_of_each(others)
    return [_Match(system, path, names, sizes) for path in sorted(found)]


def data_files(files: list[File], top: str) -> list[File]:
    """Leave out what is hidden below the path `top`, and put the members of each archive in its place."""
    found = []
    for file in _visible(files, top):
        if not is_archive(file.path):
            found.append(file)
            continue
        archive = local_archive(file.path) if file.place.is_local else Archive(file.path, file.place.read_bytes())
        members = [File(file.place, size, archive, name) for name, size in sorted(archive.sizes().items())]
        if any(re.search(r"(^|/)_delta_log/|metadata/.*\.metadata\.json$", member.member) for member in members):
            raise InputError("it holds a Delta or Iceberg table", place=file.path, cure="unpack it first")
        found += _visible(members, file.path)
    return found


def without_dataset_files(files: list[File]) -> list[File]:
    is_dataset = any(file.name.startswith("dataset_info") and file.name.endswith(".json") for file in files)
    if is_dataset and any(format_of(file.name) in ("arrow", "parquet") for file in files):
        return [file for file in files if not _DATASET_FILES.fullmatch(file.name)]
    return files


def _visible(files: list[File], top: str) -> list[File]:
    found, passed_over = [], []
    for file in files:
        *folders, name = file.path[len(top) :].split("/")
        if any(folder.startswith(".") or folder in _BOOKKEEPING_FOLDERS for folder in folders):
            continue
        if name.startswith((".", "~$")) or name in _BOOKKEEPING_FILES or _STAGING.search(file.path[len(top) :]):
            continue
        if name.startswith("_") and format_of(name) == "parquet":
            passed_over.append(name)
        elif not name.startswith("_") or format_of(name) or is_archive(name):
            found.append(file)
    if passed_over:
        log.warning("Not read, since Spark skips Parquet files whose names start with _: %s", listing(passed_over, 5))
    return found
