"""How well a document fits the topics on its path: the `fit` column of the documents table.

Probabilities cannot say this, since a document's always sum to 1, however foreign it is.
"""

import numpy as np

from hartm_spark.corpus.batch import Batch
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
    rows = batch.rows()
    unigram = pipeline.unigram[batch.words]
    best = unigram
    for level, topics in zip(model.levels, paths.T, strict=True):
        best = np.maximum(best, level.inference.phi[batch.words, topics[rows]])
    counts = batch.counts * pipeline.kappa[batch.words]
    tokens = np.bincount(rows, counts, len(batch))
    belonging = known_shares * np.bincount(rows, counts * (1 - unigram / best), len(batch))

    lowest = model.levels[-1].inference
    if lowest.vectors and batch.vectors is not None:
        cosines = lowest.vectors.cosines(batch.vectors)[np.arange(len(batch)), paths[:, -1]]
        weights = lowest.vectors.tokens * lowest.has_vector(batch)
        belonging = belonging + weights * np.clip(cosines, 0, 1)
        tokens = tokens + weights
    return (belonging / np.maximum(tokens, 1e-30)).astype(np.float32)


def known_share(pipeline: Pipeline, batch: TokenBatch) -> np.ndarray:
    """(documents,): the share of each document's words that is in the vocabulary, stop words and numbers apart."""
    text = batch.named(pipeline.main.name).fields.get(pipeline.main.name)
    if text is None:
        return np.ones(len(batch))
    known = pipeline.numbers(text, pipeline.main) >= 0
    unknown = ~known & ~among(text.tokens, pipeline.stop_words)
    if pipeline.running_text:
        unknown &= pipeline.tokenize.are_words(text.tokens)
    rows = text.rows()
    weights = text.weights()
    known_words = np.bincount(rows, weights * known[text.ids], len(batch))
    all_words = known_words + np.bincount(rows, weights * unknown[text.ids], len(batch))
    return np.divide(known_words, all_words, out=np.ones(len(batch)), where=all_words > 0)
