"""Every token of the vocabulary with the topics in which it is likeliest, for the page's search."""

from typing import Any

import numpy as np

from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.views.words import written_tokens

_MOST_TOPICS = 8  # for one token on one level
_ALL_ENTRIES = 600_000  # A larger vocabulary lists fewer topics for each token, down to one a level.
_LEAST_BESIDE_BEST = 0.05  # A topic is left out where the token is this much rarer than in its best topic.
_ROW_BLOCK = 4096


def word_index(model: Hierarchy, places: dict[str, int]) -> dict[str, Any]:
    """`places` gives each topic's place in the page's list of topics.

    For each of `tokens`, `topics` holds a flat list of pairs: a topic's place, and -10 ln p(w|t) as a whole number.
    `forms` maps the inflected forms that the model knows to their tokens' places.
    """
    pipeline = model.pipeline
    count = int(np.clip(_ALL_ENTRIES // (len(pipeline) * len(model.levels)), 1, _MOST_TOPICS))
    topics: list[list[int]] = [[] for _ in range(len(pipeline))]
    for level in model.levels:
        columns = [column for column, topic in enumerate(level.topics) if topic.id in places]
        level_places = np.array([places[level.topics[column].id] for column in columns])
        for first in range(0, len(pipeline), _ROW_BLOCK):
            rows, best, phi = _likeliest(level.inference.phi[first : first + _ROW_BLOCK, columns], count)
            rarities = np.rint(-10 * np.log(phi)).astype(int)
            for row, place, rarity in zip(rows.tolist(), level_places[best].tolist(), rarities.tolist(), strict=True):
                topics[first + row] += (place, rarity)
    main = pipeline.rows[pipeline.main.name] if pipeline.lemmas else {}
    return {
        "tokens": written_tokens(pipeline),
        "topics": topics,
        "forms": [(form, main[form]) for form in pipeline.lemmas if form in main],  # A lemma over max_df has no row.
    }


def _likeliest(phi: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of up to `count` largest entries in each row of `phi` (tokens x topics)."""
    count = min(count, phi.shape[1])
    best = np.argpartition(-phi, count - 1, axis=1)[:, :count]
    values = np.take_along_axis(phi, best, axis=1)
    kept = values > _LEAST_BESIDE_BEST * values.max(1, keepdims=True)
    return np.nonzero(kept)[0], best[kept], values[kept]
