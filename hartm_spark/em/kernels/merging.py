"""The loop of Ward's merging, which the start runs once for each attempt. See `init.clustering.merged`."""

import math

import numpy as np

from hartm_spark.runtime import inlined, jit


@jit
def merge_cheapest(
    sums: np.ndarray,
    gram: np.ndarray,
    sizes: np.ndarray,
    evenness: float,
    count: int,
    costs: np.ndarray,
    partners: np.ndarray,
    alive: np.ndarray,
) -> None:
    """Join clusters in place, until `count` are `alive`.

    Args:
        sums: (clusters, dimensions).
        gram: (clusters, clusters), their dot products.
        sizes: (clusters,).
        costs: (clusters, clusters), infinite: room for the loss of each union.
        partners: (clusters,): room for each cluster's cheapest partner.
    """
    clusters = len(sums)
    for row in range(clusters):
        _price(row, gram, sizes, evenness, alive, costs)
        partners[row] = _cheapest(costs[row])
    for _ in range(clusters - count):
        kept = 0
        for row in range(clusters):
            if costs[row, partners[row]] < costs[kept, partners[kept]]:
                kept = row
        gone = partners[kept]
        alive[gone] = False
        sizes[kept] += sizes[gone]
        for column in range(sums.shape[1]):
            sums[kept, column] += sums[gone, column]
        for row in range(clusters):
            gram[kept, row] += gram[gone, row]
        for row in range(clusters):
            gram[row, kept] += gram[row, gone]
            costs[gone, row] = costs[row, gone] = np.inf
        _price(kept, gram, sizes, evenness, alive, costs)
        for row in range(clusters):
            costs[row, kept] = costs[kept, row]
            partner = partners[row]
            if alive[row] and (row == kept or partner in (kept, gone) or costs[row, kept] < costs[row, partner]):
                partners[row] = _cheapest(costs[row])


@inlined
def _price(
    row: int, gram: np.ndarray, sizes: np.ndarray, evenness: float, alive: np.ndarray, costs: np.ndarray
) -> None:
    """Fill one row of `costs`."""
    length = math.sqrt(max(gram[row, row], 1e-12))
    for other in range(len(gram)):
        if alive[other] and other != row:
            joined = math.sqrt(max(gram[row, row] + gram[other, other] + 2 * gram[row, other], 0.0))
            costs[row, other] = length + math.sqrt(max(gram[other, other], 1e-12)) - joined
            if evenness < 1:
                costs[row, other] *= (1 / sizes[row] + 1 / sizes[other]) ** (1 - evenness)


@inlined
def _cheapest(costs: np.ndarray) -> int:
    best = 0
    for place in range(len(costs)):
        if costs[place] < costs[best]:
            best = place
    return best
