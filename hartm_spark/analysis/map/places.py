"""Where a document lies on the map. That depends on its own row and on the regions, never on the other documents."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import scipy.sparse as sp
from scipy.special import ndtri

from hartm_spark.analysis.map.layout import layout_of
from hartm_spark.analysis.map.polygons import centre_and_spread
from hartm_spark.analysis.queries import TopicAxis
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.numeric import random_by_content
from hartm_spark.text.tokens import string_hashes

MOST_DRAWN = 12_000
"""So many documents are drawn at once. More would hide each other."""
_PULL = 3.0  # Standard deviations of its region by which a document would move, were none of it in its own topic.
_REACH = 0.9  # of the way from a region's centre to its border
_LOTS = 2**16


@dataclass(frozen=True)
class Places:
    """The arrays describe the leaves' regions."""

    axis: TopicAxis
    centres: np.ndarray  # (leaves, 2)
    shapes: np.ndarray  # (leaves, 2, 2): each stretches a round cloud of points to the region's shape
    sides: np.ndarray  # (leaves, sides, 2): a step from the centre has a product of 1 with the side that it ends on

    @classmethod
    def of(cls, model: Hierarchy) -> Self:
        regions = layout_of(model).regions
        polygons = [regions[leaf.id] for leaf in model.levels[-1].subjects]
        centres, spreads = map(np.array, zip(*map(centre_and_spread, polygons), strict=True))
        sides = np.zeros((len(polygons), max(map(len, polygons)), 2))
        for own, polygon, centre in zip(sides, polygons, centres, strict=True):
            normals = (np.roll(polygon, -1, 0) - polygon) @ [[0, -1], [1, 0]]
            own[: len(polygon)] = normals / np.maximum((normals * (polygon - centre)).sum(1, keepdims=True), 1e-12)
        return cls(TopicAxis.of(model), centres, np.linalg.cholesky(spreads + 1e-6 * np.eye(2)), sides)

    def of_rows(self, rows: pa.Table) -> np.ndarray:
        """(documents, 3): x, y and a lot. Where there are too many to draw, the lowest lots are drawn.

        A document lies in its leaf's region, scattered by its id and text, and drawn towards its other topics.
        The place of one without topics means nothing.
        """
        first_leaf = len(self.axis.ids) - len(self.centres)
        leaves = np.maximum(self.axis.paths(rows)[0][:, -1] - first_leaf, 0)
        theta = self.axis.mixtures(rows)[:, first_leaf:]
        shapes = self.shapes[leaves]
        hashes = _hashes(rows)
        *draws, lots = (random_by_content(hashes, 0, purpose) for purpose in range(3))
        scatter = ndtri(np.clip(np.column_stack(draws), 1e-9, None))
        pulls = np.linalg.solve(shapes, self._pulls(theta, leaves)[..., None])[..., 0]
        lengths = np.sqrt(np.abs(np.linalg.det(shapes)))[:, None]
        steps = np.einsum("dij,dj->di", shapes, scatter + _PULL * lengths * pulls)
        beyond = np.maximum(np.einsum("dsj,dj->ds", self.sides[leaves], steps).max(1, keepdims=True), 1e-9)
        points = self.centres[leaves] + steps * _REACH * np.tanh(beyond) / beyond
        return np.column_stack([points.round(), lots * _LOTS]).astype(np.uint16)

    def _pulls(self, theta: sp.csr_array, leaves: np.ndarray) -> np.ndarray:
        """(documents, 2): the sum of the directions to a document's other leaves, each as long as its θ_td."""
        entries = theta.tocoo()
        ways = self.centres[entries.col] - self.centres[leaves[entries.row]]
        ways *= (entries.data / np.maximum(np.hypot(*ways.T), 1e-9))[:, None]
        return np.column_stack([np.bincount(entries.row, way, len(leaves)) for way in ways.T])


def _hashes(rows: pa.Table) -> np.ndarray:
    """Ids may repeat, so the text counts too."""
    hashes = np.zeros(len(rows), np.uint64)
    for name in ("id", "snippet"):
        texts = rows[name].cast(pa.string()) if name in rows.column_names else pa.chunked_array([[""] * len(rows)])
        hashes = hashes * np.uint64(31) + string_hashes(texts.fill_null("").combine_chunks())
    return hashes
