"""A hash table of spellings, for the compiled code that numbers words.

Spelling n is ``letters[starts[n]:starts[n + 1]]``, as in an Arrow array.
"""

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.tokens import string_buffers

SLOT = np.dtype([("key", np.uint64), ("length", np.int32), ("number", np.int32)], align=True)
SPREAD = np.uint64(0x9E3779B97F4A7C15)
BLOCK = 128  # keys that are fetched together; their array has one more place
_SHORT = 8  # Up to so many bytes of UTF-8, read as digits in base 255, fit a uint64.


class StringIndex:
    """Finds strings among fixed, distinct ones. Arrow's `index_in` would build its table again in every call."""

    def __init__(self, strings: pa.Array) -> None:
        self._letters, self._starts = string_buffers(strings)
        self._slots = np.zeros(2 << len(strings).bit_length(), SLOT)
        self._look_up(strings, add=True)

    def places(self, strings: pa.Array) -> np.ndarray:
        """Each string's place among the fixed ones, or -1. The empty string is never found."""
        return self._look_up(strings, add=False)

    def _look_up(self, strings: pa.Array, add: bool) -> np.ndarray:
        places = np.empty(len(strings), np.int32)
        keys = np.empty(BLOCK + 1, np.uint64)
        _look_up(*string_buffers(strings), self._slots, self._letters, self._starts, add, keys, places)
        return places


def as_strings(letters: np.ndarray, starts: np.ndarray) -> pa.Array:
    return pa.LargeStringArray.from_buffers(len(starts) - 1, pa.py_buffer(starts), pa.py_buffer(letters))


@jit
def _look_up(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    letters: np.ndarray,
    starts: np.ndarray,
    add: bool,
    keys: np.ndarray,
    places: np.ndarray,
) -> None:
    for first in range(0, len(places), BLOCK):
        count = min(BLOCK, len(places) - first)
        for i in range(count):
            keys[i] = key_of(data, bounds[first + i], bounds[first + i + 1] - bounds[first + i])
        fetch(slots, keys, count)
        for n in range(first, first + count):
            key = keys[n - first]
            length = bounds[n + 1] - bounds[n]
            slot = slots[place_of(slots, key, data, bounds[n], length, letters, starts)]
            if add:
                slot.key = key
                slot.length = length
                slot.number = n
            places[n] = slot.number if slot.length else -1


@inlined
def fetch(slots: np.ndarray, keys: np.ndarray, count: int) -> None:
    """Bring the slots of the first `count` keys into the cache. In a loop without branches, the reads overlap."""
    mask = np.uint64(len(slots) - 1)
    total = np.uint64(0)
    for i in range(count):
        total += slots[keys[i] >> np.uint64(32) & mask].key
    keys[BLOCK] = total  # Otherwise the compiler would drop the loop.


@inlined
def byte_at(data: np.ndarray, at: int) -> np.int64:
    """``data[at]``. With an unsigned index, numba does not check for a negative one."""
    return np.int64(data[np.uint64(at)])


@inlined
def key_of(data: np.ndarray, start: int, length: int) -> np.uint64:
    """A hash of so many bytes, which is unique among short words."""
    key = np.uint64(0)
    for i in range(length):
        key = key * np.uint64(255) + np.uint64(byte_at(data, start + i))
    return key * SPREAD


@inlined
def place_of(
    slots: np.ndarray,
    key: np.uint64,
    data: np.ndarray,
    first: int,
    length: int,
    letters: np.ndarray,
    starts: np.ndarray,
) -> np.uint64:
    """The slot of the word at ``data[first:]``, or the empty one that it would take."""
    mask = np.uint64(len(slots) - 1)
    place = key >> np.uint64(32) & mask
    while slots[place].length:
        if slots[place].key == key and slots[place].length == length:
            differences, other = 0, starts[slots[place].number] if length > _SHORT else 0
            for i in range(length - _SHORT):  # With these alike, equal hashes mean that the last bytes are too.
                differences |= byte_at(letters, other + i) ^ byte_at(data, first + i)
            if not differences:
                break
        place = place + np.uint64(1) & mask
    return place


@jit
def grown(slots: np.ndarray) -> np.ndarray:
    """The hash table's entries in a table of twice the size."""
    size = 2 * len(slots)
    larger = np.zeros(size, SLOT)
    for slot in slots:
        if slot.length:
            place = np.int64(slot.key >> np.uint64(32)) & (size - 1)
            while larger[place].length:
                place = (place + 1) & (size - 1)
            larger[place] = slot
    return larger
