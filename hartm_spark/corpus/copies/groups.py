"""The groups of copies that were found, and what they change in a batch."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import COPY_OF, COPY_WEIGHT, TokenBatch, text_keys

_PARTS = 2**20  # A weight is a whole number of these, so that weights add up alike in any order.


@dataclass(frozen=True)
class Copies:
    """It travels to the executors. Its size follows the number of distinct texts that have a copy."""

    texts: np.ndarray  # their `text_keys`, in ascending order
    groups: np.ndarray  # (texts,)
    sizes: np.ndarray  # (groups,): documents, the original among them
    originals: pa.Array  # (groups,): the id of each one's first document
    earlier: np.ndarray  # (groups,): the documents that the model has already

    @property
    def count(self) -> int:
        """How many documents repeat another."""
        return int(self.sizes.sum() - np.count_nonzero(self.earlier == 0))

    @cached_property
    def weights(self) -> np.ndarray:
        """(groups,): of each of its documents, such that n copies count as 1 + ln n."""
        weights = (_worth(self.earlier + self.sizes) - _worth(self.earlier)) / self.sizes
        return (np.ceil(weights * _PARTS) / _PARTS).astype(np.float32)

    def marked(self, batch: TokenBatch) -> TokenBatch:
        """With the columns `copy_of` and `copy_weight`."""
        places = places_in(self.texts, text_keys(batch.document_keys))
        groups = pa.array(self.groups).take(pa.array(places, mask=places < 0))
        originals = self.originals.take(groups).cast(pa.string())
        is_original = pc.equal(originals, batch.columns["id"])
        columns = batch.columns.append_column(COPY_OF, pc.if_else(is_original, None, originals))
        return replace(batch, columns=columns.append_column(COPY_WEIGHT, pa.array(self.weights).take(groups)))


def _worth(copies: np.ndarray) -> np.ndarray:
    return (copies > 0) + np.log(np.maximum(copies, 1))
