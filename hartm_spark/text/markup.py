"""Remove HTML, URLs, addresses and attachments. Every version of the tokeniser uses this, so its output is fixed."""

import html
import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import inlined, jit
from hartm_spark.text.raw_bytes import byte_at, is_letter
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
_ENCODED_LINE = 60  # the fewest characters of an attachment's line
_DOT, _PLUS, _UUENCODED = b".+M"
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
    return where_marked(texts, _mark_suspects, _without_markup)


def where_marked(texts: pa.Array, mark: Callable[..., None], change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Change only the texts that a compiled sweep marks, given their bytes and bounds.

    Patterns are many times slower than such a sweep, and Arrow compiles them again in every call.
    """
    marks = np.zeros(len(texts), bool)
    mark(*string_buffers(texts), marks)
    return changed_where(texts, marks, change)


def changed_where(texts: pa.Array, marks: np.ndarray, change: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Change only the texts in a mask. If that leaves them as they were, the others are not copied."""
    if not marks.any():
        return texts
    marked = texts.filter(marks)
    changed = change(marked)
    return texts if changed.equals(marked) else pc.replace_with_mask(texts, pa.array(marks), changed)


def rewritten_where(texts: pa.Array, marks: np.ndarray, pattern: str, rewrite: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to those texts in a mask that a pattern matches."""
    return changed_where(texts, marks, lambda some: rewritten(some, pc.match_substring_regex(some, pattern), rewrite))


def rewritten(texts: pa.Array, chosen: pa.Array, rewrite: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to the strings in a mask, and leave the others in Arrow."""
    if not chosen.true_count:
        return texts
    changed = [rewrite(text) for text in texts.filter(chosen).to_pylist()]
    return pc.replace_with_mask(texts, chosen, pa.array(changed, texts.type))


def _without_markup(texts: pa.Array) -> pa.Array:
    clean = _without_attachments(texts)
    clean = rewritten(clean, pc.match_substring_regex(clean, "(?i)<(?:!--|script|style)"), without_blocks)
    clean = pc.replace_substring_regex(clean, _MARKUP, ".")
    return rewritten(clean, pc.match_substring_regex(clean, "&"), without_entities)


def _without_attachments(texts: pa.Array) -> pa.Array:
    """Replace each match of M[!-`]{60}|[a-zA-Z0-9+/]{60,}: a line that is uuencoded, or in Base64.

    On such lines a pattern takes a hundred times as long as on text.
    """
    data, bounds = string_buffers(texts)
    kept = np.empty(len(data), np.uint8)
    kept_bounds = np.zeros_like(bounds)
    _copy_without_attachments(data, bounds, kept, kept_bounds)
    return pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(kept_bounds), pa.py_buffer(kept)).cast(texts.type)


def without_entities(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)


def without_blocks(text: str) -> str:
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
def _copy_without_attachments(data: np.ndarray, bounds: np.ndarray, kept: np.ndarray, kept_bounds: np.ndarray) -> None:
    size = 0
    for d in range(len(bounds) - 1):
        at, end = bounds[d], bounds[d + 1]
        while at < end:
            length = _attachment_length(data, at, end)
            if length:
                kept[size] = _DOT
                size += 1
                at += length
                continue
            # No attachment starts before a space that would lie inside it.
            last = min(at + _ENCODED_LINE, end) - 1
            while last > at and byte_at(data, last) > 0x20:
                last -= 1
            for i in range(last + 1 - at):
                kept[np.uint64(size + i)] = data[np.uint64(at + i)]
            size += last + 1 - at
            at = last + 1
        kept_bounds[d + 1] = size


@inlined
def _attachment_length(data: np.ndarray, start: int, end: int) -> int:
    """Of the encoded line that starts at a byte, or 0."""
    if byte_at(data, start) == _UUENCODED:
        at = start + 1
        while at < end and 0x21 <= byte_at(data, at) <= 0x60:
            at += 1
            if at - start > _ENCODED_LINE:
                return at - start
    at = start
    while at < end and (is_letter(data[np.uint64(at)]) or 0x2F <= byte_at(data, at) <= 0x39 or data[at] == _PLUS):
        at += 1
    return at - start if at - start >= _ENCODED_LINE else 0


@jit
def _mark_suspects(data: np.ndarray, bounds: np.ndarray, suspect: np.ndarray) -> None:
    """Mark the texts in which the patterns might match. With no branch, many bytes are compared at once."""
    for d in range(len(suspect)):
        text = data[bounds[d] : bounds[d + 1]]
        found = False
        for i in range(len(text) - 1):
            # With unsigned indices, numba does not check for negative ones.
            byte = text[np.uint64(i)]
            following = text[np.uint64(i + 1)]
            letter = is_letter(following) | (following == 0x2F)
            found |= letter & ((byte == 0x3C) | (byte == 0x26) | (byte == 0x5C))  # < & \\
            found |= (byte == 0x40) & (following > 0x2C)  # @
            found |= (byte == 0x3C) & ((following == 0x21) | (following == 0x3F))  # <! <?
            found |= (byte == 0x26) & (following == 0x23)  # &#
            found |= (byte == 0x3A) & (following == 0x2F)  # ://
            found |= byte == 0x1B
            found |= (np.uint8(byte | 0x20) == 0x77) & (np.uint8(following | 0x20) == 0x77)  # www
        # A run of 60 bytes without white space covers at least one of these windows of 30.
        for start in range(0, len(text) - 29, 30):
            spaces = letters = False
            for i in range(30):
                spaces |= text[np.uint64(start + i)] <= 0x20
            for i in range(0 if spaces else 30):
                letters |= is_letter(text[np.uint64(start + i)])
            found |= letters
        suspect[d] = found
