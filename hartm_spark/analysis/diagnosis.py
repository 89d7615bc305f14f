"""Warnings about a trained hierarchy, each naming what to change."""

from collections.abc import Iterator

import numpy as np

from hartm_spark.analysis.templates import style_warnings
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text import languages

_DEAD_SHARE = 0.01  # of the mean topic's size
_TWIN_HELLINGER = 0.1


def diagnose(model: Hierarchy, spoken: tuple[str, ...]) -> Iterator[str]:
    for level in model.levels:
        if dead := [topic.id for topic in level.subjects if topic.share * len(level.subjects) < _DEAD_SHARE]:
            yield f"dead topics, with almost no tokens: {listing(dead)}. Ask for fewer with --levels."
        if twins := _twins(level, model.pipeline):
            yield f"duplicate topics: {listing(twins)}. Ask for fewer with --levels."
    yield from style_warnings(model)
    pipeline = model.pipeline
    words = pipeline.tokens(pipeline.main)
    phi = model.levels[0].inference.phi[pipeline.main.rows]
    heads = [words[row].as_py() for column in phi.T for row in np.argsort(-column, kind="stable")[:10]]
    language, share = languages.likely_language(heads)
    examples = dict.fromkeys(word for word in heads if word in languages.function_words(language))
    if share > 0.25 and language not in spoken and len(examples) > 3:
        yield f"the top words are function words ({listing(examples, 5)}). Drop them with --language {language}."


def _twins(level: LevelState, pipeline: Pipeline) -> list[str]:
    """Each topic that repeats an earlier one."""
    roots = np.sqrt(level.inference.phi[pipeline.main.rows, : len(level.psi)])
    close = np.tril(roots.T @ roots > 1 - _TWIN_HELLINGER**2, -1)
    return [f"{level.topics[row].id} = {level.topics[close[row].argmax()].id}" for row in np.flatnonzero(close.any(1))]
