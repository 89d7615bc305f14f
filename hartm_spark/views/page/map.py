"""What the page knows of the map of the documents. assets/map/ draws it."""

from typing import Any

import numpy as np
import pyarrow as pa

from hartm_spark.analysis.map.layout import HEIGHT, WHOLE, WIDTH, layout_of
from hartm_spark.analysis.map.places import MOST_DRAWN, Places
from hartm_spark.analysis.map.polygons import centre_and_spread
from hartm_spark.analysis.typical import Members
from hartm_spark.model.hierarchy import Hierarchy


def regions(model: Hierarchy) -> dict[str, Any]:
    """Each of `regions` is a topic's id, that of the topic around it, and x and y of its centre and its corners."""
    layout = layout_of(model)
    found = [
        (topic, None if (parent := layout.parents[topic]) == WHOLE else parent, _flat(polygon))
        for topic, polygon in layout.regions.items()
    ]
    return {"width": WIDTH, "height": HEIGHT, "mostDrawn": MOST_DRAWN, "regions": found}


def typical_dots(model: Hierarchy, found: dict[str, Members]) -> list[tuple[str, int, int, str]]:
    """The dots of a report that lists no other documents. Each one's key is its address, such as "L2T17/3"."""
    typical: dict[str, dict[str, Any]] = {
        f"{leaf.id}/{rank}": {name: row.get(name) for name in ("id", "snippet", "path", "topics")}
        for leaf in model.levels[-1].subjects
        for rank, row in enumerate(found[leaf.id].typical, 1)
    }
    if not typical:
        return []
    places = Places.of(model).of_rows(pa.Table.from_pylist(list(typical.values()))).tolist()
    return [(key, x, y, row["path"][-1]) for (key, row), (x, y, _) in zip(typical.items(), places, strict=True)]


def _flat(polygon: np.ndarray) -> list[int]:
    return np.vstack([centre_and_spread(polygon)[0], polygon]).round().astype(int).ravel().tolist()
