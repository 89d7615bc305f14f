"""Top words and names: what is frequent in a topic, and what sets it apart."""

from collections.abc import Iterable

import numpy as np

TOP_TOKENS = 20
_CANDIDATES = 200
_NAME_TERMS, _NAME_LENGTH = 3, 48
_WEAK_LIFT = 8.0  # A weak word must be this much likelier in a topic than elsewhere to count in full.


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
