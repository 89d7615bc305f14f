"""Sort documents into a user's categories, and keep the examples in theirs, so that the levels still add up.

A mixture of Φ explains all of a document's words, most of which say nothing of its category. So on a seeded level
the mixture decides only how much of a document is left to the free topics, and a classifier deals out the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from hartm_spark.corpus.batch import Batch, row_sums
from hartm_spark.corpus.csr import Csr
from hartm_spark.corpus.cues import CuedBatch, with_stop_words
from hartm_spark.model.classifier import Classifier, ExampleIndex
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.model.lsi import Lsi
from hartm_spark.text.tokens import TokenBatch
from hartm_spark.tree.caching import cached_on_argument
from hartm_spark.tree.fixed_parents import under_fixed_parents
from hartm_spark.tree.flat import FlatTree, flat_tree
from hartm_spark.tree.mixtures import Mixtures
from hartm_spark.tree.paths import Choice, choose
from hartm_spark.vectors import LENGTH

_CONSTANT = 0.3  # the last feature. It is small, so that a few examples cannot make one category the usual answer.
_DOUBT = np.float32(1e-3)  # An absent topic counts for this much of its share, so that it can be given a document.
_EXAMPLE_DOUBT = np.float32(1e-12)  # An example leaves an upper category only if its lower one has no edge to it.
_LEAST = np.float32(1e-4)  # Smaller probabilities are dropped, which keeps the leaves sparse.
_TINY = np.float32(1e-30)
_CELLS = 4_000_000  # documents x topics at a time

Thetas = list[np.ndarray]
"""For each level, documents x subject topics."""


def encoded(model: Hierarchy | Lsi, tokens: TokenBatch) -> Batch:
    """The documents' counts, with all else that the model needs to label them."""
    if isinstance(model, Hierarchy) and any(level.classifier for level in model.levels):
        return CuedBatch.encode(model.pipeline, tokens)
    return model.pipeline.encode(tokens)


def features(documents: Batch, scales: np.ndarray, dimensions: int) -> sp.csr_array:
    """(documents, features): sublinear tf-idf and the embedding, each of unit length, and a constant.

    `documents` come from `with_stop_words`.
    """
    words = documents.matrix(len(scales))
    words.data = np.where(words.data > 1, 1 + np.log(np.maximum(words.data, 1)), words.data) * scales[words.indices]
    words.data /= np.maximum(np.sqrt(row_sums(words.data**2, words.indptr)), _TINY).repeat(np.diff(words.indptr))
    rest = np.zeros((len(documents), dimensions + 1), np.float32)
    rest[:, -1] = _CONSTANT
    if documents.vectors is not None and documents.vectors.shape[1] == dimensions:
        rest[:, :-1] = documents.vectors / np.float32(LENGTH)
    return sp.hstack([words, sp.csr_array(rest)], format="csr")


def probabilities(classifier: Classifier, documents: Batch) -> np.ndarray:
    """(documents, categories). Unlike BLAS, a sparse product gives a document the same bits in any batch."""
    scores = features(documents, classifier.scales, classifier.dimensions) @ classifier.weights
    return softmax(np.float32(classifier.sharpness) * scores, axis=1)


class _Level(NamedTuple):
    shares: np.ndarray  # (topics,)
    parents: sp.csr_array  # (topics, parents): p(a|t) along the edges
    owners: sp.csr_array  # (categories, topics): 1 where the topic stands for the category
    examples: ExampleIndex | None

    def doubted(self, theta: np.ndarray) -> np.ndarray:
        return theta + _DOUBT * self.shares


@dataclass(frozen=True)
class Sorting:
    """A tree and its examples. It holds no Φ, so it is cheap to send to the executors."""

    tree: FlatTree
    levels: Sequence[_Level]

    def kept(self, mixtures: Mixtures, marks: np.ndarray) -> tuple[Mixtures, np.ndarray]:
        """The mixtures with each example wholly in its category, and which documents are examples."""
        examples = self.are_examples(marks)
        return self.changed(mixtures, examples, lambda thetas, rows: self._kept(thetas, marks[rows])), examples

    def kept_choice(self, choice: Choice, marks: np.ndarray) -> Choice:
        """After an edit, which may have moved or hidden the subtopic that an example was in."""
        listed = choice.listed.sparse(len(self.tree.shares))
        first_leaf = self.tree.level_starts[-2]
        mixtures = Mixtures.of([listed[:, :first_leaf].toarray()], Csr.of(listed[:, first_leaf:]))
        mixtures, examples = self.kept(mixtures, marks)
        again = choose(mixtures, self.tree, examples)
        paths = np.where(examples[:, None], again.paths, choice.paths)
        return Choice(paths, _with_rows(choice.listed, np.flatnonzero(examples), _rows(again.listed, examples)))

    def are_examples(self, marks: np.ndarray) -> np.ndarray:
        """(documents,). An example of a hidden category is none."""
        return np.any([self._categories(level, marks) >= 0 for level in self.levels], axis=0)

    def changed(
        self, mixtures: Mixtures, chosen: np.ndarray, change: Callable[[Thetas, np.ndarray], Thetas]
    ) -> Mixtures:
        """Apply a function of dense mixtures and their row numbers to the documents in a mask, a few at a time."""
        rows = np.flatnonzero(chosen)
        if not len(rows):
            return mixtures
        starts = self.tree.level_starts
        upper = mixtures.upper.copy()
        leaves = mixtures.leaves.sparse(starts[-1] - starts[-2])
        parts = []
        for some in np.array_split(rows, min(len(rows), 1 + len(rows) * starts[-1] // _CELLS)):
            *above, lowest = change(Mixtures(upper[some], Csr.of(leaves[some])).by_level(starts), some)
            parts.append(sp.csr_array(_normalised(lowest * (lowest >= min(_LEAST, 0.5 / lowest.shape[1])))))
            upper[some] = Mixtures.of(above, Csr.of(parts[-1])).upper
        return Mixtures(upper, _with_rows(mixtures.leaves, rows, Csr.of(sp.vstack(parts, format="csr"))))

    def agreeing_with(self, thetas: Thetas, depth: int, doubt: np.float32 = _DOUBT) -> Thetas:
        """A parent above this level gets what its children have, and one below deals its own out among them.

        The other levels' mixtures choose between a child's parents, and between a parent's children. `doubt` is how
        far those above may be wrong.
        """
        thetas = list(thetas)
        for below in range(depth, 0, -1):
            above, parents = self.levels[below - 1], self.levels[below].parents
            pull = thetas[below - 1] / above.shares + doubt
            thetas[below - 1] = _dealt(thetas[below], parents, pull)
        for below in range(depth + 1, len(thetas)):
            level = self.levels[below]
            thetas[below] = _dealt(thetas[below - 1], sp.csr_array(level.parents.T), level.doubted(thetas[below]))
        return thetas

    def _kept(self, thetas: Thetas, marks: np.ndarray) -> Thetas:
        for depth, level in enumerate(self.levels):
            categories = self._categories(level, marks)
            if len(rows := np.flatnonzero(categories >= 0)):
                own = [theta[rows] for theta in thetas]
                own[depth] = _normalised(level.doubted(own[depth]) * level.owners[categories[rows]].toarray())
                for theta, kept in zip(thetas, self.agreeing_with(own, depth, _EXAMPLE_DOUBT), strict=True):
                    theta[rows] = kept
        return thetas

    @staticmethod
    def _categories(level: _Level, marks: np.ndarray) -> np.ndarray:
        if not level.examples:
            return np.full(len(marks), -1)
        categories = level.examples.find(marks)
        return np.where(np.diff(level.owners.indptr)[categories] > 0, categories, -1)


@cached_on_argument
def sorting_of(model: Hierarchy) -> Sorting | None:
    """None for a model without categories."""
    if not any(level.classifier for level in model.levels):
        return None
    tree = flat_tree(model)
    edges = sp.csr_array((tree.weights.astype(np.float32), tree.parents, tree.edge_starts), (len(tree.shares),) * 2)
    spans = [slice(0, 0), *(slice(*ends) for ends in pairwise(tree.level_starts.tolist()))]
    levels = [
        _Level(
            tree.shares[own].astype(np.float32),
            edges[own, above],
            owners_of(one),
            one.classifier.examples if one.classifier else None,
        )
        for one, (above, own) in zip(model.levels, pairwise(spans), strict=True)
    ]
    return Sorting(tree, levels)


def owners_of(level: LevelState) -> sp.csr_array:
    """(categories, subject topics): merged categories share a topic, a split one has several, and a hidden one none."""
    owners = np.zeros((len(level.classifier.seeds) if level.classifier else 0, len(level.psi)), np.float32)
    for column, topic in enumerate(level.subjects):
        owners[list(topic.binding.categories), column] = 1
    return sp.csr_array(owners)


def sorted_mixtures(
    model: Hierarchy, batch: Batch, mixtures: Mixtures, known: np.ndarray
) -> tuple[Mixtures, np.ndarray]:
    """The mixtures of Φ, as the classifiers and the examples correct them. An example is always `known`."""
    if not (sorting := sorting_of(model)):
        return mixtures, known
    documents = with_stop_words(model.pipeline, batch)
    mixtures = sorting.changed(
        mixtures, known, lambda thetas, rows: _sorted(model, sorting, thetas, documents.take(rows))
    )
    if not isinstance(batch, CuedBatch):
        return mixtures, known
    mixtures, examples = sorting.kept(mixtures, batch.marks)
    return mixtures, known | examples


def are_examples(model: Hierarchy, batch: Batch) -> np.ndarray:
    """(documents,): which the user has put into a category that is not hidden."""
    sorting = sorting_of(model)
    return sorting.are_examples(batch.marks) if sorting and isinstance(batch, CuedBatch) else np.zeros(len(batch), bool)


def kept_after_edits(model: Hierarchy, batch: Batch, mixtures: Mixtures) -> Mixtures:
    """For mixtures that have taken the model's `steps`."""
    sorting = sorting_of(model)
    return (
        sorting.kept(mixtures, batch.marks)[0] if model.steps and sorting and isinstance(batch, CuedBatch) else mixtures
    )


def chosen_after_edits(model: Hierarchy, batch: Batch, choice: Choice) -> Choice:
    """For a choice that has taken the model's `steps`."""
    sorting = sorting_of(model)
    return (
        sorting.kept_choice(choice, batch.marks) if model.steps and sorting and isinstance(batch, CuedBatch) else choice
    )


def _sorted(model: Hierarchy, sorting: Sorting, thetas: Thetas, documents: Batch) -> Thetas:
    taught = {}
    for depth, level in enumerate(model.levels):
        if level.classifier and (own := sorting.levels[depth]).owners.nnz:
            covered = np.array([topic.binding.covered for topic in level.subjects])
            # What a hidden category would get goes to the others.
            found = _dealt(probabilities(level.classifier, documents) + _TINY, own.owners, own.doubted(thetas[depth]))
            thetas[depth] = thetas[depth] * ~covered + (thetas[depth] * covered).sum(1, keepdims=True) * found
            taught[depth] = len(level.classifier.examples)
    if not taught:
        return thetas
    # The level with the most examples knows best. Of equal ones, the lowest tells the most apart.
    lead = max(reversed(taught), key=taught.__getitem__)
    moved = _moved(model)
    if any(mask.any() for mask in moved[lead + 1 :]):
        thetas[lead:] = under_fixed_parents(thetas[lead:], [one.parents for one in model.levels[lead:]], moved[lead:])
    return sorting.agreeing_with(thetas, lead)


@cached_on_argument
def _moved(model: Hierarchy) -> list[np.ndarray]:
    """For each level, which topics the user has put under a parent that the classifier above does not know of."""
    seeds = {topic.id: topic.binding.seed for topic in model.topics}

    def masks() -> Iterator[np.ndarray]:
        for level in model.levels:
            bindings = [topic.binding for topic in level.subjects]
            away = [any(seeds.get(parent) != one.seed[:-1] for parent in one.parents) for one in bindings]
            yield np.array(away) & [bool(one.seed[1:] or not one.categories) for one in bindings]

    return list(masks())


def _dealt(sources: np.ndarray, links: sp.csr_array, claims: np.ndarray) -> np.ndarray:
    """(documents, takers): each source's probability, divided among its takers in proportion to link times claim.

    `sources` is (documents, sources), `links` (sources, takers) and `claims` (documents, takers).
    """
    claimed = np.maximum((links @ claims.T).T, _TINY)
    return _normalised(claims * (links.T @ (sources / claimed).T).T)


def _normalised(theta: np.ndarray) -> np.ndarray:
    theta = np.ascontiguousarray(theta, np.float32)  # The order of a sum follows the layout.
    return theta / np.maximum(theta.sum(1, keepdims=True), _TINY)


def _rows(matrix: Csr, chosen: np.ndarray) -> Csr:
    """The rows in a mask."""
    cells = chosen.repeat(matrix.lengths)
    return Csr(np.append(0, np.cumsum(matrix.lengths[chosen])), matrix.indices[cells], matrix.values[cells])


def _with_rows(matrix: Csr, rows: np.ndarray, new: Csr) -> Csr:
    """With `new` in place of these ascending rows. Each row keeps the order of its cells."""
    replaced = np.zeros(len(matrix.lengths), bool)
    replaced[rows] = True
    kept = _rows(matrix, ~replaced)
    lengths = matrix.lengths
    lengths[rows] = new.lengths
    is_new = replaced.repeat(lengths)
    indices, values = np.empty(len(is_new), np.int32), np.empty(len(is_new), np.float32)
    indices[is_new], values[is_new] = new.indices, new.values
    indices[~is_new], values[~is_new] = kept.indices, kept.values
    return Csr(np.append(0, np.cumsum(lengths)), indices, values)
