"""Top words and names: what is frequent in a topic, and what sets it apart."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.model.hierarchy import Hierarchy, LevelState

TOP_TOKENS = 20
_CANDIDATES = 200
_NAME_TERMS, _NAME_LENGTH = 3, 48
_WEAK_LIFT = 8.0  # A weak word must be this much likelier in a topic than elsewhere to count in full.


def with_names(model: Hierarchy) -> Hierarchy:
    """Give top tokens to each topic that has none, and a name to each that has none. The others stay as they are."""
    levels: list[LevelState] = []
    for level in model.levels:
        if not all(topic.name and topic.top for topic in level.topics):
            level = _named_level(model.pipeline, level, levels[-1] if levels else None)
        levels.append(level)
    return replace(model, levels=levels)


def _named_level(pipeline: Pipeline, level: LevelState, above: LevelState | None) -> LevelState:
    tops, terms = _top_tokens(pipeline, level)
    topics = []
    for column, topic in enumerate(level.topics):
        taken = []
        if above and column < len(level.psi):
            taken = [above.topics[parent].name for parent in np.flatnonzero(level.edges[column])]
        name = topic.name or name_from(terms[column], taken)
        topics.append(replace(topic, name=name, top=topic.top or tops[column]))
    return replace(level, topics=topics)


def _top_tokens(pipeline: Pipeline, level: LevelState) -> tuple[list[dict[str, list[str]]], list[list[str]]]:
    """Each topic's top tokens against the collection, and its main terms against its siblings too."""
    phi, psi = level.inference.phi, level.psi
    count = len(psi)
    shares = np.array([topic.share for topic in level.topics])
    unigram = pipeline.within_modalities(level.n_wt.sum(1))
    spellings = pipeline.vocabulary["token"].to_pylist()
    tops, terms = list[dict[str, list[str]]](), []
    for column in range(phi.shape[1]):
        tops.append({})
        values = np.ascontiguousarray(phi[:, column])
        for modality in pipeline.modalities:
            rows = modality.start + candidates(values[modality.rows])
            tokens, weak = [spellings[row] for row in rows], pipeline.weak[rows]
            inside, outside = values[rows].astype(np.float64), unigram[rows]
            if column < count:
                outside = _rest(phi[rows, :count], shares[:count], column, outside)
            phrases = pipeline.phrases and modality is pipeline.main
            tops[-1][modality.name] = ranked(tokens, inside, outside, weak, phrases)[:TOP_TOKENS]
            if modality is pipeline.main:
                if column < count:
                    family = psi @ psi[column]
                    outside = 0.5 * outside + 0.5 * _rest(phi[rows, :count], family, column, outside)
                terms.append(ranked(tokens, inside, outside, weak, phrases))
    return tops, terms


def _rest(phi: np.ndarray, weights: np.ndarray, column: int, otherwise: np.ndarray) -> np.ndarray:
    """The mixture of the other topics."""
    others = np.where(np.arange(len(weights)) == column, 0, weights)
    return phi @ others / others.sum() if others.sum() > 0.01 * weights.sum() else otherwise


def candidates(column: np.ndarray) -> np.ndarray:
    """The rows of a topic's likeliest tokens, in the vocabulary's order."""
    least = np.partition(column, -_CANDIDATES)[-_CANDIDATES] if len(column) > _CANDIDATES else 0
    rows = np.flatnonzero((column >= least) & (column > 0.001 * column.max()))
    return np.sort(rows[np.argsort(-column[rows], kind="stable")[:_CANDIDATES]])


def ranked(tokens: list[str], inside: np.ndarray, outside: np.ndarray, weak: np.ndarray, phrases: bool) -> list[str]:
    """Order tokens by p(w|topic), weighted by how much rarer they are outside it."""
    lift = inside / (outside + 0.02 * inside)
    score = np.sqrt(inside) * np.log1p(lift) * np.where(weak, np.minimum(1, lift / _WEAK_LIFT) * 0.7, 1)
    if phrases:
        probability = dict(zip(tokens, inside.tolist(), strict=True))
        best = dict(zip(tokens, score.tolist(), strict=True))
        for row, token in enumerate(tokens):
            if " " in token:  # A phrase goes ahead of a word that is mostly found inside it.
                within = [best[word] for word in token.split(" ") if probability.get(word, np.inf) < 2 * inside[row]]
                score[row] = max([score[row], *(1.001 * value for value in within)])
    order = [tokens[row] for row in np.argsort(-score, kind="stable")]
    return list(_without_echoes(order)) if phrases else order


def name_from(terms: list[str], taken: Iterable[str]) -> str:
    """The first few terms that are not variants of each other. Only the first may be in a parent's name too."""
    chosen: list[str] = []
    used = {term for name in taken for term in name.split(", ")}
    for term in [*terms[:1], *sorted(terms[1:TOP_TOKENS], key=used.__contains__)]:
        alike = any(_alike(word, other) for word in term.split(" ") for kept in chosen for other in kept.split(" "))
        if not alike and (not chosen or len(", ".join([*chosen, term])) <= _NAME_LENGTH):
            chosen.append(term)
    return ", ".join(chosen[:_NAME_TERMS])


def _alike(one: str, other: str) -> bool:
    """Whether two words look like forms of one: the same but for a short, alphabetic ending."""
    one, other = one.removesuffix("e"), other.removesuffix("e")
    shorter = min(len(one), len(other))
    stem = shorter if shorter <= 4 else max(4, shorter - 2)
    return one == other or (shorter >= 3 and one[:stem] == other[:stem] and (one[stem:] + other[stem:]).isalpha())


def _without_echoes(terms: list[str]) -> Iterable[str]:
    """Leave out a word that a phrase ahead of it already shows."""
    shown: set[str] = set()
    for term in terms:
        if term not in shown:
            yield term
        shown.update(term.split(" "))
