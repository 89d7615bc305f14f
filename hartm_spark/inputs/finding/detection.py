"""Which of an input's files hold documents, and in what format."""

import logging
import posixpath
import re
from collections import defaultdict
from functools import partial

from hartm_spark.errors import InputError, Message, NoDocumentsError, Option, Words, listing
from hartm_spark.inputs.finding.chats import chat_files
from hartm_spark.inputs.finding.listing import File, starts
from hartm_spark.inputs.finding.vocabularies import vocabulary_names
from hartm_spark.inputs.registry import READERS, format_by_content, format_of, is_one_document
from hartm_spark.settings import Settings

log = logging.getLogger(__name__)

_FILES_OPENED = 10  # of each kind of name: opening a million texts here would be slow
_MOST_READMES = 5  # More text files than this may be the documents.
_CHAT_NAME = re.compile(r"whatsapp|_chat", re.IGNORECASE)
_STRUCTURED = ("mail", "telegram", "whatsapp", "subtitles", "bibtex")
_WAYS_TO_READ = Message(
    "if each line is a document, say ", Option("format", "lines"), "; if the whole file is one, ",
    Option("format", "text"), "; or else mallet, vw, csv, tsv, mail or whatsapp",
)  # fmt: skip
# For the files that every format would misread, by their names.
_CURES = {
    r".*\.(tar(\.\w+)?|tgz|7z|rar|zip)": "unpack it first",
    r".*\.(doc|rtf|odt|pages|epub|pptx?|odp|djvu|ps)": "save it as .docx or .pdf first",
    r".*\.(msg|pst|ost|olm|emlx)": "export it as .mbox or .eml first",
    r".*\.(ass|ssa|sub|sbv|ttml|dfxp)": "save it as .srt or .vtt first",
    r".*\.(png|jpe?g|tiff?)": "run OCR on it first",
    r"messages\d*\.html": "if it is Telegram's, export the chat again as JSON",
}

_Formats = dict[str, str | None]  # by path


def with_formats(top: str, files: list[File], settings: Settings, alone: bool) -> list[tuple[File, str]]:
    """`top` is the input's path, or its glob. `alone`: the input is a single file."""
    files = _without_vocabularies(files, settings)
    if not files:
        raise NoDocumentsError("it is empty", place=top)
    chats, files = chat_files(files, settings)
    if settings.format:
        _check_plain(files, settings)
        return chats + [(file, settings.format) for file in files]
    formats = _detected(files, settings)
    if chat := next((path for path, format in formats.items() if format == "whatsapp"), None):
        cure = Message("if it is one, give ", Option("format", "whatsapp"))
        raise InputError("it looks like a WhatsApp export", place=chat, cure=cure)
    if alone and list(formats.values()) == ["text"] and not chats:
        raise InputError("it could be read in several ways", place=top, cure=_WAYS_TO_READ)
    unknown = [file.name for file in files if formats[file.path] is None]
    formats = _without_readmes(top, formats, [file.name for file, _ in chats])
    if len(unknown) == len(files) and not chats:
        raise InputError(f"the format of {listing(unknown, 5)} is unknown", cure=_cure_for(unknown[0]))
    if unknown:
        log.warning("Not read, since their names give no format: %s (%d in %s)", listing(unknown, 5), len(unknown), top)
    return chats + [(file, format) for file in files if (format := formats[file.path])]


def _cure_for(name: str) -> Words:
    """For a file whose format is unknown."""
    cures = (cure for names, cure in _CURES.items() if re.fullmatch(names, name, re.IGNORECASE))
    return next(cures, Message("if it is one of these, give ", Option("format"), f" as one of {listing(READERS)}"))


def _check_plain(files: list[File], settings: Settings) -> None:
    """Warn where plain text was asked for, and the first files have a structure that would pass for words."""
    if settings.format not in ("text", "lines"):
        return
    for file in files[:_FILES_OPENED]:
        named = format_of(file.path)
        found = format_by_content(named, partial(file.start, settings.encoding))
        if found in _STRUCTURED:
            log.warning("%s is read as plain text, though it looks like the format %s", file.path, found)
            return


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
    for file in sorted(files, key=lambda file: not _CHAT_NAME.search(file.name)):  # Those are opened first.
        alike[formats[file.path]].append(file)
    for named, group in alike.items():
        first, rest = group[:_FILES_OPENED], group[_FILES_OPENED:]
        formats |= {file.path: format_by_content(named, partial(file.start, settings.encoding)) for file in first}
        if any(formats[file.path] != named for file in first):
            for file, start in starts(rest, settings.encoding):
                formats[file.path] = format_by_content(named, partial(str, start))
    return formats


def _without_readmes(top: str, formats: _Formats, chats: list[str]) -> _Formats:
    """Beside data files, a few texts, PDFs and the like are their notes. `chats` are data files too."""
    notes = [path for path, format in formats.items() if is_one_document(format)]
    data = [posixpath.basename(path) for path, format in formats.items() if format and not is_one_document(format)]
    data += chats
    if not (data and notes):
        return formats
    if len(notes) > max(_MOST_READMES, len(data)):
        suffix = posixpath.splitext(notes[0])[1]
        raise InputError(
            f"it holds {len(notes):,} text files and also {listing(data, 5)}",
            place=top,
            cure=f"name those that are the documents, with a glob such as '*{suffix}'",
        )
    names = listing(map(posixpath.basename, notes), 5)
    log.warning("Not read, since they are taken for notes beside the data: %s (%d in %s)", names, len(notes), top)
    return formats | dict.fromkeys(notes)
