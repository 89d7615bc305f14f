"""What the maths may know of a vocabulary: its rows, their modalities and their weights. A `Pipeline` is one."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
import pyarrow as pa


@dataclass(frozen=True)
class Modality:
    name: str
    start: int  # its rows of Φ are start:stop
    stop: int
    coefficient: float = 1.0  # κ_m

    @property
    def rows(self) -> slice:
        return slice(self.start, self.stop)


class WordRows(Protocol):
    def __len__(self) -> int:
        """The rows of Φ."""

    @property
    def vocabulary(self) -> pa.Table:
        """Each row's `count`, and how many `documents` have it."""

    @property
    def modalities(self) -> tuple[Modality, ...]: ...

    @property
    def main(self) -> Modality: ...

    @property
    def kappa(self) -> np.ndarray:
        """(words,): κ_m of each row."""

    @property
    def weak(self) -> np.ndarray:
        """(words,): which rows say little of a subject."""

    def roots(self) -> tuple[np.ndarray, np.ndarray]:
        """Both (words,): the first row that is a form of the same word or phrase, and whether it is a phrase."""

    def within_modalities(self, n_w: np.ndarray) -> np.ndarray:
        """(words,): the counts as p(w), which sums to 1 in each modality."""
