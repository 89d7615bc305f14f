"""Reach a Spark Connect server, or join the session that the user has."""

import atexit
import os
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

import pyspark
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from hartm_spark.errors import InputError

_OLDEST = 4  # Spark 3.5 would hand a task 10,000 blocks of Φ at once.
_URL_FORM = "a server's URL looks like sc://HOST:15002"
# For a URL such as local[2]. Left alone, PySpark's server would listen on every interface, and forget its tables.
_OWN_SERVER: dict[str, Any] = {
    "spark.connect.grpc.binding.address": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.log.level": "OFF",
    "spark.sql.catalogImplementation": "hive",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
}
_sessions: dict[str | None, Any] = {}  # by URL


def session(url: str | None = None) -> SparkSession:
    """The session at this URL. Without one, that which PySpark would give: the active one, or SPARK_REMOTE's."""
    _check_client()
    from pyspark.sql.connect.session import SparkSession as Remote

    if url is None and (active := Remote.getActiveSession()):
        return checked(active)
    url = url or os.environ.get("SPARK_REMOTE")
    if url not in _sessions or _sessions[url].is_stopped:
        _sessions[url] = _connected(url)
    return _sessions[url]


def checked(spark: Any) -> SparkSession:
    _check_client()
    if _major(spark.version) < _OLDEST:
        cause = f"the Spark Connect server has Spark {spark.version}, and hartm needs {_OLDEST}.0 or later"
        raise InputError(cause, cure="upgrade it, or use spark-submit")
    return spark


def address(spark: Any) -> str:
    """The server's URL, without the parameters, which may hold a token."""
    return f"sc://{spark.client.host}"


@contextmanager
def option_set(spark: Any, key: str, value: str) -> Iterator[None]:
    """For a while, since the session may be the user's. A serverless Spark refuses most options, and goes without."""
    before = None
    with suppress(PySparkException):
        before = spark.conf.get(key, None)
        spark.conf.set(key, value)
    try:
        yield
    finally:
        with _impatient(spark), suppress(PySparkException):  # The server may have gone.
            spark.conf.unset(key) if before is None else spark.conf.set(key, before)


def _connected(url: str | None) -> SparkSession:
    shown = re.sub(r"/?;.*|(?<=//)[^/]*@", "", url or "Spark Connect")
    builder = SparkSession.builder.remote(url) if url else SparkSession.builder
    if url and url.startswith("local"):
        if not find_spec("pyspark.core"):
            raise InputError(f"{shown} starts a server, which the thin client cannot do", cure=_URL_FORM)
        os.environ["PYSPARK_PYTHON"] = sys.executable
        builder = builder.config(map=_OWN_SERVER)
    elif url and not url.startswith("sc://"):
        raise InputError(f"{shown} is not a Spark Connect URL", cure=_URL_FORM)
    try:
        spark = _answering(builder)
    except Exception as error:
        reason = _reason(error).replace(url or shown, shown)
    else:
        atexit.register(_leave, spark)
        return checked(spark)
    # Outside the handler, or the error's cause would be taken for a server that was lost during the work.
    raise InputError(f"cannot connect to {shown}: {reason}", cure=f"see that it is running; {_URL_FORM}")


def _answering(builder: SparkSession.Builder) -> SparkSession:
    from pyspark.sql.connect.session import SparkSession as Remote

    users_own = Remote.getActiveSession()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        spark: Any = builder.getOrCreate()
    try:
        with _impatient(spark):
            spark.version  # noqa: B018 (the first call to the server)
    except BaseException:
        if spark is not users_own:
            _leave(spark)  # Left open, it would take the place of the next URL, and wait for its server at exit.
        raise
    return spark


@contextmanager
def _impatient(spark: Any) -> Iterator[None]:
    """By default, a call to a server that does not answer is tried for ten minutes."""
    from pyspark.sql.connect.client.retries import DefaultPolicy

    patient = spark.client.get_retry_policies()
    spark.client.set_retry_policies([DefaultPolicy(max_retries=3)])
    try:
        yield
    finally:
        spark.client.set_retry_policies(patient)


def _leave(spark: Any) -> None:
    """Free the session's jobs and Python workers, without waiting for a server that has gone."""
    with suppress(Exception):
        spark.client.set_retry_policies([])
        spark.stop()


def _reason(error: BaseException) -> str:
    """gRPC's own words, if it has any."""
    said = f"{error.__cause__} {error.__context__} {error}"
    found = re.search(r'details = "(.*)"', said)
    return found[1] if found else str(error).strip().partition("\n")[0]


def _check_client() -> None:
    cure = 'pip install "hartm-spark[connect]"'
    if _major(pyspark.__version__) < _OLDEST:
        raise InputError(f"Spark Connect needs PySpark {_OLDEST}.0 or later, not {pyspark.__version__}", cure=cure)
    try:
        import pyspark.sql.connect.session as _  # noqa: F401
    except ImportError as error:
        raise InputError(f"Spark Connect's client is not installed: {_reason(error)}", cure=cure) from None


def _major(version: str) -> int:
    return int(version.partition(".")[0])
