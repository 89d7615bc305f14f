"""The columns that are held fixed, as terms of a regression, and the column whose values are clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.analysis.comparison.columns import MOST_TALLIED, Column, Tally, as_number, find_column, hash_of, tally
from hartm_spark.analysis.queries import DocumentTable
from hartm_spark.errors import InputError, Message, Option
from hartm_spark.model.hierarchy import Hierarchy

_MOST_TERMS = 1000  # of one column. The driver inverts a matrix with a row for each.
_MOST_LEVELS = 200  # A number with no more values may be a code, such as a shop's, and each gets a term of its own,
_DOCUMENTS_PER_LEVEL = 20  # if they have so many documents on average.
_MOST_PIECES = 40  # of the broken line for any other number
_DOCUMENTS_PER_PIECE = 100


@dataclass(frozen=True)
class Categories:
    """A term for each value."""

    column: Column
    names: list[str]

    def is_given(self, rows: pa.Table) -> np.ndarray:
        return self.column.is_given(rows)

    def terms(self, rows: pa.Table) -> sp.csr_array:
        """Rows x names, of zeros and ones."""
        numbers, values = self.column.values(rows)
        places = pc.index_in(values, pa.array(self.names, pa.string())).fill_null(-1).to_numpy()
        known = places >= 0
        return sp.csr_array((np.ones(known.sum()), (numbers[known], places[known])), (len(rows), len(self.names)))


@dataclass(frozen=True)
class BrokenLine:
    """A linear spline, so that a number's effect need not be straight."""

    column: Column
    knots: np.ndarray
    is_exact: bool  # whether every value is a knot

    def is_given(self, rows: pa.Table) -> np.ndarray:
        return ~np.isnan(self.column.read(rows, as_number))

    def terms(self, rows: pa.Table) -> sp.csr_array:
        """Rows x knots: each row's weight is divided between the knots on its two sides."""
        places = np.interp(self.column.read(rows, as_number), self.knots, np.arange(len(self.knots)))
        below, above = np.floor(places).astype(int), np.ceil(places).astype(int)
        weights = np.concatenate([1 - (places - below), places - below])
        cells = np.tile(np.arange(len(rows)), 2), np.concatenate([below, above])
        return sp.csr_array((weights, cells), (len(rows), len(self.knots)))


@dataclass(frozen=True)
class Clusters:
    column: Column
    names: list[str | int]  # all of them, or more than MOST_TALLIED

    def numbers(self, rows: pa.Table, most: int) -> np.ndarray:
        """(rows,): each one's cluster, from 0 to under `most`.

        If there are more, they are pooled by hash. Pools of independent clusters are independent too, so the
        variance stays right, and the sums stay few however many authors there are.
        """
        if len(self.names) > min(most, MOST_TALLIED):
            return self.column.read(rows, lambda value: hash_of(value) % most).astype(int)
        places = {name: place for place, name in enumerate(self.names)}
        return self.column.read(rows, places.__getitem__).astype(int)


@dataclass(frozen=True)
class Controls:
    adjust: tuple[Categories | BrokenLine, ...] = ()
    clusters: Clusters | None = None

    @classmethod
    def of(
        cls, model: Hierarchy, table: DocumentTable, studied: Column, adjust: Sequence[str], cluster: str | None
    ) -> Self:
        """`studied` is the column of the groups, or the outcome."""
        held = dict.fromkeys(find_column(model, table, name, "to adjust for") for name in adjust)
        if studied in held:
            raise InputError(f"{studied.name!r} cannot be both compared and held fixed")
        terms = tuple(_held_fixed(column, tally(table, column)) for column in held)
        if cluster is None:
            return cls(terms)
        column = find_column(model, table, cluster, "to cluster by")
        if column == studied and column.field:  # A period has many days.
            raise InputError(f"{studied.name!r} cannot be both compared and the clusters")
        names = sorted(tally(table, column).counts)
        if len(names) < 2:
            raise InputError(f"{column.name!r} has one value, and it takes several to make clusters")
        return cls(terms, Clusters(column, names))

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def columns(self) -> list[Column]:
        return [one.column for one in (*self.adjust, self.clusters) if one]

    @property
    def adjusted_for(self) -> list[str]:
        return [one.column.name for one in self.adjust]

    @property
    def clustered_by(self) -> str | None:
        return self.clusters.column.name if self.clusters else None

    @property
    def cluster_count(self) -> int:
        return len(self.clusters.names) if self.clusters else 0

    def are_given(self, rows: pa.Table) -> np.ndarray:
        """(rows,): which have a value in every column."""
        given = self.clusters.column.is_given(rows) if self.clusters else np.ones(len(rows), bool)
        for one in self.adjust:
            given &= one.is_given(rows)
        return given

    def terms(self, rows: pa.Table) -> sp.csr_array:
        """Rows x terms. The first is the constant."""
        constant = sp.csr_array(np.ones((len(rows), 1)))
        return sp.csr_array(sp.hstack([constant, *(one.terms(rows) for one in self.adjust)], format="csr"))


def _held_fixed(column: Column, found: Tally) -> Categories | BrokenLine:
    if found.is_numeric:
        return BrokenLine(column, *_knots(found))
    if len(found.counts) > _MOST_TERMS:
        raise InputError(
            f"{column.name!r} has over {_MOST_TERMS:,} values, which is too many to hold fixed",
            cure=Message("if they are authors or threads, cluster by it instead: ", Option("cluster", column.name)),
        )
    return Categories(column, sorted(found.counts))


def _knots(found: Tally) -> tuple[np.ndarray, bool]:
    """The knots, and whether they are all the values."""
    numbers = np.array([as_number(value) for value in found.counts])
    counts = np.array(list(found.counts.values()))[~np.isnan(numbers)]
    numbers = numbers[~np.isnan(numbers)]
    if len(numbers) <= min(_MOST_LEVELS, counts.sum() / _DOCUMENTS_PER_LEVEL):
        return np.unique([found.low, *numbers, found.high]), True
    pieces = int(np.clip(counts.sum() // _DOCUMENTS_PER_PIECE, 1, _MOST_PIECES))
    inner = np.quantile(numbers, np.arange(1, pieces) / pieces, weights=counts, method="inverted_cdf")
    return np.unique([found.low, *inner, found.high]), False
