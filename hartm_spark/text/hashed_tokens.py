"""A hashed token stands for a word by its hash. A model that knows the word recognises it, and nobody can read it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

MARK = 0x1F
"""A hashed token is this control character, and then the hash's 16 digits as the letters a to p."""
LENGTH = 17


def hashed_tokens(hashes: np.ndarray) -> pa.Array:
    digits = hashes[:, None] >> np.arange(60, -1, -4, dtype=np.uint64) & np.uint64(15)
    letters = np.column_stack([np.full(len(hashes), MARK), digits + ord("a")]).astype(np.uint8)
    starts = np.arange(len(hashes) + 1, dtype=np.int64) * LENGTH
    return pa.LargeStringArray.from_buffers(len(hashes), pa.py_buffer(starts), pa.py_buffer(letters.tobytes()))


def are_hashed(tokens: pa.Array) -> np.ndarray:
    return pc.starts_with(tokens, chr(MARK)).to_numpy(zero_copy_only=False)
