"""The dense kernel: the E-step of equation (3) on the CPU, compiled by numba. p(t|d,w) is never stored.

Φ and Θ have their topics padded with zeros to a multiple of LANES, which is their "width".
"""

from functools import partial
from typing import Any

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels.base import LEAST_Z, Evidence, ThetaUpdate, TwoStepKernel
from hartm_spark.em.kernels.mixture import Scratch, iterate, scratch_for
from hartm_spark.em.kernels.simd import (
    LANES,
    add_rounded,
    aligned,
    four_columns,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    times,
)
from hartm_spark.runtime import inlined, jit

_NO_EVIDENCE = Evidence(np.zeros((0, 0), np.float32), np.zeros(0, np.float32))


class DenseKernel(TwoStepKernel):
    """See `base.Kernel`."""

    def __init__(self, phi: np.ndarray, kappa: np.ndarray) -> None:
        words, self._topics = phi.shape
        self.shape = words, -(-self._topics // LANES) * LANES
        self._phi = aligned(words * self.shape[1])
        self._phi.reshape(self.shape)[:, : self._topics] = phi
        self._kappa = kappa if (kappa != 1).any() else None
        self._no_gain = np.ones(self._topics, np.float32)

    def load(self, batch: Batch) -> Batch:
        return batch.widened()

    def infer(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        batch = self.load(batch)
        counts = batch.counts if self._kappa is None else batch.counts * self._kappa.take(batch.words)
        prior = writable(update.prior, np.float32)
        gain = self._no_gain if update.gain is None else writable(update.gain, np.float32)
        width = self.shape[1]
        theta = aligned(len(batch) * width).reshape(len(batch), width)
        theta[:, : self._topics] = 1 / self._topics if start is None else start
        z = np.empty(len(batch.words), np.float32)
        evidence = evidence or _NO_EVIDENCE
        longest = int((batch.indptr[1:] - batch.indptr[:-1]).max(initial=0))
        infer(
            (batch.indptr, batch.words, counts),
            self._phi,
            (prior, gain, int(update.passes), float(update.tolerance)),
            (writable(evidence.rows, np.float32), writable(evidence.counts, np.float32)),
            scratch_for(longest, width),
            theta,
            z,
        )
        return theta, z

    def add_counts(self, batch: Batch, theta: np.ndarray, z: np.ndarray, scale: float, n_wt: SharedMatrix) -> None:
        starts = np.zeros(self.shape[0] + 2, np.int32)
        pairs = np.empty((len(batch.words), 2), np.float32)  # One cache line per write; documents are exact in float32.
        by_word(batch.indptr, self.load(batch).words, batch.weighted(), z, starts, pairs)
        n_wt.update(partial(accumulate, starts[:-1], pairs, self._phi, theta, np.float32(scale)))


def copy_cells(batch: Batch, phi: np.ndarray, topics: np.ndarray, found: np.ndarray) -> None:
    """Write φ_wt of each entry into `found`, (slots, entries), for its document's `topics`, (documents, slots)."""
    words = writable(batch.words, np.int32)
    _copy_cells(writable(batch.indptr, np.int64), words, phi, writable(topics, np.int64), found)


@jit
def _copy_cells(indptr: np.ndarray, words: np.ndarray, phi: np.ndarray, topics: np.ndarray, found: np.ndarray) -> None:
    for d in range(len(topics)):
        for slot in range(topics.shape[1]):
            topic = np.uint64(topics[d, slot])
            for i in range(np.uint64(indptr[d]), np.uint64(indptr[d + 1])):
                found[slot, i] = phi[np.uint32(words[i]), topic]


@jit
def infer(
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    phi: np.ndarray,
    update: tuple[np.ndarray, np.ndarray, int, float],
    evidence: tuple[np.ndarray, np.ndarray],
    scratch: Scratch,
    theta: np.ndarray,
    z: np.ndarray,
) -> None:
    """Copy each document's rows of Φ into runs, and iterate its mixture over all topics.

    Args:
        batch: the three arrays of a CSR matrix of κ_m n_dw.
        phi: (words, width), flattened.
        update, evidence: the fields of `ThetaUpdate` and of `Evidence`, whose arrays may be empty.
        scratch: from `scratch_for`.
        theta: (documents, width). Holds the start, and is overwritten with the result.
        z: (entries,). Overwritten with Z_dw = p(w|d).
    """
    indptr, words, counts = batch
    prior, gain, passes, tolerance = update
    evidence_rows, evidence_counts = evidence
    runs, starts, n, _, sums, live, weights, _, priors, gains = scratch
    topics = len(prior)
    width = theta.shape[1]
    zero = np.float32(0)

    for d in range(len(indptr) - 1):
        first = indptr[d]
        length = indptr[d + 1] - first
        extra = len(evidence_counts) > 0 and evidence_counts[d] > 0
        stride = (length + extra + LANES - 1) // LANES * LANES
        mass = zero
        # The rows of its words, and then of the next document's first ones, which pad it and are prefetched.
        for i in range(min(stride + LANES, len(words) - first)):
            starts[i] = np.intp(words[np.uint64(first + i)]) * width
        for i in range(length):
            n[i] = counts[np.uint64(first + i)]
            mass += n[i]
        store(n, length, splat(zero))
        for k in range(topics):
            live[k] = k
            weights[k] = theta[d, k]
            priors[k] = prior[k]
            gains[k] = gain[k]
        store(weights, topics, splat(zero))
        store(priors, topics, splat(zero))
        _gather(phi, topics, starts, runs, stride, weights, sums)
        if extra:  # The evidence takes the first place of the padding.
            n[length] = evidence_counts[d]
            mass += n[length]
            sums[length] = 0
            for k in range(topics):
                runs[k * stride + length] = evidence_rows[d, k]
                sums[length] += evidence_rows[d, k] * weights[k]
        alive, total = iterate(scratch, stride, topics, mass, passes, tolerance)
        for column in range(0, width, LANES):
            store(theta, d * width + column, splat(zero))
        for k in range(alive):
            theta[d, live[k]] = weights[k] / total
        for i in range(length):
            z[np.uint64(first + i)] = sums[i] / total


@inlined
def _gather(
    phi: np.ndarray,
    topics: int,
    starts: np.ndarray,
    runs: np.ndarray,
    stride: int,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Transpose a document's rows of Φ into runs, and sum its first Z while each tile is at hand."""
    for i in range(0, stride, LANES):
        z = splat(np.float32(0))
        line = quarter = 0
        for column in range(0, topics, 4):
            line, quarter = column - column % LANES, column % LANES
            for j in range(4):  # The next rows arrive while these are copied.
                prefetch(phi, starts[np.uint64(i + LANES + quarter + j)] + line)
            columns = four_columns(phi, starts, i, column)
            for k in range(4):
                store(runs, (column + k) * stride + i, columns[k])
                z = multiply_add(columns[k], splat(weights[np.uint64(column + k)]), z)
        for j in range(quarter + 4, LANES):  # The last line may have had fewer than four quarters.
            prefetch(phi, starts[np.uint64(i + LANES + j)] + line)
        store(sums, i, z)


@jit
def by_word(
    indptr: np.ndarray, words: np.ndarray, counts: np.ndarray, z: np.ndarray, starts: np.ndarray, pairs: np.ndarray
) -> None:
    """Sort a batch's entries by word, so that `accumulate` visits each row of n_wt once.

    Args:
        starts: (vocabulary + 2,), zeros. All but the last are overwritten with where each word's entries start.
        pairs: (entries, 2). Overwritten with each entry's document and its n_dw / Z_dw.
    """
    for word in words:
        starts[np.uint64(word + 2)] += 1
    for word in range(len(starts) - 2):
        starts[word + 2] += starts[word + 1]
    for d in range(len(indptr) - 1):
        for entry in range(indptr[d], indptr[d + 1]):
            i = np.uint64(entry)
            soon = np.uint64(min(entry + 32, len(words) - 1))
            prefetch(pairs, 2 * np.intp(starts[np.uint64(words[soon] + 1)]))
            place = np.uint64(starts[np.uint64(words[i] + 1)])
            starts[np.uint64(words[i] + 1)] += 1
            pairs[place, 0] = d
            pairs[place, 1] = counts[i] / z[i] if z[i] > LEAST_Z else 0


@jit
def accumulate(
    starts: np.ndarray,
    pairs: np.ndarray,
    phi: np.ndarray,
    theta: np.ndarray,
    scale: float,
    stripe: int,
    stripes: int,
    n_wt: np.ndarray,
) -> None:
    """n_wt += n_dw p(t|d,w) of equation (3), in whole units of 1 / `scale`.

    Args:
        starts, pairs: from `by_word`.
        phi: (words, width), flattened.
        theta: (documents, width).
        stripe, stripes: only the words with ``word % stripes == stripe`` are added. The caller holds their lock.
        n_wt: (words, width), float64. Changed in place.
    """
    width = theta.shape[1]
    vocabulary = len(starts) - 1
    unit = splat(scale)
    upcoming = _next_present(starts, stripe, stripes)
    while upcoming < vocabulary:
        word = upcoming
        upcoming = _next_present(starts, word + stripes, stripes)
        following = upcoming if upcoming < vocabulary else word  # Its rows are prefetched.
        last = np.intp(starts[word + 1])
        row = word * width
        next_row = following * width
        for i in range(starts[word], last, 4):
            (a, of_a), (b, of_b), (c, of_c), (e, of_e) = _four_pairs(pairs, i, last)
            soon = _four_pairs(pairs, i + 4 if i + 4 < last else np.intp(starts[following]), len(pairs))
            for t in range(0, width, LANES):
                for j in range(4):
                    prefetch(theta, soon[j][0] * width + t)
                prefetch(phi, next_row + t)
                prefetch(n_wt, next_row + t)
                prefetch(n_wt, next_row + t + LANES // 2)
                units = times(load(phi, row + t), unit)
                terms = (
                    times(times(load(theta, a * width + t), splat(of_a)), units),
                    times(times(load(theta, b * width + t), splat(of_b)), units),
                    times(times(load(theta, c * width + t), splat(of_c)), units),
                    times(times(load(theta, e * width + t), splat(of_e)), units),
                )
                add_rounded(n_wt, row + t, terms)


@inlined
def _next_present(starts: np.ndarray, word: int, step: int) -> int:
    """The first of word, word + step, ... that has entries, or a number past the vocabulary."""
    while word < len(starts) - 1 and starts[word] == starts[word + 1]:
        word += step
    return word


@inlined
def _four_pairs(pairs: np.ndarray, i: int, end: int) -> tuple[tuple[int, np.float32], ...]:
    return _pair(pairs, i, end), _pair(pairs, i + 1, end), _pair(pairs, i + 2, end), _pair(pairs, i + 3, end)


@inlined
def _pair(pairs: np.ndarray, i: int, end: int) -> tuple[Any, np.float32]:
    """The document and the ratio of entry i. From `end` on, the last document with a ratio of zero."""
    at = np.uint64(min(i, end - 1))
    return np.intp(pairs[at, 0]), pairs[at, 1] if i < end else np.float32(0)
