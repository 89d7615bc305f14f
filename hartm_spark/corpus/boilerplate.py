"""Passages that repeat across many documents, and where they stand in a text. discovery/repeats.py finds them."""

from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.sequences import MULTIPLIER, places_in, slots, table_size
from hartm_spark.text.tokens import Field, ranges, string_hashes

WINDOW = 8  # words
LONGEST_PLACEHOLDER = 60  # words
_POWERS = np.cumprod(np.full(LONGEST_PLACEHOLDER, MULTIPLIER))
_DROPPED_POWER = _POWERS[WINDOW - 1]


@dataclass(frozen=True)
class Boilerplate:
    """Passages are recognised by 64-bit hashes of their words, in which any number matches any other."""

    windows: tuple[int, ...] = ()  # of `WINDOW` words in a row, anywhere in a document
    edges: tuple[int, ...] = ()  # of fewer words, at a document's start or end
    placeholders: tuple[int, ...] = ()  # of whole documents
    passages: dict[str, int] = field(default_factory=dict)  # for people to read, with their numbers of documents
    subjects: tuple[int, ...] = ()  # of windows and edges that repeat too, but were found to be a subject

    def __bool__(self) -> bool:
        return bool(self.windows or self.edges or self.placeholders)

    def __or__(self, other: Self) -> Self:
        return type(self)(
            tuple(sorted({*self.windows, *other.windows})),
            tuple(sorted({*self.edges, *other.edges})),
            tuple(sorted({*self.placeholders, *other.placeholders})),
            self.passages | other.passages,
            tuple(sorted({*self.subjects, *other.subjects})),
        )

    def entries(self, text: Field) -> np.ndarray:
        """The positions of the words that are boilerplate. A position may come more than once."""
        if not (self and len(text.ids)):
            return np.zeros(0, np.int64)
        key = self.windows, self.edges, self.placeholders
        if key not in text.found:
            text.found[key] = self._searched(text).astype(np.min_scalar_type(len(text.ids)))
        return text.found[key].astype(np.int64)

    def _searched(self, text: Field) -> np.ndarray:
        found = []
        hashes = string_hashes(text.tokens)
        hashes[pc.utf8_is_digit(text.tokens).to_numpy(zero_copy_only=False)] = _number_hash()
        windows, edges, placeholders = self._sorted
        firsts = text.offsets[:-1]
        stops = text.offsets[1:]
        if self.windows:
            starts, values = window_hashes(text, hashes, self._flags)
            starts = starts[places_in(windows, values) >= 0]
            found.append(ranges(starts, np.minimum(starts + WINDOW, np.append(starts[1:], len(text.ids)))))
        for from_end in (False, True) if self.edges else ():
            matches = places_in(edges, edge_hashes(text, hashes, WINDOW - 1, from_end)) >= 0
            lengths = (matches * np.arange(1, WINDOW)).max(1)
            found.append(ranges(stops - lengths, stops) if from_end else ranges(firsts, firsts + lengths))
        if self.placeholders:
            short = (stops > firsts) & (stops - firsts <= LONGEST_PLACEHOLDER)
            matches = places_in(placeholders, whole_hashes(text.documents(short), hashes)) >= 0
            found.append(ranges(firsts[short][matches], stops[short][matches]))
        return np.concatenate(found)

    @cached_property
    def _sorted(self) -> list[np.ndarray]:
        return [np.sort(np.array(part, np.uint64)) for part in (self.windows, self.edges, self.placeholders)]

    @cached_property
    def _flags(self) -> np.ndarray:
        flags = np.zeros(table_size(len(self.windows)), np.uint8)
        flags[slots(self._sorted[0], len(flags))] = 1
        return flags


def without_numbers(tokens: pa.Array) -> pa.Array:
    """Each number as "#", so that notices of different years are one notice."""
    return pc.if_else(pc.utf8_is_digit(tokens), pa.scalar("#", tokens.type), tokens)


@cache
def _number_hash() -> np.uint64:
    return string_hashes(without_numbers(pa.array(["0"])))[0]


def window_hashes(text: Field, hashes: np.ndarray, flags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The start and hash of each window whose slot in `flags` is set. `hashes` has one entry per distinct token."""
    starts = np.empty(len(text.ids), np.int64)
    values = np.empty(len(text.ids), np.uint64)
    count = _windows(np.require(text.offsets, np.int64, "W"), text.ids.astype(np.int32), hashes, flags, starts, values)
    return starts[:count], values[:count]


def edge_hashes(text: Field, hashes: np.ndarray, most: int, from_end: bool) -> np.ndarray:
    """Documents x `most`: the hash of the first (or last) 1, 2, ... words, or 0 where a document is too short."""
    steps = np.arange(most)
    entries = text.offsets[1:, None] - 1 - steps if from_end else text.offsets[:-1, None] + steps
    values = np.cumsum(hashes[text.ids.take(entries, mode="clip")] * _POWERS[:most], axis=1)
    return np.where(steps < np.diff(text.offsets)[:, None], values, np.uint64(0))


def whole_hashes(text: Field, hashes: np.ndarray) -> np.ndarray:
    """The hash of each document. All must have from 1 to `LONGEST_PLACEHOLDER` words."""
    lengths = np.diff(text.offsets)
    return edge_hashes(text, hashes, lengths.max(initial=0), False)[np.arange(len(lengths)), lengths - 1]


@jit
def _windows(
    offsets: np.ndarray, ids: np.ndarray, hashes: np.ndarray, flags: np.ndarray, starts: np.ndarray, values: np.ndarray
) -> int:
    """Write the results of `window_hashes` into `starts` and `values`. Returns their number."""
    count = 0
    mask = np.uint64(len(flags) - 1)
    for d in range(len(offsets) - 1):
        value = np.uint64(0)
        for at in range(offsets[d], offsets[d + 1]):
            value = value * MULTIPLIER + hashes[np.uint32(ids[np.uint64(at)])]
            start = at - WINDOW + 1
            if start > offsets[d]:
                value -= hashes[np.uint32(ids[np.uint64(start - 1)])] * _DROPPED_POWER
            if start >= offsets[d] and flags[value >> np.uint64(32) & mask]:
                starts[count] = start
                values[count] = value
                count += 1
    return count
