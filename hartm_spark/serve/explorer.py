"""The answers of the JSON API that need the index, with no HTTP in them."""

from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import xlogy

from hartm_spark.analysis import comparison
from hartm_spark.analysis.documents.fields import fields_of, tells_nothing
from hartm_spark.analysis.queries import UNCLEAR, DocumentTable, TopicAxis
from hartm_spark.em.topic_sums import summed_rows
from hartm_spark.errors import InputError, listing
from hartm_spark.serve.colouring import spans
from hartm_spark.serve.full_text import split_terms
from hartm_spark.serve.index import Index
from hartm_spark.serve.indexing import NO_DATE, STATUSES
from hartm_spark.serve.selection import Selection, Selector
from hartm_spark.serve.tree import MOST_CHARACTERS, Tree
from hartm_spark.views.documents import LABELS, carried_columns, documents_sheet
from hartm_spark.views.page.catalogue import mark_of
from hartm_spark.views.spreadsheets import csv_chunks

_VALUES = 50
_SIMILAR = 10
_TOPIC_HITS = 10
_LEAST_HIT = 0.02  # of the best topic's score
_DOWNLOAD_ROWS = 5000  # at a time


class NotFound(InputError):
    """No document has the id or key."""


class Explorer:
    def __init__(self, tree: Tree, table: DocumentTable, index: Index, is_current: Callable[[], bool]) -> None:
        """`is_current` says whether the table's files are still those that the index was built from."""
        self._is_current = is_current
        self.tree = tree
        self.model = model = tree.model
        self.table = table
        self.size = index.size
        self._index = index
        self._axis = TopicAxis.of(model)
        self._topics = model.subjects
        self._fields = [field for field in fields_of(model, table.schema) if not tells_nothing(model, field)]
        self._selector = Selector(model, index, self._fields)
        self._counts = self._count_by_topic(slice(None))
        self.compare = lru_cache(maxsize=16)(self._compare)

    @cached_property
    def collection(self) -> dict[str, Any]:
        index = self._index
        days = index.day[index.day != NO_DATE].astype("datetime64[D]")
        fields: list[dict[str, Any]] = [
            {
                "name": field.name,
                "kind": field.kind,
                "distinct": distinct,
                "values": index.values(field.name, "", _VALUES),
            }
            for field in self._fields
            if (distinct := index.distinct_values(field.name))
        ]
        # A comparison needs two groups, and is of no use if every document is alone in its own.
        comparable = [one["name"] for one in fields if one["distinct"] > 1 and one["values"][0]["documents"] > 1]
        return {
            "documents": index.size,
            "labelled": int(np.count_nonzero(index.path[:, 0] >= 0)),
            "unclear": int(np.count_nonzero(index.status == STATUSES.index(UNCLEAR))),
            "text": "full" if index.has_whole_texts else "snippets" if index.has_any("snippet") else "none",
            "titles": index.has_any("title"),
            "dates": {"first": str(days.min()), "last": str(days.max())} if len(days) else None,
            "levels": len(self.model.levels),
            "fields": fields,
            "compare_by": ["date", *comparable] if len(days) and days.min() < days.max() else comparable,
        }

    def values(self, field: str, containing: str) -> dict[str, Any]:
        if field not in (names := [one.name for one in self._fields]):
            raise InputError(f"no field {field!r}; there are {listing(names)}")
        return {"values": self._index.values(field, containing, _VALUES)}

    def topics(self) -> dict[str, Any]:
        pairs = zip(self.tree.topics()["topics"], self._counts.tolist(), strict=True)
        return {"topics": [topic | {"documents": count} for topic, count in pairs]}

    def documents(self, selection: Selection, offset: int, limit: int) -> dict[str, Any]:
        return self._page(selection, self._selector.keys(selection), offset, limit)

    def search(self, selection: Selection, offset: int, limit: int) -> dict[str, Any]:
        keys = self._selector.keys(selection)
        terms = split_terms(selection.query)
        forms = [form.rstrip("*") for term in terms for form in self._selector.matcher.forms(term)]
        found = {"topics": self._matching_topics(terms, keys) if selection.query.strip() else [], "terms": forms}
        return self._page(selection, keys, offset, limit) | found

    def download(self, selection: Selection) -> Iterator[bytes]:
        """The selection as CSV. A bad selection is refused here, before the first byte is sent."""
        keys = self._selector.keys(selection)
        carried = carried_columns(self.table.schema)
        starts = range(0, len(keys), _DOWNLOAD_ROWS)
        batches = (self._table_rows(keys[start : start + _DOWNLOAD_ROWS], carried) for start in starts)
        return csv_chunks(documents_sheet(self.model, carried, batches))

    def document(self, key: int | None, document_id: str | None, mark: str | None = None) -> dict[str, Any]:
        index = self._index
        if (key is None) == (document_id is None):
            raise InputError("give either a key or an id")
        if key is None:
            key = min(self._with_id(document_id or "", mark), default=index.size)
        if not 0 <= key < index.size:
            raise NotFound(f"there is no document {key if document_id is None else document_id!r}")
        record = index.records([key])[0]
        whole = index.whole_text(key, MOST_CHARACTERS + 1)
        text = whole or record["snippet"] or ""
        mixture = index.mixture(key)
        return record | {
            "topics": self.tree.listed(index.topics_of(key)),
            "labelled_by": index.labelled_by([key])[0] or self.model.version,
            "namesakes": max(len(index.with_id(record["id"])) - 1, 0),
            "text_kind": "full" if whole else "snippet" if text else "none",
            "truncated": len(text) > MOST_CHARACTERS,
            "spans": spans(self.model, text[:MOST_CHARACTERS], mixture),
            "similar": self._nearest(mixture, _SIMILAR, without=key),
        }

    def label(self, text: str, top: int) -> dict[str, Any]:
        answer, mixture = self.tree.labelled(text)
        return answer if mixture is None else answer | {"similar": self._nearest(mixture, top)}

    def _compare(self, by: str, level: int | None, unit: str | None) -> comparison.Comparison:
        if not self._is_current():  # Only comparisons read the table itself.
            raise InputError("the documents table has changed since the server started", cure="restart it")
        return comparison.compare(self.model, self.table, by, level, unit)

    def _with_id(self, document_id: str, mark: str | None) -> list[int]:
        keys: list[int] = self._index.with_id(document_id).tolist()
        if mark is None or len(keys) < 2:
            return keys
        return [record["key"] for record in self._index.records(keys) if self._mark(record) == mark]

    def _mark(self, record: dict[str, Any]) -> str:
        return mark_of(record, [(self._axis.ids[at], share) for at, share in self._index.topics_of(record["key"])])

    def _table_rows(self, keys: np.ndarray, carried: list[str]) -> pa.Table:
        """As much of the documents' rows as the export needs."""
        rows = []
        index = self._index
        for record, probabilities, version, fit in zip(
            index.records(keys), index.path_probability[keys], index.labelled_by(keys), index.fit[keys], strict=True
        ):
            steps = zip(record["path"], probabilities.tolist(), strict=False)
            topics = [{"topic": topic, "probability": probability} for topic, probability in steps]
            whole = {"fit": None if np.isnan(fit) else fit}  # The record's is rounded.
            rows.append(record | whole | record["columns"] | {"topics": topics, "labelled_by": version})
        kinds = {name: self.table.schema.field(name).type if name == "fit" else pa.string() for name in carried}
        return pa.Table.from_pylist(rows, pa.schema([*LABELS, *kinds.items()]))

    def _page(self, selection: Selection, keys: np.ndarray, offset: int, limit: int) -> dict[str, Any]:
        documents = self._index.records(keys[offset : offset + limit], self._selector.depth(selection))
        return {"total": len(keys), "offset": offset, "limit": limit, "sort": selection.order, "documents": documents}

    def _nearest(self, mixture: np.ndarray, count: int, without: int | None = None) -> list[dict[str, Any]]:
        """Documents that share no topic with the mixture are not listed."""
        closeness = self._index.closeness(mixture)
        if without is not None:
            closeness[without] = 0
        keys = self._index.by_id[closeness[self._index.by_id] > 0]
        if len(keys) > count > 0:
            keys = keys[closeness[keys] >= np.partition(closeness[keys], -count)[-count]]
        keys = keys[np.argsort(-closeness[keys], kind="stable")[:count]]
        distances = np.sqrt(np.maximum(1 - closeness[keys], 0)).tolist()
        pairs = zip(self._index.records(keys), distances, strict=True)
        return [record | {"distance": round(distance, 4)} for record, distance in pairs]

    def _count_by_topic(self, keys: np.ndarray | slice) -> np.ndarray:
        """Topics: how many of the documents' paths go through each. Unclear documents are in no topic's count."""
        steps = self._index.path[keys][self._index.is_ok[keys]].ravel()
        return np.bincount(steps + 1, minlength=len(self._topics) + 1)[1:]

    def _matching_topics(self, terms: list[str], keys: np.ndarray) -> list[dict[str, Any]]:
        """The topics that the words belong to, that hold the matching documents, or that have the words as a name."""
        shares = np.array([topic.share for topic in self._topics])
        scores = np.zeros(len(shares))
        for term in terms:
            scores += _surprise(self._topics_of_term(term, shares), shares) / len(terms)
        counts = self._count_by_topic(keys)
        # Two imagined matches in no topic keep a single match from outweighing the words.
        scores += _surprise(counts / (len(keys) + 2), self._counts / max(self._index.size, 1))
        wanted = {word for term in terms for word in term.casefold().split()}
        for at, topic in enumerate(self._topics):
            if wanted and wanted <= {topic.id.casefold(), *topic.name.casefold().replace(",", " ").split()}:
                scores[at] += 1
        best = np.argsort(-scores, kind="stable")[:_TOPIC_HITS]
        return [
            self.tree.named(at) | {"score": round(float(scores[at]), 4), "documents": int(counts[at])}
            for at in best
            if scores[at] > _LEAST_HIT * scores.max()
        ]

    def _topics_of_term(self, term: str, shares: np.ndarray) -> np.ndarray:
        """Topics: p(t|term) on each level, over every token that holds the term in any form."""
        rows = self._index.vocabulary_rows(self._selector.matcher.all_of([term]))
        phi = [summed_rows(level.inference.phi, rows)[: len(level.psi)] for level in self.model.levels]
        joint = np.concatenate(phi) * shares
        return joint / np.maximum(np.bincount(self._axis.depths, joint), 1e-30)[self._axis.depths]


def _surprise(seen: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Each topic's term of the Kullback-Leibler divergence, or 0. It ranks broad and narrow topics on one scale."""
    return np.maximum(xlogy(seen, seen / np.maximum(usual, 1e-12)), 0)
