"""What the search for copies knows of each text."""

from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.corpus.copies.sketches import BINS, sketches_of
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.text.tokens import TokenBatch, text_keys

_NO_DAY = np.iinfo(np.int32).max


class Texts(NamedTuple):
    """Each is (texts,), but the sketches (texts, BINS). The id and the day are those of a text's first document."""

    keys: np.ndarray
    documents: np.ndarray
    days: np.ndarray
    ids: pa.Array
    sketches: np.ndarray

    def take(self, places: np.ndarray) -> Self:
        return type(self)(*(part.take(places) if part is self.ids else part[places] for part in self))

    @classmethod
    def joined(cls, parts: list[Self], bins: int = BINS) -> Self:
        keys, documents, days = (np.zeros(0, kind) for kind in (np.uint64, np.int64, np.int32))
        none = cls(keys, documents, days, pa.array([], pa.large_string()), np.zeros((0, bins), np.uint8))
        columns = zip(none, *parts, strict=True)
        return cls(*(pa.concat_arrays(one) if one[0] is none.ids else np.concatenate(one) for one in columns))

    def firsts(self, groups: np.ndarray) -> np.ndarray:
        """The place of each group's original, in the groups' order: the earliest, or else the one of the lowest id."""
        order = {"group": groups, "day": self.days, "length": pc.binary_length(self.ids), "id": self.ids}
        table = pa.table(order | {"key": self.keys, "sketch": self.sketches.sum(1)})
        places = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
        return places[are_firsts(groups[places])]


def sketched(pipeline: Pipeline, batch: TokenBatch) -> Texts:
    text = pipeline.text_of(batch)
    if text is None or text.joined is None:
        return Texts.joined([])
    counted = ~pipeline.are_stop_words(text.tokens) & (pc.binary_length(text.tokens).to_numpy() > 0)
    sketches, long_enough = sketches_of(text, counted, ~pc.utf8_is_digit(text.tokens).to_numpy(False))
    days = np.full(len(batch), _NO_DAY, np.int32)
    if "date" in batch.columns.column_names:
        days = batch.columns["date"].cast(pa.int32()).fill_null(_NO_DAY).to_numpy()
    ids = batch.columns["id"].combine_chunks().cast(pa.large_string())
    every = Texts(text_keys(batch.document_keys), np.ones(len(batch), np.int64), days, ids, sketches)
    return every.take(np.flatnonzero(long_enough))


def distinct_texts(texts: Texts) -> Texts:
    """One for each key, in ascending order."""
    _, places, numbers, counts = np.unique(texts.keys, return_index=True, return_inverse=True, return_counts=True)
    repeated = np.flatnonzero(counts[numbers] > 1)
    places[counts > 1] = repeated[texts.take(repeated).firsts(numbers[repeated])]
    return texts.take(places)._replace(documents=counts)


def are_firsts(ascending: np.ndarray) -> np.ndarray:
    """Which differ from the one before."""
    return np.append(np.ones(min(len(ascending), 1), bool), ascending[1:] != ascending[:-1])
