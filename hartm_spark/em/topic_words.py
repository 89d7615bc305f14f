"""Read Φ a topic at a time, at a cost that stays small with thousands of topics."""

from collections.abc import Iterator

import numpy as np

from hartm_spark.em.matrices import ALL, Matrix, SparseMatrix, column, each_own, product

HEAD = 500
"""So many of a topic's likeliest words are all that names, warnings and pages look at."""

_BLOCK = 32  # topics that are transposed at a time
_LOST_WEIGHT = 1e-3  # the most of a parent that `parents_from_children` leaves out


def each_column(phi: Matrix) -> Iterator[np.ndarray]:
    """Each column of (words, topics) as a contiguous array. Reading one in place would miss the cache at every word."""
    if isinstance(phi, SparseMatrix):
        yield from (column(phi, topic) for topic in range(phi.shape[1]))
        return
    for first in range(0, phi.shape[1], _BLOCK):
        block = np.ascontiguousarray(phi[:, first : first + _BLOCK])
        yield from np.ascontiguousarray(block.T)


def each_head(phi: Matrix, rows: slice, count: int | None = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each of the first `count` topics: ascending rows of Φ that include its `HEAD` likeliest, and their values.

    A dense Φ gives all of `rows`. A sparse one gives just the likeliest, and finds them only once.
    """
    if isinstance(phi, np.ndarray):
        words = np.arange(len(phi))[rows]
        return ((words, values) for values in each_column(phi[rows, :count]))
    key = "heads", rows.indices(len(phi))
    if key not in phi.findings:
        phi.findings[key] = list(_heads(phi, rows))
    return iter(phi.findings[key][:count])


def _heads(phi: SparseMatrix, rows: slice) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    high_floors = np.arange(len(phi))[rows][largest(phi.floor[rows], HEAD)]
    high_floors = high_floors.astype(phi.own.indices.dtype)
    floors = phi.floor[high_floors]
    for words, own in each_own(phi, rows):
        values = own + phi.floor.take(words)
        least = np.partition(values, -HEAD)[-HEAD] if len(values) >= HEAD else -1
        likely = np.flatnonzero(values >= least)
        others = high_floors[floors >= least]  # The floor alone may put a word among the likeliest.
        if len(words):
            others = others[words.take(words.searchsorted(others), mode="clip") != others]
        words = np.concatenate([words[likely], others])
        values = np.concatenate([values[likely], phi.floor[others]])
        if len(others) or len(words) > HEAD:
            best = np.lexsort((words, -values))[:HEAD]
            best = best[np.argsort(words[best])]
            words = words[best]
            values = values[best]
        yield words, values


def each_root(phi: SparseMatrix, rows: slice = ALL) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each topic: the rows of its own cells, and by how much √φ_wt exceeds √floor_w there."""
    for words, own in each_own(phi, rows):
        floor = phi.floor.take(words)
        yield words, np.sqrt(own + floor) - np.sqrt(floor)


def root_products(weights: np.ndarray, phi: Matrix, rows: slice = ALL) -> np.ndarray:
    """Σ_w weights[w, k] √φ_wt over `rows`, as (k, topics). `weights` has a row for each row of Φ."""
    if isinstance(phi, np.ndarray):
        return weights[rows].T @ np.sqrt(phi[rows])
    own = np.array([roots @ weights[words] for words, roots in each_root(phi, rows)])
    return (own + np.sqrt(phi.floor[rows]) @ weights[rows]).T


def parents_from_children(phi: Matrix, psi: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ΦΨ, (words, parents), in the type of Ψ; and the Ψ that was used. Φ's topics after Ψ's rows are left out.

    For a sparse Φ, the entries of Ψ that together hold under a thousandth of a parent are dropped, to save time.
    """
    if isinstance(phi, np.ndarray):
        return product(phi[:, : len(psi)], psi), psi
    psi = psi * (psi >= _LOST_WEIGHT / len(psi))
    return product(phi, np.pad(psi, ((0, phi.shape[1] - len(psi)), (0, 0)))), psi


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the `count` largest values, in falling order. Of equal values, the earlier comes first."""
    if not 0 < count < len(values):
        return np.argsort(-values, kind="stable")[:count]
    places = np.flatnonzero(values >= np.partition(values, -count)[-count])
    return places[np.argsort(-values[places], kind="stable")[:count]]
