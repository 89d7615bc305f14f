"""Take back from a document's probabilities what its few or foreign words cannot support.

Its mixture θ becomes (1 - ε) θ + ε shares. Its doubt ε is the same on all levels, so the levels still add up.
"""

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.csr import Csr
from hartm_spark.tree.flat import FlatTree
from hartm_spark.tree.mixtures import LIKELY, Mixtures

UNCLEAR_CEILING = 0.5
"""An unclear document's words speak for a topic by half at most."""
_SHORT_OF_A_TIE = 0.9


def doubts_of(listed: Csr, tree: FlatTree, ceilings: np.ndarray) -> np.ndarray:
    """(documents,): the least ε that leaves no more of θ than a ceiling, unless another topic would then be likeliest.

    Args:
        listed: A choice's topics.
        ceilings: (documents,). A document that is below its own has no doubt.
    """
    rows = np.arange(len(ceilings)).repeat(listed.lengths)
    doubts = np.zeros(len(ceilings), np.float32)
    is_over = listed.values > ceilings[rows]
    if not is_over.any():
        return doubts
    np.maximum.at(doubts, rows[is_over], (1 - ceilings[rows[is_over]] / listed.values[is_over]).astype(np.float32))

    cells = np.flatnonzero(doubts[rows])
    rows, topics, theta = rows[cells], listed.indices[cells], listed.values[cells]
    depths = tree.level_starts.searchsorted(topics, "right") - 1
    groups = rows * len(tree.level_starts) + depths
    leaders = groups.searchsorted(groups)
    shares = tree.shares[topics]
    largest = np.maximum.reduceat(tree.shares, tree.level_starts[:-1])[depths]
    # A leader must stay ahead of each listed topic, and of the level's largest if that is just too unlikely to list.
    for rival, rival_share in ((theta, shares), (np.minimum(theta, LIKELY), largest)):
        lead, lag = theta[leaders] - rival, rival_share - shares[leaders]
        limits = _SHORT_OF_A_TIE * lead[lag > 0] / (lead + lag)[lag > 0]
        np.minimum.at(doubts, rows[lag > 0], limits.astype(np.float32))
    return doubts


def with_doubts(theta: np.ndarray, shares: np.ndarray, doubts: np.ndarray) -> np.ndarray:
    """`theta` is (documents, topics), and `shares` is (topics,)."""
    return theta + doubts[:, None] * (shares.astype(np.float32) - theta)


def doubted(mixtures: Mixtures, tree: FlatTree, doubts: np.ndarray) -> Mixtures:
    """`with_doubts` on all levels. A leaf that a document did not have comes in only if the table would list it."""
    upper, leaves = mixtures
    shares = tree.shares[upper.shape[1] :].astype(np.float32)
    large = np.flatnonzero(shares * doubts.max() >= LIKELY)
    gains = doubts[:, None] * shares[large]
    rows, places = np.nonzero(gains >= LIKELY)
    own = doubts.repeat(leaves.lengths)
    small_gains = own * shares[leaves.indices]
    small_gains[small_gains >= LIKELY] = 0
    leaves = leaves._replace(values=(1 - own) * leaves.values + small_gains)
    if len(rows):
        gained = sp.csr_array((gains[rows, places], (rows, large[places])), (len(upper), len(shares)))
        leaves = Csr.of(leaves.sparse(len(shares)) + gained)
    return Mixtures(with_doubts(upper, tree.shares[: upper.shape[1]], doubts), leaves)
