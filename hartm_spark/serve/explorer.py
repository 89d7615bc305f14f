"""The answers of the JSON API that need the index, with no HTTP in them."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy.special import xlogy

from hartm_spark.analysis.documents.fields import fields_of, tells_nothing
from hartm_spark.analysis.queries import UNCLEAR, DocumentTable, TopicAxis
from hartm_spark.em.topic_sums import summed_rows
from hartm_spark.errors import InputError, listing
from hartm_spark.serve.colouring import spans
from hartm_spark.serve.comparing import comparer, comparison_choices
from hartm_spark.serve.excerpts import excerpt
from hartm_spark.serve.full_text import any_form
from hartm_spark.serve.index import Index
from hartm_spark.serve.map import DocumentMap
from hartm_spark.serve.selection import Selection, Selector
from hartm_spark.serve.tree import MOST_CHARACTERS, Tree
from hartm_spark.views.documents import LABELS, carried_columns, documents_sheet
from hartm_spark.views.listing import NO_DATE, STATUSES
from hartm_spark.views.page.catalogue import mark_of
from hartm_spark.views.search import Term, key_of, wanted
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
        self.tree = tree
        self.model = model = tree.model
        self.table = table
        self.size = index.size
        self._index = index
        self._axis = TopicAxis.of(model)
        self._topics = model.subjects
        self._fields = [field for field in fields_of(model, table.schema) if not tells_nothing(model, field)]
        self._selector = Selector(model, index, self._fields)
        self.map = DocumentMap(self._axis, index, self._selector)
        self._counts = self._count_by_topic(slice(None))
        self.compare = comparer(model, table, is_current)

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
        return {
            "documents": index.size,
            "labelled": int(np.count_nonzero(index.path[:, 0] >= 0)),
            "unclear": int(np.count_nonzero(index.status == STATUSES.index(UNCLEAR))),
            "text": "full" if index.has_whole_texts else "snippets" if index.has_any("snippet") else "none",
            "titles": index.has_any("title"),
            "dates": {"first": str(days.min()), "last": str(days.max())} if len(days) else None,
            "levels": len(self.model.levels),
            "fields": fields,
            **comparison_choices(fields, has_dates=bool(len(days) and days.min() < days.max())),
        }

    def values(self, field: str, containing: str) -> dict[str, Any]:
        if not (name := self._selector.field(field)):
            raise InputError(f"no field {field!r}; there are {listing(one.name for one in self._fields)}")
        return {"values": self._index.values(name, containing, _VALUES)}

    def topics(self) -> dict[str, Any]:
        pairs = zip(self.tree.topics()["topics"], self._counts.tolist(), strict=True)
        return {"topics": [topic | {"documents": count} for topic, count in pairs]}

    def documents(self, selection: Selection, offset: int, limit: int) -> dict[str, Any]:
        return self._page(selection, self._selector.rows(selection), offset, limit)

    def search(self, selection: Selection, offset: int, limit: int) -> dict[str, Any]:
        rows = self._selector.rows(selection)
        terms = self._selector.terms(selection.query)
        counts = self._count_by_topic(rows)
        page = self._page(selection, rows, offset, limit)
        forms = ([term.text.rstrip("*"), *page["forms"].get(term.text, ())] for term in wanted(terms))
        return page | {
            "topics": self._matching_topics(terms, counts, len(rows)) if selection.typed else [],
            "terms": [form for own in forms for form in own],
            "counts": {self._axis.ids[at]: int(counts[at]) for at in np.flatnonzero(counts)},
        }

    def download(self, selection: Selection) -> Iterator[bytes]:
        """The selection as CSV. A bad selection is refused here, before the first byte is sent."""
        rows = self._selector.rows(selection)
        carried = carried_columns(self.table.schema)
        if "snippet" in self.table.columns:  # Evidence is downloaded to be read.
            carried.append("snippet")
        starts = range(0, len(rows), _DOWNLOAD_ROWS)
        batches = (self._table_rows(rows[start : start + _DOWNLOAD_ROWS], carried) for start in starts)
        return csv_chunks(documents_sheet(self.model, carried, batches))

    def document(self, key: int | None, document_id: str | None, mark: str | None = None) -> dict[str, Any]:
        index = self._index
        if (key is None) == (document_id is None):
            raise InputError("give either a key or an id")
        if key is None:
            key = min(self._keys_with_id(document_id or "", mark), default=index.size)
        if not 0 <= key < index.size:
            raise NotFound(f"there is no document {key if document_id is None else document_id!r}")
        row = int(index.by_id[key])
        record = index.records([row])[0]
        whole = index.whole_text(row, MOST_CHARACTERS + 1)
        texts = {"full": whole, "snippet": record["snippet"], "title": record["title"]}
        kind, text = next(((kind, text) for kind, text in texts.items() if text), ("none", ""))
        mixture = index.mixture(row)
        return record | {
            "topics": self.tree.listed(index.topics_of(row)),
            "labelled_by": index.labelled_by([row])[0] or self.model.version,
            "namesakes": max(len(index.with_id(record["id"])) - 1, 0),
            "place": index.place[row, :2].tolist() if record["path"] else None,
            "text_kind": kind,
            "truncated": len(text) > MOST_CHARACTERS,
            "spans": spans(self.model, text[:MOST_CHARACTERS], mixture),
            "similar": self._nearest(mixture, _SIMILAR, without=row),
        }

    def label(self, text: str, top: int) -> dict[str, Any]:
        answer, mixture = self.tree.labelled(text)
        return answer if mixture is None else answer | {"similar": self._nearest(mixture, top)}

    def _keys_with_id(self, document_id: str, mark: str | None) -> list[int]:
        rows: list[int] = self._index.with_id(document_id).tolist()
        if mark is not None and len(rows) > 1:
            pairs = zip(rows, self._index.records(rows), strict=True)
            rows = [row for row, record in pairs if self._mark(row, record) == mark]
        return [int(self._index.key_of[row]) for row in rows]

    def _mark(self, row: int, record: dict[str, Any]) -> str:
        return mark_of(record, [(self._axis.ids[at], share) for at, share in self._index.topics_of(row)])

    def _table_rows(self, rows: np.ndarray, carried: list[str]) -> pa.Table:
        """As much of the documents' rows as the export needs."""
        records = []
        index = self._index
        for record, probabilities, version, fit in zip(
            index.records(rows), index.path_probability[rows], index.labelled_by(rows), index.fit[rows], strict=True
        ):
            steps = zip(record["path"], probabilities.tolist(), strict=False)
            topics = [{"topic": topic, "probability": probability} for topic, probability in steps]
            whole = {"fit": None if np.isnan(fit) else fit}  # The record's is rounded.
            records.append(record | whole | record["columns"] | {"topics": topics, "labelled_by": version})
        kinds = {name: self.table.schema.field(name).type if name == "fit" else pa.string() for name in carried}
        return pa.Table.from_pylist(records, pa.schema([*LABELS, *kinds.items()]))

    def _page(self, selection: Selection, rows: np.ndarray, offset: int, limit: int) -> dict[str, Any]:
        shown = rows[offset : offset + limit]
        documents = self._index.records(shown, self._selector.depth(selection))
        terms = self._selector.terms(selection.query)
        for row, document in zip(shown.tolist(), documents, strict=True):
            if wanted(terms) and (text := self._index.whole_text(row)):
                document["snippet"] = excerpt(text, document["snippet"] or "", wanted(terms)) or None
        return {
            "total": len(rows),
            "offset": offset,
            "limit": limit,
            "sort": selection.order,
            "forms": {term.text: forms for term in terms if (forms := self._other_forms(term))},
            "other_spellings": self._selector.other_spellings(selection),
            "documents": documents,
        }

    def _other_forms(self, term: Term) -> list[str]:
        """Those that some document has. The others may be no words at all."""
        return [key for key in term.keys[1:] if self._index.has_match(any_form(replace(term, keys=(key,))))]

    def _nearest(self, mixture: np.ndarray, count: int, without: int | None = None) -> list[dict[str, Any]]:
        """Documents that share no topic with the mixture are not listed."""
        closeness = self._index.closeness(mixture)
        if without is not None:
            closeness[without] = 0
        rows = self._index.by_id[closeness[self._index.by_id] > 0]
        if len(rows) > count > 0:
            rows = rows[closeness[rows] >= np.partition(closeness[rows], -count)[-count]]
        rows = rows[np.argsort(-closeness[rows], kind="stable")[:count]]
        distances = np.sqrt(np.maximum(1 - closeness[rows], 0)).tolist()
        pairs = zip(self._index.records(rows), distances, strict=True)
        return [record | {"distance": round(distance, 4)} for record, distance in pairs]

    def _count_by_topic(self, rows: np.ndarray | slice) -> np.ndarray:
        """Topics: how many of the documents' paths go through each. Unclear documents are in no topic's count."""
        steps = self._index.path[rows][self._index.is_ok[rows]].ravel()
        return np.bincount(steps + 1, minlength=len(self._topics) + 1)[1:]

    def _matching_topics(self, terms: list[Term], counts: np.ndarray, matches: int) -> list[dict[str, Any]]:
        """The topics that the words belong to, that hold the matching documents, or that have the words as a name.

        `counts` has each topic's number of the `matches`.
        """
        shares = np.array([topic.share for topic in self._topics])
        scores = np.zeros(len(shares))
        for term in wanted(terms):
            scores += _surprise(self._topics_of_term(term, shares), shares) / len(wanted(terms))
        # Two imagined matches in no topic keep a single match from outweighing the words.
        scores += _surprise(counts / (matches + 2), self._counts / max(self._index.size, 1))
        excluded = [term for term in terms if term.is_excluded]
        for at, topic in enumerate(self._topics):
            label = key_of(f"{topic.id} {topic.name}")
            if wanted(terms) and all(term.is_in(label) for term in wanted(terms)):
                scores[at] += 1
            if excluded:
                shown = [label, *(key_of(token) for tokens in topic.top.values() for token in tokens)]
                scores[at] *= not any(term.is_in(key) for term in excluded for key in shown)
        best = np.argsort(-scores, kind="stable")[:_TOPIC_HITS]
        return [
            self.tree.named(at) | {"score": round(float(scores[at]), 4), "documents": int(counts[at])}
            for at in best
            if scores[at] > _LEAST_HIT * scores.max()
        ]

    def _topics_of_term(self, term: Term, shares: np.ndarray) -> np.ndarray:
        """Topics: p(t|term) on each level, over every token that holds the term in any form."""
        rows = self._index.vocabulary_rows(any_form(term))
        phi = [summed_rows(level.inference.phi, rows)[: len(level.psi)] for level in self.model.levels]
        joint = np.concatenate(phi) * shares
        return joint / np.maximum(np.bincount(self._axis.depths, joint), 1e-30)[self._axis.depths]


def _surprise(seen: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """Each topic's term of the Kullback-Leibler divergence, or 0. It ranks broad and narrow topics on one scale."""
    return np.maximum(xlogy(seen, seen / np.maximum(usual, 1e-12)), 0)
