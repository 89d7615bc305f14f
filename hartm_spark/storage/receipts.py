"""A hidden file beside an export holds its checksum, so that a later export can tell whether anyone has edited it."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.paths import Location
from hartm_spark.storage.outputs import ANOTHER_OUT, is_stream, replacing, starts_as


@contextmanager
def replacing_own(file: Location, signature: bytes | None = None) -> Iterator[Path]:
    """`replacing`, unless the file there has anything that hartm did not write.

    A file without a receipt is taken for hartm's if it equals the new one, or its start matches `signature`.
    """
    if file.children() is not None:
        raise InputError(f"{file} is a folder", cure=Message("name a file as ", Option("out")))
    with replacing(file) as local:
        yield local
        if is_stream(file):
            return
        new = sha256(local)
        old = _checksum(file) if file.exists() and file.read_bytes(1) else new
        receipt = _receipt(file)
        if receipt.exists() and old not in (new, *receipt.read_bytes().decode("ascii", "replace").split()):
            raise InputError(f"{file} has changed since hartm wrote it, so it is not replaced", cure=ANOTHER_OUT)
        if not receipt.exists() and old != new and not (signature and starts_as(file, signature)):
            raise _not_ours(file)
        _write_receipt(file, old, new)  # Both, in case the run is killed before the file is replaced.


def check_replaceable(file: Location) -> None:
    """Before long work, refuse a file that has no receipt."""
    is_file = file.exists() and file.children() is None and not is_stream(file)
    if is_file and file.read_bytes(1) and not _receipt(file).exists():
        raise _not_ours(file)


def _not_ours(file: Location) -> InputError:
    return InputError(f"{file} exists and is not known as an earlier output, so it is not replaced", cure=ANOTHER_OUT)


def allow_replacing(file: Location, contents: bytes) -> None:
    """Let an export replace a file with these contents, since its edits are kept elsewhere now."""
    if _receipt(file).exists():
        _write_receipt(file, hashlib.sha256(contents).hexdigest())


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _checksum(file: Location) -> str:
    if file.is_local:
        return sha256(Path(file.path))
    with tempfile.TemporaryDirectory() as scratch:
        file.fs.get_file(file.path, str(Path(scratch, "file")))
        return sha256(Path(scratch, "file"))


def _receipt(file: Location) -> Location:
    return file.parent / f".{file.name[-200:]}.sha256"


def _write_receipt(file: Location, *checksums: str) -> None:
    with replacing(_receipt(file)) as local:
        local.write_text("".join(f"{checksum}\n" for checksum in dict.fromkeys(checksums)))
