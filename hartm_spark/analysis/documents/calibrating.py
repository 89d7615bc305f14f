"""Measure on a sample of a model's own documents how well they fit, and how sure a few words can make it.

The model has learnt these documents, and they fit it better than later ones will. So each is scored as if it had been
left out: its own counts are taken off Φ, and a word that needed it to pass `min_df` is unknown.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from hartm_spark.analysis.documents import fit
from hartm_spark.analysis.documents.judging import evidence
from hartm_spark.corpus import pool
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import cells
from hartm_spark.model.calibration import Calibration, Scale
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.numeric import random_by_content, scramble
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.tree.flat import flat_tree
from hartm_spark.tree.inference import unedited_mixtures
from hartm_spark.tree.paths import choose

_SAMPLE_DOCUMENTS = (200, 2000)  # the fewest and the most. Of the most, 50 lie beyond the bound, which places it well.
_SAMPLE_TOKENS = 1_000_000  # Of long documents, the driver gets fewer.
_DRAW = 28  # the purpose of the draw
_LEAST_DOCUMENTS = round(1 / fit.UNCLEAR_BELOW)  # Of fewer, not even the worst would mark the bound.
_BROADEST = 0.05  # The topics of this share of the documents are too few to have had their say in the bound.
_RAREST = 0.05  # of the vocabulary: they only just got in. The very rarest may be seeds, which passed no limit.
_HALF_WORDS = 3  # the most in a half. Longer ones seldom disagree, and so would not tell how sure a few words are.
_SURE = 0.9  # the probability from which half a document counts as sure of its topic
_PRIORS = np.concatenate([[0], np.geomspace(0.01, 100, 97)])  # the values of `prior_words` that are tried
_NEARLY_ALL = 0.9  # of a model's documents. A first bound from fewer might shut out the subjects of the others.
_DIGITS = 5  # Beyond these, machines differ.


class _Sample(NamedTuple):
    batch: Batch
    unknown: np.ndarray  # (documents, modalities), from `unknown_words`


def calibrated(model: Hierarchy, collections: Sequence[ParsedCollection]) -> Hierarchy:
    """The model with a calibration from its documents, and from their passages if it has those as a second collection.

    The calibration that it had weighs as much as the documents that are not among these.
    """
    old = model.record.calibration or Calibration()
    weight = min(collections[0].census.documents / max(model.record.counted, 1), 1)
    if not old.words and weight < _NEARLY_ALL:
        return model
    samples = [part for one in collections for part in _drawn(one, model.pipeline)]
    new = _measured(Hierarchy(model.pipeline, model.levels), _distinct(samples)) if samples else Calibration()
    return replace(model, record=model.record.changed(calibration=_blended(old, new, weight)))


def _drawn(collection: ParsedCollection, pipeline: Pipeline) -> list[_Sample]:
    census = collection.census
    filled = max(census.documents - census.empty, 1)
    length = max(census.entries / filled, 1)
    share = float(np.clip(_SAMPLE_TOKENS / length, *_SAMPLE_DOCUMENTS)) / filled
    document_bytes = int(8 * length * min(share, 1)) + 1
    pooled = pool.pool_share(census)
    parts = collection.for_sample(pooled).gather(partial(_draw, pipeline, pooled, share / pooled), document_bytes)
    return [part for part in parts if part]


def _draw(pipeline: Pipeline, pooled: float, share: float, batch: TokenBatch) -> _Sample | None:
    """A `share` of the documents that are `pooled`."""
    drawn = (pool.draws(batch) < pooled) & (random_by_content(batch.keys, 0, _DRAW) < share)
    chosen = drawn & (batch.weights() > 0) & (batch.lengths() > 0)
    if not chosen.any():
        return None
    batch = batch.take(chosen)
    return _distinct([_Sample(pipeline.encode(batch), fit.unknown_words(pipeline, batch))])


def _distinct(samples: list[_Sample]) -> _Sample:
    """One copy of each document, in an order that its content fixes."""
    batch = Batch.join([sample.batch for sample in samples])
    hashes = batch.content_hashes() + batch.keys
    order = np.lexsort((batch.weights, hashes))
    firsts = order[np.unique(hashes[order], return_index=True)[1]]
    return _Sample(batch.take(firsts), np.vstack([sample.unknown for sample in samples])[firsts])


def _measured(model: Hierarchy, sample: _Sample) -> Calibration:
    if len(sample.batch) < _LEAST_DOCUMENTS:
        return Calibration()
    batch, level, tree = sample.batch.widened(), model.levels[-1], flat_tree(model)
    mixtures, known, hidden = unedited_mixtures(model, batch)
    leaves = fit.Leaves.of(choose(mixtures, tree, known).listed, tree)
    words = fit.Words(
        model, batch, leaves, _chances_left_out(model, batch, leaves), model.pipeline.unigram[batch.words]
    )
    usable = known & ~hidden
    scales = {
        modality.name: scale
        for modality, unknown in zip(model.pipeline.modalities, sample.unknown.T, strict=True)
        if (scale := _scale(words.scores(fit.likelihood, modality, unknown), usable))
    }
    if model.pipeline.main.name not in scales:
        return Calibration()
    has_vectors = level.inference.has_vector(batch).any()
    return Calibration(
        words=scales,
        kinship=_scale(words.scores(fit.kinship, model.pipeline.main), usable),
        vectors=_scale(_vectors_left_out(level, batch, leaves), usable) if has_vectors else None,
        prior_words=_prior_words(model, batch),
    )


def _chances_left_out(model: Hierarchy, batch: Batch, leaves: fit.Leaves) -> np.ndarray:
    """(entries,): `word_chances`, had the model not learnt the entry's document."""
    level, pipeline, rows = model.levels[-1], model.pipeline, batch.rows()
    phi = level.inference.of_topics(batch, leaves.columns)
    joint = phi * leaves.weights[rows].T
    own = batch.weighted() * joint / np.maximum(joint.sum(0), 1e-30)
    n_wt = np.array([cells(level.n_wt, batch.words, columns[rows]) for columns in leaves.columns.T])
    left = 1 - own / np.maximum(np.maximum(n_wt, own), 1e-30)

    frequencies = np.maximum(pipeline.vocabulary["documents"].to_numpy(), 1)
    stays = np.ones(len(pipeline), bool)
    for modality in pipeline.modalities:
        if len(own_rows := frequencies[modality.rows]):
            stays[modality.rows] = own_rows > np.quantile(own_rows, _RAREST, method="lower")
    unigram = (pipeline.unigram * (1 - 1 / frequencies)).astype(np.float32)
    return fit.word_chances(phi * left, unigram[batch.words], batch, leaves) * stays[batch.words]


def _vectors_left_out(level: LevelState, batch: Batch, leaves: fit.Leaves) -> fit.Scores:
    """Each vector's cosine with its likeliest leaf, once it has been taken off that leaf's sum."""
    vectors = level.inference.vectors
    assert vectors
    assert batch.vectors is not None
    norms = np.linalg.norm(vectors.sums.astype(np.float64), axis=1)[leaves.columns[:, 0]]
    dots = vectors.cosines(batch.vectors, leaves.columns[:, :1])[:, 0] * norms
    own = batch.weights * leaves.weights[:, 0]
    cosines = (dots - own) / np.sqrt(np.maximum(norms**2 - 2 * own * dots + own**2, 1e-12))
    return fit.vector_scores(cosines, level.inference.has_vector(batch))


def _scale(scores: fit.Scores, usable: np.ndarray) -> Scale | None:
    usable = usable & scores.present
    if usable.sum() < _LEAST_DOCUMENTS:
        return None
    promise = np.quantile(scores.promises[usable], _BROADEST)
    values, lengths = fit.allowed(scores, promise)[usable], scores.lengths[usable]
    shortest, longest = np.quantile(lengths, [fit.UNCLEAR_BELOW, 1 - fit.UNCLEAR_BELOW])
    logs = np.log(np.clip(lengths, shortest, longest))
    centred = logs - logs.mean()
    slope = (centred * values).sum() / ((centred**2).sum() + 1)  # The 1 keeps it level if all lengths are alike.
    centre = np.median(values - slope * logs)
    below = (centre + slope * logs - values) / fit.scatter(lengths)
    spread = max(np.quantile(below, 1 - fit.UNCLEAR_BELOW, method="weibull"), 1e-3)
    return _rounded(
        centre=centre, slope=slope, spread=spread, shortest=shortest, longest=longest, least_promise=promise
    )


def _prior_words(model: Hierarchy, batch: Batch) -> float:
    """The α by which two sure halves of a document are both right as often as they agree on the top level.

    A half of n words is taken to be right n / (n + α) of the time. A vector is left out: it was made from both.
    """
    if any((level.inference.prior < 0).any() for level in model.levels):
        return 0  # `theta_sparsing` asks for zeros, which doubt would fill.
    rows = batch.rows()
    ranks = np.empty(len(rows), np.int64)  # each entry's place in its shuffled document
    draws = scramble(batch.keys[rows] + batch.words.astype(np.uint64)) >> np.uint64(32)
    ranks[np.argsort(rows.astype(np.uint64) << np.uint64(32) | draws, kind="stable")] = np.arange(len(rows))
    ranks -= batch.indptr[rows]
    topics, sizes = [], []
    both_sure = np.ones(len(batch), bool)
    for parity in (0, 1):
        side = (ranks % 2 == parity) & (ranks < 2 * _HALF_WORDS)
        indptr = np.concatenate([[0], np.cumsum(side)])[batch.indptr]
        half = replace(batch, indptr=indptr, words=batch.words[side], counts=batch.counts[side], vectors=None)
        mixtures, known, _ = unedited_mixtures(model, half)
        listed = choose(mixtures, flat_tree(model), known).listed
        if not known.any():
            return 0
        leaders = np.minimum(listed.starts[:-1], len(listed.values) - 1)
        both_sure &= known & (listed.values[leaders] >= _SURE)
        topics.append(listed.indices[leaders])
        sizes.append(evidence(model, half))
    agreed = np.count_nonzero((topics[0] == topics[1]) & both_sure)
    one, other = (words[both_sure, None] / (words[both_sure, None] + _PRIORS) for words in sizes)
    return round(float(_PRIORS[np.abs((one * other).sum(0) - agreed).argmin()]), _DIGITS)


def _blended(old: Calibration, new: Calibration, weight: float) -> Calibration:
    if not (old.words and new.words):
        return new if new.words else old
    words = old.words | {name: _between(old.words.get(name), scale, weight) for name, scale in new.words.items()}
    kinship = _between(old.kinship, new.kinship, weight) if new.kinship else old.kinship
    vectors = _between(old.vectors, new.vectors, weight) if new.vectors else old.vectors
    prior_words = round((1 - weight) * old.prior_words + weight * new.prior_words, _DIGITS)
    return Calibration(words=words, kinship=kinship, vectors=vectors, prior_words=prior_words)


def _between(old: Scale | None, new: Scale, weight: float) -> Scale:
    return _rounded(**{name: (1 - weight) * getattr(old or new, name) + weight * value for name, value in new})


def _rounded(**numbers: float) -> Scale:
    return Scale(**{name: round(float(value), _DIGITS) for name, value in numbers.items()})
