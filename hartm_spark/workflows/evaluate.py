"""Score a model on documents."""

from typing import Any

from hartm_spark.analysis.documents.labelling import for_inference
from hartm_spark.analysis.scores import Scorer, add_into
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.rows import carried_name
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.workflows.request import Request, reading


def evaluate(model: Hierarchy, request: Request, label_column: str | None = None) -> dict[str, Any]:
    with reading(with_label(request, label_column), model, name="evaluate") as read:
        return score(read.on_device(model), read.documents, label_column)


def with_label(request: Request, label_column: str | None) -> Request:
    return request.plus({"keep_columns": [label_column]}) if label_column else request


def score(model: Hierarchy, collection: Documents, label_column: str | None) -> dict[str, Any]:
    label = label_column and carried_name(label_column)
    if label and label not in collection.census.columns.names:
        cure = Message("a prepared corpus keeps only its ", Option("keep_columns"))
        raise InputError(f"the input has no column {label_column!r}", cure=cure)
    scorer = Scorer.of(for_inference(model), label)
    sums = collection.reduce(scorer.add, add_into)
    main = model.pipeline.main.name
    totals = collection.census.named(main)
    tokens = {}
    for name in dict.fromkeys([*(modality.name for modality in model.pipeline.modalities), *totals]):
        known = sums.get(("known", name), 0.0)
        tokens[name] = {"known": known, "unknown": max(totals[name] - known, 0.0)}
    return {
        "documents": collection.census.documents,
        "tokens": tokens,
        "unknown_share": tokens[main]["unknown"] / totals[main] if totals[main] else 1.0,
        "levels": scorer.finish(sums),
    }
