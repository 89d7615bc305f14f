"""A catalogue's table, or a query's result, as a frame."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext

from pyspark.sql import DataFrame, SparkSession

from hartm_spark.engines.spark.sql import refusals_as
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.table_names import is_table_name


def frame_of(spark: SparkSession, source: Source) -> DataFrame:
    if source.format == "query":
        # Spark would run a command such as DROP at once. In brackets, only a query is valid.
        return spark.sql(f"SELECT * FROM ({source.name.strip().rstrip(';')}\n)")
    if not is_table_name(source.name):
        cure = Message("give SQL with ", Option("query"), ", and put an odd name in `backquotes`")
        raise InputError(f"{source.name!r} is not a table's name", cure=cure)
    if not spark.catalog.tableExists(source.name):
        raise InputError(f"no table {source.name} in Spark's catalog")
    return spark.table(source.name)


def failures_named(sources: Sequence[Source]) -> AbstractContextManager[None]:
    """Spark SQL's refusal of these tables or queries becomes an InputError."""

    def refusal(reason: str) -> InputError:
        is_query = any(source.format == "query" for source in sources)
        cure = "it must be one SELECT statement" if is_query and "PARSE_" in reason else None
        reason = reason.removesuffix(": missing ')'") if cure else reason  # It may mean the bracket of `frame_of`.
        return InputError(reason, place=" or ".join(source.path for source in sources), cure=cure)

    return refusals_as(refusal) if sources else nullcontext()
