"""The sampled documents as unit vectors, in which the start looks for clusters."""

from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from hartm_spark.em.init import encoded
from hartm_spark.em.init.embedding import Features, truncated_svd, unit_rows
from hartm_spark.em.init.smoothing import rounds_for, smoothed, trust
from hartm_spark.em.kernels.products import sparse_product
from hartm_spark.em.problem import Problem

MOST_COARSE = 35
"""The most topics of a coarse level. Its clusters are large, and the LSI's strong dimensions tell them apart."""
_LEAST_RANK = 100  # Small levels share one LSI, and use its first dimensions.
_MOST_RANK = 500  # With more topics, a clustering by words rivals the LSI's.
_MOST_CUT_RANK = 1000  # of such an LSI. Its cost grows with the square.
_MOST_TOPICS = 2500  # With more, the LSI has the least rank, and large levels are clustered by their words alone.
_FEW_ENTRIES = 30  # distinct words. A document with fewer counts as short.
_FEW_PER_TOPIC = 20  # documents. The key words of a smaller cluster are mostly chance.
_SHARED_RANK = 0.8  # A level that wants this much of a large LSI takes it all, which is smoothed once for all levels.
_NOISE_RANK = 200  # The dimension here is taken for noise, by a level that has at most half as many topics.
_FADED_RANK = 128  # Later dimensions are so faint that they are not worth their time.
_LEAST_FOR_NEIGHBOURS = 30  # documents a topic. A smaller cluster would not hold a point's neighbours.
_LEAST_WORD_PULL = 0.6  # the length of a short document's LSI vector beside its embedding; a long one's is 1


class Ranks(NamedTuple):
    """How many dimensions the LSI of one hierarchy has."""

    whole: int  # the most that a level takes as they are
    fades: bool  # whether it goes on far enough to tell how much of each is noise
    suffices: bool  # for the largest level. If not, the large ones are clustered by their words.
    rivalled: bool = False  # whether a large level tries both its words and the LSI

    @classmethod
    def of(cls, problem: Problem, most_topics: int) -> Self:
        if most_topics > _MOST_TOPICS:
            return cls(_LEAST_RANK, fades=False, suffices=False)
        # Their own words place short, few or embedded documents badly.
        is_short = problem.entries < _FEW_ENTRIES * problem.documents
        needs_vectors = problem.dimensions or is_short or problem.documents < _FEW_PER_TOPIC * most_topics
        if most_topics > _MOST_RANK and not needs_vectors:
            return cls(min(most_topics, _MOST_CUT_RANK), fades=True, suffices=True, rivalled=True)
        return cls(max(most_topics, _LEAST_RANK), fades=most_topics > MOST_COARSE, suffices=True)

    def is_rivalled_at(self, topics: int) -> bool:
        return self.rivalled and topics > _MOST_RANK

    @property
    def computed(self) -> int:
        return max(self.whole, _NOISE_RANK if self.fades else 0)

    def too_few_for(self, topics: int) -> bool:
        return not self.suffices and topics > _LEAST_RANK


class Space:
    """The LSI is computed once, when first needed. All vectors are (documents, dimensions), of unit length."""

    def __init__(
        self, features: Features, lengths: np.ndarray, embeddings: np.ndarray | None, ranks: Ranks, seed: int
    ) -> None:
        """`lengths` is (documents,), in tokens."""
        self._features = features
        self._rounds = rounds_for(lengths)
        self._trust = trust(lengths)[:, None]
        self._given = embeddings
        self._ranks = ranks
        self._seed = seed

    @cached_property
    def spectrum(self) -> tuple[np.ndarray, np.ndarray]:
        """U, (documents, rank), and the singular values."""
        return truncated_svd(self._features, self._ranks.computed, np.random.default_rng(self._seed))

    def points(self, topics: int) -> np.ndarray:
        """The documents, for telling so many groups apart."""
        return self.with_embeddings(self.by_words(topics), topics)

    def by_words(self, topics: int) -> np.ndarray:
        """The same, without their embeddings."""
        return self._first_dimensions(4 * topics + 20)

    def steady_by_words(self, topics: int) -> np.ndarray:
        """The same, but differing less from one sample to another.

        Finer clusters need weak dimensions, and which of those make the cut is chance. So each counts only by the
        share of its variance that is above the noise, and the last ones fade out.
        """
        if not self._ranks.fades or not MOST_COARSE < topics <= _NOISE_RANK // 2:
            return self.by_words(topics)
        vectors, values = self.spectrum
        noise = values[_NOISE_RANK - 1] if len(values) >= _NOISE_RANK else 0
        shares = 1 - (noise / np.maximum(values[:_FADED_RANK], 1e-12)) ** 2
        return self._smoothed(vectors[:, :_FADED_RANK] * np.maximum(shares, 1e-3).astype(np.float32))

    def with_embeddings(self, by_words: np.ndarray, topics: int) -> np.ndarray:
        """The documents by their words, and by their embeddings if they have any."""
        if self._given is None:
            return by_words
        embeddings = self._embeddings
        if len(by_words) >= _LEAST_FOR_NEIGHBOURS * topics:
            embeddings = unit_rows(sparse_product(self._links, embeddings))
            gathered = unit_rows(sparse_product(self._links, by_words))
            by_words = unit_rows(self._trust * gathered + (1 - self._trust) * by_words)
        pull = np.float32(_LEAST_WORD_PULL) + np.float32(1 - _LEAST_WORD_PULL) * self._trust
        return unit_rows(np.hstack([embeddings, pull * by_words]))

    @cached_property
    def _embeddings(self) -> np.ndarray:
        assert self._given is not None
        return encoded.spread(self._given)

    @cached_property
    def _links(self) -> sp.csr_array:
        """Neighbours by embedding, and also by words as far as those are trusted."""
        # A document without an embedding has only its words.
        weights = np.where(self._embeddings.any(1, keepdims=True), self._trust, np.float32(1))
        by_words = weights * self._first_dimensions(_LEAST_RANK)
        return encoded.neighbour_links(unit_rows(np.hstack([self._embeddings, by_words])))

    def _first_dimensions(self, rank: int) -> np.ndarray:
        whole = self._ranks.whole
        if rank >= (whole if whole == _LEAST_RANK else _SHARED_RANK * whole):
            return self._all_dimensions
        return self._smoothed(self.spectrum[0][:, :rank])

    @cached_property
    def _all_dimensions(self) -> np.ndarray:
        return self._smoothed(self.spectrum[0][:, : self._ranks.whole])

    def _smoothed(self, vectors: np.ndarray) -> np.ndarray:
        """A short document stands at its smoothed vector, and a long one half way from there to its own."""
        # Smoothing favours the strong dimensions, so they are not also weighted by their singular values.
        own = unit_rows(vectors)
        smooth = smoothed(self._features.matrix, own, self._rounds, self._features.by_word)
        share = self._trust / 2
        own *= share
        smooth *= 1 - share
        own += smooth
        return unit_rows(own, out=own)
