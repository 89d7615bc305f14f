"""The start of a level that has seeds or a required shape, and the counts that hold seeded topics in place."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.embedding import unit_rows
from hartm_spark.em.init.first_phi import normalized
from hartm_spark.em.init.start import Starter
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.terms import column_sums, normalize
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.training.taxonomy.categories import Category
from hartm_spark.training.taxonomy.grouping import Branches, Groups, form_groups
from hartm_spark.tree.inference import dense_own_mixtures

ANCHOR = 3.0
"""In every M-step a seeded topic gets so many times its expected count of the words that it started with.

The likelihood alone would turn a small category into one more part of a large one.
"""
_UNIGRAM_SHARE = 0.2  # of a free topic's start
_SEEDED_UNIGRAM_SHARE = 0.05  # less, since this start is also the topic's anchor
_SEED_WORDS_SHARE = 0.01  # of a seeded topic goes to its seed words


def grouped_start(
    starter: Starter, plan: LevelPlan, categories: list[Category], above: LevelState | None, single: int = 0
) -> Start:
    """Start each topic from a group of the sample's documents. The categories' topics come first.

    The last `single` topics of the level above get exactly one child each.
    """
    problem = starter.problem
    words = problem.words
    branches = _branches(starter, plan, categories, above, single)
    groups = form_groups(starter, plan.topics, categories, branches)
    lengths = np.maximum(starter.counts @ words.kappa, 1e-6)
    # No long document rules its group.
    counts = (groups.members @ sp.diags_array(lengths**-0.5, dtype=np.float32) @ starter.counts).T.toarray(order="C")

    seeded = len(categories)
    random = np.random.default_rng([starter.seed, plan.topics])
    for empty in seeded + np.flatnonzero(~counts[:, seeded:].any(0)):  # More topics than the data holds.
        counts[:, empty] = starter.counts[[random.integers(len(lengths))]].toarray()[0]
    phi = normalized(counts, words)
    common = np.where(np.arange(plan.topics) < seeded, _SEEDED_UNIGRAM_SHARE, _UNIGRAM_SHARE).astype(np.float32)
    phi *= 1 - common
    phi += np.outer(problem.unigram, common)
    for column, category in enumerate(categories):
        phi[category.rows, column] += _SEED_WORDS_SHARE / max(len(category.rows), 1)
    noise = random.random((len(phi), plan.background_topics), np.float32) + np.float32(0.5)
    phi = normalized(np.hstack([phi, problem.unigram[:, None] * noise]), words)

    shares = groups.members[:seeded] @ lengths / lengths.sum()
    guidance = anchor_counts(problem, phi[:, :seeded], shares) if seeded else None
    psi = _first_psi(groups, branches, lengths) if above else None
    return _with_vectors(Start(phi, psi, guidance), starter, groups, seeded)


def _with_vectors(start: Start, starter: Starter, groups: Groups, seeded: int) -> Start:
    """Where documents have embeddings, a topic starts from its group's, and a seeded one is held to them too."""
    if starter.sample.vectors is None:
        return start
    sums = groups.members @ unit_rows(starter.sample.vectors.astype(np.float32))
    sums *= starter.problem.weight / len(starter.sample)
    sums = np.vstack([sums, np.tile(sums.mean(0), (start.phi.shape[1] - len(sums), 1))])  # the background topics
    guidance = ANCHOR * sums * (np.arange(len(sums)) < seeded)[:, None]
    return replace(start, vector_sums=sums, vector_guidance=guidance)


def anchor_counts(problem: Problem, phi: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Words x topics: what holds topics with these words and these shares of the collection in place."""
    counts = phi * (ANCHOR * np.maximum(shares, 0.01)).astype(np.float32)
    for modality in problem.words.modalities:
        counts[modality.rows] *= column_sums(problem.n_w[modality.rows, None]).astype(np.float32)
    return counts


def _branches(
    starter: Starter, plan: LevelPlan, categories: list[Category], above: LevelState | None, single: int
) -> Branches:
    if above is None:
        return Branches.root(len(starter.sample), len(categories), plan.topics)
    theta = np.vstack([dense_own_mixtures(above, batch)[0] for batch in starter.sample.cut(100_000)])
    columns = {topic.binding.seed: column for column, topic in enumerate(above.subjects) if topic.binding.seed}
    ordinary = np.arange(len(above.psi)) < len(above.psi) - single
    return Branches(
        theta,
        [columns.get(category.path[:-1]) for category in categories],
        least=np.where(ordinary, plan.shape.min_children, 1),
        most=np.where(ordinary, plan.topics + 1, 1),
    )


def _first_psi(groups: Groups, branches: Branches, lengths: np.ndarray) -> np.ndarray:
    """Topics x parents. EM keeps Ψ's zeros, so a topic that must stay under a parent starts with no other."""
    n_ta = (groups.members @ (branches.theta * lengths[:, None])).astype(np.float64)
    psi = n_ta**2 / np.maximum(n_ta.sum(1, keepdims=True), 1e-30) + 1e-4 * n_ta.mean() + 1e-12
    held = np.zeros(len(branches.least), int)
    for row, parent in enumerate(groups.parents):
        if parent is not None and (row < len(branches.seeded) or held[parent] < branches.least[parent]):
            held[parent] += 1
            psi[row] *= np.arange(len(held)) == parent
        else:
            psi[row] *= branches.most > 1
    return normalize(psi)
