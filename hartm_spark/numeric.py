"""Hashes, random draws and compact types: the array arithmetic that both the readers and the maths need."""

import numpy as np

from hartm_spark.runtime import jit


@jit
def scramble(value: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, for a uint64 or an array of them."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


def is_in(hashes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """`np.isin` for 64-bit hashes, on which NumPy 2.0's quicker method overflows."""
    return np.isin(hashes, others, kind="sort")


def random_by_content(keys: np.ndarray, seed: int, purpose: int) -> np.ndarray:
    """A random number in [0, 1) for each document, fixed by its content and the seed, never by its position.

    Draws for different purposes are independent.
    """
    salt = np.random.SeedSequence([seed, purpose]).generate_state(1, np.uint64)
    return (scramble(keys ^ salt) >> np.uint64(11)) / 2.0**53


def spans(values: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """``values[start:stop]`` for each pair, end to end. It needs no index for each value."""
    joined = np.empty((stops - starts).sum(), values.dtype)
    source = np.ascontiguousarray(values).view(np.uint8)
    source.flags.writeable = False  # Always the same type, so that it is compiled once.
    firsts, lasts = (ends.astype(np.int64) * values.itemsize for ends in (starts, stops))
    _copy_spans(source, firsts, lasts, joined.view(np.uint8))
    return joined


@jit
def _copy_spans(source: np.ndarray, starts: np.ndarray, stops: np.ndarray, target: np.ndarray) -> None:
    filled = np.uint64(0)
    for span in range(len(starts)):
        start, length = np.uint64(starts[span]), np.uint64(stops[span] - starts[span])
        for i in range(length):
            target[filled + i] = source[start + i]
        filled += length


def compact(counts: np.ndarray) -> np.ndarray:
    """The counts in the smallest type that holds them exactly, since Spark sends them to Python in every pass."""
    for kind in (np.uint8, np.uint16):
        if counts.max(initial=0) <= np.iinfo(kind).max and np.array_equal(small := counts.astype(kind), counts):
            return small
    return counts.astype(np.float32, copy=False)
