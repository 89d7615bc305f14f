"""Undo what typesetting does to words: LaTeX's accents and commands, and hyphens at the ends of lines.

This is part of tokeniser 2, so its output is fixed.
"""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.text.markup import rewritten
from hartm_spark.text.tokens import string_buffers

_ACCENTS = dict(
    zip("`'^~=u.\"rHvck", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_LETTERS = dict(zip(["ss", "o", "O", "l", "L", "aa", "AA", "ae", "oe", "i"], "ßøØłŁåÅæœı", strict=True))
_ACCENTED = re.compile(
    r"""(?=[{\\])(?:\{\\([`'^~=."]|[urHvck](?=[ {]))[ {]?\\?([a-zA-Z])(?:(?<=\{.)\})?\}"""  # {\"o}
    r"""|\\([`'^~=."urHvck])\{\\?([a-zA-Z])\}"""  # \"{o}
    r"""|(?<=[a-zA-Z])\\([`'^~"])\\?([aeiouy]|(?<=~)n))"""  # \"o, but not \"open\" or it\'s
)
_LETTER = re.compile(r"\{\\(ss|[oOlLi]|aa|AA|ae|oe)\}|\\(ss|[oOlLi]|aa|AA|ae|oe)\{\}")
_GREEK = (
    "alpha|beta|gamma|delta|epsilon|zeta|eta|theta|kappa|lambda|mu|nu|xi|pi|rho|sigma|tau|upsilon|phi|chi|psi|omega"
)
_SYMBOL = re.compile(rf"\$(?:([a-zA-Z])|\\((?i:{_GREEK})))\$")  # $K$-theory, $\gamma$-rays
_FORMULA = re.compile(r"\$[^$]{1,400}\$|\\\([^$]{1,200}?\\\)")
_COMMAND = re.compile(rf"\\(?!(?i:{_GREEK})(?![a-zA-Z]))[a-zA-Z]+")
# Outside a formula, a backslash and a word may be a Windows path, so only known commands go.
_TEXT_COMMAND = re.compile(
    r"\\(?:cite[a-z]{0,6}|(?:eq)?ref|label|begin|end|usepackage|documentclass)\{[^{}]{0,200}\}"
    r"|\\(?:rm|bf|it|em|sl|sc|sf|tt|cal|item|noindent|par|[lc]?dots|sim|times|pm|approx|[lg]eq?|to|odot)(?![a-zA-Z])"
)

_LINE_END = r"\pL\pL[-‐\x{ad}][ \t]*\r?\n[ \t]*\p{Ll}"
_LINE_BREAK = re.compile(r"([-‐\xad])[ \t]*\r?\n[ \t]*([^\W\d_]{2,40})")
_LETTERS_IN_A_ROW = re.compile(r"[^\W\d_]{2,}")
_LONGEST_PART = 40
# Words that mostly keep their hyphen, before it and after it.
_FIRST_PARTS = frozenset(
    {"well", "self", "non", "high", "low", "long", "short", "half", "full", "cross", "large", "small", "real", "one"}
    | {"two", "three", "four", "first", "second", "third", "many", "open", "quasi", "из", "кое"}
)
_LAST_PARTS = frozenset(
    {"and", "or", "the", "of", "based", "known", "called", "like", "free", "term", "scale", "level", "related", "type"}
    | {"dimensional", "specific", "oriented", "driven", "und", "oder", "либо", "нибудь"}
)


def without_typesetting(texts: pa.Array) -> pa.Array:
    # Arrow compiles a pattern in every call, so each waits for a character that it needs.
    data = string_buffers(texts)[0].tobytes()
    if b"\\" in data or b"$" in data:
        formulas = pc.match_substring_regex(texts, r"""\\[a-zA-Z`'^~=."]|\$[a-zA-Z]\$""")
        texts = rewritten(texts, formulas, _without_latex)
    if b"\n" in data:
        texts = rewritten(texts, pc.match_substring_regex(texts, _LINE_END), _with_whole_words)
    return texts


def _without_latex(text: str) -> str:
    """Accents and Greek letters stay; other commands become a full stop."""
    if "$" in text:
        text = _SYMBOL.sub(lambda found: found[1] or found[2], text)
    if "\\" not in text:
        return text
    text = _ACCENTED.sub(_accented, text)
    text = _LETTER.sub(lambda found: _LETTERS[found[1] or found[2]], text)
    text = _TEXT_COMMAND.sub(" . ", text)
    return _FORMULA.sub(lambda formula: _COMMAND.sub(" . ", formula[0]), text)


def _accented(found: re.Match[str]) -> str:
    accent, letter = filter(None, found.groups())
    return unicodedata.normalize("NFC", letter + _ACCENTS[accent])


def _with_whole_words(text: str) -> str:
    """Join "informa-" and "tion" across a line break, but leave "well-" and "known" as two words.

    Only the document itself is evidence, so that its tokens never depend on its neighbours.
    """
    parts = _LINE_BREAK.split(text)  # text, hyphen, the word's end, text, and so on
    # Both ends of each broken word stay out of the evidence: the first keeps its hyphen, and the second is left out.
    words = set("- ".join(parts[::3]).lower().split())

    def occurs(word: str) -> bool:
        return any(word + mark in words for mark in ("", *".,;:!?)"))

    for at in range(1, len(parts), 3):
        hyphen = parts[at]
        tail = parts[at + 1]
        backwards = _LETTERS_IN_A_ROW.match(parts[at - 1][:-_LONGEST_PART:-1])
        if not backwards:
            parts[at] = f"{hyphen} "
            continue
        head = backwards[0][::-1].lower()
        compound = head in _FIRST_PARTS or tail in _LAST_PARTS or not tail.islower() or (occurs(head) and occurs(tail))
        parts[at] = "" if hyphen == "\xad" or occurs(head + tail) or not compound else "-"
    return "".join(parts)
