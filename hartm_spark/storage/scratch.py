"""Hidden folders for unfinished work, and locks. Neither outlasts a run that was killed."""

import fcntl
import os
import random
import re
import tempfile
import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

from hartm_spark.errors import InputError
from hartm_spark.paths import Location

# The system frees a local lock when its process dies. Elsewhere only age shows that a run is over.
_LONGEST_WRITE = 24 * 3600  # seconds
_LONGEST_CHANGE = 3600  # seconds


def partial_name(place: Location) -> Location:
    """A new hidden name beside a file or a folder."""
    return place.parent / _dated(_partial_prefix(place))


@contextmanager
def partial_folder(place: Location) -> Iterator[Location]:
    """A hidden folder beside `place`, which is deleted afterwards. So are those that killed runs have left there."""
    folder = partial_name(place)
    with ExitStack() as stack:
        try:
            folder.make_folder()
            # Until it is locked, another run may sweep it away.
            while folder.is_local and not _take(folder, stack):
                folder.make_folder()
        except OSError as error:
            raise InputError(f"cannot write {place}: {error.strerror or error}") from None
        stack.callback(folder.delete)
        sweep(place, folder)
        yield folder


@contextmanager
def exclusively(folder: Location, patience: float = 0) -> Iterator[None]:
    """Change a folder while no other run does.

    On the local disk the other waits. Elsewhere it is refused, after trying for `patience` seconds.
    """
    if folder.is_local:
        with _locked(folder.parent):  # The folder itself may be replaced meanwhile.
            yield
        return
    prefix = f".{folder.name}.changing-"
    deadline = time.monotonic() + patience
    while True:
        claim = folder.parent / _dated(prefix)
        touch(claim)
        try:
            others = [name for name in _named(folder.parent, prefix) if name != claim.name]
            if not (busy := [name for name in others if _age(name) < _LONGEST_CHANGE]):
                yield
                return
        finally:
            claim.delete()
        if time.monotonic() >= deadline:
            cure = f"try again, or if none is, delete {busy[0]} beside it"
            raise InputError(f"another run is changing {folder}", cure=cure)
        time.sleep(random.random())  # Two that have seen each other must not meet again.


def touch(file: Location) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "empty").touch()
        file.move_here(Path(scratch, "empty"))


@contextmanager
def _locked(folder: Location, wait: bool = True) -> Iterator[None]:
    """Without `wait`, raises OSError unless the lock is free."""
    descriptor = os.open(folder.path, os.O_RDONLY)
    try:
        # Where a file system has no locks, a writer goes on without, and a sweeper leaves all alone.
        with suppress(OSError) if wait else nullcontext():
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _take(folder: Location, stack: ExitStack) -> bool:
    """Lock a folder until the stack is closed. False if the folder has gone."""
    with suppress(FileNotFoundError):
        stack.enter_context(_locked(folder))
        return folder.exists()
    return False


def sweep(place: Location, own: Location | None = None) -> None:
    """Delete the partial folders that killed runs have left beside `place`."""
    with suppress(OSError):
        for name in set(_named(place.parent, _partial_prefix(place))) - {own and own.name}:
            folder = place.parent / name
            if folder.is_local or _age(name) > _LONGEST_WRITE:
                with suppress(OSError), _locked(folder, wait=False) if folder.is_local else nullcontext():
                    folder.delete()


def _partial_prefix(place: Location) -> str:
    return f".{place.name[:50]}.partial-"


def _dated(prefix: str) -> str:
    return f"{prefix}{uuid.uuid4().hex[:12]}-{int(time.time())}"


def _named(folder: Location, prefix: str) -> list[str]:
    """The folder's children that `_dated` has named so."""
    return [name for name in folder.children() or () if re.fullmatch(rf"{re.escape(prefix)}[0-9a-f]{{12}}-\d+", name)]


def _age(name: str) -> float:
    return time.time() - int(name.rpartition("-")[2])
