"""Sort the start's sample into one group per topic: the user's categories first, then free groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init.clustering import cluster, membership
from hartm_spark.em.init.embedding import features
from hartm_spark.em.init.start import Starter
from hartm_spark.em.init.word_clustering import cluster_by_words
from hartm_spark.numeric import is_in
from hartm_spark.training.taxonomy import classifier, gaps
from hartm_spark.training.taxonomy.categories import Category, Term
from hartm_spark.training.taxonomy.examples import Examples
from hartm_spark.tree.caching import cached_on_argument

_COVERED = 0.35  # Below this coverage, a document is taken to be outside the taxonomy.
_GAP = 0.38  # Clusters with less than this share of their expected votes show a gap in the taxonomy.
_CLEAR_GAP = 0.25  # the same, in fine clusters or if nobody asked for free topics
_BESIDE_EXAMPLES = 0.2  # what words count for in that test, where a category has enough examples
_IN_GAP = 0.5  # Once a gap is shown, the free topics start from all that is below this share.
_FINER = (2, 3)  # times as many clusters then mark the gap's edge
_LEAST_GAP = 0.01  # of the sample
_LEAST_DOCUMENTS = 5  # for each free group
_LEAST_GRAPH_TOPICS = 50  # Neighbours are found in a space as fine as so many topics need.
_FREE_VOTE = 0.5  # A cluster is weaker evidence than a seed word or an example.
_EXAMPLE_WORDS = 10  # So many words of a seed's examples serve as seed words.
_FEW_EXAMPLES = 5  # for each seed
_EXAMPLE_LIFT = 8  # They must be this much commoner there than in the other seeds' examples.


@dataclass(frozen=True)
class Branches:
    """The level above, as the groups below need it. The top level has one branch, the root."""

    theta: np.ndarray  # sample x parents
    seeded: list[int | None]  # each category's parent, if the user gave one
    least: np.ndarray  # the children that each parent needs
    most: np.ndarray  # and the most free children that it may have
    is_top: bool = False

    @classmethod
    def root(cls, documents: int, categories: int, topics: int) -> Self:
        return cls(np.ones((documents, 1), np.float32), [None] * categories, np.zeros(1), np.full(1, topics), True)


@dataclass(frozen=True)
class Groups:
    members: sp.csr_array  # groups x sample: 1 for a member
    parents: list[int | None]  # the parent that each group was formed under


@dataclass(frozen=True)
class Gap:
    outside: np.ndarray  # (sample,): whether a document is about a subject that no category covers
    nearest: np.ndarray  # (sample,): its category if there were no free topics, or -1


def form_groups(starter: Starter, topics: int, categories: list[Category], branches: Branches) -> Groups:
    points = starter.space.points(topics)
    size = len(points)
    if not categories:
        labels, parents = _free_groups(starter, topics, topics, np.zeros(size), branches)
        return Groups(_members(labels, topics), [*parents])

    free = topics - len(categories)
    if branches.is_top and (gap := top_gap(starter, topics, categories)):
        if not gap.outside.any():  # The free topics start from nothing, so that the categories keep their words.
            return Groups(_members(gap.nearest, topics), [*branches.seeded, *[0] * free])
        # No self-training: a whole cluster would outvote a few examples, and spread into their categories.
        clusters, parents = _free_groups(starter, topics, free, np.where(gap.outside, 0, 1), branches)
        labels = np.where(clusters >= 0, len(categories) + clusters, gap.nearest)
        return Groups(_members(labels, topics), [*branches.seeded, *parents])

    graph = neighbours(starter, topics)
    cast = _votes(starter, categories, branches)
    support = classifier.spread(graph, cast)
    # Judged by the neighbours alone, so that one stray seed word does not count.
    around = graph @ support
    for column, category in enumerate(categories):
        if category.repeats_its_parent:
            outside = np.argsort(-around[:, column], kind="stable")[size // topics + 1 :]
            cast[outside, column] = support[outside, column] = around[outside, column] = 0
    clusters, parents = _free_groups(starter, topics, free, classifier.coverage(cast, around), branches)
    free_votes = _FREE_VOTE * _members(clusters, free).T.toarray()
    if free:
        support = np.hstack([support, classifier.spread(graph, free_votes)])

    labels = _classify(starter, categories, support)
    for emptied in np.setdiff1d(np.arange(len(categories), topics), labels):  # A free topic must start somewhere.
        labels[clusters == emptied - len(categories)] = emptied
    return Groups(_members(labels, topics), [*branches.seeded, *parents])


def top_gap(starter: Starter, topics: int, categories: Sequence[Category]) -> Gap | None:
    """None if the top level has no free topics, or a sole category, which is not meant to cover everything."""
    if not 1 < len(categories) < topics:
        return None
    found = _gaps_by_topics(starter)
    if topics not in found:
        found[topics] = find_gap(starter, topics, list(categories))
    return found[topics]


@cached_on_argument
def _gaps_by_topics(_: Starter) -> dict[int, Gap]:
    """The start and the classifier both need the gap, and it is slow to find."""
    return {}


def find_gap(starter: Starter, topics: int, categories: list[Category], asked: bool = True) -> Gap:
    """What the top level's categories leave of the sample. Free topics that nobody `asked` for need more evidence."""
    size = len(starter.sample)
    graph = neighbours(starter, topics)
    cast = _votes(starter, categories, Branches.root(size, len(categories), topics))
    nearest = _classify(starter, categories, classifier.spread(graph, cast))
    # Examples are spread evenly over a category, and words are not.
    is_example = _are_examples(starter, categories)
    enough = is_example.sum(0) >= _FEW_EXAMPLES
    cast = np.where(enough & ~is_example, _BESIDE_EXAMPLES * cast, cast)

    random = np.random.default_rng([starter.seed, len(categories)])

    def ratios(counts: list[int]) -> np.ndarray:
        clusterings = (_clusters(starter, count, np.arange(size), count, random) for count in counts)
        return gaps.vote_ratios(clusterings, graph, cast, nearest[:, None] == np.arange(len(categories)))

    counts = gaps.cluster_counts(len(categories), topics)
    coarse = ratios(counts)
    if np.count_nonzero(coarse < (_GAP if asked else _CLEAR_GAP)) < max(_LEAST_DOCUMENTS, _LEAST_GAP * size):
        return Gap(np.zeros(size, bool), nearest)
    # A narrow category shares its coarse clusters with the subjects beside it.
    fine = ratios([times * counts[-1] for times in _FINER])
    return Gap(((coarse < _IN_GAP) | (fine < _CLEAR_GAP)) & ~is_example.any(1), nearest)


def _clusters(starter: Starter, topics: int, rows: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Labels for these rows of the sample, in the space of a level of so many topics."""
    lengths = np.diff(starter.counts.indptr)[rows]
    weights = np.sqrt(np.clip(lengths, 1, 100.0))  # Short documents have noisy vectors.
    if starter.by_words(topics):
        return cluster_by_words(starter.features.matrix[rows], weights, count, random)
    return cluster(starter.space.points(topics)[rows], weights, count, random)


def _members(labels: np.ndarray, count: int) -> sp.csr_array:
    """Groups x documents. A label of -1 is no group."""
    return membership(labels + 1, np.ones(len(labels)), count + 1)[1:]


def neighbours(starter: Starter, topics: int) -> sp.csr_array:
    """Sample x sample. The start and the classifier both need it, and it is slow to find."""
    graphs = _graphs_by_rank(starter)
    if (rank := max(topics, _LEAST_GRAPH_TOPICS)) not in graphs:
        graphs[rank] = classifier.neighbour_graph(starter.space.points(rank))
    return graphs[rank]


@cached_on_argument
def _graphs_by_rank(_: Starter) -> dict[int, sp.csr_array]:
    return {}


def word_votes(
    starter: Starter, categories: Sequence[Category], parents: np.ndarray, by_examples: bool = True
) -> np.ndarray:
    """Sample x categories: what each document's seed words say, and `by_examples` the words that mark the examples.

    `parents`, of the same shape, has the probability of each category's seeded parent, or 1.
    """
    counts = starter.counts.tocsc()
    given = np.stack([_use_of(category.terms, counts) for category in categories], axis=1)
    # The same word may seed children of different parents.
    cast = classifier.votes(given * np.clip(2 * parents, 0.3, 1))
    if by_examples:
        df_share = np.diff(counts.indptr) / counts.shape[0]
        everyone = Examples.join([category.examples for category in categories])
        derived = [_use_of(_telling_words(one.examples, everyone, df_share), counts) / 2 for one in categories]
        # A few words cannot stand for varied examples, so they count less as the examples can vote themselves.
        is_example = _are_examples(starter, categories)
        examples = int(is_example.sum()) / max(int(is_example.any(0).sum()), 1)
        cast += classifier.votes(np.stack(derived, axis=1)) * min(1, (_FEW_EXAMPLES / max(examples, 1)) ** 2)
    return cast.astype(np.float32)


def _votes(starter: Starter, categories: list[Category], branches: Branches) -> np.ndarray:
    """Sample x categories: what each document's own words say, or its being an example."""
    root = np.ones(len(branches.theta))
    parents = np.stack([root if parent is None else branches.theta[:, parent] for parent in branches.seeded], axis=1)
    is_example = _are_examples(starter, categories)
    return np.where(is_example.any(1, keepdims=True), is_example, word_votes(starter, categories, parents))


def _are_examples(starter: Starter, categories: Sequence[Category]) -> np.ndarray:
    return np.stack([is_in(starter.sample.keys, one.examples.keys) for one in categories], axis=1)


def _use_of(terms: Iterable[Term], counts: sp.csc_array) -> np.ndarray:
    """Each document's log tf-idf, summed over the terms."""
    scores = np.zeros(counts.shape[0])
    for term in terms:
        uses = counts[:, list(term)].toarray().min(1)
        scores += np.log1p(uses) * np.log((len(uses) + 1) / max(int(np.count_nonzero(uses)), 1))
    return scores


def _telling_words(examples: Examples, everyone: Examples, df_share: np.ndarray) -> list[Term]:
    """The words that set a category's examples apart from the collection and the other examples."""
    if not examples:
        return []
    documents = examples.documents
    elsewhere = (everyone.documents - documents) / max(len(everyone) - len(examples), 1)
    distinct = documents / len(examples) >= _EXAMPLE_LIFT * elsewhere
    rows = np.flatnonzero((documents >= min(2, len(examples))) & distinct & (df_share > 0))
    share = documents[rows] / len(examples)
    # The floor keeps a word that only the examples use from coming first.
    scores = share * np.log(share / (df_share[rows] + 0.002))
    best = np.argsort(-scores, kind="stable")[:_EXAMPLE_WORDS]
    return [(int(row),) for row in rows[best[scores[best] > 0]]]


def _free_groups(
    starter: Starter, topics: int, count: int, coverage: np.ndarray, branches: Branches
) -> tuple[np.ndarray, list[int]]:
    """Cluster, branch by branch, the documents that no category covers. Returns labels, and each cluster's parent."""
    random = np.random.default_rng([starter.seed, topics])
    homes = branches.theta.argmax(1)
    sizes = np.bincount(homes[coverage < _COVERED], minlength=len(branches.least))
    labels = np.full(len(coverage), -1)
    parents: list[int] = []
    for parent, clusters in enumerate(_allot(count, sizes, branches).tolist()):
        if not clusters:
            continue
        # The branch's uncovered documents. If they are too few, its least covered ones, and then other branches'.
        order = np.lexsort((-branches.theta[:, parent], np.where(homes == parent, coverage, np.inf)))
        least = min(_LEAST_DOCUMENTS * clusters, max(np.count_nonzero(homes == parent), clusters))
        pool = np.sort(order[: max(sizes[parent], least)])
        labels[pool] = len(parents) + _clusters(starter, topics, pool, clusters, random)
        parents += [parent] * clusters
    return labels, parents


def _allot(count: int, sizes: np.ndarray, branches: Branches) -> np.ndarray:
    """Share out free groups: first to the parents that lack children, then to the largest branches."""
    seeded = np.bincount([parent for parent in branches.seeded if parent is not None], minlength=len(sizes))
    allotted = np.zeros(len(sizes), int)
    for _ in range(count):
        lacking = seeded + allotted < branches.least
        eligible = lacking if lacking.any() else allotted < branches.most
        allotted[np.where(eligible, (sizes + 1) / (allotted + 0.5), -1).argmax()] += 1
    return allotted


def _classify(starter: Starter, categories: list[Category], support: np.ndarray) -> np.ndarray:
    """Each sample document's group. Examples from outside the sample teach the classifier too."""
    keys = starter.sample.keys
    rows = [starter.counts]
    known = [np.full(len(keys), -1)]
    for column, category in enumerate(categories):
        examples = category.examples
        known[0][is_in(keys, examples.keys)] = column
        rows.append(examples.counts[np.flatnonzero(~is_in(examples.keys, keys))])
        known.append(np.full(rows[-1].shape[0], column))
    labels = np.concatenate(known)
    support = np.vstack([support, labels[len(keys) :, None] == np.arange(support.shape[1])], dtype=np.float32)
    matrix = features(sp.vstack(rows, format="csr"), starter.problem.words).matrix
    # Free groups start with all that the votes have not reached, so their sizes say nothing.
    beliefs = classifier.self_train(matrix, support, labels, by_size=support.shape[1] == len(categories))[: len(keys)]
    return np.where(beliefs.any(1), beliefs.argmax(1), -1)
