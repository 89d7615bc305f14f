"""One level of an update. Its faded counts join those of the new documents in every M-step, so topics stay put."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np
import pyarrow.compute as pc

from hartm_spark.em.init.start import Starter
from hartm_spark.em.matrices import (
    Matrix,
    SparseMatrix,
    added,
    dense,
    each_own,
    part,
    scaled,
    with_topics_at,
    word_sums,
)
from hartm_spark.em.plan import LevelPlan
from hartm_spark.em.problem import Problem, Start
from hartm_spark.em.regularizers.interlevel import update_psi
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.snapshots import Snapshots
from hartm_spark.em.topic_sums import normalized, topic_sums
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.training.assembly import assemble, without_dead
from hartm_spark.training.growth import Grown
from hartm_spark.training.levels import pseudodocuments, train_under
from hartm_spark.training.novelty import new_subjects, within_a_branch
from hartm_spark.training.plan import Plan
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.start import anchor_counts

# What a new subject needs, as a share of its level's mean topic. A small one belongs among the leaves.
_UPPER_BIRTH = 0.5
_LEAF_BIRTH = 0.1


@dataclass(frozen=True)
class Continuing:
    old: Hierarchy
    grown: Grown
    starter: Starter
    fade: float  # the share of the old counts that is forgotten
    new_topics: int  # the most that a level may gain

    @cached_property
    def ceiling(self) -> np.ndarray:
        """Each word's highest probability in an old topic. A phrase is never a surprise, since its words count."""
        pipeline = self.grown.pipeline
        highest = np.max([_highest(level) for level in self.old.levels], axis=0)
        ceiling = self.grown.carried(highest)[pipeline.main.rows]
        if pipeline.phrases:
            ceiling[pc.match_substring(pipeline.tokens(pipeline.main), " ").to_numpy(zero_copy_only=False)] = 1
        return ceiling

    def level(self, whole: Plan, done: list[LevelState], progress: Progress, snapshots: Snapshots) -> LevelState:
        """The level under those that are `done`. Columns run: the old subjects, the new ones, the background."""
        depth = len(done)
        above = done[-1] if done else None
        before = self.old.levels[depth]
        known = len(before.psi)
        pipeline = self.grown.pipeline
        faded = scaled(self.grown.carried_matrix(before.n_wt), 1 - self.fade)
        faded_n_w = word_sums(faded)
        born = self._new_subjects(before, faded_n_w)
        phi = self.grown.carried_matrix(before.inference.phi)  # Only now, since that search takes memory too.
        if born.size and before is not self.old.levels[-1]:  # A new subtopic of a known branch is left to those below.
            main = pipeline.main.rows
            shares = before.shares.astype(np.float32)
            born = born[:, ~within_a_branch(born[main], dense(part(phi, main, slice(known))), shares)]
        plan = replace(whole.levels[depth], topics=known + born.shape[1])
        if not plan.sparse:
            phi = dense(phi)
            faded = dense(faded)
        everything = replace(self.starter.problem, n_w=self.starter.problem.n_w + faded_n_w)
        phi = _smoothed(with_topics_at(phi, known, born), everything)
        faded = with_topics_at(faded, known, np.zeros_like(born))

        start = self._start(depth, plan, above, phi, faded)
        with progress.level(depth + 1, whole.depth, plan.topics, plan.passes):
            trained = train_under(self.starter.problem, plan, start, above, progress, snapshots)

        trained = replace(trained, n_wt=added(trained.n_wt, faded))
        trained, alive = without_dead(pipeline, plan.topics, trained, self._spared(depth))
        level = assemble(pipeline, trained, above, plan)
        former = [before.topics[column] if column < known else None for column in alive] + [*before.topics[known:]]
        return replace(level, topics=list(_with_old_ids(level.topics, former, self.old.last_numbers()[depth])))

    def _new_subjects(self, before: LevelState, faded_n_w: np.ndarray) -> np.ndarray:
        """(words, new topics): the subjects of the new documents that none of the level's topics explains."""
        problem = self.starter.problem
        main = problem.words.main.rows
        known = len(before.psi)
        is_last = before is self.old.levels[-1]
        n_w = faded_n_w + (problem.n_w + problem.held_out_n_w)
        least = float(n_w[main].sum(dtype=np.float64)) / known * (_LEAF_BIRTH if is_last else _UPPER_BIRTH)
        usual = float(topic_sums(before.n_wt, self.old.pipeline.main.rows).sum()) / known
        return new_subjects(self.starter, self.ceiling, max(usual, 2 * least), least, self.new_topics)

    def _start(self, depth: int, plan: LevelPlan, above: LevelState | None, phi: Matrix, faded: Matrix) -> Start:
        before = self.old.levels[depth]
        start = Start(phi, guidance=self._guidance(before, phi, faded))
        if above:
            parent = pseudodocuments(self.starter.problem, plan, above)
            start = replace(start, psi=self._first_psi(depth, above, parent, part(phi, topics=slice(plan.topics))))
        if above and plan.interlevel == "theta":
            start = replace(start, parent_guidance=plan.parent_weight * self._old_ties(depth, above, dense(faded)))
        if old_vectors := before.inference.vectors:  # The topics' old directions fade as their counts do.
            known = len(before.psi)
            sums = np.insert(old_vectors.sums, [known] * (plan.topics - known), 0, axis=0)
            start = replace(start, vector_guidance=sums * np.float32(1 - self.fade))
        return start

    def _guidance(self, before: LevelState, phi: Matrix, faded: Matrix) -> Matrix:
        """The counts that join every M-step: the faded ones, and what holds the seeded topics in place."""
        seeded = [column for column, topic in enumerate(before.subjects) if topic.binding.seed]
        if not seeded:
            return faded
        phi = dense(phi)  # Both are already, since a seeded level is trained dense.
        faded = dense(faded)
        guidance = faded.copy()
        shares = np.array([before.topics[column].share for column in seeded])
        for modality in self.grown.pipeline.modalities:  # Φ, unlike n_wt, still has the first training's anchor in it.
            rows = modality.rows
            guidance[rows, seeded] = phi[rows, seeded] * faded[rows, seeded].sum(0)
        guidance[:, seeded] += anchor_counts(self.starter.problem, phi[:, seeded], shares)
        return guidance

    def _old_ties(self, depth: int, above: LevelState, faded: np.ndarray) -> np.ndarray:
        """(parents, topics): each topic's faded tokens, by parent. They stand for the old documents' n_at."""
        before = self.old.levels[depth]
        known = len(before.psi)
        tokens = self.grown.pipeline.kappa @ faded[:, :known]
        columns = {topic.id: column for column, topic in enumerate(self.old.levels[depth - 1].subjects)}
        ties = np.zeros((len(above.psi), faded.shape[1]))
        for row, topic in enumerate(above.subjects):
            if topic.id in columns:
                ties[row, :known] = tokens * before.parents[:, columns[topic.id]]
        return ties

    def _spared(self, depth: int) -> list[int]:
        """The columns that may not die: seeded topics, moved ones, and the parents that a user chose."""
        topics = self.old.subjects
        spared = {topic.id for topic in topics if topic.binding.seed or topic.binding.parents}
        spared.update(parent for topic in topics for parent in topic.binding.parents)
        return [column for column, topic in enumerate(self.old.levels[depth].subjects) if topic.id in spared]

    def _first_psi(self, depth: int, above: LevelState, parent: Pseudodocuments, phi: Matrix) -> np.ndarray:
        """The old Ψ, fitted to the updated parents. Every edge gets a little weight, so that a topic can move."""
        old_psi, topics = self.old.levels[depth].psi, phi.shape[1]
        columns = {topic.id: column for column, topic in enumerate(self.old.levels[depth - 1].subjects)}
        psi = np.full((topics, len(above.psi)), 1 / topics)
        for column, topic in enumerate(above.subjects):
            if topic.id in columns:
                psi[: len(old_psi), column] = old_psi[:, columns[topic.id]] + 1e-3 / topics
        normalize(psi)
        for _ in range(5):
            psi = update_psi(parent.expect(phi, psi), psi, parent.p_a, 0.0)
        return psi


def _highest(level: LevelState) -> np.ndarray:
    """(words,): the largest φ_wt. A merged topic is scaled up to cover its parts, so that none comes back as new."""
    parts = np.maximum(np.array([topic.binding.smallest_part for topic in level.topics], np.float32), np.float32(1e-3))
    phi = level.inference.phi
    if isinstance(phi, np.ndarray):
        return (phi / parts).max(1)
    highest = phi.floor / parts.min()
    for (words, own), smallest in zip(each_own(phi), parts, strict=True):
        highest[words] = np.maximum(highest[words], (own + phi.floor[words]) / smallest)
    return highest


def _smoothed(weights: Matrix, problem: Problem) -> Matrix:
    """A Φ in which a new word is as likely in one old topic as in another, so that its documents decide."""
    phi = scaled(normalized(weights, [modality.rows for modality in problem.words.modalities]), 0.99)
    common = np.float32(0.01) * problem.unigram
    return SparseMatrix.of(phi.own, phi.floor + common) if isinstance(phi, SparseMatrix) else phi + common[:, None]


def _with_old_ids(topics: list[Topic], former: list[Topic | None], last_number: int) -> Iterator[Topic]:
    numbers = count(last_number + 1)
    for topic, was in zip(topics, former, strict=True):
        if was:
            yield replace(topic, id=was.id, name=was.name, named_by=was.named_by, binding=was.binding)
        else:
            yield replace(topic, id=f"L{topic.level}T{next(numbers)}")
