"""Which of a topic's documents have which words: counted in a sample of them, or else estimated from the topic."""

import math
from collections.abc import Container
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.analysis.labelled_sample import LabelledSample
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.model.hierarchy import Hierarchy

TENTH = 0.1
"""The share of a topic's documents that each term of its name must be in."""

_ERRORS = 2.0  # standard errors of the sample, by which a term must clear the tenth
_ROUNDING = 1e-9  # so that 3 of 30 are a tenth
_CAUTION = 0.5  # times an estimated share, since a word's uses bunch in fewer documents than chance would have it


class Occurrences(NamedTuple):
    """Of some tokens or terms in one topic's sampled documents. There may be none of those."""

    present: sp.csr_array  # (terms, documents): whether the document has the term
    weights: np.ndarray  # (documents,): the share of the topic's documents that each stands for
    even_weights: np.ndarray  # (documents,): they sum to 1, and a child's documents to the root of its size
    estimates: np.ndarray  # (terms,): shares that hold whatever the sample shows
    elsewhere: np.ndarray  # (terms,): the share of the other topics' documents that have each; 0 if unknown
    least: float = TENTH  # the share that a term needs, with the margin for sampling

    @classmethod
    def estimated(cls, shares: np.ndarray, elsewhere: np.ndarray) -> Self:
        return cls(sp.csr_array((len(shares), 0), dtype=bool), np.zeros(0), np.zeros(0), shares, elsewhere)

    @classmethod
    def unknown(cls, tokens: int) -> Self:
        """They rule out no term, and prefer none."""
        return cls.estimated(np.ones(tokens), np.zeros(tokens))

    def of_terms(self, term_of: np.ndarray) -> Self:
        """For terms, given the term that each token is a form of."""
        tokens = np.argsort(term_of, kind="stable")
        starts = np.concatenate([[0], np.cumsum(np.bincount(term_of))])
        forms = sp.csr_array((np.ones(len(tokens), bool), tokens, starts))
        estimates = np.maximum.reduceat(self.estimates[tokens], starts[:-1])
        elsewhere = np.maximum.reduceat(self.elsewhere[tokens], starts[:-1])
        return self._replace(present=forms @ self.present, estimates=estimates, elsewhere=elsewhere)

    def shares(self) -> np.ndarray:
        """(terms,): the share of the topic's documents that have each."""
        return np.maximum(self.present @ self.weights, self.estimates)

    def covered(self, term: int) -> np.ndarray:
        """The even weight of each document that has the term, and 0 for the others. Without any, just its estimate."""
        if not len(self.weights):
            return self.estimates[[term]]
        documents = self.present.indices[self.present.indptr[term] : self.present.indptr[term + 1]]
        covered = np.zeros(len(self.weights))
        covered[documents] = self.even_weights[documents]
        return covered


class Evidence:
    """Finds occurrences for a model's topics. The documents are scanned when they are first needed.

    `unseen` more documents are in the model's table. None of them is in one of the `new` topics.
    """

    def __init__(
        self, model: Hierarchy, documents: ParsedCollection | None = None, unseen: int = 0, new: Container[str] = ()
    ) -> None:
        self._model = model
        self._documents = documents
        self._unseen = unseen
        self._new = new

    def occurrences(self, depth: int, column: int, rows: np.ndarray, lifts: np.ndarray) -> Occurrences:
        """Of the tokens in some rows of Φ. `lifts` says how much likelier each is in the topic than in all."""
        level = self._model.levels[depth]
        if column >= len(level.psi):  # No path leads to it, so any name is true.
            return Occurrences.unknown(len(rows))
        if self._documents is None or not len(members := self._sample.members(depth, column)):
            return self._estimated(rows, lifts)
        sample = self._sample
        chances = sample.chances[members]
        counts = sample.counts[members]
        topic = level.topics[column]
        unseen = 0 if topic.id in self._new else self._unseen * topic.share
        total = counts.sum() + unseen
        # Horvitz and Thompson's error, for a term that is in a tenth. It is 0 where every document was taken.
        error = math.sqrt(TENTH * (1 - TENTH) * (counts**2 * (1 - chances)).sum()) / total
        children = sample.paths[members, min(depth + 1, len(self._model.levels) - 1)]  # A leaf is its own child.
        even = counts / np.sqrt(np.bincount(children, counts)[children])
        present = sample.words[members][:, rows].T.tocsr()
        in_others = np.maximum(sample.in_documents[rows] - present @ counts, 0)
        return Occurrences(
            present,
            counts / total,
            even / even.sum(),
            self._estimated(rows, lifts).estimates if unseen else np.zeros(len(rows)),
            in_others / max(sample.total - counts.sum(), 1),
            TENTH + _ERRORS * error - _ROUNDING,
        )

    @cached_property
    def _sample(self) -> LabelledSample:
        assert self._documents
        return LabelledSample.of(self._model, self._documents)

    def _estimated(self, rows: np.ndarray, lifts: np.ndarray) -> Occurrences:
        """A word is as much commoner among the topic's documents as it is among its tokens."""
        if not self._model.record.counted:
            return Occurrences.unknown(len(rows))
        in_all = self._in_documents[rows] / self._model.record.counted
        inside, elsewhere = -_CAUTION * np.expm1([-lifts * in_all, -in_all])  # Poisson's chance of one or more
        return Occurrences.estimated(inside, elsewhere)

    @cached_property
    def _in_documents(self) -> np.ndarray:
        return self._model.pipeline.vocabulary["documents"].to_numpy()
