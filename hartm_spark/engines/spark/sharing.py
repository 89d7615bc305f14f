"""Send a value of any size to the executors, whatever the size of the JVMs' heaps."""

import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import Broadcast, SparkContext

from hartm_spark.engines.spark.mapping import mapped_beside
from hartm_spark.engines.spark.transport import shrink_heap
from hartm_spark.engines.spark.workers import use_assigned_card

_PIECE_BYTES = 128 * 2**20  # an eighth of Spark's default heap
_assembling = threading.Lock()


class Shared:
    """A broadcast in pieces. A JVM holds the whole of a broadcast in its heap while it sends or receives it."""

    def __init__(self, context: SparkContext, value: Any) -> None:
        buffers: list[pickle.PickleBuffer] = []  # views of the value's arrays, which are not copied
        rest = pickle.dumps(value, 5, buffer_callback=buffers.append)
        parts = [memoryview(rest), *(buffer.raw() for buffer in buffers)]
        self._pieces: list[Broadcast[Any]] = [context.broadcast(piece) for piece in _pieces(parts)]
        shrink_heap(context, sum(map(len, parts)))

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
        if not hasattr(self._pieces[0], "_path"):  # Spark encrypts its files, so the model may not go to disk.
            return prepare(self.value)
        whole = mapped_beside(self._pieces[0]._path, lambda: prepare(self.value))
        self.release()
        return whole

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


def _joined(cuts: list[bytes | bytearray]) -> bytes | bytearray:
    return cuts[0] if len(cuts) == 1 else bytearray().join(cuts)
