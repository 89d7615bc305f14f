"""Compare a run's documents with the table of the model that it starts from."""

import operator
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.sieve import Sieve, Unkeyed, are_before, days_of, lack_keys, needed_columns
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.corpus.identity import Marks, among
from hartm_spark.corpus.overlap import Origins, Overlap
from hartm_spark.model.record import DocumentCounts
from hartm_spark.text.tokens import TokenBatch, string_hashes

_DOCUMENT_BYTES = 50  # of its marks, origins and date


class Matched(NamedTuple):
    sieve: Sieve
    counts: DocumentCounts
    remaining: float  # the share of the old rows that have not expired
    too_old: int  # documents that are left out, since they would expire at once
    deleted: int  # documents that are left out, since they were deleted once


class Past(NamedTuple):
    """What a model knows of its documents."""

    table: DocumentTable | None
    counted: int  # how many are in its counts
    deleted: np.ndarray  # identities
    has_learnt: bool  # whether an earlier input had exactly the run's texts


def match(documents: ParsedCollection, past: Past, keep_years: float | None) -> Matched:
    """The driver holds some hashes for each of the run's documents, and none for the other rows of the table."""
    parts = documents.gather(_Given.of, _DOCUMENT_BYTES)
    given = Marks.joined([part.marks for part in parts])
    origins = Origins(*map(np.concatenate, zip(*(part.origins for part in parts), strict=True)))
    days = np.concatenate([part.days for part in parts])
    first_day = _first_day(past.table, days, keep_years) if keep_years else None
    is_deleted = np.isin(given.identities, past.deleted)
    is_too_old = days < np.datetime64(first_day, "D")
    is_wanted = ~is_deleted & ~is_too_old

    found = _scan(past.table, _Meeting(np.unique(given.identities), first_day))
    keyed = found.rows - found.unkeyed
    overlap = by_key = Overlap.of(given, is_wanted, origins, Marks.joined(found.met), keyed)
    # Where the table cannot tell, an input that was learnt whole must still not be counted twice.
    is_repeat = past.has_learnt and keyed < past.counted
    unkeyed = None
    dropped_ids = given.ids[:0]
    if past.table and found.unkeyed:
        unkeyed = Unkeyed("snippet" in past.table.columns and "snippet" in documents.census.columns.names, is_repeat)
        loose = _unkeyed_marks(documents, unkeyed, given)
        met = _scan(past.table, _Meeting(np.unique(loose.identities), first_day, unkeyed)).met
        by_snippet = Overlap.of(loose, is_wanted & ~by_key.is_known, origins, Marks.joined(met), found.unkeyed)
        overlap = by_key.joined(by_snippet)
        dropped_ids = np.unique(by_snippet.dropped.ids)

    is_new = is_wanted & ~overlap.is_known & (not is_repeat)
    is_written = is_wanted & ~overlap.is_unwritten
    new, unwritten = (np.unique(given.copies[chosen]) for chosen in (is_new, ~is_written))
    counts = DocumentCounts(
        added=max(int(is_new.sum()) - overlap.replaced, 0),
        again=int((is_wanted & ~is_new).sum()),
        replaced=overlap.replaced,
        expired=found.expired,
        total=found.rows - len(overlap.dropped.ids) + int(is_written.sum()),
    )
    sieve = Sieve(new, unwritten, np.unique(overlap.dropped.contents), dropped_ids, unkeyed, first_day)
    remaining = found.rows / (found.rows + found.expired) if found.expired else 1.0
    return Matched(sieve, counts, remaining, int(is_too_old.sum()), int(is_deleted.sum()))


class _Given(NamedTuple):
    marks: Marks
    origins: Origins
    days: np.ndarray  # NaT where there is no date

    @classmethod
    def of(cls, batch: TokenBatch) -> Self:
        files = pc.replace_substring_regex(batch.columns["id"], r":\d+$", "").combine_chunks()
        origins = Origins(batch.lengths(), string_hashes(files))
        return cls(Marks.of(batch.columns, batch.document_keys), origins, days_of(batch.columns))


def _unkeyed_marks(documents: ParsedCollection, unkeyed: Unkeyed, given: Marks) -> Marks:
    """In the order of `given`, which a second scan need not keep."""

    def both(batch: TokenBatch) -> tuple[np.ndarray, Marks]:
        marks = Marks.of(batch.columns, batch.document_keys)
        return marks.copies, unkeyed.marks(batch.columns, marks.has_id, side=1)

    copies, parts = zip(*documents.gather(both, _DOCUMENT_BYTES), strict=True)
    order = np.argsort(np.concatenate(copies))[np.argsort(np.argsort(given.copies))]
    return Marks.joined(list(parts)).take(order)


class _Found(NamedTuple):
    met: list[Marks]
    rows: int = 0  # that have not expired
    unkeyed: int = 0  # among those
    expired: int = 0


@dataclass(frozen=True)
class _Meeting:
    """Finds the rows that have one of some identities: those with a key, or with `unkeyed` those without."""

    identities: np.ndarray
    first_day: date | None
    unkeyed: Unkeyed | None = None

    def part(self, rows: pa.Table) -> _Found:
        stays = ~are_before(rows, self.first_day)
        lacks_key = lack_keys(rows)
        met = []
        if len(chosen := rows.filter(stays & (lacks_key if self.unkeyed else ~lacks_key))):
            marks = self.unkeyed.marks(chosen) if self.unkeyed else Marks.of_rows(chosen)
            met.append(marks.take(among(marks.identities, self.identities)))
        return _Found(met, int(stays.sum()), int((stays & lacks_key).sum()), int((~stays).sum()))

    def merge(self, one: _Found, other: _Found) -> _Found:
        return _Found(*map(operator.add, one, other))


def _scan(table: DocumentTable | None, query: _Meeting) -> _Found:
    return (table and table.ask(query, needed_columns(table.columns, bool(query.unkeyed)))) or _Found([])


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


def _first_day(table: DocumentTable | None, days: np.ndarray, years: float) -> date | None:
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
