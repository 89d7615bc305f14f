"""Find phrases: words that stand together, in one order, far more often than chance."""

from collections.abc import Iterable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus import pool
from hartm_spark.corpus.census import TALLY, Tallies, by_frequency, tally_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.text.sequences import SequenceFinder
from hartm_spark.text.tokens import Field, TokenBatch

_SAMPLE_DOCUMENTS = pool.DOCUMENTS  # Every pair in them is tallied, and pairs far outnumber words.
_LEAST_NPMI = 0.45  # on a scale from 0, for words that meet by chance, to 1, for words that are never apart
# A pair that holds this share of its rarer word's documents needs less NPMI, which a very common word pulls down.
_BOUND_SHARE = 0.5
_BOUND_NPMI = 0.25
_LINKS = ("of", "de", "del", "di", "da", "du", "van", "von")  # stop words that may stand inside a phrase
_LONGER_SHARE = 0.3  # of the rarer of its two pairs, that a longer phrase needs
_FRAGMENT_SHARE = 0.7  # A pair that is found so often inside one longer phrase is only a fragment of it.
_LINK_SHIFT = 58  # A pair's code is link << 58 | first << 32 | second, where link 0 is none.
_ROW = (1 << 26) - 1


def find_phrases(collection: Tallies, pipeline: Pipeline, required: list[str]) -> pa.Table:
    """A tally of the phrases of the pipeline's words, and of those `required` that occur.

    Pairs are found in a bounded sample. They are then counted in all documents, with the longer phrases that two
    overlapping pairs make. Tokeniser 1 has only pairs.
    """
    share = min(1.0, _SAMPLE_DOCUMENTS / collection.census.documents)
    least = max(5.0, share * collection.census.documents / 2000)
    longer = pipeline.tokenizer > 1
    df = pipeline.vocabulary["documents"].to_numpy()[pipeline.main.rows]
    links = tuple(link for link in _LINKS if longer and link in pipeline.stop_words)
    select = partial(_select_pairs, df=df, share=share, weak=pipeline.weak, least=least, bound=longer)
    count_pairs = partial(_count_pairs, pipeline=pipeline, share=share, links=links)
    pairs = collection.for_sample(share).tally(count_pairs, select)

    codes = _codes(pairs)
    codes = np.where(pairs["count"].to_numpy() > 0, codes, _swapped(codes))
    firsts, seconds = (pipeline.tokens(pipeline.main).take(half).to_pylist() for half in _halves(codes))
    middles = [" ", *(f" {link} " for link in links)]
    found = [a + middles[link] + b for a, link, b in zip(firsts, codes >> _LINK_SHIFT, seconds, strict=True)]
    known = len(found)
    found += sorted(set(required) - set(found))
    if not found:
        return TALLY.empty_table()

    count = partial(_count_phrases, pipeline=pipeline, finder=SequenceFinder(found), chained=known if longer else 0)
    tally = collection.tally(count, partial(_select_counted, least=max(least / share, 8)))
    return _spelled(tally, found, set(required), pipeline.main.name)


def _count_pairs(batch: TokenBatch, pipeline: Pipeline, share: float, links: tuple[str, ...]) -> Iterable[pa.Table]:
    """Tally neighbouring words in a share of the documents.

    Both orders share a row, and its count is how many more times the lower number came first.
    """
    text = pipeline.text_of(batch, pool.draws(batch) < share)
    if text is None or text.joined is None:
        return
    words = pipeline.rows_of(text.tokens, pipeline.main).take(text.ids)
    follows = text.joined & (words >= 0)
    ends = np.flatnonzero(follows[1:] & (words[:-1] >= 0)) + 1
    yield _pair_tally(text, ends, words[ends - 1].astype(np.int64) << 32 | words[ends])

    link = pc.index_in(text.tokens, pa.array(links, pa.large_string())).fill_null(-1).to_numpy() + 1
    middles = np.flatnonzero((link > 0).take(text.ids[1:-1])) + 1
    middles = middles[text.joined[middles] & follows[middles + 1] & (words[middles - 1] >= 0)]
    codes = link[text.ids[middles]].astype(np.int64) << _LINK_SHIFT | words[middles - 1].astype(np.int64) << 32
    yield _pair_tally(text, middles, codes | words[middles + 1])


def _pair_tally(text: Field, positions: np.ndarray, codes: np.ndarray) -> pa.Table:
    swapped = _swapped(codes)
    return _code_tally(text, positions, np.minimum(codes, swapped), np.sign(swapped - codes).astype(np.float32))


def _code_tally(text: Field, positions: np.ndarray, codes: np.ndarray, counts: np.ndarray | None = None) -> pa.Table:
    """A phrase is tallied under a number, which is cheaper to spell than its words."""
    distinct = pc.dictionary_encode(pa.array(codes))
    offsets = np.searchsorted(positions, text.offsets)
    return tally_of("", Field(distinct.dictionary, offsets, distinct.indices.to_numpy(), counts).frequencies())


def _select_pairs(
    tally: pa.Table, df: np.ndarray, share: float, weak: np.ndarray, least: float, bound: bool
) -> pa.Table:
    """Pairs that stand together far more often than chance, counted in documents so that repeats don't count.

    Words of one subject meet often too, but in either order; a phrase keeps to one.
    """
    documents = tally["documents"].to_numpy()
    lead = np.abs(tally["count"].to_numpy())
    tally = tally.filter((documents >= least) & (lead >= np.maximum(0.7 * documents, 3 * np.sqrt(documents))))
    documents = tally["documents"].to_numpy()
    first, second = _halves(_codes(tally))
    p_w = df / df.sum()
    together = documents / (share * df.sum())
    npmi = np.log(together / (p_w[first] * p_w[second])) / -np.log(np.minimum(together, 0.5))
    chosen = npmi >= _LEAST_NPMI
    if bound:
        mostly_here = documents >= _BOUND_SHARE * share * np.minimum(df[first], df[second])
        chosen |= mostly_here & (npmi >= _BOUND_NPMI) & ~weak[first] & ~weak[second]
    most = max(len(df) // 5, 100) if bound else len(df) // 5
    return by_frequency(tally.filter(chosen & ~(weak[first] & weak[second])))[:most]


def _count_phrases(batch: TokenBatch, pipeline: Pipeline, finder: SequenceFinder, chained: int) -> Iterable[pa.Table]:
    """Tally phrase i under i, and two of the first `chained` that share a word under (i + 1) << 32 | j."""
    text = pipeline.text_of(batch)
    if text is None or text.joined is None:
        return
    starts, stops, phrases = finder.find(pipeline.lemmatized(text))
    yield _code_tally(text, starts, phrases)
    starts, stops, phrases = (part[phrases < chained] for part in (starts, stops, phrases))
    left = np.flatnonzero(starts[1:] == stops[:-1] - 1)
    yield _code_tally(text, starts[left], (phrases[left] + 1) << 32 | phrases[left + 1])


def _select_counted(tally: pa.Table, least: float) -> pa.Table:
    return tally.filter((_codes(tally) >> 32 == 0) | (tally["documents"].to_numpy() >= least))


def _spelled(tally: pa.Table, pairs: list[str], required: set[str], modality: str) -> pa.Table:
    """Choose among the longer phrases, drop their fragments, and spell what is left."""
    rows = dict(zip(_codes(tally).tolist(), tally.to_pylist(), strict=True))
    phrases = {pairs[code]: row for code, row in rows.items() if code >> 32 == 0}
    fragments = set()
    for code, row in rows.items():
        if code >> 32 == 0:
            continue
        parts = (pairs[(code >> 32) - 1], pairs[code & _ROW])
        shares = [row["documents"] / phrases[part]["documents"] for part in parts]
        if max(shares) >= _LONGER_SHARE:
            phrases[f"{parts[0]} {parts[1].partition(' ')[2]}"] = row
            fragments |= {part for part, share in zip(parts, shares, strict=True) if share >= _FRAGMENT_SHARE}
    kept = sorted(phrases.keys() - (fragments - required))
    return pa.Table.from_pylist([phrases[phrase] | {"modality": modality, "token": phrase} for phrase in kept], TALLY)


def _codes(tally: pa.Table) -> np.ndarray:
    return tally["token"].cast(pa.int64()).to_numpy()


def _halves(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return codes >> 32 & _ROW, codes & _ROW


def _swapped(codes: np.ndarray) -> np.ndarray:
    first, second = _halves(codes)
    return codes >> _LINK_SHIFT << _LINK_SHIFT | second << 32 | first
