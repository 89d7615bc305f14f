"""Each topic's most typical documents, and how many documents it has."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.analysis.queries import DocumentTable, TakesCodedIds, TopicAxis, are_ok, as_records
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.text.tokens import COPY_OF, are_copies

_COLUMNS = ("id", "status", "path", "topics", "title", "snippet", "date", "labelled_by", COPY_OF)
_CANDIDATES = 24  # for each topic, or three times as many as are wanted
_FULL_SNIPPET = 200  # characters
_TELLING_WORDS = 4  # A snippet with so many of a topic's top words shows the topic as well as any.


@dataclass(frozen=True)
class Members:
    count: int  # of the documents whose path goes through the topic, the unclear ones apart
    typical: list[dict[str, Any]]  # rows of the table, each with the topic's `probability`


def members(model: Hierarchy, table: DocumentTable, count: int, only: str | None = None) -> dict[str, Members]:
    """By topic id, for every subject topic or only one.

    A document of two words is all one topic, so p(t|d) alone would choose the emptiest documents. Its score is lowered
    for a short snippet, and again for a snippet that shows few of the topic's top words. A document that got its topics
    from its tags alone is never typical, and nor is a copy of another.
    """
    axis = TopicAxis.of(model)
    has_snippets = model.pipeline.running_text and "snippet" in table.columns
    bars = np.zeros(len(axis.ids))
    if only is not None:
        bars[np.arange(len(bars)) != axis.ids.index(only)] = np.inf
    query = _Candidates(axis, max(_CANDIDATES, 3 * count), bars, has_snippets)
    answer = table.ask(query, [name for name in _COLUMNS if name in table.columns])
    if answer is None:
        return {topic_id: Members(0, []) for topic_id in axis.ids}
    counts, rows = answer
    rows = query.best(rows)
    if has_snippets:
        has_words = [_has_words(snippet, model.pipeline) for snippet in _openings(rows).to_pylist()]
        rows = rows.filter(pa.array(has_words, pa.bool_()))
    main = model.pipeline.main.name
    starts = np.searchsorted(rows["topic"].to_numpy(), np.arange(len(axis.ids) + 1))
    wanted = [(at, topic) for at, topic in enumerate(model.subjects) if only in (None, topic.id)]
    brief = rows.select([name for name in ("score", "title", "snippet") if name in rows.column_names]).to_pylist()
    chosen = [starts[at] + _choose(topic, main, brief[starts[at] : starts[at + 1]], count) for at, topic in wanted]
    # One call for all topics, since each call of Arrow's costs as much as many rows.
    records = iter(as_records(rows.take(np.concatenate(chosen)).drop_columns(["topic", "score"])))
    return {
        topic.id: Members(int(counts[at]), list(islice(records, len(places))))
        for (at, topic), places in zip(wanted, chosen, strict=True)
    }


def fullness(snippets: pa.ChunkedArray | pa.Array, without: float) -> np.ndarray:
    """From 0 to 1, the factor by which a short snippet lowers a document's score. `without` is for a null one."""
    lengths = pc.utf8_length(snippets).to_numpy(zero_copy_only=False)
    return np.nan_to_num(np.sqrt(np.minimum(lengths / _FULL_SNIPPET, 1)), nan=without)


def _openings(rows: pa.Table) -> pa.ChunkedArray:
    """The snippets. A document that has only a title is judged by that."""
    snippets = rows["snippet"]
    has_gaps = snippets.null_count and "title" in rows.column_names
    return pc.coalesce(snippets, rows["title"].cast(snippets.type)) if has_gaps else snippets


def _has_words(snippet: str | None, pipeline: Pipeline) -> bool:
    """Whether a document may have a word of the vocabulary. Only a short snippet shows all of its words."""
    if not snippet:
        return False
    if len(snippet) >= _FULL_SNIPPET or pipeline.segmenter or (pipeline.segmenters and not snippet.isascii()):
        return True
    words = [*re.findall(r"\w+", snippet), *snippet.split()]
    return any(pipeline.row_of(word, pipeline.main) is not None for word in words)


def _choose(topic: Topic, main: str, candidates: list[dict[str, Any]], count: int) -> np.ndarray:
    """The places of the most typical candidates."""
    top = {word for term in topic.top[main] for word in term.lower().split()}
    scored: dict[str | int, tuple[float, int]] = {}
    for at, row in enumerate(candidates):
        text = f"{row.get('title') or ''} {row.get('snippet') or ''}"
        shown = len(top.intersection(re.findall(r"\w+", text.lower())))
        score = row["score"] * (1 + min(shown / _TELLING_WORDS, 1) / 4)
        scored.setdefault(row.get("snippet") or at, (-score, at))  # Copies of one text are listed once.
    return np.array([at for _, at in sorted(scored.values())[:count]], np.int64)


@dataclass(frozen=True)
class _Candidates(TakesCodedIds):
    """Answers with each topic's number of documents, and some rows of which `best` picks its candidates."""

    axis: TopicAxis
    each: int  # how many candidates a topic keeps
    bars: np.ndarray  # (topics,): the least score of a candidate. `best` raises them, to spare later parts work.
    has_snippets: bool

    def part(self, rows: pa.Table) -> tuple[np.ndarray, pa.Table]:
        rows = rows.filter(are_ok(rows))
        counts = np.bincount(self.axis.positions(rows["path"].combine_chunks().flatten()), minlength=len(self.axis.ids))
        if COPY_OF in rows.column_names:
            copies = are_copies(rows)
            rows = rows.drop_columns(COPY_OF)
            rows = rows.filter(~copies) if copies.any() else rows
        lists = rows["topics"].combine_chunks()
        entries = lists.flatten()
        topic = self.axis.positions(entries.field("topic"))
        probability = entries.field("probability").to_numpy()
        # No score exceeds its probability, so few entries of a long table need one.
        possible = np.flatnonzero(probability >= self.bars.take(topic))
        topic, probability = topic[possible], probability[possible]
        row = np.searchsorted(np.cumsum(lists.value_lengths().fill_null(0).to_numpy()), possible, "right")
        score = probability.astype(np.float64)
        if self.has_snippets:
            distinct, places = np.unique(row, return_inverse=True)
            score *= fullness(_openings(rows).take(distinct), without=0)[places]
        kept = np.flatnonzero(score >= self.bars[topic])
        kept = kept[self._within_reach(topic[kept], score[kept])]
        found = rows.take(row[kept])
        for name, values in {"topic": topic, "score": score, "probability": probability}.items():
            found = found.append_column(name, pa.array(values[kept]))
        return counts, self._thinned(found)

    def merge(
        self, one: tuple[np.ndarray, pa.Table], other: tuple[np.ndarray, pa.Table]
    ) -> tuple[np.ndarray, pa.Table]:
        return one[0] + other[0], self._thinned(pa.concat_tables([one[1], other[1]]))

    def _thinned(self, rows: pa.Table) -> pa.Table:
        """With thousands of topics, sorting the candidates after every part would cost more than reading it."""
        return self.best(rows) if len(rows) > 1.5 * self.each * np.isfinite(self.bars).sum() else rows

    def _within_reach(self, topic: np.ndarray, score: np.ndarray) -> np.ndarray:
        """Which entries are among their topic's best, or tie with the last of those."""
        keys = 4.0 * topic - score  # Scores are within 0..1, so one sort orders by topic and then by falling score.
        sizes = np.bincount(topic, minlength=len(self.axis.ids))
        last = np.cumsum(sizes) - sizes + np.minimum(sizes, self.each) - 1
        return keys <= np.sort(keys)[last[topic]]

    def best(self, rows: pa.Table) -> pa.Table:
        """Each topic's candidates, by topic and then by falling score."""
        order = pc.sort_indices(rows, [("topic", "ascending"), ("score", "descending"), ("id", "ascending")]).to_numpy()
        topic = rows["topic"].to_numpy()[order]
        rank = np.arange(len(topic)) - np.searchsorted(topic, topic)
        is_last = rank == self.each - 1
        np.maximum.at(self.bars, topic[is_last], rows["score"].to_numpy()[order[is_last]])
        return rows.take(order[rank < self.each])
