"""Move large data between executors and to the driver, within Spark's limits on a record and on a job's results."""

from ast import literal_eval
from collections.abc import Iterable, Iterator
from typing import Any

from pyspark import RDD, SparkContext


def driver_heap(context: SparkContext) -> int:
    return context._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]


def executor_heap(context: SparkContext) -> int:
    if context._jsc.sc().isLocal():
        return driver_heap(context)
    return context._jsc.sc().executorMemory() * 2**20


def cache_budget(context: SparkContext) -> int:
    """The bytes of documents that an executor may cache in its heap; a larger corpus is cached on disk.

    The first GiB is kept for the model's traffic, and the JVM can spend twice a batch's size on holding it.
    Spark's own spilling starts too late to prevent an OutOfMemoryError.
    """
    return (executor_heap(context) - 2**30) // 4


def result_budget(context: SparkContext) -> int:
    """The bytes that one job may return. Spark copies a result several times, and full storage takes half a heap."""
    heap = min(driver_heap(context), executor_heap(context))
    free = int(heap * (1 - _storage_used(context) / 2))
    limit = context._jsc.sc().conf().getSizeAsBytes("spark.driver.maxResultSize", "1g")
    return min((limit or heap) // 2, free // 10)


def _storage_used(context: SparkContext) -> float:
    """The share of its storage memory that the fullest JVM has given to cached documents and broadcasts."""
    pairs = context._jsc.sc().getExecutorMemoryStatus().values().mkString(",")  # one call, however many executors
    return max(1 - left / max(size, 1) for size, left in literal_eval(f"[{pairs}]"))


def fetch(rdd: RDD, partition_bytes: float) -> Iterator[Any]:
    """Collect in as many jobs as the budget needs. Shuffled data is computed only once."""
    step = max(1, int(result_budget(rdd.context) / max(partition_bytes, 1)))
    for first in range(0, rdd.getNumPartitions(), step):
        yield from rdd.context.runJob(rdd, lambda items: items, range(first, min(first + step, rdd.getNumPartitions())))


def by_number(pairs: RDD, partitions: int) -> RDD:
    """Send each value to the partition that its key numbers."""
    return pairs.partitionBy(partitions, lambda number: number)


def dealt(items: RDD, partitions: int) -> RDD:
    """Deal items out one at a time. `repartition` moves them in runs, which is too coarse for a few large ones.

    Only for items that come in a fixed order, such as the lines of a file. A shuffle's output does not: when Spark
    computes it again, dealing by position loses some items and doubles others.
    """
    return by_number(items.mapPartitionsWithIndex(lambda first, some: enumerate(some, first)), partitions).values()


def only_partitions(rdd: RDD, numbers: Iterable[int]) -> RDD:
    """Some partitions of a cached RDD. Filtering instead would send all the others through Python."""
    jvm = rdd.context._jvm
    java = rdd._jrdd
    keep = jvm.PythonUtils.toSeq(list(numbers)).toSet()  # type: ignore[union-attr]
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(java.rdd(), keep)  # type: ignore[union-attr]
    return RDD(java.wrapRDD(pruned), rdd.context, rdd._jrdd_deserializer)
