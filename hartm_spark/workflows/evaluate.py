"""Score a model on documents."""

from functools import partial
from typing import Any

from hartm_spark.analysis.accuracy import Filed, accuracy_by_level
from hartm_spark.analysis.coverage import coverage
from hartm_spark.analysis.documents.labelling import for_inference
from hartm_spark.analysis.scores import Scorer, add_into
from hartm_spark.engines.base import Documents
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.conversion import carried_name
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.workflows.request import Request, reading


def evaluate(model: Hierarchy, request: Request, label_column: str | None = None) -> dict[str, Any]:
    """Statuses and accuracy are those of the rows that `transform` would write."""
    with reading(with_label(request, label_column), model, name="evaluate") as read:
        scores = score(read.on_device(model), read.documents, label_column)
        filed = read.documents.reduce(partial(Filed.of, read.labeller(model).label, label_column), Filed.merge)
    if filed.paths:
        for level, accuracy in zip(scores["levels"], accuracy_by_level(model, filed.paths), strict=True):
            level |= accuracy
    labelled = {"labelled": filed.paths.total()} if label_column else {}
    return {"documents": scores["documents"], **labelled, "statuses": dict(sorted(filed.statuses.items()))} | scores


def with_label(request: Request, label_column: str | None) -> Request:
    return request.plus({"keep_columns": [label_column]}) if label_column else request


def score(model: Hierarchy, collection: Documents, label_column: str | None) -> dict[str, Any]:
    scorer = Scorer.of(for_inference(model), _carried_label(collection, label_column))
    tokens = coverage(model, collection)
    return {
        "documents": collection.census.documents,
        "tokens": {name: counts._asdict() for name, counts in tokens.items()},
        "unknown_share": tokens[model.pipeline.main.name].unknown_share,
        "levels": scorer.finish(collection.reduce(scorer.add, add_into)),
    }


def _carried_label(collection: Documents, label_column: str | None) -> str | None:
    label = label_column and carried_name(label_column)
    if label and label not in collection.census.columns.names:
        cure = Message("a prepared corpus keeps only its ", Option("keep_columns"))
        raise InputError(f"the input has no column {label_column!r}", cure=cure)
    return label
