"""How much of a collection a model knows."""

from collections import Counter, defaultdict
from functools import partial
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.corpus.pipeline import Pipeline, among
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.lsi import Lsi
from hartm_spark.numeric import is_in
from hartm_spark.settings import parse_settings
from hartm_spark.text import languages
from hartm_spark.text.hashed_tokens import are_hashed
from hartm_spark.text.tokens import Field, TokenBatch, string_hashes


class Coverage(NamedTuple):
    """The tokens of one modality."""

    known: float = 0.0
    unknown: float = 0.0
    ignored: float = 0.0  # dropped by a rule, so no model would know them: stop words, numbers, boilerplate

    @property
    def unknown_share(self) -> float:
        return self.unknown / (self.known + self.unknown) if self.known else 1.0


def coverage(model: Hierarchy | Lsi, documents: ParsedCollection) -> dict[str, Coverage]:
    """By modality: the model's, the main one first, and then any others of the documents."""
    pipeline = model.pipeline
    counts = documents.reduce(partial(_count, pipeline, _stop_words(model)), add)
    names = [*(modality.name for modality in pipeline.modalities), *documents.census.named(pipeline.main.name)]
    return {name: Coverage(*(float(counts[name, kind]) for kind in Coverage._fields)) for name in names}


def _stop_words(model: Hierarchy | Lsi) -> dict[str, tuple[str, ...]]:
    """By modality. Of the others, only one with a language of its own has any."""
    pipeline = model.pipeline
    found: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for name, own in parse_settings({"modalities": model.reading.get("modalities", {})}).modalities.items():
        for language in set(own.language or ()) - {languages.NO_LANGUAGE}:
            found[name] += tuple(languages.stop_words(language, pipeline.tokenize))
    found[pipeline.main.name] = pipeline.stop_words
    return found


def _count(pipeline: Pipeline, stop_words: dict[str, tuple[str, ...]], batch: TokenBatch) -> Counter[tuple[str, str]]:
    """By modality and field of `Coverage`."""
    counts = Counter[tuple[str, str]]()
    for name, field in batch.named(pipeline.main.name).fields.items():
        if name == pipeline.main.name:
            field = pipeline.text_of(batch) or field
        known = np.zeros(len(field.tokens), bool)
        if name in (modality.name for modality in pipeline.modalities):
            known = pipeline.rows_of(field.tokens, pipeline.modality(name)) >= 0
        ignored = ~known & _are_ignored(field, pipeline, stop_words.get(name, ()))
        per_token = np.bincount(field.ids, field.weights(), len(field.tokens))
        for kind, tokens in zip(Coverage._fields, (known, ~known & ~ignored, ignored), strict=True):
            counts[name, kind] = per_token[tokens].sum()
    return counts


def _are_ignored(field: Field, pipeline: Pipeline, stop_words: tuple[str, ...]) -> np.ndarray:
    """(the field's distinct tokens,)"""
    ignored = among(field.tokens, stop_words)
    if field.joined is not None:  # Boilerplate and stop phrases have been blanked, and the empty token is no word.
        ignored = ignored | ~pipeline.tokenize.are_words(field.tokens)
    if are_hashed(field.tokens).any():  # A private corpus hashes even a stop word, if only one document has it.
        ignored = ignored | is_in(string_hashes(field.tokens), string_hashes(pa.array(stop_words, pa.large_string())))
    return ignored
