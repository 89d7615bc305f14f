"""Make a document's mixtures tell one story on all levels.

Each level infers a mixture from its own words, so a document can be 97% one parent and 97% a child of another. Here
the levels' opinions are pooled, and the result flows down the edges: a parent's probability is what its children get.

1. A topic's own opinion is θ + `_DOUBT` * share.
2. Going up, a child's pooled opinion flows to its parents, in proportion to p(parent | child) times the parent's own
   opinion over its share. A parent pools the geometric mean of what arrives and its own opinion.
3. Going down, a parent's probability is divided among its children as their flows were.

Most leaves are absent from a document, and send up the same as in any other. Only the rest are visited.
"""

import numpy as np

from hartm_spark.corpus.csr import Csr
from hartm_spark.runtime import inlined, jit
from hartm_spark.tree.flat import FlatTree
from hartm_spark.tree.mixtures import Mixtures

_DOUBT = 1e-3  # No level is taken to be surer than this that a topic is absent.


def agreeing_mixtures(own: Mixtures, tree: FlatTree) -> Mixtures:
    """For two levels or more. Mixtures that agree already come back almost unchanged."""
    documents, upper = own.upper.shape
    topics = len(tree.shares)
    # A leaf that a document did not have comes in only with a probability of _DOUBT or more.
    room = len(own.leaves.indices) + documents * min(topics - upper, round(1 / _DOUBT))
    leaves = Csr(np.zeros(documents + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    agreed = np.empty_like(own.upper)
    _agree(own.upper, own.leaves, tree, np.zeros((5, topics)), np.full((2, topics), -1), agreed, leaves)
    return Mixtures(agreed, leaves.trimmed())


@jit
def _agree(
    own_upper: np.ndarray,
    own_leaves: Csr,
    tree: FlatTree,
    numbers: np.ndarray,
    lists: np.ndarray,
    upper: np.ndarray,
    leaves: Csr,
) -> None:
    """Fills `upper` and `leaves`. `numbers` and `lists` are working space, with a column for each topic."""
    theta = numbers[0]
    pull = numbers[1]  # a parent's own opinion over its share
    arrived = numbers[2]  # the flows from its children
    pooled = numbers[3]
    gain = numbers[4]  # its agreed probability over `arrived`, times `pull`
    visits = lists[0]  # the leaves to visit
    listed = lists[1]  # the stamp of the last such list that a leaf was in
    shares = tree.shares
    tops = tree.level_starts[1]
    first_leaf = upper.shape[1]
    written = 0

    for d in range(len(upper)):
        present = 0
        for i in range(own_leaves.starts[d], own_leaves.starts[d + 1]):
            leaf = first_leaf + own_leaves.indices[i]
            theta[leaf] = own_leaves.values[i]
            present = _visit(leaf, visits, present, listed, 2 * d)
        count = present
        for t in range(first_leaf):
            theta[t] = own_upper[d, t]
            pull[t] = theta[t] / shares[t] + _DOUBT
            arrived[t] = _DOUBT * tree.resting[t]
            if theta[t] > 0:  # It draws on the leaves that it shares with other parents.
                for i in range(tree.shared_starts[t], tree.shared_starts[t + 1]):
                    count = _visit(tree.shared[i], visits, count, listed, 2 * d)

        # Up: the leaves, and then the upper topics from the last to the first.
        total = 0.0
        for i in range(count + first_leaf):
            t = visits[i] if i < count else count + first_leaf - 1 - i
            pooled[t] = theta[t] + _DOUBT * shares[t]
            if t < first_leaf:
                arrived[t] = max(arrived[t], 1e-30)
                pooled[t] = np.sqrt(arrived[t] * pooled[t])
            if t < tops:
                total += pooled[t]
                continue
            unit = pooled[t] / _over_parents(t, tree, pull)
            for edge in range(tree.edge_starts[t], tree.edge_starts[t + 1]):
                parent = tree.parents[edge]
                arrived[parent] += unit * tree.weights[edge] * pull[parent] - _DOUBT * tree.portions[edge]

        # Down.
        count = present
        for i in range(present):
            listed[visits[i]] = 2 * d + 1
        for level in range(len(tree.level_starts) - 2):
            kept = 0.0
            for t in range(tree.level_starts[level], tree.level_starts[level + 1]):
                scale = 1 / total if t < tops else _over_parents(t, tree, gain) / _over_parents(t, tree, pull)
                agreed = pooled[t] * scale
                growth = agreed / arrived[t]
                gain[t] = growth * pull[t]
                # An absent leaf reaches _DOUBT only if one of its parents multiplies its share to 1.
                for i in range(tree.leaf_starts[t], tree.leaf_starts[t + 1]):
                    if growth * shares[tree.leaves[i]] < 1:
                        break
                    count = _visit(tree.leaves[i], visits, count, listed, 2 * d + 1)
                # Doubt alone does not bring back a topic that was sparsed away.
                upper[d, t] = agreed if theta[t] > 0 or agreed >= _DOUBT else 0.0
                kept += upper[d, t]
            for t in range(tree.level_starts[level], tree.level_starts[level + 1]):
                upper[d, t] = upper[d, t] / kept
        kept = 0.0
        for i in range(count):
            t = visits[i]
            agreed = (theta[t] + _DOUBT * shares[t]) * _over_parents(t, tree, gain) / _over_parents(t, tree, pull)
            if theta[t] > 0 or agreed >= _DOUBT:
                leaves.indices[written] = t - first_leaf
                leaves.values[written] = agreed
                kept += agreed
                written += 1
            theta[t] = 0
        for i in range(leaves.starts[d], written):
            leaves.values[i] = leaves.values[i] / kept
        leaves.starts[d + 1] = written


@inlined
def _visit(leaf: int, visits: np.ndarray, count: int, listed: np.ndarray, stamp: int) -> int:
    """Add a leaf to the `count` visits, unless it is among them. Returns their new number."""
    visits[count] = leaf
    is_new = listed[leaf] != stamp
    listed[leaf] = stamp
    return count + is_new


@inlined
def _over_parents(topic: int, tree: FlatTree, values: np.ndarray) -> float:
    """Σ p(parent | topic) values[parent]."""
    total = 0.0
    for edge in range(tree.edge_starts[topic], tree.edge_starts[topic + 1]):
        total += tree.weights[edge] * values[tree.parents[edge]]
    return total
