"""From the paths that a user gives to the files behind them, each with its format."""

import logging
import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field

import pyarrow as pa

from hartm_spark.errors import InputError, NoDocumentsError, listing
from hartm_spark.readers.records import Source, decoded
from hartm_spark.readers.registry import compression_of, format_of, vocabulary_names
from hartm_spark.settings import Settings
from hartm_spark.storage import prepared
from hartm_spark.storage.outputs import current
from hartm_spark.storage.paths import Location
from hartm_spark.storage.prepared import Prepared

log = logging.getLogger(__name__)

Locate = Callable[[str], Location]
_EXPANSION = 4  # of a compressed file, Parquet or a prepared corpus


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)  # files
    corpora: list[Prepared] = field(default_factory=list)
    tables: list[Source] = field(default_factory=list)  # in Spark's catalog

    @property
    def paths(self) -> list[str]:
        return [source.path for source in self.sources] + [corpus.folder.path for corpus in self.corpora]

    @property
    def size(self) -> int:
        """About how many bytes of text they hold."""
        packed = [one.size for one in self.sources if compression_of(one.path) or one.format == "parquet"]
        packed += [size for corpus in self.corpora for size in corpus.manifest.files.values()]
        return sum(source.size for source in self.sources) + (_EXPANSION - 1) * sum(packed)

    def why_spark(self) -> str | None:
        """The reason, if only Spark can read them."""
        if self.tables:
            return "the input is a table"
        if not all(path.startswith("/") for path in self.paths):
            return "the input is not on the local disk"
        if any(corpus.needs_hadoop() for corpus in self.corpora):
            return "Hadoop compressed the prepared corpus"
        return None


def input_weights(settings: Settings, inputs: int) -> tuple[float, ...]:
    weights = settings.input_weights or (1.0,) * inputs
    if len(weights) != inputs:
        raise InputError(f"setting input_weights: it has {len(weights)} weights, but there are {inputs} inputs")
    return weights


def find_inputs(locate: Locate, names: list[str], settings: Settings) -> Inputs:
    """A path that exists is taken literally before it is tried as a glob. A file named twice is read once."""
    inputs = Inputs()
    weighted = zip(names, input_weights(settings, len(names)), strict=True)
    if settings.format == "table":
        for name, weight in weighted:
            inputs.tables.append(Source(name, name, "table", 0, vocabulary_of(locate, name, "table", settings), weight))
        return inputs
    vocabulary_file = locate(settings.vocabulary_file).path if settings.vocabulary_file else None
    found: dict[str, tuple[str, int, float]] = {}
    for name, weight in weighted:
        place = current(locate(name))
        exists = place.exists()
        if not (matches := [place] if exists else place.matches()):
            raise NoDocumentsError(f"no such file or folder: {name}")
        listed = []
        for match in matches:
            if prepared.MANIFEST in (match.children() or ()):
                inputs.corpora.append(Prepared.at(match, weight))
            elif exists or not _hidden(match.name):
                listed += [(path, size) for path, size in _visible(match) if path != vocabulary_file]
        if listed or not inputs.corpora:
            alone = exists and place.children() is None
            found |= {path: (*about, weight) for path, about in _with_formats(name, listed, settings, alone).items()}
    root = posixpath.commonpath([posixpath.dirname(f"/{path}") for path in found] or ["/"])
    for path, (format, size, weight) in sorted(found.items()):
        name = posixpath.relpath(f"/{path}", root)
        vocabulary = vocabulary_of(locate, _uri(path), format, settings)
        inputs.sources.append(Source(path, name, format, size, vocabulary, weight))
    return inputs


def _hidden(name: str) -> bool:
    """Spark's and Hadoop's own files, and those that operating systems leave."""
    return name.startswith((".", "~$")) or (name.startswith("_") and format_of(name) in (None, "parquet"))


def _visible(place: Location) -> list[tuple[str, int]]:
    below = ((file, size, file[len(place.path) :].split("/")) for file, size in place.files().items())
    return [(file, size) for file, size, parts in below if not any(map(_hidden, parts))]


def _with_formats(
    name: str, listed: list[tuple[str, int]], settings: Settings, alone: bool
) -> dict[str, tuple[str, int]]:
    formats: dict[str, str | None] = {path: settings.format or format_of(path) for path, _ in listed}
    matrices = [path for path, format in formats.items() if format in ("uci", "mm")]
    companions = {companion for path in matrices for companion in vocabulary_names(path)}
    formats = {path: format for path, format in formats.items() if path not in companions}
    if not settings.format:
        if alone and "text" in formats.values():
            raise InputError(f"{name} could be read in several ways: say --format lines, text, vw, csv or tsv")
        if set(formats.values()) - {"text", None}:  # Beside data files, a .txt file is a README.
            formats = {path: None if format == "text" else format for path, format in formats.items()}
    unknown = [posixpath.basename(path) for path, format in formats.items() if format is None]
    if not formats:
        raise NoDocumentsError(f"{name} is empty")
    if len(unknown) == len(formats):
        raise InputError(f"the format of {listing(unknown, 5)} is unknown; give --format")
    if unknown:
        log.warning(
            "Not read, since their names give no format: %s (%d in %s)", listing(unknown, 5), len(unknown), name
        )
    return {path: (format, size) for path, size in listed if (format := formats.get(path))}


def vocabulary_of(locate: Locate, path: str, format: str, settings: Settings) -> bytes:
    """The words of a matrix or of count vectors, as UTF-8 lines."""
    if not settings.vocabulary_file and format not in ("uci", "mm"):
        return b""
    candidates = [settings.vocabulary_file] if settings.vocabulary_file else vocabulary_names(path)
    for candidate in map(locate, candidates):
        if candidate.exists():
            stream = pa.input_stream(pa.py_buffer(candidate.read_bytes()), compression_of(candidate.path))
            try:
                return decoded(stream, settings, newline=None).read().rstrip("\n").encode()
            except UnicodeError:
                raise InputError(
                    f"{candidate} is not {settings.encoding} text; name its encoding with --encoding"
                ) from None
    raise InputError(f"no vocabulary for {locate(path)} at {locate(candidates[0])}; set vocabulary_file")


def is_local(source: Source) -> bool:
    return source.path.startswith("/")


def uri_of(source: Source) -> str:
    return _uri(source.path)


def _uri(path: str) -> str:
    return f"file://{path}" if path.startswith("/") else path
