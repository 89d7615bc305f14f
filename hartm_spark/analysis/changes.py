"""What an update did to the topics: which appeared, moved, drifted or died. Our own names follow their topics."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from hartm_spark.analysis import drift
from hartm_spark.analysis.naming import with_names
from hartm_spark.analysis.occurrences import Evidence
from hartm_spark.errors import listing
from hartm_spark.model import memory
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.tree.edges import edges_of, main_parents

_MOVE = 0.2  # how far the new main parent must lead the old one, so that a near tie is not a move
_WORDS = 10


def with_changes(old: Hierarchy, new: Hierarchy, evidence: Evidence) -> Hierarchy:
    """Name the topics of an updated model, and record what has changed since the `old` one."""
    new = with_names(new)  # For the top words. New topics are named again below, when stale names are out of their way.
    named = drift.when_named(old)
    words = drift.likeliest_words(new)
    distances = _distances(named, words)
    stale = {topic for topic, distance in distances.items() if distance >= drift.DRIFT}
    for topic in words.keys() - named.keys():
        stale.update([topic, *_named_after(new, topic)])
    ours = {topic.id for topic in new.subjects if topic.id in stale and topic.named_by == "words"}

    def without_stale_names(level: LevelState) -> LevelState:
        return replace(level, topics=[replace(one, name="") if one.id in ours else one for one in level.topics])

    new = with_names(new.with_levels(without_stale_names), evidence)
    changes = list(_changes(old, new, named, distances))
    named = {topic: was for topic, was in named.items() if topic not in ours}
    named = {topic.id: named.get(topic.id, drift.Named(topic.name, words[topic.id])) for topic in new.subjects}
    table = drift.as_table(named, new.pipeline.rows[new.pipeline.main.name])
    assert new.record.update
    warnings = [*new.record.warnings, *_outgrown_names(changes)]
    record = new.record.changed(update=new.record.update.changed(changes=changes), warnings=warnings)
    new = new.with_levels(partial(_without_stale_stability, changes))
    return replace(new, record=record, memory={**new.memory, memory.NAMED_WORDS: table})


def _without_stale_stability(changes: list[dict[str, Any]], level: LevelState) -> LevelState:
    """A topic that has drifted is no longer the one that was measured."""
    drifted = {change["topic"] for change in changes if change["change"] == "drifted"}
    return replace(level, topics=[replace(one, stability=None) if one.id in drifted else one for one in level.topics])


def list_changes(old: Hierarchy, new: Hierarchy) -> Iterator[dict[str, Any]]:
    """Between two models whose topics have their names."""
    named = drift.when_named(old)
    return _changes(old, new, named, _distances(named, drift.likeliest_words(new)))


def describe(change: dict[str, Any]) -> str:
    details = {
        "appeared": f" under {change.get('parent')}" if change.get("parent") else " at the top",
        "moved": f" from {change.get('old_parent')} to {change.get('parent')}",
        "drifted": f" by {change.get('distance')}, to: {', '.join(change['words'][:5])}",
    }
    line = f"{change['topic']} ({change['name']}) {change['change']}{details.get(change['change'], '')}"
    if change.get("split_from"):
        return f"{line}, split from {change['split_from']}"
    if change.get("old_name"):
        return f"{line}; it was named {change['old_name']}"
    return f"{line}; its name is kept, and may no longer fit" if change.get("name_kept") else line


def _changes(
    old: Hierarchy, new: Hierarchy, named: Mapping[str, drift.Named], distances: Mapping[str, float]
) -> Iterator[dict[str, Any]]:
    main = new.pipeline.main.name

    def entry(change: str, topic: Topic, **details: Any) -> dict[str, Any]:
        words = topic.top[main][:_WORDS]
        return {"change": change, "topic": topic.id, "level": topic.level, "name": topic.name, "words": words} | details

    for depth, (before, after) in enumerate(zip(old.levels, new.levels, strict=True)):
        columns = {topic.id: column for column, topic in enumerate(before.subjects)}
        for column, topic in enumerate(after.subjects):
            parent, chances = _parents(new, depth, column)
            if (was := columns.pop(topic.id, None)) is None:
                yield entry("appeared", topic, parent=parent, split_from=next(iter(_origins(new, topic.id)), None))
                continue
            old_parent, _ = _parents(old, depth, was)
            if chances[parent] - chances.get(old_parent, -1.0) > _MOVE:
                yield entry("moved", topic, parent=parent, old_parent=old_parent)
            name, words = named[topic.id]
            if distances[topic.id] >= drift.DRIFT or name != topic.name:
                former = drift.top_words(words, old.pipeline)[:_WORDS]
                details: dict[str, Any] = {"distance": round(distances[topic.id], 3), "old_words": former}
                details |= {"old_name": name} if name != topic.name else {}
                details |= {"name_kept": True} if topic.named_by != "words" else {}
                yield entry("drifted", topic, **details)
        yield from (entry("died", before.topics[column]) for column in columns.values())


def _distances(named: Mapping[str, drift.Named], words: Mapping[str, drift.Words]) -> dict[str, float]:
    return {topic: drift.distance(was.words, words[topic]) for topic, was in named.items() if topic in words}


def _origins(model: Hierarchy, topic: str) -> list[str]:
    """The main one first."""
    origins = model.record.births[topic].origins if topic in model.record.births else {}
    return sorted(origins, key=lambda origin: -origins[origin])


def _named_after(model: Hierarchy, topic: str) -> Iterator[str]:
    """The origins of a new topic whose names have its words."""
    words = set(" ".join(model.topic(topic).top[model.pipeline.main.name][:_WORDS]).lower().split())
    for origin in _origins(model, topic):
        if words.intersection(re.findall(r"\w+", model.topic(origin).name.lower())):
            yield origin


def _outgrown_names(changes: list[dict[str, Any]]) -> list[str]:
    topics = [f"{change['topic']} ({change['name']})" for change in changes if change.get("name_kept")]
    return [f"These topics have drifted since they were named, so rename them: {listing(topics)}"] if topics else []


def _parents(model: Hierarchy, depth: int, column: int) -> tuple[str | None, dict[str | None, float]]:
    """A topic's main parent, and p(parent | topic) by id. The root is None."""
    ids: list[str | None] = [topic.id for topic in model.levels[depth - 1].subjects] if depth else [None]
    level = model.levels[depth]
    [main] = main_parents(edges_of(level)[[column]], level.parents[[column]])
    return ids[main], dict(zip(ids, level.parents[column].tolist(), strict=True))
