"""Document vectors, held as whole numbers so that every product and sum of them is exact."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.errors import InputError

LENGTH = 4000
"""Every vector is scaled to this length and rounded. The dot product of two stays under 2²⁴, so float32 holds it."""
MAX_DIMENSIONS = 16_384
"""With more, rounding could lengthen a vector past that bound."""
COLUMN = "__embedding__"
"""The carried column that holds each document's `packed` vector. It is left out of the documents table."""


def quantized(vectors: np.ndarray) -> np.ndarray:
    """The direction of each row of `vectors`, (count, dimensions), as int16. A row of zeros stays zeros."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.rint(vectors * (LENGTH / np.where(lengths > 0, lengths, 1))).astype(np.int16)


def packed(vector: np.ndarray) -> bytes | None:
    """One vector's direction as little-endian int16; None if it has no direction."""
    largest = np.abs(vector).max(initial=0)
    if not largest:
        return None
    # Through float32, so that a vector gives the same numbers whether its file kept 32 bits of them or 64.
    scaled = (vector / 2.0 ** np.frexp(largest)[1]).astype(np.float32)
    return quantized(scaled[None]).astype("<i2").tobytes()


def packed_rows(vectors: np.ndarray) -> pa.Array:
    """A cell for each row of `vectors`, (count, dimensions), whose numbers are of a usual size."""
    rows = quantized(vectors).astype("<i2")
    return pa.array([row.tobytes() for row in rows], pa.binary(), mask=~rows.any(1))


def unpacked(columns: pa.Table) -> np.ndarray | None:
    """The vectors among a batch's carried columns, (documents, dimensions), with zeros for the documents without."""
    if COLUMN not in columns.column_names:
        return None
    cells = columns[COLUMN].drop_null()
    size = common_dimensions(length // 2 for length in pc.unique(pc.binary_length(cells)).to_pylist())
    if not size:
        return None
    vectors = np.zeros((len(columns), size), np.int16)
    vectors[columns[COLUMN].is_valid().to_numpy()] = np.frombuffer(b"".join(cells.to_pylist()), "<i2").reshape(-1, size)
    return vectors


def common_dimensions(sizes: Iterable[int]) -> int:
    """The one size that all the vectors have; 0 if there are none."""
    distinct = sorted(set(sizes))
    if len(distinct) > 1:
        cause = f"some documents' vectors have {distinct[0]} numbers and others {distinct[-1]}"
        raise InputError(cause, cure="use one encoder for all")
    return distinct[0] if distinct else 0


def vector_hashes(vectors: np.ndarray) -> np.ndarray:
    """A uint64 for each row of quantized `vectors`; 0 for a row of zeros."""
    salts = np.random.SeedSequence(0).generate_state(vectors.shape[1], np.uint64)
    return vectors.view(np.uint16) @ salts
