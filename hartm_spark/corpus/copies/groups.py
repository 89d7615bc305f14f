"""The groups of copies that were found, and what they change in a batch."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hartm_spark.text.sequences import places_in
from hartm_spark.text.tokens import COPY_OF, COPY_WEIGHT, TokenBatch, text_keys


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
        return int(self.sizes.sum()) - np.count_nonzero(self.earlier == 0)

    def marked(self, batch: TokenBatch) -> TokenBatch:
        """With `copy_of`, and with weights by which n copies count as 1 + ln n documents."""
        places = places_in(self.texts, text_keys(batch.document_keys))
        groups = self.groups[places] if len(self.groups) else places
        originals = self.originals.take(pa.array(groups, mask=places < 0)).cast(pa.string())
        is_original = pc.equal(originals, batch.columns["id"])
        columns = batch.columns.append_column(COPY_OF, pc.if_else(is_original, None, originals))
        weights = np.ones(len(batch), np.float32)
        sizes, earlier = self.sizes[groups[places >= 0]], self.earlier[groups[places >= 0]]
        weights[places >= 0] = (_worth(earlier + sizes) - _worth(earlier)) / sizes
        return replace(batch, columns=columns.append_column(COPY_WEIGHT, pa.array(weights)))


def _worth(copies: np.ndarray) -> np.ndarray:
    return (copies > 0) + np.log(np.maximum(copies, 1))
