"""Find the groups of copies on any engine, by locality-sensitive hashing.

Texts live in shards, by their keys. A band's key goes to the shard that it chooses, where texts with equal keys meet.
A pair then visits the shards of its two texts, to compare their sketches. Only the copies reach the driver.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from hartm_spark.corpus.bag import Bag, Sent, Task
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.copies.linking import grouped
from hartm_spark.corpus.copies.sketches import are_short, band_keys, bucket_leaders, likeness
from hartm_spark.corpus.copies.texts import Texts, are_firsts, distinct_texts, sketched
from hartm_spark.numeric import is_in, scramble
from hartm_spark.text.tokens import TokenBatch

ALIKE = 0.55
"""The least Jaccard similarity of a near copy. A text with a fifth of its words changed is about so alike."""
SHARD_TEXTS = 1_000_000  # A task holds about 800 bytes for each.
_PAIRS_AT_ONCE = 100_000


class _Band(NamedTuple):
    number: int
    keys: np.ndarray
    texts: np.ndarray  # the key of the text that each is from


class _Pairs(NamedTuple):
    """The keys of texts that may be alike. Their leader is the lowest key that met them in a band."""

    members: np.ndarray
    leaders: np.ndarray
    sketches: np.ndarray | None = None  # the members', once fetched


_Step = Callable[[int, Texts, list[Any]], Iterator[tuple[int, Any]]]


def find_copies(batches: Bag[TokenBatch], pipeline: Sent, documents: int, with_singles: bool = False) -> Copies:
    """The result depends on the documents alone, and not on how they are cut into batches or shards.

    `with_singles` makes a group of each text that has no copy, but is long enough to have one.
    """
    shards = math.ceil(documents / SHARD_TEXTS)
    every = batches.each(lambda batch: sketched(pipeline.value, batch))
    parts = every.map(lambda _, some: (part for texts in some for part in _by_shard(texts, texts.keys, shards)))
    items: Bag[Any] = parts.shuffle(shards).map(lambda _, some: [distinct_texts(Texts.joined(list(some)))])
    for step in (_send_bands, _send_pairs, _send_sketches, _send_matches):
        sent = items.map(partial(_stepped, step, shards))
        items = sent.shuffle(shards) if shards > 1 else sent.map(lambda _, some: (item for _, item in some))
    texts, short, links = map(list, zip(*items.map(partial(_copied, with_singles)).collect(math.inf), strict=True))
    return grouped(Texts.joined(texts, bins=0), Texts.joined(short), np.hstack(links))


def _stepped(step: _Step, shards: int, task: Task, items: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    """A shard keeps its texts, and sends on what the step makes of them and of the messages that it has got."""
    texts, messages = _opened(items)
    yield task.partition, texts
    yield from step(shards, texts, messages)


def _opened(items: Iterator[Any]) -> tuple[Texts, list[Any]]:
    held = list(items)
    (texts,) = (item for item in held if isinstance(item, Texts))
    return texts, [item for item in held if item is not texts]


def _send_bands(shards: int, texts: Texts, _: list[Any]) -> Iterator[tuple[int, _Band]]:
    for number, keys in enumerate(band_keys(texts.sketches)):
        yield from _by_shard(_Band(number, keys, texts.keys), keys, shards)


def _send_pairs(shards: int, _: Texts, received: list[_Band]) -> Iterator[tuple[int, _Pairs]]:
    bands = groupby(sorted(received, key=attrgetter("number")), attrgetter("number"))
    pairs = _distinct_pairs([_pairs_in(list(parts)) for _, parts in bands])
    yield from _by_shard(pairs, pairs.members, shards)


def _pairs_in(band: list[_Band]) -> _Pairs:
    """Each text is paired with one other of its bucket, so that a large bucket costs no more than its size."""
    texts = np.concatenate([part.texts for part in band])
    leaders = bucket_leaders(np.concatenate([part.keys for part in band]), texts)
    return _Pairs(texts[leaders != texts], leaders[leaders != texts])


def _send_sketches(shards: int, texts: Texts, received: list[_Pairs]) -> Iterator[tuple[int, _Pairs]]:
    members, leaders, _ = _distinct_pairs(received)
    for first in range(0, len(members), _PAIRS_AT_ONCE):
        some = slice(first, first + _PAIRS_AT_ONCE)
        pairs = _Pairs(members[some], leaders[some], texts.sketches[texts.keys.searchsorted(members[some])])
        yield from _by_shard(pairs, pairs.leaders, shards)


def _send_matches(shards: int, texts: Texts, received: list[_Pairs]) -> Iterator[tuple[int, np.ndarray]]:
    """Each pair that is alike, as (2, pairs) keys, to both its shards."""
    for members, leaders, sketches in received:
        assert sketches is not None
        alike = likeness(sketches, texts.sketches[texts.keys.searchsorted(leaders)])
        links = np.array([members, leaders])[:, alike >= ALIKE]
        for side in links:
            yield from ((shard, links[:, places]) for shard, places in _places_by_shard(side, shards))


def _copied(with_singles: bool, _: Task, items: Iterator[Any]) -> Iterator[tuple[Texts, Texts, np.ndarray]]:
    """What `grouped` takes, of one shard. It gives the links of which it has the first text."""
    texts, received = _opened(items)
    links = np.hstack([np.zeros((2, 0), np.uint64), *received])
    is_linked = is_in(texts.keys, links.ravel())
    short = texts.take(np.flatnonzero(is_linked & are_short(texts.sketches)))
    texts = texts._replace(sketches=np.zeros((len(texts.keys), 0), np.uint8))
    texts = texts.take(np.flatnonzero((texts.documents > 1) | is_linked | with_singles))
    yield texts, short, links[:, is_in(links[0], texts.keys)]


def _distinct_pairs(parts: list[_Pairs]) -> _Pairs:
    members, leaders = np.hstack([np.zeros((2, 0), np.uint64), *(np.array(part[:2]) for part in parts)])
    hashes = scramble(members) + leaders
    order = np.argsort(hashes)
    order = order[are_firsts(hashes[order])]
    order = order[np.argsort(members[order])]  # Their sketches are then fetched in one sweep.
    return _Pairs(members[order], leaders[order])


def _by_shard(rows: Any, keys: np.ndarray, shards: int) -> Iterator[tuple[int, Any]]:
    """A named tuple of arrays, in parts."""
    if shards == 1:
        return iter([(0, rows)])
    return ((shard, _taken(rows, places)) for shard, places in _places_by_shard(keys, shards))


def _taken(rows: Any, places: np.ndarray) -> Any:
    if isinstance(rows, Texts):
        return rows.take(places)
    return type(rows)(*(one[places] if isinstance(one, np.ndarray) else one for one in rows))


def _places_by_shard(keys: np.ndarray, shards: int) -> Iterator[tuple[int, np.ndarray]]:
    chosen = ((keys >> np.uint64(32)) % np.uint64(shards)).astype(np.min_scalar_type(shards))
    order = np.argsort(chosen, kind="stable")
    parts = np.split(order, np.searchsorted(chosen[order], np.arange(1, shards)))
    return ((shard, places) for shard, places in enumerate(parts) if len(places))
