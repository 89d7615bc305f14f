"""A document's path down the hierarchy, and the topics that the documents table lists for it."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.csr import Csr
from hartm_spark.model.edits import Step
from hartm_spark.runtime import inlined, jit
from hartm_spark.tree.dealing import Dealing, listed_dealt
from hartm_spark.tree.doubt import UNCLEAR_CEILING, doubted, doubts_of
from hartm_spark.tree.edit_steps import listed_after
from hartm_spark.tree.flat import FlatTree, tree_after
from hartm_spark.tree.mixtures import LIKELY, Mixtures

_FLOOR = np.float32(1e-6)  # It is added to each probability, so that a path may go through an absent topic.
_ABSENT = np.log(_FLOOR)
_LIKELY = np.float32(LIKELY)
_OFF_PATH = 1e-3  # Beside an old path, probabilities only choose a way round an edge that the tree has lost.


class Choice(NamedTuple):
    """Topics are numbered as in `FlatTree`."""

    paths: np.ndarray  # (documents, levels): the chain along edges with the largest product of probabilities
    listed: Csr  # the likely topics and those on the path, by level and then by falling probability


def choose(mixtures: Mixtures, tree: FlatTree, known: np.ndarray) -> Choice:
    """A document that is not `known` has a path, and no topics listed."""
    return _along(_likeliest_paths(mixtures, tree), mixtures, tree, known)


def _likeliest_paths(mixtures: Mixtures, tree: FlatTree) -> np.ndarray:
    upper, leaves = mixtures
    paths = np.empty((len(upper), len(tree.level_starts) - 1), np.int64)
    _find_paths(np.log(upper + _FLOOR), leaves, np.log(leaves.values + _FLOOR), tree, paths)
    return paths


def _along(paths: np.ndarray, mixtures: Mixtures, tree: FlatTree, known: np.ndarray) -> Choice:
    upper, leaves = mixtures
    room = np.count_nonzero(upper >= _LIKELY) + np.count_nonzero(leaves.values >= _LIKELY) + paths.size
    listed = Csr(np.zeros(len(upper) + 1, np.int64), np.empty(room, np.int32), np.empty(room, np.float32))
    _list_topics(upper, leaves, tree.level_starts, paths, known, listed)
    return Choice(paths, listed.trimmed())


def choice_under(ceilings: np.ndarray, choice: Choice, mixtures: Mixtures, tree: FlatTree) -> tuple[Choice, np.ndarray]:
    """The choice that was made from `mixtures`, with the same paths and with doubt; and the doubts. See doubt.py."""
    doubts = doubts_of(choice.listed, tree, ceilings)
    if doubts.any():
        choice = _along(choice.paths, doubted(mixtures, tree, doubts), tree, choice.listed.lengths > 0)
    return choice, doubts


def choice_after(
    step: Step, before: Choice, known: np.ndarray, doubts_hidden: bool
) -> tuple[Choice, np.ndarray, np.ndarray]:
    """The choice after an edit, from the topics that were listed before it.

    With `doubts_hidden`, a document whose path ended in a topic that the edit hides becomes unclear. Also returns
    which do, and the doubt that each has gained.
    """
    weights = np.concatenate([level.weights for level in step.levels])
    tree = tree_after(step)
    mixtures = listed_after(step, before.listed.sparse(len(weights)))
    hidden = known & (weights[before.paths[:, -1]] < 1) & doubts_hidden
    ceilings = np.where(hidden, UNCLEAR_CEILING, np.inf)
    choice, doubts = choice_under(ceilings, choose(mixtures, tree, known), mixtures, tree)
    return choice, hidden, doubts


def choice_dealt(dealing: Dealing, listed: sp.sparray, paths: np.ndarray, known: np.ndarray) -> Choice:
    """The choice after a split or a new level, from the topics that were `listed` before and the old `paths`.

    A path stays as it was, and goes on through the largest part. By the product of probabilities, documents would
    leave a topic merely because it has been divided.
    """
    documents, levels = paths.shape
    on_path = sp.csr_array((np.ones(paths.size), paths.ravel(), np.arange(documents + 1) * levels), listed.shape)
    kept = _likeliest_paths(listed_dealt(dealing, on_path + _OFF_PATH * listed), dealing.tree)
    return _along(kept, listed_dealt(dealing, listed), dealing.tree, known)


@jit
def _find_paths(scores: np.ndarray, leaves: Csr, leaf_logs: np.ndarray, tree: FlatTree, paths: np.ndarray) -> None:
    """Fills `paths`. Of equal chains, that with the earlier topic is chosen.

    `scores` holds the upper topics' logarithms, and is overwritten with those of the best chain down to each.
    """
    first_leaf = scores.shape[1]
    levels = paths.shape[1]
    for d in range(len(paths)):
        score = scores[d]
        for t in range(tree.level_starts[1], first_leaf):
            score[t] += score[_best_parent(t, tree, score)]
        best = np.float32(-np.inf)
        chosen = first_leaf
        for i in range(leaves.starts[d], leaves.starts[d + 1]):
            leaf = first_leaf + leaves.indices[i]
            value = leaf_logs[i] + score[_best_parent(leaf, tree, score)] if levels > 1 else leaf_logs[i]
            if value > best or (value == best and leaf < chosen):
                best = value
                chosen = leaf
        # A parent's absent leaves all score alike, so its first stands for them.
        for t in range(tree.level_starts[max(levels - 2, 0)], first_leaf):
            value = score[t] + _ABSENT
            if value > best or (value == best and tree.first_leaves[t] < chosen):
                best = value
                chosen = tree.first_leaves[t]
        paths[d, levels - 1] = chosen
        for level in range(levels - 1, 0, -1):
            paths[d, level - 1] = _best_parent(paths[d, level], tree, score)


@inlined
def _best_parent(topic: int, tree: FlatTree, score: np.ndarray) -> int:
    best = tree.parents[tree.edge_starts[topic]]
    for edge in range(tree.edge_starts[topic] + 1, tree.edge_starts[topic + 1]):
        if score[tree.parents[edge]] > score[best]:
            best = tree.parents[edge]
    return best


@jit
def _list_topics(
    upper: np.ndarray, leaves: Csr, level_starts: np.ndarray, paths: np.ndarray, known: np.ndarray, listed: Csr
) -> None:
    """Fills `listed`."""
    levels = paths.shape[1]
    end = 0
    for d in range(len(paths)):
        for level in range(levels if known[d] else 0):
            start = end
            on_path = np.float32(0)
            is_upper = level < levels - 1
            first = level_starts[level] if is_upper else leaves.starts[d]
            last = level_starts[level + 1] if is_upper else leaves.starts[d + 1]
            for i in range(first, last):
                topic = i if is_upper else level_starts[level] + leaves.indices[i]
                probability = upper[d, i] if is_upper else leaves.values[i]
                if topic == paths[d, level]:
                    on_path = probability
                elif probability >= _LIKELY:
                    _insert(topic, probability, listed, start, end)
                    end += 1
            _insert(paths[d, level], on_path, listed, start, end)
            end += 1
        listed.starts[d + 1] = end


@inlined
def _insert(topic: int, probability: np.float32, listed: Csr, start: int, end: int) -> None:
    """Put a topic in its place among the entries `start` to `end`: by falling probability, then by number."""
    topics = listed.indices
    values = listed.values
    while end > start and (
        values[end - 1] < probability or (values[end - 1] == probability and topics[end - 1] > topic)
    ):
        topics[end] = topics[end - 1]
        values[end] = values[end - 1]
        end -= 1
    topics[end] = topic
    values[end] = probability
