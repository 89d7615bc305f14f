"""Inference of Θ, and the steps that training runs over a corpus."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.sums import SharedMatrix
from hartm_spark.em.kernels import dense as kernel
from hartm_spark.em.kernels.vectors import LANES
from hartm_spark.text.tokens import scramble

_SCORING_PRIOR = 2.0  # tokens, spread over the topics of a half document
_SCORING_UNIGRAM = 0.01


@dataclass(frozen=True)
class Inference:
    """All that turns a document into its mixture. Training, labelling and scoring share it."""

    phi: np.ndarray  # words x topics
    kappa: np.ndarray  # κ_m of each word
    prior: np.ndarray  # r_td: added to every document's n_td
    passes: int
    tolerance: float

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @cached_property
    def padded(self) -> np.ndarray:
        words, topics = self.phi.shape
        padded = _rows(words, -(-topics // LANES) * LANES)
        padded[:, :topics] = self.phi
        return padded

    @cached_property
    def _weighted(self) -> bool:
        return bool((self.kappa != 1).any())

    def __call__(
        self,
        batch: Batch,
        start: np.ndarray | None = None,
        prior: np.ndarray | None = None,
        gain: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Θ (documents x padded topics), and p(w|d) for each of the batch's entries."""
        return self._iterate(batch, start, self.prior if prior is None else prior, gain, self.passes, self.tolerance)

    def word_probabilities(self, batch: Batch, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """What a call gives, for a Θ that is known."""
        return self._iterate(batch, theta, self.prior, None, 0, 0)

    def _iterate(
        self,
        batch: Batch,
        start: np.ndarray | None,
        prior: np.ndarray,
        gain: np.ndarray | None,
        passes: int,
        stop: float,
    ) -> tuple[np.ndarray, np.ndarray]:
        theta, z = _rows(len(batch), self.padded.shape[1]), np.empty(len(batch.words), np.float32)
        theta[:, : len(self.prior)] = 1 / len(self.prior) if start is None else start
        batch, prior = batch.widened(), prior.astype(np.float32)
        counts = batch.counts * self.kappa.take(batch.words) if self._weighted else batch.counts
        gain = np.ones_like(prior) if gain is None else gain.astype(np.float32)
        kernel.infer(batch.indptr, batch.words, counts, self.padded, prior, gain, passes, float(stop), theta, z)
        return theta, z

    def add_counts(self, batch: Batch, theta: np.ndarray, z: np.ndarray, scale: float, matrix: SharedMatrix) -> None:
        """n_wt += n_dw φ_wt θ_td / Z_dw, in units of 1 / `scale`."""
        by_word = kernel.by_word(batch.indptr, batch.widened().words, batch.weighted(), z, len(self.phi))
        matrix.update(partial(kernel.accumulate, *by_word, self.padded, theta, np.float32(scale)))

    def complete(self, batch: Batch, unigram: np.ndarray, flipped: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Fit Θ to a random half of each document. Returns the other half's counts and its p(w|d).

        One per cent of the unigram model keeps a single unexpected word from deciding the score.
        """
        coins = scramble(batch.keys[batch.rows()] + batch.words.astype(np.uint64))
        counts = batch.counts.astype(np.float32)
        tosses = np.minimum(counts, 32).astype(np.uint64)
        seen = np.bitwise_count(coins & ((np.uint64(1) << tosses) - np.uint64(1))) + (counts - tosses) / 2
        seen = counts - seen if flipped else seen
        prior = np.maximum(self.prior, _SCORING_PRIOR / len(self.prior))
        _, z = self(replace(batch, counts=seen), prior=prior)
        return replace(batch, counts=counts - seen).weighted(), (1 - _SCORING_UNIGRAM) * z + _SCORING_UNIGRAM * unigram[
            batch.words
        ]


@dataclass(frozen=True)
class EStep:
    """n_wt = Σ_d n_dw p(t|d,w), in units of 1 / `scale` and free of κ, with the main modality's likelihood."""

    inference: Inference
    scale: float
    main_words: int  # the main modality's rows come first
    unigram: np.ndarray
    learn_from: Literal["training", "held_out", "all"] = "training"
    gain: np.ndarray | None = None  # multiplies each topic's n_td
    extend: Callable[[Batch], Batch] | None = None  # adds tokens to the documents that are learnt from

    @property
    def shape(self) -> tuple[int, int]:
        return self.inference.phi.shape

    def begin(self) -> tuple[int, int]:
        return self.inference.padded.shape

    def add(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        started, totals = time.perf_counter(), {}
        if batch.held_out and self.learn_from != "held_out":
            totals["held_out"] = self._likelihood(batch, *self.inference.complete(batch, self.unigram))
        if self.learn_from in ("all", "held_out" if batch.held_out else "training"):
            totals |= self._learn(self.extend(batch) if self.extend else batch, matrix)
        return totals | {"kernel_seconds": np.float64(time.perf_counter() - started)}

    def _learn(self, batch: Batch, matrix: SharedMatrix) -> dict[str, Any]:
        batch = batch.widened()
        theta, z = self.inference(batch, gain=self.gain)
        self.inference.add_counts(batch, theta, z, self.scale, matrix)
        return {"training": self._likelihood(batch, batch.weighted(), z)}

    def _likelihood(self, batch: Batch, counts: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Σ n_dw ln p(w|d) and Σ n_dw. A word that sparsing has wiped out scores as in the unigram model."""
        if self.main_words < self.shape[0]:
            counts = counts * (batch.words < self.main_words)
        lost = np.flatnonzero(z <= kernel.LEAST_Z)
        z[lost] = self.unigram[batch.words[lost]]
        terms = np.multiply(counts, np.log(z, out=z))
        return np.array([terms.sum(dtype=np.float64), counts.sum(dtype=np.float64)])


@dataclass(frozen=True)
class WordTotals:
    """n_w of the training documents and of the held-out ones, in units of 1 / `scale`."""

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
        return {"held_out" if batch.held_out else "training": sizes}


def exact_scale(largest_count: float) -> float:
    """The finest unit in which no cell of n_wt can outgrow float64's whole numbers."""
    return 2.0 ** (51 - math.ceil(math.log2(max(largest_count, 1.0) * 1.01)))


def exact_sum(terms: np.ndarray) -> Any:
    """A sum over documents, the first axis, that does not depend on how they are ordered or grouped."""
    return np.rint(terms.astype(np.float64) * 2**20).sum(0) / 2**20


def perplexity(likelihood: np.ndarray | None) -> float | None:
    return None if likelihood is None or not likelihood[1] else math.exp(-likelihood[0] / likelihood[1])


def _rows(count: int, width: int) -> np.ndarray:
    space = np.zeros(count * width + LANES, np.float32)
    skip = -space.ctypes.data % 64 // 4  # Rows start on a cache line.
    return space[skip : skip - LANES].reshape(count, width)
