"""Warnings about seeded topics that are not what their names promise."""

from collections.abc import Iterator

import numpy as np

from hartm_spark.corpus.batch import Batch
from hartm_spark.em.init.start import Starter
from hartm_spark.errors import listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.training.taxonomy.categories import Category
from hartm_spark.tree.inference import dense_mixtures


def unfilled_seeds(model: Hierarchy, categories: list[list[Category]], starter: Starter) -> Iterator[str]:
    """Seeded topics that lead in no document of the sample, and free topics that the categories leave nothing."""
    for depth, (level, seeded) in enumerate(zip(model.levels, categories, strict=True)):
        if not seeded:
            continue
        columns = {topic.binding.seed: column for column, topic in enumerate(level.topics)}
        found = _leading_topics(model, depth, starter.sample)
        for category in seeded:
            column = columns[category.path]
            if column not in found and not category.marked:
                label = f"seeded topic {level.topics[column].id} ({category.name})"
                yield f"{label} found no documents. Give it words that the texts use, or remove it."
        if idle := [topic.id for topic in level.subjects if topic.binding.covered and not topic.binding.categories]:
            yield (
                "the categories cover these free topics too, so those have no documents: "
                f"{listing(idle)}. Ask for fewer topics."
            )


def _leading_topics(model: Hierarchy, depth: int, documents: Batch) -> np.ndarray:
    return np.concatenate([dense_mixtures(model, batch)[0][depth].argmax(1) for batch in documents.cut(200_000)])
