"""Bytes to text, in the encoding that the settings name. It is never guessed."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from hartm_spark.errors import InputError, Message, Option, Words

BOM = "\ufeff"
_CURE = Message(
    "name its encoding, for example ",
    Option("encoding", "cp1251"), ", ", Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16"),
)  # fmt: skip
# How the files start that no encoding makes plain text of, what they are, and what to do.
_NOT_TEXT: list[tuple[bytes, str, Words]] = [
    (rb"%PDF-\d\.\d\s", "a PDF file", Message("give ", Option("format", "pdf"))),
    (rb"PK\x03\x04", "a zip archive, a Word file or a workbook", "read it under its own suffix, with no format"),
    (rb"\xd0\xcf\x11\xe0", "in an old format of Microsoft Office", "save it as .docx, .xlsx or .eml"),
    (rb"\{\\rtf1", "an RTF file", "save it as .docx"),
    (rb"\x1f\x8b\x08", "compressed with gzip", "add .gz to its name"),
]


class EncodingError(InputError):
    """A file is not in the encoding that was named."""


def whole_text(stream: BinaryIO, encoding: str, most: int = -1) -> str:
    """Up to `most` characters, with every line ending in a line feed."""
    with _encoding_errors(encoding):
        text = io.TextIOWrapper(_as_text(stream), encoding).read(most).removeprefix(BOM)
    refuse_utf16(text)
    return text


def text_lines(stream: BinaryIO, encoding: str, longest: int = -1, own_ends: bool = True) -> Iterator[str]:
    """Lines with their ends, each cut to `longest` characters. Without `own_ends` all end in \\n, which is quicker."""
    read = io.TextIOWrapper(_as_text(stream), encoding, newline="" if own_ends else None).readline
    is_checked = False
    with _encoding_errors(encoding):
        while line := read(longest):
            if not is_checked:
                refuse_utf16(line)
                is_checked = not line.isspace()
            yield line.lstrip(BOM)  # Files that were joined end to end have one each.
            while len(line) == longest and not line.endswith(("\n", "\r")):
                line = read(longest)


def refuse_utf16(text: str) -> None:
    """UTF-16 without a byte order mark decodes as UTF-8 with no error, but with a zero beside each letter."""
    if 4 * text.count("\0") > len(text) > 1:
        raise EncodingError("it is full of zero bytes, as UTF-16 is", cure=_CURE)


def _as_text(stream: Any) -> BinaryIO:
    """The stream, unless its first bytes show that it is no text."""
    buffered = io.BufferedReader(stream)
    start = buffered.peek()
    for signature, kind, cure in _NOT_TEXT:
        if re.match(signature, start):
            raise InputError(f"it is {kind}, not plain text", cure=cure)
    return buffered


@contextmanager
def _encoding_errors(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        detail = (
            f"byte 0x{error.object[error.start]:02x} is invalid" if isinstance(error, UnicodeDecodeError) else error
        )
        raise EncodingError(f"it is not {encoding} text: {detail}", cure=_CURE) from None
