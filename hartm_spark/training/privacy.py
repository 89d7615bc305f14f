"""Make a model private that was trained with its texts, or by a release that kept their rarest words."""

import re
from dataclasses import replace

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.training.growth import with_rows


def made_private(model: Hierarchy) -> Hierarchy:
    """Without the words of single documents and the listed boilerplate. A name that had such a word is left empty."""
    old = model.pipeline
    # Its vocabulary does not say how many whole documents had a word, or had a word's form.
    if model.reading.get("keep_text", True) and (old.lemmas or model.reading.get("passage_length")):
        raise InputError(
            "keep_text=false cannot be applied later to a model with lemmatize or passage_length",
            cure="train a new one",
        )
    seeds = [word for topic in model.topics for word in topic.binding.seed_words]
    alone = old.vocabulary["documents"].to_numpy() == 1
    alone[[row for word in seeds if (row := old.row_of(word, old.main)) is not None]] = False
    if emptied := [modality.name for modality in old.modalities if alone[modality.rows].all()]:
        raise InputError(f"keep_text=false leaves nothing of {emptied[0]!r}: no two documents share a token of it")
    if alone.any():
        model = with_rows(model, np.flatnonzero(~alone))
        model = replace(model, levels=[_without_words(level, old, alone) for level in model.levels])
    pipeline = model.pipeline
    known = pipeline.rows[pipeline.main.name]
    pipeline = replace(
        pipeline,
        boilerplate=replace(pipeline.boilerplate, passages={}),
        forms={token: form for token, form in pipeline.forms.items() if token in known},
        modifiers=tuple(word for word in pipeline.modifiers if word in known),
        correspondents=tuple(word for word in pipeline.correspondents if word in known),
    )
    record = model.record.changed(
        settings=model.record.settings | {"keep_text": False},
        read=model.record.read.changed(boilerplate={}),
        warnings=[],
        update=None,
    )
    return replace(model, pipeline=pipeline, reading=model.reading | {"keep_text": False}, record=record)


def _without_words(level: LevelState, pipeline: Pipeline, dropped: np.ndarray) -> LevelState:
    """`dropped` is a mask over the pipeline's rows."""

    def cleared(topic: Topic) -> Topic:
        top = {
            modality: [token for token in tokens if not dropped[pipeline.rows[modality].get(token, 0)]]
            for modality, tokens in topic.top.items()
        }
        terms = [*topic.name.split(", "), *re.findall(r"\w+", topic.name)]
        rows = [row for term in terms if (row := pipeline.row_of(term, pipeline.main)) is not None]
        if topic.named_by in ("words", "llm") and dropped[rows].any():
            return replace(topic, top=top, name="", named_by="words")
        return replace(topic, top=top)

    return replace(level, topics=[*map(cleared, level.topics)])
