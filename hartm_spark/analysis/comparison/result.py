"""What a comparison finds."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.comparison.periods import THIN
from hartm_spark.errors import listing
from hartm_spark.model.hierarchy import Topic

_DIGITS = 6  # of a share in JSON
MOST_NAMED = 5  # topics in a remark, since a new level makes hundreds
_FEW_CLUSTERS = 20  # With fewer, only a very strong difference passes the tests.

Evidence = dict[str, Any]
"""The arguments of GET /api/documents, and of the page's #documents, that list the documents behind a finding."""


@dataclass(frozen=True)
class Trend:
    topic: str
    name: str
    level: int
    start: float  # its mean share in the earlier half of the documents, outside its peaks
    end: float  # and in the later half
    change: float
    p_value: float
    evidence: Evidence  # the half in which it is higher

    @property
    def claim(self) -> tuple[str, str]:
        return self.topic, "rose" if self.change > 0 else "fell"


@dataclass(frozen=True)
class Peak:
    """A topic that came and went."""

    topic: str
    name: str
    level: int
    first: str  # day
    last: str
    share: float  # on those days
    rest: float  # on all others
    documents: int  # of all topics, on those days
    p_value: float
    evidence: Evidence

    @property
    def claim(self) -> tuple[str, str]:
        return self.topic, "peaked"


@dataclass(frozen=True)
class Distinction:
    """A topic that is commoner in one group than outside it."""

    group: str
    topic: str
    name: str
    level: int
    share: float
    rest: float  # its mean share in the other documents that have a value
    p_value: float
    evidence: Evidence

    @property
    def claim(self) -> tuple[str, str]:
        return self.topic, self.group


Finding = Trend | Peak | Distinction


@dataclass(frozen=True)
class Comparison:
    by: str
    kind: Literal["date", "column", "tag"]
    unit: str | None  # the length of a period
    groups: list[str]  # every period's first day, or a field's values
    last_days: list[str] | None  # of the periods
    last_date: str | None  # that a document has
    ordered: bool  # whether the groups are dates or numbers, in order. Otherwise the commonest come first.
    documents: list[int]  # in each group
    other_groups: int  # how many small groups were left out
    ungrouped: int  # how many documents have no date or no value
    adjust: list[str]  # the columns that are held fixed
    cluster: str | None
    cluster_count: int  # 0 without a `cluster`. Over 2,000 are not counted out.
    left_out: int  # how many other documents lack a value of those
    inseparable: list[str]  # the groups that the held columns fully determine. They have no shares.
    topics: list[Topic]
    overall: np.ndarray  # topics: the share in all documents that count for each
    counted: np.ndarray  # topics x groups, as are the next three: the documents labelled since the topic's birth
    share: np.ndarray  # NaN where none is counted
    low: np.ndarray
    high: np.ndarray
    rising: list[Trend]
    falling: list[Trend]
    peaks: list[Peak]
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
        if self.inseparable:
            notes.append(
                f"Groups that cannot be told apart from {listing(self.adjust)} have no figures: "
                f"{len(self.inseparable):,} ({listing(self.inseparable, MOST_NAMED)})."
            )
        if self.kind == "column" and self.ordered and len(self.groups) > THIN > np.median(self.documents):
            notes.append(
                f"Most values of {self.by} have too few documents to compare. "
                "To see which topics go with that number, take it as the outcome."
            )
        general = [clusters_note(self.cluster, self.cluster_count), copies_note(self.due_to_copies)]
        return " ".join(filter(None, [*notes, *general])) or None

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
        groups = [
            {"group": group, "documents": self.documents[at]} | ({"last": self.last_days[at]} if self.last_days else {})
            for at, group in enumerate(self.groups)
        ]
        return {
            "by": self.by,
            "kind": self.kind,
            "unit": self.unit,
            "groups": groups,
            "ordered": self.ordered,
            "other_groups": self.other_groups,
            "adjust": self.adjust,
            "cluster": self.cluster,
            "topics": topics,
            **self.findings(),
        }

    def findings(self) -> dict[str, Any]:
        return {
            "rising": list(map(asdict, self.rising)),
            "falling": list(map(asdict, self.falling)),
            "peaks": list(map(asdict, self.peaks)),
            "distinctive": list(map(asdict, self.distinctive)),
            "ungrouped": self.ungrouped,
            "left_out": self.left_out,
            **({"note": self.note} if self.note else {}),
        }


def clusters_note(column: str | None, count: int) -> str | None:
    if column is None or count >= _FEW_CLUSTERS:
        return None
    return (
        f"There are only {count} clusters of {column}, so true differences may be missed. "
        "A column of so few values is usually held fixed instead."
    )


def copies_note(count: int) -> str | None:
    return f"Differences that are due to copies of documents are not listed: {count:,}." if count else None


def _numbers(values: np.ndarray) -> list[float | None]:
    return np.where(np.isnan(values), np.array(None), values.round(_DIGITS)).tolist()
