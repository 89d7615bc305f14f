"""Rows that Spark decodes: those of a table, a query or a DataFrame."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.sources import weighted
from hartm_spark.engines.spark.sql import quoted
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.columns import SAMPLE_ROWS, top_column
from hartm_spark.inputs.formats.columnar import chosen_columns
from hartm_spark.inputs.records import DerivedId, Parsed, Record, Source, chunks
from hartm_spark.inputs.rows import parse_rows
from hartm_spark.settings import Settings


def table_chunks(host: SparkHost, frame: DataFrame, source: Source, settings: Settings) -> Bag[Parsed]:
    return weighted(_unweighted_chunks(host, frame, source, settings), source.weight)


def _unweighted_chunks(host: SparkHost, frame: DataFrame, source: Source, settings: Settings) -> Bag[Parsed]:
    """Rows have no fixed position, so without an id column a row's id is the SHA-256 of its text."""

    def sample() -> list[dict[str, Any]]:
        return [row.asDict(recursive=True) for row in frame.take(SAMPLE_ROWS)]

    selected = frame.selectExpr(*map(quoted, chosen_columns(frame.columns, source, settings, sample)))
    has_ids = bool(top_column(settings.id_column or "id", selected.columns))
    if not has_ids:
        texts = [
            f"cast({quoted(column)} AS string)"
            for name in (*settings.text_column, *settings.other_texts)
            if (column := top_column(name, frame.columns))
        ]
        others = (quoted(name) for name in selected.columns if name.lower() != "id")
        joined = ", ".join(["chr(10)", *texts])
        selected = selected.selectExpr(*others, f"sha2(concat_ws({joined}), 256) AS id")

    def records(batch: pa.RecordBatch) -> Iterator[Record]:
        for row in plain_rows(batch, source):
            if not has_ids:
                row["id"] = DerivedId(row["id"])
            yield Record(source, 0, "", row)

    return parsed_rows(host, selected, records, set(frame.columns), settings)


def plain_rows(batch: pa.RecordBatch, source: Source) -> list[dict[str, Any]]:
    try:
        return batch.to_pylist()
    except UnicodeDecodeError:
        raise InputError("it holds a string that is not UTF-8", place=source.path) from None
    except (OverflowError, ValueError) as error:
        raise InputError(f"cannot read it: {error}", place=source.path) from None


def parsed_rows(
    host: SparkHost,
    frame: DataFrame,
    records: Callable[[pa.RecordBatch], Iterator[Record]],
    unread: set[str],
    settings: Settings,
) -> Bag[Parsed]:
    """`unread` are more columns, for the message about a name that is missing."""
    names = frame.columns
    if settings.runs_encoder:  # Encoding is slow, so even a table of one partition is shared among all cores.
        frame = frame.repartition(host.slots().total)

    def parse(batches: Iterator[pa.RecordBatch]) -> Iterator[Parsed]:
        found = chain.from_iterable(records(batch.rename_columns(names)) for batch in batches)
        for parsed in files.parsed(parse_rows, settings, chunks(found)):
            parsed.columns = {path: seen | unread for path, seen in parsed.columns.items()}
            yield parsed

    # mapInArrow cannot take a name with a dot in it.
    return host.rows(frame.toDF(*(f"c{number}" for number in range(len(names)))), parse)
