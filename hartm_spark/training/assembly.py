"""From a level's trained arrays to a level of the hierarchy: order, ids and edges."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.level import Trained
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.model.edits import Binding
from hartm_spark.model.hierarchy import LevelState, Topic
from hartm_spark.tree.edges import connecting_threshold, cut_edges, main_parents

DEAD = 0.02  # of a level's mean topic


def assemble(
    pipeline: Pipeline,
    trained: Trained,
    above: LevelState | None,
    plan: LevelPlan | None = None,
    seeded: Sequence[Binding] = (),
) -> LevelState:
    """Number the topics by main parent and then by size, so that siblings stand together.

    Without a `plan`, as for an imported level, all topics are subjects and keep their order.
    `seeded` describes the first columns. Only those topics get names here; `analysis.naming` gives the others theirs.
    """
    count = len(trained.inference.prior) - (plan.background_topics if plan else 0)
    n_t = topic_sums(trained.n_wt, pipeline.main.rows) + 1e-12
    shares = np.concatenate([n_t[:count] / n_t[:count].sum(), n_t[count:] / n_t.sum()])
    if above is None or trained.psi is None:
        psi, parents = shares[:count, None], np.ones((count, 1))
    else:
        psi = trained.psi
        parents = parent_probabilities(psi, np.array([topic.share for topic in above.subjects]))
    threshold = (plan and plan.shape.edge_threshold) or connecting_threshold(psi)
    homes = main_parents(cut_edges(psi, threshold), parents)
    order = np.lexsort((-shares[:count], homes)) if plan and not plan.keeps_order else np.arange(count)
    columns = np.concatenate([order, np.arange(count, len(shares))])
    psi, parents, shares = psi[order], parents[order], shares[columns]
    inference = trained.inference.take(columns)

    number = above.topics[0].level + 1 if above else 1
    topics = []
    for column, (origin, share) in enumerate(zip(columns.tolist(), shares.tolist(), strict=True)):
        if origin < len(seeded):
            binding = seeded[origin]
            topics.append(
                Topic(f"L{number}T{column + 1}", number, "subject", binding.seed[-1], share, {}, "seed", binding)
            )
        elif column < count:
            stability = None if trained.stability is None else round(float(trained.stability[origin]), 3)
            topics.append(Topic(f"L{number}T{column + 1}", number, "subject", "", share, {}, stability=stability))
        else:
            topics.append(Topic(f"L{number}B{column - count + 1}", number, "background", "", share, {}))
    return LevelState(topics, inference, trained.n_wt.take(columns, 1), psi, parents, threshold, trained.history)


def without_dead(
    pipeline: Pipeline, topics: int, trained: Trained, spared: Sequence[int]
) -> tuple[Trained, np.ndarray]:
    """Drop the subject topics that have almost no tokens, but for the `spared`. Also returns the columns that stay."""
    n_t = topic_sums(trained.n_wt, pipeline.main.rows)[:topics]
    alive = np.flatnonzero((n_t >= DEAD * n_t.mean()) | np.isin(np.arange(len(n_t)), spared))
    if len(alive) == len(n_t):
        return trained, alive
    inference, columns = trained.inference, np.concatenate([alive, np.arange(len(n_t), trained.n_wt.shape[1])])
    kept = replace(
        trained,
        inference=inference.take(columns),
        n_wt=trained.n_wt.take(columns, 1),
        psi=None if trained.psi is None else normalize(trained.psi[alive]),
        stability=None if trained.stability is None else trained.stability[alive],
    )
    return kept, alive
