"""What the formats share in which a file is one document."""

from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

from hartm_spark.errors import InputError
from hartm_spark.inputs.records import BadRecord, Record, Source, whole_bytes


class Document(NamedTuple):
    text: str
    properties: dict[str, Any]  # the columns that the file itself gives


def one_record(read: Callable[[bytes], Document], stream: BinaryIO, source: Source) -> Iterator[Record]:
    """A file that is damaged or too large is a broken record, since the files beside it can still be read."""
    try:
        document = read(whole_bytes(stream, source))
    except InputError as error:
        yield Record(source, 0, "", BadRecord(error.cause))
    else:
        yield Record(source, 0, document.text, document.properties)
