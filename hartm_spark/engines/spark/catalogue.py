"""Write a table into Spark's catalogue, whole or not at all, in place of nothing but one of our own."""

import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import cast

import pyarrow as pa
from pyspark.sql import SparkSession

from hartm_spark.corpus.bag import Bag
from hartm_spark.engines.spark.host import SparkHost
from hartm_spark.engines.spark.outputs import check_count
from hartm_spark.engines.spark.sql import quoted, refusals_as
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.table_names import is_table_name, name_parts

_MODEL = "hartm.model"  # a table's property: the version of the model that labelled it
_ANOTHER = Message("choose another ", Option("out_table"))


class Table:
    """A table to be written. Making one refuses, before any work, a name that may not be written.

    A catalogue such as Hive's cannot replace a table in one step. So the rows go into a table with a passing name,
    which is renamed once it is whole. `is_forgotten` says that the session's own catalogue ends with this process.
    """

    def __init__(self, spark: SparkSession, name: str, overwrite: bool, is_forgotten: bool = False) -> None:
        if not is_table_name(name):
            raise InputError(Message(Option("out_table", name), " is not a table's name, such as db.topics"))
        self._spark = spark
        self._shown = name
        self._overwrite = overwrite
        with refusals_as(self._refusal):
            *self._database, self._table = _qualified(spark, name_parts(name))
            if is_forgotten and self._database[0] == "spark_catalog":
                cause = f"{name} would be lost when this command ends, since Spark's catalog is in memory"
                raise InputError(cause, cure="use a Spark with Hive support, or name a table in a lasting catalog")
            if not spark.catalog.databaseExists(self._name()):
                raise InputError(f"no database {'.'.join(self._database)} for {name}", cure="create it first")
            self._check()

    @contextmanager
    def staged(self, model_version: str, rows: int) -> Iterator[Callable[[Bag[pa.Table], pa.Schema], None]]:
        """A function that writes the `rows` rows. They become the table on exit."""
        new = self._passing_name()

        def write(parts: Bag[pa.Table], schema: pa.Schema) -> None:
            with cast(SparkHost, parts.host).frame(parts, schema) as frame, refusals_as(self._refusal):
                frame.write.saveAsTable(new)

        try:
            yield write
            with refusals_as(self._refusal):
                check_count(self._shown, "rows", self._spark.table(new).count(), rows)
                self._spark.sql(f"ALTER TABLE {new} SET TBLPROPERTIES ('{_MODEL}' = '{model_version}')")
                self._swap(new)
        finally:
            self._drop(new)
        self._sweep()

    def _check(self) -> bool:
        """Whether there is a table to replace."""
        name = self._name(self._table)
        if not self._spark.catalog.tableExists(name):
            return False
        if _MODEL not in {row.key for row in self._spark.sql(f"SHOW TBLPROPERTIES {name}").collect()}:
            raise InputError(f"{self._shown} exists and hartm did not write it, so it is not replaced", cure=_ANOTHER)
        if not self._overwrite:
            cure = Message(_ANOTHER, ", or replace it with ", Option("overwrite", True))
            raise InputError(f"the table {self._shown} exists", cure=cure)
        return True

    def _swap(self, new: str) -> None:
        """The old table is dropped last, so that a catalogue that refuses a step loses nothing."""
        name = self._name(self._table)
        old = self._passing_name() if self._check() else None  # Another run may have written it meanwhile.
        try:
            if old:
                self._rename(name, old)
            self._rename(new, name)
        except BaseException:
            if old:
                with suppress(Exception), refusals_as(self._refusal):
                    self._rename(old, name)
            raise

    def _sweep(self) -> None:
        """Drop the table that was replaced, and those that killed runs have left."""
        with suppress(Exception):
            for row in self._spark.sql(f"SHOW TABLES IN {self._name()}").collect():
                if re.fullmatch(rf"{re.escape(self._table)}_hartm_[0-9a-f]{{12}}", row.tableName, re.IGNORECASE):
                    self._drop(self._name(row.tableName))

    def _rename(self, source: str, target: str) -> None:
        # The target of a rename is given without its catalogue.
        self._spark.sql(f"ALTER TABLE {source} RENAME TO {target.removeprefix(quoted(self._database[0]) + '.')}")

    def _drop(self, name: str) -> None:
        with suppress(Exception):  # The next run tries again.
            self._spark.sql(f"DROP TABLE IF EXISTS {name}")

    def _passing_name(self) -> str:
        return self._name(f"{self._table}_hartm_{uuid.uuid4().hex[:12]}")

    def _name(self, *table: str) -> str:
        """The database's name, or that of a table in it, as SQL spells it."""
        return ".".join(map(quoted, [*self._database, *table]))

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"cannot write the table {self._shown}: {reason}")


def _qualified(spark: SparkSession, parts: list[str]) -> list[str]:
    """With the catalogue and the database, as Spark finds them."""
    catalogue = spark.catalog.currentCatalog()
    if len(parts) == 1:
        return [catalogue, *name_parts(spark.catalog.currentDatabase()), *parts]
    names_catalogue = len(parts) > 2 or spark.conf.get(f"spark.sql.catalog.{parts[0]}", None)
    return parts if names_catalogue else [catalogue, *parts]
