"""Remove HTML, URLs, addresses and attachments. Every version of the tokeniser uses this, so its output is fixed."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.tokens import string_buffers

_ATTRIBUTE = r"""[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+)"""
_MARKUP = "|".join(
    [
        r"(?i:<!doctype[^<>]*>|<\?xml[^<>]*>)",
        # A tag with attributes needs one with a value, so that "a <b and c> d" stays text.
        rf"</?[a-zA-Z][\w:-]*(?:(?:\s+[\w-]+)*\s+{_ATTRIBUTE}(?:\s+(?:{_ATTRIBUTE}|[\w-]+))*)?\s*/?>",
        r"(?i:(?:https?|ftp)://|\bwww\.)[^\s<>\"\p{Han}，。]+",
        r"[\w.+%-]+@[\w-]+(?:\.[\w-]+)+",
        r"\\[a-zA-Z]+\{",  # a LaTeX command, though not its argument
        r"\x1b\[[0-9;]*[a-zA-Z]",  # a terminal's colour code
    ]
)
# A line that is uuencoded, or in Base64. As a part of the pattern above, it would make that five times slower.
_ATTACHMENT = r"M[!-`]{60}|[a-zA-Z0-9+/]{60,}"
_ENTITY = re.compile(r"&#?\w+;")
# (?-i:...) keeps the Turkish ı and İ from matching "i".
_OPENER = re.compile(
    r"<(?:(?P<script>scr(?-i:[iI])pt[\t\n\f\r >])|(?P<style>style[\t\n\f\r >])|(?P<comment>!--))", re.I
)
_CLOSERS = {
    "script": re.compile("</scr(?-i:[iI])pt>", re.I),
    "style": re.compile("</style>", re.I),
    "comment": re.compile("-->"),
}


def without_markup(texts: pa.Array) -> pa.Array:
    """Replace each piece of markup with a full stop, so that no phrase spans it."""
    marks = np.zeros(len(texts), bool)
    _mark_suspects(*string_buffers(texts), marks)
    suspect = pa.array(marks)
    if not suspect.true_count:  # Arrow compiles a pattern in every call, which takes longer than a short text does.
        return texts
    clean = pc.replace_substring_regex(texts.filter(suspect), _ATTACHMENT, ".")
    clean = rewritten(clean, pc.match_substring_regex(clean, "(?i)<(?:!--|script|style)"), _without_blocks)
    clean = pc.replace_substring_regex(clean, _MARKUP, ".")
    clean = rewritten(clean, pc.match_substring_regex(clean, "&"), _without_entities)
    return pc.replace_with_mask(texts, suspect, clean)


def rewritten(texts: pa.Array, chosen: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the strings in a mask, and leave the others in Arrow."""
    if not chosen.true_count:
        return texts
    changed = [rewrite(text) for text in texts.filter(chosen).to_pylist()]
    return pc.replace_with_mask(texts, chosen, pa.array(changed, texts.type))


def _without_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def _without_blocks(text: str) -> str:
    """Replace each script, style sheet and comment with one tag.

    A single pattern would search to the end of the text for every block that is never closed, in quadratic time.
    """
    kept = []
    done = 0
    closers = dict(_CLOSERS)
    for opener in _OPENER.finditer(text):
        kind = str(opener.lastgroup)
        if opener.start() < done or kind not in closers:
            continue
        if closer := closers[kind].search(text, opener.end()):
            kept += [text[done : opener.start()], "<br>"]
            done = closer.end()
        else:
            del closers[kind]
    return "".join([*kept, text[done:]])


@jit
def _mark_suspects(data: np.ndarray, bounds: np.ndarray, suspect: np.ndarray) -> None:
    """Mark the texts in which the patterns might match. The patterns are several times slower than this sweep."""
    for d in range(len(suspect)):
        text = data[bounds[d] : bounds[d + 1]]
        found = 0
        for i in range(len(text) - 1):
            # With unsigned indices, numba does not check for negative ones.
            byte = text[np.uint64(i)]
            following = text[np.uint64(i + 1)]
            letter = (np.uint8((following | 0x20) - 97) < 26) | (following == 0x2F)
            found |= letter & ((byte == 0x3C) | (byte == 0x26) | (byte == 0x5C))  # < & \\
            found |= (byte == 0x40) & (following > 0x2C)  # @
            found |= ((byte == 0x3C) & ((following == 0x21) | (following == 0x3F))) | (
                (byte == 0x26) & (following == 0x23)
            )
            found |= (byte == 0x3A) & (following == 0x2F)  # ://
            found |= byte == 0x1B
            found |= ((byte | 0x20) == 0x77) & ((following | 0x20) == 0x77)  # www
        # A run of 60 bytes without white space covers at least one of these windows of 30.
        for start in range(0, len(text) - 29, 30):
            run = letters = 0
            for i in range(30):
                byte = text[np.uint64(start + i)]
                run += byte > 0x20
                letters += int(np.uint8((byte | 0x20) - 97) < 26)
            found |= (run == 30) & (letters > 0)
        suspect[d] = found
