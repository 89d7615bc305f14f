"""Checks that the executors' Python sees the driver's files, on either kind of Spark."""

import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from hartm_spark.errors import InputError, Words
from hartm_spark.paths import Location
from hartm_spark.stores import open_file

AskExecutors = Callable[[Callable[[], Any]], list[Any]]
Sizes = Mapping[str, int | None]  # of files by path, where they are known

_ALLOWED = "choose a folder that is mounted for writing on every host, and where the executors' user may write"


@contextmanager
def probe_beside(out: Location) -> Iterator[Location | None]:
    """A folder in which to try writing. None on a store, if it lets a job write below its output alone."""
    folder = out.parent
    while out.is_local and not folder.exists():  # So a refusal leaves no new folder on the driver's disk.
        folder = folder.parent
    probe = folder / f".hartm-probe-{uuid.uuid4().hex[:12]}"
    try:
        probe.make_folder()  # With the permissions that the output's own folders will have.
    except OSError as error:
        if out.fs.renames_atomically:
            raise InputError(f"cannot write {out}: {error}") from None
        yield None
        return
    try:
        yield probe
    finally:
        probe.delete()


def check_writes(ask: AskExecutors, probe: Location, out: str, cure: Words) -> None:
    """Each executor writes a file into `probe`, which stands for `out`. `cure` is for a disk that is not shared."""
    folder = probe.path

    def write() -> str | OSError:
        name = uuid.uuid4().hex
        try:
            with open_file(f"{folder}/{name}", "wb") as file:
                file.write(b"probe")
        except OSError as error:
            return error
        return name

    for answer in ask(write):
        if isinstance(answer, FileNotFoundError) and probe.is_local:
            raise InputError(f"{out} is on the driver's own disk, which the executors cannot write to", cure=cure)
        if isinstance(answer, OSError):
            raise InputError(f"an executor cannot write to {out}: {answer.strerror or answer}", cure=_ALLOWED)
        try:
            (probe / answer).read_bytes()
        except OSError as error:
            reason = error.strerror or error
            raise InputError(f"the driver cannot read what executors write to {out}: {reason}") from None


def local_sizes(sizes: Sizes) -> Sizes:
    return {path: size for path, size in sizes.items() if path.startswith("/")}


def check_reads(ask: AskExecutors, sizes: Callable[[], Sizes], cure: Words) -> None:
    """Refuse local files that an executor lacks, or has in another version."""

    def first_missing() -> str | None:
        for path, size in sizes().items():
            if not os.path.isfile(path) or size not in (None, os.path.getsize(path)):
                return path
        return None

    if missing := next(filter(None, ask(first_missing)), None):
        raise InputError(f"{missing} is on the driver's own disk, which the executors cannot read", cure=cure)
