"""A graph over tokens: a CSV or TSV file with the columns source, target and, if wanted, weight."""

import io
from functools import partial

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.records import BadRecord
from hartm_spark.inputs.side_tables import for_each_row
from hartm_spark.inputs.values.cells import as_weight
from hartm_spark.settings import parse_settings

Edge = tuple[str, str, float]


def read_edges(path: str) -> list[Edge]:
    settings = parse_settings({"text_column": "source", "keep_columns": "target"})
    edges: list[Edge] = []
    try:
        for_each_row(path, "csv", partial(io.FileIO, path), settings, lambda row: edges.append(_edge(row)))
    except InputError as error:  # The options in its own cure are for documents.
        cure = "edges must be a UTF-8 CSV file of source, target and weight"
        raise InputError(error.cause, place=error.place, cure=cure) from None
    return edges


def _edge(row: dict[str, str]) -> Edge:
    source, target, weight = (
        row[column].strip() if (column := find_column(name, row)) else "" for name in ("source", "target", "weight")
    )
    if not source or not target:
        raise BadRecord("it needs a source and a target")
    return source, target, as_weight(weight or "1") or 0.0
