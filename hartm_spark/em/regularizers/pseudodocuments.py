"""R_3, which asks for equation (5): each parent topic is one more document of the level below.

Their E-step has p(t|a,w) = norm_t(φ_wt ψ_ta). It is cut into blocks of words, which the tasks share out as
`SideWork`. The blocks are fixed and come back apart, so the result does not depend on who computed which.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import writable
from hartm_spark.corpus.csr import Csr
from hartm_spark.em.kernels.base import LEAST_Z
from hartm_spark.em.matrices import Matrix, SparseMatrix, word_sums
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.em.steps import EStep
from hartm_spark.runtime import in_threads, jit

_BLOCK = 2048  # words
_LEAST_TIE = 0.01  # A topic of a sparse level leaves the parents whose p(a|t) is smaller.


class Block(NamedTuple):
    """The E-step of some words, weighted by λ."""

    rows: slice
    # Σ_a n_wa p(t|a,w). Of a dense Φ: (words, subject topics). Of a sparse one: for its own cells, topic by topic.
    counts: Any
    pulls: np.ndarray  # n_ta / ψ_ta, for each of the `ties`
    lengths: Any = None  # sparse only, (topics,): how many of the counts each topic has
    rest: Any = None  # sparse only, (words,): the counts that fell on the floor


@dataclass(frozen=True)
class Pseudodocuments:
    n_wa: Matrix  # (words, parents): the parent level's counts, without the factor κ_m
    kappa: np.ndarray
    p_a: np.ndarray
    weight: float  # λ

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def mass(self) -> float:
        """The tokens of all pseudodocuments, weighted by λ and κ_m."""
        return self.weight * float(self.kappa @ word_sums(self.n_wa, np.float64))

    @property
    def parts(self) -> int:
        return -(-len(self.kappa) // _BLOCK)

    def ties(self, phi: Matrix, psi: np.ndarray) -> np.ndarray | sp.csr_array:
        """Ψ, (topics, parents), as the blocks take it. In a sparse level each tie costs a sweep of a topic."""
        if isinstance(phi, np.ndarray):
            return psi.astype(np.float32)
        kept = (parent_probabilities(psi, self.p_a) >= _LEAST_TIE) | (psi == psi.max(0))
        return sp.csr_array(np.where(kept, psi, 0), dtype=np.float32)

    def part(self, step: EStep, number: int) -> Block:
        return self._block(step.inference.phi, step.psi, number)

    def n_ta(self, phi: Matrix, psi: np.ndarray, blocks: list[Block]) -> np.ndarray:
        """λ n_ta, (topics, parents), from all the blocks in their order."""
        pulls = np.sum([block.pulls for block in blocks], axis=0, dtype=np.float64)
        ties = self.ties(phi, psi)
        if isinstance(ties, np.ndarray):
            return psi * pulls
        return psi * sp.csr_array((pulls, ties.indices, ties.indptr), shape=psi.shape).toarray()

    def expect(self, phi: Matrix, psi: np.ndarray) -> np.ndarray:
        """λ n_ta, computed in this process. It serves to fit Ψ to a Φ that is given."""
        ties = self.ties(phi, psi)
        blocks = in_threads(lambda number: self._block(phi, ties, number)._replace(counts=None), range(self.parts))
        return self.n_ta(phi, psi, blocks)

    def _block(self, phi: Matrix, ties: Any, number: int) -> Block:
        rows = slice(number * _BLOCK, min((number + 1) * _BLOCK, len(phi)))
        n_wa = np.float32(self.weight) * self._counts(rows)
        if isinstance(phi, SparseMatrix):
            return _sparse_block(phi, ties, rows, n_wa, self.kappa[rows])
        own = phi[rows, : len(ties)]
        z = own @ ties
        z[z <= LEAST_Z] = np.inf
        ratio = n_wa / z
        return Block(rows, own * (ratio @ ties.T), own.T @ (ratio * self.kappa[rows, None]))

    def _counts(self, rows: slice) -> np.ndarray:
        if isinstance(self.n_wa, np.ndarray):
            return self.n_wa[rows]
        return self._by_word[rows].toarray() + self.n_wa.floor[rows, None]

    @cached_property
    def _by_word(self) -> sp.csr_array:
        assert isinstance(self.n_wa, SparseMatrix)
        return self.n_wa.own.tocsr()


def _sparse_block(phi: SparseMatrix, ties: sp.csr_array, rows: slice, n_wa: np.ndarray, kappa: np.ndarray) -> Block:
    cells = phi.arrays()
    edges = Csr(writable(ties.indptr, np.int64), writable(ties.indices, np.int32), writable(ties.data, np.float32))
    floor = phi.floor[rows]
    spans = np.empty((2, phi.shape[1]), np.int64)
    z = np.outer(np.bincount(edges.indices, edges.values, ties.shape[1]).astype(np.float32), floor)
    _mix_children(cells, edges, rows.start, spans, z)
    z[z <= LEAST_Z] = np.inf
    ratio = np.ascontiguousarray(n_wa.T / z)
    lengths = spans[1] - spans[0]
    counts = np.zeros(lengths.sum(), np.float32)
    pulls = (ratio * (floor * kappa)).sum(1)[edges.indices]
    rest = n_wa.sum(1, dtype=np.float64)
    _share_words(cells, edges, rows.start, spans, (ratio, floor, kappa), counts, pulls, rest)
    return Block(rows, counts, pulls, lengths.astype(np.int32), np.maximum(rest, 0).astype(np.float32))


@jit
def _mix_children(phi: Csr, edges: Csr, first_word: int, spans: np.ndarray, z: np.ndarray) -> None:
    """z_aw += Σ_t own_wt ψ_ta, (parents, words). `spans`, (2, topics), gets where each topic's cells of those lie."""
    for topic in range(len(phi.starts) - 1):
        first, end = phi.starts[topic], phi.starts[topic + 1]
        last = end
        while first < last:  # a binary search
            middle = (first + last) // 2
            first, last = (middle + 1, last) if phi.indices[middle] < first_word else (first, middle)
        while last < end and phi.indices[np.uint64(last)] < first_word + z.shape[1]:
            last += 1
        spans[0, topic], spans[1, topic] = first, last
        for edge in range(edges.starts[topic], edges.starts[topic + 1]):
            of_parent = z[edges.indices[edge]]
            psi = edges.values[edge]
            for cell in range(first, last):
                of_parent[np.uint64(phi.indices[np.uint64(cell)] - first_word)] += psi * phi.values[np.uint64(cell)]


@jit
def _share_words(
    phi: Csr,
    edges: Csr,
    first_word: int,
    spans: np.ndarray,
    of_words: tuple[np.ndarray, np.ndarray, np.ndarray],
    counts: np.ndarray,
    pulls: np.ndarray,
    rest: np.ndarray,
) -> None:
    """Add the own cells' part to a `Block`'s counts and pulls, and take it from its rest.

    `of_words` has n_wa / z, (parents, words), and the floor and κ_m of each word.
    """
    ratio, floor, kappa = of_words
    filled = 0
    for topic in range(len(phi.starts) - 1):
        first, last = spans[0, topic], spans[1, topic]
        shift = filled - first
        for edge in range(edges.starts[topic], edges.starts[topic + 1]):
            of_parent = ratio[edges.indices[edge]]
            psi = edges.values[edge]
            pull = np.float32(0)
            for cell in range(first, last):
                word = np.uint64(phi.indices[np.uint64(cell)] - first_word)
                counts[np.uint64(shift + cell)] += psi * of_parent[word]
                pull += phi.values[np.uint64(cell)] * kappa[word] * of_parent[word]
            pulls[edge] += pull
        for cell in range(first, last):
            word = np.uint64(phi.indices[np.uint64(cell)] - first_word)
            counts[np.uint64(shift + cell)] *= phi.values[np.uint64(cell)] + floor[word]
            rest[word] -= counts[np.uint64(shift + cell)]
        filled += last - first
