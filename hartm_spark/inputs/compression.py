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

_SUSPICIOUS_RATIO = 30
_BLOCK_BYTES = 2**20
_LONGEST_WINDOW = 31  # as a power of two; zstd --long=31 is how large dumps are published


def compression_of(path: str) -> str | None:
    return SUFFIXES.get(posixpath.splitext(path)[1].lower())


def uncompressed(path: str) -> str:
    """The name without the suffix of its compression."""
    return posixpath.splitext(path)[0] if compression_of(path) else path


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"it unpacks to over {MAX_RATIO} times its size, which is over the limit; if you trust it, unpack it first"
        )


def decompressed(packed: BinaryIO, compression: str | None) -> BinaryIO:
    """The contents of a stream. Closing the result closes the stream."""
    return packed if compression is None else io.BufferedReader(_Unpacking(packed, compression), _BLOCK_BYTES)


class _Counting(io.RawIOBase):
    """Counts the bytes that are read from a stream."""

    def __init__(self, stream: BinaryIO) -> None:
        self.stream = stream
        self.count = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self.stream.read(min(len(buffer), 2**14))  # Small reads keep the count close to what is used.
        buffer[: len(data)] = data
        self.count += len(data)
        return len(data)


class _Unpacking(io.RawIOBase):
    """Stops as soon as the bytes that came out are too many for those that went in."""

    def __init__(self, packed: BinaryIO, compression: str) -> None:
        self._packed = _Counting(packed)
        self._unpacked = 0
        self._ahead = bytearray()  # unpacked, and not yet handed on
        self._damage: tuple[type[Exception], ...] = (EOFError, zlib.error, lzma.LZMAError)
        if compression == "zstd":
            zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
            self._damage += (zstd.ZstdError,)
            options = {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW}
            self._stream = zstd.open(self._packed, options=options)
        else:
            self._stream = {"gzip": gzip, "bz2": bz2, "xz": lzma}[compression].open(self._packed)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if not self._ahead:
            # Unpacking is far quicker than parsing, so a suspicious file is unpacked ahead, up to the limit.
            while self._unpack_block() and self._is_suspicious() and len(self._ahead) <= FREE_BYTES:
                pass
        size = min(len(buffer), len(self._ahead))
        buffer[:size] = self._ahead[:size]
        del self._ahead[:size]
        return size

    def close(self) -> None:
        self._stream.close()
        self._packed.stream.close()
        super().close()

    def _unpack_block(self) -> bool:
        """False at the end of the file."""
        try:
            block = self._stream.read(_BLOCK_BYTES)
        except self._damage as error:
            raise OSError(f"it is cut short or damaged: {error}") from None
        self._unpacked += len(block)
        check_unpacked_size(self._unpacked, self._packed.count)
        self._ahead += block
        return bool(block)

    def _is_suspicious(self) -> bool:
        return self._unpacked > _SUSPICIOUS_RATIO * self._packed.count
