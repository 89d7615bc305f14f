"""Inference of Θ, and the steps that training sums over a corpus. Equation numbers are those of the hARTM paper."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels import kernel_class
from hartm_spark.em.kernels.base import LEAST_Z, Evidence, ThetaUpdate
from hartm_spark.em.kernels.dense import copy_cells
from hartm_spark.em.matrices import Matrix, SparseMatrix
from hartm_spark.em.vector_modality import VectorModality, WordDirections, vector_sums
from hartm_spark.numeric import scramble

_SCORING_PRIOR = 2.0  # tokens, spread over the topics of a half document
_SCORING_UNIGRAM = 0.01  # the unigram model's share in a held-out p(w|d)
VECTORS_OF = "vectors of "


@dataclass(frozen=True)
class Inference:
    """Turns documents into their mixtures of topics, by equation (3). Training, labelling and scoring share it."""

    phi: Matrix  # (words, topics)
    kappa: np.ndarray  # (words,): κ_m of each word's modality
    prior: np.ndarray  # (topics,): r_td, added to every document's n_td
    passes: int  # the most iterations for one document
    tolerance: float  # a document stops once its mixture moves less than this
    kernel_name: str = field(default="dense", kw_only=True)
    vectors: VectorModality | None = field(default=None, kw_only=True)  # if the model was trained with embeddings

    def __getstate__(self) -> dict[str, Any]:
        """The kernel is left out: each process builds its own."""
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def sparse(self) -> bool:
        return isinstance(self.phi, SparseMatrix)

    @property
    def cells(self) -> int | None:
        """How many cells a sparse Φ keeps."""
        return self.phi.own.nnz if isinstance(self.phi, SparseMatrix) else None

    @cached_property
    def kernel(self) -> Any:
        """A `Kernel`."""
        return kernel_class("sparse" if self.sparse else self.kernel_name)(self.phi, self.kappa)

    def __call__(
        self,
        batch: Batch,
        start: np.ndarray | None = None,
        prior: np.ndarray | None = None,
        gain: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Fit the mixtures of a batch.

        Args:
            start: (documents, topics), the first Θ; uniform if None.
            prior: (topics,), used in place of `self.prior`.
            gain: (topics,), a factor on each topic's n_td.

        Returns:
            Θ, (documents, padded topics), and p(w|d) for each of the batch's entries.
        """
        update = ThetaUpdate(self.prior if prior is None else prior, self.passes, self.tolerance, gain)
        return _with_dense_theta(*self.kernel.infer(batch, start, update, self.evidence(batch)))

    def sparse_theta(self, batch: Batch) -> tuple[sp.csr_array, np.ndarray]:
        """Like a call, with Θ as a CSR matrix of (documents, topics). A row's topics come in any order."""
        if self.sparse:
            update = ThetaUpdate(self.prior, self.passes, self.tolerance)
            return self.kernel.infer(batch, None, update, self.evidence(batch))
        theta, z = self(batch)
        return sp.csr_array(theta[:, : len(self.prior)]), z

    def of_topics(self, batch: Batch, topics: np.ndarray) -> np.ndarray:
        """(slots, entries): φ_wt of the batch's entries, for each document's `topics`, (documents, slots)."""
        found = np.empty((topics.shape[1], len(batch.words)), np.float32)
        if isinstance(self.phi, SparseMatrix):
            self.kernel.copy_cells(batch, topics, found)
        else:
            copy_cells(batch, self.phi, topics, found)
        return found

    def evidence(self, batch: Batch, of_words: bool = False) -> Evidence | None:
        """What the documents' vectors say of their topics, if both the model and the batch have vectors."""
        if self.vectors is None or batch.vectors is None:
            return None
        return self.vectors.evidence(batch.vectors, self.sparse, of_words)

    def has_vector(self, batch: Batch) -> np.ndarray:
        """(documents,): whether each has a vector that this model can use."""
        if self.vectors is None or batch.vectors is None:
            return np.zeros(len(batch), bool)
        return np.count_nonzero(batch.vectors, axis=1) > 0

    def take(self, topics: np.ndarray) -> Self:
        """Only these topics, in this order."""
        vectors = self.vectors and self.vectors.take(topics)
        return replace(self, phi=self.phi.take(topics, 1), prior=self.prior[topics], vectors=vectors)

    def word_probabilities(self, batch: Batch, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The padded Θ and p(w|d) of each entry, for a known `theta`, (documents, topics)."""
        return _with_dense_theta(*self.kernel.infer(batch, theta, ThetaUpdate(self.prior, passes=0)))

    def complete(self, batch: Batch, unigram: np.ndarray, flipped: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Document completion: fit Θ to a random half of each document's tokens, and predict the other half.

        One per cent of `unigram`, (words,), is mixed in, so that one unexpected word cannot decide the score.
        `flipped` swaps the halves. A document's vector is left out, since it was made from both halves.
        On a sparse level all topics take part, as on a dense one, so that the two forms compare.

        Returns:
            For each of the batch's entries, its weighted count in the predicted half, and its p(w|d).
        """
        counts = batch.counts.astype(np.float32)
        # A hash of the document and the word tosses a coin for each of its first 32 tokens. The rest are halved.
        coins = scramble(batch.keys[batch.rows()] + batch.words.astype(np.uint64))
        tosses = np.minimum(counts, 32).astype(np.uint64)
        seen = np.bitwise_count(coins & ((np.uint64(1) << tosses) - np.uint64(1))) + (counts - tosses) / 2
        if flipped:
            seen = counts - seen
        prior = np.maximum(self.prior, _SCORING_PRIOR / len(self.prior))
        half = replace(batch, counts=seen, vectors=None)
        if self.sparse:
            start = np.broadcast_to(np.float32(1), (len(batch), len(prior)))
            _, z = self.kernel.infer(half, start, ThetaUpdate(prior, self.passes, self.tolerance))
        else:
            _, z = self(half, prior=prior)
        hidden = replace(batch, counts=counts - seen).weighted()
        return hidden, (1 - _SCORING_UNIGRAM) * z + _SCORING_UNIGRAM * unigram[batch.words]


def _with_dense_theta(theta: np.ndarray | sp.csr_array, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return theta if isinstance(theta, np.ndarray) else theta.toarray(), z


@dataclass(frozen=True)
class EStep:
    """Sums n_wt = Σ_d n_dw p(t|d,w) of equation (3), in units of 1 / `scale` and without the factor κ_m.

    Its totals are the main modality's likelihood on the "training" and "held_out" documents, and "kernel_seconds".
    With a `vector_scale`, they also hold "vector_sums".
    """

    inference: Inference
    scale: float
    main_words: int  # the main modality's rows come first
    unigram: np.ndarray  # (words,): p(w) within each modality
    learn_from: Literal["training", "held_out", "all"] = "training"
    gain: np.ndarray | None = None  # (topics,): multiplies each topic's n_td
    extend: Callable[[Batch], Batch] | None = None  # adds tokens to the documents that are learnt from
    scores: bool = field(default=True, kw_only=True)  # whether the held-out documents are scored
    vector_scale: float = field(default=0.0, kw_only=True)  # the `scale` of `vector_sums`; 0 leaves vectors unsummed
    word_vectors: WordDirections | None = field(default=None, kw_only=True)  # They replace the batches' vectors.
    psi: Any = field(default=None, kw_only=True)  # for the pseudodocuments, which the tasks do beside this step

    @property
    def sparse(self) -> bool:
        return self.inference.sparse

    @property
    def cells(self) -> int | None:
        return self.inference.cells

    @property
    def shape(self) -> tuple[int, int]:
        """A sparse step has one more column, for each word's whole count."""
        words, topics = self.inference.phi.shape
        return words, topics + self.sparse

    def begin(self) -> tuple[int, int]:
        return self.inference.kernel.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        started = time.perf_counter()
        totals = {}
        if batch.held_out and self.scores:
            totals["held_out"] = self.completion(batch)
        if self.learn_from in ("all", "held_out" if batch.held_out else "training"):
            if self.word_vectors:
                batch = replace(batch, vectors=self.word_vectors.of_documents(batch))
            totals |= self._learn(self.extend(batch) if self.extend else batch, matrix)
        return totals | {"kernel_seconds": np.float64(time.perf_counter() - started)}

    def completion(self, batch: Batch) -> np.ndarray:
        """The likelihood of each document's hidden half, and the tokens of those halves."""
        return self._likelihood(batch, *self.inference.complete(batch, self.unigram))

    def _learn(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        inference = self.inference
        kernel = inference.kernel
        batch = kernel.load(batch)
        evidence = inference.evidence(batch, of_words=self.word_vectors is not None)
        update = ThetaUpdate(inference.prior, inference.passes, inference.tolerance, self.gain)
        theta, z = kernel.learn(batch, update, evidence, self.scale, matrix)
        totals = {"training": self._likelihood(batch, batch.weighted(), z)}
        if self.vector_scale and batch.vectors is not None:
            theta = theta if self.sparse else theta[:, : self.shape[1]]
            totals["vector_sums"] = vector_sums(batch, theta, evidence, self.vector_scale)
        return totals

    def _likelihood(self, batch: Batch, counts: np.ndarray, z: np.ndarray) -> np.ndarray:
        """[Σ n_dw ln p(w|d), Σ n_dw], from `counts` and `z` of each entry: equation (2). `z` is overwritten.

        A word that sparsing has removed from all of a document's topics scores as in the unigram model.
        """
        if self.main_words < self.shape[0]:
            counts = counts * (batch.words < self.main_words)
        lost = np.flatnonzero(z <= LEAST_Z)
        z[lost] = self.unigram[batch.words[lost]]
        terms = np.multiply(counts, np.log(z, out=z))
        return np.array([terms.sum(dtype=np.float64), counts.sum(dtype=np.float64)])


@dataclass(frozen=True)
class WordTotals:
    """Sums n_w, (words, 2), of the training documents and of the held-out ones, in units of 1 / `scale`.

    Its totals hold, for each of the two, the documents that count, their entries and their weight.
    Under "vectors of N" they hold the weight of the documents whose vectors have N dimensions, and under
    "digest" the sum of a hash of each document's counts and weight.
    """

    words: int
    scale: float

    @property
    def shape(self) -> tuple[int, int]:
        return self.words, 2

    def begin(self) -> tuple[int, int]:
        return self.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        n_w = np.bincount(batch.words, np.rint(batch.weighted().astype(np.float64) * self.scale), self.words)
        matrix.add(np.outer(n_w, [not batch.held_out, batch.held_out]))
        weights = batch.weights[np.diff(batch.indptr) > 0]
        sizes = np.array([np.count_nonzero(weights), len(batch.words), exact_sum(weights)])
        # The key alone would miss the phrases, which depend on the order of a document's words.
        hashes = batch.keys + batch.content_hashes() + batch.weights.astype(np.float32).view(np.uint32)
        totals = {"held_out" if batch.held_out else "training": sizes, "digest": int(scramble(hashes).sum())}
        if batch.vectors is not None:
            totals[f"{VECTORS_OF}{batch.vectors.shape[1]}"] = exact_sum(batch.weights * batch.vectors.any(1))
        return totals


def exact_scale(largest_count: float) -> float:
    """The most units per token with which a sum up to `largest_count` is still an exact whole number in float64."""
    return 2.0 ** (51 - math.ceil(math.log2(max(largest_count, 1.0) * 1.01)))


def exact_sum(terms: np.ndarray) -> Any:
    """A sum over documents, the first axis, that does not depend on how they are ordered or grouped."""
    return np.rint(terms.astype(np.float64) * 2**20).sum(0) / 2**20


def perplexity(likelihood: np.ndarray | None) -> float | None:
    """exp(-Σ n_dw ln p(w|d) / Σ n_dw), from those two sums; None if there are no tokens."""
    return None if likelihood is None or not likelihood[1] else math.exp(-likelihood[0] / likelihood[1])
