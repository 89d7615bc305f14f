"""Start a classic Spark, or join the session that spark-submit has set up."""

import logging
import os
import signal
import sys
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, cast

import pyspark
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from hartm_spark.engines.spark.cluster.failures import jvm_logs
from hartm_spark.engines.spark.host import Slots
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.runtime import cores, machine_memory

# Dense floats and packed counts gain little from compression, and every pass would pay for it.
_DEFAULTS = {
    "spark.app.name": "hartm",
    "spark.rdd.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.broadcast.checksum": "false",
    "spark.buffer.size": str(2**20),
    "spark.ui.showConsoleProgress": "false",
}
# A local JVM does little but copy bytes. Its optimising compiler would take a core from Python for long, and its heap
# would fill with garbage before it was collected. Large arrays skip the young space, and Linux gives them large pages.
_LOCAL_JVM = (
    "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn128m -XX:MinHeapFreeRatio=20 -XX:MaxHeapFreeRatio=40 "
    "-XX:-ShrinkHeapInSteps -XX:MetaspaceSize=256m -XX:PretenureSizeThreshold=512k "
    "-XX:+IgnoreUnrecognizedVMOptions -XX:+UseTransparentHugePages"
)
_FIRST_HEAP = 640 * 2**20  # bytes. A smaller one would be collected all the time.
_CATALOGUE = "spark.sql.catalogImplementation"
_started: list[SparkContext] = []  # by this module, and not by the user


def session(master: str | None = None) -> SparkSession:
    """The running session if there is one. Settings made through spark-submit are never overridden."""
    if active := SparkSession.getActiveSession():
        return active
    builder = SparkSession.builder
    started = context(master)
    return (builder.enableHiveSupport() if started in _started and _wants_hive(started) else builder).getOrCreate()


def context(master: str | None = None) -> SparkContext:
    """The running context, or a new one. A job on files needs no session, which takes two more seconds to start."""
    if SparkContext._active_spark_context is None:
        if "PYSPARK_GATEWAY_PORT" in os.environ:
            _join(master)
        else:
            _launch(master or f"local[{cores()}]")
        _interrupt_cleanly()
        _hide_broken_connections()
        _started.append(cast(SparkContext, SparkContext._active_spark_context))
    return cast(SparkContext, SparkContext._active_spark_context)


def forgets_tables(spark: SparkSession) -> bool:
    """Whether its own catalogue is in memory, and ends with the work that it was started for."""
    is_replaced = spark.conf.get("spark.sql.catalog.spark_catalog", None) not in (None, "builtin")
    return spark.sparkContext in _started and spark.conf.get(_CATALOGUE) == "in-memory" and not is_replaced


def _wants_hive(context: SparkContext) -> bool:
    """As in spark-sql, unless the settings choose. The metastore is not reached until a table is named."""
    utils = context._jvm.org.apache.spark.util.Utils  # type: ignore[union-attr]
    classes = ("org.apache.spark.sql.hive.HiveSessionStateBuilder", "org.apache.hadoop.hive.conf.HiveConf")
    return not context.getConf().contains(_CATALOGUE) and all(map(utils.classIsLoadable, classes))


def _join(master: str | None) -> None:
    """Start the context in the JVM that spark-submit has launched."""
    SparkContext._ensure_initialized()
    conf = SparkConf()
    if master and master != conf.get("spark.master"):
        cause = Message(Option("master", master), f" differs from spark-submit's {conf.get('spark.master')}")
        raise InputError(cause, cure="set it only there")
    for key, value in _DEFAULTS.items():
        conf.setIfMissing(key, value)
    if not any(hint in key + value for key, value in conf.getAll() for hint in ("spark.log.level", "log4j")):
        conf.set("spark.log.level", "WARN")
    SparkContext(conf=conf)


def _launch(master: str) -> None:
    """Start a JVM whose log goes to a file: HARTM_SPARK_LOG, or else a temporary one."""
    _check_spark_home()
    conf = SparkConf(loadDefaults=False).setAll(list(_DEFAULTS.items())).setMaster(master)
    # Most of the work is in Python, and cached batches spill to disk, so the heap gets a small part.
    conf.set("spark.driver.memory", f"{min(max(machine_memory() // 6 >> 20, 1024), 16_384)}m")
    if master.startswith("local"):
        os.environ["PYSPARK_PYTHON"] = sys.executable
        conf.setAll([("spark.driver.host", "127.0.0.1"), ("spark.driver.bindAddress", "127.0.0.1")])
        conf.set("spark.ui.enabled", "false")
        # With -Xms, a JVM whose user allows it a smaller heap would not start.
        first_heap = f"-XX:InitialRAMPercentage={min(100 * _FIRST_HEAP / machine_memory(), 100):.3f}"
        conf.set("spark.driver.extraJavaOptions", f"{_LOCAL_JVM} {first_heap}")
    if master.startswith("local-cluster"):
        os.environ.setdefault("SPARK_HOME", pyspark.__path__[0])
        jars = Path(os.environ["SPARK_HOME"], "jars").glob("scala-library-*.jar")
        os.environ.setdefault("SPARK_SCALA_VERSION", next(jars).stem.split("-")[-1].rpartition(".")[0])
    # Spark's launch scripts look for pyspark with whichever Python this names.
    os.environ.setdefault("PYSPARK_DRIVER_PYTHON", sys.executable)
    path = os.environ.get("HARTM_SPARK_LOG")
    log = open(path, "ab+") if path else tempfile.TemporaryFile()  # noqa: SIM115 (It stays open as long as the JVM.)
    jvm_logs.append(log)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            SparkContext(conf=conf, gateway=launch_gateway(conf, {"stdout": log, "stderr": log}))
        except Exception as error:
            log.seek(0)
            said = log.read().decode(errors="replace").strip().splitlines()
            if java := getattr(error, "java_exception", None):
                cause = Message("Spark did not start on ", Option("master", master), f": {java.getMessage()}")
                raise InputError(cause) from None
            raise InputError(
                f"Spark did not start; it needs Java 17 or later. {' '.join(said[-3:]) or error}"
            ) from None


def _check_spark_home() -> None:
    """PySpark launches the JVM in SPARK_HOME, and can talk only to its own release."""
    if not (home := os.environ.get("SPARK_HOME")):
        return
    if not Path(home, "bin", "spark-submit").exists():
        raise InputError(f"SPARK_HOME is {home}, which holds no Spark", cure="unset it to use PySpark's own")
    for jar in Path(home, "jars").glob("spark-core_*.jar"):
        version = jar.stem.split("-")[2]  # spark-core_2.13-4.0.1
        if version.split(".")[:2] != pyspark.__version__.split(".")[:2]:
            raise InputError(
                f"SPARK_HOME has Spark {version}, but this Python has PySpark {pyspark.__version__}",
                cure=f"unset SPARK_HOME, or pip install pyspark=={version}",
            )


def _interrupt_cleanly() -> None:
    """Replace PySpark's handler of Ctrl-C, which calls the JVM over the connection that it has just interrupted."""

    def interrupt(*_: object) -> None:
        if context := SparkContext._active_spark_context:
            canceller = threading.Thread(target=_cancel_jobs, args=[context], daemon=True)  # It has its own connection.
            canceller.start()
            canceller.join(5)
        raise KeyboardInterrupt

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, interrupt)


def _hide_broken_connections() -> None:
    """PySpark prints tracebacks when Ctrl-C or a dying JVM cuts a connection. The caller gets the error anyway."""
    for name in (None, "py4j.java_gateway", "py4j.clientserver"):  # A logger's filter does not cover its children.
        logging.getLogger(name).addFilter(lambda record: record.module not in ("java_gateway", "clientserver"))

    server = cast(Any, SparkContext._active_spark_context)._accumulatorServer
    show = server.handle_error

    def show_unless_cut(*request: object) -> None:
        if not isinstance(sys.exception(), EOFError | ConnectionError):
            show(*request)

    server.handle_error = show_unless_cut


def _cancel_jobs(context: SparkContext) -> None:
    with suppress(Exception):  # Under spark-submit, Ctrl-C ends the JVM too.
        context.cancelAllJobs()


def slots_of(context: SparkContext) -> Slots:
    executors = max(1, context._jsc.sc().getExecutorMemoryStatus().size() - 1)
    local = context._jsc.sc().isLocal()
    each = context.getConf().get("spark.executor.cores")
    cards = int(context.getConf().get("spark.executor.resource.gpu.amount") or 0)
    if not (cards and context.getConf().get("spark.task.resource.gpu.amount")):
        cards = 1
    if each and not local:
        return Slots(executors, int(each), local, cards)
    return Slots(executors, max(1, context.defaultParallelism // executors), local, cards)


@contextmanager
def named(context: SparkContext, description: str) -> Iterator[None]:
    """Name the jobs in Spark's UI. A name within another is added to it."""
    before = context.getLocalProperty("spark.job.description")
    context.setJobDescription(f"{before if before and before.startswith('hartm: ') else 'hartm'}: {description}")
    try:
        yield
    finally:
        context.setLocalProperty("spark.job.description", before)  # type: ignore[arg-type]
