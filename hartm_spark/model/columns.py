"""Read Φ a topic at a time, at a cost that stays small with thousands of topics."""

from collections.abc import Iterator

import numpy as np

_BLOCK = 32


def each_column(phi: np.ndarray) -> Iterator[np.ndarray]:
    """Each column of (words, topics) as a contiguous array. Reading one in place would miss the cache at every word."""
    for first in range(0, phi.shape[1], _BLOCK):
        block = np.ascontiguousarray(phi[:, first : first + _BLOCK])
        yield from np.ascontiguousarray(block.T)


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` largest values, in falling order. Of equal values, the earlier comes first."""
    if not 0 < count < len(values):
        return np.argsort(-values, kind="stable")[:count]
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]
