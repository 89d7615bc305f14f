"""The compiled core of the Vowpal Wabbit reader: one sweep that splits lines and numbers their fields' spellings."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.interning import BLOCK, SLOT, SPREAD, as_strings, byte_at, fetch, grown, key_of, place_of
from hartm_spark.text.tokens import string_buffers

_BAR, _COLON, _ZERO, _SPACE, _TAB, _RETURN = b"|:0 \t\r"
_MOST_REPEATS = 255  # They are kept in a byte.


class Fields(NamedTuple):
    """A line's first field is its title, a field that starts with a bar opens a modality, and the rest are entries.

    A run is the entries that follow a line's start or a bar.
    """

    spellings: pa.Array  # the distinct bars and entries, as written
    title_lengths: np.ndarray  # (lines,), in bytes; 0 if the line starts with a bar
    offsets: np.ndarray  # (lines + 1,): where each line's entries start
    ids: np.ndarray  # (entries,): places in `spellings`
    # (entries,): `oak:3` is the spelling `oak` 3 times. Any less usual count stays in the spelling.
    repeats: np.ndarray
    run_starts: np.ndarray  # (runs,): the first entry
    run_lines: np.ndarray  # (runs,)
    run_bars: np.ndarray  # (runs,): places in `spellings`, or -1 at a line's start


def split_fields(lines: pa.Array) -> Fields:
    """The lines must not start with white space."""
    data, bounds = string_buffers(lines)
    size = bounds[-1] - bounds[0]
    most = size // 2 + 2 * len(bounds)
    title_lengths = np.zeros(len(lines), np.int64)
    offsets = np.zeros(len(bounds), np.int64)
    ids = np.empty(most, np.int32)
    repeats = np.empty(most, np.uint8)
    runs = np.empty((most, 3), np.int64)
    letters = np.empty(size + 1, np.uint8)
    starts = np.zeros(most, np.int64)
    slots = np.zeros(1 << 18 if size > 2_000_000 else 1 << 10, SLOT)  # It grows as needed.
    block = np.empty((BLOCK, 3), np.int64), np.empty(BLOCK + 1, np.uint64)
    results = title_lengths, offsets, ids, repeats, runs, letters, starts
    distinct, run_count = _split(data, bounds, slots, block, results)
    spellings = as_strings(letters[: starts[distinct]], starts[: distinct + 1])
    return Fields(spellings, title_lengths, offsets, ids[: offsets[-1]], repeats[: offsets[-1]], *runs[:run_count].T)


@jit
def _split(
    data: np.ndarray,
    bounds: np.ndarray,
    slots: np.ndarray,
    block: tuple[np.ndarray, ...],
    results: tuple[np.ndarray, ...],
) -> tuple[int, int]:
    """Fills the `results`, and returns the numbers of spellings and of runs. `block` is working space."""
    found, keys = block
    title_lengths, offsets, ids, repeats, runs, letters, starts = results
    entries = distinct = run = 0
    for line in range(len(bounds) - 1):
        at = bounds[line]
        end = bounds[line + 1]
        runs[run, 0] = entries
        runs[run, 1] = line
        runs[run, 2] = -1
        run += 1
        if at < end and byte_at(data, at) != _BAR:
            while at < end and not _is_space(byte_at(data, at)):
                at += 1
            title_lengths[line] = at - bounds[line]
        while at < end:
            at, count = _next_fields(data, at, end, found, keys)
            if 2 * (distinct + count) > len(slots):
                slots = grown(slots)
            fetch(slots, keys, count)
            for i in range(count):
                first = found[i, 0]
                length = found[i, 1]
                place = place_of(slots, keys[i], data, first, length, letters, starts)
                number = np.int64(slots[place].number)
                if not slots[place].length:
                    slots[place].key = keys[i]
                    slots[place].length = length
                    slots[place].number = number = np.int64(distinct)
                    for letter in range(length):
                        letters[np.uint64(starts[distinct] + letter)] = byte_at(data, first + letter)
                    distinct += 1
                    starts[distinct] = starts[distinct - 1] + length
                if byte_at(data, first) == _BAR:
                    runs[run, 0] = entries
                    runs[run, 1] = line
                    runs[run, 2] = number
                    run += 1
                else:
                    ids[np.uint64(entries)] = number
                    repeats[np.uint64(entries)] = found[i, 2]
                    entries += 1
        offsets[line + 1] = entries
    return distinct, run


@inlined
def _next_fields(data: np.ndarray, at: int, end: int, found: np.ndarray, keys: np.ndarray) -> tuple[int, int]:
    """Note the start, length, repeats and key of up to BLOCK spellings. Returns the new `at`, and how many."""
    count = 0
    while at < end and count < BLOCK:
        if _is_space(byte_at(data, at)):
            at += 1
            continue
        first = at
        key = np.uint64(0)
        while at < end and byte_at(data, at) != _COLON and not _is_space(byte_at(data, at)):
            key = key * np.uint64(255) + np.uint64(byte_at(data, at))
            at += 1
        key *= SPREAD
        length = at - first
        repeats = 1
        if at < end and byte_at(data, at) == _COLON:
            at += 1
            repeats = 0
            while at < end and 0 <= byte_at(data, at) - _ZERO <= 9 and repeats <= _MOST_REPEATS:
                repeats = 10 * repeats + byte_at(data, at) - _ZERO
                at += 1
            while at < end and not _is_space(byte_at(data, at)):
                repeats = 0
                at += 1
            if not (length and 0 < repeats <= _MOST_REPEATS) or byte_at(data, first) == _BAR:
                length = at - first
                key = key_of(data, first, length)
                repeats = 1
        found[count, 0] = first
        found[count, 1] = length
        found[count, 2] = repeats
        keys[count] = key
        count += 1
        at += 1
    return at, count


@inlined
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or _TAB <= byte <= _RETURN)
