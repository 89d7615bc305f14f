"""The classic Spark engine, as workflows see it: RDDs, and any path that Hadoop opens."""

from contextlib import AbstractContextManager
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.base import CatalogueTable, StoredTable
from hartm_spark.engines.spark import catalogue
from hartm_spark.engines.spark.cluster import checks
from hartm_spark.engines.spark.engine import SparkEngine
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.outputs import check_count
from hartm_spark.engines.spark.rdd import RddBag, RddHost, plain_rdd
from hartm_spark.engines.spark.session import forgets_tables
from hartm_spark.engines.spark.tables import HadoopTable
from hartm_spark.engines.spark.uris import literal
from hartm_spark.inputs.records import Parsed
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.storage.prepared import BATCHES, Prepared
from hartm_spark.text.tokens import TokenBatch


class RddEngine(SparkEngine):
    name = "spark"

    def __init__(self, context: SparkContext) -> None:
        self._context = context
        self.host = RddHost(self._context)

    def write_batches(self, batches: Bag[TokenBatch], folder: Location) -> None:
        with plain_rdd(batches.each(lambda batch: (len(batch), bytearray(batch.to_bytes())))) as blobs:
            # Spark peeks at the first record before it writes, which would end a Python worker in mid-task.
            try:
                blobs.persist(StorageLevel.DISK_ONLY)._jrdd.count()
                blobs.saveAsSequenceFile(folder.uri)
            finally:
                blobs.unpersist()
        parts = [name for name in folder.children() or () if name.startswith("part-")]
        check_count(folder, "files", len(parts), blobs.getNumPartitions())

    def catalogue_table(self, name: str, overwrite: bool) -> CatalogueTable:
        return catalogue.Table(self.host.spark, name, overwrite, forgets_tables(self.host.spark))

    def describe(self) -> dict[str, Any]:
        context = self._context
        slots = self.host.slots()
        about = {"version": context.version, "master": context.master, "application": context.applicationId}
        return about | {"executors": slots.executors, "cores": slots.total}

    def _reading_host(self, settings: Settings) -> AbstractContextManager[SparkHost]:
        checks.warn_of_address_limit(self._context)
        return RddHost(self._context, settings.partitions)

    def _table(self, folder: Location, sizes: dict[str, int]) -> StoredTable:
        return super()._table(folder, sizes) if folder.is_local else HadoopTable(self.host, folder, list(sizes))

    def _prepared(self, host: SparkHost, corpus: Prepared) -> Bag[Parsed]:
        # Hadoop takes a comma in a path as the start of another path.
        pattern = literal((corpus.folder / BATCHES).uri).replace(",", "{\\,}") + "/part-*"
        blobs: RDD = self._context.sequenceFile(pattern, minSplits=host.slots().total, batchSize=1)
        return RddBag(host, blobs.map(lambda pair: Parsed(TokenBatch.from_bytes(bytes(pair[1])))))
