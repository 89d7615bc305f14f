"""Bind a level's regularizers of Φ to its topics and modalities, and to the data that they need."""

import logging
import pkgutil
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.pipeline import Modality, Pipeline
from hartm_spark.corpus.sums import Corpus
from hartm_spark.em.regularizers import formulas
from hartm_spark.em.regularizers.cooccurrence import companions
from hartm_spark.em.regularizers.terms import Formula, PhiTerm
from hartm_spark.errors import InputError, listing
from hartm_spark.inputs.edges import read_edges
from hartm_spark.settings import LevelSettings, Rule

log = logging.getLogger(__name__)

_ON_EVERY_MODALITY = ("phi_smoothing", "phi_sparsing", "decorrelation")
_WITHOUT_FORMULA = (*_ON_EVERY_MODALITY, "specified_sparsity")  # `terms.PhiTerm` has their arithmetic.


class Use(NamedTuple):
    """One regularizer on one modality."""

    rule: Rule
    corpus: Corpus
    pipeline: Pipeline
    modality: Modality
    prior: np.ndarray | None  # the rule's `words`, as a distribution over the modality

    @property
    def tokens(self) -> list[str]:
        return self.pipeline.tokens(self.modality).to_pylist()


FORMULAS: dict[str, Callable[[Use], Formula]] = {
    "labels": lambda use: partial(formulas.labels, wanted=_wanted_shares(use)),
    "coherence": lambda use: partial(formulas.coherence, given=_given(_pairs(use))),
    "biterms": lambda use: partial(formulas.biterms, pairs=_pairs(use)),
    "time_smoothness": lambda use: partial(formulas.time_smoothness, order=_in_time(use.tokens)),
    "graph": lambda use: partial(formulas.graph, edges=_graph(str(use.rule.edges), use.pipeline, use.modality)),
    "custom": lambda use: partial(_checked, _custom_formula(use.rule, use.tokens), str(use.rule.python)),
}
"""For each kind, its function in `em.regularizers.formulas`, given the data that it needs beyond Φ and n_wt."""


def phi_terms(corpus: Corpus, pipeline: Pipeline, level: LevelSettings) -> list[PhiTerm]:
    """One term for each regularizer of Φ and each modality that it applies to.

    Background topics, the last columns, are smoothed with the others and otherwise left alone.
    """
    subjects = slice(-level.background_topics or None)
    terms = []
    for rule in (rule for rule in level.rules() if not rule.of_theta):
        columns: slice | np.ndarray = slice(None) if rule.kind == "phi_smoothing" else subjects
        emphasis = None
        if rule.topics:
            columns = np.array(list(rule.topics)) - 1
            emphasis = np.array(list(rule.topics.values()), np.float32)
        everywhere = rule.kind in _ON_EVERY_MODALITY and not rule.words
        usual = pipeline.modalities if everywhere else [pipeline.main]
        for modality in [pipeline.modality(name) for name in rule.modalities] or usual:
            prior = _word_prior(rule, pipeline, modality) if rule.words else None
            use = Use(rule, corpus, pipeline, modality, prior)
            formula = None if rule.kind in _WITHOUT_FORMULA else FORMULAS[rule.kind](use)
            terms.append(PhiTerm(rule, modality, columns, emphasis, prior, formula))
    return terms


def _wanted_shares(use: Use) -> np.ndarray:
    words = use.modality.stop - use.modality.start
    return np.full(words, 1 / words) if use.prior is None else use.prior


def _pairs(use: Use) -> sp.csr_array:
    return companions(use.corpus, use.pipeline, use.modality)


def _given(pairs: sp.csr_array) -> sp.csr_array:
    """p(w|u), from the counts of pairs."""
    return pairs @ sp.diags_array(1 / np.maximum(pairs.sum(0), 1))


def _word_prior(rule: Rule, pipeline: Pipeline, modality: Modality) -> np.ndarray:
    """The rule's word weights as a distribution over the modality's words."""
    prior = np.zeros(modality.stop - modality.start)
    unknown = []
    for word, weight in rule.words.items():
        if (row := pipeline.row_of(word, modality)) is None:
            unknown.append(word)
        else:
            prior[row - modality.start] += weight
    if not prior.any():
        raise InputError(
            f"regularizers: none of the words of {rule.kind} is in {modality.name!r}: {listing(rule.words)}"
        )
    if unknown:
        log.warning("regularizers: these words of %s are not in %r: %s", rule.kind, modality.name, listing(unknown))
    return prior / prior.sum()


def _in_time(tokens: list[str]) -> np.ndarray:
    """The tokens' order in time: by value if all are numbers, and otherwise by spelling, which suits ISO dates."""
    with suppress(ValueError):
        return np.argsort([float(token) for token in tokens], kind="stable")
    return np.argsort(tokens, kind="stable")


def _graph(path: str, pipeline: Pipeline, modality: Modality) -> sp.csr_array:
    """A file's edge weights as a symmetric matrix over the modality's words."""
    edges = [
        (pipeline.row_of(one, modality), pipeline.row_of(other, modality), w) for one, other, w in read_edges(path)
    ]
    if not (known := [edge for edge in edges if None not in edge]):
        raise InputError(f"no edge in {path} joins two tokens of {modality.name!r}")
    if len(known) < len(edges):
        log.warning(
            "%d of the %d edges in %s have an end that is not in %r",
            len(edges) - len(known),
            len(edges),
            path,
            modality.name,
        )
    sources, targets, weights = zip(*known, strict=True)
    matrix = sp.csr_array((weights, (sources, targets)), shape=(len(pipeline),) * 2)[modality.rows, modality.rows]
    return matrix.maximum(matrix.T)


def _custom_formula(rule: Rule, tokens: list[str]) -> Callable[[np.ndarray, np.ndarray], object]:
    try:
        return pkgutil.resolve_name(str(rule.python))(tokens, **rule.options)
    except (ImportError, AttributeError, ValueError, TypeError) as error:
        raise InputError(f"regularizers: cannot make {rule.python}: {error}") from None


def _checked(
    own: Callable[[np.ndarray, np.ndarray], object], name: str, phi: np.ndarray, n_wt: np.ndarray
) -> np.ndarray:
    r_wt = np.asarray(own(phi.copy(), n_wt), np.float64)
    if r_wt.shape != phi.shape or not np.isfinite(r_wt).all():
        raise InputError(f"regularizers: {name} must return finite numbers in the shape of phi, {phi.shape}")
    return r_wt
