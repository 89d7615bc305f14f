"""Send a value of any size to the executors, whatever the size of the JVMs' heaps."""

import fcntl
import mmap
import os
import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

from pyspark import Broadcast, SparkContext

from hartm_spark.engines.spark.workers import use_assigned_card

_PIECE_BYTES = 128 * 2**20  # an eighth of Spark's default heap
_ALIGNMENT = 64  # Kernels want their rows on cache lines.
_assembling = threading.Lock()


class Shared:
    """A broadcast in pieces. A JVM holds the whole of a broadcast in its heap while it sends or receives it."""

    def __init__(self, context: SparkContext, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []  # views of the value's arrays, which are not copied
        rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(rest), *(buffer.raw() for buffer in buffers)]
        self._pieces: list[Broadcast[Any]] = [context.broadcast(piece) for piece in _pieces(parts)]

    @property
    def value(self) -> Any:
        """The pieces put together. A worker keeps broadcasts between tasks, so the result is kept in the first."""
        use_assigned_card()  # Every task that runs a kernel gets its model here.
        with _assembling:
            kept = self._pieces[0].value
            if "whole" not in kept:
                cuts = defaultdict(list)
                for piece in self._pieces:
                    for number, cut in piece.value.items():
                        cuts[number].append(cut)
                    piece.value.clear()
                rest, *buffers = (_joined(cuts.pop(number)) for number in range(len(cuts)))
                kept["whole"] = pickle.loads(rest, buffers=buffers)
            return kept["whole"]

    def mapped(self, prepare: Callable[[Any], Any]) -> Any:
        """``prepare(value)``, with its arrays in a file that all of an executor's workers map, so they share one copy.

        For a value that every core uses at once. The file stays in Spark's scratch folder until the executor ends.
        """
        if not hasattr(self._pieces[0], "_path"):  # Spark encrypts its files, so the model may not go to disk.
            return prepare(self.value)
        path = f"{self._pieces[0]._path}.mapped"
        with open(f"{path}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.path.exists(path):
                _write_for_mapping(prepare(self.value), path)
                self.release()
        return _read_mapped(path)

    def release(self) -> None:
        """Free this worker's copy, if it can be read again. Where Spark encrypts its files, it cannot."""
        for piece in self._pieces:
            if hasattr(piece, "_path") and hasattr(piece, "_value"):
                del piece._value

    def destroy(self) -> None:
        """Only this deletes the driver's copy on disk."""
        for piece in self._pieces:
            piece.destroy()


@contextmanager
def broadcast(context: SparkContext, value: Any) -> Iterator[Shared]:
    shared = Shared(context, value)
    try:
        yield shared
    finally:
        shared.destroy()


def _pieces(parts: list[memoryview]) -> Iterator[dict[int, pickle.PickleBuffer]]:
    """Cuts of the parts, keyed by the part's number. Small parts share a piece."""
    piece: dict[int, pickle.PickleBuffer] = {}
    size = 0
    for number, part in enumerate(parts):
        for first in range(0, len(part) or 1, _PIECE_BYTES):
            cut = part[first : first + _PIECE_BYTES]
            if size + len(cut) > _PIECE_BYTES:
                yield piece
                piece = {}
                size = 0
            piece[number] = pickle.PickleBuffer(cut)
            size += len(cut)
    yield piece


def _write_for_mapping(value: Any, path: str) -> None:
    """The value's arrays, then a pickle of their places and of the rest, and last where that pickle starts."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
    places = []
    with open(f"{path}.partial", "wb") as file:
        for buffer in buffers:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            start = file.tell()
            file.write(buffer.raw())
            places.append(slice(start, file.tell()))
        index = file.tell()
        pickle.dump((places, rest), file)
        file.write(index.to_bytes(8))
    os.rename(f"{path}.partial", path)


@lru_cache(maxsize=2)
def _read_mapped(path: str) -> Any:
    with open(path, "rb") as file:
        whole = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))  # Writable, as the kernels expect.
    places, rest = pickle.loads(whole[int.from_bytes(whole[-8:]) : -8])
    return pickle.loads(rest, buffers=[whole[place] for place in places])


def _joined(cuts: list[bytes | bytearray]) -> bytes | bytearray:
    return cuts[0] if len(cuts) == 1 else bytearray().join(cuts)
