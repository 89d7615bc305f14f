"""How a collection uses its words: their usual capitals and hyphens, which are not nouns, and who is quoted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus import pool
from hartm_spark.corpus.census import Tallies, everything, tally_of
from hartm_spark.corpus.pipeline import Pipeline, among
from hartm_spark.text.grammar import in_nominative
from hartm_spark.text.sequences import MULTIPLIER
from hartm_spark.text.spelling import CAPITAL_BITS, CAPITALS, SHAPE_BITS, as_written
from hartm_spark.text.tokens import MAIN, Field, TokenBatch, ranges

_SAMPLE_WORDS = (1_000_000, pool.TOKENS)  # the fewest and the most; the scan's cost stays bounded
_SAMPLE_SHARE = 0.02  # of the words, within those bounds
_FIRST_WORD = 0.125  # the weight of a capital after punctuation, which says little
_LOWER_CASE = 2.5  # Headlines capitalise any word, so capitals must outnumber lower case by this much.
_DICTIONARY_FORM = 8.0  # the weight of each word that is its own lemma: "черная дыра" beats "черных дыр"
_BEFORE_VERBS = (
    "we",
    "i",
    "you",
    "they",
    "he",
    "she",
    "to",
    "can",
    "will",
    "would",
    "should",
    "not",
    "t",
    "be",
    "been",
)
_MODIFIER_SHARE = 0.72  # of an adjective's uses, that stand before another word; a noun more often ends its phrase
_VERB_SHARE = 0.3  # of a verb's uses, that follow one of those words, which are only some of its cues
_LEAST_USES = 5  # A share of fewer says little.
# A reply to a message opens with "So-and-so wrote:".
_QUOTING = ("writes", "wrote", "schrieb", "escribió", "écrit", "пишет", "писал", "написал")
_NAME_WORDS = 3  # a first, a middle and a last name
_QUOTED_SHARE = 0.2  # of a word's uses; one that is mostly used elsewhere is more than a name
_LEAST_QUOTES = 3


def with_usage(collection: Tallies, pipeline: Pipeline) -> Pipeline:
    """Fill in the pipeline's `forms`, `modifiers` and `correspondents`, from a bounded sample."""
    words = collection.census.tokens[MAIN]
    share = np.clip(_SAMPLE_SHARE * words, *_SAMPLE_WORDS) / words
    tally = collection.for_sample(share).tally(partial(_count_uses, pipeline=pipeline, share=share), everything)
    tokens = pipeline.tokens(pipeline.main).to_pylist()

    def part(name: str) -> pa.Table:
        return tally.filter(pc.field("modality") == name).sort_by([("count", "descending"), ("token", "ascending")])

    def by_row(name: str) -> np.ndarray:
        rows = part(name)
        return np.bincount(rows["token"].cast(pa.int64()).to_numpy(), rows["count"].to_numpy(), len(tokens))

    forms: dict[str, str] = {}
    capitals = part("capitals")
    codes = capitals["token"].cast(pa.int64()).to_numpy()
    lower = by_row("lower")
    for code in codes[capitals["count"].to_numpy() > _LOWER_CASE * lower[codes >> CAPITAL_BITS]].tolist():
        if (token := tokens[code >> CAPITAL_BITS]) not in forms:
            forms[token] = as_written([token], [code & CAPITALS], pipeline.dotless_i)
    for phrase, form in _phrase_forms(part("phrases"), pipeline):
        forms.setdefault(phrase, form)

    uses = by_row("uses")
    modifies = (by_row("before a word") >= _MODIFIER_SHARE * uses) | (by_row("as a verb") >= _VERB_SHARE * uses)
    modifiers = sorted(tokens[row] for row in np.flatnonzero(modifies & (uses >= _LEAST_USES)))
    forms = {token: form for token, form in sorted(forms.items()) if form != token}
    quoted = by_row("quoted") >= np.maximum(_QUOTED_SHARE * uses, _LEAST_QUOTES)
    correspondents = sorted(tokens[row] for row in np.flatnonzero(quoted))
    return replace(pipeline, forms=forms, modifiers=tuple(modifiers), correspondents=tuple(correspondents))


def _count_uses(batch: TokenBatch, pipeline: Pipeline, share: float) -> Iterable[pa.Table]:
    text = pipeline.text_of(batch, pool.draws(batch) < share)
    if text is None or text.shapes is None or text.joined is None:
        return
    words = pipeline.rows_of(text.tokens, pipeline.main).take(text.ids).astype(np.int64)
    known = words >= 0
    capitals = text.shapes & CAPITALS
    weights = np.where((capitals == 1) & ~text.joined, _FIRST_WORD, 1.0)
    upper = known & (capitals > 0)
    codes, places = np.unique(words[upper] << CAPITAL_BITS | capitals[upper], return_inverse=True)
    yield _tally("capitals", codes, np.bincount(places, weights[upper], len(codes)))

    after_cue = among(text.tokens, _BEFORE_VERBS).take(text.ids[:-1]) & text.joined[1:]
    for name, rows in {
        "quoted": words[_before_quotes(text, capitals)],
        "uses": words,
        "lower": words[capitals == 0],
        "before a word": words[:-1][known[1:] & text.joined[1:]],
        "as a verb": words[1:][after_cue & (capitals[1:] == 0)],
    }.items():
        counts = np.bincount(rows + 1)[1:]
        yield _tally(name, np.flatnonzero(counts), counts[counts > 0])
    if pipeline.phrases:
        yield _phrase_spellings(text, weights, pipeline)


def _before_quotes(text: Field, capitals: np.ndarray) -> np.ndarray:
    """The places of the capitalised words in "So-and-so wrote:". With no punctuation after it, the verb is prose."""
    assert text.joined is not None
    places = np.flatnonzero(among(text.tokens, _QUOTING).take(text.ids[:-1]) & ~text.joined[1:])
    found = []
    for _ in range(_NAME_WORDS):
        places = places[places > 0] - 1
        places = places[capitals[places] > 0]
        found.append(places)
        places = places[text.joined[places]]
    return np.concatenate(found)


def _phrase_spellings(text: Field, weights: np.ndarray, pipeline: Pipeline) -> pa.Table:
    """Tally "words<TAB>their shapes"."""
    assert text.shapes is not None
    starts, stops, _ = pipeline.phrase_matches(text)
    lengths = stops - starts
    firsts = np.cumsum(lengths) - lengths
    entries = ranges(starts, stops)
    shapes = text.shapes[entries]
    shapes[firsts] &= CAPITALS
    # Each distinct spelling is put together once, so occurrences are grouped by a hash of their words and shapes.
    cells = text.ids[entries].astype(np.uint64) << np.uint64(SHAPE_BITS) | shapes
    terms = (cells + np.uint64(1)) * MULTIPLIER ** (entries - np.repeat(starts, lengths)).astype(np.uint64)
    _, examples, groups = np.unique(np.add.reduceat(terms, firsts), return_index=True, return_inverse=True)
    counts = np.bincount(groups, weights[starts], len(examples))

    offsets = np.append(0, np.cumsum(lengths[examples]))
    places = ranges(firsts[examples], firsts[examples] + lengths[examples])
    words = text.tokens.take(text.ids[entries[places]])
    space, tab = pa.array([" ", "\t"], pa.large_string())
    lists = (
        pa.LargeListArray.from_arrays(offsets, part) for part in (words, pa.array(shapes[places]).cast(words.type))
    )
    return _tally("phrases", pc.binary_join_element_wise(*(pc.binary_join(one, space) for one in lists), tab), counts)


def _phrase_forms(spellings: pa.Table, pipeline: Pipeline) -> list[tuple[str, str]]:
    """Each phrase with each way of writing it, the most usual first. The rows are from `_phrase_spellings`."""
    weights: dict[tuple[str, str], float] = defaultdict(float)
    for spelling, count in zip(spellings["token"].to_pylist(), spellings["count"].to_pylist(), strict=True):
        words, numbers = (part.split(" ") for part in spelling.split("\t"))
        shapes = list(map(int, numbers))
        lemmas = [pipeline.lemmas.get(word, word) for word in words]
        written = as_written(in_nominative(words, lemmas) if words != lemmas else words, shapes, pipeline.dotless_i)
        count *= 1 if any(shape & CAPITALS for shape in shapes) else _LOWER_CASE
        count *= _DICTIONARY_FORM ** sum(word not in pipeline.lemmas for word in words[:3])
        weights[" ".join(lemmas), written] += count
    return sorted(weights, key=lambda form: (-weights[form], form))


def _tally(name: str, tokens: np.ndarray | pa.Array, counts: np.ndarray) -> pa.Table:
    return tally_of(name, pa.table({"token": tokens, "count": counts, "documents": np.ones(len(counts))}))
