"""The sparse kernel: each document works on a short list of topics, so its cost hardly grows with their number.

A document's words choose the list. They may name any topic, in any branch of the tree.
"""

import threading
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import scipy.sparse as sp
from numba.cpython.unsafe.numbers import trailing_zeros

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.sparse_sums import SparseSums
from hartm_spark.em.kernels.base import LEAST_Z, Evidence, ThetaUpdate
from hartm_spark.em.kernels.lookup import Lookup
from hartm_spark.em.kernels.mixture import Scratch, iterate, mix, scratch_for
from hartm_spark.em.kernels.short_lists import StrongestTopics
from hartm_spark.em.kernels.simd import LANES, aligned, lanes_above, load, prefetch, splat, store, times
from hartm_spark.em.matrices import SparseMatrix
from hartm_spark.runtime import jit

SHORT_LIST = 12
"""The most topics that a document has. A stored model's answers depend on it, and on how the lists are chosen."""
_NEAREST = 4  # the slots that a document's vector fills
_LEAST_TERM = 0.02  # A smaller p(t|d,w) is not counted for its topic, and goes to the word's floor.
_RUN_CELLS = 20_000_000  # of Φ that one thread holds for its documents at a time
_working = threading.local()


class SparseKernel:
    """See `base.Kernel`. With a tolerance of 0, or with a start, all topics are on the list and all terms count.

    Its Θ is a CSR matrix. Its n_wt has a last column for each word's whole count, so that the rest is known.
    """

    def __init__(self, phi: SparseMatrix, kappa: np.ndarray) -> None:
        self._topics = phi.shape[1]
        self.shape = len(phi), self._topics + 1
        self._kappa = kappa if (kappa != 1).any() else None
        self._lookup = Lookup.of(phi)
        self._strongest = StrongestTopics.of(phi)

    def load(self, batch: Batch) -> Batch:
        return batch.widened()

    def infer(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None = None
    ) -> tuple[sp.csr_array, np.ndarray]:
        return self._joined([(group.mixtures(), group.z) for group in self._fitted(batch, start, update, evidence)])

    def learn(
        self, batch: Batch, update: ThetaUpdate, evidence: Evidence | None, scale: float, n_wt: SparseSums
    ) -> tuple[sp.csr_array, np.ndarray]:
        found = []
        totals = np.zeros(self.shape[0])
        for group in self._fitted(batch, None, update, evidence):
            n_wt.add(group.terms(scale, _LEAST_TERM if update.tolerance else 0.0, totals))
            found.append((group.mixtures(), group.z))
        words = np.flatnonzero(totals).astype(np.int32)
        n_wt.add(Csr(np.append(np.zeros(self.shape[1], np.int64), len(words)), words, totals[words]))
        return self._joined(found)

    def copy_cells(self, batch: Batch, topics: np.ndarray, found: np.ndarray) -> None:
        """See `dense.copy_cells`."""
        places = batch.indptr[:-1, None] + len(batch.words) * np.arange(topics.shape[1])
        self._lookup.copy(self.load(batch), topics, places, found.ravel())

    def _fitted(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None
    ) -> Iterator["_Group"]:
        """The documents in groups. Each must be used before the next, which takes over its memory."""
        batch = self.load(batch)
        short = start is None and update.tolerance > 0 and self._topics > SHORT_LIST
        for rows in _spans(batch, SHORT_LIST if short else self._topics):
            some = batch.span(rows)
            counts = some.counts if self._kappa is None else some.counts * self._kappa.take(some.words)
            if short:
                lists = self._strongest.short_lists(replace(some, counts=counts), _nearest(evidence, rows), SHORT_LIST)
                theta = lists >= 0
            else:
                lists = np.tile(np.arange(self._topics, dtype=np.int32), (len(some), 1))
                theta = lists >= 0 if start is None else start[rows, : self._topics]
            group = _Group(self._lookup, some, lists, np.array(theta, np.float32))
            filled_slots = np.where(lists >= 0, lists, np.maximum(lists[:, :1], 0))
            group.fit(counts, update, evidence and Evidence(evidence.among(rows, filled_slots), evidence.counts[rows]))
            yield group

    def _joined(self, found: list[tuple[sp.csr_array, np.ndarray]]) -> tuple[sp.csr_array, np.ndarray]:
        if len(found) == 1:
            return found[0]
        thetas, zs = zip(
            (sp.csr_array((0, self._topics), dtype=np.float32), np.zeros(0, np.float32)), *found, strict=True
        )
        return sp.vstack(thetas, format="csr"), np.concatenate(zs)


def _nearest(evidence: Evidence | None, documents: slice) -> np.ndarray:
    """(documents, some slots): the topics that are on the lists whatever the words say, or -1."""
    if evidence is None:
        return np.zeros((documents.stop - documents.start, 0), np.int32)
    return np.where(evidence.counts[documents, None] > 0, evidence.nearest(documents, _NEAREST), -1)


def _spans(batch: Batch, slots: int) -> Iterator[slice]:
    """Consecutive documents whose runs fit in a thread's memory, in spans of even size."""
    padded = batch.indptr + LANES * np.arange(len(batch) + 1)
    size = padded[-1] / max(np.ceil(padded[-1] * slots / _RUN_CELLS), 1)
    first = 0
    while first < len(batch):
        last = min(int(np.searchsorted(padded, padded[first] + size)), len(batch))
        yield slice(first, last)
        first = last


class _Group:
    """Some documents, each with a run for every topic on its list: φ of its words, its evidence, and zeros.

    `lists` has those topics, or -1 for an empty slot, and `theta` their first weights. Both are (documents, slots).
    """

    def __init__(self, lookup: Lookup, batch: Batch, lists: np.ndarray, theta: np.ndarray) -> None:
        self.z = np.empty(len(batch.words), np.float32)
        self._batch = batch
        self._lists = lists
        self._theta = theta
        self._topics = len(lookup.bitmap)
        slots = lists.shape[1]
        strides = (np.diff(batch.indptr) + LANES) // LANES * LANES
        self._places = (np.cumsum(strides) - strides)[:, None] * slots + strides[:, None] * np.arange(slots)
        self._runs = _memory(int(strides.sum()) * slots)
        lookup.copy(batch, np.where(theta > 0, lists, -1), self._places, self._runs)

    def fit(self, counts: np.ndarray, update: ThetaUpdate, evidence: Evidence | None) -> None:
        """`counts` has κ_m n_dw of each entry. The evidence has a column for each slot."""
        indptr = self._batch.indptr
        prior = writable(update.prior, np.float32)
        gain = np.ones_like(prior) if update.gain is None else writable(update.gain, np.float32)
        evidence = evidence or Evidence(np.zeros((0, 0)), np.zeros(len(self._batch)))
        _fit(
            (indptr, counts),
            (self._lists, self._places, self._runs),
            (prior, gain, int(update.passes), float(update.tolerance)),
            (writable(evidence.rows, np.float32), writable(evidence.counts, np.float32)),
            scratch_for(int(np.diff(indptr).max()), self._lists.shape[1]),
            self._theta,
            self.z,
        )

    def mixtures(self) -> sp.csr_array:
        held = self._theta > 0
        indptr = np.append(0, np.cumsum(held.sum(1))).astype(np.int32)
        return sp.csr_array((self._theta[held], self._lists[held], indptr), shape=(len(held), self._topics))

    def terms(self, scale: float, least: float, totals: np.ndarray) -> Csr:
        """Each n_dw p(t|d,w) whose p is above `least`, in whole units. The words' counts are added to `totals`."""
        batch = self._batch
        held = self._theta > 0
        topics = self._lists[held]
        order = np.argsort(topics.astype(np.uint16), kind="stable")
        pairs = np.nonzero(held)[0][order], self._places[held][order], self._theta[held][order]
        pair_starts = np.append(0, np.cumsum(np.bincount(topics, minlength=self._topics + 1)))
        room = int(np.diff(batch.indptr) @ held.sum(1))
        cells = Csr(np.empty_like(pair_starts), np.empty(room, np.int32), np.empty(room, np.float32))
        units = batch.weighted() * np.float32(scale)
        inverse = np.zeros(len(self.z) + LANES, np.float32)
        np.divide(1, self.z, out=inverse[:-LANES], where=self.z > LEAST_Z)
        entries = batch.indptr, batch.words, units, inverse
        _list_terms(entries, pair_starts, pairs, self._runs, np.float32(least), cells, totals)
        return cells.trimmed()


def _memory(cells: int) -> np.ndarray:
    """This thread's memory for runs. It is kept, because fresh pages would cost as much as filling them."""
    if len(getattr(_working, "runs", ())) < cells:
        _working.runs = aligned(cells + cells // 4)
    return _working.runs


@jit
def _fit(
    batch: tuple[np.ndarray, np.ndarray],
    gathered: tuple[np.ndarray, np.ndarray, np.ndarray],
    update: tuple[np.ndarray, np.ndarray, int, float],
    evidence: tuple[np.ndarray, np.ndarray],
    scratch: Scratch,
    theta: np.ndarray,
    z: np.ndarray,
) -> None:
    """Iterate each document's mixture over the slots where `theta` is above zero. The rest is as in `dense.infer`."""
    indptr, counts = batch
    lists, places, all_runs = gathered
    prior, gain, passes, tolerance = update
    evidence_rows, evidence_counts = evidence
    _, starts, n, ratio, sums, live, weights, n_td, priors, gains = scratch
    width = theta.shape[1]
    zero = np.float32(0)

    for d in range(len(indptr) - 1):
        first = indptr[d]
        length = indptr[d + 1] - first
        stride = (length + LANES) // LANES * LANES
        runs = all_runs[places[d, 0] :]
        mass = evidence_counts[d]
        for i in range(length):
            n[i] = counts[np.uint64(first + i)]
            mass += n[i]
        store(n, length, splat(zero))
        n[length] = evidence_counts[d]
        filled_slots = 0
        start_total = zero
        for slot in range(width):
            if theta[d, slot] > 0:
                topic = lists[d, slot]
                live[filled_slots] = slot
                weights[filled_slots] = theta[d, slot]
                priors[filled_slots] = prior[topic]
                gains[filled_slots] = gain[topic]
                for i in range(length, stride):
                    runs[np.uint64(slot * stride + i)] = 0
                if evidence_counts[d] > 0:
                    runs[slot * stride + length] = evidence_rows[d, slot]
                start_total += theta[d, slot]
                theta[d, slot] = 0
                filled_slots += 1
        if not filled_slots:
            for i in range(length):
                z[np.uint64(first + i)] = 0
            continue
        for k in range(filled_slots):
            weights[k] /= start_total
        for k in range(filled_slots, filled_slots + 4):  # The padding has no weight, but its runs must hold numbers.
            live[k] = live[0]
            weights[k] = priors[k] = 0
        mix(runs, stride, live, weights, filled_slots, sums)
        own = (runs, starts, n, ratio, sums, live, weights, n_td, priors, gains)
        alive, total = iterate(own, stride, filled_slots, mass, passes, tolerance)
        for k in range(alive):
            theta[d, live[k]] = weights[k] / total
        for i in range(length):
            z[np.uint64(first + i)] = sums[i] / total


@jit
def _list_terms(
    entries: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    pair_starts: np.ndarray,
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    runs: np.ndarray,
    least: np.float32,
    cells: Csr,
    totals: np.ndarray,
) -> None:
    """See `_Group.terms`.

    Args:
        entries: where each document starts; and of each entry, its word, its n_dw in units, and 1 / Z_dw, padded.
        pair_starts, pairs: topic by topic, each document that has it, where its run starts, and its θ_td.
        cells: overwritten.
    """
    indptr, words, units, inverse = entries
    documents, places, shares = pairs
    for entry in range(len(words)):
        totals[np.uint64(words[entry])] += np.rint(units[entry])
    filled = np.uint64(0)
    for topic in range(len(pair_starts) - 1):
        cells.starts[topic] = filled
        for pair in range(pair_starts[topic], pair_starts[topic + 1]):
            following = min(pair + 1, len(documents) - 1)
            first = indptr[documents[following]]
            for entry in range(first, indptr[documents[following] + 1], LANES):
                prefetch(runs, places[following] + entry - first)
                prefetch(words, entry)
                prefetch(units, entry)
                prefetch(inverse, entry)
            d = documents[pair]
            share = shares[pair]
            shift = places[pair] - indptr[d]
            end = indptr[d + 1]
            for base in range(indptr[d], end, 64):
                large = np.uint64(0)  # a bit for each entry. The run's padding and evidence are masked off.
                for entry in range(base, min(base + 64, end), LANES):
                    p = times(times(load(runs, shift + entry), splat(share)), load(inverse, entry))
                    large |= lanes_above(p, splat(least)) << np.uint64(entry - base)
                large &= ~np.uint64(0) >> np.uint64(max(base + 64 - end, 0))
                while large:
                    i = np.uint64(base) + trailing_zeros(large)
                    large &= large - np.uint64(1)
                    cells.indices[filled] = words[i]
                    cells.values[filled] = np.rint(runs[np.uint64(shift + np.intp(i))] * share * inverse[i] * units[i])
                    filled += np.uint64(1)
    cells.starts[-1] = filled
