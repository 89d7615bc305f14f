"""How far each topic's words have moved since it got its name."""

import math
from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.naming import ranked
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.topic_words import each_head, largest
from hartm_spark.model import memory
from hartm_spark.model.hierarchy import Hierarchy

DRIFT = 0.25
"""Chance seldom moves a topic so far. A fifth of a subject with other words does."""

_KEPT_WORDS = 300  # of a topic. They tell how likely a word was that has since risen to the top.
_COMPARED_WORDS = 50  # Further down, a word's probability is mostly chance.
_STEPS = 4  # to a doubling, that a stored probability is rounded to. That adds under 0.02 to a distance.

Words = dict[str, float]
"""A topic's likeliest words with their probabilities, in falling order."""


class Named(NamedTuple):
    name: str
    words: Words


def likeliest_words(model: Hierarchy) -> dict[str, Words]:
    """By the id of each subject topic."""
    tokens = model.pipeline.vocabulary["token"].to_pylist()
    found = {}
    for level in model.levels:
        heads = each_head(level.inference.phi, model.pipeline.main.rows, len(level.psi))
        for topic, (rows, values) in zip(level.subjects, heads, strict=True):
            best = largest(values, _KEPT_WORDS)
            best = best[values[best] > 0]
            found[topic.id] = dict(zip([tokens[row] for row in rows[best]], values[best].tolist(), strict=True))
    return found


def when_named(model: Hierarchy) -> dict[str, Named]:
    """Each subject topic as it was when it got its name. A name that is not remembered was given to this model."""
    stored = dict(_stored(model))
    now = likeliest_words(model)
    return {
        topic.id: was if (was := stored.get(topic.id)) and was.name == topic.name else Named(topic.name, now[topic.id])
        for topic in model.subjects
    }


def distance(then: Words, now: Words) -> float:
    """Hellinger's distance, over the words that are at the top of either."""
    words = list(dict.fromkeys([*list(then)[:_COMPARED_WORDS], *list(now)[:_COMPARED_WORDS]]))
    p, q = (_probabilities(words, one, other) for one, other in ((then, now), (now, then)))
    return float(np.sqrt(max(1 - np.sqrt(p * q).sum(), 0)))


def as_table(named: Mapping[str, Named], vocabulary: Container[str]) -> pa.Table:
    """Without the words that have left the vocabulary."""
    rows = [
        (topic, name, token, _rounded(probability))
        for topic, (name, words) in named.items()
        for token, probability in words.items()
        if token in vocabulary
    ]
    schema = memory.SCHEMAS[memory.NAMED_WORDS]
    return pa.table([[row[place] for row in rows] for place in range(len(schema))], schema=schema)


def top_words(words: Words, pipeline: Pipeline) -> list[str]:
    """Ranked as a topic's top words are. Those that have left the vocabulary are left out."""
    known = pipeline.rows[pipeline.main.name]
    tokens = [token for token in words if token in known]
    rows = [known[token] for token in tokens]
    inside = np.array([words[token] for token in tokens])
    return list(ranked(tokens, inside, pipeline.unigram[rows], pipeline.weak[rows], pipeline.phrases))


def _rounded(probability: float) -> float:
    """Beside Φ, an exact one would show the words of an update of one document."""
    return 2 ** (round(math.log2(probability) * _STEPS) / _STEPS)


def _stored(model: Hierarchy) -> Iterator[tuple[str, Named]]:
    if (table := model.memory.get(memory.NAMED_WORDS)) is None:
        return
    lists = table.group_by(["topic", "name"], use_threads=False).aggregate([("token", "list"), ("probability", "list")])
    for row in lists.to_pylist():
        yield row["topic"], Named(row["name"], dict(zip(row["token_list"], row["probability_list"], strict=True)))


def _probabilities(words: list[str], known: Words, other: Words) -> np.ndarray:
    """They sum to 1. A word that is not `known` was no likelier than the last that is; it gets half of that."""
    unknown = min(known.values()) / 2
    values = np.array([known.get(word, min(unknown, other[word]) if word in other else 0) for word in words])
    return values / values.sum()
