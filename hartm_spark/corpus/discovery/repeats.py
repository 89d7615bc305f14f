"""Find a collection's boilerplate. docs/text.md gives the rules.

A passage must stand in many different documents, so copies of one document are not boilerplate.
subjects.py then decides whether it says anything of their subject.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp
from scipy.special import pdtrc

from hartm_spark.corpus.boilerplate import WINDOW, Boilerplate, edge_hashes, whole_hashes, window_hashes
from hartm_spark.corpus.discovery.chance import many
from hartm_spark.corpus.discovery.sample import Sample, as_field
from hartm_spark.corpus.discovery.subjects import Passage, are_boilerplate
from hartm_spark.text.languages import is_placeholder
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import Field, ranges, string_hashes

_WINDOW_SHARE = 0.002  # of the documents
_EDGE_SHARE = 0.01  # Fewer words are likelier to be chance.
_LEAST_VARIETY = 5  # distinct words in a window
_LONG_WORD = r"[\pL\pM]{4}|[\p{Han}\p{Hangul}]"  # A window needs one.
_SHORTEST_EDGE = 3  # words
_SURE_EDGE = 5  # A shorter edge may be the name of a subject.
_COMMONER = 1.25  # The parts of one passage differ by less in their numbers of documents, for typos and cuts.
_LISTED = 100  # passages that the model keeps as text, for people to read


class _Repeat(NamedTuple):
    """An edge, or the windows that the same texts hold."""

    passage: Passage
    hashes: list[int]
    starts: np.ndarray  # the entries at which the windows start; none for an edge
    edge: str = ""


def find_boilerplate(sample: Sample, function_words: tuple[str, ...], known: Boilerplate | None) -> Boilerplate:
    """`known` is that of the model that these documents update. They may then all be of one kind."""
    texts = sample.texts
    hashes = string_hashes(texts.tokens)
    repeats = list(_repeated_windows(texts, hashes))
    repeats += _repeated_edges(texts, hashes, _covered(texts, _starts(repeats)), frozenset(function_words))
    if known is not None:
        subjects = set(known.subjects)
        repeats = [one for one in repeats if subjects.isdisjoint(one.hashes)]
    verdicts = are_boilerplate(sample, [one.passage for one in repeats], function_words, all_kinds=known is None)
    dropped = [one for one, is_boilerplate in zip(repeats, verdicts, strict=True) if is_boilerplate]
    kept = [one for one, is_boilerplate in zip(repeats, verdicts, strict=True) if not is_boilerplate]

    passages = _passages(texts, _starts(dropped))
    for one in dropped:
        if one.edge:
            passages[one.edge] += len(one.passage.holders)
    passages = Counter({words: round(found_in / sample.share) for words, found_in in passages.items()})
    placeholders = {text: copies for text, copies in sample.short.items() if is_placeholder(text, function_words)}
    passages.update(placeholders)
    short = as_field(pa.array(list(placeholders), pa.large_string()))
    return Boilerplate(
        windows=_hashes([one for one in dropped if not one.edge]),
        edges=_hashes([one for one in dropped if one.edge]),
        placeholders=tuple(whole_hashes(short, string_hashes(short.tokens)).tolist()),
        passages=dict(passages.most_common(_LISTED)),
        subjects=_hashes(kept),
    )


def _hashes(repeats: list[_Repeat]) -> tuple[int, ...]:
    return tuple(sorted({value for one in repeats for value in one.hashes}))


def _starts(repeats: list[_Repeat]) -> np.ndarray:
    return np.sort(np.concatenate([np.zeros(0, np.int64), *(one.starts for one in repeats)]))


def _spelled(sample: Field, start: int, stop: int) -> list[str]:
    return sample.tokens.take(sample.ids[start:stop]).to_pylist()


def _covered(sample: Field, starts: np.ndarray) -> np.ndarray:
    """Which entries lie in the windows that start at these."""
    covered = np.zeros(len(sample.ids), bool)
    covered[ranges(starts, starts + WINDOW)] = True
    return covered


def _repeated_windows(sample: Field, hashes: np.ndarray) -> Iterator[_Repeat]:
    lengths = np.diff(sample.offsets)
    least = many(len(lengths), _WINDOW_SHARE)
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
    rows = sample.rows()
    pairs = np.unique(numbers[varied] * len(lengths) + rows[starts[varied]])
    holders = np.bincount(pairs // max(len(lengths), 1), minlength=len(candidates))

    # A window that reaches out of a commoner passage has taken in a word that often happens to stand beside it.
    commonest = np.zeros(len(sample.ids), np.int64)  # of the windows that each entry is in
    for place in range(WINDOW):
        commonest[starts + place] = np.maximum(commonest[starts + place], holders[numbers])
    rivals = np.maximum(commonest[starts], commonest[starts + WINDOW - 1])
    reaching = np.bincount(numbers, rivals > _COMMONER * holders[numbers], len(candidates))
    repeated = ((holders >= least) & (2 * reaching < holders))[numbers]
    return _by_holders(candidates[numbers[repeated]], starts[repeated], rows)


def _by_holders(values: np.ndarray, starts: np.ndarray, rows: np.ndarray) -> Iterator[_Repeat]:
    """Group the windows with these hashes and starts, so that a long passage is judged once. `rows` is by entry."""
    order = np.argsort(values, kind="stable")
    distinct, firsts = np.unique(values[order], return_index=True)
    groups: dict[bytes, dict[int, np.ndarray]] = {}
    for value, own in zip(distinct.tolist(), np.split(starts[order], firsts[1:]), strict=False):
        groups.setdefault(np.unique(rows[own]).tobytes(), {})[value] = own
    for holders, windows in groups.items():
        own = np.concatenate(list(windows.values()))
        entries = np.unique(ranges(own, own + WINDOW))
        yield _Repeat(Passage(np.frombuffer(holders, rows.dtype), entries), list(windows), own)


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
) -> Iterator[_Repeat]:
    """The short notices that open or close many documents."""
    lengths = np.diff(sample.offsets)
    least = many(len(lengths), _EDGE_SHARE)
    for from_end in (False, True) if len(lengths) else ():
        values = edge_hashes(sample, hashes, WINDOW - 1, from_end)
        free = ~covered[sample.offsets[1:] - 1 if from_end else sample.offsets[:-1]]
        for length in range(WINDOW - 1, _SHORTEST_EDGE - 1, -1):
            usable = free & (lengths >= length + 3)
            distinct, counts = np.unique(values[usable, length - 1], return_counts=True)
            for value in distinct[counts >= least]:
                holders = usable & (values[:, length - 1] == value)
                starts = sample.offsets[1:][holders] - length if from_end else sample.offsets[:-1][holders]
                words = _spelled(sample, starts[0], starts[0] + length)
                shorter = np.count_nonzero(usable & (values[:, length - 2] == values[holders.argmax(), length - 2]))
                reaches_out = length > _SHORTEST_EDGE and shorter > _COMMONER * len(starts)
                if not reaches_out and _is_notice(sample, holders, words, function_words):
                    free &= ~holders
                    passage = Passage(np.flatnonzero(holders), ranges(starts, starts + length))
                    yield _Repeat(passage, [int(value)], starts[:0], " ".join(words))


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
