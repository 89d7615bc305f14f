"""From documents' counts to their mixtures: each level's own, and those that a user is shown."""

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch, row_sums
from hartm_spark.corpus.csr import Csr
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.tree.agreeing_mixtures import agreeing_mixtures
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.edit_steps import mixtures_after
from hartm_spark.tree.fixed_parents import under_fixed_parents
from hartm_spark.tree.flat import flat_tree
from hartm_spark.tree.hidden import visible_targets
from hartm_spark.tree.mixtures import Mixtures
from hartm_spark.tree.sorting import kept_after_edits, sorted_mixtures


def dense_mixtures(model: Hierarchy, batch: Batch) -> tuple[list[np.ndarray], np.ndarray]:
    """θ, with no doubt in it, as documents x subject topics for each level; and whether any level knew the document."""
    mixtures, known, _ = unedited_mixtures(model, batch)
    mixtures = kept_after_edits(model, batch, mixtures_after(model.steps, mixtures))
    return mixtures.by_level(flat_tree(model).level_starts), known


def unedited_mixtures(model: Hierarchy, batch: Batch) -> tuple[Mixtures, np.ndarray, np.ndarray]:
    """p(t|d) on every level before the model's `steps`.

    Also, for each document, whether any level knew it, and whether its likeliest leaf is a hidden one.
    """
    model = model.unedited
    batch = batch.widened()
    *above, lowest = model.levels
    fitted, z = _fitted(lowest, batch)
    leaves, known = _of_subjects(lowest, batch, fitted, z)
    hidden = known & _are_hidden(lowest, fitted)
    upper = []
    for level in above:
        theta, known_here = dense_own_mixtures(level, batch)
        upper.append(theta)
        known |= known_here
    fixed = [level.has_fixed_parents for level in model.levels]
    if any(mask.any() for mask in fixed[1:]):
        parents = [level.parents for level in model.levels]
        upper = under_fixed_parents([*upper, leaves.sparse(len(lowest.psi))], parents, fixed)[:-1]
    mixtures = Mixtures.of(upper, leaves)
    mixtures = agreeing_mixtures(mixtures, flat_tree(model)) if above and lowest.agrees else mixtures
    return *sorted_mixtures(model, batch, mixtures, known), hidden


def dense_own_mixtures(level: LevelState, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """`own_mixtures`, as documents x subject topics."""
    theta, known = own_mixtures(level, batch)
    return theta.dense(len(level.psi)), known


def own_mixtures(level: LevelState, batch: Batch) -> tuple[Csr, np.ndarray]:
    """p(t|d) over one level's subject topics by its own words, and whether it knew anything of the document.

    A document that it knows nothing of gets the topics' shares of the collection.
    """
    return _of_subjects(level, batch, *_fitted(level, batch))


def _fitted(level: LevelState, batch: Batch) -> tuple[Csr, np.ndarray]:
    """θ over all of the level's topics, and p(w|d) of each entry."""
    inference = level.inference
    theta, z = inference.sparse_theta(batch) if inference.sparse else inference(batch)
    return Csr.of(theta), z


def _are_hidden(level: LevelState, theta: Csr) -> np.ndarray:
    """(documents,): whether a hidden topic is likelier than any subject topic."""
    documents, subjects = len(theta.lengths), len(level.psi)
    if not level.hidden:
        return np.zeros(documents, bool)
    theta = theta.only(theta.indices < subjects + len(level.hidden))
    highest = np.zeros((documents, 2), np.float32)
    np.maximum.at(highest, (np.arange(documents).repeat(theta.lengths), 1 * (theta.indices >= subjects)), theta.values)
    return highest[:, 1] > highest[:, 0]


def _of_subjects(level: LevelState, batch: Batch, theta: Csr, z: np.ndarray) -> tuple[Csr, np.ndarray]:
    inference = level.inference
    if level.hidden:
        theta = Csr.of(theta.sparse(len(level.topics)) @ _to_visible(level))
    theta = theta.only((theta.indices < len(level.psi)) & (theta.values > 0))
    telling = z > 0
    if _has_muted_words(level):
        telling &= inference.kappa[batch.words] > 0
    known = (row_sums(telling, batch.indptr) | inference.has_vector(batch)) & (theta.lengths > 0)
    if not known.all():
        theta = theta.replaced(~known, np.array([topic.share for topic in level.subjects]))
    return theta.normalised(), known


@cached_on_argument
def _has_muted_words(level: LevelState) -> bool:
    return not (level.inference.kappa > 0).all()


@cached_on_argument
def _to_visible(level: LevelState) -> sp.csr_array:
    """Topics x subject topics."""
    targets, weights = visible_targets(level)
    return sp.csr_array((weights, (np.arange(len(targets)), targets)), shape=(len(level.topics), len(level.psi)))
