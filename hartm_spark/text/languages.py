"""Stop words and lemmas, from libraries."""

from collections.abc import Iterable
from functools import cache, lru_cache

import stopwordsiso

from hartm_spark.errors import InputError, listing
from hartm_spark.text.tokenizer import normalize, optional, tokenize

_SNOWBALL = {
    "da": "DANISH", "de": "GERMAN", "en": "EN_PLUS", "es": "SPANISH", "fr": "FRENCH", "it": "ITALIAN",
    "nl": "DUTCH", "no": "NORWEGIAN", "pt": "PORTUGUESE", "ru": "RUSSIAN", "sv": "SWEDISH", "tr": "TURKISH",
}  # fmt: skip
NO_LANGUAGE = "none"


def check_languages(languages: Iterable[str]) -> None:
    for language in languages:
        if language != NO_LANGUAGE and not stopwordsiso.has_lang(language):
            known = listing([*sorted(stopwordsiso.langs()), NO_LANGUAGE], 100)
            raise InputError(f"--language {language}: no stop words for it; the languages are {known}")


@cache
def function_words(language: str) -> frozenset[str]:
    """The words to drop. A short list is preferred: the long ones hold "computer", "state" and "война"."""
    if language not in _SNOWBALL:
        return common_words(language)
    from bm25s import stopwords

    listed = list(getattr(stopwords, f"STOPWORDS_{_SNOWBALL[language]}"))
    return frozenset(tokenize(listed).tokens.to_pylist())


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
