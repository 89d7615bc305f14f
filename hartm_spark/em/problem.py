"""What EM is given: a corpus with its totals, and a place to start."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hartm_spark import vectors
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.modalities import WordRows
from hartm_spark.corpus.sums import Corpus
from hartm_spark.em import vector_modality
from hartm_spark.em.matrices import Matrix
from hartm_spark.em.steps import VECTORS_OF, EStep, Inference, WordTotals, exact_scale
from hartm_spark.runtime import in_threads

_MOST_JUDGES = 10_000  # documents, however many a user holds out
_JUDGES_ENTRIES = 25_000  # of a batch, so that all threads get some


@dataclass(frozen=True)
class Problem:
    """A corpus, with the totals that every level needs."""

    corpus: Corpus
    words: WordRows
    scale: float  # n_wt is summed in whole units of 1 / scale
    n_w: np.ndarray  # (words,): counts in the training documents
    held_out_n_w: np.ndarray  # (words,)
    documents: int  # training documents with a known token
    entries: int  # their pairs of a document and a word
    held_out: int  # held-out documents with a known token
    weight: float = 0.0  # the sum of the training documents' weights
    dimensions: int = 0  # of the vectors that came with the documents; 0 if none did
    vector_scale: float = 0.0  # each document's p(t|d,x) is summed in whole units of 1 / vector_scale
    digest: int = 0  # tells these documents from any others, whatever their order and their files

    @classmethod
    def of(cls, corpus: Corpus, words: WordRows) -> Self:
        """Count the totals in one pass."""
        scale = exact_scale(words.vocabulary["count"].to_numpy().max())
        sums = corpus.run(WordTotals(len(words), scale))
        training, held_out = (sums.totals.get(part, (0, 0, 0)) for part in ("training", "held_out"))
        n_w, held_out_n_w = (sums.matrix / np.float32(scale)).T
        scale = exact_scale(max(float((n_w + held_out_n_w).max()), training[2] + held_out[2]))
        sizes = int(training[0]), int(training[1]), int(held_out[0]), float(training[2])
        embedded = {name: weight for name, weight in sums.totals.items() if name.startswith(VECTORS_OF)}
        dimensions = vectors.common_dimensions(int(name.removeprefix(VECTORS_OF)) for name in embedded)
        vector_scale = exact_scale(vectors.LENGTH * max([training[2] + held_out[2], *embedded.values()]))
        digest = sums.totals.get("digest", 0) % 2**64
        return cls(corpus, words, scale, n_w, held_out_n_w, *sizes, dimensions, vector_scale, digest)

    @cached_property
    def unigram(self) -> np.ndarray:
        """p(w) within each modality."""
        return self.words.within_modalities(self.n_w + self.held_out_n_w)

    @cached_property
    def judges(self) -> list[Batch]:
        """Held-out documents on the driver, in batches that are the same on every engine."""
        sample = self.corpus.held_out(_MOST_JUDGES / self.held_out) if self.held_out else None
        return [batch.widened() for batch in sample.cut(_JUDGES_ENTRIES)] if sample else []

    def held_out_likelihood(self, inference: Inference) -> np.ndarray | None:
        """The `judges`' likelihood and tokens, as `perplexity` takes them. None if there are none."""
        if not self.judges:
            return None
        step = EStep(inference, self.scale, self.words.main.stop, self.unigram)
        step.begin()
        return np.sum(in_threads(step.completion, self.judges), axis=0)

    @cached_property
    def mean_length(self) -> float:
        """Tokens in the mean training document, each weighted by its κ_m."""
        return float(self.n_w.astype(np.float64) @ self.words.kappa) / self.weight


@dataclass(frozen=True)
class Start:
    """Where EM begins."""

    phi: Matrix  # (words, topics), in the form that the level's plan names
    psi: np.ndarray | None = None  # (subject topics, parents); None at the top level
    guidance: Matrix | None = None  # (words, seeded topics): counts added to the first topics in every M-step
    # (topics, dimensions): the first `VectorModality.sums`. If None, and the documents have vectors, Φ decides them.
    vector_sums: np.ndarray | None = None
    vector_guidance: np.ndarray | None = None  # (topics, dimensions): added to those sums in every M-step
    # They give short documents vectors for this training. The model does not keep them.
    word_vectors: vector_modality.WordDirections | None = None
    vector_tokens: float = vector_modality.TOKENS  # how many a document's vector counts as
    parent_guidance: np.ndarray | None = None  # (parents, topics): added to R_4's n_at in every M-step
    stability: np.ndarray | None = None  # (subject topics,): how well other attempts found each cluster again
