"""Plain text: a document per line, or a document per file."""

from collections.abc import Iterator
from typing import BinaryIO

from hartm_spark.readers.records import MAX_RECORD, Parsed, Record, Source, decoded
from hartm_spark.readers.rows import parse_rows
from hartm_spark.settings import Settings


def whole_file(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    text = decoded(stream, settings, newline=None).read(MAX_RECORD + 1)
    if 4 * text.count("\0") > len(text):
        raise UnicodeError("it is full of zero bytes, as UTF-16 is")
    yield Record(source, 0, text)


def parse(records: list[Record], settings: Settings) -> Parsed:
    return parse_rows(records, settings, lambda record: {settings.text_column[0]: record.text})
