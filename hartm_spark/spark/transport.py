"""Move large values between the driver and the executors, within Spark's limits on a record and on a job's results."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyspark import RDD, Broadcast, SparkContext


@contextmanager
def broadcast(context: SparkContext, value: Any) -> Iterator[Broadcast]:
    """Only `destroy` deletes the driver's copy on disk."""
    shared = context.broadcast(value)
    try:
        yield shared
    finally:
        shared.destroy()


def size_setting(context: SparkContext, key: str, default: str) -> int:
    return context._jsc.sc().conf().getSizeAsBytes(key, default)


def executor_heap(context: SparkContext) -> int:
    if context._jsc.sc().isLocal():
        return context._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]
    return size_setting(context, "spark.executor.memory", "1g")


def result_budget(context: SparkContext) -> int:
    """The bytes that one job may return: well inside maxResultSize and the driver's heap."""
    heap = context._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]
    return min((size_setting(context, "spark.driver.maxResultSize", "1g") or heap) // 2, heap // 8)


def fetch(rdd: RDD, partition_bytes: float) -> Iterator[Any]:
    """Collect in as many jobs as the budget needs. Shuffled data is computed only once."""
    step = max(1, int(result_budget(rdd.context) / max(partition_bytes, 1)))
    for first in range(0, rdd.getNumPartitions(), step):
        yield from rdd.context.runJob(rdd, lambda items: items, range(first, min(first + step, rdd.getNumPartitions())))


def by_number(pairs: RDD, partitions: int) -> RDD:
    """Send each value to the partition that its key numbers."""
    return pairs.partitionBy(partitions, lambda number: number)


def dealt(items: RDD, partitions: int) -> RDD:
    """Deal items out one at a time. `repartition` moves them in runs, which is too coarse for a few large ones."""
    return by_number(items.mapPartitionsWithIndex(lambda first, some: enumerate(some, first)), partitions).values()


def only_partitions(rdd: RDD, numbers: range) -> RDD:
    """Some partitions of a cached RDD. Filtering instead would send all the others through Python."""
    jvm, java = rdd.context._jvm, rdd._jrdd
    keep = jvm.PythonUtils.toSeq(list(numbers)).toSet()  # type: ignore[union-attr]
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(java.rdd(), keep)  # type: ignore[union-attr]
    return RDD(java.wrapRDD(pruned), rdd.context, rdd._jrdd_deserializer)
