"""How well a document fits its topics: the `fit` column of the documents table. docs/fit.md explains it.

Probabilities cannot say this, since a mixture sums to 1 however foreign the document is. A score says how likely its
words are in its topics, and the model's `Scale` says where that score stands among those of its own documents.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from hartm_spark.corpus.batch import Batch, row_sums
from hartm_spark.corpus.counting import Uses, summed
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.modalities import Modality
from hartm_spark.corpus.pipeline import Pipeline, among
from hartm_spark.em.topic_words import HEAD, each_head, largest
from hartm_spark.model.calibration import Calibration, Scale
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import Field, TokenBatch
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.flat import FlatTree

UNCLEAR_BELOW = 0.025
"""The `fit` under which a document is unclear. It leaves a margin to one in twenty of a model's own documents."""
_LEAVES = 3  # A document may be about a few topics. With all of them, any heap of common words would fit.
_COLLECTION = np.float32(0.3)  # the collection's part in p(w|d), for the words of the topics beyond those
_LONG = 15  # words. At this length, documents differ as much by their subjects as by the luck of their words.
_LEAST_GAP = 0.25  # A score within about a fifth of the usual one is never unclear, however alike the documents are.
_KINSHIP_MARGIN = 1.3  # By its kinship, a document must be so many times as far out: a second test must add few.
_LEAST_KINSHIP = np.float32(0.02)  # It keeps the logarithm of one stray word in bounds.
_WORDS_BESIDE_VECTOR = 0.5  # their weight. An encoder knows the synonyms and the languages that the model does not.
_WORST_WORDS = -1.5  # the standing of words that the model does not know at all, beside a vector
_NEAREST = 1e-3  # the least 1 - cosine; a vector is stored no more exactly
_DEVIATIONS = float(-ndtri(UNCLEAR_BELOW))


class Leaves(NamedTuple):
    """Each document's likeliest topics on the lowest level. Both arrays are (documents, _LEAVES)."""

    columns: np.ndarray  # of Φ
    weights: np.ndarray  # They sum to 1, or to 0 for a document that has no topics.

    @classmethod
    def of(cls, listed: Csr, tree: FlatTree) -> Self:
        """From a choice's listed topics."""
        first = tree.level_starts[-2]
        leaves = listed.only(listed.indices >= first)
        is_there = np.arange(_LEAVES) < leaves.lengths[:, None]
        cells = (leaves.starts[:-1, None] + np.arange(_LEAVES))[is_there]
        columns, weights = np.zeros(is_there.shape, np.int32), np.zeros(is_there.shape, np.float32)
        columns[is_there], weights[is_there] = leaves.indices[cells] - first, leaves.values[cells]
        return cls(columns, weights / np.maximum(weights.sum(1, keepdims=True), np.float32(1e-30)))


class Scores(NamedTuple):
    """All arrays are (documents,)."""

    values: np.ndarray  # logarithms
    lengths: np.ndarray  # distinct words, so that a text scores the same if it is said twice
    present: np.ndarray  # whether the document has anything to be scored by
    promises: np.ndarray  # about what a text that is drawn from its leaves would get, before the logarithm


Worth = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""What each word is worth, from its p(w|d) and its p(w)."""


def likelihood(chances: np.ndarray, _: np.ndarray) -> np.ndarray:
    """By the logarithm, a few rare words would sink a document. By p(w|d) itself, a few common ones would save any."""
    with np.errstate(divide="ignore"):  # A chance of 0 must stay 0, which marks a word as unknown.
        return np.exp(np.log(chances) / 3)  # np.cbrt is four times slower.


def kinship(chances: np.ndarray, unigram: np.ndarray) -> np.ndarray:
    """How far a word is its topics' own. A heap of the collection's words is likely enough, but has little of this."""
    return np.maximum(1 - unigram / np.maximum(chances, np.float32(1e-30)), _LEAST_KINSHIP)


@dataclass(frozen=True)
class Words:
    """A batch's words, with their chances in their documents' leaves."""

    model: Hierarchy
    batch: Batch
    leaves: Leaves
    chances: np.ndarray  # (entries,): p(w|d), from `word_chances`
    unigram: np.ndarray  # (entries,): p(w)

    def scores(self, worth: Worth, modality: Modality, unknown: np.ndarray | float = 0) -> Scores:
        """The mean worth of a modality's words, which is 0 for an unknown one. Each weighs the root of its count."""
        batch = self.batch
        weights, known = np.sqrt(batch.counts), np.diff(batch.indptr)
        if len(self.model.pipeline.modalities) > 1:
            is_own = (batch.words >= modality.start) & (batch.words < modality.stop)
            weights *= is_own
            known = row_sums(is_own.astype(np.int64), batch.indptr)
        sums = row_sums(weights * worth(self.chances, self.unigram), batch.indptr)
        lengths = np.maximum(known + unknown, 1)
        means = sums / np.maximum(row_sums(weights, batch.indptr), 1e-30) * known / lengths
        promises = (_promises(self.model)[modality.name][worth][self.leaves.columns] * self.leaves.weights).sum(1)
        return Scores(np.log(np.maximum(means, 1e-30)), lengths, means > 0, promises)


def fit_of(model: Hierarchy, calibration: Calibration, batch: Batch, leaves: Leaves, unknown: np.ndarray) -> np.ndarray:
    """(documents,): from 0 to 1, about the share of the model's own documents that fit worse.

    `unknown` is from `unknown_words`.
    """
    level = model.levels[-1]
    unigram = model.pipeline.unigram.take(batch.words)
    cells = level.inference.of_topics(batch, leaves.columns)
    words = Words(model, batch, leaves, word_chances(cells, unigram, batch, leaves), unigram)
    standings, judged = _standings_by_words(words, calibration, unknown)
    if calibration.vectors and level.inference.vectors and batch.vectors is not None:
        cosines = level.inference.vectors.cosines(batch.vectors, leaves.columns[:, :1])[:, 0]
        by_vector = standing(vector_scores(cosines, level.inference.has_vector(batch)), calibration.vectors)
        by_words = np.where(judged, np.maximum(standings, _WORST_WORDS), _WORST_WORDS * unknown.any(1))
        # The two go together only in part, so their sum scatters less than the sum of their weights.
        both = (by_vector + _WORDS_BESIDE_VECTOR * by_words) / (1 + _WORDS_BESIDE_VECTOR / 2)
        standings = np.where(level.inference.has_vector(batch), both, standings)
    return ndtr(_DEVIATIONS * standings).astype(np.float32)


def _standings_by_words(words: Words, calibration: Calibration, unknown: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each document's `standing` in the first modality of which it has a known word, and whether there is one."""
    pipeline = words.model.pipeline
    standings = np.zeros(len(unknown))
    judged = np.zeros(len(unknown), bool)
    for modality, strange in zip(pipeline.modalities, unknown.T, strict=True):
        if (scale := calibration.words.get(modality.name)) and not judged.all():
            scores = words.scores(likelihood, modality, strange)
            found = standing(scores, scale)
            if calibration.kinship and modality is pipeline.main:
                kin = standing(words.scores(kinship, modality), calibration.kinship) / _KINSHIP_MARGIN
                found = np.where(kin < -1, np.minimum(found, kin), found)
            standings = np.where(scores.present & ~judged, found, standings)
            judged |= scores.present
    return standings, judged


def word_chances(cells: np.ndarray, unigram: np.ndarray, batch: Batch, leaves: Leaves) -> np.ndarray:
    """(entries,): p(w|d), from the leaves' `cells` of Φ, (_LEAVES, entries), and each entry's p(w)."""
    chances = _COLLECTION * unigram
    for phi, weights in zip(cells, leaves.weights.T, strict=True):
        chances += phi * ((1 - _COLLECTION) * weights).repeat(np.diff(batch.indptr))
    return chances


@cached_on_argument
def _promises(model: Hierarchy) -> dict[str, dict[Worth, np.ndarray]]:
    """By modality, (topics,): Σ φ_wt worth_w of each leaf, over its head, which a sparse Φ gives quickly."""
    found: dict[str, dict[Worth, np.ndarray]] = {}
    for modality in model.pipeline.modalities:
        sums = []
        for rows, values in each_head(model.levels[-1].inference.phi, modality.rows):
            head = largest(values, HEAD)
            phi, unigram = values[head], model.pipeline.unigram[rows[head]]
            chances = _COLLECTION * unigram + (1 - _COLLECTION) * phi
            sums.append([(phi * worth(chances, unigram)).sum(dtype=np.float64) for worth in (likelihood, kinship)])
        found[modality.name] = dict(zip((likelihood, kinship), np.transpose(sums), strict=True))
    return found


def vector_scores(cosines: np.ndarray, present: np.ndarray) -> Scores:
    """By 1 - cosine, on a scale of ratios, since some encoders put all texts in one narrow cone."""
    ones = np.ones(len(cosines))
    return Scores(-np.log(np.clip(1 - cosines, _NEAREST, 2)), ones, present, ones)


def allowed(scores: Scores, least_promise: float) -> np.ndarray:
    """The values, with an allowance for topics that promise little, such as a merged one, whose every word is rare."""
    return scores.values + np.log(np.maximum(least_promise / np.maximum(scores.promises, 1e-30), 1))


def standing(scores: Scores, scale: Scale) -> np.ndarray:
    """(documents,): 0 for the usual score at a document's length, and -1 at the bound of the unclear ones."""
    measured = np.clip(scores.lengths, scale.shortest, scale.longest)
    # Beyond the lengths that were measured, the document has the benefit of the doubt.
    usual = scale.centre + np.minimum(scale.slope * np.log(scores.lengths), scale.slope * np.log(measured))
    gaps = np.maximum(scale.spread * scatter(scores.lengths), _LEAST_GAP)
    return (allowed(scores, scale.least_promise) - usual) / gaps


def scatter(lengths: np.ndarray) -> np.ndarray:
    """How many times as widely the scores of documents of these lengths lie as those of very long ones."""
    return np.sqrt(1 + _LONG / lengths)


def unknown_words(pipeline: Pipeline, batch: TokenBatch) -> np.ndarray:
    """(documents, modalities): how many distinct words are not in the vocabulary."""
    found = np.zeros((len(batch), len(pipeline.modalities)), np.float32)
    for place, modality in enumerate(pipeline.modalities):
        text = batch.fields.get(modality.name) if place else pipeline.text_of(batch)
        if text is not None:
            _, unknown = _known_and_unknown(pipeline, text, modality)
            columns = np.where(unknown, np.cumsum(unknown) - 1, -1)
            counts = summed([Uses.in_field(text, columns)], (len(batch), int(unknown.sum())))
            found[:, place] = np.diff(counts.indptr)
    return found


def _known_and_unknown(pipeline: Pipeline, text: Field, modality: Modality) -> tuple[np.ndarray, np.ndarray]:
    """Two masks over the field's tokens. Stop words and numbers are in neither."""
    known = pipeline.rows_of(text.tokens, modality) >= 0
    others = np.flatnonzero(~known)
    strange = text.tokens.take(others)
    counted = ~among(strange, pipeline.stop_words)
    if pipeline.running_text and modality is pipeline.main:
        counted &= pipeline.tokenize.are_words(strange)
    unknown = np.zeros(len(known), bool)
    unknown[others[counted]] = True
    return known, unknown


def belonging(model: Hierarchy, batch: Batch, paths: np.ndarray, known_shares: np.ndarray) -> np.ndarray:
    """(documents,): the `fit` of a model that has no scale: the share of the words that belong to the path's topics.

    A word belongs by 1 - p(w) / φ_wt, for the topic t on the path that likes it best: not at all if it is no likelier
    there than in the collection, or is unknown. An embedding counts as a few words, each of which belongs by the
    cosine between it and the last topic.

    Args:
        paths: (documents, levels), columns of Φ.
        known_shares: (documents,), from `known_share`.
    """
    pipeline = model.pipeline
    unigram = pipeline.unigram.take(batch.words)
    best = unigram.copy()
    for level, topics in zip(model.levels, paths.T, strict=True):
        np.maximum(best, level.inference.of_topics(batch, topics[:, None])[0], out=best)
    counts = batch.counts.astype(np.float32, copy=False)
    if any(modality.coefficient != 1 for modality in pipeline.modalities):
        counts = counts * pipeline.kappa.take(batch.words)
    tokens = row_sums(counts, batch.indptr)
    belong = known_shares * row_sums(counts * (1 - unigram / best), batch.indptr)

    lowest = model.levels[-1].inference
    if lowest.vectors and batch.vectors is not None:
        cosines = lowest.vectors.cosines(batch.vectors, paths[:, -1:])[:, 0]
        weights = lowest.vectors.tokens * lowest.has_vector(batch)
        belong = belong + weights * np.clip(cosines, 0, 1)
        tokens = tokens + weights
    return (belong / np.maximum(tokens, 1e-30)).astype(np.float32)


def known_share(pipeline: Pipeline, batch: TokenBatch) -> np.ndarray:
    """(documents,): the share of each document's words that is in the vocabulary, stop words and numbers apart."""
    text = batch.named(pipeline.main.name).fields.get(pipeline.main.name)
    if text is None:
        return np.ones(len(batch))
    known, unknown = _known_and_unknown(pipeline, text, pipeline.main)
    if not unknown.any():
        return np.ones(len(batch))
    weights = text.weights()
    known_words = row_sums(weights * known.take(text.ids), text.offsets)
    all_words = known_words + row_sums(weights * unknown.take(text.ids), text.offsets)
    return np.divide(known_words, all_words, out=np.ones(len(batch)), where=all_words > 0)
