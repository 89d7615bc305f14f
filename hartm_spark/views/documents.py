"""The documents by name, as a spreadsheet shows them."""

from collections.abc import Iterable

import pyarrow as pa

from hartm_spark.analysis.documents.fields import kept_columns
from hartm_spark.analysis.documents.named import named_paths
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import LABELLED_BY
from hartm_spark.views.spreadsheets import Sheet

_TOPIC = pa.struct({"topic": pa.string(), "probability": pa.float32()})
LABELS = pa.schema(
    {"id": pa.string(), "status": pa.string(), "path": pa.list_(pa.string()), "topics": pa.list_(_TOPIC)}
)
"""What the names are made from."""


def carried_columns(schema: pa.Schema) -> list[str]:
    """Which of a documents table's columns follow the names, in order."""
    names = dict.fromkeys(("title", "date", *kept_columns(schema), LABELLED_BY, "fit"))  # An old `fit` may be kept.
    return [name for name in names if name in schema.names]


def documents_sheet(model: Hierarchy, carried: list[str], batches: Iterable[pa.Table]) -> Sheet:
    """The columns of `named_paths`, then the carried ones. Each batch has those and the columns of LABELS."""
    header = named_paths(model, LABELS.empty_table()).column_names
    for name in carried:
        while name in header:  # A kept column may be called "name_1" too.
            name = f"input_{name}"
        header.append(name)
    parts = (pa.table(named_paths(model, rows).columns + rows.select(carried).columns, header) for rows in batches)
    return Sheet("documents", header, parts)
