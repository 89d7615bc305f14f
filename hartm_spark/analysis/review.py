"""What grew and shrank in an update, and which of its documents show each change."""

import datetime
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.documents.fields import kept_columns
from hartm_spark.analysis.queries import DocumentTable, TopicAxis, are_ok
from hartm_spark.analysis.shifts import PathCounts, shifts
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.review import Example, Review
from hartm_spark.text.tokens import KEY, LABELLED_BY

_EXAMPLES = 3  # of a topic
# They are the best fitting of so many drawn at random. The best of all would be the shortest, which show little.
_DRAWN = 24
_CANDIDATES = pa.schema({"topic": pa.int64(), "key": pa.uint64(), "id": pa.string(), "fit": pa.float32()})

IsNew = Callable[[pa.Table], np.ndarray]


def with_review(model: Hierarchy, table: DocumentTable, is_new: IsNew) -> Hierarchy:
    """The model that an update has made, with the review of that update. `table` is its whole collection.

    `is_new` masks the rows that the update counted for the first time. It is shown `id`, `document_key` and any `date`,
    of the rows that this version labelled. Earlier updates lose the evidence that has expired or been replaced.
    """
    record = model.record
    assert record.update
    axis = TopicAxis.of(model)
    # Not `topics`, which takes several times as long to read as all of these.
    wanted = {"id", "status", "path", "date", KEY, LABELLED_BY} | ({"fit"} - set(kept_columns(table.schema)))
    cited = [example.document_key for update in record.earlier_updates for example in update.review.examples]
    query = _Survey(axis, [*record.earlier_versions, model.version], is_new, pa.array(cited, pa.int64()))
    columns = [name for name in table.columns if name in wanted]
    found = table.ask(query, columns) or query.part(table.schema.empty_table().select(columns))
    appeared = {change["topic"] for change in record.update.changes if change["change"] == "appeared"}
    shifted = [shift for shift in shifts(model, found.counts) if shift.topic not in appeared]
    topics = {change["topic"] for change in record.update.changes} | {shift.topic for shift in shifted}
    evidence = _evidence(found.candidates, axis, topics)
    review = Review(version=model.version, dates=found.dates, shifts=shifted, evidence=evidence)
    earlier = record.with_evidence(lambda example: example.document_key in found.cited)
    return replace(model, record=earlier.changed(update=record.update.changed(review=review)))


def _evidence(candidates: pa.Table, axis: TopicAxis, topics: set[str]) -> dict[str, list[Example]]:
    ranked = candidates.sort_by([("topic", "ascending"), ("fit", "descending"), ("key", "ascending")])
    evidence: dict[str, list[Example]] = {}
    for row in _first_of_each_topic(ranked, _EXAMPLES).to_pylist():
        if (topic := axis.ids[row["topic"]]) in topics:
            evidence.setdefault(topic, []).append(Example(id=row["id"], key=f"{row['key']:016x}"))
    return evidence


def _drawn(candidates: pa.Table) -> pa.Table:
    """Keys are hashes of the text, so a topic's lowest are a random sample, and copies of a text count once."""
    ordered = candidates.sort_by([(name, "ascending") for name in _CANDIDATES.names])
    topics, keys = (ordered[name].to_numpy() for name in ("topic", "key"))
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = (topics[1:] != topics[:-1]) | (keys[1:] != keys[:-1])
    return _first_of_each_topic(ordered.filter(is_first), _DRAWN)


def _first_of_each_topic(ordered: pa.Table, count: int) -> pa.Table:
    topics = ordered["topic"].to_numpy()
    return ordered.filter(np.arange(len(topics)) - np.searchsorted(topics, topics) < count)


@dataclass(frozen=True)
class _Found:
    counts: PathCounts
    dates: tuple[datetime.date, ...]  # the first and the last of the new documents
    candidates: pa.Table
    cited: set[int]  # the keys of earlier evidence that is still there

    def __add__(self, other: Self) -> Self:
        dates = self.dates + other.dates
        candidates = self.candidates
        if other.candidates:
            candidates = _drawn(pa.concat_tables([candidates, other.candidates]))
        ends = (min(dates), max(dates)) if dates else ()
        return type(self)(self.counts + other.counts, ends, candidates, self.cited | other.cited)


@dataclass(frozen=True)
class _Survey:
    axis: TopicAxis
    versions: list[str]  # the model's own is last
    is_new: IsNew
    cited: pa.Array  # the keys of earlier updates' evidence

    def part(self, rows: pa.Table) -> _Found:
        own = len(self.versions) - 1  # Each version is a group, and the new rows are one more.
        groups = own - pc.index_in(rows[LABELLED_BY], pa.array(self.versions[::-1])).fill_null(0).to_numpy()
        if (is_own := groups == own).any():
            groups[is_own] += self.is_new(rows.filter(is_own))
        new = rows.filter(groups > own)
        ends = pc.min_max(new["date"]).as_py().values() if "date" in new.column_names else ()
        ok = are_ok(rows)
        counts = PathCounts.of(self.axis, rows["path"].filter(ok).combine_chunks(), groups[ok], len(self.versions) + 1)
        cited = pc.unique(rows[KEY].filter(pc.is_in(rows[KEY], self.cited)))
        candidates = self._candidates(new.filter(are_ok(new)))
        return _Found(counts, tuple(filter(None, ends)), candidates, set(cited.to_pylist()))

    def merge(self, one: _Found, other: _Found) -> _Found:
        return one + other

    def _candidates(self, new: pa.Table) -> pa.Table:
        if not new:
            return _CANDIDATES.empty_table()
        paths = new["path"].combine_chunks()
        steps = new.drop_columns("path").take(pc.list_parent_indices(paths))
        fits = steps["fit"] if "fit" in steps.column_names else np.zeros(len(steps))
        columns = [self.axis.positions(paths.flatten()), steps[KEY].to_numpy().view(np.uint64), steps["id"], fits]
        return _drawn(pa.table(columns, _CANDIDATES.names).cast(_CANDIDATES))
