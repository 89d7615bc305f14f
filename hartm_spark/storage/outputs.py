"""Outputs that appear whole or not at all, and that replace only what hartm wrote."""

import json
import logging
import os
import re
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.paths import Location, current
from hartm_spark.storage.scratch import partial_folder, partial_name, touch

log = logging.getLogger(__name__)

_CLAIM = "_writing-"
_SIGNATURE_BYTES = 4096  # A report's signature lies in its <head>.
ANOTHER_OUT = Message("choose another ", Option("out"))


class OutputExistsError(InputError):
    """An earlier output is in the way, and may be replaced."""

    @classmethod
    def of(cls, output: object) -> Self:
        return cls(f"{output} exists", cure=Message(ANOTHER_OUT, ", or replace it with ", Option("overwrite", True)))


@dataclass(frozen=True)
class FolderKind:
    """How to know a folder that hartm wrote, and its own files among those that a user has put there."""

    marker: str  # a JSON file, written last, that shows the folder to be complete
    keys: tuple[str, ...]  # that the marker holds
    files: str  # a pattern for the paths of its other files; those under the marker's `checksums` count too
    folders: tuple[str, ...] = ()

    def manifest(self, folder: Location) -> dict[str, object] | None:
        """The marker's content, if the folder is of this kind."""
        with suppress(OSError, ValueError, TypeError):
            found = json.loads((folder / self.marker).read_bytes())
            if isinstance(found, dict) and found.keys() >= set(self.keys):
                return found
        return None

    def foreign(self, folder: Location) -> list[str]:
        """The files and folders in it that hartm did not write, as paths below it."""
        checksums = (self.manifest(folder) or {}).get("checksums")
        listed = {self.marker, *self.folders, *(checksums if isinstance(checksums, dict) else ())}
        paths = folder.children() or []
        paths += [f"{name}/{child}" for name in self.folders for child in (folder / name).children() or ()]
        # Hadoop keeps a file's checksum in .NAME.crc beside it.
        named = {path: re.sub(r"(^|/)\.([^/]+)\.crc$", r"\1\2", path) for path in paths}
        return [path for path, name in named.items() if name not in listed and not re.fullmatch(self.files, name)]

    def own(self, folder: Location) -> list[str]:
        """The files in it that hartm wrote, as paths below it: those with checksums first, and the marker last."""
        checksums = (self.manifest(folder) or {}).get("checksums")
        first = checksums if isinstance(checksums, dict) else ()
        paths = [name for name in folder.children() or () if name not in self.folders]
        paths += [f"{name}/{child}" for name in self.folders for child in (folder / name).children() or ()]
        found = set(paths).difference(self.foreign(folder), (path for path in paths if path.endswith(".crc")))
        return sorted(found, key=lambda path: (path == self.marker, path not in first, path))

    def is_whole(self, folder: Location) -> bool:
        """Whether it has its marker, and the files with checksums. They are not read."""
        manifest = self.manifest(folder)
        checksums = (manifest or {}).get("checksums")
        names = checksums if isinstance(checksums, dict) else ()
        return manifest is not None and all((folder / name).exists() for name in names)

    def erase(self, folder: Location) -> None:
        """Delete hartm's files, and the folders that this empties. After a kill, the rest is known, and not whole."""
        for path in self.own(folder):
            if folder.holds((file := folder / path).parent):
                file.delete()
                if file.is_local:  # Hadoop deletes its checksum files by itself.
                    file.beside("crc").delete()
        for inner in [*(folder / name for name in self.folders), folder]:
            if inner.children() == []:
                inner.delete()


@dataclass(frozen=True)
class Output:
    """A folder to be written."""

    folder: Location
    kind: FolderKind
    overwrite: bool

    def check(self) -> None:
        """Refuse, before any work, to replace what should not be replaced."""
        if not self.folder.exists() or (names := self.folder.children()) == []:
            return
        if self.kind.manifest(self.folder) is None:
            if any(name.startswith(_CLAIM) for name in names or ()):
                raise self._claimed()
            cause = f"{self.folder} exists and has no {self.kind.marker} that hartm wrote, so it is not replaced"
            raise InputError(cause, cure=ANOTHER_OUT)
        if not self.overwrite:
            raise OutputExistsError.of(self.folder)
        if not self.folder.fs.renames_atomically:
            cause = f"{self.folder} is on a store that cannot replace a folder atomically"
            raise InputError(cause, cure=Message("choose a new ", Option("out")))

    def check_private(self) -> None:
        """A user's files move into the new folder. Those from one that kept its texts may be exports of them."""
        reading = (self.kind.manifest(self.folder) or {}).get("reading")
        if not (isinstance(reading, dict) and reading.get("keep_text", True)):
            return
        if files := [path for path in self.kind.foreign(self.folder) if not path.rpartition("/")[2].startswith(".")]:
            raise InputError(
                f"{self.folder} holds {listing(files, 5)}, which may have its texts",
                cure=Message("move them out before it is replaced with ", Option("keep_text", False)),
            )

    @contextmanager
    def staged(self) -> Iterator[tuple[Location, Path]]:
        """A folder for the executors to write into, and a local one for the driver. Both become the output."""
        if (found := current(self.folder)) != self.folder:
            with suppress(OSError):  # Another run may be in the middle of its swap.
                found.rename(self.folder)
        self.check()
        atomic = self.folder.fs.renames_atomically
        with partial_folder(self.folder) if atomic else self._in_place() as staging:
            with tempfile.TemporaryDirectory(dir=staging.path if staging.is_local else None) as scratch:
                yield staging, Path(scratch)
                for file in sorted(Path(scratch).iterdir(), key=lambda file: file.name == self.kind.marker):
                    (staging / file.name).move_here(file)
            if atomic:
                self._swap(staging)

    def remove(self) -> None:
        """Delete an earlier output. A folder that holds a user's files too is refused."""
        if not self.folder.exists():
            return
        if self.folder.children() and (self.kind.manifest(self.folder) is None or self.kind.foreign(self.folder)):
            raise InputError(f"{self.folder} holds files that hartm did not write, so it is not removed")
        (self.folder / self.kind.marker).delete()
        self.folder.delete()

    @contextmanager
    def _in_place(self) -> Iterator[Location]:
        """Where a folder is written in place, a run leaves its name there and goes on only if it sees no other."""
        claim = self.folder / (_CLAIM + uuid.uuid4().hex[:12])
        try:
            self.folder.make_folder()
        except OSError as error:
            raise InputError(f"cannot write {self.folder}: {error}") from None
        touch(claim)
        if self.folder.children() != [claim.name]:
            claim.delete()
            raise self._claimed()
        try:
            yield self.folder
        except BaseException:
            self.folder.delete()
            raise
        claim.delete()

    def _claimed(self) -> InputError:
        return InputError(
            f"another run is writing {self.folder}, or was killed while it did", cure="if none is, delete it"
        )

    def _swap(self, staging: Location) -> None:
        """A kill between the two renames leaves the old folder as `previous`, where readers look for it."""
        self.check()
        previous = self.folder.beside("previous")
        # Another run may have finished since the check, so `overwrite` is asked again.
        replacing = self.overwrite and (self.folder / self.kind.marker).exists()
        try:
            if replacing:
                self._discard(previous)
                self.folder.rename(previous)
            staging.rename(self.folder)
        except OSError as error:
            if replacing and not self.folder.exists():
                with suppress(OSError):
                    previous.rename(self.folder)
            raise OSError(f"cannot put {self.folder} in place; is another run writing it? ({error})") from None
        self._discard(previous)

    def _discard(self, old: Location) -> None:
        """Move a user's files from the old folder into the new, and delete the rest. If one cannot move, all stays."""
        with suppress(OSError):
            for path in self.kind.foreign(old):
                if (self.folder / path).exists():
                    log.warning("%s is left in %s, since %s has a file of that name", path, old, self.folder)
                    return
                (self.folder / path).parent.make_folder()
                (old / path).rename(self.folder / path)
            hidden = partial_name(self.folder)
            old.rename(hidden)  # so that no reader and no other run meets it half deleted
            hidden.delete()


def starts_as(file: Location, signature: bytes) -> bool:
    """Whether a file is empty, or its start matches the pattern `signature`."""
    start = file.read_bytes(_SIGNATURE_BYTES)
    return not start or bool(re.match(signature, start, re.DOTALL))


@contextmanager
def replacing(file: Location) -> Iterator[Path]:
    """A local file to write. Once that is whole, it takes the place of `file`."""
    if is_stream(file):
        yield Path(file.path)
        return
    try:
        with (
            partial_folder(file) as partial,
            tempfile.TemporaryDirectory(dir=partial.path if file.is_local else None) as scratch,
        ):
            yield Path(scratch, "file")
            (partial / "whole").move_here(Path(scratch, "file"))
            (partial / "whole").rename(file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror or error}") from None


def is_stream(file: Location) -> bool:
    """A pipe or a device is written to, never read or replaced."""
    return file.is_local and os.path.exists(file.path) and not os.path.isfile(file.path)
