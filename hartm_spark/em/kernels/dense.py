"""The dense kernel: the E-step of equation (3) on the CPU, compiled by numba. p(t|d,w) is never stored.

Φ and Θ have their topics padded with zeros to a multiple of LANES, which is their "width".
"""

from functools import partial
from typing import Any

import numpy as np

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels.base import LEAST_Z, RULED_OUT_TOKENS, TINY, Evidence, ThetaUpdate
from hartm_spark.em.kernels.simd import (
    LANES,
    add_rounded,
    aligned,
    divided,
    four_sums,
    load,
    multiply_add,
    plus,
    prefetch,
    splat,
    store,
    store_four,
    times,
    transpose_tile,
    where_above,
)
from hartm_spark.runtime import inlined, jit

_NO_EVIDENCE = Evidence(np.zeros((0, 0), np.float32), np.zeros(0, np.float32))


class DenseKernel:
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
            _scratch(longest, width),
            theta,
            z,
        )
        return theta, z

    def add_counts(self, batch: Batch, theta: np.ndarray, z: np.ndarray, scale: float, n_wt: SharedMatrix) -> None:
        starts = np.zeros(self.shape[0] + 2, np.int32)
        pairs = np.empty((len(batch.words), 2), np.float32)  # One cache line per write; documents are exact in float32.
        by_word(batch.indptr, self.load(batch).words, batch.weighted(), z, starts, pairs)
        n_wt.update(partial(accumulate, starts[:-1], pairs, self._phi, theta, np.float32(scale)))


def _scratch(longest: int, width: int) -> tuple[np.ndarray, ...]:
    """The working arrays of `infer`, for documents of up to `longest` entries.

    They are made here, since each NumPy call inside a compiled function can add a second of compiling.
    """
    entries = (longest // LANES + 2) * LANES  # with room for the evidence, and for one whole vector after it
    topics = width + LANES
    space = aligned(4 * topics + (3 + width) * entries)
    of_topics = space[: 4 * topics].reshape(4, topics)
    of_entries = space[4 * topics : -width * entries].reshape(3, entries)
    runs = space[-width * entries :]
    return runs, np.zeros(entries + LANES, np.intp), *of_entries, np.zeros(topics, np.intp), *of_topics


@jit
def infer(
    batch: tuple[np.ndarray, np.ndarray, np.ndarray],
    phi: np.ndarray,
    update: tuple[np.ndarray, np.ndarray, int, float],
    evidence: tuple[np.ndarray, np.ndarray],
    scratch: tuple[np.ndarray, ...],
    theta: np.ndarray,
    z: np.ndarray,
) -> None:
    """Repeat θ_td = norm_t(gain_t n_td + prior_t) for each document: equation (3).

    A document's rows of Φ are copied once, transposed, so that a topic is one contiguous run. One sweep over
    a run then serves twice: a dot product gives n_td, and its new weight goes straight into the next Z.
    With a tolerance, a document stops once θ moves less than that, and drops the topics that it has ruled out.

    Args:
        batch: the three arrays of a CSR matrix of κ_m n_dw.
        phi: (words, width), flattened.
        update, evidence: the fields of `ThetaUpdate` and of `Evidence`, whose arrays may be empty.
        scratch: from `_scratch`.
        theta: (documents, width). Holds the start, and is overwritten with the result.
        z: (entries,). Overwritten with Z_dw = p(w|d).
    """
    indptr, words, counts = batch
    prior, gain, passes, tolerance = update
    evidence_rows, evidence_counts = evidence
    # Of each entry of a document: where its row of Φ starts, n_dw, n_dw / Z_dw, and Z_dw times `total`.
    # Of each live topic: its number, and its weight, which is θ times `total`. Zeros pad them to a multiple of four.
    runs, starts, n, ratio, sums, live, weights, n_td, priors, gains = scratch
    topics = len(prior)
    width = theta.shape[1]
    zero = np.float32(0)
    tiny = np.float32(TINY)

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
        alive = topics
        for k in range(topics):
            live[k] = k
            weights[k] = theta[d, k]
            priors[k] = prior[k]
            gains[k] = gain[k]
        store(weights, alive, splat(zero))
        store(priors, alive, splat(zero))
        _gather(phi, width, starts, runs, stride, weights, sums)
        if extra:  # The evidence takes the first place of the padding.
            n[length] = evidence_counts[d]
            mass += n[length]
            sums[length] = 0
            for k in range(topics):
                runs[k * stride + length] = evidence_rows[d, k]
                sums[length] += evidence_rows[d, k] * weights[k]
        total = np.float32(1)
        faint = np.float32(min(RULED_OUT_TOKENS, 10 * tolerance * float(mass) / topics))

        for _ in range(passes if mass > 0 else 0):
            least = splat(np.float32(LEAST_Z) * total)
            for i in range(0, stride, LANES):
                store(ratio, i, where_above(load(sums, i), least, divided(load(n, i), load(sums, i))))
                store(sums, i, splat(zero))
            floor = splat(tiny * mass)
            dots = _first_four_dots(runs, stride, live, ratio)
            for k in range(0, alive, 4):
                value = plus(times(dots, times(load(weights, k), load(gains, k))), load(priors, k))
                store_four(n_td, k, where_above(value, floor, value))
                if k + 4 < alive:
                    dots = _add_four_and_dot_next(runs, stride, live, n_td, k, sums, ratio)
                else:
                    _add_four(runs, stride, live, n_td, k, sums)

            new_total = _total(n_td, alive)
            if new_total == 0:
                # Sparsing left nothing: the document goes wholly to the topic with the largest n_td.
                best = _best_topic(runs, stride, live, weights, alive, ratio)
                for k in range(alive):
                    weights[k] = k == best
                total = np.float32(1)
                _mix(runs, stride, live, weights, alive, sums)
                break
            growth = new_total / total
            total = new_total
            if tolerance == 0:
                weights, n_td = n_td, weights
                continue
            moved = zero
            kept = 0
            for k in range(alive):
                before = weights[k] * growth
                moved += abs(n_td[k] - before)
                live[kept] = live[k]
                weights[kept] = n_td[k]
                priors[kept] = priors[k]
                gains[kept] = gains[k]
                kept += (n_td[k] >= faint) | (n_td[k] >= before) | (priors[k] > 0)
            alive = max(kept, 1)
            store_four(weights, alive, splat(zero))
            store_four(priors, alive, splat(zero))
            if moved < tolerance * total:
                break

        if tolerance > 0:  # Z still holds the topics that were dropped last.
            total = _total(weights, alive)
            _mix(runs, stride, live, weights, alive, sums)
        for column in range(0, width, LANES):
            store(theta, d * width + column, splat(zero))
        for k in range(alive):
            theta[d, live[k]] = weights[k] / total
        for i in range(length):
            z[np.uint64(first + i)] = sums[i] / total


@inlined
def _total(weights: np.ndarray, alive: int) -> np.float32:
    a = b = c = e = np.float32(0)
    for k in range(0, alive, 4):
        a, b, c, e = a + weights[k], b + weights[k + 1], c + weights[k + 2], e + weights[k + 3]
    return (a + b) + (c + e)


@inlined
def _gather(
    phi: np.ndarray,
    width: int,
    starts: np.ndarray,
    runs: np.ndarray,
    stride: int,
    weights: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Transpose a document's rows of Φ into runs, and sum its first Z while each tile is at hand."""
    for i in range(0, stride, LANES):
        z = splat(np.float32(0))
        for column in range(0, width, LANES):
            for j in range(LANES):  # The next rows arrive while these are copied.
                prefetch(phi, starts[np.uint64(i + LANES + j)] + column)
            transpose_tile(phi, starts, i, column, runs, column * stride + i, stride)
            for k in range(LANES):
                z = multiply_add(load(runs, (column + k) * stride + i), splat(weights[np.uint64(column + k)]), z)
        store(sums, i, z)


@inlined
def _four(values: np.ndarray, k: int) -> tuple[Any, ...]:
    """values[k : k + 4]. Unsigned indices spare numba its check for negative ones."""
    return values[np.uint64(k)], values[np.uint64(k + 1)], values[np.uint64(k + 2)], values[np.uint64(k + 3)]


@inlined
def _added(runs: np.ndarray, stride: int, topics: tuple[int, ...], weights: tuple[Any, ...], i: int, z: Any) -> Any:
    z = multiply_add(load(runs, topics[0] * stride + i), splat(weights[0]), z)
    z = multiply_add(load(runs, topics[1] * stride + i), splat(weights[1]), z)
    z = multiply_add(load(runs, topics[2] * stride + i), splat(weights[2]), z)
    return multiply_add(load(runs, topics[3] * stride + i), splat(weights[3]), z)


@inlined
def _dotted(runs: np.ndarray, stride: int, topics: tuple[int, ...], ratio: Any, i: int, dots: Any) -> Any:
    return (
        multiply_add(load(runs, topics[0] * stride + i), ratio, dots[0]),
        multiply_add(load(runs, topics[1] * stride + i), ratio, dots[1]),
        multiply_add(load(runs, topics[2] * stride + i), ratio, dots[2]),
        multiply_add(load(runs, topics[3] * stride + i), ratio, dots[3]),
    )


@inlined
def _add_four(runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, k: int, sums: np.ndarray) -> None:
    """Z_w += φ_wt weight_t, for live topics k to k + 3."""
    topics = _four(live, k)
    shares = _four(weights, k)
    for i in range(0, stride, LANES):
        store(sums, i, _added(runs, stride, topics, shares, i, load(sums, i)))


@inlined
def _first_four_dots(runs: np.ndarray, stride: int, live: np.ndarray, ratio: np.ndarray) -> Any:
    """Σ_w φ_wt n_dw / Z_dw of the first four live topics."""
    topics = _four(live, np.intp(0))
    zeros = splat(np.float32(0))
    dots = zeros, zeros, zeros, zeros
    for i in range(0, stride, LANES):
        dots = _dotted(runs, stride, topics, load(ratio, i), i, dots)
    return four_sums(dots[0], dots[1], dots[2], dots[3])


@inlined
def _add_four_and_dot_next(
    runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, k: int, sums: np.ndarray, ratio: np.ndarray
) -> Any:
    """`_add_four` of topics k to k + 3 and the dot products of the next four, in one loop that hides their loading."""
    topics = _four(live, k)
    shares = _four(weights, k)
    following = _four(live, k + 4)
    zeros = splat(np.float32(0))
    dots = zeros, zeros, zeros, zeros
    for i in range(0, stride, LANES):
        dots = _dotted(runs, stride, following, load(ratio, i), i, dots)
        store(sums, i, _added(runs, stride, topics, shares, i, load(sums, i)))
    return four_sums(dots[0], dots[1], dots[2], dots[3])


@inlined
def _mix(runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, alive: int, sums: np.ndarray) -> None:
    """Z_w = Σ_t φ_wt weight_t."""
    for i in range(0, stride, LANES):
        store(sums, i, splat(np.float32(0)))
    for k in range(0, alive, 4):
        _add_four(runs, stride, live, weights, k, sums)


@inlined
def _best_topic(
    runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, alive: int, ratio: np.ndarray
) -> int:
    """The place in `live` of the topic with the largest n_td."""
    best = 0
    most = -1.0
    for k in range(alive):
        n_td = 0.0
        for i in range(stride):
            n_td += weights[k] * runs[live[k] * stride + i] * ratio[i]
        if n_td > most:
            best, most = k, n_td
    return best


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
