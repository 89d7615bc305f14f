"""Blocks of bytes as a file, and the faults of reading one as an InputError."""

import io
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from typing import IO, Any, BinaryIO

from hartm_spark.errors import InputError

Blocks = Generator[bytes, None, None]


class BlockStream(io.RawIOBase):
    """A read gives no more than one block."""

    def __init__(self, blocks: Blocks) -> None:
        self._blocks = blocks
        self._rest = memoryview(b"")
        self.bytes_read = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._blocks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        self.bytes_read += size
        return size

    def close(self) -> None:
        self._blocks.close()
        super().close()


def stream_of(blocks: Blocks) -> BinaryIO:
    return io.BufferedReader(BlockStream(blocks), 2**16)


def blocks_of(stream: IO[bytes], size: int) -> Blocks:
    while block := stream.read(size):
        yield block


@contextmanager
def as_input_error(cause: str) -> Iterator[None]:
    """Libraries raise errors of many types on a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{cause}: {error}") from None


@contextmanager
def errors_at(path: str) -> Iterator[None]:
    """Whatever stops the reading of a file becomes an InputError that names it."""
    try:
        yield
    except InputError as error:
        raise error.at(path) from None
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror or error}", place=path) from None
