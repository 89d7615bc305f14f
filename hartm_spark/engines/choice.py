"""What a path means, and which engine does a job. Spark is imported only if the answer needs it."""

import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from hartm_spark.engines.base import Engine
from hartm_spark.engines.memory import MemoryEngine
from hartm_spark.errors import InputError, Message, Option, Words
from hartm_spark.paths import Location, on_local_disk
from hartm_spark.runtime import machine_memory
from hartm_spark.stores import without_hadoop

_ROOM = 10  # The memory engine is chosen for an input that fits in memory so many times over.


class Cluster(NamedTuple):
    """What the user has said of where Spark runs. With nothing said, it is the Spark that PySpark would give."""

    master: str | None = None
    remote: str | None = None  # the URL of a Spark Connect server
    session: Any = None  # of the DataFrame that is the input
    scratch: str | None = None

    @property
    def is_connect(self) -> bool:
        if self.session is not None:
            return is_connect_session(self.session)
        return bool(self.remote) or _connect_is_default()

    def why_spark(self) -> Words | None:
        if self.master and self.is_connect:
            other = Option("remote") if self.remote else "Spark Connect, which SPARK_REMOTE or the session chooses"
            raise InputError(Message(Option("master"), " does not go with ", other), cure="leave one of them out")
        return (
            Message(Option("master" if self.master else "remote"), " is given") if self.master or self.remote else None
        )


UNSAID = Cluster()


def locate(path: str, cluster: Cluster = UNSAID) -> Location:
    """The one place where a user's path gets its meaning.

    As in Spark, one without a scheme is on fs.defaultFS. Spark Connect's client has none, so there it is local.
    """
    if cluster.is_connect:
        return without_hadoop(path)
    local = on_local_disk(path)
    if local and (path.startswith("file:") or not _default_may_be_remote()):
        return local
    spark = spark_session(cluster)
    from hartm_spark.engines.spark import hadoop

    return hadoop.locate(spark, path)


def choose_engine(
    wanted: str, cluster: Cluster, size: int = 0, places: Iterable[Location] = (), why_spark: Words | None = None
) -> tuple[Engine, Words]:
    """The engine, and the reason for it.

    `wanted` is the engine setting, `size` the input's bytes, and `places` the job's other paths. `why_spark` is
    a reason why the job needs Spark.
    """
    elsewhere = (f"{place} is not on the local disk" for place in places if not place.is_local)
    needed = cluster.why_spark() or why_spark or next(elsewhere, None)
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
    elif cluster.scratch and cluster.is_connect:
        reason = Message(Option("scratch"), " is given")
    elif _submitted():
        reason = "spark-submit started the job"
    elif size * _ROOM > machine_memory():
        reason = f"the input, of about {size / 1e9:.1f} GB, is large for this machine's memory"
    else:
        return MemoryEngine(), "the input is local and fits in memory"
    return _spark_engine(cluster), reason


def spark_session(cluster: Cluster = UNSAID) -> Any:
    if cluster.is_connect:
        from hartm_spark.engines.spark.connect import session as connect

        return connect.checked(cluster.session) if cluster.session else connect.session(cluster.remote)
    _check_classic()
    from hartm_spark.engines.spark import session

    return session.session(cluster.master)


def _spark_engine(cluster: Cluster) -> Engine:
    if cluster.is_connect:
        spark = spark_session(cluster)
        from hartm_spark.engines.spark.connect.engine import ConnectEngine

        return ConnectEngine(spark)
    _check_classic()
    from hartm_spark.engines.spark import session
    from hartm_spark.engines.spark.rdd_engine import RddEngine

    return RddEngine(session.context(cluster.master))


def _check_classic() -> None:
    if not (find_spec("pyspark.core") or find_spec("pyspark.rdd")):  # in Spark 4 and in 3.5
        cure = "name a server in SPARK_REMOTE"
        raise InputError("this job needs Spark, and only Spark Connect's client is installed", cure=cure)


def is_connect_session(spark: Any) -> bool:
    return ".connect." in type(spark).__module__


def is_spark_frame(documents: Any) -> bool:
    return any(kind.__module__.startswith("pyspark.sql.") for kind in type(documents).__mro__)


def _connect_is_default() -> bool:
    """Whether PySpark would give a session of Spark Connect. It is not imported to ask."""
    if _has_context():
        return "SPARK_CONNECT_MODE_ENABLED" in os.environ
    connect = sys.modules.get("pyspark.sql.connect.session")
    return bool(
        os.environ.get("SPARK_REMOTE")
        or os.environ.get("SPARK_API_MODE", "").lower() == "connect"
        or (connect and connect.SparkSession.getActiveSession())
    )


def _has_context() -> bool:
    context = getattr(sys.modules.get("pyspark"), "SparkContext", None)  # The thin client has none.
    return bool(context and context._active_spark_context)


def _submitted() -> bool:
    return "PYSPARK_GATEWAY_PORT" in os.environ


def _default_may_be_remote() -> bool:
    """False only if nothing that Spark would read sets fs.defaultFS, so that most commands need no JVM to ask."""
    if _submitted() or _has_context():
        return True
    folders = [os.environ.get(name) for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "SPARK_CONF_DIR")]
    folders += [f"{home}/conf"] if (home := os.environ.get("SPARK_HOME")) else []
    names = ("core-site.xml", "spark-defaults.conf", "spark-env.sh")
    files = [Path(folder, name) for folder in folders if folder for name in names]
    texts = [os.environ.get("PYSPARK_SUBMIT_ARGS", "").encode(), *(one.read_bytes() for one in files if one.is_file())]
    return any(hint in text for text in texts for hint in (b"fs.default", b"_CONF_DIR", b"xi:include"))
