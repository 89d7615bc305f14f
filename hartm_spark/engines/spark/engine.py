"""The Spark engine, as workflows see it."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import pyarrow as pa
from pyspark import RDD

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.base import Documents, StoredTable
from hartm_spark.engines.spark import outputs
from hartm_spark.engines.spark.cluster import checks
from hartm_spark.engines.spark.rdd import RddBag, SparkHost
from hartm_spark.engines.spark.reading.sources import parsed_chunks, parsed_frame
from hartm_spark.engines.spark.session import Slots, classic, named, session
from hartm_spark.engines.spark.tables import SharedDiskTable, SparkTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.records import Source
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage.documents import table_parts
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch


class SparkEngine:
    name = "spark"

    def __init__(self, master: str | None) -> None:
        self._spark = session(master)

    def check_output(self, folder: Location) -> None:
        checks.check_executors_write(self._spark.sparkContext, folder)

    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        sizes = {source.file: None if source.archive else source.size for source in inputs.sources}
        for corpus in corpora:
            sizes |= {part.path: corpus.manifest.files[part.name] for part in corpus.parts()}
        checks.check_executors_read(self._spark.sparkContext, sizes)
        return self._documents(parsed_chunks(self._spark, inputs, corpora, settings), settings, optional)

    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        if not hasattr(documents, "sparkSession"):
            raise InputError(
                Message(
                    Option("engine", "spark"),
                    " reads paths and Spark DataFrames; these documents are in memory already",
                )
            )
        classic(documents.sparkSession)
        if documents.isStreaming:
            raise InputError("fit needs a table, not a stream; only transform takes a stream")
        source = Source("the DataFrame", "row", "table", 0, vocabulary, weight)
        return self._documents(parsed_frame(documents, source, settings), settings, optional)

    def write_table(self, parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
        outputs.write_table(parts, schema, folder)

    def write_batches(self, batches: Bag[TokenBatch], folder: Location) -> None:
        outputs.write_batches(batches, folder)

    def open_table(self, folder: Location, only: Sequence[str] = ()) -> StoredTable:
        parts = {file: size for file, size in table_parts(folder).items() if not only or file in only}
        if not folder.is_local:
            return SparkTable(self._spark, folder, list(parts))
        checks.check_executors_read(self._spark.sparkContext, parts)
        return SharedDiskTable(self._spark, folder, list(parts))

    def phase(self, name: str) -> AbstractContextManager[object]:
        return named(self._spark.sparkContext, name)

    def describe(self) -> dict[str, Any]:
        context = self._spark.sparkContext
        slots = Slots.of(context)
        about = {"version": context.version, "master": context.master, "application": context.applicationId}
        return about | {"executors": slots.executors, "cores": slots.total}

    def _documents(self, chunks: RDD, settings: Settings, optional: Iterable[str]) -> AbstractContextManager[Documents]:
        checks.warn_of_address_limit(chunks.context)
        return Documents.read(self, RddBag(SparkHost(chunks.context, settings.partitions), chunks), settings, optional)
