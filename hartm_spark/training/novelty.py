"""Find, among new documents, the subjects that a model has no topic for."""

from collections.abc import Iterator

import numpy as np

from hartm_spark.em.init.clustering import cluster, membership
from hartm_spark.em.init.start import Starter

_LIFT = 4.0  # A word is unexpected in a group of documents if it is this much likelier there than in any topic.
_NOVELTY = 0.04  # the share of a group's tokens that must be unexpected; known subjects stay near 0.01
_ONE_WORD = 0.0125  # the most that a word adds to that share: one or two new words are not a subject
_BRANCH_MARGIN = 0.25  # by so much, a subject must be nearer to one topic than to the usual other to belong under it
_LEAST_DOCUMENTS = 10  # What fewer share may be chance.
_MOST_GROUPS = 500  # It bounds the time of each clustering.


def new_subjects(starter: Starter, ceiling: np.ndarray, topic_size: float, least_size: float, most: int) -> np.ndarray:
    """Words x subjects: the counts of groups of documents that no known topic accounts for.

    `ceiling` is each main word's highest probability in any topic of any level, so a known subject is not new
    to a level that merely lumps it with others. Sizes are in tokens. Groups of a topic's size are tried first,
    then smaller ones. Each subject found raises the ceiling, so that it is found once.
    """
    problem, main = starter.problem, starter.problem.words.main.rows
    tokens = float((problem.n_w + problem.held_out_n_w)[main].sum(dtype=np.float64))
    subjects: list[np.ndarray] = []
    groups = min(max(1, round(tokens / topic_size)), _MOST_GROUPS)
    scales = [groups * 2**step for step in range(5) if groups * 2**step <= min(tokens / least_size, _MOST_GROUPS)]
    for counts, documents in _groups(starter, scales if most else [], least_size / tokens):
        if novelty(counts[main], documents[main], ceiling) >= _NOVELTY:
            subjects.append(counts)
            ceiling = np.maximum(ceiling, counts[main] / counts[main].sum())
            if len(subjects) == most:
                break
    return np.array(subjects, np.float32).reshape(-1, len(problem.words)).T


def novelty(counts: np.ndarray, documents: np.ndarray, ceiling: np.ndarray) -> float:
    """The share of a group's tokens that are unexpected. A word in few of its documents is given no credit."""
    p_w = counts / counts.sum()
    assured = p_w * (1 - 2 / np.sqrt(np.maximum(documents, 1)))
    return float(np.minimum(p_w[assured > _LIFT * ceiling], _ONE_WORD).sum())


def within_a_branch(subjects: np.ndarray, phi: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Which new subjects (words x subjects, counts) use much of one topic's own vocabulary. `phi` is words x topics.

    A topic's own words are those that are far likelier in it than in the others. A subject's kinship with the topic
    is its share of those words, over the topic's share of them.
    """
    if phi.shape[1] == 1 or not subjects.size:
        return np.zeros(subjects.shape[1], bool)
    elsewhere = ((phi @ shares)[:, None] - phi * shares) / np.maximum(1 - shares, 1e-6)
    own = (phi > _LIFT * elsewhere).astype(np.float32)
    kinship = np.sort((subjects / subjects.sum(0)).T @ own / np.maximum((phi * own).sum(0), 0.05), axis=1)
    return kinship[:, -1] - np.median(kinship[:, :-1], axis=1) >= _BRANCH_MARGIN


def _groups(starter: Starter, scales: list[int], least_share: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each large enough cluster's counts and document frequencies; within a scale, the largest first."""
    if not scales:
        return
    counts, random = starter.counts, np.random.default_rng(starter.seed)
    lengths, present = counts[:, starter.problem.words.main.rows].sum(1), (counts > 0).astype(np.float32)
    ones = np.ones(len(lengths))
    for groups in sorted({min(scale, len(lengths) // _LEAST_DOCUMENTS) for scale in scales} - {0}):
        labels = cluster(starter.points(groups), ones, groups, random) if groups > 1 else np.zeros(len(ones), int)
        sizes, members = np.bincount(labels, lengths, groups), membership(labels, ones, groups)
        for group in np.argsort(-sizes, kind="stable"):
            if sizes[group] > least_share * sizes.sum() and (row := members[[group]]).nnz >= _LEAST_DOCUMENTS:
                yield (row @ counts).toarray()[0], (row @ present).toarray()[0]
