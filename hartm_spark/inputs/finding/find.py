"""From the paths that a user gives to the files behind them, each with its format."""

import logging
import posixpath
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from urllib.parse import unquote

from hartm_spark.errors import InputError, NoDocumentsError, listing
from hartm_spark.inputs.compression import compression_of
from hartm_spark.inputs.finding.commits import committed
from hartm_spark.inputs.finding.listing import File, data_files, files_below, glob_matches, without_dataset_files
from hartm_spark.inputs.finding.metadata import with_metadata
from hartm_spark.inputs.finding.versioned import VersionedTables
from hartm_spark.inputs.records import Source, decoded
from hartm_spark.inputs.registry import format_by_content, format_of, vocabulary_names
from hartm_spark.paths import Location, current
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

Locate = Callable[[str], Location]
CORPUS_MANIFEST = "_corpus.json"  # marks the folder of a prepared corpus
_EXPANSION = 4  # of a compressed file, Parquet or a workbook
_FILES_OPENED = 10
_MOST_READMES = 5
_MATRICES = ("uci", "mm")
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)  # files
    corpora: list[tuple[Location, float]] = field(default_factory=list)  # prepared ones, each with its weight
    tables: list[Source] = field(default_factory=list)  # in Spark's catalog

    @property
    def paths(self) -> list[str]:
        files = dict.fromkeys(source.file for source in self.sources)
        return [*files, *(folder.path for folder, _ in self.corpora)]

    @property
    def size(self) -> int:
        """About how many bytes of text the files hold."""
        packed = [one.size for one in self.sources if compression_of(one.path) or one.format in ("parquet", "excel")]
        return sum(source.size for source in self.sources) + (_EXPANSION - 1) * sum(packed)

    def why_spark(self) -> str | None:
        """The reason, if only Spark can read them."""
        if self.tables:
            return "the input is a table"
        if not all(path.startswith("/") for path in self.paths):
            return "the input is not on the local disk"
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
    tables = VersionedTables()
    found: dict[str, tuple[File, str, float]] = {}
    members: dict[str, File] = {}
    for name, weight in weighted:
        place = current(locate(name))
        exists = place.exists()
        if not (matches := [place] if exists else glob_matches(place)):
            raise NoDocumentsError(f"no such file or folder: {name}")
        alone = exists and place.children() is None
        listed = []
        for match in matches:
            if CORPUS_MANIFEST in (match.children() or ()):
                inputs.corpora.append((match, weight))
                continue
            # A file that the user names is read, whatever a table's log or its own name says.
            files = files_below(match) if alone else tables.current_files(match, files_below(match))
            listed += data_files(files, match.path if exists else match.parent.path)
        if not alone or any(file.archive for file in listed):
            listed = committed(listed, place.path)
        members |= {file.path: file for file in listed if file.archive}
        listed = [file for file in listed if file.path != vocabulary_file]
        if listed or not inputs.corpora:
            listed = with_metadata(without_dataset_files(listed), settings)
            for file, format in _with_formats(name, listed, settings, alone):
                is_partitioned = format == "parquet" and file.field_names is None
                found[file.path] = (_with_partitions(file) if is_partitioned else file, format, weight)
    root = posixpath.commonpath([posixpath.dirname(f"/{path}") for path in found] or ["/"])
    vocabularies: dict[str, bytes] = {}
    for path, (file, format, weight) in sorted(found.items()):
        source = Source(path, posixpath.relpath(f"/{path}", root), format, file.size, weight=weight, cells=file.cells)
        if file.archive:
            source = replace(source, archive=file.place.path)
        if file.field_names is not None:
            source = replace(source, field_names=file.field_names)
        if settings.vocabulary_file or format in _MATRICES:
            words = _vocabulary_file(locate, path, settings, members)
            if words.path not in vocabularies:
                vocabularies[words.path] = _read_vocabulary(words, settings)
            source = replace(source, vocabulary=vocabularies[words.path], vocabulary_path=words.path)
        inputs.sources.append(source)
    return inputs


def vocabulary_of(locate: Locate, path: str, format: str, settings: Settings) -> bytes:
    """The words of a matrix or of count vectors, as UTF-8 lines."""
    if not settings.vocabulary_file and format not in _MATRICES:
        return b""
    return _read_vocabulary(_vocabulary_file(locate, path, settings, {}), settings)


def _with_formats(name: str, files: list[File], settings: Settings, alone: bool) -> list[tuple[File, str]]:
    """The files of one input that hold documents, each with its format. `alone`: the input is a single file."""
    formats: dict[str, str | None] = {file.path: settings.format or format_of(file.path) for file in files}
    matrices = [path for path, format in formats.items() if format in _MATRICES]
    companions = {companion for path in matrices for companion in vocabulary_names(path)}
    files = [file for file in files if file.path not in companions]
    if not files:
        raise NoDocumentsError(f"{name} is empty")
    formats = {file.path: settings.format for file in files} if settings.format else _detected(files, settings)
    if not settings.format:
        if alone and list(formats.values()) == ["text"]:
            raise InputError(f"{name} could be read in several ways: say --format lines, text, mallet, vw, csv or tsv")
        formats = _without_readmes(name, formats)
    unknown = [file.name for file in files if formats[file.path] is None]
    if len(unknown) == len(files):
        is_packed = re.search(r"\.(tar(\.\w+)?|tgz|7z|rar|zip)$", unknown[0], re.IGNORECASE)
        cure = "unpack it first" if is_packed else "give --format"
        raise InputError(f"the format of {listing(unknown, 5)} is unknown; {cure}")
    if unknown:
        log.warning(
            "Not read, since their names give no format: %s (%d in %s)", listing(unknown, 5), len(unknown), name
        )
    return [(file, format) for file in files if (format := formats[file.path])]


def _without_readmes(name: str, formats: dict[str, str | None]) -> dict[str, str | None]:
    """Beside data files, a few .txt files are their notes. Many may be the documents."""
    data = [posixpath.basename(path) for path, format in formats.items() if format not in ("text", None)]
    if not data:
        return formats
    if (texts := list(formats.values()).count("text")) > max(_MOST_READMES, len(data)):
        raise InputError(
            f"{name} holds {texts:,} text files and also {listing(data, 5)}; "
            "name those that are the documents, with a glob such as '*.txt'"
        )
    return {path: None if format == "text" else format for path, format in formats.items()}


def _detected(files: list[File], settings: Settings) -> dict[str, str | None]:
    """Each file's format, by its name or by its first lines.

    Opening a million texts here would be slow. Of the files whose names suggest one format, only the first few are
    opened, unless one of those turns out to have another format.
    """
    formats = {}
    opened: Counter[str | None] = Counter()
    declared = set()
    for file in files:
        named = formats[file.path] = format_of(file.path)
        if opened[named] < _FILES_OPENED or named in declared:
            formats[file.path] = format_by_content(named, partial(_start, file, settings))
            opened[named] += 1
            if formats[file.path] != named:
                declared.add(named)
    return formats


def _start(file: File, settings: Settings) -> str:
    """Without its zeros, UTF-16 shows its format too, and the reader can then ask for --encoding."""
    return file.head().decode(settings.encoding, "ignore").replace("\0", "")


def _with_partitions(file: File) -> File:
    """As in Spark, a folder such as year=2024 gives a column."""
    pairs = (folder.partition("=") for folder in file.path.split("/")[:-1] if "=" in folder)
    cells = {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, _, value in pairs}
    return replace(file, cells=cells)


def _vocabulary_file(locate: Locate, path: str, settings: Settings, members: dict[str, File]) -> File:
    """`members` are the files inside the input's archives."""
    names = [settings.vocabulary_file] if settings.vocabulary_file else vocabulary_names(_uri(path))
    for place in map(locate, names):
        if place.path in members:
            return members[place.path]
        if place.exists():
            return File(place, 0)
    raise InputError(f"no vocabulary for {path} at {locate(names[0])}; set vocabulary_file")


def _read_vocabulary(file: File, settings: Settings) -> bytes:
    try:
        with file.open() as stream:
            return decoded(stream, settings, newline=None).read().rstrip("\n").encode()
    except UnicodeError:
        raise InputError(f"{file.path} is not {settings.encoding} text; name its encoding with --encoding") from None
    except (OSError, InputError) as error:
        raise InputError(f"cannot read {file.path}: {error}") from None


def is_local(source: Source) -> bool:
    return source.path.startswith("/")


def uri_of(source: Source) -> str:
    return _uri(source.file)


def _uri(path: str) -> str:
    return f"file://{path}" if path.startswith("/") else path
