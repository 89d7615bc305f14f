"""Compressed files as streams, with a limit on how far they may expand."""

import posixpath
from typing import Any, BinaryIO

from xopen import xopen

from hartm_spark.errors import InputError
from hartm_spark.inputs.opening.streams import Blocks, BlockStream, as_input_error, blocks_of, stream_of

SUFFIXES = {".gz": "gz", ".bz2": "bz2", ".zst": "zst", ".zstd": "zst", ".xz": "xz", ".lzma": "xz"}

MAX_RATIO = 200  # Text shrinks 3 to 10 times, and very repetitive logs up to 50 times.
FREE_BYTES = 64 * 2**20  # Anything may unpack to this much.

_SUSPICIOUS_RATIO = 30  # well above that of text
_PACKED_BLOCK = 2**14  # bytes. Small reads keep the count of packed bytes close to what has been unpacked.
_UNPACKED_BLOCK = 2**20


def compression_of(path: str) -> str | None:
    return SUFFIXES.get(posixpath.splitext(path)[1].lower())


def uncompressed(path: str) -> str:
    """The name without the suffix of its compression."""
    return posixpath.splitext(path)[0] if compression_of(path) else path


def check_unpacked_size(unpacked: int, packed: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"it unpacks to over {MAX_RATIO} times its size, which is over the limit",
            cure="if you trust it, unpack it first",
        )


def decompressed(packed: BinaryIO, path: str) -> BinaryIO:
    """The contents of a stream, whose `path` names its compression. Closing the result closes the stream."""
    compression = compression_of(path)
    return stream_of(_unpacked(packed, compression)) if compression else packed


def _unpacked(packed: BinaryIO, compression: str) -> Blocks:
    """Stops as soon as the bytes that came out are too many for those that went in."""
    counted: Any = BlockStream(blocks_of(packed, _PACKED_BLOCK))
    ahead: list[bytes] = []
    size = 0
    with packed, as_input_error("it is cut short or damaged"):
        for block in blocks_of(xopen(counted, "rb", threads=0, format=compression), _UNPACKED_BLOCK):
            size += len(block)
            check_unpacked_size(size, counted.bytes_read)
            ahead.append(block)
            # Unpacking is far quicker than parsing, so a suspicious file is unpacked ahead, up to the limit.
            if size <= _SUSPICIOUS_RATIO * counted.bytes_read or len(ahead) * _UNPACKED_BLOCK > FREE_BYTES:
                yield from ahead
                ahead.clear()
    yield from ahead
