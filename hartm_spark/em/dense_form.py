"""The arithmetic of EM on a dense Φ and n_wt. `sparse_form` has the same methods."""

import numpy as np

from hartm_spark.em.matrices import Matrix, dense
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem
from hartm_spark.em.regularizers.pseudodocuments import Block
from hartm_spark.em.regularizers.terms import update_phi
from hartm_spark.runtime import in_row_blocks, in_threads


class DenseForm:
    """Every matrix is (words, topics). `guidance` has counts for the first topics, which join every M-step."""

    kind = np.float32

    def __init__(self, problem: Problem, plan: LevelPlan, guidance: Matrix | None) -> None:
        self._words = problem.words
        self._terms = plan.phi_terms
        self._guidance = None if guidance is None else dense(guidance)

    def counts(self, units: np.ndarray, scale: float) -> np.ndarray:
        """n_wt, from the sums of an E-step, which it may overwrite."""
        in_row_blocks(lambda rows: np.multiply(units[rows], np.float32(1 / scale), out=units[rows]), len(units))
        return units

    def add(self, n_wt: np.ndarray, more: np.ndarray, weight: float = 1.0) -> np.ndarray:
        """``weight * n_wt + more``. It may overwrite `n_wt`."""
        in_row_blocks(lambda rows: np.add(n_wt[rows] * np.float32(weight), more[rows], out=n_wt[rows]), len(n_wt))
        return n_wt

    def first_counts(self, phi: np.ndarray, n_w: np.ndarray) -> np.ndarray:
        """The n_wt of topics of equal size."""
        return self.with_totals(phi.copy(), n_w, phi)

    def with_totals(self, n_wt: np.ndarray, n_w: np.ndarray, phi: np.ndarray) -> np.ndarray:
        """Scale each row, in place, to its word's total. An empty row takes its proportions from Φ."""

        def scale(rows: slice) -> None:
            block = n_wt[rows]
            sums = block.sum(1)
            empty = np.flatnonzero(sums < 1e-20)
            block[empty] = phi[rows][empty]
            sums[empty] = block[empty].sum(1)
            block *= (n_w[rows] / np.maximum(sums, np.float32(1e-20)))[:, None]

        in_row_blocks(scale, len(n_wt))
        return n_wt

    def topic_sizes(self, n_wt: np.ndarray) -> np.ndarray:
        return self._words.kappa @ n_wt

    def next_phi(self, n_wt: np.ndarray, phi: np.ndarray, blocks: list[Block], done: int) -> np.ndarray:
        """The M-step after `done` passes. It empties `blocks`, the pseudodocuments' counts, to free them."""
        counts = np.empty_like(n_wt) if blocks else n_wt.copy()

        def add(block: Block) -> None:
            counts[block.rows] = n_wt[block.rows]
            counts[block.rows, : block.counts.shape[1]] += block.counts

        in_threads(add, (blocks.pop() for _ in range(len(blocks))))
        if self._guidance is not None:
            counts[:, : self._guidance.shape[1]] += self._guidance
        return update_phi(counts, phi, self._words.modalities, self._terms, done)
