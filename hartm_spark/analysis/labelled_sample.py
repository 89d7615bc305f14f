"""Some documents of every topic, with their words and paths, brought to the driver in one scan."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.analysis.documents.judging import paths_of
from hartm_spark.analysis.documents.labelling import for_inference
from hartm_spark.corpus import pool
from hartm_spark.corpus.collection import ParsedCollection
from hartm_spark.corpus.discovery.common_texts import common_texts
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.numeric import is_in
from hartm_spark.text.tokens import COPY_WEIGHT, TokenBatch
from hartm_spark.tree.sorting import encoded

_TOKENS = 20_000_000  # of the sampled documents, which the driver holds
_MOST_TOKENS = 100_000_000  # where the leaves are so many that each would get too few documents
_LEAST_LENGTH = 50  # tokens. What is kept of a document besides its words takes about as much room.
_PER_LEAF = (60, 1000)  # documents. The fewest tell a fifth from a tenth, and the most 12% from 10%.
_SMALL_LEAF = 0.2  # of the mean one. Filling the sample of a smaller leaf would take labelling too many documents.
_LABELLED_TOKENS = pool.TOKENS  # No more are labelled for the sample, unless a small leaf would get too few documents.
_ENTRY_BYTES = 5  # a word's number and a flag


@dataclass(frozen=True)
class LabelledSample:
    """Distinct documents, in an order that their content fixes. Those that get no path are left out."""

    hashes: np.ndarray  # (documents,)
    words: sp.csr_array  # (documents, words): whether it has the word
    paths: np.ndarray  # (documents, levels): its topic's column on each level, as in the documents table
    chances: np.ndarray  # (documents,): with which it was drawn
    copies: np.ndarray  # (documents,): how many documents are this one; those that are marked as copies weigh less

    @classmethod
    def of(cls, model: Hierarchy, collection: ParsedCollection) -> Self:
        """About as many documents of each leaf, so a small one is taken whole."""
        census = collection.census
        leaves = model.levels[-1].shares
        length = max(census.entries / census.documents, _LEAST_LENGTH)
        one_of_each = length * len(leaves)
        per_leaf = min(np.clip(_TOKENS / one_of_each, *_PER_LEAF), _MOST_TOKENS / one_of_each)
        labelled = max(_LABELLED_TOKENS / length, _PER_LEAF[0] * len(leaves) / _SMALL_LEAF)
        chances = np.minimum(per_leaf / np.maximum(leaves, _SMALL_LEAF / len(leaves)), labelled) / census.documents
        chances = np.minimum(chances, 1)
        # A draw by content would take all the copies of a text or none, so the commonest texts are always taken.
        common = np.array(list(common_texts(collection) if chances.min() < 1 else ()), np.uint64)
        size = math.ceil(_ENTRY_BYTES * length * float(chances @ leaves))
        of_batch = partial(cls._of_batch, for_inference(model), chances, common)
        return cls._joined(collection.for_sample(chances.max()).gather(of_batch, size))

    def members(self, depth: int, column: int) -> np.ndarray:
        """The documents whose path holds a topic."""
        order, columns = self._by_topic[depth]
        return order[slice(*columns.searchsorted(np.array([column, column + 1], columns.dtype)))]

    @cached_property
    def _by_topic(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(np.argsort(columns, kind="stable"), np.sort(columns)) for columns in self.paths.T]

    @cached_property
    def counts(self) -> np.ndarray:
        """(documents,): how many of the collection's each stands for."""
        return self.copies / self.chances

    @cached_property
    def total(self) -> float:
        return float(self.counts.sum())

    @cached_property
    def in_documents(self) -> np.ndarray:
        """(words,): how many of the collection's documents have each."""
        return self.counts @ self.words

    @classmethod
    def _of_batch(cls, model: Hierarchy, by_leaf: np.ndarray, common: np.ndarray, batch: TokenBatch) -> Self:
        is_common = is_in(batch.keys, common)
        draws = np.where(is_common, 0, pool.draws(batch))
        labelled = draws < by_leaf.max()
        batch = batch.take(labelled)
        counts = encoded(model, batch)
        paths, known = paths_of(model, counts)
        chances = np.where(is_common[labelled], 1, by_leaf[paths[:, -1]])
        words = counts.matrix(len(model.pipeline)).astype(bool)
        # Only documents that are alike in all that the sample keeps are counted as copies.
        hashes = counts.content_hashes() + counts.keys + paths[:, -1].astype(np.uint64)
        every = cls(hashes, words, paths, chances, batch.factors(COPY_WEIGHT))
        return every._distinct(np.flatnonzero(known & (draws[labelled] < chances)))

    @classmethod
    def _joined(cls, parts: list[Self]) -> Self:
        names = ("hashes", "paths", "chances", "copies")
        arrays = {name: np.concatenate([getattr(part, name) for part in parts]) for name in names}
        every = cls(words=sp.vstack([part.words for part in parts], "csr"), **arrays)
        return every._distinct(np.arange(len(every.hashes)))

    def _distinct(self, documents: np.ndarray) -> Self:
        """Only these documents, with their copies added up."""
        hashes, firsts, places = np.unique(self.hashes[documents], return_index=True, return_inverse=True)
        copies = np.bincount(places, self.copies[documents].astype(np.float64))
        kept = documents[firsts]
        return type(self)(hashes, self.words[kept], self.paths[kept], self.chances[kept], copies)
