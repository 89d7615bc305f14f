"""The iteration of one document's mixture, equation (3), which the dense and the sparse kernel share.

The document's rows of Φ come transposed, so that a topic is one contiguous run. One sweep over a run then serves
twice: a dot product gives n_td, and its new weight goes straight into the next Z.

These functions are compiled into their callers, so after a change here, delete the __pycache__ folder.
"""

from typing import Any

import numpy as np

from hartm_spark.em.kernels.base import LEAST_Z, RULED_OUT_TOKENS, TINY
from hartm_spark.em.kernels.simd import (
    LANES,
    aligned,
    divided,
    four_sums,
    load,
    multiply_add,
    plus,
    splat,
    store,
    store_four,
    times,
    where_above,
)
from hartm_spark.runtime import inlined

Scratch = tuple[np.ndarray, ...]
"""`runs`, (topics, stride), flattened: the document's rows of Φ.

Of each entry: `starts`, free for the kernel's use; `n`, its κ_m n_dw; `ratio`, n_dw / Z_dw; `sums`, Z_dw times a total.
Of each live topic: `live`, its run; `weights`, θ times that total; `n_td`; `priors`; `gains`.
Zeros pad the entries to the stride, and `weights` and `priors` to a multiple of four.
"""


def scratch_for(longest: int, width: int) -> Scratch:
    """The working arrays for documents of up to `longest` entries and `width` topics.

    They are made here, since each NumPy call inside a compiled function can add a second of compiling.
    """
    entries = (longest // LANES + 2) * LANES  # with room for the evidence, and for one whole vector after it
    topics = width + LANES
    space = aligned(4 * topics + (3 + width) * entries)
    of_topics = space[: 4 * topics].reshape(4, topics)
    of_entries = space[4 * topics : -width * entries].reshape(3, entries)
    runs = space[-width * entries :]
    return runs, np.zeros(entries + LANES, np.intp), *of_entries, np.zeros(topics, np.intp), *of_topics


@inlined
def iterate(
    scratch: Scratch, stride: int, topics: int, mass: np.float32, passes: int, tolerance: float
) -> tuple[int, np.float32]:
    """Repeat θ_td = norm_t(gain_t n_td + prior_t), from `topics` live topics whose weights sum to 1.

    With a tolerance, it stops once θ moves less than that, and drops the topics that it has ruled out.
    `mass` is the sum of `n`. Returns how many topics still live, and the total of their weights.
    """
    runs, _, n, ratio, sums, live, weights, n_td, priors, gains = scratch
    zero = np.float32(0)
    tiny = np.float32(TINY)
    alive = topics
    total = np.float32(1)
    faint = np.float32(min(RULED_OUT_TOKENS, 10 * tolerance * float(mass) / topics))

    for _pass in range(passes if mass > 0 else 0):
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
            mix(runs, stride, live, weights, alive, sums)
            break
        growth = new_total / total
        total = new_total
        if tolerance == 0:
            for k in range(0, alive, 4):
                store_four(weights, k, load(n_td, k))
            continue
        moved = zero
        kept = np.uint64(0)
        for place in range(np.uint64(alive)):
            before, now, prior = weights[place] * growth, n_td[place], priors[place]
            moved += abs(now - before)
            live[kept] = live[place]
            weights[kept] = now
            priors[kept] = prior
            gains[kept] = gains[place]
            kept += np.uint64((now >= faint) | (now >= before) | (prior > 0))
        alive = max(int(np.intp(kept)), 1)
        store_four(weights, alive, splat(zero))
        store_four(priors, alive, splat(zero))
        if moved < tolerance * total:
            break

    if tolerance > 0:  # Z still holds the topics that were dropped last.
        total = _total(weights, alive)
        mix(runs, stride, live, weights, alive, sums)
    return alive, total


@inlined
def _total(weights: np.ndarray, alive: int) -> np.float32:
    a = b = c = e = np.float32(0)
    for k in range(0, alive, 4):
        four = _four(weights, k)
        a, b, c, e = a + four[0], b + four[1], c + four[2], e + four[3]
    return (a + b) + (c + e)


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
def mix(runs: np.ndarray, stride: int, live: np.ndarray, weights: np.ndarray, alive: int, sums: np.ndarray) -> None:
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
