"""Take out of a model the words that may be one document's: to make it private, or to forget documents."""

import re
from dataclasses import replace
from typing import TypeVar, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.variational import SuperTopics, Variational
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.model.lsi import Lsi
from hartm_spark.model.memory import NAMED_WORDS
from hartm_spark.training.growth import with_rows
from hartm_spark.training.past_updates import without_lost_words

_Model = TypeVar("_Model", bound=Hierarchy | Lsi)


def made_private(model: Hierarchy) -> Hierarchy:
    """Without the words of single documents and the listed boilerplate. A name that had such a word is left empty."""
    was_open = model.reading.get("keep_text", True)
    # Its vocabulary does not say how many whole documents had a word, or had a word's form.
    if was_open and (model.pipeline.lemmas or model.reading.get("passage_length")):
        raise InputError(
            "keep_text=false cannot be applied later to a model with lemmatize or passage_length",
            cure="train a new one",
        )
    alone = model.pipeline.vocabulary["documents"].to_numpy() == 1
    model = without_lost_words(without_tokens(model, alone, "keep_text=false"))
    record = model.record.changed(settings=model.record.settings | {"keep_text": False}, update=None)
    model = replace(model, reading=model.reading | {"keep_text": False}, record=record)
    return without_single_documents(model) if was_open else model


def without_single_documents(model: Hierarchy) -> Hierarchy:
    """Without the memory of single documents and rare words."""
    if (named := model.memory.get(NAMED_WORDS)) is None:
        return replace(model, memory={})
    known = pc.field("token").isin(model.pipeline.tokens(model.pipeline.main).cast(pa.string()))
    current = pc.field("name").isin([topic.name for topic in model.topics])
    return replace(model, memory={NAMED_WORDS: named.filter(known & current)})


def without_tokens(model: _Model, tokens: np.ndarray, asked_by: str) -> _Model:
    """Without the tokens in a mask over Φ's rows, wherever they stand, and without all else that quotes documents.

    Seed words stay, since the user has written them. A name that had a dropped word is left empty.
    """
    old = model.pipeline
    free = ~_seed_rows(model)
    dropped = _with_their_phrases(old, tokens & free) & free
    if emptied := [modality.name for modality in old.modalities if dropped[modality.rows].all()]:
        raise InputError(f"{asked_by} leaves nothing of {emptied[0]!r}: each of its tokens may be one document's")
    if dropped.any():
        model = cast(_Model, _narrowed(model, dropped))
    pipeline = model.pipeline
    known = pipeline.rows[pipeline.main.name]
    pipeline = replace(
        pipeline,
        boilerplate=replace(pipeline.boilerplate, passages={}),
        forms={token: form for token, form in pipeline.forms.items() if token in known},
        modifiers=tuple(word for word in pipeline.modifiers if word in known),
        correspondents=tuple(word for word in pipeline.correspondents if word in known),
    )
    record = model.record.changed(read=model.record.read.changed(boilerplate={}), warnings=[])
    return replace(model, pipeline=pipeline, record=record)


def quotes_any(name: str, pipeline: Pipeline, dropped: np.ndarray) -> bool:
    """Whether a name has a token in a mask over the pipeline's rows."""
    terms = [*name.split(", "), *re.findall(r"\w+", name)]
    return any(dropped[row] for term in terms if (row := pipeline.row_of(term, pipeline.main)) is not None)


def _seed_rows(model: Hierarchy | Lsi) -> np.ndarray:
    pipeline = model.pipeline
    topics = model.topics if isinstance(model, Hierarchy) else []
    words = [word for topic in topics for word in topic.binding.seed_words]
    seeds = np.zeros(len(pipeline), bool)
    seeds[[row for word in words if (row := pipeline.row_of(word, pipeline.main)) is not None]] = True
    return seeds


def _with_their_phrases(pipeline: Pipeline, dropped: np.ndarray) -> np.ndarray:
    """A phrase would go on spelling its words."""
    if not (pipeline.phrases and dropped.any()):
        return dropped
    tokens = pipeline.tokens(pipeline.main).to_pylist()
    gone = {tokens[row] for row in np.flatnonzero(dropped[pipeline.main.rows])}
    dropped = dropped.copy()
    dropped[pipeline.main.rows] |= [not gone.isdisjoint(token.split(" ")) for token in tokens]
    return dropped


def _narrowed(model: Hierarchy | Lsi, dropped: np.ndarray) -> Hierarchy | Lsi:
    kept = np.flatnonzero(~dropped)
    if isinstance(model, Lsi):
        pipeline = with_rows(Hierarchy(model.pipeline, []), kept).pipeline
        return replace(model, pipeline=pipeline, components=model.components[kept])
    narrowed = with_rows(model, kept)
    levels = [_without_words(level, model.pipeline, dropped) for level in narrowed.levels]
    upper, lowest = levels[0].inference, levels[-1].inference
    if isinstance(upper, SuperTopics) and isinstance(lowest, Variational):  # It infers through the level below.
        levels[0] = replace(levels[0], inference=replace(upper, below=lowest))
    return replace(narrowed, levels=levels)


def _without_words(level: LevelState, pipeline: Pipeline, dropped: np.ndarray) -> LevelState:
    """`dropped` is a mask over the pipeline's rows."""

    def cleared(topic: Topic) -> Topic:
        rows = [pipeline.rows[modality].get(token, 0) for modality, tokens in topic.top.items() for token in tokens]
        if dropped[rows].any():
            topic = replace(topic, top={})
        if topic.named_by in ("words", "llm") and quotes_any(topic.name, pipeline, dropped):
            topic = replace(topic, name="", named_by="words")
        return topic

    return replace(level, topics=[*map(cleared, level.topics)])
