"""From what a user types to a query for SQLite's full-text index, FTS5."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from hartm_spark.errors import InputError
from hartm_spark.text.grammar import other_numbers
from hartm_spark.views.search import TERM, UNSPACED

# There is no stemmer, which would find "universe" for "university". Marks count as letters, or Hindi words would
# be cut at their vowels.
FTS_TOKENIZER = "unicode61 remove_diacritics 2 categories 'L* N* M* Co'"
_UNSPACED_CHARACTER = re.compile(f"[{UNSPACED}]")
_LAST_WORD = re.compile(r"(.*[\s-]|)(.*)", re.DOTALL)
_MOST_TERMS = 64


def searchable(text: str | None) -> str:
    """A text as the index holds it. In a script without spaces each character is a word, and a word is a phrase."""
    if not text or text.isascii():
        return text or ""
    text = unicodedata.normalize("NFKC", text).replace("ё", "е").replace("Ё", "Е")
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", text)


def split_terms(query: str) -> list[str]:
    """The query's words and quoted phrases. Those with no letter or digit cannot be searched for."""
    terms = (phrase or word for phrase, word in re.findall(TERM, query.replace("\0", " ")))
    found = list(dict.fromkeys(term.strip() for term in terms if any(map(str.isalnum, term))))
    if len(found) > _MOST_TERMS:
        raise InputError(
            f"a search takes up to {_MOST_TERMS} words", cure="label a longer text to find documents like it"
        )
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
        others = [lemma, *self._forms[lemma]] if lemma in self._forms else other_numbers(word)
        return list(dict.fromkeys([term, *(start + other for other in others if other != word)]))

    def all_of(self, terms: list[str]) -> str:
        return " AND ".join(f"({' OR '.join(map(_quoted, self.forms(term)))})" for term in terms)


def _quoted(term: str) -> str:
    phrase = '"' + searchable(term).replace('"', " ") + '"'
    return f"{phrase}*" if term.endswith("*") else phrase
