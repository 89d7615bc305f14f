"""A graph over tokens: a CSV or TSV file with the columns source, target and, if wanted, weight."""

from collections.abc import Iterator
from functools import partial

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import find_column
from hartm_spark.inputs.records import BadRecord, Reject, Source, guarded
from hartm_spark.inputs.registry import READERS
from hartm_spark.inputs.values.cells import as_weight
from hartm_spark.settings import parse_settings


def read_edges(path: str) -> Iterator[tuple[str, str, float]]:
    settings = parse_settings({"text_column": "source", "keep_columns": "target"})
    try:
        for record in guarded(READERS["csv"], partial(open, path, "rb"), Source(path, path, "csv"), settings):  # type: ignore[arg-type]
            try:
                yield _edge(record.value)
            except BadRecord as reason:
                raise InputError(str(Reject.of(record, reason))) from None
    except InputError as error:
        cause = str(error).partition(" Name ")[0]  # The flags that it names are for documents.
        raise InputError(f"edges: {cause} (expected a UTF-8 CSV file of source, target and weight)") from None


def _edge(row: dict[str, str] | BadRecord) -> tuple[str, str, float]:
    if isinstance(row, BadRecord):
        raise row
    source, target, weight = (
        row[column].strip() if (column := find_column(name, row)) else "" for name in ("source", "target", "weight")
    )
    if not source or not target:
        raise BadRecord("it needs a source and a target")
    return source, target, as_weight(weight or "1") or 0.0
