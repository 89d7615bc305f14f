"""The file that names the words of a matrix, or of count vectors."""

import posixpath
from collections.abc import Callable, Mapping

from hartm_spark.errors import InputError, Message, Option
from hartm_spark.inputs.finding.listing import File
from hartm_spark.inputs.opening.compression import SUFFIXES, uncompressed
from hartm_spark.inputs.opening.decoding import whole_text
from hartm_spark.inputs.opening.streams import errors_at
from hartm_spark.paths import Location, as_uri
from hartm_spark.settings import Settings


def vocabulary_names(path: str) -> list[str]:
    """Where UCI and gensim keep the words of a matrix."""
    folder, name = posixpath.split(uncompressed(path))
    stem = posixpath.splitext(name)[0]
    names = [f"{name}.vocab", f"{stem}.vocab", f"{stem}.vocab.txt", f"{stem}_wordids.txt"]
    names += [name.replace("docword.", "vocab.", 1)] if name.startswith("docword.") else []
    return [f"{folder}/{name}{suffix}" for name in names for suffix in ("", *SUFFIXES)]


def find_vocabulary(
    locate: Callable[[str], Location], path: str, settings: Settings, members: Mapping[str, File]
) -> File:
    """`members` are the files inside the input's archives."""
    names = [settings.vocabulary_file] if settings.vocabulary_file else vocabulary_names(as_uri(path))
    for place in map(locate, names):
        if place.path in members:
            return members[place.path]
        if place.exists():
            return File(place, 0)
    cure = Message("set ", Option("vocabulary_file"))
    raise InputError(f"no vocabulary at {locate(names[0])}", place=path, cure=cure)


def read_vocabulary(file: File, settings: Settings) -> bytes:
    """The words, as UTF-8 lines."""
    with errors_at(file.path), file.open() as stream:
        return whole_text(stream, settings.encoding).rstrip("\n").encode()
