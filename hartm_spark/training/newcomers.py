"""The subjects that get a topic in an update, level by level, and what later updates need to find theirs."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
import pyarrow as pa

from hartm_spark.corpus.discovery.chance import LEAST_DOCUMENTS
from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import Matrix, column, word_sums
from hartm_spark.em.plan import Shape
from hartm_spark.em.topic_sums import topic_sums
from hartm_spark.model import memory
from hartm_spark.model.hierarchy import Hierarchy
from hartm_spark.model.record import Birth
from hartm_spark.training.baseline import Baseline
from hartm_spark.training.growth import Grown
from hartm_spark.training.novelty import GROWTH, NOVELTY, are_phrases, ceiling_of, new_subjects, within_a_branch
from hartm_spark.training.origins import Subject, main_origins, subject_of, without_subject
from hartm_spark.training.recent import Recent
from hartm_spark.training.slow_subjects import Group, Search
from hartm_spark.tree.edges import edges_of, main_parents

# What a new subject needs, as a share of its level's mean topic. A small one belongs among the leaves.
_UPPER_BIRTH = 0.5
_LEAF_BIRTH = 0.1
_MOST_SLOW = 2  # subjects that one update splits off. Others that last are found by the next.
_SEVERAL = 5  # documents. Fewer may be in a topic by chance.
_LEAST_EVIDENCE = 0.2  # of the recent documents' entries, that the baseline needs
_OWN_PARENT = 0.7  # Topics that are so much of their parent have no need of another.


@dataclass(frozen=True)
class Newcomers:
    old: Hierarchy
    grown: Grown
    starter: Starter
    keep: float  # the share of the old counts that stays
    remaining: float  # the share of the old documents that the table still has
    most: int  # topics that a level may gain
    shapes: Sequence[Shape | None]  # by level
    hidden: Container[str]  # ids
    private: bool  # If so, no document outlasts its update.

    def subjects(self, depth: int, faded: Matrix) -> list[Subject]:
        """Those of one level, whose faded counts are given: sudden ones, and then those that have built up."""
        if not self.most:
            return []
        problem = self.starter.problem
        main = problem.words.main.rows
        before = self.old.levels[depth]
        known = len(before.psi)
        is_last = before is self.old.levels[-1]
        old_n_w = word_sums(faded)
        n_w = old_n_w + (problem.n_w + problem.held_out_n_w)
        least = float(n_w[main].sum(dtype=np.float64)) / known * (_LEAF_BIRTH if is_last else _UPPER_BIRTH)
        usual = float(topic_sums(before.n_wt, self.old.pipeline.main.rows).sum()) / known
        sudden = new_subjects(self.starter, self._ceiling, self._now.rates, max(usual, 2 * least), least, self.most)
        found = [subject_of(counts, old_n_w, problem) for counts in sudden.T]
        if is_last:
            return [*found, *islice(self._slow(old_n_w, sudden), min(self.most - len(found), _MOST_SLOW))]
        # A new subtopic of a known branch is left to the levels below.
        apart = [
            one
            for one in found
            if not within_a_branch(one.counts[main], without_subject(faded, one.earlier, known, main))
        ]
        return apart or list(islice(self._grown_up(depth, faded, least), 1))

    def are_current(self, depth: int) -> np.ndarray:
        """(old subjects,): which were born in an update, and are the topic of several recent documents."""
        level = self.old.levels[depth]
        born = np.array([topic.id in self.old.record.births for topic in level.subjects])
        if not born.any():
            return born
        filed, _ = self.recent.filed(level, self._old_rows)
        return born & (np.bincount(filed[filed >= 0], minlength=len(born)) >= _SEVERAL)

    def with_births(self, model: Hierarchy) -> Hierarchy:
        """The updated model, with a birth for each new topic, and the memory that the next update searches."""
        old_ids = {topic.id for topic in self.old.topics}
        births = dict(self.old.record.births)
        since = len(self.old.record.earlier_versions)
        taken = np.zeros(len(self.recent), bool)
        for depth, level in enumerate(model.levels):
            if born := [number for number, topic in enumerate(level.topics) if topic.id not in old_ids]:
                now, _ = self.recent.filed(level, np.arange(len(self._old_rows)))
                taken = np.isin(now, born) if level is model.levels[-1] else taken
                for number, origins in zip(born, self._origins(model, depth, born, now), strict=True):
                    births[level.topics[number].id] = Birth(since=since, origins=origins)
        frequencies = Group(self.recent, np.flatnonzero(taken)).frequencies
        baseline = self._first.with_subject(frequencies / max(self.recent.counts.nnz, 1))
        tables = {name: table for name, table in model.memory.items() if name != memory.RECENT_DOCUMENTS}
        # Beside the vocabulary, it shows the words of all the updates together. So those must be more than a few.
        if not self.private or memory.FIRST_WORDS in tables or len(self.recent) >= LEAST_DOCUMENTS:
            tables[memory.FIRST_WORDS] = self._with_more_evidence(baseline).table(model.pipeline)
        if not self.private:
            tables[memory.RECENT_DOCUMENTS] = self.recent.table(model.pipeline)
        return replace(model, memory=tables, record=model.record.changed(births=births))

    def arrays(self) -> Iterator[np.ndarray]:
        """What the search takes from the old model, beside its levels."""
        yield from (self._first.documents, self._first.later, self._now.documents)
        if (older := self._older) is not None:
            yield from (older.counts.indptr, older.counts.indices, older.counts.data, older.ages, older.weights)

    @cached_property
    def recent(self) -> Recent:
        newest = Recent.of_update(self.starter, shares_room=not self.private)
        if self._older is None:
            return newest
        tokens = float(topic_sums(self.old.levels[-1].n_wt, self.old.pipeline.main.rows).sum())
        return newest.followed_by(self._older, self.remaining * tokens if self.remaining < 1 else np.inf)

    @cached_property
    def _older(self) -> Recent | None:
        table: pa.Table | None = None if self.private else self.old.memory.get(memory.RECENT_DOCUMENTS)
        return None if table is None else Recent.stored(table, self.grown.pipeline)

    @cached_property
    def _now(self) -> Baseline:
        return Baseline.of(self.old, self.grown)

    @cached_property
    def _first(self) -> Baseline:
        """Unlike the old model, it has not absorbed a subject that has been arriving."""
        table = self.old.memory.get(memory.FIRST_WORDS)
        return self._now if table is None else Baseline.stored(table, self.grown.pipeline)

    @cached_property
    def _ceiling(self) -> np.ndarray:
        return ceiling_of(self.old, self.grown)

    @cached_property
    def _phrases(self) -> np.ndarray:
        return are_phrases(self.grown.pipeline)

    @cached_property
    def _old_rows(self) -> np.ndarray:
        return self.grown.origin[self.grown.pipeline.main.rows]

    @cached_property
    def _search(self) -> Search:
        return Search(self.recent, self._first, self._now, self.old.levels[-1], self._old_rows, self._phrases)

    def _slow(self, old_n_w: np.ndarray, sudden: np.ndarray) -> Iterator[Subject]:
        """`sudden`, (words, subjects), has the counts of those that are found already."""
        problem = self.starter.problem
        main = problem.words.main.rows
        for group in self._search.subjects(sudden[main] / sudden[main].sum(0)):
            counts = np.zeros(len(old_n_w), np.float32)
            counts[main] = group.n_w
            yield subject_of(counts, old_n_w, problem, self.keep * self._search.earlier_tokens(group))

    def _grown_up(self, depth: int, faded: Matrix, least: float) -> Iterator[Subject]:
        """Children that joined a parent late and are unlike it, once together they have `least` tokens."""
        births = self.old.record.births
        above, level = self.old.levels[depth : depth + 2]
        main = self.grown.pipeline.main.rows
        sizes = self.keep * topic_sums(level.n_wt, self.old.pipeline.main.rows)
        since = np.array([births[one.id].since if one.id in births else 0 for one in level.subjects])
        free = np.array([one.id not in self.hidden and not one.binding.parents for one in level.subjects])
        homes = main_parents(edges_of(level), level.parents)
        # A user's split also makes topics, but of words that were always there.
        risen = (self._now.rates >= GROWTH * self._first.documents / self._first.entries) & ~self._phrases
        for home, parent in enumerate(above.subjects):
            parent_since = births[parent.id].since if parent.id in births else 0
            late = np.flatnonzero((homes == home) & free & (since > parent_since)).tolist()
            if sizes[late].sum() < least or level.psi[late, home].sum() > _OWN_PARENT:
                continue
            children = [self.grown.carried(column(level.n_wt, one)) * np.float32(self.keep) for one in late]
            rest = without_subject(faded, np.sum(children, axis=0), len(above.psi), main)
            unlike = [
                child
                for child in children
                if child[main][risen].sum() >= NOVELTY * child[main].sum()
                and not within_a_branch(child[main], rest, home)
            ]
            counts = np.sum(unlike, axis=0)
            if len(unlike) >= (self.shapes[depth + 1] or Shape()).min_children and counts[main].sum() >= least:
                yield Subject(counts, counts)

    def _origins(self, model: Hierarchy, depth: int, born: list[int], now: np.ndarray) -> Iterator[dict[str, float]]:
        """For each of these new columns, where the old model filed such documents, if it had any.

        `now` has the column of each recent document.
        """
        recent = self.recent
        before = self.old.levels[depth]
        then, _ = recent.filed(before, self._old_rows)
        old_n_w = self.grown.carried(word_sums(before.n_wt))
        visible = {topic.id for topic in model.levels[depth].subjects}
        for number in born:
            group = Group(recent, np.flatnonzero(now == number))
            earlier = group.members[recent.ages[group.members] > 0]
            counts = column(model.levels[depth].n_wt, number)
            was_there = len(group.members) and (
                len(earlier) >= _SEVERAL
                or self._search.earlier_tokens(group) >= _SEVERAL * recent.lengths[group.members].mean()
                or subject_of(counts, old_n_w, self.starter.problem).earlier.any()
            )
            if not was_there:
                yield {}
                continue
            documents = earlier if len(earlier) >= _SEVERAL else group.members
            origins = main_origins(then[documents], [one.id for one in before.subjects])
            yield {topic: share for topic, share in origins.items() if topic in visible}

    def _with_more_evidence(self, baseline: Baseline) -> Baseline:
        """A small first training says little of what was rare, so documents that leave the sample join it."""
        recent = self.recent
        if self._older is None or baseline.entries >= _LEAST_EVIDENCE * recent.counts.nnz:
            return baseline
        left = self._older.counts[int((recent.ages > 0).sum()) :]
        return replace(baseline, documents=baseline.documents + np.bincount(left.indices, minlength=left.shape[1]))
