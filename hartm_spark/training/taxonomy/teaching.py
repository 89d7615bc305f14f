"""Give each seeded level a classifier, and teach it more in later runs."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.collection import Collection
from hartm_spark.corpus.pipeline import Pipeline
from hartm_spark.em.init import embedding
from hartm_spark.em.init.start import Starter
from hartm_spark.inputs.conversion import carried_name
from hartm_spark.model.classifier import Classifier, ExampleIndex
from hartm_spark.model.hierarchy import Hierarchy, LevelState
from hartm_spark.numeric import is_in
from hartm_spark.settings import Seed
from hartm_spark.text.sequences import places_in
from hartm_spark.training.taxonomy.categories import Category
from hartm_spark.training.taxonomy.examples import Marked, documents_with, find_marked, with_keys
from hartm_spark.training.taxonomy.fitting import TrainingSet, guess_costs
from hartm_spark.training.taxonomy.grouping import neighbours, top_gap, word_votes
from hartm_spark.training.taxonomy.svm import Svm, evidence_of
from hartm_spark.tree.edges import edges_of
from hartm_spark.tree.inference import dense_own_mixtures
from hartm_spark.tree.sorting import features, owners_of, probabilities

log = logging.getLogger(__name__)

_COVERED = 1 / 3  # A free topic whose documents are examples this often, against the categories' own, lies within them.
_LEAST_OPINION = 0.02  # so that a sure classifier can overrule the mixture, and the reverse


def with_classifier(
    levels: Sequence[LevelState],
    categories: Sequence[Category],
    starter: Starter,
    collection: Collection,
    pipeline: Pipeline,
    column: str | None,
) -> LevelState:
    """The last of the `levels`, which has just been trained from these categories."""
    level = levels[-1]
    gap = top_gap(starter, len(level.psi), categories) if len(levels) == 1 else None
    is_complete = gap is not None and not gap.outside.any()
    categories = [one for one in categories if (one.terms or one.marked) and not one.repeats_its_parent]
    if len(categories) < 2 and not any(one.marked for one in categories):
        return level  # Nothing to tell apart, and nobody to keep.
    sample = starter.sample.keys
    examples = np.unique(np.concatenate([one.examples.keys for one in categories]))
    keys = np.concatenate([sample, examples[~is_in(examples, sample)]])
    documents = with_keys(documents_with(collection, pipeline, keys), keys)
    labels = np.full(len(keys), -1)
    for number, category in enumerate(categories):
        labels[is_in(keys, category.examples.keys)] = number

    theta = _mixtures(level, documents, pipeline)
    level = _with_bindings(level, categories, theta, labels >= 0, len(sample), is_complete)
    if len(levels) > 1:
        level = _under_their_examples(level, levels[-2], categories)
    # The free topics' documents are of no category, so they would teach a wrong one.
    rows = np.flatnonzero((labels >= 0) | _are_covered(level, theta))
    if not len(rows):
        rows = np.arange(len(keys))
    votes = np.zeros((len(keys), len(categories)), np.float32)
    # A few words stand in for examples only while some category has none.
    votes[: len(sample)] = word_votes(
        starter, categories, _parent_chances(levels, categories, starter), not all(one.examples for one in categories)
    )
    graph = neighbours(starter, len(level.psi)).copy()
    graph.resize(len(keys), len(keys))

    scales = _scales(documents, pipeline)
    documents = documents.take(rows)
    matrix = features(documents, scales, starter.problem.dimensions)
    words = embedding.features(documents.matrix(len(scales))[:, : len(pipeline)], starter.problem.words).matrix
    training_set = TrainingSet(
        matrix, Svm.over(matrix, _tokens(pipeline)), words, graph[rows][:, rows], votes[rows], labels[rows]
    )
    fit = training_set.fit(training_set.labels)
    classifier = Classifier(
        tuple(one.path for one in categories),
        column,
        scales,
        fit.weights,
        evidence_of(matrix, fit.costs),
        training_set.sharpness(fit),
        _index_of([one.marked for one in categories]),
    )
    return replace(level, classifier=classifier)


def with_new_documents(level: LevelState, starter: Starter, collection: Collection, pipeline: Pipeline) -> LevelState:
    """Teach an update's documents. The classifier guesses their categories together with Φ, which knows new words."""
    if not (classifier := level.classifier):
        return level
    documents = documents_with(collection, pipeline, starter.sample.keys)
    theta = _mixtures(level, documents, pipeline)
    beliefs = (probabilities(classifier, documents) + _LEAST_OPINION) * (theta @ owners_of(level).T + _LEAST_OPINION)
    guesses = np.where(_are_covered(level, theta), beliefs.argmax(1), -1)
    costs = guess_costs(guesses, len(classifier.seeds))
    return replace(level, classifier=_taught(classifier, documents, guesses, costs, pipeline))


def with_new_examples(model: Hierarchy, collection: Collection, given_column: str | None, seed: int) -> Hierarchy:
    """The model after the labels in a later run's documents that it does not know yet, whether or not those are new."""
    present = collection.census.columns.names
    by_column: dict[str, dict[int, Classifier]] = {}
    for depth, level in enumerate(model.levels):
        if level.classifier:
            columns = [one for one in (level.classifier.column, given_column) if one]
            if column := next((one for one in columns if carried_name(one) in present), None):
                by_column.setdefault(column, {})[depth] = level.classifier
    taught = {}
    for column, classifiers in by_column.items():
        seeds = {path: Seed() for one in classifiers.values() for path in one.seeds}
        marked = find_marked(collection, seeds, column, may_be_empty=True)
        for depth, one in classifiers.items():
            families = [Marked.join([marked[path] for path in seeds if path[: len(own)] == own]) for own in one.seeds]
            taught[depth] = _with_examples(replace(one, column=column), families, collection, model.pipeline, seed)

    def changed(level: LevelState) -> LevelState:
        return replace(level, classifier=taught.get(level.topics[0].level - 1, level.classifier))

    return model.with_levels(changed) if taught else model


def _with_examples(
    classifier: Classifier, marked: list[Marked], collection: Collection, pipeline: Pipeline, seed: int
) -> Classifier:
    new = [own.take(classifier.examples.find(own.marks) != number) for number, own in enumerate(marked)]
    classifier = replace(classifier, examples=classifier.examples.overruled_by(_index_of(marked)))
    if not any(new):
        return classifier
    log.info("New examples: %s", f"{sum(map(len, new)):,}")
    drawn = [own.drawn(sum(map(bool, new)), seed) for own in new]
    keys, firsts = np.unique(np.concatenate(drawn), return_index=True)
    labels = np.repeat(np.arange(len(drawn)), [len(own) for own in drawn])[firsts]
    documents = documents_with(collection, pipeline, keys)
    return _taught(classifier, documents, labels[places_in(keys, documents.keys)], np.ones(len(documents)), pipeline)


def _taught(old: Classifier, documents: Batch, labels: np.ndarray, costs: np.ndarray, pipeline: Pipeline) -> Classifier:
    matrix = features(documents, old.scales, old.dimensions)
    change = Svm.over(matrix, _tokens(pipeline), old.evidence).fit(labels, costs, matrix @ old.weights)
    return replace(old, weights=old.weights + change, evidence=old.evidence + evidence_of(matrix, costs))


def _with_bindings(
    level: LevelState,
    categories: Sequence[Category],
    theta: np.ndarray,
    is_example: np.ndarray,
    sampled: int,
    is_complete: bool,
) -> LevelState:
    """Tie the topics to the classifier. The first `sampled` documents, (documents, topics), are the sample.

    If the taxonomy `is_complete`, the classifier also sorts the free topics' documents.
    """
    numbers = {one.path: (number,) for number, one in enumerate(categories)}
    seeded = np.array([topic.binding.seed in numbers for topic in level.subjects])
    leading = theta.argmax(1)
    examples = np.bincount(leading[is_example], minlength=len(seeded))
    sizes = np.bincount(leading[:sampled], minlength=len(seeded))
    often = (examples > 1) & (examples * sizes[seeded].sum() >= _COVERED * sizes * examples[seeded].sum())
    topics = []
    for topic, covered in zip(level.subjects, (often | is_complete).tolist(), strict=True):
        own = numbers.get(topic.binding.seed, ())
        binding = replace(topic.binding, categories=own, covered=bool(own) or (covered and not topic.binding.seed))
        topics.append(replace(topic, binding=binding))
    return replace(level, topics=topics + level.topics[len(topics) :])


def _under_their_examples(level: LevelState, above: LevelState, categories: Sequence[Category]) -> LevelState:
    """An example may have a category on the level above too, from another column. Its path needs an edge to it."""
    if not above.classifier:
        return level
    owners = owners_of(above).toarray() > 0
    topics = list(level.topics)
    for column, (topic, edges) in enumerate(zip(level.subjects, edges_of(level), strict=True)):
        if topic.binding.categories and not topic.binding.parents:
            theirs = above.classifier.examples.find(categories[topic.binding.categories[0]].marked.marks)
            needed = owners[np.unique(theirs[theirs >= 0])].any(0)
            if needed.any():  # Its other edges stay, or a parent could be left without a child.
                parents = tuple(above.topics[parent].id for parent in np.flatnonzero(needed | edges))
                topics[column] = replace(topic, binding=replace(topic.binding, parents=parents))
    return replace(level, topics=topics)


def _are_covered(level: LevelState, theta: np.ndarray) -> np.ndarray:
    """(documents,): which lie mostly within the categories."""
    return (theta * [topic.binding.covered for topic in level.subjects]).sum(1) > 0.5


def _parent_chances(levels: Sequence[LevelState], categories: Sequence[Category], starter: Starter) -> np.ndarray:
    """(sample, categories): the probability of each category's seeded parent, or 1."""
    chances = np.ones((len(starter.sample), len(categories)), np.float32)
    for above in levels[-2:-1]:
        theta = np.vstack([dense_own_mixtures(above, batch)[0] for batch in starter.sample.cut(100_000)])
        for column, topic in enumerate(above.subjects):
            chances[:, [one.path[:-1] == topic.binding.seed != () for one in categories]] = theta[:, [column]]
    return chances


def _mixtures(level: LevelState, documents: Batch, pipeline: Pipeline) -> np.ndarray:
    """(documents, topics), by Φ."""
    counts = documents.matrix(len(pipeline) + len(pipeline.stop_words))[:, : len(pipeline)]
    batch = Batch.of(sp.csr_array(counts), documents.keys, vectors=documents.vectors)
    return np.vstack([dense_own_mixtures(level, piece.widened())[0] for piece in batch.cut(100_000)])


def _scales(documents: Batch, pipeline: Pipeline) -> np.ndarray:
    """Smoothed idf. A light modality counts less, as it does in Φ."""
    kappa = np.append(pipeline.kappa, np.ones(len(pipeline.stop_words)))
    df = np.bincount(documents.words, minlength=len(kappa))
    return ((1 + np.log((len(documents) + 1) / (df + 1))) * np.sqrt(np.minimum(kappa, 1))).astype(np.float32)


def _tokens(pipeline: Pipeline) -> list[str]:
    """Only running text has stems. Any other token gets a space, which marks it as one to take whole."""
    words = pipeline.tokens(pipeline.main).to_pylist() if pipeline.running_text else []
    return [*words, *(f" {row}" for row in range(len(words), len(pipeline))), *pipeline.stop_words]


def _index_of(marked: Sequence[Marked]) -> ExampleIndex:
    return ExampleIndex.of(Marked.join(marked).marks, np.repeat(np.arange(len(marked)), [len(own) for own in marked]))
