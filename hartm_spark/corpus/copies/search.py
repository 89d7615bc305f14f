"""Find the groups of copies on any engine, by locality-sensitive hashing.

Texts live in shards, by their keys. A band's key goes to the shard that it chooses, where texts with equal keys meet.
A pair then visits the shards of its two texts, to compare their sketches. Only the copies reach the driver.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from hartm_spark.corpus.bag import Bag, Sent, Task
from hartm_spark.corpus.copies.groups import Copies
from hartm_spark.corpus.copies.sketches import BINS, band_keys, likeness, sketches_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.numeric import is_in
from hartm_spark.text.tokens import TokenBatch, text_keys

ALIKE = 0.6
"""The least Jaccard similarity of a near copy. A text with a sixth of its words changed is about so alike."""
SHARD_TEXTS = 1_000_000  # A task holds about 600 bytes for each.
_PAIRS_AT_ONCE = 100_000
_NO_DAY = np.iinfo(np.int32).max


class _Texts(NamedTuple):
    """Each is (texts,), but the sketches (texts, BINS). The id and the day are those of a text's first document."""

    keys: np.ndarray
    documents: np.ndarray
    days: np.ndarray
    ids: pa.Array
    sketches: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(part.take(places) if part is self.ids else part[places] for part in self))

    @classmethod
    def joined(cls, parts: list[Self], bins: int = BINS) -> Self:
        numbers = (np.zeros(0, kind) for kind in (np.uint64, np.int64, np.int32))
        none = cls(*numbers, pa.array([], pa.large_string()), np.zeros((0, bins), np.uint8))  # type: ignore[misc]
        columns = zip(none, *parts, strict=True)
        return cls(*(pa.concat_arrays(one) if one[0] is none.ids else np.concatenate(one) for one in columns))

    def firsts(self, groups: np.ndarray) -> np.ndarray:
        """The place of each group's original, in the groups' order: the earliest, or else the one of the lowest id."""
        order = {"group": groups, "day": self.days, "length": pc.binary_length(self.ids), "id": self.ids}
        table = pa.table(order | {"key": self.keys, "sketch": self.sketches.sum(1)})
        places = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
        return places[_are_firsts(groups[places])]


class _Bands(NamedTuple):
    keys: np.ndarray
    texts: np.ndarray  # the key of the text that each is from


class _Pairs(NamedTuple):
    """The keys of texts that may be alike. Their leader is the lowest key that met them in a band."""

    members: np.ndarray
    leaders: np.ndarray
    sketches: np.ndarray | None = None  # the members', once fetched


_Step = Callable[[int, _Texts, list[Any]], Iterator[tuple[int, Any]]]


def find_copies(batches: Bag[TokenBatch], pipeline: Sent, documents: int, with_singles: bool = False) -> Copies:
    """The result depends on the documents alone, and not on how they are cut into batches or shards.

    `with_singles` makes a group of each text that has no copy, but is long enough to have one.
    """
    shards = math.ceil(documents / SHARD_TEXTS)
    sketched = batches.each(lambda batch: _sketched(pipeline.value, batch))
    parts = sketched.map(lambda _, some: (part for texts in some for part in _by_shard(texts, texts.keys, shards)))
    items: Bag[Any] = parts.shuffle(shards).map(lambda _, some: [_distinct(_Texts.joined(list(some)))])
    for step in (_send_bands, _send_pairs, _send_sketches, _send_matches):
        sent = items.map(partial(_stepped, step, shards))
        items = sent.shuffle(shards) if shards > 1 else sent.map(lambda _, some: (item for _, item in some))
    found = list(items.map(partial(_copied, with_singles)).collect(math.inf))
    texts = _Texts.joined([texts for texts, _ in found], bins=0)
    return _grouped(texts.take(np.argsort(texts.keys)), np.hstack([links for _, links in found]))


def _sketched(pipeline: Pipeline, batch: TokenBatch) -> _Texts:
    text = pipeline.text_of(batch)
    if text is None or text.joined is None:
        return _Texts.joined([])
    counted = ~pipeline.are_stop_words(text.tokens) & (pc.binary_length(text.tokens).to_numpy() > 0)
    sketches, long_enough = sketches_of(text, counted, ~pc.utf8_is_digit(text.tokens).to_numpy(False))
    days = np.full(len(batch), _NO_DAY, np.int32)
    if "date" in batch.columns.column_names:
        days = batch.columns["date"].cast(pa.int32()).fill_null(_NO_DAY).to_numpy()
    ids = batch.columns["id"].combine_chunks().cast(pa.large_string())
    every = _Texts(text_keys(batch.document_keys), np.ones(len(batch), np.int64), days, ids, sketches)
    return every.take(np.flatnonzero(long_enough))


def _distinct(texts: _Texts) -> _Texts:
    """One for each key, in ascending order."""
    _, places, numbers, counts = np.unique(texts.keys, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[numbers] > 1)
    places[counts > 1] = repeated[texts.take(repeated).firsts(numbers[repeated])]
    return texts.take(places)._replace(documents=counts)


def _stepped(step: _Step, shards: int, task: Task, items: Iterator[Any]) -> Iterator[tuple[int, Any]]:
    """A shard keeps its texts, and sends on what the step makes of them and of the messages that it has got."""
    texts, messages = _opened(items)
    yield task.partition, texts
    yield from step(shards, texts, messages)


def _opened(items: Iterator[Any]) -> tuple[_Texts, list[Any]]:
    held = list(items)
    (texts,) = (item for item in held if isinstance(item, _Texts))
    return texts, [item for item in held if item is not texts]


def _send_bands(shards: int, texts: _Texts, _: list[Any]) -> Iterator[tuple[int, _Bands]]:
    for keys in band_keys(texts.sketches):
        yield from _by_shard(_Bands(keys, texts.keys), keys, shards)


def _send_pairs(shards: int, _: _Texts, bands: list[_Bands]) -> Iterator[tuple[int, _Pairs]]:
    """Each text is paired with one other of its bucket, so that a large bucket costs no more than its size."""
    if not bands:
        return
    keys, texts = map(np.concatenate, zip(*bands, strict=True))
    shared = _are_repeated(keys)
    keys, texts = keys[shared], texts[shared]
    order = np.lexsort((texts, keys))
    is_leader = _are_firsts(keys[order])
    texts = texts[order]
    leaders = texts[is_leader][np.cumsum(is_leader) - 1]
    pairs = _distinct_pairs(texts[~is_leader], leaders[~is_leader])
    yield from _by_shard(pairs, pairs.members, shards)


def _send_sketches(shards: int, texts: _Texts, received: list[_Pairs]) -> Iterator[tuple[int, _Pairs]]:
    if not received:
        return
    members, leaders = _distinct_pairs(*(np.concatenate([one[side] for one in received]) for side in (0, 1)))[:2]
    for first in range(0, len(members), _PAIRS_AT_ONCE):
        some = slice(first, first + _PAIRS_AT_ONCE)
        pairs = _Pairs(members[some], leaders[some], texts.sketches[texts.keys.searchsorted(members[some])])
        yield from _by_shard(pairs, pairs.leaders, shards)


def _send_matches(shards: int, texts: _Texts, received: list[_Pairs]) -> Iterator[tuple[int, np.ndarray]]:
    """Each pair that is alike, as (2, pairs) keys, to both its shards."""
    for members, leaders, sketches in received:
        assert sketches is not None
        are_alike = likeness(sketches, texts.sketches[texts.keys.searchsorted(leaders)]) >= ALIKE
        links = np.array([members, leaders])[:, are_alike]
        for side in links:
            yield from ((shard, links[:, places]) for shard, places in _places_by_shard(side, shards))


def _copied(with_singles: bool, _: Task, items: Iterator[Any]) -> Iterator[tuple[_Texts, np.ndarray]]:
    """A shard's texts that are in some group, without their sketches, and the links of which it has the first text."""
    texts, received = _opened(items)
    links = np.hstack([np.zeros((2, 0), np.uint64), *received])
    texts = texts.take(np.flatnonzero((texts.documents > 1) | is_in(texts.keys, links.ravel()) | with_singles))
    yield texts._replace(sketches=np.zeros((len(texts.keys), 0), np.uint8)), links[:, is_in(links[0], texts.keys)]


def _grouped(texts: _Texts, links: np.ndarray) -> Copies:
    """A copy of a copy is in the same group. `texts` are in ascending order."""
    ends = texts.keys.searchsorted(links).astype(np.int32)
    graph = sp.csr_array((np.ones(links.shape[1], bool), tuple(ends)), shape=(len(texts.keys),) * 2)
    groups = connected_components(graph, directed=False)[1]
    originals = texts.take(texts.firsts(groups))
    sizes = np.bincount(groups, texts.documents).astype(np.int64)
    return Copies(texts.keys, groups, sizes, originals.ids, np.zeros_like(sizes))


def _distinct_pairs(members: np.ndarray, leaders: np.ndarray) -> _Pairs:
    order = np.lexsort((leaders, members))
    order = order[_are_firsts(members[order]) | _are_firsts(leaders[order])]
    return _Pairs(members[order], leaders[order])


def _are_repeated(keys: np.ndarray) -> np.ndarray:
    """Nearly all keys are there once, and sorting them alone is many times as fast as finding their order."""
    ascending = np.sort(keys)
    repeated = ascending[1:][ascending[1:] == ascending[:-1]]
    return pc.is_in(keys, pa.array(repeated)).to_numpy(zero_copy_only=False)


def _are_firsts(ascending: np.ndarray) -> np.ndarray:
    """Which differ from the one before."""
    return np.append(np.ones(min(len(ascending), 1), bool), ascending[1:] != ascending[:-1])


def _by_shard(rows: Any, keys: np.ndarray, shards: int) -> Iterator[tuple[int, Any]]:
    """A named tuple of arrays, in parts."""
    for shard, places in _places_by_shard(keys, shards):
        yield shard, rows if shards == 1 else _taken(rows, places)


def _taken(rows: Any, places: np.ndarray) -> Any:
    if isinstance(rows, _Texts):
        return rows.take(places)
    return type(rows)(*(one if one is None else one[places] for one in rows))


def _places_by_shard(keys: np.ndarray, shards: int) -> Iterator[tuple[int, np.ndarray]]:
    chosen = ((keys >> np.uint64(32)) % np.uint64(shards)).astype(np.min_scalar_type(shards))
    order = np.argsort(chosen, kind="stable")
    parts = np.split(order, np.searchsorted(chosen[order], np.arange(1, shards)))
    return ((shard, places) for shard, places in enumerate(parts) if len(places))
