"""What the readers have in common: a reader cuts a file into records, then parses a chunk of them at a time."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa

from hartm_spark.errors import InputError, Message, Words
from hartm_spark.inputs.opening.decoding import refuse_utf16, text_lines, whole_text
from hartm_spark.inputs.opening.streams import errors_at
from hartm_spark.inputs.values.date_order import Column, DateOrders, swapped
from hartm_spark.paths import as_uri
from hartm_spark.settings import Settings
from hartm_spark.text.tokens import TokenBatch

MAX_RECORD = 50_000_000  # characters
MAX_FILE = 256 * 2**20  # bytes of a file that `whole_bytes` loads
MAX_TOKEN = 2000  # characters, where the input gives the tokens
MAX_COUNT = 1e9
# A chunk is one task of parsing, and becomes one batch. It ends at whichever of these comes first.
_CHUNK_CHARACTERS = 8_000_000
_CHUNK_RECORDS = 40_000
_EXCERPT = 120  # characters of a broken record that a message shows


class DerivedId(str):
    """An id that the input did not give. In another run, it may be another document's."""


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
    users: Mapping[str, str] = field(default_factory=dict)  # names by id, where an export keeps them in another file

    @property
    def file(self) -> str:
        """The path of the file to open."""
        return self.archive or self.path

    @property
    def member(self) -> str:
        """Its name inside its archive."""
        return self.path.removeprefix(f"{self.archive}/")

    @property
    def is_local(self) -> bool:
        return self.path.startswith("/")

    @property
    def uri(self) -> str:
        return as_uri(self.file)


class Record(NamedTuple):
    source: Source
    number: int  # from 1: its line in a line-based format, and otherwise its place among the file's records
    text: str  # as in the file
    value: Any = None  # what the reader has parsed already, or a BadRecord
    line: int = 0  # where it starts, in a format that has lines
    hidden: bool = False  # whether its sheet hides it

    @property
    def derived_id(self) -> DerivedId:
        return DerivedId(f"{self.source.name}:{self.number}" if self.number else self.source.name)

    @property
    def position(self) -> str:
        return f"line {self.line}" if self.line else f"record {self.number or 1}"

    @property
    def place(self) -> str:
        return f"{self.source.path}, {self.position}"


ColumnKey = str | tuple[str, int]
"""A column's name; for one whose name an earlier column has, also how many have it."""
BROKEN_RECORD: ColumnKey = ("broken_record", 0)  # No column of the user's has this key.


class OwnRow(NamedTuple):
    """A row as the user has it."""

    record: Record | None  # None if it is no document
    cells: Mapping[ColumnKey, Any]
    sheet: str = ""

    @classmethod
    def broken(cls, record: Record, cells: Mapping[ColumnKey, Any]) -> "OwnRow":
        """Its cells may not hold all of it, so its text gets a column."""
        return cls(record, {**cells, BROKEN_RECORD: record.text})

    @staticmethod
    def keys(names: Iterable[str]) -> list[ColumnKey]:
        earlier: Counter[str] = Counter()
        keys: list[ColumnKey] = []
        for name in names:
            keys.append((name, earlier[name]) if earlier[name] else name)
            earlier[name] += 1
        return keys


class BadRecord(Exception):
    """One record cannot be read, though its neighbours can. The arguments are the words of its reason."""

    @property
    def reason(self) -> Words:
        return self.args[0] if len(self.args) == 1 else Message(*self.args)

    def __str__(self) -> str:
        return str(self.reason)


def too_long() -> BadRecord:
    return BadRecord(f"it is over the limit of {MAX_RECORD:,} characters")


@dataclass(frozen=True)
class Reject:
    """A broken record. They sort in the order of the input."""

    file: str
    number: int
    place: str
    reason: Words
    record: str

    @classmethod
    def of(cls, record: Record, reason: Words) -> "Reject":
        return cls(record.source.path, record.number, record.position, reason, record.text)

    def error(self, cure: Words | None = None) -> InputError:
        excerpt = " ".join(self.record[:_EXCERPT].split()) + "..." * (len(self.record) > _EXCERPT)
        cause = Message(self.reason, f": {excerpt}") if excerpt else self.reason
        return InputError(cause, place=f"{self.file}, {self.place}", cure=cure)

    def __lt__(self, other: "Reject") -> bool:
        if (self.file, self.number) != (other.file, other.number):
            return (self.file, self.number) < (other.file, other.number)
        return (str(self.reason), self.record) < (str(other.reason), other.record)  # A table's rows have no numbers.


class PieceKey(NamedTuple):
    """One reading of a piece of a file. They sort in the order of the input."""

    path: str
    start: int  # in bytes
    attempt: int = 0


class Extent(NamedTuple):
    """How far some pieces of a file move the numbers of those below them."""

    lines: int = 0
    records: int = 0


@dataclass
class Parsed:
    batch: TokenBatch | None = None
    rejects: list[Reject] = field(default_factory=list)
    columns: dict[str, set[str]] = field(default_factory=dict)  # the names seen in each file that has columns
    failure: InputError | None = None  # a fault that no setting skips
    suggested: dict[str, str] = field(default_factory=dict)  # the likeliest text column of each file that has none
    hidden: Counter[str] = field(default_factory=Counter)  # by file, the records that their sheets hide
    date_orders: DateOrders = field(default_factory=DateOrders)
    doubtful_dates: dict[Column, list[int]] = field(default_factory=dict)  # rows of the batch
    piece: PieceKey | None = None  # of a cut file, while its lines and records are numbered from that piece's start
    # Each piece adds a last chunk that has only these.
    extent: Extent | None = None
    ending: Any = None  # of CSV: what must be checked against its neighbours

    def with_dates_settled(self, to_swap: set[Column]) -> "Parsed":
        """`to_swap` comes from the `date_orders` of the whole input."""
        rows = [row for column in to_swap for row in self.doubtful_dates.get(column, ())]
        if not (self.batch and rows):
            return self
        return replace(self, batch=replace(self.batch, columns=swapped(self.batch.columns, rows)))


@dataclass(frozen=True)
class Reader:
    """A file format. `registry.READERS` gives each its name."""

    records: Callable[[BinaryIO, Source, Settings], Iterator[Record]]
    parse: Callable[[list[Record], Settings], Parsed]  # `rows.parse_rows`, if each record's value is a row
    names: str = ""  # a pattern for the whole of a file's name, in lower case and without .gz and the like
    signature: str = ""  # a pattern for the start of a file that is in this format despite its name
    named_as: tuple[str | None, ...] = (None, "text")  # the formats that such a name may give
    by_line: bool = False  # whether a file may be cut at any line's end
    delimited: bool = False  # whether `spreadsheets/pieces.py` can read a piece of a file
    one_document: bool = False  # whether a file is a document, which a metadata.csv may describe
    binary: bool = False
    compressed: bool = False  # whether the format itself packs its text
    numbers_words: bool = False  # whether a vocabulary lies beside each file
    # The user's own cells, for `own_rows.py`: those of each record, unless the format gives whole rows or batches.
    has_rows: bool = True  # False for counts of words
    own_cells: Callable[[Record, Settings], Mapping[Any, Any]] = lambda record, _: record.value
    own_rows: Callable[[BinaryIO, Source, Settings], Iterator[OwnRow]] | None = None
    own_batches: Callable[[BinaryIO, Source], Iterator[pa.RecordBatch]] | None = None  # a row for each record

    def read(self, stream: Callable[[], BinaryIO], source: Source, settings: Settings) -> Iterator[Record]:
        """A file's records. Whatever stops the reading becomes an InputError that names the file."""
        with errors_at(source.path), stream() as opened:
            yield from within_limit(self.records(opened, source, settings))


def within_limit(records: Iterable[Record]) -> Iterator[Record]:
    return (record._replace(value=too_long()) if len(record.text) > MAX_RECORD else record for record in records)


def whole_bytes(stream: BinaryIO, source: Source, most: int = MAX_FILE) -> bytes:
    """For a format that cannot be streamed. A file that is known to be over the limit is not read at all."""
    if source.size > most or len(data := stream.read(most + 1)) > most:
        raise InputError(f"it is over the limit of {most / 2**20:,.0f} MiB")
    return data


def limited_text(stream: BinaryIO, source: Source, settings: Settings, most: int = MAX_FILE) -> str:
    """`whole_bytes`, decoded."""
    return whole_text(io.BytesIO(whole_bytes(stream, source, most)), settings.encoding)


def limited_lines(stream: BinaryIO, settings: Settings, own_ends: bool = True) -> Iterator[str]:
    """Lines with their ends. Of a line that is over the limit, only enough is kept to show that it is."""
    return text_lines(stream, settings.encoding, MAX_RECORD + len("\ufeff\r\n") + 1, own_ends)


def lines(stream: BinaryIO, source: Source, settings: Settings) -> Iterator[Record]:
    """A record per line that is not blank."""
    return line_records(limited_lines(stream, settings, own_ends=False), source)


def line_records(found: Iterable[str], source: Source) -> Iterator[Record]:
    for number, line in enumerate(found, 1):
        if "\0" in line and len(line) > 4:  # A first line that is not in Latin letters has too few zeros to tell.
            refuse_utf16(line)
        if (text := line.rstrip("\r\n")) and not text.isspace():
            yield Record(source, number, text, None, number)


def chunks(records: Iterable[Record], most: int = _CHUNK_RECORDS) -> Iterator[list[Record]]:
    chunk: list[Record] = []
    size = 0
    for record in records:
        chunk.append(record)
        size += len(record.text) or size_of(record.value)
        if size >= _CHUNK_CHARACTERS or len(chunk) >= most:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk


def size_of(value: Any) -> int:
    """A rough size in characters, for a record that did not come as text."""
    if isinstance(value, dict):
        return sum(map(size_of, value.values()))
    return len(value) if isinstance(value, str) else 8 * len(value) if isinstance(value, list) else 8
