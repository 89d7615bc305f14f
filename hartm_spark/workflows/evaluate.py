"""Score a model on documents, on the executors."""

from dataclasses import replace
from functools import reduce
from typing import Any

from pyspark import RDD

from hartm_spark.analysis.labelling import for_inference
from hartm_spark.analysis.scores import Scorer, add_into
from hartm_spark.engines.spark.collection import SparkCollection
from hartm_spark.engines.spark.session import named
from hartm_spark.engines.spark.sharing import broadcast
from hartm_spark.errors import InputError
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.readers.rows import carried_name
from hartm_spark.workflows.runs import Request, reading


def evaluate(model: Hierarchy, request: Request, label_column: str | None = None) -> dict[str, Any]:
    with reading(with_label(request, label_column), model) as (collection, _):
        return score(model, collection, label_column)


def with_label(request: Request, label_column: str | None) -> Request:
    return replace(request, layers=[*request.layers, {"keep_columns": [label_column]}]) if label_column else request


def score(model: Hierarchy, collection: SparkCollection, label_column: str | None) -> dict[str, Any]:
    label = label_column and carried_name(label_column)
    if label and label not in collection.census.columns.names:
        raise InputError(f"the input has no column {label_column!r}; a prepared corpus keeps only its keep_columns")
    scorer = Scorer.of(for_inference(model), label)
    with named(collection.context, "evaluate"), broadcast(collection.context, scorer) as shared:
        partial: RDD = collection.batches.mapPartitions(
            lambda some: [reduce(add_into, map(shared.value.add, some), {})]
        )
        sums = partial.treeReduce(add_into)
    totals, tokens = collection.census.named(model.pipeline.main.name), {}
    for name in dict.fromkeys([*(modality.name for modality in model.pipeline.modalities), *totals]):
        known = sums.get(("known", name), 0.0)
        tokens[name] = {"known": known, "unknown": max(totals[name] - known, 0.0)}
    main = model.pipeline.main.name
    return {
        "documents": collection.census.documents,
        "tokens": tokens,
        "unknown_share": tokens[main]["unknown"] / totals[main] if totals[main] else 1.0,
        "levels": scorer.finish(sums),
    }
