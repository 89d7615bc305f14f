"""What the page knows of a model's past: its updates with their evidence, and where each topic came from."""

from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import DocumentTable, as_records
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import UpdateRecord
from hartm_spark.model.review import Example
from hartm_spark.text.tokens import KEY, LABELLED_BY
from hartm_spark.views.page.catalogue import shown_document

_MOST_EXAMPLES = 3000  # about 2 MB of the page. The latest updates' come first.
_COLUMNS = ("id", "title", "date", "snippet", "path", "topics", LABELLED_BY, KEY)

_Rows = dict[Example, dict[str, Any]]


def updates(model: Hierarchy, table: DocumentTable | None) -> list[dict[str, Any]]:
    """The latest first. Evidence that has left the table, or whose text has been replaced, is left out."""
    records = dict(reversed(model.record.updates.items()))
    examples = (one for update in records.values() for one in update.review.examples)
    wanted = list(islice(dict.fromkeys(examples), _MOST_EXAMPLES))
    rows = None
    if wanted and table and KEY in table.columns:
        rows = table.ask(_Lookup.of(wanted), [name for name in _COLUMNS if name in table.columns])
    return [{"number": number} | _update(update, rows or {}) for number, update in records.items()]


def pasts(model: Hierarchy) -> dict[str, dict[str, Any]]:
    """By topic id: its `birth`, if the first training did not make it, and the `drift` of a name that was kept."""
    record = model.record
    versions = [*record.earlier_versions, model.version]
    found: dict[str, dict[str, Any]] = {topic.id: {} for topic in model.topics}
    for topic, birth in record.births.items():
        if topic in found:
            origins = sorted(birth.origins.items(), key=lambda origin: -origin[1])
            found[topic]["birth"] = {"version": versions[min(birth.since, len(versions) - 1)], "origins": origins}
    names = {topic.id: topic.name for topic in model.topics}
    # Each update that learns anything repeats the flag for as long as it holds.
    learning = [(number, one) for number, one in record.updates.items() if one.changes or one.documents.added]
    for number, update in learning[-1:]:
        for change in update.changes:
            if change.get("name_kept") and change["name"] == names.get(change["topic"]):  # A new name ends the flag.
                found[change["topic"]]["drift"] = {"update": number, "from": change["old_words"]}
    return found


def _update(update: UpdateRecord, rows: _Rows) -> dict[str, Any]:
    review = update.review
    return {
        "version": review.version,
        "dates": [day.isoformat() for day in review.dates],
        "documents": update.documents.model_dump(),
        "words": update.words,
        "changes": [*update.changes, *(shift.model_dump() for shift in review.shifts)],
        "evidence": {
            topic: [shown_document(rows[one]) for one in examples if one in rows]
            for topic, examples in review.evidence.items()
        },
    }


@dataclass(frozen=True)
class _Lookup:
    """Answers with a row for each example. Without an id of its own, a text that came again has a new derived one."""

    wanted: dict[int, list[Example]]  # by key, as the table has it

    @classmethod
    def of(cls, examples: list[Example]) -> Self:
        wanted: dict[int, list[Example]] = {}
        for example in examples:
            wanted.setdefault(example.document_key, []).append(example)
        return cls(wanted)

    @property
    def document_keys(self) -> pa.Array:
        """A table may skip the rows that have none of these."""
        return pa.array(self.wanted, pa.int64())

    def part(self, rows: pa.Table) -> _Rows:
        found: _Rows = {}
        for row in as_records(rows.filter(pc.is_in(rows[KEY], self.document_keys))):
            has_own_id = row[KEY] & 1
            matched = {one: row for one in self.wanted[row[KEY]] if one.id == row["id"] or not has_own_id}
            found = self.merge(found, matched)
        return found

    def merge(self, one: _Rows, other: _Rows) -> _Rows:
        for example, row in other.items():
            if example not in one or _rank(example, row) < _rank(example, one[example]):
                one[example] = row
        return one


def _rank(example: Example, row: dict[str, Any]) -> tuple[bool, str]:
    """Of several copies of a text, the one with the example's id is shown, or else always the same one."""
    return row["id"] != example.id, repr([row.get(name) for name in _COLUMNS])
