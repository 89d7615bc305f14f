"""Choose a collection's words, lemmas and phrases."""

import math
from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.advice import unspaced_scripts
from hartm_spark.corpus.boilerplate import Boilerplate
from hartm_spark.corpus.census import TALLY, Census, Tallies, by_frequency, everything, summed, tally_of
from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS
from hartm_spark.corpus.discovery.languages import find_spoken
from hartm_spark.corpus.discovery.phrases import find_phrases
from hartm_spark.corpus.discovery.repeats import find_boilerplate
from hartm_spark.corpus.discovery.sample import Sample
from hartm_spark.corpus.discovery.subjects import are_uninformative
from hartm_spark.corpus.discovery.usage import with_usage
from hartm_spark.corpus.limits import MAX_VOCABULARY, TokenFilter
from hartm_spark.corpus.pipeline import Modality, Pipeline, among
from hartm_spark.corpus.privacy import shared_rows, shared_tokens
from hartm_spark.corpus.rare_words import MOST_RARE_WORDS
from hartm_spark.corpus.tags import with_usual_spellings
from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.settings import Limits, ModalitySettings, Settings
from hartm_spark.text import languages
from hartm_spark.text.tokenizer import Tokenizer
from hartm_spark.text.tokens import DEFAULT_CLASS, MAIN, TokenBatch

_COMMON_FROM = 500  # documents. In fewer, a word is in most of them by chance.


class Fitted(NamedTuple):
    pipeline: Pipeline
    seen: pa.Table  # a tally of the words and tags, with those too rare to get a row


def fit_pipeline(collection: Tallies, settings: Settings, whole: Tallies | None = None) -> Pipeline:
    return fit_vocabulary(collection, settings, whole).pipeline


def fit_vocabulary(
    collection: Tallies, settings: Settings, whole: Tallies | None = None, old: Pipeline | None = None
) -> Fitted:
    """Find the boilerplate, then the words, their lemmas, the phrases, and how all are written: a scan for each.

    If the collection holds passages, `whole` holds their documents. In an update, `old` is the model's pipeline.
    """
    census = collection.census
    names = modality_names(census, settings)
    main = names[0]
    sample = cache(partial(Sample.of, whole or collection))
    pipeline = _without_words((whole or collection).census, sample, settings, main, old)
    # Bags of words are taken as they are, in all their modalities.
    caseless = tuple(name for name in names[1:] if pipeline.running_text and name not in census.texts)
    pipeline = replace(pipeline, caseless=caseless if old is None else old.caseless)
    lemmatized = _lemma_languages(settings, pipeline)
    seeds = _as_tokens(seed_terms(settings), pipeline, lemmatized)
    filters = {name: _modality_filter(name, census, settings) for name in names[1:]}
    running_text = pipeline.tokenize if pipeline.running_text else None
    limits = TokenFilter.of(settings, census, running_text, pipeline.stop_words, seeds)

    lenient = {name: _with_rare_words(one) for name, one in filters.items()}
    lenient[main] = replace(_with_rare_words(limits), max_df=math.inf)
    count = partial(_count_tokens, pipeline=pipeline, lemmatized=lemmatized)
    seen = tally = collection.tally(count, partial(_select, filters=lenient))
    frequent = _of(tally, main).filter(pc.field("documents") >= limits.min_df)
    common = frequent.filter((pc.field("documents") > limits.max_df) & ~limits.is_seed)
    # An update's documents may all be about one subject, and the model knows the collection's common words already.
    if settings.max_df is None and running_text and old is None:
        common = _uninformative(frequent.filter(~limits.is_seed), census, sample, pipeline, lemmatized)
        limits = replace(limits, stop_words=(*limits.stop_words, *common["token"].to_pylist()))
    tally = _select(tally, filters | {main: limits})
    if not _of(tally, main):
        raise InputError(_why_no_words(main, limits, census, settings))
    if len(tally) > MAX_VOCABULARY:
        cure = Message("set ", Option("min_df"), " or ", Option("max_words"))
        raise InputError(f"the vocabulary is over the limit of {MAX_VOCABULARY:,} tokens", cure=cure)
    tally = with_usual_spellings(tally, collection, pipeline.caseless)

    # A word over max_df gets no row, but from tokeniser 2 it may be part of a phrase: "quantum dot".
    pipeline = _with_words(pipeline, pa.concat_tables([tally, common]) if pipeline.tokenizer > 1 else tally, names)
    if lemmatized:
        dropped = pipeline.stop_words + (_normalized(common, pipeline) if pipeline.tokenizer == 1 else ())
        count = partial(_count_forms, pipeline=pipeline, lemmatized=lemmatized, dropped=dropped)
        forms = collection.tally(count, everything)["token"].to_pylist()
        pipeline = replace(pipeline, lemmas=dict(sorted(form.split("\t") for form in forms)))
    phrases = TALLY.empty_table()
    if pipeline.running_text and settings.phrases:
        phrases = find_phrases(collection, pipeline, [seed for seed in seeds if " " in seed])
    if not settings.keep_text:
        # The counts so far take a document's passages, and its copies, for so many documents.
        tally, common, phrases = _shared([tally, common, phrases], whole or collection, pipeline, names, limits)
        forms = shared_tokens(whole or collection, list(pipeline.lemmas)).to_pylist() if pipeline.lemmas else []
        pipeline = replace(pipeline, lemmas={form: pipeline.lemmas[form] for form in sorted(forms)})
        if not _of(tally, main):
            raise InputError(_why_no_words(main, limits, census, settings))
    pipeline = _with_words(
        replace(pipeline, phrases=len(phrases) > 0), _with_phrases(tally, phrases, main, limits), names
    )
    # Words over max_df are stored as stop words, so that an update does not take them for new ones.
    pipeline = replace(pipeline, stop_words=tuple(sorted({*pipeline.stop_words, *_normalized(common, pipeline)})))
    if pipeline.running_text and pipeline.tokenizer > 1:
        pipeline = with_usage(collection, pipeline)
    if old is None:  # An update keeps the coefficients, and its documents may lack a modality.
        pipeline = with_shares(pipeline, settings, pipeline.vocabulary["count"].to_numpy())
    return Fitted(pipeline, seen)


def _with_rare_words(limits: TokenFilter) -> TokenFilter:
    return replace(limits, min_df=1, max_words=limits.max_words + MOST_RARE_WORDS)


def _normalized(tally: pa.Table, pipeline: Pipeline) -> tuple[str, ...]:
    return tuple(map(pipeline.tokenize.normalize, tally["token"].to_pylist()))


def _shared(
    tallies: list[pa.Table], documents: Tallies, pipeline: Pipeline, names: list[str], limits: TokenFilter
) -> list[pa.Table]:
    """Each tally without the tokens that only one document has. Seeds stay, since the user has written them."""
    pipeline = _with_words(replace(pipeline, phrases=pipeline.running_text), summed(tallies), names)
    rows = pipeline.vocabulary.filter(shared_rows(documents, pipeline)).select(["modality", "token"])
    seeds = pipeline.vocabulary.filter(limits.is_seed).select(["modality", "token"])
    kept = pa.concat_tables([rows, seeds])
    return [tally.join(kept, ["modality", "token"], join_type="left semi", use_threads=False) for tally in tallies]


def seed_terms(settings: Settings) -> list[str]:
    """The words and phrases that seed topics. Wherever they occur, they are kept whatever the limits."""
    terms: list[str] = []
    for seeds in settings.seeds_by_level():
        for path, seed in seeds.items():
            terms += seed.words if seed.words or seed.documents else [path[-1], *path[-1].split()]
    return terms


def _asked_languages(settings: Settings, running_text: bool, old: Pipeline | None) -> tuple[str, ...]:
    """Bags of words are taken as cleaned, so they have no language unless one is set."""
    if not running_text:
        return tuple(name for name in settings.language or () if name != languages.AUTO)
    default = languages.AUTO if old is None or old.spoken.languages else "en"  # An older model's default was English.
    named = (default,) if settings.language is None else settings.language
    if settings.segmenter and settings.tokenizer > 1 and languages.NO_LANGUAGE not in named:
        return tuple(dict.fromkeys([*named, settings.segmenter]))
    return named


def _without_words(
    census: Census, sample: Callable[[], Sample], settings: Settings, main: str, old: Pipeline | None
) -> Pipeline:
    """A pipeline that knows only what to leave out."""
    running_text = MAIN in census.texts
    tokenizer = Tokenizer.of(settings)
    spoken = find_spoken(
        _asked_languages(settings, running_text, old), sample if running_text else None, tokenizer, old
    )
    stop_words = _function_words(spoken.languages, tokenizer).difference(spoken.shared)
    stop_words |= _own_stop_words(settings, tokenizer)
    # A shared word is left only where it means something.
    weak = set().union(*(languages.weak_words(name, tokenizer) for name in spoken.languages))
    weak -= {*stop_words, *spoken.shared}
    pipeline = Pipeline(
        vocabulary=TALLY.empty_table(),
        modalities=(Modality(main, 0, 0),),
        running_text=running_text,
        stop_words=tuple(sorted(stop_words)),
        weak_words=tuple(sorted(weak)),
        segmenter=tokenizer.segmenter,
        repeat_limit=settings.repeat_limit,
        tokenizer=tokenizer.version,
        dotless_i=tokenizer.dotless_i,
        spoken=spoken,
        segmenters=tokenizer.segmenters,
    )
    known = None if old is None else old.boilerplate
    boilerplate = Boilerplate() if known is None else known
    enough = census.documents - census.empty >= LEAST_DOCUMENTS
    if running_text and enough and settings.drop_boilerplate and tokenizer.version > 1:
        found = find_boilerplate(sample(), pipeline.stop_words, known)
        boilerplate |= found if settings.keep_text else replace(found, passages={})
    return replace(pipeline, boilerplate=boilerplate)


def _uninformative(
    words: pa.Table, census: Census, sample: Callable[[], Sample], pipeline: Pipeline, lemmatized: tuple[str, ...]
) -> pa.Table:
    """The rows of a tally whose words are in most documents, and say nothing of their subject."""
    common = words.filter(pc.field("documents") > census.documents / 2)
    if census.documents < _COMMON_FROM or not common:
        return words[:0]
    texts = sample().texts
    texts = texts.blanked(pipeline.boilerplate.entries(texts))
    if lemmatized:
        texts = texts.respelled(partial(_lemma, stop_words=set(pipeline.stop_words), spoken=lemmatized))
    # The sample may have missed every copy of a short answer that most people gave.
    answers = {word for text in sample().short for word in text.split(" ")}
    common = common.filter(~among(common["token"], tuple(answers)))
    return common.filter(are_uninformative(texts, sample().copies, common["token"].to_pylist(), pipeline.stop_words))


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


def _modality_filter(name: str, census: Census, settings: Settings) -> TokenFilter:
    own = settings.modalities.get(name, ModalitySettings())
    tokenizer = Tokenizer.of(settings)
    dropped = _own_stop_words(settings, tokenizer) | _function_words(own.language, tokenizer) if own.language else set()
    return TokenFilter.of(own, census, tokenizer if name in census.texts else None, tuple(sorted(dropped)))


def _as_tokens(typed: list[str], pipeline: Pipeline, lemmatized: tuple[str, ...]) -> tuple[str, ...]:
    """Seeds as the vocabulary would spell them. A seed that is a stop word stays out."""
    tokenizer = pipeline.tokenize
    terms = tokenizer.terms(typed) if typed and pipeline.running_text else [*typed, *map(tokenizer.normalize, typed)]
    if lemmatized:
        terms = [" ".join(_lemma(word, pipeline.stop_words, lemmatized) for word in one.split(" ")) for one in terms]
    return tuple(sorted(set(terms) - {"", *pipeline.stop_words}))


def _function_words(named: tuple[str, ...], tokenizer: Tokenizer) -> set[str]:
    return set().union(*(languages.stop_words(name, tokenizer) for name in named if name != languages.NO_LANGUAGE))


def _own_stop_words(settings: Settings, tokenizer: Tokenizer) -> set[str]:
    words = set(map(tokenizer.normalize, settings.stop_words))
    if settings.stop_words and tokenizer.version > 1:
        words |= set(tokenizer.terms(settings.stop_words)) - {""}
    return words


def _lemma_languages(settings: Settings, pipeline: Pipeline) -> tuple[str, ...]:
    """The languages to lemmatise in: none, unless `lemmatize` is set."""
    if not settings.lemmatize:
        return ()
    usable = []
    for language in pipeline.spoken.languages:
        try:
            languages.lemma("unheardofword", (language,))
            usable.append(language)
        except ValueError as error:
            # A language that was only found may have no lemmas.
            if isinstance(error, InputError) or language in (settings.language or ()):
                reason = error if isinstance(error, InputError) else str(error)
                raise InputError(Message(Option("lemmatize"), ": ", reason)) from None
    if not usable:
        raise InputError(Message(Option("lemmatize"), " needs ", Option("language"), ", one that has lemmas"))
    return tuple(usable)


def _lemma(word: str, stop_words: Container[str], spoken: tuple[str, ...]) -> str:
    return word if word in stop_words else languages.lemma(word, spoken)


def _of(tally: pa.Table, modality: str) -> pa.Table:
    return tally.filter(pc.field("modality") == modality)


def _select(tally: pa.Table, filters: dict[str, TokenFilter]) -> pa.Table:
    return pa.concat_tables([choose(_of(tally, name)) for name, choose in filters.items()])


def _count_tokens(batch: TokenBatch, pipeline: Pipeline, lemmatized: tuple[str, ...]) -> Iterable[pa.Table]:
    for name, found in batch.named(pipeline.main.name).fields.items():
        if name == pipeline.main.name:
            found = pipeline.text_of(batch) or found
            if lemmatized:
                found = found.respelled(partial(_lemma, stop_words=set(pipeline.stop_words), spoken=lemmatized))
        elif name in pipeline.caseless:
            found = found.respelled(str.casefold)
        yield tally_of(name, found.frequencies())


def _count_forms(
    batch: TokenBatch, pipeline: Pipeline, lemmatized: tuple[str, ...], dropped: tuple[str, ...]
) -> Iterable[pa.Table]:
    """Tally "form<TAB>lemma" for the vocabulary's lemmas, so that a stored model needs no lemmatiser."""
    if (found := batch.named(pipeline.main.name).fields.get(pipeline.main.name)) is None:
        return
    forms = found.tokens.filter(~among(found.tokens, dropped))
    lemmas = pa.array([languages.lemma(form, lemmatized) for form in forms.to_pylist()], pa.large_string())
    wanted = pc.and_(pc.is_in(lemmas, pipeline.tokens(pipeline.main)), pc.not_equal(forms, lemmas))
    pairs = pc.binary_join_element_wise(forms, lemmas, pa.scalar("\t", pa.large_string())).filter(wanted)
    yield tally_of("", pa.table({"token": pairs, "count": np.ones(len(pairs)), "documents": np.ones(len(pairs))}))


def _with_phrases(tally: pa.Table, phrases: pa.Table, main: str, limits: TokenFilter) -> pa.Table:
    """Let phrases compete with words for places in the vocabulary. Among equals a phrase is cut first."""
    if not phrases:
        return tally
    words = _of(tally, main)
    phrases = phrases.filter(pc.invert(pc.is_in(phrases["token"], words["token"])))
    both = pa.concat_tables([words, replace(limits, tokenizer=None)(phrases)])
    is_phrase = np.arange(len(both)) >= len(words)
    is_seed = pc.is_in(both["token"], pa.array(limits.seeds, pa.large_string())).to_numpy(zero_copy_only=False)
    order = np.lexsort((pc.rank(both["token"]).to_numpy(), is_phrase, -both["documents"].to_numpy(), ~is_seed))
    kept = both.take(order[: max(limits.max_words, is_seed.sum())])
    return pa.concat_tables([kept, tally.filter(pc.field("modality") != main)])


def _with_words(pipeline: Pipeline, tally: pa.Table, names: list[str]) -> Pipeline:
    """Give each modality its rows of Φ, in the order of `names` and the most frequent token first."""
    parts = [by_frequency(_of(tally, name)) for name in names]
    stops = np.cumsum([len(part) for part in parts]).tolist()
    modalities = (Modality(name, stop - len(part), stop) for name, part, stop in zip(names, parts, stops, strict=True))
    vocabulary = pa.concat_tables(parts).cast(TALLY).combine_chunks()
    return replace(pipeline, vocabulary=vocabulary, modalities=tuple(modalities))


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


def _why_no_words(main: str, limits: TokenFilter, census: Census, settings: Settings) -> Message:
    none_left = f"no words are left in {main!r}: "
    if unspaced := list(unspaced_scripts(census, settings)):
        return Message(none_left, unspaced[0])
    private = "" if settings.keep_text else Message("or is in one document only (", Option("keep_text", False), "), ")
    return Message(
        f"{none_left}in {census.documents:,} documents, every token is a stop word or a number, ",
        private,
        Message(f"or is in fewer than {limits.min_df} (", Option("min_df"), ") "),
        Message(f"or more than {int(limits.max_df)} (", Option("max_df"), ") of them"),
    )


def in_column_order(pipeline: Pipeline, tokens: Sequence[str], settings: Settings) -> Pipeline:
    """Make Φ's rows follow the matrix's columns. Unless some are filtered out, unused columns keep their rows."""
    spellings = pa.array(tokens, pa.large_string())
    name = pipeline.main.name
    vocabulary = pipeline.vocabulary
    if (
        not settings.model_fields_set & {*Limits.model_fields, "language", "stop_words", "lemmatize"}
        and settings.keep_text
    ):
        unused = pa.table({"token": spellings, "count": np.zeros(len(tokens)), "documents": np.zeros(len(tokens))})
        vocabulary = summed([vocabulary, tally_of(name, unused)])
    vocabulary = vocabulary.take(pc.sort_indices(pc.index_in(vocabulary["token"], spellings)))
    return replace(pipeline, vocabulary=vocabulary.combine_chunks(), modalities=(Modality(name, 0, len(vocabulary)),))
