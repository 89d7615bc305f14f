"""What the page shows of Φ: each topic's words in three orders, and how alike the topics are."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hartm_spark.analysis.nearest_topics import nearest_topics
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em import matrices
from hartm_spark.em.topic_words import each_head, largest, root_products
from hartm_spark.model.hierarchy import LevelState

_SHOWN = 15
_CONSIDERED = 300  # The distinctive words are chosen among so many of the likeliest.
_OTHER_TOKENS = 8
_RELEVANCE = 0.2  # λ in λ log p(w|t) + (1 - λ) log p(w|t)/p(w), for the distinctive order
_ROW_BLOCK = 8192
_NEAREST = 5


def rounded(value: float) -> float:
    return float(f"{value:.3g}")


def unigram(pipeline: Pipeline) -> np.ndarray:
    """p(w) of the main modality."""
    counts = np.maximum(pipeline.vocabulary["count"].to_numpy()[pipeline.main.rows], 1e-9)
    return counts / counts.sum()


def written_tokens(pipeline: Pipeline) -> list[str]:
    """The whole vocabulary as it is shown: words have their usual capitals and hyphens."""
    tokens = pipeline.vocabulary["token"].to_pylist()
    tokens[pipeline.main.rows] = map(pipeline.written, tokens[pipeline.main.rows])
    return tokens


def word_lists(level: LevelState, pipeline: Pipeline) -> Iterator[dict[str, Any]]:
    """For each topic: `words` with p(w|t), `orders` of places in that list, and the other modalities' `tokens`."""
    main = pipeline.main
    p_w = unigram(pipeline)
    spellings = written_tokens(pipeline)
    places = {word: row for row, word in enumerate(pipeline.tokens(main).to_pylist())}
    phi = level.inference.phi
    heads = zip(*(each_head(phi, modality.rows) for modality in pipeline.modalities), strict=True)
    for column, (topic, (head, *other_heads)) in enumerate(zip(level.topics, heads, strict=True)):
        likely, values = _likeliest(head, _CONSIDERED)
        relevance = np.log(values) - (1 - _RELEVANCE) * np.log(p_w[likely])
        orders = {
            "frequent": likely[:_SHOWN].tolist(),
            "balanced": [places[word] for word in topic.top[main.name][:_SHOWN]],
            "distinctive": likely[np.argsort(-relevance, kind="stable")[:_SHOWN]].tolist(),
        }
        rows = list(dict.fromkeys(row for order in orders.values() for row in order))
        others = [
            (modality.name, _spelled(spellings, *_likeliest(other, _OTHER_TOKENS)))
            for modality, other in zip(pipeline.modalities[1:], other_heads, strict=True)
        ]
        yield {
            "words": _spelled(spellings, rows, matrices.column(phi, column)[rows]),
            "orders": {name: [rows.index(row) for row in order] for name, order in orders.items()},
            "tokens": others,
        }


def _likeliest(head: tuple[np.ndarray, np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and values of a topic's likeliest tokens, in falling order, without those that it hardly has."""
    rows, values = head
    places = np.flatnonzero(values > 0.001 * values.max(initial=0))
    places = places[largest(values[places], count)]
    return rows[places], values[places]


def _spelled(spellings: list[str], rows: Iterable[int], values: np.ndarray) -> list[tuple[str, float]]:
    return [(spellings[row], rounded(value)) for row, value in zip(rows, values.tolist(), strict=True)]


@dataclass(frozen=True)
class Likeness:
    """Hellinger distances between a level's subject topics, over the main modality."""

    others: np.ndarray  # topics x up to `_NEAREST`: the columns of each one's nearest, the nearest first
    distances: np.ndarray  # to those
    to_collection: np.ndarray

    @classmethod
    def of(cls, level: LevelState, pipeline: Pipeline) -> Self:
        phi = level.inference.phi
        rows = pipeline.main.rows
        count = len(level.psi)
        p_w = unigram(pipeline).astype(np.float32)
        if isinstance(phi, matrices.SparseMatrix):
            others, overlaps = nearest_topics(phi, rows, count)
            with_collection = root_products(np.sqrt(p_w)[:, None], phi, rows)[0, :count]
            return cls(others[:, :_NEAREST], _distances(overlaps[:, :_NEAREST]), _distances(with_collection))
        distances = _distances(_all_overlaps(phi[rows, :count], p_w))
        np.fill_diagonal(distances, np.inf)
        others = np.array([largest(-row, min(_NEAREST, count - 1)) for row in distances[:-1, :-1]])
        return cls(others, np.take_along_axis(distances[:-1], others, 1), distances[-1, :-1])

    def nearest(self, column: int, count: int = _NEAREST) -> list[tuple[int, float]]:
        return list(zip(self.others[column, :count].tolist(), self.distances[column, :count].tolist(), strict=True))


def _all_overlaps(phi: np.ndarray, p_w: np.ndarray) -> np.ndarray:
    """Σ_w √(φ_wt φ_ws) of every two topics. The collection's `p_w` is one more, the last."""
    overlaps = np.zeros((phi.shape[1] + 1,) * 2, np.float32)
    for first in range(0, len(phi), _ROW_BLOCK):
        rows = slice(first, first + _ROW_BLOCK)
        roots = np.sqrt(np.column_stack([phi[rows], p_w[rows]]))
        overlaps += roots.T @ roots
    return overlaps


def _distances(overlaps: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(1 - overlaps, 0))
