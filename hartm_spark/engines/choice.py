"""What a path means, and which engine does a job. Spark is imported only if the answer needs it."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hartm_spark.engines.base import Engine
from hartm_spark.engines.memory import MemoryEngine
from hartm_spark.errors import InputError, Message, Option, Words
from hartm_spark.paths import Location, on_local_disk
from hartm_spark.runtime import machine_memory

_ROOM = 10  # The memory engine is chosen for an input that fits in memory so many times over.


def locate(path: str, master: str | None = None) -> Location:
    """The one place where a user's path gets its meaning. As in Spark, one without a scheme is on fs.defaultFS."""
    local = on_local_disk(path)
    is_connect = (master or "").startswith("sc://")  # Starting the session refuses it, before any other work.
    if local and not is_connect and (path.startswith("file:") or not _default_may_be_remote()):
        return local
    from hartm_spark.engines.spark import hadoop, session

    return hadoop.locate(session.session(master), path)


def choose_engine(
    wanted: str, master: str | None, size: int = 0, places: Iterable[Location] = (), why_spark: Words | None = None
) -> tuple[Engine, Words]:
    """The engine, and the reason for it.

    `wanted` is the engine setting, `size` the input's bytes, and `places` the job's other paths. `why_spark` is
    a reason why the input needs Spark.
    """
    needed = why_spark or next((f"{place} is not on the local disk" for place in places if not place.is_local), None)
    needed = Message(Option("master"), " is given") if master else needed
    if wanted == "memory":
        if needed:
            cause = Message(Option("engine", "memory"), " cannot do this job, since ", needed)
            raise InputError(cause, cure="leave the engine at auto")
        return MemoryEngine(), "it was asked for"
    reason: Words
    if wanted == "spark":
        reason = "it was asked for"
    elif needed:
        reason = needed
    elif _submitted():
        reason = "spark-submit started the job"
    elif size * _ROOM > machine_memory():
        reason = f"the input, of about {size / 1e9:.1f} GB, is large for this machine's memory"
    else:
        return MemoryEngine(), "the input is local and fits in memory"
    from hartm_spark.engines.spark.engine import SparkEngine

    return SparkEngine(master), reason


def is_spark_frame(documents: Any) -> bool:
    return any(kind.__module__.startswith("pyspark.sql.") for kind in type(documents).__mro__)


def _submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _default_may_be_remote() -> bool:
    """False only if nothing that Spark would read sets fs.defaultFS, so that most commands need no JVM to ask."""
    pyspark = sys.modules.get("pyspark")
    if _submitted() or (pyspark and pyspark.SparkContext._active_spark_context):
        return True
    folders = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR")]
    folders += [f"{home}/conf"] if (home := os.environ.get("SPARK_HOME")) else []
    names = ("core-site.xml", "spark-defaults.conf", "spark-env.sh")
    files = [Path(folder, name) for folder in folders if folder for name in names]
    texts = [os.environ.get("PYSPARK_SUBMIT_ARGS", "").encode(), *(one.read_bytes() for one in files if one.is_file())]
    return any(hint in text for text in texts for hint in (b"fs.default", b"_CONF_DIR", b"xi:include"))
