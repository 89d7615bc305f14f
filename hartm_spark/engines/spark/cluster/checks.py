"""Checks that a cluster can do a job: enough memory for Python, and one disk where a path is local."""

import logging
import math
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

from pyspark import SparkContext

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.engines.spark.cluster.executors import on_each_executor
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.transport import driver_heap, executor_heap
from hartm_spark.errors import InputError
from hartm_spark.runtime import machine_memory
from hartm_spark.storage.paths import Location

log = logging.getLogger(__name__)

_LEAST_OVERHEAD = 384 * 2**20  # Spark's
_SHARED = "Use a file system that all hosts share, such as hdfs:// or s3a://, or mount one at the same path on each"


def check_memory(context: SparkContext, need: MemoryEstimate, partitions: int | None) -> None:
    slots = Slots.of(context)
    # Each running task holds the model. Unless `partitions` is set, an executor runs one.
    workers = min(slots.cores, math.ceil((partitions or 1) / slots.executors))
    if slots.local:
        free = machine_memory() - driver_heap(context)
        need.check("on this machine", need.driver + workers * need.task, free, "a cluster")
        return
    with named(context, "check memory"):
        smallest = min(on_each_executor(context, machine_memory))
    _check_room(context, need, "driver", need.driver, machine_memory(), driver_heap(context))
    _check_room(context, need, "executor", workers * need.task, smallest, executor_heap(context))


def _check_room(context: SparkContext, need: MemoryEstimate, role: str, needed: float, machine: int, heap: int) -> None:
    """Python shares its machine with a JVM, and on YARN and Kubernetes its container too."""
    where = f"for the {role}'s Python"
    cure = f"a larger machine for the {role}"
    limit = machine
    if overhead := _overhead(context, role, heap):
        asked = f"--conf spark.{role}.memoryOverhead={math.ceil(needed / 2**30)}g"
        if context.getConf().contains(f"spark.{role}.memoryOverhead"):
            need.check(where, needed, overhead, asked)
        if heap + overhead <= machine + 2**20:  # On Kubernetes the two are one limit.
            limit = heap + overhead
            cure = asked
    # A JVM need not fill its heap, so the run is refused only if even a modest one leaves no room.
    need.check(where, needed, limit - min(heap // 2, 2**30), cure)
    if needed > limit - heap:
        room = max(limit - heap, 0)
        log.warning("The %s's Python needs about %.1f GB, and has %.1f GB beside the JVM's heap; use %s",
                    role, needed / 1e9, room / 1e9, cure)  # fmt: skip


def _overhead(context: SparkContext, role: str, heap: int) -> int | None:
    """The bytes that the role's container has beyond the JVM's heap. None if it has no container."""
    conf = context._jsc.sc().conf()
    master = str(context.master)
    if not master.startswith(("yarn", "k8s")) or (role == "driver" and context._jsc.sc().deployMode() != "cluster"):
        return None
    factor = float(conf.get(f"spark.{role}.memoryOverheadFactor", "0.4" if master.startswith("k8s") else "0.1"))
    default = max(_LEAST_OVERHEAD, int(factor * heap)) >> 20
    megabytes = conf.getSizeAsMb(f"spark.{role}.memoryOverhead", str(default))
    return (megabytes + conf.getSizeAsMb(f"spark.{role}.pyspark.memory", "0")) << 20


def warn_of_address_limit(context: SparkContext) -> None:
    if context.getConf().contains("spark.executor.pyspark.memory"):
        log.warning(
            "spark.executor.pyspark.memory limits address space, and kills workers that use far less memory; "
            "set spark.executor.memoryOverhead in its place"
        )


def check_executors_write(context: SparkContext, out: Location) -> None:
    """Refuse a local output that the executors would write to their own disks, where nobody finds it."""
    if not out.is_local or Slots.of(context).local:
        return
    folder = next(parent for parent in Path(out.path).parents if parent.is_dir())
    with tempfile.NamedTemporaryFile(dir=folder, prefix=".hartm-probe-") as probe, named(context, "check the disk"):
        name = probe.name
        if not all(on_each_executor(context, lambda: os.path.exists(name))):
            raise InputError(f"{out} is on the driver's own disk, which the executors cannot write to. {_SHARED}")


def check_executors_read(context: SparkContext, sizes: Mapping[str, int | None]) -> None:
    """Refuse local inputs, given with their sizes if known, that an executor lacks or has in another version."""
    sizes = {path: size for path, size in sizes.items() if path.startswith("/")}
    if not sizes or Slots.of(context).local:
        return

    def first_missing() -> str | None:
        for path, size in sizes.items():
            if not os.path.isfile(path) or size not in (None, os.path.getsize(path)):
                return path
        return None

    with named(context, "check the disk"):
        missing = next(filter(None, on_each_executor(context, first_missing)), None)
    if missing:
        raise InputError(f"{missing} is on the driver's own disk, which the executors cannot read. {_SHARED}")
