"""What the page shows of Φ: each topic's words in three orders, and how alike the topics are."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model.columns import each_column, largest
from hartm_spark.model.hierarchy import LevelState

_SHOWN = 15
_CONSIDERED = 300  # The distinctive words are chosen among so many of the likeliest.
_OTHER_TOKENS = 8
_RELEVANCE = 0.2  # λ in λ log p(w|t) + (1 - λ) log p(w|t)/p(w), for the distinctive order
_ROW_BLOCK = 8192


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
    for topic, column in zip(level.topics, each_column(level.inference.phi), strict=True):
        phi = column[main.rows]
        likely = _likeliest(phi, _CONSIDERED)
        relevance = np.log(phi[likely]) - (1 - _RELEVANCE) * np.log(p_w[likely])
        orders = {
            "frequent": likely[:_SHOWN].tolist(),
            "balanced": [places[word] for word in topic.top[main.name][:_SHOWN]],
            "distinctive": likely[np.argsort(-relevance, kind="stable")[:_SHOWN]].tolist(),
        }
        rows = list(dict.fromkeys(row for order in orders.values() for row in order))
        others = []
        for modality in pipeline.modalities[1:]:
            top = modality.start + _likeliest(column[modality.rows], _OTHER_TOKENS)
            others.append((modality.name, [(spellings[row], rounded(column[row])) for row in top]))
        yield {
            "words": [(spellings[row], rounded(phi[row])) for row in rows],
            "orders": {name: [rows.index(row) for row in order] for name, order in orders.items()},
            "tokens": others,
        }


def _likeliest(phi: np.ndarray, count: int) -> np.ndarray:
    """The rows of a topic's likeliest tokens, in falling order, without those that it hardly has."""
    rows = np.flatnonzero(phi > 0.001 * phi.max(initial=0))
    return rows[largest(phi[rows], count)]


@dataclass(frozen=True)
class Likeness:
    """Hellinger distances between a level's subject topics, over the main modality."""

    between: np.ndarray  # topics x topics; infinite on the diagonal
    to_collection: np.ndarray

    @classmethod
    def of(cls, level: LevelState, pipeline: Pipeline) -> Self:
        phi = level.inference.phi[pipeline.main.rows, : len(level.psi)]
        p_w = unigram(pipeline).astype(np.float32)
        overlap = np.zeros((phi.shape[1] + 1,) * 2, np.float32)
        for first in range(0, len(phi), _ROW_BLOCK):
            rows = slice(first, first + _ROW_BLOCK)
            roots = np.sqrt(np.column_stack([phi[rows], p_w[rows]]))
            overlap += roots.T @ roots
        distances = np.sqrt(np.maximum(1 - overlap, 0))
        np.fill_diagonal(distances, np.inf)
        return cls(distances[:-1, :-1], distances[-1, :-1])

    def nearest(self, column: int, count: int) -> list[tuple[int, float]]:
        order = largest(-self.between[column], min(count, len(self.between) - 1))
        return [(int(other), float(self.between[column, other])) for other in order]
