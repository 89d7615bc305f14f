"""Document vectors, held as whole numbers so that every product and sum of them is exact."""

from collections.abc import Iterable

import numpy as np

from hartm_spark.errors import InputError

LENGTH = 4000
"""Every vector is scaled to this length and rounded. The dot product of two stays under 2²⁴, so float32 holds it."""
MAX_DIMENSIONS = 16_384
"""With more, rounding could lengthen a vector past that bound."""


def quantized(vectors: np.ndarray) -> np.ndarray:
    """The direction of each row of `vectors`, (count, dimensions), as int16. A row of zeros stays zeros."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.rint(vectors * (LENGTH / np.where(lengths > 0, lengths, 1))).astype(np.int16)


def common_dimensions(sizes: Iterable[int]) -> int:
    """The one size that all the vectors have; 0 if there are none."""
    distinct = sorted(set(sizes))
    if len(distinct) > 1:
        raise InputError(
            f"some documents' vectors have {distinct[0]} numbers and others {distinct[-1]}; use one encoder for all"
        )
    return distinct[0] if distinct else 0


def vector_hashes(vectors: np.ndarray) -> np.ndarray:
    """A uint64 for each row of quantized `vectors`; 0 for a row of zeros."""
    salts = np.random.SeedSequence(0).generate_state(vectors.shape[1], np.uint64)
    return vectors.view(np.uint16) @ salts
