"""A seeded level's classifier, as it is stored."""

from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model.classifier import Classifier, ExampleIndex
from hartm_spark.model.hierarchy import Topic
from hartm_spark.storage.arrays import Load, read_array


class StoredClassifier(BaseModel):
    """`classifier`, in an entry of `levels`."""

    seeds: Annotated[tuple[Annotated[tuple[str, ...], Field(min_length=1)], ...], Field(min_length=1)]
    column: str | None
    sharpness: Annotated[float, Field(ge=0, le=1e6)]


def classifier_entry(classifier: Classifier | None) -> dict[str, Any]:
    return (
        {"classifier": {key: getattr(classifier, key) for key in StoredClassifier.model_fields}} if classifier else {}
    )


def classifier_arrays(classifier: Classifier | None) -> dict[str, np.ndarray]:
    if not classifier:
        return {}
    arrays = {f"classifier-{name}": getattr(classifier, name) for name in ("scales", "weights", "evidence")}
    return arrays | {"example-marks": classifier.examples.marks, "example-categories": classifier.examples.categories}


def read_classifier(
    entry: StoredClassifier | None, load: Load, topics: list[Topic], pipeline: Pipeline
) -> Classifier | None:
    """Raises ValueError unless its parts fit each other, the pipeline and the level's topics."""
    categories = len(entry.seeds) if entry else 0
    if not all(0 <= number < categories for topic in topics for number in topic.binding.categories):
        raise ValueError("a topic stands for a category that the classifier lacks")
    if not entry:
        return None
    scales = read_array(load, "classifier-scales", (len(pipeline) + len(pipeline.stop_words),), np.float32)
    weights = read_array(load, "classifier-weights", (None, categories), np.float32)
    evidence = read_array(load, "classifier-evidence", (len(weights),), np.float32)
    marks = read_array(load, "example-marks", (None,), np.uint64)
    own = read_array(load, "example-categories", marks.shape, np.int32)
    if len(weights) <= len(scales) or ((own < 0) | (own >= categories)).any():
        raise ValueError("the classifier's arrays do not fit together")
    return Classifier(entry.seeds, entry.column, scales, weights, evidence, entry.sharpness, ExampleIndex(marks, own))
