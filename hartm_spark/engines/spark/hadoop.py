"""Paths that only Hadoop's file system can open: hdfs://, s3a://, viewfs:// and the like."""

import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.sql import SparkSession

from hartm_spark.errors import InputError
from hartm_spark.storage.outputs import LOCAL, FileSystem, local_path

_OBJECT_STORES = {"s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn", "swift", "obs"}


def locate(spark: SparkSession, path: str) -> tuple[FileSystem, str]:
    """A path's file system and its full name. As in Spark, a path without a scheme is on the default file system."""
    context = spark.sparkContext
    conf, local = context._jsc.hadoopConfiguration(), local_path(path)
    if local and (path.startswith("file:") or conf.get("fs.defaultFS").startswith("file:")):
        return LOCAL, local
    new_path = context._jvm.org.apache.hadoop.fs.Path  # type: ignore[union-attr]
    try:
        system = new_path(path).getFileSystem(conf)
    except Exception as error:
        raise InputError(f"cannot open {path}: {_reason(error)}") from None
    return HadoopFileSystem(system, new_path), system.makeQualified(new_path(path)).toString()


def literal(uri: str) -> str:
    """Escape a path for Spark's readers, which take every path as a glob."""
    return re.sub(r"([\\\[\]{}*?])", r"\\\1", uri)


def plain_uri(uri: str) -> str:
    """Hadoop spells an empty host in two ways."""
    return uri.replace(":///", ":/")


class HadoopFileSystem:
    def __init__(self, system: Any, new_path: Any) -> None:
        self._system, self._path = system, new_path
        self.renames = system.getUri().getScheme() not in _OBJECT_STORES

    def exists(self, path: str) -> bool:
        return self._call("exists", self._path(path))

    def children(self, path: str) -> list[str] | None:
        if not self._call("isDirectory", self._path(path)):
            return None
        return [status.getPath().getName() for status in self._call("listStatus", self._path(path))]

    def files(self, path: str) -> list[tuple[str, int]]:
        found, statuses = [], self._call("listFiles", self._path(path), True)
        while statuses.hasNext():
            status = statuses.next()
            found.append((status.getPath().toString(), status.getLen()))
        return found

    def glob(self, pattern: str) -> list[str]:
        return [status.getPath().toString() for status in self._call("globStatus", self._path(pattern)) or ()]

    def read(self, path: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            self._download(path, Path(scratch, "file"))
            return Path(scratch, "file").read_bytes()

    def make_folder(self, path: str) -> None:
        self._call("mkdirs", self._path(path))

    def upload(self, local: Path, path: str) -> None:
        self._call("copyFromLocalFile", True, False, self._path(LOCAL.uri(str(local))), self._path(path))

    @contextmanager
    def downloaded(self, path: str, without: str) -> Iterator[Path]:
        with tempfile.TemporaryDirectory() as scratch:
            for name in set(self.children(path) or ()) - {without}:
                self._download(f"{path}/{name}", Path(scratch, name))
            yield Path(scratch)

    def rename(self, source: str, target: str) -> None:
        """Hadoop would move the source into a target that exists."""
        if self.children(target) == []:
            self._call("delete", self._path(target), False)
        if self.exists(target) or not self._call("rename", self._path(source), self._path(target)):
            raise OSError(f"cannot rename {source} to {target}")
        if self.exists(inside := f"{target}/{os.path.basename(source)}"):
            self.delete(inside)
            raise OSError(f"another run has just written {target}")

    def delete(self, path: str) -> None:
        self._call("delete", self._path(path), True)

    def uri(self, path: str) -> str:
        return path

    def _download(self, path: str, local: Path) -> None:
        self._call("copyToLocalFile", False, self._path(path), self._path(LOCAL.uri(str(local))), True)

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._system, method)(*arguments)
        except Py4JJavaError as error:
            raise OSError(_reason(error)) from None


def _reason(error: Exception) -> str:
    return error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
