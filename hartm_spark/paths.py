"""The file-system seam: a path on the local disk, or on any file system with fsspec's interface."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem


class LocalDisk(LocalFileSystem):
    """fsspec's local file system, changed where it would skip or misplace a file in silence."""

    renames_atomically = True

    def find(self, path: str, **_: Any) -> dict[str, dict[str, int]]:
        """Follows links, and raises for a folder that cannot be listed."""

        def fail(error: OSError) -> None:
            raise error

        files = [path]
        if os.path.isdir(path):
            walk = os.walk(path, onerror=fail, followlinks=True)
            files = [os.path.join(folder, name) for folder, _, names in walk for name in names]
        return {file: {"size": os.path.getsize(file)} for file in files}

    def ls(self, path: str, **_: Any) -> list[str]:
        return os.listdir(path)

    def glob(self, path: str, **_: Any) -> list[str]:
        return glob.glob(path, recursive=True)

    def mv(self, source: str, target: str, **_: Any) -> None:
        """Never into a target that is a folder."""
        os.rename(source, target)

    def put_file(self, local: str, path: str, **_: Any) -> None:
        shutil.move(local, path)

    def rm(self, path: str, **_: Any) -> None:
        with suppress(OSError):
            os.unlink(path)
        shutil.rmtree(path, ignore_errors=True)


LOCAL = LocalDisk()


@dataclass(frozen=True)
class Location:
    """A file or a folder. `engines.choice.locate` makes one from a user's path."""

    fs: AbstractFileSystem
    path: str  # absolute; a URL unless it is local

    def __str__(self) -> str:
        return self.path

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name))

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> Self:
        path = posixpath.dirname(self.path)
        is_root = re.fullmatch(r"[\w+.-]+:(//[^/]*)?", path)  # Hadoop needs the slash after a bucket's name.
        return replace(self, path=f"{path}/" if is_root else path)

    @property
    def is_local(self) -> bool:
        return isinstance(self.fs, LocalDisk)

    @property
    def uri(self) -> str:
        return as_uri(self.path)

    def resolved(self) -> Self:
        """With links followed."""
        return replace(self, path=os.path.realpath(self.path)) if self.is_local else self

    def holds(self, other: Self) -> bool:
        """Whether the other is this one, or lies somewhere below it."""
        return f"{other.resolved()}/".startswith(f"{self.resolved().path.rstrip('/')}/")

    def beside(self, suffix: str) -> Self:
        """A hidden neighbour."""
        return self.parent / f".{self.name}.{suffix}"

    def exists(self) -> bool:
        return self.fs.exists(self.path)

    def children(self) -> list[str] | None:
        """The names in a folder; None for anything else."""
        if not self.fs.isdir(self.path):
            return None
        return [posixpath.basename(child) for child in self.fs.ls(self.path, detail=False)]

    def files(self) -> dict[str, int]:
        """The size of this file, or of every file below this folder, by path."""
        return {path: about["size"] for path, about in self.fs.find(self.path, detail=True).items()}

    def matches(self) -> list[Self]:
        """What this path finds as a glob."""
        return [replace(self, path=path) for path in sorted(self.fs.glob(self.path))]

    def read_bytes(self, most: int | None = None) -> bytes:
        return self.fs.cat_file(self.path, end=most)

    def make_folder(self) -> None:
        self.fs.makedirs(self.path, exist_ok=True)

    def move_here(self, local: Path) -> None:
        """Take over a local file or folder."""
        self.fs.put_file(str(local), self.path)

    def rename(self, target: Self) -> None:
        """Replaces a file. Raises OSError if the target is a folder with something in it."""
        self.fs.mv(self.path, target.path)

    def delete(self) -> None:
        """A file or a whole folder, if it is there."""
        self.fs.rm(self.path, recursive=True)

    @contextmanager
    def downloaded(self, without: str = "") -> Iterator[Path]:
        """This folder on the local disk, perhaps without one of its children."""
        if self.is_local:
            yield Path(self.path)
            return
        with tempfile.TemporaryDirectory() as scratch:
            for name in set(self.children() or ()) - {without}:
                self.fs.get_file((self / name).path, os.path.join(scratch, name))
            yield Path(scratch)


def as_uri(path: str) -> str:
    """An absolute path or a URL, as Spark is to be given it."""
    return f"file://{path}" if path.startswith("/") else path


def current(folder: Location) -> Location:
    """Where an output folder is, allowing for a run that was killed while replacing it."""
    previous = folder.beside("previous")
    return previous if not folder.exists() and previous.exists() else folder


def on_local_disk(path: str | os.PathLike[str]) -> Location | None:
    """What a path means on the local disk. None for the URL of another file system."""
    path = os.fspath(path)
    if path.startswith("file:/"):
        return Location(LOCAL, os.path.normpath("/" + path.removeprefix("file:").lstrip("/")))
    if re.match(r"[a-zA-Z][a-zA-Z0-9+.-]*:/", path):
        return None
    return Location(LOCAL, os.path.abspath(os.path.expanduser(path)))
