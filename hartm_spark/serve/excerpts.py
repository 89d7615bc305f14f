"""The places in a whole text that a search has found."""

import re
from collections.abc import Iterator

from hartm_spark.views.search import WORD, Term, folded, key_of

_SHOWN = 240  # characters around the matches, all together
_MOST_PLACES = 3
_WINDOW = 2000  # characters that are looked through at a time, and as many again for a phrase that begins in them
_CUT_START = re.compile(r"^\S{0,20}\s")
_CUT_END = re.compile(r"\s\S{0,20}$")


def excerpt(text: str, snippet: str, terms: list[Term]) -> str:
    """The snippet, if it shows every term that the text has. Otherwise the text around each term's first match."""
    found = {term: place for term in terms if (place := _first_match(text, term))}
    missing = [term for term in found if not term.is_in(key_of(snippet))]
    if not missing:
        return snippet
    places = [found[term] for term in dict.fromkeys([*missing, *found])][:_MOST_PLACES]
    margin = _SHOWN // (2 * len(places))
    stretches: list[list[int]] = []
    for start, stop in sorted(places):
        if stretches and start - stretches[-1][1] <= 2 * margin:
            stretches[-1][1] = max(stop, stretches[-1][1])
        else:
            stretches.append([start, stop])
    shown = " … ".join(_around(text, start, stop, margin) for start, stop in stretches)
    return "…" * (stretches[0][0] > margin) + shown + "…" * (stretches[-1][1] + margin < len(text))


def _around(text: str, start: int, stop: int, margin: int) -> str:
    """On one line, and in whole words."""
    before = _CUT_START.sub("", text[start - margin : start]) if start > margin else text[:start]
    after = _CUT_END.sub("", text[stop : stop + margin]) if stop + margin < len(text) else text[stop:]
    return " ".join((before + text[start:stop] + after).split())


def _first_match(text: str, term: Term) -> tuple[int, int] | None:
    for start, stop in _windows(text):
        plain = folded(text[start:stop])
        # Folding each word by itself keeps its place, but is slow, so most windows are ruled out first.
        if not any(key.rpartition(" ")[2] in plain for key in term.keys) or not term.is_in(key_of(plain)):
            continue
        words = [(key, word.span()) for word in WORD.finditer(text, start, stop) for key in key_of(word[0]).split()]
        keys = f" {' '.join(key for key, _ in words)} "
        if match := term.pattern.search(keys):
            first, last = keys.count(" ", 0, match.start()), keys.count(" ", 0, match.end()) - 1
            return words[first][1][0], words[last][1][1]
    return None


def _windows(text: str) -> Iterator[tuple[int, int]]:
    """They overlap, and cut no word."""

    def after_word(at: int) -> int:
        word = WORD.search(text, at)
        return word.end() if word else len(text)

    start = 0
    while start < len(text):
        middle = after_word(start + _WINDOW)
        yield start, after_word(middle + _WINDOW)
        start = middle
