"""Convex polygons, each an array of (corners, 2) in anticlockwise order, and straight cuts through them."""

import numpy as np

_ANGLES = np.linspace(0, np.pi, 12, endpoint=False)
_STEPS = np.linspace(0, 1, 33)
_TIE_BREAK = 1 + 1e-3 * np.arange(len(_ANGLES))  # In a symmetric polygon, rounding would choose between equal cuts.


def shortest_cut(polygon: np.ndarray, fraction: float) -> tuple[float, float]:
    """The angle and the position, as `halves` takes them, that part off this fraction of the area most compactly."""
    along = polygon @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])  # (corners, angles), as is the next
    across = polygon @ np.array([-np.sin(_ANGLES), np.cos(_ANGLES)])
    along -= along.min(0)
    extents = along.max(0)
    run, rise = (np.roll(one, -1, 0) - one for one in (along, across))
    slopes = np.divide(rise, run, out=np.zeros_like(run), where=np.abs(run) > 1e-9 * extents)

    # The area before a line is a sum of trapezoids, one under the part of each side that lies before it.
    lines = _STEPS[:, None, None] * extents
    starts, ends = np.minimum(along, lines), np.minimum(along + run, lines)
    areas = ((starts - ends) * (across + slopes * ((starts + ends) / 2 - along))).sum(1)  # (steps, angles)
    fractions = areas / areas[-1]

    step = (fractions[1:-1] < fraction).sum(0)
    gains = np.diff(fractions, axis=0)[step, range(len(_ANGLES))]
    best = (gains / extents * _TIE_BREAK).argmin()  # The area gained in a step is the cut's length times the step's.
    return float(_ANGLES[best]), float(np.interp(fraction, fractions[:, best], _STEPS))


def halves(polygon: np.ndarray, angle: float, position: float) -> tuple[np.ndarray, np.ndarray]:
    """The parts before and after a line across the direction `angle`. `position` runs from 0 to 1 over the polygon."""
    along = polygon @ [np.cos(angle), np.sin(angle)]
    beyond = (along - along.min() - position * np.ptp(along)).tolist()
    before: list[np.ndarray] = []
    after: list[np.ndarray] = []
    for at, corner in enumerate(polygon):
        last, this = beyond[at - 1], beyond[at]
        if last * this < 0:
            crossing = corner + (polygon[at - 1] - corner) * this / (this - last)
            before.append(crossing)
            after.append(crossing)
        if this <= 0:
            before.append(corner)
        if this >= 0:
            after.append(corner)
    return np.array(before), np.array(after)


def centre_and_spread(polygon: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean (2,) and the covariance (2, 2) of a point that is drawn evenly from the polygon."""
    first = polygon - polygon[0]
    second = np.roll(first, -1, 0)
    weights = first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]  # of the triangles that fan out from a corner
    weights /= weights.sum()
    mean = weights @ (first + second) / 3
    squares = sum((weights * one.T) @ one for one in (first, second, first + second)) / 12
    return polygon[0] + mean, squares - np.outer(mean, mean)
