"""Small tables that hold something other than documents: metadata, topics' names, a graph's edges."""

from collections.abc import Callable
from typing import Any, BinaryIO

from hartm_spark.inputs.formats import json_rows
from hartm_spark.inputs.records import BadRecord, Reject, Source
from hartm_spark.inputs.registry import READERS
from hartm_spark.settings import Settings


def for_each_row(
    path: str, format: str, stream: Callable[[], BinaryIO], settings: Settings, take: Callable[[dict[str, Any]], None]
) -> None:
    """The header names the `text_column`. A row that is broken, or that `take` refuses, is an error."""
    for record in READERS[format].read(stream, Source(path, path, format), settings):
        try:
            if isinstance(record.value, BadRecord):
                raise record.value
            take(json_rows.row_of(record))
        except BadRecord as broken:
            raise Reject.of(record, broken.reason).error() from None
