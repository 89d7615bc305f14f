"""Checks that a cluster can do a job: enough memory for Python, and one disk where a path is local."""

import logging
import math
from collections.abc import Mapping
from functools import partial

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.engines.spark.cluster import disks
from hartm_spark.engines.spark.cluster.executors import on_each_executor, one_on_each_executor
from hartm_spark.engines.spark.session import named, slots_of
from hartm_spark.engines.spark.transport import driver_heap, executor_heap
from hartm_spark.errors import InputError
from hartm_spark.paths import Location
from hartm_spark.runtime import machine_memory

log = logging.getLogger(__name__)

_LEAST_OVERHEAD = 384 * 2**20  # Spark's own least memoryOverhead
_SHARED = "use a file system that all hosts share, such as hdfs:// or s3a://, or mount one at the same path on each"


def check_memory(context: SparkContext, need: MemoryEstimate, partitions: int | None) -> None:
    slots = slots_of(context)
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
    # In the driver's pod on Kubernetes, the deploy mode reads `client`.
    submitted_to_pod = conf.getBoolean("spark.kubernetes.submitInDriver", False)
    is_cluster_mode = submitted_to_pod or context._jsc.sc().deployMode() == "cluster"
    if not master.startswith(("yarn", "k8s")) or (role == "driver" and not is_cluster_mode):
        return None
    factor = "0.1"
    if master.startswith("k8s"):  # Only cluster mode allows for Python.
        factor = conf.get("spark.kubernetes.memoryOverheadFactor", "0.4" if is_cluster_mode else factor)
    default = max(_LEAST_OVERHEAD, int(float(conf.get(f"spark.{role}.memoryOverheadFactor", factor)) * heap)) >> 20
    megabytes = conf.getSizeAsMb(f"spark.{role}.memoryOverhead", str(default))
    return (megabytes + conf.getSizeAsMb(f"spark.{role}.pyspark.memory", "0")) << 20


def warn_of_address_limit(context: SparkContext) -> None:
    if context.getConf().contains("spark.executor.pyspark.memory"):
        log.warning(
            "spark.executor.pyspark.memory limits address space, and kills workers that use far less memory; "
            "set spark.executor.memoryOverhead in its place"
        )


def check_executors_write(context: SparkContext, out: Location) -> None:
    """Refuse an output that the executors cannot write to. Each tries it, in the way that it will write the table."""
    if slots_of(context).local:
        return
    with disks.probe_beside(out) as probe, named(context, "check the disk"):
        if probe and out.is_local:
            disks.check_writes(partial(on_each_executor, context), probe, str(out), _SHARED)
        elif probe:
            _write_as_spark(context, probe, out)


def _write_as_spark(context: SparkContext, probe: Location, out: Location) -> None:
    try:
        one_on_each_executor(context).saveAsTextFile((probe / "files").uri)
    except Py4JJavaError as error:
        cause = error.java_exception
        while cause.getCause():
            cause = cause.getCause()
        reason = cause.toString().partition("\n")[0]
        raise InputError(f"an executor cannot write to {out}: {reason}") from None


def check_executors_read(context: SparkContext, sizes: Mapping[str, int | None]) -> None:
    """Refuse local inputs, given with their sizes if known, that an executor lacks or has in another version."""
    if (local := disks.local_sizes(sizes)) and not slots_of(context).local:
        with named(context, "check the disk"):
            disks.check_reads(partial(on_each_executor, context), lambda: local, _SHARED)
