"""Find, among the recent documents, a subject that has built up inside other topics.

Words come first: those that have become commoner than they were. The documents of each start a group, which takes in
the documents that its words explain better than the model does. A group is a subject if it was not there before.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS
from hartm_spark.em.topic_sums import summed_rows
from hartm_spark.em.topic_words import largest
from hartm_spark.model.hierarchy import LevelState
from hartm_spark.training.baseline import Baseline
from hartm_spark.training.novelty import GROWTH, NOVELTY, ONE_WORD
from hartm_spark.training.recent import BagsOfWords, Recent

# Starting a group. A score is in standard deviations.
_LEAST_SCORE = 2.0
_RISING_DOCUMENTS = 5  # the fewest that a word must be in
_MOST_STARTS = 30  # It bounds the time.
_CLEAR_RISE = 3.5  # a score that few words reach by chance

# Growing it.
_ROUNDS = 8  # They bound the time of a group that does not settle.
_KEY_LIFT = 3.0  # Its key words are so many times as common in it as in the stream.
_KEY_WORDS = 300  # Further ones are mostly chance.
_MIXED = 0.5  # of their rate in the group, that is expected of a document, which may be about other things too
_EVIDENCE = 3.0  # the log of the likelihood ratio with which a document joins. With less, a group fills with others.
_LEAST_OTHERS = 9  # times its entries, that a group is compared with. The baseline makes up what the sample lacks.

# Judging it.
_LEAST_SHARE = 0.004  # of the recent documents. A subject at 1% passes, although its group misses some of it.
_OWN_LIFT = 10.0  # Its own words are so many times as common in it as elsewhere,
_OWN_SHARE = 0.25  # and it has so much of their use.
_NEW_PART = 0.6  # of a group, by its own words. In a stream with no change, chance often makes half of one look new.
_ALL_NEW = 0.9  # Chance seldom makes so much look new, so no single word need show it.
_UNMISTAKABLE = 0.3  # of its tokens. A search cannot make up a group with so many new words.
_MARKER_SHARE = 0.12  # of its documents. A word that fewer have does not speak for the group.
_MOST_LEAD = 1.5  # of a group's score over its best word's, that counts. The search itself inflates the former.
_SURE = 1.0  # Chance seldom lifts one word so far above the bar.
_FEW_WORDS = 0.1  # of its tokens, that its own words must be if they are only a few
_ONE_UPDATE = 2 / 3  # If one update brought more of a subject, it may be a thread or a day's news.
_HAS_TOPIC = 0.5  # A topic that gives a group's own words this part of their share in the group is its topic.


@dataclass(frozen=True)
class Group(BagsOfWords):
    """Some of the recent documents."""

    recent: Recent
    members: np.ndarray  # their numbers, ascending

    @cached_property
    def counts(self) -> sp.csr_array:
        return self.recent.counts[self.members]

    @cached_property
    def p_w(self) -> np.ndarray:
        return self.n_w / self.n_w.sum()

    @cached_property
    def arrivals(self) -> np.ndarray:
        """(updates,): the tokens that each brought, the newest first."""
        return np.bincount(self.recent.ages[self.members], self.recent.tokens[self.members], 1)


@dataclass(frozen=True)
class Search:
    recent: Recent
    baseline: Baseline  # from before the subject could have begun
    so_far: Baseline  # of all the documents before this update
    leaves: LevelState  # the old model's last level
    old_rows: np.ndarray  # (main words,): each one's row in `leaves`, or -1
    ignored: np.ndarray  # (main words,): a mask of those that are no evidence

    def subjects(self, found: np.ndarray) -> Iterator[Group]:
        """Groups that share few documents, those of the words that rose most first.

        `found`, (main words, subjects), has the p(w) of those that get a topic anyway.
        """
        tried = np.zeros(len(self.recent), bool)
        taken = np.zeros(len(self.recent), bool)
        for word in largest(self._rises, min(_MOST_STARTS, int((self._rises >= _LEAST_SCORE).sum()))):
            start = self._by_word.indices[self._by_word.indptr[word] : self._by_word.indptr[word + 1]]
            if tried[start].mean() > 0.5:
                continue
            group = self._grown_from(start)
            is_untried = len(group.members) >= LEAST_DOCUMENTS and not tried[group.members].all()
            tried[group.members] = True
            if is_untried and taken[group.members].mean() < 0.25 and self._is_new(group, found):
                taken[group.members] = True
                yield group

    def earlier_tokens(self, group: Group) -> float:
        """About how many tokens of its subject came before this update, by how far its own words have risen."""
        own = self._own_words(group)
        risen = (self.so_far.documents - self.baseline.rates * self.so_far.entries)[own].sum()
        by_words = risen / max(group.frequencies[own].sum(), 1) * group.n_w.sum()
        # That misses the words that entered the vocabulary late, which the sample shows.
        return float(max(by_words, _NEW_PART * group.arrivals[1:].sum()))

    def _elsewhere(self, group: Group) -> tuple[np.ndarray, float]:
        """(main words,): how many documents outside the group have each; and the entries of those."""
        entries = self.recent.counts.nnz - group.counts.nnz
        lacking = max(_LEAST_OTHERS * group.counts.nnz - entries, 0)
        return self.recent.frequencies - group.frequencies + lacking * self.baseline.rates, entries + lacking

    def _own_words(self, group: Group) -> np.ndarray:
        """The rows of those that set the group apart."""
        inside = group.frequencies
        outside, entries = self._elsewhere(group)
        lifted = inside * entries >= _OWN_LIFT * outside * group.counts.nnz
        return np.flatnonzero((inside >= 3) & lifted & (inside >= _OWN_SHARE * (inside + outside)) & ~self.ignored)

    @cached_property
    def _expected(self) -> np.ndarray:
        """(main words,): how many recent documents would have each, if nothing had changed."""
        return self.baseline.rates * self.recent.counts.nnz

    @cached_property
    def _rises(self) -> np.ndarray:
        """(main words,): the score of each that has become several times as common, or 0."""
        found = self.recent.frequencies
        risen = (found >= _RISING_DOCUMENTS) & (found >= GROWTH * self._expected) & ~self.ignored
        scores = np.zeros(len(found))
        scores[risen] = self._score(found[risen], self._expected[risen])
        return scores

    def _score(self, found: Any, expected: Any) -> Any:
        """By how many standard deviations a count exceeds what the baseline, itself a sample, leads one to expect."""
        ratio = self.baseline.entries / self.recent.counts.nnz
        before = expected * ratio
        pooled = (found + before) / (1 + ratio)
        return np.sqrt(2 * np.maximum(xlogy(found, found / pooled) + xlogy(before, expected / pooled), 0))

    @cached_property
    def _filed(self) -> tuple[np.ndarray, np.ndarray]:
        return self.recent.filed(self.leaves, self.old_rows)

    @cached_property
    def _by_word(self) -> sp.csc_array:
        """Each entry's place among those of `recent.counts`, plus 1."""
        counts = self.recent.counts
        return sp.csr_array((np.arange(1, counts.nnz + 1), counts.indices, counts.indptr), counts.shape).tocsc()

    @cached_property
    def _z(self) -> np.ndarray:
        """(entries,): p(w|d) in the old model, smoothed, since some words are new to it.

        The model has been absorbing the words that have clearly risen, so those get about the probability they had.
        """
        recent = self.recent
        words = recent.counts.indices
        before = np.where(self._rises >= _CLEAR_RISE, (self._expected + 1) / (recent.frequencies + 1), 1)
        unigram = recent.n_w / recent.n_w.sum()
        return (self._filed[1] + unigram[words]) / 2 * before[words]

    def _grown_from(self, start: np.ndarray) -> Group:
        group = Group(self.recent, start)
        for _ in range(_ROUNDS):
            members = self._explained(group)
            if np.array_equal(members, group.members):
                break
            group = Group(self.recent, members)
            if len(members) < 3:
                break
        return group

    def _explained(self, group: Group) -> np.ndarray:
        """The documents that are likelier with the group's key words mixed into the model. None vouches for itself."""
        recent = self.recent
        is_member = np.zeros(len(recent), bool)
        is_member[group.members] = True
        shared = np.flatnonzero((group.frequencies >= 2) & ~self.ignored)
        found = group.frequencies[shared]
        outside, entries = self._elsewhere(group)
        expected = (found + outside[shared]) * (group.counts.nnz / (group.counts.nnz + entries))
        best = largest(np.where(found >= _KEY_LIFT * expected, found * np.log(found / expected), 0), _KEY_WORDS)
        keys = shared[best[found[best] >= _KEY_LIFT * expected[best]]]

        places = self._by_word[:, keys].data - 1
        rows = recent.rows[places]
        words = recent.counts.indices[places]
        # Two documents share many words by chance, so a word's first document gives it no weight.
        of_one = _MIXED * group.p_w / np.maximum(group.frequencies, 1)
        others = group.frequencies[words] - is_member[rows] - 1
        gains = np.bincount(rows, np.log1p(of_one[words] * others / self._z[places]), len(recent))
        losses = np.diff(recent.counts.indptr) * np.log1p(of_one[keys] @ (group.frequencies[keys] - 1))
        return np.flatnonzero(gains - losses > _EVIDENCE)

    def _is_new(self, group: Group, found: np.ndarray) -> bool:
        own = self._own_words(group)
        weights = self.recent.weights
        if not len(own) or weights[group.members].sum() < _LEAST_SHARE * weights.sum():
            return False
        return self._has_grown(group, own) and self._lasts(group) and not self._has_topic(group, own, found)

    def _has_grown(self, group: Group, own: np.ndarray) -> bool:
        """Whether the baseline lacks it beyond chance, by all its own words and by the one that rose most."""
        recent = self.recent
        found = recent.frequencies[own]
        expected = self._expected[own] * self._around(group, own)
        new_part = min((found - expected).sum() / group.frequencies[own].sum(), 1)
        size = len(group.members)
        markers = (found >= GROWTH * expected) & (group.frequencies[own] >= _MARKER_SHARE * size)
        if new_part < _NEW_PART or not markers.any():
            return False
        # Any word as rare could have started a group, and the best of n scores is about √(2 ln n) by chance.
        rare = (recent.frequencies >= _RISING_DOCUMENTS) & (recent.frequencies <= 2 * size)
        rare[own] = False
        bar = max(_LEAST_SCORE, math.sqrt(2 * math.log(1 + np.count_nonzero(rare))))
        by_marker = self._score(found[markers], expected[markers]).max()
        as_a_whole = self._score(size, size * (1 - new_part))
        uses = (group.counts[:, own] > 0).sum(1)
        evenly = uses.sum() ** 2 / (uses**2).sum()  # A few long documents are little evidence.
        if evenly < bar**2:  # The search finds a small group to fit any chance.
            return False
        novelty = new_part * np.minimum(group.p_w[own], ONE_WORD).sum()
        if novelty < NOVELTY:
            # In short texts, one word may be all that a subject has to itself.
            return bool(by_marker >= bar + _SURE and group.p_w[own].sum() >= _FEW_WORDS)
        as_all_new = self._score(evenly, evenly * (1 - new_part)) if new_part >= _ALL_NEW else 0
        if as_all_new >= (_LEAST_SCORE if novelty >= _UNMISTAKABLE else bar):
            return True
        return bool(by_marker + min(as_a_whole - by_marker, _MOST_LEAD) / 2 >= bar)

    def _lasts(self, group: Group) -> bool:
        """Whether it is still arriving, and has been for a while."""
        now = group.arrivals[0]
        return bool(now > 0 and group.arrivals.max() <= _ONE_UPDATE * (now + self.earlier_tokens(group)))

    def _has_topic(self, group: Group, own: np.ndarray, found: np.ndarray) -> bool:
        known = self.old_rows[own]
        in_old = summed_rows(self.leaves.inference.phi, known[known >= 0].tolist()).max()
        in_found = 2 * found[own].sum(0).max(initial=0)  # Those are clusters, which hold other documents too.
        return bool(max(in_old, in_found) >= _HAS_TOPIC * group.p_w[own].sum())

    def _around(self, group: Group, own: np.ndarray) -> float:
        """How many times the topics that hold the group have grown without it. Their parts grow with them."""
        recent = self.recent
        filed = self._filed[0]
        holders = np.bincount(filed[group.members] + 1)[1:]
        growth = np.ones(len(holders))
        for topic in np.flatnonzero(holders >= 0.1 * len(group.members)):
            others = Group(recent, np.setdiff1d(np.flatnonzero(filed == topic), group.members))
            telling = others.frequencies**2 / np.maximum(recent.frequencies, 1) * ~self.ignored
            telling[own] = 0
            words = largest(telling, 20)
            if len(words := words[others.frequencies[words] >= 3]):
                expected = self._expected[words] + 1
                growth[topic] = max(1, np.median((recent.frequencies - group.frequencies)[words] / expected))
        return float(growth @ holders / holders.sum()) if holders.any() else 1.0
