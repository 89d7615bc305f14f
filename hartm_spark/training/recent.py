"""A bounded sample of the latest documents. A subject that no single update shows may show in it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.init.start import Starter
from hartm_spark.model import memory
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.numeric import random_by_content

_DOCUMENTS = 6000  # A subject with half a per cent of them has 30, which show its words.
_ENTRIES = 1_000_000  # Long documents are fewer, so that time and memory stay small.
_LEAST_UPDATES = 4  # One update fills at most this part of the sample, so that it shows what lasts.
_DRAW = 27  # the purpose of the random numbers


class BagsOfWords:
    """The sums over some documents' bags of words."""

    counts: sp.csr_array  # (documents, main words)

    @cached_property
    def frequencies(self) -> np.ndarray:
        """(main words,): how many documents have each."""
        return np.bincount(self.counts.indices, minlength=self.counts.shape[1])

    @cached_property
    def n_w(self) -> np.ndarray:
        """(main words,)"""
        return np.bincount(self.counts.indices, self.counts.data, self.counts.shape[1])


@dataclass(frozen=True)
class Recent(BagsOfWords):
    """The newest documents come first."""

    counts: sp.csr_array  # (documents, main words)
    ages: np.ndarray  # (documents,): how many updates ago each came; 0 for this one
    weights: np.ndarray  # (documents,): how many documents of its update each stands for

    @classmethod
    def of_update(cls, starter: Starter, shares_room: bool) -> Self:
        """A uniform sample of the new documents, without copies. `shares_room` leaves some for other updates."""
        problem = starter.problem
        main = problem.words.main.rows
        counts = starter.counts[:, main]
        distinct = np.unique(starter.sample.content_hashes(), return_index=True)[1]
        distinct = distinct[np.diff(counts.indptr)[distinct] > 0]
        draws = random_by_content(starter.sample.keys[distinct], starter.seed, _DRAW)
        counts = counts[distinct[np.argsort(draws, kind="stable")]]
        counts = counts[: _fitting(counts, _LEAST_UPDATES if shares_room else 1)]
        tokens = (problem.n_w + problem.held_out_n_w)[main].sum(dtype=np.float64)
        weight = tokens / max(counts.data.sum(dtype=np.float64), 1e-30)
        return cls(counts, np.zeros(counts.shape[0], np.int32), np.full(counts.shape[0], weight, np.float32))

    @classmethod
    def stored(cls, table: pa.Table, pipeline: Pipeline) -> Self:
        """As the next update sees them, without the words that `pipeline` lacks."""
        words = main_rows(table["token"], pipeline)
        table = table.filter(words >= 0)
        _, firsts, rows = np.unique(table["document"].to_numpy(), return_index=True, return_inverse=True)
        cells = rows.astype(np.int32), words[words >= 0]
        counts = sp.csr_array((table["count"].to_numpy(), cells), (len(firsts), pipeline.main.stop))
        return cls(counts, table["age"].to_numpy()[firsts] + 1, table["weight"].to_numpy()[firsts])

    def table(self, pipeline: Pipeline) -> pa.Table:
        columns = (
            self.rows,
            self.ages[self.rows],
            self.weights[self.rows],
            pipeline.tokens(pipeline.main).take(self.counts.indices),
            self.counts.data,
        )
        schema = memory.SCHEMAS[memory.RECENT_DOCUMENTS]
        return pa.table(dict(zip(schema.names, columns, strict=True))).cast(schema)

    def followed_by(self, older: Self, older_tokens: float) -> Self:
        """With as many older documents as fit. They stand for `older_tokens` at most."""
        older = older.first(int(np.searchsorted(np.cumsum(older.tokens), older_tokens, "right")))
        both = type(self)(
            sp.vstack([self.counts, older.counts], format="csr"),
            np.concatenate([self.ages, older.ages]),
            np.concatenate([self.weights, older.weights]),
        )
        return both.first(_fitting(both.counts, 1))

    def first(self, count: int) -> Self:
        return type(self)(self.counts[:count], self.ages[:count], self.weights[:count])

    def __len__(self) -> int:
        return len(self.ages)

    @cached_property
    def rows(self) -> np.ndarray:
        """(entries,): the document of each."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.counts.indptr))

    @cached_property
    def lengths(self) -> np.ndarray:
        """(documents,): each one's own tokens."""
        return np.bincount(self.rows, self.counts.data, len(self))

    @cached_property
    def tokens(self) -> np.ndarray:
        """(documents,): the tokens that each stands for."""
        return self.lengths * self.weights

    def filed(self, level: LevelState, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each document's likeliest subject topic, or -1, and p(w|d) of each entry.

        `rows`, (main words,), has each word's row in the level, or -1. They ascend.
        """
        words = rows[self.counts.indices]
        known = words >= 0
        starts = np.searchsorted(self.rows[known], np.arange(len(self) + 1))
        matrix = sp.csr_array((self.counts.data[known], words[known], starts), (len(self), len(level.inference.phi)))
        batch = Batch.of(matrix, np.zeros(len(self), np.uint64)).widened()
        theta, known_z = replace(level.inference).sparse_theta(batch)  # A copy, so that its padded Φ is freed.
        topics = np.ravel(theta[:, : len(level.psi)].argmax(1))  # An older SciPy gives a column.
        z = np.zeros(len(words), np.float32)
        z[known] = known_z
        return np.where(np.diff(starts) > 0, topics, -1), z


def main_rows(tokens: pa.ChunkedArray, pipeline: Pipeline) -> np.ndarray:
    """The row of each main token, or -1."""
    return pc.index_in(tokens, pipeline.tokens(pipeline.main).cast(tokens.type)).fill_null(-1).to_numpy()


def _fitting(counts: sp.csr_array, parts: int) -> int:
    """How many of the first documents fit into one of so many parts of the sample."""
    return min(int(np.searchsorted(counts.indptr[:-1], _ENTRIES // parts)), _DOCUMENTS // parts)
