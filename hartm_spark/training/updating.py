"""Train on from a model. Its faded counts join those of the new documents in every M-step, so topics stay put."""

import logging
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import count

import numpy as np
import pyarrow.compute as pc
from threadpoolctl import threadpool_limits

from hartm_spark.corpus.accounting import what_was_read
from hartm_spark.corpus.collection import Collection
from hartm_spark.em.init.start import Starter
from hartm_spark.em.kernels import KERNEL_OF_DEVICE
from hartm_spark.em.level import Problem, Start
from hartm_spark.em.matrices import Matrix, SparseMatrix, dense, each_own, part, scaled, with_topics_at, word_sums
from hartm_spark.em.regularizers.interlevel import update_psi
from hartm_spark.em.regularizers.pseudodocuments import Pseudodocuments
from hartm_spark.em.regularizers.terms import normalize
from hartm_spark.em.snapshots import Snapshots
from hartm_spark.em.sparse_form import trains_sparse
from hartm_spark.em.topic_sums import normalized, topic_sums
from hartm_spark.errors import InputError, listing
from hartm_spark.model.hierarchy import Hierarchy, LevelState, Topic
from hartm_spark.model.record import ReadCounts, UpdateRecord
from hartm_spark.settings import LevelSettings, Settings, Training, parse_settings
from hartm_spark.training.editing import decisions
from hartm_spark.training.growth import Grown, grow
from hartm_spark.training.levels import Checkpoints, fit_level, prepare_problem, pseudodocuments
from hartm_spark.training.novelty import new_subjects, within_a_branch
from hartm_spark.training.progress import Progress
from hartm_spark.training.taxonomy.start import anchor_counts
from hartm_spark.tree.agreeing_levels import with_agreement

log = logging.getLogger(__name__)

# As shares of a level's mean topic: what a new subject needs, above the last level and on it.
_UPPER_BIRTH, _LEAF_BIRTH = 0.5, 0.1


@dataclass(frozen=True)
class UpdateLimits:
    """How far an update may move a model."""

    fade: float = 0.1  # the share of the old counts that is forgotten
    new_topics: int = 10  # the most that a level may gain

    def __post_init__(self) -> None:
        if not 0 <= self.fade < 1:
            raise InputError(f"--fade must be at least 0 and below 1, not {self.fade}")
        if self.new_topics < 0:
            raise InputError(f"--new-topics must be at least 0, not {self.new_topics}")


def update(
    old: Hierarchy,
    collection: Collection,
    settings: Settings,
    limits: UpdateLimits,
    progress: Progress,
    checkpoints: Checkpoints | None = None,
    whole: Collection | None = None,
) -> Hierarchy:
    """The training keys that `settings` sets override those that the model was trained with.

    If the collection holds passages, `whole` holds their documents.
    """
    old.check_trainable()
    edited = old
    old = decisions.revealed(edited)
    plans = level_plans(old, settings)
    checkpoints = checkpoints or Checkpoints()
    grown = grow(old.pipeline, _word_use(old, limits.fade), collection, settings, whole)
    added = int((grown.origin < 0).sum())
    words = {"added": added, "dropped": len(old.pipeline) + added - len(grown.pipeline)}
    log.info("Vocabulary: %s new, %s dropped", f"{added:,}", f"{words['dropped']:,}")
    read = what_was_read(collection.census, grown.pipeline)
    sizes = [plan.topics + limits.new_topics for plan in plans]
    kernel_name = KERNEL_OF_DEVICE[settings.device]
    pairs = zip(old.levels, plans, strict=True)
    cells = [level.inference.cells if _stays_sparse(level, plan, kernel_name) else None for level, plan in pairs]
    planned = settings.model_copy(update={"levels": tuple(plans)})
    problem = prepare_problem(collection, grown.pipeline, planned, sizes, cells)

    numbers = old.last_numbers()
    names = [
        (topic.id, topic.name, topic.named_by, asdict(topic.binding)) for level in old.levels for topic in level.topics
    ]
    described = [vars(limits), names, numbers]
    matrices = [matrix for level in old.levels for matrix in (level.n_wt, level.psi, level.inference.phi)]
    arrays = [array for matrix in matrices for array in _arrays_of(matrix)]
    arrays += [level.inference.vectors.sums for level in old.levels if level.inference.vectors]
    checkpoints.begin(problem, plans, described, [grown.origin, *arrays])
    run = _Update(old, grown, Starter(problem, max(sizes), settings.seed), limits, progress)
    levels: list[LevelState] = []
    with threadpool_limits(1):
        for depth, plan in enumerate(plans):
            train = partial(run.level, depth, plan, levels[-1] if levels else None, numbers[depth])
            levels.append(checkpoints.level(depth + 1, train))

    resolved = [
        plan.model_dump(mode="json") | {"topics": len(level.psi)} for plan, level in zip(plans, levels, strict=True)
    ]
    record = old.record.changed(
        settings=old.record.settings | {"levels": resolved},
        read=ReadCounts(**read),
        update=UpdateRecord(fade=limits.fade, new_topics=limits.new_topics, words=words),
        last_topic_numbers=numbers,
        warnings=[],
    )
    model = replace(old, pipeline=grown.with_old_counts(old.pipeline), levels=levels, record=record)
    model = decisions.with_decisions(model, plans, decisions.hidden_ids(edited), decisions.family_sizes(edited))
    return with_agreement(decisions.with_enough_children(model, edited, plans, collection), plans)


def _arrays_of(matrix: Matrix) -> list[np.ndarray]:
    if isinstance(matrix, np.ndarray):
        return [matrix]
    return [matrix.own.indptr, matrix.own.indices, matrix.own.data, matrix.floor]


def _stays_sparse(level: LevelState, plan: LevelSettings, kernel_name: str) -> bool:
    seeded = any(topic.binding.seed for topic in level.subjects)
    return level.inference.sparse and not seeded and trains_sparse(plan, kernel_name)


def _word_use(model: Hierarchy, fade: float) -> np.ndarray:
    """Each word's faded count, which decides who leaves a full vocabulary. Seed words never do."""
    use = (1 - fade) * word_sums(model.levels[-1].n_wt, np.float64)
    rows = model.pipeline.rows[model.pipeline.main.name]
    seeded = (word for level in model.levels for topic in level.topics for word in topic.binding.seed_words)
    use[[rows[token] for word in seeded for token in (word, *word.split(" ")) if token in rows]] = np.inf
    return use


def level_plans(old: Hierarchy, settings: Settings) -> list[LevelSettings]:
    """The model decides each level's topics, so the file of settings that trained it can serve its updates too."""
    if settings.segmenter != old.pipeline.segmenter:
        raise InputError(f"the model was trained with segmenter={old.pipeline.segmenter}, which an update must keep")
    if settings.levels and len(settings.levels) != len(old.levels):
        raise InputError(f"levels: the model has {len(old.levels)}, and an update cannot add or remove one")
    keys, plans = set(Training.model_fields) - {"init", "seeds", "background_topics"}, []
    for depth, (level, stored) in enumerate(zip(old.levels, old.record.settings["levels"], strict=True)):
        layers = (settings, *settings.levels[depth : depth + 1])
        given = {key: getattr(layer, key) for layer in layers for key in keys & layer.model_fields_set}
        # A folder must not make this process import code or read files. And topics may have changed places.
        tied = {rule["kind"] for rule in stored["regularizers"] if rule["python"] or rule["edges"] or rule["topics"]}
        if tied and "regularizers" not in given:
            raise InputError(
                f"the model's regularizers ({listing(sorted(tied))}) name topics, a file or code; "
                "set regularizers again, or to []"
            )
        fixed = {"topics": len(level.psi), "init": "seeded", "seeds": {}} | ({"regularizers": ()} if tied else {})
        plans.append(parse_settings({"levels": [stored | fixed]}).levels[0].model_copy(update=given))
        if any(max(rule.topics, default=0) > len(level.psi) for rule in plans[-1].regularizers):
            raise InputError(f"regularizers: level {depth + 1} has only {len(level.psi)} topics")
    return plans


@dataclass(frozen=True)
class _Update:
    old: Hierarchy
    grown: Grown
    starter: Starter
    limits: UpdateLimits
    progress: Progress

    @cached_property
    def ceiling(self) -> np.ndarray:
        """Each word's highest probability in an old topic. A phrase is never a surprise, since its words count."""
        pipeline = self.grown.pipeline
        highest = np.max([_highest(level) for level in self.old.levels], axis=0)
        ceiling = self.grown.carried(highest)[pipeline.main.rows]
        if pipeline.phrases:
            ceiling[pc.match_substring(pipeline.tokens(pipeline.main), " ").to_numpy(zero_copy_only=False)] = 1
        return ceiling

    def level(
        self, depth: int, plan: LevelSettings, above: LevelState | None, last_number: int, snapshots: Snapshots
    ) -> LevelState:
        """Columns run: the old subjects, the new ones, the background."""
        problem, before, known = self.starter.problem, self.old.levels[depth], plan.topics
        n_w = problem.n_w + problem.held_out_n_w
        faded = scaled(self.grown.carried_matrix(before.n_wt), 1 - self.limits.fade)
        faded_n_w = word_sums(faded)
        everything = replace(problem, n_w=problem.n_w + faded_n_w)
        mean = float((faded_n_w + n_w)[problem.pipeline.main.rows].sum(dtype=np.float64)) / known
        least = mean * (_LEAF_BIRTH if before is self.old.levels[-1] else _UPPER_BIRTH)
        usual = float(topic_sums(before.n_wt, self.old.pipeline.main.rows).sum()) / known
        born = new_subjects(self.starter, self.ceiling, max(usual, 2 * least), least, self.limits.new_topics)
        carried = self.grown.carried_matrix(before.inference.phi)
        # A new subtopic of a known branch is left to the levels below.
        if born.size and before is not self.old.levels[-1]:
            main = problem.pipeline.main.rows
            known_phi = dense(part(carried, main, slice(known)))
            born = born[:, ~within_a_branch(born[main], known_phi, before.shares.astype(np.float32))]
        plan = plan.model_copy(update={"topics": known + born.shape[1]})

        if not _stays_sparse(before, plan, problem.kernel_name):
            carried = dense(carried)
            faded = dense(faded)
        phi = _smoothed(with_topics_at(carried, known, born), everything)
        faded = with_topics_at(faded, known, np.zeros_like(born))
        parent, psi = pseudodocuments(problem, plan, above), None
        if above and parent:
            psi = self._first_psi(depth, above, parent, part(phi, topics=slice(plan.topics)))
        place = depth + 1, len(self.old.levels)
        start = Start(phi, psi, self._guidance(before, phi, faded))
        if above and plan.interlevel == "theta":
            start = replace(start, parent_guidance=plan.parent_weight * self._old_ties(depth, above, dense(faded)))
        if old_vectors := before.inference.vectors:  # The topics' old directions fade as their counts do.
            sums = np.insert(old_vectors.sums, [known] * born.shape[1], 0, axis=0)
            start = replace(start, vector_guidance=sums * np.float32(1 - self.limits.fade))
        spared = self._spared(depth)
        level, alive = fit_level(
            problem, plan, above, lambda: start, place, self.progress, faded, spared=spared, snapshots=snapshots
        )
        former = [before.topics[column] if column < known else None for column in alive] + [*before.topics[known:]]
        return replace(level, topics=list(_with_lasting_ids(level.topics, former, last_number)))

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
        topics = [topic for level in self.old.levels for topic in level.subjects]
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
    phi = scaled(normalized(weights, [modality.rows for modality in problem.pipeline.modalities]), 0.99)
    common = np.float32(0.01) * problem.unigram
    return SparseMatrix.of(phi.own, phi.floor + common) if isinstance(phi, SparseMatrix) else phi + common[:, None]


def _with_lasting_ids(topics: list[Topic], former: list[Topic | None], last_number: int) -> Iterator[Topic]:
    numbers = count(last_number + 1)
    for topic, was in zip(topics, former, strict=True):
        if was:
            yield replace(topic, id=was.id, name=was.name, named_by=was.named_by, binding=was.binding)
        else:
            yield replace(topic, id=f"L{topic.level}T{next(numbers)}")
