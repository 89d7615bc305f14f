"""The E-step of equation (3), on raw arrays. p(t|d,w) is never stored.

Φ and Θ have their topics padded with zeros to a multiple of LANES.
"""

import numpy as np

from hartm_spark.compiled import inlined, jit
from hartm_spark.em.vectors import (
    LANES,
    add_rounded,
    divide_above,
    four_sums,
    load,
    multiply_add,
    prefetch,
    splat,
    store,
    times,
    transpose_tile,
)

TINY = 1e-16
"""Smaller φ and θ become zero, which keeps their products clear of slow denormal numbers."""
LEAST_Z = 1e-24
"""A token with a smaller p(w|d) is skipped."""
_RULED_OUT_TOKENS = 0.25


@jit
def aligned(size: int) -> np.ndarray:
    """Float32 zeros that start on a cache line."""
    space = np.zeros(size + LANES, np.float32)
    skip = (-np.int64(space.ctypes.data) % 64) // 4
    return space[skip : skip + size]


@jit
def infer(
    indptr: np.ndarray,
    words: np.ndarray,
    counts: np.ndarray,
    phi: np.ndarray,
    prior: np.ndarray,
    gain: np.ndarray,
    passes: int,
    tolerance: float,
    theta: np.ndarray,
    z: np.ndarray,
) -> None:
    """Repeat θ_td = norm_t(gain_t n_td + prior_t) for each document, from the θ given; leave Z_dw = p(w|d) in `z`.

    A document's rows of Φ are copied once, transposed, so that a topic is one contiguous run. One sweep over
    a run then serves twice: a dot product gives n_td, and its new weight goes straight into the next Z.
    With a tolerance, a document stops once θ moves less than that, and drops the topics that it has ruled out.
    """
    topics, width = len(prior), phi.shape[1]
    flat = phi.reshape(-1)
    longest = LANES + (np.diff(indptr).max() if len(indptr) > 1 else 0)
    runs = aligned(longest * width)
    n, ratio, sums = aligned(longest), aligned(longest), aligned(longest)
    starts = np.zeros(longest, np.intp)
    # The live topics, and their weights: θ times `total`. Both are padded to a multiple of four.
    live, weights = np.zeros(width + 4, np.intp), np.zeros(width + 4, np.float32)
    n_td, priors = np.zeros(width + 4, np.float32), np.zeros(width + 4, np.float32)
    zero, tiny = np.float32(0), np.float32(TINY)

    for d in range(len(indptr) - 1):
        first, length = indptr[d], indptr[d + 1] - indptr[d]
        stride = (length + LANES - 1) // LANES * LANES
        mass = zero
        for i in range(stride):
            starts[i] = np.intp(words[first + min(i, length - 1)]) * width
            n[i] = counts[first + i] if i < length else zero
            mass += n[i]
        for i in range(0, stride, LANES):
            for column in range(0, width, LANES):
                if i + LANES < stride:  # The next rows arrive while these are copied.
                    for j in range(LANES):
                        prefetch(flat, starts[i + LANES + j] + column)
                transpose_tile(flat, starts, i, column, runs, column * stride + i, stride)
        alive = topics
        for k in range(topics):
            live[k], weights[k], priors[k] = k, theta[d, k], prior[k]
        live[alive : alive + 4], weights[alive : alive + 4], priors[alive : alive + 4] = 0, 0, 0
        _mix(runs, stride, live, weights, alive, sums)
        total = np.float32(1)
        faint = np.float32(min(_RULED_OUT_TOKENS, 10 * tolerance * float(mass) / topics))

        for _ in range(passes if mass > 0 else 0):
            least = splat(np.float32(LEAST_Z) * total)
            for i in range(0, stride, LANES):
                store(ratio, i, divide_above(load(n, i), load(sums, i), least))
                store(sums, i, splat(zero))
            floor = tiny * mass
            for k in range(0, alive, 4):
                dots = _four_dots(runs, stride, live, k, ratio)
                for j in range(4):
                    value = dots[j] * (weights[k + j] * gain[live[k + j]]) + priors[k + j]
                    n_td[k + j] = value if value > floor else zero
                _add_four(runs, stride, live, n_td, k, sums)

            new_total = _total(n_td, alive)
            if new_total == 0:
                # Sparsing left nothing: the document goes wholly to the topic with the largest n_td.
                best = _best_topic(runs, stride, live, weights, alive, ratio)
                weights[:alive], weights[best], total = 0, 1, np.float32(1)
                _mix(runs, stride, live, weights, alive, sums)
                break
            growth, total = new_total / total, new_total
            if tolerance == 0:
                weights, n_td = n_td, weights
                continue
            moved, kept = zero, 0
            for k in range(alive):
                before = weights[k] * growth
                moved += abs(n_td[k] - before)
                live[kept], weights[kept], priors[kept] = live[k], n_td[k], priors[k]
                kept += (n_td[k] >= faint) | (n_td[k] >= before) | (priors[k] > 0)
            alive = max(kept, 1)
            weights[alive : alive + 4], priors[alive : alive + 4] = 0, 0
            if moved < tolerance * total:
                break

        if tolerance > 0:  # Z still holds the topics that were dropped last.
            total = _total(weights, alive)
            _mix(runs, stride, live, weights, alive, sums)
        theta[d] = 0
        for k in range(alive):
            theta[d, live[k]] = weights[k] / total
        for i in range(length):
            z[first + i] = sums[i] / total


@inlined
def _total(weights: np.ndarray, alive: int) -> np.float32:
    a = b = c = e = np.float32(0)
    for k in range(0, alive, 4):
        a, b, c, e = a + weights[k], b + weights[k + 1], c + weights[k + 2], e + weights[k + 3]
    return (a + b) + (c + e)


@inlined
def _add_four(runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, k: int, sums: np.ndarray) -> None:
    a, b, c, e = live[k] * stride, live[k + 1] * stride, live[k + 2] * stride, live[k + 3] * stride
    soon = live[k + 4] * stride, live[k + 5] * stride, live[k + 6] * stride, live[k + 7] * stride
    of_a, of_b, of_c, of_e = splat(weights[k]), splat(weights[k + 1]), splat(weights[k + 2]), splat(weights[k + 3])
    for i in range(0, stride, LANES):
        for j in range(4):  # The runs that come next.
            prefetch(runs, soon[j] + i)
        value = multiply_add(load(runs, a + i), of_a, load(sums, i))
        value = multiply_add(load(runs, b + i), of_b, value)
        value = multiply_add(load(runs, c + i), of_c, value)
        store(sums, i, multiply_add(load(runs, e + i), of_e, value))


@inlined
def _four_dots(runs: np.ndarray, stride: int, live: np.ndarray, k: int, ratio: np.ndarray) -> tuple[np.float32, ...]:
    a, b, c, e = live[k] * stride, live[k + 1] * stride, live[k + 2] * stride, live[k + 3] * stride
    dot_a = dot_b = dot_c = dot_e = splat(np.float32(0))
    for i in range(0, stride, LANES):
        r = load(ratio, i)
        dot_a = multiply_add(load(runs, a + i), r, dot_a)
        dot_b = multiply_add(load(runs, b + i), r, dot_b)
        dot_c = multiply_add(load(runs, c + i), r, dot_c)
        dot_e = multiply_add(load(runs, e + i), r, dot_e)
    return four_sums(dot_a, dot_b, dot_c, dot_e)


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
    best, most = 0, -1.0
    for k in range(alive):
        n_td = 0.0
        for i in range(stride):
            n_td += weights[k] * runs[live[k] * stride + i] * ratio[i]
        if n_td > most:
            best, most = k, n_td
    return best


@jit
def by_word(
    indptr: np.ndarray, words: np.ndarray, counts: np.ndarray, z: np.ndarray, vocabulary: int
) -> tuple[np.ndarray, np.ndarray]:
    """Sort the entries by word. Returns where each word starts, and pairs of a document and its n_dw / Z_dw."""
    starts = np.zeros(vocabulary + 2, np.int32)
    for word in words:
        starts[word + 2] += 1
    for word in range(vocabulary):
        starts[word + 2] += starts[word + 1]
    pairs = np.empty((len(words), 2), np.float32)  # One cache line per write; documents are exact in float32.
    for d in range(len(indptr) - 1):
        for i in range(indptr[d], indptr[d + 1]):
            place = starts[words[i] + 1]
            starts[words[i] + 1] = place + 1
            pairs[place, 0] = d
            pairs[place, 1] = counts[i] / z[i] if z[i] > LEAST_Z else 0
    return starts[:-1], pairs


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
    """n_wt += n_dw p(t|d,w), for the words of one stripe.

    Each term is rounded to a whole number of units of 1 / scale. Whole numbers add exactly, so the sum does not
    depend on the order of the documents, on their partitions or on the number of threads.
    """
    width = phi.shape[1]
    phis, thetas, sums, unit = phi.reshape(-1), theta.reshape(-1), n_wt.reshape(-1), splat(scale)
    for word in range(stripe, len(starts) - 1, stripes):
        i, last, row = np.intp(starts[word]), starts[word + 1], word * width
        soon = word + 4 * stripes
        if soon < len(starts) - 1 and starts[soon] < starts[soon + 1]:
            for t in range(0, width, LANES):
                prefetch(phis, soon * width + t)
                prefetch(sums, soon * width + t)
                prefetch(sums, soon * width + t + LANES // 2)
        while i + 1 < last:
            a, b = np.intp(pairs[i, 0]) * width, np.intp(pairs[i + 1, 0]) * width
            of_a, of_b = splat(pairs[i, 1]), splat(pairs[i + 1, 1])
            for t in range(0, width, LANES):
                units = times(load(phis, row + t), unit)
                terms = times(times(load(thetas, a + t), of_a), units), times(times(load(thetas, b + t), of_b), units)
                add_rounded(sums, row + t, terms)
            i += 2
        if i < last:
            a, of_a = np.intp(pairs[i, 0]) * width, splat(pairs[i, 1])
            for t in range(0, width, LANES):
                units = times(load(phis, row + t), unit)
                add_rounded(sums, row + t, (times(times(load(thetas, a + t), of_a), units),))
