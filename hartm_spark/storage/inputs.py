"""From the paths that a user gives to the files behind them, each with its format."""

import logging
import posixpath
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from hartm_spark.engines.spark.hadoop import locate
from hartm_spark.errors import InputError, listing
from hartm_spark.readers.records import Source, decoded
from hartm_spark.readers.registry import compression_of, format_of, vocabulary_names
from hartm_spark.settings import Settings
from hartm_spark.storage.model_folder import read_manifest
from hartm_spark.storage.outputs import LOCAL, FileSystem, current, local_path

log = logging.getLogger(__name__)

CORPUS_MANIFEST = "_corpus.json"
CORPUS_VERSION = 1


@dataclass(frozen=True)
class Prepared:
    files: FileSystem
    path: str
    manifest: dict[str, Any]
    weight: float


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)
    corpora: list[Prepared] = field(default_factory=list)
    tables: list[Source] = field(default_factory=list)


def find_inputs(spark: SparkSession, names: list[str], settings: Settings) -> Inputs:
    """A path that exists is taken literally before it is tried as a glob. A file named twice is read once."""
    inputs, weights = Inputs(), settings.input_weights or (1.0,) * len(names)
    found: dict[str, tuple[str, int, float]] = {}
    if len(weights) != len(names):
        raise InputError(f"setting input_weights: it has {len(weights)} weights, but there are {len(names)} inputs")
    if settings.format == "table":
        for name, weight in zip(names, weights, strict=True):
            inputs.tables.append(Source(name, name, "table", 0, _vocabulary(spark, name, "table", settings), weight))
        return inputs
    for name, weight in zip(names, weights, strict=True):
        files, path = locate(spark, name)
        exists = files.exists(current(files, path))
        if not (matches := [current(files, path)] if exists else sorted(files.glob(path))):
            raise InputError(f"no such file or folder: {name}")
        listed = []
        for match in matches:
            if CORPUS_MANIFEST in (files.children(match) or ()):
                manifest = f"{match}/{CORPUS_MANIFEST}"
                inputs.corpora.append(
                    Prepared(files, match, read_manifest(files.read(manifest), manifest, CORPUS_VERSION), weight)
                )
            elif exists or not _hidden(posixpath.basename(match)):
                listed += _visible(files, match)
        if listed or not inputs.corpora:
            alone = exists and files.children(matches[0]) is None
            found |= {path: (*about, weight) for path, about in _with_formats(name, listed, settings, alone).items()}
    root = posixpath.commonpath([posixpath.dirname(f"/{path}") for path in found] or ["/"])
    for path, (format, size, weight) in sorted(found.items()):
        name = posixpath.relpath(f"/{path}", root)
        inputs.sources.append(Source(path, name, format, size, _vocabulary(spark, path, format, settings), weight))
    return inputs


def _hidden(name: str) -> bool:
    """Spark's and Hadoop's own files, and those that operating systems leave."""
    return name.startswith((".", "~$")) or (name.startswith("_") and format_of(name) in (None, "parquet"))


def _visible(files: FileSystem, path: str) -> list[tuple[str, int]]:
    below = ((file, size, file[len(path) :].split("/")) for file, size in files.files(path))
    return [(file, size) for file, size, parts in below if not any(map(_hidden, parts))]


def _with_formats(
    name: str, listed: list[tuple[str, int]], settings: Settings, alone: bool
) -> dict[str, tuple[str, int]]:
    formats: dict[str, str | None] = {path: settings.format or format_of(path) for path, _ in listed}
    matrices = [path for path, format in formats.items() if format in ("uci", "mm")]
    companions = {companion for path in matrices for companion in vocabulary_names(path)}
    companions |= (
        {local_path(settings.vocabulary_file) or settings.vocabulary_file} if settings.vocabulary_file else set()
    )
    formats = {path: format for path, format in formats.items() if path not in companions}
    if not settings.format:
        if alone and "text" in formats.values():
            raise InputError(f"{name} could be read in several ways: say --format lines, text, vw, csv or tsv")
        if set(formats.values()) - {"text", None}:  # Beside data files, a .txt file is a README.
            formats = {path: None if format == "text" else format for path, format in formats.items()}
    unknown = [posixpath.basename(path) for path, format in formats.items() if format is None]
    if len(unknown) == len(formats):
        raise InputError(
            f"the format of {listing(unknown, 5)} is unknown; give --format" if unknown else f"{name} is empty"
        )
    if unknown:
        log.warning(
            "Not read, since their names give no format: %s (%d in %s)", listing(unknown, 5), len(unknown), name
        )
    return {path: (format, size) for path, size in listed if (format := formats.get(path))}


def _vocabulary(spark: SparkSession, path: str, format: str, settings: Settings) -> bytes:
    """The words of a matrix or of count vectors, as UTF-8 lines."""
    if not settings.vocabulary_file and format not in ("uci", "mm"):
        return b""
    candidates = [settings.vocabulary_file] if settings.vocabulary_file else vocabulary_names(path)
    for files, candidate in (locate(spark, candidate) for candidate in candidates):
        if files.exists(candidate):
            stream = pa.input_stream(pa.py_buffer(files.read(candidate)), compression_of(candidate))
            try:
                return decoded(stream, settings, newline=None).read().rstrip("\n").encode()
            except UnicodeError:
                raise InputError(
                    f"{candidate} is not {settings.encoding} text; name its encoding with --encoding"
                ) from None
    raise InputError(f"no vocabulary for {path} at {settings.vocabulary_file or candidates[0]}; set vocabulary_file")


def is_local(source: Source) -> bool:
    return source.path.startswith("/")


def uri_of(source: Source) -> str:
    return LOCAL.uri(source.path) if is_local(source) else source.path
