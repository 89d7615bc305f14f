"""Divide the map among the top topics by straight cuts, and each topic's region among its children.

A model's next version records the cuts, so only the regions beside a topic that came or went ever change.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hartm_spark.analysis.map.likeness import along_main_axis, coordinates, word_roots
from hartm_spark.analysis.map.polygons import halves, shortest_cut
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import Cut, Division
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.edges import edges_of, main_parents

WIDTH, HEIGHT = 60_000, 45_000  # A place fits two 16-bit numbers.
WHOLE = ""  # stands for the parent of the top topics
_CORNERS = 40
_LEAST_SHARE = 0.05  # of its level's mean. A smaller topic gets this much room, to be seen.
_UNEVENNESS = 0.25  # how far from an even cut one may go, to keep like topics together


@dataclass(frozen=True)
class Layout:
    divisions: dict[str, Division]  # by the id of the topic whose region is divided, or WHOLE
    regions: dict[str, np.ndarray]  # polygons, by topic id. A topic that is no leaf's main ancestor has none.
    parents: dict[str, str]  # the region that each lies in


@cached_on_argument
def layout_of(model: Hierarchy) -> Layout:
    regions: dict[str, np.ndarray] = {}
    divisions = {}
    parents: dict[str, str] = {}
    for level, families in zip(model.levels, _families(model), strict=True):
        roots = word_roots(level, model.pipeline.main.rows)
        for parent, weights in families.items():
            columns = list(weights)
            ids = [level.topics[column].id for column in columns]
            siblings = _Siblings(ids, np.array(list(weights.values())), roots[columns])
            polygon = _oval() if parent == WHOLE else regions[parent]
            divisions[parent] = _divided(polygon, siblings, model.record.map.get(parent), model)
            regions.update(_regions(divisions[parent], polygon))
            parents.update(dict.fromkeys(ids, parent))
    return Layout(divisions, regions, parents)


def _oval() -> np.ndarray:
    """Between an ellipse and a rectangle: it fills a screen, and is not taken for a chart with axes."""
    turns = (np.arange(_CORNERS) + 0.5) * 2 * np.pi / _CORNERS
    circle = np.column_stack([np.cos(turns), np.sin(turns)])
    return (1 + np.sign(circle) * np.abs(circle) ** 0.65) * [WIDTH / 2, HEIGHT / 2]


def _families(model: Hierarchy) -> list[dict[str, dict[int, float]]]:
    """For each level, by main parent: its topics' columns, each with the share of the leaves below it."""
    shares = model.levels[-1].shares
    weights = np.maximum(shares, _LEAST_SHARE * shares.mean())
    found = []
    for depth, level in reversed(list(enumerate(model.levels))):
        above = [topic.id for topic in model.levels[depth - 1].subjects] if depth else [WHOLE]
        parents = main_parents(edges_of(level), level.parents)
        families: dict[str, dict[int, float]] = defaultdict(dict)
        for column in np.flatnonzero(weights).tolist():
            families[above[parents[column]]][column] = weights[column]
        found.append(families)
        weights = np.bincount(parents, weights, len(above))
    return found[::-1]


@dataclass(frozen=True)
class _Siblings:
    ids: list[str]
    weights: np.ndarray  # (topics,)
    roots: sp.csr_array  # (topics, tokens)

    @cached_property
    def points(self) -> np.ndarray:
        return coordinates(self.roots)


def _divided(polygon: np.ndarray, siblings: _Siblings, before: Division | None, model: Hierarchy) -> Division:
    """A new topic takes a piece of its host's region, and one that has gone leaves its own to the neighbours."""
    places = {topic: at for at, topic in enumerate(siblings.ids)}
    old = dict(_regions(before, polygon)) if before else {}
    stayers = [at for topic, at in places.items() if topic in old]
    if not before or not stayers:
        return _afresh(polygon, siblings, np.arange(len(places)))
    guests = defaultdict(list)
    for topic, at in places.items():
        if topic not in old:
            origins = model.record.births[topic].origins if topic in model.record.births else {}
            hosts = sorted((origin for origin in origins if origin in old), key=lambda origin: -origins[origin])
            guests[hosts[0] if hosts else _most_alike(siblings, at, stayers)].append(at)
    shared = {
        host: _afresh(old[host], siblings, np.array([places[host], *new] if host in places else new))
        for host, new in guests.items()
    }
    after = _rewritten(before, shared, places)
    assert after
    return after


def _most_alike(siblings: _Siblings, at: int, among: list[int]) -> str:
    overlaps = (siblings.roots[among] @ siblings.roots[[at]].T).toarray()
    return siblings.ids[among[overlaps.argmax()]]


def _afresh(polygon: np.ndarray, siblings: _Siblings, members: np.ndarray) -> Division:
    """Line the topics up by their words, and part them where the gap is widest, near the middle of their weight."""
    if len(members) == 1:
        return siblings.ids[members[0]]
    scores = along_main_axis(siblings.points[members]) if len(members) > 2 else np.arange(2)
    members = members[np.argsort(scores, kind="stable")]
    fractions = np.cumsum(siblings.weights[members])[:-1] / siblings.weights[members].sum()
    unevenness = np.abs(fractions - 0.5)
    allowed = unevenness <= max(_UNEVENNESS, unevenness.min())
    last = np.where(allowed, np.diff(np.sort(scores)), -1).argmax()
    angle, position = (round(value, 5) for value in shortest_cut(polygon, np.clip(fractions[last], 0.01, 0.99)))
    first, second = halves(polygon, angle, position)
    sides = _afresh(first, siblings, members[: last + 1]), _afresh(second, siblings, members[last + 1 :])
    return Cut(angle=angle, position=position, sides=sides)


def _rewritten(division: Division, shared: dict[str, Division], alive: Collection[str]) -> Division | None:
    """With the hosts' regions `shared`, and without the topics that have gone."""
    if isinstance(division, str):
        return shared.get(division, division if division in alive else None)
    first, second = (_rewritten(side, shared, alive) for side in division.sides)
    return division.changed(sides=(first, second)) if first and second else first or second


def _regions(division: Division, polygon: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    if isinstance(division, str):
        yield division, polygon
        return
    for side, part in zip(division.sides, halves(polygon, division.angle, division.position), strict=True):
        yield from _regions(side, part)
