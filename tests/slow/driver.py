"""One Spark application that runs what the tests send it, since starting each on the cluster takes half a minute."""

import io
import sys
import time
import traceback
from contextlib import redirect_stderr, redirect_stdout
from multiprocessing.connection import Listener
from unittest import mock

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from hartm_spark.cli.app import main


def hartm(spark, *arguments):
    """A command's exit code, and all that it printed."""
    said = io.StringIO()
    with redirect_stdout(said), redirect_stderr(said):
        try:
            main(list(map(str, arguments)))
        except SystemExit as stop:
            return stop.code or 0, said.getvalue()


def shuffled_view(spark, jsonl, parquet, name):
    """A table whose rows come out of a shuffle, and in a new order each time that Spark computes them."""

    def reordered(batches):
        for batch in batches:
            yield batch.take(np.random.default_rng().permutation(len(batch)))

    frame = spark.read.json(jsonl).unionByName(spark.read.parquet(parquet)).repartition(2, "id")
    frame.mapInArrow(reordered, frame.schema).createOrReplaceTempView(name)


def unsteady_view(spark, jsonl, name):
    """A table whose texts change each time that Spark computes them."""

    def changed(batches):
        for batch in batches:
            word = "".join(np.random.default_rng().choice(list("abcdefgh"), 12))
            texts = [f"{text} {word}" for text in batch["text"].to_pylist()]
            yield pa.record_batch({"id": batch["id"], "text": texts})

    frame = spark.read.json(jsonl).select("id", "text").repartition(2, "id")
    frame.mapInArrow(changed, frame.schema).createOrReplaceTempView(name)


def transform_unchecked(spark, *arguments):
    with mock.patch("hartm_spark.engines.spark.cluster.checks.check_executors_write"):
        return hartm(spark, "transform", *arguments)[1]


def order_kills(spark, folder):
    spark.sparkContext.setLocalProperty("test.kills", str(folder))


def await_executors(spark):
    """Wait until killed executors are replaced, and the event log is up to date."""
    context = spark.sparkContext._jsc.sc()
    while context.getExecutorMemoryStatus().size() < 3:
        time.sleep(0.1)
    context.listenerBus().waitUntilEmpty()


if __name__ == "__main__":
    session = SparkSession.builder.config("spark.log.level", "WARN").getOrCreate()
    with Listener(sys.argv[1]) as listener:
        print("Listening", flush=True)
        with listener.accept() as connection:
            while True:
                name, *arguments = connection.recv()
                try:
                    connection.send((globals()[name](session, *arguments), None))
                except Exception:
                    connection.send((None, traceback.format_exc()))
