"""The compiled core of the Vowpal Wabbit reader: one sweep that splits lines into fields."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.interning import numbered
from hartm_spark.text.raw_bytes import after_plain_letters, byte_at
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
    most = (bounds[-1] - bounds[0]) // 2 + 2 * len(bounds)
    title_lengths = np.zeros(len(lines), np.int64)
    offsets = np.zeros(len(bounds), np.int64)
    firsts = np.empty(most, np.int64)
    lengths = np.empty(most, np.int32)
    repeats = np.empty(most, np.uint8)
    runs = np.empty((most, 4), np.int64)
    run_count = _split(data, bounds, (title_lengths, offsets, firsts, lengths, repeats, runs))
    run_starts, run_lines, bar_firsts, bar_lengths = runs[:run_count].T

    # The bars are numbered with the entries, behind them.
    has_bar = bar_lengths > 0
    entries = offsets[-1]
    bars = slice(entries, entries + has_bar.sum())
    firsts[bars] = bar_firsts[has_bar]
    lengths[bars] = bar_lengths[has_bar]
    spellings, ids = numbered(data, firsts[: bars.stop], lengths[: bars.stop])
    run_bars = np.full(run_count, -1)
    run_bars[has_bar] = ids[bars]
    return Fields(spellings, title_lengths, offsets, ids[:entries], repeats[:entries], run_starts, run_lines, run_bars)


@jit
def _split(data: np.ndarray, bounds: np.ndarray, results: tuple[np.ndarray, ...]) -> int:
    """Fills the `results`, and returns the number of runs. A run has its first entry, its line, and its bar's bytes."""
    title_lengths, offsets, firsts, lengths, repeats, runs = results
    entries = run = 0
    for line in range(len(bounds) - 1):
        at = bounds[line]
        end = bounds[line + 1]
        runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3] = entries, line, 0, 0
        run += 1
        if at < end and byte_at(data, at) != _BAR:
            while at < end and not _is_space(byte_at(data, at)):
                at += 1
            title_lengths[line] = at - bounds[line]
        while at < end:
            if _is_space(byte_at(data, at)):
                at += 1
                continue
            stop, length, times = _field(data, at, end)
            if byte_at(data, at) == _BAR:
                runs[run, 0], runs[run, 1], runs[run, 2], runs[run, 3] = entries, line, at, stop - at
                run += 1
            else:
                firsts[np.uint64(entries)] = at
                lengths[np.uint64(entries)] = length
                repeats[np.uint64(entries)] = times
                entries += 1
            at = stop + 1
        offsets[line + 1] = entries
    return run


@inlined
def _field(data: np.ndarray, first: int, end: int) -> tuple[int, int, int]:
    """Where the field that starts at a byte ends, the length of its spelling, and its repeats."""
    at = min(after_plain_letters(data, first), end)
    while at < end and byte_at(data, at) != _COLON and not _is_space(byte_at(data, at)):
        at += 1
    length = at - first
    if at == end or byte_at(data, at) != _COLON:
        return at, length, 1
    at += 1
    repeats = 0
    while at < end and 0 <= byte_at(data, at) - _ZERO <= 9 and repeats <= _MOST_REPEATS:
        repeats = 10 * repeats + byte_at(data, at) - _ZERO
        at += 1
    while at < end and not _is_space(byte_at(data, at)):
        repeats = 0
        at += 1
    return (at, length, repeats) if length and 0 < repeats <= _MOST_REPEATS else (at, at - first, 1)


@inlined
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and (byte == _SPACE or _TAB <= byte <= _RETURN)
