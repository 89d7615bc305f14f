"""The state of EM between two passes, from which a killed run goes on to the same model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from hartm_spark.em.matrices import Matrix, SparseMatrix

Expected = Mapping[str, tuple[tuple[int, ...], type[np.generic] | type[SparseMatrix]]]
"""The shape and the type of each array of a snapshot, by name. A sparse one has the type `SparseMatrix`."""


@dataclass(frozen=True)
class Snapshot:
    history: list[dict[str, Any]]  # a `pass_record` for each finished pass
    arrays: Mapping[str, Matrix]


class Snapshots:
    """Keeps the latest snapshot of one level. This one keeps nothing."""

    def latest(self, expected: Expected) -> Snapshot | None:
        """What an earlier run left, if it is whole and has the expected arrays."""
        return None

    def offer(self, snapshot: Snapshot) -> None:
        """Told of each pass. The arrays are not copies, so they must be stored at once or not at all."""


NO_SNAPSHOTS = Snapshots()
