"""One level of an update. Its faded counts join those of the new documents in every M-step, so topics stay put."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count

import numpy as np

from hartm_spark.em.init.start import Starter
from hartm_spark.em.level import Trained
from hartm_spark.em.matrices import (
    Matrix,
    SparseMatrix,
    added,
    dense,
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
from hartm_spark.em.steps import Inference
from hartm_spark.em.topic_sums import normalized, topic_sums
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.settings import LevelSettings
from hartm_spark.training import fading
from hartm_spark.training.assembly import assemble, without_dead
from hartm_spark.training.growth import Grown
from hartm_spark.training.levels import pseudodocuments, train_under
from hartm_spark.training.newcomers import Newcomers
from hartm_spark.training.origins import split_off
from hartm_spark.training.plan import Plan
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.start import anchor_counts


@dataclass(frozen=True)
class Continuing:
    old: Hierarchy
    grown: Grown
    starter: Starter
    keep: float  # the share of the old counts that stays
    newcomers: Newcomers
    in_use: fading.InUse

    def level(self, whole: Plan, done: list[LevelState], progress: Progress, snapshots: Snapshots) -> LevelState:
        """The level under those that are `done`. Columns run: the old subjects, the new ones, the background."""
        depth = len(done)
        above = done[-1] if done else None
        before = self.old.levels[depth]
        known = len(before.psi)
        pipeline = self.grown.pipeline
        kept, needed = self.kept[depth]
        faded = fading.faded(self.grown.carried_matrix(before.n_wt), self.keep, kept)
        faded_n_w = word_sums(faded)
        subjects = self.newcomers.subjects(depth, faded)
        faded, moved = split_off(faded, subjects, known)
        born = np.array([subject.counts for subject in subjects], np.float32).reshape(-1, len(pipeline)).T
        phi = self.grown.carried_matrix(before.inference.phi)  # Only now, since that search takes memory too.
        plan = replace(whole.levels[depth], topics=known + len(subjects))
        if not plan.sparse:
            phi = dense(phi)
            faded = dense(faded)
        everything = replace(self.starter.problem, n_w=self.starter.problem.n_w + faded_n_w)
        faded = with_topics_at(faded, known, moved)
        guidance = self._guidance(before, phi, faded)
        phi = _smoothed(with_topics_at(phi, known, born), everything)

        start = self._start(depth, plan, above, Start(phi, guidance=guidance), faded)
        with progress.level(depth + 1, whole.depth, plan.topics, plan.passes):
            trained = train_under(self.starter.problem, plan, start, above, progress, snapshots)

        self._hold_seeded(before, trained, guidance)
        trained = replace(trained, n_wt=added(trained.n_wt, faded), inference=self._with_prior(depth, plan, trained))
        spared = [*self._spared(depth), *np.flatnonzero(needed), *(known + np.flatnonzero(moved.any(0)))]
        trained, alive = without_dead(pipeline, plan.topics, trained, spared)
        level = assemble(pipeline, trained, above, plan)
        former = [before.topics[column] if column < known else None for column in alive] + [*before.topics[known:]]
        topics = list(_with_old_ids(level.topics, former, self.old.last_numbers()[depth]))
        classifier = before.classifier and before.classifier.on_words(self.grown.origin, len(self.old.pipeline))
        return replace(level, topics=topics, classifier=classifier)

    @cached_property
    def kept(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """By level, for each old subject: the share of its counts that stays, and whether it is small but needed."""
        return [self._kept(depth) for depth in range(len(self.old.levels))]

    @cached_property
    def _named_by_rows(self) -> Container[str]:
        return self.in_use()

    @cached_property
    def _new_tokens(self) -> float:
        problem = self.starter.problem
        return float((problem.n_w + problem.held_out_n_w)[problem.words.main.rows].sum(dtype=np.float64))

    def _kept(self, depth: int) -> tuple[np.ndarray, np.ndarray]:
        before = self.old.levels[depth]
        n_t = topic_sums(before.n_wt, self.old.pipeline.main.rows)[: len(before.psi)]
        floor = fading.floor(n_t, self.keep, self._new_tokens)
        needed = self.keep * n_t < floor
        if needed.any():
            needed &= self.newcomers.are_current(depth) | [one.id in self._named_by_rows for one in before.subjects]
        return np.where(needed, floor / np.maximum(n_t, floor), self.keep), needed

    def _start(self, depth: int, plan: LevelPlan, above: LevelState | None, start: Start, faded: Matrix) -> Start:
        """`start`, with what ties it to the level above and to the topics' old directions."""
        before = self.old.levels[depth]
        phi = start.phi
        if above:
            parent = pseudodocuments(self.starter.problem, plan, above)
            start = replace(start, psi=self._first_psi(depth, above, parent, part(phi, topics=slice(plan.topics))))
        if above and plan.interlevel == "theta":
            start = replace(start, parent_guidance=plan.parent_weight * self._old_ties(depth, above, dense(faded)))
        if old_vectors := before.inference.vectors:  # The topics' old directions fade as their counts do.
            known = len(before.psi)
            sums = np.insert(old_vectors.sums, [known] * (plan.topics - known), 0, axis=0)
            start = replace(start, vector_guidance=sums * np.float32(self.keep))
        return start

    def _guidance(self, before: LevelState, phi: Matrix, faded: Matrix) -> Matrix:
        """The counts that join every M-step: the faded ones, and what holds the seeded topics in place."""
        if not (seeded := _seeded(before)):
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

    def _hold_seeded(self, before: LevelState, trained: Trained, guidance: Matrix) -> None:
        """Let the regularizers move a seeded topic, in place, only as far as the new documents weigh.

        Its guidance is its old Φ, on which they have acted already. Otherwise they would act again in each update.
        """
        if not (seeded := _seeded(before)):
            return
        phi = dense(trained.inference.phi)
        for modality in self.grown.pipeline.modalities:
            rows = modality.rows
            new = dense(trained.n_wt)[rows, seeded]
            counts = dense(guidance)[rows, seeded] + new
            weight = new.sum(0) / np.maximum(counts.sum(0), np.float32(1e-30))
            phi[rows, seeded] = weight * phi[rows, seeded] + (1 - weight) * normalize(counts)

    def _with_prior(self, depth: int, plan: LevelPlan, trained: Trained) -> Inference:
        """The prior on Θ follows the mean document's length: that of all the documents, and not of the last few."""
        before = self.old.levels[depth]
        stored = self.old.record.settings["levels"][depth]
        rules = [rule for rule in plan.rules if rule.of_theta]
        then, now = (float(np.abs(one.inference.prior).sum()) for one in (before, trained))
        if not (then and now) or rules != [rule for rule in LevelSettings(**stored).rules() if rule.of_theta]:
            return trained.inference
        old_tokens = self.keep * float(topic_sums(before.n_wt, self.old.pipeline.main.rows).sum())
        mean = (old_tokens + self._new_tokens) / (old_tokens / then + self._new_tokens / now)
        return replace(trained.inference, prior=trained.inference.prior * np.float32(mean / now))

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
        """The columns that may not die: seeded topics and their parts, moved ones, and the parents a user chose."""
        topics = self.old.subjects
        spared = {
            topic.id for topic in topics if topic.binding.seed or topic.binding.categories or topic.binding.parents
        }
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


def _seeded(level: LevelState) -> list[int]:
    return [column for column, topic in enumerate(level.subjects) if topic.binding.seed]


def _smoothed(weights: Matrix, problem: Problem) -> Matrix:
    """A Φ in which a new word is as likely in one old topic as in another, so that its documents decide."""
    phi = scaled(normalized(weights, [modality.rows for modality in problem.words.modalities]), 0.99)
    common = np.float32(0.01) * problem.unigram
    return SparseMatrix.of(phi.own, phi.floor + common) if isinstance(phi, SparseMatrix) else phi + common[:, None]


def _with_old_ids(topics: list[Topic], former: list[Topic | None], last_number: int) -> Iterator[Topic]:
    numbers = count(last_number + 1)
    for topic, was in zip(topics, former, strict=True):
        if was:
            topic = replace(topic, stability=was.stability)
            yield replace(topic, id=was.id, name=was.name, named_by=was.named_by, binding=was.binding)
        else:
            yield replace(topic, id=f"L{topic.level}T{next(numbers)}")
