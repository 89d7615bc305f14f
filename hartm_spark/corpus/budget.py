"""How much memory a model needs, worked out before any training."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from hartm_spark.errors import InputError, Message, Option, Words

MOST_CELLS_OF_WORD = 4000
"""The most topics of a sparse level that keep a count of one word apart. It bounds Φ, however many the documents."""
_BASE = 0.4e9  # the interpreter, the libraries, and the batches in flight
_SPARSE_TERMS = 0.5e9  # the most that a task collects before it adds them up
_EVENNESS = 0.15  # the shape of the gamma distribution by which a word's frequency is taken to vary among topics


def expected_cells(documents: np.ndarray, topics: int) -> float:
    """About how many cells a sparse level keeps. `documents`, (words,), is how many documents have each word."""
    absent = (1 + 3 * documents / (topics * _EVENNESS)) ** -_EVENNESS
    return float(np.minimum(topics * np.minimum(1 - absent, 0.7), MOST_CELLS_OF_WORD).sum())


@dataclass(frozen=True)
class MemoryEstimate:
    """Bytes of Python memory, outside the JVM's heap."""

    words: int
    sizes: list[int]  # each level's topics
    start: float = 0  # what the seeded start needs on the driver while it runs
    cells: Sequence[float | None] = ()  # of each level that is sparse; None for a dense one, as are any further

    @property
    def phi_bytes(self) -> list[float]:
        """Of each level."""
        levels = zip_longest(self.sizes, self.cells)
        return [4 * self.words * topics if cells is None else 8 * cells for topics, cells in levels]

    @property
    def driver(self) -> float:
        """Φ and n_wt of every level, the working copies for the largest, and the start."""
        working = max(size * (3 if cells is None else 5) for size, cells in zip_longest(self.phi_bytes, self.cells))
        # Finishing a level makes the Φ above it dense, in float64, whatever its form in training.
        working = max(working, 8 * self.words * max(self.sizes[:-1], default=0))
        return _BASE + 2 * sum(self.phi_bytes) + working + self.start

    @property
    def task(self) -> float:
        """Φ as received and in its kernel's form, with a float64 n_wt; or, when labelling, both forms of every Φ."""
        training = max(
            4 * (size + 64 * self.words) if cells is None else 6 * size + min(4 * size, _SPARSE_TERMS)
            for size, cells in zip_longest(self.phi_bytes, self.cells)
        )
        return _BASE + max(training, 2 * sum(self.phi_bytes))

    def check(self, where: str, needed: float, available: float, otherwise: str) -> None:
        if needed <= available:
            return
        start = self.start if needed >= self.driver else 0  # Fewer words would not make it smaller.
        words = int(self.words * max(available - start - 2 * _BASE, 0) / (needed - start) * 0.9)
        cures: list[Words] = [Option("max_words", words), ", "] if words else []
        cures += ["fewer topics in ", Option("levels"), ", "]
        # A random start makes a sparse level dense, which takes more than the start.
        if start > needed / 10 and all(cells is None for cells in self.cells):
            cures += [Option("init", "random"), f" (the seeded start takes {start / 1e9:.1f} GB), "]
        raise InputError(
            f"{self.words:,} words at {max(self.sizes):,} topics need about {needed / 1e9:.1f} GB {where}, "
            f"which has {available / 1e9:.1f} GB",
            cure=Message("use ", *cures, f"or {otherwise}"),
        )
