"""Texts and a query's terms as SQLite's full-text index, FTS5, takes them."""

import re

from hartm_spark.views.search import Term, key_of

# It only splits at ASCII punctuation and lowers ASCII letters, so views/search.py alone decides what a word is.
FTS_TOKENIZER = "ascii"
_MAY_JOIN = re.compile(r"[+#]|'[tT]|\.[0-9]")
_STAND_INS = {"+": "\ue000", "#": "\ue001", ".": "\ue002", "'": "\ue003"}  # for the punctuation inside a word


def searchable(text: str | None) -> str:
    """A text as the index holds it. Most are plain enough for SQLite to find the same words, which is quicker."""
    if not text or (text.isascii() and not _MAY_JOIN.search(text)):
        return text or ""
    return _unsplittable(key_of(text))


def any_form(term: Term) -> str:
    """An FTS5 query. Every form is quoted, so nothing that a user types is an operator."""
    star = "*" if term.is_prefix else ""
    return "(" + " OR ".join(f'"{_unsplittable(key)}"{star}' for key in term.keys) + ")"


def all_of(terms: list[Term]) -> str:
    return " AND ".join(map(any_form, terms))


def _unsplittable(key: str) -> str:
    for sign, stand_in in _STAND_INS.items():
        key = key.replace(sign, stand_in)
    return key
