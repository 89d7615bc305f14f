"""From what a user types to a query for SQLite's full-text index, FTS5."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from hartm_spark.errors import InputError

# There is no stemmer, which would find "universe" for "university". Marks count as letters, or Hindi words would
# be cut at their vowels.
FTS_TOKENIZER = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
"""The characters of Thai, Lao, Burmese, Khmer, Japanese and Chinese, which put no spaces between words."""
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_TERM = re.compile(r'["“”«„]([^"“”«»„]*)["“”»]|([^\s"“”«»„]+)')
_LAST_WORD = re.compile(r"(.*[\s-]|)(.*)", re.DOTALL)
_HISSING = ("s", "x", "z", "ch", "sh", "o")  # The plural adds "es".
_NOT_PLURAL = ("ss", "us", "is", "news")
_MOST_TERMS = 64


def searchable(text: str | None) -> str:
    """A text as the index holds it. In a script without spaces each character is a word, and a word is a phrase."""
    if not text or text.isascii():
        return text or ""
    text = unicodedata.normalize("NFKC", text).replace("ё", "е").replace("Ё", "Е")
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", text)


def split_terms(query: str) -> list[str]:
    """The query's words and quoted phrases. Those with no letter or digit cannot be searched for."""
    terms = (phrase or word for phrase, word in _TERM.findall(query.replace("\0", " ")))
    found = list(dict.fromkeys(term.strip() for term in terms if any(map(str.isalnum, term))))
    if len(found) > _MOST_TERMS:
        raise InputError(f"a search takes up to {_MOST_TERMS} words; label a longer text to find documents like it")
    return found


class Matcher:
    """Writes FTS5 queries. Every term is quoted, so nothing that a user types is an operator."""

    def __init__(self, lemmas: Mapping[str, str]) -> None:
        self._lemmas = lemmas
        self._forms: dict[str, list[str]] = defaultdict(list)
        for form, lemma in lemmas.items():
            self._forms[lemma].append(form)

    def forms(self, term: str) -> list[str]:
        """The term, with its last word in the singular and the plural, and in every form of its lemma."""
        start, word = _LAST_WORD.fullmatch(term).groups()  # type: ignore[union-attr]
        word = searchable(word).lower()
        lemma = self._lemmas.get(word, word)
        others = [lemma, *self._forms[lemma]] if lemma in self._forms else _english_numbers(word)
        return list(dict.fromkeys([term, *(start + other for other in others if other != word)]))

    def all_of(self, terms: list[str]) -> str:
        return " AND ".join(f"({' OR '.join(map(_quoted, self.forms(term)))})" for term in terms)


def _english_numbers(word: str) -> list[str]:
    """What the singular and the plural may be. A guess that is no word matches nothing."""
    if len(word) < 3 or not re.fullmatch("[a-zà-ÿ]+", word):
        return []
    if word.endswith("s") and not word.endswith(_NOT_PLURAL) and len(word) > 3:
        if word.endswith("ies"):
            return [word[:-1], word[:-3] + "y"]
        return [word[:-1], word[:-2]] if word.endswith("es") and word[:-2].endswith(_HISSING) else [word[:-1]]
    if word.endswith("y"):
        return [word + "s", word[:-1] + "ies"]
    if word.endswith(_HISSING):
        return [word + "s", word + "es"]
    return [] if word == "new" else [word + "s"]


def _quoted(term: str) -> str:
    phrase = '"' + searchable(term).replace('"', " ") + '"'
    return f"{phrase}*" if term.endswith("*") else phrase
