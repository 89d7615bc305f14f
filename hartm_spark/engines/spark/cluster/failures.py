"""One line, with the cause and the cure, for failures that are no fault of the program.

A JVM hands its failures to Python as text, so they are recognised by their words. This imports no pyspark.
"""

import os
import re
from collections.abc import Iterator
from typing import IO

from hartm_spark.errors import Message, Option, Words

INTERRUPTED = "interrupted; run the same command again, and training goes on from its last finished level"
_LOG_TAIL_BYTES = 200_000  # The reason stands before long stack traces.
_SERVER_GONE = "the Spark Connect server has stopped or restarted; run the same command again once it is back"

# The first that matches wins, so causes stand before their consequences.
_CURES: dict[str, Words] = {
    r"No space left on device|Disk quota exceeded|DSQuotaExceededException": Message(
        "a disk is full; free some space where ",
        Option("out"),
        " is and in the scratch folder, or name a larger scratch folder in SPARK_LOCAL_DIRS and TMPDIR",
    ),
    r"OutOfMemoryError": (
        "Spark's JVM ran out of memory; use spark-submit with a larger --driver-memory, "
        "and on a cluster a larger --executor-memory"
    ),
    r"No module named 'distutils'": (
        "PySpark 3.5 needs setuptools on Python 3.12 and later; install it where you run or pack, and on the nodes"
    ),
    r"No module named 'hartm_spark'": (
        "the executors cannot import hartm_spark; install it on every node, or send the archive of `hartm pack`"
    ),
    r"PYTHON_VERSION_MISMATCH": (
        "the driver and the executors have different minor versions of Python; set spark.pyspark.python to match"
    ),
    r"exceeding (physical )?memory limits|OOMKilled": (
        "an executor outgrew its container; raise spark.executor.memoryOverhead to what the Memory line asks for"
    ),
    r"\bMemoryError|ArrayMemoryError|ArrowMemoryError": (
        "Python ran out of memory; use fewer words or topics, or more memory. "
        "If spark.executor.pyspark.memory is set, use spark.executor.memoryOverhead in its place"
    ),
    r"Another instance of Derby may have already booted|Failed to start database 'metastore_db'|ERROR XSDB6": (
        "another Spark has the Hive catalog in ./metastore_db open; stop it, or use a metastore server"
    ),
    r"RETRIES_EXCEEDED|StatusCode\.UNAVAILABLE|INVALID_HANDLE\.SESSION": _SERVER_GONE,
    r"Relative path in absolute URI": Message(
        "Hadoop cannot open a file or folder with a colon in its name; rename it, or use ", Option("engine", "memory")
    ),
}
_JVM_GONE = r"Py4JNetworkError|Answer from Java side is empty|SparkContext was shut down|stopped SparkContext"

jvm_logs: list[IO[bytes]] = []
"""The output of each JVM that this process started. A JVM that has died can give its reason only there."""


def explain(error: BaseException) -> Words | None:
    """None for a failure that is not known, which keeps its traceback."""
    chain = list(_chain(error))
    if any(isinstance(one, KeyboardInterrupt) for one in chain):
        return INTERRUPTED
    said = "\n".join(map(_text, chain))
    jvm_gone = re.search(_JVM_GONE, said)
    if jvm_gone:
        said += "".join(map(_tail, jvm_logs))
    for pattern, cure in _CURES.items():
        if re.search(pattern, said):
            return cure
    if jvm_gone and any(type(one).__module__.endswith(".connect") for one in chain):
        return _SERVER_GONE
    if jvm_gone:
        return (
            "Spark's JVM has stopped, most often for lack of memory; its log is spark-submit's, or HARTM_SPARK_LOG=FILE"
        )
    return None


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """Cleaning up after a failure often fails too, and hides the first error behind its own."""
    while error is not None:
        yield error
        error = error.__context__


def _text(error: BaseException) -> str:
    try:
        return f"{type(error).__name__}: {error}"
    except Exception:  # py4j asks the JVM for an error's text.
        return "Py4JNetworkError"


def _tail(log: IO[bytes]) -> str:
    size = os.fstat(log.fileno()).st_size
    return os.pread(log.fileno(), _LOG_TAIL_BYTES, max(size - _LOG_TAIL_BYTES, 0)).decode(errors="replace")
