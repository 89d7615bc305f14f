"""Find, among new documents, the subjects that a model has no topic for."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.init.clustering import cluster, membership
from hartm_spark.em.init.embedding import document_frequencies
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import each_own
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.training.growth import Grown

_LIFT = 4.0  # A word is unexpected in a group of documents if it is this much likelier there than in any topic.
NOVELTY = 0.04  # the share of a group's tokens that must be unexpected; known subjects stay near 0.01
ONE_WORD = 0.0125  # the most that a word adds to that share: one or two new words are not a subject
GROWTH = 3.0  # A new subject's words are so many times as common as they were. One that was always there is not new.
_BRANCH_MARGIN = 0.25  # by so much, a subject must be nearer to one topic than to the usual other to belong under it
_LEAST_DOCUMENTS = 10  # What fewer share may be chance.
_MOST_GROUPS = 500  # It bounds the time of each clustering.


def new_subjects(
    starter: Starter, ceiling: np.ndarray, rates: np.ndarray, topic_size: float, least_size: float, most: int
) -> np.ndarray:
    """Words x subjects: the counts of groups of documents that no known topic accounts for.

    `ceiling` is each main word's highest probability in any topic of any level, so a known subject is not new
    to a level that merely lumps it with others. `rates` has each main word's share of the old entries. Sizes are in
    tokens. Groups of a topic's size are tried first, then smaller ones.
    Each subject found raises the ceiling, so that it is found once.
    """
    problem, main = starter.problem, starter.problem.words.main.rows
    tokens = float((problem.n_w + problem.held_out_n_w)[main].sum(dtype=np.float64))
    subjects: list[np.ndarray] = []
    groups = min(max(1, round(tokens / topic_size)), _MOST_GROUPS)
    scales = [groups * 2**step for step in range(5) if groups * 2**step <= min(tokens / least_size, _MOST_GROUPS)]
    if scales:
        frequencies = document_frequencies(starter.counts)[main]
        ceiling = np.where(frequencies < GROWTH * rates * frequencies.sum(), 1, ceiling)
    for counts, documents in _groups(starter, scales, least_size / tokens):
        if novelty(counts[main], documents[main], ceiling) >= NOVELTY:
            subjects.append(counts)
            ceiling = np.maximum(ceiling, counts[main] / counts[main].sum())
            if len(subjects) == most:
                break
    return np.array(subjects, np.float32).reshape(-1, len(problem.words)).T


def ceiling_of(model: Hierarchy, grown: Grown) -> np.ndarray:
    """(main words,): each one's highest probability in an old topic."""
    highest = np.max([_highest(level) for level in model.levels], axis=0)
    return np.where(are_phrases(grown.pipeline), 1, grown.carried(highest)[grown.pipeline.main.rows])


def are_phrases(pipeline: Pipeline) -> np.ndarray:
    """(main words,). A phrase is never a surprise, since its words count."""
    return pc.match_substring(pipeline.tokens(pipeline.main), " ").to_numpy(zero_copy_only=False) & pipeline.phrases


def novelty(counts: np.ndarray, documents: np.ndarray, ceiling: np.ndarray) -> float:
    """The share of a group's tokens that are unexpected. A word in few of its documents is given no credit."""
    p_w = counts / counts.sum()
    assured = p_w * (1 - 2 / np.sqrt(np.maximum(documents, 1)))
    return float(np.minimum(p_w[assured > _LIFT * ceiling], ONE_WORD).sum())


def within_a_branch(subject: np.ndarray, n_wt: np.ndarray, branch: int | None = None) -> bool:
    """Whether a new subject's counts, (words,), use much of the own vocabulary of a topic of `n_wt`, (words, topics).

    A topic's own words are those that are far likelier in it than in the others. A subject's kinship with the topic
    is its share of those words, over the topic's share of them. With a `branch`, only that topic is considered.
    """
    if n_wt.shape[1] == 1:
        return False
    n_t = np.maximum(n_wt.sum(0), np.float32(1e-12))
    phi = n_wt / n_t
    elsewhere = (n_wt.sum(1, keepdims=True) - n_wt) / np.maximum(n_t.sum() - n_t, np.float32(1e-12))
    own = (phi > _LIFT * elsewhere).astype(np.float32)
    kinship = (subject / subject.sum()) @ own / np.maximum((phi * own).sum(0), 0.05)
    nearest = kinship.argmax() if branch is None else branch
    return bool(kinship[nearest] - np.median(np.delete(kinship, nearest)) >= _BRANCH_MARGIN)


def _highest(level: LevelState) -> np.ndarray:
    """(words,): the largest φ_wt. A merged topic is scaled up to cover its parts, so that none comes back as new."""
    parts = np.maximum(np.array([topic.binding.smallest_part for topic in level.topics], np.float32), np.float32(1e-3))
    phi = level.inference.phi
    if isinstance(phi, np.ndarray):
        return (phi / parts).max(1)
    highest = phi.floor / parts.min()
    for (words, own), smallest in zip(each_own(phi), parts, strict=True):
        highest[words] = np.maximum(highest[words], (own + phi.floor[words]) / smallest)
    return highest


def _groups(starter: Starter, scales: list[int], least_share: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each large enough cluster's counts and document frequencies; within a scale, the largest first."""
    if not scales:
        return
    counts, random = starter.counts, np.random.default_rng(starter.seed)
    lengths, present = counts[:, starter.problem.words.main.rows].sum(1), (counts > 0).astype(np.float32)
    ones = np.ones(len(lengths))
    for groups in sorted({min(scale, len(lengths) // _LEAST_DOCUMENTS) for scale in scales} - {0}):
        labels = cluster(starter.space.points(groups), ones, groups, random) if groups > 1 else np.zeros(len(ones), int)
        sizes, members = np.bincount(labels, lengths, groups), membership(labels, ones, groups)
        for group in np.argsort(-sizes, kind="stable"):
            if sizes[group] > least_share * sizes.sum() and (row := members[[group]]).nnz >= _LEAST_DOCUMENTS:
                yield (row @ counts).toarray()[0], (row @ present).toarray()[0]
