"""Find a collection's boilerplate. docs/text.md gives the rules.

A passage must stand in many documents that differ otherwise, so copies of one document are not boilerplate.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.special import pdtrc

from hartm_spark.corpus.boilerplate import (
    LONGEST_PLACEHOLDER,
    WINDOW,
    Boilerplate,
    edge_hashes,
    whole_hashes,
    window_hashes,
    without_numbers,
)
from hartm_spark.corpus.census import Tallies, tally_of
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import MAIN, Field, TokenBatch, random_by_content, ranges, string_hashes

_SAMPLE_WORDS = 1_000_000
_SAMPLE_DOCUMENTS = (2000, 50_000)
_LEAST_DOCUMENTS = 10
_WINDOW_SHARE = 0.002  # of the documents
_SHORT_SHARE = 0.01  # for edges and placeholders, which are likelier to be chance
_LEAST_VARIETY = 5  # distinct words in a window
_LONG_WORD = r"[\pL\pM]{4}|[\p{Han}\p{Hangul}]"  # A window needs one.
_SHORTEST_EDGE = 3  # words
_SURE_EDGE = 5  # A shorter edge may be the name of a subject.
_LISTED = 100
_SAMPLE, _SHORT = "sample", "short"


def find_boilerplate(collection: Tallies, function_words: frozenset[str], keep_text: bool) -> Boilerplate:
    """One scan brings a bounded sample to the driver, with the short documents that have many copies."""
    documents = collection.census.documents - collection.census.empty
    if documents < _LEAST_DOCUMENTS:
        return Boilerplate()
    mean_length = collection.census.tokens[MAIN] / documents
    wanted = min(documents, np.clip(_SAMPLE_WORDS / mean_length, *_SAMPLE_DOCUMENTS))
    count = partial(
        _count_texts,
        share=wanted / documents,
        ends=math.ceil(_SAMPLE_WORDS / wanted),
        short=min(LONGEST_PLACEHOLDER, mean_length / 3),
    )
    texts = collection.tally(count, partial(_select, least=_least(documents, _SHORT_SHARE))).sort_by("token")

    sample = _as_field(texts.filter(pc.field("modality") == _SAMPLE)["token"])
    hashes = string_hashes(sample.tokens)
    windows, starts = _repeated_windows(sample, hashes)
    passages = _passages(sample, starts)
    edges = []
    for value, words, found_in in _repeated_edges(sample, hashes, _covered(sample, starts), function_words):
        edges.append(value)
        passages[words] += found_in
    passages = Counter({words: round(found_in * documents / wanted) for words, found_in in passages.items()})

    copies = texts.filter(pc.field("modality") == _SHORT)
    if copies["documents"].to_numpy().sum() > documents / 2:  # Then they are the collection, not gaps in it.
        copies = copies[:0]
    short = _as_field(copies["token"])
    passages.update(dict(zip(copies["token"].to_pylist(), copies["documents"].to_pylist(), strict=True)))
    placeholders = whole_hashes(short, string_hashes(short.tokens))
    listed = dict(passages.most_common(_LISTED)) if keep_text else {}
    return Boilerplate(tuple(windows.tolist()), tuple(sorted(set(edges))), tuple(placeholders.tolist()), listed)


def _least(documents: int, share: float) -> float:
    return max(_LEAST_DOCUMENTS, share * documents)


def _count_texts(batch: TokenBatch, share: float, ends: int, short: float) -> Iterable[pa.Table]:
    """Tally documents under their own text: a share of them, cut to `ends` words at each end, and all short ones."""
    text = batch.fields.get(MAIN)
    if text is None or text.joined is None:
        return
    tokens = without_numbers(text.tokens)
    lengths = np.diff(text.offsets)
    for kind, chosen in {_SAMPLE: random_by_content(batch.keys, 0, 0) < share, _SHORT: lengths <= short}.items():
        firsts = text.offsets[:-1][chosen & (lengths > 0)]
        stops = text.offsets[1:][chosen & (lengths > 0)]
        head_stops = np.minimum(firsts + ends, stops)
        tail_starts = np.maximum(stops - ends, head_stops)
        entries = ranges(np.column_stack([firsts, tail_starts]).ravel(), np.column_stack([head_stops, stops]).ravel())
        offsets = np.concatenate([[0], np.cumsum(head_stops - firsts + stops - tail_starts)])
        words = pa.LargeListArray.from_arrays(offsets, tokens.take(text.ids[entries]))
        ones = np.ones(len(words))
        spelled = pc.binary_join(words, pa.scalar(" ", tokens.type))
        yield tally_of(kind, pa.table({"token": spelled, "count": ones, "documents": ones}))


def _select(tally: pa.Table, least: float) -> pa.Table:
    return tally.filter((pc.field("modality") == _SAMPLE) | (pc.field("documents") >= least))


def _as_field(texts: pa.ChunkedArray) -> Field:
    return Field.from_lists(pc.split_pattern(texts.combine_chunks(), " "))


def _spelled(sample: Field, start: int, stop: int) -> list[str]:
    return sample.tokens.take(sample.ids[start:stop]).to_pylist()


def _covered(sample: Field, starts: np.ndarray) -> np.ndarray:
    """Which entries lie in the windows that start at these."""
    covered = np.zeros(len(sample.ids), bool)
    covered[ranges(starts, starts + WINDOW)] = True
    return covered


def _repeated_windows(sample: Field, hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The hashes of the windows that are boilerplate, in ascending order, and the entries at which they start."""
    lengths = np.diff(sample.offsets)
    least = _least(len(lengths), _WINDOW_SHARE)
    starts, values = window_hashes(sample, hashes, np.ones(1, np.uint8))
    distinct, counts = np.unique(values, return_counts=True)
    candidates = distinct[counts >= least]
    numbers = places_in(candidates, values)
    starts = starts[numbers >= 0]
    numbers = numbers[numbers >= 0]

    # Tables, rows of one word and strings of particles repeat without being passages.
    words = np.sort(sample.ids[starts[:, None] + np.arange(WINDOW)], axis=1)
    varied = (words[:, 1:] != words[:, :-1]).sum(1) + 1 >= _LEAST_VARIETY
    is_long = pc.match_substring_regex(sample.tokens, _LONG_WORD).to_numpy(zero_copy_only=False)
    varied &= is_long[words].any(1)
    # A document with next to no words of its own is a near copy, and is no evidence.
    rows = sample.rows()
    own = np.bincount(rows[~_covered(sample, starts)], minlength=len(lengths))
    evidence = varied & (own >= np.maximum(3, 0.1 * lengths))[rows[starts]]
    pairs = np.unique(numbers[evidence] * len(lengths) + rows[starts[evidence]])
    repeated = np.bincount(pairs // max(len(lengths), 1), minlength=len(candidates)) >= least
    return candidates[repeated], starts[repeated[numbers]]


def _passages(sample: Field, starts: np.ndarray) -> Counter[str]:
    """Runs of windows as text, with their numbers of documents. A variant counts towards its commonest form."""
    runs = np.split(starts, np.flatnonzero(np.diff(starts) > 1) + 1) if len(starts) else []
    rows = sample.rows()
    holders: dict[tuple[int, ...], set[int]] = {}
    for run in runs:
        holders.setdefault(tuple(sample.ids[run[0] : run[-1] + WINDOW].tolist()), set()).add(rows[run[0]])
    forms: dict[tuple[int, ...], tuple[int, ...]] = {}  # for each window, the passage that shows it
    shown: dict[tuple[int, ...], set[int]] = {}
    for words in sorted(holders, key=lambda words: -len(holders[words])):
        windows = [words[at : at + WINDOW] for at in range(len(words) - WINDOW + 1)]
        known = [forms[window] for window in windows if window in forms]
        form = known[0] if 2 * len(known) >= len(windows) else words
        shown.setdefault(form, set()).update(holders[words])
        forms |= {window: form for window in windows if window not in forms}
    return Counter({" ".join(sample.tokens.take(list(form)).to_pylist()): len(held) for form, held in shown.items()})


def _repeated_edges(
    sample: Field, hashes: np.ndarray, covered: np.ndarray, function_words: frozenset[str]
) -> Iterator[tuple[int, str, int]]:
    """The hash, the words and the number of documents of each short notice that opens or closes many documents."""
    lengths = np.diff(sample.offsets)
    least = _least(len(lengths), _SHORT_SHARE)
    for from_end in (False, True) if len(lengths) else ():
        values = edge_hashes(sample, hashes, WINDOW - 1, from_end)
        free = ~covered[sample.offsets[1:] - 1 if from_end else sample.offsets[:-1]]
        for length in range(WINDOW - 1, _SHORTEST_EDGE - 1, -1):
            usable = free & (lengths >= length + 3)
            distinct, counts = np.unique(values[usable, length - 1], return_counts=True)
            for value in distinct[counts >= least]:
                holders = usable & (values[:, length - 1] == value)
                first = holders.argmax()
                start = sample.offsets[first + 1] - length if from_end else sample.offsets[first]
                words = _spelled(sample, start, start + length)
                if _is_notice(sample, holders, words, function_words):
                    free &= ~holders
                    yield int(value), " ".join(words), int(holders.sum())


def _is_notice(sample: Field, holders: np.ndarray, words: list[str], function_words: frozenset[str]) -> bool:
    """Tell "no abstract available" from "support vector machine", and from "at the LHC"."""
    if len(set(words)) < len(words) - 1 or set(words) <= {*function_words, "#"}:
        return False
    if len(words) >= _SURE_EDGE:
        return True
    if not function_words.intersection(words[:1] + words[-1:] if len(words) == _SHORTEST_EDGE else words):
        return False
    # A notice comes with any subject, so the other words of its documents are those of the whole collection.
    shape = (len(holders), len(sample.tokens))
    holds = sp.csr_array((np.ones(len(sample.ids), bool), (sample.rows(), sample.ids)), shape=shape)
    inside = np.bincount(holds[holders].indices, minlength=shape[1])
    expected = np.bincount(holds.indices, minlength=shape[1]) * inside.sum() / holds.nnz
    others = (inside > 0) & ~pc.is_in(sample.tokens, pa.array(words, sample.tokens.type)).to_numpy(False)
    surprising = pdtrc(inside[others] - 1, expected[others]) < 0.01 / max(others.sum(), 1)
    return surprising.sum() < 2
