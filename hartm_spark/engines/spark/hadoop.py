"""Paths that only Hadoop's file system can open: hdfs://, s3a://, viewfs:// and the like."""

import os
import posixpath
import re
import tempfile
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem
from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from hartm_spark.errors import InputError
from hartm_spark.storage.paths import Location, on_local_disk

_OBJECT_STORES = {"s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn", "swift", "obs"}


def locate(spark: SparkSession, path: str) -> Location:
    """As in Spark, a path without a scheme is on the default file system."""
    context = spark.sparkContext
    conf = context._jsc.hadoopConfiguration()
    if (local := on_local_disk(path)) and conf.get("fs.defaultFS").startswith("file:"):
        return local
    new_path = context._jvm.org.apache.hadoop.fs.Path  # type: ignore[union-attr]
    try:
        system = new_path(path).getFileSystem(conf)
    except Exception as error:
        raise InputError(f"cannot open {path}: {_reason(error)}") from None
    return Location(HadoopFileSystem(system, new_path), system.makeQualified(new_path(path)).toString())


def literal(uri: str) -> str:
    """Escape a path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", uri)


def plain_uri(uri: str) -> str:
    """Hadoop spells an empty host in two ways."""
    return uri.replace(":///", ":/")


class HadoopFileSystem(AbstractFileSystem):
    """The part of fsspec's interface that Location uses, through the driver's JVM. Paths are whole URLs."""

    cachable = False

    def __init__(self, system: Any, new_path: Any) -> None:
        super().__init__()
        self._system = system
        self._path = new_path
        self.renames_atomically = system.getUri().getScheme() not in _OBJECT_STORES

    def exists(self, path: str, **_: Any) -> bool:
        return self._call("exists", self._path(path))

    def isdir(self, path: str) -> bool:
        return self._call("isDirectory", self._path(path))

    def ls(self, path: str, **_: Any) -> list[str]:
        return [status.getPath().toString() for status in self._call("listStatus", self._path(path))]

    def find(self, path: str, **_: Any) -> dict[str, dict[str, int]]:
        found = {}
        statuses = self._call("listFiles", self._path(path), True)
        while statuses.hasNext():
            status = statuses.next()
            found[status.getPath().toString()] = {"size": status.getLen()}
        return found

    def glob(self, path: str, **_: Any) -> list[str]:
        return [status.getPath().toString() for status in self._call("globStatus", self._path(path)) or ()]

    def cat_file(self, path: str, end: int | None = None, **_: Any) -> bytes:
        if end is not None:
            stream = self._call("open", self._path(path))
            try:
                return bytes(stream.readNBytes(end))
            finally:
                stream.close()
        with tempfile.TemporaryDirectory() as scratch:  # Py4J is slow to carry many bytes.
            self.get_file(path, os.path.join(scratch, "file"))
            return Path(scratch, "file").read_bytes()

    def makedirs(self, path: str, **_: Any) -> None:
        self._call("mkdirs", self._path(path))

    def put_file(self, local: str, path: str, **_: Any) -> None:
        self._call("copyFromLocalFile", True, False, self._path(f"file://{local}"), self._path(path))

    def get_file(self, path: str, local: str, **_: Any) -> None:
        self._call("copyToLocalFile", False, self._path(path), self._path(f"file://{local}"), True)

    def mv(self, source: str, target: str, **_: Any) -> None:
        """Hadoop would not replace a file, and would move the source into a folder that exists."""
        replaceable = not self.ls(target) if self.isdir(target) else not self.isdir(source)
        if replaceable and self.exists(source):
            self._call("delete", self._path(target), False)
        if self.exists(target) or not self._call("rename", self._path(source), self._path(target)):
            raise OSError(f"cannot rename {source} to {target}")
        if self.isdir(target) and self.exists(inside := f"{target}/{posixpath.basename(source)}"):
            self.rm(inside)
            raise OSError(f"another run has just written {target}")

    def rm(self, path: str, **_: Any) -> None:
        self._call("delete", self._path(path), True)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._system, method)(*arguments)
        except Py4JJavaError as error:
            raise OSError(_reason(error)) from None


def _reason(error: Exception) -> str:
    return error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
