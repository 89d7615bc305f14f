"""A document's topics as a column expression, which works on a stream as on a table."""

import base64
import json
from collections.abc import Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from hartm_spark.analysis.documents.judging import judged
from hartm_spark.analysis.documents.labelling import statuses
from hartm_spark.em.kernels.base import Kernel
from hartm_spark.engines.spark.mapping import Mappable
from hartm_spark.engines.spark.sql import quoted
from hartm_spark.errors import InputError, listing
from hartm_spark.inputs import objects as in_memory
from hartm_spark.inputs.columns import top_column, wanted_columns
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.settings import Settings, parse_settings
from hartm_spark.tree.sorting import encoded

# Not every Spark lets a pandas UDF give a vector, so it gives the parts. `indices` is null for a dense one.
_FIELDS = {
    "indices": "array<int>",
    "values": "array<double>",
    "path": "array<string>",
    "status": "string",
    "fit": "double",
}
_SPARSE_FROM = 200  # topics. On a smaller level a vector is always dense, so that its `values` are by topic.
_CELLS = 8_000_000  # documents x topics that are dense at a time
_JSON_OPTIONS = {
    "ignoreNullFields": "false",
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSxxx",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}


def topics_of(
    frame: DataFrame, model: Hierarchy, shared: Mappable, text_column: Any, depth: int, words: bytes
) -> Column:
    """A struct of `_FIELDS`, with the mixture on one level. `shared` holds the model for the executors.

    `words` names the places of count vectors, a line each.
    """
    tags: dict[str, Any] = {modality.name: {} for modality in model.pipeline.modalities[1:]}
    others = dict.fromkeys(("id_column", "date_column"))
    settings = parse_settings(model.reading, others, {"text_column": text_column, "modalities": tags})
    if not any(top_column(name, frame.columns) for name in (*settings.text_column, *settings.other_texts)):
        raise InputError(f"no column {settings.text_column[0]!r}; found {listing(frame.columns)}", cure="set inputCol")
    present = dict.fromkeys(top_column(name, frame.columns) for name in wanted_columns(settings))
    cells = [F.col(quoted(column)).alias(column) for column in present if column]

    schema = frame.select(*cells).schema
    at_once = max(1, _CELLS // len(model.levels[-1].topics))

    def label(rows: pd.Series) -> pd.DataFrame:
        found = []
        for first in range(0, len(rows), at_once):
            documents = (_from_json(json.loads(row), schema) for row in rows.iloc[first : first + at_once])
            found += _labels(_one_copy(shared), settings, depth, words, documents)
        return pd.DataFrame(found, columns=list(_FIELDS))

    # As JSON, a cell of any type reaches Python in one form, whatever the versions of pandas and Arrow.
    rows = F.to_json(F.struct(*cells), _JSON_OPTIONS)
    return F.pandas_udf(label, ", ".join(map(" ".join, _FIELDS.items())))(rows)  # type: ignore[call-overload]


def mixture_of(found: Column, topics: int) -> Column:
    """The vector in a result of `topics_of`."""
    dense = array_to_vector(found["values"])
    if topics < _SPARSE_FROM:
        return dense
    # Spark has no function that makes a sparse vector, but it reads one from JSON.
    parts = {"type": F.lit(0), "size": F.lit(topics), "indices": found["indices"], "values": found["values"]}
    spelled = F.to_json(F.struct(F.struct(*(part.alias(name) for name, part in parts.items())).alias("vector")))
    sparse = F.from_json(spelled, T.StructType([T.StructField("vector", VectorUDT())]))["vector"]
    return F.when(found["indices"].isNull(), dense).otherwise(sparse)


def _from_json(value: Any, kind: T.DataType) -> Any:
    """A cell as training saw it, where JSON spells it in another way."""
    if value is None:
        return None
    if isinstance(kind, T.StructType):
        return {field.name: _from_json(value[field.name], field.dataType) for field in kind}
    if isinstance(kind, T.MapType):
        return [(key, _from_json(item, kind.valueType)) for key, item in value.items()]
    if isinstance(kind, T.ArrayType) and not isinstance(kind.elementType, T.StringType | T.DoubleType | T.FloatType):
        return [_from_json(item, kind.elementType) for item in value]
    if isinstance(kind, T.BinaryType):
        return base64.b64decode(value)
    if isinstance(kind, T.DecimalType):
        return Decimal(f"{Decimal(str(value)):.{kind.scale}f}")
    if isinstance(kind, T.TimestampType | T.TimestampNTZType):
        return datetime.fromisoformat(value)
    return float(np.float32(value)) if isinstance(kind, T.FloatType) else value


def _one_copy(shared: Mappable) -> Hierarchy:
    """The model, with Φ and each kernel's own form of it in memory that all of the executor's workers share."""
    model, kernels = shared.mapped(_with_kernels)
    for depth, kernel in kernels.items():
        vars(model.unedited.levels[depth].inference)["kernel"] = kernel  # in place of the copy that it would build
    return model


def _with_kernels(model: Hierarchy) -> tuple[Hierarchy, dict[int, Kernel]]:
    inferences = enumerate(level.inference for level in model.unedited.levels)
    return model, {depth: one.kernel for depth, one in inferences if one.kernel_name == "dense"}


def _labels(
    model: Hierarchy, settings: Settings, depth: int, words: bytes, documents: Iterable[dict[str, Any]]
) -> list[tuple[Any, ...]]:
    found = []
    for batch in in_memory.from_documents(documents, settings, wanted_columns(settings), words):
        pieces = list(judged(model, batch, encoded(model, batch)))
        known, unclear = np.concatenate([(piece.known, piece.unclear) for piece in pieces], axis=1)
        fits = np.concatenate([piece.fits for piece in pieces]).tolist()
        paths = np.vstack([piece.choice.paths for piece in pieces])
        ids = model.subject_ids.take(paths.ravel()).to_numpy(zero_copy_only=False).reshape(paths.shape).tolist()
        thetas = np.vstack([piece.mixtures(model)[depth] for piece in pieces])
        for at, status in enumerate(statuses(batch, known, unclear).to_pylist()):
            rest = (ids[at], status, fits[at]) if known[at] else ([], status, None)
            found.append((*_vector(thetas[at]), *rest))
    return found


def _vector(theta: np.ndarray) -> tuple[np.ndarray | None, np.ndarray]:
    """Its indices and values, in the smaller of Spark's two forms. A sparse entry takes 12 bytes, and a dense one 8."""
    places = np.flatnonzero(theta)
    if len(theta) >= _SPARSE_FROM and 12 * len(places) < 8 * len(theta):
        return places.astype(np.int32), theta[places].astype(np.float64)
    return None, theta.astype(np.float64)
