"""The sparse kernel: each document works on a short list of candidate topics, so its cost hardly grows with Φ.

The candidates are elected in two rounds. First all words vote. After a few iterations, the words that those topics
explain badly vote again, which finds the document's minor topics wherever in the tree they are.
"""

import threading
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch, writable
from hartm_spark.corpus.sparse_sums import Cells, SparseSums
from hartm_spark.em.kernels import votes
from hartm_spark.em.kernels.base import LEAST_Z, Evidence, ThetaUpdate
from hartm_spark.em.kernels.lookup import Lookup, by_topic, own_cell
from hartm_spark.em.kernels.mixture import Scratch, iterate, mix, scratch_for
from hartm_spark.em.kernels.simd import LANES, aligned, prefetch, splat, store
from hartm_spark.em.matrices import Matrix, SparseMatrix
from hartm_spark.runtime import jit

KN = {"k1": 12, "k2": 8, "m1": 16, "m2": 64, "it1": 3, "poor": 0.5, "new": 0.1, "ev": 1.0}
_RUN_CELLS = 20_000_000  # of Φ that one thread holds for its documents at a time
_working = threading.local()


class SparseKernel:
    """See `base.Kernel`. Its Θ is a CSR matrix. With no tolerance, or with a start, every topic is a candidate."""

    def __init__(self, phi: Matrix, kappa: np.ndarray) -> None:
        phi = phi if isinstance(phi, SparseMatrix) else SparseMatrix.of(phi)
        self._topics = phi.shape[1]
        self.shape = len(phi), self._topics + 1
        self._kappa = kappa if (kappa != 1).any() else None
        self._lookup = Lookup.of(phi)
        self.mean = (phi.own @ np.full(self._topics, 1 / self._topics, np.float32)) + phi.floor
        self._ballots = [votes.ballots(phi, self.mean, places) for places in (KN["m1"], KN["m2"])]

    def load(self, batch: Batch) -> Batch:
        return batch.widened()

    def infer(
        self, batch: Batch, start: np.ndarray | None, update: ThetaUpdate, evidence: Evidence | None = None
    ) -> tuple[sp.csr_array, np.ndarray]:
        batch = self.load(batch)
        if self._kappa is not None:
            batch = replace(batch, counts=batch.counts * self._kappa.take(batch.words))
        topics = self._topics
        short_list = start is None and update.tolerance > 0 and topics > KN["k1"] + KN["k2"]
        width = KN["k1"] + KN["k2"] if short_list else topics
        candidates = np.empty((len(batch), width), np.int32)
        theta = np.zeros((len(batch), width), np.float32)
        z = np.empty(len(batch.words), np.float32)
        if not short_list:
            candidates[:] = np.arange(topics)
            theta[:] = 1 / topics if start is None else start[:, :topics]
        padded = batch.indptr + LANES * np.arange(len(batch) + 1)
        first = 0
        while first < len(batch):
            last = max(int(np.searchsorted(padded, padded[first] + _RUN_CELLS // width, "right")) - 1, first + 1)
            rows = slice(first, last)
            entries = slice(batch.indptr[first], batch.indptr[last])
            own = evidence and Evidence(evidence.rows[rows], evidence.counts[rows])
            work = _Documents(self._lookup, batch.span(rows), own, candidates[rows], theta[rows], z[entries])
            if short_list:
                self._fit_short_lists(work, update)
            else:
                work.gather(0, width)
                work.fit(update)
            first = last
        held = theta > 0
        indptr = np.concatenate([[0], np.cumsum(held.sum(1))]).astype(np.int32)
        return sp.csr_array((theta[held], candidates[held], indptr), shape=(len(batch), topics)), z

    def _fit_short_lists(self, work: "_Documents", update: ThetaUpdate) -> None:
        batch = work.batch
        work.elect(self._ballots[0], batch.counts, 0, KN["k1"], self._topics, 1.0)
        if KN["k2"]:
            work.fit(replace(update, passes=min(KN["it1"], update.passes)))
            unexplained = 1 - work.z / (
                np.float32(KN["poor"]) * np.maximum(self.mean.take(batch.words), np.float32(1e-30))
            )
            work.elect(self._ballots[1], batch.counts * unexplained, KN["k1"], KN["k2"], self._topics, KN["new"])
        work.fit(update)

    def of_topic(self, batch: Batch, topics: np.ndarray) -> np.ndarray:
        """φ_wt of each entry, where t is its document's place in `topics`, (documents,)."""
        batch = self.load(batch)
        found = np.empty(len(batch.words), np.float32)
        _read_topic(self._lookup, batch.indptr, batch.words, writable(topics, np.int32), np.argsort(topics), found)
        return found

    def add_counts(
        self, batch: Batch, theta: sp.csr_array, z: np.ndarray, scale: float, n_wt: SparseSums, least: float = 0.0
    ) -> None:
        """Terms whose p(t|d,w) is at most `least` are left out. So a last column gets each word's whole count."""
        batch = self.load(batch)
        by_column = theta.tocsc()
        terms = int(np.diff(batch.indptr) @ np.minimum(np.diff(theta.indptr), 1 / least + 2 if least else np.inf))
        room = terms + 1
        cells = Cells(np.empty(self.shape[1] + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
        inverse = np.divide(1, z, out=np.zeros_like(z), where=z > LEAST_Z)
        documents = (writable(by_column.indptr, np.int64), writable(by_column.indices, np.int32), by_column.data)
        units = batch.weighted() * np.float32(scale)
        _count(self._lookup, (batch.indptr, batch.words, units, inverse), documents, np.float32(least), cells)
        n_wt.add(cells.trimmed())
        n_wt.add(self._word_totals(batch.words, units))

    def _word_totals(self, words: np.ndarray, units: np.ndarray) -> Cells:
        totals = np.zeros(self.shape[0])
        _add_by_word(words, units, totals)
        rows = np.flatnonzero(totals).astype(np.int32)
        return Cells(np.append(np.zeros(self.shape[1], np.int64), len(rows)), rows, totals[rows])


class _Documents:
    """Some documents while they are fitted. `candidates`, `theta`, both (documents, seats), and `z` change in place.

    Each document has a run for each seat: that topic's φ of its words, then its evidence, then zeros.
    """

    def __init__(
        self,
        lookup: Lookup,
        batch: Batch,
        evidence: Evidence | None,
        candidates: np.ndarray,
        theta: np.ndarray,
        z: np.ndarray,
    ) -> None:
        self.batch = batch
        self.z = z
        self._lookup = lookup
        self._candidates = candidates
        self._theta = theta
        rows = np.zeros((0, 0)) if evidence is None else evidence.rows
        counts = np.zeros(len(batch)) if evidence is None else evidence.counts
        self._evidence = writable(rows, np.float32), writable(counts, np.float32)
        lengths = np.diff(batch.indptr)
        strides = (lengths + (counts > 0) + LANES - 1) // LANES * LANES
        self._offsets = np.concatenate([[0], np.cumsum(strides)])
        self._runs = _space(int(self._offsets[-1]) * candidates.shape[1])
        self._floor = lookup.floor.take(batch.words)
        self._scratch = scratch_for(int(lengths.max()), candidates.shape[1])

    def elect(
        self, ballots: np.ndarray, weights: np.ndarray, seated: int, seats: int, topics: int, share: float
    ) -> None:
        """Fill so many more seats, and give them this `share` of each mixture."""
        batch = self.batch
        rows, counts = self._evidence
        head_start = rows[:0] if seated or not len(rows) else rows[:, :topics] * (KN["ev"] * counts[:, None])
        working = np.empty(topics, np.float32), np.empty(seats, np.float32)
        table = ballots, ballots.view(np.float32)
        votes.elect(batch.indptr, batch.words, weights, *table, head_start, seated, seats, *working, self._candidates)
        new = slice(seated, seated + seats)
        self._theta[:, new] = (self._candidates[:, new] >= 0) * np.float32(share / seats)
        self.gather(seated, seats)

    def gather(self, seated: int, seats: int) -> None:
        order = by_topic(self._candidates[:, seated : seated + seats].ravel(), len(self._lookup.bitmap))
        documents, places = np.divmod(order, seats)
        entries = self.batch.indptr, self.batch.words, self._floor
        _gather(self._lookup, entries, self._candidates, documents, seated + places, self._offsets, self._runs)

    def fit(self, update: ThetaUpdate) -> None:
        prior = writable(update.prior, np.float32)
        gain = np.ones_like(prior) if update.gain is None else writable(update.gain, np.float32)
        _fit(
            (self.batch.indptr, self.batch.counts),
            (self._candidates, self._offsets, self._runs),
            (prior, gain, int(update.passes), float(update.tolerance)),
            self._evidence,
            self._scratch,
            self._theta,
            self.z,
        )


def _space(cells: int) -> np.ndarray:
    """This thread's memory for runs. It is kept, because fresh pages would cost as much as filling them."""
    if len(getattr(_working, "runs", ())) <= cells:
        _working.runs = aligned(max(cells + 1, _RUN_CELLS))
    return _working.runs


@jit
def _gather(
    lookup: Lookup,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray],
    candidates: np.ndarray,
    documents: np.ndarray,
    seats: np.ndarray,
    offsets: np.ndarray,
    runs: np.ndarray,
) -> None:
    """Fill the runs of these pairs of a document and a seat, which come ordered by topic."""
    indptr, words, floor = entries
    width = candidates.shape[1]
    for pair in range(len(documents)):
        following = documents[min(pair + 1, len(documents) - 1)]
        for entry in range(indptr[following], indptr[following + 1], LANES):
            prefetch(words, entry)
            prefetch(floor, entry)
        d = documents[pair]
        topic = candidates[d, seats[pair]]
        stride = offsets[d + 1] - offsets[d]
        run = offsets[d] * width + seats[pair] * stride
        if stride:
            store(runs, run + stride - LANES, splat(np.float32(0)))
        shift = run - indptr[d]
        for entry in range(indptr[d], indptr[d + 1]):
            i = np.uint64(entry)
            runs[np.uint64(shift + entry)] = own_cell(lookup, topic, words[i]) + floor[i]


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
    """Iterate each document's mixture over the seats where `theta` is above zero. The rest is as in `dense.infer`."""
    indptr, counts = batch
    candidates, offsets, all_runs = gathered
    prior, gain, passes, tolerance = update
    evidence_rows, evidence_counts = evidence
    _, starts, n, ratio, sums, live, weights, n_td, priors, gains = scratch
    width = theta.shape[1]
    zero = np.float32(0)

    for d in range(len(indptr) - 1):
        first = indptr[d]
        length = indptr[d + 1] - first
        stride = offsets[d + 1] - offsets[d]
        runs = all_runs[offsets[d] * width :]
        mass = evidence_counts[d]
        for i in range(length):
            n[i] = counts[np.uint64(first + i)]
            mass += n[i]
        store(n, length, splat(zero))
        n[length] = evidence_counts[d]
        seated = 0
        start_total = zero
        for seat in range(width):
            if theta[d, seat] > 0:
                topic = candidates[d, seat]
                live[seated] = seat
                weights[seated] = theta[d, seat]
                priors[seated] = prior[topic]
                gains[seated] = gain[topic]
                if evidence_counts[d] > 0:
                    runs[seat * stride + length] = evidence_rows[d, topic]
                start_total += theta[d, seat]
                theta[d, seat] = 0
                seated += 1
        if not seated:
            for i in range(length):
                z[np.uint64(first + i)] = 0
            continue
        for k in range(seated):
            weights[k] /= start_total
        for k in range(seated, seated + 4):  # The padding has no weight, but its runs must hold numbers.
            live[k] = live[0]
            weights[k] = priors[k] = 0
        mix(runs, stride, live, weights, seated, sums)
        own = (runs, starts, n, ratio, sums, live, weights, n_td, priors, gains)
        alive, total = iterate(own, stride, seated, mass, passes, tolerance)
        for k in range(alive):
            theta[d, live[k]] = weights[k] / total
        for i in range(length):
            z[np.uint64(first + i)] = sums[i] / total


@jit
def _count(
    lookup: Lookup,
    entries: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    theta: tuple[np.ndarray, np.ndarray, np.ndarray],
    least: np.float32,
    cells: Cells,
) -> None:
    """List the terms n_dw p(t|d,w) whose p(t|d,w) is above `least`, rounded to whole units.

    Args:
        entries: where each document starts; and of each entry, its word, its n_dw in units, and 1 / Z_dw.
        theta: the three arrays of a CSC matrix.
        cells: overwritten. It needs one place more than it gets terms.
    """
    indptr, words, units, inverse = entries
    topic_starts, documents, shares = theta
    filled = np.uint64(0)
    for topic in range(len(topic_starts) - 1):
        cells.starts[topic] = filled
        for pair in range(topic_starts[topic], topic_starts[topic + 1]):
            following = documents[min(pair + 1, len(documents) - 1)]
            for entry in range(indptr[following], indptr[following + 1], LANES):
                prefetch(words, entry)
                prefetch(units, entry)
                prefetch(inverse, entry)
            d = documents[pair]
            share = shares[pair]
            for entry in range(indptr[d], indptr[d + 1]):
                i = np.uint64(entry)
                word = words[i]
                p = (own_cell(lookup, topic, word) + lookup.floor[np.uint64(word)]) * share * inverse[i]
                cells.rows[filled] = word
                cells.values[filled] = np.rint(p * units[i])
                filled += np.uint64(p > least)
    cells.starts[-2] = cells.starts[-1] = filled


@jit
def _add_by_word(words: np.ndarray, units: np.ndarray, totals: np.ndarray) -> None:
    for entry in range(len(words)):
        totals[np.uint64(words[entry])] += np.rint(units[entry])


@jit
def _read_topic(
    lookup: Lookup, indptr: np.ndarray, words: np.ndarray, topics: np.ndarray, order: np.ndarray, found: np.ndarray
) -> None:
    for d in order:
        for entry in range(indptr[d], indptr[d + 1]):
            word = words[np.uint64(entry)]
            found[np.uint64(entry)] = own_cell(lookup, topics[d], word) + lookup.floor[np.uint64(word)]
