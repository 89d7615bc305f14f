"""A document's topics as a column expression, which works on a stream as on a table."""

import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hartm_spark.analysis.documents.paths import choose
from hartm_spark.em.kernels.base import Kernel
from hartm_spark.engines.spark.sharing import Shared
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.readers import objects as in_memory
from hartm_spark.readers.columns import top_column, wanted_columns
from hartm_spark.settings import Settings, parse_settings


def topics_of(frame: DataFrame, model: Hierarchy, shared: Shared, text_column: Any, depth: int, words: bytes) -> Column:
    """A struct of `mixture`, on one level, and `path`. `shared` holds the model for the executors.

    `words` names the places of count vectors, a line each.
    """
    tags: dict[str, Any] = {modality.name: {} for modality in model.pipeline.modalities[1:]}
    others = dict.fromkeys(("id_column", "date_column"))
    settings = parse_settings(model.reading, others, {"text_column": text_column, "modalities": tags})
    if not any(top_column(name, frame.columns) for name in (*settings.text_column, *settings.other_texts)):
        raise InputError(f"no column {settings.text_column[0]!r}; found {listing(frame.columns)}. Set inputCol.")
    present = dict.fromkeys(top_column(name, frame.columns) for name in wanted_columns(settings))
    cells = [quoted(column).alias(column) for column in present if column]

    def label(rows: pd.Series) -> pd.DataFrame:
        return pd.DataFrame(_labels(_one_copy(shared), settings, depth, words, rows), columns=["mixture", "path"])

    # As JSON, a cell of any type reaches Python in one form, whatever the versions of pandas and Arrow.
    rows = F.to_json(F.struct(*cells), {"ignoreNullFields": "false"})
    return F.pandas_udf(label, "mixture array<double>, path array<string>")(rows)  # type: ignore[call-overload]


def quoted(name: str) -> Column:
    return F.col(f"`{name.replace('`', '``')}`")


def _one_copy(shared: Shared) -> Hierarchy:
    """The model, with Φ and each kernel's own form of it in memory that all of the executor's workers share."""
    model, kernels = shared.mapped(_with_kernels)
    for depth, kernel in kernels.items():
        vars(model.levels[depth].inference)["kernel"] = kernel  # in place of the copy that it would build
    return model


def _with_kernels(model: Hierarchy) -> tuple[Hierarchy, dict[int, Kernel]]:
    inferences = enumerate(level.inference for level in model.levels)
    return model, {depth: one.kernel for depth, one in inferences if one.kernel_name == "dense"}


def _labels(
    model: Hierarchy, settings: Settings, depth: int, words: bytes, rows: Iterable[str]
) -> list[tuple[Any, list[str]]]:
    found = []
    for batch in in_memory.from_documents(map(json.loads, rows), settings, wanted_columns(settings), words):
        counts = model.pipeline.encode(batch)
        mixtures, knowns = model.sparse_mixtures(counts)
        paths = choose(mixtures, model.tree, knowns).paths
        ids = model.subject_ids.take(paths.ravel()).to_numpy(zero_copy_only=False).reshape(paths.shape).tolist()
        for mixture, path, known in zip(mixtures.by_level(model.tree.level_starts)[depth], ids, knowns, strict=True):
            found.append((mixture.astype(np.float64), path if known else []))
    return found
