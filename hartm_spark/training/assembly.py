"""From a level's trained arrays to a level of the hierarchy: order, ids, names and edges."""

from dataclasses import replace

import numpy as np

from hartm_spark.analysis import naming
from hartm_spark.em.level import Problem, Trained
from hartm_spark.em.regularizers.interlevel import parent_probabilities
from hartm_spark.em.regularizers.terms import column_sums, normalize
from hartm_spark.model.hierarchy import LevelState, Topic, connecting_threshold, cut_edges
from hartm_spark.settings import LevelSettings

_DEAD = 0.02  # of a level's mean topic


def assemble(
    problem: Problem, settings: LevelSettings, trained: Trained, above: LevelState | None, reorder: bool = True
) -> LevelState:
    """Number the topics by main parent and then by size, so that siblings stand together."""
    count, pipeline = settings.topics, problem.pipeline
    n_t = column_sums(trained.n_wt[pipeline.main.rows]) + 1e-12
    shares = np.concatenate([n_t[:count] / n_t[:count].sum(), n_t[count:] / n_t.sum()])
    if above is None or trained.psi is None:
        psi, parents = shares[:count, None], np.ones((count, 1))
    else:
        psi = trained.psi
        parents = parent_probabilities(psi, np.array([topic.share for topic in above.subjects]))
    threshold = settings.edge_threshold or connecting_threshold(psi)
    homes = np.where(cut_edges(psi, threshold), parents, -1).argmax(1)
    reorder &= not any(rule.topics for rule in settings.regularizers)  # A topic keeps the number that a user gave it.
    order = np.lexsort((-shares[:count], homes)) if reorder else np.arange(count)
    columns = np.concatenate([order, np.arange(count, len(shares))])
    psi, parents, shares = psi[order], parents[order], shares[columns]
    inference = replace(trained.inference, phi=trained.inference.phi.take(columns, 1))

    number = above.topics[0].level + 1 if above else 1
    tops, terms = _top_tokens(problem, inference.phi, shares, psi)
    seeded, edges, topics = list(settings.seeds), cut_edges(psi, threshold), []
    for column, (origin, share) in enumerate(zip(columns.tolist(), shares.tolist(), strict=True)):
        if column >= count:
            label, role, name = f"B{column - count + 1}", "background", naming.name_from(terms[column], ())
        else:
            taken = [above.topics[parent].name for parent in np.flatnonzero(edges[column])] if above else []
            label, role = f"T{column + 1}", "subject"
            name = seeded[origin] if origin < len(seeded) else naming.name_from(terms[column], taken)
        topics.append(Topic(f"L{number}{label}", number, role, name, share, tops[column]))
    return LevelState(topics, inference, trained.n_wt.take(columns, 1), psi, parents, threshold, trained.history)


def without_dead(
    problem: Problem, settings: LevelSettings, trained: Trained
) -> tuple[LevelSettings, Trained, np.ndarray]:
    """Drop the subject topics that have almost no tokens. Also returns the columns of those that stay."""
    n_t = column_sums(trained.n_wt[problem.pipeline.main.rows])[: settings.topics]
    alive = np.flatnonzero(n_t >= _DEAD * n_t.mean())
    if len(alive) == len(n_t):
        return settings, trained, alive
    inference, columns = trained.inference, np.concatenate([alive, np.arange(len(n_t), trained.n_wt.shape[1])])
    seeds = {name: seed for column, (name, seed) in enumerate(settings.seeds.items()) if column in alive}
    kept = replace(
        trained,
        inference=replace(inference, phi=inference.phi.take(columns, 1), prior=inference.prior[columns]),
        n_wt=trained.n_wt.take(columns, 1),
        psi=None if trained.psi is None else normalize(trained.psi[alive]),
    )
    return settings.model_copy(update={"topics": len(alive), "seeds": seeds}), kept, alive


def _top_tokens(
    problem: Problem, phi: np.ndarray, shares: np.ndarray, psi: np.ndarray
) -> tuple[list[dict[str, list[str]]], list[list[str]]]:
    """Each topic's top tokens against the collection, and its main terms against its siblings too."""
    pipeline, count = problem.pipeline, len(psi)
    spellings = pipeline.vocabulary["token"].to_pylist()
    tops, terms = list[dict[str, list[str]]](), []
    for column in range(phi.shape[1]):
        tops.append({})
        values = np.ascontiguousarray(phi[:, column])
        for modality in pipeline.modalities:
            rows = modality.start + naming.candidates(values[modality.rows])
            tokens, weak = [spellings[row] for row in rows], pipeline.weak[rows]
            inside, outside = values[rows].astype(np.float64), problem.unigram[rows]
            if column < count:
                outside = _rest(phi[rows, :count], shares[:count], column, outside)
            phrases = pipeline.phrases and modality is pipeline.main
            tops[-1][modality.name] = naming.ranked(tokens, inside, outside, weak, phrases)[: naming.TOP_TOKENS]
            if modality is pipeline.main:
                if column < count:
                    family = psi @ psi[column]
                    outside = 0.5 * outside + 0.5 * _rest(phi[rows, :count], family, column, outside)
                terms.append(naming.ranked(tokens, inside, outside, weak, phrases))
    return tops, terms


def _rest(phi: np.ndarray, weights: np.ndarray, column: int, otherwise: np.ndarray) -> np.ndarray:
    """The mixture of the other topics."""
    others = np.where(np.arange(len(weights)) == column, 0, weights)
    return phi @ others / others.sum() if others.sum() > 0.01 * weights.sum() else otherwise
