"""Keep `record.births` true through edits and new levels, so that trends know which rows could have had a topic.

A topic that was split keeps its entry, by which its parts are followed back to its own origins.
"""

from collections import Counter
from collections.abc import Container, Mapping, Sequence

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import Birth, TrainingRecord

_NEGLIGIBLE = 0.02  # Older rows may lack this share of a merged topic. So small a step is not worth its history.


def births_after_merges(old: Hierarchy, groups: Sequence[Sequence[str]]) -> dict[str, Birth]:
    """The first of each group takes in the others."""
    births = old.record.births
    splits = {topic_id: parts for edit in old.record.edits for topic_id, parts in edit.split.items()}
    shares = {topic.id: topic.share for topic in old.subjects}
    for group in groups:
        first = group[0]
        members = _with_splits_undone({topic_id: shares[topic_id] for topic_id in group}, births, splits)
        shares[first] = sum(members.values())
        merged = _merged_birth(members, births)
        gone = {*group, *members}
        births = {name: _with_origin(first, gone, birth) for name, birth in births.items() if name not in gone}
        births |= {first: merged} if merged else {}
    return births


def births_after_split(record: TrainingRecord, topic_id: str, part_ids: Sequence[str]) -> dict[str, Birth]:
    return record.births | dict.fromkeys(part_ids, Birth(since=len(record.earlier_versions), origins={topic_id: 1.0}))


def births_after_level(new: Hierarchy) -> dict[str, Birth]:
    """`new` has a new last level. Its topics have no origins, since their parents lose nothing to them."""
    record = new.record
    above = {name: birth for name, birth in record.births.items() if not name.startswith(f"L{len(new.levels)}T")}
    return above | {topic.id: Birth(since=len(record.earlier_versions)) for topic in new.levels[-1].subjects}


def _with_splits_undone(
    shares: dict[str, float], births: Mapping[str, Birth], splits: dict[str, int]
) -> dict[str, float]:
    """Where all the parts of a split are among the `shares`, the topic that was split stands in their place."""
    for whole, count in reversed(splits.items()):
        parts = [name for name in shares if name in births and births[name].origins == {whole: 1.0}]
        if len(parts) == count:
            others = {name: share for name, share in shares.items() if name not in parts}
            shares = others | {whole: sum(shares[name] for name in parts)}
    return shares


def _merged_birth(shares: Mapping[str, float], births: Mapping[str, Birth]) -> Birth | None:
    """A merged topic is whole only in the rows that could have had all its members, which have these `shares`.

    A member that came out of another was in the older rows all along, under that one's id.
    """
    total = sum(shares.values())
    since = None
    lacking = 0.0
    origins: Counter[str] = Counter()
    for name in sorted((name for name in shares if name in births), key=lambda name: -births[name].since):
        birth = births[name]
        weight = shares[name] / total
        lacking += weight * (1 - sum(share for origin, share in birth.origins.items() if origin in shares))
        origins.update({origin: weight * share for origin, share in birth.origins.items() if origin not in shares})
        if since is None and lacking > _NEGLIGIBLE:
            since = birth.since
    return None if since is None else Birth(since=since, origins=dict(origins))


def _with_origin(merged: str, members: Container[str], birth: Birth) -> Birth:
    """With the merged topic in the place of its members."""
    origins: dict[str, float] = {}
    for origin, share in birth.origins.items():
        name = merged if origin in members else origin
        origins[name] = origins.get(name, 0) + share
    return birth.changed(origins=origins)
