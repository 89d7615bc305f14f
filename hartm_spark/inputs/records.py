"""What the readers have in common: a reader cuts a file into records, then parses a chunk of them at a time."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple

from hartm_spark.errors import InputError
from hartm_spark.inputs.values.date_order import Column, DateOrders, swapped
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import TokenBatch

MAX_RECORD = 50_000_000  # characters
MAX_TOKEN = 2000  # characters, where the input gives the tokens
MAX_COUNT = 1e9
_CHUNK_CHARACTERS, _CHUNK_RECORDS = 8_000_000, 40_000


@dataclass(frozen=True, eq=False)
class Source:
    path: str
    name: str  # the path below the inputs' common folder; derived ids start with it
    format: str
    size: int = 0
    vocabulary: bytes = b""  # the companion file of a format that numbers its words
    weight: float = 1.0
    vocabulary_path: str = ""
    archive: str = ""  # the zip file that holds it; `path` is then that, a slash and its name inside
    cells: Mapping[str, Any] = field(default_factory=dict)  # columns that hold for all of the file's documents
    # Only in a Delta or Iceberg table, all of whose columns are among `cells`: its fields by number, if it has numbers.
    field_names: Mapping[int, str] | None = None

    @property
    def file(self) -> str:
        """The path of the file to open."""
        return self.archive or self.path

    @property
    def member(self) -> str:
        """Its name inside its archive."""
        return self.path.removeprefix(f"{self.archive}/")


class Record(NamedTuple):
    source: Source
    number: int  # from 1: its line in a line-based format, and otherwise its place among the file's records
    text: str  # as in the file
    value: Any = None  # what the reader has parsed already, or a BadRecord
    line: int = 0  # where it starts, if `number` is not that
    hidden: bool = False  # whether its sheet hides it

    @property
    def derived_id(self) -> str:
        return f"{self.source.name}:{self.number}" if self.number else self.source.name


class BadRecord(Exception):
    """One record cannot be read, though its neighbours can."""


@dataclass(frozen=True, order=True)
class Reject:
    file: str
    number: int
    place: str
    reason: str
    record: str

    @classmethod
    def of(cls, record: Record, reason: object) -> "Reject":
        by_line = record.line or record.source.format in ("jsonl", "vw", "lines", "mallet")
        place = f"line {record.line or record.number}" if by_line else f"record {record.number or 1}"
        return cls(record.source.path, record.number, place, str(reason), record.text)

    def __str__(self) -> str:
        excerpt = " ".join(self.record[:120].split()) + "..." * (len(self.record) > 120)
        return f"{self.file}, {self.place}: {self.reason}" + (f": {excerpt}" if excerpt else "")


@dataclass
class Parsed:
    batch: TokenBatch | None = None
    rejects: list[Reject] = field(default_factory=list)
    columns: dict[str, set[str]] = field(default_factory=dict)  # the names seen in each file that has columns
    failure: str | None = None  # a fault that no setting skips
    suggested: dict[str, str] = field(default_factory=dict)  # the likeliest text column of each file that has none
    hidden: Counter[str] = field(default_factory=Counter)  # by file, the records that their sheets hide
    date_orders: DateOrders = field(default_factory=DateOrders)
    doubtful_dates: dict[Column, list[int]] = field(default_factory=dict)  # rows of the batch

    def with_dates_settled(self, to_swap: set[Column]) -> "Parsed":
        """`to_swap` comes from the `date_orders` of the whole input."""
        rows = [row for column in to_swap for row in self.doubtful_dates.get(column, ())]
        if not (self.batch and rows):
            return self
        return replace(self, batch=replace(self.batch, columns=swapped(self.batch.columns, rows)))


@dataclass(frozen=True)
class Reader:
    records: Callable[[BinaryIO, Source, Settings], Iterator[Record]]
    parse: Callable[[list[Record], Settings], Parsed]
    by_line: bool = False  # whether a file may be cut at any line's end
    binary: bool = False


def decoded(stream: BinaryIO, settings: Settings, newline: str | None = "") -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig" if settings.encoding == "utf-8" else settings.encoding, newline=newline)


def text_lines(stream: BinaryIO, settings: Settings, cut_long: bool = True) -> Iterator[str]:
    """Lines with their ends. Of a line that is over the limit, only enough is kept to show that it is."""
    text = decoded(stream, settings)
    longest = MAX_RECORD + 3 if cut_long else -1
    read = text.readline
    while line := read(longest):
        yield line
        while len(line) == longest and not line.endswith(("\n", "\r")):
            line = read(longest)


def refuse_utf16(text: str) -> None:
    """UTF-16 without a byte order mark decodes as UTF-8 with no error, but with a zero beside each letter."""
    if 4 * text.count("\0") > len(text) > 1:
        raise UnicodeError("it is full of zero bytes, as UTF-16 is")


def lines(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """A record per line that is not blank."""
    return line_records(text_lines(stream, settings), source)


def line_records(found: Iterable[str], source: Source) -> Iterator[Record]:
    for number, line in enumerate(found, 1):
        if "\0" in line and len(line) > 4:
            refuse_utf16(line)
        # Files that were joined end to end keep their byte order marks.
        if (text := line.rstrip("\r\n").lstrip("\ufeff")) and not text.isspace():
            yield Record(source, number, text)


def guarded(reader: Reader, stream: Callable[[], BinaryIO], source: Source, settings: Settings) -> Iterator[Record]:
    """A file's records. Whatever stops the reading becomes an InputError that names the file."""
    try:
        with stream() as opened:
            for record in reader.records(opened, source, settings):
                if len(record.text) > MAX_RECORD:
                    yield record._replace(value=BadRecord(f"it is over the limit of {MAX_RECORD:,} characters"))
                else:
                    yield record
    except UnicodeError as error:
        detail = (
            f"byte 0x{error.object[error.start]:02x} is invalid" if isinstance(error, UnicodeDecodeError) else error
        )
        raise InputError(
            f"{source.path} is not {settings.encoding} text: {detail}. "
            "Name its encoding, for example --encoding cp1251, --encoding cp1252 or --encoding utf-16."
        ) from None
    except (OSError, InputError) as error:
        if isinstance(error, InputError) and source.path in str(error):
            raise
        raise InputError(f"cannot read {source.path}: {error}") from None


def chunks(records: Iterable[Record], most: int = _CHUNK_RECORDS) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(record.text) or _size(record.value)
        if size >= _CHUNK_CHARACTERS or len(chunk) >= most:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def _size(value: Any) -> int:
    """A rough size in characters, for a record that did not come as text."""
    if isinstance(value, dict):
        return sum(map(_size, value.values()))
    return len(value) if isinstance(value, str) else 8 * len(value) if isinstance(value, list) else 8
