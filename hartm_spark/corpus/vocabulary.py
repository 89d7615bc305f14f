"""Choose a collection's words, lemmas and phrases."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.census import TALLY, Census, summed, tally_of
from hartm_spark.corpus.pipeline import Modality, Pipeline, adjacent_pairs, among
from hartm_spark.errors import InputError, listing
from hartm_spark.settings import Limits, ModalitySettings, Settings
from hartm_spark.text import languages
from hartm_spark.text.tokenizer import normalize
from hartm_spark.text.tokens import DEFAULT_CLASS, MAIN, Field, TokenBatch, lots

MAX_VOCABULARY = 20_000_000
MAX_WORD_LENGTH = 64  # Longer runs of letters in running text are encoded data.
_TEXT_WORDS, _COMMON_WORDS = 100_000, 10_000
_PHRASE_DOCUMENTS = 50_000
_PHRASE_NPMI = 0.45


class Tallies(Protocol):
    """Tokenised documents, wherever they are held."""

    census: Census

    def tally(
        self, count: Callable[[TokenBatch], Iterable[pa.Table]], select: Callable[[pa.Table], pa.Table]
    ) -> pa.Table:
        """Sum each batch's tallies by token. `select` sees disjoint shards of the sums, and then their union."""


def fit_pipeline(collection: Tallies, settings: Settings) -> Pipeline:
    census, names = collection.census, modality_names(collection.census, settings)
    main, text = names[0], MAIN in census.texts
    spoken = _real(spoken_languages(settings, text))
    stop_words = _stop_words(settings, spoken)
    if settings.lemmatize and not spoken:
        raise InputError("lemmatize needs --language")
    lemmatized = spoken if settings.lemmatize else ()
    _check_lemmas(lemmatized)
    filters = {}
    for name in names:
        own = settings.modalities.get(name, ModalitySettings())
        dropped = _stop_words(settings, _real(own.language)) if own.language else set()
        filters[name] = _Filter.of(own, census.documents, name in census.texts, tuple(sorted(dropped)))
    filters[main] = _Filter.of(settings, census.documents, text, tuple(sorted(stop_words)))

    count = partial(_count_tokens, main=main, lemmatized=lemmatized, stop_words=frozenset(stop_words))
    lenient = replace(filters[main], max_df=math.inf, max_words=filters[main].max_words + _COMMON_WORDS)
    tally = collection.tally(count, partial(_select, filters=filters | {main: lenient}))
    # Words over max_df are stored as stop words, so that an update does not take them for new ones.
    common = _of(tally, main).filter(pc.field("documents") > filters[main].max_df)["token"].to_pylist()
    tally = _select(tally, filters)
    if not _of(tally, main):
        raise InputError(_why_no_words(main, filters[main], census))
    if len(tally) > MAX_VOCABULARY:
        raise InputError(f"the vocabulary is over the limit of {MAX_VOCABULARY:,} tokens; set --min-df or --max-words")
    weak = sorted(set().union(*map(languages.common_words, spoken)) - stop_words)
    pipeline = Pipeline(
        *_arranged(tally, names), text, tuple(sorted({*stop_words, *map(normalize, common)})), tuple(weak),
        segmenter=settings.segmenter, repeat_limit=settings.repeat_limit,
    )  # fmt: skip
    if lemmatized:
        forms = collection.tally(partial(_count_forms, pipeline=pipeline, lemmatized=lemmatized), everything)
        pipeline = replace(pipeline, lemmas=dict(sorted(form.split("\t") for form in forms["token"].to_pylist())))
    if text and settings.phrases:
        pipeline = _with_phrases(collection, pipeline, filters[main])
    return with_shares(pipeline, settings, pipeline.vocabulary["count"].to_numpy())


def spoken_languages(settings: Settings, running_text: bool) -> tuple[str, ...]:
    """Bags of words are taken as cleaned, so they have no language unless one is set."""
    return settings.language if settings.language is not None else ("en",) if running_text else ()


def modality_names(census: Census, settings: Settings) -> list[str]:
    """The main modality, then those asked for, then any others that bags of words bring."""
    column = settings.text_column[0]
    found = sorted({column if name == MAIN else name for name in census.tokens})
    if MAIN not in census.tokens and column not in found and "text_column" not in settings.model_fields_set and found:
        column = DEFAULT_CLASS if DEFAULT_CLASS in found else max(found, key=census.tokens.__getitem__)
    if not census.entries:
        raise InputError(f"the collection is empty: it has {census.documents} documents and no tokens")
    for name in (column, *settings.modalities):
        if name not in found:
            raise InputError(f"no modality {name!r} in the input; found {listing(found)}")
    return list(dict.fromkeys([column, *settings.modalities, *found]))


@dataclass(frozen=True)
class _Filter:
    min_df: int
    max_df: float  # in documents
    max_words: int
    text: bool
    stop_words: tuple[str, ...]

    @classmethod
    def of(cls, limits: Limits, documents: int, text: bool = False, stop_words: tuple[str, ...] = ()) -> "_Filter":
        """Running text gets limits that grow with the collection; bags of words get none."""
        min_df = min(5, max(1, int(math.log10(documents) * 1.5 - 1.4))) if text else 1
        max_df = 0.5 if text and documents >= 500 else 1.0
        most = limits.max_words or (_TEXT_WORDS if text else MAX_VOCABULARY + 1)
        return cls(limits.min_df or min_df, (limits.max_df or max_df) * documents + 1e-9, most, text, stop_words)

    def __call__(self, tally: pa.Table) -> pa.Table:
        documents = tally["documents"].to_numpy()
        tally = tally.filter((documents >= self.min_df) & (documents <= self.max_df))
        return _by_frequency(tally.filter(is_word(tally["token"], self.stop_words, self.text)))[: self.max_words]


def is_word(tokens: pa.Array, stop_words: tuple[str, ...], running_text: bool) -> np.ndarray:
    """False for stop words and, in running text, for numbers, single letters and encoded data."""
    keep = ~among(tokens, stop_words)
    if running_text:
        shape = r"\pL.*[\pL\pM]|^\pL\pN{1,4}$|[\p{Han}\p{Hangul}]"
        keep &= pc.match_substring_regex(tokens, shape).to_numpy(zero_copy_only=False)
        keep &= pc.utf8_length(tokens).to_numpy() <= MAX_WORD_LENGTH
    return keep


def _real(named: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name in named if name != languages.NO_LANGUAGE)


def _stop_words(settings: Settings, spoken: tuple[str, ...]) -> set[str]:
    return set(map(normalize, settings.stop_words)).union(*map(languages.function_words, spoken))


def _check_lemmas(spoken: tuple[str, ...]) -> None:
    try:
        for language in spoken:
            languages.lemma("unheardofword", (language,))
    except ValueError as error:
        raise InputError(f"lemmatize: {error}") from None


def _of(tally: pa.Table, modality: str) -> pa.Table:
    return tally.filter(pc.field("modality") == modality)


def _by_frequency(tally: pa.Table) -> pa.Table:
    return tally.sort_by([("documents", "descending"), ("token", "ascending")])


def everything(tally: pa.Table) -> pa.Table:
    return tally


def _select(tally: pa.Table, filters: dict[str, _Filter]) -> pa.Table:
    return pa.concat_tables([choose(_of(tally, name)) for name, choose in filters.items()])


def _count_tokens(
    batch: TokenBatch, main: str, lemmatized: tuple[str, ...], stop_words: frozenset[str]
) -> Iterable[pa.Table]:
    for name, found in batch.named(main).fields.items():
        if name == main and lemmatized:
            found = found.respelled(lambda word: word if word in stop_words else languages.lemma(word, lemmatized))
        yield tally_of(name, found.frequencies())


def _count_forms(batch: TokenBatch, pipeline: Pipeline, lemmatized: tuple[str, ...]) -> Iterable[pa.Table]:
    """Tally "form<TAB>lemma" for the vocabulary's lemmas, so that a stored model needs no lemmatiser."""
    if (found := batch.named(pipeline.main.name).fields.get(pipeline.main.name)) is None:
        return
    forms = found.tokens.filter(~among(found.tokens, pipeline.stop_words))
    lemmas = pa.array([languages.lemma(form, lemmatized) for form in forms.to_pylist()], pa.large_string())
    wanted = pc.and_(pc.is_in(lemmas, pipeline.tokens(pipeline.main)), pc.not_equal(forms, lemmas))
    pairs = pc.binary_join_element_wise(forms, lemmas, pa.scalar("\t", pa.large_string())).filter(wanted)
    yield tally_of("", pa.table({"token": pairs, "count": np.ones(len(pairs)), "documents": np.ones(len(pairs))}))


def _count_pairs(batch: TokenBatch, pipeline: Pipeline, share: float, only: pa.Array | None) -> Iterable[pa.Table]:
    """Tally adjacent words in a share of the documents.

    Without `only`, both orders share a row, and its count is how many more times the lower number came first.
    """
    found = batch.named(pipeline.main.name).fields.get(pipeline.main.name)
    if found is None or found.joined is None:
        return
    words = pipeline.numbers(found, pipeline.main).take(found.ids)
    if share < 1:
        words[np.repeat(lots(batch.keys, 0, 0) >= share, np.diff(found.offsets))] = -1
    positions, codes = adjacent_pairs(found, words)
    signs = None
    if only is None:
        swapped = _swapped(codes)
        codes, signs = np.minimum(codes, swapped), np.sign(swapped - codes).astype(np.float32)
    else:
        wanted = pc.is_in(pa.array(codes), only).to_numpy(zero_copy_only=False)
        positions, codes = positions[wanted], codes[wanted]
    # A pair is tallied under its number, which is cheaper to spell than its words.
    distinct = pc.dictionary_encode(pa.array(codes))
    offsets = np.searchsorted(positions, found.offsets)
    yield tally_of("", Field(distinct.dictionary, offsets, distinct.indices.to_numpy(), signs).frequencies())


def _select_pairs(tally: pa.Table, df: np.ndarray, weak: np.ndarray, least: float, total: float, most: int) -> pa.Table:
    """Pairs that stand together far more often than chance, counted in documents so that repeats don't count.

    Words of one subject meet often too, but in either order; a phrase keeps to one.
    """
    documents, lead = tally["documents"].to_numpy(), np.abs(tally["count"].to_numpy())
    tally = tally.filter((documents >= least) & (lead >= np.maximum(0.7 * documents, 3 * np.sqrt(documents))))
    first, second = _halves(tally)
    together = tally["documents"].to_numpy() / total
    npmi = np.log(together / (df[first] * df[second])) / -np.log(np.minimum(together, 0.5))
    return _by_frequency(tally.filter((npmi >= _PHRASE_NPMI) & ~(weak[first] & weak[second])))[:most]


def _swapped(codes: np.ndarray) -> np.ndarray:
    return codes >> 32 | (codes & 0xFFFFFFFF) << 32


def _halves(tally: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    codes = tally["token"].cast(pa.int64()).to_numpy()
    return codes >> 32, codes & 0xFFFFFFFF


def _with_phrases(collection: Tallies, pipeline: Pipeline, limits: _Filter) -> Pipeline:
    """Find phrases in a bounded sample, count them everywhere, and let them compete for places in the vocabulary."""
    share = min(1.0, _PHRASE_DOCUMENTS / collection.census.documents)
    df = pipeline.vocabulary["documents"].to_numpy()[pipeline.main.rows]
    select = partial(
        _select_pairs, df=df / df.sum(), weak=pipeline.weak, total=share * df.sum(), most=len(df) // 5,
        least=max(5.0, share * collection.census.documents / 2000),
    )  # fmt: skip
    pairs = collection.tally(partial(_count_pairs, pipeline=pipeline, share=share, only=None), select)
    if not pairs:
        return pipeline
    codes = pairs["token"].cast(pa.int64()).to_numpy()
    only = pa.array(np.where(pairs["count"].to_numpy() > 0, codes, _swapped(codes)))
    pairs = collection.tally(partial(_count_pairs, pipeline=pipeline, share=1.0, only=only), everything)
    words, space = pipeline.tokens(pipeline.main), pa.scalar(" ", pa.large_string())
    spelled = pc.binary_join_element_wise(*(words.take(half) for half in _halves(pairs)), space)
    phrases = tally_of(pipeline.main.name, pairs.drop_columns("modality").set_column(0, "token", spelled))
    # A phrase is never in more documents than its words, and among equals it is cut first.
    main = pa.concat_tables(
        [pipeline.vocabulary[pipeline.main.rows], phrases.filter(pc.invert(pc.is_in(spelled, words)))]
    )
    main = main.take(np.lexsort((_ranks(main), np.arange(len(main)) >= len(words), -main["documents"].to_numpy())))
    main = main.filter(pc.field("documents") >= limits.min_df)[: limits.max_words]
    tally = pa.concat_tables([main, pipeline.vocabulary[pipeline.main.stop :]])
    vocabulary, modalities = _arranged(tally, [modality.name for modality in pipeline.modalities])
    return replace(pipeline, vocabulary=vocabulary, modalities=modalities, phrases=True)


def _ranks(tally: pa.Table) -> np.ndarray:
    return pc.rank(tally["token"]).to_numpy()


def _arranged(tally: pa.Table, names: list[str]) -> tuple[pa.Table, tuple[Modality, ...]]:
    parts = [_by_frequency(_of(tally, name)) for name in names]
    stops = np.cumsum([len(part) for part in parts]).tolist()
    modalities = (Modality(name, stop - len(part), stop) for name, part, stop in zip(names, parts, stops, strict=True))
    return pa.concat_tables(parts).cast(TALLY).combine_chunks(), tuple(modalities)


def with_shares(pipeline: Pipeline, settings: Settings, counts: np.ndarray) -> Pipeline:
    """Turn each modality's share of the main one's total weight into κ_m."""
    modalities = [pipeline.main]
    for modality in pipeline.modalities[1:]:
        if modality.start == modality.stop:
            raise InputError(f"modality {modality.name!r} has no tokens within its limits")
        chosen = settings.modalities.get(modality.name, ModalitySettings())
        share = chosen.share * counts[pipeline.main.rows].sum() / (counts[modality.rows].sum() or math.inf)
        kappa = share if chosen.coefficient is None else chosen.coefficient
        modalities.append(replace(modality, coefficient=float(np.float32(kappa))))
    return replace(pipeline, modalities=tuple(modalities))


def _why_no_words(main: str, limits: _Filter, census: Census) -> str:
    return (
        f"no words are left in {main!r}: in {census.documents:,} documents, every token is a stop word or a number, "
        f"or is in fewer than {limits.min_df} (--min-df) or more than {int(limits.max_df)} (--max-df) of them"
    )


def in_column_order(pipeline: Pipeline, tokens: Sequence[str], settings: Settings) -> Pipeline:
    """Make Φ's rows follow the matrix's columns. Unless some are filtered out, unused columns keep their rows."""
    spellings, name = pa.array(tokens, pa.large_string()), pipeline.main.name
    vocabulary = pipeline.vocabulary
    if not settings.model_fields_set & {*Limits.model_fields, "language", "stop_words", "lemmatize"}:
        unused = pa.table({"token": spellings, "count": np.zeros(len(tokens)), "documents": np.zeros(len(tokens))})
        vocabulary = summed([vocabulary, tally_of(name, unused)])
    vocabulary = vocabulary.take(pc.sort_indices(pc.index_in(vocabulary["token"], spellings)))
    return replace(pipeline, vocabulary=vocabulary.combine_chunks(), modalities=(Modality(name, 0, len(vocabulary)),))
