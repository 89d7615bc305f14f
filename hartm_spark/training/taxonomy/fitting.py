"""Learn a classifier's weights from a few examples or seed words and many other documents, and calibrate it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import log_softmax, softmax

from hartm_spark.training.taxonomy.classifier import self_train, spread
from hartm_spark.training.taxonomy.svm import Svm

_GUESS_COST = 0.1  # of a mistake on a document whose category is a sure guess; an example's is 1
_LEAST_VOTE = 0.1  # so that the neighbours can overrule a seed word
_USUAL_SHARPNESS = 5.0  # what calibration finds on most collections
_EXAMPLES_PART = 1 / 3  # of the weights come from the examples alone. It helps where the guesses are poor.
_FOLDS = 4
_SHARPNESSES = np.geomspace(1, 40, 100)
_SHARPNESS_DOUBT = 0.3  # the standard deviation of its logarithm, before any example is seen


class Fit(NamedTuple):
    weights: np.ndarray  # (features, categories)
    costs: np.ndarray  # (documents,): how much each counted
    beliefs: np.ndarray  # (documents, categories): what its neighbours and the other documents' words say of each


@dataclass(frozen=True)
class TrainingSet:
    """The documents that one level's classifier learns from."""

    features: sp.csr_array  # (documents, features)
    svm: Svm
    words: sp.csr_array  # their tf-idf without stop words, for naive Bayes
    graph: sp.csr_array  # (documents, documents): each one's neighbours
    votes: np.ndarray  # (documents, categories): by seed words
    labels: np.ndarray  # (documents,): an example's category, or else -1

    @property
    def _all_have_examples(self) -> bool:
        return len(np.unique(self.labels[self.labels >= 0])) == self.votes.shape[1]

    def fit(self, labels: np.ndarray) -> Fit:
        """From these of the examples."""
        none = np.zeros_like(self.votes)
        known = labels >= 0
        votes = self.votes
        plain = None
        if self._all_have_examples:  # Or else those that have some would get every vote.
            plain = self.svm.fit(labels, np.ones(len(labels)), none)
            votes = votes + softmax(_USUAL_SHARPNESS * (self.features @ plain), axis=1) ** 2
        votes = np.where(known[:, None], labels[:, None] == np.arange(votes.shape[1]), votes)
        beliefs = self_train(self.words, spread(self.graph, votes), labels)
        # A small category has few neighbours to speak for it, so a document's own seed words count once more.
        beliefs = beliefs * (_LEAST_VOTE + self.votes)
        beliefs /= np.maximum(beliefs.sum(1, keepdims=True), 1e-30)
        guesses = np.where(beliefs.any(1), beliefs.argmax(1), -1)
        costs = np.where(known, 1, guess_costs(guesses, votes.shape[1]) * beliefs.max(1))
        weights = self.svm.fit(guesses, costs, none)
        if plain is not None:
            weights += np.float32(_EXAMPLES_PART) * (plain - weights)
        return Fit(weights, costs, beliefs)

    def sharpness(self, whole: Fit) -> float:
        """The factor under which scores best foretell the categories of examples that were held out.

        With few examples it stays near the factor that best matches the `whole` fit's beliefs.
        """
        guessed = self.labels < 0
        usual = _USUAL_SHARPNESS
        if whole.beliefs[guessed].any():
            usual = _SHARPNESSES[_losses((self.features @ whole.weights)[guessed], whole.beliefs[guessed]).argmin()]
        losses = (np.log(_SHARPNESSES / usual) / _SHARPNESS_DOUBT) ** 2 / 2
        examples = np.flatnonzero(~guessed)
        examples = examples[np.argsort(self.labels[examples], kind="stable")]
        examples = examples[np.bincount(self.labels[examples])[self.labels[examples]] > 1]  # A sole one is needed.
        for fold in range(min(_FOLDS, len(examples)) if self._all_have_examples else 0):
            held_out = examples[fold::_FOLDS]
            labels = self.labels.copy()
            labels[held_out] = -1
            scores = self.features[held_out] @ self.fit(labels).weights
            losses += _losses(scores, self.labels[held_out, None] == np.arange(scores.shape[1]))
        return float(_SHARPNESSES[losses.argmin()])


def guess_costs(guesses: np.ndarray, categories: int) -> np.ndarray:
    """(documents,). Those of a small category count more, or it would never be the answer."""
    sizes = np.bincount(guesses + 1)[guesses + 1]
    return np.where(guesses >= 0, np.minimum(_GUESS_COST * np.sqrt(len(guesses) / categories / sizes), 1), 0)


def _losses(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """The cross-entropy under each of the sharpnesses. Both arguments are (documents, categories)."""
    losses = (-(truth * log_softmax(np.float32(one) * scores, axis=1)).sum(dtype=np.float64) for one in _SHARPNESSES)
    return np.fromiter(losses, np.float64)
