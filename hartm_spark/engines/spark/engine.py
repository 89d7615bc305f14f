"""What the two Spark engines share. Here Python opens every path; the classic engine adds those of Hadoop."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import pyarrow as pa

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.base import CatalogueTable, Documents, StoredTable
from hartm_spark.engines.spark import catalogue, outputs
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.reading.frames import table_chunks
from hartm_spark.engines.spark.reading.joining import joined
from hartm_spark.engines.spark.reading.queries import failures_named, frame_of
from hartm_spark.engines.spark.reading.sources import dealt, file_chunks, weighted
from hartm_spark.engines.spark.tables import SharedTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.records import Parsed, Source
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage import prepared
from hartm_spark.storage.documents import table_parts
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch


class SparkEngine(ABC):
    name: str
    host: SparkHost  # for work that keeps nothing

    def check_output(self, folder: Location) -> None:
        self.host.check_writes(folder)

    @contextmanager
    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> Iterator[Documents]:
        sizes = {source.file: None if source.archive else source.size for source in inputs.sources}
        for corpus in corpora:
            sizes |= {part.path: corpus.manifest.files[part.name] for part in corpus.parts()}
        with self._reading_host(settings) as host, ExitStack() as stack:
            host.check_reads(sizes)
            with failures_named(inputs.tables):
                parts = [weighted(self._prepared(host, corpus), corpus.weight) for corpus in corpora]
                for table in inputs.tables:
                    parts.append(table_chunks(host, frame_of(host.spark, table), table, settings))
                parts += file_chunks(host, inputs.sources, settings)
                chunks = parts[0] if len(parts) == 1 else host.union(parts)
                documents = stack.enter_context(Documents.read(self, chunks, settings, optional, joined))
            yield documents

    @contextmanager
    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> Iterator[Documents]:
        if not hasattr(documents, "sparkSession"):
            reads = " reads paths and Spark DataFrames; these documents are in memory already"
            raise InputError(Message(Option("engine", "spark"), reads))
        if documents.isStreaming:
            raise InputError("fit needs a table, not a stream; only transform takes a stream")
        source = Source("the DataFrame", "row", "table", 0, vocabulary, weight)
        with (
            self._reading_host(settings) as host,
            Documents.read(self, table_chunks(host, documents, source, settings), settings, optional) as read,
        ):
            yield read

    def write_table(self, parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
        outputs.write_table(parts, schema, folder)

    def write_batches(self, batches: Bag[TokenBatch], folder: Location) -> None:
        outputs.write_files(batches, prepared.write_batches, "", folder)

    def open_table(self, folder: Location, only: Sequence[str] = ()) -> StoredTable:
        parts = {file: size for file, size in table_parts(folder).items() if not only or file in only}
        return self._table(folder, parts)

    def catalogue_table(self, name: str, overwrite: bool) -> CatalogueTable:
        return catalogue.Table(self.host.spark, name, overwrite)

    def phase(self, name: str) -> AbstractContextManager[object]:
        return self.host.phase(name)

    @abstractmethod
    def describe(self) -> dict[str, Any]: ...

    @abstractmethod
    def _reading_host(self, settings: Settings) -> AbstractContextManager[SparkHost]:
        """A host for one input. On exit it frees all that was kept of it."""

    def _table(self, folder: Location, sizes: dict[str, int]) -> StoredTable:
        self.host.check_reads(sizes)
        return SharedTable(self.host, list(sizes))

    def _prepared(self, host: SparkHost, corpus: Prepared) -> Bag[Parsed]:
        if corpus.needs_hadoop():
            cause = f"Hadoop compressed {corpus.folder}, and Spark Connect's client cannot unpack it"
            raise InputError(cause, cure="prepare it again, or use spark-submit")
        files = host.bag([[part.path] for part in corpus.parts()])
        blobs = files.map(lambda _, paths: (blob for path in paths for blob in prepared.batches_in(path)))
        if blobs.partitions < (cores := host.slots().total):
            blobs = dealt(blobs, cores)
        return blobs.each(lambda blob: Parsed(TokenBatch.from_bytes(blob)))
