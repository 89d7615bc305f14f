"""Zip archives. Their members are read where they lie, so nothing is ever unpacked to disk."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any, BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.compression import check_unpacked_size

_UTF8_NAME = 0x800
_ENCRYPTED = 0x1


class Archive:
    """`path` names it in messages. Without `data`, it is also where the archive lies on the local disk."""

    def __init__(self, path: str, data: bytes | None = None) -> None:
        try:
            with _damage_as_os_error():
                self._zip = zipfile.ZipFile(path if data is None else io.BytesIO(data))
            members = [member for member in self._zip.infolist() if not member.filename.endswith(("/", "\\"))]
            packed = os.path.getsize(path) if data is None else len(data)
            # A member never gives more bytes than it declares, so their sum is a safe bound.
            check_unpacked_size(sum(member.file_size for member in members), packed)
        except (OSError, InputError) as error:
            raise InputError(f"cannot read {path}: {error}") from None
        self._members = {_name(member): member for member in members}
        if len(self._members) < len(members):
            raise InputError(f"cannot read {path}: it holds two files of one name")

    def sizes(self) -> dict[str, int]:
        """The unpacked size of each member, by name."""
        return {name: member.file_size for name, member in self._members.items()}

    def open(self, name: str) -> BinaryIO:
        member = self._members[name]
        if member.flag_bits & _ENCRYPTED:
            raise InputError("it has a password; unpack it first")
        # zipfile cannot unpack the other methods in bounded memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it was zipped with a method other than Deflate; unpack it first")
        with _damage_as_os_error():
            return io.BufferedReader(_Member(self._zip.open(member)), 2**16)


def is_archive(path: str) -> bool:
    return path.lower().endswith(".zip")


def local_archive(path: str) -> Archive:
    """Kept open, since reading the index again for each of many members would take quadratic time."""
    status = os.stat(path)
    return _cached(path, os.getpid(), status.st_ino, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2)
def _cached(path: str, *version: int) -> Archive:
    return Archive(path)


def _name(member: zipfile.ZipInfo) -> str:
    """A name that stays below the archive, with forward slashes."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):  # macOS writes UTF-8 without saying so.
            name = name.encode("cp437").decode()
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))


@contextmanager
def _damage_as_os_error() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
        raise OSError(f"it is cut short, damaged or not a zip archive: {error}") from None


class _Member(io.RawIOBase):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        with _damage_as_os_error():
            return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()
