"""The arithmetic of EM on a sparse Φ and n_wt. See `dense_form` for what each method gives.

A count that is too small to keep apart goes to its word's floor, where all topics share it. So no token is lost.
"""

import numpy as np

from hartm_spark.corpus.budget import MOST_CELLS_OF_WORD
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.sparse_sums import side_by_side, summed
from hartm_spark.em.init.embedding import document_frequencies
from hartm_spark.em.matrices import Matrix, SparseMatrix, sparse, word_sums
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem
from hartm_spark.em.regularizers.pseudodocuments import Block
from hartm_spark.em.regularizers.terms import Rule
from hartm_spark.em.topic_sums import normalized, topic_sums
from hartm_spark.runtime import in_ranges, jit

# A count is kept apart if it is above both of these. They are ratios, since weights can give counts any unit.
_LEAST_OF_ENTRY = 0.02  # of the mean n_dw
_LEAST_OF_MEAN = 0.02  # of the word's mean over the topics
_TRANSPOSED_CELLS = 15_000_000  # at a time
SPARSE_KINDS = ("phi_smoothing", "phi_sparsing", "decorrelation", "theta_sparsing", "topic_selection")
"""The regularizers that work in this form, when they apply to all topics, words and modalities."""


class SparseForm:
    kind = SparseMatrix

    def __init__(self, problem: Problem, plan: LevelPlan, guidance: Matrix | None) -> None:
        words = problem.words
        self._words = words
        self._topics = plan.topics
        self._rules = [rule for rule in plan.rules if not rule.of_theta]
        self._guidance = None if guidance is None else sparse(guidance)
        sizes = [modality.stop - modality.start for modality in words.modalities]
        self._modality = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)  # of each word
        self._mean_entry = float(problem.n_w.sum(dtype=np.float64)) / problem.entries
        # With the old counts, or a small update would keep every cell of the words that it lacks.
        self._least = self._least_counts(problem.n_w if guidance is None else problem.n_w + word_sums(guidance))

    def counts(self, units: Csr, scale: float) -> SparseMatrix:
        totals = units.span(self._topics, self._topics + 1)
        n_w = np.bincount(totals.indices, totals.values, len(self._least)) / scale
        return self._pruned(units.span(0, self._topics), np.full(len(n_w), 1 / scale, np.float32), n_w)

    def add(self, n_wt: SparseMatrix, more: SparseMatrix, weight: float = 1.0) -> SparseMatrix:
        n_wt.own.data *= np.float32(weight)
        own = summed([n_wt.arrays(), more.arrays()], len(n_wt), np.float32)
        return SparseMatrix(own.transposed(len(n_wt)), np.float32(weight) * n_wt.floor + more.floor)

    def first_counts(self, phi: SparseMatrix, n_w: np.ndarray) -> SparseMatrix:
        return self.with_totals(phi, n_w, phi)

    def with_totals(self, n_wt: SparseMatrix, n_w: np.ndarray, phi: SparseMatrix) -> SparseMatrix:
        return self._pruned(n_wt.arrays(), n_w / np.maximum(word_sums(n_wt), np.float32(1e-20)), n_w)

    def topic_sizes(self, n_wt: SparseMatrix) -> np.ndarray:
        return self._words.kappa @ n_wt.own + self._words.kappa @ n_wt.floor

    def next_phi(self, n_wt: SparseMatrix, phi: SparseMatrix, blocks: list[Block], done: int) -> Matrix:
        more = self._on_own_cells(phi, blocks)
        terms = [n_wt, more] if self._guidance is None else [n_wt, more, self._guidance]
        floor = np.array([term.floor for term in terms], np.float64).sum(0)
        modalities = self._words.modalities
        n_t = np.column_stack([sum(topic_sums(term, one.rows) for term in terms) for one in modalities])
        shift = np.zeros(len(floor))
        for rule in (rule for rule in self._rules if rule.active(done)):
            if rule.kind == "decorrelation":
                floor += self._decorrelate(rule, phi, n_t, more.own.data)
            else:
                shift += self._smoothing(rule, n_t)
        counts = summed([term.arrays() for term in terms], len(floor), np.float32)
        ones = np.ones(len(floor), np.float32)
        own, (_, dropped) = _without_small(counts, ones, self._least)
        del counts
        floor = np.maximum(floor, 0) + dropped / self._topics + shift
        if (floor < 0).any():  # Sparsing has taken the whole floor of some words, and goes on to their own cells.
            own.values[:] += np.minimum(floor, 0)[own.indices]
            own = _without_small(own, ones, np.zeros_like(ones))[0]
        return self._normalized(own, np.maximum(floor, 0))

    def _on_own_cells(self, phi: SparseMatrix, blocks: list[Block]) -> SparseMatrix:
        """The pseudodocuments' counts, with a place for each of Φ's own cells. It empties `blocks`."""
        starts, rows, _ = phi.arrays()
        counts = np.zeros(len(rows), np.float32)
        floor = np.zeros(len(phi), np.float32)
        ends = starts[:-1].copy()
        for block in blocks:
            _append(block.counts, block.lengths, ends, counts)
            floor[block.rows] = block.rest / self._topics
        blocks.clear()
        return SparseMatrix(Csr(starts, rows, counts).transposed(len(phi)), floor)

    def _smoothing(self, rule: Rule, n_t: np.ndarray) -> np.ndarray:
        """r_wt of R_2, (words,). `n_t` is (topics, modalities)."""
        taus = []
        for modality, sizes in zip(self._words.modalities, n_t.T, strict=True):
            kappa = modality.coefficient or 1.0
            taus.append(rule.coefficient(kappa * float(sizes.mean())) / kappa / (modality.stop - modality.start))
        return np.array(taus)[self._modality] * (1 if rule.kind == "phi_smoothing" else -1)

    def _decorrelate(self, rule: Rule, phi: SparseMatrix, n_t: np.ndarray, more: np.ndarray) -> np.ndarray:
        """Add r_wt, as `terms` defines it, to `more`. Returns the floor's, (words,), as in the mean topic."""
        cells = phi.arrays()
        sums = word_sums(phi)
        of_words = phi.floor, sums, self._modality
        if rule.tau is None:
            others = sums - phi.floor
            overlaps = np.zeros_like(n_t) + np.bincount(self._modality, phi.floor * others)
            in_ranges(lambda first, last: _add_overlaps(cells, first, last, of_words, overlaps), self._topics)
            slopes = rule.share * n_t / np.maximum(overlaps, 1e-12)
            limits = 0.5 * n_t
        else:
            kappas = np.array([modality.coefficient or 1.0 for modality in self._words.modalities])
            slopes = np.zeros_like(n_t) + rule.tau / kappas
            limits = np.full_like(n_t, np.inf)
        in_ranges(lambda first, last: _subtract(cells, first, last, of_words, slopes, limits, more), self._topics)
        return -phi.floor * np.minimum(slopes.mean(0)[self._modality] * sums, limits.mean(0)[self._modality])

    def _least_counts(self, n_w: np.ndarray) -> np.ndarray:
        """(words,): what a cell must exceed, for words with these totals. A rare word keeps its main topics."""
        least = np.maximum(_LEAST_OF_ENTRY * self._mean_entry, _LEAST_OF_MEAN * n_w / self._topics)
        return np.minimum(least, n_w / 4).astype(np.float32)

    def _pruned(self, cells: Csr, factors: np.ndarray, n_w: np.ndarray) -> SparseMatrix:
        """Each row times its factor, with a floor that brings it to its total `n_w`."""
        own, sums = _without_small(cells, factors.astype(np.float32), self._least_counts(n_w))
        return SparseMatrix(own.transposed(len(n_w)), (np.maximum(n_w - sums[0], 0) / self._topics).astype(np.float32))

    def _normalized(self, own: Csr, floor: np.ndarray) -> Matrix:
        """The floor has the same share in every topic: that which it has in the mean topic."""
        modalities = [modality.rows for modality in self._words.modalities]
        phi = SparseMatrix(own.transposed(len(floor)), floor.astype(np.float32))
        sums = word_sums(phi)
        for rows in modalities:
            phi.floor[rows] *= self._topics / max(sums[rows].sum(dtype=np.float64), 1e-30)
        return normalized(phi, modalities)


def _without_small(cells: Csr, factors: np.ndarray, least: np.ndarray) -> tuple[Csr, np.ndarray]:
    """The cells that are above `least` when multiplied by `factors`, both (words,), and among their word's largest.

    Also returns (2, words): each word's sum of the cells that stay, and of those that go.
    """
    if len(cells.starts) - 1 > MOST_CELLS_OF_WORD:
        least = np.maximum(least, _largest_left_out(cells, len(least)) * factors)

    def prune(first: int, last: int) -> tuple[Csr, np.ndarray]:
        given = cells.span(first, last)
        kept = Csr(
            given.starts.copy(), np.empty(len(given.indices), np.int32), np.empty(len(given.indices), np.float32)
        )
        sums = np.zeros((len(least), 2), np.float32)
        _keep_large(given, factors, least, kept, sums)
        return kept.trimmed(), sums

    parts, sums = map(list, zip(*in_ranges(prune, len(cells.starts) - 1), strict=True))
    return side_by_side(parts), np.array(sums).sum(0, dtype=np.float64).T


def _largest_left_out(cells: Csr, words: int) -> np.ndarray:
    """(words,): each one's largest cell after the most that it may keep, or 0."""
    matrix = cells.transposed(words)
    sizes = document_frequencies(matrix.T)
    crowded = np.flatnonzero(sizes > MOST_CELLS_OF_WORD)
    found = np.zeros(words, np.float32)
    for some in np.array_split(crowded, sizes[crowded].sum() // _TRANSPOSED_CELLS + 1):
        rows = matrix[some].tocsr()
        for word, first, last in zip(some, rows.indptr, rows.indptr[1:], strict=False):
            found[word] = np.partition(rows.data[first:last], -MOST_CELLS_OF_WORD - 1)[-MOST_CELLS_OF_WORD - 1]
    return found


@jit
def _keep_large(cells: Csr, factors: np.ndarray, least: np.ndarray, kept: Csr, sums: np.ndarray) -> None:
    filled = np.uint64(0)
    for topic in range(len(cells.starts) - 1):
        for cell in range(cells.starts[topic], cells.starts[topic + 1]):
            word = np.uint64(cells.indices[np.uint64(cell)])
            value = cells.values[np.uint64(cell)] * factors[word]
            stays = np.uint64(value > least[word])
            kept.indices[filled] = word
            kept.values[filled] = value
            sums[word, np.uint64(1) - stays] += value
            filled += stays
        kept.starts[topic + 1] = filled


@jit
def _append(values: np.ndarray, lengths: np.ndarray, ends: np.ndarray, target: np.ndarray) -> None:
    """Copy each topic's values to its place `ends[topic]` in `target`, and move that place on."""
    taken = 0
    for topic in range(len(lengths)):
        for i in range(lengths[topic]):
            target[np.uint64(ends[topic] + i)] = values[np.uint64(taken + i)]
        taken += lengths[topic]
        ends[topic] += lengths[topic]


@jit
def _add_overlaps(phi: Csr, first: int, last: int, of_words: tuple[np.ndarray, ...], overlaps: np.ndarray) -> None:
    """What the own cells add to Σ_w φ_wt Σ_{s≠t} φ_ws. `of_words` has Φ's floor, its row sums and the modalities."""
    floor, sums, modality = of_words
    for topic in range(first, last):
        for cell in range(phi.starts[topic], phi.starts[topic + 1]):
            word = np.uint64(phi.indices[np.uint64(cell)])
            own = phi.values[np.uint64(cell)]
            overlaps[topic, np.uint64(modality[word])] += own * (sums[word] - own - 2 * floor[word])


@jit
def _subtract(
    phi: Csr,
    first: int,
    last: int,
    of_words: tuple[np.ndarray, ...],
    slopes: np.ndarray,
    limits: np.ndarray,
    counts: np.ndarray,
) -> None:
    """counts -= own_wt min(slope Σ_{s≠t} φ_ws, limit), with a slope and a limit for each topic and modality."""
    floor, sums, modality = of_words
    for topic in range(first, last):
        for cell in range(phi.starts[topic], phi.starts[topic + 1]):
            word = np.uint64(phi.indices[np.uint64(cell)])
            own = phi.values[np.uint64(cell)]
            at = topic, np.uint64(modality[word])
            counts[np.uint64(cell)] -= own * min(slopes[at] * (sums[word] - own - floor[word]), limits[at])
