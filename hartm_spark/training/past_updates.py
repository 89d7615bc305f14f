"""Take the words that a model has dropped out of what it remembers of its earlier updates."""

from dataclasses import replace
from typing import Any

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import UpdateRecord


def without_lost_words(model: Hierarchy) -> Hierarchy:
    """Earlier updates keep only the words of the vocabulary, and the names that have no others or are still in use."""
    pipeline = model.pipeline
    known = pipeline.rows[pipeline.main.name]
    in_use = {topic.name for topic in model.topics}

    def name(text: str) -> str:
        is_known = all(pipeline.row_of(term, pipeline.main) is not None for term in text.split(", ") if term)
        return text if is_known or text in in_use else ""

    def change(entry: dict[str, Any]) -> dict[str, Any]:
        words = {key: [word for word in entry[key] if word in known] for key in ("words", "old_words") if key in entry}
        return entry | words | {key: name(entry[key]) for key in ("name", "old_name") if entry.get(key)}

    def cleared(update: UpdateRecord) -> UpdateRecord:
        shifts = [shift.model_copy(update={"name": name(shift.name)}) for shift in update.review.shifts]
        review = update.review.model_copy(update={"shifts": shifts})
        return update.changed(changes=[*map(change, update.changes)], review=review)

    return replace(model, record=model.record.changed(earlier_updates=[*map(cleared, model.record.earlier_updates)]))
