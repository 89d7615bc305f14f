"""Which of a topic's documents have which words: counted in a sample of them, or else estimated from the topic."""

import math
from collections.abc import Container
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from hartm_spark.analysis.labelled_sample import LabelledSample
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.model.hierarchy import Hierarchy

TENTH = 0.1
"""The share of a topic's documents that each term of its name must be in."""

_ERRORS = 2.0  # standard errors of the sample, by which a term must clear the tenth
_ROUNDING = 1e-9  # so that 3 of 30 are a tenth
_CAUTION = 0.5  # An estimated share is multiplied by this, to be below the true one 19 times in 20.


class Occurrences(NamedTuple):
    """Of some tokens or terms in one topic's sampled documents. There may be none of those."""

    present: np.ndarray  # (terms, documents)
    weights: np.ndarray  # (documents,): the share of the topic's documents that each stands for
    even_weights: np.ndarray  # (documents,): they sum to 1, and give a small child more than its share
    estimates: np.ndarray  # (terms,): shares that hold whatever the sample shows
    elsewhere: np.ndarray  # (terms,): the share of the other topics' documents that have each; 0 if unknown
    least: float = TENTH  # the share that a term needs, with the margin for sampling

    @classmethod
    def estimated(cls, shares: np.ndarray, elsewhere: np.ndarray) -> Self:
        return cls(np.zeros((len(shares), 0), bool), np.zeros(0), np.zeros(0), shares, elsewhere)

    @classmethod
    def unknown(cls, tokens: int) -> Self:
        """They rule out no term, and prefer none."""
        return cls.estimated(np.ones(tokens), np.zeros(tokens))

    def of_terms(self, tokens: np.ndarray, starts: np.ndarray) -> Self:
        """For terms whose forms are the runs of `tokens` that begin at `starts`."""
        present = np.logical_or.reduceat(self.present[tokens], starts)
        estimates, elsewhere = (np.maximum.reduceat(one[tokens], starts) for one in (self.estimates, self.elsewhere))
        return self._replace(present=present, estimates=estimates, elsewhere=elsewhere)

    def shares(self) -> np.ndarray:
        """(terms,): the share of the topic's documents that have each."""
        return np.maximum(np.einsum("td,d->t", self.present, self.weights), self.estimates)

    def covered(self, term: int) -> np.ndarray:
        """The weight of each document that has the term, and 0 for the others."""
        return self.present[term] * self.even_weights if len(self.weights) else self.estimates[term : term + 1]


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
        if self._documents is None or not len(members := np.flatnonzero(self._sample.paths[:, depth] == column)):
            return self._estimated(rows, lifts)
        sample = self._sample
        chances = sample.chances[members]
        counts = sample.counts[members]
        topic = level.topics[column]
        unseen = 0 if topic.id in self._new else self._unseen * topic.share
        total = counts.sum() + unseen
        # Horvitz and Thompson's error, for a term that is in a tenth. It is 0 where every document was taken.
        error = math.sqrt(TENTH * (1 - TENTH) * (counts**2 * (1 - chances)).sum()) / total
        even = counts
        if depth + 1 < len(self._model.levels):
            children = sample.paths[members, depth + 1]
            even = counts / np.sqrt(np.bincount(children, counts)[children])
        present = sample.words[members][:, rows].toarray().T
        others = max(sample.counts.sum() - counts.sum(), 1)
        return Occurrences(
            present,
            counts / total,
            even / even.sum(),
            self._estimated(rows, lifts).estimates if unseen else np.zeros(len(rows)),
            np.maximum(sample.in_documents[rows] - np.einsum("td,d->t", present, counts), 0) / others,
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
