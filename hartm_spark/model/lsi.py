"""Latent semantic indexing: the truncated SVD of the weighted documents x words matrix."""

from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em import svd
from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.errors import InputError, Message, Words
from hartm_spark.model.record import TrainingRecord, version_of

_POLE_WORDS = 10  # at each end of a component


@dataclass(frozen=True)
class Lsi:
    pipeline: Pipeline
    components: np.ndarray  # words x components, orthonormal
    singular_values: np.ndarray
    history: list[dict[str, Any]]
    reading: dict[str, Any] = field(default_factory=dict)
    record: TrainingRecord = field(default_factory=TrainingRecord)
    kind = "lsi"

    def with_topics(self, needed_by: Words) -> NoReturn:
        cause = Message(needed_by, " needs a topic model; this is an LSI model, which has components and no topics")
        raise InputError(cause, cure="it goes with show, similar and transform only")

    @property
    def version(self) -> str:
        """Tells this model from any other."""
        return version_of(self.pipeline, self.singular_values.tolist())

    def project(self, batch: Batch) -> np.ndarray:
        """Documents x components."""
        return svd.project(batch, self.pipeline.kappa, self.components)

    def similar_words(self, word: str, count: int, modality: str | None = None) -> list[tuple[str, float]]:
        """By the cosine between rows of V Σ, within the word's modality."""
        chosen = self.pipeline.modality(modality)
        if (row := self.pipeline.row_of(word, chosen)) is None:
            raise InputError(f"the model does not know the word {word!r}")
        vectors, own = unit_rows(self.components[chosen.rows] * self.singular_values), row - chosen.start
        cosines, tokens = vectors @ vectors[own], self.pipeline.tokens(chosen)
        nearest = [other for other in np.argsort(-cosines, kind="stable")[: count + 1] if other != own]
        return [(tokens[other].as_py(), float(cosines[other])) for other in nearest[:count]]

    def poles(self) -> list[dict[str, Any]]:
        """Each component, with the main modality's words at its two ends."""
        tokens, found = self.pipeline.tokens(self.pipeline.main), []
        for number, column in enumerate(self.components[self.pipeline.main.rows].T, 1):
            order = np.argsort(-column, kind="stable")
            ends = {"positive": order[column[order] > 0], "negative": order[column[order] < 0][::-1]}
            words = {name: tokens.take(rows[:_POLE_WORDS]).to_pylist() for name, rows in ends.items()}
            found.append({"component": number, "singular_value": float(self.singular_values[number - 1]), **words})
        return found
