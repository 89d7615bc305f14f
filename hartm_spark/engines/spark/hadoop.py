"""Paths that only Hadoop's file system can open: hdfs://, s3a://, viewfs:// and the like."""

import base64
import json
import os
import posixpath
import re
import tempfile
from collections.abc import Iterable
from datetime import UTC, datetime
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem
from py4j.protocol import Py4JJavaError
from pyspark import SparkContext
from pyspark.sql import SparkSession

from hartm_spark.errors import InputError
from hartm_spark.paths import Location, on_local_disk

_OBJECT_STORES = {"s3", "s3a", "s3n", "gs", "wasb", "wasbs", "oss", "cos", "cosn", "swift", "obs"}
_WILDCARD = re.compile(r"[*?\[{\\]")
_PAGE = 10_000  # rows in one answer of the JVM


class _Status(NamedTuple):
    asked: str  # the path that led to it
    path: str
    size: int
    is_file: bool  # False for a link too


def locate(spark: SparkSession, path: str) -> Location:
    """As in Spark, a path without a scheme is on the default file system."""
    context = spark.sparkContext
    conf = context._jsc.hadoopConfiguration()
    if (local := on_local_disk(path)) and conf.get("fs.defaultFS").startswith("file:"):
        return local
    hadoop = context._jvm.org.apache.hadoop.fs  # type: ignore[union-attr]
    try:
        system = hadoop.Path(path).getFileSystem(conf)
        files = HadoopFileSystem(system, hadoop)
    except Exception as error:
        raise InputError(f"cannot open {path}: {_reason(error)}") from None
    return Location(files, system.makeQualified(hadoop.Path(path)).toString())


class HadoopFileSystem(AbstractFileSystem):
    """The part of fsspec's interface that Location uses, through the driver's JVM. Paths are whole URLs.

    It is also a `Batching` of inputs/finding/listing.py.
    """

    cachable = False

    def __init__(self, system: Any, hadoop: Any) -> None:
        super().__init__()
        self._system = system
        self._hadoop = hadoop  # the Java package org.apache.hadoop.fs
        self._path = hadoop.Path
        self._scheme = system.getUri().getScheme()
        self.renames_atomically = self._scheme not in _OBJECT_STORES
        if self._scheme in ("abfs", "abfss"):
            # Only an account with a hierarchical namespace does, and only such an account has ACLs.
            self.renames_atomically = system.hasPathCapability(self._path("/"), "fs.capability.paths.acls")

    def exists(self, path: str, **_: Any) -> bool:
        return self._call("exists", self._path(path))

    def isdir(self, path: str) -> bool:
        return self._call("isDirectory", self._path(path))

    def ls(self, path: str, **_: Any) -> list[str]:
        return [child.path for child in self._statuses("children", [path], None)]

    def find(self, path: str, **_: Any) -> dict[str, dict[str, int]]:
        return {file.path: {"size": file.size} for file in self._statuses("files", [path])}

    def glob(self, path: str, **_: Any) -> list[str]:
        return list(self.glob_sizes(path))

    def glob_sizes(self, path: str) -> dict[str, int | None]:
        """Hadoop's patterns, one depth at a time. Its own globStatus fails on any name with a colon."""
        _, root, pattern = re.split(r"^([^:]+:(?://[^/]*)?/?)", path)  # The root is the scheme and the host.
        found: list[_Status] = []
        for alternative in self._hadoop.GlobExpander.expand(pattern):  # of braces that hold a slash
            paths = [root]
            for name in alternative.split("/"):
                if _WILDCARD.search(name):
                    matches = self._matches(paths, name)
                    paths = [match.path for match in matches]
                else:
                    paths = [posixpath.join(folder, name) for folder in paths]
            found += matches if _WILDCARD.search(name) else self._statuses("status", paths)
        return {match.path: match.size if match.is_file else None for match in found}

    def _matches(self, paths: list[str], name: str) -> list[_Status]:
        statuses = self._statuses("status", [posixpath.join(path, "") for path in paths])
        if not (folders := [status.asked for status in statuses if not status.is_file]):
            return []
        try:
            pattern = self._hadoop.GlobFilter(name)
        except Py4JJavaError as error:
            raise InputError(f"{name} is not a valid glob: {_reason(error)}") from None
        return self._statuses("children", folders, pattern)

    def children_of_each(self, paths: list[str]) -> dict[str, list[str]]:
        folders = (status.asked for status in self._statuses("status", paths) if not status.is_file)
        names: dict[str, list[str]] = {folder: [] for folder in folders}
        for child in self._statuses("children", names, None):
            names[child.asked].append(posixpath.basename(child.path))
        return names

    def files_of_each(self, paths: list[str]) -> dict[str, dict[str, int]]:
        sizes: dict[str, dict[str, int]] = {path: {} for path in paths}
        for file in self._statuses("files", paths):
            sizes[file.asked][file.path] = file.size
        return sizes

    def heads(self, paths: list[str], most: int) -> list[bytes]:
        return [base64.b64decode(head) for head in self._loop("heads", paths, most)]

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

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self._call("getFileStatus", self._path(path)).getModificationTime() / 1000, UTC)

    def makedirs(self, path: str, **_: Any) -> None:
        self._call("mkdirs", self._path(path))

    def put_file(self, local: str, path: str, **_: Any) -> None:
        self._call("copyFromLocalFile", True, False, self._path(f"file://{local}"), self._path(path))

    def get_file(self, path: str, local: str, **_: Any) -> None:
        self._call("copyToLocalFile", False, self._path(path), self._path(f"file://{local}"), True)

    def mv(self, source: str, target: str, **_: Any) -> None:
        """Hadoop would not replace a file, and would move the source into a folder that exists."""
        if self._call("isFile", self._path(target)) and not self.isdir(source):
            self._replace(self._path(source), self._path(target))
            return
        if self.isdir(target) and not self.ls(target) and self.exists(source):
            self._call("delete", self._path(target), False)
        if self.exists(target) or not self._call("rename", self._path(source), self._path(target)):
            raise OSError(f"cannot rename {source} to {target}")
        if self.isdir(target) and self.exists(inside := f"{target}/{posixpath.basename(source)}"):
            self.rm(inside)
            raise OSError(f"another run has just written {target}")

    def rm(self, path: str, **_: Any) -> None:
        self._call("delete", self._path(path), True)

    def _replace(self, source: Any, target: Any) -> None:
        """Put one file in another's place, with no moment at which neither is there."""
        conf = self._system.getConf()
        try:
            if self._scheme in ("hdfs", "webhdfs", "swebhdfs", "viewfs"):
                overwrite = SparkContext._gateway.new_array(self._hadoop.Options.Rename, 1)  # type: ignore[union-attr]
                overwrite[0] = self._hadoop.Options.Rename.OVERWRITE
                self._hadoop.FileContext.getFileContext(self._system.getUri(), conf).rename(source, target, overwrite)
            else:  # An object store shows an upload whole or not at all.
                self._hadoop.FileUtil.copy(self._system, source, self._system, target, True, True, conf)
        except Py4JJavaError as error:
            raise OSError(_reason(error)) from None

    def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return getattr(self._system, method)(*arguments)
        except Py4JJavaError as error:
            raise OSError(_reason(error)) from None

    def _statuses(self, method: str, paths: Iterable[str], *arguments: Any) -> list[_Status]:
        return [_Status(*row) for row in self._loop(method, paths, *arguments)]

    def _loop(self, method: str, paths: Iterable[str], *arguments: Any) -> list[Any]:
        """The rows of a loop of Loops.java. They travel as JSON, since Py4J makes a call for each item of a list."""
        loops = _compiled_loops(SparkContext._jvm)
        try:
            rows = getattr(loops, method)(self._system, json.dumps(list(paths)), *arguments)
        except Py4JJavaError as error:
            raise OSError(_reason(error)) from None
        return [row for start in range(0, len(rows), _PAGE) for row in json.loads(loops.page(rows, start, _PAGE))]


@cache
def _compiled_loops(jvm: Any) -> Any:
    compiler = jvm.org.codehaus.janino.SimpleCompiler()
    compiler.cook(resources.files(__package__).joinpath("Loops.java").read_text(encoding="utf-8"))
    return compiler.getClassLoader().loadClass("Loops").newInstance()


def _reason(error: Exception) -> str:
    return error.java_exception.toString() if isinstance(error, Py4JJavaError) else str(error)
