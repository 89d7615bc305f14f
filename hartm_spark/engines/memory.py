"""The memory engine: this process and its threads, with no JVM."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from itertools import groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from hartm_spark.corpus.bag import Bag, MemoryBag
from hartm_spark.engines.base import CatalogueTable, Documents, StoredTable
from hartm_spark.engines.tables import LocalTable
from hartm_spark.errors import InputError
from hartm_spark.inputs import files
from hartm_spark.inputs.finding.find import Inputs
from hartm_spark.inputs.objects import parse_objects
from hartm_spark.inputs.records import Parsed
from hartm_spark.paths import Location
from hartm_spark.runtime import cores, in_threads
from hartm_spark.settings import Settings
from hartm_spark.storage import prepared
from hartm_spark.storage.documents import table_parts, write_parquet
from hartm_spark.storage.prepared import Prepared
from hartm_spark.text.tokens import TokenBatch


class MemoryEngine:
    name = "memory"

    def check_output(self, folder: Location) -> None:
        pass  # This process writes it.

    def read(
        self, inputs: Inputs, corpora: list[Prepared], settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        chunks = []
        for corpus in corpora:
            batches = in_threads(TokenBatch.from_bytes, corpus.batches())
            chunks += [files.weighted(Parsed(batch), corpus.weight) for batch in batches]
        for (_, weight), sources in groupby(inputs.sources, key=lambda source: (source.format, source.weight)):
            chunks += [files.weighted(chunk, weight) for chunk in files.parse_local(list(sources), settings)]
        return Documents.read(self, self.bag(chunks), settings, optional)

    def read_object(
        self, documents: Any, weight: float, vocabulary: bytes, settings: Settings, optional: Iterable[str]
    ) -> AbstractContextManager[Documents]:
        chunks = [files.weighted(chunk, weight) for chunk in parse_objects(documents, settings, vocabulary)]
        return Documents.read(self, self.bag(chunks), settings, optional)

    def bag(self, chunks: list[Parsed]) -> Bag[Parsed]:
        """The batches keep the order of the input."""
        return MemoryBag.of(chunks)

    def write_table(self, parts: Bag[pa.Table], schema: pa.Schema, folder: Location) -> None:
        write_parquet(parts.collect(), schema, folder)

    def write_batches(self, batches: Bag[TokenBatch], folder: Location) -> None:
        folder.make_folder()
        with Path(folder.path, "part-00000").open("wb") as stream:
            prepared.write_batches(batches.collect(), stream)
        Path(folder.path, "_SUCCESS").touch()

    def open_table(self, folder: Location, only: Sequence[str] = ()) -> StoredTable:
        return LocalTable(list(only or table_parts(folder)))

    def catalogue_table(self, name: str, overwrite: bool) -> CatalogueTable:
        raise InputError("only Spark writes to a catalog")

    def phase(self, name: str) -> AbstractContextManager[object]:
        return nullcontext()

    def describe(self) -> dict[str, Any]:
        return {"version": None, "master": None, "application": None, "executors": 1, "cores": cores()}
