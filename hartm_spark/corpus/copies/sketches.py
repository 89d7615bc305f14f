"""A sketch of each text, from which its likeness to another is estimated: MinHash with one permutation.

A text is the set of its words and of its pairs of neighbouring words, stop words and boilerplate apart.
"""

import numpy as np

from hartm_spark.corpus.batch import writable
from hartm_spark.runtime import inlined, jit
from hartm_spark.text.tokens import Field, string_hashes

BINS = 128
BANDS = 32
LEAST_WORDS = 6  # distinct ones, stop words apart. Different people write fewer alike.
_BAND_BINS = BINS // BANDS
_EMPTY = 0
_NONE = np.uint32(0xFFFFFFFF)
_ODD = np.uint64(0x9E3779B97F4A7C15)


def sketches_of(text: Field, counted: np.ndarray, is_word: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(documents, BINS) bytes, and which documents say enough to have a copy.

    The masks are over the distinct tokens: those that are `counted` at all, and those among them that are no numbers.
    """
    documents = len(text.offsets) - 1
    sketches = np.zeros((documents, BINS), np.uint8)
    long_enough = np.zeros(documents, bool)
    hashes = string_hashes(text.tokens) * counted
    offsets = writable(text.offsets, np.int64)
    longest = np.diff(offsets).max(initial=0)
    # Arrays that compiled code makes take it seconds to compile.
    room = np.full(BINS, _NONE), np.full(len(hashes), -1, np.int32), np.empty(longest + 1, np.uint64)
    _sketch(offsets, text.ids.astype(np.int32), hashes, is_word & counted, room, sketches, long_enough)
    return sketches, long_enough


def band_keys(sketches: np.ndarray) -> np.ndarray:
    """(BANDS, texts): texts that are alike most likely have the same key in some band, and others hardly ever."""
    keys = np.empty((BANDS, len(sketches)), np.uint64)
    _band_keys(writable(sketches, np.uint8), keys)
    return keys


def likeness(some: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(pairs,): the Jaccard similarity, estimated from two arrays of (pairs, BINS)."""
    found = np.empty(len(some))
    _likeness(writable(some, np.uint8), writable(others, np.uint8), found)
    return found


def bucket_leaders(keys: np.ndarray, texts: np.ndarray) -> np.ndarray:
    """For each of the texts, the lowest that has its key in a band. All three are (texts,) of hashes."""
    leaders = np.empty(len(keys), np.uint64)
    slots = np.full(2 << len(keys).bit_length(), -1, np.int32)
    _bucket_leaders(writable(keys, np.uint64), writable(texts, np.uint64), slots, leaders)
    return leaders


def are_short(sketches: np.ndarray) -> np.ndarray:
    """(texts,): which have under about 45 words that count."""
    return np.count_nonzero(sketches, axis=1) < BINS // 2


@inlined
def _keep_least(least: np.ndarray, value: np.uint64) -> None:
    place = value >> np.uint64(57)  # 7 bits choose among the BINS.
    least[place] = min(least[place], np.uint32(value >> np.uint64(24)))


@jit
def _sketch(
    offsets: np.ndarray,
    ids: np.ndarray,
    hashes: np.ndarray,
    is_word: np.ndarray,
    room: tuple[np.ndarray, np.ndarray, np.ndarray],
    sketches: np.ndarray,
    long_enough: np.ndarray,
) -> None:
    """The last two are written. A token whose hash is 0 is passed over."""
    least, last_seen, kept = room  # each bin's least hash, each token's last document, and one document's hashes
    for d in range(len(offsets) - 1):
        length = words = 0
        for at in range(offsets[d], offsets[d + 1]):  # Without a branch, which would be mispredicted half the time.
            token = np.uint32(ids[np.uint64(at)])
            kept[np.uint64(length)] = hashes[token]
            length += hashes[token] != 0
            words += is_word[token] & (last_seen[token] != d)
            last_seen[token] = d
        long_enough[d] = words >= LEAST_WORDS

        # Texts that go on and on in a few words have the same pairs by chance. There the whole text so far is hashed.
        repeats_itself = words * words < 4 * length
        before = np.uint64(0)
        for at in range(length):
            word = kept[np.uint64(at)]
            pair = (word ^ (before >> np.uint64(13) | before << np.uint64(51))) * _ODD
            _keep_least(least, pair)
            _keep_least(least, pair if repeats_itself else word)
            before = pair if repeats_itself else word
        for place in range(BINS):
            sketches[d, place] = _EMPTY if least[place] == _NONE else least[place] % 255 + 1
            least[place] = _NONE


@jit
def _band_keys(sketches: np.ndarray, keys: np.ndarray) -> None:
    """An empty bin borrows the next full one, with that one's place. A band's bins lie far apart, so as to differ."""
    filled = np.empty(BINS, np.uint64)
    for text in range(len(sketches)):
        borrowed = np.uint64(0)
        for step in range(2 * BINS - 1, -1, -1):
            place = step % BINS
            value = sketches[text, place]
            borrowed = np.uint64(place << 8 | value) if value != _EMPTY else borrowed
            filled[place] = borrowed
        for band in range(BANDS):
            key = np.uint64(band)
            for part in range(_BAND_BINS):
                key = (key ^ key >> np.uint64(29)) * _ODD + filled[band + part * BANDS]
            keys[band, text] = key * _ODD


@jit
def _likeness(some: np.ndarray, others: np.ndarray, found: np.ndarray) -> None:
    for pair in range(len(found)):
        equal = empty = np.uint8(0)
        for place in range(BINS):
            equal = np.uint8(equal + (some[pair, place] == others[pair, place]))
            empty = np.uint8(empty + (some[pair, place] | others[pair, place] == _EMPTY))
        found[pair] = (equal - empty) / (BINS - empty)


@jit
def _bucket_leaders(keys: np.ndarray, texts: np.ndarray, slots: np.ndarray, leaders: np.ndarray) -> None:
    """`slots` is a hash table of the place of each key's lowest text. `leaders` first holds each text's slot."""
    mask = np.uint64(len(slots) - 1)
    for text in range(len(keys)):
        slot = (keys[text] * _ODD >> np.uint64(24)) & mask
        while slots[slot] >= 0 and keys[slots[slot]] != keys[text]:
            slot = (slot + np.uint64(1)) & mask
        if slots[slot] < 0 or texts[text] < texts[slots[slot]]:
            slots[slot] = text
        leaders[text] = slot
    for text in range(len(keys)):
        leaders[text] = texts[slots[leaders[text]]]
