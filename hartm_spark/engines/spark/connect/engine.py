"""The Spark Connect engine, as workflows see it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark.sql import SparkSession

from hartm_spark.engines.spark.connect.host import ConnectHost
from hartm_spark.engines.spark.connect.session import address
from hartm_spark.engines.spark.engine import SparkEngine
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.paths import Location
from hartm_spark.settings import Settings
from hartm_spark.stores import without_hadoop


class ConnectEngine(SparkEngine):
    name = "connect"
    host: ConnectHost

    def __init__(self, spark: SparkSession) -> None:
        self.host = ConnectHost(spark)
        self._output: Location | None = None

    def check_output(self, folder: Location) -> None:
        super().check_output(folder)
        self._output = folder

    def describe(self) -> dict[str, Any]:
        spark = self.host.spark
        slots = self.host.slots()
        about = {"version": spark.version, "master": address(spark), "application": spark.session_id}  # type: ignore[attr-defined]
        return about | {"executors": slots.executors, "cores": slots.total}

    @contextmanager
    def _reading_host(self, settings: Settings) -> Iterator[SparkHost]:
        with self._scratch_parent(settings) as parent, ConnectHost(self.host.spark, settings.partitions) as host:
            host.open_scratch(parent)
            yield host

    @contextmanager
    def _scratch_parent(self, settings: Settings) -> Iterator[Location]:
        """By default beside the output, where the executors must write anyway."""
        if settings.scratch:
            yield without_hadoop(settings.scratch)
        elif self._output:
            yield self._output.parent
        else:  # It serves a server on this machine. Only this user may read it, since it holds the texts.
            with tempfile.TemporaryDirectory(prefix="hartm-") as folder:
                yield without_hadoop(folder)
