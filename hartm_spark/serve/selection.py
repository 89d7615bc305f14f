"""Choose documents by topic, words, date and fields, and put them in order."""

import datetime
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from hartm_spark.analysis.documents.fields import Field
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.serve.full_text import Matcher, split_terms
from hartm_spark.serve.index import Index
from hartm_spark.serve.indexing import NO_DATE, STATUSES
from hartm_spark.views.graph import subject

Sort = Literal["typical", "relevance", "newest", "oldest", "title", "id"]
_MOST_SCORED = 50_000  # matches. With more, BM25 would keep the user waiting.
_EPOCH = datetime.date(1970, 1, 1)


@dataclass(frozen=True)
class Selection:
    """A document must meet every condition that is given."""

    topic: str | None = None  # which its path goes through. Unclear documents are in it only if `status` asks for them.
    query: str = ""
    first: datetime.date | None = None
    last: datetime.date | None = None
    filters: tuple[str, ...] = ()  # FIELD:VALUE; of one field's values, any will do
    status: str | None = None
    sort: Sort | None = None

    @property
    def order(self) -> Sort:
        return self.sort or ("relevance" if self.query.strip() else "typical" if self.topic else "id")


class Selector:
    def __init__(self, model: Hierarchy, index: Index, fields: list[Field]) -> None:
        self._model = model
        self._index = index
        self._axis = TopicAxis.of(model)
        self._fields = [field.name for field in fields]
        self.matcher = Matcher(model.pipeline.lemmas)

    def depth(self, selection: Selection) -> int:
        """The level of the selection's topic, counted from 0; the lowest if it has none."""
        return subject(self._model, selection.topic).level - 1 if selection.topic else -1

    def mask(self, selection: Selection) -> np.ndarray:
        """Documents: whether each is selected."""
        chosen = self._meets_conditions(selection)
        return chosen & self._matches(selection.query) if selection.query.strip() else chosen

    def keys(self, selection: Selection) -> np.ndarray:
        """The selected documents, in order."""
        index = self._index
        matches = self._matches(selection.query) if selection.query.strip() else np.ones(index.size, bool)
        chosen = matches & self._meets_conditions(selection)
        order = index.by_title if selection.order == "title" else index.by_id
        keys = order[chosen[order]]
        match selection.order:
            case "typical":
                # A text of two words is all one topic, so the probability alone would put the emptiest first.
                scores = index.path_probability[keys, self.depth(selection)] * index.fullness[keys]
            case "relevance" if selection.query.strip():
                scores = self._relevance(selection.query, int(np.count_nonzero(matches)))[keys]
            case "newest" | "oldest":
                days = index.day[keys]
                scores = np.where(days == NO_DATE, -np.inf, days if selection.order == "newest" else -days)
            case _:
                return keys
        return keys[np.argsort(-scores, kind="stable")]

    def _meets_conditions(self, selection: Selection) -> np.ndarray:
        index = self._index
        chosen = np.ones(index.size, bool)
        if selection.topic:
            position = self._axis.ids.index(subject(self._model, selection.topic).id)
            chosen &= index.path[:, self.depth(selection)] == position
            if not selection.status:
                chosen &= index.is_ok
        if selection.first:
            chosen &= index.day >= (selection.first - _EPOCH).days
        if selection.last:
            chosen &= (index.day <= (selection.last - _EPOCH).days) & (index.day != NO_DATE)
        if selection.status:
            if selection.status not in STATUSES:
                raise InputError(f"no status {selection.status!r}; there are {listing(STATUSES)}")
            chosen &= index.status == STATUSES.index(selection.status)
        for field, values in self._by_field(selection.filters).items():
            chosen &= self._mask(*(index.with_value(field, value) for value in values))
        return chosen

    def _by_field(self, filters: tuple[str, ...]) -> dict[str, set[str]]:
        values = defaultdict(set)
        for text in filters:
            # A field's name may itself hold a colon, as "dc:creator" does.
            field = max((name for name in self._fields if text.startswith(f"{name}:")), key=len, default=None)
            if field is None:
                raise InputError(f"the filter {text!r} is not FIELD:VALUE; the fields are {listing(self._fields)}")
            values[field].add(text[len(field) + 1 :])
        return values

    def _matches(self, query: str) -> np.ndarray:
        matches = self._mask(self._index.with_id(query.strip()))
        if terms := split_terms(query):
            matches[self._index.matching(self.matcher.all_of(terms))] = True
        return matches

    def _relevance(self, query: str, matches: int) -> np.ndarray:
        """Documents: a score. A document whose id is the query comes first."""
        index = self._index
        words = self.matcher.all_of(split_terms(query))
        if words and matches <= _MOST_SCORED:
            scores = index.relevance(words)
        else:
            scores = index.fullness.copy()
            if words:
                scores[index.matching(f"{{id title}} : ({words})")] += 2
        scores[index.with_id(query.strip())] = np.inf
        return scores

    def _mask(self, *key_arrays: np.ndarray) -> np.ndarray:
        mask = np.zeros(self._index.size, bool)
        for keys in key_arrays:
            mask[keys] = True
        return mask
