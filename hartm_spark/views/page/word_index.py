"""Every token of the vocabulary with the topics in which it is likeliest, for the page's search."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hartm_spark.em.matrices import Matrix, SparseMatrix
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.search import lemma_groups
from hartm_spark.views.words import written_tokens

_MOST_TOPICS = 8  # for one token on one level
_ALL_ENTRIES = 600_000  # A larger vocabulary lists fewer topics for each token, down to one a level.
_LEAST_BESIDE_BEST = 0.05  # A topic is left out where the token is this much rarer than in its best topic.
_ROW_BLOCK = 4096


def word_index(model: Hierarchy, places: dict[str, int]) -> dict[str, Any]:
    """`places` gives each topic's place in the page's list of topics.

    For each of `tokens`, `topics` holds a flat list of pairs: a topic's place, and -10 ln p(w|t) as a whole number.
    `lemmas` has the inflected forms that the model knows, in a list for each lemma.
    """
    pipeline = model.pipeline
    count = int(np.clip(_ALL_ENTRIES // (len(pipeline) * len(model.levels)), 1, _MOST_TOPICS))
    topics: list[list[int]] = [[] for _ in range(len(pipeline))]
    for level in model.levels:
        columns = [column for column, topic in enumerate(level.topics) if topic.id in places]
        level_places = np.array([places[level.topics[column].id] for column in columns])
        for first, best, phi in _likeliest(level.inference.phi, columns, min(count, len(columns))):
            kept = phi > _LEAST_BESIDE_BEST * phi.max(1, keepdims=True)
            rows = first + np.nonzero(kept)[0]
            rarities = np.rint(-10 * np.log(phi[kept])).astype(int)
            entries = zip(rows.tolist(), level_places[best[kept]].tolist(), rarities.tolist(), strict=True)
            for row, place, rarity in entries:
                topics[row] += (place, rarity)
    return {"tokens": written_tokens(pipeline), "topics": topics, "lemmas": lemma_groups(pipeline.lemmas)}


def _likeliest(phi: Matrix, columns: list[int], count: int) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """For each block of rows: its first, and the places in `columns` and the values of each row's largest cells."""
    if isinstance(phi, SparseMatrix):
        yield 0, *_largest_own(phi, columns, count)
        return
    for first in range(0, len(phi), _ROW_BLOCK):
        block = phi[first : first + _ROW_BLOCK, columns]
        best = np.argpartition(-block, count - 1, axis=1)[:, :count]
        yield first, best, np.take_along_axis(block, best, axis=1)


def _largest_own(phi: SparseMatrix, columns: list[int], count: int) -> tuple[np.ndarray, np.ndarray]:
    """Places and values, both (tokens, count). A topic that has only the floor is not listed: its value is 0."""
    best = np.zeros((len(phi), count), np.intp)
    values = np.zeros((len(phi), count), np.float32)
    to_beat = np.zeros(len(phi), np.float32)
    for place, column in enumerate(columns):
        words, own = phi.own_cells(column)
        better = np.flatnonzero(own > to_beat.take(words))
        words = words[better]
        weakest = values[words].argmin(1)
        best[words, weakest] = place
        values[words, weakest] = own[better]
        to_beat[words] = values[words].min(1)
    return best, np.where(values > 0, values + phi.floor[:, None], 0)
