"""Zip archives. Their members are read where they lie, so nothing is ever unpacked to disk."""

import io
import os
import zipfile
from contextlib import suppress
from functools import lru_cache
from typing import BinaryIO

from hartm_spark.errors import InputError
from hartm_spark.inputs.opening.compression import check_unpacked_size
from hartm_spark.inputs.opening.streams import Blocks, as_input_error, blocks_of, errors_at, stream_of
from hartm_spark.stores import without_hadoop

_DAMAGE = "it is cut short, damaged or not a zip archive"
# Bits of a member's flags.
_ENCRYPTED = 0x1
_UTF8_NAME = 0x800


class Archive:
    """`path` names it in messages. Without `data`, it is also where the archive lies on the local disk."""

    def __init__(self, path: str, data: bytes | None = None) -> None:
        with errors_at(path):
            packed = os.path.getsize(path) if data is None else len(data)
            with as_input_error(_DAMAGE):
                self._zip = zipfile.ZipFile(path if data is None else io.BytesIO(data))
            members = [member for member in self._zip.infolist() if not member.filename.endswith(("/", "\\"))]
            # A member never gives more bytes than it declares, so their sum is a safe bound.
            check_unpacked_size(sum(member.file_size for member in members), packed)
        self._members = {_name(member): member for member in members}
        if len(self._members) < len(members):
            raise InputError("it holds two files of one name", place=path)

    def sizes(self) -> dict[str, int]:
        """The unpacked size of each member, by name."""
        return {name: member.file_size for name, member in self._members.items()}

    def open(self, name: str) -> BinaryIO:
        member = self._members[name]
        if member.flag_bits & _ENCRYPTED:
            raise InputError("it has a password", cure="unpack it first")
        # zipfile cannot unpack the other methods in bounded memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError("it was zipped with a method other than Deflate", cure="unpack it first")
        return stream_of(self._blocks(member))

    def _blocks(self, member: zipfile.ZipInfo) -> Blocks:
        with as_input_error(_DAMAGE), self._zip.open(member) as stream:
            yield from blocks_of(stream, 2**16)


def is_archive(path: str) -> bool:
    return path.lower().endswith(".zip")


def local_archive(path: str) -> Archive:
    """Kept open, since reading the index again for each of many members would take quadratic time."""
    status = os.stat(path)
    return _cached(path, os.getpid(), status.st_ino, status.st_mtime_ns, status.st_size)


def archive_at(path: str) -> Archive:
    """On the local disk or in an object store."""
    if path.startswith("/"):
        return local_archive(path)
    return _downloaded(path, without_hadoop(path).fs.modified(path))


@lru_cache(maxsize=1)
def _downloaded(url: str, _version: object) -> Archive:
    return Archive(url, without_hadoop(url).read_bytes())


@lru_cache(maxsize=2)
def _cached(path: str, *version: int) -> Archive:
    return Archive(path)


def _name(member: zipfile.ZipInfo) -> str:
    """A name that stays below the archive, with forward slashes."""
    name = member.filename
    if not member.flag_bits & _UTF8_NAME:
        # macOS writes UTF-8 without saying so. Told to expect that, zipfile would refuse the archives of Windows.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return "/".join(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", ".."))
