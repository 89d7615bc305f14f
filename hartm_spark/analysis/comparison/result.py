"""What a comparison finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from hartm_spark.errors import listing
from hartm_spark.model.hierarchy import Topic

_DIGITS = 6  # of a share in JSON
MOST_NAMED = 5  # topics in a remark, since a new level makes hundreds


@dataclass(frozen=True)
class Trend:
    topic: str
    name: str
    level: int
    start: float  # its mean share in the earlier half of the documents
    end: float  # and in the later half
    change: float
    p_value: float


@dataclass(frozen=True)
class Distinction:
    """A topic that is commoner in one group than outside it."""

    group: str
    topic: str
    name: str
    level: int
    share: float
    rest: float  # its mean share in all other documents
    p_value: float


@dataclass(frozen=True)
class Comparison:
    by: str
    kind: Literal["date", "column", "tag"]
    unit: str | None  # the length of a period
    groups: list[str]  # every period's first day, in order; or a field's values, the commonest first
    documents: list[int]  # in each group
    other_groups: int  # how many small groups were left out
    ungrouped: int  # how many documents have no date or no value
    topics: list[Topic]
    overall: np.ndarray  # topics: the share in all documents that count for each
    counted: np.ndarray  # topics x groups, as are the next three: the documents labelled since the topic's birth
    share: np.ndarray  # NaN where none is counted
    low: np.ndarray
    high: np.ndarray
    rising: list[Trend]
    falling: list[Trend]
    distinctive: list[Distinction]
    splits: dict[str, list[str]]  # by a topic's id, those that were split off it after some of its rows were labelled
    due_to_copies: int = 0  # how many findings are left out, since they do not hold without the copies

    @property
    def is_partial(self) -> np.ndarray:
        """(topics,): which are newer than the labels of some documents in the groups."""
        return self.counted.sum(1) < sum(self.documents)

    @property
    def note(self) -> str | None:
        """Why some topics have gaps, and what fills them; and why a difference that shows is no finding."""
        notes = []
        if newer := [self.topics[at].id for at in np.flatnonzero(self.is_partial)]:
            notes.append(
                f"Newer topics ({listing(newer, MOST_NAMED)}) have no figures from documents labelled before they "
                "existed. To fill the gaps, give the old inputs to hartm update again."
            )
        if self.due_to_copies:
            notes.append(f"Differences that are due to copies of documents are not listed: {self.due_to_copies:,}.")
        return " ".join(notes) or None

    def as_table(self) -> pa.Table:
        """A row for each topic in each group that has documents which count for it."""
        topic, group = np.nonzero(~np.isnan(self.share))
        return pa.table(
            {
                "topic": pa.array([one.id for one in self.topics]).take(topic),
                "name": pa.array([one.name for one in self.topics]).take(topic),
                "group": pa.array(self.groups).take(group),
                "documents": self.counted[topic, group],
                "share": self.share[topic, group],
                "low": self.low[topic, group],
                "high": self.high[topic, group],
            }
        )

    def as_json(self) -> dict[str, Any]:
        is_partial = self.is_partial
        overall = _numbers(self.overall)
        topics = [
            {
                "topic": topic.id,
                "name": topic.name,
                "level": topic.level,
                "overall": overall[at],
                "share": _numbers(self.share[at]),
                "low": _numbers(self.low[at]),
                "high": _numbers(self.high[at]),
            }
            | ({"documents": self.counted[at].tolist()} if is_partial[at] else {})
            | ({"split_off": self.splits[topic.id]} if topic.id in self.splits else {})
            for at, topic in enumerate(self.topics)
        ]
        groups = zip(self.groups, self.documents, strict=True)
        return {
            "by": self.by,
            "kind": self.kind,
            "unit": self.unit,
            "groups": [{"group": group, "documents": count} for group, count in groups],
            "other_groups": self.other_groups,
            "ungrouped": self.ungrouped,
            "topics": topics,
            **self.findings(),
        }

    def findings(self) -> dict[str, Any]:
        return {
            "rising": list(map(asdict, self.rising)),
            "falling": list(map(asdict, self.falling)),
            "distinctive": list(map(asdict, self.distinctive)),
            **({"note": self.note} if self.note else {}),
        }


def _numbers(values: np.ndarray) -> list[float | None]:
    return np.where(np.isnan(values), np.array(None), values.round(_DIGITS)).tolist()
