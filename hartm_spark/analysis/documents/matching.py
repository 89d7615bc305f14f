"""Compare a run's documents with the table of the model that it starts from."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow.compute as pc

from hartm_spark.analysis.documents.old_rows import Found, Meeting, UnkeyedMeeting, first_kept_day, scan
from hartm_spark.analysis.documents.sieve import Sieve, Unkeyed, days_of
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.corpus.identity import Marks
from hartm_spark.corpus.overlap import SHORT, Origins, Overlap
from hartm_spark.model.record import DocumentCounts, TrainingRecord
from hartm_spark.numeric import is_in
from hartm_spark.text.tokens import TokenBatch, string_hashes

_DOCUMENT_BYTES = 76  # of its marks, origins and date


class Matched(NamedTuple):
    sieve: Sieve
    counts: DocumentCounts
    remaining: float  # the share of the old rows that have not expired
    too_old: int  # documents that are left out, since they would expire at once
    deleted: int  # documents that are left out, since they were deleted once
    replaced: np.ndarray  # the `Marks.contents` of the rows that a new text replaces
    lacks_rows: bool  # whether the model has counted documents that never had a row in this table


class Past(NamedTuple):
    """What a model knows of its documents."""

    table: DocumentTable | None
    record: TrainingRecord
    replaced: np.ndarray  # the `Marks.contents` of rows that were replaced earlier


def match(documents: ParsedCollection, past: Past, keep_years: float | None) -> Matched:
    """The driver holds some hashes for each of the run's documents, and none for the other rows of the table."""
    given = _Given.joined(documents.gather(_Given.of, _DOCUMENT_BYTES))
    marks = given.marks
    first_day = first_kept_day(past.table, given.days, keep_years) if keep_years else None
    is_deleted = _are_deleted(given, past.record)
    is_too_old = given.days < np.datetime64(first_day, "D")
    is_wanted = ~is_deleted & ~is_too_old

    without_ids, with_ids = (np.unique(given.texts.identities[chosen]) for chosen in (~marks.has_id, marks.has_id))
    found = scan(past.table, Meeting(np.unique(marks.identities), without_ids, with_ids, first_day))
    overlap = _by_key(given, is_wanted, found, past.replaced)
    replaced = overlap.replaced.contents

    # Where the table cannot tell, an input that was learnt whole must still not be counted twice.
    is_unkeyed = found.unkeyed == found.rows
    lacks_rows = past.record.lacks_rows or (is_unkeyed and found.rows + found.expired < past.record.counted)
    is_repeat = documents.survey.fingerprint in past.record.learnt and (lacks_rows or found.unkeyed > 0)
    unkeyed = None
    dropped_ids = marks.ids[:0]
    is_replacing = is_in(marks.identities, overlap.replaced.identities)
    if past.table and found.unkeyed:
        unkeyed = Unkeyed("snippet" in past.table.columns and "snippet" in documents.census.columns.names, is_repeat)
        loose = _unkeyed_marks(documents, unkeyed, marks)
        met = Marks.joined(scan(past.table, UnkeyedMeeting(np.unique(loose.identities), first_day, unkeyed)).met)
        by_snippet = Overlap.of(loose, is_wanted & ~overlap.is_known, given.origins, met, found.unkeyed)
        overlap = overlap.joined(by_snippet)
        dropped_ids = np.unique(by_snippet.dropped.ids)
        is_replacing |= is_in(loose.identities, by_snippet.replaced.identities)

    is_new = is_wanted & ~overlap.is_known & (not is_repeat)
    is_written = is_wanted & ~overlap.is_unwritten
    new, unwritten = (np.unique(marks.copies[chosen]) for chosen in (is_new, ~is_written))
    counts = DocumentCounts(
        added=int((is_new & ~is_replacing).sum()),
        again=int((is_wanted & ~is_new & ~is_replacing).sum()),
        replaced=len(overlap.replaced.ids),
        expired=found.expired,
        total=found.rows - len(overlap.dropped.ids) + int(is_written.sum()),
    )
    sieve = Sieve(new, unwritten, np.unique(overlap.dropped.contents), dropped_ids, unkeyed, first_day)
    remaining = found.rows / (found.rows + found.expired) if found.expired else 1.0
    return Matched(sieve, counts, remaining, int(is_too_old.sum()), int(is_deleted.sum()), replaced, lacks_rows)


class _Given(NamedTuple):
    """A run's documents."""

    marks: Marks
    texts: Marks  # `Marks.by_text`
    origins: Origins
    days: np.ndarray  # NaT where there is no date

    @classmethod
    def of(cls, batch: TokenBatch) -> Self:
        columns, keys = batch.columns, batch.document_keys
        files = pc.replace_substring_regex(columns["id"], r":\d+$", "").combine_chunks()
        origins = Origins(batch.lengths(), string_hashes(files))
        return cls(Marks.of(columns, keys), Marks.by_text(columns, keys), origins, days_of(columns))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        marks, texts, origins, days = map(list, zip(*parts, strict=True))
        together = Origins(*map(np.concatenate, zip(*origins, strict=True)))
        return cls(Marks.joined(marks), Marks.joined(texts), together, np.concatenate(days))


def _are_deleted(given: _Given, record: TrainingRecord) -> np.ndarray:
    """A short text under another id is someone else's."""
    deleted = np.array([int(identity, 16) for identity in record.deleted], np.uint64)
    by_text = is_in(given.texts.identities, deleted) & (given.origins.lengths > SHORT)
    return is_in(given.marks.identities, deleted) | by_text


def _by_key(given: _Given, is_wanted: np.ndarray, found: Found, replaced: np.ndarray) -> Overlap:
    """By identity; and then by text, for the documents that have gained or lost an id since."""
    marks = given.marks
    rows = found.rows - found.unkeyed
    met = Marks.joined(found.met)
    # A text that was replaced has been counted. It does not come back beside the one that replaced it.
    is_current = is_in(marks.contents, met.contents)
    is_former = is_wanted & is_in(marks.contents, replaced) & ~is_current & is_in(marks.identities, met.identities)
    is_outdated = is_former & is_in(marks.identities, marks.identities[~is_former])
    overlap = Overlap.of(marks, is_wanted & ~is_outdated, given.origins, met, rows)
    overlap = overlap._replace(is_known=overlap.is_known | is_former, is_unwritten=overlap.is_unwritten | is_outdated)

    lost_id = is_wanted & ~marks.has_id & ~overlap.is_known
    with_ids = Overlap.of(given.texts, lost_id, given.origins, Marks.joined(found.with_ids), rows)
    gained_id = is_wanted & marks.has_id & ~is_in(marks.identities, met.identities)
    free = Marks.joined(found.without_ids)
    free = free.take(~is_in(free.contents, met.contents))
    one_file = given.origins._replace(files=np.zeros_like(marks.ids))  # Copies with ids of their own all stay.
    without_ids = Overlap.of(given.texts, gained_id, one_file, free, rows)
    return overlap.joined(with_ids.leaving_rows()).joined(without_ids)


def _unkeyed_marks(documents: ParsedCollection, unkeyed: Unkeyed, given: Marks) -> Marks:
    """In the order of `given`, which a second scan need not keep."""

    def both(batch: TokenBatch) -> tuple[np.ndarray, Marks]:
        marks = Marks.of(batch.columns, batch.document_keys)
        return marks.copies, unkeyed.marks(batch.columns, marks.has_id, side=1)

    copies, parts = zip(*documents.gather(both, _DOCUMENT_BYTES), strict=True)
    order = np.argsort(np.concatenate(copies))[np.argsort(np.argsort(given.copies))]
    return Marks.joined(list(parts)).take(order)
