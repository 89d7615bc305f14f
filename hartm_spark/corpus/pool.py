"""The pool: a sample of a large collection that is set aside once, for all the scans that need only a sample."""

import numpy as np

from hartm_spark.corpus.census import Census
from hartm_spark.numeric import random_by_content
from hartm_spark.text.tokens import TokenBatch

DOCUMENTS = 50_000
"""The pool has at least so many documents, and at least `TOKENS`."""
TOKENS = 10_000_000
SHORT = 60
"""It also has every document of up to so many tokens, since their copies are counted."""
_MARGIN = 1.1  # Scans count in slightly different ways, such as without tags.
_MOST_SHARE = 0.25  # A larger pool would not pay for its making.


def draws(batch: TokenBatch) -> np.ndarray:
    """(documents,): those that are drawn below a share are a sample of that share."""
    return random_by_content(batch.keys, 0, 0)


def pool_share(census: Census) -> float:
    """The pool has the documents that are drawn below this. It is 1 for a collection that has no pool."""
    share = _MARGIN * max(DOCUMENTS / max(census.documents, 1), TOKENS / max(census.entries, 1))
    return share if share < _MOST_SHARE and census.entries > 2 * SHORT * census.documents else 1.0


def in_pool(share: float, batch: TokenBatch) -> TokenBatch:
    texts = (np.diff(field.offsets) for field in batch.fields.values() if field.joined is not None)
    shortest = np.min([batch.lengths(), *texts], axis=0)  # A short text may come with many tags.
    return batch.take((draws(batch) < share) | (shortest <= SHORT))
