"""What an update did to the topics: which appeared, moved, drifted or died."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hartm_spark.em.matrices import part
from hartm_spark.em.topic_words import each_column
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.tree.edges import edges_of, main_parents

_DRIFT = 0.3  # Hellinger distance
_MOVE = 0.2  # how far the new main parent must lead the old one, so that a near tie is not a move
_WORDS = 10


def list_changes(old: Hierarchy, new: Hierarchy) -> Iterator[dict[str, Any]]:
    main = new.pipeline.main
    old_words = old.pipeline.tokens(old.pipeline.main)
    old_rows = pc.index_in(new.pipeline.tokens(main), old_words).fill_null(-1).to_numpy()  # -1 for a new word
    is_old = (old_rows >= 0).astype(np.float32)

    def entry(change: str, topic: Topic, **details: Any) -> dict[str, Any]:
        words = topic.top[main.name][:_WORDS]
        return {"change": change, "topic": topic.id, "level": topic.level, "name": topic.name, "words": words} | details

    for depth, (before, after) in enumerate(zip(old.levels, new.levels, strict=True)):
        columns = {topic.id: column for column, topic in enumerate(before.subjects)}
        former_columns = np.array([columns.get(topic.id, 0) for topic in after.subjects])
        old_phi = each_column(part(before.inference.phi, topics=former_columns))
        new_phi = each_column(after.inference.phi)
        for column, (topic, old_p_w, p_w) in enumerate(zip(after.subjects, old_phi, new_phi, strict=False)):
            parent, chances = _parents(new, depth, column)
            if (was := columns.pop(topic.id, None)) is None:
                yield entry("appeared", topic, parent=parent)
                continue
            old_parent, _ = _parents(old, depth, was)
            if chances[parent] - chances.get(old_parent, -1.0) > _MOVE:
                yield entry("moved", topic, parent=parent, old_parent=old_parent)
            overlap = np.sqrt(old_p_w[old_rows] * p_w[main.rows]) @ is_old
            if (distance := float(np.sqrt(max(1 - overlap, 0)))) >= _DRIFT:
                former = before.topics[was].top[main.name][:_WORDS]
                yield entry("drifted", topic, distance=round(distance, 3), old_words=former)
        yield from (entry("died", before.topics[column]) for column in columns.values())


def describe(change: dict[str, Any]) -> str:
    details = {
        "appeared": f" under {change.get('parent')}" if change.get("parent") else " at the top",
        "moved": f" from {change.get('old_parent')} to {change.get('parent')}",
        "drifted": f" by {change.get('distance')}, to: {', '.join(change['words'][:5])}",
    }
    return f"{change['topic']} ({change['name']}) {change['change']}{details.get(change['change'], '')}"


def _parents(model: Hierarchy, depth: int, column: int) -> tuple[str | None, dict[str | None, float]]:
    """A topic's main parent, and p(parent | topic) by id. The root is None."""
    ids: list[str | None] = [topic.id for topic in model.levels[depth - 1].subjects] if depth else [None]
    level = model.levels[depth]
    [main] = main_parents(edges_of(level)[[column]], level.parents[[column]])
    return ids[main], dict(zip(ids, level.parents[column].tolist(), strict=True))
