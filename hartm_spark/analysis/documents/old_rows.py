"""What matching asks of the old table. An answer follows the number of the run's documents, never that of the rows."""

import operator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.documents.sieve import Unkeyed, are_before, days_of, lack_keys, needed_columns
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.identity import Marks, among, keys_of


class Found(NamedTuple):
    """Rows that have not expired, but for the count of those that have."""

    met: list[Marks]  # with a given document's identity
    with_ids: list[Marks]  # by text: rows with an id, and the text of a document without one
    without_ids: list[Marks]  # rows without an id, and with the text of a document that has one
    rows: int = 0
    unkeyed: int = 0
    expired: int = 0

    def plus(self, other: Self) -> Self:
        return type(self)(*map(operator.add, self, other))


@dataclass(frozen=True)
class Meeting:
    """Finds the rows with a key that some documents may be. The arrays hold sorted identities."""

    identities: np.ndarray
    texts_without_ids: np.ndarray
    texts_with_ids: np.ndarray
    first_day: date | None

    def part(self, rows: pa.Table) -> Found:
        stays = ~are_before(rows, self.first_day)
        lacks_key = lack_keys(rows)
        found = Found([], [], [], int(stays.sum()), int((stays & lacks_key).sum()), int((~stays).sum()))
        if len(keyed := rows.filter(stays & ~lacks_key)):
            marks, texts = Marks.of_rows(keyed), Marks.by_text(keyed, keys_of(keyed))
            found.met.append(marks.take(among(marks.identities, self.identities)))
            found.with_ids.append(texts.take(marks.has_id & among(texts.identities, self.texts_without_ids)))
            found.without_ids.append(texts.take(~marks.has_id & among(texts.identities, self.texts_with_ids)))
        return found

    def merge(self, one: Found, other: Found) -> Found:
        return one.plus(other)


@dataclass(frozen=True)
class UnkeyedMeeting:
    """Finds the rows without a key that have one of some sorted identities."""

    identities: np.ndarray
    first_day: date | None
    unkeyed: Unkeyed

    def part(self, rows: pa.Table) -> Found:
        marks = self.unkeyed.marks(rows.filter(lack_keys(rows) & ~are_before(rows, self.first_day)))
        return Found([marks.take(among(marks.identities, self.identities))], [], [])

    def merge(self, one: Found, other: Found) -> Found:
        return one.plus(other)


def scan(table: DocumentTable | None, query: Meeting | UnkeyedMeeting) -> Found:
    with_snippets = isinstance(query, UnkeyedMeeting)
    return (table and table.ask(query, needed_columns(table.columns, with_snippets))) or Found([], [], [])


@dataclass(frozen=True)
class _Newest:
    """The latest date, or NaT. One in the future is a slip, which must not empty the table."""

    today: np.datetime64

    def part(self, rows: pa.Table) -> np.datetime64:
        return self.of(days_of(rows))

    def of(self, days: np.ndarray) -> np.datetime64:
        return np.fmax.reduce(days[days <= self.today], initial=np.datetime64("NaT", "D"))

    def merge(self, one: np.datetime64, other: np.datetime64) -> np.datetime64:
        return np.fmax(one, other)


def first_kept_day(table: DocumentTable | None, days: np.ndarray, years: float) -> date | None:
    """The day after that which lies so many years before the newest document, in the table or among these `days`."""
    query = _Newest(np.datetime64(date.today()))
    newest = query.of(days)
    if table and "date" in table.columns and (stored := table.ask(query, ["date"])) is not None:
        newest = query.merge(newest, stored)
    if np.isnat(newest):
        return None
    month = newest.astype("datetime64[M]")
    then = month - round(12 * years)
    first = min(then + (newest - month) + 1, (then + 1).astype("datetime64[D]"))  # That month may be shorter.
    return max(first, np.datetime64(date.min)).item()
