"""A value with its arrays in a file that all of an executor's workers map, so that they share one copy."""

import fcntl
import mmap
import os
import pickle
from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol

_ALIGNMENT = 64  # Kernels want their rows on cache lines.


class Mappable(Protocol):
    """A value that has been sent to the executors, for every core to use at once."""

    def mapped(self, prepare: Callable[[Any], Any]) -> Any:
        """``prepare(value)``, through `mapped_beside`."""


def mapped_beside(file: str, make: Callable[[], Any]) -> Any:
    """The first worker makes the value. Its file stays beside `file`, until Spark deletes their folder."""
    path = f"{file}.mapped"
    with open(f"{path}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.path.exists(path):
            _write_for_mapping(make(), path)
    return _read_mapped(path)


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
