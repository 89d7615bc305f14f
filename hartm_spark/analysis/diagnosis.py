"""Warnings about a trained hierarchy, each naming what to change."""

import re
from collections.abc import Iterator

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.text import languages

_DEAD_SHARE = 0.01  # of the mean topic's size
_TWIN_HELLINGER = 0.1
_UNSPACED = re.compile("[\u3040-\u30ff\u4e00-\u9fff]{6}")


def diagnose(model: Hierarchy, spoken: tuple[str, ...]) -> Iterator[str]:
    for level in model.levels:
        if dead := [topic.id for topic in level.subjects if topic.share * len(level.subjects) < _DEAD_SHARE]:
            yield f"dead topics, with almost no tokens: {listing(dead)}. Ask for fewer with --levels."
        if twins := _twins(level, model.pipeline):
            yield f"duplicate topics: {listing(twins)}. Ask for fewer with --levels."
    pipeline = model.pipeline
    words = pipeline.tokens(pipeline.main)
    phi = model.levels[0].inference.phi[pipeline.main.rows]
    heads = [words[row].as_py() for column in phi.T for row in np.argsort(-column, kind="stable")[:10]]
    language, share = languages.likely_language(heads)
    examples = dict.fromkeys(word for word in heads if word in languages.function_words(language))
    if share > 0.25 and language not in spoken and len(examples) > 3:
        yield f"the top words are function words ({listing(examples, 5)}). Drop them with --language {language}."


def unsegmented(pipeline: Pipeline) -> Iterator[str]:
    """Chinese and Japanese put no spaces between words, so whole clauses come out as tokens."""
    words = pipeline.tokens(pipeline.main).to_pylist()
    if pipeline.running_text and not pipeline.segmenter and sum(map(bool, map(_UNSPACED.search, words))):
        yield "the text holds Chinese or Japanese, which needs a segmenter: --set segmenter=zh or segmenter=ja."


def _twins(level: LevelState, pipeline: Pipeline) -> list[str]:
    """Each topic that repeats an earlier one."""
    roots = np.sqrt(level.inference.phi[pipeline.main.rows, : len(level.psi)])
    close = np.tril(roots.T @ roots > 1 - _TWIN_HELLINGER**2, -1)
    return [f"{level.topics[row].id} = {level.topics[close[row].argmax()].id}" for row in np.flatnonzero(close.any(1))]
