"""Find given sequences of words in running text, in one sweep whatever their number and length."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.tokens import Field, string_hashes

MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
"""A sequence's hash is the polynomial, at this number, whose coefficients are its words' hashes."""
_GOES_ON, _ENDS = 1, 2
_FIRST, _SECOND = 1, 2


class Matches(NamedTuple):
    starts: np.ndarray  # the entry at which each match starts, in ascending order
    stops: np.ndarray
    sequences: np.ndarray  # which sequence it is


class SequenceFinder:
    """Each sequence is two or more words, with spaces between them. Matches may overlap."""

    def __init__(self, sequences: Sequence[str]) -> None:
        split = pc.split_pattern(pa.array(sequences, pa.large_string()), " ")
        words = string_hashes(split.flatten())
        firsts = split.offsets.to_numpy()[:-1]
        self._lengths = pc.list_value_length(split).to_numpy()
        # Flags under the hashes of the prefixes let the sweep give up at the first word that fits no sequence.
        self._flags = np.zeros(table_size(len(words)), np.uint8)
        hashes = np.zeros(len(sequences), np.uint64)
        for place in range(self._lengths.max(initial=0)):
            going = np.flatnonzero(self._lengths > place)
            hashes[going] = hashes[going] * MULTIPLIER + words[firsts[going] + place]
            flags = np.where(self._lengths[going] == place + 1, _ENDS, _GOES_ON).astype(np.uint8)
            np.bitwise_or.at(self._flags, slots(hashes[going], len(self._flags)), flags * (place > 0))
        # A token may open a match, or stand second in one, only if it has that flag.
        self._roles = np.zeros(table_size(len(sequences)), np.uint8)
        for place, role in enumerate((_FIRST, _SECOND)):
            self._roles[slots(words[firsts + place], len(self._roles))] |= role
        self._order = np.argsort(hashes)
        self._hashes = hashes[self._order]

    def find(self, field: Field, across_punctuation: bool = False) -> Matches:
        assert field.joined is not None
        joined = np.ones(len(field.ids), bool) if across_punctuation else np.require(field.joined, bool, "W")
        arrays = (np.require(field.offsets, np.int64, "W"), field.ids.astype(np.int32), joined)
        word_hashes = string_hashes(field.tokens)
        roles = self._roles[slots(word_hashes, len(self._roles))]
        likely = np.empty(np.diff(field.offsets).max(initial=0), np.int64)
        room = len(field.ids) // 4 + 16
        while True:
            starts = np.empty(room, np.int64)
            hashes = np.empty(room, np.uint64)
            count = _sweep(*arrays, word_hashes, roles, self._flags, likely, starts, hashes)
            if count <= room:
                break
            room = count
        places = places_in(self._hashes, hashes[:count])
        sequences = self._order[places[places >= 0]]
        starts = starts[:count][places >= 0]
        return Matches(starts, starts + self._lengths[sequences], sequences)


def table_size(entries: int) -> int:
    """A power of two at which a table of flags is mostly empty."""
    return 1 << min(32 * entries + 1024, 2**26).bit_length()


def slots(hashes: np.ndarray, size: int) -> np.ndarray:
    return (hashes >> np.uint64(32)).astype(np.int64) & (size - 1)


def places_in(known: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Each value's place in a sorted array, or -1."""
    if not len(known):
        return np.full(len(values), -1)
    places = np.minimum(np.searchsorted(known, values), len(known) - 1)
    return np.where(known[places] == values, places, -1)


@jit
def _sweep(
    offsets: np.ndarray,
    ids: np.ndarray,
    joined: np.ndarray,
    word_hashes: np.ndarray,
    roles: np.ndarray,
    flags: np.ndarray,
    likely: np.ndarray,
    starts: np.ndarray,
    hashes: np.ndarray,
) -> int:
    """Write the start and hash of each likely match, as far as there is room. Returns their number.

    `likely` is working space, with a place for each entry of a document.
    """
    count = 0
    one = np.uint64(1)
    mask = np.uint64(len(flags) - 1)
    for d in range(len(offsets) - 1):
        end = offsets[d + 1]
        # First the pairs that may open a match, with no branch: no processor could predict which words those are.
        found = np.uint64(0)
        for first in range(np.uint64(offsets[d]), np.uint64(max(end - 1, 0))):
            opens = roles[np.uint32(ids[first])] & _FIRST
            follows = roles[np.uint32(ids[first + one])] // _SECOND
            likely[found] = first
            found += np.uint64(opens & follows & joined[first + one])
        for i in range(found):
            start = likely[i]
            value = word_hashes[np.uint32(ids[np.uint64(start)])]
            for at in range(start + 1, end):
                value = value * MULTIPLIER + word_hashes[np.uint32(ids[np.uint64(at)])]
                flag = flags[value >> np.uint64(32) & mask]
                if flag & _ENDS:
                    if count < len(starts):
                        starts[count] = start
                        hashes[count] = value
                    count += 1
                if not (flag & _GOES_ON and at + 1 < end and joined[np.uint64(at + 1)]):
                    break
    return count
