"""Undo what exports and scanners do to a text. Each function looks only at the texts in a mask."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import inlined
from hartm_spark.text.markup import changed_where, rewritten, without_entities
from hartm_spark.text.raw_bytes import bytes_at

_ESCAPED_AGAIN = r"&(?:amp|#0?38|#x26);(?:amp;)*(#?\w+;)"
_ESCAPED_TAG = r"&lt;(?:/[a-zA-Z]\w*&gt;|(?i:br|p|hr) ?/?&gt;|img src)"
_REAL_TAG = r"</[a-zA-Z]\w*>|<(?i:br|p) ?/?>"
_BROKEN_WORD = r"(\pL\pL)¬\s*(\p{Ll})|(\p{Lu}\p{Lu})¬\s+(\p{Lu})"
# The first bytes of what Windows-1252 makes of a continuation byte: U+0080 to U+00BF, œ, ƒ, ˆ, € and their like.
_CONTINUATIONS = (0xC2, 0xC5, 0xC6, 0xCB, 0xE2)


def without_mojibake(texts: pa.Array, suspect: np.ndarray) -> pa.Array:
    """Read again, as UTF-8, what was decoded in another encoding: "cafÃ©" is "café"."""
    if not suspect.any():
        return texts
    import ftfy  # Slow to import, and most collections need none of it.

    return rewritten(texts, pa.array(suspect), ftfy.fix_encoding)


@inlined
def is_mojibake(data: np.ndarray, start: int, at: int, end: int) -> bool:
    """Whether a text may show UTF-8 as Windows-1252, -1251 or Mac Roman would, at a byte that is C2, C3 or E2."""
    window = np.int64(bytes_at(data, at, min(end - at, 6)))
    first, second, third = window & 0xFF, window >> 8 & 0xFF, window >> 16 & 0xFF
    if first == 0xC3 and 0xA0 <= second <= 0xB0:  # à to ð lead three bytes or more, so "café’s" is no suspect.
        after_next = window >> (40 if third == 0xE2 else 32) & 0xFF
        return bool(third in _CONTINUATIONS and after_next >= 0xC2)
    if first == 0xC3:  # Â to Þ, or Ã before a no-break space that became a plain one
        return bool(second < 0x9F and (third in _CONTINUATIONS or (second == 0x83 and third == 0x20)))
    if at >= start + 2 and np.int64(bytes_at(data, at - 2, 2)) in (0xA0D0, 0x82D0):  # Р° and вЂ™
        return True
    return bool(window & 0xFFFFFFFF in (0xC39A80E2, 0xC29A88E2, 0xC39A88E2))  # ‚Ä and √©


def without_not_signs(texts: pa.Array, suspect: np.ndarray) -> pa.Array:
    """OCR writes ¬ for the hyphen at a line's end."""
    join = partial(pc.replace_substring_regex, pattern=_BROKEN_WORD, replacement=r"\1\2\3\4")
    return changed_where(texts, suspect, join)


def escaped_once(texts: pa.Array, suspect: np.ndarray) -> pa.Array:
    """Make HTML that was escaped again plain HTML."""
    return changed_where(texts, suspect, _escaped_once)


def _escaped_once(texts: pa.Array) -> pa.Array:
    texts = pc.replace_substring_regex(texts, _ESCAPED_AGAIN, r"&\1")
    # Beside real tags, escaped ones are what the writer talks about.
    is_escaped = pc.and_not(pc.match_substring_regex(texts, _ESCAPED_TAG), pc.match_substring_regex(texts, _REAL_TAG))
    return rewritten(texts, is_escaped, without_entities)
