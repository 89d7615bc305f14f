"""Match a run's documents with the rows that a model has: which are new, come again, or replace a row."""

from typing import NamedTuple, Self

import numpy as np

from hartm_spark.corpus.identity import Marks, among
from hartm_spark.numeric import is_in

SHORT = 8  # tokens. Different people write so short a text alike.


class Origins(NamedTuple):
    """What helps to tell whether a document without an id has come again. Each array is (documents,)."""

    lengths: np.ndarray  # in tokens
    files: np.ndarray  # a hash of the file that its derived id names


class Overlap(NamedTuple):
    is_known: np.ndarray  # (documents,): the model has counted it
    is_unwritten: np.ndarray  # (documents,): its old row stays, and it gets no new one
    dropped: Marks  # the old rows that new ones replace
    replaced: Marks  # those among them that had another text

    @classmethod
    def of(cls, given: Marks, chosen: np.ndarray, origins: Origins, met: Marks, old_rows: int) -> Self:
        """Only the `chosen` documents take part.

        `met` has those of the `old_rows` that share an identity with a given document.
        """
        some = given.take(chosen)
        origins = Origins(origins.lengths[chosen], origins.files[chosen])
        found = cls._of_all(some, origins, met.take(is_in(met.identities, some.identities)), old_rows)
        is_known, is_unwritten = np.zeros((2, len(chosen)), bool)
        is_known[chosen] = found.is_known
        is_unwritten[chosen] = found.is_unwritten
        return found._replace(is_known=is_known, is_unwritten=is_unwritten)

    def leaving_rows(self) -> Self:
        """The known documents get no new rows, and their old ones stay."""
        return self._replace(is_unwritten=self.is_known, dropped=Marks.joined([]))

    def joined(self, other: Self) -> Self:
        """With the overlap of the same documents and other rows."""
        masks = self.is_known | other.is_known, self.is_unwritten | other.is_unwritten
        return type(self)(
            *masks, Marks.joined([self.dropped, other.dropped]), Marks.joined([self.replaced, other.replaced])
        )

    @classmethod
    def _of_all(cls, given: Marks, origins: Origins, met: Marks, old_rows: int) -> Self:
        met = _without_chance_matches(given, origins.lengths, met, old_rows)
        distinct, groups, copies = np.unique(given.contents, return_inverse=True, return_counts=True)
        rows = _occurrences(distinct, met.contents)

        # A text that comes three times and has two rows is two known documents and a new one. But files may overlap.
        wanted = np.where(rows > 0, np.maximum(rows, _most_in_one_file(groups, origins.files)), copies)
        counted = _occurrences(distinct, met.contents[met.is_counted])
        rank = np.empty(len(groups), np.int64)
        rank[np.lexsort((given.ids, groups))] = np.arange(len(groups)) - np.repeat(np.cumsum(copies) - copies, copies)
        is_surplus = rank >= wanted[groups]
        is_known = is_in(given.copies, given.copies[rank < counted[groups]]) | is_surplus

        # If only some copies of a text without an id come again, nothing says which. Their rows stay as they are.
        is_partial = ~given.has_id & (copies < rows)[groups]
        is_relabelled = is_in(met.contents, given.contents[~is_partial])
        # An id that has several rows does not say which of them to replace.
        is_replaced = ~among(met.contents, distinct) & (_occurrences(met.identities, met.identities) == 1)
        return cls(is_known, is_partial | is_surplus, met.take(is_replaced | is_relabelled), met.take(is_replaced))


def _most_in_one_file(groups: np.ndarray, files: np.ndarray) -> np.ndarray:
    """(groups,): how many of a group's documents the file has that has the most. Both are (documents,)."""
    _, firsts, counts = np.unique(files + groups.astype(np.uint64), return_index=True, return_counts=True)
    most = np.zeros(groups.max(initial=-1) + 1, np.int64)
    np.maximum.at(most, groups[firsts], counts)
    return most


def _without_chance_matches(given: Marks, lengths: np.ndarray, met: Marks, old_rows: int) -> Marks:
    """A short text without an id, such as "thanks", has come again only if the input does overlap the old ones.

    It does if one side holds all of the other, or if the longer texts are known about as often as the short ones.
    """
    is_known = is_in(given.contents, met.contents)
    is_short = ~given.has_id & (lengths <= SHORT)
    is_long = ~given.has_id & ~is_short
    if not is_known[is_short].any() or is_known[~given.has_id].all() or len(met.contents) == old_rows:
        return met
    short, firsts = np.unique(given.contents[is_short], return_index=True)
    if is_long.any() and is_known[is_long].mean() >= is_known[is_short][firsts].mean() / 2:
        return met
    return met.take(~among(met.contents, short))


def _occurrences(wanted: np.ndarray, values: np.ndarray) -> np.ndarray:
    """How often each of `wanted` is among the values."""
    values = np.sort(values)
    return np.searchsorted(values, wanted, "right") - np.searchsorted(values, wanted)
