"""Which rows count for which topics, in a table that several versions of a model have labelled.

A row cannot have a topic that was born after the version that labelled it. So versions fall into eras, numbered from
0, which the births divide. A topic counts the rows of its own era and of later ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.comparison.statistics import Moments
from hartm_spark.model.hierarchy import Hierarchy, Topic
from hartm_spark.model.record import Birth
from hartm_spark.text.tokens import LABELLED_BY


@dataclass(frozen=True)
class Eras:
    """Its columns are the subject topics, and then each of `origins` once more, with its offspring given back."""

    versions: list[str]  # the model's earlier ones
    version_eras: np.ndarray  # (versions + 1,): the last is for the model's own, and for any other
    firsts: np.ndarray  # (columns,): the first era whose rows count
    origins: np.ndarray  # the topics that lost a part between some of their rows and others
    offspring: sp.csr_array  # topics x origins: how much of each topic was that origin's

    @classmethod
    def of(cls, model: Hierarchy, present: Iterable[str | None]) -> Self:
        """`present` are the versions that labelled the rows. A birth from before all of them changes nothing."""
        versions = model.record.earlier_versions
        births = model.record.births
        place_of = {version: place for place, version in enumerate(versions)}
        places = np.unique([place_of.get(version or "", len(versions)) for version in present] or [len(versions)])
        # A birth takes effect at the first version that has both the topic and rows.
        after = {topic: int(np.searchsorted(places, birth.since)) for topic, birth in births.items()}
        cuts = np.unique([0, *after.values()])
        born = {topic: int(np.searchsorted(cuts, first)) for topic, first in after.items()}
        version_eras = np.searchsorted(cuts, np.searchsorted(places, np.arange(len(versions) + 1)), "right") - 1
        firsts = np.array([born.get(topic.id, 0) for topic in model.subjects])
        origins, offspring = _offspring(model.subjects, births, born)
        return cls(versions, version_eras, np.concatenate([firsts, firsts[origins]]), origins, offspring)

    @property
    def topics(self) -> int:
        return self.offspring.shape[0]

    @property
    def places(self) -> np.ndarray:
        """(columns,): the place of the topic that each stands for."""
        return np.concatenate([np.arange(self.topics), self.origins])

    @property
    def settled(self) -> np.ndarray:
        """(topics,): the first era in whose rows a topic means what it does today, with no offspring inside it."""
        found = self.firsts[: self.topics].copy()
        children, columns = self.offspring.nonzero()
        np.maximum.at(found, self.origins[columns], self.firsts[children])
        return found

    def of_rows(self, rows: pa.Table) -> np.ndarray:
        if LABELLED_BY not in rows.column_names:
            return np.full(len(rows), self.version_eras[-1])
        places = pc.index_in(rows[LABELLED_BY].cast(pa.string()), pa.array(self.versions, pa.string()))
        return self.version_eras[places.fill_null(-1).to_numpy()]

    def columns(self, theta: sp.csr_array) -> sp.csr_array:
        """Documents x columns, from documents x topics."""
        if not len(self.origins):
            return theta
        given_back = theta[:, self.origins] + theta @ self.offspring
        return sp.csr_array(sp.hstack([theta, given_back], format="csr"))

    def sums(self, membership: sp.csr_array, theta: sp.csr_array, rows: pa.Table) -> "Sums":
        """`membership` is cells x documents, and `theta` documents x topics."""
        last = self.firsts.max()
        row_eras = np.minimum(self.of_rows(rows), last)
        theta = self.columns(theta)
        if last:  # An edit may have carried old rows onto new topics, by estimate.
            counts = np.repeat(row_eras, np.diff(theta.indptr)) >= self.firsts.take(theta.indices)
            theta = sp.csr_array((theta.data * counts, theta.indices, theta.indptr), theta.shape)
        in_era = sp.csr_array((np.ones(len(rows)), row_eras, np.arange(len(rows) + 1)), (len(rows), last + 1))
        return Sums(Moments.of(membership, theta), (membership @ in_era).toarray())

    def by_era(self, sums: "Sums", topics: np.ndarray) -> Iterator[tuple[int, np.ndarray, Moments]]:
        """Each era, those of these topics' columns that begin with it, and their sums over the rows that count."""
        wanted = np.isin(self.places, topics)
        for era in np.unique(self.firsts[wanted]).tolist():
            own = np.flatnonzero(wanted & (self.firsts == era))
            documents = sums.documents[:, era:].sum(1)
            yield era, own, Moments(documents, sums.moments.sums[:, own], sums.moments.squares[:, own])

    def splits(self, topics: list[Topic]) -> dict[str, list[str]]:
        """By the id of an origin, those of the topics that took a part of it."""
        found = defaultdict(list)
        for place, column in zip(*self.offspring.nonzero(), strict=True):
            found[topics[self.origins[column]].id].append(topics[place].id)
        return dict(found)


@dataclass(frozen=True)
class Sums:
    """Over each cell, and then over all documents as one more cell."""

    moments: Moments  # of the columns. Its `documents` are those of all eras.
    documents: np.ndarray  # cells x eras

    def __add__(self, other: Self) -> Self:
        return type(self)(self.moments + other.moments, self.documents + other.documents)


def _offspring(
    topics: list[Topic], births: Mapping[str, Birth], born: Mapping[str, int]
) -> tuple[np.ndarray, sp.csr_array]:
    """The places of the origins, and topics x origins: how much of each topic goes back to each. `born` are eras."""
    place_of = {topic.id: place for place, topic in enumerate(topics)}
    descendants: dict[str, Counter] = defaultdict(Counter)  # by a topic's id, the shares of others, by their places
    lost: dict[int, Counter] = defaultdict(Counter)  # the same, by its place, of those that some of its rows lack
    for child in sorted(births, key=lambda topic: -births[topic].since):  # So a chain of splits is followed back.
        line = descendants[child] + Counter({place_of[child]: 1} if child in place_of else {})
        for origin, share in births[child].origins.items():
            part = {place: share * weight for place, weight in line.items()}
            descendants[origin].update(part)
            if origin in place_of and born[child] > born.get(origin, 0):
                lost[place_of[origin]].update(part)
    # A topic of a lower level took nothing from its parent, whose probability is as it was.
    cells = [
        (place, origin, share)
        for origin, shares in lost.items()
        for place, share in shares.items()
        if share > 0 and topics[place].level == topics[origin].level
    ]
    places, sources, values = np.array(cells).reshape(-1, 3).T
    origins, columns = np.unique(sources.astype(int), return_inverse=True)
    return origins, sp.csr_array((values, (places.astype(int), columns)), (len(topics), len(origins)))
