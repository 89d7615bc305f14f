"""A hash table of spellings, for the compiled code that numbers words.

Spelling n is ``letters[starts[n]:starts[n + 1]]``, as in an Arrow array.
"""

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.raw_bytes import byte_at, bytes_at
from hartm_spark.text.tokens import string_buffers

_SLOT = np.dtype([("key", np.uint64), ("length", np.int32), ("number", np.int32)], align=True)
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 128  # keys that are fetched together; their array has one more place
_SHORT = 8  # Up to so many bytes are their own key.


class StringIndex:
    """Finds strings among fixed, distinct ones. Arrow's `index_in` would build its table again in every call."""

    def __init__(self, strings: pa.Array) -> None:
        self._letters, self._starts = string_buffers(strings)
        self._slots = np.zeros(2 << len(strings).bit_length(), _SLOT)
        self._look_up(strings, add=True)

    def places(self, strings: pa.Array) -> np.ndarray:
        """Each string's place among the fixed ones, or -1. The empty string is never found."""
        return self._look_up(strings, add=False)

    def _look_up(self, strings: pa.Array, add: bool) -> np.ndarray:
        places = np.empty(len(strings), np.int32)
        keys = np.empty(_BLOCK + 1, np.uint64)
        _look_up(*string_buffers(strings), self._slots, self._letters, self._starts, add, keys, places)
        return places


def numbered(data: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    """The distinct words, in the order of their first use, and each word's place among them.

    Word i is `lengths[i]` bytes of `data`, from `firsts[i]` on. None is empty, and they do not overlap.
    """
    ids = np.empty(len(firsts), np.intp)
    letters = np.empty(len(data), np.uint8)
    starts = np.zeros(len(firsts) + 1, np.int64)
    keys = np.empty(_BLOCK + 1, np.uint64)
    slots = np.zeros(8 * _BLOCK << (len(firsts) // (64 * _BLOCK)).bit_length(), _SLOT)
    done = distinct = 0
    while True:
        done, distinct = _number((data, firsts, lengths), done, distinct, slots, keys, (letters, starts, ids))
        if done == len(firsts):
            break
        larger = np.zeros(4 * len(slots), _SLOT)
        _move(slots, larger)
        slots = larger
    buffers = pa.py_buffer(starts[: distinct + 1]), pa.py_buffer(letters[: starts[distinct]])
    return pa.LargeStringArray.from_buffers(distinct, *buffers), ids


@jit
def _number(
    words: tuple[np.ndarray, ...],
    done: int,
    distinct: int,
    slots: np.ndarray,
    keys: np.ndarray,
    results: tuple[np.ndarray, ...],
) -> tuple[int, int]:
    """Go on from `done` words of `distinct` spellings, until the table is too full. Returns the new counts."""
    data, firsts, lengths = words
    letters, starts, ids = results
    while done < len(firsts) and 3 * (distinct + _BLOCK) < len(slots):
        count = min(_BLOCK, len(firsts) - done)
        for i in range(count):
            keys[i] = _key_of(data, firsts[np.uint64(done + i)], lengths[np.uint64(done + i)])
        _fetch(slots, keys, count)
        for i in range(count):
            first = firsts[np.uint64(done + i)]
            length = lengths[np.uint64(done + i)]
            slot = slots[_place_of(slots, keys[i], data, first, length, letters, starts)]
            if not slot.length:
                slot.key = keys[i]
                slot.length = length
                slot.number = distinct
                start = starts[np.uint64(distinct)]
                for letter in range(length):
                    letters[np.uint64(start + letter)] = byte_at(data, first + letter)
                distinct += 1
                starts[np.uint64(distinct)] = start + length
            ids[np.uint64(done + i)] = slot.number
        done += count
    return done, distinct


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
    for first in range(0, len(places), _BLOCK):
        count = min(_BLOCK, len(places) - first)
        for i in range(count):
            keys[i] = _key_of(data, bounds[first + i], bounds[first + i + 1] - bounds[first + i])
        _fetch(slots, keys, count)
        for n in range(first, first + count):
            key = keys[n - first]
            length = bounds[n + 1] - bounds[n]
            slot = slots[_place_of(slots, key, data, bounds[n], length, letters, starts)]
            if add:
                slot.key = key
                slot.length = length
                slot.number = n
            places[n] = slot.number if slot.length else -1


@inlined
def _fetch(slots: np.ndarray, keys: np.ndarray, count: int) -> None:
    """Bring the slots of the first `count` keys into the cache. In a loop without branches, the reads overlap."""
    mask = np.uint64(len(slots) - 1)
    total = np.uint64(0)
    for i in range(count):
        total += slots[keys[i] >> np.uint64(32) & mask].key
    keys[_BLOCK] = total  # Otherwise the compiler would drop the loop.


@inlined
def _key_of(data: np.ndarray, start: int, length: int) -> np.uint64:
    """A hash of so many bytes. Two words of one length that differ only in their first eight never share it."""
    key = bytes_at(data, start, min(length, _SHORT))
    for at in range(_SHORT, length, _SHORT):
        key = _mixed(key) + bytes_at(data, start + at, min(length - at, _SHORT))
    return _mixed(key)


@inlined
def _mixed(key: np.uint64) -> np.uint64:
    """One to one, with every bit felt in the upper half."""
    return (key ^ key >> np.uint64(32)) * _SPREAD


@inlined
def _place_of(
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
            differences = np.uint64(0)
            for at in range(_SHORT, length, _SHORT):  # With these alike, equal keys mean that the first bytes are too.
                count = min(length - at, _SHORT)
                known = bytes_at(letters, starts[np.uint32(slots[place].number)] + at, count)
                differences |= known ^ bytes_at(data, first + at, count)
            if not differences:
                break
        place = place + np.uint64(1) & mask
    return place


@jit
def _move(slots: np.ndarray, larger: np.ndarray) -> None:
    """Put a table's entries into an empty one."""
    mask = len(larger) - 1
    for slot in slots:
        if slot.length:
            place = np.int64(slot.key >> np.uint64(32)) & mask
            while larger[place].length:
                place = (place + 1) & mask
            larger[place] = slot
