"""All that a model says of documents: their topics, how sure it is of those, and whether any fits."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hartm_spark.analysis.documents import fit
from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.csr import Csr
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.doubt import UNCLEAR_CEILING, with_doubts
from hartm_spark.tree.edit_steps import mixtures_after
from hartm_spark.tree.flat import flat_tree
from hartm_spark.tree.inference import unedited_mixtures
from hartm_spark.tree.mixtures import Mixtures
from hartm_spark.tree.paths import Choice, choice_after, choice_under, choose
from hartm_spark.tree.sorting import are_examples, chosen_after_edits, encoded, kept_after_edits

_CELLS = 8_000_000  # documents x topics at a time
_SPARSE_CELLS = 1000  # the most that a document takes up on a sparse level


class Judged(NamedTuple):
    """The arrays are (documents,)."""

    choice: Choice  # as the model's own table would hold it
    known: np.ndarray
    unclear: np.ndarray  # Only known documents are.
    fits: np.ndarray
    unedited: Mixtures
    doubts: np.ndarray  # see tree/doubt.py
    hidden_doubts: np.ndarray  # those that the model's steps add, for a document whose leaf they hide
    batch: Batch

    def mixtures(self, model: Hierarchy) -> list[np.ndarray]:
        """p(t|d) as documents x subject topics, for each level."""
        mixtures = kept_after_edits(model, self.batch, mixtures_after(model.steps, self.unedited))
        thetas = mixtures.by_level(flat_tree(model).level_starts)
        for depth, level in enumerate(model.levels):
            if self.doubts.any():
                thetas[depth] = with_doubts(thetas[depth], _shares_after_steps(model)[depth], self.doubts)
            if self.hidden_doubts.any():
                thetas[depth] = with_doubts(thetas[depth], level.shares, self.hidden_doubts)
        return thetas


@cached_on_argument
def _shares_after_steps(model: Hierarchy) -> list[np.ndarray]:
    """(topics,) for each level. A table's rows had their doubt before the steps, so the shares in it took them too."""
    *upper, leaves = (level.shares[None].astype(np.float32) for level in model.unedited.levels)
    after = mixtures_after(model.steps, Mixtures.of(upper, Csr.of(leaves)))
    return [shares[0] for shares in after.by_level(flat_tree(model).level_starts)]


def judged(model: Hierarchy, batch: TokenBatch, counts: Batch) -> Iterator[Judged]:
    """The batch in consecutive pieces. `counts` is the batch as `encoded` gives it."""
    calibration = model.record.calibration
    measure = fit.unknown_words if calibration and calibration.words else fit.known_share
    unknown = measure(model.pipeline, batch)
    return (_judged(model, counts.span(piece).widened(), unknown[piece]) for piece in _pieces(model, counts))


def mixtures_of(model: Hierarchy, batch: TokenBatch) -> list[np.ndarray]:
    """`Judged.mixtures` of a whole batch."""
    pieces = [piece.mixtures(model) for piece in judged(model, batch, encoded(model, batch))]
    return pieces[0] if len(pieces) == 1 else [np.vstack(level) for level in zip(*pieces, strict=True)]


def paths_of(model: Hierarchy, counts: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Each document's column on each level, (documents, levels), and whether it is known. It skips the fit."""
    paths = np.zeros((len(counts), len(model.levels)), np.int32)
    known = np.zeros(len(counts), bool)
    for rows in _pieces(model, counts):
        piece = _judged(model, counts.span(rows).widened(), None)
        paths[rows] = piece.choice.paths - flat_tree(model).level_starts[:-1]
        known[rows] = piece.known
    return paths, known


def _judged(model: Hierarchy, batch: Batch, unknown: np.ndarray | None) -> Judged:
    """Without the `unknown` words, the fits are 0 and nobody is unclear by them."""
    calibration = model.record.calibration
    mixtures, known, hidden = unedited_mixtures(model, batch)
    tree = flat_tree(model.unedited)
    choice = choose(mixtures, tree, known)
    unclear = hidden & known & bool(calibration)
    fits = np.zeros(len(batch), np.float32)
    has_scale = bool(calibration and calibration.words)
    if calibration and has_scale and unknown is not None:
        fits = fit.fit_of(model.unedited, calibration, batch, fit.Leaves.of(choice.listed, tree), unknown)
        unclear |= known & (fits < fit.UNCLEAR_BELOW)
    doubts = np.zeros(len(batch), np.float32)
    if calibration:
        words = np.maximum(evidence(model, batch), 1)
        # A classifier that has examples was calibrated on them.
        is_checked = any(level.classifier and level.classifier.examples for level in model.levels)
        prior_words = 0 if is_checked else calibration.prior_words
        unclear &= ~are_examples(model.unedited, batch)
        ceilings = np.minimum(words / (words + prior_words), np.where(unclear, UNCLEAR_CEILING, 1))
        choice, doubts = choice_under(ceilings, choice, mixtures, tree)
    hidden_doubts = np.zeros_like(doubts)
    for step in model.steps:
        choice, hidden, more = choice_after(step, choice, known, doubts_hidden=bool(calibration))
        unclear |= hidden
        hidden_doubts += more * (1 - hidden_doubts)
    choice = chosen_after_edits(model, batch, choice)
    others = ~are_examples(model, batch)
    if not has_scale and unknown is not None:
        fits = fit.belonging(model, batch, choice.paths - flat_tree(model).level_starts[:-1], unknown)
    return Judged(choice, known, unclear & others, fits, mixtures, doubts * others, hidden_doubts * others, batch)


def evidence(model: Hierarchy, batch: Batch) -> np.ndarray:
    """(documents,): how many distinct known words each has. A vector counts as a few."""
    lowest = model.levels[-1].inference
    return np.diff(batch.indptr) + (lowest.vectors.tokens if lowest.vectors else 0) * lowest.has_vector(batch)


def _pieces(model: Hierarchy, batch: Batch) -> list[slice]:
    """Runs of documents that take up about _CELLS. The sparse kernel is faster the more documents it has at once."""
    cells = np.zeros(len(batch), np.int64)
    for level in model.levels:
        inference = level.inference
        # An empty document gets every topic's share, and a vector is compared with every topic.
        is_short = (np.diff(batch.indptr) > 0) & bool(
            inference.sparse and inference.tolerance and not inference.vectors
        )
        cells += np.where(is_short, min(len(level.topics), _SPARSE_CELLS), len(level.topics))
    firsts = np.flatnonzero(np.diff(np.cumsum(cells) // _CELLS, prepend=-1)).tolist()
    return [slice(first, last) for first, last in pairwise([*firsts, len(batch)])]
