"""Bytes to text, in the encoding that the settings name. It is never guessed."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from hartm_spark.errors import InputError, Message, Option

BOM = "\ufeff"
_CURE = Message(
    "name its encoding, for example ",
    Option("encoding", "cp1251"), ", ", Option("encoding", "cp1252"), " or ", Option("encoding", "utf-16"),
)  # fmt: skip


class EncodingError(InputError):
    """A file is not in the encoding that was named."""


def whole_text(stream: BinaryIO, encoding: str, most: int = -1) -> str:
    """Up to `most` characters, with every line ending in a line feed."""
    with _encoding_errors(encoding):
        text = io.TextIOWrapper(stream, encoding).read(most).removeprefix(BOM)
    refuse_utf16(text)
    return text


def text_lines(stream: BinaryIO, encoding: str, longest: int = -1, own_ends: bool = True) -> Iterator[str]:
    """Lines with their ends, each cut to `longest` characters. Without `own_ends` all end in \\n, which is quicker."""
    read = io.TextIOWrapper(stream, encoding, newline="" if own_ends else None).readline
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


@contextmanager
def _encoding_errors(encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError as error:
        detail = (
            f"byte 0x{error.object[error.start]:02x} is invalid" if isinstance(error, UnicodeDecodeError) else error
        )
        raise EncodingError(f"it is not {encoding} text: {detail}", cure=_CURE) from None
