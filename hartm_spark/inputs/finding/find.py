"""From the paths that a user gives to the files behind them, each with its format."""

import posixpath
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple
from urllib.parse import unquote

from hartm_spark.errors import InputError, Message, NoDocumentsError, Option
from hartm_spark.inputs.finding.commits import committed
from hartm_spark.inputs.finding.detection import with_formats
from hartm_spark.inputs.finding.listing import File, data_files, files_below, glob_matches, without_dataset_files
from hartm_spark.inputs.finding.metadata import with_metadata
from hartm_spark.inputs.finding.versioned import VersionedTables
from hartm_spark.inputs.finding.vocabularies import find_vocabulary, read_vocabulary
from hartm_spark.inputs.opening.compression import compression_of
from hartm_spark.inputs.records import Source
from hartm_spark.inputs.registry import READERS, format_of
from hartm_spark.inputs.table_names import SqlQuery, is_table_name
from hartm_spark.paths import Location, current
from hartm_spark.settings import Settings

Locate = Callable[[str], Location]
CORPUS_MANIFEST = "_corpus.json"  # marks the folder of a prepared corpus
_EXPANSION = 4  # of a compressed file, Parquet or a workbook; text shrinks 3 to 10 times
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


@dataclass
class Inputs:
    sources: list[Source] = field(default_factory=list)  # files
    corpora: list[tuple[Location, float]] = field(default_factory=list)  # prepared ones, each with its weight
    tables: list[Source] = field(default_factory=list)  # in Spark's catalog; a query's name is its SQL

    @property
    def paths(self) -> list[str]:
        files = dict.fromkeys(source.file for source in self.sources)
        return [*files, *(folder.path for folder, _ in self.corpora)]

    @property
    def size(self) -> int:
        """About how many bytes of text the files hold."""
        packed = [one.size for one in self.sources if compression_of(one.path) or READERS[one.format].compressed]
        return sum(source.size for source in self.sources) + (_EXPANSION - 1) * sum(packed)

    def why_spark(self) -> str | None:
        """The reason, if only Spark can read them."""
        if self.tables:
            return "the input is a table or a query"
        if not all(path.startswith("/") for path in self.paths):
            return "the input is not on the local disk"
        return None


class _Listing(NamedTuple):
    """What one path or glob holds."""

    files: list[File]
    corpora: list[Location]
    alone: bool  # whether it is a single file


def find_inputs(locate: Locate, names: list[str], settings: Settings) -> Inputs:
    """A file that is named twice is read once, with its last weight."""
    weighted = list(zip(names, input_weights(settings, len(names)), strict=True))
    in_catalogue = [
        _table(locate, name, weight, settings) for name, weight in weighted if is_in_catalogue(name, settings)
    ]
    weighted = [(name, weight) for name, weight in weighted if not is_in_catalogue(name, settings)]
    vocabulary_file = locate(settings.vocabulary_file).path if settings.vocabulary_file else None
    tables = VersionedTables()
    corpora: list[tuple[Location, float]] = []
    sources: dict[str, Source] = {}
    members: dict[str, File] = {}
    for name, weight in weighted:
        place = current(locate(name))
        listed = _list(place, tables)
        corpora += [(folder, weight) for folder in listed.corpora]
        members |= {file.path: file for file in listed.files if file.archive}
        files = [file for file in listed.files if file.path != vocabulary_file]
        if corpora and not files:
            continue
        files = with_metadata(without_dataset_files(files), settings)
        for file, format in with_formats(place.path, files, settings, listed.alone):
            sources[file.path] = _source(file, format, weight)
    named = _with_short_names([sources[path] for path in sorted(sources)])
    return Inputs(_with_vocabularies(locate, named, settings, members), corpora, in_catalogue)


def input_weights(settings: Settings, inputs: int) -> tuple[float, ...]:
    weights = settings.input_weights or (1.0,) * inputs
    if len(weights) != inputs:
        counts = f": it has {len(weights)} weights, but there are {inputs} inputs"
        raise InputError(Message("setting ", Option("input_weights"), counts))
    return weights


def vocabulary_of(locate: Locate, place: str, settings: Settings) -> bytes:
    """The words of a table's count vectors, as UTF-8 lines. `place` names the table in a message."""
    return read_vocabulary(find_vocabulary(locate, place, settings, {}), settings) if settings.vocabulary_file else b""


def is_in_catalogue(name: str, settings: Settings) -> bool:
    return settings.format == "table" or isinstance(name, SqlQuery)


def _table(locate: Locate, name: str, weight: float, settings: Settings) -> Source:
    place, format = ("the query", "query") if isinstance(name, SqlQuery) else (name, "table")
    return Source(place, name, format, vocabulary=vocabulary_of(locate, place, settings), weight=weight)


def _list(place: Location, tables: VersionedTables) -> _Listing:
    """A path that exists is taken literally before it is tried as a glob."""
    exists = place.exists()
    if exists and place.children() is None:
        # A file that the user names is read, whatever a table's log or its own name says.
        files = data_files(files_below(place), place.path)
        return _Listing(committed(files, place.path) if any(file.archive for file in files) else files, [], alone=True)
    matches = [place] if exists else glob_matches(place)
    if not matches:
        may_be_table = "." in place.name and is_table_name(place.name) and not format_of(place.name)
        cure = Message("if it is a table, give ", Option("format", "table")) if may_be_table else None
        raise NoDocumentsError("no such file or folder", place=place, cure=cure)
    files, corpora = [], []
    for match in matches:
        if CORPUS_MANIFEST in (match.children() or ()):
            corpora.append(match)
        else:
            top = match if exists else match.parent
            files += data_files(tables.current_files(match, files_below(match)), top.path)
    return _Listing(committed(files, place.path), corpora, alone=False)


def _source(file: File, format: str, weight: float) -> Source:
    is_partitioned = format == "parquet" and file.field_names is None
    return Source(
        file.path,
        file.name,
        format,
        file.size,
        weight=weight,
        archive=file.place.path if file.archive else "",
        cells=_partition_cells(file.path) if is_partitioned else file.cells,
        field_names=file.field_names,
        users=file.users,
    )


def _partition_cells(path: str) -> dict[str, str | None]:
    """As in Spark, a folder such as year=2024 gives a column."""
    pairs = (folder.partition("=") for folder in path.split("/")[:-1] if "=" in folder)
    return {unquote(key): None if value == _NULL_PARTITION else unquote(value) for key, _, value in pairs}


def _with_short_names(sources: list[Source]) -> list[Source]:
    """Each is named by its path below the folder that they all share."""
    root = posixpath.commonpath([posixpath.dirname(f"/{source.path}") for source in sources] or ["/"])
    return [replace(source, name=posixpath.relpath(f"/{source.path}", root)) for source in sources]


def _with_vocabularies(
    locate: Locate, sources: list[Source], settings: Settings, members: dict[str, File]
) -> list[Source]:
    words: dict[str, bytes] = {}  # Sources that share a file share its bytes.
    found = []
    for source in sources:
        if settings.vocabulary_file or READERS[source.format].numbers_words:
            file = find_vocabulary(locate, source.path, settings, members)
            if file.path not in words:
                words[file.path] = read_vocabulary(file, settings)
            source = replace(source, vocabulary=words[file.path], vocabulary_path=file.path)
        found.append(source)
    return found
