"""Compressed files as streams, with a limit on how far they may expand."""

import bz2
import gzip
import importlib
import io
import lzma
import posixpath
import sys
import zlib
from typing import Any, BinaryIO

from hartm_spark.errors import InputError

SUFFIXES = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zstd": "zstd", ".xz": "xz", ".lzma": "xz"}

MAX_RATIO = 200  # Text shrinks 3 to 10 times, and very repetitive logs up to 50 times.
FREE_BYTES = 64 * 2**20  # Anything may unpack to this much.

_LONGEST_WINDOW = 31  # as a power of two; zstd --long=31 is how large dumps are published


def compression_of(path: str) -> str | None:
    return SUFFIXES.get(posixpath.splitext(path)[1].lower())


def uncompressed(path: str) -> str:
    """The name without the suffix of its compression."""
    return posixpath.splitext(path)[0] if compression_of(path) else path


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > FREE_BYTES + MAX_RATIO * packed:
        raise InputError(
            f"it unpacks to over {MAX_RATIO} times its size, which is over the limit; if you trust it, unpack it first"
        )


def decompressed(packed: BinaryIO, compression: str | None) -> BinaryIO:
    """The contents of a stream. Closing the result closes the stream."""
    return packed if compression is None else io.BufferedReader(_Unpacking(packed, compression), 2**20)


class _Counting(io.RawIOBase):
    """Counts the bytes that are read from a stream."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(len(buffer))
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class _Unpacking(_Counting):
    """Stops as soon as the bytes that came out are too many for those that went in."""

    def __init__(self, packed: BinaryIO, compression: str) -> None:
        self._packed = _Counting(packed)
        source: Any = self._packed
        opened: Any
        self._damage: tuple[type[Exception], ...] = (EOFError, zlib.error, lzma.LZMAError)
        if compression == "zstd":
            zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
            self._damage += (zstd.ZstdError,)
            opened = zstd.open(source, options={zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW})
        else:
            opened = {"gzip": gzip, "bz2": bz2, "xz": lzma}[compression].open(source)
        super().__init__(opened)

    def readinto(self, buffer: Any) -> int:
        try:
            size = super().readinto(buffer)
        except self._damage as error:
            raise OSError(f"it is cut short or damaged: {error}") from None
        check_unpacked_size(self.count, self._packed.count)
        return size

    def close(self) -> None:
        self.stream.close()
        self._packed.stream.close()
        super().close()
