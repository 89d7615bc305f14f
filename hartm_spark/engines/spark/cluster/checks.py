"""Checks that a cluster can do a job: enough memory for Python, and one disk where a path is local."""

import logging
import math
import os
import uuid
from collections.abc import Mapping
from pathlib import Path

from py4j.protocol import Py4JJavaError
from pyspark import SparkContext

from hartm_spark.corpus.budget import MemoryEstimate
from hartm_spark.engines.spark.cluster.executors import on_each_executor, one_on_each_executor
from hartm_spark.engines.spark.session import Slots, named
from hartm_spark.engines.spark.transport import driver_heap, executor_heap
from hartm_spark.errors import InputError
from hartm_spark.paths import Location
from hartm_spark.runtime import machine_memory

log = logging.getLogger(__name__)

_LEAST_OVERHEAD = 384 * 2**20  # Spark's own least memoryOverhead
_SHARED = "use a file system that all hosts share, such as hdfs:// or s3a://, or mount one at the same path on each"
_ALLOWED = "choose a folder that is mounted for writing on every host, and where the executors' user may write"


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
    if Slots.of(context).local:
        return
    folder = out.parent
    while out.is_local and not folder.exists():  # So a refusal leaves no new folder on the driver's disk.
        folder = folder.parent
    probe = folder / f".hartm-probe-{uuid.uuid4().hex[:12]}"
    try:
        probe.make_folder()  # With the permissions that the output's own folders will have.
    except OSError as error:
        if out.fs.renames_atomically:
            raise InputError(f"cannot write {out}: {error}") from None
        return  # A store may let a job write below its output alone.
    try:
        with named(context, "check the disk"):
            (_write_as_python if out.is_local else _write_as_spark)(context, probe, out)
    finally:
        probe.delete()


def _write_as_python(context: SparkContext, probe: Location, out: Location) -> None:
    folder = probe.path

    def write() -> str | OSError:
        file = Path(folder, uuid.uuid4().hex)
        try:
            file.write_text("probe")
        except OSError as error:
            return error
        return file.name

    for answer in on_each_executor(context, write):
        if isinstance(answer, FileNotFoundError):
            raise InputError(f"{out} is on the driver's own disk, which the executors cannot write to", cure=_SHARED)
        if isinstance(answer, OSError):
            raise InputError(f"an executor cannot write to {out}: {answer.strerror}", cure=_ALLOWED)
        try:
            (probe / answer).read_bytes()
        except OSError as error:
            raise InputError(f"the driver cannot read what executors write to {out}: {error.strerror}") from None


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
        raise InputError(f"{missing} is on the driver's own disk, which the executors cannot read", cure=_SHARED)
