"""The opening of a text, as the documents table shows it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.runtime import jit
from hartm_spark.text.markup import rewritten
from hartm_spark.text.tokens import string_buffers

LENGTH = 280  # characters
_SPACE = np.uint8(0x20)


def of(texts: pa.Array, stand_ins: pa.Array) -> pa.Array:
    """Each text's snippet. An empty text takes its stand-in, which has at most `LENGTH` characters."""
    openings = pc.utf8_slice_codeunits(texts, 0, LENGTH).cast(stand_ins.type)
    return on_one_line(pc.if_else(pc.equal(openings, ""), stand_ins, openings))


def on_one_line(texts: pa.Array) -> pa.Array:
    """``" ".join(text.split())`` of each, or null for a blank one. ASCII, which is the bulk, needs no Python."""
    data, bounds = string_buffers(texts)
    kept = np.empty(len(data) + 1, np.uint8)
    kept_bounds = np.zeros_like(bounds)
    _join_words(data, bounds, kept, kept_bounds)
    lines = pa.LargeStringArray.from_buffers(len(texts), pa.py_buffer(kept_bounds), pa.py_buffer(kept))
    lines = rewritten(lines, pc.invert(pc.string_is_ascii(lines)), lambda text: " ".join(text.split()))
    return pc.if_else(pc.equal(lines, ""), None, lines).cast(texts.type)


@jit
def _join_words(data: np.ndarray, bounds: np.ndarray, kept: np.ndarray, kept_bounds: np.ndarray) -> None:
    size = np.uint64(0)
    for d in range(len(bounds) - 1):
        first = size
        after_space = True
        for at in range(np.uint64(bounds[d]), np.uint64(bounds[d + 1])):
            byte = data[at]
            is_space = bool((np.uint8(byte - 0x09) < 5) | (np.uint8(byte - 0x1C) < 5))
            kept[size] = _SPACE if is_space else byte
            size += np.uint64(not (is_space & after_space))
            after_space = is_space
        size -= np.uint64(after_space & (size > first))
        kept_bounds[d + 1] = size
