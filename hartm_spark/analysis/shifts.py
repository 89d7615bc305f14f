"""The topics that have a larger or a smaller share of an update's documents than of the earlier ones."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.comparison.statistics import FALSE_ALARMS, Moments, group_test
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.review import Shift

# With enough documents any difference passes a test, also one that comes only of two versions labelling a little
# differently. So a shift must be large as well.
_LEAST_ODDS = 1.3  # the ratio of the two shares' odds
_LEAST_CHANGE = 0.1  # of the level's mean share
_LEAST_DOCUMENTS = 10  # that the difference amounts to, among the new ones; fewer may be one thread or one author


@dataclass(frozen=True)
class PathCounts:
    """Both arrays are groups x topics. A group is the earlier rows of one version, and the last is the new rows."""

    through: np.ndarray  # the paths that go through each topic
    ending: np.ndarray  # those that end in it

    @classmethod
    def of(cls, axis: TopicAxis, paths: pa.Array, groups: np.ndarray, group_count: int) -> Self:
        rows = pc.list_parent_indices(paths).to_numpy()
        cells = groups[rows].astype(np.int64) * len(axis.ids) + axis.positions(paths.flatten())
        last_steps = cells[np.diff(rows, append=-1) != 0]
        size = group_count * len(axis.ids)
        return cls(*(np.bincount(some, minlength=size).reshape(group_count, -1) for some in (cells, last_steps)))

    def __add__(self, other: Self) -> Self:
        return type(self)(self.through + other.through, self.ending + other.ending)


def shifts(model: Hierarchy, counts: PathCounts) -> list[Shift]:
    """Level by level, the largest first.

    A topic is compared with the rows that were labelled since it joined the model. Its shift must also hold when old
    and new rows are counted alike, so that a split or a move is not taken for a change in the documents.
    """
    topics = model.subjects
    births = model.record.births
    ages = np.array([births[topic.id].since if topic.id in births else 0 for topic in topics])
    least_change = np.array([_LEAST_CHANGE / len(model.levels[topic.level - 1].subjects) for topic in topics])
    found = []
    for since in np.unique(ages).tolist():
        by_version = counts.ending[since:-1].sum(1)
        documents = np.array([by_version.sum(), counts.ending[-1].sum()])
        if not documents.all():
            continue
        through, ending = (np.stack([one[since:-1].sum(0), one[-1]]) for one in (counts.through, counts.ending))
        alike = _counted_alike(model, ending, oldest=since + int(np.flatnonzero(by_version)[0]))
        directions = _directions(through, documents, least_change)
        agreed = (ages == since) & (directions != 0) & (directions == _directions(alike, documents, least_change))
        for at in np.flatnonzero(agreed):
            before, after = (through[:, at] / documents).round(6).tolist()
            change: Literal["grew", "shrank"] = "grew" if after > before else "shrank"
            one = topics[at]
            found.append(Shift(change=change, topic=one.id, level=one.level, name=one.name, before=before, after=after))
    return sorted(found, key=lambda shift: (shift.level, -round(abs(shift.after - shift.before), 6)))


def _counted_alike(model: Hierarchy, ending: np.ndarray, oldest: int) -> np.ndarray:
    """Paths through each topic, had all rows had only the topics of the `oldest` version, and today's edges.

    Args:
        ending: (2, topics), the earlier and the new paths that end in each topic.
    """
    places = {topic.id: at for at, topic in enumerate(model.subjects)}
    counts = ending.astype(np.float64)
    latest_first = sorted(model.record.births.items(), key=lambda entry: -entry[1].since)
    for topic, birth in latest_first:
        if birth.since > oldest and topic in places:
            own = counts[:, places[topic]].copy()
            for origin, share in birth.origins.items():
                if origin in places:
                    counts[:, places[origin]] += share * own
                    counts[:, places[topic]] -= share * own
    levels = np.split(counts, np.cumsum([len(level.subjects) for level in model.levels])[:-1], axis=1)
    for (below, level), (above, _) in pairwise(reversed(list(zip(levels, model.levels, strict=True)))):
        above += below @ level.parents
    return np.maximum(counts, 0)


def _directions(through: np.ndarray, documents: np.ndarray, least_change: np.ndarray) -> np.ndarray:
    """(topics,): 1 for a rise that is sure and large, -1 for such a fall, and otherwise 0.

    Args:
        through: (2, topics), the earlier and the new paths that go through each topic.
        documents: (2,), the numbers of all earlier and new paths.
    """
    groups = Moments(documents, through, through)  # A path has a topic or has not, and 0 and 1 are their own squares.
    is_sure = group_test(groups[1:], groups[:1] + groups[1:])[0] < FALSE_ALARMS / through.shape[1]
    low, high = np.sort(groups.means, axis=0)
    is_large = high * (1 - low) >= _LEAST_ODDS * low * (1 - high)
    is_large &= high - low >= np.maximum(least_change, _LEAST_DOCUMENTS / documents[1])
    return np.sign(groups.means[1] - groups.means[0]) * (is_sure & is_large)
