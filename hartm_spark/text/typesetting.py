"""Undo what typesetting does to words: LaTeX's accents and commands, and hyphens at the ends of lines.

This is part of tokeniser 2, so its output is fixed.
"""

import re
import unicodedata
from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.markup import rewritten, where_marked
from hartm_spark.text.raw_bytes import is_letter
from hartm_spark.text.tokens import string_buffers

_ACCENTS = dict(
    zip("`'^~=u.\"rHvck", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_LETTERS = dict(zip(["ss", "o", "O", "l", "L", "aa", "AA", "ae", "oe", "i"], "ßøØłŁåÅæœı", strict=True))
_ACCENT = re.compile(r"""\\(?:[`'^~=."]|[urHvck][ {])""")  # Every match of the next pattern holds one of this.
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
_ASCII_LINE_BREAK = re.compile(_LINE_BREAK.pattern.replace("[-‐\\xad]", "-"))  # One first character is found faster.
_LETTERS_IN_A_ROW = re.compile(r"[^\W\d_]{2,}")
_LONGEST_PART = 40
_WORD_END = re.compile(r"[.,;:!?)]?(?!\S)")
_LAST_MARK = re.compile(r"[.,;:!?)]$")
_MOST_SEARCHED = 3_000_000  # characters x broken words. With more, listing the text's words is quicker than searching.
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
    return where_marked(texts, _mark_suspects, _without_typesetting)


@jit
def _mark_suspects(data: np.ndarray, bounds: np.ndarray, suspect: np.ndarray) -> None:
    """Mark the texts that have a backslash, $x$, or a letter and a hyphen before white space."""
    for d in range(len(suspect)):
        text = data[bounds[d] : bounds[d + 1]]
        found = len(text) > 1 and text[len(text) - 2] == 0x5C
        for i in range(len(text) - 2):
            first, second, third = text[np.uint64(i)], text[np.uint64(i + 1)], text[np.uint64(i + 2)]
            hyphen = (second == 0x2D) | (second == 0x90) | (second == 0xAD)  # the last bytes of the three hyphens
            found |= (is_letter(first) | (first >= 0x80)) & hyphen & (third <= 0x20)
            found |= (first == 0x5C) | ((first == 0x24) & (third == 0x24))
        suspect[d] = found


def _without_typesetting(texts: pa.Array) -> pa.Array:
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
    # Most backslashes are no LaTeX, and Python is slow with a pattern that may start at several characters.
    if _ACCENT.search(text):
        text = _ACCENTED.sub(_accented, text)
    if "{\\" in text or "{}" in text:
        text = _LETTER.sub(lambda found: _LETTERS[found[1] or found[2]], text)
    text = _TEXT_COMMAND.sub(" . ", text)
    if "$" not in text and "\\(" not in text:
        return text
    return _FORMULA.sub(lambda formula: _COMMAND.sub(" . ", formula[0]), text)


def _accented(found: re.Match[str]) -> str:
    accent, letter = filter(None, found.groups())
    return unicodedata.normalize("NFC", letter + _ACCENTS[accent])


def _with_whole_words(text: str) -> str:
    """Join "informa-" and "tion" across a line break, but leave "well-" and "known" as two words.

    Only the document itself is evidence, so that its tokens never depend on its neighbours.
    """
    line_break = _ASCII_LINE_BREAK if text.isascii() else _LINE_BREAK
    parts = line_break.split(text)  # text, hyphen, the word's end, text, and so on
    # Both ends of each broken word stay out of the evidence: the first keeps its hyphen, and the second is left out.
    evidence = "- ".join(parts[::3]).lower()
    if len(parts) * len(evidence) < _MOST_SEARCHED:
        occurs: Callable[[str], bool] = partial(_is_found, evidence)
    else:
        occurs = {_LAST_MARK.sub("", word) for word in set(evidence.split())}.__contains__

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


def _is_found(text: str, word: str) -> bool:
    """Whether the word stands between spaces, with at most one mark of punctuation after it."""
    at = text.find(word)
    while at >= 0:
        if (not at or text[at - 1].isspace()) and _WORD_END.match(text, at + len(word)):
            return True
        at = text.find(word, at + 1)
    return False
