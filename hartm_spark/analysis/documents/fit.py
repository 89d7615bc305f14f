"""How well a document fits the topics on its path: the `fit` column of the documents table.

Probabilities cannot say this, since a document's always sum to 1, however foreign it is.
"""

import numpy as np

from hartm_spark.corpus.batch import Batch, row_sums
from hartm_spark.corpus.pipeline import Pipeline, among
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import TokenBatch


def fit_of(model: Hierarchy, batch: Batch, paths: np.ndarray, known_shares: np.ndarray) -> np.ndarray:
    """(documents,): the share of each document's words that belong to its topics, from 0 to 1.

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
        np.maximum(best, level.inference.of_topic(batch, topics), out=best)
    counts = batch.counts.astype(np.float32, copy=False)
    if any(modality.coefficient != 1 for modality in pipeline.modalities):
        counts = counts * pipeline.kappa.take(batch.words)
    tokens = row_sums(counts, batch.indptr)
    belonging = known_shares * row_sums(counts * (1 - unigram / best), batch.indptr)

    lowest = model.levels[-1].inference
    if lowest.vectors and batch.vectors is not None:
        cosines = lowest.vectors.cosines(batch.vectors, paths[:, -1:])[:, 0]
        weights = lowest.vectors.tokens * lowest.has_vector(batch)
        belonging = belonging + weights * np.clip(cosines, 0, 1)
        tokens = tokens + weights
    return (belonging / np.maximum(tokens, 1e-30)).astype(np.float32)


def known_share(pipeline: Pipeline, batch: TokenBatch) -> np.ndarray:
    """(documents,): the share of each document's words that is in the vocabulary, stop words and numbers apart."""
    text = batch.named(pipeline.main.name).fields.get(pipeline.main.name)
    if text is None:
        return np.ones(len(batch))
    known = pipeline.rows_of(text.tokens, pipeline.main) >= 0
    others = np.flatnonzero(~known)
    strange = text.tokens.take(others)
    counted = ~among(strange, pipeline.stop_words)
    if pipeline.running_text:
        counted &= pipeline.tokenize.are_words(strange)
    if not counted.any():
        return np.ones(len(batch))
    unknown = np.zeros(len(known), bool)
    unknown[others[counted]] = True
    weights = text.weights()
    known_words = row_sums(weights * known.take(text.ids), text.offsets)
    all_words = known_words + row_sums(weights * unknown.take(text.ids), text.offsets)
    return np.divide(known_words, all_words, out=np.ones(len(batch)), where=all_words > 0)
