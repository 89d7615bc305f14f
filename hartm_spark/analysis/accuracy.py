"""How many documents a model files under the topic that stands for their label, and where the others go."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from scipy.sparse.csgraph import min_weight_full_bipartite_matching

from hartm_spark.inputs.conversion import carried_name
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.training.taxonomy.examples import label_key

NO_TOPIC = "none"
"""The confusion table's column for documents that have no path. No topic has such an id."""

Path = tuple[str, ...]  # a topic's id for each level, or empty


class Filed(NamedTuple):
    """Counts of documents, which add up over batches."""

    statuses: Counter[str]
    paths: Counter[tuple[str, Path]]  # by label; a document without one is left out

    @classmethod
    def of(cls, rows_of: Callable[[TokenBatch], pa.Table], label_column: str | None, batch: TokenBatch) -> Self:
        """`rows_of` gives the documents table. It is tested on the labels, so it sees them neither as a column nor
        as a modality.
        """
        column = label_column and carried_name(label_column)
        if column not in batch.columns.column_names:
            return cls(Counter(rows_of(batch)["status"].to_pylist()), Counter())
        fields = {name: field for name, field in batch.fields.items() if name != label_column}
        rows = rows_of(replace(batch, columns=batch.columns.drop_columns(column), fields=fields))
        pairs = zip(batch.columns[column].to_pylist(), rows["path"].to_pylist(), strict=True)
        paths = Counter((label, tuple(path)) for label, path in pairs if label and label.strip())
        return cls(Counter(rows["status"].to_pylist()), paths)

    def merge(self, other: Self) -> Self:
        self.statuses.update(other.statuses)
        self.paths.update(other.paths)
        return self


class _Target(NamedTuple):
    """A label's documents are right if their path goes through one of these topics."""

    topics: frozenset[str] = frozenset()
    matched_by: str | None = None  # "name" or "overlap"


def accuracy_by_level(model: Hierarchy, paths: Counter[tuple[str, Path]]) -> Iterator[dict[str, Any]]:
    """Each level's `accuracy`, `matching`, `labels` and `confusion`, which docs/evaluating.md describes."""
    by_label: dict[str, Counter[Path]] = defaultdict(Counter)
    for (label, path), count in sorted(paths.items()):
        by_label[label][path] = count
    categories = _categories(model)
    named = {label: topics for label in by_label if (topics := categories.get(label_key(label)))}
    for depth in range(len(model.levels)):
        confusion = {label: _by_topic(own, depth) for label, own in by_label.items()}
        targets = _by_name(model, named, depth + 1)
        taken = frozenset[str]().union(*(target.topics for target in targets.values()))
        targets |= _by_overlap({label: row for label, row in confusion.items() if label not in targets}, taken)
        labels = {label: _outcome(own, targets.get(label, _Target()), depth) for label, own in by_label.items()}
        ways = {target.matched_by for target in targets.values()} or {"overlap"}
        yield {
            "accuracy": sum(outcome["right"] for outcome in labels.values()) / paths.total(),
            "matching": "both" if len(ways) > 1 else ways.pop(),
            "labels": labels,
            "confusion": confusion,
        }


def _by_topic(paths: Counter[Path], depth: int) -> dict[str, int]:
    """The commonest topic first."""
    counts = Counter[str]()
    for path, count in paths.items():
        counts[path[depth] if path else NO_TOPIC] += count
    return dict(counts.most_common())


def _outcome(paths: Counter[Path], target: _Target, depth: int) -> dict[str, Any]:
    wrong = Counter({path: count for path, count in paths.items() if target.topics.isdisjoint(path)})
    return {
        "documents": paths.total(),
        "right": paths.total() - wrong.total(),
        "mistakes": _by_topic(wrong, depth),
        "topics": sorted(target.topics),
        "matched_by": target.matched_by,
    }


def _categories(model: Hierarchy) -> dict[str, list[Topic]]:
    """The topics that a user has seeded or named, from the top down, under each label that would mean them."""
    found = defaultdict(list)
    for topic in model.subjects:
        seed = topic.binding.seed
        names = [seed[-1], "/".join(seed)] if seed else []
        names += [topic.name] if topic.named_by == "user" else []
        for key in set(map(label_key, names)):
            found[key].append(topic)
    return found


def _by_name(model: Hierarchy, named: dict[str, list[Topic]], level: int) -> dict[str, _Target]:
    """On a level where some label names a category, or one that the user has put under a category."""
    found = {label: _on_level(model, topics, level) for label, topics in named.items()}
    if not any(found.values()):
        return {}
    for label, topics in named.items():
        # A category of a higher level has no one topic here: all that is filed under it is right.
        found[label] |= {topic.id for topic in topics if topic.level < level}
    return {label: _Target(frozenset(topics), "name") for label, topics in found.items() if topics}


def _on_level(model: Hierarchy, topics: Iterable[Topic], level: int) -> set[str]:
    """Those of the topics that are on this level, and the ancestors there that a user chose for the lower ones."""
    found = set()
    for topic in topics:
        if topic.level == level:
            found.add(topic.id)
        elif topic.level > level:
            found |= _on_level(model, map(model.topic, topic.binding.parents), level)
    return found


def _by_overlap(confusion: dict[str, dict[str, int]], taken: frozenset[str]) -> dict[str, _Target]:
    """The one-to-one matching of labels with the topics not `taken` under which the most documents are right."""
    labels = list(confusion)
    topics = sorted({topic for row in confusion.values() for topic in row} - taken - {NO_TOPIC})
    places = {topic: place for place, topic in enumerate(topics)}
    if not topics:
        return {}
    # Sparse, since a column may have as many labels as documents. The solver matches every topic, and takes a zero
    # for no edge. So each topic gets a spare label that shares no document with it, and every count gets 1 more.
    cells = [(place, len(labels) + place, 1) for place in places.values()]
    for column, row in enumerate(confusion.values()):
        cells += [(places[topic], column, count + 1) for topic, count in row.items() if topic in places]
    rows, columns, weights = np.array(cells).T
    graph = sp.csr_array((weights.astype(float), (rows.astype(np.int32), columns.astype(np.int32))))
    pairs = zip(*min_weight_full_bipartite_matching(graph, maximize=True), strict=True)
    return {labels[label]: _Target(frozenset([topics[t]]), "overlap") for t, label in pairs if label < len(labels)}
