"""Each topic's most typical documents, and how many documents it has."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import DocumentTable, TopicAxis, as_records
from hartm_spark.model.hierarchy import Hierarchy, Topic

_COLUMNS = ("id", "path", "topics", "title", "snippet", "date")
_CANDIDATES = 24  # for each topic, or three times as many as are wanted
_FULL_SNIPPET = 200  # characters
_TELLING_WORDS = 4  # A snippet with so many of a topic's top words shows the topic as well as any.


@dataclass(frozen=True)
class Members:
    count: int  # of the documents whose path goes through the topic
    typical: list[dict[str, Any]]  # rows of the table, each with the topic's `probability`


def members(model: Hierarchy, table: DocumentTable, count: int, only: str | None = None) -> dict[str, Members]:
    """By topic id, for every subject topic or only one.

    A document of two words is all one topic, so p(t|d) alone would choose the emptiest documents. It is lowered for a
    short snippet, and among the best by that, for a snippet that shows few of the topic's top words.
    """
    axis, main = TopicAxis.of(model), model.pipeline.main.name
    query = _Candidates(axis, max(_CANDIDATES, 3 * count), None if only is None else axis.ids.index(only))
    answer = table.ask(query, [name for name in _COLUMNS if name in table.columns])
    if answer is None:
        return {topic_id: Members(0, []) for topic_id in axis.ids}
    counts, rows = answer
    starts = np.searchsorted(rows["topic"].to_numpy(), np.arange(len(axis.ids) + 1))
    topics = (topic for level in model.levels for topic in level.subjects)
    return {
        topic.id: Members(int(counts[at]), _choose(topic, main, rows[starts[at] : starts[at + 1]], count))
        for at, topic in enumerate(topics)
        if only in (None, topic.id)
    }


def _choose(topic: Topic, main: str, candidates: pa.Table, count: int) -> list[dict[str, Any]]:
    top = {word for term in topic.top[main] for word in term.lower().split()}
    scored: dict[str | int, tuple[float, int]] = {}
    for at, row in enumerate(candidates.drop_columns(["path", "topics"]).to_pylist()):
        shown = len(
            top.intersection(re.findall(r"\w+", f"{row.get('title') or ''} {row.get('snippet') or ''}".lower()))
        )
        score = row["score"] * (1 + min(shown / _TELLING_WORDS, 1) / 4)
        scored.setdefault(row.get("snippet") or at, (-score, at))  # Copies of one text are listed once.
    chosen = pa.array([at for _, at in sorted(scored.values())[:count]], pa.int64())
    return as_records(candidates.take(chosen).drop_columns(["topic", "score"]))


@dataclass(frozen=True)
class _Candidates:
    axis: TopicAxis
    each: int
    only: int | None

    def part(self, rows: pa.Table) -> tuple[np.ndarray, pa.Table]:
        counts = np.bincount(self.axis.positions(rows["path"].combine_chunks().flatten()), minlength=len(self.axis.ids))
        lists = rows["topics"].combine_chunks()
        entries, row = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
        topic, probability = self.axis.positions(entries.field("topic")), entries.field("probability").to_numpy()
        score = probability.astype(np.float64)
        if "snippet" in rows.column_names:
            lengths = pc.utf8_length(rows["snippet"]).fill_null(_FULL_SNIPPET).to_numpy()
            score *= np.sqrt(np.minimum(lengths / _FULL_SNIPPET, 1))[row]
        kept = self._within_reach(topic, score)
        found = rows.take(row[kept])
        for name, values in {"topic": topic, "score": score, "probability": probability}.items():
            found = found.append_column(name, pa.array(values[kept]))
        return counts, self._best(found)

    def merge(
        self, one: tuple[np.ndarray, pa.Table], other: tuple[np.ndarray, pa.Table]
    ) -> tuple[np.ndarray, pa.Table]:
        return one[0] + other[0], self._best(pa.concat_tables([one[1], other[1]]))

    def _within_reach(self, topic: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Which entries are among their topic's best, or tie with the last of those. One plain sort finds them."""
        keys = 4.0 * topic - score
        sizes = np.bincount(topic, minlength=len(self.axis.ids))
        last = np.cumsum(sizes) - sizes + np.minimum(sizes, self.each) - 1
        return (keys <= np.sort(keys)[last[topic]]) & (self.only is None or topic == self.only)

    def _best(self, rows: pa.Table) -> pa.Table:
        order = pc.sort_indices(rows, [("topic", "ascending"), ("score", "descending"), ("id", "ascending")]).to_numpy()
        topic = rows["topic"].to_numpy()[order]
        return rows.take(order[np.arange(len(topic)) - np.searchsorted(topic, topic) < self.each])
