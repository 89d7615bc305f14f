"""Stop words and lemmas, from libraries."""

from collections.abc import Iterable
from functools import cache, lru_cache

import stopwordsiso

from hartm_spark.errors import InputError, Message, Option, listing
from hartm_spark.text.extras import optional
from hartm_spark.text.spelling import normalize
from hartm_spark.text.tokenizer import Tokenizer

_SNOWBALL = {
    "da": "DANISH", "de": "GERMAN", "en": "EN_PLUS", "es": "SPANISH", "fr": "FRENCH", "it": "ITALIAN",
    "nl": "DUTCH", "no": "NORWEGIAN", "pt": "PORTUGUESE", "ru": "RUSSIAN", "sv": "SWEDISH", "tr": "TURKISH",
}  # fmt: skip
NO_LANGUAGE = "none"
AUTO = "auto"
_ABBREVIATIONS = {"en": "e.g. i.e. a.m. p.m. p.s.", "de": "z.b. d.h. u.a.", "ru": "т.е. т.д. т.п. т.к. т.н."}
_UNLISTED = {"ru": "это эта этих этим также который которая которое которые которых которой", "de": "sowie sowohl"}
# Words about the writing itself, which the published lists lack.
_FILLER = {
    "en": "paper papers article articles abstract author authors study studies studied propose proposed discuss "
    "discussed investigate investigated approach result prove proved based called writes wrote posted posting "
    "people time lot thanks appreciated appreciate reply advance bit pretty guy stuff day days week today bad nice "
    "includes including supports written anyone anybody someone somebody anything something please hello",
    "ru": "являться какой-то что-то как-то например происходить существовать говориться называться называть образ "
    "вещь статья лекция заявить заявлять сообщать сообщить отметить отмечать пакет содержит содержать предоставляет "
    "предоставлять позволяет позволять использовать используется использоваться данный является",
}
# What stands where a text is missing: a word that names the text or its absence, and words that go with those.
_MISSING_TEXT = (
    "abstract summary description text body content comment comments message post entry title media review "
    "deleted removed omitted redacted withheld untitled blank empty null nan "
    "zusammenfassung beschreibung gelöscht résumé supprimé resumen descripción eliminado аннотация описание удалено"
)
_WITH_MISSING_TEXT = (
    "no not none available unavailable provided given found supplied yet article record paper user author moderator "
    "kein keine nicht verfügbar vorhanden aucun aucune non pas de disponible sin нет отсутствует сообщение"
)


def check_languages(languages: Iterable[str]) -> None:
    for language in languages:
        if language not in (AUTO, NO_LANGUAGE) and not stopwordsiso.has_lang(language):
            known = listing([*sorted(stopwordsiso.langs()), AUTO, NO_LANGUAGE], 100)
            raise InputError(
                Message(Option("language", language), ": no stop words for it"), cure=f"the languages are {known}"
            )


@cache
def stop_words(language: str, tokenizer: Tokenizer) -> frozenset[str]:
    """A language's function words, as a tokeniser spells them."""
    if tokenizer.version == 1:
        return function_words(language)
    more = f"{_ABBREVIATIONS.get(language, '')} {_UNLISTED.get(language, '') if tokenizer.version > 2 else ''}"
    return frozenset(map(tokenizer.normalize, [*function_words(language), *more.split()]))


@cache
def weak_words(language: str, tokenizer: Tokenizer) -> frozenset[str]:
    """Words that stay in a model, but count less in its start and its names."""
    return frozenset(map(tokenizer.normalize, common_words(language)))


def filler_words() -> frozenset[str]:
    """Words that go into a name only as a last resort."""
    return frozenset(" ".join(_FILLER.values()).split())


def is_placeholder(text: str, dropped: Iterable[str]) -> bool:
    """Tell "no abstract available" from a short answer. Only their words can, since both repeat alike."""
    words = set(text.split(" ")).difference(dropped, _WITH_MISSING_TEXT.split())
    return bool(words) and words <= set(_MISSING_TEXT.split())


@cache
def function_words(language: str) -> frozenset[str]:
    """The words to drop. A short list is preferred: the long ones hold "computer", "state" and "война"."""
    if language not in _SNOWBALL:
        return common_words(language)
    from bm25s import stopwords  # The packages of stop lists have other words, and mostly many more.

    listed = list(getattr(stopwords, f"STOPWORDS_{_SNOWBALL[language]}"))
    return frozenset(Tokenizer(version=1)(listed).tokens.to_pylist())


@cache
def common_words(language: str) -> frozenset[str]:
    """The long list: words that may stay in a model, but seldom say what a topic is about."""
    return frozenset(map(normalize, stopwordsiso.stopwords(language)))


def likely_language(words: list[str]) -> tuple[str, float]:
    """The language whose function words cover most of the words, and the share that they cover."""
    usual = [*_SNOWBALL, "pl", "uk", "cs", "ro", "hu", "fi", "el", "ar", "fa", "he", "hi", "id"]
    hits = {language: sum(word in common_words(language) for word in words) for language in usual}
    best = max(hits, key=hits.__getitem__)
    return best, hits[best] / max(len(words), 1)


@lru_cache(maxsize=500_000)
def lemma(word: str, languages: tuple[str, ...]) -> str:
    return normalize(optional("simplemma", "lemmas").lemmatize(word, languages)) if word.strip() else word
