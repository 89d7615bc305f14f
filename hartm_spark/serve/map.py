"""The documents to draw on a part of the map."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from hartm_spark.analysis.map.layout import HEIGHT, WIDTH
from hartm_spark.analysis.map.places import MOST_DRAWN
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.serve.index import Index
from hartm_spark.serve.selection import Selection, Selector


class Box(NamedTuple):
    left: int = 0
    top: int = 0
    right: int = WIDTH
    bottom: int = HEIGHT


class _Chosen(NamedTuple):
    total: int
    mapped: np.ndarray  # (documents,): which of the selected ones are on the map
    counts: dict[str, int]  # of those, by each topic that their paths go through


class DocumentMap:
    def __init__(self, axis: TopicAxis, index: Index, selector: Selector) -> None:
        self._axis = axis
        self._index = index
        self._selector = selector
        self._chosen = lru_cache(maxsize=8)(self._choose)  # A reader who moves about asks again and again.

    def dots(self, selection: Selection, box: Box) -> dict[str, Any]:
        """Where there are too many, a sample: the same documents at every visit, and more of them in a smaller box."""
        total, mapped, counts = self._chosen(selection)
        x, y, lots = self._index.place.T
        inside = np.flatnonzero(mapped & (x >= box.left) & (x <= box.right) & (y >= box.top) & (y <= box.bottom))
        rows = inside[np.argsort(lots[inside], kind="stable")[:MOST_DRAWN]]
        leaves = [self._axis.ids[at] for at in self._index.path[rows, -1].tolist()]
        return {
            "total": total,
            "mapped": int(np.count_nonzero(mapped)),
            "in_box": len(inside),
            "topics": counts,
            "dots": list(
                zip(self._index.key_of[rows].tolist(), x[rows].tolist(), y[rows].tolist(), leaves, strict=True)
            ),
        }

    def _choose(self, selection: Selection) -> _Chosen:
        """Unclear documents lie in no topic, unless they are asked for."""
        index = self._index
        selected = self._selector.mask(selection)
        mapped = selected & (index.path[:, -1] >= 0 if selection.status else index.is_ok)
        counts = np.bincount(index.path[mapped].ravel(), minlength=len(self._axis.ids)).tolist()
        by_topic = {topic: count for topic, count in zip(self._axis.ids, counts, strict=True) if count}
        return _Chosen(int(np.count_nonzero(selected)), mapped, by_topic)
