"""The columns of a whole input, which must be known before its first row is written, and the names of ours."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Self

import pyarrow as pa

from hartm_spark.errors import InputError
from hartm_spark.inputs.columns import ABSENT, find_column
from hartm_spark.inputs.own_rows import Cells, Chunk
from hartm_spark.inputs.records import BROKEN_RECORD, ColumnKey
from hartm_spark.views.joined.cells import Contents, text_of, values_of
from hartm_spark.views.spreadsheets import CELL_CHARACTERS

MOST_COLUMNS = 16_000  # Excel has 16,384, and ours need some.
_PREFIX = "hartm_"


@dataclass
class OwnColumns:
    contents: dict[ColumnKey, Contents] = field(default_factory=dict)  # in the order in which they first appear
    origins: set[str] = field(default_factory=set)  # files and sheets
    pandas_notes: set[bytes | None] = field(default_factory=set)

    @classmethod
    def of(cls, chunks: Iterable[Chunk], format: str) -> Self:
        """Refuses an input that a file of this format cannot hold."""
        found = cls()
        for chunk in chunks:
            found.origins.update(chunk.origins)
            found.pandas_notes.add(chunk.pandas_notes)
            for key, cells in chunk.columns.items():
                contents = found.contents.setdefault(key, Contents())
                if format == "parquet":
                    contents.add(cells)
                elif format == "xlsx":
                    _check_lengths(_name(key), cells, chunk)
            if len(found.contents) > MOST_COLUMNS:
                raise InputError(f"it has over {MOST_COLUMNS:,} columns, which is the limit", place=chunk.origins[-1])
        if BROKEN_RECORD in found.contents:  # It goes last, even if the first row is broken.
            found.contents[BROKEN_RECORD] = found.contents.pop(BROKEN_RECORD)
        return found

    @property
    def names(self) -> list[str]:
        """As in the input, where several may be equal or empty."""
        return list(map(_name, self.contents))

    @property
    def distinct_names(self) -> list[str]:
        """A second column of one name is `name.1`, as in pandas."""
        names = []
        for key in self.contents:
            name = _name(key) if isinstance(key, str) or not key[1] else f"{key[0]}.{key[1]}"
            while not isinstance(key, str) and name in self.contents:
                name += "_"
            names.append(name)
        return names

    def has(self, name: str) -> bool:
        return find_column(name, self.names) is not None

    def beside(self, ours: pa.Schema) -> pa.Schema:
        """Our columns, under names that the user's do not have in any letter case."""

        def free(name: str) -> str:
            return free(_PREFIX + name) if self.has(name) else name

        return pa.schema(column.with_name(free(column.name)) for column in ours)

    def cells(self, chunk: Chunk) -> Iterator[Cells]:
        return (chunk.columns.get(key, [ABSENT] * len(chunk.records)) for key in self.contents)


def _name(key: ColumnKey) -> str:
    return key if isinstance(key, str) else key[0]


def _check_lengths(name: str, cells: Cells, chunk: Chunk) -> None:
    for cell, record, origin in zip(values_of(cells), chunk.records, chunk.origins, strict=True):
        if len(text_of(cell) or "") > CELL_CHARACTERS:
            cause = f"its cell in {name!r} is longer than the {CELL_CHARACTERS:,} characters that Excel holds"
            raise InputError(cause, place=record.place if record else origin, cure="write .csv, .parquet or .jsonl")
