"""Where EM starts: from clusters of a sample of the documents, or from noise."""

from functools import cached_property

import numpy as np
import scipy.sparse as sp

from hartm_spark.corpus.batch import Batch
from hartm_spark.em.init.clustering import cluster, cluster_sums, membership, refine
from hartm_spark.em.init.embedding import features, sparse_product, truncated_svd, unit_rows
from hartm_spark.em.level import Problem, Start
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.steps import Inference
from hartm_spark.runtime import in_threads
from hartm_spark.settings import LevelSettings

_SAMPLE_DOCUMENTS, _DOCUMENTS_PER_TOPIC, _SAMPLE_ENTRIES = 20_000, 40, 6_000_000
_SEED_SHARE = 0.03  # of a mean topic's count, added to a seeded topic's words in every M-step
_LEAST_RANK = 100
_PARENT_PULL = 0.3  # the length of a document's parent mixture, beside its unit LSI vector
_UNIGRAM_SHARE = 0.2  # of each starting topic


class Starter:
    """Starts each level of one hierarchy. The sample and its vectors are computed once, when first needed."""

    def __init__(self, problem: Problem, most_topics: int, seed: int) -> None:
        self.problem, self.most_topics, self.seed = problem, most_topics, seed

    @cached_property
    def sample(self) -> Batch:
        problem = self.problem
        wanted = min(_SAMPLE_DOCUMENTS, _SAMPLE_ENTRIES * problem.documents / problem.entries)
        wanted = max(wanted, _DOCUMENTS_PER_TOPIC * self.most_topics)
        share = wanted / problem.documents
        # Repeated documents count once, so a collection that is mostly repeats needs a larger share.
        while ((sample := problem.corpus.sample(share)) is None or len(sample) < wanted / 4) and share < 1:
            share *= 4
        assert sample is not None
        return sample

    @cached_property
    def counts(self) -> sp.csr_array:
        return self.sample.matrix(len(self.problem.pipeline))

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        rank = max(_LEAST_RANK, self.most_topics)
        return truncated_svd(features(self.counts, self.problem.pipeline), rank, np.random.default_rng(self.seed))

    def points(self, topics: int) -> np.ndarray:
        """The sample as unit vectors, with as many dimensions as suit that many clusters."""
        vectors, values = self.spectrum
        rank = int(1.5 * topics + 20)
        # A power below 1 keeps the first few dimensions, which every document shares, from drowning the rest.
        return unit_rows(vectors[:, :rank] * (values[:rank] ** 0.75).astype(np.float32))

    def start(self, settings: LevelSettings, parent: Inference | None, parents: int, seeds: np.ndarray) -> Start:
        """`seeds` holds a word distribution for each topic that a user steers; those topics come first."""
        problem, topics = self.problem, settings.topics
        random = np.random.default_rng([self.seed, topics])
        psi = np.full((topics, parents), 1 / topics) if parent else None
        if settings.init == "random":
            phi = self._normalized(random.random((len(problem.pipeline), topics), np.float32))
        else:
            phi, psi = self._from_clusters(topics, parent, parents, seeds, random)
        guidance = None
        if steered := seeds.shape[1]:
            phi[:, :steered] += np.float32(0.2) * seeds
            guidance = seeds * np.float32(_SEED_SHARE * problem.n_w[problem.pipeline.main.rows].sum() / topics)
        if settings.background_topics:
            noise = random.random((len(phi), settings.background_topics), np.float32) + np.float32(0.5)
            phi = np.hstack([phi, problem.unigram[:, None] * noise])
        return Start(self._normalized(phi), psi, guidance)

    def _from_clusters(
        self, topics: int, parent: Inference | None, parents: int, seeds: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray | None]:
        points, lengths = self.points(topics), self.counts @ self.problem.pipeline.kappa
        weights = np.sqrt(np.minimum(np.diff(self.counts.indptr), 100.0))  # Short documents have noisy vectors.
        if parent:  # Documents under different parents move apart, so that few clusters straddle two.
            theta = np.vstack(in_threads(lambda batch: parent(batch)[0][:, :parents], self.sample.cut(100_000)))
            points = unit_rows(np.hstack([points, np.float32(_PARENT_PULL) * unit_rows(theta)]))
        free = topics - seeds.shape[1]
        labels = cluster(points, weights, max(free, 1), random)
        if free < topics:
            centres = unit_rows(cluster_sums(points, weights, labels, max(free, 1)))[:free]
            labels, _ = refine(points, weights, np.vstack([self._seeded_centres(points, seeds), centres]), 2)
        members = membership(labels, np.maximum(lengths, 1e-6) ** -0.5, topics)  # No long document rules its cluster.
        for unused in np.flatnonzero(np.diff(members.indptr) == 0):  # More topics than the data holds.
            members += sp.csr_array(([np.float32(1)], ([unused], [random.integers(len(labels))])), shape=members.shape)
        phi = self._normalized((members @ self.counts).T.toarray(order="C"))
        phi *= np.float32(1 - _UNIGRAM_SHARE)
        phi += np.float32(_UNIGRAM_SHARE) * self.problem.unigram[:, None]
        if not parent:
            return phi, None
        n_ta = (members @ (theta * lengths[:, None])).astype(np.float64)
        return phi, normalize(n_ta**2 / np.maximum(n_ta.sum(1, keepdims=True), 1e-30) + 1e-4 * n_ta.mean() + 1e-12)

    def _seeded_centres(self, points: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """The middle of the documents that make the most use of each seed's words."""
        present = (self.counts > 0).astype(np.float32)
        rarity = np.log((len(points) + 1) / (present.sum(0) + 1)).astype(np.float32)
        affinity = sparse_product(present, seeds * rarity[:, None]) / np.sqrt(present.sum(1))[:, None]
        return unit_rows(((affinity / np.maximum(affinity.max(0), 1e-30)) ** 4).T @ points)

    def _normalized(self, phi: np.ndarray) -> np.ndarray:
        for modality in self.problem.pipeline.modalities:
            normalize(phi[modality.rows])
        return phi
