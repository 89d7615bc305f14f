"""Which of an input's files hold documents, and in what format."""

import logging
import posixpath
import re
from collections import defaultdict
from functools import partial

from hartm_spark.errors import InputError, Message, NoDocumentsError, Option, listing
from hartm_spark.inputs.finding.listing import File, starts
from hartm_spark.inputs.finding.vocabularies import vocabulary_names
from hartm_spark.inputs.registry import READERS, format_by_content, format_of
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

_FILES_OPENED = 10  # of each kind of name: opening a million texts here would be slow
_MOST_READMES = 5  # More text files than this may be the documents.
_OTHER_ARCHIVE = re.compile(r"\.(tar(\.\w+)?|tgz|7z|rar|zip)$", re.IGNORECASE)

_Formats = dict[str, str | None]  # by path


def with_formats(top: str, files: list[File], settings: Settings, alone: bool) -> list[tuple[File, str]]:
    """`top` is the input's path, or its glob. `alone`: the input is a single file."""
    files = _without_vocabularies(files, settings)
    if not files:
        raise NoDocumentsError("it is empty", place=top)
    if settings.format:
        return [(file, settings.format) for file in files]
    formats = _detected(files, settings)
    if alone and list(formats.values()) == ["text"]:
        cure = Message("say ", Option("format", "lines"), ", text, mallet, vw, csv or tsv")
        raise InputError("it could be read in several ways", place=top, cure=cure)
    formats = _without_readmes(top, formats)
    unknown = [file.name for file in files if formats[file.path] is None]
    if len(unknown) == len(files):
        name_it = Message("give ", Option("format"), f" as one of {listing(READERS)}")
        advice = "unpack it first" if _OTHER_ARCHIVE.search(unknown[0]) else name_it
        raise InputError(f"the format of {listing(unknown, 5)} is unknown", cure=advice)
    if unknown:
        log.warning("Not read, since their names give no format: %s (%d in %s)", listing(unknown, 5), len(unknown), top)
    return [(file, format) for file in files if (format := formats[file.path])]


def _without_vocabularies(files: list[File], settings: Settings) -> list[File]:
    formats = {file.path: settings.format or format_of(file.path) for file in files}
    matrices = [path for path, format in formats.items() if format and READERS[format].numbers_words]
    vocabularies = {name for path in matrices for name in vocabulary_names(path)}
    return [file for file in files if file.path not in vocabularies]


def _detected(files: list[File], settings: Settings) -> _Formats:
    """Each file's format, by its name or by its first lines.

    Of the files whose names suggest one format, only the first few are opened, unless one of those has another.
    """
    formats = {file.path: format_of(file.path) for file in files}
    alike: dict[str | None, list[File]] = defaultdict(list)
    for file in files:
        alike[formats[file.path]].append(file)
    for named, group in alike.items():
        first, rest = group[:_FILES_OPENED], group[_FILES_OPENED:]
        formats |= {file.path: format_by_content(named, partial(file.start, settings.encoding)) for file in first}
        if any(formats[file.path] != named for file in first):
            for file, start in starts(rest, settings.encoding):
                formats[file.path] = format_by_content(named, partial(str, start))
    return formats


def _without_readmes(top: str, formats: _Formats) -> _Formats:
    """Beside data files, a few .txt files are their notes."""
    data = [posixpath.basename(path) for path, format in formats.items() if format not in ("text", None)]
    if not data:
        return formats
    if (texts := list(formats.values()).count("text")) > max(_MOST_READMES, len(data)):
        raise InputError(
            f"it holds {texts:,} text files and also {listing(data, 5)}",
            place=top,
            cure="name those that are the documents, with a glob such as '*.txt'",
        )
    return {path: None if format == "text" else format for path, format in formats.items()}
