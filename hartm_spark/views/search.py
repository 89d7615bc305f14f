"""What a query means, for the server and for the page. assets/terms.js does the same, with the patterns of `RULES`.

A term is a word or a quoted phrase. A document must have every term, and none that has a minus before it. Outside
quotes, a term's last word also matches in its other forms. With a star after it, it matches the start of a word.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from hartm_spark.errors import InputError
from hartm_spark.text import grammar

UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
"""Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words, and Korean puts none before a particle.

So each character counts as a word.
"""
SPACES = " \t\n\v\f\r\xa0\u1680\u2028\u2029\u202f\u205f\u3000\ufeff" + "".join(map(chr, range(0x2000, 0x200B)))
"""What JavaScript takes for white space. Python's own set differs."""
DERIVED_ID = ":[0-9]+$"  # "news.csv:17", which a search for "news" should not find
HEADING_WEIGHT = 4  # In BM25, a word counts so many times in an id or a title.
AS_TYPED = 100  # is added for the very words of the query. BM25 alone would put a rare other form before them.
_MOST_TERMS = 64
_TOO_LONG = InputError(
    f"a search takes up to {_MOST_TERMS} words", cure="label a longer text to find documents like it"
)
_QUOTES = '"“”„«»'
_MINUS = f"(?<![^{SPACES},])[-\u2013\u2212](?!-)"  # Phones and word processors turn a hyphen into a dash.
_TERM = f"({_MINUS})?(?:[{_QUOTES}]([^{_QUOTES}]*)[{_QUOTES}]|((?:[^{SPACES},{_QUOTES}]|,(?=[0-9]))+))"
"""The groups are a minus, a phrase and a word. A comma ends a word, but not a number."""
_BREAKS = "[™℠・]"  # Unicode would spell these as letters, or has them among the letters.
_ACCENTS = "[\xad\u0300-\u0305\u0307\u0309-\u036f\ufe00-\ufe0f]|(?<![иу])\u0306|(?<!і)\u0308"  # й, ў and ї are letters.


def _marks() -> str:
    """Unicode's combining marks, such as Hindi's vowels, as ranges. Python's patterns have no name for them."""
    runs = groupby(map(chr, range(0x300, 0x10000)), lambda character: unicodedata.category(character)[0])
    return "".join(f"{run[0]}-{run[-1]}" for kind, characters in runs if kind == "M" and (run := list(characters)))


def _word_pattern(letter: str) -> str:
    """`letter` is a letter or digit of a script with spaces. "3.5", "don't", "C++" and "C#" are one word each."""
    joint = rf"[{_MARKS}]|(?<=[0-9])\.(?=[0-9])|(?<=[nN])['’](?=[tT](?!{letter}))"
    sign = rf"(?<=[a-zA-Z])\+\+|(?<=[a-zA-Z])(?<!{letter}[a-zA-Z])[+#](?!{letter})"
    return f"{letter}+(?:(?:{joint}){letter}*)*(?:{sign})?|[{UNSPACED}]"


_MARKS = _marks()
WORD = re.compile(_word_pattern(rf"[^\W_{UNSPACED}]"))
RULES = {
    "term": _TERM,
    "word": _word_pattern(rf"(?:(?![{UNSPACED}])[\p{{L}}\p{{N}}])"),
    "breaks": _BREAKS,
    "accents": _ACCENTS,
    "derivedId": DERIVED_ID,
    "headingWeight": HEADING_WEIGHT,
    "asTyped": AS_TYPED,
    "mostTerms": _MOST_TERMS,
    "tooLong": str(_TOO_LONG),
    "englishWord": grammar.ENGLISH_WORD,
    "numberRules": grammar.NUMBER_RULES,
    "falsePlurals": grammar.FALSE_PLURALS,
}
"""As the page gets them. The patterns must mean the same in Python and in JavaScript."""


def value_key(value: str) -> str:
    """The same for the values that a filter takes for one. Whole numbers are often saved as 3.0."""
    return re.sub(r"\A(-?[0-9]+)\.0\Z", r"\1", caseless(value))


def caseless(text: str) -> str:
    """The same for every letter case of a text. JavaScript has no `casefold`, and this it can do too."""
    if text.isascii():
        return text.lower()
    lower = unicodedata.normalize("NFD", text).lower().upper().lower()
    return lower.replace("ς", "σ").replace("i\u0307", "i")


def folded(text: str) -> str:
    """Without letter case and accents."""
    if text.isascii():
        return text.lower()
    plain = caseless(unicodedata.normalize("NFKD", re.sub(_BREAKS, " ", text)))
    return unicodedata.normalize("NFC", re.sub(_ACCENTS, "", plain)).replace("’", "'")


def key_of(text: str) -> str:
    """A text's folded words, with a space between each two."""
    return " ".join(WORD.findall(folded(text)))


@dataclass(frozen=True)
class Term:
    text: str  # as it was typed, without its quotes and its minus
    keys: tuple[str, ...]  # that of the text, and then those of its other forms
    is_excluded: bool

    @property
    def is_prefix(self) -> bool:
        return self.text.endswith("*")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        """Finds it in a key that has a space before and after it."""
        return re.compile(f" (?:{'|'.join(map(re.escape, self.keys))}){'[^ ]*' * self.is_prefix}(?= )")

    def is_in(self, key: str) -> bool:
        return bool(self.pattern.search(f" {key} "))


def lemma_groups(lemmas: Mapping[str, str]) -> list[list[str]]:
    """The keys of all forms of each lemma."""
    groups: dict[str, set[str]] = defaultdict(set)
    for form, lemma in lemmas.items():
        groups[lemma] |= {key_of(lemma), key_of(form)} - {""}
    return sorted(sorted(forms) for forms in groups.values() if len(forms) > 1)


class QueryReader:
    def __init__(self, lemmas: Mapping[str, str]) -> None:
        self._lemma_forms: dict[str, list[str]] = defaultdict(list)
        for forms in lemma_groups(lemmas):
            for form in forms:
                self._lemma_forms[form] += forms

    def terms(self, query: str) -> list[Term]:
        """Those with no letter or digit cannot be searched for, and are left out."""
        found: dict[tuple[object, ...], Term] = {}
        for minus, phrase, word in re.findall(_TERM, query):
            text = (phrase or word).strip(SPACES)
            if key := key_of(text):
                is_exact = bool(phrase) or text.endswith("*")
                term = Term(text, (key,) if is_exact else self._forms(key), bool(minus))
                found.setdefault((term.keys, term.is_excluded, term.is_prefix), term)
        if len(found) > _MOST_TERMS:
            raise InputError(_TOO_LONG.cause, cure=_TOO_LONG.cure)
        return list(found.values())

    def _forms(self, key: str) -> tuple[str, ...]:
        """With the last word in every form of its lemma, or else in the English singular and plural."""
        start, space, word = key.rpartition(" ")
        forms = self._lemma_forms.get(word) or grammar.other_numbers(word)
        others = (start + space + form for form in forms if not grammar.is_false_plural(word, form))
        return tuple(dict.fromkeys([key, *others]))


def wanted(terms: Iterable[Term]) -> list[Term]:
    return [term for term in terms if not term.is_excluded]
