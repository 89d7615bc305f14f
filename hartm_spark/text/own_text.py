"""A text as its writer meant it: with the damage of its travels repaired, and without what it quotes.

This is part of tokeniser 3, so its output is fixed.
"""

import numpy as np
import pyarrow as pa

from hartm_spark.runtime import inlined, jit
from hartm_spark.text import html_replies, repairs
from hartm_spark.text.markup import rewritten_where
from hartm_spark.text.raw_bytes import byte_at, finder
from hartm_spark.text.replies import without_quotes
from hartm_spark.text.tokens import string_buffers

_LINES, _ESCAPES, _TAGS, _MOJIBAKE, _NOT_SIGN = (1 << bit for bit in range(5))
_NEWLINE, _AMPERSAND, _LESS = b"\n&<"
_next_clue = finder(b"&<\xc2\xc3\xe2")
_next_clue_or_line = finder(b"&<\xc2\xc3\xe2\n")


def own_text(texts: pa.Array, may_be_replies: bool = True) -> pa.Array:
    clues = np.zeros(len(texts), np.uint8)
    _find_clues(*string_buffers(texts), clues)
    if not clues.any():
        return texts
    texts = repairs.without_mojibake(texts, clues & _MOJIBAKE > 0)
    texts = repairs.without_not_signs(texts, clues & _NOT_SIGN > 0)
    texts = repairs.escaped_once(texts, clues & _ESCAPES > 0)
    if not may_be_replies:
        return texts
    has_tags = clues & (_TAGS | _ESCAPES) > 0
    texts = rewritten_where(texts, has_tags, html_replies.IS_REPLY, html_replies.as_plain_reply)
    return without_quotes(texts, has_tags | (clues & _LINES > 0))


@jit
def _find_clues(data: np.ndarray, bounds: np.ndarray, clues: np.ndarray) -> None:
    """One sweep serves every step, since most texts need none."""
    for d in range(len(clues)):
        start, end = bounds[d], bounds[d + 1]
        found = 0
        at = _next_clue_or_line(data, start, end)
        while at < end:
            found |= _clue_at(data, start, at, end)
            at = _next_clue(data, at + 1, end) if found & _LINES else _next_clue_or_line(data, at + 1, end)
        clues[d] = found


@inlined
def _clue_at(data: np.ndarray, start: int, at: int, end: int) -> int:
    byte = byte_at(data, at)
    if byte == _NEWLINE:
        return _LINES
    following = byte_at(data, at + 1) if at + 1 < end else 0
    if byte == _AMPERSAND:
        return _ESCAPES if following in (0x61, 0x6C, 0x23) else 0  # &amp; &lt; &#38;
    if byte == _LESS:
        return _TAGS if following | 0x20 in (0x62, 0x64) else 0  # <blockquote <br <b <div
    if repairs.is_mojibake(data, start, at, end):
        return _MOJIBAKE
    return _NOT_SIGN if byte == 0xC2 and following == 0xAC else 0
