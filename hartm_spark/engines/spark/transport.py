"""Move large data between executors and to the driver, within Spark's limits on a record and on a job's results."""

import pickle
from ast import literal_eval
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from pyspark import RDD, SparkContext, StorageLevel, cloudpickle

_MUCH_GARBAGE = 2**27  # bytes. Collecting takes a tenth of a second.


def driver_heap(context: SparkContext) -> int:
    return context._jvm.Runtime.getRuntime().maxMemory()  # type: ignore[union-attr]


def executor_heap(context: SparkContext) -> int:
    if _is_local(context):
        return driver_heap(context)
    return context._jsc.sc().executorMemory() * 2**20


def cache_budget(context: SparkContext) -> int:
    """The bytes of documents that an executor may cache in its heap; a larger corpus is cached on disk.

    The first GiB is kept for the model's traffic, and the JVM can spend twice a batch's size on holding it.
    Spark's own spilling starts too late to prevent an OutOfMemoryError.
    A local JVM caches none: the system's file cache is as quick, and gives way when Python needs the memory.
    """
    return 0 if _is_local(context) else (executor_heap(context) - 2**30) // 4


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
        shrink_heap(rdd.context, min(step, rdd.getNumPartitions()) * partition_bytes)


def shrink_heap(context: SparkContext, moved: float) -> None:
    """After so many bytes have gone through a local JVM. It would hold their garbage in memory that Python needs."""
    if moved > _MUCH_GARBAGE and _is_local(context):
        context._jvm.System.gc()  # type: ignore[union-attr]


def _is_local(context: SparkContext) -> bool:
    return bool(context._jsc.sc().isLocal())


def fetch_any_size(rdd: RDD) -> Iterator[Any]:
    """Collect partitions whose sizes are not known. The jobs follow the bytes, not the number of partitions.

    The first job brings the partitions that are within their share of the budget, and the sizes of the others.
    """
    budget = result_budget(rdd.context)
    share = budget / max(rdd.getNumPartitions(), 1)
    blobs = rdd.map(cloudpickle.dumps).persist(StorageLevel.DISK_ONLY)
    try:
        found = blobs.mapPartitions(partial(_small_or_size, share)).collect()
        large = [(number, size) for number, size in enumerate(found) if isinstance(size, int)]
        fetched = (part for job in _jobs(large, budget) for part in rdd.context.runJob(blobs, _as_one, job))
        for part in found:
            yield from map(pickle.loads, next(fetched) if isinstance(part, int) else part)
    finally:
        blobs.unpersist()


def _small_or_size(most: float, blobs: Iterable[bytes]) -> list[list[bytes] | int]:
    held = []
    size = 0
    for blob in blobs:
        if (size := size + len(blob)) <= most:
            held.append(blob)
    return [held if size <= most else size]


def _as_one(blobs: Iterable[bytes]) -> list[list[bytes]]:
    return [list(blobs)]


def _jobs(sizes: list[tuple[int, int]], budget: int) -> Iterator[list[int]]:
    """Runs of partitions that are within the budget together."""
    job: list[int] = []
    total = 0
    for number, size in sizes:
        if job and total + size > budget:
            yield job
            job, total = [], 0
        job.append(number)
        total += size
    if job:
        yield job


def by_number(pairs: RDD, partitions: int) -> RDD:
    """Send each value to the partition that its key numbers."""
    return pairs.partitionBy(partitions, lambda number: number)


def only_partitions(rdd: RDD, numbers: Iterable[int]) -> RDD:
    """Some partitions of a cached RDD. Filtering instead would send all the others through Python."""
    jvm = rdd.context._jvm
    java = rdd._jrdd
    keep = jvm.PythonUtils.toSeq(list(numbers)).toSet()  # type: ignore[union-attr]
    pruned = jvm.org.apache.spark.rdd.PartitionPruningRDD.create(java.rdd(), keep)  # type: ignore[union-attr]
    return RDD(java.wrapRDD(pruned), rdd.context, rdd._jrdd_deserializer)
