"""Top words and names: what is frequent in a topic, and what sets it apart."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np

from hartm_spark.analysis.occurrences import Evidence
from hartm_spark.analysis.terms import WEAK_LIFT, Stems, Term, Wording, choose_names, distinctness
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.matrices import product, word_sums
from hartm_spark.em.topic_words import each_head, parents_from_children
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.edges import edges_of

TOP_TOKENS = 20
_CANDIDATES = 200  # of a topic's likeliest tokens, which are ranked by how they set it apart


def with_names(model: Hierarchy, evidence: Evidence | None = None, retired: Iterable[str] = ()) -> Hierarchy:
    """Give top tokens to each topic that has none, and a name to each that has none. The others stay as they are.

    Without the `evidence` of documents, how many of them have a term is estimated. No `retired` name is given again.
    """
    evidence = evidence or Evidence(model)
    levels: list[LevelState] = []
    wording = Wording(model.pipeline)
    taken = [wording.stems_in(name) for name in retired]
    for level in model.levels:
        if not all(topic.name and topic.top for topic in level.topics):
            level = _named_level(model.pipeline, wording, evidence, level, levels[-1] if levels else None, taken)
        levels.append(level)
    return replace(model, levels=levels)


def _named_level(
    pipeline: Pipeline,
    wording: Wording,
    evidence: Evidence,
    level: LevelState,
    above: LevelState | None,
    retired: list[set[Stems]],
) -> LevelState:
    tops, terms = zip(*_ranked_tokens(pipeline, wording, evidence, level), strict=True)
    edges = np.zeros((len(level.topics), level.psi.shape[1]), np.float32)  # Only subjects have parents.
    edges[: len(level.psi)] = edges_of(level)
    above_terms = [wording.stems_in(topic.name) for topic in above.subjects] if above else [set()]
    names = choose_names(
        {column: terms[column] for column, topic in enumerate(level.topics) if not topic.name},
        {column: set().union(*(above_terms[one] for one in np.flatnonzero(row))) for column, row in enumerate(edges)},
        {column: wording.stems_in(topic.name) for column, topic in enumerate(level.topics) if topic.name},
        edges,
        retired,
    )
    topics = [
        replace(topic, name=topic.name or names[column], top=topic.top or tops[column])
        for column, topic in enumerate(level.topics)
    ]
    return replace(level, topics=topics)


def _ranked_tokens(
    pipeline: Pipeline, wording: Wording, evidence: Evidence, level: LevelState
) -> Iterator[tuple[dict[str, list[str]], list[Term]]]:
    """For each topic, its top tokens against the collection. For an unnamed one, its terms against its siblings too."""
    phi = level.inference.phi
    subjects = len(level.psi)
    shares = np.array([topic.share for topic in level.subjects])
    unigram = pipeline.within_modalities(word_sums(level.n_wt))
    # A mixture of the other topics is a mixture of all, which is found once, less the topic's own part.
    in_level = product(phi, np.pad(shares, (0, len(level.topics) - subjects))[:, None])[:, 0]
    all_shares = shares.sum()
    in_parents, psi = parents_from_children(phi, level.psi.astype(np.float64))
    parent_sums = psi.sum(0)
    spellings = pipeline.vocabulary["token"].to_pylist()
    heads = zip(*(each_head(phi, modality.rows) for modality in pipeline.modalities), strict=True)
    for column, topic_heads in enumerate(heads):
        topic = level.topics[column]
        top = {}
        terms = []
        for modality, (words, values) in zip(pipeline.modalities, topic_heads, strict=True):
            likely = candidates(values)
            rows = words[likely]
            tokens = [spellings[row] for row in rows.tolist()]
            inside = values[likely].astype(np.float64)
            outside = unigram[rows]
            if column < subjects:
                outside = _rest(in_level[rows], all_shares, inside, shares[column], outside)
            phrases = pipeline.phrases and modality is pipeline.main
            best = ranked(tokens, inside, outside, pipeline.weak[rows], phrases)
            if modality is pipeline.main and pipeline.running_text and not pipeline.lemmas:
                best = _one_form_each(best, wording)
            top[modality.name] = list(islice(best, TOP_TOKENS))
            if modality is pipeline.main and not topic.name:
                if column < subjects:  # A topic s weighs Σ_a ψ_sa ψ_ta in the family of t.
                    own = psi[column]
                    siblings = _rest(in_parents[rows] @ own, parent_sums @ own, inside, own @ own, outside)
                    outside = 0.5 * outside + 0.5 * siblings
                found = evidence.occurrences(topic.level - 1, column, rows, inside / unigram[rows])
                terms = wording.terms(tokens, rows, inside, outside, found)
        yield top, terms


def _rest(mixed: np.ndarray, weight: float, own: np.ndarray, own_weight: float, otherwise: np.ndarray) -> np.ndarray:
    """The mixture of the other topics. `mixed` is a weighted sum of topics that includes `own`; both are (tokens,)."""
    left = weight - own_weight
    return np.maximum(mixed - own_weight * own, 0) / left if left > 0.01 * weight else otherwise


def candidates(column: np.ndarray) -> np.ndarray:
    """The places of a topic's likeliest tokens among its probabilities, in ascending order."""
    least = np.partition(column, -_CANDIDATES)[-_CANDIDATES] if len(column) > _CANDIDATES else 0
    rows = np.flatnonzero((column >= least) & (column > 0.001 * column.max()))
    return np.sort(rows[np.argsort(-column[rows], kind="stable")[:_CANDIDATES]])


def ranked(
    tokens: list[str], inside: np.ndarray, outside: np.ndarray, weak: np.ndarray, phrases: bool
) -> Iterable[str]:
    """Order tokens by p(w|topic), weighted by how much rarer they are outside it."""
    score, lift = distinctness(inside, outside)
    score *= np.where(weak, np.minimum(1, lift / WEAK_LIFT) * 0.7, 1)
    if phrases:
        places = dict(zip(tokens, range(len(tokens)), strict=True))
        probabilities = inside.tolist()
        plain = score.tolist()
        for phrase in [place for place, token in enumerate(tokens) if " " in token]:
            for word in map(places.get, tokens[phrase].split(" ")):
                # A phrase goes ahead of a word that is mostly found inside it.
                if word is not None and probabilities[word] < 2 * probabilities[phrase]:
                    score[phrase] = max(score[phrase], 1.001 * plain[word])
    order = [tokens[row] for row in np.argsort(-score, kind="stable").tolist()]
    return _without_echoes(order) if phrases else order


def _one_form_each(tokens: Iterable[str], wording: Wording) -> list[str]:
    firsts: dict[Stems, str] = {}
    for token in tokens:
        firsts.setdefault(wording.stems(token), token)
        if len(firsts) == TOP_TOKENS:
            break
    return list(firsts.values())


def _without_echoes(terms: list[str]) -> Iterator[str]:
    """Leave out a word that a phrase ahead of it already shows."""
    shown: set[str] = set()
    for term in terms:
        if term not in shown:
            yield term
        shown.update(term.split(" "))
