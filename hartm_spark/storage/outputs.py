"""Output folders that appear whole or not at all, on any file system."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol
from urllib.parse import urlsplit

from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.storage.model_folder import DOCUMENTS, MANIFEST, read_model


class FileSystem(Protocol):
    renames: bool  # whether renaming a folder is atomic

    def exists(self, path: str) -> bool: ...

    def children(self, path: str) -> list[str] | None:
        """The names in a folder; None for anything else."""

    def files(self, path: str) -> list[tuple[str, int]]:
        """The path and size of a file, or of every file below a folder."""

    def glob(self, pattern: str) -> list[str]: ...

    def read(self, path: str) -> bytes: ...

    def make_folder(self, path: str) -> None: ...

    def upload(self, local: Path, path: str) -> None:
        """Move a local file or folder to a path."""

    def downloaded(self, path: str, without: str) -> AbstractContextManager[Path]:
        """A folder on the local disk, perhaps without one of its children."""

    def rename(self, source: str, target: str) -> None:
        """Raises OSError if the target is a folder with something in it."""

    def delete(self, path: str) -> None:
        """A file or a folder, if it is there."""

    def uri(self, path: str) -> str:
        """The path as Spark is to be given it."""


class LocalFileSystem:
    renames = True

    def exists(self, path: str) -> bool:
        return os.path.exists(path)

    def children(self, path: str) -> list[str] | None:
        return os.listdir(path) if os.path.isdir(path) else None

    def files(self, path: str) -> list[tuple[str, int]]:
        def fail(error: OSError) -> None:
            raise error

        if not os.path.isdir(path):
            return [(path, os.path.getsize(path))]
        found = (os.path.join(at, name) for at, _, names in os.walk(path, True, fail, True) for name in names)
        return [(file, os.path.getsize(file)) for file in found]

    def glob(self, pattern: str) -> list[str]:
        return glob.glob(pattern, recursive=True)

    def read(self, path: str) -> bytes:
        return Path(path).read_bytes()

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def upload(self, local: Path, path: str) -> None:
        shutil.move(local, path)

    def downloaded(self, path: str, without: str) -> AbstractContextManager[Path]:
        return nullcontext(Path(path))

    def rename(self, source: str, target: str) -> None:
        os.rename(source, target)

    def delete(self, path: str) -> None:
        with suppress(OSError):
            os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)

    def uri(self, path: str) -> str:
        return f"file://{path}"


LOCAL = LocalFileSystem()
_CLAIM = "_writing-"


def local_path(path: str) -> str | None:
    """The absolute path, unless this is the URL of another file system."""
    if path.startswith("file:/"):
        return "/" + path.removeprefix("file:").lstrip("/")
    if re.match(r"[a-zA-Z][\w+.-]*:/", path) and urlsplit(path).scheme:
        return None
    return os.path.abspath(os.path.expanduser(path))


@dataclass(frozen=True)
class Output:
    """A folder to be written. `marker` is the file, written last, that shows it to be complete."""

    files: FileSystem
    path: str
    marker: str
    overwrite: bool

    def check(self) -> None:
        """Refuse, before any work, to replace what should not be replaced."""
        if not self.files.exists(self.path) or (names := self.files.children(self.path)) == []:
            return
        if not self.files.exists(f"{self.path}/{self.marker}"):
            if any(name.startswith(_CLAIM) for name in names or ()):
                raise self._claimed()
            raise InputError(
                f"{self.path} exists and has no {self.marker}, so it is not replaced; choose another --out"
            )
        if not self.overwrite:
            raise InputError(f"{self.path} exists; choose another --out, or replace it with --overwrite")
        if not self.files.renames:
            raise InputError(f"{self.path} is on a store that cannot replace a folder atomically; choose a new --out")

    @contextmanager
    def staged(self) -> Iterator[tuple[str, Path]]:
        """A folder for the executors to write into, and a local one for the driver. Both become the output."""
        files, previous = self.files, beside(self.path, "previous")
        if files.exists(previous) and not files.exists(self.path):
            with suppress(OSError):  # Another run may be in the middle of its swap.
                files.rename(previous, self.path)
        self.check()
        staging = self._partial() if files.renames else self.path
        try:
            files.make_folder(staging)
        except OSError as error:
            raise InputError(f"cannot write {self.path}: {error}") from None
        claim = None if files.renames else self._claim()
        try:
            with tempfile.TemporaryDirectory(dir=staging if files is LOCAL else None) as scratch:
                yield staging, Path(scratch)
                for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == self.marker):
                    files.upload(file, f"{staging}/{file.name}")
            if files.renames:
                self._swap(staging, previous)
        except BaseException:
            files.delete(staging)
            raise
        if claim:
            files.delete(claim)

    def _claim(self) -> str:
        """Where a folder is written in place, a run leaves its name there and goes on only if it sees no other."""
        name = _CLAIM + uuid.uuid4().hex[:12]
        with tempfile.TemporaryDirectory() as scratch:
            Path(scratch, name).touch()
            self.files.upload(Path(scratch, name), f"{self.path}/{name}")
        if self.files.children(self.path) != [name]:
            self.files.delete(f"{self.path}/{name}")
            raise self._claimed()
        return f"{self.path}/{name}"

    def _claimed(self) -> InputError:
        return InputError(f"another run is writing {self.path}, or was killed while it did; if none is, delete it")

    def _partial(self) -> str:
        return beside(self.path, f"partial-{uuid.uuid4().hex[:12]}")

    def _discard(self, folder: str) -> None:
        """Rename it first, so that no reader and no other run meets it half deleted."""
        with suppress(OSError):
            self.files.rename(folder, doomed := self._partial())
            self.files.delete(doomed)

    def _swap(self, staging: str, previous: str) -> None:
        """A kill between the two renames leaves the old folder as `previous`, where readers look for it."""
        self.check()
        files, replacing = self.files, self.files.exists(f"{self.path}/{self.marker}")
        replacing &= self.overwrite  # Another run may have finished since the check.
        try:
            if replacing:
                self._discard(previous)
                files.rename(self.path, previous)
            files.rename(staging, self.path)
        except OSError as error:
            if replacing and not files.exists(self.path):
                with suppress(OSError):
                    files.rename(previous, self.path)
            raise OSError(f"cannot put {self.path} in place; is another run writing it? ({error})") from None
        self._discard(previous)


def current(files: FileSystem, path: str) -> str:
    """Where an output folder is, allowing for a run that was killed while replacing it."""
    previous = beside(path, "previous")
    return previous if not files.exists(path) and files.exists(previous) else path


def open_model(files: FileSystem, path: str) -> Hierarchy:
    if isinstance(model := open_any_kind(files, path), Lsi):
        raise InputError(f"{path} is an LSI model, which has no topics; it goes with show, similar and transform only")
    return model


def open_any_kind(files: FileSystem, path: str) -> Hierarchy | Lsi:
    if not files.exists(f"{current(files, path)}/{MANIFEST}"):
        raise InputError(
            f"{path} is not a model: " + (f"it has no {MANIFEST}" if files.exists(path) else "no such folder")
        )
    with files.downloaded(current(files, path), without=DOCUMENTS) as folder:
        return read_model(folder, path)


def beside(path: str, suffix: str) -> str:
    """A hidden neighbour of a folder."""
    folder, name = posixpath.split(path)
    return f"{folder}/.{name}.{suffix}"
