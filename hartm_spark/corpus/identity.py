"""What makes a document the same one in another run."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from hartm_spark.numeric import scramble
from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import KEY, UNCOUNTED, look_given, string_hashes, with_id_bit


def identities(columns: pa.Table, keys: np.ndarray) -> np.ndarray:
    """(documents,): a hash of the id that the input gave, or else of the text and the date.

    `columns` has `id` and perhaps `date`. `keys` are `TokenBatch.document_keys`.
    """
    by_text = keys & ~np.uint64(UNCOUNTED)
    if "date" in columns.column_names:
        by_text += columns["date"].cast(pa.int32()).fill_null(0).to_numpy().astype(np.uint64)
    return np.where(keys & np.uint64(1), string_hashes(columns["id"].combine_chunks()), scramble(by_text))


class Marks(NamedTuple):
    """Hashes that stand for documents, or for rows of a table. Each array is (documents,)."""

    identities: np.ndarray
    contents: np.ndarray  # of the identity and the text
    ids: np.ndarray  # of the id, given or not
    has_id: np.ndarray  # whether the input gave it
    is_counted: np.ndarray  # for a row, whether the model has learnt from it

    @classmethod
    def of(cls, columns: pa.Table, keys: np.ndarray) -> Self:
        found = identities(columns, keys)
        ids = string_hashes(columns["id"].combine_chunks())
        contents = scramble(found + scramble(keys & ~np.uint64(UNCOUNTED)))
        return cls(found, contents, ids, keys & np.uint64(1) > 0, keys & np.uint64(UNCOUNTED) == 0)

    @classmethod
    def of_rows(cls, rows: pa.Table) -> Self:
        """For rows of a documents table. Those without a key match nothing."""
        return cls.of(rows, keys_of(rows))

    @classmethod
    def by_text(cls, columns: pa.Table, keys: np.ndarray) -> Self:
        """As if no id had been given."""
        return cls.of(columns, keys & ~np.uint64(1))

    @classmethod
    def by_snippet(cls, columns: pa.Table, has_id: np.ndarray | bool, is_repeat: bool, side: int) -> Self:
        """What can be known without keys, which the tables of releases before 0.4.0 lack.

        Texts may begin alike, so where the id is derived it must be equal too, unless the whole input `is_repeat`.
        Otherwise a derived id alone proves nothing, so each `side` of the match gets hashes of its own.
        """
        ids = string_hashes(columns["id"].combine_chunks())
        texts = np.zeros(len(columns), np.uint64)
        if "snippet" in columns.column_names:
            snippets = columns["snippet"].combine_chunks()
            texts = string_hashes(snippets.fill_null("")) * snippets.is_valid().to_numpy(zero_copy_only=False)
        derived = np.where(texts, texts, ids) if is_repeat else ids + np.where(texts, texts, np.uint64(side))
        has_id = has_id & look_given(columns["id"])
        return cls.of(columns, with_id_bit(np.where(has_id, texts, derived), has_id))

    @classmethod
    def joined(cls, parts: list[Self]) -> Self:
        none = cls.of(pa.table({"id": pa.array([], pa.string())}), np.zeros(0, np.uint64))
        return cls(*map(np.concatenate, zip(none, *parts, strict=True)))

    @property
    def copies(self) -> np.ndarray:
        """Like `contents`, but different for the copies of a text whose derived ids differ."""
        return self.contents + self.ids

    def take(self, chosen: np.ndarray) -> Self:
        return type(self)(*(hashes[chosen] for hashes in self))


def keys_of(rows: pa.Table) -> np.ndarray:
    return rows[KEY].fill_null(0).to_numpy().view(np.uint64)


def among(hashes: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which hashes are in a sorted array."""
    return places_in(known, hashes) >= 0
