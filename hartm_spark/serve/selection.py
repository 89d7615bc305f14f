"""Choose documents by topic, words, date and fields, and put them in order. assets/catalogue.js does so in a report."""

import datetime
from collections import defaultdict
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from hartm_spark.analysis.documents.fields import Field
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.serve.full_text import all_of, any_form
from hartm_spark.serve.index import Index
from hartm_spark.views.graph import subject
from hartm_spark.views.listing import NO_DATE, STATUSES, basis_points, no_field, no_status
from hartm_spark.views.search import AS_TYPED, SPACES, QueryReader, caseless, wanted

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
    def typed(self) -> str:
        """The query without the white space around it."""
        return self.query.strip(SPACES)

    @property
    def order(self) -> Sort:
        return self.sort or ("relevance" if self.typed else "typical" if self.topic else "id")


class Selector:
    def __init__(self, model: Hierarchy, index: Index, fields: list[Field]) -> None:
        self._model = model
        self._index = index
        self._axis = TopicAxis.of(model)
        self._fields = [field.name for field in fields]
        self.terms = QueryReader(model.pipeline.lemmas).terms

    def depth(self, selection: Selection) -> int:
        """The level of the selection's topic, counted from 0; the lowest if it has none."""
        return subject(self._model, selection.topic).level - 1 if selection.topic else -1

    def mask(self, selection: Selection) -> np.ndarray:
        """Rows of the index: whether each is selected."""
        return self._meets_conditions(selection) & self._matches(selection.typed)

    def rows(self, selection: Selection) -> np.ndarray:
        """The selected rows of the index, in order."""
        index = self._index
        matches = self._matches(selection.typed)
        chosen = matches & self._meets_conditions(selection)
        order = index.by_title if selection.order == "title" else index.by_id
        rows = order[chosen[order]]
        match selection.order:
            case "typical":
                # A text of two words is all one topic, so the probability alone would put the emptiest first.
                scores = basis_points(index.path_probability[rows, self.depth(selection)]) * index.fullness[rows]
            case "relevance" if selection.typed:
                scores = self._relevance(selection.typed, int(np.count_nonzero(matches)))[rows]
            case "newest" | "oldest":
                days = index.day[rows]
                scores = np.where(days == NO_DATE, -np.inf, days if selection.order == "newest" else -days)
            case _:
                return rows
        return rows[np.argsort(-scores, kind="stable")]

    def other_spellings(self, selection: Selection) -> list[str]:
        """The filters that differ from the selection's only in spelling, and would add documents."""
        others = {
            f"{field}:{spelling}"
            for field, values in self._by_field(selection.filters).items()
            for value in values
            for spelling in self._index.spellings(field, value)
            if spelling not in values
        }
        return sorted(others)

    def field(self, name: str) -> str | None:
        """The field with this name, in any letter case."""
        alike = (field for field in self._fields if caseless(field) == caseless(name))
        return name if name in self._fields else next(alike, None)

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
                raise no_status(selection.status)
            chosen &= index.status == STATUSES.index(selection.status)
        for field, values in self._by_field(selection.filters).items():
            chosen &= self._mask(*(index.with_value(field, value) for value in values))
        return chosen

    def _by_field(self, filters: tuple[str, ...]) -> dict[str, set[str]]:
        """Each field's wanted values, as the documents spell them."""
        values: dict[str, set[str]] = defaultdict(set)
        for text in filters:
            field, value = self._field_and_value(text)
            spellings = self._index.spellings(field, value)
            # "US" and "us" are two groups of a comparison, and a link from one must list that one.
            values[field].update([value] if value in spellings else spellings)
        return values

    def _field_and_value(self, text: str) -> tuple[str, str]:
        """A field's name may itself hold a colon, as "dc:creator" does, so the longest name wins."""
        for at in reversed(range(len(text))):
            if text[at] == ":" and (field := self.field(text[:at])):
                return field, text[at + 1 :]
        raise no_field(text, self._fields)

    def _matches(self, query: str) -> np.ndarray:
        index = self._index
        if not query:
            return np.ones(index.size, bool)
        terms = self.terms(query)
        matches = (
            self._mask(index.matching(all_of(wanted(terms)))) if wanted(terms) else np.full(index.size, bool(terms))
        )
        if excluded := [any_form(term) for term in terms if term.is_excluded]:
            matches[index.matching(" OR ".join(excluded))] = False
        matches[index.with_id(query)] = True
        return matches

    def _relevance(self, query: str, matches: int) -> np.ndarray:
        """Documents: a score. A document whose id is the query comes first."""
        index = self._index
        terms = wanted(self.terms(query))
        words = all_of(terms)
        if not words:
            scores = np.zeros(index.size, np.float32)
        elif matches <= _MOST_SCORED:
            scores = index.relevance(words)
            scores[index.matching(all_of([replace(term, keys=term.keys[:1]) for term in terms]))] += AS_TYPED
        else:
            scores = index.fullness.astype(np.float32)
            scores[index.matching(f"{{id title}} : ({words})")] += 200
        scores[index.with_id(query)] = np.inf
        return scores

    def _mask(self, *row_arrays: np.ndarray) -> np.ndarray:
        mask = np.zeros(self._index.size, bool)
        for rows in row_arrays:
            mask[rows] = True
        return mask
