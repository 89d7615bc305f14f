"""Names as Spark SQL spells them, and its refusals in one line."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from pyspark.errors import AnalysisException

from hartm_spark.engines.spark.cluster.failures import explain
from hartm_spark.errors import InputError

_CONDITION = re.compile(r"\[[A-Z][A-Z_.0-9]{8,}\] .*")  # as in "[TABLE_OR_VIEW_NOT_FOUND] The table ..."
_TASK_FAILURE = re.compile(r"most recent failure: Lost task .*?\): ([\w.]+Exception: .*)")  # Spark 3.5 names fewer.
_AFTERWORDS = re.compile(r" SQLSTATE: .*|; line \d+ pos \d+;?$|\(line \d+, pos \d+\)$")


def quoted(name: str) -> str:
    return f"`{name.replace('`', '``')}`"


@contextmanager
def refusals_as(refusal: Callable[[str], InputError]) -> Iterator[None]:
    """If Spark SQL refuses a statement, as it plans or runs it, raise what `refusal` makes of the reason."""
    with _unlogged():
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            if explain(error) or not (reason := _reason(error)):
                raise
            raise refusal(reason) from None


def _reason(error: Exception) -> str | None:
    said = str(error).strip()
    if "PythonException" in f"{type(error).__name__} {said}":  # a fault in a task of our own
        return None
    if found := _CONDITION.search(said):
        return _AFTERWORDS.sub("", found[0]).rstrip(".")
    if found := _TASK_FAILURE.search(said):
        return found[1]
    return said.partition("\n")[0] if isinstance(error, AnalysisException) else None


def _unlogged() -> ExitStack:
    """PySpark 4 also prints each refusal, with its Java trace, as a line of JSON."""
    stack = ExitStack()
    with suppress(ImportError):
        from pyspark.logger import PySparkLogger

        logger = PySparkLogger.getLogger("SQLQueryContextLogger")
        stack.callback(setattr, logger, "disabled", logger.disabled)
        logger.disabled = True
    return stack
