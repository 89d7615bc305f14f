"""Where a new topic comes from: the counts that it takes from older topics, and the record of its birth."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.matrices import Matrix, SparseMatrix, dense, part
from hartm_spark.em.problem import Problem
from hartm_spark.em.topic_words import largest

_LEAST_ORIGIN = 0.1  # of a new topic's documents
_MOST_SOURCES = 20  # topics that give counts to one subject; the others hold next to none of it
_LIKELY_WORDS = 200  # of a subject. The probabilities of its others are mostly chance.
_TELLING = 0.03  # of a subject's tokens: those of the words that the old topics have least of
_LEAST_EARLIER = 5  # documents' worth of tokens. Less is what other subjects say in its words.
_MOSTLY_ITS = 2.5  # If the old counts have no more of a word than so many times the subject's part, it takes them all.
_ROUNDS = 3  # of dealing a word out. Little is left after so many.
_PASSES = 20  # of EM, for a subject's mixture of the old topics


class Subject(NamedTuple):
    """What a topic is born from."""

    counts: np.ndarray  # (words,): of some of its documents
    earlier: np.ndarray  # (words,): about what the old topics hold of it


def subject_of(counts: np.ndarray, old_n_w: np.ndarray, problem: Problem, tokens: float | None = None) -> Subject:
    """Both arrays are (words,). `tokens` is how many of the old ones are the subject's, if that is known."""
    main = problem.words.main.rows
    p_w = counts[main] / counts[main].sum(dtype=np.float64)
    tokens = _earlier_tokens(p_w, old_n_w[main]) if tokens is None else tokens
    earlier = np.zeros(len(counts), np.float32)
    if tokens >= _LEAST_EARLIER * problem.n_w[main].sum(dtype=np.float64) / problem.weight:
        earlier[main] = np.where(old_n_w[main] <= _MOSTLY_ITS * tokens * p_w, old_n_w[main], tokens * p_w)
    return Subject(counts, earlier)


def _earlier_tokens(p_w: np.ndarray, old_n_w: np.ndarray) -> float:
    """About how many of the old tokens are of a subject. Both arrays are (main words,).

    Each word's count bounds that, and the bound is close for the words that nothing else uses.
    """
    words = largest(p_w, min(_LIKELY_WORDS, int(np.count_nonzero(p_w))))
    bounds = old_n_w[words] / p_w[words]
    order = np.argsort(bounds, kind="stable")
    return float(bounds[order][np.searchsorted(np.cumsum(p_w[words][order])[:-1], _TELLING)])


def sources(n_wt: Matrix, earlier: np.ndarray, known: int) -> tuple[np.ndarray, np.ndarray]:
    """The topics that hold a subject's `earlier` counts, and those counts as (words, these topics).

    The subject is one document of the `known` first topics, and no topic gives more of a word than it has.
    """
    words = np.flatnonzero(earlier)
    own: Any = n_wt.own if isinstance(n_wt, SparseMatrix) else n_wt  # A floor is no topic's to give.
    cells = own[words][:, :known]
    sizes = own.sum(0)[:known].astype(np.float64) + 1e-30
    theta = np.full(known, 1 / known)
    for _ in range(_PASSES):
        theta *= ((earlier[words] / (cells @ (theta / sizes) + 1e-30)) @ cells) / sizes
        theta /= max(theta.sum(), 1e-300)
    topics = np.sort(largest(theta, _MOST_SOURCES))
    held = cells[:, topics].toarray() if sp.issparse(cells) else cells[:, topics]
    given = np.zeros(held.shape)
    for _ in range(_ROUNDS):  # What one topic lacks is asked of the others.
        claims = (held - given) * (theta / sizes + 1e-30)[topics]
        claims *= ((earlier[words] - given.sum(1)) / (claims.sum(1) + 1e-200))[:, None]
        given = np.clip(given + claims, 0, held)
    taken = np.zeros((len(earlier), len(topics)), np.float32)
    taken[words] = given
    return topics, taken


def split_off(n_wt: Matrix, subjects: Sequence[Subject], known: int) -> tuple[Matrix, np.ndarray]:
    """`n_wt` without the subjects' earlier counts, and those as (words, subjects). It may overwrite `n_wt`."""
    moved = np.zeros((len(n_wt), len(subjects)), np.float32)
    for column, subject in enumerate(subjects):
        if not subject.earlier.any():
            continue
        topics, taken = sources(n_wt, subject.earlier, known)
        moved[:, column] = taken.sum(1)
        if isinstance(n_wt, np.ndarray):
            n_wt[:, topics] -= taken
        else:
            words, places = np.nonzero(taken)
            cells = words.astype(np.int32), topics[places].astype(np.int32)
            n_wt = SparseMatrix.of(n_wt.own - sp.csc_array((taken[words, places], cells), n_wt.shape), n_wt.floor)
    return n_wt, moved


def without_subject(n_wt: Matrix, earlier: np.ndarray, known: int, rows: slice) -> np.ndarray:
    """(words of `rows`, known): the topics' counts, as they would be without a subject's `earlier` ones."""
    rest = dense(part(n_wt, rows, slice(known))).copy()
    if earlier.any():
        topics, taken = sources(n_wt, earlier, known)
        rest[:, topics] -= taken[rows]
    return rest


def main_origins(filed: np.ndarray, ids: Sequence[str]) -> dict[str, float]:
    """From the old topic of each of a new topic's documents, or -1: those with a fair share, the largest first."""
    shares = np.bincount(filed[filed >= 0], minlength=len(ids)) / len(filed)
    return {
        ids[column]: round(float(shares[column]), 3)
        for column in largest(shares, 10)
        if shares[column] >= _LEAST_ORIGIN
    }
