"""Warnings about a trained hierarchy, each naming what to change."""

from collections.abc import Iterator

import numpy as np

from hartm_spark.analysis.nearest_topics import nearest_topics
from hartm_spark.analysis.templates import style_warnings
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em import matrices
from hartm_spark.em.topic_words import each_head, largest
from hartm_spark.errors import Message, Option, Words, listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text import languages

_DEAD_SHARE = 0.01  # of the mean topic's size
_DUPLICATE = 0.1  # Hellinger distance
_POOLS = 1024  # groups of words, on which topics are compared first
_ROUNDING = 1e-3  # room for float32's error, so that pooling rules out no close pair
_TELLING_WORDS = 100  # A seeded topic with no seed word among so many has drifted.
_FEWER = Message("Ask for fewer in ", Option("levels"), ".")


def diagnose(model: Hierarchy, spoken: tuple[str, ...]) -> Iterator[Words]:
    for level in model.levels:
        free = [topic for topic in level.subjects if not topic.binding.seed]
        if dead := [topic.id for topic in free if topic.share * len(level.subjects) < _DEAD_SHARE]:
            yield Message(f"dead topics, with almost no tokens: {listing(dead)}. ", _FEWER)
        if duplicates := _duplicates(level, model.pipeline):
            yield Message(f"duplicate topics: {listing(duplicates)}. ", _FEWER)
        yield from _drifted(level, model.pipeline)
    yield from style_warnings(model)
    pipeline = model.pipeline
    tops = [rows[largest(values, 10)] for rows, values in each_head(model.levels[0].inference.phi, pipeline.main.rows)]
    heads = pipeline.tokens(pipeline.main).take(np.concatenate(tops)).to_pylist()
    language, share = languages.likely_language(heads)
    is_unspoken = share > 0.25 and language not in spoken
    function_words = languages.function_words(language) if is_unspoken else ()  # They are slow to load.
    examples = dict.fromkeys(word for word in heads if word in function_words)
    if len(examples) > 3:
        cure = Message("Drop them with ", Option("language", language), ".")
        yield Message(f"the top words are function words ({listing(examples, 5)}). ", cure)


def _drifted(level: LevelState, pipeline: Pipeline) -> Iterator[str]:
    """Seeded topics that carry a user's name, but are about something else.

    One with examples is defined by them. Its seed words may be no more than its label.
    """
    main = pipeline.main
    with_examples = set(np.unique(level.classifier.examples.categories).tolist()) if level.classifier else set()
    for column, topic in enumerate(level.subjects):
        rows = [row for word in topic.binding.seed_words if (row := pipeline.rows[main.name].get(word)) is not None]
        if not rows or with_examples.intersection(topic.binding.categories):
            continue
        # Judged by the documents' counts, since Φ is pulled towards the seed words.
        counts = matrices.column(level.n_wt, column)[main.rows]
        p_w = counts / max(float(counts.sum()), 1e-30)
        telling = p_w * np.log(np.maximum(p_w, 1e-30) / pipeline.unigram[main.rows])
        if counts.any() and np.count_nonzero(telling > telling[rows].max()) >= _TELLING_WORDS:
            yield (
                f"seeded topic {topic.id} ({topic.name}) drifted from its seed words, to: "
                f"{listing(topic.top[main.name][:5])}. Give it words that the texts use, or rename it."
            )


def _duplicates(level: LevelState, pipeline: Pipeline) -> list[str]:
    """Each topic that repeats an earlier one."""
    phi = level.inference.phi
    least = 1 - _DUPLICATE**2
    if isinstance(phi, matrices.SparseMatrix):
        others, overlaps = nearest_topics(phi, pipeline.main.rows, len(level.psi))
        close = (overlaps > least) & (others < np.arange(len(others))[:, None])
        pairs = [(topic, others[topic, close[topic]].min()) for topic in np.flatnonzero(close.any(1))]
    else:
        pairs = _close_pairs(phi[pipeline.main.rows, : len(level.psi)], least)
    return [f"{level.topics[topic].id} = {level.topics[earlier].id}" for topic, earlier in pairs]


def _close_pairs(phi: np.ndarray, least: float) -> list[tuple[np.intp, np.intp]]:
    """Each topic with the first earlier one that it overlaps by more than `least`.

    Pooling words can only bring two topics closer, so just those that are close when pooled are compared in full.
    """
    pooled = np.zeros((_POOLS, phi.shape[1]), np.float32)
    for first in range(0, len(phi), _POOLS):
        block = phi[first : first + _POOLS]
        pooled[: len(block)] += block
    maybe = _overlapping(pooled, least - _ROUNDING)
    suspects = np.flatnonzero(maybe.any(0) | maybe.any(1))
    close = _overlapping(phi.take(suspects, 1), least)
    return [(suspects[row], suspects[close[row].argmax()]) for row in np.flatnonzero(close.any(1))]


def _overlapping(phi: np.ndarray, least: float) -> np.ndarray:
    """(topics, earlier topics): whether Σ_w √(φ_wt φ_ws) is above `least`. Overwrites `phi`, (words, topics)."""
    roots = np.sqrt(phi, out=phi)
    return np.tril(roots.T @ roots > least, -1)
