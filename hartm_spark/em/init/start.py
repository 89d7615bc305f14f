"""Where EM starts: from clusters of a sample of the documents, or from noise."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS, many
from hartm_spark.corpus.sums import Layout
from hartm_spark.em.init import embedding, own_words
from hartm_spark.em.init.clustering import cluster, membership
from hartm_spark.em.init.consensus import LEAST_VOTERS, Clusters, agreed_clusters, first_attempt, stability
from hartm_spark.em.init.embedding import Features, unit_rows
from hartm_spark.em.init.first_phi import dense_phi, normalized, sparse_phi
from hartm_spark.em.init.smoothing import are_titles
from hartm_spark.em.init.space import MOST_COARSE, Ranks, Space
from hartm_spark.em.init.word_clustering import cluster_by_words
from hartm_spark.em.matrices import dense
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import Inference
from hartm_spark.em.vector_modality import WordDirections
from hartm_spark.runtime import in_threads, return_freed_memory

_SAMPLE_DOCUMENTS = 20_000  # It bounds the start's time and memory, which are the driver's.
_DOCUMENTS_PER_TOPIC = 40  # The sample grows to this for many topics.
_SAMPLE_ENTRIES = 6_000_000  # It shrinks to this for long documents.
_ANSWER_ENTRIES = 8  # People give so short an answer by themselves. A longer text that repeats was copied.
_ANSWER_SHARE = 0.01  # of the sample. A text that is rarer is more often a thread's title than a subject.
_MOST_REPEATS = 0.1  # of the sample. More would be its mean, which smoothing takes out of every vector.
_PARENT_PULL = 0.3  # the length of a document's parent mixture, beside its unit vector
_SHORT_TOKENS = 200  # In a longer mean document, a vector made from the words would not move the mixture.
_WORD_DIMENSIONS = 100  # the most that such a vector has
_VECTOR_SHARE = 0.15  # of the mean document's tokens: what such a vector counts as, if that is more than usual


def _sample_size(documents: float, entries: float, topics: int) -> float:
    return max(min(_SAMPLE_DOCUMENTS, _SAMPLE_ENTRIES * documents / max(entries, 1)), _DOCUMENTS_PER_TOPIC * topics)


def _with_repeats(sample: Batch, layout: Layout, share: float) -> Batch:
    """One document of those with the same known words, repeated if many people wrote it."""
    _, firsts, sizes = np.unique(sample.content_hashes(), return_index=True, return_counts=True)
    people = np.rint(share * np.array([layout.common_texts.get(key, 0) for key in sample.keys.tolist()]))
    people[np.diff(sample.indptr) > _ANSWER_ENTRIES] = 0
    # With embeddings, one text can be there with several vectors.
    people[np.setdiff1d(np.arange(len(sample)), np.unique(sample.keys, return_index=True)[1])] = 0
    answers = np.add.reduceat(people, firsts)
    tickets = np.where(sizes >= LEAST_DOCUMENTS, sizes, 1)  # of a form, which differ in names alone
    times = np.minimum(np.maximum(answers, tickets), max(LEAST_DOCUMENTS, _MOST_REPEATS * len(firsts)))
    return sample.take(np.repeat(firsts, times.astype(int)))


def _under_parents(points: np.ndarray, theta: np.ndarray | None) -> np.ndarray:
    """Move documents under different parents apart, so that few clusters straddle two."""
    if theta is None:
        return points
    extended = np.hstack([points, np.float32(_PARENT_PULL) * unit_rows(theta)])
    return unit_rows(extended, out=extended)


class Starter:
    """Starts each level of one hierarchy. The sample and its SVD are computed once, when first needed."""

    def __init__(self, problem: Problem, most_topics: int, seed: int) -> None:
        self.problem = problem
        self.most_topics = most_topics
        self.seed = seed
        self._ranks = Ranks.of(problem, most_topics)

    @cached_property
    def sample(self) -> Batch:
        """Training documents, the same on every engine. What many people wrote is there many times."""
        problem = self.problem
        wanted = _sample_size(problem.documents, problem.entries, self.most_topics)
        share = wanted / problem.documents
        # Repeated documents count once, so a collection that is mostly repeats needs a larger share.
        while ((sample := problem.corpus.sample(share)) is None or len(sample) < wanted / 4) and share < 1:
            share *= 4
        assert sample is not None
        return _with_repeats(sample, problem.corpus.layout, min(share, 1))

    @cached_property
    def counts(self) -> sp.csr_array:
        """The sample's n_dw, (documents, words)."""
        return self.sample.matrix(len(self.problem.words))

    @cached_property
    def features(self) -> Features:
        """The sample's log tf-idf."""
        features = embedding.title_features if are_titles(self._lengths) else embedding.features
        return features(self.counts, self.problem.words)

    @cached_property
    def space(self) -> Space:
        """The sample as vectors."""
        return Space(self.features, self._lengths, self.sample.vectors, self._ranks, self.seed)

    def forget(self) -> None:
        """Free the sample and all that was made of it. They are made again if they are needed."""
        for name in ("sample", "counts", "features", "space", "_lengths"):
            vars(self).pop(name, None)
        return_freed_memory()

    def by_words(self, topics: int) -> bool:
        """Whether the LSI has too few dimensions for a level of so many topics."""
        return self._ranks.too_few_for(topics)

    def tries_both(self, topics: int) -> bool:
        """Whether a level is clustered both in the LSI and by words.

        The first suits real text, whose subjects shade into each other, and the second many unrelated ones.
        """
        return self._ranks.is_rivalled_at(topics)

    def memory(self, topics: int) -> float:
        """About the most bytes that starting a level of so many topics takes, beside the Φ that it returns."""
        documents = self.problem.documents
        entries = self.problem.entries
        sampled = min(documents, _sample_size(documents, entries, self.most_topics))
        width = self._ranks.computed + embedding.OVERSAMPLING
        features = min(len(self.problem.words), embedding.MOST_FEATURES)
        vectors = 4 * width * (5 * sampled + 2 * features)  # Smoothing holds five copies.
        if not self._ranks.suffices:  # The clusters' words are a further copy of the sample.
            return vectors + 34 * sampled * entries / documents
        merging = 64 * topics**2  # the costs of joining any two of twice as many clusters
        return vectors + merging + (34 if self.tries_both(topics) else 28) * sampled * entries / documents

    def start(self, plan: LevelPlan, parent: Inference | None = None, parents: int = 0) -> Start:
        """The first Φ and Ψ of a level. `parent` is the level above, whose first `parents` topics are subjects."""
        problem = self.problem
        topics = plan.topics
        random = np.random.default_rng([self.seed, topics])
        if plan.sparse:
            return self._from_clusters(plan, parent, parents, random)
        if plan.start == "random":
            phi = normalized(random.random((len(problem.words), topics), np.float32), problem.words)
            start = Start(phi, np.full((topics, parents), 1 / topics) if parent else None)
        else:
            start = self._from_clusters(plan, parent, parents, random)
        if plan.background_topics:
            start = self._with_background(start, plan.background_topics, random)
        normalized(start.phi, problem.words)
        return start

    @cached_property
    def _lengths(self) -> np.ndarray:
        """Each sampled document's tokens, weighted by their modalities' κ_m."""
        return self.counts @ self.problem.words.kappa

    def _from_clusters(
        self, plan: LevelPlan, parent: Inference | None, parents: int, random: np.random.Generator
    ) -> Start:
        topics = plan.topics
        theta = self._mixtures(parent, parents) if parent else None
        labels, attempts = self._clusters(plan, theta, random)
        steadiness = stability(labels, attempts, topics) if len(attempts) else None
        words = self.features.matrix
        profiles = own_words.cosine_profiles
        if topics <= MOST_COARSE and not are_titles(self._lengths):  # It would unsettle the borders of finer ones.
            labels = own_words.by_bayes(words, labels, topics)
            profiles = own_words.bayes_profiles
        members = self._members(labels, topics, random)
        first_phi = sparse_phi if plan.sparse else dense_phi
        phi = first_phi(members, self.counts, self.problem.unigram, self.problem.words)
        psi = None
        if theta is not None:
            theta *= self._lengths[:, None]
            n_ta = (members @ theta).astype(np.float64)
            psi = normalize(n_ta**2 / np.maximum(n_ta.sum(1, keepdims=True), 1e-30) + 1e-4 * n_ta.mean() + 1e-12)
        start = Start(phi, psi, stability=steadiness)
        if not self.problem.dimensions and self.problem.mean_length < _SHORT_TOKENS:
            vectors = self._word_vectors(profiles(words, labels, topics), random)
            tokens = max(start.vector_tokens, _VECTOR_SHARE * self.problem.mean_length)
            start = replace(start, word_vectors=vectors, vector_tokens=tokens)
        return self._with_vector_sums(start, members)

    def _clusters(self, plan: LevelPlan, theta: np.ndarray | None, random: np.random.Generator) -> Clusters:
        """The sample's clusters, and the attempts to compare them with. `theta` is its Θ on the level above."""
        topics = plan.topics
        words = self.features.matrix
        weights = np.sqrt(np.minimum(np.diff(self.counts.indptr), 100.0))  # Short documents have noisy vectors.
        _, texts, repeats = np.unique(self.sample.keys, return_inverse=True, return_counts=True)
        weights[repeats[texts] >= many(len(weights), _ANSWER_SHARE)] = 10.0  # What many wrote alike has no noise.
        streams = random.spawn(plan.attempts)
        by_own_words = partial(cluster_by_words, words, weights, topics)
        if self.by_words(topics):
            return first_attempt([by_own_words], streams)
        if plan.attempts < LEAST_VOTERS:
            ways = [partial(cluster, _under_parents(self.space.points(topics), theta), weights, topics)]
            ways += [by_own_words] * self.tries_both(topics)
            return first_attempt(ways, streams, partial(self._held_out_likelihood, plan))
        # The parents have no say in a vote: an accident among them would be handed down to every attempt.
        by_words = self.space.steady_by_words(topics)
        points = self.space.with_embeddings(by_words, topics)
        finish = None
        if are_titles(self._lengths):
            share = own_words.cosine_share(float(self._lengths.sum()) / topics)
            finish = partial(own_words.by_cosine, words, points, weights, topics, share) if share else None
        return agreed_clusters(points, weights, topics, streams, by_words, finish)

    def _held_out_likelihood(self, plan: LevelPlan, labels: np.ndarray) -> float:
        """Under the Φ that these clusters would start with. It is 0 if no documents are held out."""
        problem = self.problem
        members = self._members(labels, plan.topics, np.random.default_rng(self.seed))
        phi = sparse_phi(members, self.counts, problem.unigram, problem.words)
        prior = np.zeros(plan.topics, np.float32)
        inference = Inference(phi, problem.words.kappa, prior, plan.document_passes, plan.document_tolerance)
        found = problem.held_out_likelihood(inference)
        return 0.0 if found is None else float(found[0])

    def _mixtures(self, parent: Inference, parents: int) -> np.ndarray:
        """The sample's Θ on the level above, (documents, parents)."""
        return np.vstack(in_threads(lambda batch: parent(batch)[0][:, :parents], self.sample.cut(100_000)))

    def _members(self, labels: np.ndarray, topics: int, random: np.random.Generator) -> sp.csr_array:
        """(topics, documents): each document's weight in its cluster. An empty cluster borrows one document."""
        # Long documents are weighed down, so that none decides its cluster's words alone.
        members = membership(labels, np.maximum(self._lengths, 1e-6) ** -0.5, topics)
        for unused in np.flatnonzero(np.diff(members.indptr) == 0):  # More topics than the data holds.
            members += sp.csr_array(([np.float32(1)], ([unused], [random.integers(len(labels))])), shape=members.shape)
        return members

    def _word_vectors(self, profiles: np.ndarray | sp.csr_array, random: np.random.Generator) -> WordDirections:
        """From `profiles`, (features, topics). They keep EM from undoing the clusters."""
        topics = profiles.shape[1]
        directions = np.eye(topics, dtype=np.float32)
        if topics > _WORD_DIMENSIONS:  # Random directions are nearly at right angles.
            directions = unit_rows(random.standard_normal((topics, _WORD_DIMENSIONS), np.float32))
        features = self.features
        table = np.zeros((len(features.words) + 1, directions.shape[1]), np.float32)
        table[1:] = (profiles @ directions) * features.idf[:, None]
        rows = np.zeros(len(self.problem.words), np.int32)
        rows[features.words] = np.arange(1, len(table))
        return WordDirections(rows if features.roots is None else rows[features.roots], table)

    def _with_vector_sums(self, start: Start, members: sp.csr_array) -> Start:
        """Add the vector modality: on the start's word vectors, or on the documents' embeddings."""
        problem = self.problem
        vectors = self.sample.vectors
        if start.word_vectors is not None:
            vectors = start.word_vectors.of_documents(self.sample)
        if vectors is None:
            return start
        sums = members.sign() @ unit_rows(vectors.astype(np.float32))
        return replace(start, vector_sums=sums * (problem.weight / len(self.sample)))

    def _with_background(self, start: Start, count: int, random: np.random.Generator) -> Start:
        """Background topics start near the collection's mean, in words and in vectors."""
        noise = random.random((len(start.phi), count), np.float32) + np.float32(0.5)
        start = replace(start, phi=np.hstack([dense(start.phi), self.problem.unigram[:, None] * noise]))
        if start.vector_sums is None:
            return start
        background = np.tile(start.vector_sums.mean(0), (count, 1))
        return replace(start, vector_sums=np.vstack([start.vector_sums, background]))
