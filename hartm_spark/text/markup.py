"""Take out of a text what is not prose. This is part of the tokeniser, and shares its version."""

import html
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.tokens import string_buffers

_ATTRIBUTE = r"""[\w:-]+\s*=\s*(?:"[^"<]*"|'[^'<]*'|[^\s<>"']+)"""
_MARKUP = "|".join(
    [
        r"(?is:<script[\s>].*?</script>|<style[\s>].*?</style>|<!--.*?-->|<!doctype[^<>]*>|<\?xml[^<>]*>)",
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


def without_markup(texts: pa.Array) -> pa.Array:
    """A full stop stands where markup was, so that no phrase spans it."""
    suspect = pa.array(_suspects(*string_buffers(texts)))
    clean = pc.replace_substring_regex(texts.filter(suspect), _ATTACHMENT, ".")
    clean = pc.replace_substring_regex(clean, _MARKUP, ".").to_pylist()
    plain = [_ENTITY.sub(lambda entity: html.unescape(entity[0]), text) if "&" in text else text for text in clean]
    return pc.replace_with_mask(texts, suspect, pa.array(plain, texts.type))


@jit
def _suspects(data: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """The texts in which the patterns might match. The patterns are several times slower than this sweep."""
    suspect = np.zeros(len(bounds) - 1, np.bool_)
    for d in range(len(suspect)):
        text = data[bounds[d] : bounds[d + 1]]
        found = 0
        for i in range(len(text) - 1):
            # Indices that cannot be negative spare numba a check.
            byte, following = text[np.uint64(i)], text[np.uint64(i + 1)]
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
    return suspect
